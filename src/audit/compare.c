#include "audit/compare.h"

#include "k8s/report_kinds.h"

#define SCRATCH_MEMORY (256 * MIB)
// A report may be most of a megabyte.
#define PAGE_SIZE 100

static bool read_reports(KubeSession *session, const PolicyEngine *engine, const KindInfo *kind,
                         Comparison *comparison, Arena *scratch, Diag *diag) {
    KubeListPager pager = {
        .options = {.target = kube_target_of_kind(kind, comparison->namespace_name, STR("")),
                    .label_selector = str_from(engine->report_selector),
                    .page_size = PAGE_SIZE}};
    bool is_read = true;
    for (Value page; is_read && !pager.finished;) {
        is_read = kube_session_next_page(session, &pager, &page, diag) ||
                  diag_fail(diag, NO_SPAN, "cannot list %s's %.*s: %s", engine->title,
                            STR_ARG(kind->resource), diag->message);
        for (size_t i = 0; is_read && i < value_item_count(page); i++) {
            arena_reset(scratch);
            comparison_add_report(comparison, scratch, engine, page.items[i]);
            is_read = !scratch->exhausted || diag_no_memory(diag);
        }
    }
    kube_list_pager_reset(&pager);
    return is_read;
}

static bool read_all_reports(const FactCluster *cluster, const PolicyEngine *engine,
                             Comparison *comparison, Arena *scratch, Diag *diag) {
    for (size_t i = 0; engine->report_selector && i < cluster->discovery.resources.len; i++) {
        const KubeResource *served = &cluster->discovery.resources.items[i];
        if (served->preferred && report_kinds_has(served->info.gvk) &&
            (served->info.namespaced || comparison->namespace_name.len == 0) &&
            !read_reports(cluster->session, engine, &served->info, comparison, scratch, diag))
            return false;
    }
    return true;
}

bool audit_compare_read(const FactCluster *cluster, const Adoption *adoption,
                        const AdoptedObjects *adopted, Comparison *comparison, Diag *diag) {
    PolicyEngineVec engines = adopted_engines(comparison->arena, adoption);
    if (engines.len == 0) {
        diag_set_fix(diag, "add --adopt with the engine's name");
        return diag_fail(diag, NO_SPAN, "--compare needs an adopted engine");
    }
    Arena scratch = arena_make(SCRATCH_MEMORY);
    for (size_t i = 0; i < value_item_count(adopted->objects); i++)
        comparison_add_status(comparison, &scratch, adopted->objects.items[i]);
    bool is_read = !scratch.exhausted || diag_no_memory(diag);
    for (size_t i = 0; is_read && i < engines.len; i++)
        is_read = read_all_reports(cluster, engines.items[i], comparison, &scratch, diag);
    arena_free(&scratch);
    return is_read && (!comparison->arena->exhausted || diag_no_memory(diag));
}
