#include "source/well_known.h"

#include "data/build.h"
#include "kube/rbac.h"

static Value rule(Arena *arena, const char *group, const char *resources, Str name,
                  const char *verbs) {
    return value_with(arena, kube_rule(arena, str_from(group), str_from(resources), verbs),
                      STR("resourceNames"),
                      name.len ? LIST_OF(arena, value_string(name)) : NO_VALUE);
}

Value usher_role_rules(Arena *arena, Str name, Str cert_secret) {
    Str own_secret = str_concat(arena, name, STR(USHER_SECRET_SUFFIX));
    return LIST_OF(arena, rule(arena, "", "configmaps", STR(""), "get,list,watch"),
                   rule(arena, "", "events", STR(""), "create"),
                   cert_secret.len ? rule(arena, "", "secrets", cert_secret, "get,list,watch")
                                   : rule(arena, "", "secrets", own_secret,
                                          "get,list,watch,create,patch,update"));
}

Value usher_cluster_role_rules(Arena *arena, Str name) {
    return LIST_OF(arena, rule(arena, "admissionregistration.k8s.io",
                               "mutatingwebhookconfigurations,validatingwebhookconfigurations",
                               name, "get,list,watch,patch"));
}

// The API server leaves out the kind of the items in a list.
static bool is_config_map(Value object) {
    Str kind = value_text(object, "kind");
    return kind.len == 0 || str_is(kind, "ConfigMap");
}

bool usher_is_config(Str name, Value config_map) {
    Str rest = value_text(config_map, "metadata.name");
    return is_config_map(config_map) && str_take_prefix(&rest, name) &&
           str_is(rest, USHER_CONFIG_SUFFIX);
}

bool usher_is_policy_config_map(Str name, Value config_map) {
    Value label = value_field(value_path(config_map, "metadata.labels"), USHER_POLICY_LABEL);
    return is_config_map(config_map) && value_exists(label) && !usher_is_config(name, config_map);
}

Str usher_probe_warning(Arena *arena, Str token) {
    return str_format(arena, "usher: probe %.*s arrived", STR_ARG(token));
}
