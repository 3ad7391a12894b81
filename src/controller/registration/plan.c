#include "controller/registration/plan.h"

#include "data/value_digest.h"
#include "source/exclusions.h"
#include "source/value_set.h"
#include "source/well_known.h"

#define DIGEST_DIGITS 10

// In seconds. The longest timeout leaves a review time to wait for a fact from the cluster.
#define MAX_TIMEOUT 5
#define MIN_TIMEOUT 2
// The API server calls mutating webhooks one after another, and gives up on a write after 34 s even
// if all of them are Ignore. So their timeouts share this many seconds.
#define MUTATING_SECONDS 24

typedef struct {
    WebhookKey key;
    Str digest; // of the key
    WebhookRequirementVec members;
} KeyedGroup;

typedef VEC(KeyedGroup) KeyedGroupVec;

// ---- Grouping ----

static Value add_config_terms(Arena *arena, Value terms, Str selector_text) {
    Value selector = NO_VALUE;
    bool is_given =
        selector_text.len > 0 && selector_parse(arena, selector_text, &selector, &(Diag){0});
    return is_given ? requirement_add_terms(arena, terms, selector) : terms;
}

static Value selector_of(Arena *arena, Value terms) {
    return MAP_OF(arena, FIELD("matchExpressions", terms));
}

static WebhookKey key_of(Arena *arena, const PolicyOptions *options,
                         const WebhookRequirement *member, bool fails_closed) {
    Value not_excluded =
        selector_expression(arena, STR(NAMESPACE_NAME_LABEL), SELECTOR_NOT_IN,
                            value_string_list(arena, &options->excluded_namespaces));
    return (WebhookKey){
        .fails_closed = fails_closed,
        .reinvoked = member->reinvoked, // so that a policy with `Never` does not run twice
        .versions = member->versions,
        .namespace_terms = requirement_add_terms(
            arena, add_config_terms(arena, member->namespace_terms, options->namespace_selector),
            selector_of(arena, LIST_OF(arena, not_excluded))),
        .object_terms = value_exists(member->object_terms)
                            ? member->object_terms
                            : add_config_terms(arena, NO_VALUE, options->object_selector),
    };
}

static Str key_digest(Arena *arena, const WebhookKey *key) {
    return value_digest(arena,
                        MAP_OF(arena, FIELD("fails", value_bool(key->fails_closed)),
                               FIELD("reinvoked", key->reinvoked ? value_bool(true) : NO_VALUE),
                               FIELD("versions", value_string(key->versions)),
                               FIELD("namespaces", key->namespace_terms),
                               FIELD("objects", key->object_terms)),
                        DIGEST_DIGITS);
}

static KeyedGroupVec group_by_key(Arena *arena, const PlanInput *input, bool *holds_back) {
    KeyedGroupVec groups = {0};
    MapBuilder by_digest = {.arena = arena};
    for (size_t i = 0; i < input->requirements.len; i++) {
        const WebhookRequirement *member = &input->requirements.items[i];
        bool should_fail = member->fails_closed && !input->config->warn_only;
        bool is_held_back = should_fail && value_exists(input->may_fail_closed) &&
                            !value_exists(value_get(input->may_fail_closed, member->id));
        *holds_back |= is_held_back;
        WebhookKey key =
            key_of(arena, &input->config->options, member, should_fail && !is_held_back);
        Str digest = key_digest(arena, &key);
        Value found = map_find(&by_digest, value_string(digest));
        size_t index = value_exists(found) ? (size_t)found.integer : groups.len;
        if (index >= groups.len && !VEC_PUSH(arena, &groups, (KeyedGroup){key, digest}))
            break;
        map_put(&by_digest, value_string(digest), value_int((int64_t)index));
        (void)VEC_PUSH(arena, &groups.items[index].members, *member);
    }
    return groups;
}

// ---- Planning webhooks ----

static Str policy_name(const WebhookRequirement *member) {
    Str policy, binding;
    str_cut(member->id, '/', &policy, &binding);
    return policy;
}

// A webhook gets matchConditions only if all its members are bindings of one policy. The conditions
// were found safe for the member's own failurePolicy and objectSelector, so the webhook must have
// both. It lacks the latter if NAME-config has an objectSelector that the member's has displaced.
static Value policy_conditions(const UsherConfig *config, const KeyedGroup *group) {
    const WebhookRequirement *first = &group->members.items[0];
    bool fails_closed = group->key.fails_closed;
    for (size_t i = 0; i < group->members.len; i++) {
        const WebhookRequirement *member = &group->members.items[i];
        bool has_two_selectors =
            config->options.object_selector.len > 0 && value_exists(member->object_terms);
        if ((fails_closed && has_two_selectors) || member->fails_closed != fails_closed ||
            !str_eq(policy_name(member), policy_name(first)) ||
            !value_equal(member->match_conditions, first->match_conditions))
            return NO_VALUE;
    }
    return first->match_conditions;
}

static PlannedWebhook plan_webhook(Arena *arena, const UsherConfig *config,
                                   const KeyedGroup *group) {
    ValueSet rules = {{.arena = arena}};
    ListBuilder ids = {.arena = arena};
    bool is_exact = true;
    for (size_t i = 0; i < group->members.len; i++) {
        value_set_add_all(&rules, group->members.items[i].rules);
        list_add(&ids, value_string(group->members.items[i].id));
        is_exact &= group->members.items[i].is_exact;
    }
    Str name =
        str_concat(arena, str_from(group->key.fails_closed ? "fail-" : "ignore-"), group->digest);
    Str members_digest = value_digest(arena, list_finish(&ids), DIGEST_DIGITS);
    return (PlannedWebhook){
        .name = name,
        .group = str_format(arena, "%.*s-%.*s", STR_ARG(name), STR_ARG(members_digest)),
        .key = group->key,
        .rules = value_set_list(&rules),
        .is_exact = is_exact,
        .policy_conditions = policy_conditions(config, group),
    };
}

static Value core_rule(Arena *arena, const char *resource, Value operations) {
    return MAP_OF(arena, FIELD("apiGroups", LIST_OF(arena, value_cstr(""))),
                  FIELD("apiVersions", LIST_OF(arena, value_cstr("v1"))),
                  FIELD("resources", LIST_OF(arena, value_cstr(resource))),
                  FIELD("operations", operations), FIELD("scope", value_cstr("Namespaced")));
}

// See controller/policies/validator.h. The rule for Events is there for the connectivity probe.
static PlannedWebhook plan_validator(Arena *arena, const UsherConfig *config) {
    Value has_label =
        selector_expression(arena, STR(USHER_POLICY_LABEL), SELECTOR_EXISTS, NO_VALUE);
    Value is_own_namespace =
        selector_expression(arena, STR(NAMESPACE_NAME_LABEL), SELECTOR_IN,
                            LIST_OF(arena, value_string(config->namespace_name)));
    Value create = value_cstr("CREATE");
    return (PlannedWebhook){
        .name = STR(USHER_VALIDATOR_GROUP),
        .group = STR(USHER_VALIDATOR_GROUP),
        .key.namespace_terms = LIST_OF(arena, is_own_namespace),
        .key.object_terms = LIST_OF(arena, has_label),
        .rules = LIST_OF(
            arena, core_rule(arena, "configmaps", LIST_OF(arena, create, value_cstr("UPDATE"))),
            core_rule(arena, "events", LIST_OF(arena, create))),
    };
}

WebhookPlan plan_make(Arena *arena, const PlanInput *input) {
    WebhookPlan plan = {.input = *input};
    KeyedGroupVec groups = group_by_key(arena, input, &plan.holds_back);
    if (input->phase == ADMISSION_VALIDATING)
        (void)VEC_PUSH(arena, &plan.webhooks, plan_validator(arena, input->config));
    // The API server reinvokes a webhook only if a later one changes the object. So the webhooks
    // that ask for reinvocation come last, where they rarely need it.
    for (int reinvoked = 0; reinvoked <= 1; reinvoked++) {
        for (size_t i = 0; i < groups.len && !arena->exhausted; i++) {
            if (groups.items[i].key.reinvoked != reinvoked)
                continue;
            PlannedWebhook webhook = plan_webhook(arena, input->config, &groups.items[i]);
            (void)VEC_PUSH(arena, &plan.webhooks, webhook);
            (void)VEC_PUSH(arena, &plan.groups,
                           (WebhookGroup){webhook.group, groups.items[i].members});
        }
    }
    return plan;
}

// ---- Webhooks as JSON ----

static int64_t timeout_seconds(const WebhookPlan *plan) {
    size_t calls = 0;
    for (size_t i = 0; plan->input.phase == ADMISSION_MUTATING && i < plan->webhooks.len; i++)
        calls += plan->webhooks.items[i].key.reinvoked ? 2 : 1;
    size_t share = MUTATING_SECONDS / size_max(calls, 1);
    return (int64_t)size_max(size_min(share, MAX_TIMEOUT), MIN_TIMEOUT);
}

static Value client_config(Arena *arena, const PlanInput *input, Str group) {
    Str path = str_format(arena, "/%s/%.*s", admission_phases[input->phase].verb, STR_ARG(group));
    if (input->url.len > 0)
        return MAP_OF(arena, FIELD("url", value_string(str_concat(arena, input->url, path))));
    Value service = MAP_OF(arena, FIELD("namespace", value_string(input->config->namespace_name)),
                           FIELD("name", value_string(input->config->name)),
                           FIELD("path", value_string(path)), FIELD("port", value_int(443)));
    return MAP_OF(arena, FIELD("service", service));
}

static Value match_conditions(Arena *arena, const UsherConfig *config,
                              const PlannedWebhook *webhook) {
    ValueSet all = {{.arena = arena}};
    for (size_t i = 0; i < value_item_count(webhook->rules) && all.by_text.len == 0; i++)
        if (exclusions_overlap_rule(config, webhook->rules.items[i]))
            value_set_add(&all, exclusions_match_condition(arena, config));
    value_set_add_all(&all, webhook->policy_conditions);
    return all.by_text.len > 0 ? value_set_list(&all) : NO_VALUE;
}

static Value rules_with_api_groups(Arena *arena, const WebhookPlan *plan, Value rules) {
    Value served = value_field(plan->api_groups, "groups");
    ValueSet names = {{.arena = arena}};
    value_set_add(&names, value_cstr(""));
    for (size_t i = 0; i < value_item_count(served); i++)
        if (!exclusions_has_group(plan->input.config, value_text(served.items[i], "name")))
            value_set_add(&names, value_field(served.items[i], "name"));
    ListBuilder listed = {.arena = arena};
    for (size_t i = 0; i < value_item_count(rules); i++) {
        Value rule = rules.items[i];
        if (exclusions_overlap_rule(plan->input.config, rule))
            rule = value_with(arena, rule, STR("apiGroups"), value_set_sorted(&names));
        list_add(&listed, rule);
    }
    return list_finish(&listed);
}

static Value webhook_json(Arena *arena, const WebhookPlan *plan, const PlannedWebhook *webhook,
                          int64_t timeout) {
    const WebhookKey *key = &webhook->key;
    bool has_conditions = !value_exists(plan->api_groups);
    Value reinvocation = value_cstr(key->reinvoked ? "IfNeeded" : "Never");
    return MAP_OF(
        arena,
        FIELD("name", value_string(str_concat(arena, webhook->name, STR(USHER_WEBHOOK_SUFFIX)))),
        FIELD("clientConfig", client_config(arena, &plan->input, webhook->group)),
        FIELD("rules",
              has_conditions ? webhook->rules : rules_with_api_groups(arena, plan, webhook->rules)),
        FIELD("failurePolicy", value_cstr(key->fails_closed ? "Fail" : "Ignore")),
        FIELD("matchPolicy", value_cstr(webhook->is_exact ? "Exact" : "Equivalent")),
        FIELD("namespaceSelector", selector_of(arena, key->namespace_terms)),
        FIELD("objectSelector", selector_of(arena, key->object_terms)),
        FIELD("sideEffects", value_cstr("None")), FIELD("timeoutSeconds", value_int(timeout)),
        FIELD("admissionReviewVersions", LIST_OF(arena, value_cstr("v1"))),
        FIELD("reinvocationPolicy",
              plan->input.phase == ADMISSION_MUTATING ? reinvocation : NO_VALUE),
        FIELD("matchConditions",
              has_conditions ? match_conditions(arena, plan->input.config, webhook) : NO_VALUE));
}

Value plan_to_json(Arena *arena, const WebhookPlan *plan) {
    int64_t timeout = timeout_seconds(plan);
    ListBuilder webhooks = {.arena = arena};
    for (size_t i = 0; i < plan->webhooks.len; i++)
        list_add(&webhooks, webhook_json(arena, plan, &plan->webhooks.items[i], timeout));
    return list_finish(&webhooks);
}

Str plan_group_of(Value webhook) {
    Str path = value_text(webhook, "clientConfig.service.path");
    if (path.len == 0)
        path = value_text(webhook, "clientConfig.url");
    size_t slash = str_find_last_char(path, '/');
    return slash == STR_NPOS ? STR("") : str_skip(path, slash + 1);
}

bool plan_fails_closed(Value webhook) {
    return str_has_prefix(plan_group_of(webhook), STR("fail-"));
}
