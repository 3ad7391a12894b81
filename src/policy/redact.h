// policy/redact.h: keeps the data of Secrets out of what usher prints.
//
// secrecy_of_member says which parts of a Secret are secret. There are two ways to find those parts
// in the output. A Redactor searches finished messages and patches for the secret texts. A
// SecretTaint follows values through a policy's expressions, so that in a trace a password stays
// hidden even after it has been cut or decoded.
#pragma once

#include "policy/result.h"

// What is printed in place of a secret. Programs may match either text, so neither can change.
#define REDACTED_IN_REPORT "(hidden)" // by a Redactor
#define REDACTED_IN_TRACE "<hidden>"

// How much of a value is secret. Each level also stands for a list or an optional of such values.
typedef enum {
    SECRECY_NONE,
    SECRECY_ANNOTATIONS, // of a Secret: kubectl keeps a copy of the data in one of them
    SECRECY_METADATA,    // of a Secret
    SECRECY_OBJECT,      // a whole Secret
    SECRECY_DATA,        // a map whose values are secret, but not its keys
    SECRECY_ALL,
} Secrecy;

static inline Secrecy secrecy_of_kind(Gvk kind) {
    return gvk_is_secret(kind) ? SECRECY_OBJECT : SECRECY_NONE;
}

// Of the member `name` of a map. Pass an absent `name` if it is not known.
Secrecy secrecy_of_member(Secrecy holder, Value name);

// ---- In messages, objects and patches ----

// Start from {arena}. The caller must check whether the arena is full before it prints anything.
typedef struct {
    Arena *arena;
    StrVec texts;
    bool is_sorted;
    size_t max_bytes; // of the texts to search, so that longer values need no memory; 0 for any
} Redactor;

// Learns the secret texts of a Secret, or of a list of Secrets.
void redactor_add(Redactor *redactor, Value secret);

// Replaces each text that the redactor has learnt.
Str redact_text(Redactor *redactor, Str text);

// Does the same in every string of a JSON value, and wholly replaces the strings that are secret
// by their position. For a whole object, `secrecy` is secrecy_of_kind of its kind.
Value redact_value(Redactor *redactor, Value value, Secrecy secrecy);

// The same for a JSON Patch to such an object. The result can be shown, but not applied.
Value redact_patch(Redactor *redactor, Value patch, Secrecy secrecy);

// ---- In results ----
//
// These need none of the secret texts, and so also hide a value that a policy has cut or changed.
// `kind` is that of the request's objects.

bool redact_may_see_secrets(const Policy *policy, Gvk kind);

// The result's message. If its messageExpression reads a Secret's data, only the constant texts of
// that expression are kept. An error is hidden whole if the policy can see any Secret.
Str redact_result_message(Arena *arena, const PolicyResult *result, Gvk kind);

// The first `limit` of the *total paths that a POLICY_OUTCOME_MUTATED has changed. A new key is
// hidden if it may have been computed from a Secret's data.
StrVec redact_result_paths(Arena *arena, const PolicyResult *result, Gvk kind, size_t limit,
                           size_t *total);

// ---- In expressions ----

// The secrecy of the inputs and the variables of one policy.
typedef struct {
    const Policy *policy;
    Secrecy inputs[INPUT_COUNT];
    Secrecy *variables; // by slot
} SecretTaint;

// `kind` is that of the request's objects. False if the arena is full.
MUST_USE bool taint_init(Arena *arena, const Policy *policy, Gvk kind, SecretTaint *out);

// The secrecy of what `expr` gives. `locals` has an item for each slot of the expression's program,
// and the items for the variables of the loops around `expr` must have been set.
Secrecy taint_of(const SecretTaint *taint, const CelExpr *expr, Secrecy *locals);

// Sets the items of `locals` for a loop's own variables.
void taint_enter_loop(const SecretTaint *taint, const CelExpr *loop, Secrecy *locals);
