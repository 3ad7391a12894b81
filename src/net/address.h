// net/address.h: IPv4 and IPv6 socket addresses, to and from text. No name is looked up.
#pragma once

#include "base/str.h"

#include <netinet/in.h>

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} SocketAddress;

typedef struct {
    char text[64];
} AddressText;

// False unless `ip` is an address. IPv6 may be in brackets.
MUST_USE bool address_parse(Str ip, uint16_t port, SocketAddress *out);

socklen_t address_size(const struct sockaddr *address);
uint16_t address_port(const SocketAddress *address);
void address_set_port(SocketAddress *address, uint16_t port);

// The four or sixteen bytes of the IP address.
Str address_bytes(const SocketAddress *address);

// address_ip_text gives "::1". address_text adds the port, as in a URL: "[::1]:443".
AddressText address_ip_text(const SocketAddress *address);
AddressText address_text(const SocketAddress *address);
