// cli/flags/request.h: the flags that describe the request in which a manifest would be sent.
#pragma once

#include "cli/command.h"
#include "offline/preview.h"

// --namespace, --as and --as-group.
extern const Flag request_flags[];

// The time in the result is the present.
DryRunOptions request_flags_read(const Args *args);

// --now, which replaces options->time.
extern const Flag now_flags[];

MUST_USE bool now_flags_read(const Args *args, DryRunOptions *options, Diag *diag);

// --operation. Its default is UPDATE if --old is given, and CREATE otherwise.
MUST_USE bool operation_flag_read(const Args *args, AdmissionOperation *out, Diag *diag);
