#include "net/client_socks.h"

enum {
    VERSION = 5,
    LOGIN_VERSION = 1,
    METHOD_NONE = 0,
    METHOD_PASSWORD = 2,
    COMMAND_CONNECT = 1,
    ADDRESS_IPV4 = 1,
    ADDRESS_NAME = 3,
    ADDRESS_IPV6 = 4,
};

#define ADD_BYTES(buf, ...)                                                                        \
    buf_add((buf), (Str){(const char *)(const uint8_t[]){__VA_ARGS__},                             \
                         sizeof((const uint8_t[]){__VA_ARGS__})})

static void add_counted(Buf *send, Str text) {
    ADD_BYTES(send, (uint8_t)text.len);
    buf_add(send, text);
}

static void ask_to_connect(SocksState *state, const Url *server, Buf *send) {
    IpAddress ip;
    ADD_BYTES(send, VERSION, COMMAND_CONNECT, 0);
    if (url_parse_ip(server->host, &ip)) {
        ADD_BYTES(send, ip.len == 4 ? ADDRESS_IPV4 : ADDRESS_IPV6);
        buf_add(send, (Str){(const char *)ip.bytes, ip.len});
    } else {
        ADD_BYTES(send, ADDRESS_NAME);
        add_counted(send, server->host);
    }
    ADD_BYTES(send, (uint8_t)(server->port >> 8), (uint8_t)server->port);
    *state = SOCKS_CONNECTING;
}

static bool log_in(SocksState *state, const Url *proxy, uint8_t method, Buf *send, Diag *diag) {
    if (method != METHOD_PASSWORD || proxy->user.len == 0) {
        diag_set_fix(diag, "give its URL a user and a password");
        return diag_fail(diag, NO_SPAN, "it accepts none of the ways to log in that were offered");
    }
    if (proxy->user.len > UINT8_MAX || proxy->password.len > UINT8_MAX)
        return diag_fail(diag, NO_SPAN, "its user and password may have at most 255 bytes each");
    ADD_BYTES(send, LOGIN_VERSION);
    add_counted(send, proxy->user);
    add_counted(send, proxy->password);
    *state = SOCKS_LOGGING_IN;
    return true;
}

static bool read_outcome(SocksState *state, Buf *received, Diag *diag) {
    static const char *const refusals[] = {
        NULL,
        "general failure",
        "not allowed by its rules",
        "network unreachable",
        "host unreachable",
        "connection refused",
        "TTL expired",
        "command not supported",
        "address type not supported",
    };
    const uint8_t *reply = (const uint8_t *)received->ptr;
    if (reply[1] != 0)
        return diag_fail(diag, NO_SPAN, "it did not connect to the server: %s",
                         reply[1] < COUNT_OF(refusals) ? refusals[reply[1]] : "unknown reason");
    if (received->len < 5)
        return true;
    size_t address_size = reply[3] == ADDRESS_NAME ? 1u + reply[4] : 4;
    size_t size = 4 + (reply[3] == ADDRESS_IPV6 ? 16 : address_size) + 2;
    if (received->len >= size) {
        buf_drop_front(received, size);
        *state = SOCKS_DONE;
    }
    return true;
}

bool socks_advance(SocksState *state, const Url *proxy, const Url *server, Buf *received, Buf *send,
                   Diag *diag) {
    if (*state == SOCKS_START) {
        if (proxy->user.len)
            ADD_BYTES(send, VERSION, 2, METHOD_NONE, METHOD_PASSWORD);
        else
            ADD_BYTES(send, VERSION, 1, METHOD_NONE);
        *state = SOCKS_OFFERED;
        return true;
    }
    if (received->len < 2)
        return true;
    if (*state != SOCKS_LOGGING_IN && received->ptr[0] != VERSION)
        return diag_fail(diag, NO_SPAN, "it does not speak SOCKS5");
    if (*state == SOCKS_CONNECTING)
        return read_outcome(state, received, diag);

    uint8_t answer = (uint8_t)received->ptr[1];
    buf_drop_front(received, 2);
    if (answer != 0 && *state == SOCKS_OFFERED)
        return log_in(state, proxy, answer, send, diag);
    if (answer != 0)
        return diag_fail(diag, NO_SPAN, "it refused the user and password");
    ask_to_connect(state, server, send);
    return true;
}
