// controller/registration/wider_selector.h: one label selector that matches all that several
// selectors match, for a webhook that is merged from several. It is as narrow as is simple to
// prove, since a webhook that fails closed blocks whatever it selects while usher is down.
//
// Pure; the result lives in the arena, which the caller checks.
#pragma once

#include "data/value.h"

// `selectors` is a list that has the matchExpressions of each selector, as requirement_add_terms
// writes them. The result is such a list too, or absent if it would be empty. It has:
//
// - each term that all the selectors have;
// - for each other key that all of them require, `In` with all their values. If one of them has no
//   values, or if `lists_values` is false, that is `Exists`.
Value wider_selector_terms(Arena *arena, Value selectors, bool lists_values);
