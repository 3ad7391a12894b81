// policy/expression.h: the expressions of a policy: what each sort may refer to, what it must give,
// and compiling one so that an error points into the user's file.
#pragma once

#include "cel/lib/lookups.h"
#include "cel/program.h"
#include "data/node.h"

// The names that an expression starts from. All roles share this numbering.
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
    ROLE_STANDALONE, // stands in no policy: it may use anything but `variables`, and give anything
} ExpressionRole;

// Immutable, so threads share it.
typedef struct {
    const CelProgram *program; // NULL for an optional expression that was left out
    Str text;
    Span span; // in the user's file
} Expression;

// What the expressions of one policy have in common. Set the first four and leave the rest zero.
typedef struct {
    Arena *arena;
    const ExpressionEnvironment *environment;
    int release;
    bool has_params;

    VEC(CelField) variables; // those declared so far
    unsigned reads;          // 1 << Input, for each that some expression has named
    CelLookupVec lookups;
    const char *extension; // the first function that Kubernetes lacks, or NULL
} ExpressionCompiler;

// `text` is a string. *out lives in the compiler's arena and points into that string.
MUST_USE bool expression_compile(ExpressionCompiler *compiler, ExpressionRole role, Node text,
                                 Expression *out, Diag *diag);

// The same for a text that stands alone; a failure points into `source`.
MUST_USE bool expression_compile_source(ExpressionCompiler *compiler, ExpressionRole role,
                                        const Source *source, Expression *out, Diag *diag);

// Lets later expressions read `variables.<name>`. `slot` is the number of variables declared so
// far, or that of an earlier one with the same name.
MUST_USE bool expression_declare_variable(ExpressionCompiler *compiler, size_t slot, Str name,
                                          const Expression *expression);

// Where `part`, which is a slice of the expression's text, stands in the user's file.
Span expression_locate(const Expression *expression, Str part);

// The name in `variables.name`, if that is what `expr` is; else absent.
Value expression_variable_name(const CelExpr *expr);
