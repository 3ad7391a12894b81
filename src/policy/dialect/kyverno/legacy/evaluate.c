// Runs one rule. Kyverno has the API server's evaluator run it, and keeps one result for the rule.
#include "policy/dialect/kyverno/legacy/internal.h"

#include "policy/eval/validate.h"

// What trying one earlier rule counts for, besides the work of its filters and expressions.
#define STEPS_PER_EARLIER_RULE 64

// ---- Params ----

static Str describe_missing_param(const Evaluation *evaluation) {
    const ClusterView *view = evaluation->context->matcher.view;
    Arena *arena = evaluation->context->arena;
    Gvk gvk = evaluation->matched->policy->param_kind;
    Str name = evaluation->matched->binding->param_ref.name;
    KindInfo info;
    if (name.len == 0 || view->kind(view->self, arena, gvk, &info).state != FACT_KNOWN)
        return STR("no params found");
    return str_format(arena, "%.*s%s%.*s \"%.*s\" not found", STR_ARG(info.resource),
                      gvk.group.len > 0 ? "." : "", STR_ARG(gvk.group), STR_ARG(name));
}

// The webhook's matchConditions come before the params, and the preconditions after them.
static bool run_without_params(Evaluation *evaluation, const LegacyRule *rule) {
    EvalContext *context = evaluation->context;
    MatchedBinding matched = *evaluation->matched;
    Policy of_webhook = *matched.policy;
    of_webhook.conditions.len = rule->spec->webhook_condition_count;
    if (conditions_evaluate(context, &of_webhook, &evaluation->inputs).unmet)
        return false;
    if (matched.error.len == 0 && !matched.binding->param_ref.deny_if_missing) {
        NOTIFY(context, .type = POLICY_EVENT_NO_PARAMS, .outcome = POLICY_OUTCOME_FAIL,
               .policy = matched.policy, .binding = matched.binding);
        return true;
    }
    if (matched.error.len == 0) {
        matched.lacks_params = true;
        matched.error = legacy_word_configuration_error(context->arena, &matched,
                                                        describe_missing_param(evaluation));
        NOTIFY(context, .type = POLICY_EVENT_MISCONFIGURED, .outcome = POLICY_OUTCOME_ERROR,
               .policy = matched.policy, .binding = matched.binding, .error = matched.error);
    }
    evaluation_add(evaluation,
                   policy_error(POLICY_ERROR_CONFIGURATION, POLICY_RULE_NONE, 0, matched.error));
    return true;
}

// The first param with which the rule is skipped or fails decides.
static bool run_with_params(Evaluation *evaluation) {
    Value params = evaluation->matched->params;
    for (size_t i = 0; i < value_item_count(params) && evaluation->results.len == 0; i++) {
        evaluation->inputs.params = params.items[i];
        if (!validate_as_api_server(evaluation))
            return false;
    }
    evaluation->results.len = size_min(evaluation->results.len, 1);
    return true;
}

// ---- One rule ----

// Kyverno does not pass the subresource or `dryRun` on to expressions.
static bool run_rule(Evaluation *evaluation) {
    const MatchedBinding *matched = evaluation->matched;
    const LegacyRule *rule = matched->policy->details;
    if (matched->error.len > 0 || value_item_count(matched->params) == 0)
        return run_without_params(evaluation, rule);
    EvalContext *context = evaluation->context;
    const AdmissionRequest *request = context->matcher.request;
    if (request->subresource.len == 0 && !request->dry_run)
        return run_with_params(evaluation);
    AdmissionRequest shown = *request;
    shown.subresource = shown.request_subresource = STR("");
    shown.dry_run = false;
    Value cached = context->request_value;
    context->matcher.request = &shown;
    context->request_value = NO_VALUE;
    bool applies = run_with_params(evaluation);
    context->matcher.request = request;
    context->request_value = cached;
    return applies;
}

// ---- applyRules: One ----

static bool passes_or_fails(EvalContext *context, const Policy *part) {
    MatchedBindingVec matched = {0};
    context_count_work(context, &(CelEval){.steps = STEPS_PER_EARLIER_RULE});
    select_policy(context, NULL, part, &matched);
    if (matched.len == 0 || matched.items[0].error.len > 0)
        return false;
    Evaluation trial = {context, matched.items, matched_binding_inputs(context, matched.items, 0)};
    return run_rule(&trial) &&
           (trial.results.len == 0 || !legacy_is_error(part->details, trial.results.items));
}

// The earlier rule after which this one does not run, or NULL. Kyverno's server runs the enforced
// rules by themselves, so a rule that is only audited never stops one of those.
static const LegacyRule *find_earlier(EvalContext *context, const Policy *policy) {
    const LegacyRule *rule = policy->details;
    bool is_enforced = legacy_is_enforced(&context->matcher, rule);
    for (size_t i = 0; i < policy->part && !context_is_halted(context); i++) {
        const Policy *part = &rule->spec->parts[i];
        if (passes_or_fails(context, part) &&
            (!is_enforced || legacy_is_enforced(&context->matcher, part->details)))
            return part->details;
    }
    return NULL;
}

static bool is_stopped(Evaluation *evaluation) {
    EvalContext *context = evaluation->context;
    const MatchedBinding *matched = evaluation->matched;
    const PolicyObserver *observer = context->observer;
    context->observer = NULL;
    const LegacyRule *earlier = find_earlier(context, matched->policy);
    context->observer = observer;
    if (earlier)
        NOTIFY(context, .type = POLICY_EVENT_SKIPPED, .policy = matched->policy,
               .binding = matched->binding,
               .error = str_format(context->arena, "applyRules is One, and '%.*s' has applied",
                                   STR_ARG(earlier->name)));
    return earlier != NULL;
}

bool legacy_evaluate(Evaluation *evaluation) {
    const LegacyRule *rule = evaluation->matched->policy->details;
    return !(rule->spec->parts && is_stopped(evaluation)) && run_rule(evaluation);
}
