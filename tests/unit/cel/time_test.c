#include "support/cel.h"

#include "host/time_zones.h"

static Str find_zone(void *self, Str name) {
    (void)self;
    return time_zones_find(name);
}

static const CelHost host = {.time_zone = find_zone};

static void converts(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"duration('1d')", .refused = "invalid duration argument"},
        {"timestamp(253402300800)", .refused = "invalid timestamp argument"},
        {"duration('1' + 'd')",
         .error = "type conversion error from 'string' to 'google.protobuf.Duration'"},
        {"timestamp('0001-01-01T00:00:00' + '+00:01')", .error = "timestamp overflow"},
        {"duration('-90.5s').getMinutes()", .want = "-1", .cost = 1},
        {"timestamp('2024-12-31T23:30:00.25-01:00').getFullYear()", .want = "2025"},
        {"timestamp('2024-12-31T23:30:00.25Z').getMilliseconds('+01:00')", .want = "250"},
        {"timestamp('2024-12-31T00:00:00Z').getDayOfYear()", .want = "365"},
    };
    expect_cel_cases(cases, COUNT_OF(cases), &host);
}

static void knows_zones(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"[timestamp(0).getHours('-00:30'), timestamp(0).getHours('5:45'), "
         "timestamp(0).getHours('')]",
         .want = "[23, 5, 0]"},
        {"['00:59:59', '01:00:00'].map(t, timestamp('2021-03-28T' + t + "
         "'Z').getHours('Europe/Paris'))",
         .want = "[1, 3]"},
        {"['00:59:59', '01:00:00'].map(t, timestamp('2100-03-28T' + t + "
         "'Z').getHours('Europe/Paris'))",
         .want = "[1, 3]"},
        {"['01', '07'].map(m, timestamp('2200-' + m + "
         "'-01T00:00:00Z').getHours('Australia/Sydney'))",
         .want = "[11, 10]"},
        {"timestamp('1800-01-01T00:00:00Z').getSeconds('Europe//./Paris')", .want = "21"},
        {"timestamp(0).getHours('Mars/Olympus')", .error = "unknown time zone Mars/Olympus"},
        {"timestamp(0).getHours('../UTC')", .error = "time: invalid location name"},
        {"timestamp(0).getHours('1:x')", .error = "strconv.Atoi: parsing \"x\": invalid syntax"},
    };
    expect_cel_cases(cases, COUNT_OF(cases), &host);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(converts),
        cmocka_unit_test(knows_zones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
