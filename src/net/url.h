// net/url.h: the URLs of servers and proxies. A URL may contain a password, so error messages never
// quote it.
#pragma once

#include "base/diag.h"
#include "data/scalar/ip.h"

typedef struct {
    Str scheme;         // http, https or socks5; empty for "no URL"
    Str user, password; // unescaped
    Str host;           // lower case, without brackets, NUL-terminated
    uint16_t port;      // the scheme's default port if the URL has none
    Str path;           // as written, with any query; may be empty
} Url;

// `default_scheme` is used if the text has no scheme. *out lives in `arena`.
MUST_USE bool url_parse(Arena *arena, Str text, const char *default_scheme, Url *out, Diag *diag);

// Reads an http or https URL that may be relative to `base`, as in a Location header. Its query
// stays byte for byte, and its path starts with a slash. A user and a password are dropped.
MUST_USE bool url_resolve(Arena *arena, const Url *base, Str reference, Url *out, Diag *diag);

// Whether the scheme, the host and the port are the same.
bool url_same_origin(const Url *a, const Url *b);

static inline bool url_is_https(const Url *url) {
    return str_is(url->scheme, "https");
}

// "host:port", with brackets around an IPv6 address.
Str url_address(Arena *arena, const Url *url);

// "scheme://host:port", which is safe to print.
Str url_origin(Arena *arena, const Url *url);

// The value of a Host header: the address without a default port or an IPv6 zone.
Str url_host_header(Arena *arena, const Url *url);

// Takes ":PORT" off the end of HOST or HOST:PORT, and returns PORT. An IPv6 HOST has brackets.
Str url_take_port(Str *address);

// Appends `text` as one segment of a path, or as one value of a query.
void url_add_escaped(Buf *out, Str text);

// Returns false unless `text` is an IP address. An IPv4-mapped IPv6 address is returned as IPv4.
MUST_USE bool url_parse_ip(Str text, IpAddress *out);
