// Evaluates the policies behind one of usher's webhooks, and gives each a step of its own.
#include "base/printable.h"
#include "data/build.h"
#include "data/diff.h"
#include "explain/cluster.h"
#include "explain/walk.h"
#include "host/clock.h"
#include "offline/templates.h"
#include "policy/observer.h"
#include "policy/redact.h"
#include "source/image_settings.h"

// A title names this many policies, and counts the rest.
#define MAX_TITLE_NAMES 20

// One evaluation of some members, which have been loaded.
typedef struct {
    ExplainWalk *walk;
    const ExplainGroup *group;
    const ExplainMember *members;
    ExplainStep *steps; // one for each member
    size_t count;
    bool is_for_templates; // only the members that agree with this take part
    MapBuilder indexes;    // from the binding_key of each of those to its index
    bool is_second;        // the engine is in its second pass over the mutating policies
} MemberRun;

// The engine runs copies of the bindings, so their addresses do not identify them.
static Value binding_key(Arena *arena, const PolicyBinding *binding) {
    return value_string(str_format(arena, "%lld %zu %.*s",
                                   (long long)policy_document_address(binding->document).integer,
                                   binding->policy_part, STR_ARG(binding->key)));
}

// NULL if the binding is not one of the run's.
static ExplainStep *step_of(const MemberRun *run, const PolicyBinding *binding) {
    Value index = map_find(&run->indexes, binding_key(run->walk->arena, binding));
    return value_exists(index) ? &run->steps[index.integer] : NULL;
}

static ExplainStep new_step(ExplainStepKind kind, const ExplainMember *member) {
    return (ExplainStep){.kind = kind,
                         .name = member->name,
                         .holder = member->binding,
                         .policy_kind = member->kind,
                         .is_for_templates = member->is_for_templates,
                         .outcome = EXPLAIN_NOT_REACHED};
}

// ---- Why a member is skipped ----

static const char *deciding_field(MatchOutcome outcome) {
    return outcome == MATCH_NO_RULE         ? "resourceRules"
           : outcome == MATCH_EXCLUDED      ? "excludeResourceRules"
           : outcome == MATCH_NOT_OBJECT    ? "objectSelector"
           : outcome == MATCH_NOT_NAMESPACE ? "namespaceSelector"
                                            : "match";
}

static void note_event(const MemberRun *run, ExplainStep *step, const PolicyEvent *event) {
    Arena *arena = run->walk->arena;
    const Policy *policy = event->policy;
    if (event->match && event->outcome == POLICY_OUTCOME_FAIL) {
        const char *lead =
            event->type == POLICY_EVENT_SELECTORS_MATCH ? "in usher's settings, "
            : event->type == POLICY_EVENT_BINDING_MATCH && policy->type->dialect->is_in_tree
                ? "in the binding, "
                : "";
        skip_step(step, deciding_field(event->match->outcome),
                  str_concat(arena, str_from(lead),
                             match_explain(event->matcher, event->criteria, event->match)));
    } else if (event->type == POLICY_EVENT_NO_PARAMS) {
        skip_no_params(step);
    } else if (event->type == POLICY_EVENT_SKIPPED) {
        skip_step(step, "match", event->error);
    } else if (event->type == POLICY_EVENT_CONDITIONS && event->outcome == POLICY_OUTCOME_FAIL) {
        const NamedExpression *condition = &policy->conditions.items[event->index];
        skip_by_condition(arena, step, condition->name, condition->expression.text);
    } else if (event->type == POLICY_EVENT_CONDITIONS && event->outcome == POLICY_OUTCOME_ERROR) {
        skip_step(step, "matchConditions", event->error);
    } else if (event->type == POLICY_EVENT_IMAGE && event->outcome == POLICY_OUTCOME_PASS &&
               !redact_may_see_secrets(policy, event->matcher->request->kind)) {
        // A variable is evaluated again for a messageExpression.
        str_vec_add_unique(arena, &step->notes,
                           str_format(arena, "the image %.*s is %.*s", STR_ARG(event->image),
                                      STR_ARG(event->error)));
    } else if (event->type == POLICY_EVENT_EXCEPTION && event->binding) {
        const PolicyException *exception = event->binding->exceptions.items[event->index];
        if (event->outcome != POLICY_OUTCOME_PASS)
            walk_note(run->walk, &step->notes,
                      str_format(arena, "the exception '%.*s' does not apply: %.*s",
                                 STR_ARG(exception->own.name), STR_ARG(event->error)));
        else if (policy_exception_has_lists(exception))
            walk_note(run->walk, &step->notes,
                      str_format(arena, "the exception '%.*s' allows some images or values",
                                 STR_ARG(exception->own.name)));
    }
}

// An event with no binding is about all the bindings of its policy.
static void observe(void *self, const PolicyEvent *event) {
    MemberRun *run = self;
    for (size_t i = 0; event->type == POLICY_EVENT_BEGIN && i < run->indexes.len; i++) {
        int64_t index = run->indexes.members[i].value.integer;
        run->steps[index] = new_step(run->steps[index].kind, &run->members[index]);
    }
    if (!event->policy) {
        run->is_second = event->type == POLICY_EVENT_SECOND_PASS;
        return;
    }
    if (run->is_second && event->policy->kind == POLICY_MUTATING)
        return;
    const PolicyBinding *bindings = event->binding ? event->binding : event->policy->bindings;
    for (size_t i = 0; i < (event->binding ? 1 : event->policy->binding_count); i++) {
        ExplainStep *step = step_of(run, &bindings[i]);
        if (step)
            note_event(run, step, event);
    }
}

static void skip_template(ExplainStep *step) {
    skip_step(step, "match", STR("the request gives no workload a new pod template"));
    step->skip.is_near_miss = false;
}

// The engine sends no event about a policy that it has no reason to try.
static void explain_untried(const MemberRun *run, ExplainStep *step, const Policy *policy,
                            const Verdict *verdict) {
    Matcher matcher = walk_matcher(run->walk);
    const AdmissionRequest *request = matcher.request;
    const EngineExclusions *exclusions = policy->type->dialect->exclusions;
    Match match = match_request(&matcher, &policy->match);
    if (step->is_for_templates && !template_is_due(request))
        skip_template(step);
    else if (match.outcome == MATCH_NO_RULE && !step->is_for_templates)
        skip_step(step, "resourceRules", match_explain(&matcher, &policy->match, &match));
    else if (skip_if_exempt(run->walk, step, policy->kind))
        return;
    else if (verdict->excluded)
        skip_step(step, "exempt", STR("usher excludes this namespace"));
    else if (run->group->options.applies_engine_exclusions && exclusions &&
             engine_exclusions_has_request(exclusions, request))
        skip_step(step, "exempt",
                  str_format(matcher.arena, "%s leaves such requests out, and so usher does",
                             policy->type->dialect->engine));
}

// ---- What a member does ----

static ExplainOutcome outcome_of(const PolicyResult *result, bool warn_only) {
    if (result->outcome == POLICY_OUTCOME_EXCEPTED)
        return EXPLAIN_EXCEPTED;
    PolicyEffect effect = policy_result_effect(result);
    if (effect == POLICY_EFFECT_PASSED)
        return result->outcome == POLICY_OUTCOME_ERROR ? EXPLAIN_FAILED_OPEN : EXPLAIN_ALLOWED;
    if (effect == POLICY_EFFECT_WARNED || warn_only)
        return EXPLAIN_WARNED;
    return effect == POLICY_EFFECT_MUTATED ? EXPLAIN_MUTATED : EXPLAIN_DENIED;
}

static const char *note_for(const PolicyResult *result, bool warn_only) {
    if (result->outcome == POLICY_OUTCOME_MUTATED)
        return warn_only || result->warn_only ? "it is in warn mode, so this change is not made"
                                              : "";
    if (result->would_deny || (warn_only && (result->actions & ACTION_DENY)))
        return "it is in warn mode, and would otherwise deny the request";
    return result->actions == ACTION_AUDIT ? "it only audits, so the client is not told" : "";
}

static void take_result(const MemberRun *run, ExplainStep *step, const PolicyResult *result) {
    Arena *arena = run->walk->arena;
    bool warn_only = run->group->options.warn_only;
    if (result->outcome == POLICY_OUTCOME_ANNOTATION || result->cause == POLICY_ERROR_EXCEPTION)
        return;
    if (!step->answer_source) {
        step->outcome = EXPLAIN_SKIPPED;
        step->skip = (ExplainSkip){0};
        step->reason = STR("");
        step->answer_source = "engine";
    }
    ExplainOutcome outcome = outcome_of(result, warn_only);
    step->outcome = outcome > step->outcome ? outcome : step->outcome;
    str_vec_add_unique(arena, &step->notes, str_from(note_for(result, warn_only)));
    if (result->outcome == POLICY_OUTCOME_MUTATED) {
        ListBuilder patch = {.arena = arena};
        list_add_all(&patch, step->patch);
        list_add_all(&patch, diff_patch(arena, result->before, result->after));
        step->patch = list_finish(&patch);
        step->before = value_exists(step->before) ? step->before : result->before;
    } else if (result->message.len > 0) {
        walk_note(run->walk, &step->messages, str_trim(result->message));
    }
}

static void take_results(const MemberRun *run, const Verdict *verdict) {
    for (size_t i = 0; i < verdict->results.len; i++) {
        const PolicyResult *result = &verdict->results.items[i];
        BoundPolicy source = result->source;
        if ((result->template_path != NULL) != run->is_for_templates)
            continue;
        const PolicyBinding *bindings = source.binding ? source.binding : source.policy->bindings;
        for (size_t j = 0; j < (source.binding ? 1 : source.policy->binding_count); j++) {
            ExplainStep *step = step_of(run, &bindings[j]);
            if (step)
                take_result(run, step, result);
        }
    }
}

// ---- Evaluating ----

// Chooses the members that take part, and makes a set of them. False if the arena is full.
static bool select_members(MemberRun *run, bool is_for_templates, const PolicySet **out) {
    Arena *arena = run->walk->arena;
    run->is_for_templates = is_for_templates;
    run->indexes = (MapBuilder){.arena = arena};
    BoundPolicyVec bound = {0};
    for (size_t i = 0; !is_for_templates && i < run->group->first.len; i++)
        (void)VEC_PUSH(arena, &bound, run->group->first.items[i]);
    for (size_t i = 0; i < run->count; i++) {
        const ExplainMember *member = &run->members[i];
        if (member->is_for_templates != is_for_templates)
            continue;
        run->steps[i] = new_step(run->steps[i].kind, member);
        map_put(&run->indexes, binding_key(arena, member->bound.binding), value_int((int64_t)i));
        (void)VEC_PUSH(arena, &bound, member->bound);
    }
    return policy_set_subset(arena, run->group->set, &bound, out);
}

// False if there is no verdict, as when something that a policy needs cannot be read.
static bool evaluate(MemberRun run, Verdict *out, Diag *diag) {
    ExplainWalk *walk = run.walk;
    AdmissionRequest request = walk->request;
    request.time = request_time(clock_unix_nanos());
    AdmitOptions options = run.group->options;
    options.observer = &(PolicyObserver){&run, observe};
    const PolicySet *set;
    if (!select_members(&run, false, &set))
        return diag_no_memory(diag);
    const ExplainCluster *cluster = walk->chain->cluster;
    if (cluster && run.group->config &&
        !image_resolver_use_installation(cluster->access.images, run.group->config, diag))
        return false;
    if (!walk_admit(walk, set, &request, &options, out, diag))
        return false;
    take_results(&run, out);
    if (!select_members(&run, true, &set))
        return diag_no_memory(diag);
    bool has_verdict = template_admit(walk->arena, run.group->set, set, &request,
                                      &walk->chain->view, &options, out, diag);
    Str failure = walk_take_fact_failure(walk);
    if (failure.len > 0)
        return diag_fail(diag, NO_SPAN, "%.*s", STR_ARG(failure));
    if (!has_verdict)
        return false;
    take_results(&run, out);
    for (size_t i = 0; i < run.count; i++) {
        ExplainStep *step = &run.steps[i];
        if (step->answer_source)
            step->reason = str_join(walk->arena, &step->messages, "; ");
        else if (step->outcome == EXPLAIN_NOT_REACHED)
            explain_untried(&run, step, run.members[i].bound.policy, out);
    }
    walk_take_fact_failure(walk);
    return true;
}

static void mark_unknown(ExplainStep *step, const ExplainMember *member, Str why) {
    *step = new_step(step->kind, member);
    step->outcome = EXPLAIN_CALLED;
    step->unchecked = why;
}

// One policy that cannot be evaluated spoils the run, so each is then tried alone.
static void evaluate_each(MemberRun run) {
    for (size_t i = 0; i < run.count; i++) {
        MemberRun alone = run;
        alone.members += i;
        alone.steps += i;
        alone.count = 1;
        Diag diag = {0};
        if (!evaluate(alone, &(Verdict){0}, &diag))
            mark_unknown(alone.steps, alone.members,
                         str_copy(run.walk->arena, str_from(diag.message)));
    }
}

// ---- Which members are shown ----

static bool has_rule(const ExplainWalk *walk, const MatchCriteria *criteria) {
    Matcher matcher = walk_matcher(walk);
    return match_request(&matcher, criteria).outcome != MATCH_NO_RULE;
}

// A pod policy has a copy for each kind of workload. A copy is shown only for its own kind, and
// then in place of the parts of its document that have no rule for the request. The same goes
// for a binding that also judges templates.
static bool is_shown(const ExplainWalk *walk, const ExplainGroup *group,
                     const ExplainMember *member, MapBuilder *has_copy) {
    const Policy *policy = member->bound.policy;
    bool is_workload = workload_kind_of(walk->request.kind) != NULL;
    if (member->is_for_templates)
        return is_workload;
    if (!policy)
        return true;
    if (is_workload && member->bound.binding->workloads != WORKLOADS_OFF)
        return has_rule(walk, &policy->match) && has_rule(walk, &member->bound.binding->match);
    if (has_rule(walk, &policy->match))
        return true;
    if (has_copy->len == 0) {
        map_put(has_copy, value_cstr(""), value_bool(false));
        for (size_t i = 0; i < policy_set_count(group->set); i++) {
            const Policy *other = policy_set_at(group->set, i);
            if (other->is_copy && has_rule(walk, &other->match))
                map_put(has_copy, value_string(other->key), value_bool(true));
        }
    }
    return !policy->is_copy && !value_exists(map_find(has_copy, value_string(policy->key)));
}

ExplainGroupAnswer members_evaluate(ExplainWalk *walk, ExplainStep *step, const ExplainGroup *group,
                                    Str obstacle) {
    ExplainGroupAnswer answer = {0};
    const ExplainMember *members = group->members.items;
    size_t count = group->members.len, unloaded = 0;
    ExplainStep *steps = ARENA_NEW(walk->arena, ExplainStep, count);
    if (!steps)
        return answer;
    bool is_mutating = step->kind == EXPLAIN_MUTATING_WEBHOOK;
    for (size_t i = 0; i < count; i++) {
        steps[i].kind = is_mutating ? EXPLAIN_MUTATING_POLICY : EXPLAIN_VALIDATING_POLICY;
        mark_unknown(&steps[i], &members[i],
                     members[i].bound.policy ? obstacle : members[i].unloaded);
        unloaded += !members[i].bound.policy;
    }
    // compare_members in installations.c sorts the members that are not loaded to the front.
    MemberRun run = {.walk = walk,
                     .group = group,
                     .members = members + unloaded,
                     .steps = steps + unloaded,
                     .count = count - unloaded};
    if (run.count > 0 && obstacle.len == 0) {
        bool has_verdict = evaluate(run, &answer.verdict, &(Diag){0});
        answer.is_known = has_verdict && unloaded == 0;
        if (!has_verdict)
            evaluate_each(run);
    }
    step->is_group = true;
    MapBuilder has_copy = {.arena = walk->arena};
    for (size_t i = 0; i < count; i++)
        if (is_shown(walk, group, &members[i], &has_copy))
            (void)VEC_PUSH(walk->arena, &step->policies, &steps[i]);
    walk_take_fact_failure(walk);
    return answer;
}

// ---- Comparing with the webhook's own answer ----

void members_take_answer(ExplainWalk *walk, ExplainStep *step, const ExplainGroupAnswer *answer) {
    const Verdict *verdict = &answer->verdict;
    if (step->outcome != EXPLAIN_CALLED || !answer->is_known)
        return;
    if (str_eq(walk->unknown_mutator, step->name))
        walk->unknown_mutator = STR("");
    step->unchecked = STR("");
    step->answer_source = "engine";
    step->warnings = verdict->warnings;
    step->outcome = !verdict->allowed    ? EXPLAIN_DENIED
                    : step->warnings.len ? EXPLAIN_WARNED
                                         : EXPLAIN_ALLOWED;
    if (!verdict->allowed)
        step->reason = explain_webhook_denial(walk->arena, step->name, verdict->message);
    else if (step->kind == EXPLAIN_MUTATING_WEBHOOK)
        walk_mutate(walk, step, verdict->object);
}

static bool was_not_answered(const ExplainStep *step) {
    return step->outcome == EXPLAIN_NOT_REACHED || step->outcome == EXPLAIN_FAILED ||
           step->outcome == EXPLAIN_FAILED_OPEN;
}

static void follow_webhook(const ExplainStep *step, ExplainStep *member, bool is_only) {
    bool is_unknown = member->outcome == EXPLAIN_CALLED;
    ExplainStep bare = {.kind = member->kind,
                        .name = member->name,
                        .holder = member->holder,
                        .policy_kind = member->policy_kind,
                        .is_for_templates = member->is_for_templates};
    if (member->outcome == EXPLAIN_SKIPPED)
        return;
    if (step->outcome == EXPLAIN_SKIPPED) {
        *member = bare;
        member->reason = step->reason;
        member->skip = step->skip;
    } else if (was_not_answered(step)) {
        *member = bare;
        member->outcome = EXPLAIN_NOT_REACHED;
    } else if (is_unknown && is_only && step->answer_source) {
        *member = bare;
        member->outcome = step->outcome;
        member->answer_source = step->answer_source;
        member->reason = step->reason;
        member->warnings = step->warnings;
        member->before = step->before;
        member->patch = step->patch;
    }
}

// Names the members that deny, or else those that are not skipped, or else all.
static Str title_of(Arena *arena, const ExplainStep *step) {
    static const ExplainOutcome least[] = {EXPLAIN_DENIED, EXPLAIN_UNDECIDED, EXPLAIN_SKIPPED};
    MapBuilder names = {.arena = arena};
    for (size_t i = 0; i < COUNT_OF(least) && names.len == 0; i++)
        for (size_t j = 0; j < step->policies.len; j++)
            if (step->policies.items[j]->outcome >= least[i])
                map_put(&names, value_string(step->policies.items[j]->name), value_bool(true));
    Buf title = buf_in(arena);
    buf_add_cstr(&title, names.len == 1 ? "usher's policy" : "usher's policies");
    for (size_t i = 0; i < size_min(names.len, MAX_TITLE_NAMES); i++)
        buf_printf(&title, "%s '%.*s'", i ? "," : "", STR_ARG(value_str(names.members[i].key)));
    if (names.len > MAX_TITLE_NAMES)
        buf_printf(&title, " and %zu more", names.len - MAX_TITLE_NAMES);
    return buf_str(&title);
}

static bool agrees(const ExplainStep *step, const ExplainGroupAnswer *answer) {
    const Verdict *verdict = &answer->verdict;
    return answer->is_known && verdict->allowed == (step->outcome != EXPLAIN_DENIED) &&
           (!value_exists(step->patch) || value_equal(step->after, verdict->object));
}

void members_conclude(ExplainWalk *walk, ExplainStep *step, const ExplainGroup *group,
                      const ExplainGroupAnswer *answer) {
    bool is_only = group->members.len == 1;
    for (size_t i = 0; i < step->policies.len; i++)
        follow_webhook(step, step->policies.items[i], is_only);
    step->title = title_of(walk->arena, step);
    if (str_eq(walk->unknown_mutator, step->name))
        walk->unknown_mutator = step->title;
    bool is_answered = step->answer_source && !was_not_answered(step);
    if (is_answered && answer->is_known && !agrees(step, answer))
        walk_note(walk, &step->notes,
                  STR("this answer differs from that of its policies as they were evaluated here"));
    step->is_told_by_policies =
        step->outcome == EXPLAIN_SKIPPED || step->outcome == EXPLAIN_NOT_REACHED ||
        (is_answered && (agrees(step, answer) || (is_only && !answer->is_known)));
}
