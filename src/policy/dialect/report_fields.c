#include "policy/dialect/report_fields.h"

#include "policy/dialect/gatekeeper/gatekeeper.h"
#include "policy/dialect/kyverno/autogen.h"
#include "policy/dialect/kyverno/images/images.h"
#include "policy/dialect/kyverno/kyverno.h"
#include "policy/dialect/kyverno/legacy/legacy.h"
#include "policy/dialect/native/native.h"

// Kyverno defined these. They count on a policy of any dialect.
#define CATEGORY_ANNOTATION "policies.kyverno.io/category"
#define SEVERITY_ANNOTATION "policies.kyverno.io/severity"
#define SCORED_ANNOTATION "policies.kyverno.io/scored"
#define OPT_OUT_LABEL "reports.kyverno.io/disabled"

#define SEVERITIES "critical high medium low info"

static const struct {
    const PolicyDialect *dialect;
    bool is_native;
    const char *sources[POLICY_KIND_COUNT];
} source_names[] = {
    {&native_dialect, true, {"ValidatingAdmissionPolicy", "MutatingAdmissionPolicy"}},
    {&kyverno_dialect,
     false,
     {"KyvernoValidatingPolicy", "KyvernoMutatingPolicy", "KyvernoGeneratingPolicy",
      "KyvernoDeletingPolicy"}},
    {&kyverno_images_dialect,
     false,
     {"KyvernoImageValidatingPolicy", "KyvernoImageValidatingPolicy"}},
    {&kyverno_legacy_dialect, false, {"kyverno"}},
    {&gatekeeper_dialect, false, {"Gatekeeper"}},
};

static const char *source_of(const Policy *policy, bool is_native) {
    for (size_t i = 0; i < COUNT_OF(source_names); i++)
        if (source_names[i].dialect == policy->type->dialect &&
            source_names[i].is_native == is_native && source_names[i].sources[policy->kind])
            return source_names[i].sources[policy->kind];
    return REPORT_SOURCE_USHER;
}

static Value find_metadata(BoundPolicy bound, const char *path, const char *key) {
    Value own = bound.binding ? value_path(bound.binding->document.value, path) : NO_VALUE;
    return value_exists(value_field(own, key))
               ? value_field(own, key)
               : value_field(value_path(bound.policy->document.value, path), key);
}

static Str find_annotation(BoundPolicy bound, const char *key) {
    return value_str(find_metadata(bound, "metadata.annotations", key));
}

// The name of one place begins with that of the place before it, so the last is tried first.
static Str rule_of(BoundPolicy bound) {
    Str name = bound.binding ? bound.binding->name : STR("");
    for (size_t place = KYVERNO_AUTOGEN_PLACE_COUNT; bound.policy->is_copy && place-- > 0;)
        if (str_take_prefix(&name, str_from(kyverno_autogen_name((PodTemplatePlace)place))))
            return str_skip(name, 1);
    return name;
}

PolicyReportFields policy_report_fields(BoundPolicy bound, bool is_native) {
    Str severity = find_annotation(bound, SEVERITY_ANNOTATION);
    return (PolicyReportFields){
        .source = source_of(bound.policy, is_native),
        .rule = rule_of(bound),
        .category = find_annotation(bound, CATEGORY_ANNOTATION),
        .severity = str_is_one_of(severity, SEVERITIES) ? severity : STR(""),
        .is_scored = !str_is(find_annotation(bound, SCORED_ANNOTATION), "false"),
        .is_left_out = value_exists(find_metadata(bound, "metadata.labels", OPT_OUT_LABEL)),
    };
}
