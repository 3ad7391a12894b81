// The mutating phase: a pass over every policy, and then, if the object has changed, a second pass
// for the policies with `reinvocationPolicy: IfNeeded`.
#include "policy/eval/run.h"

typedef struct {
    EvalRun *run;
    bool is_second;
    bool changed;
    bool is_aborted; // by an error after which no other mutation runs
} MutationPass;

static bool is_over(const MutationPass *pass) {
    return pass->is_aborted || context_is_halted(&pass->run->context);
}

static Value without_nil_lists(const EvalRun *run, Value object) {
    return run->has_nil_lists ? schema_end_nil_lists(run->context.arena, object, true) : object;
}

// ---- One mutation ----

static void notify_of_mutation(EvalRun *run, const MatchedBinding *matched, size_t index,
                               const EvalInputs *inputs, const PolicyMutationTarget *target) {
    Value before = without_nil_lists(run, inputs->object);
    bool changed = !value_equal(before, without_nil_lists(run, target->object));
    NOTIFY(&run->context, .type = POLICY_EVENT_MUTATION,
           .outcome = target->cause ? POLICY_OUTCOME_ERROR
                      : changed     ? POLICY_OUTCOME_MUTATED
                                    : POLICY_OUTCOME_PASS,
           .policy = matched->policy, .binding = matched->binding, .index = index,
           .error = target->error, .inputs = inputs, .before = before,
           .patched =
               changed ? schema_end_nil_lists(target->arena, target->patched, true) : NO_VALUE);
}

// Replaces the object in *inputs. False if the mutation had an error.
static bool run_mutation(MutationPass *pass, MatchedBinding *matched, size_t index,
                         EvalInputs *inputs) {
    EvalRun *run = pass->run;
    const Policy *policy = matched->policy;
    const PolicyMutation *mutation = &policy->mutations.items[index];
    PolicyMutationTarget target = {.arena = run->context.arena,
                                   .view = run->context.matcher.view,
                                   .release = policy_set_options(run->set)->release,
                                   .policy = policy,
                                   .kind = inputs->kind,
                                   .object = inputs->object,
                                   .has_nil_lists = run->has_nil_lists};
    Activation activation;
    activation_init(&activation, &run->context, policy, inputs, policy_mutation_role(mutation));
    Value value = activation_run(&activation, &mutation->expression);
    if (cel_is_error(value)) {
        target.cause = activation_error_cause(&activation);
        target.error = cel_error_text(value);
    } else {
        policy->type->dialect->apply_mutation(mutation, value, &target);
    }
    run->has_nil_lists = target.has_nil_lists;
    pass->is_aborted = target.ends_phase;
    if (target.view_error.len > 0)
        context_halt(&run->context, HALT_FAILED, target.view_error);
    if (run->context.observer)
        notify_of_mutation(run, matched, index, inputs, &target);
    if (target.cause)
        run_record(run, matched,
                   policy_error(target.cause, POLICY_RULE_MUTATION, index, target.error));
    inputs->object = target.object;
    return !target.cause;
}

// ---- One policy ----

static void record_all(EvalRun *run, MatchedBinding *matched, const PolicyResultVec *results) {
    for (size_t i = 0; i < results->len; i++)
        run_record(run, matched, results->items[i]);
}

static void let_dialect_mutate(EvalRun *run, MatchedBinding *matched, EvalInputs *inputs) {
    Evaluation evaluation = {&run->context, matched, *inputs};
    matched->policy->type->dialect->mutate(&evaluation);
    record_all(run, matched, &evaluation.results);
    if (value_same(inputs->object, evaluation.inputs.object))
        return;
    NOTIFY(&run->context, .type = POLICY_EVENT_DIALECT_MUTATION, .outcome = POLICY_OUTCOME_MUTATED,
           .policy = matched->policy, .binding = matched->binding, .inputs = inputs,
           .before = without_nil_lists(run, inputs->object),
           .patched = without_nil_lists(run, evaluation.inputs.object));
    inputs->object = evaluation.inputs.object;
}

// False if the dialect has found an error, which undoes the policy's mutations.
static bool finish_mutations(EvalRun *run, MatchedBinding *matched, const EvalInputs *inputs) {
    const PolicyDialect *dialect = matched->policy->type->dialect;
    Evaluation evaluation = {&run->context, matched, *inputs};
    bool is_kept = !dialect->finish_mutations || dialect->finish_mutations(&evaluation);
    record_all(run, matched, &evaluation.results);
    return is_kept;
}

// In most dialects a mutation that fails is skipped, and those after it still run.
static void run_policy(MutationPass *pass, MatchedBinding *matched, EvalInputs *inputs) {
    EvalRun *run = pass->run;
    Value before = inputs->object;
    size_t result_count = run->results.len, first_change = 0;
    for (size_t i = 0; i < matched->policy->mutations.len && value_is_set(before) && !is_over(pass);
         i++) {
        if (i == first_change + 1 && value_equal(before, inputs->object))
            first_change = i;
        if (!run_mutation(pass, matched, i, inputs) &&
            matched->policy->type->dialect->mutates_all_or_nothing)
            return;
    }
    if (matched->policy->type->dialect->mutate && value_is_set(before))
        let_dialect_mutate(run, matched, inputs);
    bool has_errors = run->results.len > result_count;
    if (!finish_mutations(run, matched, inputs))
        return;
    before = without_nil_lists(run, before);
    Value after = without_nil_lists(run, inputs->object);
    if (is_over(pass) || value_equal(before, after)) {
        if (!has_errors)
            run_record(run, matched, (PolicyResult){.outcome = POLICY_OUTCOME_PASS});
        return;
    }
    pass->changed = true;
    run_record(run, matched,
               (PolicyResult){.outcome = POLICY_OUTCOME_MUTATED,
                              .rule_type = matched->policy->mutations.len ? POLICY_RULE_MUTATION
                                                                          : POLICY_RULE_NONE,
                              .rule = first_change,
                              .before = before,
                              .after = after});
    Matcher *matcher = &run->context.matcher;
    matcher->object = object_with_api_version(matcher->arena, inputs->object, inputs->kind,
                                              matcher->request->kind);
}

// In the second pass the conditions of every policy run again, and their errors count.
static void run_with_each_param(void *self, MatchedBinding *matched) {
    MutationPass *pass = self;
    EvalContext *context = &pass->run->context;
    const Policy *policy = matched->policy;
    size_t count = value_item_count(matched->params);
    if (!pass->is_second && !(matched->has_run = ARENA_NEW(context->arena, bool, count)))
        return;
    for (size_t i = 0; i < count && !is_over(pass); i++) {
        bool is_due =
            !pass->is_second || (policy->reinvoked && matched->has_run && matched->has_run[i]);
        if (!is_due && !policy->fails_closed)
            continue;
        EvalInputs inputs = matched_binding_inputs(context, matched, i);
        ConditionsResult conditions = matched_binding_conditions(context, matched, &inputs);
        if (conditions.cause)
            run_record(pass->run, matched,
                       policy_error(conditions.cause, POLICY_RULE_CONDITION, conditions.deciding,
                                    conditions.error));
        if (!conditions.hold || !is_due)
            continue;
        matched->has_run[i] = true;
        run_policy(pass, matched, &inputs);
    }
}

// Records what the binding would do, and leaves the object and the pass as they were. A binding
// that has given its warning in the first pass would only repeat it in the second.
static void run_in_warn_mode(const MutationPass *pass, MatchedBinding *matched) {
    EvalRun *run = pass->run;
    if (pass->is_second && matched->last_result > 0 &&
        run->results.items[matched->last_result - 1].outcome != POLICY_OUTCOME_PASS)
        return;
    MutationPass own = *pass;
    Value object = run->context.matcher.object;
    run_within_limits(run, matched, run_with_each_param, &own);
    run->context.matcher.object = object;
}

static void run_binding(MutationPass *pass, MatchedBinding *matched) {
    if ((pass->is_second && matched->policy->type->dialect->mutates_all_or_nothing) ||
        run_exceptions(pass->run, matched, pass->is_second))
        return;
    if (matched->binding->warn_only)
        run_in_warn_mode(pass, matched);
    else
        run_within_limits(pass->run, matched, run_with_each_param, pass);
}

// ---- The passes ----

// Hands what a binding did in the first pass on to the second. Both passes go through the set's
// bindings in order, so *next only moves forward.
static void resume_binding(const MatchedBindingVec *first, size_t *next, MatchedBinding *matched) {
    for (; *next < first->len; (*next)++) {
        const MatchedBinding *earlier = &first->items[*next];
        if (earlier->error.len > 0 || earlier->binding < matched->binding)
            continue;
        if (earlier->binding == matched->binding) {
            // `has_run` is indexed like these params, and an informer may have gained one since.
            matched->params = earlier->params;
            matched->has_run = earlier->has_run;
            matched->last_result = earlier->last_result;
        }
        return;
    }
}

// `first` has the bindings of the first pass, and is empty during that pass.
static MatchedBindingVec run_pass(MutationPass *pass, const MatchedBindingVec *first) {
    EvalRun *run = pass->run;
    MatchedBindingVec all = {0};
    select_bindings(&run->context, run->set, POLICY_MUTATING, run->options, &all);
    for (size_t i = 0; i < all.len; i++) {
        MatchedBinding *matched = &all.items[i];
        // An error that the failurePolicy ignores has been recorded in the first pass.
        if (matched->error.len > 0 && (!pass->is_second || matched->policy->fails_closed) &&
            !run_exceptions(run, matched, pass->is_second))
            run_record(
                run, matched,
                policy_error(POLICY_ERROR_CONFIGURATION, POLICY_RULE_NONE, 0, matched->error));
    }
    for (size_t i = 0, next = 0; i < all.len && !is_over(pass); i++) {
        if (all.items[i].error.len > 0)
            continue;
        resume_binding(first, &next, &all.items[i]);
        run_binding(pass, &all.items[i]);
    }
    return all;
}

void run_mutations(EvalRun *run) {
    Matcher *matcher = &run->context.matcher;
    if (matcher->request->operation == OPERATION_DELETE)
        return;
    MutationPass pass = {run};
    MatchedBindingVec first = run_pass(&pass, &(MatchedBindingVec){0});
    // If nothing changed, the API server's second pass can only repeat the first.
    pass.is_second =
        pass.changed && !run->is_denied && !is_over(&pass) && !run->options->single_pass;
    if (pass.is_second) {
        NOTIFY(&run->context, .type = POLICY_EVENT_SECOND_PASS);
        run_pass(&pass, &first);
    }
    matcher->object = without_nil_lists(run, matcher->object);
}
