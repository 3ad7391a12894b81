// A preview is an entry of the cache with one finding, named after its policy and its subject. The
// entry's version is that of the policy.
#include "controller/reports/previews.h"

#include "controller/reports/internal.h"
#include "host/log.h"

#define MAX_MEMORY (16 * MIB)

static Str name_of(Arena *arena, Value finding, Value subject) {
    Gvk kind = gvk_of(subject);
    return str_format(arena, "%.*s/%.*s/%.*s/%.*s/%.*s", STR_ARG(value_text(finding, "source")),
                      STR_ARG(value_text(finding, "policy")), STR_ARG(kind.group),
                      STR_ARG(kind.kind), STR_ARG(value_text(subject, "name")));
}

uint64_t reports_preview_version(const Policy *policy) {
    return value_hash(value_field(policy->document.value, "spec"));
}

// Absent unless the finding's policy is in warn mode.
static Value current_version(const Reports *reports, Value finding) {
    return value_find(reports->warn_policies, finding_policy_id(finding));
}

static ScanCacheEntry *set_preview(Reports *reports, Arena *arena, Value reference, Value finding,
                                   uint64_t version) {
    Str name = name_of(arena, finding, reference);
    Value subject = policy_report_subject_of(arena, reference), findings = LIST_OF(arena, finding);
    ScanCacheEntry *entry = arena->exhausted
                                ? NULL
                                : scan_cache_add(&reports->cache, &reports->previews,
                                                 value_text(reference, "namespace"), name);
    if (entry && scan_cache_set_findings(&reports->cache, entry, subject, findings, NO_VALUE)) {
        entry->version = version;
        return entry;
    }
    LOG(LOG_ERROR, "cannot report a preview, since memory has run out", log_str("name", name));
    return NULL;
}

static ScanCacheEntry *find_preview(Reports *reports, Arena *arena, Value reference,
                                    Value finding) {
    return scan_cache_find(&reports->cache, &reports->previews, value_text(reference, "namespace"),
                           name_of(arena, finding, reference));
}

void reports_note_preview(Background *background, const Policy *policy, KubeObjectRef subject,
                          Str message) {
    Reports *reports = background_state_of(background, &reports_reconciler);
    if (!reports)
        return;
    Arena scratch = arena_make(MAX_MEMORY), *arena = &scratch;
    FindingInput input = {
        .bound = {policy},
        .policy_name = scan_policy_name(reports->plans[REPORTS_SET_OWN].shared_names, policy),
        .result = FINDING_WARN,
        .message = message,
        .properties = MAP_OF(arena, FIELD("process", value_cstr(FINDING_FROM_PREVIEW)),
                             FIELD("enforced", value_cstr("false")))};
    Value finding = finding_make(arena, &input);
    Value reference =
        MAP_OF(arena, FIELD("apiVersion", value_string(subject.api_version)),
               FIELD("kind", value_string(subject.kind)),
               FIELD("namespace", value_string(subject.namespace_name)),
               FIELD("name", value_string(subject.name)), FIELD("uid", value_string(subject.uid)));
    ScanCacheEntry *earlier = find_preview(reports, arena, reference, finding);
    if (message.len > 0 && value_exists(finding))
        set_preview(reports, arena, reference, finding, reports_preview_version(policy));
    else if (earlier)
        scan_cache_remove(&reports->cache, earlier);
    arena_free(arena);
}

void reports_sweep_previews(Background *background, const Policy *policy) {
    Reports *reports = background_state_of(background, &reports_reconciler);
    if (!reports)
        return;
    Str name = scan_policy_name(reports->plans[REPORTS_SET_OWN].shared_names, policy);
    Value id = finding_id_of_policy(policy, false, name);
    map_put(&reports->swept_policies, id, value_null());
    ListLink *entries = &reports->previews.entries[SCAN_CACHE_CURRENT];
    for (ListLink *link = entries->next; link != entries;) {
        ScanCacheEntry *entry = SCAN_CACHE_ENTRY(link, in_kind);
        link = link->next;
        if (!value_same(finding_policy_id(value_at(entry->findings, 0)), id))
            continue;
        if (entry->is_seen)
            entry->is_seen = false;
        else
            scan_cache_remove(&reports->cache, entry);
    }
}

void reports_restore_previews(Reports *reports, Arena *arena, Value report) {
    Value results = value_field(report, "results");
    for (size_t i = 0; i < value_item_count(results); i++) {
        Value result = results.items[i], reference = value_at(value_field(result, "resources"), 0);
        Value version = current_version(reports, result);
        if (!finding_is_preview(result) || !value_exists(version) ||
            value_exists(map_find(&reports->swept_policies, finding_policy_id(result))) ||
            !str_eq(value_text(reference, "namespace"), object_namespace(report)) ||
            find_preview(reports, arena, reference, result))
            continue;
        ScanCacheEntry *entry = set_preview(
            reports, arena, reference, policy_report_finding_of(arena, result), version.uinteger);
        if (entry)
            entry->is_seen = false;
    }
}

void reports_prune_previews(Reports *reports) {
    ListLink *entries = &reports->previews.entries[SCAN_CACHE_CURRENT];
    for (ListLink *link = entries->next; link != entries;) {
        ScanCacheEntry *entry = SCAN_CACHE_ENTRY(link, in_kind);
        link = link->next;
        Value version = current_version(reports, value_at(entry->findings, 0));
        if (!value_exists(version) || version.uinteger != entry->version)
            scan_cache_remove(&reports->cache, entry);
    }
}
