// Tests a rule's `match` and `exclude` against a request.
#include "policy/dialect/kyverno/legacy/internal.h"

#include "base/glob.h"
#include "k8s/object.h"

// ---- Globs and selectors ----

bool legacy_charge(LegacyMatcher *self, uint64_t steps) {
    self->steps += steps;
    if (self->steps > CEL_STEP_LIMIT)
        self->error = STR("the rule's filters would take too long over this request");
    return self->steps <= CEL_STEP_LIMIT;
}

bool legacy_glob_matches(LegacyMatcher *self, Str pattern, Str text) {
    return legacy_charge(self, glob_cost(pattern, text)) && glob_matches(pattern, text);
}

bool legacy_any_glob_matches(LegacyMatcher *self, Value patterns, Str text) {
    for (size_t i = 0; i < value_item_count(patterns); i++)
        if (legacy_glob_matches(self, value_str(patterns.items[i]), text))
            return true;
    return false;
}

// Whether each pair of globs fits the key and the value of some member of `map`.
static bool has_pairs(LegacyMatcher *self, Value globs, Value map) {
    for (size_t i = 0; i < value_member_count(globs); i++) {
        Member wanted = globs.members[i];
        bool is_found = false;
        for (size_t j = 0; j < value_member_count(map) && !is_found; j++)
            is_found =
                legacy_glob_matches(self, value_str(wanted.key), value_str(map.members[j].key)) &&
                legacy_glob_matches(self, value_str(wanted.value), value_str(map.members[j].value));
        if (!is_found || self->error.len > 0)
            return false;
    }
    return true;
}

static bool selects(LegacyMatcher *self, const LegacySelector *selector, Value labels) {
    return selector_matches(selector->plain, labels) && has_pairs(self, selector->globs, labels);
}

bool legacy_selects_namespace(LegacyMatcher *self, const LegacySelector *selector) {
    Matcher *matcher = self->matcher;
    if (!request_is_namespaced(matcher->request))
        return selects(self, selector, NO_VALUE);
    Value object;
    Fact fact = match_namespace(matcher, &object);
    if (fact.state == FACT_FAILED) {
        self->error = fact.error;
        return false;
    }
    self->has_read_namespace |= fact.state == FACT_KNOWN;
    Value labels = fact.state == FACT_KNOWN ? object_labels(object) : NO_VALUE;
    if (!value_exists(value_field(labels, NAMESPACE_NAME_LABEL)))
        labels = value_with(matcher->arena, labels, STR(NAMESPACE_NAME_LABEL),
                            value_string(matcher->request->namespace_name));
    return selects(self, selector, labels);
}

// If the Namespace cannot be read now, the cached labels stand, as they always do in Kyverno.
bool legacy_recheck_namespace(LegacyMatcher *self) {
    Matcher *matcher = self->matcher;
    const ClusterView *view = matcher->view;
    if (!self->has_read_namespace || !view->recheck_namespace || matcher->rechecked_namespace)
        return false;
    matcher->rechecked_namespace =
        view->recheck_namespace(view->self, matcher->arena, &matcher->namespace_object);
    return matcher->rechecked_namespace;
}

// ---- Kinds ----

bool legacy_kind_includes_ephemeral(KindPattern pattern) {
    return pattern.subresource.len == 0 && glob_matches(pattern.kind, STR("Pod")) &&
           glob_matches(pattern.group, STR("")) && glob_matches(pattern.version, STR("v1"));
}

// A subresource such as `exec` or `scale` has objects of its own kind, but filters name the parent.
static Str parent_kind(LegacyMatcher *self) {
    Matcher *matcher = self->matcher;
    const AdmissionRequest *request = matcher->request;
    Gvr resource = request->resource;
    KindInfo builtin;
    if (request->subresource.len == 0)
        return request->kind.kind;
    if (kinds_builtin_resource(resource.group, resource.version, resource.resource, &builtin))
        return builtin.gvk.kind;
    if (str_eq(request->kind.group, resource.group))
        return request->kind.kind;
    const ClusterView *view = matcher->view;
    KindInfoVec versions = {0};
    Fact fact =
        view->versions(view->self, matcher->arena, resource.group, resource.resource, &versions);
    if (versions.len > 0)
        return versions.items[0].gvk.kind;
    self->error =
        fact.state == FACT_FAILED
            ? fact.error
            : str_format(matcher->arena, "the kind of the resource %.*s.%.*s is not known",
                         STR_ARG(resource.resource), STR_ARG(resource.group));
    return STR("");
}

// Kyverno registers the served versions that fit a glob such as v1*, and has writes in the others
// converted. A webhook rule cannot hold the glob, so usher gets those writes as they are.
static bool is_served_in(LegacyMatcher *self, Str glob) {
    Matcher *matcher = self->matcher;
    const ClusterView *view = matcher->view;
    Gvr resource = matcher->request->resource;
    KindInfoVec versions = {0};
    Fact fact =
        view->versions(view->self, matcher->arena, resource.group, resource.resource, &versions);
    if (fact.state == FACT_FAILED)
        self->error = fact.error;
    for (size_t i = 0; i < versions.len; i++)
        if (legacy_glob_matches(self, glob, versions.items[i].gvk.version))
            return true;
    return false;
}

static bool has_kind(LegacyMatcher *self, const KindPatternVec *patterns, bool is_exclude) {
    const AdmissionRequest *request = self->matcher->request;
    Gvr resource = request->resource;
    bool is_ephemeral = resource.group.len == 0 && str_is(resource.resource, "pods") &&
                        str_is(request->subresource, LEGACY_EPHEMERAL_CONTAINERS);
    for (size_t i = 0; i < patterns->len; i++) {
        KindPattern pattern = patterns->items[i];
        if (is_ephemeral && legacy_kind_includes_ephemeral(pattern))
            return true;
        bool fits_version = legacy_glob_matches(self, pattern.version, resource.version);
        if (legacy_glob_matches(self, pattern.subresource, request->subresource) &&
            legacy_glob_matches(self, pattern.group, resource.group) &&
            (fits_version || (!is_exclude && glob_has_wildcards(pattern.version))) &&
            (str_is(pattern.kind, "*") ||
             legacy_glob_matches(self, pattern.kind, parent_kind(self))) &&
            (fits_version || is_served_in(self, pattern.version)))
            return true;
    }
    return false;
}

// ---- Filters ----

// The object of a CONNECT has no metadata, so its name is that of the request.
static Str name_of(const AdmissionRequest *request, Value object) {
    Str name = object_name(object).len > 0 ? object_name(object) : request->name;
    return name.len > 0 ? name : value_text(object, "metadata.generateName");
}

static bool has_user(const AdmissionRequest *request) {
    return value_text(request->user_info, "username").len > 0 ||
           value_item_count(value_field(request->user_info, "groups")) > 0;
}

// Gives the name of the first field that does not hold, or NULL. The fields that may have to ask
// the cluster come last.
static const char *unmet_field(LegacyMatcher *self, const LegacyFilter *filter, bool is_exclude) {
    const AdmissionRequest *request = self->matcher->request;
    Value object =
        value_is_set(self->matcher->object) ? self->matcher->object : request->old_object;
    bool is_namespace = request_is_for_namespace(request);
    if (filter->is_empty || !(filter->operations & (1u << request->operation)))
        return "operations";
    if (filter->kinds.len > 0 && !has_kind(self, &filter->kinds, is_exclude))
        return "kinds";
    if (value_item_count(filter->names) > 0 &&
        !legacy_any_glob_matches(self, filter->names, name_of(request, object)))
        return "names";
    if (value_item_count(filter->namespaces) > 0 &&
        !legacy_any_glob_matches(self, filter->namespaces,
                                 is_namespace ? object_name(object) : request->namespace_name))
        return "namespaces";
    if (!has_pairs(self, filter->annotations, value_path(object, "metadata.annotations")))
        return "annotations";
    if (!selects(self, &filter->selector, object_labels(object)))
        return "selector";
    if (filter->namespace_selector.is_given &&
        (is_namespace || !legacy_selects_namespace(self, &filter->namespace_selector)))
        return "namespaceSelector";
    if (legacy_filter_has_users(filter) &&
        (has_user(request) ? !legacy_user_matches(self, filter) : is_exclude))
        return "subjects or roles";
    return NULL;
}

// Gives NULL if the block holds. Otherwise it gives the field on which the last filter failed.
static const char *unmet_in_block(LegacyMatcher *self, const LegacyFilters *block,
                                  bool is_exclude) {
    const char *unmet = "filters";
    for (size_t i = 0; i < block->filters.len && legacy_charge(self, 1); i++) {
        unmet = unmet_field(self, &block->filters.items[i], is_exclude);
        if ((unmet != NULL) == block->needs_all)
            break;
    }
    return unmet;
}

static Match match_rule(LegacyMatcher *self, const LegacyRule *rule) {
    const char *unmet = unmet_in_block(self, &rule->match, false);
    bool is_excluded = !unmet && !unmet_in_block(self, &rule->exclude, true);
    bool is_taken = false;
    for (size_t i = 0; !unmet && !is_excluded && !is_taken && i < rule->earlier_piece_count; i++)
        is_taken = !unmet_in_block(self, &rule->earlier_pieces[i], false);
    if (self->error.len > 0)
        return (Match){MATCH_FAILED, .error = self->error};
    if (unmet)
        return (Match){MATCH_NOT_FILTER,
                       .error = str_format(self->matcher->arena,
                                           "the request does not fit the %s of `match`", unmet)};
    if (is_excluded)
        return (Match){MATCH_NOT_FILTER, .error = STR("the request fits `exclude`")};
    if (is_taken)
        return (Match){MATCH_NOT_FILTER, .error = STR("the rule has run for another of its kinds")};
    return (Match){MATCH_YES};
}

Match legacy_match(Matcher *matcher, BoundPolicy bound) {
    LegacyMatcher self = {matcher};
    Match match = match_rule(&self, bound.policy->details);
    if (match.outcome == MATCH_NOT_FILTER && legacy_recheck_namespace(&self))
        match = match_rule(&self, bound.policy->details);
    match.steps = self.steps;
    return match;
}
