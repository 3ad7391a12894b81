#include "doctor/evidence/object.h"

#include "data/build.h"
#include "data/pointer.h"
#include "data/scalar/time_text.h"

int64_t timestamp_seconds(Value text) {
    int64_t seconds;
    uint32_t nanoseconds;
    int offset;
    return time_text_parse_rfc3339(value_str(text), &seconds, &nanoseconds, &offset) ? seconds : 0;
}

Str object_field_manager(Arena *arena, Value object, Str pointer) {
    Value entries = value_path(object, "metadata.managedFields");
    Str manager = STR("");
    int64_t latest = -1;
    for (size_t i = 0; i < value_item_count(entries); i++) {
        Value entry = entries.items[i];
        int64_t time = timestamp_seconds(value_field(entry, "time"));
        if (value_exists(pointer_get(arena, value_field(entry, "fieldsV1"), pointer)) &&
            time >= latest) {
            latest = time;
            manager = value_text(entry, "manager");
        }
    }
    return manager;
}

Str kubectl_resource_of(Arena *arena, Value object) {
    Str kind = value_text(object, "kind");
    return str_is(kind, "CustomResourceDefinition") ? STR("crd") : str_lower(arena, kind);
}

Value list_appended(Arena *arena, Value list, Value item) {
    ListBuilder out = {.arena = arena};
    list_add_all(&out, list);
    list_add(&out, item);
    return list_finish(&out);
}

Value core_v1_rule(Arena *arena, const char *operation, const char *resource) {
    return MAP_OF(arena, FIELD("apiGroups", LIST_OF(arena, value_cstr(""))),
                  FIELD("apiVersions", LIST_OF(arena, value_cstr("v1"))),
                  FIELD("operations", LIST_OF(arena, value_cstr(operation))),
                  FIELD("resources", LIST_OF(arena, value_cstr(resource))));
}

Value selector_of_labels(Arena *arena, Value labels) {
    return MAP_OF(arena, FIELD("matchLabels", labels));
}

Str selector_text(Arena *arena, Value selector) {
    Buf text = buf_in(arena);
    selector_write(&text, selector);
    return buf_str(&text);
}

bool aks_enforcer_adds_term(SelectorTerm term) {
    Str only =
        term.value_count == 1 && term.op == SELECTOR_NOT_IN ? value_str(term.values[0]) : STR("");
    if (str_is(term.key, "control-plane"))
        return term.op == SELECTOR_DOES_NOT_EXIST || str_is(only, "true");
    return str_is(term.key, "kubernetes.azure.com/managedby") && str_is(only, "aks");
}

bool kind_is_builtin(Gvk gvk) {
    KindInfo unused;
    return kinds_builtin(gvk, &unused);
}
