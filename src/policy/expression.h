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
    INPUT_EXCEPTIONS,
    // Only policies that verify images have the rest, and their dialect gives the values.
    INPUT_IMAGES,
    INPUT_ATTESTORS,
    INPUT_ATTESTATIONS,
    INPUT_IMAGE_REFERENCE,
    INPUT_COUNT,
} ExpressionInput;

// A further bit of the masks that have one for each input: some expression asks about an image. One
// that posts an access review counts as reading the authorizer.
#define EXPRESSION_READS_IMAGES (1u << INPUT_COUNT)

// The inputs that have no value when a stored object is judged with no request.
#define EXPRESSION_REQUEST_INPUTS                                                                  \
    (1u << INPUT_OLD_OBJECT | 1u << INPUT_REQUEST | 1u << INPUT_EXCEPTIONS)

// What the expressions of one kind of policy may refer to, and how they are run. Each flag is a
// departure from what the API server does.
typedef struct {
    const CelLibrary *const *libraries; // as in CelEnv
    struct {
        // An input with no name does not exist. `variables` has a type here only if they are
        // another document's, whose names are not known in advance.
        CelField field;
        int since; // the first minor release of Kubernetes whose policies could use it
    } inputs[INPUT_COUNT];
    uint64_t budget; // for one run of one policy; 0 for the API server's

    bool conditions_read_variables;
    bool keeps_variable_types;  // a variable of a library's type does not become dyn
    bool allows_mixed_literals; // as in CelEnv
    // `request` has its uid and its objects. `namespaceObject` has all of its fields, conditions
    // can read it, and it is null if there is no such Namespace.
    bool shows_whole_request;
    bool shares_variables; // a variable is evaluated once in a run of a policy, whoever reads it
    // No condition runs after one that is false, and the errors of several are joined by "; ".
    bool stops_at_false_condition;
    bool has_bare_errors; // an error quotes neither the expression nor the variable
} ExpressionEnvironment;

typedef enum {
    ROLE_CONDITION,
    ROLE_VARIABLE,
    ROLE_VALIDATION,
    ROLE_MESSAGE,
    ROLE_AUDIT_VALUE,
    ROLE_APPLY_CONFIGURATION,
    ROLE_JSON_PATCH,
    ROLE_GENERATION,
    ROLE_STANDALONE, // outside any policy: it has no `variables`, and may have any type
} ExpressionRole;

// `text` goes in before byte `at` of what the user wrote.
typedef struct {
    size_t at;
    Str text;
} TextInsertion;

typedef VEC(TextInsertion) TextInsertionVec;

// Rewrites the expressions and messages of a policy, to make a copy of it for workloads. It only
// ever inserts text, so every position in the result can be traced to the user's file.
typedef struct {
    const void *self;
    // Appends insertions, in ascending order of `at`. The caller checks whether the arena is full.
    void (*find)(const void *self, Arena *arena, ExpressionRole role, Str text,
                 TextInsertionVec *out);
} ExpressionRewriter;

// What the user wrote, and how that became an expression's text.
typedef struct {
    Str written;
    TextInsertionVec insertions;
} ExpressionRewrite;

// Immutable, so threads share it.
typedef struct {
    const CelProgram *program; // NULL for an optional expression that was left out
    Str text;
    Span span;                        // in the user's file
    const ExpressionRewrite *rewrite; // NULL if `text` is as the user wrote it
} Expression;

// Compiles the expressions of one policy, and collects what they use. Set the first six members
// and leave the rest zero.
typedef struct ExpressionCompiler {
    Arena *arena;
    const ExpressionEnvironment *environment;
    int release;
    bool has_params;
    ExpressionRewriter rewriter; // may be zero
    // For a copy: the compiler that was given the same expressions in the same order, with no
    // rewriter. The copy shares the programs that its rewriter leaves unchanged. May be NULL.
    const struct ExpressionCompiler *original;

    VEC(CelField) variables;      // the policy's variables that have been declared so far
    MapBuilder *variable_indexes; // from their names; NULL while there are none
    unsigned reads;               // 1 << ExpressionInput, for each input that some expression reads
    CelLookupVec lookups;
    const char *extension;            // the first function that Kubernetes lacks, or NULL
    VEC(const CelProgram *) programs; // those that expression_compile has given, in order
} ExpressionCompiler;

// `text` is a string. *out lives in the compiler's arena and points into that string.
MUST_USE bool expression_compile(ExpressionCompiler *compiler, ExpressionRole role, Node text,
                                 Expression *out, Diag *diag);

// Like expression_compile, for an expression that is not in a document. A failure points into
// `source`.
MUST_USE bool expression_compile_source(ExpressionCompiler *compiler, ExpressionRole role,
                                        const Source *source, Expression *out, Diag *diag);

// Applies the compiler's rewriter to a text that is not compiled, such as a message.
Str expression_rewrite(const ExpressionCompiler *compiler, ExpressionRole role, Str text);

// Lets later expressions read `variables.<name>`. `slot` is the number of variables declared so
// far, or that of an earlier one with the same name.
MUST_USE bool expression_declare_variable(ExpressionCompiler *compiler, size_t slot, Str name,
                                          const Expression *expression);

// The span in the user's file of `part`, which must be a slice of the expression's text.
Span expression_locate(const Expression *expression, Str part);

// If `expr` is `variables.NAME`, gives NAME as a string. Otherwise gives an absent Value.
Value expression_variable_name(const CelExpr *expr);

// Whether a condition that compiles is true or false for every request, and never an error. False
// if that is not certain.
bool expression_is_infallible(Str condition);
