// Each test has a network namespace of its own, so that "every address" reaches nobody.
#include "support/test.h"
#include "webhook/http/listen.h"

#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define IPV6_SWITCH "/proc/sys/net/ipv6/conf/lo/disable_ipv6"

static void enter_new_network(bool with_ipv6) {
    FILE *ipv6 = NULL;
    if ((unshare(CLONE_NEWNET) != 0 && unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0) ||
        !(ipv6 = fopen(IPV6_SWITCH, "w"))) {
        print_message("this needs a network namespace with IPv6\n");
        skip();
        return;
    }
    fputs(with_ipv6 ? "0" : "1", ipv6);
    assert_int_equal(fclose(ipv6), 0);
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    assert_int_equal(ioctl(fd, SIOCSIFFLAGS, &loopback), 0);
    close(fd);
}

// The addresses, or the error. The sockets stay open in *out.
static Str open_port(const char *address, bool everywhere, Listeners *out) {
    Str given = str_from(address);
    Diag diag = {0};
    Buf text = buf_in(test_arena());
    if (!listen_open(&(ListenOptions){{&given, address != NULL}, everywhere, 10250}, out, &diag))
        diag_render_brief(&text, &diag);
    for (size_t i = 0; i < out->len; i++) {
        AddressText item = address_text(&out->items[i].address);
        buf_printf(&text, "%s%s", i > 0 ? " " : "", item.text);
    }
    return buf_str(&text);
}

static void both_families_by_default(void **state) {
    (void)state;
    enter_new_network(true);
    Listeners open;
    expect_text("laptop", open_port(NULL, false, &open), "127.0.0.1:10250 [::1]:10250");
    listen_close(&open);
    expect_text("pod", open_port(NULL, true, &open), "0.0.0.0:10250 [::]:10250");
    listen_close(&open);
}

static void a_machine_without_ipv6_is_no_error_unless_it_was_asked_for(void **state) {
    (void)state;
    enter_new_network(false);
    Listeners open;
    expect_contains("asked", open_port("::1", false, &open), "an address of this machine");
    expect_text("default", open_port("localhost", true, &open), "127.0.0.1:10250");
    listen_close(&open);
}

static void a_port_taken_in_either_family_is_busy(void **state) {
    (void)state;
    enter_new_network(true);
    Listeners first, second;
    expect_text("first", open_port("[::1]", false, &first), "[::1]:10250");
    expect_contains("IPv6", open_port(NULL, false, &second), "[::1]:10250: address already in use");
    listen_close(&first);
    expect_text("first", open_port("::", false, &first), "[::]:10250");
    expect_contains("both", open_port("127.0.0.1", false, &second), "that is the kubelet");
    listen_close(&first);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_families_by_default),
        cmocka_unit_test(a_machine_without_ipv6_is_no_error_unless_it_was_asked_for),
        cmocka_unit_test(a_port_taken_in_either_family_is_busy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
