// Classifying dials nothing, so this is the one place where link-local addresses are tested.
#include "support/test.h"

#include "net/address_class.h"

static void ranges_end_where_they_should(void **state) {
    (void)state;
    static const char *const addresses[] = {
        [ADDRESS_PUBLIC] =
            "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 "
            "169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 192.167.255.255 192.169.0.0 "
            "223.255.255.255 192.0.2.1 198.51.100.10 203.0.113.1 2001:db8::1 2001:db8::a00:1 "
            "fbff::1 fe00::1 ::ffff:192.0.2.1 64:ff9b::192.0.2.1 2002:c000:201::1",
        [ADDRESS_LOOPBACK] = "127.0.0.0 127.255.255.255 ::1 ::ffff:127.0.0.1 ::127.0.0.1 "
                             "64:ff9b::127.0.0.1 2002:7f00:1::",
        [ADDRESS_UNSPECIFIED] = "0.0.0.0 0.255.255.255 :: ::ffff:0.0.0.0",
        [ADDRESS_LINK_LOCAL] = "169.254.0.0 169.254.255.255 fe80:: febf::1 ::ffff:169.254.1.1 "
                               "64:ff9b::169.254.1.1 64:ff9b:1::169.254.1.1",
        [ADDRESS_PRIVATE] = "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.0 "
                            "192.168.255.255 ::ffff:10.0.0.1 64:ff9b::10.0.0.1",
        [ADDRESS_CARRIER_NAT] = "100.64.0.0 100.127.255.255 ::ffff:100.64.0.1",
        [ADDRESS_UNIQUE_LOCAL] = "fc00:: fdff::1 fec0::1",
        [ADDRESS_MULTICAST] = "224.0.0.0 239.255.255.255 ff02::1",
        [ADDRESS_RESERVED] = "240.0.0.0 255.255.255.255 192.0.0.1 198.18.0.0 198.19.255.255",
    };
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        for (Str rest = str_from(addresses[i]), text; str_next_part(&rest, ' ', &text);) {
            IpParse parse = ip_parse(text);
            assert_null(parse.problem);
            expect_text(str_copy(test_arena(), text).ptr,
                        str_from(address_class_text(address_classify(&parse.address))),
                        address_class_text((AddressClass)i));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(ranges_end_where_they_should)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
