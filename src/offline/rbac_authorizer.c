#include "offline/rbac_authorizer.h"

#include "base/utf8.h"
#include "data/selector.h"
#include "k8s/error_list.h"
#include "k8s/name_list.h"
#include "k8s/object.h"

struct RbacAuthorizer {
    RbacObjects objects;
    Value rules; // from "namespace/name" to a role's rules; a ClusterRole's namespace is empty
};

static Value role_key(Arena *arena, Str namespace_name, Str name) {
    return value_string(str_format(arena, "%.*s/%.*s", STR_ARG(namespace_name), STR_ARG(name)));
}

// ---- Building ----

static bool aggregates(Value role, Value other) {
    Value selectors = value_path(role, "aggregationRule.clusterRoleSelectors");
    for (size_t i = 0; i < value_item_count(selectors); i++)
        if (selector_matches(selectors.items[i], object_labels(other)))
            return true;
    return false;
}

static bool is_aggregated(Value role) {
    return value_is_set(value_field(role, "aggregationRule"));
}

// A controller overwrites the rules of an aggregated role, so its own rules count only if the role
// was read back from a cluster.
static void add_own_rules(ListBuilder *out, Value role) {
    if (!is_aggregated(role) || value_is_set(value_path(role, "metadata.uid")))
        list_add_all(out, value_field(role, "rules"));
}

// The rules of every role that the role at index `start` aggregates, directly or not.
static Value gather_rules(Arena *arena, Value roles, size_t start) {
    if (!is_aggregated(roles.items[start]))
        return value_field(roles.items[start], "rules");
    size_t count = value_item_count(roles), queued = 0;
    size_t *queue = ARENA_RAW(arena, size_t, count);
    bool *seen = ARENA_NEW(arena, bool, count);
    if (!queue || !seen)
        return NO_VALUE;
    ListBuilder rules = {.arena = arena};
    queue[queued++] = start;
    seen[start] = true;
    for (size_t next = 0; next < queued; next++) {
        Value role = roles.items[queue[next]];
        add_own_rules(&rules, role);
        for (size_t i = 0; is_aggregated(role) && i < count; i++)
            if (!seen[i] && aggregates(role, roles.items[i])) {
                seen[i] = true;
                queue[queued++] = i;
            }
    }
    return list_finish(&rules);
}

// Every cluster has this role, and it is the same in all.
static Value cluster_admin_rules(Arena *arena) {
    Value all = LIST_OF(arena, value_cstr("*"));
    return LIST_OF(arena, MAP_OF(arena, FIELD("verbs", all), FIELD("apiGroups", all),
                                 FIELD("resources", all), FIELD("nonResourceURLs", all)));
}

static void add_role(MapBuilder *table, Value role, Value rules) {
    map_put(table, role_key(table->arena, object_namespace(role), object_name(role)),
            value_exists(rules) ? rules : value_null());
}

const RbacAuthorizer *rbac_build(Arena *arena, const RbacObjects *objects) {
    RbacAuthorizer *rbac = ARENA_NEW(arena, RbacAuthorizer, 1);
    if (!rbac)
        return NULL;
    MapBuilder table = {.arena = arena};
    map_put(&table, role_key(arena, STR(""), STR("cluster-admin")), cluster_admin_rules(arena));
    for (size_t i = 0; i < value_item_count(objects->cluster_roles); i++)
        add_role(&table, objects->cluster_roles.items[i],
                 gather_rules(arena, objects->cluster_roles, i));
    for (size_t i = 0; i < value_item_count(objects->roles); i++)
        add_role(&table, objects->roles.items[i], value_field(objects->roles.items[i], "rules"));
    *rbac = (RbacAuthorizer){*objects, map_finish(&table)};
    return arena->exhausted ? NULL : rbac;
}

// ---- Rules ----

static bool covers_resource(Value patterns, Str resource, Str subresource) {
    for (size_t i = 0; i < value_item_count(patterns); i++) {
        Str pattern = value_str(patterns.items[i]);
        if (str_is(pattern, "*") || (subresource.len == 0 && str_eq(pattern, resource)))
            return true;
        if (subresource.len > 0 && str_take_suffix(&pattern, subresource) &&
            str_take_suffix(&pattern, STR("/")) &&
            (str_eq(pattern, resource) || str_is(pattern, "*")))
            return true;
    }
    return false;
}

static bool covers_path(Value patterns, Str path) {
    for (size_t i = 0; i < value_item_count(patterns); i++) {
        Str pattern = value_str(patterns.items[i]);
        bool is_prefix = false;
        while (str_take_suffix(&pattern, STR("*")))
            is_prefix = true;
        if (is_prefix ? str_has_prefix(path, pattern) : str_eq(path, pattern))
            return true;
    }
    return false;
}

static bool rule_allows(Value rule, Value spec) {
    Value wanted = value_field(spec, "resourceAttributes");
    if (!value_is_set(wanted)) {
        wanted = value_field(spec, "nonResourceAttributes");
        return name_list_matches(value_field(rule, "verbs"), value_text(wanted, "verb")) &&
               covers_path(value_field(rule, "nonResourceURLs"), value_text(wanted, "path"));
    }
    Value names = value_field(rule, "resourceNames");
    return name_list_matches(value_field(rule, "verbs"), value_text(wanted, "verb")) &&
           name_list_matches(value_field(rule, "apiGroups"), value_text(wanted, "group")) &&
           covers_resource(value_field(rule, "resources"), value_text(wanted, "resource"),
                           value_text(wanted, "subresource")) &&
           (value_item_count(names) == 0 || name_list_has(names, value_text(wanted, "name")));
}

// ---- Bindings ----

// In a RoleBinding, a service account with no namespace is in the namespace of the binding.
static Str account_namespace(Value subject, Value binding) {
    Str own = value_text(subject, "namespace");
    return own.len ? own : object_namespace(binding);
}

static bool is_subject(Value subject, Value binding, Value spec) {
    Str kind = value_text(subject, "kind"), name = value_text(subject, "name");
    Str user = value_text(spec, "user");
    if (str_is(kind, "Group"))
        return name_list_has(value_field(spec, "groups"), name);
    if (str_is(kind, "User"))
        return str_eq(user, name);
    Str namespace_name = account_namespace(subject, binding);
    return str_is(kind, "ServiceAccount") && namespace_name.len > 0 &&
           str_take_prefix(&user, STR("system:serviceaccount:")) &&
           str_take_prefix(&user, namespace_name) && str_take_prefix(&user, STR(":")) &&
           str_eq(user, name);
}

static Value find_subject(Value binding, Value spec) {
    Value subjects = value_field(binding, "subjects");
    for (size_t i = 0; i < value_item_count(subjects); i++)
        if (is_subject(subjects.items[i], binding, spec))
            return subjects.items[i];
    return NO_VALUE;
}

static void add_named(Buf *out, Str kind, Str name, Str namespace_name) {
    buf_printf(out, "%.*s ", STR_ARG(kind));
    if (namespace_name.len > 0)
        name = str_format(out->arena, "%.*s/%.*s", STR_ARG(name), STR_ARG(namespace_name));
    utf8_add_quoted(out, name);
}

static Str describe_grant(Arena *arena, Value binding, Value subject) {
    Str kind = value_text(subject, "kind");
    Buf out = buf_in(arena);
    buf_add(&out, STR("RBAC: allowed by "));
    add_named(&out, value_text(binding, "kind"), object_name(binding), object_namespace(binding));
    buf_add(&out, STR(" of "));
    add_named(&out, value_text(binding, "roleRef.kind"), value_text(binding, "roleRef.name"),
              STR(""));
    buf_add(&out, STR(" to "));
    add_named(&out, kind, value_text(subject, "name"),
              str_is(kind, "ServiceAccount") ? account_namespace(subject, binding) : STR(""));
    return buf_str(&out);
}

// The reason why `binding` allows the access, or empty.
static Str try_binding(Arena *arena, const RbacAuthorizer *rbac, Value binding, Value spec,
                       ErrorList *errors) {
    Value subject = find_subject(binding, spec);
    if (!value_exists(subject))
        return STR("");
    bool is_local = str_is(value_text(binding, "roleRef.kind"), "Role");
    Str name = value_text(binding, "roleRef.name");
    Str namespace_name = is_local ? object_namespace(binding) : STR("");
    Value rules = value_find(rbac->rules, role_key(arena, namespace_name, name));
    if (!value_exists(rules))
        error_list_add(errors, str_format(arena, "%s.rbac.authorization.k8s.io \"%.*s\" not found",
                                          is_local ? "role" : "clusterrole", STR_ARG(name)));
    for (size_t i = 0; i < value_item_count(rules); i++)
        if (rule_allows(rules.items[i], spec))
            return describe_grant(arena, binding, subject);
    return STR("");
}

static Value status(Arena *arena, bool allowed, Str reason) {
    return MAP_OF(arena, FIELD("allowed", value_bool(allowed)),
                  FIELD("reason", value_string(reason)));
}

Value rbac_review(Arena *arena, const RbacAuthorizer *rbac, Value spec, Str *missing_roles) {
    *missing_roles = STR("");
    if (name_list_has(value_field(spec, "groups"), STR("system:masters")))
        return status(arena, true, STR(""));
    ErrorList errors = error_list_make(arena);
    Str asked_in = value_text(spec, "resourceAttributes.namespace");
    const Value lists[] = {rbac->objects.cluster_role_bindings, rbac->objects.role_bindings};
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        for (size_t i = 0; i < value_item_count(lists[list]); i++) {
            Value binding = lists[list].items[i];
            Str bound_in = object_namespace(binding);
            if (bound_in.len > 0 && !str_eq(bound_in, asked_in))
                continue;
            Str reason = try_binding(arena, rbac, binding, spec, &errors);
            if (reason.len > 0)
                return status(arena, true, reason);
        }
    *missing_roles = error_list_text(&errors);
    return status(arena, false,
                  missing_roles->len ? str_concat(arena, STR("RBAC: "), *missing_roles) : STR(""));
}
