#include "data/scalar/time_text.h"
#include "data/scalar/tzif.h"
#include "support/test.h"

// A file with no transitions and one type, a minute ahead of UTC, and then `rule`.
static Str zone_file(const char *rule) {
    static const char block[51] = {'T', 'Z', 'i', 'f', '2', [39] = 1, [43] = 1, [47] = 60};
    Buf file = buf_in(test_arena());
    buf_add(&file, (Str){block, sizeof block});
    buf_add(&file, (Str){block, sizeof block});
    buf_printf(&file, "\n%s\n", rule);
    return buf_str(&file);
}

static void follows_the_posix_rule(void **state) {
    (void)state;
    static const struct {
        const char *rule, *time;
        int minutes;
    } cases[] = {
        {"<+0545>-5:45", "2024-06-01T00:00:00Z", 345},
        {"EST5EDT,M3.2.0,M11.1.0", "2024-03-10T06:59:59Z", -300},
        {"EST5EDT,M3.2.0,M11.1.0", "2024-03-10T07:00:00Z", -240},
        {"EST5EDT,M3.2.0,M11.1.0", "2024-11-03T05:59:59Z", -240},
        {"EST5EDT,M3.2.0,M11.1.0", "2024-11-03T06:00:00Z", -300},
        {"<-02>2<-01>,M3.5.0/-1,M10.5.0/0", "2024-03-31T01:00:00Z", -60},
        {"<+1030>-10:30<+11>-11,M10.1.0,M4.1.0", "2024-01-01T00:00:00Z", 660},
        {"AAA0BBB,J60/0,J300", "2024-02-29T12:00:00Z", 0},
        {"AAA0BBB,59/0,300", "2024-02-29T12:00:00Z", 60},
        {"AAA0BBB,M13.1.0,J300", "2024-06-01T00:00:00Z", 1},
        {"", "2024-06-01T00:00:00Z", 1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t moment;
        uint32_t nanoseconds;
        int unused;
        int32_t offset;
        assert_true(
            time_text_parse_rfc3339(str_from(cases[i].time), &moment, &nanoseconds, &unused));
        assert_true(tzif_offset(zone_file(cases[i].rule), moment, &offset));
        if (offset != cases[i].minutes * 60)
            fail_msg("%s at %s: %d seconds", cases[i].rule, cases[i].time, offset);
    }
}

static void refuses_a_file_that_is_cut_short(void **state) {
    (void)state;
    Str file = zone_file("");
    int32_t offset;
    for (size_t len = 0; len < file.len - 2; len++)
        assert_false(tzif_offset(str_slice(file, 0, len), 0, &offset));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_the_posix_rule),
        cmocka_unit_test(refuses_a_file_that_is_cut_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
