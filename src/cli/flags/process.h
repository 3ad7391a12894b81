// cli/flags/process.h: the flags of the commands that keep running, `serve` and `controller`.
#pragma once

#include "cli/command.h"
#include "webhook/http/listen.h"

// --log-format and --log-level.
extern const Flag log_flags[];

// Tells the user why the process cannot start.
typedef void StartFailureReporter(const Diag *diag);

// Configures the log. *report is set to suit the log's format, even if this fails.
MUST_USE bool log_flags_apply(const Args *args, StartFailureReporter **report, Diag *diag);

#define BIND_FLAG                                                                                  \
    {                                                                                              \
        "bind", 0, "ADDRESS", "An IP address to listen on (default: all in a pod, else loopback)", \
            .repeats = true                                                                        \
    }

// Reads --port and --bind.
MUST_USE bool listen_flags_read(const Args *args, ListenOptions *out, Diag *diag);

bool process_is_in_pod(void);
