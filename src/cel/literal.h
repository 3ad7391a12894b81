// cel/literal.h: writes a JSON value as a CEL expression that Kubernetes accepts.
#pragma once

#include "base/buf.h"
#include "data/value.h"

// Appends printable ASCII on one line. With `as_dyn` the expression has the type dyn.
void cel_literal_write(Buf *out, Value value, bool as_dyn);
