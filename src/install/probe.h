// install/probe.h: dry runs that show whether the API server can call an installation.
#pragma once

#include "install/site.h"

// The name of the twin below.
#define PROBE_WEBHOOK "probe.usher.internal"

// Whether a dry run came back with usher's answer to it.
bool probe_arrives(const Site *site, Arena *arena);

// The API server keeps to itself why a call failed open. So this registers, for a moment, a twin of
// the first webhook of `configuration` that fails closed and matches nothing but its own dry run.
// *out is the API server's message, or empty if the call works or there is no webhook yet.
MUST_USE bool probe_find_error(const Site *site, Arena *arena, Value configuration, Str *out,
                               Diag *diag);
