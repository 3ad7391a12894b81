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

// Takes the proxy's next message off the front of `received`, if it is all there, and appends ours
// to `send`. The first call, in SOCKS_START, needs no message.
MUST_USE bool socks_advance(SocksState *state, const Url *proxy, const Url *server, Buf *received,
                            Buf *send, Diag *diag);
