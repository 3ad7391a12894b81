// policy_test/kyverno/internal.h: what the files that run a kyverno-test.yaml share.
//
// inputs.c and policies.c read the files that a test names. outcome.c sends one object through the
// policies, and puts the results into Kyverno's terms. compare.c compares objects with the expected
// ones, and run.c goes through the test's `results`.
#pragma once

#include "policy_test/kyverno/form.h"
#include "policy_test/run.h"

// One of `resources` or of `targetResources`.
typedef struct KyvernoObject {
    Node node; // it has a namespace, as Kyverno gives one even to a cluster-scoped object
    bool is_target;
    const struct KyvernoObject *next_of_same_name; // may be NULL
} KyvernoObject;

// A test file with all that it names. It lives in the run's `file` arena.
typedef struct {
    TestRun *run;
    TestSuite file;
    Node values;
    Value user_info;
    VEC(KyvernoObject) objects;
    Value by_name; // maps a name to the index of the first object that has it

    LoadedPolicies policies;
    LoadedPolicies for_targets; // those that mutate stored objects, rewritten to match the targets
    NodeVec computing_targets;  // those whose targets come from an expression
    // The cluster as Kyverno's CLI would present a Context. NULL if the test has none.
    const FileCluster *context_cluster;
} KyvernoSuite;

// ---- inputs.c ----

// Calls kyverno_form_read, and gives its warnings.
MUST_USE bool kyverno_suite_check(const KyvernoSuite *suite, KyvernoForm form, Node *document,
                                  Diag *diag);

// Fills in all of *suite but `run` and `file`, whose document must have been checked.
MUST_USE bool kyverno_suite_read(KyvernoSuite *suite, Diag *diag);

// Appends the objects in the files that a key names, as Kyverno reads them. `paths` is one string
// or a list, and may be absent.
MUST_USE bool kyverno_suite_read_objects(const KyvernoSuite *suite, Node paths, NodeVec *out,
                                         Diag *diag);

// ---- policies.c ----

// Loads `documents` into the suite's two sets. Their cluster must have been set.
MUST_USE bool kyverno_suite_load_policies(KyvernoSuite *suite, const NodeVec *documents,
                                          Diag *diag);

// Whether a result's `policy`, which is NAME or NAMESPACE/NAME, means this document.
bool kyverno_names_policy(Str name, Value document);

// Whether the document is a ClusterPolicy or a Policy.
bool kyverno_is_legacy_policy(Value document);

// ---- outcome.c ----

// One object, and the policy whose results are wanted.
typedef struct {
    Node result; // the item of `results`
    const KyvernoObject *object;
    const LoadedPolicies *policies;
    const AdmissionRequest *trigger; // for a target; may be NULL
} KyvernoQuestion;

// What one rule or binding made of the object.
typedef struct {
    BoundPolicy source;
    const char *result; // "pass", "fail", "skip", "error" or "warn"
    bool is_also_skip;  // Kyverno's releases differ on this case
    Str message;
} KyvernoRuleResult;

typedef struct {
    VEC(KyvernoRuleResult) rules; // empty if the policy does not match
    Value patched;                // the object after all mutations
    bool has_defaults;            // an in-tree mutation has filled them in
    Value generated;              // a list
    Node review;                  // these two say how to run it again, for a trace
    DryRunOptions options;
} KyvernoOutcome;

MUST_USE bool kyverno_make_request(Arena *arena, const KyvernoSuite *suite,
                                   const KyvernoQuestion *question, AdmissionRequest *out,
                                   Diag *diag);

// *out lives in the run's `test` arena.
MUST_USE bool kyverno_ask(const KyvernoSuite *suite, const KyvernoQuestion *question,
                          TestCase *test, KyvernoOutcome *out, Diag *diag);

// ---- compare.c ----

// Maps the identities of the expected objects to the objects.
Value kyverno_index_expected(Arena *arena, const NodeVec *objects);

// Compares the outcome's objects with those that a result names. An index is absent if the result
// names no such file.
void kyverno_compare_patched(const KyvernoQuestion *question, const KyvernoOutcome *outcome,
                             Value index, TestCase *test);
void kyverno_compare_generated(const KyvernoQuestion *question, const KyvernoOutcome *outcome,
                               Value index, TestCase *test);
