// controller/registration/plan_json.c: writes a plan's webhooks in the API's own form.
#include "controller/registration/plan.h"

#include "k8s/name_list.h"
#include "source/exclusions.h"
#include "source/value_set.h"
#include "source/well_known.h"

// In seconds. The default leaves a review time to wait for a fact from the cluster.
#define DEFAULT_TIMEOUT 5
#define LONGEST_TIMEOUT 30
#define MIN_TIMEOUT 2
// The API server calls mutating webhooks one after another, and gives up on a write after 34 s even
// if all of them are Ignore. So their timeouts share this many seconds.
#define MUTATING_SECONDS 24

// The most that each webhook of the plan may have. Tenants' webhooks count only for their own
// share, so that a tenant cannot shorten the time of the others.
static int64_t timeout_share(const WebhookPlan *plan, bool is_for_tenants) {
    size_t calls = 0;
    for (size_t i = 0; plan->input.phase == ADMISSION_MUTATING && i < plan->webhooks.len; i++)
        if (is_for_tenants || plan->webhooks.items[i].key.tenant.len == 0)
            calls += plan->webhooks.items[i].key.reinvoked ? 2 : 1;
    return calls ? (int64_t)size_max(MUTATING_SECONDS / calls, MIN_TIMEOUT) : LONGEST_TIMEOUT;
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

Value plan_list_api_groups(Arena *arena, const UsherConfig *config, Value api_groups, Value rules,
                           PlanListing listing) {
    Value served = value_field(api_groups, "groups");
    ValueSet names = {{.arena = arena}};
    ListBuilder listed = {.arena = arena};
    for (size_t i = 0; i < value_item_count(rules); i++) {
        Value rule = rules.items[i];
        bool needs_list = listing == PLAN_LIST_EVERY_WILDCARD
                              ? name_list_has(value_field(rule, "apiGroups"), STR("*"))
                              : exclusions_overlap_rule(config, rule);
        if (needs_list && names.by_text.len == 0) {
            value_set_add(&names, value_cstr(""));
            for (size_t j = 0; j < value_item_count(served); j++)
                if (!exclusions_has_group(config, value_text(served.items[j], "name")))
                    value_set_add(&names, value_field(served.items[j], "name"));
        }
        list_add(&listed, needs_list
                              ? value_with(arena, rule, STR("apiGroups"), value_set_sorted(&names))
                              : rule);
    }
    return list_finish(&listed);
}

static Value webhook_json(Arena *arena, const WebhookPlan *plan, const PlannedWebhook *webhook,
                          int64_t share) {
    const WebhookKey *key = &webhook->key;
    int64_t wanted = key->timeout_seconds ? key->timeout_seconds : DEFAULT_TIMEOUT;
    int64_t timeout = wanted < share ? wanted : share;
    bool has_conditions = !value_exists(plan->api_groups);
    Value reinvocation = value_cstr(key->reinvoked ? "IfNeeded" : "Never");
    return MAP_OF(
        arena,
        FIELD("name", value_string(str_concat(arena, webhook->name, STR(USHER_WEBHOOK_SUFFIX)))),
        FIELD("clientConfig", client_config(arena, &plan->input, webhook->group)),
        FIELD("rules", has_conditions
                           ? webhook->rules
                           : plan_list_api_groups(arena, plan->input.config, plan->api_groups,
                                                  webhook->rules, PLAN_LIST_WHERE_EXCLUDED)),
        FIELD("failurePolicy", value_cstr(key->fails_closed ? "Fail" : "Ignore")),
        FIELD("matchPolicy", value_cstr(webhook->is_exact ? "Exact" : "Equivalent")),
        FIELD("namespaceSelector", selector_of_expressions(arena, key->namespace_terms)),
        FIELD("objectSelector", selector_of_expressions(arena, key->object_terms)),
        FIELD("sideEffects", value_cstr("None")), FIELD("timeoutSeconds", value_int(timeout)),
        FIELD("admissionReviewVersions", LIST_OF(arena, value_cstr("v1"))),
        FIELD("reinvocationPolicy",
              plan->input.phase == ADMISSION_MUTATING ? reinvocation : NO_VALUE),
        FIELD("matchConditions",
              has_conditions ? match_conditions(arena, plan->input.config, webhook) : NO_VALUE));
}

Value plan_to_json(Arena *arena, const WebhookPlan *plan) {
    const int64_t shares[] = {timeout_share(plan, false), timeout_share(plan, true)};
    ListBuilder webhooks = {.arena = arena};
    for (size_t i = 0; i < plan->webhooks.len; i++) {
        const PlannedWebhook *webhook = &plan->webhooks.items[i];
        list_add(&webhooks,
                 webhook_json(arena, plan, webhook, shares[webhook->key.tenant.len > 0]));
    }
    return list_finish(&webhooks);
}

Str plan_group_of(Value webhook) {
    Str path = value_text(webhook, "clientConfig.service.path");
    if (path.len == 0)
        path = value_text(webhook, "clientConfig.url");
    size_t slash = str_find_last_char(path, '/');
    return slash == STR_NPOS ? STR("") : str_skip(path, slash + 1);
}
