#include "controller/registration/plan.h"

#include "controller/registration/group_name.h"
#include "controller/registration/wider_selector.h"
#include "data/json.h"
#include "data/multimap.h"
#include "data/selector.h"
#include "k8s/name_list.h"
#include "offline/templates.h"
#include "policy/dialect/engine_exclusions.h"
#include "source/adopted.h"
#include "source/value_set.h"
#include "source/well_known.h"

// What the API server adds to each webhook in metadata.managedFields.
#define MANAGED_FIELDS_SIZE 512

typedef struct {
    WebhookKey key;
    Str name; // from group_name_key
    WebhookRequirementVec members;
    ListBuilder namespace_selectors, object_selectors; // of the groups that it is merged from
} KeyedGroup;

// Start from {.by_name.arena = arena}.
typedef struct {
    VEC(KeyedGroup) groups;
    MapBuilder by_name;
} KeyedGroups;

// Each is tried only if the one before it does not fit.
typedef enum {
    PLAN_AS_WRITTEN,
    PLAN_EACH_TENANT_MERGED,
    PLAN_ALL_TENANTS_MERGED,
    PLAN_MERGED,
    PLAN_SMALLEST, // merged, and without lists of label values or the policies' matchConditions
} PlanDetail;

// ---- Grouping ----

static Value add_config_terms(Arena *arena, Value terms, Str selector_text) {
    Value selector = NO_VALUE;
    bool is_given =
        selector_text.len > 0 && selector_parse(arena, selector_text, &selector, &(Diag){0});
    return is_given ? requirement_add_terms(arena, terms, selector) : terms;
}

static WebhookKey key_of(Arena *arena, const PolicyOptions *options,
                         const WebhookRequirement *member, bool fails_closed) {
    const EngineExclusions *engine = engine_exclusions_named(member->engine);
    ListBuilder excluded = {.arena = arena};
    list_add_all(&excluded, value_string_list(arena, &options->excluded_namespaces));
    list_add_all(&excluded, value_word_list(arena, engine ? engine->namespaces : NULL));
    Value not_excluded = selector_expression(arena, STR(NAMESPACE_NAME_LABEL), SELECTOR_NOT_IN,
                                             list_finish(&excluded));
    bool is_for_templates = catalog_id_is_for_templates(member->id);
    return (WebhookKey){
        .fails_closed = fails_closed,
        .reinvoked = member->reinvoked, // so that a policy with `Never` does not run twice
        .warn_only = member->warn_only,
        .lists_kinds = value_exists(member->kinds),
        .is_for_templates = is_for_templates,
        .versions = member->versions,
        .engine = member->engine,
        .tenant = requirement_tenant(member),
        .timeout_seconds = member->timeout_seconds,
        .namespace_terms = requirement_add_terms(
            arena, add_config_terms(arena, member->namespace_terms, options->namespace_selector),
            selector_of_expressions(arena, LIST_OF(arena, not_excluded))),
        .object_terms = value_exists(member->object_terms) || is_for_templates
                            ? member->object_terms
                            : add_config_terms(arena, NO_VALUE, options->object_selector),
    };
}

static Str key_name(Arena *arena, const WebhookKey *key, bool is_merged) {
    return group_name_key(
        arena, key->fails_closed, is_merged,
        MAP_OF(arena, FIELD("fails", value_bool(key->fails_closed)),
               FIELD("reinvoked", key->reinvoked ? value_bool(true) : NO_VALUE),
               FIELD("versions", value_string(key->versions)),
               FIELD("namespaces", key->namespace_terms), FIELD("objects", key->object_terms),
               FIELD("kinds", key->lists_kinds ? value_bool(true) : NO_VALUE),
               FIELD("engine", value_string_or_absent(key->engine)),
               FIELD("timeout", key->timeout_seconds ? value_int(key->timeout_seconds) : NO_VALUE),
               FIELD("warns", key->warn_only ? value_bool(true) : NO_VALUE),
               FIELD("templates", key->is_for_templates ? value_bool(true) : NO_VALUE),
               FIELD("tenant", value_string_or_absent(key->tenant))));
}

// Adds the group if it is new. NULL if the arena is full.
static KeyedGroup *find_group(KeyedGroups *all, WebhookKey key, bool is_merged) {
    Arena *arena = all->by_name.arena;
    Str name = key_name(arena, &key, is_merged);
    Value found = map_find(&all->by_name, value_string(name));
    if (value_exists(found))
        return &all->groups.items[found.integer];
    KeyedGroup added = {.key = key,
                        .name = name,
                        .namespace_selectors.arena = arena,
                        .object_selectors.arena = arena};
    if (!VEC_PUSH(arena, &all->groups, added))
        return NULL;
    map_put(&all->by_name, value_string(name), value_int((int64_t)all->groups.len - 1));
    return &all->groups.items[all->groups.len - 1];
}

static KeyedGroups group_by_key(Arena *arena, const PlanInput *input, bool *holds_back) {
    KeyedGroups all = {.by_name.arena = arena};
    for (size_t i = 0; i < input->requirements.len; i++) {
        WebhookRequirement member = input->requirements.items[i];
        bool should_fail = member.fails_closed && !input->config->warn_only;
        bool is_held_back = should_fail && value_exists(input->may_fail_closed) &&
                            !value_exists(value_get(input->may_fail_closed, member.id));
        *holds_back |= is_held_back;
        if (input->omits_revisions)
            member.revision = STR("");
        KeyedGroup *group = find_group(
            &all, key_of(arena, &input->config->options, &member, should_fail && !is_held_back),
            false);
        if (!group || !VEC_PUSH(arena, &group->members, member))
            break;
    }
    return all;
}

static void add_selector(ListBuilder *selectors, Value terms) {
    list_add(selectors, value_exists(terms) ? terms : value_list(NULL, 0));
}

// The name of a merged group leaves the selectors out, so that it stays while bindings come and go.
static KeyedGroups merge_groups(Arena *arena, const KeyedGroups *separate, PlanDetail detail) {
    KeyedGroups all = {.by_name.arena = arena};
    for (size_t i = 0; i < separate->groups.len; i++) {
        const KeyedGroup *part = &separate->groups.items[i];
        WebhookKey key = part->key;
        if (key.tenant.len == 0 && detail < PLAN_MERGED) {
            (void)VEC_PUSH(arena, &all.groups, *part);
            continue;
        }
        key.namespace_terms = key.object_terms = NO_VALUE;
        if (key.tenant.len > 0 && detail > PLAN_EACH_TENANT_MERGED)
            key.tenant = STR("*");
        KeyedGroup *merged = find_group(&all, key, true);
        if (!merged)
            break;
        for (size_t j = 0; j < part->members.len; j++)
            (void)VEC_PUSH(arena, &merged->members, part->members.items[j]);
        add_selector(&merged->namespace_selectors, part->key.namespace_terms);
        add_selector(&merged->object_selectors, part->key.object_terms);
    }
    for (size_t i = 0; i < all.groups.len; i++) {
        KeyedGroup *merged = &all.groups.items[i];
        if (merged->object_selectors.len == 0)
            continue;
        merged->key.namespace_terms = wider_selector_terms(
            arena, list_finish(&merged->namespace_selectors), detail < PLAN_SMALLEST);
        merged->key.object_terms = wider_selector_terms(
            arena, list_finish(&merged->object_selectors), detail < PLAN_SMALLEST);
        // A group that had no other to merge with keeps its own selectors, and so its own name.
        if (merged->object_selectors.len == 1)
            merged->name = key_name(arena, &merged->key, false);
        requirements_sort(&merged->members);
    }
    return all;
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
    // A merged webhook is also called for requests that its members do not match.
    if (fails_closed && group_name_is_merged(group->name))
        return NO_VALUE;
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

static Value condition(Arena *arena, const char *name, Str expression) {
    return MAP_OF(arena, FIELD("name", value_cstr(name)),
                  FIELD("expression", value_string(expression)));
}

static bool has_rule_for(const KeyedGroup *group, const EngineKind *kind) {
    for (size_t i = 0; i < group->members.len; i++) {
        Value rules = group->members.items[i].rules;
        for (size_t j = 0; j < value_item_count(rules); j++)
            if (name_list_matches(value_field(rules.items[j], "apiGroups"), str_from(kind->group)))
                return true;
    }
    return false;
}

// A tenant's policy never judges the writes of tenants' policies. It could otherwise keep an
// administrator from deleting it, and with it the namespace. Absent if no rule can match those.
static Value spare_tenant_policies(Arena *arena, const KeyedGroup *group) {
    StrVec spared = {0};
    for (const PolicyEngine *const *engine = policy_engines; *engine; engine++)
        for (const EngineKind *kind = (*engine)->kinds; kind->group; kind++)
            if (engine_kind_is_for_tenants(kind) && has_rule_for(group, kind))
                (void)VEC_PUSH(arena, &spared,
                               str_format(arena, "%s.%s", kind->resource, kind->group));
    if (spared.len == 0)
        return NO_VALUE;
    return condition(
        arena, "usher.internal/spare-policies",
        str_format(arena, "!(request.resource.resource + '.' + request.resource.group in %.*s)",
                   STR_ARG(json_text(arena, value_string_list(arena, &spared)))));
}

// Adds conditions that cannot fail, and that are false only where no member is to run. They
// matter most while usher is down, when a rule for "*" would otherwise refuse nearly every write.
// A JSON list of strings is also valid CEL.
static Value with_key_conditions(Arena *arena, const KeyedGroup *group, Value conditions) {
    ListBuilder all = {.arena = arena};
    ValueSet kinds = {{.arena = arena}};
    list_add_all(&all, conditions);
    for (size_t i = 0; i < group->members.len; i++)
        value_set_add_all(&kinds, group->members.items[i].kinds);
    if (group->key.lists_kinds)
        list_add(&all, condition(arena, "usher.internal/kinds",
                                 str_concat(arena,
                                            STR("(has(request.subResource) && request.subResource "
                                                "!= '') || request.kind.kind in "),
                                            json_text(arena, value_set_sorted(&kinds)))));
    if (group->key.is_for_templates)
        list_add(&all, condition(arena, "usher.internal/new-template",
                                 str_from(template_due_expression)));
    Value spares = group->key.tenant.len > 0 ? spare_tenant_policies(arena, group) : NO_VALUE;
    if (value_exists(spares))
        list_add(&all, spares);
    const EngineExclusions *engine = engine_exclusions_named(group->key.engine);
    if (engine && engine->user_groups) {
        Str listed = json_text(arena, value_word_list(arena, engine->user_groups));
        list_add(&all, condition(arena, "usher.internal/engine-exclusions",
                                 str_format(arena,
                                            "!has(request.userInfo.groups) || "
                                            "!request.userInfo.groups.exists(g, g in %.*s)",
                                            STR_ARG(listed))));
    }
    return value_unless_empty(list_finish(&all));
}

// `registered` maps the registered names, each without its nonce, to the whole names.
static Str group_name(Arena *arena, const PlanInput *input, Value registered,
                      const KeyedGroup *group) {
    ListBuilder ids = {.arena = arena}, content = {.arena = arena};
    for (size_t i = 0; i < group->members.len; i++) {
        list_add(&ids, value_string(group->members.items[i].id));
        list_add(&content, value_string(group->members.items[i].revision));
    }
    Str name = group_name_base(arena, group->name, list_finish(&ids));
    if (input->omits_revisions)
        return name;
    list_add(&content, input->config->data);
    name = group_name_with_content(arena, name, list_finish(&content));
    Value kept = value_get(registered, name);
    return value_exists(kept) ? value_str(kept) : group_name_with_nonce(arena, name, input->nonce);
}

static PlannedWebhook plan_webhook(Arena *arena, const PlanInput *input, Value registered,
                                   const KeyedGroup *group, PlanDetail detail) {
    ValueSet rules = {{.arena = arena}};
    bool is_exact = true;
    for (size_t i = 0; i < group->members.len; i++) {
        value_set_add_all(&rules, group->members.items[i].rules);
        is_exact &= group->members.items[i].is_exact;
    }
    return (PlannedWebhook){
        .name =
            group_name_is_merged(group->name) ? key_name(arena, &group->key, true) : group->name,
        .group = group_name(arena, input, registered, group),
        .key = group->key,
        .rules = value_set_list(&rules),
        .is_exact = is_exact,
        .policy_conditions = with_key_conditions(
            arena, group,
            detail == PLAN_SMALLEST ? NO_VALUE : policy_conditions(input->config, group)),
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

// The engines' kinds that tenants write, or else all their other kinds. Each counts in any version,
// and none of its subresources does.
static Value adopted_rules(Arena *arena, const PolicyEngineVec *engines, bool is_for_tenants) {
    MultiMap by_group = {.keys.arena = arena};
    for (size_t i = 0; i < engines->len; i++) {
        const EngineKind *templated = &engines->items[i]->templated;
        for (const EngineKind *kind = engines->items[i]->kinds; kind->group; kind++)
            if (engine_kind_is_for_tenants(kind) == is_for_tenants)
                multimap_add(&by_group, str_from(kind->group), value_cstr(kind->resource));
        if (templated->group && !is_for_tenants)
            multimap_add(&by_group, str_from(templated->group), value_cstr("*"));
    }
    Value groups = multimap_finish(&by_group), any = value_cstr("*");
    ListBuilder rules = {.arena = arena};
    for (size_t i = 0; i < value_member_count(groups); i++)
        list_add(&rules, MAP_OF(arena, FIELD("apiGroups", LIST_OF(arena, groups.members[i].key)),
                                FIELD("apiVersions", LIST_OF(arena, any)),
                                FIELD("resources", groups.members[i].value),
                                FIELD("operations", value_word_list(arena, "CREATE UPDATE")),
                                FIELD("scope", any)));
    return list_finish(&rules);
}

// Skips the updates that the validator allows unseen. While usher is down, a policy can then still
// lose a finalizer, and a GitOps tool can apply it again on its way to repairing usher.
static Value changed_policy_condition(Arena *arena) {
    static const char *const paths[] = {"spec", "metadata.labels", "metadata.annotations"};
    Buf text = buf_in(arena);
    buf_add_cstr(&text, "request.operation != 'UPDATE'");
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        buf_printf(&text, " || (has(object.%s) ? object.%s : {}) != ", paths[i], paths[i]);
        buf_printf(&text, "(has(oldObject.%s) ? oldObject.%s : {})", paths[i], paths[i]);
    }
    return condition(arena, "usher.internal/changed-policy", buf_str(&text));
}

// These webhooks have no selectors. That for tenants fails closed, or a tenant who kept usher busy
// could skip the review of their access. Like any other, it first waits for a connectivity probe.
static void plan_adopted_validators(Arena *arena, const PolicyEngineVec *engines,
                                    WebhookPlan *plan) {
    const PlanInput *input = &plan->input;
    (void)VEC_PUSH(arena, &plan->webhooks,
                   (PlannedWebhook){.name = STR(USHER_VALIDATOR_GROUP "-adopted"),
                                    .group = STR(USHER_VALIDATOR_GROUP),
                                    .rules = adopted_rules(arena, engines, false)});
    PlannedWebhook tenants = {.name = STR(USHER_TENANTS_VALIDATOR_GROUP),
                              .rules = adopted_rules(arena, engines, true)};
    if (value_item_count(tenants.rules) == 0)
        return;
    bool is_proved = !value_exists(input->may_fail_closed) || input->tenants_fail_closed;
    tenants.key.fails_closed = !input->config->warn_only && is_proved;
    tenants.policy_conditions = LIST_OF(arena, changed_policy_condition(arena));
    tenants.group = tenants.key.fails_closed ? tenants.name : STR(USHER_VALIDATOR_GROUP);
    plan->holds_back |= !input->config->warn_only && !is_proved;
    (void)VEC_PUSH(arena, &plan->webhooks, tenants);
}

static void plan_webhooks(Arena *arena, const KeyedGroups *all, PlanDetail detail,
                          WebhookPlan *plan) {
    const PlanInput *input = &plan->input;
    MapBuilder names = {.arena = arena};
    for (size_t i = 0; i < input->registered_groups.len; i++) {
        Str name = input->registered_groups.items[i];
        if (group_name_is_well_formed(name))
            map_put(&names, value_string(group_name_content_of(name)), value_string(name));
    }
    Value registered = map_finish(&names);
    plan->webhooks.len = plan->groups.len = 0;
    if (input->phase == ADMISSION_VALIDATING)
        (void)VEC_PUSH(arena, &plan->webhooks, plan_validator(arena, input->config));
    PolicyEngineVec engines = adopted_engines(arena, &input->config->adoption);
    if (input->phase == ADMISSION_VALIDATING && engines.len > 0)
        plan_adopted_validators(arena, &engines, plan);
    // The API server reinvokes a webhook only if a later one changes the object. So the webhooks
    // that ask for reinvocation come last, where they rarely need it.
    for (int reinvoked = 0; reinvoked <= 1; reinvoked++) {
        for (size_t i = 0; i < all->groups.len && !arena->exhausted; i++) {
            const KeyedGroup *group = &all->groups.items[i];
            if (group->key.reinvoked != reinvoked)
                continue;
            PlannedWebhook webhook = plan_webhook(arena, input, registered, group, detail);
            (void)VEC_PUSH(arena, &plan->webhooks, webhook);
            (void)VEC_PUSH(arena, &plan->groups, (WebhookGroup){webhook.group, group->members});
        }
    }
}

static bool fits(Arena *arena, const WebhookPlan *plan) {
    size_t added = plan->webhooks.len * (plan->input.ca_bundle_size + MANAGED_FIELDS_SIZE);
    return json_text(arena, plan_to_json(arena, plan)).len + added <= PLAN_MAX_SIZE;
}

// Tenants' webhooks that cannot be merged any further do not count, since merging the others would
// not make them fewer.
static bool has_too_many(const KeyedGroups *all, PlanDetail detail) {
    size_t count = 0;
    for (size_t i = 0; i < all->groups.len; i++)
        count += detail < PLAN_ALL_TENANTS_MERGED || all->groups.items[i].key.tenant.len == 0;
    return detail < PLAN_MERGED && count > PLAN_MAX_WEBHOOKS;
}

static bool has_tenants(const KeyedGroups *all) {
    for (size_t i = 0; i < all->groups.len; i++)
        if (all->groups.items[i].key.tenant.len > 0)
            return true;
    return false;
}

WebhookPlan plan_make(Arena *arena, const PlanInput *input) {
    WebhookPlan plan = {.input = *input};
    KeyedGroups separate = group_by_key(arena, input, &plan.holds_back);
    // The first release merged nothing. What it has registered fits, and must stay as it is.
    if (input->omits_revisions) {
        plan_webhooks(arena, &separate, PLAN_AS_WRITTEN, &plan);
        return plan;
    }
    for (PlanDetail detail = PLAN_AS_WRITTEN;; detail++) {
        if (detail == PLAN_EACH_TENANT_MERGED && !has_tenants(&separate))
            detail = PLAN_MERGED;
        KeyedGroups all =
            detail == PLAN_AS_WRITTEN ? separate : merge_groups(arena, &separate, detail);
        if (has_too_many(&all, detail))
            continue;
        plan_webhooks(arena, &all, detail, &plan);
        if (detail == PLAN_SMALLEST || fits(arena, &plan))
            return plan;
    }
}
