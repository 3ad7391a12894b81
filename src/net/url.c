#include "net/url.h"

#include "base/number.h"

static uint16_t default_port(Str scheme) {
    if (str_is(scheme, "https"))
        return 443;
    if (str_is(scheme, "http"))
        return 80;
    return str_is(scheme, "socks5") ? 1080 : 0;
}

static bool unescape(Arena *arena, Str text, Str *out) {
    Buf plain = buf_in(arena);
    for (size_t i = 0; i < text.len; i++) {
        char c = text.ptr[i];
        if (c == '%') {
            int high = i + 2 < text.len ? char_hex_value(text.ptr[i + 1]) : -1;
            int low = high >= 0 ? char_hex_value(text.ptr[i + 2]) : -1;
            if (low < 0)
                return false;
            c = (char)(high * 16 + low);
            i += 2;
        }
        buf_add_char(&plain, c);
    }
    *out = buf_str(&plain);
    return true;
}

static bool is_unreserved(char c) {
    return char_is_alpha(c) || char_is_digit(c) || c == '-' || c == '.' || c == '_' || c == '~';
}

static bool is_host_name(Str host) {
    for (size_t i = 0; i < host.len; i++) {
        if (!is_unreserved(host.ptr[i]))
            return false;
    }
    return host.len > 0 && host.len <= 253;
}

// Takes "[address%25zone]" off the front of *rest.
static bool take_ipv6(Arena *arena, Str *rest, Str *host) {
    Str inside, address, zone;
    IpAddress ip;
    if (!str_cut(str_skip(*rest, 1), ']', &inside, rest) || !unescape(arena, inside, host))
        return false;
    if (str_cut(*host, '%', &address, &zone) && !is_host_name(zone))
        return false;
    return str_contains(address, STR(":")) && url_parse_ip(address, &ip);
}

static bool parse_address(Arena *arena, Str address, Url *out, Diag *diag) {
    Str host = str_slice(address, 0, str_find_char(address, ':'));
    if (str_has_prefix(address, STR("["))) {
        if (!take_ipv6(arena, &address, &host))
            return diag_fail(diag, NO_SPAN, "the URL has no IPv6 address between its brackets");
    } else if (is_host_name(host)) {
        address = str_skip(address, host.len);
    } else {
        return diag_fail(diag, NO_SPAN, "the URL has no valid host");
    }
    out->host = str_lower(arena, host);

    uint64_t port = default_port(out->scheme);
    bool has_port = address.len > 0 && !str_is(address, ":");
    if (has_port && (!str_take_prefix(&address, STR(":")) ||
                     !number_parse_uint(address, 10, &port) || port == 0 || port > UINT16_MAX))
        return diag_fail(diag, NO_SPAN, "the URL's port is not a number from 1 to 65535");
    out->port = (uint16_t)port;
    return true;
}

bool url_parse(Arena *arena, Str text, const char *default_scheme, Url *out, Diag *diag) {
    *out = (Url){.scheme = str_from(default_scheme)};
    for (size_t i = 0; i < text.len; i++) {
        if ((unsigned char)text.ptr[i] <= ' ' || text.ptr[i] == 0x7f)
            return diag_fail(diag, NO_SPAN, "the URL holds a space or a control character");
    }
    size_t scheme_end = str_find(text, STR("://"));
    if (scheme_end != STR_NPOS) {
        out->scheme = str_lower(arena, str_slice(text, 0, scheme_end));
        text = str_skip(text, scheme_end + 3);
    }
    // usher always lets the proxy resolve names, so socks5h and socks5 mean the same.
    if (str_is(out->scheme, "socks5h"))
        out->scheme = STR("socks5");
    if (!default_port(out->scheme))
        return diag_fail(diag, NO_SPAN, "the URL's scheme is not http, https or socks5");

    text = str_slice(text, 0, str_find_char(text, '#'));
    Str authority =
        str_slice(text, 0, size_min(str_find_char(text, '/'), str_find_char(text, '?')));
    out->path = str_copy(arena, str_skip(text, authority.len));
    size_t at = str_find_last_char(authority, '@');
    if (at != STR_NPOS) {
        Str user, password;
        str_cut(str_slice(authority, 0, at), ':', &user, &password);
        if (!unescape(arena, user, &out->user) || !unescape(arena, password, &out->password))
            return diag_fail(diag, NO_SPAN, "the URL's user or password has a bad %% escape");
        authority = str_skip(authority, at + 1);
    }
    if (!parse_address(arena, authority, out, diag))
        return false;
    return !arena->exhausted || diag_no_memory(diag);
}

static Str without_query(Str path) {
    return str_slice(path, 0, str_find_char(path, '?'));
}

// Appends `path`, which starts with a slash, without its "." and ".." segments.
static void add_normalized(Buf *out, Str path) {
    size_t start = out->len;
    Str rest = str_skip(path, 1);
    for (bool has_more = true; has_more;) {
        Str segment;
        has_more = str_cut(rest, '/', &segment, &rest);
        bool is_parent = str_is(segment, ".."), is_dots = is_parent || str_is(segment, ".");
        while (is_parent && out->len > start && out->ptr[--out->len] != '/')
            continue;
        if (!is_dots || !has_more)
            buf_add_char(out, '/');
        if (!is_dots)
            buf_add(out, segment);
    }
}

// The text of `reference` as an absolute URL.
static Str make_absolute(Arena *arena, const Url *base, Str reference) {
    Str path = without_query(reference), query = str_skip(reference, path.len);
    if (str_find_char(path, ':') < str_find_char(path, '/'))
        return reference;
    Buf text = buf_in(arena);
    buf_printf(&text, "%.*s:", STR_ARG(base->scheme));
    if (str_has_prefix(path, STR("//"))) {
        buf_add(&text, reference);
        return buf_str(&text);
    }
    buf_add_cstr(&text, "//");
    buf_add(&text, url_host_header(arena, base));
    Str base_path = without_query(base->path);
    if (path.len == 0) {
        buf_add(&text, query.len ? base_path : base->path);
    } else if (path.ptr[0] == '/') {
        add_normalized(&text, path);
    } else {
        Str folder = str_slice(base_path, 0, str_find_last_char(base_path, '/') + 1);
        add_normalized(&text, str_concat(arena, folder.len ? folder : STR("/"), path));
    }
    buf_add(&text, query);
    return buf_str(&text);
}

bool url_resolve(Arena *arena, const Url *base, Str reference, Url *out, Diag *diag) {
    Str text = make_absolute(arena, base, str_slice(reference, 0, str_find_char(reference, '#')));
    if (arena->exhausted)
        return diag_no_memory(diag);
    if (!str_eq_nocase(str_slice(text, 0, 8), STR("https://")) &&
        !str_eq_nocase(str_slice(text, 0, 7), STR("http://")))
        return diag_fail(diag, NO_SPAN, "the URL's scheme is not http or https");
    if (!url_parse(arena, text, "", out, diag))
        return false;
    out->user = out->password = STR("");
    if (!str_has_prefix(out->path, STR("/")))
        out->path = str_concat(arena, STR("/"), out->path);
    return !arena->exhausted || diag_no_memory(diag);
}

bool url_same_origin(const Url *a, const Url *b) {
    return str_eq(a->scheme, b->scheme) && str_eq(a->host, b->host) && a->port == b->port;
}

static Str bracketed(Arena *arena, Str host) {
    return str_contains(host, STR(":")) ? str_format(arena, "[%.*s]", STR_ARG(host)) : host;
}

Str url_address(Arena *arena, const Url *url) {
    Str host = bracketed(arena, url->host);
    return str_format(arena, "%.*s:%u", STR_ARG(host), url->port);
}

Str url_origin(Arena *arena, const Url *url) {
    Str address = url_address(arena, url);
    return str_format(arena, "%.*s://%.*s", STR_ARG(url->scheme), STR_ARG(address));
}

Str url_host_header(Arena *arena, const Url *url) {
    Url bare = *url;
    bare.host = str_slice(url->host, 0, str_find_char(url->host, '%'));
    bool is_default = url->port == default_port(url->scheme);
    return is_default ? bracketed(arena, bare.host) : url_address(arena, &bare);
}

Str url_take_port(Str *address) {
    size_t colon = str_find_last_char(*address, ':');
    if (colon == STR_NPOS || str_has_suffix(*address, STR("]")))
        return STR("");
    Str port = str_skip(*address, colon + 1);
    *address = str_slice(*address, 0, colon);
    return port;
}

void url_add_escaped(Buf *out, Str text) {
    for (size_t i = 0; i < text.len; i++) {
        if (is_unreserved(text.ptr[i]) || text.ptr[i] == ':')
            buf_add_char(out, text.ptr[i]);
        else
            buf_printf(out, "%%%02X", (unsigned char)text.ptr[i]);
    }
}

bool url_parse_ip(Str text, IpAddress *out) {
    IpParse parse = ip_parse(text);
    *out = parse.address;
    if (ip_is_mapped(out)) {
        memmove(out->bytes, out->bytes + 12, 4);
        out->len = 4;
    }
    return !parse.problem && !parse.has_zone;
}
