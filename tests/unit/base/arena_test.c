#include "base/buf.h"
#include "support/test.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

static void the_limit_is_kept_and_failure_sticks(void **state) {
    (void)state;
    Arena arena = arena_make(64 * KIB);
    assert_non_null(ARENA_NEW(&arena, char, 60 * KIB));
    assert_false(arena.exhausted);
    assert_null(ARENA_NEW(&arena, char, 5 * KIB));
    assert_non_null(ARENA_NEW(&arena, char, 100));
    assert_true(arena.exhausted);
    assert_in_range(arena.reserved, 60 * KIB, 64 * KIB);
    arena_reset(&arena);
    assert_false(arena.exhausted);
    assert_non_null(ARENA_NEW(&arena, char, 50 * KIB));
    arena_free(&arena);
}

static void a_size_that_overflows_fails(void **state) {
    (void)state;
    Arena arena = arena_make(SIZE_MAX);
    assert_null(ARENA_RAW(&arena, uint64_t, SIZE_MAX / 4));
    assert_true(arena.exhausted);
    arena_free(&arena);
}

static void allocations_are_aligned(void **state) {
    (void)state;
    for (size_t odd = 1; odd < 40; odd++) {
        assert_non_null(ARENA_RAW(test_arena(), char, odd));
        assert_int_equal((uintptr_t)ARENA_RAW(test_arena(), max_align_t, 1) % 16, 0);
    }
}

static void growing_keeps_the_contents_and_wastes_little(void **state) {
    (void)state;
    Arena arena = arena_make(9 * MIB);
    VEC(size_t) numbers = {0};
    for (size_t i = 0; i < 1000000; i++)
        assert_true(VEC_PUSH(&arena, &numbers, i));
    for (size_t i = 0; i < numbers.len; i++)
        assert_int_equal(numbers.items[i], i);
    arena_free(&arena);
}

static void a_full_arena_loses_no_earlier_items(void **state) {
    (void)state;
    Arena arena = arena_make(1 * KIB);
    VEC(size_t) numbers = {0};
    while (VEC_PUSH(&arena, &numbers, numbers.len))
        continue;
    assert_true(arena.exhausted && numbers.len > 0);
    assert_int_equal(numbers.items[numbers.len - 1], numbers.len - 1);
    Buf text = buf_in(&arena);
    buf_add_repeat(&text, 'x', 2 * KIB);
    buf_add_char(&text, 'y');
    assert_true(text.failed);
    assert_int_equal(buf_str(&text).len, 0);
    arena_free(&arena);
}

static char order[4];

static void record(void *letter) {
    order[strlen(order)] = *(char *)letter;
}

static void cleanups_run_once_newest_first(void **state) {
    (void)state;
    Arena arena = arena_make(MIB), full = arena_make(0);
    assert_true(arena_defer(&arena, record, "a") && arena_defer(&arena, record, "b"));
    assert_false(arena_defer(&full, record, "c"));
    arena_reset(&arena);
    arena_free(&arena);
    assert_string_equal(order, "cba");
}

static void asan_sees_what_is_out_of_bounds_outgrown_or_dropped(void **state) {
    (void)state;
#ifdef __SANITIZE_ADDRESS__
    Arena arena = arena_make(MIB);
    char *first = ARENA_RAW(&arena, char, 5), *second = ARENA_RAW(&arena, char, 5);
    assert_null(__asan_region_is_poisoned(first, 5));
    assert_true(__asan_address_is_poisoned(first + 5) && __asan_address_is_poisoned(second + 5));
    char *grown = arena_grow(&arena, first, 5, 9);
    assert_null(__asan_region_is_poisoned(grown, 9));
    assert_true(__asan_address_is_poisoned(first));
    arena_reset(&arena);
    assert_true(__asan_address_is_poisoned(grown));
    arena_free(&arena);
#else
    skip();
#endif
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_limit_is_kept_and_failure_sticks),
        cmocka_unit_test(a_size_that_overflows_fails),
        cmocka_unit_test(allocations_are_aligned),
        cmocka_unit_test(growing_keeps_the_contents_and_wastes_little),
        cmocka_unit_test(a_full_arena_loses_no_earlier_items),
        cmocka_unit_test(cleanups_run_once_newest_first),
        cmocka_unit_test(asan_sees_what_is_out_of_bounds_outgrown_or_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
