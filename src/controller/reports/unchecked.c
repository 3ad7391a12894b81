// Says in the reports what could not be checked: kinds that cannot be listed, policies that cannot
// be audited, and sources of policies that do not load.
#include "controller/reports/internal.h"

#include "source/exclusions.h"

#include <stdlib.h>

// A failure is reported once it has lasted this long. New permissions take a moment to apply, and
// an API server takes a while to restart. One that is starting also refuses what it used to allow.
#define FIRST_REFUSAL_GRACE_MS 2000
#define LATER_REFUSAL_GRACE_MS KUBE_INFORMER_GRACE_MS
#define FAILURE_GRACE_MS 30000

// ---- Kinds ----

static void note_problem_change(Reports *reports) {
    reports->generation++;
    reports_note_all(reports);
}

void reports_check_kind(Reports *reports, AuditedKind *kind) {
    uint64_t now = controller_now(&reports->scanner);
    KubeInformerState state = kube_informer_state(kind->informer);
    Str cause = kube_informer_error(kind->informer);
    cause = cause.len ? cause : buf_str(&kind->fetch_error);
    if (cause.len == 0) {
        kind->failing_since = kind->most_listed = 0;
        kind->was_refused = false;
        if (kind->problem.len > 0 && kind->is_complete) {
            buf_clear(&kind->problem);
            background_clear_problem(reports->background, NULL, kind->name);
            note_problem_change(reports);
        }
        return;
    }
    bool is_forbidden = state == KUBE_INFORMER_FORBIDDEN;
    if (!kind->failing_since || (is_forbidden && !kind->was_refused))
        kind->failing_since = now;
    kind->was_refused |= is_forbidden;
    uint64_t grace_ms = !is_forbidden                          ? FAILURE_GRACE_MS
                        : kind->has_listed || kind->is_listing ? LATER_REFUSAL_GRACE_MS
                                                               : FIRST_REFUSAL_GRACE_MS;
    // The text of a failure may differ at each attempt, so the first one is kept.
    if (now - kind->failing_since < grace_ms ||
        (kind->problem.len > 0 && (kind->is_forbidden || !is_forbidden)))
        return;
    kind->is_forbidden = is_forbidden;
    buf_clear(&kind->problem);
    buf_printf(&kind->problem, "cannot list and watch %.*s: %.*s", STR_ARG(kind->name),
               STR_ARG(cause));
    Diag diag = {0};
    diag_set(&diag, NO_SPAN, "%.*s", STR_ARG(buf_str(&kind->problem)));
    background_set_problem(reports->background, NULL, kind->name, "NotChecked", &diag);
    note_problem_change(reports);
}

Value reports_unlisted(const Reports *reports, Arena *arena) {
    MapBuilder unlisted = {.arena = arena};
    FOR_EACH_KIND(reports, kind) {
        if (!kind->is_complete)
            map_put(&unlisted, value_string(kind->info.gvk.kind), value_null());
    }
    for (size_t i = 0; i < REPORTS_SET_COUNT; i++)
        for (size_t j = 0; j < reports->plans[i].unavailable.len; j++)
            map_put(&unlisted, value_string(reports->plans[i].unavailable.items[j]), value_null());
    return map_finish(&unlisted);
}

Str reports_unchecked_resources(const Reports *reports, Arena *arena) {
    StrVec names = {0};
    FOR_EACH_KIND(reports, kind) {
        // An outage is left out, so that it does not have every report written twice.
        if (kind->problem.len > 0 && kind->is_forbidden && kind->info.namespaced)
            (void)VEC_PUSH(arena, &names, kind->name);
    }
    str_sort(names.items, names.len);
    return str_join(arena, &names, ",");
}

// ---- Policies that do not load ----

static bool names_invalid_source(const Reports *reports, Str keys) {
    for (Str key; str_next_part(&keys, ',', &key);)
        for (ReportsSet which = 0; which < REPORTS_SET_COUNT; which++)
            if (reports_catalog(reports, which) &&
                catalog_invalid_source(reports_catalog(reports, which), key))
                return true;
    return false;
}

Value reports_unloaded(const Reports *reports, Arena *arena, Value results) {
    MapBuilder unloaded = {.arena = arena};
    for (size_t i = 0; i < value_item_count(results); i++) {
        Value id = finding_binding_id(results.items[i]);
        if (!value_exists(value_find(reports->sources, id)) &&
            names_invalid_source(reports, value_text(results.items[i], "properties.definedIn")))
            map_put(&unloaded, id, value_null());
    }
    return map_finish(&unloaded);
}

// ---- Notes ----

void reports_add_not_checked(const AuditedKind *kind, Str why, ListBuilder *out) {
    for (ReportsSet which = 0; which < REPORTS_SET_COUNT; which++) {
        const ScanTarget *target = kind->targets[which];
        BoundPolicyVec members = reports_target_members(out->arena, target);
        for (size_t i = 0; target && i < members.len; i++) {
            const Policy *policy = members.items[i].policy;
            FindingInput input = {.bound = {policy},
                                  .is_native = which == REPORTS_SET_NATIVE,
                                  .policy_name = scan_policy_name(target->shared_names, policy),
                                  .result =
                                      target->is_only_for_templates ? FINDING_SKIP : FINDING_ERROR};
            list_add(out, finding_not_checked(out->arena, input, why));
        }
    }
}

// The key sorts the notes, and leaves out repeats.
static void put_note(MapBuilder *notes, Value note) {
    Str key = str_format(notes->arena, "%.*s %.*s %.*s", STR_ARG(value_text(note, "policy")),
                         STR_ARG(value_text(note, "source")), STR_ARG(value_text(note, "message")));
    map_put(notes, value_string(key), note);
}

static void add_note(MapBuilder *notes, FindingInput input, Str why) {
    put_note(notes, finding_not_checked(notes->arena, input, why));
}

static void add_kind_notes(MapBuilder *notes, const Reports *reports) {
    ListBuilder all = {.arena = notes->arena};
    FOR_EACH_KIND(reports, kind) {
        if (kind->problem.len > 0)
            reports_add_not_checked(kind, buf_str(&kind->problem), &all);
    }
    for (size_t i = 0; i < all.len; i++)
        put_note(notes, all.items[i]);
}

static void add_plan_notes(MapBuilder *notes, const Reports *reports, ReportsSet which) {
    const ScanPlan *plan = &reports->plans[which];
    for (size_t i = 0; i < plan->skips.len; i++) {
        const ScanSkip *skip = &plan->skips.items[i];
        // A policy that only generates, deletes or changes existing objects has nothing to audit.
        if (skip->source->background && !policy_acts_at_admission(skip->source))
            continue;
        FindingInput input = {.bound = {skip->source},
                              .is_native = which == REPORTS_SET_NATIVE,
                              .policy_name = skip->policy,
                              .result = FINDING_SKIP};
        add_note(notes, input, skip->reason);
    }
    const UsherConfig *config = background_policies(reports->background)->config;
    for (size_t i = 0; i < plan->excluded_groups.len; i++) {
        Str group = plan->excluded_groups.items[i];
        add_note(notes, (FindingInput){.policy_name = STR("*"), .result = FINDING_SKIP},
                 str_format(notes->arena, "an installation excludes the API group %.*s: %s",
                            STR_ARG(group), exclusions_group_reason(config, group)));
    }
    for (size_t i = 0; i < plan->unavailable.len; i++)
        add_note(notes, (FindingInput){.policy_name = STR("*"), .result = FINDING_ERROR},
                 str_format(notes->arena, "the API %.*s does not answer",
                            STR_ARG(plan->unavailable.items[i])));
}

static void add_source_note(MapBuilder *notes, const SourceProblem *problem) {
    Arena *arena = notes->arena;
    KubeObjectRef source = problem->source;
    Str name = str_format(arena, "%.*s%s%.*s", STR_ARG(source.namespace_name),
                          source.namespace_name.len ? "/" : "", STR_ARG(source.name));
    Buf why = buf_in(arena);
    if (source.name.len > 0)
        buf_printf(&why, "%.*s %.*s does not load: ", STR_ARG(source.kind), STR_ARG(name));
    diag_render_brief(&why, &problem->diag);
    FindingInput input = {.policy_name = source.name.len == 0        ? STR("*")
                                         : source_is_adopted(source) ? name
                                                                     : source.name,
                          .result = problem->is_error ? FINDING_ERROR : FINDING_SKIP};
    add_note(notes, input, buf_str(&why));
}

static void add_source_notes(MapBuilder *notes, const Catalog *catalog) {
    for (size_t i = 0; catalog && i < catalog->problems.len; i++) {
        const SourceProblem *problem = &catalog->problems.items[i];
        if (problem->is_error || problem->diag.code == DIAG_UNSUPPORTED)
            add_source_note(notes, problem);
    }
    // The catalog has no problem for a skipped policy from a file.
    const SkippedPolicyVec *skipped = catalog ? policy_set_skipped(catalog->set) : NULL;
    for (size_t i = 0; skipped && i < skipped->len; i++) {
        const SkippedPolicy *policy = &skipped->items[i];
        FindingInput input = {.policy_name =
                                  policy_document_name(notes->arena, policy->document.value),
                              .result = FINDING_SKIP};
        if (catalog_source_key(notes->arena, catalog, policy->document).len == 0)
            add_note(notes, input, str_from(policy->cause.message));
    }
}

Value reports_notes(const Reports *reports, Arena *arena) {
    MapBuilder notes = {.arena = arena};
    for (ReportsSet which = 0; which < REPORTS_SET_COUNT; which++) {
        add_plan_notes(&notes, reports, which);
        add_source_notes(&notes, reports_catalog(reports, which));
    }
    add_kind_notes(&notes, reports);
    if (notes.len > 0)
        qsort(notes.members, notes.len, sizeof(Member), member_compare_keys);
    ListBuilder list = {.arena = arena};
    for (size_t i = 0; i < notes.len; i++)
        list_add(&list, notes.members[i].value);
    return list_finish(&list);
}
