#include "offline/context_document.h"

#include "k8s/kinds.h"

bool context_document_is(Value document) {
    Gvk gvk = gvk_of(document);
    return str_is(gvk.kind, "Context") && str_is(gvk.group, "cli.kyverno.io");
}

static bool check_list(Node list, const char *name, Diag *diag) {
    return !value_is_set(list.value) || list.value.kind == VALUE_LIST ||
           diag_fail(diag, list.span, "the %s of a Context must be a list, not %s", name,
                     value_kind_name(list.value));
}

static bool read_image(Node image, MapBuilder *images, Diag *diag) {
    // Kyverno gives these even if the Context leaves them out.
    static const char *const always_set[] = {"resolvedImage", "registry", "repository"};
    Value reference = value_field(image.value, "image");
    if (value_str(reference).len == 0) {
        diag_set_fix(diag, "set it to the exact string that the policy passes");
        return diag_fail(diag, image.span, "this image of a Context has no field 'image'");
    }
    MapBuilder metadata = map_builder_from(images->arena, image.value);
    for (size_t i = 0; i < COUNT_OF(always_set); i++)
        if (!value_is_set(value_field(image.value, always_set[i])))
            map_set(&metadata, always_set[i], value_cstr(""));
    map_put(images, reference, map_finish(&metadata));
    return true;
}

bool context_document_read(Node document, NodeVec *objects, MapBuilder *images, Diag *diag) {
    Node resources = node_path(document, "spec.resources");
    Node listed = node_path(document, "spec.images");
    if (!check_list(resources, "resources", diag) || !check_list(listed, "images", diag))
        return false;
    for (size_t i = 0; i < value_item_count(resources.value); i++)
        (void)VEC_PUSH(images->arena, objects, node_at(resources, i));
    for (size_t i = 0; i < value_item_count(listed.value); i++)
        if (!read_image(node_at(listed, i), images, diag))
            return false;
    return !images->arena->exhausted || diag_no_memory(diag);
}
