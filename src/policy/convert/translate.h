// policy/convert/translate.h: rewrites the expressions of one policy in Kubernetes' own CEL. Only
// the parts that must change do, so the author's layout and comments stay.
#pragma once

#include "policy/policy.h"

// Native text, and what is known of the expression, its variables included.
typedef struct {
    Str text;
    unsigned reads;             // 1 << ExpressionInput, for each input that it reads
    bool variable_reads_object; // it reads `object` through a variable
    bool may_fail;
    bool holds_optional; // its value may be an optional, or have one inside
    bool has_line_break; // one of its string literals does
    const CelExpr *tree; // of `text`; only `translate` sets it
} Translation;

// Set the first five members, and then those of the next three that apply.
typedef struct {
    Arena *arena;
    const Policy *policy;
    int release;
    DiagVec *notes; // changes of meaning are added here, each once
    Diag *diag;

    Value fixed_variables; // as in ConvertDraft
    Str fixed_params;
    Translation allowed_images, allowed_values; // these stand for the fields of `exceptions`

    ExpressionCompiler native;
    VEC(Translation) variables;     // as in the policy
    bool any_variable_reads_object; // in the expressions that were translated so far
    size_t steps;
} Translator;

// Call this first. The functions here fail if Kubernetes has nothing equal to an expression, or
// would not compile the result.
MUST_USE bool translate_variables(Translator *translator);

// A condition gets the expressions of the variables that it reads written into it.
MUST_USE bool translate(Translator *translator, ExpressionRole role, const Expression *expression,
                        Translation *out);

// Appends a note, unless `notes` has one with the same message.
void translate_add_note(Arena *arena, DiagVec *notes, const Diag *note);
