// policy/eval/select.h: finds the policies and bindings that match a request, with their params and
// the version in which each policy is to see the objects.
#pragma once

#include "policy/eval/activation.h"

// A policy and one of its bindings, which either match the request or could not be matched.
typedef struct {
    const Policy *policy;
    const PolicyBinding *binding; // NULL if the error is the policy's own
    Str error; // why matching or finding params failed; the next three are then unset
    Gvr resource;
    Gvk kind;
    // The policy runs once for each item of this list. A policy without params has one null item.
    Value params;
    bool lacks_params; // `error` is about finding the params

    // Kept by the phases, and zero at first.
    Value exceptions;   // as in EvalInputs
    size_t last_result; // 1 + the index of the binding's latest result
    bool *has_run;      // for each param: whether a mutating policy ran with it in the first pass
} MatchedBinding;

typedef VEC(MatchedBinding) MatchedBindingVec;

// Appends the matches, ordered by policy and binding. Selectors read the object in the context's
// matcher.
void select_bindings(EvalContext *context, const PolicySet *set, PolicyKind kind,
                     const AdmitOptions *options, MatchedBindingVec *out);

// The same for one policy. `selectors` is as policy_set_selectors gives it.
void select_policy(EvalContext *context, const MatchCriteria *selectors, const Policy *policy,
                   MatchedBindingVec *out);

// The objects in the version that matched, with the binding's param number `param`.
EvalInputs matched_binding_inputs(EvalContext *context, const MatchedBinding *matched,
                                  size_t param);

// Whether the binding is in warn mode. For an error of the policy itself, all its bindings must be.
bool matched_binding_warns(const MatchedBinding *matched);

// Runs the policy's matchConditions.
ConditionsResult matched_binding_conditions(EvalContext *context, const MatchedBinding *matched,
                                            const EvalInputs *inputs);
