#include "data/scalar/iso_duration.h"
#include "support/test.h"

#define SECOND INT64_C(1000000000)
#define HOUR (3600 * SECOND)

static void reads_every_unit(void **state) {
    (void)state;
    static const struct {
        const char *text;
        int64_t want;
    } cases[] = {
        {"P0D", 0},
        {"P30D", 720 * HOUR},
        {"P2W1D", 360 * HOUR},
        {"PT1M", 60 * SECOND},
        {"P1M", INT64_C(2629743000120000)},
        {"P1Y", 31556916 * SECOND},
        {"P1DT30H4S", 54 * HOUR + 4 * SECOND},
        {"PT0.1S", SECOND / 10},
        {"P0,5D", 12 * HOUR},
        {"PT.5H", HOUR / 2},
        {"P0.5Y", 15778458 * SECOND},
        {"PT1.0000000019999999999999999999S", SECOND + 1},
        {"-PT12H", -12 * HOUR},
        {"PT9223372036.854775806S", INT64_MAX - 1},
        {"P293Y", INT64_MAX},
        {"P200YT999999H", INT64_MAX},
        {"-P99999999999999999999999D", -INT64_MAX},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t got = 0;
        if (!iso_duration_parse(str_from(cases[i].text), &got) || got != cases[i].want)
            fail_msg("%s: got %lld", cases[i].text, (long long)got);
    }
}

static void refuses_other_text(void **state) {
    (void)state;
    static const char *const texts[] = {
        "",    "P",    "PT",    "-P",    "P1DT", "30D",     "p30d",  "P30",  "PD",   "P.D",
        "P1H", "PT1D", "P1D1Y", "P1D1D", "P-1D", "P1.2.3D", "P1e3D", " P1D", "P1D ", "PT1HT1M",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (iso_duration_parse(str_from(texts[i]), &(int64_t){0}))
            fail_msg("'%s' was taken", texts[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_every_unit),
        cmocka_unit_test(refuses_other_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
