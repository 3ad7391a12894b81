// net/http.h: HTTP/1.1 requests and responses: bytes in, events out. It does no I/O.
//
//     HttpParser parser = http_parser(HTTP_RESPONSES);
//     for each piece that arrives, of any size:
//         while ((event = http_parse(&parser, &piece, &data)) != HTTP_MORE) ...
//
// Each message produces HTTP_HEAD, any number of HTTP_DATA, and HTTP_END, after which the next
// message may follow. A message that two parsers could frame differently is rejected, to prevent
// request smuggling. Bodies are never copied or buffered, so they may be endless, and limiting
// their size is the caller's job.
#pragma once

#include "base/buf.h"

// The size limit for a start line with its header fields. It also limits a chunk's size line, and
// the trailers.
#define HTTP_MAX_HEAD (64 * KIB)

typedef enum {
    HTTP_REQUESTS,
    HTTP_RESPONSES,
} HttpSide;

typedef enum {
    HTTP_MORE,  // all the input is used up
    HTTP_HEAD,  // see `head`
    HTTP_DATA,  // a piece of the body
    HTTP_END,   // the message is complete; any bytes after it are still in the input
    HTTP_ERROR, // see `error`; every later call returns HTTP_ERROR too
} HttpEvent;

typedef enum {
    HTTP_BODY_NONE,
    HTTP_BODY_SIZED,
    HTTP_BODY_CHUNKED,
    HTTP_BODY_UNTIL_CLOSE,
} HttpFraming;

// The start line and header fields of a message. The strings are valid until the next call to the
// parser, and only as long as the input is.
typedef struct {
    Str method, target; // of a request
    int status;         // of a response
    Str reason;
    Str fields; // the header lines: see http_field
    bool is_http10;
    bool keep_alive;
    bool expects_continue;
    HttpFraming framing;
    uint64_t content_length; // of HTTP_BODY_SIZED
} HttpHead;

typedef struct {
    HttpHead head;
    const char *error; // a constant, which quotes none of the input
    int error_status;  // the status code that a server should answer with

    // Private.
    HttpSide side;
    int state;
    bool answers_head, answers_connect;
    Buf partial; // buffers a head or a line that arrives in several pieces
    size_t line_start, skipped;
    uint64_t remaining;
} HttpParser;

HttpParser http_parser(HttpSide side);
void http_parser_free(HttpParser *parser);

// Tells the parser which method the next response answers. A response to HEAD, or a successful
// response to CONNECT, has no body whatever its headers say.
void http_parser_expect(HttpParser *parser, Str method);

// Takes bytes from the front of *input. *data is set for HTTP_DATA, and points into the input.
// Interim responses (1xx, except 101) are skipped.
HttpEvent http_parse(HttpParser *parser, Str *input, Str *data);

// Call this when the peer has closed the connection and http_parse has returned HTTP_MORE. Returns
// HTTP_END if the close ends a body, HTTP_MORE between messages, and HTTP_ERROR in the middle of a
// message.
HttpEvent http_parse_close(HttpParser *parser);

// Whether the parser is between messages, with no part of the next message received.
bool http_parser_is_idle(const HttpParser *parser);

// The bytes that the parser has allocated, to buffer a head that arrived in pieces.
static inline size_t http_parser_memory(const HttpParser *parser) {
    return parser->partial.cap;
}

// The value of the first header field of that name, ignoring case, with surrounding white space
// removed. Empty if there is no such field.
Str http_field(const HttpHead *head, const char *name);

// The values of all header fields of that name, joined by commas.
Str http_field_list(Arena *arena, const HttpHead *head, const char *name);

// Whether `text` can be sent as a field's value: it has no line break or other control character.
bool http_is_field_value(Str text);

// Appends a header line with credentials in the Basic scheme, unless `user` is empty.
void http_add_basic_auth(Buf *out, const char *field, Str user, Str password);

// The reason phrase of a status code, such as "Not Found".
const char *http_reason(int status);
