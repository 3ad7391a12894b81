// Chooses the report API, and watches this installation's reports. The watch keeps only a hash of
// each, which is enough to tell that a report has been edited or deleted.
#include "controller/reports/internal.h"

// A report may be most of a megabyte.
#define PAGE_SIZE 8

// Only one API is written, because a dashboard that reads both would show every result twice.
const ReportKind *reports_written_kind(const Reports *reports, bool is_namespaced) {
    for (size_t i = 0; i < REPORT_KIND_COUNT; i++)
        if (reports->report_kinds[i].informer && report_kinds[i].namespaced == is_namespaced)
            return &reports->report_kinds[i];
    return NULL;
}

bool reports_can_write(const Reports *reports, bool is_namespaced) {
    const ReportKind *kind = reports_written_kind(reports, is_namespaced);
    return kind && kube_informer_store(kind->informer);
}

Value reports_watched_hash(const ReportKind *kind, Str namespace_name) {
    const KubeStore *store = kind->informer ? kube_informer_store(kind->informer) : NULL;
    Str name = buf_str(&kind->reports->report_name);
    return store ? value_field(kube_store_get(store, namespace_name, name), "hash") : NO_VALUE;
}

static Value keep_hash(void *data, Arena *scratch, Value report) {
    const ReportKind *kind = data;
    if (!kube_informer_store(kind->informer) &&
        kind == reports_written_kind(kind->reports, kind->info->namespaced))
        reports_restore_previews(kind->reports, scratch, report);
    // Every stored report has its namespace in the cache, so that it is not overlooked.
    if (!scan_cache_namespace(&kind->reports->cache, object_namespace(report)))
        scratch->exhausted = true;
    Value metadata = MAP_OF(scratch, FIELD("name", value_string(object_name(report))),
                            FIELD("namespace", value_string(object_namespace(report))));
    return MAP_OF(scratch, FIELD("metadata", metadata),
                  FIELD("hash", value_int((int64_t)reports_hash(report))));
}

static void note_problem(Reports *reports, bool is_namespaced) {
    const ReportKind *kind = reports_written_kind(reports, is_namespaced);
    const KindInfo *choices = &report_kinds[is_namespaced ? 0 : REPORT_API_COUNT];
    Str subject = is_namespaced ? STR("reports") : STR("cluster reports");
    Diag diag = {0};
    if (!kind) {
        diag_set(&diag, NO_SPAN,
                 "cannot write %.*s: the cluster has neither the CustomResourceDefinition "
                 "%.*s.%.*s nor %.*s.%.*s",
                 STR_ARG(subject), STR_ARG(choices[0].resource), STR_ARG(choices[0].gvk.group),
                 STR_ARG(choices[1].resource), STR_ARG(choices[1].gvk.group));
        diag_set_fix(&diag, "install the CRDs of either API, from "
                            "github.com/kubernetes-sigs/wg-policy-prototypes or "
                            "github.com/openreports/reports-api; usher needs no restart");
    } else if (kube_informer_state(kind->informer) == KUBE_INFORMER_FORBIDDEN) {
        diag_set(&diag, NO_SPAN, "cannot write %.*s: usher may not watch them", STR_ARG(subject));
        diag_set_fix(&diag,
                     "grant usher the RBAC rule {apiGroups: [\"%.*s\"], resources: [\"%.*s\"], "
                     "verbs: [get, list, watch, create, update, delete]} in the whole cluster",
                     STR_ARG(kind->info->gvk.group), STR_ARG(kind->info->resource));
    }
    if (diag.message[0])
        background_set_problem(reports->background, NULL, subject, "CannotWriteReports", &diag);
    else
        background_clear_problem(reports->background, NULL, subject);
}

static void on_report_change(void *data, Str key) {
    const ReportKind *kind = data;
    Str namespace_name, name;
    if (key.len > 0) {
        reports_note_namespace(
            kind->reports, str_cut(key, '/', &namespace_name, &name) ? namespace_name : STR(""));
        return;
    }
    note_problem(kind->reports, kind->info->namespaced);
    reports_note_all(kind->reports);
}

// An aggregated API that does not answer is still the one to write to, once it is back.
static bool is_installed(const KubeDiscovery *discovery, Arena *arena, Gvk kind) {
    return kube_discovery_kind(discovery, kind) ||
           str_vec_has(&discovery->unavailable, gvk_api_version(arena, kind));
}

static void stop_watching(ReportKind *kind) {
    if (kind->informer)
        kube_informer_stop(kind->informer);
    kind->informer = NULL;
}

void reports_follow_apis(Reports *reports) {
    Arena *arena = &reports->plan_arena;
    const KubeDiscovery *discovery = background_policies(reports->background)->discovery;
    KubeClient *client = kube_session_client(background_session(reports->background));
    for (size_t i = 0; i < REPORT_KIND_COUNT; i++) {
        ReportKind *kind = &reports->report_kinds[i];
        *kind = (ReportKind){reports, &report_kinds[i], kind->informer};
        if (!is_installed(discovery, arena, kind->info->gvk)) {
            stop_watching(kind);
        } else if (!kind->informer) {
            KubeInformerOptions options = {
                .gvk = kind->info->gvk,
                .field_selector =
                    str_concat(arena, STR("metadata.name="), buf_str(&reports->report_name)),
                .on_change = on_report_change,
                .transform = keep_hash,
                .data = kind,
                .page_size = PAGE_SIZE};
            kind->informer = arena->exhausted ? NULL : kube_informer_start(client, &options);
            arena->exhausted |= !kind->informer;
        }
    }
    note_problem(reports, true);
    note_problem(reports, false);
}

void reports_close_apis(Reports *reports) {
    for (size_t i = 0; i < REPORT_KIND_COUNT; i++)
        stop_watching(&reports->report_kinds[i]);
}
