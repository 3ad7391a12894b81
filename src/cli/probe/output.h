// cli/probe/output.h: writes the results of `usher probe` as text or as JSON.
#pragma once

#include "probe/health.h"

void probe_write_text(Buf *out, Arena *arena, const HealthProbe *probes, size_t count);
void probe_write_json(Buf *out, Arena *arena, const HealthProbe *probes, size_t count);
