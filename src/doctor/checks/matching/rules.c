// doctor/checks/matching/rules.c: rule-matches-nothing and subresource-not-covered. The API server
// accepts any rule without a warning, whether or not a request can ever match it.
#include "doctor/checks.h"

#include "base/suggest.h"
#include "data/build.h"
#include "data/json.h"
#include "doctor/checks/fixes.h"
#include "doctor/samples/variants.h"
#include "k8s/name_list.h"

// A policy has the same rules under each of its bindings, so only the first binding is checked.
static bool is_first_of_its_rules(const DoctorAdmitter *admitter) {
    return admitter->webhook || admitter->binding == admitter->policy->bindings.items;
}

// Whether the resource is covered by the admitter's own rules, or by another webhook in the same
// configuration.
static bool is_covered_nearby(const DoctorAdmitterVec *all, const DoctorAdmitter *own,
                              const KindInfo *kind, Str subresource, unsigned operations) {
    for (size_t i = 0; own->webhook && i < all->len; i++) {
        const DoctorWebhook *other = all->items[i].webhook;
        if (other && other->kind == own->webhook->kind &&
            str_eq(other->configuration, own->webhook->configuration) &&
            rules_cover(other->criteria.rules, kind, subresource, operations))
            return true;
    }
    return rules_cover(own->criteria->rules, kind, subresource, operations);
}

// ---- rule-matches-nothing ----

// One resource of one rule. Rules list several groups and versions to suit several clusters, so it
// is enough that one combination is served.
typedef struct {
    const MatchRule *rule;
    size_t rule_index, index;
    Str resource, subresource;
} RuleResource;

static bool lists(const RuleResource *entry, const KindInfo *kind) {
    return str_is(entry->resource, "*") || str_eq(entry->resource, kind->resource);
}

// Under matchPolicy: Equivalent, a rule for a version that a CRD no longer serves still matches the
// CRD's other versions.
static bool is_retired_version(const DoctorEvidence *evidence, const RuleResource *entry) {
    for (size_t i = 0; i < value_item_count(evidence->crds.value); i++) {
        Value spec = value_field(evidence->crds.value.items[i], "spec");
        Value versions = value_field(spec, "versions");
        if (!name_list_matches(entry->rule->groups, value_text(spec, "group")) ||
            !str_eq(entry->resource, value_text(spec, "names.plural")))
            continue;
        for (size_t j = 0; j < value_item_count(versions); j++)
            if (name_list_matches(entry->rule->versions, value_text(versions.items[j], "name")))
                return true;
    }
    return false;
}

static bool is_served(const DoctorEvidence *evidence, const RuleResource *entry, bool exact) {
    for (size_t i = 0; i < evidence->discovery.resources.len; i++) {
        const KindInfo *kind = &evidence->discovery.resources.items[i].info;
        if (lists(entry, kind) && name_list_matches(entry->rule->groups, kind->gvk.group) &&
            name_list_matches(entry->rule->versions, kind->gvk.version))
            return true;
    }
    return !exact && is_retired_version(evidence, entry);
}

static Str unavailable_group(const DoctorEvidence *evidence, const RuleResource *entry) {
    for (size_t i = 0; i < evidence->discovery.unavailable.len; i++) {
        Str group, version;
        str_cut(evidence->discovery.unavailable.items[i], '/', &group, &version);
        if (name_list_has(entry->rule->groups, group))
            return evidence->discovery.unavailable.items[i];
    }
    return STR("");
}

// Allows only one typo, since distinct resources such as tcproutes and udproutes differ by little
// more.
static bool is_typo_for(Str written, Str real) {
    Suggestion nearest = {.wrong = written};
    suggest_offer(&nearest, real);
    return nearest.best.len && nearest.distance <= 1;
}

// Whether the rule's group is probably a mistake for the kind's group. A group with a dot is taken
// to be a real third-party group, so a built-in resource of the same name is not a near match.
static bool is_near_group(const RuleResource *entry, const KindInfo *kind) {
    Value groups = entry->rule->groups;
    bool may_lack_group = !str_is(entry->resource, "*") && kind_is_builtin(kind->gvk);
    for (size_t i = 0; i < value_item_count(groups); i++) {
        Str group, version;
        str_cut(value_str(groups.items[i]), '/', &group, &version);
        if (str_eq(group, kind->gvk.group) || is_typo_for(group, kind->gvk.group) ||
            (kind->gvk.group.len == 0 && (str_is(group, "core") || str_is(group, "v1"))) ||
            (may_lack_group && str_find_char(group, '.') == STR_NPOS))
            return true;
    }
    return false;
}

// Scores how likely it is that the rule meant this resource. 0 means that it is not a near match.
static unsigned nearness(const RuleResource *entry, const KubeResource *served) {
    const KindInfo *kind = &served->info;
    bool has_group = name_list_matches(entry->rule->groups, kind->gvk.group);
    bool has_version = name_list_matches(entry->rule->versions, kind->gvk.version);
    bool is_listed = lists(entry, kind);
    if (!has_group && !is_near_group(entry, kind))
        return 0;
    if (!is_listed && !str_eq_nocase(entry->resource, kind->gvk.kind) &&
        !is_typo_for(entry->resource, kind->resource))
        return 0;
    return 1u + served->preferred + 2u * has_version + 4u * is_listed + 8u * has_group;
}

static const KindInfo *nearest_served(const DoctorEvidence *evidence, const RuleResource *entry) {
    const KindInfo *best = NULL;
    unsigned best_score = 0;
    for (size_t i = 0; i < evidence->discovery.resources.len; i++) {
        const KubeResource *served = &evidence->discovery.resources.items[i];
        unsigned score = nearness(entry, served);
        if (score > best_score) {
            best = &served->info;
            best_score = score;
        }
    }
    return best;
}

// Returns the Pod subresource that the rule misspells, or empty. The discovery data has no
// subresources, but rules name few other than those of Pods.
static Str misspelt_pod_subresource(const RuleResource *entry) {
    static const char known[] =
        "ephemeralcontainers exec attach portforward proxy binding status resize log eviction *";
    if (!str_is(entry->resource, "pods") || !entry->subresource.len ||
        str_is_one_of(entry->subresource, known) ||
        !rule_covers(entry->rule, &POD_KIND, entry->subresource, ANY_OPERATION))
        return STR("");
    for (Str rest = str_from(known), name; str_next_part(&rest, ' ', &name);)
        if (is_typo_for(entry->subresource, name))
            return name;
    return STR("");
}

static Str describe(Arena *arena, const RuleResource *entry) {
    Str groups = json_text(arena, entry->rule->groups),
        versions = json_text(arena, entry->rule->versions);
    return str_format(arena,
                      "rule %zu matches nothing: the cluster serves no \"%.*s\" in the groups %.*s "
                      "and the versions %.*s",
                      entry->rule_index + 1,
                      STR_ARG(value_str(entry->rule->resources.items[entry->index])),
                      STR_ARG(groups), STR_ARG(versions));
}

static Value written_rules(const DoctorAdmitter *admitter) {
    return admitter->webhook ? value_field(admitter->webhook->spec, "rules")
                             : value_path(admitter->policy->spec.document.value,
                                          "spec.matchConstraints.resourceRules");
}

static void report_near(DoctorReport *report, const DoctorAdmitter *admitter,
                        const RuleResource *entry, const KindInfo *kind, Str subresource) {
    Arena *arena = report->arena;
    Str name = str_format(arena, "%.*s%s%.*s",
                          STR_ARG(str_is(entry->resource, "*") ? entry->resource : kind->resource),
                          subresource.len ? "/" : "", STR_ARG(subresource));
    Str summary = describe(arena, entry);
    DoctorFinding *finding =
        doctor_finding_for(report, admitter, SEVERITY_ERROR, "%.*s", STR_ARG(summary));
    finding_evidence(finding, "it does serve \"%.*s\" in the group \"%.*s\", version %.*s",
                     STR_ARG(name), STR_ARG(kind->gvk.group), STR_ARG(kind->gvk.version));
    finding_effect(finding, "requests for those pass unchecked, with no warning");
    finding_fix(finding, "If that is what was meant:");
    MapBuilder rule = map_builder_from(arena, value_at(written_rules(admitter), entry->rule_index));
    map_set(&rule, "apiGroups", LIST_OF(arena, value_string(kind->gvk.group)));
    if (!name_list_matches(entry->rule->versions, kind->gvk.version))
        map_set(&rule, "apiVersions", LIST_OF(arena, value_string(kind->gvk.version)));
    map_set(&rule, "resources", LIST_OF(arena, value_string(name)));
    // The fix appends a new rule. That keeps the rule's other resources, and the indexes that other
    // fixes use, unchanged.
    fix_set_in_rules(finding, admitter, STR("/-"), map_finish(&rule));
}

// The entries that match nothing, and for which no near match is served.
typedef struct {
    StrVec descriptions;
    Str likely_meant; // a built-in resource that one of them resembles, or empty
} UnservedEntries;

// No CRD can add a resource to a built-in group, so there even a distant likeness means a mistake.
static void add_unserved(DoctorReport *report, const DoctorAdmitter *admitter,
                         const RuleResource *entry, UnservedEntries *out) {
    enum {
        MAX_EDITS = 3
    };
    const KubeDiscovery *discovery = &report->evidence->discovery;
    Suggestion nearest = {.wrong = entry->resource};
    for (size_t i = 0; i < discovery->resources.len; i++) {
        const KindInfo *kind = &discovery->resources.items[i].info;
        if (name_list_has(entry->rule->groups, kind->gvk.group) && kind_is_builtin(kind->gvk) &&
            !rules_mention(admitter->criteria->rules, kind))
            suggest_offer(&nearest, kind->resource);
    }
    if (nearest.best.len && nearest.distance <= MAX_EDITS)
        out->likely_meant = nearest.best;
    (void)VEC_PUSH(report->arena, &out->descriptions, describe(report->arena, entry));
}

// Whether the rule is for another version of a custom resource, in a configuration whose other
// webhooks cover both served resources of that group and groups that are not installed. Such a
// product integrates with optional projects, and two of those may share a resource's name.
static bool is_other_projects_version(const DoctorEvidence *evidence, const DoctorWebhook *own,
                                      const RuleResource *entry, const KindInfo *near) {
    if (!own || kind_is_builtin(near->gvk) || !str_eq(entry->resource, near->resource) ||
        !name_list_has(entry->rule->groups, near->gvk.group))
        return false;
    bool covers_group = false, has_optional = false;
    const DoctorWebhook *first = own - own->index;
    for (size_t i = 0; i < value_item_count(value_field(own->parent, "webhooks")); i++) {
        MatchRules rules = first[i].criteria.rules;
        bool is_unserved = webhook_matches_nothing_served(evidence, &first[i]);
        bool has_group = rules.len && name_list_has(rules.items[0].groups, near->gvk.group);
        covers_group |= has_group && !is_unserved;
        has_optional |= rules.len && !has_group && is_unserved;
    }
    return covers_group && has_optional;
}

static void check_entry(DoctorReport *report, const DoctorAdmitter *admitter,
                        const RuleResource *entry, UnservedEntries *unserved) {
    const DoctorEvidence *evidence = report->evidence;
    Str subresource = misspelt_pod_subresource(entry), group = unavailable_group(evidence, entry);
    if (!subresource.len && is_served(evidence, entry, admitter->criteria->exact))
        return;
    if (group.len) {
        doctor_require_for(report, admitter, discovery_failure(report->arena, group));
        return;
    }
    const KindInfo *near = nearest_served(evidence, entry);
    if (!near || is_other_projects_version(evidence, admitter->webhook, entry, near)) {
        add_unserved(report, admitter, entry, unserved);
        return;
    }
    // Only the CRD can tell whether the rule names one of its retired versions.
    if (!admitter->criteria->exact && str_eq(entry->resource, near->resource) &&
        !kind_is_builtin(near->gvk) && !doctor_require_for(report, admitter, evidence->crds.fetch))
        return;
    subresource = subresource.len ? subresource : entry->subresource;
    // A rule for an older cluster is harmless if any webhook in the configuration covers the
    // current version. A misspelt resource is harmless only if this webhook's own rules cover it.
    bool is_harmless =
        str_eq(entry->resource, near->resource)
            ? is_covered_nearby(&report->admitters, admitter, near, subresource,
                                entry->rule->operations)
            : rules_cover(admitter->criteria->rules, near, subresource, entry->rule->operations);
    if (!is_harmless)
        report_near(report, admitter, entry, near, subresource);
}

// Whether any rule of the policy, or of the webhook's product, matches a served resource.
static bool is_beside_matching_rule(const DoctorEvidence *evidence, const DoctorAdmitter *own) {
    for (size_t i = 0; !own->webhook && i < evidence->discovery.resources.len; i++)
        if (rules_mention(own->criteria->rules, &evidence->discovery.resources.items[i].info))
            return true;
    for (size_t i = 0; own->webhook && i < evidence->webhooks.len; i++)
        if (webhooks_are_of_one_product(own->webhook, &evidence->webhooks.items[i]) &&
            !webhook_matches_nothing_served(evidence, &evidence->webhooks.items[i]))
            return true;
    return false;
}

static void report_unserved(DoctorReport *report, const DoctorAdmitter *admitter,
                            const UnservedEntries *unserved) {
    const StrVec *texts = &unserved->descriptions;
    bool is_optional =
        !unserved->likely_meant.len && is_beside_matching_rule(report->evidence, admitter);
    DoctorFinding *finding =
        is_optional ? doctor_finding_for(report, admitter, SEVERITY_NOTE,
                                         "some rules are for resources that are not installed")
                    : doctor_finding_for(report, admitter, SEVERITY_WARNING, "%.*s",
                                         STR_ARG(texts->items[0]));
    for (size_t i = is_optional ? 0 : 1; i < texts->len; i++)
        finding_evidence(finding, "%.*s", STR_ARG(texts->items[i]));
    if (unserved->likely_meant.len) {
        finding_effect(finding, "if \"%.*s\" was meant, requests for those pass unchecked",
                       STR_ARG(unserved->likely_meant));
        finding_fix(finding, "Correct the rule. This lists what is served:");
    } else {
        finding_effect(finding, "nothing gets past it today, since no such object can exist");
        if (is_optional)
            return;
        finding_fix(finding, "Install the CRD, or correct the rule. This lists what is served:");
    }
    finding_command(finding, "kubectl api-resources", NULL, 0);
}

static void check_rules(DoctorReport *report, const DoctorAdmitter *admitter) {
    if (!is_first_of_its_rules(admitter) ||
        !doctor_require_for(report, admitter, report->evidence->discovered))
        return;
    UnservedEntries unserved = {0};
    for (size_t i = 0; i < admitter->criteria->rules.len; i++) {
        RuleResource entry = {&admitter->criteria->rules.items[i], i};
        for (; entry.index < value_item_count(entry.rule->resources); entry.index++) {
            str_cut(value_str(entry.rule->resources.items[entry.index]), '/', &entry.resource,
                    &entry.subresource);
            check_entry(report, admitter, &entry, &unserved);
        }
    }
    if (unserved.descriptions.len)
        report_unserved(report, admitter, &unserved);
}

const DoctorCheck check_rule_matches_nothing = {"rule-matches-nothing", .of_admitter = check_rules};

// ---- subresource-not-covered ----

#define EPHEMERAL "ephemeralcontainers"

// Any validating webhook may check containers. A policy can be read, so it counts only if it
// mentions them.
static bool may_check_containers(Arena *arena, const DoctorAdmitter *admitter) {
    if (admitter->webhook)
        return admitter->webhook->kind == WEBHOOK_VALIDATING;
    Value spec = value_with(arena, value_field(admitter->policy->spec.document.value, "spec"),
                            STR("matchConstraints"), NO_VALUE);
    return admitter->policy->spec.kind == POLICY_VALIDATING &&
           str_contains(json_text(arena, spec), STR("ontainers"));
}

// The webhook's denial of a pod on account of its containers, or empty.
static Str denial_of_containers(Arena *arena, const DoctorWebhook *webhook) {
    const DoctorVariants *variants = webhook->variants;
    if (!variants || variants->fetch.state != KUBE_FETCH_OK)
        return STR("");
    DoctorResponse plain = variant_response(arena, webhook, variants, VARIANT_PLAIN),
                   privileged = variant_response(arena, webhook, variants, VARIANT_PRIVILEGED);
    if (plain.kind == RESPONSE_ALLOWED && privileged.kind == RESPONSE_DENIED)
        return str_concat(arena, STR("it denies a privileged container: "), privileged.text);
    if (plain.kind == RESPONSE_DENIED &&
        (str_contains(plain.text, STR("ontainer")) || str_contains(plain.text, STR("mage"))))
        return str_concat(arena, STR("it denies a plain container: "), plain.text);
    return STR("");
}

static void find_open_subresource(DoctorReport *report, const DoctorAdmitter *admitter) {
    Arena *arena = report->arena;
    if (!is_first_of_its_rules(admitter) ||
        !rules_cover(admitter->criteria->rules, &POD_KIND, STR(""), 1u << OPERATION_CREATE) ||
        is_covered_nearby(&report->admitters, admitter, &POD_KIND, STR(EPHEMERAL),
                          1u << OPERATION_UPDATE) ||
        !may_check_containers(arena, admitter))
        return;
    const DoctorWebhook *webhook = admitter->webhook;
    Str denial = webhook ? denial_of_containers(arena, webhook) : STR("");
    // An operator looks at pods only for its own labels and annotations. A webhook for pods that
    // have opted in is not there to police containers either.
    bool has_other_business = webhook && !denial.len &&
                              (!selector_matches(webhook->criteria.object_selector, NO_VALUE) ||
                               webhook_belongs_to_operator(report->evidence, webhook));
    DoctorFinding *finding =
        doctor_finding_for(report, admitter, has_other_business ? SEVERITY_NOTE : SEVERITY_WARNING,
                           "it validates pods, but not pods/" EPHEMERAL);
    if (denial.len || has_other_business)
        finding_evidence(
            finding, "%.*s",
            STR_ARG(denial.len ? denial : STR("nothing shows that it polices containers")));
    finding_evidence(finding, "no rule lists that subresource with UPDATE; \"*\" covers none");
    finding_effect(finding, "a container that kubectl debug adds to a Pod passes unchecked");
    finding_fix(finding, "If it polices containers, and reads spec.ephemeralContainers too:");
    fix_set_in_rules(finding, admitter, STR("/-"),
                     core_v1_rule(arena, "UPDATE", "pods/" EPHEMERAL));
}

const DoctorCheck check_subresource_not_covered = {"subresource-not-covered",
                                                   .of_admitter = find_open_subresource};
