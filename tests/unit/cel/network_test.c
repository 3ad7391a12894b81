#include "support/cel.h"

static void reads_addresses(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"['1:0:0:2:0:0:0:3', '1:0:2:3:4:5:6:7', '0::0', '::1.2.3.4', 'A::'].map(s, string(ip(s)))",
         .want = "[\"1:0:0:2::3\", \"1:0:2:3:4:5:6:7\", \"::\", \"::102:304\", \"a::\"]"},
        {"['1.2.3', '1.2.3.4.5', '1..2.3', '1.2.3.256', ':1', '1:', '1::2::3', "
         "'12345::'].exists(s, isIP(s))",
         .want = "false"},
        {"['1:2:3:4:5:6:7', '1:2:3:4::5:6:7:8', '1:2:3:4:5:6:7:8:9', '1:1.2.3.4', '::%'].exists(s, "
         "isIP(s))",
         .want = "false"},
        {"ip('1.2.x')", .error = "IP Address \"1.2.x\" parse error during conversion from string: "
                                 "ParseAddr(\"1.2.x\"): unexpected character (at \"x\")"},
        {"ip('fe80::1%a')", .error = "IP address \"fe80::1%a\" with zone value is not allowed"},
        {"ip.isCanonical('::ffff:102:304')",
         .error = "IPv4-mapped IPv6 address \"::ffff:102:304\" is not allowed"},
        {"[ip('::') == ip('0.0.0.0'), type(ip('::')) == net.IP]", .want = "[false, true]"},
        {"['192.168.0.1', '255.255.255.255', '239.0.0.1', 'febf::', 'fec0::'].map(s, "
         "ip(s).isGlobalUnicast())",
         .want = "[true, false, false, false, true]"},
        {"['224.0.0.9', '224.0.1.0', 'ff12::', 'ff05::'].map(s, ip(s).isLinkLocalMulticast())",
         .want = "[true, false, true, false]"},
    };
    EXPECT_CEL(cases);
}

static void reads_ranges(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"string(cidr('10.255.2.3/9').masked())", .want = "\"10.128.0.0/9\""},
        {"['10.127.255.255', '10.128.0.0', '::'].map(s, cidr('10.0.0.1/9').containsIP(s))",
         .want = "[true, false, false]"},
        {"['10.0.0.0/7', '10.0.0.0/8', '10.1.0.0/16'].map(s, cidr('10.0.0.0/8').containsCIDR(s))",
         .want = "[false, true, true]"},
        {"['::/129', '::/08', '::/+8', '::/', '::', '::%a/8', '::ffff:0:0/96'].exists(s, "
         "isCIDR(s))",
         .want = "false"},
        {"cidr('::/128').containsIP(dyn('::'))", .want = "true", .cost = 5},
        {"ip('::1') != ip('::2')", .want = "true", .cost = 4},
        {"cidr('::/0').containsIP('x')", .error = "no such overload"},
        {"cidr('::')",
         .error = "network address parse error during conversion from string: network address "
                  "parse error during conversion from string: netip.ParsePrefix(\"::\"): no '/'"},
        {"cidr('::/128').containsCIDR('::/128')", .want = "true", .cost = 9},
    };
    EXPECT_CEL(cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_addresses),
        cmocka_unit_test(reads_ranges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
