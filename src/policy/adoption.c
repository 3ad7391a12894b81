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
