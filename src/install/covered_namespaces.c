#include "install/covered_namespaces.h"

#include "data/selector.h"
#include "k8s/object.h"

static bool is_covered(Value configurations, Value namespace_object, Str own_namespace) {
    // No policy acts in usher's own namespace. Only the webhook that validates policy ConfigMaps
    // selects it.
    if (str_eq(object_name(namespace_object), own_namespace))
        return false;
    Value labels = object_labels(namespace_object);
    for (size_t i = 0; i < value_item_count(configurations); i++) {
        Value webhooks = value_field(configurations.items[i], "webhooks");
        for (size_t j = 0; j < value_item_count(webhooks); j++)
            if (selector_matches(value_field(webhooks.items[j], "namespaceSelector"), labels))
                return true;
    }
    return false;
}

static void write_names(Buf *out, Value configurations, Value namespaces, Str own_namespace,
                        bool covered) {
    buf_add_cstr(out, covered ? "Namespaces covered: " : "Left out: ");
    size_t count = 0;
    for (size_t i = 0; i < value_item_count(namespaces); i++) {
        Value item = namespaces.items[i];
        if (is_covered(configurations, item, own_namespace) == covered &&
            ++count <= COVERED_NAMESPACES_MAX_NAMES)
            buf_printf(out, "%s%.*s", count > 1 ? ", " : "", STR_ARG(object_name(item)));
    }
    if (count > COVERED_NAMESPACES_MAX_NAMES)
        buf_printf(out, " and %zu more", count - COVERED_NAMESPACES_MAX_NAMES);
    buf_add_cstr(out, count ? "\n" : "none\n");
}

void covered_namespaces_write(Buf *out, Value configurations, Value namespaces, Str own_namespace) {
    write_names(out, configurations, namespaces, own_namespace, true);
    write_names(out, configurations, namespaces, own_namespace, false);
}
