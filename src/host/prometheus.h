// host/prometheus.h: writes metrics in Prometheus's text format.
#pragma once

#include "base/buf.h"

// The HELP and TYPE lines that introduce a metric.
void prometheus_add_heading(Buf *out, const char *name, const char *type, const char *help);

// A whole gauge with no labels, with its heading.
void prometheus_add_gauge(Buf *out, const char *name, const char *help, int64_t value);

// Likewise for a counter.
void prometheus_add_counter(Buf *out, const char *name, const char *help, uint64_t value);

// One sample with one label, below a heading. `label_value` must need no escapes.
void prometheus_add_sample(Buf *out, const char *name, const char *label, const char *label_value,
                           uint64_t value);

// Appends `name="value"`. The format has escapes only for a quote, a backslash and a line feed. So
// any other character that is not printable is spelt out in the value that Prometheus stores, as in
// \u202e, and an invalid byte as in \xff. A backslash that would look like the start of such a
// spelling becomes \x5c, because Prometheus refuses a sample whose labels equal another's.
void prometheus_add_label(Buf *out, const char *name, Str value);
