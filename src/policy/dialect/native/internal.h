// policy/dialect/native/internal.h: the parts that make up the native dialect's row.
// policy/dialect/dialect.h describes each of them.
#pragma once

#include "policy/dialect/native/native.h"
#include "policy/doc_schema.h"

#define NATIVE_GROUP "admissionregistration.k8s.io"

// schemas.c
extern const DocSchema native_validating_policy, native_validating_binding;
extern const DocSchema native_mutating_policy, native_mutating_binding;

// read.c
MUST_USE bool native_read(PolicyReader *reader, Node document);

// binding_warnings.c
MUST_USE bool native_bind(PolicyReader *reader, PolicyBinding *binding, const Policy *policy);
MUST_USE bool native_check_bound(PolicyReader *reader, const Policy *policy);

// images.c
extern const CelLibrary native_images_library;

// mutation.c
void native_apply_mutation(const PolicyMutation *mutation, Value value,
                           PolicyMutationTarget *target);

// wording.c
Str native_word_configuration_error(Arena *arena, const MatchedBinding *matched, Str cause);
void native_word_denial(Arena *arena, const AdmissionRequest *request, const PolicyResult *first,
                        Verdict *verdict);
Str native_word_warning(Arena *arena, const PolicyResult *result);
void native_word_audit_annotations(const PolicyResultVec *results, MapBuilder *out);
