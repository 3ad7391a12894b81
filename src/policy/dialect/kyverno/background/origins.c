#include "policy/dialect/kyverno/background/origins.h"

// Variables that each read the one before twice would make the search take exponential time.
#define MAX_SEARCH_STEPS 20000
#define MAX_SEARCH_DEPTH 200

static bool take_step(OriginSearch *search) {
    return ++search->steps <= MAX_SEARCH_STEPS;
}

static bool add(OriginSearch *search, Origin origin, OriginVec *out) {
    return take_step(search) && VEC_PUSH(search->arena, out, origin);
}

static bool find_in_each(OriginSearch *search, const CelExpr *expr, size_t first,
                         const OriginScope *scope, OriginVec *out) {
    for (size_t i = first; i < expr->arg_count; i++)
        if (!origins_find(search, expr->args[i], scope, out))
            return false;
    return true;
}

// An absent `name` stands for every field.
static bool find_in_map(OriginSearch *search, Origin map, Value name, OriginVec *out) {
    for (size_t i = 0; i + 1 < map.expr->arg_count; i += 2) {
        const CelExpr *key = map.expr->args[i];
        if (!take_step(search) || (value_exists(name) && key->kind != CEL_EXPR_LITERAL))
            return false;
        if ((!value_exists(name) || value_equal(key->value, name)) &&
            !origins_find(search, map.expr->args[i + 1], map.scope, out))
            return false;
    }
    return true;
}

static bool find_in_origin(OriginSearch *search, Origin origin, Value name, OriginVec *out) {
    if (origin.type == ORIGIN_MAP)
        return find_in_map(search, origin, name, out);
    if (origin.type == ORIGIN_TEXT || origin.text.len > 0)
        return false;
    if (origin.type == ORIGIN_LOOKUP && str_is(value_str(name), "items"))
        return add(search, origin, out);
    origin.text = value_str(name);
    return str_is_one_of(origin.text, "apiVersion kind") && add(search, origin, out);
}

static bool find_field(OriginSearch *search, const CelExpr *parent, Value name,
                       const OriginScope *scope, OriginVec *out) {
    if (parent->kind == CEL_EXPR_VARIABLE && parent->slot == INPUT_VARIABLES) {
        const CelField *field = cel_type_field(parent->type, value_str(name));
        return field && field->definition && origins_find(search, field->definition, NULL, out);
    }
    if (parent->kind == CEL_EXPR_VARIABLE && parent->slot == INPUT_REQUEST)
        return str_is(value_str(name), "object") && add(search, (Origin){ORIGIN_TRIGGER}, out);
    OriginVec parents = {0};
    if (!origins_find(search, parent, scope, &parents))
        return false;
    for (size_t i = 0; i < parents.len; i++)
        if (!find_in_origin(search, parents.items[i], name, out))
            return false;
    return true;
}

// An item of a list, or a value of a map.
static bool find_element(OriginSearch *search, const CelExpr *collection, const OriginScope *scope,
                         OriginVec *out) {
    if (collection->type->kind == CEL_KIND_MAP)
        return find_field(search, collection, NO_VALUE, scope, out);
    return origins_find(search, collection, scope, out);
}

static bool find_local(OriginSearch *search, const CelExpr *local, const OriginScope *scope,
                       OriginVec *out) {
    while (scope && local->slot != scope->loop->slot && local->slot != scope->loop->slot + 1)
        scope = scope->outer;
    if (!scope)
        return false;
    const CelExpr *loop = scope->loop, *range = loop->args[0];
    if (cel_loop_binds_once(loop))
        return origins_find(search, range, scope->outer, out);
    bool is_key = local->slot == loop->slot &&
                  (loop->loop_names[1].len > 0 || range->type->kind == CEL_KIND_MAP);
    return !is_key && find_element(search, range, scope->outer, out);
}

// The result lives in the arena, because origins keep their scope. NULL if the arena is full.
static const OriginScope *enter_loop(OriginSearch *search, const CelExpr *loop,
                                     const OriginScope *outer) {
    OriginScope *scope = ARENA_RAW(search->arena, OriginScope, 1);
    if (scope)
        *scope = (OriginScope){outer, loop};
    return scope;
}

static bool find_in_loop(OriginSearch *search, const CelExpr *loop, const OriginScope *scope,
                         OriginVec *out) {
    if (loop->loop == CEL_LOOP_FILTER || loop->loop == CEL_LOOP_SORT_BY)
        return loop->args[0]->type->kind != CEL_KIND_MAP &&
               origins_find(search, loop->args[0], scope, out);
    if (loop->loop != CEL_LOOP_MAP && !cel_loop_binds_once(loop))
        return false;
    const OriginScope *inner = enter_loop(search, loop, scope);
    return inner && origins_find(search, loop->args[2], inner, out);
}

// `+` joins lists, but makes a new text of two strings.
static bool find_in_sum(OriginSearch *search, const CelExpr *sum, const OriginScope *scope,
                        OriginVec *out) {
    size_t first = out->len;
    if (!find_in_each(search, sum, 0, scope, out))
        return false;
    for (size_t i = first; sum->type->kind != CEL_KIND_LIST && i < out->len; i++)
        if (out->items[i].type == ORIGIN_TEXT || out->items[i].text.len > 0)
            return false;
    return true;
}

static bool find_in_call(OriginSearch *search, const CelExpr *call, const OriginScope *scope,
                         OriginVec *out) {
    if (call->lookup)
        return add(search, (Origin){ORIGIN_LOOKUP, .expr = call}, out);
    Value name = cel_selected_name(call);
    if (value_exists(name))
        return find_field(search, call->args[0], name, scope, out);
    if (cel_is_index(call))
        return find_element(search, call->args[0], scope, out);
    if (str_is(call->name, "_+_"))
        return find_in_sum(search, call, scope, out);
    if (str_is(call->name, "_?_:_"))
        return find_in_each(search, call, 1, scope, out);
    if (str_is_one_of(call->name, "or orValue optional.none optional.of optional.ofNonZeroValue"))
        return find_in_each(search, call, 0, scope, out);
    return str_is_one_of(call->name, "dyn string value first last slice distinct flatten unwrapOpt "
                                     "optional.unwrap") &&
           origins_find(search, call->args[0], scope, out);
}

static bool find(OriginSearch *search, const CelExpr *expr, const OriginScope *scope,
                 OriginVec *out) {
    switch (expr->kind) {
    case CEL_EXPR_LITERAL:
        return expr->value.kind == VALUE_NULL ||
               (expr->value.kind == VALUE_STRING &&
                add(search, (Origin){ORIGIN_TEXT, value_str(expr->value)}, out));
    case CEL_EXPR_MAP:
        return add(search, (Origin){ORIGIN_MAP, .expr = expr, .scope = scope}, out);
    case CEL_EXPR_VARIABLE:
        return (expr->slot == INPUT_OBJECT || expr->slot == INPUT_NAMESPACE_OBJECT) &&
               add(search, (Origin){expr->slot == INPUT_OBJECT ? ORIGIN_TRIGGER : ORIGIN_NAMESPACE},
                   out);
    case CEL_EXPR_LIST:
        return find_in_each(search, expr, 0, scope, out);
    case CEL_EXPR_LOCAL:
        return find_local(search, expr, scope, out);
    case CEL_EXPR_SELECT:
        return find_field(search, expr->args[0], value_string(expr->name), scope, out);
    case CEL_EXPR_CALL:
        return find_in_call(search, expr, scope, out);
    case CEL_EXPR_LOOP:
        return find_in_loop(search, expr, scope, out);
    default:
        return false;
    }
}

bool origins_find(OriginSearch *search, const CelExpr *expr, const OriginScope *scope,
                  OriginVec *out) {
    if (!take_step(search) || search->depth == MAX_SEARCH_DEPTH)
        return false;
    search->depth++;
    bool is_known = find(search, expr, scope, out);
    search->depth--;
    return is_known;
}

// ---- From origins to accesses ----

static bool add_in_namespaces(OriginSearch *search, Gvk gvk, bool is_plural,
                              const OriginVec *namespaces) {
    PolicyAccess access = search->access;
    access.gvk = gvk;
    access.is_plural = is_plural;
    for (size_t i = 0; i < (namespaces ? namespaces->len : 1); i++) {
        bool is_named = namespaces && namespaces->items[i].type == ORIGIN_TEXT;
        access.namespace_name = is_named ? namespaces->items[i].text : STR("");
        if (!take_step(search) ||
            !policy_access_add(search->arena, search->policy, access, search->out))
            return false;
    }
    return true;
}

// `origin` is an object of the cluster, or its `kind`. A target stays in the namespace where it was
// found.
static bool add_stored(OriginSearch *search, Origin origin, const OriginVec *namespaces) {
    if (origin.type == ORIGIN_NAMESPACE)
        return add_in_namespaces(search, NAMESPACE_KIND, false, NULL);
    if (origin.type == ORIGIN_LOOKUP) {
        PolicyAccess found = policy_access_of_lookup(origin.expr->lookup, ACCESS_LOOKUP);
        OriginVec own = {&(Origin){ORIGIN_TEXT, found.namespace_name}, 1};
        return add_in_namespaces(search, found.gvk, found.is_plural,
                                 search->access.role == ACCESS_TARGET ? &own : namespaces);
    }
    for (size_t i = 0, count = search->out->len; i < count; i++) {
        PolicyAccess trigger = search->out->items[i];
        if (trigger.role == ACCESS_TRIGGER &&
            !add_in_namespaces(search, trigger.gvk, trigger.is_plural, namespaces))
            return false;
    }
    return true;
}

static bool add_named_kind(OriginSearch *search, const OriginVec *api_versions, Str kind,
                           const OriginVec *namespaces) {
    for (size_t i = 0; i < api_versions->len; i++) {
        Origin api_version = api_versions->items[i];
        // A star would become a wildcard in an RBAC rule.
        if (api_version.type != ORIGIN_TEXT || str_contains(api_version.text, STR("*")) ||
            !add_in_namespaces(search, gvk_make(api_version.text, kind), false, namespaces))
            return false;
    }
    return true;
}

bool origins_add_kinds(OriginSearch *search, const OriginVec *api_versions, const OriginVec *kinds,
                       const OriginVec *namespaces) {
    for (size_t i = 0; i < kinds->len; i++) {
        Origin kind = kinds->items[i];
        bool is_known = kind.type == ORIGIN_TEXT
                            ? add_named_kind(search, api_versions, kind.text, namespaces)
                            : str_is(kind.text, "kind") && add_stored(search, kind, namespaces);
        if (!is_known)
            return false;
    }
    return true;
}

static bool add_all(OriginSearch *search, const OriginVec *objects, const OriginVec *namespaces);

static bool add_literal(OriginSearch *search, Origin map, const OriginVec *namespaces) {
    OriginVec api_versions = {0}, kinds = {0}, items = {0};
    if (!find_in_map(search, map, value_cstr("kind"), &kinds))
        return false;
    if (kinds.len == 0 || str_has_suffix(kinds.items[0].text, STR("List"))) {
        if (!find_in_map(search, map, value_cstr("items"), &items))
            return false;
        if (items.len > 0)
            return add_all(search, &items, namespaces);
    }
    return find_in_map(search, map, value_cstr("apiVersion"), &api_versions) &&
           origins_add_kinds(search, &api_versions, &kinds, namespaces);
}

static bool add_all(OriginSearch *search, const OriginVec *objects, const OriginVec *namespaces) {
    for (size_t i = 0; i < objects->len; i++) {
        Origin object = objects->items[i];
        bool is_known = object.type == ORIGIN_MAP
                            ? add_literal(search, object, namespaces)
                            : object.type != ORIGIN_TEXT && object.text.len == 0 &&
                                  add_stored(search, object, namespaces);
        if (!is_known)
            return false;
    }
    return true;
}

bool origins_add_objects(OriginSearch *search, const CelExpr *expr, const OriginScope *scope,
                         const OriginVec *namespaces) {
    OriginVec objects = {0};
    return origins_find(search, expr, scope, &objects) && add_all(search, &objects, namespaces);
}

bool origins_add_applied(OriginSearch *search, const CelExpr *expr, const OriginScope *scope) {
    if (cel_is_call(expr, "generator.Apply") || cel_is_call(expr, "generator.apply")) {
        OriginVec namespaces = {0};
        bool are_named =
            expr->arg_count == 2 && origins_find(search, expr->args[0], scope, &namespaces);
        if (!origins_add_objects(search, expr->args[expr->arg_count - 1], scope,
                                 are_named ? &namespaces : NULL))
            return false;
    }
    for (size_t i = 0; i < expr->arg_count; i++) {
        bool is_inside = expr->kind == CEL_EXPR_LOOP && i > 0;
        const OriginScope *inner = is_inside ? enter_loop(search, expr, scope) : scope;
        if ((is_inside && !inner) ||
            (expr->args[i] && !origins_add_applied(search, expr->args[i], inner)))
            return false;
    }
    return true;
}
