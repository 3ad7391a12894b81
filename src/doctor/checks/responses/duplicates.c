#include "doctor/checks/responses/duplicates.h"

#include "doctor/checks/fixes.h"
#include "doctor/evidence/namesakes.h"
#include "k8s/name_list.h"

// Configurations that were created further apart than this come from different installations.
#define SAME_INSTALLATION_SECONDS 60

static bool gets_sample_of(const DoctorEvidence *evidence, const DoctorWebhook *webhook,
                           const DoctorWebhook *owner) {
    return owner->sample.fetch.state == KUBE_FETCH_OK &&
           doctor_would_call(evidence, webhook, &owner->sample.request);
}

static bool are_duplicates(const DoctorEvidence *evidence, const DoctorWebhook *a,
                           const DoctorWebhook *b) {
    return a->kind == b->kind && a->kind != WEBHOOK_CONVERSION && doctor_same_address(a, b) &&
           !str_eq(a->configuration, b->configuration) &&
           (gets_sample_of(evidence, a, b) || gets_sample_of(evidence, b, a));
}

const DoctorWebhook *duplicate_of(const DoctorEvidence *evidence, const DoctorWebhook *webhook) {
    for (size_t i = 0; i < evidence->webhooks.len; i++)
        if (are_duplicates(evidence, webhook, &evidence->webhooks.items[i]))
            return &evidence->webhooks.items[i];
    return NULL;
}

// ---- Whether one registration makes the other needless ----

static bool lists_all(Value wide, Value narrow) {
    for (size_t i = 0; i < value_item_count(narrow); i++)
        if (!name_list_matches(wide, value_str(narrow.items[i])))
            return false;
    return true;
}

// A "*" among the resources covers no subresource.
static bool has_resource(const MatchRule *rule, Str resource) {
    return name_list_has(rule->resources, resource) || name_list_has(rule->resources, STR("*/*")) ||
           (!str_contains(resource, STR("/")) && name_list_has(rule->resources, STR("*")));
}

static bool covers_resource(MatchRules rules, const MatchRule *narrow, Str resource) {
    unsigned operations = 0;
    for (size_t i = 0; i < rules.len; i++) {
        const MatchRule *wide = &rules.items[i];
        if (lists_all(wide->groups, narrow->groups) &&
            lists_all(wide->versions, narrow->versions) && has_resource(wide, resource) &&
            (wide->scope == MATCH_SCOPE_ANY || wide->scope == narrow->scope))
            operations |= wide->operations;
    }
    return (narrow->operations & ~operations) == 0;
}

static bool selects_no_less(Value wide, Value narrow) {
    return selector_term_count(wide) == 0 || value_equal(wide, narrow);
}

// Whether `wide` is surely sent every request that `narrow` is, and is at least as strict.
static bool covers(const DoctorWebhook *wide, const DoctorWebhook *narrow) {
    const MatchCriteria *own = &narrow->criteria;
    for (size_t i = 0; i < own->rules.len; i++)
        for (size_t j = 0; j < value_item_count(own->rules.items[i].resources); j++)
            if (!covers_resource(wide->criteria.rules, &own->rules.items[i],
                                 value_str(own->rules.items[i].resources.items[j])))
                return false;
    Value conditions = value_field(wide->spec, "matchConditions");
    return selects_no_less(wide->criteria.namespace_selector, own->namespace_selector) &&
           selects_no_less(wide->criteria.object_selector, own->object_selector) &&
           (value_item_count(conditions) == 0 ||
            value_equal(conditions, value_field(narrow->spec, "matchConditions"))) &&
           (!wide->criteria.exact || own->exact);
}

static bool is_broken(const DoctorReport *report, const DoctorWebhook *webhook) {
    return doctor_call_fault(report, webhook) || (!webhook->examined && webhook->failures.len);
}

static bool can_replace(const DoctorWebhook *kept, const DoctorWebhook *dropped) {
    return covers(kept, dropped) && (kept->fails_closed || !dropped->fails_closed);
}

static int64_t creation_time(const DoctorWebhook *webhook) {
    return timestamp_seconds(value_path(webhook->parent, "metadata.creationTimestamp"));
}

// Of two that are both broken, neither is stale: their common fault comes first.
static bool is_staler(const DoctorReport *report, const DoctorWebhook *a, const DoctorWebhook *b) {
    if (is_broken(report, a) || is_broken(report, b))
        return !is_broken(report, b);
    if (can_replace(a, b) != can_replace(b, a))
        return can_replace(b, a);
    if (doctor_call_succeeded(a) != doctor_call_succeeded(b) && a->examined && b->examined)
        return doctor_call_succeeded(b);
    int64_t younger_by = creation_time(b) - creation_time(a);
    if (younger_by > SAME_INSTALLATION_SECONDS || younger_by < -SAME_INSTALLATION_SECONDS)
        return younger_by > 0;
    // Both work, so a CA that only one of them has is a leftover.
    if (str_contains(a->ca_bundle, b->ca_bundle) != str_contains(b->ca_bundle, a->ca_bundle))
        return a->ca_bundle.len > b->ca_bundle.len;
    return a > b;
}

// Why removing `stale` might do harm, or NULL.
static const char *obstacle(const DoctorReport *report, const DoctorWebhook *stale,
                            const DoctorWebhook *kept) {
    if (!covers(kept, stale))
        return "The other may not get all of its requests, so compare their rules and selectors.";
    if (!is_broken(report, stale) && !can_replace(kept, stale))
        return "Only this one fails closed, so first give the other failurePolicy: Fail.";
    bool is_sure = is_broken(report, stale)
                       ? !namesake_in_doubt(report->arena, report->evidence, stale)
                       : doctor_call_succeeded(kept) || str_eq(kept->ca_bundle, stale->ca_bundle);
    return is_sure ? NULL : "First make sure that the other works, with --twin or --dial.";
}

// The registration to keep in place of this one, or NULL. One that can replace it is preferred.
static const DoctorWebhook *successor_of(const DoctorReport *report, const DoctorWebhook *webhook) {
    const DoctorWebhook *found = NULL;
    for (size_t i = 0; i < report->evidence->webhooks.len; i++) {
        const DoctorWebhook *other = &report->evidence->webhooks.items[i];
        if (are_duplicates(report->evidence, webhook, other) && is_staler(report, webhook, other) &&
            (!found || obstacle(report, webhook, found)))
            found = other;
    }
    return found;
}

static bool is_needless(const DoctorReport *report, const DoctorWebhook *webhook) {
    const DoctorWebhook *kept = successor_of(report, webhook);
    return kept && !obstacle(report, webhook, kept);
}

// A product with revisions registers one validator for all objects, and one for those labelled with
// the revision. While both work, the overlap costs only a second call.
static bool is_meant_overlap(const DoctorReport *report, const DoctorWebhook *a,
                             const DoctorWebhook *b) {
    return a->kind == WEBHOOK_VALIDATING && !is_broken(report, a) && !is_broken(report, b) &&
           selector_matches(a->criteria.object_selector, NO_VALUE) !=
               selector_matches(b->criteria.object_selector, NO_VALUE);
}

DoctorFinding *duplicate_report(DoctorReport *report, const DoctorWebhook *webhook) {
    const DoctorWebhook *stale = webhook, *kept = successor_of(report, webhook);
    if (!kept) {
        stale = duplicate_of(report->evidence, webhook);
        kept = webhook;
        if (!stale || stale->examined || !is_staler(report, stale, kept))
            return NULL;
    }
    const DoctorWebhook *other = stale == webhook ? kept : stale;
    const DoctorSample *sample =
        gets_sample_of(report->evidence, other, webhook) ? &webhook->sample : &other->sample;
    bool is_meant = is_meant_overlap(report, stale, kept);
    DoctorFinding *finding = doctor_finding(
        report, webhook, is_meant ? SEVERITY_NOTE : SEVERITY_WARNING,
        "it is registered twice: %.*s sends it the same requests", STR_ARG(other->configuration));
    finding_evidence(
        finding, "both %.*s and %.*s send each %.*s to %.*s%.*s", STR_ARG(webhook->configuration),
        STR_ARG(other->configuration), STR_ARG(sample->description),
        STR_ARG(doctor_webhook_target(report->arena, webhook)), STR_ARG(webhook->path));
    if (is_meant)
        return finding;
    if (is_broken(report, stale))
        finding_evidence(finding, "the calls that fail are those of %.*s",
                         STR_ARG(stale->configuration));
    finding_fix(finding, "Keep the registration in %.*s, and drop the one in %.*s:",
                STR_ARG(kept->configuration), STR_ARG(stale->configuration));
    fix_remove_webhook(finding, stale, is_needless);
    const char *why_not = obstacle(report, stale, kept);
    if (why_not)
        finding_withhold(finding, "%s", why_not);
    return finding;
}
