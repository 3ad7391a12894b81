// offline/dry_run/manifest_edit.h: repeats on the user's manifest a change that a policy made to
// the defaulted object, so that the manifest gains the change and none of the defaults.
#pragma once

#include "data/value.h"

// `before` is the manifest `written` with the API server's defaults, and `after` is `before` after
// a mutation. Fields that the mutation did not touch keep the order and spelling of the manifest.
Value manifest_replay_change(Arena *arena, Value written, Value before, Value after);
