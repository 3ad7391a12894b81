// controller/reports/internal.h: the state that the parts of the reports controller share.
#pragma once

#include "controller/reports/fact_changes.h"
#include "controller/reports/reconciler.h"
#include "controller/reports/scan_cache.h"
#include "k8s/object.h"
#include "k8s/report_kinds.h"
#include "kube/informer.h"
#include "policy/background.h"

// A page and its parsed form take about 30 KB for each pod, and several kinds are listed at once.
#define REPORTS_PAGE_SIZE 100

typedef struct Reports Reports;

typedef enum {
    REPORTS_SET_OWN,    // the policies that usher enforces
    REPORTS_SET_NATIVE, // those that the API server enforces
    REPORTS_SET_COUNT,
} ReportsSet;

// A kind whose objects are audited.
typedef struct {
    ListLink link;
    Reports *reports;
    Arena arena;   // the strings below
    KindInfo info; // the version that is watched
    Str name;      // "deployments.apps"

    const ScanTarget *targets[REPORTS_SET_COUNT]; // at least one is set
    uint64_t fingerprint;                         // of all in the policies that decides a finding
    KubeInformer *informer;
    ScanCacheKind objects;
    bool has_listed, is_listing;
    size_t listed_count, most_listed; // by this list, and by any since the watch last worked
    bool is_complete;                 // every object of the first list has been evaluated

    uint64_t retry_at, retry_pause_ms;   // for unchecked and missed objects; 0 if there are none
    uint64_t resume_at, resume_pause_ms; // likewise for those that wait for a registry
    Buf fetch_error;                     // of the last fetch
    uint64_t failing_since;              // 0 unless the watch or the fetches fail
    Buf problem;       // why the reports say that the kind is not checked, or empty
    bool was_refused;  // by RBAC, at some time since then
    bool is_forbidden; // that is the cause of `problem`
} AuditedKind;

// One of the kinds that a report can have.
typedef struct {
    Reports *reports;
    const KindInfo *info;
    KubeInformer *informer; // NULL unless it is served; keeps a hash of each of usher's reports
} ReportKind;

typedef enum {
    REPORT_CREATE,
    REPORT_UPDATE,
    REPORT_DELETE,
    REPORT_WRITE_COUNT,
} ReportWrite;

struct Reports {
    Background *background;
    ScanCache cache;

    // plan.c
    Arena plan_arena;
    ScanPlan plans[REPORTS_SET_COUNT];
    Value policies;      // as in PolicyReportInput
    Value warn_policies; // the reports_preview_version of each background policy in warn mode
    Value sources;       // as in FindingInput
    bool has_plan;
    ListLink kinds;
    int64_t next_expiry; // of an exception, in seconds since 1970; INT64_MAX for never

    // scanner.c
    Controller scanner;
    FactChanges fact_changes;
    uint64_t next_fact_check_at, next_rescan_at;
    uint64_t busy_since; // since when objects are being evaluated again for changed facts, or 0
    bool is_ready;       // each kind is complete, or has a problem
    uint64_t evaluations;

    // fetch.c
    AuditedKind *fetching; // NULL between fetches
    KubeListPager pager;
    Arena pager_arena;

    // writer.c
    Controller writer;
    const ScanCacheNamespace *writing; // NULL between passes
    Buf report_name;
    ReportKind report_kinds[REPORT_KIND_COUNT];
    uint64_t generation;      // counts the changes of what could not be checked
    uint64_t budget_spent_at; // when the bytes that were written will have been paid for
    uint64_t writes[REPORT_WRITE_COUNT], write_failures;

    // previews.c
    ScanCacheKind previews;
    Arena swept_arena;
    MapBuilder swept_policies; // by finding_policy_id: no stored preview of these is restored
};

// NOLINTBEGIN(bugprone-macro-parentheses): `kind` is the name of a new variable
#define FOR_EACH_KIND(reports, kind)                                                               \
    for (AuditedKind *kind = reports_next_kind((reports), NULL); (kind);                           \
         (kind) = reports_next_kind((reports), (kind)))
// NOLINTEND(bugprone-macro-parentheses)

static inline AuditedKind *reports_next_kind(const Reports *reports, const AuditedKind *kind) {
    ListLink *link = kind ? kind->link.next : reports->kinds.next;
    return link == &reports->kinds ? NULL : LINKED_LIST_ITEM(link, AuditedKind, link);
}

// ---- plan.c: which kinds are watched, for which policies ----

// Plans for the current policies. If that fails, `has_plan` is false, and nothing may be evaluated
// or written until it has been called again.
void reports_plan(Reports *reports);

// Marks the objects of a kind as outdated if a policy for it has changed or an exception expired.
void reports_check_fingerprints(Reports *reports);

void reports_close_kinds(Reports *reports);

// NULL for the native policies, unless they are adopted.
const Catalog *reports_catalog(const Reports *reports, ReportsSet which);

// The policies that judge a target or its templates, some of them twice. The target may be NULL.
BoundPolicyVec reports_target_members(Arena *arena, const ScanTarget *target);

// ---- scanner.c: keeps the findings up to date ----

MUST_USE bool reports_open_scanner(Reports *reports);
void reports_wake_scanner(Reports *reports);

// ---- evaluate.c ----

// Evaluates an object whose entry is SCAN_CACHE_CURRENT, and stores its findings. It may block.
void reports_evaluate(Reports *reports, AuditedKind *kind, Value object);

// ---- fetch.c: gets the outdated objects from the API server ----

// Fetches and evaluates one page, and returns false if there was nothing to fetch. It blocks.
bool reports_fetch_page(Reports *reports);

// Gives up any fetch that is under way.
void reports_end_fetch(Reports *reports);

// ---- unchecked.c: what could not be checked ----

// Sets or clears the kind's `problem`.
void reports_check_kind(Reports *reports, AuditedKind *kind);

// Appends a finding for each policy of the kind, which says why it was not checked.
void reports_add_not_checked(const AuditedKind *kind, Str why, ListBuilder *out);

// As PolicyReportInput.notes, for the cluster's report.
Value reports_notes(const Reports *reports, Arena *arena);

// As PolicyReportInput.unlisted.
Value reports_unlisted(const Reports *reports, Arena *arena);

// The resources that the report of a namespace cannot cover, sorted and joined by commas.
Str reports_unchecked_resources(const Reports *reports, Arena *arena);

// As PolicyReportInput.unloaded, for these stored results.
Value reports_unloaded(const Reports *reports, Arena *arena, Value results);

// ---- apis.c: the report APIs, and usher's reports in them ----

// Watches the kinds of report that the cluster serves.
void reports_follow_apis(Reports *reports);
void reports_close_apis(Reports *reports);

// The kind that is written for a namespace, or for the cluster. NULL if none is served.
const ReportKind *reports_written_kind(const Reports *reports, bool is_namespaced);

// Whether there is such a kind, and the reports of it are known.
bool reports_can_write(const Reports *reports, bool is_namespaced);

// The hash of the watched report, by reports_hash. Absent if there is none.
Value reports_watched_hash(const ReportKind *kind, Str namespace_name);

// ---- object.c ----

// The object to store, with what others have added to the metadata of `stored`, which may be
// absent. Absent if there is nothing to report.
Value reports_make_object(const ReportKind *kind, Arena *arena, Str namespace_name,
                          const PolicyReport *report, Value stored);

// A hash of all that usher decides in a report, except for the times. 0 if it is absent.
uint64_t reports_hash(Value report);

// ---- writer.c ----

MUST_USE bool reports_open_writer(Reports *reports);

// Each of these says that a report may be out of date.
void reports_note_change(void *reports, ScanCacheNamespace *space);
void reports_note_namespace(Reports *reports, Str name);
void reports_note_all(Reports *reports);

// ---- previews.c ----

// Takes the previews from a report that an earlier process wrote.
void reports_restore_previews(Reports *reports, Arena *arena, Value report);

// A hash of what the policy does. A preview counts only for the version that made it.
uint64_t reports_preview_version(const Policy *policy);

// Drops the previews of the policies that have changed, or are no longer in warn mode.
void reports_prune_previews(Reports *reports);
