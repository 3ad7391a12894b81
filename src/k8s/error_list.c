#include "k8s/error_list.h"

#include "base/buf.h"

void error_list_add(ErrorList *errors, Str error) {
    map_put(&errors->seen, value_string(error), value_null());
}

Str error_list_text(const ErrorList *errors) {
    const MapBuilder *seen = &errors->seen;
    if (seen->len < 2)
        return seen->len ? value_str(seen->members[0].key) : STR("");
    Buf text = buf_in(seen->arena);
    for (size_t i = 0; i < seen->len; i++) {
        buf_add_cstr(&text, i ? ", " : "[");
        buf_add(&text, value_str(seen->members[i].key));
    }
    buf_add_char(&text, ']');
    return buf_str(&text);
}
