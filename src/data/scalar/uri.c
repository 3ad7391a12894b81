#include "data/scalar/uri.h"

#include "base/utf8.h"
#include "data/multimap.h"
#include "data/scalar/ip.h"

// The punctuation that Go leaves unescaped in each part, besides "-_.~".
#define HOST_MARKS "!$&'()*+,;=:[]<>\""
#define PATH_MARKS "$&+,/:;=@"
#define USER_MARKS "$&+,;="
#define FRAGMENT_MARKS "$&+,/:;=?@!()*"
// The punctuation that Go also accepts in text that is already escaped.
#define TOLERATED_MARKS "!$&'()*+,;=:@[]%"

typedef enum {
    IN_TEXT,
    IN_QUERY,
    IN_HOST,
    IN_ZONE,
} UriPart;

typedef struct {
    Arena *arena;
    Buf problem;
} UriReader;

static bool fail(UriReader *reader, const char *problem) {
    buf_add_cstr(&reader->problem, problem);
    return false;
}

static bool fail_quoting(UriReader *reader, const char *before, Str part, const char *after) {
    buf_add_cstr(&reader->problem, before);
    utf8_add_quoted(&reader->problem, part);
    return fail(reader, after);
}

static bool is_plain(int c, const char *marks) {
    return char_is_alpha(c) || char_is_digit(c) ||
           (c > 0 && (strchr("-_.~", c) || strchr(marks, c)));
}

// The byte that the "%XX" at the start of `text` stands for, or -1.
static int escaped_byte(Str text, UriPart part) {
    if (text.len < 3 || char_hex_value(text.ptr[1]) < 0 || char_hex_value(text.ptr[2]) < 0)
        return -1;
    int byte = char_hex_value(text.ptr[1]) * 16 + char_hex_value(text.ptr[2]);
    if (part == IN_HOST && byte < 0x80 && byte != '%')
        return -1;
    if (part == IN_ZONE && !is_plain(byte, HOST_MARKS "% "))
        return -1;
    return byte;
}

// Appends the decoded text to `out`, unless that is NULL.
static bool decode(UriReader *reader, Str text, UriPart part, Buf *out) {
    for (size_t i = 0; i < text.len; i++) {
        int c = (unsigned char)text.ptr[i];
        if (c == '%') {
            c = escaped_byte(str_skip(text, i), part);
            if (c < 0)
                return fail_quoting(reader, "invalid URL escape ", str_slice(text, i, i + 3), "");
            i += 2;
        } else if (part >= IN_HOST && c < 0x80 && !is_plain(c, HOST_MARKS)) {
            return fail_quoting(reader, "invalid character ", str_slice(text, i, i + 1),
                                " in host name");
        } else if (part == IN_QUERY && c == '+') {
            c = ' ';
        }
        if (out)
            buf_add_char(out, (char)c);
    }
    return true;
}

static bool decode_in_place(UriReader *reader, Str *text, UriPart part) {
    bool changes = str_find_char(*text, '%') != STR_NPOS || str_find_char(*text, '+') != STR_NPOS;
    Buf out = buf_in(reader->arena);
    if (!decode(reader, *text, part, changes ? &out : NULL))
        return false;
    if (changes)
        *text = buf_str(&out);
    return true;
}

// Whether `text` is empty, or a colon followed by any number of digits.
static bool is_port_suffix(Str text) {
    for (size_t i = 0; i < text.len; i++)
        if (i == 0 ? text.ptr[i] != ':' : !char_is_digit(text.ptr[i]))
            return false;
    return true;
}

static bool check_port(UriReader *reader, Str suffix) {
    return is_port_suffix(suffix) || fail_quoting(reader, "invalid port ", suffix, " after host");
}

// Like Go, drops whatever stands before the bracket.
static bool read_bracketed_host(UriReader *reader, Str *host, size_t open) {
    size_t close = str_find_last_char(*host, ']');
    if (close == STR_NPOS)
        return fail(reader, "missing ']' in host");
    Str port = str_skip(*host, close + 1), inside = str_slice(*host, open + 1, close);
    size_t zone = str_find(inside, STR("%25"));
    Buf decoded = buf_in(reader->arena);
    if (!check_port(reader, port) ||
        !decode(reader, str_slice(inside, 0, zone), IN_HOST, &decoded) ||
        !decode(reader, str_skip(inside, zone), IN_ZONE, &decoded))
        return false;
    IpParse parse = ip_parse(buf_str(&decoded));
    if (parse.problem) {
        fail(reader, "invalid host: ");
        ip_add_problem(&reader->problem, buf_str(&decoded), &parse);
        return false;
    }
    *host = str_format(reader->arena, "[%.*s]%.*s", STR_ARG(buf_str(&decoded)), STR_ARG(port));
    return parse.address.len == 16 || fail(reader, "invalid IP-literal");
}

static bool read_host(UriReader *reader, Str *host) {
    size_t open = str_find_last_char(*host, '[');
    if (open != STR_NPOS)
        return read_bracketed_host(reader, host, open);
    return check_port(reader, str_skip(*host, str_find_last_char(*host, ':'))) &&
           decode_in_place(reader, host, IN_HOST);
}

static bool read_authority(UriReader *reader, Str text, Uri *uri) {
    size_t at = str_find_last_char(text, '@');
    uri->has_authority = true;
    uri->has_user = at != STR_NPOS;
    uri->host = uri->has_user ? str_skip(text, at + 1) : text;
    if (!read_host(reader, &uri->host))
        return false;
    Str login = str_slice(text, 0, uri->has_user ? at : 0);
    for (size_t i = 0; i < login.len; i++)
        if (!is_plain(login.ptr[i], ":!$&'()*+,;=%@"))
            return fail(reader, "net/url: invalid userinfo");
    uri->has_password = str_cut(login, ':', &uri->user, &uri->password);
    return decode_in_place(reader, &uri->user, IN_TEXT) &&
           decode_in_place(reader, &uri->password, IN_TEXT);
}

static bool take_scheme(UriReader *reader, Str *rest, Uri *uri) {
    if (str_has_prefix(*rest, STR(":")))
        return fail(reader, "missing protocol scheme");
    for (size_t i = 0; i < rest->len; i++) {
        char c = rest->ptr[i];
        if (c == ':') {
            uri->scheme = str_lower(reader->arena, str_slice(*rest, 0, i));
            *rest = str_skip(*rest, i + 1);
            break;
        }
        if (!char_is_alpha(c) &&
            (i == 0 || !(char_is_digit(c) || c == '+' || c == '-' || c == '.')))
            break;
    }
    return true;
}

static bool read_uri(UriReader *reader, Str rest, bool as_request, Uri *uri) {
    *uri = (Uri){0};
    for (size_t i = 0; i < rest.len; i++)
        if ((unsigned char)rest.ptr[i] < ' ' || rest.ptr[i] == 0x7F)
            return fail(reader, "net/url: invalid control character in URL");
    if (as_request && rest.len == 0)
        return fail(reader, "empty url");
    bool is_star = str_is(rest, "*");
    if (!take_scheme(reader, &rest, uri))
        return false;
    uri->has_query = str_cut(rest, '?', &rest, &uri->query);
    if (!is_star && !str_has_prefix(rest, STR("/"))) {
        uri->opaque = uri->scheme.len ? rest : STR("");
        if (uri->scheme.len > 0)
            return true;
        if (as_request)
            return fail(reader, "invalid URI for request");
        if (str_find_char(rest, ':') < str_find_char(rest, '/'))
            return fail(reader, "first path segment in URL cannot contain colon");
    }
    bool may_have_host = uri->scheme.len > 0 || (!as_request && !str_has_prefix(rest, STR("///")));
    if (may_have_host && str_take_prefix(&rest, STR("//"))) {
        size_t slash = str_find_char(rest, '/');
        if (!read_authority(reader, str_slice(rest, 0, slash), uri))
            return false;
        rest = str_skip(rest, slash);
    }
    uri->path = rest;
    return decode(reader, rest, IN_TEXT, NULL);
}

static bool report(const UriReader *reader, Str text, Str *error) {
    Str quoted = utf8_quoted(reader->arena, text);
    *error = str_format(reader->arena, "parse %.*s: %.*s", STR_ARG(quoted),
                        STR_ARG(buf_str(&reader->problem)));
    return false;
}

bool uri_check_request(Arena *arena, Str text, Str *error) {
    UriReader reader = {arena, buf_in(arena)};
    Uri uri;
    return read_uri(&reader, text, true, &uri) || report(&reader, text, error);
}

bool uri_parse(Arena *arena, Str text, Uri *out, Str *error) {
    UriReader reader = {arena, buf_in(arena)};
    Str main_part, fragment;
    str_cut(text, '#', &main_part, &fragment);
    if (!read_uri(&reader, main_part, false, out))
        return report(&reader, main_part, error);
    out->fragment = fragment;
    return decode(&reader, fragment, IN_TEXT, NULL) || report(&reader, text, error);
}

void uri_split_host(const Uri *uri, Str *hostname, Str *port) {
    size_t colon = str_find_last_char(uri->host, ':');
    if (colon == STR_NPOS || !is_port_suffix(str_skip(uri->host, colon)))
        colon = uri->host.len;
    *hostname = str_slice(uri->host, 0, colon);
    *port = str_skip(uri->host, colon + 1);
    if (str_has_prefix(*hostname, STR("[")) && str_has_suffix(*hostname, STR("]")))
        *hostname = str_slice(*hostname, 1, hostname->len - 1);
}

static void add_escaped_byte(Buf *out, int byte, const char *marks) {
    if (is_plain(byte, marks))
        buf_add_char(out, (char)byte);
    else
        buf_printf(out, "%%%02X", (unsigned)byte);
}

static void add_escaped(Buf *out, Str text, const char *marks) {
    for (size_t i = 0; i < text.len; i++)
        add_escaped_byte(out, (unsigned char)text.ptr[i], marks);
}

// Keeps the original escaping if it is complete. Otherwise decodes the text and escapes all of it
// again.
static void add_as_written(Buf *out, Str text, const char *marks) {
    bool complete = true;
    for (size_t i = 0; i < text.len; i++)
        complete &= is_plain(text.ptr[i], marks) || is_plain(text.ptr[i], TOLERATED_MARKS);
    if (complete)
        buf_add(out, text);
    for (size_t i = 0; !complete && i < text.len; i += text.ptr[i] == '%' ? 3 : 1) {
        int c = (unsigned char)text.ptr[i];
        add_escaped_byte(out, c == '%' ? escaped_byte(str_skip(text, i), IN_TEXT) : c, marks);
    }
}

void uri_add_escaped_path(Buf *out, const Uri *uri) {
    add_as_written(out, uri->path, PATH_MARKS);
}

Value uri_query(Arena *arena, const Uri *uri) {
    UriReader reader = {arena, buf_in(arena)};
    MultiMap values = {.keys.arena = arena};
    Str rest = uri->query;
    for (Str pair, key, value; str_next_part(&rest, '&', &pair);) {
        str_cut(pair, '=', &key, &value);
        buf_clear(&reader.problem);
        if (pair.len == 0 || str_find_char(pair, ';') != STR_NPOS ||
            !decode_in_place(&reader, &key, IN_QUERY) ||
            !decode_in_place(&reader, &value, IN_QUERY))
            continue;
        multimap_add(&values, key, value_string(value));
    }
    return multimap_finish(&values);
}

void uri_write(Buf *out, const Uri *uri) {
    if (uri->scheme.len > 0)
        buf_printf(out, "%.*s:%.*s", STR_ARG(uri->scheme), STR_ARG(uri->opaque));
    if (uri->host.len > 0 || uri->has_user ||
        (uri->has_authority && uri->scheme.len > 0 && uri->path.len > 0))
        buf_add_cstr(out, "//");
    add_escaped(out, uri->user, USER_MARKS);
    buf_add_repeat(out, ':', uri->has_password);
    add_escaped(out, uri->password, USER_MARKS);
    buf_add_repeat(out, '@', uri->has_user);
    add_escaped(out, uri->host, HOST_MARKS);
    uri_add_escaped_path(out, uri);
    buf_add_repeat(out, '?', uri->has_query);
    buf_add(out, uri->query);
    buf_add_repeat(out, '#', uri->fragment.len > 0);
    add_as_written(out, uri->fragment, FRAGMENT_MARKS);
}
