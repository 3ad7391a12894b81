#include "policy/dialect/engines.h"

#include "k8s/object.h"
#include "policy/dialect/gatekeeper/gatekeeper.h"

#define KYVERNO "policies.kyverno.io"
#define LEGACY "kyverno.io"
#define MUTATIONS "mutations.gatekeeper.sh"
#define ADMISSION "admissionregistration.k8s.io"
#define FROM_ALPHA "v1 v1beta1 v1alpha1"
#define FROM_BETA "v1 v1beta1"

// clang-format off
static const EngineKind kyverno_kinds[] = {
    {KYVERNO, "ValidatingPolicy", "validatingpolicies", FROM_ALPHA, false, "vpol"},
    {KYVERNO, "MutatingPolicy", "mutatingpolicies", FROM_ALPHA, false, "mpol"},
    {KYVERNO, "GeneratingPolicy", "generatingpolicies", FROM_ALPHA, false, "gpol"},
    {KYVERNO, "DeletingPolicy", "deletingpolicies", FROM_ALPHA, false, "dpol"},
    {KYVERNO, "NamespacedValidatingPolicy", "namespacedvalidatingpolicies", FROM_BETA, true, "nvpol"},
    {KYVERNO, "NamespacedMutatingPolicy", "namespacedmutatingpolicies", FROM_BETA, true, "nmpol"},
    {KYVERNO, "NamespacedGeneratingPolicy", "namespacedgeneratingpolicies", FROM_BETA, true, "ngpol"},
    {KYVERNO, "NamespacedDeletingPolicy", "namespaceddeletingpolicies", FROM_BETA, true, "ndpol"},
    {KYVERNO, "PolicyException", "policyexceptions", FROM_ALPHA, true, .is_exception = true},
    {LEGACY, "ClusterPolicy", "clusterpolicies", "v1 v2beta1", false, "cpol"},
    {LEGACY, "Policy", "policies", "v1 v2beta1", true, "pol"},
    {KYVERNO, "ImageValidatingPolicy", "imagevalidatingpolicies", FROM_ALPHA, false, "ivpol"},
    {KYVERNO, "NamespacedImageValidatingPolicy", "namespacedimagevalidatingpolicies", FROM_BETA,
     true, "nivpol"},
    {LEGACY, "PolicyException", "policyexceptions", "v2 v2beta1", true, .is_never_run = true},
    {LEGACY, "ClusterCleanupPolicy", "clustercleanuppolicies", "v2 v2beta1", .is_never_run = true},
    {LEGACY, "CleanupPolicy", "cleanuppolicies", "v2 v2beta1", true, .is_never_run = true},
    {NULL},
};

// A Config counts because it may exempt namespaces from every constraint.
static const EngineKind gatekeeper_kinds[] = {
    {GATEKEEPER_TEMPLATES_GROUP, GATEKEEPER_TEMPLATE_KIND, "constrainttemplates", FROM_ALPHA},
    {MUTATIONS, "Assign", "assign", FROM_ALPHA, .is_never_run = true},
    {MUTATIONS, "AssignMetadata", "assignmetadata", FROM_ALPHA, .is_never_run = true},
    {MUTATIONS, "AssignImage", "assignimage", "v1alpha1", .is_never_run = true},
    {MUTATIONS, "ModifySet", "modifyset", FROM_ALPHA, .is_never_run = true},
    {"expansion.gatekeeper.sh", "ExpansionTemplate", "expansiontemplate", "v1beta1 v1alpha1",
     .is_never_run = true},
    {"config.gatekeeper.sh", "Config", "configs", "v1alpha1", true, .is_never_run = true},
    {NULL},
};

static const EngineKind native_kinds[] = {
    {ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies", FROM_ALPHA},
    {ADMISSION, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", FROM_ALPHA},
    {ADMISSION, "MutatingAdmissionPolicy", "mutatingadmissionpolicies", FROM_ALPHA},
    {ADMISSION, "MutatingAdmissionPolicyBinding", "mutatingadmissionpolicybindings", FROM_ALPHA},
    {NULL},
};
// clang-format on

static const PolicyEngine kyverno_engine = {
    .name = "kyverno",
    .title = "Kyverno",
    .kinds = kyverno_kinds,
    .ttl_label = "cleanup.kyverno.io/ttl",
    .propagation_annotation = "cleanup.kyverno.io/propagation-policy",
    .webhook_label = "webhook.kyverno.io/managed-by",
    .webhook_name_prefix = "kyverno-",
    .webhook_name_suffix = "-webhook-cfg",
    .report_selector = "app.kubernetes.io/managed-by=kyverno",
    .report_sources = "KyvernoValidatingPolicy KyvernoImageValidatingPolicy kyverno",
};

static const PolicyEngine gatekeeper_engine = {
    .name = "gatekeeper",
    .title = "Gatekeeper",
    .kinds = gatekeeper_kinds,
    .templated = {.group = GATEKEEPER_CONSTRAINTS_GROUP, .versions = "v1beta1 v1alpha1"},
    .template_kind = GATEKEEPER_TEMPLATE_KIND,
    .template_path = "spec.crd.spec.names.kind",
    .webhook_label = "gatekeeper.sh/system",
    .webhook_name_prefix = "gatekeeper-",
    .webhook_name_suffix = "-webhook-configuration",
    .violations_path = "status.violations",
    .violation_count_path = "status.totalViolations",
};

const PolicyEngine native_engine = {.name = "native", .title = "Kubernetes", .kinds = native_kinds};

const PolicyEngine *const policy_engines[] = {&gatekeeper_engine, &kyverno_engine, NULL};

const PolicyEngine *policy_engine_of(Gvk gvk) {
    const PolicyEngine *const *engine = policy_engines;
    while (*engine && !policy_engine_kind(*engine, gvk))
        engine++;
    return *engine;
}

const PolicyEngine *policy_engine_with_ttl(void) {
    return &kyverno_engine;
}

const EngineKind *policy_engine_kind(const PolicyEngine *engine, Gvk gvk) {
    for (const EngineKind *kind = engine->kinds; kind->group; kind++)
        if (str_is(gvk.group, kind->group) && str_is(gvk.kind, kind->kind))
            return kind;
    const EngineKind *templated = &engine->templated;
    return templated->group && str_is(gvk.group, templated->group) ? templated : NULL;
}

bool policy_engine_owns_webhooks(const PolicyEngine *engine, Value configuration) {
    Str name = object_name(configuration);
    return engine->webhook_label &&
           (value_exists(value_field(object_labels(configuration), engine->webhook_label)) ||
            (str_has_prefix(name, str_from(engine->webhook_name_prefix)) &&
             str_has_suffix(name, str_from(engine->webhook_name_suffix))));
}
