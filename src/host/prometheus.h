// host/prometheus.h: writes metrics in Prometheus's text format.
#pragma once

#include "base/buf.h"

// The HELP and TYPE lines that introduce a metric.
void prometheus_add_heading(Buf *out, const char *name, const char *type, const char *help);

// A whole gauge with no labels, with its heading.
void prometheus_add_gauge(Buf *out, const char *name, const char *help, int64_t value);

// Appends `name="value"`, escaped.
void prometheus_add_label(Buf *out, const char *name, Str value);
