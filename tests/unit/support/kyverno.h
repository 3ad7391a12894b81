// support/kyverno.h: the YAML of Kyverno's CEL policies, for the `documents` of an AdmitCase.
#pragma once

#include "support/policy.h"

#define KYVERNO(kind, metadata, spec)                                                              \
    "{apiVersion: policies.kyverno.io/v1, kind: " kind ", metadata: {" metadata "}, "              \
    "spec: {" spec "}}\n---\n"

// Members of a spec. `more` holds further members of the rule.
#define ON_RULE(group, resource, more)                                                             \
    "matchConstraints: {resourceRules: [{apiGroups: ['" group "'], apiVersions: [v1], "            \
    "operations: [CREATE, UPDATE], resources: [" resource "], " more "}]}, "
#define ON_PODS ON_RULE("", "pods", "")
#define ON_CONFIG_MAPS ON_RULE("", "configmaps", "")
#define CONDITION(expression) "{name: when, expression: \"" expression "\"}"

// Members of a request, in the namespace 'team'.
#define POD_SPEC "containers: [{name: app, image: nginx}]"
#define POD_TEMPLATE(spec) "template: {metadata: {labels: {app: web}}, spec: {" spec "}}"
#define REQUEST_FOR(api_version, kind, spec)                                                       \
    "object: {apiVersion: " api_version ", kind: " kind ", "                                       \
    "metadata: {name: web, namespace: team}, spec: {" spec "}}"
#define POD_REQUEST REQUEST_FOR("v1", "Pod", POD_SPEC)
#define DEPLOYMENT REQUEST_FOR("apps/v1", "Deployment", POD_TEMPLATE(POD_SPEC))
#define CRON_JOB                                                                                   \
    REQUEST_FOR("batch/v1", "CronJob", "jobTemplate: {spec: {" POD_TEMPLATE(POD_SPEC) "}}")
