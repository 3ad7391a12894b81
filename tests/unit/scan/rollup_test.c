#include "scan/rollup.h"
#include "support/test.h"

static Value object_of(Arena *arena, const char *kind, Str name, const char *owner_kind,
                       Str owner) {
    Value reference = MAP_OF(
        arena, FIELD("apiVersion", value_cstr("apps/v1")), FIELD("kind", value_cstr(owner_kind)),
        FIELD("name", value_string(owner)), FIELD("controller", value_bool(true)));
    Value metadata =
        MAP_OF(arena, FIELD("name", value_string(name)),
               FIELD("ownerReferences", owner.len ? LIST_OF(arena, reference) : NO_VALUE));
    return MAP_OF(arena, FIELD("apiVersion", value_cstr(strcmp(kind, "Pod") ? "apps/v1" : "v1")),
                  FIELD("kind", value_cstr(kind)), FIELD("metadata", metadata));
}

// The object is denied by one policy, for the validation `rule`.
static ScanResult denied(Arena *arena, Value object, size_t rule) {
    ScanResult result = {.kind = gvk_of(object),
                         .namespace_name = STR("team"),
                         .name = value_text(object, "metadata.name"),
                         .workload = workload_of(object, NULL)};
    ScanOutcome outcome = {
        .policy = STR("p"), .effect = SCAN_DENIED, .message = result.name, .rule = rule};
    assert_true(VEC_PUSH(arena, &result.outcomes, outcome));
    return result;
}

static void pods_that_fail_another_rule_than_the_template_are_a_finding_of_their_own(void **state) {
    (void)state;
    Arena *arena = test_arena();
    ScanRollup rollup = {0};
    for (size_t i = 0; i < 3; i++) {
        Value pod =
            object_of(arena, "Pod", str_format(arena, "db-%zu", i), "StatefulSet", STR("db"));
        ScanResult result = denied(arena, pod, i < 2 ? 1 : 2);
        assert_false(scan_rollup_add(&rollup, arena, pod, &result));
    }
    Value set = object_of(arena, "StatefulSet", STR("db"), "", STR(""));
    ScanResult result = denied(arena, set, 1);
    assert_true(scan_rollup_add(&rollup, arena, set, &result));
    assert_int_equal(result.outcomes.len, 2);
    const ScanOutcome *found = result.outcomes.items;
    assert_int_equal(found[0].pod_count, 2);
    assert_int_equal(found[0].objects.len, 0);
    assert_int_equal(found[1].pod_count, 1);
    expect_text("the other pod", str_join(arena, &found[1].objects, ","), "Pod/db-2");
    assert_false(scan_rollup_next_left(&rollup, &result));
    scan_rollup_free(&rollup);
}

static void a_change_stays_with_its_pod(void **state) {
    (void)state;
    Arena *arena = test_arena();
    ScanRollup rollup = {0};
    Value pod = object_of(arena, "Pod", STR("db-0"), "StatefulSet", STR("db"));
    ScanResult result = denied(arena, pod, 1);
    ScanOutcome change = {.policy = STR("m"), .effect = SCAN_WOULD_CHANGE, .is_of_mutation = true};
    assert_true(VEC_PUSH(arena, &result.outcomes, change));
    assert_true(scan_rollup_add(&rollup, arena, pod, &result));
    assert_int_equal(scan_result_effects(&result), 1u << SCAN_WOULD_CHANGE);
    assert_true(scan_rollup_next_left(&rollup, &result));
    assert_int_equal(scan_result_effects(&result), 1u << SCAN_DENIED);
    scan_rollup_free(&rollup);
}

// Checks that every pod is reported once, and returns the memory that the rollup took.
static size_t roll_up(size_t pods, size_t controllers, size_t *listed_alone) {
    ScanRollup rollup = {0};
    Arena scratch = arena_make(MIB);
    *listed_alone = 0;
    for (size_t i = 0; i < pods; i++) {
        arena_reset(&scratch);
        Value pod = object_of(&scratch, "Pod", str_format(&scratch, "pod-%zu", i), "DaemonSet",
                              str_format(&scratch, "set-%zu", i % controllers));
        ScanResult result = denied(&scratch, pod, 1);
        *listed_alone += scan_rollup_add(&rollup, &scratch, pod, &result);
    }
    size_t reported = *listed_alone, memory = rollup.arena.reserved;
    for (ScanResult result; scan_rollup_next_left(&rollup, &result);)
        reported += result.outcomes.items[0].pod_count;
    assert_int_equal(reported, pods);
    assert_false(scan_rollup_has_failed(&rollup));
    scan_rollup_free(&rollup);
    arena_free(&scratch);
    return memory;
}

static void memory_is_bounded_and_no_finding_is_lost(void **state) {
    (void)state;
    size_t alone;
    assert_int_equal(roll_up(5000, 10, &alone), roll_up(50, 10, &alone));
    roll_up(5000, 5000, &alone);
    assert_int_equal(alone, 0);
    assert_true(roll_up(40000, 40000, &alone) < 2 * SCAN_ROLLUP_MEMORY);
    assert_true(alone > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pods_that_fail_another_rule_than_the_template_are_a_finding_of_their_own),
        cmocka_unit_test(a_change_stays_with_its_pod),
        cmocka_unit_test(memory_is_bounded_and_no_finding_is_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
