#include "cel/function.h"

bool cel_library_is_listed(const CelLibrary *const *libraries, const CelLibrary *library) {
    while (*libraries && *libraries != library)
        libraries++;
    return *libraries == library;
}

bool cel_next_overload(CelOverloadIter *it) {
    for (const CelLibrary *library; (library = *it->library); it->library++) {
        while (it->next < library->count) {
            const CelOverload *overload = &library->overloads[it->next++];
            if (it->name.len == 0 ||
                (overload->name[0] == it->name.ptr[0] && str_is(it->name, overload->name))) {
                it->overload = overload;
                return true;
            }
        }
        it->next = 0;
    }
    return false;
}

size_t cel_overload_arity(const CelOverload *overload) {
    size_t count = 0;
    while (count < CEL_MAX_ARGS && overload->params[count])
        count++;
    return count;
}

void cel_overload_write(Buf *out, const CelOverload *overload) {
    size_t first = overload->style == CEL_METHOD;
    if (first) {
        cel_type_write(out, overload->params[0]);
        buf_add_char(out, '.');
    }
    buf_printf(out, "%s(", overload->name);
    for (size_t i = first; i < cel_overload_arity(overload); i++) {
        buf_add_cstr(out, i > first ? ", " : "");
        cel_type_write(out, overload->params[i]);
    }
    buf_add(out, STR(") -> "));
    cel_type_write(out, overload->result);
}

Value cel_no_overload_for(CelEval *eval, const char *name, const Value *args, size_t count) {
    Buf text = buf_in(eval->arena);
    buf_printf(&text, "no such overload: %s(", name);
    for (size_t i = 0; i < count; i++)
        buf_printf(&text, "%s%s", i > 0 ? ", " : "", cel_type_of(args[i])->name);
    buf_add_char(&text, ')');
    return cel_error_from(buf_str(&text));
}
