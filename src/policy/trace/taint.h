// policy/trace/taint.h: tells which parts of an expression may give away the data of a Secret.
// It follows where a value comes from, so a password stays hidden when it is cut or decoded.
#pragma once

#include "policy/eval/activation.h"

// Each also stands for a list or an optional of such things.
typedef enum {
    SECRECY_NONE,
    SECRECY_ANNOTATIONS, // of a Secret: kubectl keeps a copy of the data in one of them
    SECRECY_METADATA,
    SECRECY_OBJECT, // a whole Secret
    SECRECY_DATA,   // a map whose keys are no secret
    SECRECY_ALL,
} Secrecy;

typedef struct {
    const Policy *policy;
    Secrecy inputs[INPUT_COUNT];
    Secrecy *variables; // by slot
} Secrets;

// False if the arena is full.
MUST_USE bool secrets_find(Arena *arena, const Policy *policy, const EvalInputs *subject,
                           Secrets *out);

// `locals` has a place for each slot of the expression's program, and those of the loops around
// `expr` are set.
Secrecy secrecy_of(const Secrets *secrets, const CelExpr *expr, Secrecy *locals);

// Sets those of a loop's own variables.
void secrecy_enter_loop(const Secrets *secrets, const CelExpr *loop, Secrecy *locals);

// `name` is absent if it is not known.
Secrecy secrecy_of_member(Secrecy holder, Value name);
