// What arrives on a connection, read as requests and as responses, whole and in pieces.
#include "net/http.h"
#include "kube/reply.h"
#include "support/fuzz.h"

#include <stdlib.h>

typedef struct {
    HttpSide side;
    const char *method; // that responses answer
} Role;

typedef struct {
    Arena *arena;
    HttpParser parser;
    Buf events;
    uint64_t body_len;
    bool in_message;
} Reading;

static void note_head(Reading *reading) {
    const HttpHead *head = &reading->parser.head;
    KubeReply reply = {0};
    kube_reply_read_fields(reading->arena, head->fields, &reply);
    Str host = http_field(head, "host");
    REQUIRE(reading->arena, http_is_field_value(host) && http_is_field_value(head->target),
            "a control character got through");
    buf_printf(&reading->events, "[%.*s %.*s %d %.*s %d%d%d%d %zu ", STR_ARG(head->method),
               STR_ARG(head->target), head->status, STR_ARG(head->reason), head->is_http10,
               head->keep_alive, head->expects_continue, head->framing, reply.warnings.len);
    buf_add(&reading->events, head->fields);
    buf_add_char(&reading->events, ']');
    reading->body_len = 0;
}

static void note(Reading *reading, HttpEvent event, Str data) {
    const HttpParser *parser = &reading->parser;
    if (event == HTTP_MORE)
        return;
    if (event == HTTP_ERROR) {
        buf_printf(&reading->events, "!%d %s", parser->error_status, parser->error);
        return;
    }
    REQUIRE(reading->arena, reading->in_message == (event != HTTP_HEAD), "events out of order");
    reading->in_message = event != HTTP_END;
    if (event == HTTP_HEAD) {
        note_head(reading);
    } else if (event == HTTP_DATA) {
        buf_add(&reading->events, data);
        reading->body_len += data.len;
    } else {
        REQUIRE(reading->arena,
                parser->head.framing != HTTP_BODY_SIZED ||
                    reading->body_len == parser->head.content_length,
                "the body is not of its stated length");
        buf_add_char(&reading->events, '.');
    }
}

// From memory that is freed afterwards, as a connection's buffer is used again.
static void feed(Reading *reading, Str bytes) {
    char *copy = malloc(bytes.len);
    if (!copy)
        fuzz_fail("no memory");
    Str piece = {memcpy(copy, bytes.ptr, bytes.len), bytes.len}, data = {0};
    HttpEvent event;
    do {
        event = http_parse(&reading->parser, &piece, &data);
        note(reading, event, data);
    } while (event != HTTP_MORE && event != HTTP_ERROR);
    REQUIRE(reading->arena, event == HTTP_ERROR || piece.len == 0, "input was left over");
    free(copy);
}

static Str events(Arena *arena, Role role, Str input, size_t step) {
    Reading reading = {arena, http_parser(role.side), buf_in(arena)};
    http_parser_expect(&reading.parser, str_from(role.method));
    for (; input.len > 0 && !reading.parser.error; input = str_skip(input, step))
        feed(&reading, str_slice(input, 0, step));
    if (!reading.parser.error)
        note(&reading, http_parse_close(&reading.parser), STR(""));
    http_parser_free(&reading.parser);
    return buf_str(&reading.events);
}

Str fuzz_one(Arena *arena, Str input) {
    static const char *const methods[] = {"GET", "GET", "HEAD", "CONNECT"};
    uint64_t hash = fuzz_hash(input) >> 8;
    Role roles[] = {{HTTP_REQUESTS}, {HTTP_RESPONSES, methods[input.len % COUNT_OF(methods)]}};
    Buf outcome = buf_in(arena);
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        Str whole = events(arena, roles[i], input, input.len);
        size_t steps[] = {1 + hash % 4, 1 + hash % (input.len + 1)};
        for (size_t s = 0; s < COUNT_OF(steps); s++)
            require_text(arena, "in pieces", events(arena, roles[i], input, steps[s]), whole);
        buf_add(&outcome, whole);
    }
    return buf_str(&outcome);
}
