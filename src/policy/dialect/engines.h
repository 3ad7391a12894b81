// policy/dialect/engines.h: the engines whose policy objects usher can take from a cluster, and the
// Kubernetes kinds that hold them. The kinds include those that usher cannot run, so that such an
// object is reported and never passed over in silence.
#pragma once

#include "k8s/kinds.h"

// Each list is of words that are separated by spaces.
typedef struct {
    const char *group, *kind, *resource;
    const char *versions; // the preferred one first
    bool is_namespaced;
    const char *short_name; // may be NULL
    bool is_never_run;      // usher only reports its objects
    bool is_exception;
} EngineKind;

// Whether the kind's objects are policies that usher runs, each confined to its own namespace.
static inline bool engine_kind_is_for_tenants(const EngineKind *kind) {
    return kind->is_namespaced && !kind->is_never_run && !kind->is_exception;
}

typedef struct {
    const char *name;        // as `--adopt` takes it
    const char *title;       // as in PolicyDialect.engine
    const EngineKind *kinds; // ends with a row whose `group` is NULL

    // Kinds that come and go. Each object of `template_kind` names one at the path
    // `template_path`. All are cluster-scoped, and a resource is its kind in lower case. The
    // `group` is NULL if the engine has no such kinds, and `kind` and `resource` are always NULL.
    EngineKind templated;
    const char *template_kind, *template_path;

    // The engine's own webhook configurations have this label, or a name of this form.
    const char *webhook_label, *webhook_name_prefix, *webhook_name_suffix;

    // Where the engine records the verdicts of its own audit. That is in the policy reports with
    // this label selector, as results of these sources; or in a list of failures and their full
    // number, at these paths of each binding. What an engine does not use is NULL.
    const char *report_selector, *report_sources;
    const char *violations_path, *violation_count_path;

    // The label that has an object deleted after some time, and the annotation that says how. Both
    // are NULL if the engine has none.
    const char *ttl_label, *propagation_annotation;
} PolicyEngine;

// The engines that usher can replace, in order of name. Ends with NULL.
extern const PolicyEngine *const policy_engines[];

// The API server's own admission policies, which usher only audits. Not among `policy_engines`.
extern const PolicyEngine native_engine;

// The one of `policy_engines` that has this kind, in whichever version. NULL if there is none.
const PolicyEngine *policy_engine_of(Gvk gvk);

// The one of `policy_engines` that has a TTL label.
const PolicyEngine *policy_engine_with_ttl(void);

// The engine's row for a kind, which is `templated` for any kind of that group. NULL if it has
// none.
const EngineKind *policy_engine_kind(const PolicyEngine *engine, Gvk gvk);

// Whether a Validating- or MutatingWebhookConfiguration is the engine's own. It needs only the
// object's metadata.
bool policy_engine_owns_webhooks(const PolicyEngine *engine, Value configuration);
