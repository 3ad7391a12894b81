#include "policy/adoption.h"

#include "policy/dialect/engines.h"

StrVec adoption_engine_names(Arena *arena) {
    StrVec names = {0};
    for (const PolicyEngine *const *engine = policy_engines; *engine; engine++)
        (void)VEC_PUSH(arena, &names, str_from((*engine)->name));
    return names;
}

bool adoption_add(Arena *arena, Adoption *adoption, Str name, Diag *diag) {
    if (str_is(name, ADOPT_NATIVE)) {
        adoption->has_native = true;
        return true;
    }
    StrVec known = adoption_engine_names(arena);
    if (!str_vec_has(&known, name))
        return diag_fail(diag, NO_SPAN, "must be %.*s or " ADOPT_NATIVE ", not '%.*s'",
                         STR_ARG(str_join(arena, &known, ", ")), STR_ARG(name));
    if (!str_vec_has(&adoption->engines, name) && !VEC_PUSH(arena, &adoption->engines, name))
        return diag_no_memory(diag);
    str_sort(adoption->engines.items, adoption->engines.len);
    return true;
}

Str adoption_format(Arena *arena, const Adoption *adoption) {
    Str engines = str_join(arena, &adoption->engines, ",");
    if (!adoption->has_native)
        return engines;
    return str_format(arena, "%.*s%s" ADOPT_NATIVE, STR_ARG(engines), engines.len ? "," : "");
}

static StrVec copy_names(Arena *arena, const StrVec *names) {
    StrVec copy = {0};
    for (size_t i = 0; i < names->len; i++)
        (void)VEC_PUSH(arena, &copy, str_copy(arena, names->items[i]));
    return copy;
}

Adoption adoption_copy(Arena *arena, const Adoption *adoption) {
    return (Adoption){copy_names(arena, &adoption->engines), adoption->has_native,
                      copy_names(arena, &adoption->exception_namespaces)};
}

static bool are_same_names(const StrVec *a, const StrVec *b) {
    for (size_t i = 0; i < a->len && a->len == b->len; i++)
        if (!str_eq(a->items[i], b->items[i]))
            return false;
    return a->len == b->len;
}

bool adoption_takes_same(const Adoption *a, const Adoption *b) {
    return are_same_names(&a->engines, &b->engines) &&
           are_same_names(&a->exception_namespaces, &b->exception_namespaces);
}
