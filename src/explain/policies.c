// Runs in-tree policies one binding at a time, so that each binding gets its own step.
#include "data/build.h"
#include "explain/walk.h"
#include "policy/observer.h"

// ---- Matching ----

static bool is_eligible(const ExplainWalk *walk, ExplainStep *step, const ExplainPolicy *pair) {
    if (!pair->policy)
        skip_step(step, "binding", STR("the binding names a policy that does not exist"));
    else if (!pair->binding)
        skip_step(step, "binding", STR("it has no binding, and so does nothing"));
    else
        return !skip_if_exempt(walk, step, pair->kind);
    return false;
}

static bool matches(ExplainWalk *walk, ExplainStep *step, Matcher *matcher,
                    const MatchCriteria *parsed, Node holder, const char *member, Match *out) {
    ExplainCriteria criteria = {.criteria = parsed,
                                .written = value_field(value_field(holder.value, "spec"), member),
                                .holder = holder.value,
                                .member = member};
    *out = match_request(matcher, parsed);
    if (out->outcome >= MATCH_FAILED)
        walk_mark_unknown(walk, step, EXPLAIN_UNDECIDED, out->error);
    else if (out->outcome != MATCH_YES)
        skip_not_matched(walk, step, matcher, &criteria, out);
    return out->outcome == MATCH_YES;
}

static bool pair_matches(ExplainWalk *walk, ExplainStep *step, const ExplainPolicy *pair,
                         Value object, Match *out) {
    Matcher matcher = walk_matcher(walk);
    matcher.object = object;
    Match bound;
    if (!is_eligible(walk, step, pair) || !matches(walk, step, &matcher, &pair->policy->match,
                                                   pair->policy->document, "matchConstraints", out))
        return false;
    if (matches(walk, step, &matcher, &pair->binding->match, pair->binding->document,
                "matchResources", &bound))
        return true;
    if (step->outcome == EXPLAIN_SKIPPED)
        step->reason = str_concat(walk->arena, STR("in the binding, "), step->reason);
    return false;
}

// ---- Running ----

// Removes the selectors before the engine sees the document. They have been matched already, as the
// API server matches them: against the object as it was before any policy of this pass ran.
static Node without_selectors(Arena *arena, Value document, const char *member) {
    Value spec = value_field(document, "spec"), written = value_field(spec, member);
    if (value_is_set(written)) {
        written = value_with(arena, written, STR("objectSelector"), NO_VALUE);
        written = value_with(arena, written, STR("namespaceSelector"), NO_VALUE);
        spec = value_with(arena, spec, str_from(member), written);
    }
    Value metadata = MAP_OF(arena, FIELD("name", value_path(document, "metadata.name")));
    return node_make(MAP_OF(arena, FIELD("apiVersion", value_field(document, "apiVersion")),
                            FIELD("kind", value_field(document, "kind")),
                            FIELD("metadata", metadata), FIELD("spec", spec)),
                     NULL);
}

static bool load(ExplainWalk *walk, const ExplainPolicy *pair, const PolicySet **out, Diag *diag) {
    Arena *arena = walk->arena;
    Node documents[] = {without_selectors(arena, pair->policy->document.value, "matchConstraints"),
                        without_selectors(arena, pair->binding->document.value, "matchResources")};
    DiagVec warnings = {0};
    return policy_set_load(arena, &(NodeVec){documents, COUNT_OF(documents)},
                           &(PolicyOptions){.ignores_annotations = true}, out, &warnings, diag);
}

// Keeps the first evaluation of the policy's matchConditions, in the engine's last run.
static void observe_conditions(void *self, const PolicyEvent *event) {
    PolicyEvent *conditions = self;
    if (event->type == POLICY_EVENT_BEGIN ||
        (event->type == POLICY_EVENT_CONDITIONS && conditions->type != POLICY_EVENT_CONDITIONS))
        *conditions = *event;
}

// A policy that matches gives no result if it has no params to run with, or if its conditions do
// not hold.
static void explain_no_result(ExplainWalk *walk, ExplainStep *step, Value policy,
                              const PolicyEvent *conditions) {
    if (conditions->type != POLICY_EVENT_CONDITIONS)
        skip_no_params(step);
    else if (conditions->outcome != POLICY_OUTCOME_FAIL)
        skip_step(step, "matchConditions", conditions->error);
    else
        skip_condition_false(
            walk, step, &(ExplainCriteria){.holder = policy, .member = "matchConditions"},
            value_at(value_path(policy, "spec.matchConditions"), conditions->index));
}

static void take_verdict(ExplainWalk *walk, ExplainStep *step, const Verdict *verdict) {
    PolicySummary summary = {0};
    policy_next_summary(&verdict->results, &(size_t){0}, &summary);
    step->answer_source = "engine";
    step->warnings = verdict->warnings;
    step->reason = verdict->allowed ? summary.error : verdict->message;
    step->outcome = !verdict->allowed                        ? EXPLAIN_DENIED
                    : summary.effect == POLICY_EFFECT_WARNED ? EXPLAIN_WARNED
                    : summary.error.len                      ? EXPLAIN_FAILED_OPEN
                                                             : EXPLAIN_ALLOWED;
    Value annotations = verdict->audit_annotations;
    for (size_t i = 0; i < value_member_count(annotations); i++)
        walk_note(walk, &step->notes,
                  str_format(walk->arena, "audit annotation %.*s: %.*s",
                             STR_ARG(value_str(annotations.members[i].key)),
                             STR_ARG(value_str(annotations.members[i].value))));
    if (verdict->allowed && step->kind == EXPLAIN_MUTATING_POLICY)
        walk_mutate(walk, step, verdict->object);
    walk_note_unknown_mutation(walk, step);
}

static void run_pair(ExplainWalk *walk, ExplainStep *step, const ExplainPolicy *pair) {
    Arena *arena = walk->arena;
    PolicyEvent conditions = {0};
    AdmitOptions options = {.phase = admit_phase(policy_kind_phase(pair->kind)),
                            .single_pass = true,
                            .observer = &(PolicyObserver){&conditions, observe_conditions}};
    const PolicySet *set;
    Verdict verdict;
    Diag diag = {0};
    if (!load(walk, pair, &set, &diag) ||
        !walk_admit(walk, set, &walk->request, &options, &verdict, &diag))
        walk_mark_unknown(walk, step, EXPLAIN_CALLED, str_copy(arena, str_from(diag.message)));
    else if (verdict.allowed && verdict.results.len == 0)
        explain_no_result(walk, step, pair->policy->document.value, &conditions);
    else
        take_verdict(walk, step, &verdict);
}

void walk_policies(ExplainWalk *walk, ExplainStepKind kind, bool second_pass) {
    Value object = walk->request.object;
    // A denial by one policy does not stop the other policies of the same pass.
    bool ended = walk->ended;
    for (size_t i = 0, seen = 0; i < walk->chain->policies.len; i++) {
        const ExplainPolicy *pair = &walk->chain->policies.items[i];
        if (pair->kind != (kind == EXPLAIN_MUTATING_POLICY ? POLICY_MUTATING : POLICY_VALIDATING))
            continue;
        // The first pass added the explanation's first steps, one for each mutating policy. Only a
        // policy that ran then can be reinvoked.
        if (second_pass && (seen >= walk->explanation->steps.len || walk->ended ||
                            !value_exists(walk->explanation->steps.items[seen++]->after) ||
                            !pair->policy || !pair->policy->reinvoked))
            continue;
        ExplainStep *step = walk_add_step(
            walk, kind, pair->policy ? pair->policy->name : pair->binding->policy_name,
            pair->binding ? pair->binding->name : STR(""));
        Match match;
        if (!step)
            return;
        step->reinvoked = second_pass;
        if (!pair_matches(walk, step, pair, object, &match))
            continue;
        if (ended)
            step->outcome = EXPLAIN_NOT_REACHED;
        else if (walk_can_convert(walk, step, &match))
            run_pair(walk, step, pair);
        if (step->outcome == EXPLAIN_DENIED)
            walk_end(walk, step->reason);
    }
}
