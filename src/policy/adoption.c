#include "policy/adoption.h"

#include "policy/dialect/dialect.h"

StrVec adoption_engine_names(Arena *arena) {
    StrVec names = {0};
    for (const PolicyDialect *const *dialect = policy_dialects; *dialect; dialect++) {
        const EngineExclusions *exclusions = (*dialect)->exclusions;
        Str name = exclusions ? str_lower(arena, str_from(exclusions->engine)) : STR("");
        if (name.len > 0 && !str_vec_has(&names, name))
            (void)VEC_PUSH(arena, &names, name);
    }
    str_sort(names.items, names.len);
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
