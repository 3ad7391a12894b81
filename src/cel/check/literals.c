// List, map and struct literals.
#include "cel/check/checker.h"
#include "cel/lib/mutation.h"
#include "cel/lib/protobuf.h"
#include "cel/libraries.h"

// The type that an entry adds to its literal: for `?x`, what the optional holds.
static bool check_entry(CelChecker *checker, CelExpr *entry, const CelType **out) {
    if (!check_expr(checker, entry))
        return false;
    *out = entry->type;
    if (!entry->optional_entry || entry->type->kind == CEL_KIND_DYN)
        return true;
    if (entry->type->kind != CEL_KIND_OPTIONAL)
        return check_mismatch(checker, entry->span,
                              check_wrap(checker, &cel_type_optional, entry->type), entry->type);
    *out = entry->type->params[0];
    return true;
}

// How many arguments make up one entry: a map's keys and values alternate.
static size_t entry_width(const CelExpr *literal) {
    return literal->kind == CEL_EXPR_MAP ? 2 : 1;
}

bool check_collection(CelChecker *checker, CelExpr *literal) {
    const CelType *shape = literal->kind == CEL_EXPR_MAP ? &cel_type_map : &cel_type_list;
    size_t width = entry_width(literal);
    const CelType *joined[2] = {0};
    for (size_t i = 0; i < literal->arg_count; i++) {
        const CelType *type;
        if (!check_entry(checker, literal->args[i], &type))
            return false;
        joined[i % width] = unify_join(&checker->unifier, joined[i % width], type);
    }
    for (size_t i = 0; literal->arg_count == 0 && i < width; i++)
        joined[i] = unify_fresh(&checker->unifier);
    literal->type = cel_type_with(check_scratch(checker), shape, joined[0], joined[1]);
    return true;
}

static const CelType *entry_type(const CelExpr *entry) {
    return entry->optional_entry ? entry->type->params[0] : entry->type;
}

bool check_uniform(CelChecker *checker, const CelExpr *literal) {
    size_t width = entry_width(literal);
    for (size_t i = 0; i < literal->arg_count; i++) {
        const CelExpr *entry = literal->args[i];
        if (!entry_type(entry)) {
            diag_set_fix(checker->diag, "write optional.none().or(...) around it");
            return check_mismatch(checker, entry->span, &cel_type_optional, entry->type);
        }
        const CelType *first = entry_type(literal->args[i % width]);
        if (!cel_type_equal(first, entry_type(entry))) {
            diag_set_fix(checker->diag, "the entries of a literal need one type, and dyn is a type "
                                        "of its own: convert them, or wrap each in dyn()");
            return check_mismatch(checker, entry->span, first, entry_type(entry));
        }
    }
    return true;
}

static const CelType *find_struct_type(CelChecker *checker, const CelExpr *expr) {
    const CelType *type = cel_protobuf_type(expr->name);
    if (type || !cel_library_is_listed(checker->env->libraries, &cel_mutation_library))
        return type;
    type = cel_struct_type(checker->arena, expr->name);
    if (type && !checker->env->mutation)
        diag_set_fix(checker->diag, "it exists only in the expression of a mutation itself");
    return checker->env->mutation ? type : NULL;
}

bool check_struct(CelChecker *checker, CelExpr *expr) {
    const CelType *type = find_struct_type(checker, expr);
    if (!type)
        return check_undeclared(checker, expr->span, expr->name);
    for (size_t i = 0; i + 1 < expr->arg_count; i += 2) {
        const CelExpr *name = expr->args[i];
        const CelType *want, *have;
        if (!check_entry(checker, expr->args[i + 1], &have) ||
            !check_field(checker, type, value_str(name->value), name->span, &want))
            return false;
        if (!unify(&checker->unifier, want, have))
            return diag_fail(checker->diag, name->span,
                             "expected type of field '%.*s' is '%.*s' but provided type is '%.*s'",
                             STR_ARG(value_str(name->value)),
                             STR_ARG(check_type_text(checker, want)),
                             STR_ARG(check_type_text(checker, have)));
    }
    expr->value = cel_type_value(type);
    expr->type = cel_protobuf_result(type);
    return true;
}
