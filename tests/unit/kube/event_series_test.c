#include "kube/event_series.h"

#include "base/utf8.h"
#include "support/test.h"

#define START_MS 1000000

static KubeOccurrence occurrence(size_t namespace_number, size_t number) {
    Arena *arena = test_arena();
    return (KubeOccurrence){
        .event = {.object = {.kind = STR("Pod"),
                             .namespace_name = str_format(arena, "n%zu", namespace_number),
                             .name = str_format(arena, "p%zu", number)},
                  .reason = "Denied",
                  .message = STR("no")}};
}

static void add(KubeSeriesTable *table, KubeOccurrence what, uint64_t now) {
    kube_series_add(table, &what, (KubeSeriesTime){now, (int64_t)now / 1000});
}

// Returns how many series were due.
static size_t write_due(KubeSeriesTable *table, uint64_t now, KubeSeriesOutcome outcome) {
    size_t count = 0;
    uint64_t wait;
    for (KubeSeries *series; (series = kube_series_next(table, now, &wait)); count++)
        kube_series_finish(table, series, series->history.count, outcome, now);
    return count;
}

static void test_repeats_are_written_ever_more_rarely(void **state) {
    (void)state;
    KubeSeriesTable table = {.nonce = 1};
    uint64_t end = START_MS + 10 * KUBE_SERIES_LONGEST_INTERVAL_MS;
    for (uint64_t now = START_MS; now < end; now += 100) {
        add(&table, occurrence(0, 0), now);
        write_due(&table, now, KUBE_SERIES_WRITTEN);
    }
    // At 0, 1, 3, 7, 15, 31 and 63 seconds, and then once a minute.
    assert_int_equal(table.counts.writes, 7 + 8);
    assert_int_equal(write_due(&table, end + KUBE_SERIES_LONGEST_INTERVAL_MS, KUBE_SERIES_WRITTEN),
                     1);
    assert_int_equal(table.len, 1);
    assert_int_equal(table.series[0]->written, 6000);
    assert_int_equal(kube_series_free(&table), 0);
}

static void test_a_flood_is_limited_and_counted(void **state) {
    (void)state;
    KubeSeriesTable table = {.nonce = 1};
    for (size_t i = 0; i < 100; i++)
        add(&table, occurrence(0, i), START_MS);
    assert_int_equal(table.counts.overflowed, 100 - KUBE_SERIES_MAX_NEW_IN_NAMESPACE);
    for (size_t i = 1; i <= 1000; i++)
        add(&table, occurrence(i, 0), START_MS);
    assert_int_equal(table.counts.overflowed, 1100 - KUBE_SERIES_MAX);
    assert_int_equal(write_due(&table, START_MS, KUBE_SERIES_WRITTEN), KUBE_SERIES_BURST);
    uint64_t wait;
    assert_null(kube_series_next(&table, START_MS, &wait));
    assert_int_equal(wait, KUBE_SERIES_PERIOD_MS);
    assert_int_equal(write_due(&table, START_MS + wait, KUBE_SERIES_WRITTEN), 1);

    // A series that has been written makes room.
    add(&table, occurrence(2000, 0), START_MS + wait);
    assert_int_equal(table.counts.overflowed, 1100 - KUBE_SERIES_MAX);
    assert_int_equal(kube_series_free(&table), KUBE_SERIES_MAX - KUBE_SERIES_BURST);
}

static void test_warnings_come_first(void **state) {
    (void)state;
    KubeSeriesTable table = {.nonce = 1};
    for (size_t i = 0; i < KUBE_SERIES_MAX; i++) {
        KubeOccurrence normal = occurrence(i, 1);
        normal.event.is_normal = true;
        add(&table, normal, START_MS);
    }
    assert_int_equal(table.len, KUBE_SERIES_MAX_NORMAL);
    add(&table, occurrence(0, 0), START_MS + 1);
    assert_false(kube_series_next(&table, START_MS + 1, &(uint64_t){0})->latest.event.is_normal);
    kube_series_free(&table);
}

static void test_a_write_is_given_up(void **state) {
    (void)state;
    KubeSeriesTable table = {.nonce = 1};
    add(&table, occurrence(0, 0), START_MS);
    add(&table, occurrence(0, 0), START_MS);
    size_t attempts = 0;
    for (uint64_t now = START_MS; now < START_MS + 600000; now += 1000)
        attempts += write_due(&table, now, KUBE_SERIES_RETRY);
    assert_int_equal(attempts, KUBE_SERIES_MAX_ATTEMPTS);
    assert_int_equal(table.counts.failed, 2);
    assert_int_equal(kube_series_free(&table), 0);
}

static void test_a_message_is_escaped_and_cut(void **state) {
    (void)state;
    KubeSeriesTable table = {.nonce = 1};
    Buf text = buf_in(test_arena());
    for (size_t i = 0; i < KUBE_SERIES_MAX_MESSAGE; i++)
        buf_add_cstr(&text, "é\x1b");
    KubeOccurrence hostile = occurrence(0, 0);
    hostile.event.message = buf_str(&text);
    add(&table, hostile, START_MS);
    Str kept = table.series[0]->latest.event.message;
    assert_true(kept.len <= KUBE_SERIES_MAX_MESSAGE && utf8_valid(kept));
    assert_true(str_has_prefix(kept, STR("é\\x1b")) && str_has_suffix(kept, STR("...")));
    kube_series_free(&table);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_repeats_are_written_ever_more_rarely),
        cmocka_unit_test(test_a_flood_is_limited_and_counted),
        cmocka_unit_test(test_warnings_come_first),
        cmocka_unit_test(test_a_write_is_given_up),
        cmocka_unit_test(test_a_message_is_escaped_and_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
