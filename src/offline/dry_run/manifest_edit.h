// offline/dry_run/manifest_edit.h: carries a change over from an object with all its defaults to
// the manifest that it was made from, so that the manifest gains the change and none of the
// defaults.
#pragma once

#include "data/value.h"

// `before` is `written` as a server would see it, and `after` is `before` once changed. What the
// change does not touch stays as it is written, in its order and spelling.
Value manifest_replay_change(Arena *arena, Value written, Value before, Value after);
