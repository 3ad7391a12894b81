// base/diag.h: errors and warnings with a source position and a suggested fix.
//
// This is how every function reports a failure: the code nearest the cause describes it in the
// caller's Diag and returns false. Only the outermost layer, a command or the server, prints it.
//
// A Diag owns its text but only points at its Source, so render the Diag before the Source is
// freed.
#pragma once

#include "base/buf.h"

// A line and a column, both counted from 1. Columns count code points.
typedef struct {
    size_t line, column;
} SourcePosition;

// A text that a user wrote, and its name in messages, which is usually a file's path.
typedef struct {
    Str name;
    Str text;
    const SourcePosition *marks; // from source_index; may be NULL
} Source;

// A range of bytes in a source.
typedef struct {
    const Source *source; // NULL: no position
    size_t start, len;
} Span;

#define NO_SPAN ((Span){0})

// Where the span starts. Line and column are zero for NO_SPAN.
SourcePosition span_position(Span span);

// The source text that the span covers. Empty for NO_SPAN.
static inline Str span_text(Span span) {
    return span.source ? str_slice(span.source->text, span.start, span.start + span.len) : STR("");
}

// Builds an index that speeds up span_position. Without the index, each call counts lines from the
// start of the text, which is quadratic for a long text with many spans.
MUST_USE bool source_index(Arena *arena, Source *source);

// The causes that some caller has to tell apart. Code branches on these, never on a message's text.
typedef enum {
    DIAG_OTHER,
    DIAG_NO_MEMORY,
    DIAG_UNDECLARED_VARIABLE, // from cel_compile; the span covers exactly the variable's name
    DIAG_SKIPPED_DOCUMENT,    // a warning that a document is not a Kubernetes object
    DIAG_UNSUPPORTED,         // a policy is valid for its own engine, but usher cannot run it
} DiagCode;

// Initialise with {0}. A message or a fix that does not fit is truncated.
typedef struct {
    Span span;
    char message[1024];
    char fix[512]; // empty if there is no advice
    DiagCode code;
} Diag;

typedef VEC(Diag) DiagVec;

// Sets the code, the span and the message. The fix is left alone, so diag_set_fix may be called
// before or after. The arguments may point into `diag`: to reword a failure and keep its cause,
// pass `diag->code` and `diag->message`.
void diag_set_code(Diag *diag, DiagCode code, Span span, const char *format, ...) PRINTF_LIKE(4, 5);
#define diag_set(diag, ...) diag_set_code((diag), DIAG_OTHER, __VA_ARGS__)
void diag_set_fix(Diag *diag, const char *format, ...) PRINTF_LIKE(2, 3);

// These are macros so that the compiler and the static analyser can see that the result is false.
#define diag_fail(...) (diag_set(__VA_ARGS__), false)
#define diag_fail_code(...) (diag_set_code(__VA_ARGS__), false)
#define diag_no_memory(diag)                                                                       \
    diag_fail_code((diag), DIAG_NO_MEMORY, NO_SPAN, "the memory limit was reached")

// Appends several lines: "file:line:column: severity: message", the source line, a caret and the
// fix. If the Diag has no position, the first line starts with "usher: ".
void diag_render(Buf *out, const Diag *diag, const char *severity);

// Appends one line, with no newline and no source text: "file:line:column: message (fix)".
void diag_render_brief(Buf *out, const Diag *diag);
