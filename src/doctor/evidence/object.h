// doctor/evidence/object.h: small helpers for Kubernetes objects, lists and selectors.
#pragma once

#include "data/selector.h"
#include "k8s/kinds.h"
#include "k8s/object.h"

static inline bool object_is_terminating(Value object) {
    return value_is_set(value_path(object, "metadata.deletionTimestamp"));
}

// Seconds since 1970 of an RFC 3339 timestamp, or 0.
int64_t timestamp_seconds(Value text);

// The field manager that last wrote a field, or empty. `pointer` is a JSON Pointer into fieldsV1,
// such as "/f:spec/f:matchConditions".
Str object_field_manager(Arena *arena, Value object, Str pointer);

// The object's resource name for kubectl, such as "validatingadmissionpolicybinding" or "crd".
Str kubectl_resource_of(Arena *arena, Value object);

// A copy of `list`, which may be absent, with `item` at its end.
Value list_appended(Arena *arena, Value list, Value item);

// A webhook's or policy's rule for one operation on one core v1 resource.
Value core_v1_rule(Arena *arena, const char *operation, const char *resource);

// The label selector that requires all of these labels.
Value selector_of_labels(Arena *arena, Value labels);

// The selector in kubectl's syntax, such as "app=web,!canary".
Str selector_text(Arena *arena, Value selector);

// The name in metadata.managedFields of the AKS admissions enforcer, which adds namespaceSelector
// terms to every webhook.
#define AKS_ENFORCER_MANAGER "admissionsenforcer"

// Whether the term looks like one that the enforcer adds. Helm charts write the same terms, so this
// does not prove who wrote it.
bool aks_enforcer_adds_term(SelectorTerm term);

bool kind_is_builtin(Gvk gvk);
