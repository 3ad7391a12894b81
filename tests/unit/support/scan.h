// support/scan.h: policies for the tests of src/scan, as YAML documents, and a plan for them.
#pragma once

#include "scan/plan.h"
#include "support/kyverno.h"

#define RULE(group, version, resource, operation)                                                  \
    "resourceRules: [{apiGroups: ['" group "'], apiVersions: ['" version "'], "                    \
    "resources: ['" resource "'], operations: ['" operation "']}]"
#define CONFIG_MAPS RULE("", "v1", "configmaps", "*")

#define POLICY_DOCUMENT(version, kind, name, spec)                                                 \
    "---\n{apiVersion: admissionregistration.k8s.io/" version ", kind: " kind ", "                 \
    "metadata: {name: " name "}, spec: {" spec "}}\n"

#define VALIDATING(name, match, spec)                                                              \
    POLICY_DOCUMENT("v1", "ValidatingAdmissionPolicy", name, "matchConstraints: {" match "}, " spec)
#define BINDING(name, policy, actions, spec)                                                       \
    POLICY_DOCUMENT("v1", "ValidatingAdmissionPolicyBinding", name,                                \
                    "policyName: " policy ", validationActions: [" actions "], " spec)

// These two come with a binding of the same name.
#define DENYING(name, match, spec) VALIDATING(name, match, spec) BINDING(name, name, "Deny", "")
#define MUTATING(name, match, operations)                                                          \
    POLICY_DOCUMENT("v1beta1", "MutatingAdmissionPolicy", name,                                    \
                    "reinvocationPolicy: Never, matchConstraints: {" match "}, "                   \
                    "mutations: [" JSON_PATCH(operations) "]")                                     \
    POLICY_DOCUMENT("v1beta1", "MutatingAdmissionPolicyBinding", name, "policyName: " name)

#define KYVERNO_VALIDATING(name, match, spec)                                                      \
    "---\n" KYVERNO("ValidatingPolicy", "name: " name, "matchConstraints: {" match "}, " spec)

// Loads the documents into *fixture, and plans for a cluster that serves ConfigMaps, Namespaces,
// and HorizontalPodAutoscalers in v2 and v1. Its API down.test/v1 is unavailable.
ScanPlan test_scan_plan(const char *documents, bool namespaced_only, Fixture *fixture);
