// rollout/listing.h: what `usher policy list` shows.
#pragma once

#include "rollout/snapshot.h"

// *out is the JSON output, which docs/rolling-out.md describes. It lives in the target's arena.
// What could not be found out is appended to *warnings. It blocks.
MUST_USE bool listing_make(const InstallTarget *target, const Snapshot *snapshot, Value *out,
                           DiagVec *warnings, Diag *diag);

// Writes the same as a table, with the problems below it. The text is safe for a terminal.
void listing_write(Buf *out, Arena *arena, Value listing);
