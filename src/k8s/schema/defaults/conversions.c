// k8s/schema/defaults/conversions.c: what a client's object gains when the API server converts it
// to the internal version and back. That happens before admission, but not between mutations.
#include "base/base64.h"
#include "k8s/object.h"
#include "k8s/schema/defaults/defaults.h"
#include "k8s/schema/edit.h"

static Value secret_string_data(Arena *arena, Value secret) {
    Value plain = value_field(secret, "stringData");
    MapEdit data = {arena, value_field(secret, "data")};
    for (size_t i = 0; i < value_member_count(plain); i++)
        edit_member(&data, plain.members[i].key, NO_VALUE,
                    value_string(base64_text(arena, value_str(plain.members[i].value))));
    return defaults_put(arena, defaults_put(arena, secret, "stringData", NO_VALUE), "data",
                        edit_map_result(&data));
}

// serviceAccount is an old name of serviceAccountName, and the two are kept equal.
static Value service_account_alias(Arena *arena, Value spec) {
    Value alias = value_field(spec, "serviceAccount");
    spec = defaults_fill(arena, spec, "serviceAccountName", alias);
    Value name = value_field(spec, "serviceAccountName");
    if (!value_exists(name) || value_equal(name, alias))
        return spec;
    return value_with(arena, spec, STR("serviceAccount"), name);
}

// If the old field and the list that replaced it disagree, the old field wins.
static Value pod_addresses(Arena *arena, Value status) {
    Value old = value_field(status, "podIP");
    Value first = value_field(value_at(value_field(status, "podIPs"), 0), "ip");
    if (!value_exists(old))
        return value_str(first).len > 0 ? defaults_put(arena, status, "podIP", first) : status;
    if (value_equal(old, first))
        return status;
    return defaults_put(arena, status, "podIPs", LIST_OF(arena, MAP_OF(arena, FIELD("ip", old))));
}

static Value node_ranges(Arena *arena, Value spec) {
    Value old = value_field(spec, "podCIDR"), first = value_at(value_field(spec, "podCIDRs"), 0);
    if (!value_exists(old))
        return value_str(first).len > 0 ? defaults_put(arena, spec, "podCIDR", first) : spec;
    return value_equal(old, first) ? spec
                                   : defaults_put(arena, spec, "podCIDRs", LIST_OF(arena, old));
}

static Value rolling_limits(Arena *arena, Value limits) {
    limits = defaults_fill(arena, limits, "maxUnavailable", value_int(0));
    return defaults_fill(arena, limits, "maxSurge", value_int(0));
}

static Value update_strategy(Arena *arena, Value strategy) {
    return defaults_at(arena, strategy, "rollingUpdate", rolling_limits);
}

static Value template_generation(Arena *arena, Value daemon_set) {
    Value annotations =
        MAP_OF(arena, FIELD("deprecated.daemonset.template.generation", value_cstr("0")));
    return defaults_fill_members(arena, daemon_set, "metadata.annotations", annotations);
}

static Value claim_template(Arena *arena, Value claim) {
    claim = defaults_put(arena, claim, "apiVersion", value_cstr("v1"));
    return defaults_put(arena, claim, "kind", value_cstr("PersistentVolumeClaim"));
}

static Value claim_templates(Arena *arena, Value spec) {
    return defaults_each(arena, spec, "volumeClaimTemplates", claim_template);
}

static Value cpu_target(Arena *arena, Value autoscaler) {
    if (value_exists(object_annotation(autoscaler, "autoscaling.alpha.kubernetes.io/metrics")))
        return autoscaler;
    return defaults_fill(arena, autoscaler, "spec.targetCPUUtilizationPercentage", value_int(80));
}

static const DefaultsRule conversions[] = {
    {"apps.v1.DaemonSet", template_generation},
    {"apps.v1.DaemonSetUpdateStrategy", update_strategy},
    {"apps.v1.DeploymentStrategy", update_strategy},
    {"apps.v1.StatefulSetSpec", claim_templates},
    {"autoscaling.v1.HorizontalPodAutoscaler", cpu_target},
    {"core.v1.NodeSpec", node_ranges},
    {"core.v1.PodSpec", service_account_alias},
    {"core.v1.PodStatus", pod_addresses},
    {"core.v1.Secret", secret_string_data},
};

const DefaultsRule *defaults_conversion_for(Str type) {
    return defaults_find_rule(conversions, COUNT_OF(conversions), type);
}
