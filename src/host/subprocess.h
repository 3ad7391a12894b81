// host/subprocess.h: runs a program on a libuv loop, and collects its standard output. The program
// inherits usher's standard error.
#pragma once

#include "base/diag.h"

#include <uv.h>

typedef struct {
    Str command; // looked for in PATH, unless it has a slash
    StrVec args;
    StrVec env; // each NAME=VALUE adds to usher's own variables, or replaces one
    bool inherits_stdin;
    Str input; // otherwise this is its standard input; at most PIPE_BUF bytes
    uint64_t timeout_ms;
} SubprocessOptions;

typedef struct {
    const char *failure; // NULL on success; else a predicate, such as "exited with status 1"
    bool has_exited;     // false if usher killed it, for its time or for the size of its output
    Str output;
} SubprocessResult;

typedef struct Subprocess Subprocess;

// `result` lasts only for the call. The Subprocess must no longer be used.
typedef void SubprocessDone(void *data, const SubprocessResult *result);

// Keeps no pointer into `options`. Returns 0, or libuv's error, such as UV_ENOENT.
MUST_USE int subprocess_start(uv_loop_t *loop, const SubprocessOptions *options,
                              SubprocessDone *done, void *data, Subprocess **out);

// Kills the program. `done` is not called. NULL is allowed.
void subprocess_cancel(Subprocess *run);
