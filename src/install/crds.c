#include "install/crds.h"

#include "data/build.h"
#include "k8s/minimal_crd.h"
#include "k8s/report_kinds.h"
#include "policy/dialect/status.h"
#include "source/adopted.h"

#define REPORT_GROUP "wgpolicyk8s.io"

static const CrdColumn report_columns[] = {
    {"Pass", "integer", ".summary.pass"}, {"Fail", "integer", ".summary.fail"},
    {"Warn", "integer", ".summary.warn"}, {"Error", "integer", ".summary.error"},
    {"Skip", "integer", ".summary.skip"}, {NULL},
};

static const MinimalCrd report_crds[] = {
    {STR_INIT(REPORT_GROUP), STR_INIT("PolicyReport"), STR_INIT("policyreports"), "v1alpha2",
     "polr", .is_namespaced = true, .columns = report_columns},
    {STR_INIT(REPORT_GROUP), STR_INIT("ClusterPolicyReport"), STR_INIT("clusterpolicyreports"),
     "v1alpha2", "cpolr", .columns = report_columns},
};

static bool serves_reports(const KindInfoVec *known, bool is_namespaced) {
    for (size_t i = 0; known && i < known->len; i++)
        if (report_kinds_has(known->items[i].gvk) && known->items[i].namespaced == is_namespaced)
            return true;
    return false;
}

static Gvk kind_of(const EngineKind *kind) {
    return (Gvk){.group = str_from(kind->group), .kind = str_from(kind->kind)};
}

bool crds_has_status(const EngineKind *kind) {
    return policy_status_is_written(kind_of(kind));
}

static Value engine_crd(Arena *arena, const PolicyEngine *engine, const EngineKind *kind) {
    return minimal_crd_make(arena, &(MinimalCrd){.group = str_from(kind->group),
                                                 .kind = str_from(kind->kind),
                                                 .resource = str_from(kind->resource),
                                                 .versions = kind->versions,
                                                 .short_name = kind->short_name,
                                                 .category = engine->name,
                                                 .is_namespaced = kind->is_namespaced,
                                                 .has_status = crds_has_status(kind),
                                                 .columns = policy_status_columns(kind_of(kind))});
}

Value crds_for(Arena *arena, const Installation *installation, const KindInfoVec *known) {
    ListBuilder crds = {.arena = arena};
    PolicyEngineVec engines = adopted_engines(arena, &installation->adoption);
    for (size_t i = 0; i < engines.len; i++)
        for (const EngineKind *kind = engines.items[i]->kinds; kind->group; kind++)
            if (!kind->is_never_run)
                list_add(&crds, engine_crd(arena, engines.items[i], kind));
    for (size_t i = 0; installation->writes_reports && i < COUNT_OF(report_crds); i++)
        if (!serves_reports(known, report_crds[i].is_namespaced))
            list_add(&crds, minimal_crd_make(arena, &report_crds[i]));
    return list_finish(&crds);
}
