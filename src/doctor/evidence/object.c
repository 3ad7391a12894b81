#include "doctor/evidence/object.h"

#include "data/build.h"
#include "data/selector.h"

Str kubectl_resource_of(Arena *arena, Value object) {
    Str kind = value_text(object, "kind");
    return str_is(kind, "CustomResourceDefinition") ? STR("crd") : str_lower(arena, kind);
}

Value list_item_where(Value list, const char *field, Str text) {
    for (size_t i = 0; i < value_item_count(list); i++)
        if (str_eq(value_text(list.items[i], field), text))
            return list.items[i];
    return NO_VALUE;
}

Value selector_of_labels(Arena *arena, Value labels) {
    return MAP_OF(arena, FIELD("matchLabels", labels));
}

Str selector_text(Arena *arena, Value selector) {
    Buf text = buf_in(arena);
    selector_write(&text, selector);
    return buf_str(&text);
}

bool kind_is_builtin(Gvk gvk) {
    KindInfo unused;
    return kinds_builtin(gvk, &unused);
}
