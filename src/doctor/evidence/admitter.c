#include "doctor/evidence/admitter.h"

#include "data/build.h"
#include "doctor/evidence/webhook.h"
#include "k8s/name_list.h"

#define MATCH_MEMORY (64 * MIB)

// ---- In-tree policies ----

static Value both_selectors(Arena *arena, Value a, Value b) {
    if (selector_term_count(a) == 0 || selector_term_count(b) == 0)
        return selector_term_count(a) ? a : b;
    static const char *const operators[] = {"In", "In", "NotIn", "Exists", "DoesNotExist", ""};
    ListBuilder terms = {.arena = arena};
    const Value selectors[] = {a, b};
    for (size_t i = 0; i < COUNT_OF(selectors); i++)
        for (size_t j = 0; j < selector_term_count(selectors[i]); j++) {
            SelectorTerm term = selector_term(selectors[i], j);
            list_add(&terms, MAP_OF(arena, FIELD("key", value_string(term.key)),
                                    FIELD("operator", value_cstr(operators[term.op])),
                                    FIELD("values", value_list(term.values, term.value_count))));
        }
    return MAP_OF(arena, FIELD("matchExpressions", list_finish(&terms)));
}

static bool add_binding(Arena *arena, const DoctorEvidence *evidence, DoctorPolicy *policy,
                        Value document) {
    DoctorBinding binding = {document, object_name(document), .criteria = policy->criteria};
    if (!match_read_resources(arena, value_path(document, "spec.matchResources"), &binding.own))
        return false;
    binding.criteria.namespace_selector =
        both_selectors(arena, policy->criteria.namespace_selector, binding.own.namespace_selector);
    binding.criteria.object_selector =
        both_selectors(arena, policy->criteria.object_selector, binding.own.object_selector);
    policy->examined = policy->examined || evidence_asks_about(evidence, binding.name);
    return VEC_PUSH(arena, &policy->bindings, binding);
}

static bool read_kind(Arena *arena, const DoctorEvidence *evidence, bool mutating,
                      DoctorPolicies *out) {
    Value policies = (mutating ? evidence->mutating_policies : evidence->validating_policies).value;
    Value bindings = (mutating ? evidence->mutating_bindings : evidence->validating_bindings).value;
    MapBuilder places = {.arena = arena};
    for (size_t i = 0; i < value_item_count(policies); i++) {
        Value document = policies.items[i], spec = value_field(document, "spec");
        Str name = object_name(document);
        DoctorPolicy policy = {document,
                               name,
                               mutating,
                               .fails_closed = !str_is(value_text(spec, "failurePolicy"), "Ignore"),
                               .examined = evidence_asks_about(evidence, name),
                               .param_kind = gvk_of(value_field(spec, "paramKind"))};
        map_put(&places, value_string(name), value_int((int64_t)out->policies.len));
        if (!match_read_resources(arena, value_field(spec, "matchConstraints"), &policy.criteria) ||
            !VEC_PUSH(arena, &out->policies, policy))
            return false;
    }
    for (size_t i = 0; i < value_item_count(bindings); i++) {
        Value document = bindings.items[i];
        Value place = map_find(&places, value_string(value_text(document, "spec.policyName")));
        if (place.kind == VALUE_INT && out->policies.items
                ? !add_binding(arena, evidence, &out->policies.items[place.integer], document)
                : !VEC_PUSH(arena, &out->orphan_bindings, document))
            return false;
    }
    return true;
}

DoctorPolicies *doctor_read_policies(Arena *arena, const DoctorEvidence *evidence) {
    DoctorPolicies *out = ARENA_NEW(arena, DoctorPolicies, 1);
    return out && read_kind(arena, evidence, true, out) && read_kind(arena, evidence, false, out)
               ? out
               : NULL;
}

// ---- Checkpoints ----

DoctorAdmitterVec doctor_admitters(Arena *arena, const DoctorEvidence *evidence) {
    DoctorAdmitterVec out = {0};
    for (size_t i = 0; i < evidence->webhooks.len; i++) {
        const DoctorWebhook *webhook = &evidence->webhooks.items[i];
        if (webhook->kind != WEBHOOK_CONVERSION)
            (void)VEC_PUSH(
                arena, &out,
                ((DoctorAdmitter){webhook, .criteria = &webhook->criteria, webhook->examined}));
    }
    for (size_t i = 0; evidence->in_tree && i < evidence->in_tree->policies.len; i++) {
        const DoctorPolicy *policy = &evidence->in_tree->policies.items[i];
        for (size_t j = 0; j < policy->bindings.len; j++) {
            const DoctorBinding *binding = &policy->bindings.items[j];
            (void)VEC_PUSH(arena, &out,
                           ((DoctorAdmitter){.webhook = NULL,
                                             .policy = policy,
                                             .binding = binding,
                                             .criteria = &binding->criteria,
                                             .examined = policy->examined}));
        }
    }
    return out;
}

static bool agree_on(const DoctorWebhook *a, const DoctorWebhook *b, const char *path) {
    Value left = value_path(a->spec, path), right = value_path(b->spec, path);
    return value_exists(left) ? value_equal(left, right) : !value_exists(right);
}

bool admitters_are_siblings(const DoctorAdmitter *a, const DoctorAdmitter *b) {
    if (!a->webhook || !b->webhook)
        return a->policy == b->policy;
    return a->webhook->kind == b->webhook->kind &&
           str_eq(a->webhook->configuration, b->webhook->configuration) &&
           agree_on(a->webhook, b->webhook, "clientConfig.service") &&
           agree_on(a->webhook, b->webhook, "clientConfig.url") &&
           agree_on(a->webhook, b->webhook, "rules");
}

bool rule_covers(const MatchRule *rule, const KindInfo *kind, Str subresource,
                 unsigned operations) {
    if (!(rule->operations & operations) || !name_list_matches(rule->groups, kind->gvk.group) ||
        !name_list_matches(rule->versions, kind->gvk.version) ||
        (rule->scope != MATCH_SCOPE_ANY &&
         (rule->scope == MATCH_SCOPE_NAMESPACED) != kind->namespaced))
        return false;
    for (size_t i = 0; i < value_item_count(rule->resources); i++) {
        Str first, second;
        str_cut(value_str(rule->resources.items[i]), '/', &first, &second);
        if ((str_eq(first, kind->resource) || str_is(first, "*")) &&
            (str_eq(second, subresource) || str_is(second, "*")))
            return true;
    }
    return false;
}

bool rules_cover(MatchRules rules, const KindInfo *kind, Str subresource, unsigned operations) {
    for (size_t i = 0; i < rules.len; i++)
        if (rule_covers(&rules.items[i], kind, subresource, operations))
            return true;
    return false;
}

bool doctor_would_call(const DoctorEvidence *evidence, const DoctorWebhook *webhook,
                       const AdmissionRequest *request) {
    // Some checks call this for every pair of webhooks, and each call compiles the conditions
    // again, so the memory is freed at once.
    Arena scratch = arena_make(MATCH_MEMORY);
    ClusterView view = evidence_view(evidence);
    bool takes = webhook->kind != WEBHOOK_CONVERSION &&
                 doctor_match_webhook(&scratch, &view, webhook, request).outcome == WEBHOOK_CALLED;
    arena_free(&scratch);
    return takes;
}

bool namespace_is_system(Str name) {
    return str_has_prefix(name, STR("kube-")) || str_has_prefix(name, STR("aks-")) ||
           str_has_prefix(name, STR("openshift")) || str_has_suffix(name, STR("-system")) ||
           str_is(name, "tigera-operator") || str_is(name, "dataprotection-microsoft");
}
