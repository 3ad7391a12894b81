#include "controller/registration/requirement.h"

#include "data/value_digest.h"
#include "policy/dialect/dialect.h"
#include "source/exclusions.h"
#include "source/value_set.h"
#include "source/webhook_rules.h"

#include <stdlib.h>

// A webhook may have 64 matchConditions, and one is reserved for source/exclusions.h.
#define MAX_POLICY_CONDITIONS 63
#define REVISION_DIGITS 8

Value requirement_add_terms(Arena *arena, Value terms, Value selector) {
    ValueSet all = {{.arena = arena}};
    value_set_add_all(&all, terms);
    for (size_t i = 0, count = selector_term_count(selector); i < count; i++) {
        SelectorTerm term = selector_term(selector, i);
        if (term.op == SELECTOR_UNKNOWN)
            continue;
        ValueSet values = {{.arena = arena}};
        for (size_t j = 0; j < term.value_count; j++)
            value_set_add(&values, value_string(value_str(term.values[j])));
        Value sorted = value_unless_empty(value_set_sorted(&values));
        value_set_add(&all, selector_expression(arena, term.key, term.op, sorted));
    }
    return value_unless_empty(value_set_sorted(&all));
}

Value webhook_groups_by_name(Arena *arena, const WebhookGroupVec *groups) {
    MapBuilder by_name = {.arena = arena};
    for (size_t i = 0; i < groups->len; i++)
        map_put(&by_name, value_string(groups->items[i].name), value_int((int64_t)i));
    return map_finish(&by_name);
}

// ---- The matchConditions that the API server can evaluate in usher's place ----

static bool runs_in_api_server(const Expression *expression) {
    return !cel_program_reads(expression->program, INPUT_PARAMS) &&
           !cel_program_reads(expression->program, INPUT_NAMESPACE_OBJECT) &&
           !cel_program_extension(expression->program);
}

// Whether the policy's conditions would be evaluated for every request that its webhook matches. An
// exception is tried before them, and must also excuse a request on which they would fail.
static bool webhook_matches_exactly(BoundPolicy bound, bool has_exceptions) {
    const MatchCriteria *policy = &bound.policy->match, *binding = &bound.binding->match;
    for (size_t i = 0; i < policy->rules.len; i++)
        if (value_item_count(policy->rules.items[i].names) > 0)
            return false;
    return !has_exceptions && policy->excluded.len == 0 && binding->excluded.len == 0 &&
           binding->any_resource &&
           (selector_term_count(policy->object_selector) == 0 ||
            selector_term_count(binding->object_selector) == 0);
}

// Copying a condition to the webhook must not change the outcome of a request on which it fails:
//
// - Under failurePolicy Ignore, an error skips the policy, as `false` does. Any condition is safe.
// - Under Fail, an error in a webhook's condition gives a 403. A validating policy gives a 422
//   instead, so only its infallible conditions are copied.
// - A mutating policy gives a 403 too, but only if it matches the request and none of its other
//   conditions is false. So either all of its conditions are copied, or none.
// - In warn mode the webhook ignores the error, and the warning would be lost. So the rule for a
//   validating policy holds for a mutating one too.
static Value safe_conditions(Arena *arena, BoundPolicy bound, bool has_exceptions) {
    const Policy *policy = bound.policy;
    if (!policy->type->dialect->is_in_tree)
        return NO_VALUE;
    bool takes_all = policy->kind == POLICY_MUTATING && !bound.binding->warn_only;
    ListBuilder copied = {.arena = arena};
    for (size_t i = 0; i < policy->conditions.len && copied.len < MAX_POLICY_CONDITIONS; i++) {
        const NamedExpression *condition = &policy->conditions.items[i];
        if (runs_in_api_server(&condition->expression) &&
            (takes_all || !policy->fails_closed ||
             expression_is_infallible(condition->expression.text)))
            list_add(&copied,
                     MAP_OF(arena, FIELD("name", value_string(condition->name)),
                            FIELD("expression", value_string(condition->expression.text))));
    }
    // Params are looked up before the conditions, and a missing param can deny whatever those say.
    bool is_safe =
        !policy->fails_closed || (policy->param_kind.kind.len == 0 &&
                                  (!takes_all || (copied.len == policy->conditions.len &&
                                                  webhook_matches_exactly(bound, has_exceptions))));
    return is_safe ? value_unless_empty(list_finish(&copied)) : NO_VALUE;
}

// ---- Requirements ----

// One exception may name thousands of bindings, so `known` keeps the digest of each document.
static Value digest_of(MapBuilder *known, Node document) {
    Value digest = map_find(known, policy_document_address(document));
    if (!value_exists(digest)) {
        digest = value_string(value_digest(known->arena, document.value, REVISION_DIGITS));
        map_put(known, policy_document_address(document), digest);
    }
    return digest;
}

// Only some replicas have the last good version of an invalid source. Its exceptions are left out,
// since the replicas would otherwise plan different webhooks and keep overwriting each other.
static Value exception_digests(MapBuilder *digests, const Catalog *catalog,
                               const PolicyBinding *binding) {
    ListBuilder all = {.arena = digests->arena};
    for (size_t i = 0; i < binding->exceptions.len; i++) {
        Node document = binding->exceptions.items[i]->own.document;
        Value known = map_find(digests, policy_document_address(document));
        if (value_exists(known) ||
            !catalog_invalid_source(catalog, catalog_source_key(all.arena, catalog, document)))
            list_add(&all, digest_of(digests, document));
    }
    return list_finish(&all);
}

// The exceptions count, so that a replica which has missed the removal of one finds that out.
static Str revision_of(MapBuilder *digests, BoundPolicy bound, Value exceptions) {
    const PolicyBinding *binding = bound.binding;
    ListBuilder parts = {.arena = digests->arena};
    list_add(&parts, digest_of(digests, bound.policy->document));
    if (binding->type->is_binding)
        list_add(&parts, binding->document.value);
    list_add_all(&parts, exceptions);
    return value_digest(digests->arena, list_finish(&parts), REVISION_DIGITS);
}

// `index` is into the catalog's bound policies.
static WebhookRequirement requirement_of(Arena *arena, const Catalog *catalog, size_t index,
                                         MapBuilder *digests) {
    BoundPolicy bound = catalog->bound.items[index];
    const EngineExclusions *engine = exclusions_of_engine(&catalog->config, bound.policy);
    const Policy *policy = bound.policy;
    const PolicyBinding *binding = bound.binding;
    Value exceptions = exception_digests(digests, catalog, binding);
    Value namespace_terms =
        requirement_add_terms(arena, NO_VALUE, policy->match.namespace_selector);
    // The two object selectors cannot be merged. An update matches both if its old labels match one
    // and its new labels match the other, and the merged selector would miss that update.
    Value object_terms = requirement_add_terms(arena, NO_VALUE, binding->match.object_selector);
    if (!value_exists(object_terms))
        object_terms = requirement_add_terms(arena, NO_VALUE, policy->match.object_selector);
    return (WebhookRequirement){
        .id = catalog->bound_ids.items[index],
        .policy_source = catalog_source_key(arena, catalog, policy->document),
        .binding_source = catalog_source_key(arena, catalog, binding->document),
        .revision = revision_of(digests, bound, exceptions),
        .fails_closed = bound_fails_closed(bound),
        .warn_only = binding->warn_only,
        .reinvoked = policy->reinvoked,
        .is_exact = policy->match.exact,
        .versions = webhook_rules_versions(arena, policy),
        .kinds = webhook_rules_kinds(arena, bound),
        .engine = str_from(engine ? engine->engine : ""),
        .timeout_seconds = policy->timeout_seconds,
        .rules = webhook_rules_for(arena, &catalog->config, bound),
        .namespace_terms =
            requirement_add_terms(arena, namespace_terms, binding->match.namespace_selector),
        .object_terms = object_terms,
        .match_conditions = safe_conditions(arena, bound, value_item_count(exceptions) > 0),
    };
}

// The namespace of a workload is that of its pods, but the other selectors and the conditions are
// about the pod. The API server cannot apply those, so where they spare some pods the webhook, an
// outage would block workloads that it does not concern. The webhook then fails open, which lets
// nothing through: the pods still meet their own webhook.
static WebhookRequirement template_requirement(Arena *arena, const Catalog *catalog,
                                               const PolicyBinding *binding,
                                               WebhookRequirement for_pods) {
    bool spares_pods = value_exists(for_pods.object_terms) ||
                       value_exists(for_pods.match_conditions) ||
                       catalog->config.options.object_selector.len > 0;
    return (WebhookRequirement){
        .id = str_concat(arena, for_pods.id, STR(CATALOG_TEMPLATES_SUFFIX)),
        .policy_source = for_pods.policy_source,
        .binding_source = for_pods.binding_source,
        .revision = for_pods.revision,
        .fails_closed =
            for_pods.fails_closed && binding->workloads == WORKLOADS_DENY && !spares_pods,
        .warn_only = for_pods.warn_only,
        .versions = STR("v1"),
        .engine = for_pods.engine,
        .timeout_seconds = for_pods.timeout_seconds,
        .rules = webhook_rules_for_templates(arena),
        .namespace_terms = for_pods.namespace_terms,
    };
}

WebhookRequirement requirement_copy(Arena *arena, WebhookRequirement requirement) {
    WebhookRequirement *copy = &requirement;
    Str *strings[] = {&copy->id,       &copy->policy_source, &copy->binding_source,
                      &copy->revision, &copy->versions,      &copy->engine};
    Value *lists[] = {&copy->rules, &copy->namespace_terms, &copy->object_terms,
                      &copy->match_conditions, &copy->kinds};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        *strings[i] = str_copy(arena, *strings[i]);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        *lists[i] = value_copy(arena, *lists[i]);
    return requirement;
}

const CatalogSource *requirement_invalid_source(const Catalog *catalog,
                                                const WebhookRequirement *requirement) {
    const CatalogSource *source = catalog_invalid_source(catalog, requirement->policy_source);
    return source ? source : catalog_invalid_source(catalog, requirement->binding_source);
}

Str requirement_tenant(const WebhookRequirement *requirement) {
    Str kind, rest, namespace_name = STR("");
    if (str_cut(requirement->policy_source, '/', &kind, &rest))
        str_cut(rest, '/', &namespace_name, &rest);
    return namespace_name;
}

// A binding stays registered while its policy or the binding itself is in an invalid source, and
// neither of the two has been deleted. So a typo cannot switch a policy off.
static bool stays_registered(Arena *arena, const Catalog *catalog, AdmissionPhase phase,
                             const WebhookRequirement *registered) {
    if (!requirement_invalid_source(catalog, registered))
        return false;
    CatalogDefinition found = catalog_definition(arena, catalog, phase, registered->id);
    return !(found.has_policy && found.has_binding) &&
           (found.has_policy || catalog_invalid_source(catalog, registered->policy_source)) &&
           (found.has_binding || catalog_invalid_source(catalog, registered->binding_source));
}

static int compare_ids(const void *a, const void *b) {
    return str_compare(((const WebhookRequirement *)a)->id, ((const WebhookRequirement *)b)->id);
}

void requirements_sort(WebhookRequirementVec *requirements) {
    if (requirements->len > 0)
        qsort(requirements->items, requirements->len, sizeof(WebhookRequirement), compare_ids);
}

// Of two requirements with one id, the first counts.
static void add_once(WebhookRequirementVec *all, MapBuilder *ids, WebhookRequirement requirement) {
    if (value_exists(map_find(ids, value_string(requirement.id))))
        return;
    map_put(ids, value_string(requirement.id), value_bool(true));
    (void)VEC_PUSH(ids->arena, all, requirement);
}

WebhookRequirementVec requirements_of(Arena *arena, const Catalog *catalog, AdmissionPhase phase,
                                      const WebhookGroupVec *registered) {
    WebhookRequirementVec all = {0};
    MapBuilder ids = {.arena = arena};
    for (size_t i = 0; i < registered->len; i++) {
        const WebhookRequirementVec *members = &registered->items[i].members;
        for (size_t j = 0; j < members->len; j++)
            if (stays_registered(arena, catalog, phase, &members->items[j]))
                add_once(&all, &ids, members->items[j]);
    }
    MapBuilder digests = {.arena = arena};
    for (size_t i = 0; i < catalog->bound.len; i++) {
        if (policy_kind_phase(catalog->bound.items[i].policy->kind) != phase)
            continue;
        WebhookRequirement requirement = requirement_of(arena, catalog, i, &digests);
        // What this replica last knew of a kind that it cannot list may be older than what is
        // registered, so it must not be written.
        if (value_item_count(requirement.rules) == 0 ||
            catalog_is_unread(catalog, requirement.policy_source) ||
            catalog_is_unread(catalog, requirement.binding_source))
            continue;
        add_once(&all, &ids, requirement);
        const PolicyBinding *binding = catalog->bound.items[i].binding;
        if (binding->workloads != WORKLOADS_OFF)
            add_once(&all, &ids, template_requirement(arena, catalog, binding, requirement));
    }
    requirements_sort(&all);
    return all;
}
