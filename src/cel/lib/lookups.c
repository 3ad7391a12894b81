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

bool cel_lookup_read_api_version(Str text, CelLookup *out, Diag *diag) {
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
bool cel_lookup_read_kind(Arena *arena, Str text, CelLookup *out, Diag *diag) {
    out->kind = text;
    if (!names_problem(NAME_DNS_1035_LABEL, str_lower(arena, text)) &&
        (char_lower(text.ptr[0]) != text.ptr[0] || str_contains(out->group, STR("."))))
        return true;
    diag_set_fix(diag, "write it as in a manifest: 'ConfigMap', not 'configmaps'");
    return diag_fail(diag, NO_SPAN, "'%.*s' is not a kind", STR_ARG(text));
}

bool cel_lookup_read_namespace(Str text, CelLookup *out, Diag *diag) {
    out->namespace_name = text;
    if (text.len == 0 || !names_problem(NAME_DNS_LABEL, text))
        return true;
    diag_set_fix(diag, "'' stands for all namespaces, and for none; a selector comes fourth");
    return diag_fail(diag, NO_SPAN, "'%.*s' is not the name of a namespace", STR_ARG(text));
}

void cel_lookup_set_selector(Arena *arena, Value selector, CelLookup *out) {
    Buf canonical = buf_in(arena);
    selector_write(&canonical, selector);
    out->selector = selector;
    out->selector_text = buf_str(&canonical);
}

static bool read_selector(Arena *arena, Str text, CelLookup *out, Diag *diag) {
    Value selector;
    if (!selector_parse(arena, text, &selector, diag))
        return diag_fail(diag, NO_SPAN, "the label selector is not valid: %s", diag->message);
    cel_lookup_set_selector(arena, selector, out);
    return true;
}

static bool read_argument(Arena *arena, size_t place, Str text, CelLookup *out, Diag *diag) {
    switch (place) {
    case API_VERSION:
        return cel_lookup_read_api_version(text, out, diag);
    case KIND:
        return cel_lookup_read_kind(arena, text, out, diag);
    case NAMESPACE:
        return cel_lookup_read_namespace(text, out, diag);
    default:
        return out->by_name || read_selector(arena, text, out, diag);
    }
}

static bool read_call(Arena *arena, const CelExpr *call, const CelLookup **result, Diag *diag) {
    static const char *const nouns[] = {"apiVersion", "kind", "namespace", "label selector"};
    CelLookup *out = ARENA_NEW(arena, CelLookup, 1);
    if (!out)
        return diag_no_memory(diag);
    *result = out;
    out->by_name = str_is(call->name, "usher.get");
    out->namespace_argument = call->args[NAMESPACE];
    out->name_argument = out->by_name ? call->args[LAST] : NULL;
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

bool cel_find_lookups(Arena *arena, const CelExpr *tree, CelLookupVec *out, Diag *diag) {
    if (tree->lookup && !VEC_PUSH(arena, out, *tree->lookup))
        return diag_no_memory(diag);
    for (size_t i = 0; i < tree->arg_count; i++)
        if (tree->args[i] && !cel_find_lookups(arena, tree->args[i], out, diag))
            return false;
    return true;
}

// ---- For a request ----

uint64_t cel_lookup_cost(const Value *args, size_t count) {
    (void)args, (void)count;
    return SEEK_COST;
}

Value cel_lookup_run(CelEval *eval, const CelLookup *lookup, const char *lead) {
    const CelHost *host = eval->host;
    if (!host || !host->look_up)
        return cel_error_from(STR("there is no cluster to look in"));
    Value found = host->look_up(host->self, eval->arena, lookup);
    if (eval->arena->exhausted)
        return cel_no_memory(eval);
    if (cel_is_error(found))
        return cel_error(eval, "%s: %.*s", lead, STR_ARG(cel_error_text(found)));
    return cel_charge(eval, value_item_count(found)) ? found : cel_stop(eval, CEL_OVER_BUDGET);
}

static Value list(CelEval *eval, const Value *args) {
    CelLookup lookup = *(const CelLookup *)eval->prepared;
    lookup.namespace_name = value_str(args[NAMESPACE]);
    lookup.name = lookup.by_name ? value_str(args[LAST]) : STR("");
    return cel_lookup_run(eval, &lookup, lookup.by_name ? "usher.get" : "usher.list");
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
     CEL_OPTIONAL(CEL_DYN), get, cel_lookup_cost, .read_lookup = read_call,
     .doc = "The object with an apiVersion, kind, namespace and name, if there is one. The "
            "namespace is `''` for a cluster-scoped kind.",
     .example = "!usher.get('v1', 'ConfigMap', 'team', 'freeze').hasValue()"},
    {"usher.list", CEL_GLOBAL, {CEL_STRING, CEL_STRING, CEL_STRING}, CEL_LIST(CEL_DYN), list,
     cel_lookup_cost, .read_lookup = read_call,
     .doc = "The objects of an apiVersion and kind in a namespace, or in all namespaces for `''`, "
            "sorted by namespace and name. The optional fourth argument is a label selector in "
            "kubectl's syntax.",
     .example = "usher.list('apps/v1', 'Deployment', 'team', 'tier=web').size() < 10"},
    {"usher.list", CEL_GLOBAL, {CEL_STRING, CEL_STRING, CEL_STRING, CEL_STRING}, CEL_LIST(CEL_DYN),
     list, cel_lookup_cost, .read_lookup = read_call},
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
