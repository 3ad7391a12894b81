// policy/dialect/kind_rules.h: makes MatchCriteria for a dialect that matches by kind, since rules
// and webhooks know only resources. The dialect's `match` must still test the kind itself.
//
// A built-in kind becomes its resource. The plural of any other kind is whatever its CRD says, the
// CRD may not exist yet, and a wrong guess would let every write pass unseen. So such a kind
// becomes the resource "*", and MatchCriteria.kinds keeps the other kinds out.
#pragma once

#include "data/build.h"
#include "k8s/match.h"

// Each part is a glob, as in base/glob.h. The core group is "", and so is the main resource. With a
// subresource, `kind` is that of the parent.
typedef struct {
    Str group, version, kind, subresource;
} KindPattern;

typedef VEC(KindPattern) KindPatternVec;

// The resources that share a group, a version and operations.
typedef struct {
    Value group, version;
    unsigned operations;
    MapBuilder resources; // a set
} KindRule;

// Start from {.arena = arena}.
typedef struct {
    Arena *arena;
    // A CRD may have a built-in kind's name and another plural. If this is set, a built-in kind
    // whose group is a glob is taken for a custom one, so that such a CRD is covered too.
    bool allows_any_plural;
    VEC(KindRule) rules;
    MapBuilder indexes;     // from a text that identifies a rule to its index
    MapBuilder kinds;       // of the patterns that can match a main resource
    bool has_unknown_kind;  // one of those kinds is not built in
    bool has_wildcard_kind; // one of them is a glob
} KindRules;

// `operations` is as in MatchRule.
void kind_rules_add(KindRules *rules, KindPattern pattern, unsigned operations);

// Sets `rules` and `kinds`, and leaves the rest of *out alone. False if the arena is full.
MUST_USE bool kind_rules_finish(const KindRules *rules, MatchCriteria *out);

// The built-in kind that the pattern names, in any version, or NULL. A kind that is a glob names
// none. The `resource` of a kind that only a subresource has is like "pods/exec".
const KindInfo *kind_pattern_builtin(KindPattern pattern);

// The built-in main resource that the pattern names, or NULL if only "*" can cover it.
const Str *kind_pattern_resource(KindPattern pattern);
