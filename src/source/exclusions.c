#include "source/exclusions.h"

#include "data/build.h"
#include "k8s/name_list.h"
#include "policy/dialect/dialect.h"
#include "source/webhook_rules.h"

typedef enum {
    EXCLUDED_BY_API_SERVER, // it calls no webhook for these
    EXCLUDED_REVIEW,
    EXCLUDED_LEASE,
} ExclusionReason;

// Each of these API groups holds only resources that must be excluded, so the whole group can be.
static const struct {
    const char *group;
    ExclusionReason reason;
    const char *resources;
} groups[] = {
    {"admissionregistration.k8s.io", EXCLUDED_BY_API_SERVER,
     "mutatingwebhookconfigurations,validatingwebhookconfigurations"},
    {"authentication.k8s.io", EXCLUDED_REVIEW, "tokenreviews,selfsubjectreviews"},
    {"authorization.k8s.io", EXCLUDED_REVIEW,
     "subjectaccessreviews,localsubjectaccessreviews,selfsubjectaccessreviews,"
     "selfsubjectrulesreviews"},
    {"coordination.k8s.io", EXCLUDED_LEASE, "leases,leasecandidates"},
};

static const struct {
    const char *why, *fix;
} reasons[] = {
    [EXCLUDED_BY_API_SERVER] = {"the API server shows those to no webhook",
                                "only an in-tree policy can see webhook configurations"},
    [EXCLUDED_REVIEW] = {"no policy sees token and access reviews", ""},
    [EXCLUDED_LEASE] = {"a slow answer about a Lease can cost a controller its leadership",
                        "to register Leases anyway, set includeLeases to true in usher's config"},
};

static bool is_excluded(const UsherConfig *config, size_t at) {
    return groups[at].reason != EXCLUDED_LEASE || !config->includes_leases;
}

const char *exclusions_group_reason(const UsherConfig *config, Str group) {
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if (is_excluded(config, i) && str_is(group, groups[i].group))
            return reasons[groups[i].reason].why;
    return NULL;
}

bool exclusions_has_group(const UsherConfig *config, Str group) {
    return exclusions_group_reason(config, group) != NULL;
}

static bool names_resource(Arena *arena, Value patterns, size_t at) {
    for (Str rest = str_from(groups[at].resources), name; str_next_part(&rest, ',', &name);)
        if (name_list_has(patterns, name) ||
            name_list_has(patterns, str_concat(arena, name, STR("/*"))))
            return true;
    return false;
}

bool exclusions_overlap_rule(const UsherConfig *config, Value rule) {
    Value resources = value_field(rule, "resources");
    if (!name_list_has(value_field(rule, "apiGroups"), STR("*")))
        return false;
    bool is_wide = name_list_has(resources, STR("*")) || name_list_has(resources, STR("*/*"));
    Arena scratch = arena_make(MIB);
    for (size_t i = 0; !is_wide && i < COUNT_OF(groups); i++)
        is_wide = groups[i].reason != EXCLUDED_BY_API_SERVER && is_excluded(config, i) &&
                  names_resource(&scratch, resources, i);
    arena_free(&scratch);
    return is_wide;
}

Value exclusions_match_condition(Arena *arena, const UsherConfig *config) {
    Buf listed = buf_in(arena);
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if (groups[i].reason != EXCLUDED_BY_API_SERVER && is_excluded(config, i))
            buf_printf(&listed, "%s'%s'", listed.len ? ", " : "", groups[i].group);
    Str expression = str_format(arena, "!(request.resource.group in [%s])", buf_cstr(&listed));
    return MAP_OF(arena, FIELD("name", value_cstr("usher.internal/spare-the-control-plane")),
                  FIELD("expression", value_string(expression)));
}

const EngineExclusions *exclusions_of_engine(const UsherConfig *config, const Policy *policy) {
    return config->ignores_engine_exclusions ? NULL : policy->type->dialect->exclusions;
}

// ---- Warnings ----

#define ENGINE_FIX "to enforce it anyway, set ignoreEngineExclusions to true in usher's config"

typedef struct {
    Arena *arena;
    const UsherConfig *config;
    Str policy;
    const EngineExclusions *engine; // may be NULL
    DiagVec *out;
} ExclusionWarner;

static bool names_excluded_group(const ExclusionWarner *warner, Value named, Value resources,
                                 size_t at) {
    return is_excluded(warner->config, at) &&
           (name_list_has(named, str_from(groups[at].group)) ||
            (name_list_has(named, STR("*")) && names_resource(warner->arena, resources, at)));
}

static void warn_of_group(const ExclusionWarner *warner, Span span, size_t at) {
    Diag warning = {0};
    diag_set(&warning, span, "the policy '%.*s' is not enforced in the group %s: %s",
             STR_ARG(warner->policy), groups[at].group, reasons[groups[at].reason].why);
    diag_set_fix(&warning, "%s", reasons[groups[at].reason].fix);
    (void)VEC_PUSH(warner->arena, warner->out, warning);
}

static void warn_of_rule(const ExclusionWarner *warner, Node rule) {
    Node resources = node_field(rule, "resources");
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if (names_excluded_group(warner, value_field(rule.value, "apiGroups"), resources.value, i))
            warn_of_group(warner, resources.span, i);
}

static void warn_of_namespace(const ExclusionWarner *warner, Span span, Str name) {
    Diag warning = {0};
    Str why;
    if (str_eq(name, warner->config->namespace_name)) {
        why = STR("usher always leaves out its own namespace");
    } else if (str_vec_has(&warner->config->options.excluded_namespaces, name)) {
        why = STR("that namespace is excluded");
        diag_set_fix(&warning, "take it out of excludeNamespaces in usher's config");
    } else if (warner->engine && engine_exclusions_has_namespace(warner->engine, name)) {
        why = str_format(warner->arena, "%s leaves that namespace out by default",
                         warner->engine->engine);
        diag_set_fix(&warning, ENGINE_FIX);
    } else {
        return;
    }
    diag_set(&warning, span, "the policy '%.*s' is not enforced in %.*s: %.*s",
             STR_ARG(warner->policy), STR_ARG(name), STR_ARG(why));
    (void)VEC_PUSH(warner->arena, warner->out, warning);
}

static void warn_of_selector(const ExclusionWarner *warner, Span span, Value selector) {
    for (size_t i = 0, count = selector_term_count(selector); i < count; i++) {
        SelectorTerm term = selector_term(selector, i);
        if (!str_is(term.key, NAMESPACE_NAME_LABEL) || term.op == SELECTOR_NOT_IN)
            continue;
        for (size_t j = 0; j < term.value_count; j++)
            warn_of_namespace(warner, span, value_str(term.values[j]));
    }
}

static void warn_of_match(const ExclusionWarner *warner, Node match) {
    Node rules = node_field(match, "resourceRules");
    for (size_t i = 0; i < value_item_count(rules.value); i++)
        warn_of_rule(warner, node_at(rules, i));
    Node selector = node_field(match, "namespaceSelector");
    warn_of_selector(warner, selector.key_span, selector.value);
}

// A kind of any API group may become a rule for every resource, and is then only in `kinds`.
static bool lists_excluded_kind(const ExclusionWarner *warner, const MatchCriteria *criteria,
                                size_t at) {
    bool has_any_group = false;
    for (size_t i = 0; i < criteria->rules.len; i++)
        has_any_group |= name_list_has(criteria->rules.items[i].groups, STR("*"));
    if (!has_any_group || !is_excluded(warner->config, at))
        return false;
    const KindInfo *info;
    for (size_t i = 0; (info = kinds_builtin_at(i)); i++)
        if (str_is(info->gvk.group, groups[at].group) &&
            name_list_has(criteria->kinds, info->gvk.kind))
            return true;
    return false;
}

// For criteria that were derived from lists of kinds and namespaces, and so have no place of their
// own in the document.
static void warn_of_derived(const ExclusionWarner *warner, Node document,
                            const MatchCriteria *criteria) {
    if (!criteria->is_literal || value_exists(value_path(document.value, "spec.matchConstraints")))
        return;
    Span span = node_path(document, "metadata.name").span;
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        bool is_named = lists_excluded_kind(warner, criteria, i);
        for (size_t j = 0; j < criteria->rules.len; j++)
            is_named |= names_excluded_group(warner, criteria->rules.items[j].groups,
                                             criteria->rules.items[j].resources, i);
        if (is_named)
            warn_of_group(warner, span, i);
    }
    warn_of_selector(warner, span, criteria->namespace_selector);
}

static bool matches_create(Value rule, const char *group, const char *resource) {
    Value patterns = value_field(rule, "resources");
    bool is_named = false;
    for (size_t i = 0; i < value_item_count(patterns); i++) {
        Str pattern = value_str(patterns.items[i]);
        str_take_suffix(&pattern, STR("/*"));
        is_named |= str_is(pattern, "*") || str_is(pattern, resource);
    }
    return is_named && name_list_matches(value_field(rule, "apiGroups"), str_from(group)) &&
           name_list_has(value_field(rule, "operations"), STR("CREATE")) &&
           !str_is(value_text(rule, "scope"), "Namespaced");
}

static bool can_keep_nodes_out(const ExclusionWarner *warner, BoundPolicy bound) {
    if (!bound_fails_closed(bound) || warner->config->warn_only)
        return false;
    Value rules = webhook_rules_for(warner->arena, warner->config, bound);
    Value kinds = webhook_rules_kinds(warner->arena, bound);
    bool takes_nodes = !value_exists(kinds) || name_list_has(kinds, STR("Node"));
    bool takes_requests =
        !value_exists(kinds) || name_list_has(kinds, STR("CertificateSigningRequest"));
    for (size_t i = 0; i < value_item_count(rules); i++)
        if ((takes_nodes && matches_create(rules.items[i], "", "nodes")) ||
            (takes_requests &&
             matches_create(rules.items[i], "certificates.k8s.io", "certificatesigningrequests")))
            return true;
    return false;
}

// Nodes are cluster-scoped, so no excluded namespace protects them. If usher is down and no node
// can join, usher's own pods may have nowhere to start.
// Returns whether it has warned.
static bool warn_of_nodes(const ExclusionWarner *warner, const Policy *policy) {
    for (size_t i = 0; i < policy->binding_count; i++) {
        const PolicyBinding *binding = &policy->bindings[i];
        if (!can_keep_nodes_out(warner, (BoundPolicy){policy, binding}))
            continue;
        Span span = node_path(policy->document, "spec.matchConstraints").key_span;
        bool has_rules = value_exists(value_path(policy->document.value, "spec.matchConstraints"));
        Diag warning = {0};
        diag_set_fix(&warning, "%s",
                     has_rules ? "give its rules `scope: Namespaced`, or name other resources, or "
                                 "use `failurePolicy: Ignore`"
                               : "list the kinds that it is for");
        diag_set(&warning, has_rules ? span : node_path(binding->document, "metadata.name").span,
                 "the policy '%.*s' fails closed on Nodes or their certificate requests, so while "
                 "usher is down it can keep new nodes from joining",
                 STR_ARG(policy->name));
        (void)VEC_PUSH(warner->arena, warner->out, warning);
        return true;
    }
    return false;
}

static void warn_if_left_out_by_engine(const ExclusionWarner *warner, BoundPolicy bound) {
    UsherConfig without = *warner->config;
    without.ignores_engine_exclusions = true;
    if (value_item_count(webhook_rules_for(warner->arena, warner->config, bound)) > 0 ||
        value_item_count(webhook_rules_for(warner->arena, &without, bound)) == 0)
        return;
    Str name = bound.binding->name;
    Diag warning = {.fix = ENGINE_FIX};
    diag_set(&warning, node_path(bound.binding->document, "metadata.name").span,
             "the policy '%.*s'%s%.*s%s is not enforced: it matches only requests that %s leaves "
             "out by default",
             STR_ARG(warner->policy), name.len ? " (" : "", STR_ARG(name), name.len ? ")" : "",
             warner->engine->engine);
    (void)VEC_PUSH(warner->arena, warner->out, warning);
}

// These are about the text of the documents, which all the parts of a policy share.
static void warn_of_documents(const ExclusionWarner *warner, const Policy *policy) {
    warn_of_match(warner, node_path(policy->document, "spec.matchConstraints"));
    for (size_t i = 0; i < policy->binding_count; i++)
        warn_of_match(warner, node_path(policy->bindings[i].document, "spec.matchResources"));
    if (policy->namespace_name.len > 0)
        warn_of_namespace(warner, node_path(policy->document, "metadata.name").span,
                          policy->namespace_name);
}

void exclusions_warn(Arena *arena, const UsherConfig *config, const PolicySet *set, DiagVec *out) {
    bool has_warned_of_nodes = false;
    for (size_t i = 0; i < policy_set_count(set); i++) {
        const Policy *policy = policy_set_at(set, i);
        has_warned_of_nodes &= policy->part > 0;
        if (policy->binding_count == 0 || policy->is_copy || policy->is_preparatory ||
            !policy_acts_at_admission(policy))
            continue;
        ExclusionWarner warner = {.arena = arena,
                                  .config = config,
                                  .policy = policy->name,
                                  .engine = exclusions_of_engine(config, policy),
                                  .out = out};
        if (policy->part == 0)
            warn_of_documents(&warner, policy);
        warn_of_derived(&warner, policy->document, &policy->match);
        for (size_t j = 0; j < policy->binding_count; j++)
            warn_of_derived(&warner, policy->bindings[j].document, &policy->bindings[j].match);
        for (size_t j = 0; warner.engine && j < policy->binding_count; j++)
            warn_if_left_out_by_engine(&warner, (BoundPolicy){policy, &policy->bindings[j]});
        has_warned_of_nodes = has_warned_of_nodes || warn_of_nodes(&warner, policy);
    }
}
