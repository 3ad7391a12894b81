// policy/eval/run.h: one call of admit: its two phases, and what they record in the verdict.
// Nothing here reports a full arena, since admit checks for that at the end.
#pragma once

#include "data/build.h"
#include "policy/admit.h"
#include "policy/eval/select.h"

typedef struct {
    EvalContext context;
    const PolicySet *set;
    const AdmitOptions *options;
    Verdict *verdict;
    MapBuilder audit_annotations;
    bool has_merged; // into a custom resource, which may since hold a schema_nil_list
    Value patched;   // what the last mutation made, before it was defaulted
} EvalRun;

// Leaves the new object in the context's matcher.
void run_mutations(EvalRun *run);
void run_validations(EvalRun *run);

// Adds an outcome of POLICY_EFFECT_PASSED, and returns a number for run_record.
size_t run_add_outcome(EvalRun *run, const MatchedBinding *application);

// Keeps the gravest effect, and the first error that is not empty.
void run_record(EvalRun *run, size_t outcome, PolicyEffect effect, Str error);

void run_warn(EvalRun *run, Str warning);

// All but the first denial are ignored. `details` may be absent.
void run_deny(EvalRun *run, int code, Str reason, Str message, Value details);

// The details of a denial by policy: they name the object, and give each of `causes`.
Value run_details(const EvalRun *run, const Str *causes, size_t count);

// What a denial calls the object.
Str run_object_name(const EvalRun *run);
