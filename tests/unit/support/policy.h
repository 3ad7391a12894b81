// support/policy.h: tests of policies are table rows. Every text is YAML.
#pragma once

#include "offline/file_view.h"
#include "policy/admit.h"
#include "support/test.h"

typedef struct {
    const char *name;

    // Members of the spec of the policy 'p', which is mutating if it has `mutations`. Unless they
    // say otherwise, it matches everything and its binding 'b' denies. NULL for no such policy.
    const char *spec;
    const char *binding;
    const char *documents; // other policies, and the objects of the cluster
    // Members that override those of the default request, in which the user 'dev' creates the
    // ConfigMap team/settings with the data {a: '1'}.
    const char *request;
    PolicyOptions policy_options;
    AdmitOptions options; // with no phase, both run

    const char *denied; // the end of the message; NULL if the request is allowed
    int code;           // checked unless 0
    const char *reason, *details;
    const char *warnings, *audit_annotations; // NULL for none
    const char *changes; // members that the object ends up with; NULL if it is unchanged
} AdmitCase;

// What a row's inputs become. `view` points at `files`, so a Fixture must not be copied.
typedef struct {
    const PolicySet *set;
    FileView files;
    ClusterView view;
    AdmissionRequest request;
} Fixture;

void fixture_load(const AdmitCase *row, Fixture *out);

// These run a row without its expectations, and fail the test if there is no verdict.
Verdict admit_fixture(const AdmitCase *row, const Fixture *fixture);
Verdict admit_case(const AdmitCase *row);

void expect_admit_cases(const AdmitCase *cases, size_t count);

#define EXPECT_ADMIT(cases) expect_admit_cases((cases), COUNT_OF(cases))

// The members of a YAML flow map, given without its braces. NULL gives an empty map.
Value test_members(const char *members);

// For a view's `get`: fails with "the API server is away".
Fact test_fail_to_get(void *self, Arena *arena, Gvk gvk, Str namespace_name, Str name, Value *out);

// An expression that is true, but runs out of any cost budget first.
#define TOO_COSTLY                                                                                 \
    "lists.range(1000).all(a, lists.range(1000).all(b, lists.range(1000).all(c, a + b + c >= 0)))"

// Members of a spec.
#define VALIDATES(expression) "validations: [{expression: \"" expression "\"}]"
#define REFUSES "validations: [{expression: 'false', message: refused}]"
#define JSON_PATCH(operations)                                                                     \
    "{patchType: JSONPatch, jsonPatch: {expression: \"[" operations "]\"}}"
#define APPLY(object)                                                                              \
    "{patchType: ApplyConfiguration, applyConfiguration: {expression: \"" object "\"}}"
