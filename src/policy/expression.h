// policy/expression.h: the expressions of a policy. An expression's role decides what it may refer
// to and what type it must have. Compile errors point into the user's file.
#pragma once

#include "cel/lib/lookups.h"
#include "cel/program.h"
#include "data/node.h"

// The top-level names that an expression can read. All roles and dialects share this numbering.
typedef enum {
    INPUT_OBJECT,
    INPUT_OLD_OBJECT,
    INPUT_REQUEST,
    INPUT_NAMESPACE_OBJECT,
    INPUT_PARAMS,
    INPUT_VARIABLES,
    INPUT_AUTHORIZER,
    INPUT_REQUEST_RESOURCE,
    INPUT_COUNT,
} ExpressionInput;

// What one dialect's expressions may refer to.
typedef struct {
    const CelLibrary *const *libraries; // as in CelEnv
    struct {
        CelField field; // the type of `variables` is not given here, since each policy has its own
        int since;      // the first minor release of Kubernetes whose policies could use it
    } inputs[INPUT_COUNT];
} ExpressionEnvironment;

typedef enum {
    ROLE_CONDITION,
    ROLE_VARIABLE,
    ROLE_VALIDATION,
    ROLE_MESSAGE,
    ROLE_AUDIT_VALUE,
    ROLE_APPLY_CONFIGURATION,
    ROLE_JSON_PATCH,
    ROLE_STANDALONE, // outside any policy: it has no `variables`, and may have any type
} ExpressionRole;

// Immutable, so threads share it.
typedef struct {
    const CelProgram *program; // NULL for an optional expression that was left out
    Str text;
    Span span; // in the user's file
} Expression;

// Compiles the expressions of one policy, and collects what they use. Set the first four members
// and leave the rest zero.
typedef struct {
    Arena *arena;
    const ExpressionEnvironment *environment;
    int release;
    bool has_params;

    VEC(CelField) variables; // the policy's variables that have been declared so far
    unsigned reads;          // 1 << ExpressionInput, for each input that some expression reads
    CelLookupVec lookups;
    const char *extension; // the first function that Kubernetes lacks, or NULL
} ExpressionCompiler;

// `text` is a string. *out lives in the compiler's arena and points into that string.
MUST_USE bool expression_compile(ExpressionCompiler *compiler, ExpressionRole role, Node text,
                                 Expression *out, Diag *diag);

// Like expression_compile, for an expression that is not in a document. A failure points into
// `source`.
MUST_USE bool expression_compile_source(ExpressionCompiler *compiler, ExpressionRole role,
                                        const Source *source, Expression *out, Diag *diag);

// Lets later expressions read `variables.<name>`. `slot` is the number of variables declared so
// far, or that of an earlier one with the same name.
MUST_USE bool expression_declare_variable(ExpressionCompiler *compiler, size_t slot, Str name,
                                          const Expression *expression);

// The span in the user's file of `part`, which must be a slice of the expression's text.
Span expression_locate(const Expression *expression, Str part);

// If `expr` is `variables.NAME`, gives NAME as a string. Otherwise gives an absent Value.
Value expression_variable_name(const CelExpr *expr);
