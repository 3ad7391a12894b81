// data/scalar/image_pattern.h: globs over references to container images.
//
// A glob covers the whole text, and ignores the case of letters. `*` stands for any text, '/'
// included, `?` for one character, `[a-z]` and `[!a-z]` for one of a set, and `{a,b}` for one of
// several globs. `\` makes the next character an ordinary one.
#pragma once

#include "base/diag.h"

// Fails, with no span, if the glob is malformed. Such a glob matches nothing.
MUST_USE bool image_pattern_check(Str glob, Diag *diag);

// Fails, with no span, for the usual mistakes by which a well-formed glob matches none of the
// images that were meant, such as a list with commas, or a registry's name alone.
MUST_USE bool image_pattern_check_intent(Str glob, Diag *diag);

// Whether the glob matches the text as it stands. For a glob that exempts an image from a check,
// pass image_normal_form, since the Pod's author chooses the spelling.
bool image_pattern_matches(Str glob, Str text);

// Whether the glob matches any way of writing the reference, so that no spelling escapes a glob
// that demands a check. Those ways differ in Docker Hub's names, `library/`, the port 443, `latest`
// and whether the tag or the digest is left out. A digest with no tag stands for every tag.
bool image_pattern_covers(Str glob, Str reference);

// About the most steps that either takes, for a caller that keeps a budget.
uint64_t image_pattern_cost(Str glob, Str reference);

// REGISTRY/REPOSITORY[:TAG][@DIGEST], with the registry in lower case, under its usual name and
// without the port 443. A text that is no reference is returned as it is.
Str image_normal_form(Arena *arena, Str reference);
