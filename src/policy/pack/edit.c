#include "policy/pack/edit.h"

#include "data/build.h"
#include "data/selector.h"
#include "data/yaml.h"
#include "policy/dialect/native/native.h"

#include <stdlib.h>

static int compare_edits(const void *a, const void *b) {
    return ORDER(((const PackEdit *)a)->span.start, ((const PackEdit *)b)->span.start);
}

bool pack_apply_edits(Arena *arena, Pack *pack, PackEditVec *edits, Diag *diag) {
    if (edits->len == 0)
        return true;
    qsort(edits->items, edits->len, sizeof *edits->items, compare_edits);
    Buf text = buf_in(arena);
    size_t done = 0;
    for (size_t i = 0; i < edits->len; i++) {
        buf_add(&text, str_slice(pack->text, done, edits->items[i].span.start));
        buf_add(&text, edits->items[i].replacement);
        done = edits->items[i].span.start + edits->items[i].span.len;
    }
    buf_add(&text, str_skip(pack->text, done));
    if (arena->exhausted)
        return diag_no_memory(diag);
    return pack_read(arena, pack->name, buf_str(&text), pack, diag);
}

bool pack_edit_versions(Arena *arena, const Pack *pack, int release, PackEditVec *edits,
                        Diag *diag) {
    for (size_t i = 0; release && i < pack->documents.len; i++) {
        Node document = pack->documents.items[i];
        const PolicyDocumentType *type = policy_document_type_of(document.value);
        if (type && !VEC_PUSH(arena, edits,
                              (PackEdit){node_field(document, "apiVersion").span,
                                         str_from(native_api_version(type->kind, release))}))
            return diag_no_memory(diag);
    }
    return true;
}

static bool parse_selector(Arena *arena, const char *flag, Str text, Value *out, Diag *diag) {
    return selector_parse(arena, text, out, diag) ||
           diag_fail(diag, NO_SPAN, "%s: %s", flag, diag->message);
}

static Value exclude_namespaces(Arena *arena, Value selector, const StrVec *excluded) {
    if (excluded->len == 0)
        return selector;
    ListBuilder names = {.arena = arena};
    for (size_t i = 0; i < excluded->len; i++)
        list_add(&names, value_string(excluded->items[i]));
    Value term =
        MAP_OF(arena, FIELD("key", value_cstr(NAMESPACE_NAME_LABEL)),
               FIELD("operator", value_cstr("NotIn")), FIELD("values", list_finish(&names)));
    return selector_intersect(arena, selector,
                              MAP_OF(arena, FIELD("matchExpressions", LIST_OF(arena, term))));
}

static Value add_selector(Arena *arena, Value binding, const char *path, Value selector) {
    if (selector_term_count(selector) == 0)
        return binding;
    return value_with_path(arena, binding, path,
                           selector_intersect(arena, value_path(binding, path), selector));
}

bool pack_export(Arena *arena, Pack *pack, const PolicyOptions *options, Diag *diag) {
    Value namespaces, objects;
    if (!parse_selector(arena, "--namespace-selector", options->namespace_selector, &namespaces,
                        diag) ||
        !parse_selector(arena, "--object-selector", options->object_selector, &objects, diag))
        return false;
    namespaces = exclude_namespaces(arena, namespaces, &options->excluded_namespaces);
    PackEditVec edits = {0};
    for (size_t i = 0; i < pack->documents.len; i++) {
        Node document = pack->documents.items[i];
        const PolicyDocumentType *type = policy_document_type_of(document.value);
        if (!type)
            continue;
        int since = native_first_release(type->kind);
        if (options->release && options->release < since) {
            diag_set_fix(diag, "leave out --kubernetes-version, and let 'usher serve' enforce it");
            return diag_fail(diag, NO_SPAN, "Kubernetes 1.%d has no %s, which came with 1.%d",
                             options->release, type->name, since);
        }
        Value narrowed = add_selector(arena, document.value,
                                      "spec.matchResources.namespaceSelector", namespaces);
        narrowed = add_selector(arena, narrowed, "spec.matchResources.objectSelector", objects);
        if (!type->is_binding || value_same(narrowed, document.value))
            continue;
        Buf text = buf_in(arena);
        yaml_write(&text, narrowed);
        if (!VEC_PUSH(arena, &edits, (PackEdit){document.span, buf_str(&text)}))
            return diag_no_memory(diag);
    }
    return pack_apply_edits(arena, pack, &edits, diag);
}
