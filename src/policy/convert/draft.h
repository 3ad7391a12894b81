// policy/convert/draft.h: one part of another engine's policy, on its way to a native policy.
//
// A draft starts with all that Policy and PolicyBinding say. The dialect's `convert` hook adds what
// only the dialect knows, and calls convert_emit. The shared code translates the expressions, and
// writes the exceptions and the engine's default exclusions.
#pragma once

#include "policy/convert/convert.h"
#include "policy/convert/terms.h"
#include "policy/dialect/dialect.h"

typedef struct Converter Converter;

typedef struct {
    Str name, text;
    const CelExpr *tree; // of `text`; NULL unless it was translated
    bool may_fail;
    // It reads namespaceObject, which is null in a native matchCondition. So it is tested by each
    // validation or mutation.
    bool needs_namespace;
    bool reads_object;
} ConvertCondition;

typedef VEC(ConvertCondition) ConvertConditionVec;

struct ConvertDraft {
    Converter *converter;
    Arena *arena;
    Diag *diag;
    const Policy *policy;
    const PolicyBinding *binding;
    ConvertedPolicyVec *results;

    // A hook may change the rest.
    Str name; // this is made valid and unique later
    MatchCriteria match, binding_match;
    ConvertConditionVec conditions;        // native text
    NamedExpressionVec written_conditions; // these are still to be translated
    Value fixed_variables; // a map from the name of a variable to native text that replaces it
    Str fixed_params;      // if not empty, native text that replaces `params`
    PolicyParamRef param_ref;
    unsigned actions;
    Str reason; // of every validation; may be empty
    // Gives the text for a validation that has no message. May be NULL.
    Str (*default_message)(Arena *arena, size_t index);
    bool fails_closed, reinvoked;
    // These three describe how the original policy behaves.
    bool stops_at_first_failure;
    bool counts_validation_errors; // as violations, whatever its failurePolicy
    bool keeps_line_breaks;        // in the result of a messageExpression
    DiagVec notes;
    StrVec general;
};

// Names a change of meaning of this policy. A repeated text is dropped.
void convert_note(ConvertDraft *draft, Span span, const char *format, ...) PRINTF_LIKE(3, 4);

// Names a change that all policies of this sort have, and that is therefore shown only once.
void convert_note_general(ConvertDraft *draft, const char *text);

// Adds a matchCondition that cannot fail, unless `term` is TERM_TRUE.
void convert_require(ConvertDraft *draft, const char *name, Term term);

// Appends a native policy and its binding to the results, or fails with the reason in the draft's
// Diag. This uses the draft up.
MUST_USE bool convert_emit(ConvertDraft *draft);

// For a hook that emits several variants of one draft.
ConvertDraft convert_draft_copy(const ConvertDraft *draft);
