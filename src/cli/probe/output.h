// cli/probe/output.h: the results of `usher probe`, for a person and for a program.
#pragma once

#include "probe/health.h"

void probe_write_text(Buf *out, Arena *arena, const HealthProbe *probes, size_t count);
void probe_write_json(Buf *out, Arena *arena, const HealthProbe *probes, size_t count);
