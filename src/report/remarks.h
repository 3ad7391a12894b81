// report/remarks.h: what `check` says about an object besides the answer that a client would get:
// audited failures, exceptions, what would be generated or deleted, and where errors arose.
// The formats text, YAML, JUnit and SARIF all print the same remarks.
#pragma once

#include "offline/preview.h"

typedef enum {
    REMARK_DENIED, // by a policy of another dialect than the one that words the denial
    REMARK_AUDITED,
    REMARK_EXCEPTED,
    REMARK_GENERATED,
    REMARK_DELETED,
    REMARK_ERROR, // in an exception, or in a policy of another engine than the API server
    REMARK_TYPE_COUNT,
} RemarkType;

typedef struct {
    const char *label;   // before the text: "audit: "
    const char *level;   // in SARIF
    const char *counted; // in the totals, after a number; NULL if it is not counted
} RemarkWords;

extern const RemarkWords remark_words[REMARK_TYPE_COUNT];

typedef struct {
    RemarkType type;
    Str policy;
    Str text;     // names the policy and its place; it is not escaped for a terminal
    Value object; // for REMARK_GENERATED, with the data of Secrets hidden
} Remark;

typedef VEC(Remark) RemarkVec;

// The remarks on the object, apart from those on its pod template, in the order of evaluation. The
// caller must check whether the arena is full.
RemarkVec remarks_of(Arena *arena, const PreviewResult *result);

// Whether remarks_of tells of this error, so that it is not an "ignored error" as well.
bool remarks_cover_error(const PolicyResult *result);

// When a result of POLICY_OUTCOME_DELETED is next due, in RFC 3339. Empty if it never is.
Str remarks_next_run(Arena *arena, const PolicyResult *result);
