#include "data/scalar/cron.h"
#include "data/scalar/time_text.h"
#include "support/test.h"

// Gives the next run after `after` in RFC 3339, or "never".
static Str next_run(const char *text, const char *after) {
    CronSchedule schedule;
    Diag diag = {0};
    int64_t seconds, next;
    if (!cron_parse(str_from(text), &schedule, &diag))
        fail_msg("%s: %s", text, diag.message);
    assert_true(time_text_parse_rfc3339(str_from(after), &seconds, &(uint32_t){0}, &(int){0}));
    if (!cron_next(&schedule, seconds, &next))
        return STR("never");
    Buf out = buf_in(test_arena());
    time_text_add_rfc3339(&out, next, 0, 0);
    return buf_str(&out);
}

static void finds_the_next_run(void **state) {
    (void)state;
    // The 31st of January 2025 was a Friday.
    static const struct {
        const char *schedule, *want;
    } cases[] = {
        {"* * * * *", "2025-01-31T12:01:00Z"},
        {"0 12 * * *", "2025-02-01T12:00:00Z"},
        {" 5,50\t13-15 * * * ", "2025-01-31T13:05:00Z"},
        {"*/25 * * * *", "2025-01-31T12:25:00Z"},
        {"7/20 * * * *", "2025-01-31T12:07:00Z"},
        {"0 1-11/5 * * ?", "2025-02-01T01:00:00Z"},
        {"0 0 31 * *", "2025-03-31T00:00:00Z"},
        {"0 0 29 feb *", "2028-02-29T00:00:00Z"},
        {"0 0 * * 7", "2025-02-02T00:00:00Z"},
        {"0 0 * * 5-7", "2025-02-01T00:00:00Z"},
        {"0 0 * * Mon-Friday", "2025-02-03T00:00:00Z"},
        {"0 0 * * SUN-TUE", "2025-02-02T00:00:00Z"},
        {"0 0 20 * 2", "2025-02-04T00:00:00Z"},
        {"0 0 3 * 5", "2025-02-03T00:00:00Z"},
        {"0 0 L * *", "2025-02-28T00:00:00Z"},
        {"0 0 LW 5 *", "2025-05-30T00:00:00Z"},
        {"0 0 1W * *", "2025-02-03T00:00:00Z"},
        {"0 0 15W * *", "2025-02-14T00:00:00Z"},
        {"0 0 * * 1L", "2025-02-24T00:00:00Z"},
        {"0 0 * * 1#5", "2025-03-31T00:00:00Z"},
        {"0 0 1 1 * 2099", "2099-01-01T00:00:00Z"},
        {"30 * * * * * *", "2025-01-31T12:00:30Z"},
        {"@hourly", "2025-01-31T13:00:00Z"},
        {"@weekly", "2025-02-02T00:00:00Z"},
        {"@yearly", "2026-01-01T00:00:00Z"},
        {"0 0 30 2 *", "never"},
        {"0 0 1 1 * 2025", "never"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_text(cases[i].schedule, next_run(cases[i].schedule, "2025-01-31T12:00:00Z"),
                    cases[i].want);
    expect_text("the last year", next_run("* * * * *", "2099-12-31T23:59:00Z"), "never");
}

static void points_at_the_fault(void **state) {
    (void)state;
    static const struct {
        const char *schedule, *fault, *message;
    } cases[] = {
        {"", "", "is not a cron schedule"},
        {"* * * *", "* * * *", "is not a cron schedule"},
        {"* * * * * * * *", "* * * * * * * *", "is not a cron schedule"},
        {"@every 5m", "@every 5m", "is not a cron schedule"},
        {"CRON_TZ=UTC * * * * *", "CRON_TZ=UTC", "cannot name a time zone"},
        {"60 * * * *", "60", "for the minute"},
        {"*/0 * * * *", "*/0", "for the minute"},
        {"1,,2 * * * *", "1,,2", "for the minute"},
        {"1, * * * *", "1,", "for the minute"},
        {"0 1,22-2 * * *", "22-2", "for the hour"},
        {"0 0 0 * *", "0", "for the day of the month"},
        {"0 0 1 janu *", "janu", "for the month"},
        {"0 0 * * 8", "8", "for the day of the week"},
        {"0 0 * * 1#6", "1#6", "for the day of the week"},
        {"0 0 0 * * *", "0", "for the day of the month"},
        {"0 0 1 * * 5", "5", "for the year"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Str text = str_from(cases[i].schedule);
        Diag diag = {0};
        if (cron_parse(text, &(CronSchedule){0}, &diag))
            fail_msg("'%s' was accepted", cases[i].schedule);
        expect_contains(cases[i].schedule, str_from(diag.message), cases[i].message);
        expect_text(cases[i].schedule,
                    str_slice(text, diag.span.start, diag.span.start + diag.span.len),
                    cases[i].fault);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_the_next_run),
        cmocka_unit_test(points_at_the_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
