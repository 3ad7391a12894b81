// doctor/checks/matching/namespace_selector.c: namespace-not-selected and
// aks-enforcer-excludes-namespace. Excluding namespaces is normal, so these checks mainly look at
// the namespace given with -n. Without -n they report only a selector that matches no namespace at
// all, and a user's namespace that only AKS's terms exclude. An exclusion that is plainly meant is
// only a note.
#include "doctor/checks.h"

#include "base/suggest.h"
#include "data/build.h"
#include "doctor/checks/fixes.h"
#include "doctor/evidence/existing_objects.h"
#include "doctor/samples/sample.h"

#define OPT_OUT "admissions.enforcer/disabled"

static bool selects(const DoctorAdmitter *admitter, Value namespace_object) {
    return selector_matches(admitter->criteria->namespace_selector,
                            object_labels(namespace_object));
}

static void add_term_and_labels(DoctorFinding *finding, Value selector, Value namespace_object) {
    Arena *arena = finding->report->arena;
    Value labels = object_labels(namespace_object);
    for (size_t i = 0; i < selector_term_count(selector); i++) {
        Buf term = buf_in(arena);
        selector_write_term(&term, selector_term(selector, i));
        if (!selector_term_matches(selector_term(selector, i), labels))
            finding_evidence(finding, "its namespaceSelector demands '%.*s'",
                             STR_ARG(buf_str(&term)));
    }
    Str text = selector_text(arena, selector_of_labels(arena, labels));
    finding_evidence(finding, "namespace %.*s has the labels %.*s",
                     STR_ARG(object_name(namespace_object)), STR_ARG(text));
}

// Whether the admitter's namespaceSelector needs checking. It does only if the rules cover a
// namespaced resource, since the selector does not filter cluster-scoped objects.
static bool needs_checking(DoctorReport *report, const DoctorAdmitter *admitter) {
    const DoctorEvidence *evidence = report->evidence;
    if (selector_term_count(admitter->criteria->namespace_selector) == 0)
        return false;
    for (size_t i = 0; i < evidence->discovery.resources.len; i++) {
        const KindInfo *kind = &evidence->discovery.resources.items[i].info;
        if (kind->namespaced && rules_mention(admitter->criteria->rules, kind))
            return true;
    }
    doctor_require_for(report, admitter, evidence->discovered);
    return false;
}

// Whether an ordinary object in the namespace reaches the same server or policy through this
// admitter or a sibling.
static bool sibling_matches(const DoctorAdmitterVec *all, const DoctorAdmitter *own,
                            Value namespace_object) {
    for (size_t i = 0; i < all->len; i++) {
        const DoctorAdmitter *other = &all->items[i];
        Value objects = other->criteria->object_selector;
        if (admitters_are_siblings(own, other) && selects(other, namespace_object) &&
            (selector_matches(objects, NO_VALUE) ||
             value_equal(objects, own->criteria->object_selector)))
            return true;
    }
    return false;
}

// ---- aks-enforcer-excludes-namespace ----

static Value without_enforcer_terms(Arena *arena, Value selector) {
    Value expressions = value_field(selector, "matchExpressions");
    size_t first = selector_term_count(selector) - value_item_count(expressions);
    ListBuilder kept = {.arena = arena};
    for (size_t i = 0; i < value_item_count(expressions); i++)
        if (!aks_enforcer_adds_term(selector_term(selector, first + i)))
            list_add(&kept, expressions.items[i]);
    return value_with(arena, selector, STR("matchExpressions"), list_finish(&kept));
}

static bool has_opted_out(const DoctorWebhook *webhook) {
    return str_is(value_str(object_annotation(webhook->parent, OPT_OUT)), "true") ||
           str_is(value_str(value_field(object_labels(webhook->parent), OPT_OUT)), "true");
}

// Helm charts write the same terms. Returns the evidence that AKS wrote them here, or empty.
static Str why_enforcer(DoctorReport *report, const DoctorWebhook *webhook) {
    if (str_is(doctor_field_manager(report->arena, webhook, "namespaceSelector"),
               AKS_ENFORCER_MANAGER))
        return STR("the selector was last written by " AKS_ENFORCER_MANAGER);
    if (has_opted_out(webhook))
        return STR("");
    if (evidence_cloud(report->evidence) == CLOUD_AKS)
        return STR(
            "the nodes are AKS's, whose admissions enforcer adds this term to every webhook");
    doctor_require(report, webhook, report->evidence->nodes.fetch);
    return STR("");
}

static void advise_on_enforcer(DoctorFinding *finding, const DoctorWebhook *webhook, Value rest,
                               Value excluded) {
    Arena *arena = finding->report->arena;
    const DoctorEvidence *evidence = finding->report->evidence;
    StrVec spared = {0};
    for (size_t i = 0; i < value_item_count(evidence->namespaces.value); i++) {
        Value other = evidence->namespaces.value.items[i];
        bool was_out =
            !selector_matches(webhook->criteria.namespace_selector, object_labels(other));
        if ((str_is(object_name(other), "kube-system") ||
             (was_out && namespace_is_system(object_name(other)))) &&
            selector_matches(rest, object_labels(other)) && !value_same(other, excluded))
            (void)VEC_PUSH(arena, &spared, object_name(other));
    }
    Value terms = value_field(rest, "matchExpressions");
    if (spared.len)
        terms = list_appended(arena, terms, fix_namespace_exclusion(arena, &spared));
    finding_fix(finding,
                "Turn the enforcer off for this configuration, or it puts the term back. "
                "Then remove its terms%s:",
                spared.len ? ", and leave the system's namespaces out by name" : "");
    finding->widens = true;
    finding_command(finding, "kubectl annotate % % " OPT_OUT "=true --overwrite",
                    WORDS(kubectl_resource_of(arena, webhook->parent), webhook->configuration));
    fix_patch_webhook(finding, webhook, "namespaceSelector",
                      value_with(arena, rest, STR("matchExpressions"), terms));
    SelectorTerm term = {0};
    selector_first_failure(webhook->criteria.namespace_selector, object_labels(excluded), &term);
    finding_fix(finding,
                "Or take the label %.*s off the namespace. Either way, existing Pods must "
                "be recreated.",
                STR_ARG(term.key));
}

// AKS means to exclude kube-system, so that counts only if the user names the webhook too.
static bool is_of_interest(const DoctorOptions *options, Str name) {
    if (options->namespace_name.len == 0)
        return !namespace_is_system(name);
    return str_eq(name, options->namespace_name) &&
           (options->name.len || !str_is(name, "kube-system"));
}

static void check_enforcer(DoctorReport *report, const DoctorAdmitter *admitter) {
    Arena *arena = report->arena;
    const DoctorEvidence *evidence = report->evidence;
    const DoctorWebhook *webhook = admitter->webhook;
    Value selector = admitter->criteria->namespace_selector,
          rest = without_enforcer_terms(arena, selector);
    if (!webhook || selector_term_count(rest) == selector_term_count(selector) ||
        !needs_checking(report, admitter) ||
        !doctor_require(report, webhook, evidence->namespaces.fetch))
        return;
    StrVec names = {0};
    Value excluded = NO_VALUE;
    for (size_t i = 0; i < value_item_count(evidence->namespaces.value); i++) {
        Value one = evidence->namespaces.value.items[i];
        if (!is_of_interest(&evidence->options, object_name(one)) ||
            !selector_matches(rest, object_labels(one)) ||
            sibling_matches(&report->admitters, admitter, one))
            continue;
        excluded = names.len ? excluded : one;
        (void)VEC_PUSH(arena, &names, object_name(one));
    }
    Str why = names.len ? why_enforcer(report, webhook) : STR("");
    if (why.len == 0)
        return;
    Str list = doctor_join_names(arena, &names);
    DoctorFinding *finding =
        doctor_error(report, webhook, "it is never called in %.*s, because of a term that AKS adds",
                     STR_ARG(list));
    add_term_and_labels(finding, selector, excluded);
    finding_evidence(finding, "%.*s", STR_ARG(why));
    finding_effect(finding, "requests there pass unchecked, with no warning");
    advise_on_enforcer(finding, webhook, rest, excluded);
}

const DoctorCheck check_aks_enforcer_excludes_namespace = {"aks-enforcer-excludes-namespace",
                                                           .of_admitter = check_enforcer};

// ---- namespace-not-selected ----

// Before Kubernetes labelled each namespace with its name, charts used a label "name".
static bool tests_name(SelectorTerm term) {
    return str_is(term.key, NAMESPACE_NAME_LABEL) ||
           (str_is(term.key, "name") && term.op == SELECTOR_NOT_IN);
}

static bool is_opt_in(SelectorTerm term) {
    return term.op <= SELECTOR_IN || term.op == SELECTOR_EXISTS;
}

// Two edits are allowed, and not three, since "disabled" is no typo for "enabled".
static bool is_slip_for(Str written, Str wanted) {
    Suggestion nearest = {.wrong = written};
    suggest_offer(&nearest, wanted);
    return nearest.best.len && nearest.distance <= 2;
}

// Whether one of the labels looks like a failed attempt to meet the term.
static bool was_attempted(SelectorTerm term, Value labels) {
    for (size_t i = 0; i < value_member_count(labels); i++) {
        Str key = value_str(labels.members[i].key), value = value_str(labels.members[i].value);
        if (is_slip_for(key, term.key))
            return true;
        for (size_t j = 0; str_eq(key, term.key) && j < term.value_count; j++)
            if (is_slip_for(value, value_str(term.values[j])))
                return true;
    }
    return false;
}

// The terms of a namespaceSelector that a namespace does not meet.
typedef struct {
    size_t count;
    bool excludes_name, lists_other_names;
    bool has_opt_out;   // the namespace has a label whose purpose is to exclude it
    bool was_attempted; // the namespace has a misspelt form of a label that it needs
} UnmetTerms;

static UnmetTerms unmet_terms(const DoctorAdmitter *admitter, Value labels) {
    Value selector = admitter->criteria->namespace_selector;
    UnmetTerms out = {0};
    for (size_t i = 0; i < selector_term_count(selector); i++) {
        SelectorTerm term = selector_term(selector, i);
        if (selector_term_matches(term, labels))
            continue;
        out.count++;
        if (tests_name(term))
            *(is_opt_in(term) ? &out.lists_other_names : &out.excludes_name) = true;
        else if (is_opt_in(term))
            out.was_attempted |= was_attempted(term, labels);
        else // `control-plane` also labels namespaces that were never meant to be excluded
            out.has_opt_out |= !aks_enforcer_adds_term(term);
    }
    return out;
}

// How far the admitter is from matching ordinary objects in the namespace, or 0 if it selects the
// namespace. A label on each object is more work than several on the namespace, and no label can
// change a name.
static size_t distance_from(const DoctorAdmitter *admitter, Value labels) {
    enum {
        COST_OF_OBJECT_LABELS = 100,
        COST_OF_NAME = 1000
    };
    UnmetTerms unmet = unmet_terms(admitter, labels);
    size_t distance = unmet.count;
    if (distance && !selector_matches(admitter->criteria->object_selector, NO_VALUE))
        distance += COST_OF_OBJECT_LABELS;
    return unmet.excludes_name || unmet.lists_other_names ? distance + COST_OF_NAME : distance;
}

// Istio switches a webhook off with a label that nothing has.
static bool is_switched_off(const DoctorAdmitter *admitter) {
    Value selector = admitter->criteria->namespace_selector;
    for (size_t i = 0; i < selector_term_count(selector); i++)
        if (selector_term(selector, i).value_count == 1 &&
            str_is(value_str(selector_term(selector, i).values[0]), "never-match"))
            return true;
    return false;
}

// Many products have a webhook that checks only their own settings, in their own namespace. Such a
// webhook is not expected to match the namespace given with -n.
static bool selects_only_own_namespace(const DoctorAdmitter *admitter) {
    const DoctorBackend *backend = admitter->webhook ? admitter->webhook->backend : NULL;
    Value selector = admitter->criteria->namespace_selector;
    for (size_t i = 0; backend && i < selector_term_count(selector); i++) {
        SelectorTerm term = selector_term(selector, i);
        if (str_is(term.key, NAMESPACE_NAME_LABEL) && term.op <= SELECTOR_IN &&
            term.value_count == 1 && str_eq(value_str(term.values[0]), backend->namespace_name))
            return true;
    }
    return false;
}

// Among siblings, only the one that comes closest to matching the namespace gets a finding.
static bool is_closest_sibling(const DoctorReport *report, const DoctorAdmitter *own,
                               Value labels) {
    const DoctorAdmitterVec *all = &report->admitters;
    size_t ours = distance_from(own, labels);
    for (const DoctorAdmitter *other = all->items; other < all->items + all->len; other++) {
        if (other == own || !other->examined || !admitters_are_siblings(own, other))
            continue;
        size_t theirs = distance_from(other, labels);
        if ((other->webhook &&
             doctor_find(report, other->webhook, check_aks_enforcer_excludes_namespace.id)) ||
            (theirs > 0 && !is_switched_off(other) &&
             (theirs < ours || (theirs == ours && other < own))))
            return false;
    }
    return true;
}

// The configuration, policy or binding whose selector rejects these labels.
static Value owner_of_selector(const DoctorAdmitter *admitter, Value labels) {
    if (admitter->webhook)
        return admitter->webhook->parent;
    return selector_matches(admitter->binding->spec.match.namespace_selector, labels)
               ? admitter->policy->spec.document.value
               : admitter->binding->spec.document.value;
}

// A webhook or policy that selects the namespace now, and would not with these labels; or NULL.
static const DoctorAdmitter *find_deselected(const DoctorReport *report, const DoctorAdmitter *own,
                                             Value namespace_object, Value labels) {
    for (size_t i = 0; i < report->admitters.len; i++) {
        const DoctorAdmitter *other = &report->admitters.items[i];
        if (!admitters_are_siblings(own, other) && selects(other, namespace_object) &&
            !selector_matches(other->criteria->namespace_selector, labels))
            return other;
    }
    return NULL;
}

static void advise_labels(DoctorFinding *finding, const DoctorAdmitter *admitter,
                          Value namespace_object) {
    Arena *arena = finding->report->arena;
    Value selector = admitter->criteria->namespace_selector,
          wanted = sample_labels(arena, selector);
    Value labels = object_labels(namespace_object);
    StrVec changes = {0};
    bool is_by_name = false;
    for (size_t i = 0; i < selector_term_count(selector); i++) {
        SelectorTerm term = selector_term(selector, i);
        if (selector_term_matches(term, labels))
            continue;
        Value value = value_get(wanted, term.key);
        is_by_name = is_by_name || tests_name(term);
        (void)VEC_PUSH(arena, &changes, fix_label_argument(arena, term.key, value));
        labels = value_with(arena, labels, term.key, value);
    }
    Str name = object_name(namespace_object);
    if (is_by_name || !selector_matches(selector, labels)) {
        Value document = owner_of_selector(admitter, object_labels(namespace_object));
        finding_fix(finding,
                    "No label can change that. If it is meant for %.*s, change the selector:",
                    STR_ARG(name));
        fix_kubectl(finding, "edit", document);
        return;
    }
    finding_fix(finding,
                "If it is meant for %.*s, label that namespace. Existing Pods must then be "
                "recreated:",
                STR_ARG(name));
    finding->widens = true;
    for (size_t i = 0; i < changes.len; i++) {
        Str key, value;
        if (!str_cut(changes.items[i], '=', &key, &value))
            str_take_suffix(&key, STR("-"));
        finding_command(finding, "kubectl label namespace % % --overwrite",
                        WORDS(name, changes.items[i]));
        finding_changes(finding, (DoctorChange){fix_object_key(arena, STR("label"), name, key)});
    }
    const DoctorAdmitter *other =
        find_deselected(finding->report, admitter, namespace_object, labels);
    if (other)
        finding_withhold(
            finding, "%.*s would then no longer select that namespace.",
            STR_ARG(other->webhook ? other->webhook->configuration : other->binding->spec.name));
    // Unless the user named the namespace, or somebody tried to label it, it is only an example.
    UnmetTerms unmet = unmet_terms(admitter, object_labels(namespace_object));
    if (unmet.has_opt_out ||
        (!finding->report->evidence->options.namespace_name.len && !unmet.was_attempted))
        finding_only_suggest(finding);
}

// The namespace that the selector was most likely meant to match: one that has a required label key
// with the wrong value, or else the user's default namespace.
static Value likeliest_namespace(const DoctorEvidence *evidence, Value selector) {
    for (size_t i = 0; i < value_item_count(evidence->namespaces.value); i++) {
        Value one = evidence->namespaces.value.items[i];
        for (size_t j = 0;
             !namespace_is_system(object_name(one)) && j < selector_term_count(selector); j++) {
            SelectorTerm term = selector_term(selector, j);
            if (term.op <= SELECTOR_IN && !str_is(term.key, NAMESPACE_NAME_LABEL) &&
                value_exists(value_get(object_labels(one), term.key)))
                return one;
        }
    }
    Value own = evidence_namespace(evidence, evidence->options.default_namespace);
    return value_exists(own) ? own : evidence_namespace(evidence, STR("default"));
}

static bool sibling_selects_any(const DoctorEvidence *evidence, const DoctorAdmitterVec *all,
                                const DoctorAdmitter *own) {
    for (size_t i = 0; i < all->len; i++) {
        if (!admitters_are_siblings(own, &all->items[i]))
            continue;
        for (size_t j = 0; j < value_item_count(evidence->namespaces.value); j++)
            if (selects(&all->items[i], evidence->namespaces.value.items[j]))
                return true;
    }
    return false;
}

// An operator may have a webhook for pods that a namespace's label switches on, as
// for readiness gates. The operator does its main work without it.
static bool is_optional_feature(const DoctorEvidence *evidence, const DoctorAdmitter *admitter,
                                Value subject) {
    UnmetTerms unmet = unmet_terms(admitter, object_labels(subject));
    if (!admitter->webhook || evidence->options.name.len || unmet.excludes_name ||
        unmet.lists_other_names || unmet.has_opt_out ||
        !rules_cover(admitter->criteria->rules, &POD_KIND, STR(""), ANY_OPERATION))
        return false;
    for (size_t i = 0; i < value_item_count(evidence->namespaces.value); i++)
        if (unmet_terms(admitter, object_labels(evidence->namespaces.value.items[i])).was_attempted)
            return false;
    return webhook_belongs_to_operator(evidence, admitter->webhook);
}

// Whether the webhook is optional, or a sibling selects the namespace for the pods that ask for it,
// while the namespace has no workload that could need it.
static bool is_unused_opt_in(const DoctorReport *report, const DoctorAdmitter *own, Value subject) {
    const DoctorEvidence *evidence = report->evidence;
    bool was_listed = false;
    for (size_t i = 0; i < evidence->existing.len; i++) {
        const DoctorExistingKind *workloads = evidence->existing.items[i];
        if (!str_is(workloads->kind.gvk.group, "apps"))
            continue;
        if (workloads->objects.fetch.state != KUBE_FETCH_OK ||
            value_item_count(workloads->objects.value))
            return false;
        was_listed = true;
    }
    for (size_t i = 0; was_listed && i < report->admitters.len; i++)
        if (admitters_are_siblings(own, &report->admitters.items[i]) &&
            selects(&report->admitters.items[i], subject))
            return true;
    return was_listed && is_optional_feature(evidence, own, subject);
}

// Says why the exclusion of the namespace that the user asked about is no fault, or returns NULL.
static const char *why_meant(const DoctorReport *report, const DoctorAdmitter *admitter,
                             Value subject) {
    const DoctorEvidence *evidence = report->evidence;
    const DoctorBackend *backend = admitter->webhook ? admitter->webhook->backend : NULL;
    UnmetTerms unmet = unmet_terms(admitter, object_labels(subject));
    Str name = object_name(subject);
    // A list of names of which none exists is probably misspelt.
    if (unmet.excludes_name ||
        (unmet.lists_other_names && sibling_selects_any(evidence, &report->admitters, admitter)))
        return " by name";
    if (unmet.was_attempted)
        return NULL;
    // Anybody may call a namespace "billing-system", so naming the webhook too overrules the guess.
    if (namespace_is_system(name) && (!evidence->options.name.len || str_is(name, "kube-system")))
        return ", which is a system namespace";
    if (unmet.has_opt_out && backend && str_eq(name, backend->namespace_name))
        return ", where its own pods run";
    if (str_is(name, "default") && !evidence->options.name.len &&
        is_unused_opt_in(report, admitter, subject))
        return ", which has no workloads";
    return NULL;
}

static void check_selection(DoctorReport *report, const DoctorAdmitter *admitter) {
    const DoctorEvidence *evidence = report->evidence;
    const DoctorWebhook *webhook = admitter->webhook;
    Str asked = evidence->options.namespace_name;
    bool is_named = webhook && str_eq(webhook->name, evidence->options.name);
    if (!needs_checking(report, admitter) ||
        (!is_named && (is_switched_off(admitter) || selects_only_own_namespace(admitter))) ||
        (webhook && doctor_find(report, webhook, check_aks_enforcer_excludes_namespace.id)) ||
        !doctor_require_for(report, admitter, evidence->namespaces.fetch))
        return;
    Value selector = admitter->criteria->namespace_selector;
    Value subject =
        asked.len ? evidence_namespace(evidence, asked) : likeliest_namespace(evidence, selector);
    if (!value_exists(subject) ||
        (asked.len ? sibling_matches(&report->admitters, admitter, subject)
                   : sibling_selects_any(evidence, &report->admitters, admitter)) ||
        !is_closest_sibling(report, admitter, object_labels(subject)))
        return;
    const char *meant = NULL;
    if (asked.len)
        meant = why_meant(report, admitter, subject);
    else if (is_optional_feature(evidence, admitter, subject))
        meant = ", since none has opted in";
    DoctorFinding *finding = doctor_finding_for(
        report, admitter, meant ? SEVERITY_NOTE : SEVERITY_ERROR, "its namespaceSelector %s%.*s%s",
        asked.len ? "leaves out " : "selects no namespace at all", STR_ARG(asked),
        meant ? meant : "");
    if (!admitter->webhook)
        finding_evidence(finding, "of its bindings, %.*s comes nearest",
                         STR_ARG(admitter->binding->spec.name));
    add_term_and_labels(finding, selector, subject);
    finding_effect(finding, "requests %s pass unchecked, with no warning",
                   asked.len ? "there" : "in every namespace");
    if (!meant)
        advise_labels(finding, admitter, subject);
}

const DoctorCheck check_namespace_not_selected = {"namespace-not-selected",
                                                  .of_admitter = check_selection};
