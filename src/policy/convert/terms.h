// policy/convert/terms.h: builds the text of native CEL conditions. Constant terms are folded, so
// that a test which cannot matter is not printed. The caller checks whether the arena is full.
#pragma once

#include "data/value.h"

// An expression of the type bool.
typedef Str Term;

#define TERM_TRUE STR("true")
#define TERM_FALSE STR("false")

Term term_all(Arena *arena, const StrVec *terms);
Term term_any(Arena *arena, const StrVec *terms);
Term term_and(Arena *arena, Term a, Term b);
Term term_or(Arena *arena, Term a, Term b);
Term term_not(Arena *arena, Term term);

// Any expression in parentheses, even if it ends with a comment.
Str term_group(Arena *arena, Str expression);

// A JSON value as a literal. The second has the type dyn, whatever the value.
Str term_literal(Arena *arena, Value value);
Str term_dyn_literal(Arena *arena, Value value);

// Whether the string `subject` matches the glob, or one in the list of globs: see base/glob.h.
Term term_matches_glob(Arena *arena, const char *subject, Str glob);
Term term_matches_any(Arena *arena, const char *subject, Value globs);

// Like term_matches_any, but an empty list stands for every string.
Term term_is_listed(Arena *arena, const char *subject, Value globs);

// Whether the map `labels` matches the label selector.
Term term_selects(Arena *arena, const char *labels, Value selector);

// A request's optional fields, which are empty where they are missing. The namespace of a request
// for a Namespace is its name.
#define TERM_NAME "request.?name.orValue(\"\")"
#define TERM_NAMESPACE "request.?namespace.orValue(\"\")"
#define TERM_SUBRESOURCE "request.?subResource.orValue(\"\")"
#define TERM_GROUPS "request.userInfo.?groups.orValue([])"
#define TERM_NAMESPACE_LABELS "namespaceObject.metadata.?labels.orValue({})"

#define TERM_IS_NAMESPACE "request.kind.group == \"\" && request.kind.kind == \"Namespace\""
