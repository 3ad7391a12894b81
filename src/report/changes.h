// report/changes.h: shows a person what a patch changes.
//
//     - spec.containers[0].image: nginx
//     + spec.containers[0].image: registry.example/nginx
//     + metadata.labels["app.kubernetes.io/name"]: web
#pragma once

#include "base/buf.h"
#include "data/value.h"

// `patch` must come from diff_patch, with `before` as the original. Each line is indented, and safe
// for a terminal.
void changes_write(Buf *out, Arena *scratch, Value before, Value patch);
