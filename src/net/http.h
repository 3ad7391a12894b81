// net/http.h: HTTP/1.1 requests and responses: bytes in, events out. It does no I/O.
//
//     HttpParser parser = http_parser(HTTP_RESPONSES);
//     for each piece that arrives, of any size:
//         while ((event = http_parse(&parser, &piece, &data)) != HTTP_MORE) ...
//
// Each message gives HTTP_HEAD, any number of HTTP_DATA, and HTTP_END; then the next may follow.
// Whatever two readers could frame differently is refused. Bodies are never copied or gathered,
// so they may be endless, and limiting them is the caller's job.
#pragma once

#include "base/buf.h"

// A start line with its header fields; also a chunk's size line, and the trailers.
#define HTTP_MAX_HEAD (64 * KIB)

typedef enum {
    HTTP_REQUESTS,
    HTTP_RESPONSES,
} HttpSide;

typedef enum {
    HTTP_MORE,  // all the input is used up
    HTTP_HEAD,  // see `head`
    HTTP_DATA,  // a piece of the body
    HTTP_END,   // the message is whole; what follows it is still in the input
    HTTP_ERROR, // see `error`; every later call says the same
} HttpEvent;

typedef enum {
    HTTP_BODY_NONE,
    HTTP_BODY_SIZED,
    HTTP_BODY_CHUNKED,
    HTTP_BODY_UNTIL_CLOSE,
} HttpFraming;

// Its strings are valid until the next call to the parser, and only while the input is.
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
    int error_status;  // what a server should answer

    // Private.
    HttpSide side;
    int state;
    bool answers_head, answers_connect;
    Buf partial; // a head or a line that came in pieces
    size_t line_start, skipped;
    uint64_t remaining;
} HttpParser;

HttpParser http_parser(HttpSide side);
void http_parser_free(HttpParser *parser);

// A response to HEAD, and a success of CONNECT, has no body whatever it says. So a client names
// the method before it parses the response.
void http_parser_expect(HttpParser *parser, Str method);

// Takes bytes from the front of *input. *data is set for HTTP_DATA, and points into the input.
// Interim responses (1xx, but for 101) are passed over.
HttpEvent http_parse(HttpParser *parser, Str *input, Str *data);

// Call when the peer has closed and http_parse has said HTTP_MORE. Gives HTTP_END if that ends a
// body, HTTP_MORE between messages, and HTTP_ERROR inside one.
HttpEvent http_parse_close(HttpParser *parser);

// Whether no part of a further message has come.
bool http_parser_is_idle(const HttpParser *parser);

// The bytes that it has allocated, for a head that came in pieces.
static inline size_t http_parser_memory(const HttpParser *parser) {
    return parser->partial.cap;
}

// The first field of that name, in any case, without the space around it. Empty if there is none.
Str http_field(const HttpHead *head, const char *name);

// Whether `text` can be sent as a field's value: it has no line break or other control character.
bool http_is_field_value(Str text);

// "Not Found".
const char *http_reason(int status);
