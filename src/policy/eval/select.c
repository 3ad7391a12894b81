#include "policy/eval/select.h"

#include "policy/dialect/dialect.h"

// The steps below give FACT_KNOWN to go on, FACT_MISSING if the policy or binding does not apply,
// and FACT_FAILED for an error in its configuration.
#define GO_ON ((Fact){FACT_KNOWN})
#define SKIP ((Fact){FACT_MISSING})

static Fact failure(Str error) {
    return (Fact){FACT_FAILED, error};
}

// A namespaced policy's binding has a selector for that namespace too. But the policy's own
// criteria are tried before the binding's, and even their errors must not reach other namespaces.
static Match match_criteria(EvalContext *context, const MatchedBinding *matched,
                            const MatchCriteria *criteria) {
    Matcher *matcher = &context->matcher;
    const Policy *policy = matched->policy;
    if (policy->namespace_name.len > 0 &&
        !(request_is_namespaced(matcher->request) &&
          str_eq(matcher->request->namespace_name, policy->namespace_name)))
        return (Match){MATCH_NOT_FILTER, .error = STR("it sees only its own namespace")};
    Match match = match_request(matcher, criteria);
    const PolicyDialect *dialect = policy->type->dialect;
    // The criteria are wider than the dialect's own tests, so a Namespace that cannot be read is no
    // error for a request that those rule out.
    const PolicyBinding *binding = matched->binding;
    if (match.outcome == MATCH_FAILED && policy->binding_count == 1)
        binding = policy->bindings;
    if ((match.outcome != MATCH_YES && match.outcome != MATCH_FAILED) || !binding ||
        !dialect->match)
        return match;
    Match narrowed = dialect->match(matcher, (BoundPolicy){policy, binding});
    context_count_work(context, &(CelEval){.steps = narrowed.steps});
    return narrowed.outcome == MATCH_YES ? match : narrowed;
}

static Fact check_match(EvalContext *context, PolicyEventType type, const MatchedBinding *matched,
                        const MatchCriteria *criteria, Match *match) {
    *match = match_criteria(context, matched, criteria);
    if (match->outcome == MATCH_FAILED)
        return failure(match->error);
    bool matches = match->outcome == MATCH_YES;
    NOTIFY(context, .type = type, .outcome = matches ? POLICY_OUTCOME_PASS : POLICY_OUTCOME_FAIL,
           .policy = matched->policy, .binding = matched->binding, .criteria = criteria,
           .match = match);
    return matches ? GO_ON : SKIP;
}

// ---- Params ----

static Fact find_param_kind(EvalContext *context, const Policy *policy, KindInfo *out) {
    const ClusterView *view = context->matcher.view;
    Gvk kind = policy->param_kind;
    if (kind.kind.len == 0)
        return GO_ON;
    Fact fact = view->kind(view->self, context->arena, kind, out);
    // If the view only guessed the kind from its name, the kind exists if it has any objects.
    if (fact.state == FACT_KNOWN && out->guessed) {
        Value objects = NO_VALUE;
        fact = view->list(view->self, context->arena, kind, STR(""), &objects);
        if (fact.state == FACT_KNOWN && value_item_count(objects) == 0)
            fact.state = FACT_MISSING;
    }
    if (fact.state != FACT_MISSING)
        return fact;
    return failure(str_format(
        context->arena, "failed to find resource referenced by paramKind: '%.*s/%.*s, Kind=%.*s'",
        STR_ARG(kind.group), STR_ARG(kind.version), STR_ARG(kind.kind)));
}

// The API server reads params of a built-in kind from its informers, whose objects lack these
// fields.
static Value visible_param(Arena *arena, const Policy *policy, Value param) {
    KindInfo info;
    if (!kinds_builtin(policy->param_kind, &info))
        return param;
    if (value_exists(value_path(param, "metadata.managedFields")))
        param = value_with_path(arena, param, "metadata.managedFields", NO_VALUE);
    if (policy->kind != POLICY_MUTATING)
        return param;
    return value_with(arena, value_with(arena, param, STR("apiVersion"), NO_VALUE), STR("kind"),
                      NO_VALUE);
}

static void add_params(Arena *arena, const MatchedBinding *matched, Value objects,
                       ListBuilder *out) {
    const PolicyParamRef *ref = &matched->binding->param_ref;
    for (size_t i = 0; i < value_item_count(objects); i++)
        if (selector_matches(ref->selector, value_path(objects.items[i], "metadata.labels")))
            list_add(out, visible_param(arena, matched->policy, objects.items[i]));
}

static Fact fetch_params(EvalContext *context, const KindInfo *kind, const MatchedBinding *matched,
                         Str namespace_name, ListBuilder *out) {
    const ClusterView *view = context->matcher.view;
    const PolicyParamRef *ref = &matched->binding->param_ref;
    Arena *arena = context->arena;
    Gvk gvk = matched->policy->param_kind;
    Value found = NO_VALUE;
    Fact fact = ref->name.len ? view->get(view->self, arena, gvk, namespace_name, ref->name, &found)
                              : view->list(view->self, arena, gvk, namespace_name, &found);
    if (fact.state == FACT_FAILED)
        return fact;
    if (fact.state == FACT_KNOWN)
        add_params(arena, matched, ref->name.len ? value_list(&found, 1) : found, out);
    // A param is often used the moment that it is made, and a cache runs a little behind.
    if (out->len == 0 && view->recheck_params)
        add_params(
            arena, matched,
            view->recheck_params(view->self, arena, kind, namespace_name, ref->name, ref->selector),
            out);
    return GO_ON;
}

static Fact collect_params(EvalContext *context, const KindInfo *kind, MatchedBinding *matched) {
    static const Value no_param = {VALUE_NULL};
    const PolicyParamRef *ref = &matched->binding->param_ref;
    if (!ref->given || matched->policy->param_kind.kind.len == 0) {
        const Value *own = &matched->binding->params;
        matched->params = value_list(value_exists(*own) ? own : &no_param, 1);
        return GO_ON;
    }
    Str namespace_name = ref->namespace_name;
    if (!kind->namespaced && namespace_name.len > 0)
        return failure(
            STR("paramRef.namespace must not be provided for a cluster-scoped `paramKind`"));
    if (kind->namespaced && namespace_name.len == 0)
        namespace_name = context->matcher.request->namespace_name;
    if (kind->namespaced && namespace_name.len == 0)
        return failure(STR("cannot use namespaced paramRef in policy binding that matches "
                           "cluster-scoped resources"));
    ListBuilder params = {.arena = context->arena};
    Fact fact = fetch_params(context, kind, matched, namespace_name, &params);
    matched->params = list_finish(&params);
    if (fact.state != FACT_KNOWN || value_item_count(matched->params) > 0 ||
        matched->policy->type->dialect->evaluates_all_params)
        return fact;
    if (ref->deny_if_missing)
        return failure(
            STR("no params found for policy binding with `Deny` parameterNotFoundAction"));
    NOTIFY(context, .type = POLICY_EVENT_NO_PARAMS, .outcome = POLICY_OUTCOME_FAIL,
           .policy = matched->policy, .binding = matched->binding);
    return SKIP;
}

// ---- Versions ----

static Fact check_conversion(EvalContext *context, const MatchedBinding *matched) {
    const Policy *policy = matched->policy;
    Gvk sent = context->matcher.request->kind;
    bool reads_objects = policy->reads & (1u << INPUT_OBJECT | 1u << INPUT_OLD_OBJECT);
    if (gvk_eq(sent, matched->kind) || !(policy->kind == POLICY_MUTATING || reads_objects))
        return GO_ON;
    bool can_convert;
    Fact fact = match_converts_by_api_version(&context->matcher, &can_convert);
    if (can_convert)
        return fact;
    Str from = gvk_api_version(context->arena, sent);
    Str to = gvk_api_version(context->arena, matched->kind);
    return failure(str_format(context->arena,
                              "failed to convert object version: the policy matches %.*s as %.*s, "
                              "but usher was given it as %.*s and cannot convert between the two",
                              STR_ARG(sent.kind), STR_ARG(to), STR_ARG(from)));
}

EvalInputs matched_binding_inputs(EvalContext *context, const MatchedBinding *matched,
                                  size_t param) {
    const AdmissionRequest *request = context->matcher.request;
    const Policy *policy = matched->policy;
    Gvk kind = matched->kind;
    bool shares_variables = policy->environment->shares_variables && policy->variables.len > 0;
    return (EvalInputs){
        .resource = matched->resource,
        .kind = kind,
        .object =
            object_with_api_version(context->arena, context->matcher.object, request->kind, kind),
        .old_object =
            object_with_api_version(context->arena, request->old_object, request->kind, kind),
        .params = value_at(matched->params, param),
        .exceptions = matched->exceptions,
        .variables =
            shares_variables ? ARENA_NEW(context->arena, Value, policy->variables.len) : NULL,
        .has_no_request = policy->kind == POLICY_DELETING,
    };
}

bool matched_binding_warns(const MatchedBinding *matched) {
    if (matched->binding)
        return matched->binding->warn_only;
    for (size_t i = 0; i < matched->policy->binding_count; i++)
        if (!matched->policy->bindings[i].warn_only)
            return false;
    return true;
}

ConditionsResult matched_binding_conditions(EvalContext *context, const MatchedBinding *matched,
                                            const EvalInputs *inputs) {
    ConditionsResult conditions = conditions_evaluate(context, matched->policy, inputs);
    NOTIFY(context, .type = POLICY_EVENT_CONDITIONS,
           .outcome = conditions.hold    ? POLICY_OUTCOME_PASS
                      : conditions.unmet ? POLICY_OUTCOME_FAIL
                                         : POLICY_OUTCOME_ERROR,
           .policy = matched->policy, .binding = matched->binding, .index = conditions.deciding,
           .error = conditions.error, .inputs = inputs);
    return conditions;
}

// ---- Selecting ----

static void add_selected(EvalContext *context, Fact fact, MatchedBinding matched,
                         MatchedBindingVec *out) {
    if (fact.state == FACT_MISSING)
        return;
    if (fact.state == FACT_FAILED) {
        const PolicyDialect *dialect = matched.policy->type->dialect;
        matched.error = dialect->word_configuration_error(context->arena, &matched, fact.error);
        NOTIFY(context, .type = POLICY_EVENT_MISCONFIGURED, .outcome = POLICY_OUTCOME_ERROR,
               .policy = matched.policy, .binding = matched.binding, .error = matched.error);
    }
    (void)VEC_PUSH(context->arena, out, matched); // a full arena halts the context
}

static Fact configure_binding(EvalContext *context, KindInfo *param_kind, MatchedBinding *matched) {
    Match match;
    Fact fact =
        check_match(context, POLICY_EVENT_BINDING_MATCH, matched, &matched->binding->match, &match);
    matched->lacks_params = false;
    if (fact.state != FACT_KNOWN)
        return fact;
    if (matched->policy->type->dialect->match)
        fact = find_param_kind(context, matched->policy, param_kind);
    if (fact.state == FACT_KNOWN)
        fact = collect_params(context, param_kind, matched);
    matched->lacks_params = fact.state == FACT_FAILED;
    return fact.state == FACT_KNOWN ? check_conversion(context, matched) : fact;
}

void select_policy(EvalContext *context, const MatchCriteria *selectors, const Policy *policy,
                   MatchedBindingVec *out) {
    MatchedBinding matched = {policy};
    Match match;
    Fact fact = check_match(context, POLICY_EVENT_POLICY_MATCH, &matched, &policy->match, &match);
    matched.resource = match.resource;
    matched.kind = match.kind;
    if (fact.state == FACT_KNOWN && selectors)
        fact = check_match(context, POLICY_EVENT_SELECTORS_MATCH, &matched, selectors, &match);
    // A missing paramKind must not fail the requests that the dialect's `match` would rule out.
    KindInfo param_kind = {0};
    if (fact.state == FACT_KNOWN && !policy->type->dialect->match) {
        fact = find_param_kind(context, policy, &param_kind);
        matched.lacks_params = fact.state == FACT_FAILED;
    }
    if (fact.state != FACT_KNOWN) {
        add_selected(context, fact, matched, out);
        return;
    }
    for (size_t i = 0; i < policy->binding_count && !context_is_halted(context); i++) {
        matched.binding = &policy->bindings[i];
        fact = configure_binding(context, &param_kind, &matched);
        add_selected(context, fact, matched, out);
    }
}

// The answer of engine_exclusions_has_request for the dialect of the policy that was tried last.
typedef struct {
    const EngineExclusions *exclusions;
    bool has_request;
} ExclusionCache;

static bool engine_excludes(const EvalContext *context, const Policy *policy,
                            ExclusionCache *cache) {
    const EngineExclusions *exclusions = policy->type->dialect->exclusions;
    if (exclusions && exclusions != cache->exclusions)
        *cache = (ExclusionCache){
            exclusions, engine_exclusions_has_request(exclusions, context->matcher.request)};
    return exclusions && cache->has_request;
}

void select_bindings(EvalContext *context, const PolicySet *set, PolicyKind kind,
                     const AdmitOptions *options, MatchedBindingVec *out) {
    bool takes_background = kind != POLICY_MUTATING && options->audits_background;
    ExclusionCache cache = {0};
    PolicyCursor cursor =
        policy_set_find(set, kind, context->matcher.request->request_resource.resource);
    for (const Policy *policy;
         !context_is_halted(context) && (policy = policy_cursor_next(&cursor));) {
        bool is_left_out =
            (policy->skips_admission && !takes_background) ||
            (options->applies_engine_exclusions && engine_excludes(context, policy, &cache));
        if (!is_left_out)
            select_policy(context, policy_set_selectors(set), policy, out);
    }
}
