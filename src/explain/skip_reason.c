// Explains why a webhook or a policy does not match a request.
#include "explain/walk.h"

#include "base/suggest.h"
#include "data/build.h"
#include "doctor/evidence/webhook.h"
#include "k8s/name_list.h"

void skip_step(ExplainStep *step, const char *by, Str reason) {
    step->outcome = EXPLAIN_SKIPPED;
    step->skip.by = by;
    step->skip.is_near_miss = !str_is(str_from(by), "resourceRules");
    step->reason = reason;
}

void skip_by_condition(Arena *arena, ExplainStep *step, Str name, Str expression) {
    skip_step(step, "matchConditions",
              str_format(arena, "the condition '%.*s' is false", STR_ARG(name)));
    step->skip.condition = name;
    step->skip.expression = expression;
}

void skip_no_params(ExplainStep *step) {
    skip_step(step, "paramRef",
              STR("the binding finds no params, and its parameterNotFoundAction is Allow"));
}

bool skip_if_exempt(const ExplainWalk *walk, ExplainStep *step, PolicyKind kind) {
    Gvr resource = walk->request.request_resource;
    if (admit_is_exempt(resource.group, resource.resource))
        skip_step(step, "exempt", STR("no policy sees policies, bindings or reviews"));
    else if (kind == POLICY_MUTATING && walk->request.operation == OPERATION_DELETE)
        skip_step(step, "exempt", STR("no mutating policy sees a DELETE"));
    else
        return false;
    return true;
}

// A policy's matchConstraints and a binding's matchResources are atomic, so their rules and
// selectors have one field manager.
static Str manager_of(Arena *arena, const ExplainCriteria *criteria, const char *field) {
    if (criteria->webhook)
        return doctor_field_manager(arena, criteria->webhook, field);
    return object_field_manager(arena, criteria->holder,
                                str_format(arena, "/f:spec/f:%s", criteria->member));
}

static Value labels_of(Value object) {
    Value labels = value_path(object, "metadata.labels");
    return !value_is_set(object) ? NO_VALUE : labels.kind == VALUE_MAP ? labels : value_empty_map();
}

static void describe_namespace(ExplainWalk *walk, ExplainSkip *skip, Matcher *matcher,
                               SelectorTerm term) {
    const AdmissionRequest *request = matcher->request;
    Value holder = value_is_set(matcher->object) ? matcher->object : request->old_object;
    if (!request_is_for_namespace(request) && match_namespace(matcher, &holder).state != FACT_KNOWN)
        holder = NO_VALUE;
    walk_take_fact_failure(walk); // ignore a failure: the namespace's name was enough to decide
    skip->labels = value_with(walk->arena, labels_of(holder), STR(NAMESPACE_NAME_LABEL),
                              value_string(request->namespace_name));
    if (aks_enforcer_adds_term(term) && str_is(skip->manager, AKS_ENFORCER_MANAGER))
        skip->advice = STR("AKS adds this term, and adds it again if it is removed. Annotate the "
                           "configuration with admissions.enforcer/disabled=true and then remove "
                           "the term, or take the label off the namespace");
}

static bool is_workload(const AdmissionRequest *request) {
    return value_is_set(value_path(request->object, "spec.template.spec.containers")) ||
           value_is_set(
               value_path(request->object, "spec.jobTemplate.spec.template.spec.containers"));
}

static bool matches_pods(const MatchRules *rules) {
    for (size_t i = 0; i < rules->len; i++)
        if (name_list_has(rules->items[i].resources, STR("pods")))
            return true;
    return false;
}

// An entry of the rules that is the request's kind, or its resource with one typo; or empty.
static Str misspelt_resource(const AdmissionRequest *request, const MatchRules *rules) {
    for (size_t i = 0; i < rules->len && !request->subresource.len; i++) {
        const MatchRule *rule = &rules->items[i];
        for (size_t j = 0; j < value_item_count(rule->resources); j++) {
            Suggestion nearest = {.wrong = value_str(rule->resources.items[j])};
            suggest_offer(&nearest, request->resource.resource);
            if (name_list_matches(rule->groups, request->resource.group) &&
                (str_eq_nocase(nearest.wrong, request->kind.kind) ||
                 (nearest.best.len && nearest.distance <= 1)))
                return nearest.wrong;
        }
    }
    return STR("");
}

// A rule for another project's group is not about this resource, even if it lists "*" or a resource
// of the same name. A group with no dot cannot be another project's, and may be a mistake.
static bool is_about_group(const MatchRule *rule, const AdmissionRequest *request) {
    Str group = request->resource.group;
    bool names_resource = name_list_has(rule->resources, request->resource.resource);
    for (size_t i = 0; names_resource && i < value_item_count(rule->groups); i++) {
        Str written = value_str(rule->groups.items[i]);
        if (str_find_char(written, '.') == STR_NPOS ||
            (group.len && str_has_prefix(written, group)))
            return true;
    }
    return name_list_matches(rule->groups, group);
}

static void describe_rules(ExplainWalk *walk, ExplainStep *step, const ExplainCriteria *criteria,
                           const Match *match) {
    ExplainSkip *skip = &step->skip;
    if (match->outcome == MATCH_EXCLUDED)
        skip->by = "excludeResourceRules";
    else
        skip->by = criteria->webhook ? "rules" : "resourceRules";
    if (match->part == RULE_RESOURCES) {
        Str misspelt = misspelt_resource(&walk->request, &criteria->criteria->rules);
        if (misspelt.len)
            skip->advice =
                str_format(walk->arena, "a rule lists '%.*s', which may be a mistake for that",
                           STR_ARG(misspelt));
        else if (is_workload(&walk->request) && matches_pods(&criteria->criteria->rules))
            skip->advice = STR("it takes pods, so it may see those that this object makes");
        skip->is_near_miss = skip->advice.len > 0;
        return;
    }
    if (match->outcome == MATCH_NO_RULE)
        skip->is_near_miss =
            is_about_group(&criteria->criteria->rules.items[match->rule], &walk->request);
    skip->rule = value_at(value_field(criteria->written, skip->by), match->rule);
    skip->manager = manager_of(walk->arena, criteria, skip->by);
    if (match->part == RULE_VERSIONS && criteria->criteria->exact)
        skip->advice = STR("its matchPolicy is Exact, so no other version counts");
}

void skip_not_matched(ExplainWalk *walk, ExplainStep *step, Matcher *matcher,
                      const ExplainCriteria *criteria, const Match *match) {
    ExplainSkip *skip = &step->skip;
    skip_step(step, NULL, match_explain(matcher, criteria->criteria, match));
    if (match->outcome == MATCH_NO_RULE || match->outcome == MATCH_EXCLUDED) {
        describe_rules(walk, step, criteria, match);
        return;
    }
    skip->by = match->outcome == MATCH_NOT_OBJECT ? "objectSelector" : "namespaceSelector";
    skip->manager = manager_of(walk->arena, criteria, skip->by);
    Buf term = buf_in(walk->arena);
    if (match->term.key.len)
        selector_write_term(&term, match->term);
    skip->term = buf_str(&term);
    if (match->outcome == MATCH_NOT_NAMESPACE) {
        describe_namespace(walk, skip, matcher, match->term);
        return;
    }
    skip->labels = labels_of(matcher->object);
    skip->old_labels = labels_of(matcher->request->old_object);
    walk_note_unknown_mutation(walk, step);
}

void skip_condition_false(ExplainWalk *walk, ExplainStep *step, const ExplainCriteria *criteria,
                          Value condition) {
    skip_by_condition(walk->arena, step, value_text(condition, "name"),
                      value_text(condition, "expression"));
    step->skip.manager = manager_of(walk->arena, criteria, "matchConditions");
    walk_note_unknown_mutation(walk, step);
}
