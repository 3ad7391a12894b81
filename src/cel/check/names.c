// Names and field selections.
#include "base/suggest.h"
#include "cel/check/checker.h"

#define UNDECLARED "undeclared reference to '%.*s'"

const CelLocal *check_find_local(const CelChecker *checker, Str name) {
    const CelLocal *scope = checker->scope;
    while (scope && !str_eq(scope->name, name))
        scope = scope->outer;
    return scope;
}

static const CelExpr *first_name(const CelExpr *expr) {
    while (expr->kind == CEL_EXPR_SELECT && !expr->optional)
        expr = expr->args[0];
    return expr->kind == CEL_EXPR_NAME ? expr : NULL;
}

static void add_dotted(Buf *out, const CelExpr *expr) {
    if (expr->kind == CEL_EXPR_SELECT) {
        add_dotted(out, expr->args[0]);
        buf_add_char(out, '.');
    }
    buf_add(out, expr->name);
}

Str check_dotted_name(CelChecker *checker, const CelExpr *expr) {
    Buf name = buf_in(check_scratch(checker));
    if (first_name(expr))
        add_dotted(&name, expr);
    return buf_str(&name);
}

static const CelType *find_type(const CelEnv *env, Str name) {
    for (const CelLibrary *const *library = env->libraries; *library; library++)
        for (const CelType *const *type = (*library)->named_types; type && *type; type++)
            if (str_is(name, (*type)->name))
                return *type;
    return NULL;
}

// Resolves `expr` to the environment's variable or type of that name, if there is one.
static bool resolve_global(CelChecker *checker, CelExpr *expr, Str name) {
    const CelEnv *env = checker->env;
    for (size_t i = 0; i < env->variable_count; i++) {
        if (env->variables[i].type && str_is(name, env->variables[i].name)) {
            expr->kind = CEL_EXPR_VARIABLE;
            expr->name = str_from(env->variables[i].name);
            expr->type = env->variables[i].type;
            expr->slot = i;
            expr->arg_count = 0;
            return true;
        }
    }
    const CelType *type = find_type(env, name);
    if (type) {
        expr->kind = CEL_EXPR_LITERAL;
        expr->value = cel_type_value(type);
        expr->type = check_wrap(checker, &cel_type_type, type);
        expr->arg_count = 0;
    }
    return type != NULL;
}

bool check_undeclared(CelChecker *checker, Span span, Str name) {
    return diag_fail(checker->diag, span, UNDECLARED, STR_ARG(name));
}

static void suggest_name(CelChecker *checker, Str name) {
    Suggestion nearest = {.wrong = name};
    for (const CelLocal *scope = checker->scope; scope; scope = scope->outer)
        suggest_offer(&nearest, scope->name);
    Buf all = buf_in(check_scratch(checker));
    for (size_t i = 0; i < checker->env->variable_count; i++) {
        const CelField *variable = &checker->env->variables[i];
        if (variable->type) {
            suggest_offer(&nearest, str_from(variable->name));
            buf_printf(&all, "%s%s", all.len ? ", " : "", variable->name);
        }
    }
    suggest_offer(&nearest, STR("true"));
    suggest_offer(&nearest, STR("false"));
    suggest_offer(&nearest, STR("null"));
    if (!suggest_as_fix(&nearest, checker->diag) && all.len > 0)
        diag_set_fix(checker->diag, "text needs quotes; the variables here are %s", buf_cstr(&all));
}

bool check_name(CelChecker *checker, CelExpr *name) {
    const CelLocal *local = check_find_local(checker, name->name);
    if (local) {
        name->kind = CEL_EXPR_LOCAL;
        name->slot = local->slot;
        name->type = local->type;
        return true;
    }
    if (resolve_global(checker, name, name->name) || checker->env->unchecked)
        return true;
    suggest_name(checker, name->name);
    return diag_fail_code(checker->diag, DIAG_UNDECLARED_VARIABLE, name->span, UNDECLARED,
                          STR_ARG(name->name));
}

bool check_field(CelChecker *checker, const CelType *type, Str name, Span span,
                 const CelType **out) {
    const CelField *field = cel_type_field(type, name);
    *out = type->open ? CEL_DYN : field ? field->type : NULL;
    if (*out)
        return true;
    Suggestion nearest = {.wrong = name};
    for (size_t i = 0; i < type->field_count; i++)
        suggest_offer(&nearest, str_from(type->fields[i].name));
    suggest_as_fix(&nearest, checker->diag);
    return diag_fail(checker->diag, span, "undefined field '%.*s'", STR_ARG(name));
}

static bool selected_type(CelChecker *checker, const CelExpr *select, const CelType *operand,
                          const CelType **out) {
    switch (operand->kind) {
    case CEL_KIND_MAP:
        *out = operand->params[1];
        return true;
    case CEL_KIND_STRUCT:
        return check_field(checker, operand, select->name, select->span, out);
    case CEL_KIND_PARAM:
    case CEL_KIND_DYN:
        *out = CEL_DYN;
        unify(&checker->unifier, CEL_DYN, operand);
        return true;
    default:
        for (CelOverloadIter it = {checker->env->libraries, select->name}; cel_next_overload(&it);)
            if (it.overload->style == CEL_METHOD)
                diag_set_fix(checker->diag, "a function needs parentheses: %s()",
                             it.overload->name);
        return diag_fail(checker->diag, select->span,
                         "type '%.*s' does not support field selection",
                         STR_ARG(check_type_text(checker, operand)));
    }
}

bool check_select(CelChecker *checker, CelExpr *select) {
    const CelExpr *first = first_name(select);
    if (first && !check_find_local(checker, first->name) &&
        resolve_global(checker, select, check_dotted_name(checker, select)))
        return true;
    if (!check_expr(checker, select->args[0]))
        return false;
    const CelType *operand = unify_resolve(&checker->unifier, select->args[0]->type, false);
    bool in_optional = operand->kind == CEL_KIND_OPTIONAL;
    if (!selected_type(checker, select, in_optional ? operand->params[0] : operand, &select->type))
        return false;
    if (select->kind == CEL_EXPR_HAS)
        select->type = CEL_BOOL;
    else if (in_optional || select->optional)
        select->type = check_wrap(checker, &cel_type_optional, select->type);
    return true;
}
