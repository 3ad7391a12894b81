#include "net/proxy.h"

#include "base/number.h"
#include "host/environment.h"

static Str either_variable(const char *first, const char *second) {
    Str value = environment_get(first);
    return value.len ? value : environment_get(second);
}

ProxySettings proxy_settings_from_environment(void) {
    return (ProxySettings){.https = either_variable("HTTPS_PROXY", "https_proxy"),
                           .http = either_variable("HTTP_PROXY", "http_proxy"),
                           .exceptions = either_variable("NO_PROXY", "no_proxy")};
}

static bool is_within(Str host, Str cidr) {
    Str network_text, bits_text;
    IpAddress ip, network;
    uint64_t bits;
    return str_cut(cidr, '/', &network_text, &bits_text) && url_parse_ip(host, &ip) &&
           url_parse_ip(network_text, &network) && number_parse_uint(bits_text, 10, &bits) &&
           bits <= ip.len * 8u && ip_share_prefix(&ip, &network, (unsigned)bits);
}

// Reduces "host", "host:port", "::1" or "[::1]:port" to the host. Returns whether the entry has no
// port or has the port `wanted`.
static bool take_port(Str *entry, uint16_t wanted) {
    Str port = {0};
    if (str_take_prefix(entry, STR("["))) {
        str_cut(*entry, ']', entry, &port);
        str_take_prefix(&port, STR(":"));
    } else if (str_find_char(*entry, ':') == str_find_last_char(*entry, ':')) {
        str_cut(*entry, ':', entry, &port);
    }
    uint64_t number;
    return port.len == 0 || (number_parse_uint(port, 10, &number) && number == wanted);
}

static bool exception_covers(Str entry, const Url *server) {
    if (str_is(entry, "*") || is_within(server->host, entry))
        return true;
    if (!take_port(&entry, server->port) || entry.len == 0)
        return false;

    IpAddress ip, listed;
    if (url_parse_ip(server->host, &ip))
        return url_parse_ip(entry, &listed) && ip_share_prefix(&ip, &listed, ip.len * 8u);

    bool only_below = str_take_prefix(&entry, STR("*.")) || str_take_prefix(&entry, STR("."));
    Str front = server->host;
    if (!str_take_suffix(&front, entry))
        return false;
    return front.len == 0 ? !only_below : str_has_suffix(front, STR("."));
}

static bool is_local(Str host) {
    return str_is(host, "localhost") || is_within(host, STR("127.0.0.0/8")) ||
           is_within(host, STR("::1/128"));
}

bool proxy_choose(Arena *arena, const ProxySettings *settings, const Url *server, Url *out,
                  Diag *diag) {
    *out = (Url){0};
    Str proxy = url_is_https(server) ? settings->https : settings->http;
    if (proxy.len == 0 || is_local(server->host))
        return true;
    Str rest = str_lower(arena, settings->exceptions);
    for (Str entry; str_next_part(&rest, ',', &entry);) {
        if (exception_covers(str_trim(entry), server))
            return true;
    }
    if (url_parse(arena, proxy, "http", out, diag))
        return true;
    return diag_fail(diag, NO_SPAN, "%s: %s", url_is_https(server) ? "HTTPS_PROXY" : "HTTP_PROXY",
                     diag->message);
}
