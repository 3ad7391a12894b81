#include "data/scalar/ip.h"

#include "base/utf8.h"

#define IPV6_GROUPS 8

static bool fail(IpParse *parse, const char *problem, Str at) {
    parse->problem = problem;
    parse->at = at;
    return false;
}

static bool read_dotted(IpParse *parse, Str text, uint8_t *bytes) {
    for (size_t field = 0;; field++) {
        unsigned value = 0;
        size_t digits = 0;
        for (; digits < text.len && char_is_digit(text.ptr[digits]); digits++) {
            if (digits == 1 && value == 0)
                return fail(parse, "IPv4 field has octet with leading zero", STR(""));
            value = value * 10 + (unsigned)(text.ptr[digits] - '0');
            if (value > UINT8_MAX)
                return fail(parse, "IPv4 field has value >255", STR(""));
        }
        bytes[field] = (uint8_t)value;
        text = str_skip(text, digits);
        if (text.len == 0)
            return field == 3 || fail(parse, "IPv4 address too short", text);
        if (text.ptr[0] != '.')
            return fail(parse, "unexpected character", text);
        if (digits == 0 || text.len == 1)
            return fail(parse, "IPv4 field must have at least one digit", text);
        if (field == 3)
            return fail(parse, "IPv4 address too long", STR(""));
        text = str_skip(text, 1);
    }
}

typedef struct {
    IpParse *parse;
    Str rest;
    size_t filled; // bytes
    size_t gap;    // the byte offset of "::", or STR_NPOS
} GroupReader;

static bool read_dotted_ending(GroupReader *reader) {
    Str text = reader->rest;
    if (reader->gap == STR_NPOS && reader->filled != 12)
        return fail(reader->parse,
                    "embedded IPv4 address must replace the final 2 fields of the address", text);
    if (reader->filled > 12)
        return fail(reader->parse,
                    "too many hex fields to fit an embedded IPv4 at the end of the address", text);
    reader->rest = STR("");
    reader->filled += 4;
    return read_dotted(reader->parse, text, reader->parse->address.bytes + reader->filled - 4);
}

static bool read_group(GroupReader *reader) {
    Str text = reader->rest;
    unsigned value = 0;
    size_t digits = 0;
    for (; digits < text.len && char_hex_value(text.ptr[digits]) >= 0; digits++) {
        if (digits == 4)
            return fail(reader->parse, "each group must have 4 or less digits", text);
        value = value * 16 + (unsigned)char_hex_value(text.ptr[digits]);
    }
    if (digits == 0)
        return fail(reader->parse, "each colon-separated field must have at least one digit", text);
    if (digits < text.len && text.ptr[digits] == '.')
        return read_dotted_ending(reader);
    reader->parse->address.bytes[reader->filled++] = (uint8_t)(value >> 8);
    reader->parse->address.bytes[reader->filled++] = (uint8_t)value;
    reader->rest = str_skip(text, digits);
    return true;
}

static bool read_colons(GroupReader *reader) {
    if (str_is(reader->rest, ":"))
        return fail(reader->parse, "colon must be followed by more characters", reader->rest);
    if (reader->rest.len > 0 && !str_take_prefix(&reader->rest, STR(":")))
        return fail(reader->parse, "unexpected character, want colon", reader->rest);
    if (reader->gap != STR_NPOS && str_has_prefix(reader->rest, STR(":")))
        return fail(reader->parse, "multiple :: in address", reader->rest);
    if (str_take_prefix(&reader->rest, STR(":")))
        reader->gap = reader->filled;
    return true;
}

static bool read_groups(IpParse *parse, Str text) {
    Str zone;
    parse->has_zone = str_cut(text, '%', &text, &zone);
    if (parse->has_zone && zone.len == 0)
        return fail(parse, "zone must be a non-empty string", zone);
    GroupReader reader = {parse, text, .gap = STR_NPOS};
    if (str_take_prefix(&reader.rest, STR("::")))
        reader.gap = 0;
    while (reader.filled < 16 && reader.rest.len > 0)
        if (!read_group(&reader) || !read_colons(&reader))
            return false;
    if (reader.rest.len > 0)
        return fail(parse, "trailing garbage after address", reader.rest);
    size_t missing = 16 - reader.filled;
    if (reader.gap == STR_NPOS)
        return missing == 0 || fail(parse, "address string too short", STR(""));
    if (missing == 0)
        return fail(parse, "the :: must expand to at least one field of zeros", STR(""));
    uint8_t *gap = parse->address.bytes + reader.gap;
    memmove(gap + missing, gap, reader.filled - reader.gap);
    memset(gap, 0, missing);
    return true;
}

IpParse ip_parse(Str text) {
    IpParse parse = {0};
    size_t at = 0;
    while (at < text.len && str_find_char(STR(".:%"), text.ptr[at]) == STR_NPOS)
        at++;
    if (at == text.len || text.ptr[at] == '%') {
        parse.problem = at == text.len ? "unable to parse IP" : "missing IPv6 address";
    } else if (text.ptr[at] == '.') {
        parse.address.len = 4;
        read_dotted(&parse, text, parse.address.bytes);
    } else {
        parse.address.len = 16;
        read_groups(&parse, text);
    }
    return parse;
}

void ip_add_problem(Buf *out, Str text, const IpParse *parse) {
    buf_add_cstr(out, "ParseAddr(");
    utf8_add_quoted(out, text);
    buf_printf(out, "): %s", parse->problem);
    if (parse->at.len > 0) {
        buf_add_cstr(out, " (at ");
        utf8_add_quoted(out, parse->at);
        buf_add_char(out, ')');
    }
}

static unsigned group_at(const IpAddress *address, size_t index) {
    return (unsigned)address->bytes[2 * index] << 8 | address->bytes[2 * index + 1];
}

void ip_write(Buf *out, const IpAddress *address) {
    const uint8_t *bytes = address->bytes;
    if (address->len == 4) {
        buf_printf(out, "%u.%u.%u.%u", bytes[0], bytes[1], bytes[2], bytes[3]);
        return;
    }
    // The first of the longest runs of zeros, if it has two groups or more, becomes "::".
    size_t gap = STR_NPOS, gap_len = 1;
    for (size_t i = 0, run = 0; i < IPV6_GROUPS; i++) {
        run = group_at(address, i) ? 0 : run + 1;
        if (run > gap_len) {
            gap = i + 1 - run;
            gap_len = run;
        }
    }
    const char *separator = "";
    for (size_t i = 0; i < IPV6_GROUPS; i += i == gap ? gap_len : 1) {
        if (i == gap)
            buf_add_cstr(out, "::");
        else
            buf_printf(out, "%s%x", separator, group_at(address, i));
        separator = i == gap ? "" : ":";
    }
}

IpAddress ip_masked(const IpAddress *address, unsigned bits) {
    IpAddress masked = {.len = address->len};
    for (unsigned i = 0; i < address->len && 8 * i < bits; i++)
        masked.bytes[i] = (uint8_t)(address->bytes[i] & 0xFF00 >> size_min(bits - 8 * i, 8));
    return masked;
}

bool ip_share_prefix(const IpAddress *a, const IpAddress *b, unsigned bits) {
    IpAddress first = ip_masked(a, bits), second = ip_masked(b, bits);
    return a->len == b->len && memcmp(first.bytes, second.bytes, a->len) == 0;
}

bool ip_is_mapped(const IpAddress *address) {
    return ip_share_prefix(address, &(IpAddress){{[10] = 0xFF, 0xFF}, 16}, 96);
}
