// policy/dialect/kyverno/autogen.h: what Kyverno calls autogen: a policy for Pods is copied for the
// workloads that make Pods, and the copy reads the workload's template.
//
// Kyverno makes a copy by replacing text, and not by building a Pod. Policies depend on what that
// does and does not reach, so the rewriters here look at the text too, string literals included.
#pragma once

#include "policy/expression.h"

// Where a workload has its Pod template. Each place gets one copy of the policy.
typedef enum {
    KYVERNO_AUTOGEN_TEMPLATE, // spec.template
    KYVERNO_AUTOGEN_CRONJOB,  // spec.jobTemplate.spec.template
    KYVERNO_AUTOGEN_PLACE_COUNT,
} PodTemplatePlace;

// "autogen" or "autogen-cronjob".
const char *kyverno_autogen_name(PodTemplatePlace place);

// All of these are of the version v1.
typedef struct {
    const char *kind, *group, *resource;
    PodTemplatePlace place;
    bool is_legacy_only;
} PodController;

#define KYVERNO_POD_CONTROLLER_COUNT 7

// The controllers of one group and place are adjacent.
extern const PodController kyverno_pod_controllers[KYVERNO_POD_CONTROLLER_COUNT];

typedef enum {
    // Rewrites every `object.spec` and `object.metadata`, and likewise for `oldObject`.
    AUTOGEN_LEGACY,
    // The same, but leaves `object.metadata.namespace`.
    AUTOGEN_VALIDATING,
    // Rewrites only the spec, the labels and the annotations, only in matchConditions and
    // ApplyConfigurations, and moves the contents of a leading `Object{` into the template.
    AUTOGEN_MUTATING,
} AutogenStyle;

// The result points only at static data.
ExpressionRewriter kyverno_autogen_rewriter(PodTemplatePlace place, AutogenStyle style);
