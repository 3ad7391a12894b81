#include "policy/set.h"

#include "base/suggest.h"
#include "data/multimap.h"
#include "data/scalar/names.h"
#include "k8s/lookup.h"
#include "policy/dialect/dialect.h"

#include <stdlib.h>

struct PolicySet {
    const Policy *policies;
    size_t count;
    // For each kind of policy: a map from a resource, or "*", to a list of indexes into `policies`.
    Value by_resource[POLICY_KIND_COUNT];
    PolicyOptions options;
    MatchCriteria selectors;
    bool has_selectors;
    PolicyNeeds needs;
};

// ---- Ordering and binding ----

// Mutating policies come first.
static int compare_named(PolicyKind a_kind, Str a, PolicyKind b_kind, Str b) {
    return a_kind != b_kind ? ORDER(b_kind, a_kind) : str_compare(a, b);
}

static int compare_policies(const void *left, const void *right) {
    const Policy *a = left, *b = right;
    return compare_named(a->kind, a->name, b->kind, b->name);
}

static int compare_bindings(const void *left, const void *right) {
    const PolicyBinding *a = left, *b = right;
    int order = compare_named(a->kind, a->policy_name, b->kind, b->policy_name);
    return order ? order : str_compare(a->name, b->name);
}

// `seen` maps the kind and name of each earlier document to that document's index.
static bool check_unique(MapBuilder *seen, const NodeVec *documents, size_t at, Diag *diag) {
    Node name = node_path(documents->items[at], "metadata.name");
    Str kind = value_text(documents->items[at].value, "kind");
    Str title =
        str_format(seen->arena, "%.*s '%.*s'", STR_ARG(kind), STR_ARG(value_str(name.value)));
    if (title.len == 0)
        return diag_no_memory(diag);
    Value earlier = map_find(seen, value_string(title));
    if (!value_exists(earlier)) {
        map_put(seen, value_string(title), value_int((int64_t)at));
        return true;
    }
    Span first = node_path(documents->items[earlier.integer], "metadata.name").span;
    if (first.source)
        diag_set_fix(diag, "rename or remove one; the first is at %.*s:%zu",
                     STR_ARG(first.source->name), span_position(first).line);
    return diag_fail(diag, name.span, "there is a second %.*s", STR_ARG(title));
}

static bool read_documents(PolicyReader *reader, const NodeVec *documents) {
    MapBuilder seen = {.arena = reader->arena};
    for (size_t i = 0; i < documents->len; i++) {
        const PolicyDialect *dialect = policy_dialect_of(documents->items[i].value);
        if (dialect && !(dialect->read(reader, documents->items[i]) &&
                         check_unique(&seen, documents, i, reader->diag)))
            return false;
    }
    if (reader->policies.len > 0)
        qsort(reader->policies.items, reader->policies.len, sizeof(Policy), compare_policies);
    if (reader->bindings.len > 0)
        qsort(reader->bindings.items, reader->bindings.len, sizeof(PolicyBinding),
              compare_bindings);
    return true;
}

static bool warn_of_stray_binding(PolicyReader *reader, const PolicyBinding *binding) {
    Diag warning = {0};
    Suggestion nearest = {.wrong = binding->policy_name};
    for (size_t i = 0; i < reader->policies.len; i++)
        if (reader->policies.items[i].kind == binding->kind)
            suggest_offer(&nearest, reader->policies.items[i].name);
    suggest_as_fix(&nearest, &warning);
    diag_set(&warning, node_path(binding->document, "spec.policyName").span,
             "the binding '%.*s' does nothing: there is no %s '%.*s'", STR_ARG(binding->name),
             policy_document_type(binding->type->dialect, binding->kind, false)->name,
             STR_ARG(binding->policy_name));
    return policy_warn(reader, &warning);
}

static bool warn_of_unbound_policy(PolicyReader *reader, const Policy *policy) {
    Diag warning = {0};
    diag_set(&warning, node_path(policy->document, "metadata.name").span,
             "the policy '%.*s' has no binding, so it does nothing", STR_ARG(policy->name));
    diag_set_fix(&warning, "add a %s with `policyName: %.*s`",
                 policy_document_type(policy->type->dialect, policy->kind, true)->name,
                 STR_ARG(policy->name));
    return policy_warn(reader, &warning);
}

static bool warn_of_unused_params(PolicyReader *reader, const PolicyBinding *binding) {
    Diag warning = {0};
    diag_set(&warning, node_path(binding->document, "spec.paramRef").key_span,
             "paramRef is ignored: the policy '%.*s' has no paramKind",
             STR_ARG(binding->policy_name));
    return policy_warn(reader, &warning);
}

// The API server accepts any text there too, and then finds no params.
static bool warn_of_param_namespace(PolicyReader *reader, const PolicyBinding *binding) {
    Str name = binding->param_ref.namespace_name;
    const char *problem = name.len > 0 ? names_problem(NAME_DNS_LABEL, name) : NULL;
    if (!problem)
        return true;
    Diag warning = {0};
    diag_set(&warning, node_path(binding->document, "spec.paramRef.namespace").span,
             "no namespace can be named '%.*s', so paramRef finds nothing: %s", STR_ARG(name),
             problem);
    return policy_warn(reader, &warning);
}

// The API server drops a warning that has a line break, and the default message quotes the
// expression, line breaks included.
static bool warn_of_lost_warnings(PolicyReader *reader, const Policy *policy) {
    for (size_t i = 0; i < policy->validations.len; i++) {
        const PolicyValidation *validation = &policy->validations.items[i];
        if (validation->message_expression.program || !str_contains(validation->message, STR("\n")))
            continue;
        Diag warning = {0};
        diag_set(&warning, validation->expression.span,
                 "a Warn binding cannot report this validation: its expression has several lines");
        diag_set_fix(&warning, "give it a message");
        if (!policy_warn(reader, &warning))
            return false;
    }
    return true;
}

static bool warn_of_mistakes(PolicyReader *reader, const Policy *policy) {
    if (policy->binding_count == 0)
        return warn_of_unbound_policy(reader, policy);
    unsigned actions = 0;
    for (size_t i = 0; i < policy->binding_count; i++) {
        const PolicyBinding *binding = &policy->bindings[i];
        actions |= binding->actions;
        if (binding->param_ref.given && policy->param_kind.kind.len == 0 &&
            !warn_of_unused_params(reader, binding))
            return false;
        if (!warn_of_param_namespace(reader, binding))
            return false;
    }
    return !(actions & ACTION_WARN) || warn_of_lost_warnings(reader, policy);
}

// The bindings are sorted, so those of one policy are adjacent.
static bool bind_policies(PolicyReader *reader) {
    for (size_t i = 0; i < reader->bindings.len; i++) {
        const PolicyBinding *binding = &reader->bindings.items[i];
        Policy wanted = {.name = binding->policy_name, .kind = binding->kind};
        Policy *policy = reader->policies.len == 0
                             ? NULL
                             : bsearch(&wanted, reader->policies.items, reader->policies.len,
                                       sizeof(Policy), compare_policies);
        if (!policy && !warn_of_stray_binding(reader, binding))
            return false;
        if (policy && policy->binding_count++ == 0)
            policy->bindings = binding;
    }
    for (size_t i = 0; i < reader->policies.len; i++)
        if (!warn_of_mistakes(reader, &reader->policies.items[i]))
            return false;
    return true;
}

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

// ---- Needs ----

static void note_need(Str *need, bool is_needed, const Policy *policy) {
    if (is_needed && need->len == 0)
        *need = policy->name;
}

bool policy_watch_covers(PolicyWatch wide, PolicyWatch narrow) {
    return gvk_eq(wide.gvk, narrow.gvk) && str_eq(wide.label_selector, narrow.label_selector) &&
           (wide.namespace_name.len == 0 || str_eq(wide.namespace_name, narrow.namespace_name));
}

// A watch is kept even if a wider one covers it, since usher may have permission for only the
// narrow one.
static bool note_watch(Arena *arena, PolicyNeeds *needs, PolicyWatch wanted) {
    for (size_t i = 0; i < needs->watches.len; i++)
        if (policy_watch_covers(needs->watches.items[i], wanted) &&
            policy_watch_covers(wanted, needs->watches.items[i]))
            return true;
    return VEC_PUSH(arena, &needs->watches, wanted);
}

static bool note_param_kind(Arena *arena, PolicyNeeds *needs, const Policy *policy) {
    note_need(&needs->params, true, policy);
    for (size_t i = 0; i < policy->binding_count; i++) {
        const PolicyParamRef *ref = &policy->bindings[i].param_ref;
        if (ref->given &&
            !note_watch(arena, needs, (PolicyWatch){policy->param_kind, ref->namespace_name}))
            return false;
    }
    for (size_t i = 0; i < needs->param_kinds.len; i++)
        if (gvk_eq(needs->param_kinds.items[i], policy->param_kind))
            return true;
    return VEC_PUSH(arena, &needs->param_kinds, policy->param_kind);
}

static bool note_lookups(Arena *arena, PolicyNeeds *needs, const Policy *policy) {
    for (size_t i = 0; i < policy->lookups.len; i++) {
        const CelLookup *lookup = &policy->lookups.items[i];
        if (needs->lookups.len == 0)
            needs->lookup_kind = lookup_kind(lookup);
        note_need(&needs->lookups, true, policy);
        PolicyWatch wanted = {lookup_kind(lookup), lookup->namespace_name, lookup->selector_text};
        if (!note_watch(arena, needs, wanted))
            return false;
    }
    return true;
}

static bool note_needs(Arena *arena, PolicySet *set, const Policy *policy) {
    PolicyNeeds *needs = &set->needs;
    bool reads_namespace = (policy->reads & (1u << INPUT_NAMESPACE_OBJECT)) ||
                           match_reads_namespace(&policy->match) ||
                           match_reads_namespace(&set->selectors);
    bool has_params = false;
    for (size_t i = 0; i < policy->binding_count; i++) {
        reads_namespace = reads_namespace || match_reads_namespace(&policy->bindings[i].match);
        has_params = has_params || policy->bindings[i].param_ref.given;
    }
    note_need(&needs->namespaces, reads_namespace, policy);
    note_need(&needs->authorizer,
              policy->reads & (1u << INPUT_AUTHORIZER | 1u << INPUT_REQUEST_RESOURCE), policy);
    for (size_t i = 0; i < policy->mutations.len; i++)
        note_need(&needs->schemas, !policy->mutations.items[i].is_json_patch, policy);
    has_params = has_params && policy->param_kind.kind.len > 0;
    return (!has_params || note_param_kind(arena, needs, policy)) &&
           note_lookups(arena, needs, policy);
}

// ---- The set ----

static bool read_selector(Arena *arena, const char *what, Str text, Value *out, Diag *diag) {
    if (text.len == 0 || selector_parse(arena, text, out, diag))
        return true;
    return diag_fail(diag, NO_SPAN, "the %s selector is not valid: %s", what, diag->message);
}

static bool read_options(Arena *arena, const PolicyOptions *options, PolicySet *set, Diag *diag) {
    set->options = (PolicyOptions){options->release, str_copy(arena, options->namespace_selector),
                                   str_copy(arena, options->object_selector)};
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
    for (size_t i = 0; i < set->count; i++)
        if (set->policies[i].binding_count > 0 && !note_needs(arena, set, &set->policies[i]))
            return false;
    return !arena->exhausted;
}

bool policy_set_load(Arena *arena, const NodeVec *documents, const PolicyOptions *options,
                     const PolicySet **out, DiagVec *warnings, Diag *diag) {
    PolicySet *set = ARENA_NEW(arena, PolicySet, 1);
    if (!set)
        return diag_no_memory(diag);
    PolicyReader reader = {
        .arena = arena, .release = options->release, .warnings = warnings, .diag = diag};
    if (!read_options(arena, options, set, diag) || !read_documents(&reader, documents) ||
        !bind_policies(&reader))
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
                          .has_selectors = set->has_selectors};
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

size_t policy_set_count(const PolicySet *set) {
    return set->count;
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
