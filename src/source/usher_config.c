#include "source/usher_config.h"

#include "data/build.h"
#include "data/scalar/names.h"
#include "data/selector.h"
#include "k8s/release.h"
#include "oci/settings.h"

#define DEFAULT_EXCLUDED STR("kube-system")
// The config is copied into the registration's annotation, where the policies need most of the
// room.
#define MAX_REGISTRY_CA_SIZE (32 * KIB)
#define MAX_TRUSTED_ROOT_SIZE (64 * KIB)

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

static bool check_secret_name(Str name, Diag *diag) {
    return !names_problem(NAME_DNS_SUBDOMAIN, name) ||
           diag_fail(diag, NO_SPAN, "'%.*s' is not the name of a Secret", STR_ARG(name));
}

static bool read_list(Arena *arena, Str text, bool (*check)(Str item, Diag *diag), StrVec *out,
                      Diag *diag) {
    for (Str item; str_next_part(&text, ',', &item);) {
        if (!check(str_trim(item), diag))
            return false;
        if (!VEC_PUSH(arena, out, str_trim(item)))
            return diag_no_memory(diag);
    }
    return true;
}

static bool read_file_text(Str text, size_t limit, bool (*check)(const Source *file, Diag *diag),
                           Str *out, Diag *diag) {
    *out = text;
    if (text.len <= limit)
        return text.len == 0 || check(&(Source){STR("the text"), text}, diag);
    diag_set_fix(diag, "keep only your own authorities in it");
    return diag_fail(diag, NO_SPAN, "it has %zu bytes, and an installation's limit is %zu KiB",
                     text.len, limit / KIB);
}

static bool read_key(Arena *arena, Str key, Str text, UsherConfig *out, Diag *diag) {
    PolicyOptions *options = &out->options;
    RegistryConfig *registries = &out->registries;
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
    if (str_is(key, USHER_CONFIG_CONTROLLER_KEY))
        return read_switch(text, "false", "true", &out->has_controller, diag);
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
    if (str_is(key, "registryPlainHttp"))
        return read_list(arena, text, image_settings_check_host, &registries->plain_http, diag);
    if (str_is(key, "registrySecrets"))
        return read_list(arena, text, check_secret_name, &registries->secrets, diag);
    if (str_is(key, "podPullSecrets"))
        return read_switch(text, "false", "true", &registries->uses_pod_pull_secrets, diag);
    if (str_is(key, "registryCa"))
        return read_file_text(text, MAX_REGISTRY_CA_SIZE, image_settings_check_ca, &registries->ca,
                              diag);
    if (str_is(key, "trustedRoot"))
        return read_file_text(text, MAX_TRUSTED_ROOT_SIZE, image_settings_check_trusted_root,
                              &registries->trusted_root, diag);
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
         !add_namespace(arena, DEFAULT_EXCLUDED, excluded, diag)))
        return false;
    str_sort(excluded->items, excluded->len);
    return true;
}

// Selectors and lists of names are both joined by commas.
static Value append_to_key(Arena *arena, Value data, const char *key, Str more) {
    Str old = str_trim(value_text(data, key));
    if (more.len == 0)
        return data;
    Str joined = str_format(arena, "%.*s%s%.*s", STR_ARG(old), old.len ? "," : "", STR_ARG(more));
    return value_with(arena, data, str_from(key), value_string(joined));
}

Value usher_config_overlay(Arena *arena, Value data, const UsherConfigOverlay *overlay) {
    const PolicyOptions *options = &overlay->options;
    if (options->excluded_namespaces.len > 0 &&
        !value_exists(value_field(data, "excludeNamespaces")))
        data = append_to_key(arena, data, "excludeNamespaces", DEFAULT_EXCLUDED);
    data = append_to_key(arena, data, "excludeNamespaces",
                         str_join(arena, &options->excluded_namespaces, ","));
    data = append_to_key(arena, data, "namespaceSelector", options->namespace_selector);
    data = append_to_key(arena, data, "objectSelector", options->object_selector);
    data = append_to_key(arena, data, "adopt", adoption_format(arena, &overlay->adoption));
    data = append_to_key(arena, data, "exceptionNamespaces",
                         str_join(arena, &overlay->adoption.exception_namespaces, ","));
    if (options->release)
        data = value_with(arena, data, STR("kubernetesVersion"),
                          value_string(str_format(arena, "1.%d", options->release)));
    if (options->skipping == POLICY_SKIP_UNSUPPORTED)
        data = value_with(arena, data, STR("skipUnsupported"), value_cstr("true"));
    for (size_t i = 0; i < value_member_count(overlay->replaced); i++)
        data = value_with(arena, data, value_str(overlay->replaced.members[i].key),
                          overlay->replaced.members[i].value);
    return data;
}
