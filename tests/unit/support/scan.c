#include "support/scan.h"

ScanPlan test_scan_plan(const char *documents, bool namespaced_only, Fixture *fixture) {
    static const char *const kinds[][2] = {{"v1", "ConfigMap"},
                                           {"v1", "Namespace"},
                                           {"autoscaling/v2", "HorizontalPodAutoscaler"},
                                           {"autoscaling/v1", "HorizontalPodAutoscaler"}};
    Arena *arena = test_arena();
    fixture_load(&(AdmitCase){.name = documents, .documents = documents}, fixture);
    ScanPlanInput input = {
        .set = fixture->set, .view = &fixture->view, .namespaced_only = namespaced_only};
    assert_true(VEC_PUSH(arena, &input.unavailable, STR("down.test/v1")));
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        KindInfo *info = ARENA_NEW(arena, KindInfo, 1);
        assert_true(kinds_builtin(gvk_make(str_from(kinds[i][0]), str_from(kinds[i][1])), info));
        assert_true(VEC_PUSH(arena, &input.resources, (ScanResource){info, true, true}));
    }
    ScanPlan plan;
    assert_true(scan_plan(arena, &input, &plan, &(Diag){0}));
    return plan;
}
