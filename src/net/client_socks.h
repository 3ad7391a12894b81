// net/client_socks.h: a client's side of the SOCKS5 handshake (RFC 1928 and 1929), without I/O.
#pragma once

#include "net/url.h"

typedef enum {
    SOCKS_START,
    SOCKS_OFFERED,
    SOCKS_LOGGING_IN,
    SOCKS_CONNECTING,
    SOCKS_DONE,
} SocksState;

// If `received` starts with a complete message from the proxy, consumes it and appends the client's
// next message to `send`. The first call, in SOCKS_START, needs no message from the proxy.
MUST_USE bool socks_advance(SocksState *state, const Url *proxy, const Url *server, Buf *received,
                            Buf *send, Diag *diag);
