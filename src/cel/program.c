#include "cel/program.h"

#include "cel/check/check.h"
#include "cel/lexer.h"
#include "cel/parser.h"
#include "cel/run/plan.h"

// Enough for loops nested four deep; deeper ones take their slots from the arena.
#define MAX_STACK_LOCALS 8

struct CelProgram {
    const CelExpr *tree;
    const CelStep *root;
    const CelLibrary *const *libraries;
    size_t local_count, nesting;
};

// A loop's body can wrap the items of its range, so the nesting of the two adds up.
static size_t nesting_of(const CelExpr *expr) {
    size_t inner = 0;
    for (size_t i = 0; i < expr->arg_count; i++) {
        size_t own = expr->args[i] ? nesting_of(expr->args[i]) : 0;
        inner = expr->kind == CEL_EXPR_LOOP ? inner + own : size_max(inner, own);
    }
    return inner + (expr->arg_count > 0 && expr->kind != CEL_EXPR_SELECT);
}

bool cel_compile(Arena *arena, const CelEnv *env, const Source *source, const CelProgram **out,
                 Diag *diag) {
    CelProgram *program = ARENA_NEW(arena, CelProgram, 1);
    CelExpr *tree = NULL;
    diag->span = NO_SPAN;
    bool ok = program && cel_parse(arena, env->libraries, source, &tree, diag) &&
              cel_check(arena, env, tree, &program->local_count, diag) &&
              cel_plan(arena, env, tree, &program->root, diag);
    if (!program || arena->exhausted)
        return diag_no_memory(diag);
    program->tree = tree;
    program->libraries = env->libraries;
    program->nesting = ok ? nesting_of(tree) : 0;
    *out = program;
    return ok;
}

const CelType *cel_program_type(const CelProgram *program) {
    return program->tree->type;
}

const CelExpr *cel_program_tree(const CelProgram *program) {
    return program->tree;
}

size_t cel_program_nesting(const CelProgram *program) {
    return program->nesting;
}

static bool reads(const CelExpr *expr, size_t variable) {
    for (size_t i = 0; i < expr->arg_count; i++)
        if (expr->args[i] && reads(expr->args[i], variable))
            return true;
    return expr->kind == CEL_EXPR_VARIABLE && expr->slot == variable;
}

bool cel_program_reads(const CelProgram *program, size_t variable) {
    return reads(program->tree, variable);
}

static const char *find_extension(const CelExpr *expr) {
    if (expr->not_in_kubernetes)
        return expr->overload ? expr->overload->name : cel_extension_macro_name(expr);
    const char *name = NULL;
    for (size_t i = 0; i < expr->arg_count && !name; i++)
        name = expr->args[i] ? find_extension(expr->args[i]) : NULL;
    return name;
}

const char *cel_program_extension(const CelProgram *program) {
    return find_extension(program->tree);
}

static bool has_call(const CelExpr *expr, unsigned flag) {
    bool found = expr->overload && (expr->overload->flags & flag);
    for (size_t i = 0; i < expr->arg_count && !found; i++)
        found = expr->args[i] && has_call(expr->args[i], flag);
    return found;
}

bool cel_program_has_call(const CelProgram *program, unsigned flag) {
    return has_call(program->tree, flag);
}

size_t cel_program_local_count(const CelProgram *program) {
    return program->local_count;
}

static Value run_with_locals(const CelStep *step, CelEval *eval) {
    for (size_t i = 0; i < step->constant.len; i++)
        eval->locals[i] = step->constant.items[i];
    return step_run(step->args[0], eval);
}

const CelProgram *cel_program_subexpression(Arena *arena, const CelProgram *whole,
                                            const CelExpr *part, const Value *locals) {
    CelProgram *program = ARENA_NEW(arena, CelProgram, 1);
    CelStep *root = ARENA_NEW(arena, CelStep, 1);
    const CelStep **inner = ARENA_NEW(arena, const CelStep *, 1);
    Diag diag = {0};
    CelEnv env = {.libraries = whole->libraries};
    if (!program || !root || !inner || !cel_plan(arena, &env, part, inner, &diag))
        return NULL;
    *root = (CelStep){.run = run_with_locals,
                      .args = inner,
                      .arg_count = 1,
                      .constant = value_list(locals, whole->local_count),
                      .expr = part};
    *program = *whole;
    program->tree = part;
    program->root = root;
    return program;
}

Str cel_expr_text(Arena *arena, const CelExpr *part) {
    const CelToken *tokens;
    Diag diag = {0};
    if (!cel_tokenize(arena, arena, &(Source){.text = part->text}, &tokens, &diag))
        return part->text;
    Buf text = buf_in(arena);
    for (const CelToken *token = tokens; token->kind != TOKEN_END; token++) {
        if (token > tokens && token[-1].text.ptr + token[-1].text.len != token->text.ptr)
            buf_add_char(&text, ' ');
        buf_add(&text, token->text);
    }
    return buf_str(&text);
}

Value cel_run(const CelProgram *program, CelEval *eval) {
    Value on_stack[MAX_STACK_LOCALS];
    eval->locals = program->local_count <= MAX_STACK_LOCALS
                       ? on_stack
                       : ARENA_RAW(eval->arena, Value, program->local_count);
    Value result = step_charge(eval, 0, eval->locals ? step_run(program->root, eval) : NO_VALUE);
    eval->locals = NULL;
    return eval->stop ? cel_stop(eval, eval->stop) : result;
}
