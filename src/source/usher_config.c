#include "source/usher_config.h"

#include "data/scalar/names.h"
#include "data/selector.h"
#include "k8s/release.h"

static bool read_switch(Str text, const char *off, const char *on, bool *out, Diag *diag) {
    *out = str_is(text, on);
    return *out || text.len == 0 || str_is(text, off) ||
           diag_fail(diag, NO_SPAN, "must be %s or %s, not '%.*s'", off, on, STR_ARG(text));
}

static bool read_selector(Arena *arena, Str text, Str *out, Diag *diag) {
    Value parsed;
    *out = text;
    return text.len == 0 || selector_parse(arena, text, &parsed, diag);
}

static bool add_namespace(Arena *arena, Str name, StrVec *out, Diag *diag) {
    if (names_problem(NAME_DNS_LABEL, name))
        return diag_fail(diag, NO_SPAN, "'%.*s' is not the name of a namespace", STR_ARG(name));
    return str_vec_has(out, name) || VEC_PUSH(arena, out, name) || diag_no_memory(diag);
}

static bool read_adopted(Arena *arena, Str text, Adoption *out, Diag *diag) {
    for (Str name; str_next_part(&text, ',', &name);)
        if (!adoption_add(arena, out, str_trim(name), diag))
            return false;
    return true;
}

static bool read_namespaces(Arena *arena, Str text, StrVec *out, Diag *diag) {
    for (Str name; str_next_part(&text, ',', &name);)
        if (!add_namespace(arena, str_trim(name), out, diag))
            return false;
    return true;
}

static bool read_key(Arena *arena, Str key, Str text, UsherConfig *out, Diag *diag) {
    PolicyOptions *options = &out->options;
    if (str_is(key, "mode"))
        return read_switch(text, "enforce", "warn", &out->warn_only, diag);
    if (str_is(key, "warnMutations"))
        return read_switch(text, "false", "true", &out->warn_mutations, diag);
    if (str_is(key, "includeLeases"))
        return read_switch(text, "false", "true", &out->includes_leases, diag);
    if (str_is(key, "ignoreEngineExclusions"))
        return read_switch(text, "false", "true", &out->ignores_engine_exclusions, diag);
    if (str_is(key, "skipUnsupported"))
        return read_switch(text, "false", "true", &out->skips_unsupported, diag);
    if (str_is(key, "namespaceSelector"))
        return read_selector(arena, text, &options->namespace_selector, diag);
    if (str_is(key, "objectSelector"))
        return read_selector(arena, text, &options->object_selector, diag);
    if (str_is(key, "excludeNamespaces"))
        return read_namespaces(arena, text, &options->excluded_namespaces, diag);
    if (str_is(key, "adopt"))
        return read_adopted(arena, text, &out->adoption, diag);
    if (str_is(key, "exceptionNamespaces"))
        return read_namespaces(arena, text, &out->adoption.exception_namespaces, diag);
    if (str_is(key, "workloads"))
        return text.len == 0 || workload_mode_parse(text, &options->workloads, diag);
    if (str_is(key, "kubernetesVersion"))
        return text.len == 0 || release_parse(text, &options->release, diag);
    if (out->unknown_key.len == 0)
        out->unknown_key = key;
    return true;
}

bool usher_config_read(Arena *arena, Str name, Str namespace_name, Value data, UsherConfig *out,
                       Diag *diag) {
    *out = (UsherConfig){.data = data, .name = name, .namespace_name = namespace_name};
    for (size_t i = 0; i < value_member_count(data); i++) {
        Str key = value_str(data.members[i].key);
        if (!read_key(arena, key, str_trim(value_str(data.members[i].value)), out, diag))
            return diag_fail(diag, NO_SPAN, "%.*s: %s", STR_ARG(key), diag->message);
    }
    StrVec *excluded = &out->options.excluded_namespaces;
    if (!add_namespace(arena, namespace_name, excluded, diag) ||
        (!value_exists(value_field(data, "excludeNamespaces")) &&
         !add_namespace(arena, STR("kube-system"), excluded, diag)))
        return false;
    str_sort(excluded->items, excluded->len);
    return true;
}
