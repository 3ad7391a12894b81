#include "net/http_head.h"

#include "base/base64.h"
#include "base/number.h"

// What the header fields say about framing and about the connection.
typedef struct {
    bool has_length, chunked, close, keep_alive;
    size_t hosts;
} FramingFields;

bool http_parser_fail(HttpParser *parser, int status, const char *error) {
    parser->error = error;
    parser->error_status = status;
    return false;
}

static bool is_token(Str text) {
    for (size_t i = 0; i < text.len; i++) {
        char c = text.ptr[i];
        if (!char_is_alpha(c) && c != '-' && !char_is_digit(c) &&
            str_find_char(STR("!#$%&'*+.^_`|~"), c) == STR_NPOS)
            return false;
    }
    return text.len > 0;
}

bool http_is_field_value(Str text) {
    for (size_t i = 0; i < text.len; i++) {
        unsigned char c = (unsigned char)text.ptr[i];
        if ((c < ' ' && c != '\t') || c == 0x7F)
            return false;
    }
    return true;
}

// A bare line feed ends a line too, as it does for Go, so that a request can be typed by hand.
static Str next_line(Str *rest) {
    Str line;
    str_cut(*rest, '\n', &line, rest);
    str_take_suffix(&line, STR("\r"));
    return line;
}

static bool parse_version(HttpParser *parser, Str text) {
    if (!str_take_prefix(&text, STR("HTTP/")) || text.len != 3 || !char_is_digit(text.ptr[0]) ||
        text.ptr[1] != '.' || !char_is_digit(text.ptr[2]))
        return http_parser_fail(parser, 400, "the first line is not HTTP");
    if (text.ptr[0] != '1')
        return http_parser_fail(parser, 505, "only HTTP/1.1 and HTTP/1.0 are spoken");
    parser->head.is_http10 = text.ptr[2] == '0';
    return true;
}

static bool parse_request_line(HttpParser *parser, Str line) {
    HttpHead *head = &parser->head;
    str_cut(line, ' ', &head->method, &line);
    str_cut(line, ' ', &head->target, &line);
    if (!is_token(head->method) || head->target.len == 0 || !http_is_field_value(head->target) ||
        str_find_char(head->target, '\t') != STR_NPOS)
        return http_parser_fail(parser, 400, "the first line is not HTTP");
    return parse_version(parser, line);
}

static bool parse_status_line(HttpParser *parser, Str line) {
    Str version, code;
    uint64_t status = 0;
    str_cut(line, ' ', &version, &line);
    str_cut(line, ' ', &code, &parser->head.reason);
    if (!parse_version(parser, version))
        return false;
    if (code.len != 3 || !number_parse_uint(code, 10, &status) || status < 100 ||
        !http_is_field_value(parser->head.reason))
        return http_parser_fail(parser, 400, "the status line is malformed");
    parser->head.status = (int)status;
    return true;
}

static bool note_length(HttpParser *parser, FramingFields *framing, Str value) {
    uint64_t length = 0;
    if (!number_parse_uint(value, 10, &length))
        return http_parser_fail(parser, 400, "Content-Length is not a number");
    if (framing->has_length && length != parser->head.content_length)
        return http_parser_fail(parser, 400, "two Content-Length fields disagree");
    framing->has_length = true;
    parser->head.content_length = length;
    return true;
}

static bool note_field(HttpParser *parser, FramingFields *framing, Str name, Str value) {
    if (str_eq_nocase(name, STR("content-length")))
        return note_length(parser, framing, value);
    if (str_eq_nocase(name, STR("transfer-encoding"))) {
        if (framing->chunked || !str_eq_nocase(value, STR("chunked")))
            return http_parser_fail(parser, 501, "the only Transfer-Encoding known is chunked");
        framing->chunked = true;
    } else if (str_eq_nocase(name, STR("connection"))) {
        for (Str option; str_next_part(&value, ',', &option);) {
            framing->close |= str_eq_nocase(str_trim(option), STR("close"));
            framing->keep_alive |= str_eq_nocase(str_trim(option), STR("keep-alive"));
        }
    } else if (str_eq_nocase(name, STR("host"))) {
        framing->hosts++;
    } else if (parser->side == HTTP_REQUESTS && str_eq_nocase(name, STR("expect"))) {
        if (!str_eq_nocase(value, STR("100-continue")))
            return http_parser_fail(parser, 417, "the only Expect known is 100-continue");
        parser->head.expects_continue = !parser->head.is_http10;
    }
    return true;
}

static bool parse_fields(HttpParser *parser, FramingFields *framing, Str rest) {
    for (Str line; (line = next_line(&rest)).len > 0;) {
        Str name, value;
        if (!str_cut(line, ':', &name, &value) || !is_token(name))
            return http_parser_fail(parser, 400, "a header line is not 'Name: value'");
        if (!http_is_field_value(value))
            return http_parser_fail(parser, 400, "a header holds a control character");
        if (!note_field(parser, framing, name, str_trim(value)))
            return false;
    }
    return true;
}

static HttpFraming choose_framing(const HttpParser *parser, const FramingFields *framing) {
    int status = parser->head.status;
    bool is_response = parser->side == HTTP_RESPONSES;
    if (is_response && (parser->answers_head || status < 200 || status == 204 || status == 304 ||
                        (parser->answers_connect && status < 300)))
        return HTTP_BODY_NONE;
    if (framing->chunked)
        return HTTP_BODY_CHUNKED;
    if (framing->has_length)
        return parser->head.content_length > 0 ? HTTP_BODY_SIZED : HTTP_BODY_NONE;
    return is_response ? HTTP_BODY_UNTIL_CLOSE : HTTP_BODY_NONE;
}

bool http_head_parse(HttpParser *parser, Str text) {
    HttpHead *head = &parser->head;
    *head = (HttpHead){0};
    FramingFields framing = {0};
    bool is_request = parser->side == HTTP_REQUESTS;
    Str line = next_line(&text);
    if (!(is_request ? parse_request_line(parser, line) : parse_status_line(parser, line)) ||
        !parse_fields(parser, &framing, text))
        return false;
    if (framing.chunked && framing.has_length)
        return http_parser_fail(parser, 400, "both Content-Length and Transfer-Encoding are given");
    if (framing.chunked && head->is_http10)
        return http_parser_fail(parser, 400, "HTTP/1.0 has no Transfer-Encoding");
    if (is_request && (framing.hosts > 1 || (framing.hosts == 0 && !head->is_http10)))
        return http_parser_fail(parser, 400, "a request needs exactly one Host header");
    head->fields = text;
    head->framing = choose_framing(parser, &framing);
    head->keep_alive = !framing.close && (!head->is_http10 || framing.keep_alive) &&
                       head->framing != HTTP_BODY_UNTIL_CLOSE;
    return true;
}

// Takes lines off *rest, up to and including the next field of that name.
static bool take_field(Str *rest, const char *name, Str *value) {
    for (Str line; (line = next_line(rest)).len > 0;) {
        Str key;
        str_cut(line, ':', &key, value);
        if (str_eq_nocase(key, str_from(name))) {
            *value = str_trim(*value);
            return true;
        }
    }
    return false;
}

Str http_field(const HttpHead *head, const char *name) {
    Str rest = head->fields, value;
    return take_field(&rest, name, &value) ? value : STR("");
}

Str http_field_list(Arena *arena, const HttpHead *head, const char *name) {
    Buf list = buf_in(arena);
    for (Str rest = head->fields, value; take_field(&rest, name, &value);) {
        buf_add_cstr(&list, list.len ? ", " : "");
        buf_add(&list, value);
    }
    return buf_str(&list);
}

void http_add_basic_auth(Buf *out, const char *field, Str user, Str password) {
    if (user.len == 0)
        return;
    Buf pair = {0};
    buf_printf(&pair, "%.*s:%.*s", STR_ARG(user), STR_ARG(password));
    buf_printf(out, "%s: Basic ", field);
    base64_encode(out, buf_str(&pair));
    buf_add_cstr(out, "\r\n");
    buf_free(&pair);
}

const char *http_reason(int status) {
    static const struct {
        int status;
        const char *reason;
    } reasons[] = {
        {200, "OK"},
        {301, "Moved Permanently"},
        {302, "Found"},
        {400, "Bad Request"},
        {401, "Unauthorized"},
        {403, "Forbidden"},
        {404, "Not Found"},
        {405, "Method Not Allowed"},
        {406, "Not Acceptable"},
        {407, "Proxy Authentication Required"},
        {408, "Request Timeout"},
        {409, "Conflict"},
        {410, "Gone"},
        {413, "Content Too Large"},
        {415, "Unsupported Media Type"},
        {417, "Expectation Failed"},
        {422, "Unprocessable Content"},
        {429, "Too Many Requests"},
        {431, "Request Header Fields Too Large"},
        {500, "Internal Server Error"},
        {501, "Not Implemented"},
        {502, "Bad Gateway"},
        {503, "Service Unavailable"},
        {504, "Gateway Timeout"},
        {505, "HTTP Version Not Supported"},
    };
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (reasons[i].status == status)
            return reasons[i].reason;
    return "Unknown";
}
