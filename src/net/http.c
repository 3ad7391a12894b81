#include "net/http.h"

#include "base/number.h"
#include "net/http_head.h"

enum {
    IN_HEAD,
    IN_SIZED_BODY,
    IN_OPEN_BODY,
    IN_CHUNK_SIZE,
    IN_CHUNK,
    IN_CHUNK_END,
    IN_TRAILERS,
    AT_END,
};

HttpParser http_parser(HttpSide side) {
    return (HttpParser){.side = side, .state = IN_HEAD};
}

void http_parser_free(HttpParser *parser) {
    buf_free(&parser->partial);
}

void http_parser_expect(HttpParser *parser, Str method) {
    parser->answers_head = str_is(method, "HEAD");
    parser->answers_connect = str_is(method, "CONNECT");
}

bool http_parser_is_idle(const HttpParser *parser) {
    return parser->state == IN_HEAD && parser->partial.len == 0;
}

static HttpEvent fail(HttpParser *parser, int status, const char *error) {
    http_parser_fail(parser, status, error);
    return HTTP_ERROR;
}

// Consumes `count` bytes of input. If they complete the head or line (`whole`), sets *out to all of
// it, including any bytes buffered earlier, and returns true. Otherwise buffers them and returns
// false.
static bool buffer_input(HttpParser *parser, Str *input, size_t count, bool whole, Str *out) {
    *out = str_slice(*input, 0, count);
    *input = str_skip(*input, count);
    if (parser->skipped + parser->partial.len + count > HTTP_MAX_HEAD)
        return parser->state == IN_HEAD
                   ? http_parser_fail(parser, 431, "the headers are longer than 64 KiB")
                   : http_parser_fail(parser, 400, "a chunk's line or the trailers are too long");
    if (whole && parser->partial.len == 0)
        return true;
    buf_add(&parser->partial, *out);
    if (parser->partial.failed)
        return http_parser_fail(parser, 503, "out of memory");
    *out = buf_str(&parser->partial);
    if (whole)
        parser->partial.len = 0; // the bytes stay where they are until the next call
    return whole;
}

// Finds the end of the first blank line, which may have begun in earlier input.
static bool find_head_end(HttpParser *parser, Str input, size_t *end) {
    Str held = buf_str(&parser->partial);
    for (*end = 0;;) {
        size_t found = str_find_char(str_skip(input, *end), '\n');
        if (found == STR_NPOS) {
            *end = input.len;
            return false;
        }
        *end += found + 1;
        size_t start = parser->line_start;
        parser->line_start = held.len + *end;
        size_t length = parser->line_start - start;
        const char *first = start < held.len ? &held.ptr[start] : &input.ptr[start - held.len];
        if (length == 1 || (length == 2 && *first == '\r'))
            return true;
    }
}

static void skip_blank_lines(HttpParser *parser, Str *input) {
    while (input->len > 0 && (input->ptr[0] == '\r' || input->ptr[0] == '\n')) {
        *input = str_skip(*input, 1);
        parser->skipped++;
    }
}

// The read_ functions below also return HTTP_MORE when they made progress but have no event to
// report.

static HttpEvent read_head(HttpParser *parser, Str *input) {
    static const int state_for[] = {
        [HTTP_BODY_NONE] = AT_END,
        [HTTP_BODY_SIZED] = IN_SIZED_BODY,
        [HTTP_BODY_CHUNKED] = IN_CHUNK_SIZE,
        [HTTP_BODY_UNTIL_CLOSE] = IN_OPEN_BODY,
    };
    if (parser->partial.len == 0)
        skip_blank_lines(parser, input);
    size_t end = 0;
    bool whole = find_head_end(parser, *input, &end);
    Str text;
    if (!buffer_input(parser, input, end, whole, &text) || !http_head_parse(parser, text))
        return HTTP_MORE;
    parser->line_start = 0;
    if (parser->head.status / 100 == 1 && parser->head.status != 101) {
        parser->skipped += text.len;
        return HTTP_MORE;
    }
    parser->skipped = 0;
    parser->remaining = parser->head.content_length;
    parser->state = state_for[parser->head.framing];
    return HTTP_HEAD;
}

static HttpEvent read_counted(HttpParser *parser, Str *input, Str *data, int next_state) {
    size_t count = parser->remaining < input->len ? (size_t)parser->remaining : input->len;
    *data = str_slice(*input, 0, count);
    *input = str_skip(*input, count);
    parser->remaining -= count;
    if (parser->remaining == 0)
        parser->state = next_state;
    return HTTP_DATA;
}

static HttpEvent read_chunk_line(HttpParser *parser, Str *input) {
    size_t found = str_find_char(*input, '\n');
    Str line;
    if (!buffer_input(parser, input, found == STR_NPOS ? input->len : found + 1, found != STR_NPOS,
                      &line))
        return HTTP_MORE;
    size_t length = line.len;
    if (!str_take_suffix(&line, STR("\r\n")) || !http_is_field_value(line))
        return fail(parser, 400, "a line of the chunked body does not end in CRLF");

    if (parser->state == IN_CHUNK_SIZE) {
        Str digits, extension;
        str_cut(line, ';', &digits, &extension);
        while (str_take_suffix(&digits, STR(" ")) || str_take_suffix(&digits, STR("\t")))
            continue;
        if (!number_parse_uint(digits, 16, &parser->remaining))
            return fail(parser, 400, "a chunk's size is not a hexadecimal number");
        parser->state = parser->remaining > 0 ? IN_CHUNK : IN_TRAILERS;
    } else if (parser->state == IN_CHUNK_END) {
        if (line.len > 0)
            return fail(parser, 400, "a chunk is longer than its size");
        parser->state = IN_CHUNK_SIZE;
    } else if (line.len > 0) {
        parser->skipped += length;
    } else {
        parser->state = AT_END;
    }
    return HTTP_MORE;
}

static HttpEvent read_some(HttpParser *parser, Str *input, Str *data) {
    switch (parser->state) {
    case IN_HEAD:
        return read_head(parser, input);
    case IN_SIZED_BODY:
        return read_counted(parser, input, data, AT_END);
    case IN_CHUNK:
        return read_counted(parser, input, data, IN_CHUNK_END);
    case IN_OPEN_BODY:
        *data = *input;
        *input = str_skip(*input, input->len);
        return HTTP_DATA;
    default:
        return read_chunk_line(parser, input);
    }
}

static HttpEvent end_message(HttpParser *parser) {
    http_parser_free(parser);
    parser->state = IN_HEAD;
    parser->skipped = 0;
    return HTTP_END;
}

HttpEvent http_parse(HttpParser *parser, Str *input, Str *data) {
    while (!parser->error) {
        if (parser->state == AT_END)
            return end_message(parser);
        if (input->len == 0)
            return HTTP_MORE;
        HttpEvent event = read_some(parser, input, data);
        if (event != HTTP_MORE)
            return event;
    }
    return HTTP_ERROR;
}

HttpEvent http_parse_close(HttpParser *parser) {
    if (parser->error)
        return HTTP_ERROR;
    if (parser->state == IN_OPEN_BODY || parser->state == AT_END)
        return end_message(parser);
    if (http_parser_is_idle(parser))
        return HTTP_MORE;
    return fail(parser, 400, "the connection was closed in the middle of a message");
}
