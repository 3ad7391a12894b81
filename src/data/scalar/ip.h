// data/scalar/ip.h: IP addresses, read and written as Go's net/netip does.
#pragma once

#include "base/buf.h"

typedef struct {
    uint8_t bytes[16];
    uint8_t len; // 4 or 16
} IpAddress;

typedef struct {
    const char *problem; // NULL if the text is an address
    Str at;              // the text from the error onwards, if Go's message quotes it
    IpAddress address;
    bool has_zone; // as in fe80::1%eth0
} IpParse;

IpParse ip_parse(Str text);

// Appends Go's error for a failed parse of `text`.
void ip_add_problem(Buf *out, Str text, const IpParse *parse);

// Appends the canonical form of RFC 5952, but never ends an IPv6 address in dotted decimal.
void ip_write(Buf *out, const IpAddress *address);

// Whether the addresses are of the same family and agree in their first `bits` bits.
bool ip_share_prefix(const IpAddress *a, const IpAddress *b, unsigned bits);

// The address with all but its first `bits` bits cleared.
IpAddress ip_masked(const IpAddress *address, unsigned bits);

// Whether the address is an IPv4-mapped IPv6 address, such as ::ffff:192.0.2.1.
bool ip_is_mapped(const IpAddress *address);
