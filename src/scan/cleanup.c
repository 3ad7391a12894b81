#include "scan/cleanup.h"

#include "base/number.h"
#include "data/scalar/time_text.h"
#include "k8s/object.h"

#include <stdio.h>

#define SECONDS_PER_DAY INT64_C(86400)
#define MAX_COUNT_DIGITS 6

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

// Takes a whole number of one unit from the start of the text, and gives its seconds.
static int64_t take_unit(Str *text, const char *unit, int64_t seconds) {
    Str rest = *text, digits = str_take_digits(&rest, MAX_COUNT_DIGITS);
    int64_t count;
    if (!str_take_prefix(&rest, str_from(unit)) || !number_parse_int(digits, 10, &count))
        return 0;
    *text = rest;
    return count * seconds;
}

// Weeks and days may come before a duration as Go writes it. A part of a second rounds up.
static bool parse_duration(Str text, int64_t *seconds) {
    int64_t nanoseconds = 0;
    if (text.len == 0 || !char_is_digit(text.ptr[0]))
        return false;
    *seconds = take_unit(&text, "w", 7 * SECONDS_PER_DAY);
    *seconds += take_unit(&text, "d", SECONDS_PER_DAY);
    if (text.len > 0 && (!time_text_parse_duration(text, &nanoseconds) || nanoseconds < 0))
        return false;
    *seconds += nanoseconds / NANOS_PER_SECOND + (nanoseconds % NANOS_PER_SECOND > 0);
    return true;
}

// A label cannot hold a colon, so a time is written 2026-03-01T153000Z.
static bool parse_moment(Str text, int64_t *seconds) {
    char full[sizeof "2026-03-01T15:30:00Z"];
    const char *at = text.ptr;
    if (time_text_is_date(text))
        snprintf(full, sizeof full, "%.10sT00:00:00Z", at);
    else if (text.len == sizeof "2026-03-01T153000Z" - 1)
        snprintf(full, sizeof full, "%.13s:%.2s:%.3s", at, at + 13, at + 15);
    else
        return false;
    Value time = request_parse_time(str_from(full));
    *seconds = time.integer;
    return value_exists(time);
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
    if (parse_duration(text, &out->seconds)) {
        if (!value_exists(created))
            return diag_fail(diag, NO_SPAN, "it has no creationTimestamp to count from");
        out->seconds += created.integer;
    } else if (!parse_moment(text, &out->seconds)) {
        diag_set_fix(diag, "write a duration such as 90m or 7d, or a time such as 2026-03-01 or "
                           "2026-03-01T153000Z");
        return diag_fail(diag, NO_SPAN, "its label %s is '%.*s', which is no duration and no time",
                         engine->ttl_label, STR_ARG(text));
    }
    return read_propagation(engine, object, out, diag);
}
