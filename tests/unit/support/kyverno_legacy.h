// support/kyverno_legacy.h: the YAML of Kyverno's ClusterPolicy and Policy, and of test objects.
#pragma once

#include "support/policy.h"

// clang-format off
#define DOCUMENT(kind, metadata, spec)                                                             \
    "{apiVersion: kyverno.io/v1, kind: " kind ", metadata: {" metadata "}, spec: {" spec "}}\n---\n"
#define CLUSTER(spec) DOCUMENT("ClusterPolicy", "name: p", spec)
#define ENFORCE "validationFailureAction: Enforce, background: false, "
#define ENFORCED(rules) CLUSTER(ENFORCE "rules: [" rules "]")
#define TENANT(rules) DOCUMENT("Policy", "name: p, namespace: team", ENFORCE "rules: [" rules "]")
#define KINDS(kinds) "match: {any: [{resources: {kinds: [" kinds "]}}]}"
#define MAPS KINDS("ConfigMap")
#define CHECKS(expression) "expressions: [{expression: \"" expression "\"}]"
#define REFUSAL "cel: {expressions: [{expression: 'false', message: refused}]}"
#define REFUSING(name, filters) "{name: " name ", " filters ", validate: {" REFUSAL "}}"
#define RULE(cel) "{name: r, " MAPS ", validate: {cel: {" cel "}}}"
#define WHEN(expression) "celPreconditions: [{name: c, expression: \"" expression "\"}]"
#define REFUSED "  r: refused\n"

#define ONLY(fields) "match: {resources: {" fields "}}"
#define SUBJECTS(subject) "match: {resources: {kinds: [ConfigMap, Secret]}, " subject "}"
#define BUT(filters) KINDS("ConfigMap, Secret") ", exclude: " filters

#define PARAMS(ref) "paramKind: {apiVersion: v1, kind: Secret}, paramRef: {" ref "}, "
#define SAYS_PARAM "expressions: [{expression: 'false', messageExpression: 'string(params.metadata.name)'}]"
#define HOOK(fields) "webhookConfiguration: {" fields "}, "
#define HOOK_WHEN(expression) "matchConditions: [{name: h, expression: \"" expression "\"}]"
#define OF_POLICY(overrides) "validationFailureActionOverrides: [" overrides "], "
#define IN(action, namespaces) "{action: " action ", namespaces: [" namespaces "]}"
#define PODS REFUSING("r", KINDS("Pod"))
#define FOR(controllers, rules)                                                                    \
    DOCUMENT("ClusterPolicy", "name: p, annotations: {pod-policies.kyverno.io/autogen-controllers: '" \
             controllers "'}", ENFORCE "rules: [" rules "]")
#define X55 "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"

#define OBJECT(api_version, kind, metadata)                                                        \
    "{apiVersion: " api_version ", kind: " kind ", metadata: {" metadata "}}"
#define MAP_WITH(metadata) OBJECT("v1", "ConfigMap", "name: settings, namespace: team, " metadata)
#define IN_TEAM "name: web, namespace: team"
#define SUBRESOURCE(group, resource, subresource, operation, object)                               \
    "resource: {group: '" group "', version: v1, resource: " resource "}, subResource: "           \
    subresource ", operation: " operation ", " IN_TEAM ", object: " object
#define POD OBJECT("v1", "Pod", IN_TEAM)
#define EXEC SUBRESOURCE("", "pods", "exec", "CONNECT", "{apiVersion: v1, kind: PodExecOptions}")
#define SCALE(group, resource)                                                                     \
    SUBRESOURCE(group, resource, "scale", "UPDATE", OBJECT("autoscaling/v1", "Scale", IN_TEAM))    \
    ", oldObject: " OBJECT("autoscaling/v1", "Scale", IN_TEAM)
#define RBAC(kind, metadata, role_kind, role, subject)                                             \
    "{apiVersion: rbac.authorization.k8s.io/v1, kind: " kind ", metadata: {" metadata "}, "        \
    "roleRef: {kind: " role_kind ", name: " role "}, subjects: [{" subject "}]}\n---\n"

#define CLUSTER_OBJECTS                                                                            \
    OBJECT("v1", "Namespace", "name: team, labels: {tier: gold}") "\n---\n"                        \
    OBJECT("v1", "Namespace", "name: other") "\n---\n"                                             \
    RBAC("ClusterRoleBinding", "name: a", "ClusterRole", "cluster-admin", "kind: Group, name: ops") \
    RBAC("RoleBinding", "name: b, namespace: team", "ClusterRole", "edit", "kind: User, name: dev") \
    RBAC("RoleBinding", "name: c, namespace: other", "Role", "deploy",                             \
         "kind: ServiceAccount, name: ci")                                                         \
    RBAC("RoleBinding", "name: d, namespace: team", "ClusterRole", "admin", "kind: User, name: '*'") \
    "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, "                       \
    "metadata: {name: geese.farm.example}, spec: {group: farm.example, scope: Namespaced, "        \
    "names: {kind: Goose, plural: geese}, versions: [{name: v1, served: true, storage: true, "     \
    "schema: {openAPIV3Schema: {type: object}}}, {name: v2, served: true, storage: false, "        \
    "schema: {openAPIV3Schema: {type: object}}}]}}\n---\n"
// clang-format on

static inline const PolicySet *load_documents(const char *documents) {
    Fixture fixture;
    fixture_load(&(AdmitCase){documents, .documents = documents}, &fixture);
    return fixture.set;
}
