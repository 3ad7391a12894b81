#include "cel/check/unify.h"

// Ten times the steps that the longest allowed expression needs if its types are of ordinary size.
#define MAX_STEPS 20000000

struct CelTypeVariable {
    CelType type;
    const CelType *bound;
};

bool unify_gave_up(const CelUnifier *unifier) {
    return unifier->steps > MAX_STEPS || unifier->arena->exhausted;
}

static bool step(CelUnifier *unifier) {
    unifier->steps++;
    return !unify_gave_up(unifier);
}

static bool is_variable(const CelType *type) {
    return type->kind == CEL_KIND_PARAM;
}

// CEL_A and CEL_B never reach this function, because signatures are instantiated first.
static CelTypeVariable *as_variable(const CelType *type) {
    return (CelTypeVariable *)type;
}

const CelType *unify_fresh(CelUnifier *unifier) {
    CelTypeVariable *variable = ARENA_NEW(unifier->arena, CelTypeVariable, 1);
    if (!variable)
        return CEL_DYN;
    variable->type = (CelType){CEL_KIND_PARAM, "dyn"};
    return &variable->type;
}

const CelType *unify_instantiate(CelUnifier *unifier, const CelType *type,
                                 const CelType *variables[2]) {
    if (!type)
        return NULL;
    if (is_variable(type)) {
        const CelType **variable = &variables[type == CEL_B];
        if (!*variable)
            *variable = unify_fresh(unifier);
        return *variable;
    }
    const CelType *first = unify_instantiate(unifier, type->params[0], variables);
    return cel_type_with(unifier->arena, type, first,
                         unify_instantiate(unifier, type->params[1], variables));
}

const CelType *unify_resolve(CelUnifier *unifier, const CelType *type, bool finish) {
    if (!type)
        return NULL;
    if (!step(unifier))
        return CEL_DYN;
    if (is_variable(type) && as_variable(type)->bound)
        return unify_resolve(unifier, as_variable(type)->bound, finish);
    if (is_variable(type))
        return finish ? CEL_DYN : type;
    const CelType *first = unify_resolve(unifier, type->params[0], finish);
    return cel_type_with(unifier->arena, type, first,
                         unify_resolve(unifier, type->params[1], finish));
}

static bool mentions(CelUnifier *unifier, const CelType *type, const CelType *variable) {
    if (!type)
        return false;
    if (type == variable || !step(unifier))
        return true;
    if (is_variable(type))
        return mentions(unifier, as_variable(type)->bound, variable);
    return mentions(unifier, type->params[0], variable) ||
           mentions(unifier, type->params[1], variable);
}

static bool is_dyn_or_variable(const CelType *type) {
    return type->kind == CEL_KIND_DYN || is_variable(type);
}

static bool same_kind_and_name(const CelType *a, const CelType *b) {
    return a->kind == b->kind && (a->name == b->name || strcmp(a->name, b->name) == 0);
}

static bool at_least_as_general(CelUnifier *unifier, const CelType *a, const CelType *b) {
    if (a == b || !step(unifier) || is_dyn_or_variable(a))
        return true;
    if (is_dyn_or_variable(b) || !same_kind_and_name(a, b))
        return false;
    return a->kind == CEL_KIND_TYPE || (at_least_as_general(unifier, a->params[0], b->params[0]) &&
                                        at_least_as_general(unifier, a->params[1], b->params[1]));
}

static const CelType *more_general(CelUnifier *unifier, const CelType *a, const CelType *b) {
    return at_least_as_general(unifier, a, b) ? a : b;
}

// Binds a type variable. Fails if the type would contain itself (the occurs check).
static bool assign(CelUnifier *unifier, const CelType *variable, const CelType *type) {
    CelTypeChange change = {as_variable(variable), as_variable(variable)->bound};
    if (mentions(unifier, type, variable) || !VEC_PUSH(unifier->arena, &unifier->trail, change))
        return false;
    change.variable->bound = type;
    return true;
}

static bool fits(CelUnifier *unifier, const CelType *have, const CelType *want);

static bool variable_takes(CelUnifier *unifier, const CelType *variable, const CelType *type) {
    const CelType *bound = as_variable(variable)->bound;
    if (!bound)
        return assign(unifier, variable, type);
    if (!fits(unifier, type, bound))
        return false;
    assign(unifier, variable, more_general(unifier, type, bound));
    return true;
}

static bool takes_null(const CelType *type) {
    return type->kind == CEL_KIND_NULL || type->kind == CEL_KIND_OPAQUE ||
           type->kind == CEL_KIND_STRUCT || type->kind == CEL_KIND_OPTIONAL ||
           type->kind == CEL_KIND_DURATION || type->kind == CEL_KIND_TIMESTAMP;
}

static bool fits(CelUnifier *unifier, const CelType *have, const CelType *want) {
    if (have == want)
        return true;
    if (!step(unifier))
        return false;
    if (is_variable(want)) {
        bool was_bound = as_variable(want)->bound != NULL;
        bool taken = variable_takes(unifier, want, have);
        if (taken || was_bound)
            return taken;
    }
    if (is_variable(have))
        return variable_takes(unifier, have, want);
    if (have->kind == CEL_KIND_DYN || want->kind == CEL_KIND_DYN)
        return true;
    if (have->kind == CEL_KIND_NULL || want->kind == CEL_KIND_NULL)
        return takes_null(have) && takes_null(want);
    if (!same_kind_and_name(have, want))
        return false;
    return have->kind == CEL_KIND_TYPE || (fits(unifier, have->params[0], want->params[0]) &&
                                           fits(unifier, have->params[1], want->params[1]));
}

bool unify_all(CelUnifier *unifier, const CelType *const *have, const CelType *const *want,
               size_t count) {
    unifier->trail.len = 0;
    size_t fitted = 0;
    while (fitted < count && fits(unifier, have[fitted], want[fitted]))
        fitted++;
    for (size_t i = unifier->trail.len; fitted < count && i > 0; i--)
        unifier->trail.items[i - 1].variable->bound = unifier->trail.items[i - 1].before;
    return fitted == count;
}

const CelType *unify_join(CelUnifier *unifier, const CelType *so_far, const CelType *next) {
    if (!so_far)
        return next;
    return unify(unifier, so_far, next) ? more_general(unifier, so_far, next) : CEL_DYN;
}
