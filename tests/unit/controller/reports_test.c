#include "controller/reports/fact_changes.h"
#include "controller/reports/scan_cache.h"
#include "support/test.h"

#include <stdlib.h>

// ---- Facts ----

static void a_change_affects_only_those_who_could_have_seen_it(void **state) {
    (void)state;
    static const struct {
        const char *kind, *key;            // of the change
        const char *namespace_name, *name; // of the ConfigMaps that were read
        bool is_affected;
    } cases[] = {
        {"ConfigMap", "a/x", "a", "x", true},  {"ConfigMap", "a/x", "a", "y", false},
        {"ConfigMap", "a/x", "b", "x", false}, {"ConfigMap", "a/x", "a", "", true},
        {"ConfigMap", "a/x", "b", "", false},  {"ConfigMap", "a/x", "", "", true},
        {"ConfigMap", "x", "", "x", true},     {"ConfigMap", "x", "", "y", false},
        {"ConfigMap", "", "b", "y", true},     {"Secret", "a/x", "a", "x", false},
        {"Secret", "", "", "", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        MapBuilder builder = {.arena = test_arena()};
        fact_reads_add(&builder, gvk_make(STR("v1"), STR("ConfigMap")),
                       str_from(cases[i].namespace_name), str_from(cases[i].name));
        Value reads = fact_reads_finish(&builder);
        FactChanges changes = {0};
        fact_changes_add(&changes, gvk_make(STR("v1"), str_from(cases[i].kind)),
                         str_from(cases[i].key));
        if (fact_changes_affect(&changes, reads, 0) != cases[i].is_affected)
            fail_msg("case %zu", i);
        assert_false(fact_changes_affect(&changes, reads, changes.sequence));
        fact_changes_clear(&changes);
    }
}

static void too_many_changes_count_as_one_to_the_whole_kind(void **state) {
    (void)state;
    Gvk kind = gvk_make(STR("v1"), STR("Pod"));
    MapBuilder builder = {.arena = test_arena()};
    fact_reads_add(&builder, kind, STR("other"), STR("x"));
    FactChanges changes = {0};
    for (size_t i = 0; i < 2 * (size_t)MAX_FACT_CHANGES; i++)
        fact_changes_add(&changes, kind, str_format(test_arena(), "a/%zu", i));
    assert_true(changes.sequences.len <= MAX_FACT_CHANGES + 3);
    assert_true(fact_changes_affect(&changes, fact_reads_finish(&builder), 0));
    fact_changes_clear(&changes);
}

// ---- The cache ----

static void count_change(void *count, ScanCacheNamespace *space) {
    (void)space;
    ++*(size_t *)count;
}

static ScanCacheEntry *note(ScanCache *cache, ScanCacheKind *kind, const char *name, int version,
                            size_t padding) {
    Buf text = buf_in(test_arena());
    buf_printf(&text,
               "{\"metadata\": {\"namespace\": \"a\", \"name\": \"%s\", \"resourceVersion\": "
               "\"%d\"}, \"padding\": \"",
               name, version);
    buf_add_repeat(&text, 'x', padding);
    buf_add_cstr(&text, "\"}");
    assert_true(scan_cache_note_object(cache, kind, test_json(buf_cstr(&text))));
    return scan_cache_find(cache, kind, STR("a"), str_from(name));
}

static void evaluate(ScanCache *cache, ScanCacheEntry *entry, const char *findings) {
    free(scan_cache_take_object(cache, entry));
    assert_true(
        scan_cache_set_findings(cache, entry, test_yaml("{}"), test_yaml(findings), NO_VALUE));
}

static void only_other_findings_are_a_change(void **state) {
    (void)state;
    size_t changes = 0;
    ScanCache cache = {count_change, &changes};
    ScanCacheKind kind;
    scan_cache_init(&cache);
    scan_cache_kind_init(&kind);
    evaluate(&cache, note(&cache, &kind, "x", 1, 0), "[{result: pass}]");
    assert_int_equal(note(&cache, &kind, "x", 1, 0)->state, SCAN_CACHE_CURRENT);
    evaluate(&cache, note(&cache, &kind, "x", 2, 0), "[{result: pass}]");
    assert_int_equal(changes, 1);
    evaluate(&cache, note(&cache, &kind, "x", 3, 0), "[{result: fail}]");
    assert_int_equal(changes, 2);

    scan_cache_start_sweep(&kind);
    note(&cache, &kind, "y", 4, 0);
    assert_int_equal(scan_cache_count(&kind), 2);
    scan_cache_finish_sweep(&cache, &kind);
    assert_null(scan_cache_find(&cache, &kind, STR("a"), STR("x")));
    assert_int_equal(cache.pool.count, 0);
    assert_int_equal(kind.unevaluated_count, 1);
    scan_cache_free(&cache);
}

static void an_object_that_does_not_fit_is_left_to_be_fetched(void **state) {
    (void)state;
    size_t changes = 0, size = SCAN_CACHE_MAX_HELD_BYTES * 2 / 3;
    ScanCache cache = {count_change, &changes};
    ScanCacheKind kind;
    scan_cache_init(&cache);
    scan_cache_kind_init(&kind);
    assert_int_equal(note(&cache, &kind, "x", 1, size)->state, SCAN_CACHE_HELD);
    assert_int_equal(note(&cache, &kind, "x", 2, size)->state, SCAN_CACHE_HELD);
    assert_int_equal(note(&cache, &kind, "y", 3, size)->state, SCAN_CACHE_OUTDATED);
    scan_cache_remove_kind(&cache, &kind);
    assert_int_equal(cache.held_bytes, 0);
    scan_cache_free(&cache);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_change_affects_only_those_who_could_have_seen_it),
        cmocka_unit_test(too_many_changes_count_as_one_to_the_whole_kind),
        cmocka_unit_test(only_other_findings_are_a_change),
        cmocka_unit_test(an_object_that_does_not_fit_is_left_to_be_fetched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
