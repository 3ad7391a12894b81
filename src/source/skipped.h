// source/skipped.h: words the warnings about documents in a folder of policies that are not
// objects.
//
// Other engines' libraries keep such a file beside each policy, and a warning for each would bury
// the ones that matter.
#pragma once

#include "source/objects.h"

// Rewrites the warnings that reading `contents` gave. Those about the settings of a test are
// dropped, those about files of one name become one, and a kustomization that would change the
// policies gets a warning that says so. The warnings about a file with one of `policies` in it stay
// as they are. False if the arena is full.
MUST_USE bool skipped_sum_up(Arena *arena, const FolderContents *contents, const NodeVec *policies,
                             DiagVec *warnings);
