#include "support/cel.h"

static void orders_versions(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"['1', '9', '10', 'a', 'a.1', 'a.b', 'b'].map(p, semver('1.0.0-' + "
         "p).compareTo(semver('1.0.0-a.1')))",
         .want = "[-1, -1, -1, -1, 0, 1, 1]"},
        {"semver('1.0.0-10').isGreaterThan(semver('1.0.0-9'))", .want = "true"},
        {"semver('1.0.0').isGreaterThan(semver('1.0.0-z'))", .want = "true"},
        {"semver('1.0.0+a') == semver('1.0.0+b-c')", .want = "true"},
        {"semver('v01.002.00-rc', true) == semver('1.2.0-rc')", .want = "true"},
    };
    EXPECT_CEL(cases);
}

static void names_the_fault(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"semver('')", .error = "Version string empty"},
        {"semver('1.2')", .error = "No Major.Minor.Patch elements found"},
        {"semver('v1.2.3')", .error = "Invalid character(s) found in major number \"v1\""},
        {"semver('1.2.03')", .error = "Patch number must not contain leading zeroes \"03\""},
        {"semver('1..3')", .error = "strconv.ParseUint: parsing \"\": invalid syntax"},
        {"semver('1.2.99999999999999999999')",
         .error = "strconv.ParseUint: parsing \"99999999999999999999\": value out of range"},
        {"semver('1.2.3-a.')", .error = "Prerelease is empty"},
        {"semver('1.2.3-01')",
         .error = "Numeric PreRelease version must not contain leading zeroes \"01\""},
        {"semver('1.2.3+a_b')", .error = "Invalid character(s) found in build meta data \"a_b\""},
        {"semver('1.2-rc', true)",
         .error = "short version cannot contain PreRelease/Build meta data"},
    };
    EXPECT_CEL(cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(orders_versions),
        cmocka_unit_test(names_the_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
