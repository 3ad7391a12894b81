// Runs in-tree policies one binding at a time, so that each one's part can be shown.
#include "explain/walk.h"

#include "explain/cluster.h"

#include "data/build.h"
#include "policy/eval/select.h"

void explain_chain_add_policies(ExplainChain *chain, bool mutating, Value policies,
                                Value bindings) {
    Arena *arena = chain->arena;
    MapBuilder places = {.arena = arena};
    size_t count = value_item_count(policies);
    // The last list is for bindings whose policy does not exist.
    ListBuilder *bound = ARENA_NEW(arena, ListBuilder, count + 1);
    if (!bound)
        return;
    for (size_t i = 0; i < count; i++)
        map_put(&places, value_path(policies.items[i], "metadata.name"), value_int((int64_t)i));
    for (size_t i = 0; i < value_item_count(bindings); i++) {
        Value name = value_string(value_text(bindings.items[i], "spec.policyName"));
        Value place = map_find(&places, name);
        ListBuilder *list = &bound[value_exists(place) ? (size_t)place.integer : count];
        list->arena = arena;
        list_add(list, bindings.items[i]);
    }
    for (size_t i = 0; i <= count; i++) {
        Value own = list_finish(&bound[i]);
        for (size_t j = 0; j < size_max(value_item_count(own), i < count); j++)
            if (!VEC_PUSH(arena, &chain->policies,
                          (ExplainPolicy){mutating, value_at(policies, i), value_at(own, j)}))
                return;
    }
}

// ---- Matching ----

static bool is_eligible(const ExplainWalk *walk, ExplainStep *step, const ExplainPolicy *pair) {
    Gvr resource = walk->request.request_resource;
    if (!value_exists(pair->policy))
        skip_step(step, "binding", STR("the binding names a policy that does not exist"));
    else if (!value_exists(pair->binding))
        skip_step(step, "binding", STR("it has no binding, and so does nothing"));
    else if (admit_is_exempt(resource.group, resource.resource))
        skip_step(step, "exempt", STR("no policy sees policies, bindings or reviews"));
    else if (pair->mutating && walk->request.operation == OPERATION_DELETE)
        skip_step(step, "exempt", STR("no mutating policy sees a DELETE"));
    else
        return true;
    return false;
}

static bool matches(ExplainWalk *walk, ExplainStep *step, Matcher *matcher, Value holder,
                    const char *member, Match *out) {
    MatchCriteria read;
    ExplainCriteria criteria = {&read, value_field(value_field(holder, "spec"), member), NULL,
                                holder, member};
    if (!match_read_resources(walk->arena, criteria.written, &read))
        return false;
    *out = match_request(matcher, &read);
    if (out->outcome >= MATCH_FAILED)
        walk_mark_unknown(walk, step, EXPLAIN_UNDECIDED, out->error);
    else if (out->outcome != MATCH_YES)
        skip_not_matched(walk, step, matcher, &criteria, out);
    return out->outcome == MATCH_YES;
}

static bool pair_matches(ExplainWalk *walk, ExplainStep *step, const ExplainPolicy *pair,
                         Value object, Match *out) {
    Matcher matcher = {walk->arena, &walk->chain->view, &walk->request, object};
    Match bound;
    if (!is_eligible(walk, step, pair) ||
        !matches(walk, step, &matcher, pair->policy, "matchConstraints", out))
        return false;
    if (matches(walk, step, &matcher, pair->binding, "matchResources", &bound))
        return true;
    if (step->outcome == EXPLAIN_SKIPPED)
        step->reason = str_concat(walk->arena, STR("in the binding, "), step->reason);
    return false;
}

// ---- Running ----

// The selectors have had their say, on the object as it was when the pass began.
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
    NodeVec documents = {0};
    DiagVec warnings = {0};
    Arena *arena = walk->arena;
    if (!VEC_PUSH(arena, &documents, without_selectors(arena, pair->policy, "matchConstraints")) ||
        !VEC_PUSH(arena, &documents, without_selectors(arena, pair->binding, "matchResources")))
        return diag_no_memory(diag);
    return policy_set_load(arena, &documents, &(PolicyOptions){0}, out, &warnings, diag);
}

// The engine has passed it over, for want of params or by a condition.
static void explain_no_result(ExplainWalk *walk, ExplainStep *step, const ExplainPolicy *pair,
                              const PolicySet *set) {
    EvalContext context;
    MatchedBindingVec applications = {0};
    context_init(&context, walk->arena, &walk->request, &walk->chain->view);
    select_bindings(&context, set, pair->mutating, &applications);
    if (applications.len == 0 || applications.items[0].error.len) {
        skip_step(step, "paramRef",
                  STR("the binding finds no params, and its parameterNotFoundAction is Allow"));
        return;
    }
    const NamedExpressionVec *conditions = &applications.items[0].policy->conditions;
    EvalInputs subject = matched_binding_inputs(&context, &applications.items[0], 0);
    ConditionsResult result = conditions_evaluate(&context, conditions, &subject);
    if (!result.unmet) {
        skip_step(step, "matchConditions", result.error);
        return;
    }
    Value written = value_path(pair->policy, "spec.matchConditions");
    skip_condition_false(walk, step,
                         &(ExplainCriteria){.holder = pair->policy, .member = "matchConditions"},
                         value_at(written, (size_t)(result.unmet - conditions->items)));
}

static void take_verdict(ExplainWalk *walk, ExplainStep *step, const Verdict *verdict) {
    PolicySummary outcome = verdict->outcomes.len ? verdict->outcomes.items[0] : (PolicySummary){0};
    step->learnt_from = "engine";
    step->warnings = verdict->warnings;
    step->reason = verdict->allowed ? outcome.error : verdict->message;
    step->outcome = !verdict->allowed                        ? EXPLAIN_DENIED
                    : outcome.effect == POLICY_EFFECT_WARNED ? EXPLAIN_WARNED
                    : outcome.error.len                      ? EXPLAIN_FAILED_OPEN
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
    AdmitOptions options = {pair->mutating ? ADMIT_MUTATE : ADMIT_VALIDATE, .single_pass = true};
    const PolicySet *set = NULL;
    Verdict verdict;
    Diag diag = {0};
    walk_take_unanswered(walk);
    bool ran = load(walk, pair, &set, &diag) &&
               (walk->chain->live ? fact_client_admit(walk->chain->live->facts, walk->arena, set,
                                                      &walk->request, &options, &verdict, &diag)
                                  : admit(walk->arena, set, &walk->request, &walk->chain->view,
                                          &options, &verdict, &diag));
    Str unanswered = walk_take_unanswered(walk);
    if (unanswered.len || !ran)
        walk_mark_unknown(walk, step, EXPLAIN_CALLED,
                          unanswered.len ? unanswered
                                         : str_copy(walk->arena, str_from(diag.message)));
    else if (verdict.allowed && verdict.outcomes.len == 0)
        explain_no_result(walk, step, pair, set);
    else
        take_verdict(walk, step, &verdict);
}

static ExplainStep *add_step(ExplainWalk *walk, ExplainStepKind kind, const ExplainPolicy *pair) {
    Str name = value_exists(pair->policy) ? value_text(pair->policy, "metadata.name")
                                          : value_text(pair->binding, "spec.policyName");
    return walk_add_step(walk, kind, name, value_text(pair->binding, "metadata.name"));
}

void walk_policies(ExplainWalk *walk, ExplainStepKind kind, bool second_pass) {
    Value object = walk->request.object;
    // All validating policies run, whatever the others say.
    bool ended = walk->ended;
    for (size_t i = 0, seen = 0; i < walk->chain->policies.len; i++) {
        const ExplainPolicy *pair = &walk->chain->policies.items[i];
        if (pair->mutating != (kind == EXPLAIN_MUTATING_POLICY))
            continue;
        // Mutating policies are the trace's first steps.
        if (second_pass &&
            (seen >= walk->explanation->steps.len || walk->ended ||
             !value_exists(walk->explanation->steps.items[seen++]->after) ||
             !str_is(value_text(pair->policy, "spec.reinvocationPolicy"), "IfNeeded")))
            continue;
        ExplainStep *step = add_step(walk, kind, pair);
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
