#include "doctor/evidence/admitter.h"

#include "k8s/name_list.h"

DoctorAdmitterVec doctor_admitters(Arena *arena, const DoctorEvidence *evidence) {
    DoctorAdmitterVec out = {0};
    for (size_t i = 0; i < evidence->webhooks.len; i++) {
        const DoctorWebhook *webhook = &evidence->webhooks.items[i];
        if (webhook->kind != WEBHOOK_CONVERSION)
            (void)VEC_PUSH(
                arena, &out,
                ((DoctorAdmitter){webhook, .criteria = &webhook->criteria, webhook->examined}));
    }
    for (size_t i = 0; i < evidence->policies.len; i++) {
        const DoctorPolicy *policy = &evidence->policies.items[i];
        for (size_t j = 0; j < policy->bindings.len; j++) {
            const DoctorBinding *binding = &policy->bindings.items[j];
            (void)VEC_PUSH(arena, &out,
                           ((DoctorAdmitter){.policy = policy,
                                             .binding = binding,
                                             .criteria = &binding->criteria,
                                             .examined = policy->examined}));
        }
    }
    return out;
}

Str admitter_name(const DoctorAdmitter *admitter) {
    return admitter->webhook ? admitter->webhook->name : admitter->policy->spec.name;
}

bool admitter_mutates(const DoctorAdmitter *admitter) {
    return admitter->webhook ? admitter->webhook->kind == WEBHOOK_MUTATING
                             : admitter->policy->spec.kind == POLICY_MUTATING;
}

bool admitter_is_reinvoked(const DoctorAdmitter *admitter) {
    Value spec = admitter->webhook ? admitter->webhook->spec
                                   : value_field(admitter->policy->spec.document.value, "spec");
    return str_is(value_text(spec, "reinvocationPolicy"), "IfNeeded");
}

DoctorMatch admitter_match(Arena *arena, const DoctorEvidence *evidence,
                           const DoctorAdmitter *admitter, const AdmissionRequest *request) {
    if (admitter->webhook)
        return evidence_match(arena, evidence, admitter->webhook, request);
    DoctorWebhook own = {.kind = WEBHOOK_VALIDATING, .criteria = *admitter->criteria};
    DoctorWebhook bound = {.kind = WEBHOOK_VALIDATING, .criteria = admitter->binding->spec.match};
    DoctorMatch match = evidence_match(arena, evidence, &own, request);
    return match.outcome == WEBHOOK_CALLED ? evidence_match(arena, evidence, &bound, request)
                                           : match;
}

bool admitter_may_match(Arena *arena, const DoctorEvidence *evidence,
                        const DoctorAdmitter *admitter, const AdmissionRequest *request) {
    DoctorMatchOutcome outcome = admitter_match(arena, evidence, admitter, request).outcome;
    return outcome == WEBHOOK_CALLED || outcome == WEBHOOK_MATCH_UNKNOWN;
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

bool rules_mention(MatchRules rules, const KindInfo *kind) {
    for (size_t at = 0; at < rules.len; at++) {
        const MatchRule *rule = &rules.items[at];
        for (size_t i = 0; i < value_item_count(rule->resources); i++) {
            Str resource, subresource;
            str_cut(value_str(rule->resources.items[i]), '/', &resource, &subresource);
            if ((str_is(resource, "*") || str_eq(resource, kind->resource)) &&
                rule_covers(rule, kind, subresource, ANY_OPERATION))
                return true;
        }
    }
    return false;
}

bool webhook_matches_nothing_served(const DoctorEvidence *evidence, const DoctorWebhook *webhook) {
    if (webhook->kind == WEBHOOK_CONVERSION || evidence->discovered.state != KUBE_FETCH_OK)
        return false;
    MatchRules rules = webhook->criteria.rules;
    for (size_t i = 0; i < evidence->discovery.resources.len; i++)
        if (rules_mention(rules, &evidence->discovery.resources.items[i].info))
            return false;
    for (size_t i = 0; i < evidence->discovery.unavailable.len; i++) {
        Str group, version;
        str_cut(evidence->discovery.unavailable.items[i], '/', &group, &version);
        for (size_t j = 0; j < rules.len; j++)
            if (name_list_matches(rules.items[j].groups, group))
                return false;
    }
    return true;
}

bool webhooks_are_of_one_product(const DoctorWebhook *a, const DoctorWebhook *b) {
    return (a->kind == b->kind && str_eq(a->configuration, b->configuration)) ||
           (a->backend && a->backend == b->backend);
}

bool webhook_belongs_to_operator(const DoctorEvidence *evidence, const DoctorWebhook *own) {
    for (size_t i = 0; i < evidence->webhooks.len; i++) {
        const DoctorWebhook *other = &evidence->webhooks.items[i];
        if (!webhooks_are_of_one_product(own, other))
            continue;
        if (other->kind == WEBHOOK_CONVERSION)
            return true;
        for (size_t j = 0; j < evidence->discovery.resources.len; j++) {
            const KindInfo *kind = &evidence->discovery.resources.items[j].info;
            for (size_t k = 0; k < other->criteria.rules.len; k++)
                if (name_list_has(other->criteria.rules.items[k].groups, kind->gvk.group) &&
                    !kind_is_builtin(kind->gvk))
                    return true;
        }
    }
    return false;
}

bool namespace_is_system(Str name) {
    return str_has_prefix(name, STR("kube-")) || str_has_prefix(name, STR("aks-")) ||
           str_has_prefix(name, STR("openshift")) || str_has_suffix(name, STR("-system")) ||
           str_is(name, "tigera-operator") || str_is(name, "dataprotection-microsoft");
}
