#include "policy/dialect/dialect.h"

#include "policy/dialect/native/native.h"

const PolicyDialect *const policy_dialects[] = {&native_dialect, NULL};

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
    for (size_t i = 0; dialect && i < dialect->type_count; i++)
        if (str_is(value_text(document, "kind"), dialect->types[i].name))
            return &dialect->types[i];
    return NULL;
}

const PolicyDocumentType *policy_document_type(const PolicyDialect *dialect, PolicyKind kind,
                                               bool is_binding) {
    for (size_t i = 0; i < dialect->type_count; i++)
        if (dialect->types[i].kind == kind && dialect->types[i].is_binding == is_binding)
            return &dialect->types[i];
    return NULL;
}

bool policy_warn(PolicyReader *reader, const Diag *warning) {
    return VEC_PUSH(reader->arena, reader->warnings, *warning) || diag_no_memory(reader->diag);
}
