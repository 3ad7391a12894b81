#include "scan/cleanup.h"

#include "data/scalar/ttl.h"
#include "k8s/object.h"

ScanDecision cleanup_decide(Arena *arena, const ScanPolicy *scan, const KindInfo *kind,
                            Value object, Diag *error) {
    AdmissionRequest request;
    const PolicyResult *result;
    if (scan_policy_leaves(scan, kind, object) ||
        !policy_may_write(policy_set_at(scan->set, 0), ACCESS_TARGET, kind,
                          object_namespace(object)))
        return SCAN_DECISION_LEAVE;
    if (!scan_policy_request(arena, scan, object, OPERATION_UPDATE, &request, error))
        return SCAN_DECISION_UNKNOWN;
    return scan_policy_decide(arena, scan, &request, NULL, POLICY_OUTCOME_DELETED, &result, error);
}

// ---- The TTL label ----

bool cleanup_ignores_label(const PolicyEngine *engine, const PolicySet *set,
                           bool applies_engine_exclusions, const KindInfo *kind, Value object) {
    const EngineExclusions *all = engine_exclusions_named(str_from(engine->title));
    EngineExclusions namespaces = {.namespaces =
                                       applies_engine_exclusions ? all->namespaces : NULL};
    ScanPolicy scan = {.left_alone = {&policy_set_options(set)->excluded_namespaces, &namespaces}};
    return scan_policy_leaves(&scan, kind, object);
}

static bool read_propagation(const PolicyEngine *engine, Value object, CleanupExpiry *out,
                             Diag *diag) {
    Value written = object_annotation(object, engine->propagation_annotation);
    out->propagation = policy_propagation_named(value_str(written));
    if (out->propagation || !value_exists(written))
        return true;
    diag_set_fix(diag, "write Foreground, Background or Orphan");
    return diag_fail(diag, NO_SPAN, "its annotation %s names no way to delete",
                     engine->propagation_annotation);
}

bool cleanup_expiry(const PolicyEngine *engine, Value object, CleanupExpiry *out, Diag *diag) {
    Str text = value_str(value_field(object_labels(object), engine->ttl_label));
    Value created = request_parse_time(value_text(object, "metadata.creationTimestamp"));
    Ttl ttl;
    if (!ttl_parse(text, &ttl)) {
        diag_set_fix(diag, "write a duration such as 90m or 7d, or a time such as 2026-03-01 or "
                           "2026-03-01T153000Z");
        return diag_fail(diag, NO_SPAN, "its label %s is '%.*s', which is no duration and no time",
                         engine->ttl_label, STR_ARG(text));
    }
    if (ttl.is_duration && !value_exists(created))
        return diag_fail(diag, NO_SPAN, "it has no creationTimestamp to count from");
    out->seconds = ttl.seconds + (ttl.is_duration ? created.integer : 0);
    return read_propagation(engine, object, out, diag);
}
