#include "policy/set.h"

#include "data/multimap.h"
#include "policy/loader.h"
#include "policy/needs.h"

struct PolicySet {
    const Policy *policies;
    size_t count;
    // For each kind of policy: a map from a resource, or "*", to a list of indexes into `policies`.
    Value by_resource[POLICY_KIND_COUNT];
    PolicyOptions options;
    MatchCriteria selectors;
    bool has_selectors;
    PolicyNeeds needs;
    SkippedPolicyVec skipped;
    const PolicySet *whole; // NULL unless this is a subset
};

// ---- The index ----

// The index ignores groups and versions, since equivalent resources all have the same name.
static void index_policy(MultiMap *index, const Policy *policy, size_t position) {
    for (size_t i = 0; i < policy->match.rules.len; i++) {
        Value resources = policy->match.rules.items[i].resources;
        for (size_t j = 0; j < value_item_count(resources); j++) {
            Str resource, subresource;
            str_cut(value_str(resources.items[j]), '/', &resource, &subresource);
            ListBuilder *list = multimap_list(index, resource);
            if (list && (list->len == 0 || list->items[list->len - 1].integer != (int64_t)position))
                list_add(list, value_int((int64_t)position));
        }
    }
}

static Value build_index(Arena *arena, const PolicySet *set, PolicyKind kind) {
    MultiMap index = {.keys.arena = arena};
    for (size_t i = 0; i < set->count; i++)
        if (set->policies[i].kind == kind && set->policies[i].binding_count > 0)
            index_policy(&index, &set->policies[i], i);
    return multimap_finish(&index);
}

PolicyCursor policy_set_find(const PolicySet *set, PolicyKind kind, Str resource) {
    Value index = set->by_resource[kind];
    return (PolicyCursor){set, value_get(index, resource), value_get(index, STR("*"))};
}

static size_t position_at(Value list, size_t at) {
    return at < value_item_count(list) ? (size_t)list.items[at].integer : SIZE_MAX;
}

const Policy *policy_cursor_next(PolicyCursor *cursor) {
    size_t named = position_at(cursor->named, cursor->next_named);
    size_t wildcard = position_at(cursor->wildcard, cursor->next_wildcard);
    size_t position = size_min(named, wildcard);
    if (position == SIZE_MAX)
        return NULL;
    cursor->next_named += named == position;
    cursor->next_wildcard += wildcard == position;
    return &cursor->set->policies[position];
}

// ---- The set ----

static bool read_selector(Arena *arena, const char *what, Str text, Value *out, Diag *diag) {
    if (text.len == 0 || selector_parse(arena, text, out, diag))
        return true;
    return diag_fail(diag, NO_SPAN, "the %s selector is not valid: %s", what, diag->message);
}

static bool read_options(Arena *arena, const PolicyOptions *options, PolicySet *set, Diag *diag) {
    set->options = *options;
    set->options.namespace_selector = str_copy(arena, options->namespace_selector);
    set->options.object_selector = str_copy(arena, options->object_selector);
    set->options.excluded_namespaces = (StrVec){0};
    for (size_t i = 0; i < options->excluded_namespaces.len; i++)
        if (!VEC_PUSH(arena, &set->options.excluded_namespaces,
                      str_copy(arena, options->excluded_namespaces.items[i])))
            return diag_no_memory(diag);
    set->selectors.any_resource = true;
    set->has_selectors = options->namespace_selector.len > 0 || options->object_selector.len > 0;
    return read_selector(arena, "namespace", set->options.namespace_selector,
                         &set->selectors.namespace_selector, diag) &&
           read_selector(arena, "object", set->options.object_selector,
                         &set->selectors.object_selector, diag);
}

static bool finish_set(Arena *arena, PolicySet *set) {
    for (PolicyKind kind = POLICY_VALIDATING; kind < POLICY_KIND_COUNT; kind++)
        set->by_resource[kind] = build_index(arena, set, kind);
    MapBuilder watches = {.arena = arena};
    for (size_t i = 0; i < set->count; i++)
        if (policy_acts_at_admission(&set->policies[i]) &&
            !policy_needs_add(&watches, &set->needs, &set->selectors, &set->policies[i]))
            return false;
    if (set->options.workloads != WORKLOADS_OFF)
        set->needs.templates = STR("");
    return !arena->exhausted;
}

bool policy_set_load(Arena *arena, const NodeVec *documents, const PolicyOptions *options,
                     const PolicySet **out, DiagVec *warnings, Diag *diag) {
    PolicySet *set = ARENA_NEW(arena, PolicySet, 1);
    if (!set)
        return diag_no_memory(diag);
    PolicyReader reader = {.arena = arena, .options = options, .warnings = warnings, .diag = diag};
    if (!read_options(arena, options, set, diag) ||
        !policy_load_documents(&reader, documents, &set->skipped))
        return false;
    set->policies = reader.policies.items;
    set->count = reader.policies.len;
    *out = set;
    return finish_set(arena, set) || diag_no_memory(diag);
}

bool policy_set_subset(Arena *arena, const PolicySet *set, const BoundPolicyVec *members,
                       const PolicySet **out) {
    PolicySet *subset = ARENA_RAW(arena, PolicySet, 1);
    Policy *policies = ARENA_RAW(arena, Policy, members->len);
    PolicyBinding *bindings = ARENA_RAW(arena, PolicyBinding, members->len);
    if (!subset || !policies || !bindings)
        return false;
    *subset = (PolicySet){policies, .options = set->options, .selectors = set->selectors,
                          .has_selectors = set->has_selectors, .whole = policy_set_whole(set)};
    for (size_t i = 0; i < members->len; i++) {
        bindings[i] = *members->items[i].binding;
        if (i == 0 || members->items[i].policy != members->items[i - 1].policy) {
            Policy *policy = &policies[subset->count++];
            *policy = *members->items[i].policy;
            policy->bindings = &bindings[i];
            policy->binding_count = 0;
        }
        policies[subset->count - 1].binding_count++;
    }
    *out = subset;
    return finish_set(arena, subset);
}

const PolicySet *policy_set_whole(const PolicySet *set) {
    return set->whole ? set->whole : set;
}

size_t policy_set_count(const PolicySet *set) {
    return set->count;
}

size_t policy_set_document_count(const PolicySet *set) {
    size_t count = 0;
    for (size_t i = 0; i < set->count; i++)
        count += set->policies[i].part == 0;
    return count;
}

const SkippedPolicyVec *policy_set_skipped(const PolicySet *set) {
    return &set->skipped;
}

const Policy *policy_set_at(const PolicySet *set, size_t index) {
    return &set->policies[index];
}

const PolicyOptions *policy_set_options(const PolicySet *set) {
    return &set->options;
}

const MatchCriteria *policy_set_selectors(const PolicySet *set) {
    return set->has_selectors ? &set->selectors : NULL;
}

const PolicyNeeds *policy_set_needs(const PolicySet *set) {
    return &set->needs;
}

bool workload_mode_parse(Str text, WorkloadMode *out, Diag *diag) {
    static const char *const names[] = {"off", "warn", "deny"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (str_is(text, names[i])) {
            *out = (WorkloadMode)i;
            return true;
        }
    }
    return diag_fail(diag, NO_SPAN, "must be off, warn or deny, not '%.*s'", STR_ARG(text));
}
