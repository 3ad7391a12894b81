#include "policy/dialect/dialect.h"

#include "base/utf8.h"
#include "k8s/object.h"
#include "policy/dialect/gatekeeper/gatekeeper.h"
#include "policy/dialect/kyverno/images/images.h"
#include "policy/dialect/kyverno/kyverno.h"
#include "policy/dialect/kyverno/legacy/legacy.h"
#include "policy/dialect/native/native.h"

const PolicyDialect *const policy_dialects[] = {&native_dialect,         &kyverno_dialect,
                                                &kyverno_images_dialect, &kyverno_legacy_dialect,
                                                &gatekeeper_dialect,     NULL};

const PolicyDialect *policy_dialect_of(Value document) {
    Gvk kind = gvk_of(document);
    const PolicyDialect *const *dialect = policy_dialects;
    while (*dialect && !(*dialect)->claims(kind))
        dialect++;
    return *dialect;
}

bool policy_is_document(Value document) {
    return policy_dialect_of(document) != NULL;
}

const PolicyDocumentType *policy_document_type_of(Value document) {
    const PolicyDialect *dialect = policy_dialect_of(document);
    Gvk kind = gvk_of(document);
    for (size_t i = 0; dialect && i < dialect->type_count; i++) {
        const PolicyDocumentType *type = &dialect->types[i];
        if (type->whole_group ? str_is(kind.group, type->whole_group)
                              : str_is(kind.kind, type->name))
            return type;
    }
    return NULL;
}

Str policy_document_namespace(Value document) {
    const PolicyDocumentType *type = policy_document_type_of(document);
    if (!type || !type->is_namespaced)
        return STR("");
    Str written = object_namespace(document);
    return written.len > 0 ? written : STR("default");
}

static Str qualified_name(Arena *arena, Value document, char separator) {
    Str namespace_name = policy_document_namespace(document), name = object_name(document);
    if (namespace_name.len == 0)
        return name;
    return str_format(arena, "%.*s%c%.*s", STR_ARG(namespace_name), separator, STR_ARG(name));
}

Str policy_document_name(Arena *arena, Value document) {
    return qualified_name(arena, document, '/');
}

Str policy_document_key(Arena *arena, Value document) {
    const PolicyDialect *dialect = policy_dialect_of(document);
    if (!dialect || dialect->is_in_tree)
        return object_name(document);
    return str_format(arena, "%.*s:%.*s", STR_ARG(value_text(document, "kind")),
                      STR_ARG(qualified_name(arena, document, ':')));
}

Str policy_document_title(Arena *arena, Value document) {
    return str_format(arena, "%.*s '%.*s'", STR_ARG(value_text(document, "kind")),
                      STR_ARG(policy_document_name(arena, document)));
}

const PolicyDocumentType *policy_document_type(const PolicyDialect *dialect, PolicyKind kind,
                                               bool is_binding) {
    for (size_t i = 0; i < dialect->type_count; i++)
        if (dialect->types[i].kind == kind && dialect->types[i].is_binding == is_binding &&
            !dialect->types[i].is_exception)
            return &dialect->types[i];
    return NULL;
}

Str policy_finish_warning(Buf *text) {
    for (size_t i = 0; i < buf_str(text).len; i++)
        if ((unsigned char)text->ptr[i] < ' ')
            text->ptr[i] = ' ';
    return utf8_trim(buf_str(text));
}
