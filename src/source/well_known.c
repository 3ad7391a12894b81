#include "source/well_known.h"

#include "base/number.h"
#include "k8s/object.h"

// An object with no kind counts, because the API server leaves out the kind of a list's items.
static bool is_config_map(Value object) {
    Str kind = value_text(object, "kind");
    return kind.len == 0 || str_is(kind, "ConfigMap");
}

bool usher_is_config(Str name, Value config_map) {
    Str rest = object_name(config_map);
    return is_config_map(config_map) && str_take_prefix(&rest, name) &&
           str_is(rest, USHER_CONFIG_SUFFIX);
}

bool usher_is_controller_config_map(Str name, Value config_map) {
    Str rest = object_name(config_map);
    uint64_t shard;
    return is_config_map(config_map) && str_take_prefix(&rest, name) &&
           (str_is(rest, USHER_STATUS_SUFFIX) ||
            (str_take_prefix(&rest, STR(USHER_STATE_INFIX)) &&
             number_parse_uint(rest, 10, &shard) && shard < USHER_STATE_SHARDS));
}

bool usher_is_policy_config_map(Str name, Value config_map) {
    Value label = value_field(object_labels(config_map), USHER_POLICY_LABEL);
    return is_config_map(config_map) && value_exists(label) && !usher_is_config(name, config_map);
}

Str usher_probe_warning(Arena *arena, Str token) {
    return str_format(arena, "usher: probe %.*s arrived", STR_ARG(token));
}
