#include "policy/export.h"

#include "data/build.h"
#include "data/selector.h"
#include "k8s/match.h"
#include "k8s/object.h"

static bool parse_selector(Arena *arena, const char *flag, Str text, Value *out, Diag *diag) {
    return selector_parse(arena, text, out, diag) ||
           diag_fail(diag, NO_SPAN, "%s: %s", flag, diag->message);
}

Value export_exclude_namespaces(Arena *arena, Value selector, Value names) {
    if (value_item_count(names) == 0)
        return selector;
    Value term = selector_expression(arena, STR(NAMESPACE_NAME_LABEL), SELECTOR_NOT_IN, names);
    return selector_intersect(arena, selector,
                              selector_of_expressions(arena, LIST_OF(arena, term)));
}

static Value add_selector(Arena *arena, Value binding, const char *path, Value selector) {
    if (selector_term_count(selector) == 0)
        return binding;
    return value_with_path(arena, binding, path,
                           selector_intersect(arena, value_path(binding, path), selector));
}

bool export_read_selectors(Arena *arena, const PolicyOptions *options, ExportSelectors *out,
                           Diag *diag) {
    if (!parse_selector(arena, "--namespace-selector", options->namespace_selector,
                        &out->namespaces, diag) ||
        !parse_selector(arena, "--object-selector", options->object_selector, &out->objects, diag))
        return false;
    out->namespaces = export_exclude_namespaces(
        arena, out->namespaces, value_string_list(arena, &options->excluded_namespaces));
    return true;
}

Value export_narrow_binding(Arena *arena, const ExportSelectors *selectors, Value binding) {
    binding = add_selector(arena, binding, "spec.matchResources.namespaceSelector",
                           selectors->namespaces);
    return add_selector(arena, binding, "spec.matchResources.objectSelector", selectors->objects);
}
