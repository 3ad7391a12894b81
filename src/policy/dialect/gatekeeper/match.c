// Decides whether a constraint applies to a request.
#include "policy/dialect/gatekeeper/internal.h"

#include "base/glob.h"
#include "k8s/name_list.h"
#include "k8s/object.h"

#define MATCHES ((Match){MATCH_YES})

static Match ruled_out(const char *why) {
    return (Match){MATCH_NOT_FILTER, .error = str_from(why)};
}

static bool is_empty_or_has(Value list, Str name) {
    return value_item_count(list) == 0 || name_list_matches(list, name);
}

bool gatekeeper_kinds_match(Value kinds, Str group, Str kind) {
    for (size_t i = 0; i < value_item_count(kinds); i++)
        if (is_empty_or_has(value_field(kinds.items[i], "kinds"), kind) &&
            is_empty_or_has(value_field(kinds.items[i], "apiGroups"), group))
            return true;
    return value_item_count(kinds) == 0;
}

static bool any_glob_matches(Value globs, Str name) {
    for (size_t i = 0; i < value_item_count(globs); i++)
        if (glob_matches(value_str(globs.items[i]), name))
            return true;
    return false;
}

// The name that a generateName leads to is not known, so only a glob that is open at its end can be
// sure to match it.
static bool matches_name(Str glob, Value object) {
    return glob.len == 0 || glob_matches(glob, object_name(object)) ||
           (str_has_suffix(glob, STR("*")) &&
            glob_matches(glob, value_text(object, "metadata.generateName")));
}

static Match match_namespace_selector(Matcher *matcher, Value selector, Value object) {
    Match match = match_request(
        matcher, &(MatchCriteria){.any_resource = true, .namespace_selector = selector});
    if (match.outcome == MATCH_NOT_NAMESPACE)
        return ruled_out("the labels of the namespace do not meet match.namespaceSelector");
    if (match.outcome == MATCH_FAILED && matcher->namespace_fact.state == FACT_MISSING)
        match.error = str_format(matcher->arena,
                                 "error matching the requested object: %.*s :failed to run Match "
                                 "criteria: namespace selector for namespace-scoped object but "
                                 "missing Namespace",
                                 STR_ARG(object_name(object)));
    return match;
}

static Match match_object(Matcher *matcher, Value match, Value object) {
    Gvk kind = gvk_of(object);
    kind = kind.kind.len > 0 ? kind : matcher->request->kind;
    bool is_namespace = kind.group.len == 0 && str_is(kind.kind, "Namespace");
    bool is_namespaced = !is_namespace && request_is_namespaced(matcher->request);
    Str namespace_name = is_namespace ? object_name(object) : matcher->request->namespace_name;
    Value included = value_field(match, "namespaces");
    Value selector = value_field(match, "namespaceSelector");

    if (!gatekeeper_kinds_match(value_field(match, "kinds"), kind.group, kind.kind))
        return ruled_out("match.kinds does not list the object's kind");
    if (str_is(value_text(match, "scope"), is_namespaced ? "Cluster" : "Namespaced"))
        return ruled_out("the object is not in match.scope");
    if (is_namespace || is_namespaced) {
        if (value_item_count(included) > 0 && !any_glob_matches(included, namespace_name))
            return ruled_out("match.namespaces does not list the namespace");
        if (any_glob_matches(value_field(match, "excludedNamespaces"), namespace_name))
            return ruled_out("match.excludedNamespaces lists the namespace");
    }
    if (!selector_matches(value_field(match, "labelSelector"), object_labels(object)))
        return ruled_out("the object's labels do not meet match.labelSelector");
    if (!matches_name(value_text(match, "name"), object))
        return ruled_out("the object's name does not fit match.name");
    if (is_namespace && !selector_matches(selector, object_labels(object)))
        return ruled_out("the Namespace's own labels do not meet match.namespaceSelector");
    return is_namespaced ? match_namespace_selector(matcher, selector, object) : MATCHES;
}

Match gatekeeper_match(Matcher *matcher, BoundPolicy bound) {
    const AdmissionRequest *request = matcher->request;
    const GatekeeperTemplate *template = bound.policy->details;
    const GatekeeperConstraint *constraint = bound.binding->details;
    if (!constraint->actions[request->purpose])
        return ruled_out("scopedEnforcementActions does not list this enforcement point");
    if (!request->lacks_operation && !(template->operations & (1u << request->operation)))
        return ruled_out("the template does not list the operation");
    if (str_is(value_text(constraint->match, "source"), "Generated"))
        return ruled_out("match.source takes only what an ExpansionTemplate generates");
    // Either object is enough, and a miss is explained by the newer one.
    bool has_old = value_is_set(request->old_object);
    if (has_old && !value_is_set(matcher->object))
        return match_object(matcher, constraint->match, request->old_object);
    Match match = match_object(matcher, constraint->match, matcher->object);
    if (match.outcome != MATCH_NOT_FILTER || !has_old)
        return match;
    Match old = match_object(matcher, constraint->match, request->old_object);
    return old.outcome == MATCH_NOT_FILTER ? match : old;
}
