// webhook/http/listen.h: opening the port, on one or more addresses.
#pragma once

#include "base/diag.h"
#include "net/address.h"

#define LISTEN_MAX_ADDRESSES 8

typedef struct {
    SocketAddress address;
    int fd;
} Listener;

typedef struct {
    Listener items[LISTEN_MAX_ADDRESSES];
    size_t len;
} Listeners;

typedef struct {
    StrVec addresses; // each an IP address or "localhost"; "::" alone takes IPv4 too
    bool everywhere;  // if `addresses` is empty: listen on all addresses, not only loopback
    uint16_t port;    // 0 picks one that is free on all the addresses
} ListenOptions;

// The sockets do not block. IPv6 is left out where the machine lacks it, unless asked for by
// address. A port that anything else listens on is an error.
MUST_USE bool listen_open(const ListenOptions *options, Listeners *out, Diag *diag);

// An https URL for each, separated by spaces.
Str listen_urls(Arena *arena, const Listeners *listeners);

// Whether the kernel's accept queue holds at most `most` connections, and is less than half full.
bool listen_queue_is_within(int fd, size_t most);

void listen_close(Listeners *listeners);
