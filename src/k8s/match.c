#include "k8s/match.h"

#include "data/build.h"
#include "k8s/name_list.h"

// ---- Reading ----

static MatchRule read_rule(Value rule) {
    Str scope = value_text(rule, "scope");
    MatchRule out = {
        .groups = value_field(rule, "apiGroups"),
        .versions = value_field(rule, "apiVersions"),
        .resources = value_field(rule, "resources"),
        .names = value_field(rule, "resourceNames"),
        .scope = str_is(scope, "Namespaced") ? MATCH_SCOPE_NAMESPACED
                 : str_is(scope, "Cluster")  ? MATCH_SCOPE_CLUSTER
                                             : MATCH_SCOPE_ANY,
    };
    for (AdmissionOperation operation = OPERATION_CREATE; operation <= OPERATION_CONNECT;
         operation++)
        if (name_list_matches(value_field(rule, "operations"), operation_name(operation)))
            out.operations |= 1u << operation;
    return out;
}

static bool read_rules(Arena *arena, Value list, MatchRules *out) {
    size_t count = value_item_count(list);
    MatchRule *rules = ARENA_NEW(arena, MatchRule, count);
    if (!rules)
        return false;
    for (size_t i = 0; i < count; i++)
        rules[i] = read_rule(list.items[i]);
    *out = (MatchRules){rules, count};
    return true;
}

static MatchCriteria read_common(Value holder) {
    return (MatchCriteria){
        .exact = str_is(value_text(holder, "matchPolicy"), "Exact"),
        .namespace_selector = value_field(holder, "namespaceSelector"),
        .object_selector = value_field(holder, "objectSelector"),
    };
}

bool match_read_resources(Arena *arena, Value resources, MatchCriteria *out) {
    Value rules = value_field(resources, "resourceRules");
    *out = read_common(resources);
    out->any_resource = value_item_count(rules) == 0;
    return read_rules(arena, rules, &out->rules) &&
           read_rules(arena, value_field(resources, "excludeResourceRules"), &out->excluded);
}

bool match_read_webhook(Arena *arena, Value webhook, MatchCriteria *out) {
    *out = read_common(webhook);
    return read_rules(arena, value_field(webhook, "rules"), &out->rules);
}

bool match_reads_namespace(const MatchCriteria *criteria) {
    Value selector = criteria->namespace_selector;
    for (size_t i = 0, count = selector_term_count(selector); i < count; i++)
        if (!str_is(selector_term(selector, i).key, NAMESPACE_NAME_LABEL))
            return true;
    return false;
}

// ---- Facts ----

Fact match_namespace(Matcher *matcher, Value *out) {
    if (!matcher->asked_namespace) {
        const ClusterView *view = matcher->view;
        Str name = matcher->request->namespace_name;
        Fact fact = view->get(view->self, matcher->arena, NAMESPACE_KIND, STR(""), name,
                              &matcher->namespace_object);
        if (fact.state == FACT_MISSING)
            fact.error = str_format(matcher->arena, "namespaces \"%.*s\" not found", STR_ARG(name));
        matcher->namespace_fact = fact;
        matcher->asked_namespace = true;
    }
    *out = matcher->namespace_object;
    return matcher->namespace_fact;
}

static Fact ask_versions(Matcher *matcher) {
    if (!matcher->asked_versions) {
        const ClusterView *view = matcher->view;
        Gvr asked = matcher->request->request_resource;
        matcher->versions_fact = view->versions(view->self, matcher->arena, asked.group,
                                                asked.resource, &matcher->versions);
        matcher->asked_versions = true;
    }
    return matcher->versions_fact;
}

Fact match_converts_by_api_version(Matcher *matcher, bool *out) {
    Fact fact = ask_versions(matcher);
    *out = matcher->versions.len > 0 &&
           matcher->versions.items[0].conversion == CONVERSION_API_VERSION_ONLY;
    return fact;
}

// If the fact is not known, makes the match fail with the fact's error, and returns true.
static bool fails_match(Fact fact, Match *match) {
    if (fact.state == FACT_KNOWN)
        return false;
    match->outcome = MATCH_FAILED;
    match->error = fact.error;
    return true;
}

// ---- Rules ----

static bool covers_resource(Value patterns, Str resource, Str subresource) {
    for (size_t i = 0; i < value_item_count(patterns); i++) {
        Str first, second;
        str_cut(value_str(patterns.items[i]), '/', &first, &second);
        if ((str_eq(first, resource) || str_eq(first, STR("*"))) &&
            (str_eq(second, subresource) || str_eq(second, STR("*"))))
            return true;
    }
    return false;
}

static bool covers_version(const MatchRule *rule, Str group, Str version) {
    return name_list_matches(rule->groups, group) && name_list_matches(rule->versions, version);
}

static bool covers_name(const Matcher *matcher, const MatchCriteria *criteria, Value names) {
    Str name = matcher->request->name;
    if (value_item_count(names) == 0 || name_list_has(names, name))
        return true;
    if (!criteria->matches_generate_name || name.len > 0)
        return false;
    Str prefix = value_text(matcher->object, "metadata.generateName");
    for (size_t i = 0; prefix.len > 0 && i < names.len; i++)
        if (str_has_prefix(prefix, value_str(names.items[i])))
            return true;
    return false;
}

static Gvr compared_resource(const AdmissionRequest *request, const MatchCriteria *criteria) {
    return criteria->is_literal ? request->resource : request->request_resource;
}

static MatchRulePart compare_rule(const Matcher *matcher, const MatchCriteria *criteria,
                                  const MatchRule *rule) {
    const AdmissionRequest *request = matcher->request;
    Gvr asked = compared_resource(request, criteria);
    if (!covers_resource(rule->resources, asked.resource, request->request_subresource))
        return RULE_RESOURCES;
    if (!(rule->operations & (1u << request->operation)))
        return RULE_OPERATIONS;
    if (rule->scope != MATCH_SCOPE_ANY &&
        (rule->scope == MATCH_SCOPE_NAMESPACED) != request_is_namespaced(request))
        return RULE_SCOPE;
    if (!covers_name(matcher, criteria, rule->names))
        return RULE_NAMES;
    if (!name_list_matches(rule->groups, asked.group))
        return RULE_GROUPS;
    return name_list_matches(rule->versions, asked.version) ? RULE_MATCHES : RULE_VERSIONS;
}

// Whether the request's resource is also served in another group. Only built-in resources can be,
// so the view need not be asked.
static bool spans_groups(Matcher *matcher) {
    Gvr asked = matcher->request->request_resource;
    KindInfoVec versions = {0};
    if (!kinds_builtin_versions(matcher->arena, asked.group, asked.resource, &versions))
        return false;
    for (size_t i = 0; i < versions.len; i++)
        if (!str_eq(versions.items[i].gvk.group, asked.group))
            return true;
    return false;
}

// A subresource such as `scale` has a kind of its own, which is the same in every version.
static Gvk kind_in_version(const AdmissionRequest *request, const KindInfo *version) {
    return str_eq(request->request_kind.kind, version->gvk.kind) ? version->gvk
                                                                 : request->request_kind;
}

static void try_other_versions(Matcher *matcher, const MatchRule *rule, Match *match) {
    const AdmissionRequest *request = matcher->request;
    Fact fact = ask_versions(matcher);
    if (fact.state != FACT_MISSING && fails_match(fact, match))
        return;
    for (size_t i = 0; i < matcher->versions.len; i++) {
        const KindInfo *other = &matcher->versions.items[i];
        if (covers_version(rule, other->gvk.group, other->gvk.version)) {
            match->outcome = MATCH_YES;
            match->resource = (Gvr){other->gvk.group, other->gvk.version, other->resource};
            match->kind = kind_in_version(request, other);
            return;
        }
    }
    // The review's own version must be served, even if the view does not list it.
    if (covers_version(rule, request->resource.group, request->resource.version)) {
        match->outcome = MATCH_YES;
        match->resource = request->resource;
        match->kind = request->kind;
    }
}

static Match match_rules(Matcher *matcher, const MatchCriteria *criteria, MatchRules rules) {
    const AdmissionRequest *request = matcher->request;
    Match match = {MATCH_NO_RULE, .resource = compared_resource(request, criteria),
                   .kind = criteria->is_literal ? request->kind : request->request_kind};
    for (size_t i = 0; i < rules.len && match.part != RULE_MATCHES; i++) {
        MatchRulePart part = compare_rule(matcher, criteria, &rules.items[i]);
        if (part > match.part) {
            match.part = part;
            match.rule = i;
        }
    }
    if (match.part == RULE_MATCHES)
        match.outcome = MATCH_YES;
    if (match.part == RULE_MATCHES || match.part < RULE_GROUPS || criteria->exact ||
        criteria->is_literal)
        return match;

    MatchRulePart least = spans_groups(matcher) ? RULE_GROUPS : RULE_VERSIONS;
    for (size_t i = 0; i < rules.len && match.outcome == MATCH_NO_RULE; i++) {
        if (compare_rule(matcher, criteria, &rules.items[i]) >= least)
            try_other_versions(matcher, &rules.items[i], &match);
        if (match.outcome == MATCH_YES)
            match.rule = i;
    }
    return match;
}

// ---- Selectors ----

static void match_object(const Matcher *matcher, Value selector, Match *match) {
    if (selector_term_count(selector) == 0)
        return;
    // The new object is tried last, so that a failure is explained by its labels.
    const Value objects[] = {matcher->request->old_object, matcher->object};
    for (size_t i = 0; i < COUNT_OF(objects); i++) {
        // The options object of a CONNECT has no metadata, and so fails even DoesNotExist.
        if (!value_is_set(objects[i]) || matcher->request->operation == OPERATION_CONNECT)
            continue;
        if (!selector_first_failure(selector, value_path(objects[i], "metadata.labels"),
                                    &match->term))
            return;
    }
    match->outcome = MATCH_NOT_OBJECT;
}

// In a request for a Namespace, the namespaceSelector reads the labels of the request's own object.
static Value own_namespace(const Matcher *matcher) {
    const AdmissionRequest *request = matcher->request;
    bool is_written = request->subresource.len == 0 && request->operation != OPERATION_DELETE;
    return is_written ? matcher->object : request->old_object;
}

static bool selects_namespace(const Matcher *matcher, Value selector, Value holder,
                              SelectorTerm *failed) {
    Str name = matcher->request->namespace_name;
    Value labels = value_path(holder, "metadata.labels");
    if (name.len > 0 && !value_exists(value_field(labels, NAMESPACE_NAME_LABEL)))
        labels = value_with(matcher->arena, labels, STR(NAMESPACE_NAME_LABEL), value_string(name));
    return !selector_first_failure(selector, labels, failed);
}

// A cached Namespace may lack a label that it has just been given, so the view is asked once more
// before its labels rule anything out.
static bool selects_after_recheck(Matcher *matcher, Value selector, SelectorTerm *failed) {
    const ClusterView *view = matcher->view;
    if (!view->recheck_namespace || matcher->rechecked_namespace ||
        str_is(failed->key, NAMESPACE_NAME_LABEL))
        return false;
    matcher->rechecked_namespace = true;
    if (view->recheck_namespace(view->self, matcher->arena, &matcher->namespace_object))
        return selects_namespace(matcher, selector, matcher->namespace_object, failed);
    matcher->trusts_api_server = true;
    matcher->namespace_fact =
        (Fact){FACT_FAILED, STR("the Namespace has changed, and could not be read again")};
    return true;
}

static void match_namespace_labels(Matcher *matcher, const MatchCriteria *criteria, Match *match) {
    const AdmissionRequest *request = matcher->request;
    Value selector = criteria->namespace_selector;
    bool is_namespace = request_is_for_namespace(request);
    if (selector_term_count(selector) == 0 || matcher->trusts_api_server ||
        (request->namespace_name.len == 0 && !is_namespace))
        return;
    Value holder = is_namespace ? own_namespace(matcher) : NO_VALUE;
    bool asks_view = !value_is_set(holder) && match_reads_namespace(criteria);
    Fact fact = asks_view ? match_namespace(matcher, &holder) : (Fact){FACT_KNOWN};
    if (fact.state == FACT_MISSING && criteria->allows_missing_namespace)
        asks_view = false;
    else if (fails_match(fact, match))
        return;
    if (!selects_namespace(matcher, selector, holder, &match->term) &&
        !(asks_view && selects_after_recheck(matcher, selector, &match->term)))
        match->outcome = MATCH_NOT_NAMESPACE;
}

// The API server tries the selectors first, but counts their errors only if everything else
// matches. So trying them last gives the same answers, and asks for a Namespace only when it is
// needed.
Match match_request(Matcher *matcher, const MatchCriteria *criteria) {
    const AdmissionRequest *request = matcher->request;
    Match match = {MATCH_YES, .resource = request->request_resource, .kind = request->request_kind};
    if (!criteria->any_resource)
        match = match_rules(matcher, criteria, criteria->rules);
    if (match.outcome == MATCH_YES && value_item_count(criteria->kinds) > 0 &&
        request->subresource.len == 0 && !name_list_has(criteria->kinds, request->kind.kind))
        return (Match){MATCH_NOT_FILTER, .error = STR("it does not list the object's kind")};
    if (match.outcome == MATCH_YES && criteria->excluded.len > 0) {
        Match excluded = match_rules(matcher, criteria, criteria->excluded);
        if (excluded.outcome == MATCH_YES)
            excluded.outcome = MATCH_EXCLUDED;
        if (excluded.outcome != MATCH_NO_RULE)
            return excluded;
    }
    if (match.outcome == MATCH_YES)
        match_object(matcher, criteria->object_selector, &match);
    if (match.outcome == MATCH_YES)
        match_namespace_labels(matcher, criteria, &match);
    return match;
}

// ---- Explaining ----

static void explain_nearest_rule(Buf *out, const AdmissionRequest *request, Gvr asked,
                                 const Match *match) {
    Str subresource = request->request_subresource;
    if (match->part == RULE_RESOURCES) {
        buf_printf(out, "no rule lists the resource '%.*s%s%.*s'", STR_ARG(asked.resource),
                   subresource.len ? "/" : "", STR_ARG(subresource));
        return;
    }
    const struct {
        const char *noun;
        Str value;
    } parts[] = {
        [RULE_OPERATIONS] = {"operation", operation_name(request->operation)},
        [RULE_SCOPE] = {"scope",
                        str_from(request_is_namespaced(request) ? "Namespaced" : "Cluster")},
        [RULE_NAMES] = {"name", request->name},
        [RULE_GROUPS] = {"group", asked.group},
        [RULE_VERSIONS] = {"version", asked.version},
    };
    buf_printf(out, "rule %zu lists the resource, but not the %s '%.*s'", match->rule + 1,
               parts[match->part].noun, STR_ARG(parts[match->part].value));
}

static void explain_selector(Buf *out, const char *whose, SelectorTerm term) {
    if (term.key.len == 0) {
        buf_printf(out, "the %sSelector has no object with labels to read", whose);
        return;
    }
    buf_printf(out, "the %s's labels do not meet '", whose);
    selector_write_term(out, term);
    buf_add_char(out, '\'');
}

Str match_explain(const Matcher *matcher, const MatchCriteria *criteria, const Match *match) {
    Buf out = buf_in(matcher->arena);
    switch (match->outcome) {
    case MATCH_YES:
        if (criteria->any_resource)
            return STR("it takes in every resource");
        buf_printf(&out, "rule %zu matches", match->rule + 1);
        break;
    case MATCH_NO_RULE:
        explain_nearest_rule(&out, matcher->request, compared_resource(matcher->request, criteria),
                             match);
        break;
    case MATCH_EXCLUDED:
        buf_printf(&out, "rule %zu of excludeResourceRules matches", match->rule + 1);
        break;
    case MATCH_NOT_OBJECT:
        explain_selector(&out, "object", match->term);
        break;
    case MATCH_NOT_NAMESPACE:
        explain_selector(&out, "namespace", match->term);
        break;
    case MATCH_NOT_FILTER:
    case MATCH_FAILED:
        return match->error;
    }
    return buf_str(&out);
}
