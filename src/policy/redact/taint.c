// Follows the data of Secrets through the expressions of a policy.
#include "policy/redact.h"

#include "k8s/lookup.h"

// The secrecy of a value that may be either of two values.
static Secrecy either(Secrecy a, Secrecy b) {
    return a == SECRECY_NONE ? b : b == SECRECY_NONE || a == b ? a : SECRECY_ALL;
}

static Secrecy of_selection(const SecretTaint *taint, const CelExpr *expr, Secrecy *locals) {
    Value slot = value_find(taint->policy->variable_slots, expression_variable_name(expr));
    if (value_exists(slot))
        return taint->variables[slot.integer];
    if (cel_is_index(expr) && taint_of(taint, expr->args[1], locals) != SECRECY_NONE)
        return SECRECY_ALL;
    // In some dialects the request holds the objects, and nothing else in it is secret.
    Value name = cel_selected_name(expr);
    if (expr->args[0]->kind == CEL_EXPR_VARIABLE && expr->args[0]->slot == INPUT_REQUEST &&
        value_exists(name))
        return str_is_one_of(value_str(name), "object oldObject") ? taint->inputs[INPUT_OBJECT]
                                                                  : SECRECY_NONE;
    Secrecy holder = taint_of(taint, expr->args[0], locals);
    bool is_item = cel_is_index(expr) && expr->args[1]->type->kind == CEL_KIND_INT;
    return is_item && holder == SECRECY_OBJECT ? holder : secrecy_of_member(holder, name);
}

static void bind(const CelExpr *loop, Secrecy range, Secrecy *locals) {
    // The range may be the map itself, or a list of such maps.
    bool is_holder = cel_loop_binds_once(loop) || loop->args[0]->type->kind == CEL_KIND_LIST;
    locals[loop->slot] = range;
    locals[loop->slot + 1] = is_holder ? range : secrecy_of_member(range, NO_VALUE);
}

void taint_enter_loop(const SecretTaint *taint, const CelExpr *loop, Secrecy *locals) {
    bind(loop, taint_of(taint, loop->args[0], locals), locals);
}

static Secrecy of_loop(const SecretTaint *taint, const CelExpr *loop, Secrecy *locals) {
    Secrecy range = taint_of(taint, loop->args[0], locals);
    if (loop->loop == CEL_LOOP_FILTER || loop->loop == CEL_LOOP_SORT_BY)
        return range;
    bind(loop, range, locals);
    Secrecy body = taint_of(taint, loop->args[2], locals);
    if (loop->loop == CEL_LOOP_MAP || cel_loop_binds_once(loop))
        return body;
    return body == SECRECY_NONE && range != SECRECY_ALL ? SECRECY_NONE : SECRECY_ALL;
}

static bool looks_up_secrets(const CelExpr *call) {
    return call->lookup && gvk_is_secret(lookup_kind(call->lookup));
}

// Whether the call gives back one of its arguments, apart from the lists and optionals around it.
static bool passes_on(const CelExpr *expr) {
    return expr->kind == CEL_EXPR_CALL &&
           str_is_one_of(expr->name, "_?_:_ or orValue value dyn optional.of");
}

static Secrecy of_combination(const SecretTaint *taint, const CelExpr *expr, Secrecy *locals) {
    if (cel_is_call(expr, "size"))
        return SECRECY_NONE;
    Secrecy all = SECRECY_NONE;
    for (size_t i = 0; i < expr->arg_count; i++)
        all = either(all, taint_of(taint, expr->args[i], locals));
    if (all == SECRECY_NONE)
        return looks_up_secrets(expr) ? SECRECY_OBJECT : SECRECY_NONE;
    return passes_on(expr) ? all : SECRECY_ALL;
}

Secrecy taint_of(const SecretTaint *taint, const CelExpr *expr, Secrecy *locals) {
    // A computed bool is not secret, since the verdict itself reveals as much. A value that is only
    // passed on may have another type at run time than the checker gave it, so its type proves
    // nothing.
    bool is_computed = expr->kind == CEL_EXPR_HAS ||
                       (expr->kind == CEL_EXPR_LOOP && !cel_loop_binds_once(expr)) ||
                       (expr->kind == CEL_EXPR_CALL && !cel_is_index(expr) && !passes_on(expr));
    if (is_computed && expr->type->kind == CEL_KIND_BOOL)
        return SECRECY_NONE;
    switch (expr->kind) {
    case CEL_EXPR_VARIABLE:
        return taint->inputs[expr->slot];
    case CEL_EXPR_LOCAL:
        return locals[expr->slot];
    case CEL_EXPR_SELECT:
        return of_selection(taint, expr, locals);
    case CEL_EXPR_LOOP:
        return of_loop(taint, expr, locals);
    default:
        return cel_is_index(expr) ? of_selection(taint, expr, locals)
                                  : of_combination(taint, expr, locals);
    }
}

bool taint_init(Arena *arena, const Policy *policy, Gvk kind, SecretTaint *out) {
    size_t count = policy->variables.len;
    Secrecy object = secrecy_of_kind(kind);
    bool is_in_request = object != SECRECY_NONE && policy->environment->shows_whole_request;
    *out = (SecretTaint){
        policy,
        {[INPUT_OBJECT] = object,
         [INPUT_OLD_OBJECT] = object,
         [INPUT_REQUEST] = is_in_request ? SECRECY_ALL : SECRECY_NONE,
         [INPUT_PARAMS] = secrecy_of_kind(policy->param_kind),
         [INPUT_VARIABLES] = SECRECY_ALL},
        ARENA_NEW(arena, Secrecy, count),
    };
    if (!out->variables)
        return false;
    // A variable that replaces an earlier one of the same name can read later variables, so each
    // counts as secret until it has been examined.
    for (size_t i = 0; i < count; i++)
        out->variables[i] = SECRECY_ALL;
    for (size_t i = 0; i < count; i++) {
        const CelProgram *program = policy->variables.items[i].expression.program;
        Secrecy *locals = ARENA_NEW(arena, Secrecy, cel_program_local_count(program));
        if (!locals)
            return false;
        out->variables[i] = taint_of(out, cel_program_tree(program), locals);
    }
    return true;
}
