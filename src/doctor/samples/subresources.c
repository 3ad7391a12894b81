#include "doctor/samples/subresources.h"

#include "data/build.h"
#include "doctor/evidence/admitter.h"

// The most useful samples come first.
static const struct {
    const char *api_version, *kind, *subresources;
} builtin[] = {
    {"apps/v1", "Deployment", "scale status"},
    {"v1", "Pod", "status eviction binding"},
    {"apps/v1", "StatefulSet", "scale status"},
    {"apps/v1", "ReplicaSet", "scale status"},
    {"v1", "ReplicationController", "scale status"},
    {"v1", "Service", "status"},
    {"v1", "Node", "status"},
    {"batch/v1", "Job", "status"},
};

static Gvk builtin_kind(size_t row) {
    return gvk_make(str_from(builtin[row].api_version), str_from(builtin[row].kind));
}

Str subresource_replicas_path(const DoctorEvidence *evidence, const KindInfo *kind) {
    for (size_t i = 0; i < COUNT_OF(builtin); i++)
        if (gvk_eq(kind->gvk, builtin_kind(i)))
            return str_is_one_of(STR("scale"), builtin[i].subresources) ? STR("spec.replicas")
                                                                        : STR("");
    for (size_t i = 0; i < value_item_count(evidence->crds.value); i++) {
        Value spec = value_field(evidence->crds.value.items[i], "spec");
        if (!str_eq(value_text(spec, "names.plural"), kind->resource) ||
            !str_eq(value_text(spec, "group"), kind->gvk.group))
            continue;
        Value version = value_item_where(value_field(spec, "versions"), "name", kind->gvk.version);
        return str_skip(value_text(version, "subresources.scale.specReplicasPath"), 1);
    }
    return STR("");
}

SampleTargetVec subresource_targets(Arena *arena, const DoctorEvidence *evidence, MatchRules rules,
                                    const char *subresource, const char *covered, size_t most) {
    Str name = str_from(subresource);
    SampleTarget target = {.operation = str_is_one_of(name, "eviction binding") ? OPERATION_CREATE
                                                                                : OPERATION_UPDATE,
                           .subresource = str_from(covered)};
    unsigned operation = 1u << target.operation;
    SampleTargetVec out = {0};
    for (size_t i = 0; i < COUNT_OF(builtin) && out.len < most; i++)
        if (str_is_one_of(name, builtin[i].subresources) &&
            kinds_builtin(builtin_kind(i), &target.kind) &&
            rules_cover(rules, &target.kind, target.subresource, operation))
            (void)VEC_PUSH(arena, &out, target);
    for (size_t i = 0; i < value_item_count(evidence->crds.value) && out.len < most; i++) {
        Value spec = value_field(evidence->crds.value.items[i], "spec");
        Value versions = value_field(spec, "versions");
        for (size_t j = 0; j < value_item_count(versions); j++) {
            Value version = versions.items[j];
            target.kind = (KindInfo){{value_text(spec, "group"), value_text(version, "name"),
                                      value_text(spec, "names.kind")},
                                     value_text(spec, "names.plural"),
                                     str_is(value_text(spec, "scope"), "Namespaced")};
            if (value_is_true(value_field(version, "served")) &&
                value_exists(value_get(value_field(version, "subresources"), name)) &&
                rules_cover(rules, &target.kind, target.subresource, operation)) {
                (void)VEC_PUSH(arena, &out, target);
                break;
            }
        }
    }
    return out;
}

// As the API server builds it, a Scale has none of its parent's labels or annotations.
static Value scale_of(Arena *arena, Value parent, Str replicas_path) {
    Value given = value_field(parent, "metadata");
    Value replicas =
        value_int(value_int_or(value_path(parent, str_chars(str_copy(arena, replicas_path))), 1));
    Value metadata = MAP_OF(arena, FIELD("name", value_field(given, "name")),
                            FIELD("namespace", value_field(given, "namespace")),
                            FIELD("uid", value_field(given, "uid")),
                            FIELD("resourceVersion", value_field(given, "resourceVersion")),
                            FIELD("creationTimestamp", value_field(given, "creationTimestamp")));
    Value selector =
        value_string_or_absent(gvk_of(parent).group.len && kind_is_builtin(gvk_of(parent))
                                   ? selector_text(arena, value_path(parent, "spec.selector"))
                                   : STR(""));
    return MAP_OF(
        arena, FIELD("apiVersion", value_cstr("autoscaling/v1")),
        FIELD("kind", value_cstr("Scale")), FIELD("metadata", metadata),
        FIELD("spec", MAP_OF(arena, FIELD("replicas", replicas))),
        FIELD("status", MAP_OF(arena, FIELD("replicas", replicas), FIELD("selector", selector))));
}

Value subresource_object(Arena *arena, const DoctorEvidence *evidence, const SampleTarget *target,
                         Value parent) {
    if (!subresource_has_own_kind(target->subresource))
        return parent;
    if (str_is(target->subresource, "scale"))
        return scale_of(arena, parent, subresource_replicas_path(evidence, &target->kind));
    bool evicts = str_is(target->subresource, "eviction");
    Value metadata = MAP_OF(arena, FIELD("name", value_path(parent, "metadata.name")),
                            FIELD("namespace", value_path(parent, "metadata.namespace")));
    Value node =
        MAP_OF(arena, FIELD("kind", value_cstr("Node")), FIELD("name", value_cstr(SAMPLE_NAME)));
    return MAP_OF(arena, FIELD("apiVersion", value_cstr(evicts ? "policy/v1" : "v1")),
                  FIELD("kind", value_cstr(evicts ? "Eviction" : "Binding")),
                  FIELD("metadata", metadata), FIELD("target", evicts ? NO_VALUE : node));
}
