#include "cel/lib/lookups.h"

#include "cel/libraries.h"
#include "data/scalar/names.h"
#include "data/selector.h"

// The fixed cost of a cache lookup. Each object that is found costs 1 more.
#define SEEK_COST 20

enum {
    API_VERSION,
    KIND,
    NAMESPACE,
    LAST
}; // argument positions; LAST is a name or a selector

// ---- At load ----

static bool read_api_version(Str text, CelLookup *out, Diag *diag) {
    bool has_group = str_cut(text, '/', &out->group, &out->version);
    if (!has_group) {
        out->version = text;
        out->group = STR("");
    }
    if (!names_problem(NAME_DNS_1035_LABEL, out->version) &&
        (has_group ? !names_problem(NAME_DNS_SUBDOMAIN, out->group) : str_is(text, "v1")))
        return true;
    diag_set_fix(diag, "write it as in a manifest: 'v1' or 'apps/v1'");
    return diag_fail(diag, NO_SPAN, "'%.*s' is not an apiVersion", STR_ARG(text));
}

// Only a CustomResourceDefinition, whose group has a dot, can have a kind in lower case.
static bool read_kind(Arena *arena, Str text, CelLookup *out, Diag *diag) {
    out->kind = text;
    if (!names_problem(NAME_DNS_1035_LABEL, str_lower(arena, text)) &&
        (char_lower(text.ptr[0]) != text.ptr[0] || str_contains(out->group, STR("."))))
        return true;
    diag_set_fix(diag, "write it as in a manifest: 'ConfigMap', not 'configmaps'");
    return diag_fail(diag, NO_SPAN, "'%.*s' is not a kind", STR_ARG(text));
}

static bool read_namespace(Str text, CelLookup *out, Diag *diag) {
    out->namespace_name = text;
    if (text.len == 0 || !names_problem(NAME_DNS_LABEL, text))
        return true;
    diag_set_fix(diag, "'' stands for all namespaces, and for none; a selector comes fourth");
    return diag_fail(diag, NO_SPAN, "'%.*s' is not the name of a namespace", STR_ARG(text));
}

static bool read_selector(Arena *arena, Str text, CelLookup *out, Diag *diag) {
    if (!selector_parse(arena, text, &out->selector, diag))
        return diag_fail(diag, NO_SPAN, "the label selector is not valid: %s", diag->message);
    Buf canonical = buf_in(arena);
    selector_write(&canonical, out->selector);
    out->selector_text = buf_str(&canonical);
    return true;
}

static bool read_argument(Arena *arena, size_t place, Str text, CelLookup *out, Diag *diag) {
    switch (place) {
    case API_VERSION:
        return read_api_version(text, out, diag);
    case KIND:
        return read_kind(arena, text, out, diag);
    case NAMESPACE:
        return read_namespace(text, out, diag);
    default:
        return out->by_name || read_selector(arena, text, out, diag);
    }
}

static bool read_call(Arena *arena, const CelExpr *call, CelLookup *out, Diag *diag) {
    static const char *const nouns[] = {"apiVersion", "kind", "namespace", "label selector"};
    *out = (CelLookup){.by_name = str_is(call->name, "usher.get")};
    for (size_t i = 0; i < size_min(call->arg_count, COUNT_OF(nouns)); i++) {
        const CelExpr *arg = call->args[i];
        if (arg->kind == CEL_EXPR_LITERAL) {
            if (read_argument(arena, i, value_str(arg->value), out, diag))
                continue;
            diag->span = arg->span;
            return false;
        }
        if (i == NAMESPACE || (i == LAST && out->by_name))
            continue;
        diag_set_fix(diag, "usher must know at load what to watch: %s",
                     i == LAST ? "use .filter() for what varies"
                               : "choose between whole calls with `? :`");
        return diag_fail(diag, arg->span, "the %s of %.*s must be a string literal", nouns[i],
                         STR_ARG(call->name));
    }
    return true;
}

static bool check(Arena *arena, const CelExpr *call, Diag *diag) {
    return read_call(arena, call, &(CelLookup){0}, diag);
}

static bool prepare(Arena *arena, const Value *constants, bool by_name, const void **out,
                    Diag *diag) {
    CelLookup *lookup = ARENA_NEW(arena, CelLookup, 1);
    if (!lookup)
        return diag_no_memory(diag);
    lookup->by_name = by_name;
    *out = lookup;
    return read_argument(arena, API_VERSION, value_str(constants[API_VERSION]), lookup, diag) &&
           read_argument(arena, KIND, value_str(constants[KIND]), lookup, diag) &&
           read_argument(arena, LAST, value_str(constants[LAST]), lookup, diag);
}

static bool prepare_get(Arena *arena, const Value *constants, const void **out, Diag *diag) {
    return prepare(arena, constants, true, out, diag);
}

static bool prepare_list(Arena *arena, const Value *constants, const void **out, Diag *diag) {
    return prepare(arena, constants, false, out, diag);
}

bool cel_find_lookups(Arena *arena, const CelExpr *tree, CelLookupVec *out, Diag *diag) {
    if (tree->overload && tree->overload->check == check) {
        CelLookup lookup;
        if (!read_call(arena, tree, &lookup, diag))
            return false;
        if (!VEC_PUSH(arena, out, lookup))
            return diag_no_memory(diag);
    }
    for (size_t i = 0; i < tree->arg_count; i++)
        if (tree->args[i] && !cel_find_lookups(arena, tree->args[i], out, diag))
            return false;
    return true;
}

// ---- For a request ----

static uint64_t seek_cost(const Value *args, size_t count) {
    (void)args, (void)count;
    return SEEK_COST;
}

static Value list(CelEval *eval, const Value *args) {
    CelLookup lookup = *(const CelLookup *)eval->prepared;
    lookup.namespace_name = value_str(args[NAMESPACE]);
    lookup.name = lookup.by_name ? value_str(args[LAST]) : STR("");
    const CelHost *host = eval->host;
    if (!host || !host->look_up)
        return cel_error_from(STR("there is no cluster to look in"));
    Value found = host->look_up(host->self, eval->arena, &lookup);
    if (eval->arena->exhausted)
        return cel_no_memory(eval);
    return cel_charge(eval, value_item_count(found)) ? found : cel_stop(eval, CEL_OVER_BUDGET);
}

static Value get(CelEval *eval, const Value *args) {
    Value found = list(eval, args);
    if (cel_is_error(found))
        return found;
    return found.len ? cel_some(eval, found.items[0]) : cel_none();
}

// clang-format off
static const CelOverload overloads[] = {
    {"usher.get", CEL_GLOBAL, {CEL_STRING, CEL_STRING, CEL_STRING, CEL_STRING},
     CEL_OPTIONAL(CEL_DYN), get, seek_cost, .check = check, .prepare = prepare_get,
     .doc = "The object with an apiVersion, kind, namespace and name, if there is one. The "
            "namespace is `''` for a cluster-scoped kind.",
     .example = "!usher.get('v1', 'ConfigMap', 'team', 'freeze').hasValue()"},
    {"usher.list", CEL_GLOBAL, {CEL_STRING, CEL_STRING, CEL_STRING}, CEL_LIST(CEL_DYN), list,
     seek_cost, .check = check, .prepare = prepare_list,
     .doc = "The objects of an apiVersion and kind in a namespace, or in all namespaces for `''`, "
            "sorted by namespace and name. The optional fourth argument is a label selector in "
            "kubectl's syntax.",
     .example = "usher.list('apps/v1', 'Deployment', 'team', 'tier=web').size() < 10"},
    {"usher.list", CEL_GLOBAL, {CEL_STRING, CEL_STRING, CEL_STRING, CEL_STRING}, CEL_LIST(CEL_DYN),
     list, seek_cost, .check = check, .prepare = prepare_list},
};
// clang-format on

const CelLibrary cel_lookups_library = {
    .title = "Only in usher: lookups",
    .intro = "A policy that calls an `usher.` function loads under any `--kubernetes-version`, but "
             "no API server can run it in-tree. The apiVersion, the kind and the selector must be "
             "literals: see [Lookups](lookups.md). The examples hold in an empty cluster.",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
    .not_in_kubernetes = true,
};
