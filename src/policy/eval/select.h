// policy/eval/select.h: finds the policies and bindings that a request falls under, with their
// params and the version of the objects that each is to see.
#pragma once

#include "policy/eval/activation.h"

// A policy under one of its bindings.
typedef struct {
    const Policy *policy;
    const PolicyBinding *binding; // NULL if the error is the policy's own
    Str error;                    // in the configuration; if there is one, the rest is not set
    Gvr resource;
    Gvk kind;
    Value params; // a list, not empty: the policy runs once for each, and null stands for none

    // Kept by the phases, and zero at first.
    size_t last_result; // 1 + the index of the binding's latest result
    bool *has_run;      // for each param: whether a mutating policy ran with it in the first pass
} MatchedBinding;

typedef VEC(MatchedBinding) MatchedBindingVec;

// Appends them by policy and binding. Selectors read the object in the context's matcher.
void select_bindings(EvalContext *context, const PolicySet *set, PolicyKind kind,
                     MatchedBindingVec *out);

// The objects in the application's version, with its param number `param`.
EvalInputs matched_binding_inputs(EvalContext *context, const MatchedBinding *matched,
                                  size_t param);

// Runs the policy's matchConditions.
ConditionsResult matched_binding_conditions(EvalContext *context, const MatchedBinding *matched,
                                            const EvalInputs *inputs);

// `object`, of the kind `from`, as the kind `to`.
Value object_with_api_version(Arena *arena, Value object, Gvk from, Gvk to);
