#include "source/exclusions.h"

#include "data/build.h"
#include "k8s/name_list.h"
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

// ---- Warnings ----

typedef struct {
    Arena *arena;
    const UsherConfig *config;
    Str policy;
    DiagVec *out;
} ExclusionWarner;

static void warn_of_rule(const ExclusionWarner *warner, Node rule) {
    Value named = value_field(rule.value, "apiGroups");
    Node resources = node_field(rule, "resources");
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        bool is_named =
            name_list_has(named, str_from(groups[i].group)) ||
            (name_list_has(named, STR("*")) && names_resource(warner->arena, resources.value, i));
        if (!is_named || !is_excluded(warner->config, i))
            continue;
        Diag warning = {0};
        diag_set(&warning, resources.span, "the policy '%.*s' is not enforced in the group %s: %s",
                 STR_ARG(warner->policy), groups[i].group, reasons[groups[i].reason].why);
        diag_set_fix(&warning, "%s", reasons[groups[i].reason].fix);
        (void)VEC_PUSH(warner->arena, warner->out, warning);
    }
}

static void warn_of_namespace(const ExclusionWarner *warner, Node selector, Str name) {
    if (!str_vec_has(&warner->config->options.excluded_namespaces, name))
        return;
    bool is_own = str_eq(name, warner->config->namespace_name);
    Diag warning = {0};
    diag_set(&warning, selector.key_span, "the policy '%.*s' is not enforced in %.*s: %s",
             STR_ARG(warner->policy), STR_ARG(name),
             is_own ? "usher always leaves out its own namespace" : "that namespace is excluded");
    if (!is_own)
        diag_set_fix(&warning, "take it out of excludeNamespaces in usher's config");
    (void)VEC_PUSH(warner->arena, warner->out, warning);
}

static void warn_of_match(const ExclusionWarner *warner, Node match) {
    Node rules = node_field(match, "resourceRules");
    for (size_t i = 0; i < value_item_count(rules.value); i++)
        warn_of_rule(warner, node_at(rules, i));
    Node selector = node_field(match, "namespaceSelector");
    for (size_t i = 0, count = selector_term_count(selector.value); i < count; i++) {
        SelectorTerm term = selector_term(selector.value, i);
        if (!str_is(term.key, NAMESPACE_NAME_LABEL) || term.op == SELECTOR_NOT_IN)
            continue;
        for (size_t j = 0; j < term.value_count; j++)
            warn_of_namespace(warner, selector, value_str(term.values[j]));
    }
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
    for (size_t i = 0; i < value_item_count(rules); i++)
        if (matches_create(rules.items[i], "", "nodes") ||
            matches_create(rules.items[i], "certificates.k8s.io", "certificatesigningrequests"))
            return true;
    return false;
}

// Nodes are cluster-scoped, so no excluded namespace protects them. If usher is down and no node
// can join, usher's own pods may have nowhere to start.
static void warn_of_nodes(const ExclusionWarner *warner, const Policy *policy) {
    for (size_t i = 0; i < policy->binding_count; i++) {
        if (!can_keep_nodes_out(warner, (BoundPolicy){policy, &policy->bindings[i]}))
            continue;
        Diag warning = {.fix =
                            "give its rules `scope: Namespaced`, or name other resources, or use "
                            "`failurePolicy: Ignore`"};
        diag_set(&warning, node_path(policy->document, "spec.matchConstraints").key_span,
                 "the policy '%.*s' fails closed on Nodes or their certificate requests, so while "
                 "usher is down it can keep new nodes from joining",
                 STR_ARG(policy->name));
        (void)VEC_PUSH(warner->arena, warner->out, warning);
        return;
    }
}

void exclusions_warn(Arena *arena, const UsherConfig *config, const Policy *policy, DiagVec *out) {
    ExclusionWarner warner = {.arena = arena, .config = config, .policy = policy->name, .out = out};
    if (policy->binding_count > 0)
        warn_of_match(&warner, node_path(policy->document, "spec.matchConstraints"));
    for (size_t i = 0; i < policy->binding_count; i++)
        warn_of_match(&warner, node_path(policy->bindings[i].document, "spec.matchResources"));
    warn_of_nodes(&warner, policy);
}
