#include "support/test.h"

#include "net/http.h"

#include <stdlib.h>

#define POST "POST /a HTTP/1.1\r\nHost: h\r\n"
#define CHUNKED POST "Transfer-Encoding: chunked\r\n\r\n"
#define OK "HTTP/1.1 200 OK\r\n"

// `want` spells the events: a head in brackets, the body's bytes, "." for an end, "!" and the
// status for an error.
typedef struct {
    const char *input, *want;
    const char *method; // that a response answers
} Case;

// clang-format off
static const Case requests[] = {
    {"GET /b?c HTTP/1.1\r\nhost:h\r\nX-Note: \t a b \r\n\r\n", "[GET /b?c a b]."},
    {"\r\n\nGET / HTTP/1.1\nHost: h\n\n", "[GET /]."},
    {"GET / HTTP/1.0\r\n\r\n", "[GET / close]."},
    {"GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n", "[GET /]."},
    {POST "Connection: a, Close\r\n\r\n", "[POST /a close]."},
    {POST "Content-Length: 2\r\nExpect: 100-Continue\r\n\r\nhi", "[POST /a continue]hi."},
    {POST "Content-Length: 1\r\n\r\na" POST "Content-Length: 0\r\n\r\n", "[POST /a]a.[POST /a]."},
    {POST "Content-Length: 1\r\nContent-Length: 1\r\n\r\na", "[POST /a]a."},
    {CHUNKED "2 ;a=b\r\nhi\r\nA\r\n0123456789\r\n0\r\nT: 1\r\n\r\n" POST "\r\n",
     "[POST /a]hi0123456789.[POST /a]."},

    {POST "Content-Length: 3\r\n\r\nhi", "[POST /a]hi!400"},
    {POST, "!400"},
    {"hello\r\n\r\n", "!400"},
    {"GET  / HTTP/1.1\r\nHost: h\r\n\r\n", "!400"},
    {"GET /\x01 HTTP/1.1\r\nHost: h\r\n\r\n", "!400"},
    {"PRI * HTTP/2.0\r\n\r\n", "!505"},
    {"GET / HTTP/1.1\r\n\r\n", "!400"},
    {POST "Host: h\r\n\r\n", "!400"},
    {POST "A : b\r\n\r\n", "!400"},
    {POST "A: b\r\n c\r\n\r\n", "!400"},
    {POST "A: b\rc\r\n\r\n", "!400"},
    {POST "Content-Length: +1\r\n\r\n", "!400"},
    {POST "Content-Length: 1, 1\r\n\r\n", "!400"},
    {POST "Content-Length: 18446744073709551616\r\n\r\n", "!400"},
    {POST "Content-Length: 1\r\nContent-Length: 2\r\n\r\n", "!400"},
    {POST "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", "!400"},
    {POST "Transfer-Encoding: gzip, chunked\r\n\r\n", "!501"},
    {"POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n", "!400"},
    {POST "Expect: more\r\n\r\n", "!417"},
    {CHUNKED "0x2\r\n", "[POST /a]!400"},
    {CHUNKED "\r\n", "[POST /a]!400"},
    {CHUNKED "10000000000000000\r\n", "[POST /a]!400"},
    {CHUNKED "2\nhi\r\n0\r\n\r\n", "[POST /a]!400"},
    {CHUNKED "1\r\nhi\r\n0\r\n\r\n", "[POST /a]h!400"},
};

static const Case responses[] = {
    {OK "Content-Length: 2\r\n\r\nhi", "[200]hi."},
    {OK "Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n0\r\n\r\n", "[200]ab."},
    {OK "\r\nall the rest", "[200 close]all the rest."},
    {"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 204\r\n\r\n", "[204]."},
    {"HTTP/1.1 101 Switching Protocols\r\n\r\n", "[101]."},
    {"HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n", "[304]."},
    {OK "Content-Length: 9\r\n\r\n", "[200].", "HEAD"},
    {OK "\r\n", "[200].", "CONNECT"},
    {"HTTP/1.1 403 No\r\nContent-Length: 2\r\n\r\nno", "[403]no.", "CONNECT"},
    {OK "Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n", "[200]a!400"},
    {"HTTP/1.1 20 OK\r\n\r\n", "!400"},
    {"SSH-2.0-x\r\n\r\n", "!400"},
};
// clang-format on

static void note(Buf *out, const HttpParser *parser, HttpEvent event, Str data) {
    const HttpHead *head = &parser->head;
    if (event == HTTP_HEAD) {
        Str extra = http_field(head, "x-note");
        if (head->status)
            buf_printf(out, "[%d", head->status);
        else
            buf_printf(out, "[%.*s %.*s", STR_ARG(head->method), STR_ARG(head->target));
        buf_printf(out, "%s%.*s%s%s]", extra.len ? " " : "", STR_ARG(extra),
                   head->keep_alive ? "" : " close", head->expects_continue ? " continue" : "");
    } else if (event == HTTP_DATA) {
        buf_add(out, data);
    } else if (event == HTTP_END) {
        buf_add_char(out, '.');
    } else if (event == HTTP_ERROR) {
        buf_printf(out, "!%d", parser->error_status);
    }
}

// Feeds `first` bytes, then `step` at a time, each piece from memory of its own.
static Str events(HttpSide side, const char *method, Str input, size_t first, size_t step) {
    Buf out = buf_in(test_arena());
    HttpParser parser = http_parser(side);
    http_parser_expect(&parser, str_from(method));
    for (size_t size = first; input.len > 0 && !parser.error; size = step) {
        size = size_min(size, input.len);
        char *copy = malloc(size);
        assert_non_null(copy);
        Str piece = {memcpy(copy, input.ptr, size), size}, data = {0};
        input = str_skip(input, size);
        for (HttpEvent event = HTTP_HEAD; event != HTTP_MORE && event != HTTP_ERROR;) {
            event = http_parse(&parser, &piece, &data);
            note(&out, &parser, event, data);
        }
        free(copy);
    }
    if (!parser.error)
        note(&out, &parser, http_parse_close(&parser), STR(""));
    http_parser_free(&parser);
    return buf_str(&out);
}

static void expect_however_cut(HttpSide side, const Case *test) {
    Str input = str_from(test->input);
    expect_text(test->input, events(side, test->method, input, 1, 1), test->want);
    for (size_t cut = 1; cut <= input.len; cut++)
        expect_text(test->input, events(side, test->method, input, cut, input.len), test->want);
}

static void requests_read_the_same_however_cut(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        expect_however_cut(HTTP_REQUESTS, &requests[i]);
}

static void responses_read_the_same_however_cut(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(responses); i++)
        expect_however_cut(HTTP_RESPONSES, &responses[i]);
}

static void expect_padded(const char *before, char filler, size_t count, const char *after,
                          const char *want) {
    Buf text = buf_in(test_arena());
    buf_add_cstr(&text, before);
    buf_add_repeat(&text, filler, count);
    buf_add_cstr(&text, after);
    expect_text(before, events(HTTP_REQUESTS, NULL, buf_str(&text), text.len, 1), want);
    expect_text(before, events(HTTP_REQUESTS, NULL, buf_str(&text), 1, 1000), want);
}

static void all_but_the_body_is_limited(void **state) {
    (void)state;
    size_t room = HTTP_MAX_HEAD - strlen(POST "A: \r\n\r\n");
    expect_padded(POST "A: ", 'a', room, "\r\n\r\n", "[POST /a].");
    expect_padded(POST "A: ", 'a', room + 1, "\r\n\r\n", "!431");
    expect_padded("", '\n', HTTP_MAX_HEAD + 1, "", "!431");
    expect_padded(CHUNKED "0;", 'a', HTTP_MAX_HEAD - 4, "\r\n\r\n", "[POST /a].");
    expect_padded(CHUNKED "0;", 'a', HTTP_MAX_HEAD - 3, "\r\n\r\n", "[POST /a]!400");
    expect_padded(CHUNKED "0\r\nA:", 'a', HTTP_MAX_HEAD - 8, "\r\nB: b\r\n\r\n", "[POST /a]!400");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(requests_read_the_same_however_cut),
        cmocka_unit_test(responses_read_the_same_however_cut),
        cmocka_unit_test(all_but_the_body_is_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
