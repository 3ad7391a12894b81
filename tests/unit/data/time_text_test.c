#include "data/scalar/time_text.h"
#include "support/test.h"

#include <time.h>

static void agrees_with_the_c_library_on_the_calendar(void **state) {
    (void)state;
    for (time_t moment = -62200000000; moment < 253500000000; moment += 9876543) {
        struct tm want;
        gmtime_r(&moment, &want);
        CivilTime got = time_text_civil(moment);
        assert_int_equal(got.year, want.tm_year + 1900);
        assert_int_equal(got.month, want.tm_mon + 1);
        assert_int_equal(got.day, want.tm_mday);
        assert_int_equal(got.weekday, want.tm_wday);
        assert_int_equal(got.day_of_year, want.tm_yday);
        assert_int_equal(got.hour * 60 + got.minute, want.tm_hour * 60 + want.tm_min);
    }
}

static void reads_and_writes_times(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"0001-01-01T00:00:00Z", "0001-01-01T00:00:00Z"},
        {"2024-02-29T23:59:59.120-00:30", "2024-02-29T23:59:59.12-00:30"},
        {"2024-01-01T1:00:00,0000000019+00:00", "2024-01-01T01:00:00.000000001Z"},
        {"2024-01-01T00:00:00+24:60", "2024-01-01T00:00:00+25:00"},
        {"2024-01-01T00:00:00+25:00", ""},
        {"2023-02-29T00:00:00Z", ""},
        {"2024-00-01T00:00:00Z", ""},
        {"2024-01-01T00:00:60Z", ""},
        {"2024-01-01t00:00:00z", ""},
        {"2024-01-01T00:00:00.Z", ""},
        {"2024-01-01T00:00:00Z ", ""},
        {"2024-01-01", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Buf text = buf_in(test_arena());
        int64_t seconds;
        uint32_t nanoseconds;
        int offset;
        if (time_text_parse_rfc3339(str_from(cases[i][0]), &seconds, &nanoseconds, &offset))
            time_text_add_rfc3339(&text, seconds, nanoseconds, offset);
        expect_text(cases[i][0], buf_str(&text), cases[i][1]);
    }
}

static void reads_and_writes_durations(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"-0", "0s"},
        {"+1.5h", "1h30m0s"},
        {"1s1m", "1m1s"},
        {".0015s", "1.5ms"},
        {"1.us1ns", "1.001µs"},
        {"999ns", "999ns"},
        {"9223372036854775807ns", "2562047h47m16.854775807s"},
        {"-9223372036854775808ns", "-2562047h47m16.854775808s"},
        {"9223372036854775808ns", ""},
        {"2562047h1h", ""},
        {"99999999999999999999s", ""},
        {"1", ""},
        {"1d", ""},
        {".s", ""},
        {"-", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Buf text = buf_in(test_arena());
        int64_t nanoseconds;
        if (time_text_parse_duration(str_from(cases[i][0]), &nanoseconds))
            time_text_add_duration(&text, nanoseconds);
        expect_text(cases[i][0], buf_str(&text), cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_the_c_library_on_the_calendar),
        cmocka_unit_test(reads_and_writes_times),
        cmocka_unit_test(reads_and_writes_durations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
