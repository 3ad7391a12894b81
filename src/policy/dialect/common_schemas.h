// policy/dialect/common_schemas.h: schemas for the standard Kubernetes types that policy documents
// are made of, with the checks that the API server makes on them.
#pragma once

#include "data/scalar/names.h"
#include "policy/doc_schema.h"

// doc_match_resources is a policy's `matchConstraints`, or a binding's `matchResources`.
extern const DocSchema doc_string, doc_integer, doc_boolean, doc_time, doc_metadata, doc_selector,
    doc_path_segment, doc_subdomain, doc_qualified_name, doc_match_resources;

// Any map, a list of strings, and a map of strings.
extern const DocSchema doc_any_map, doc_string_list, doc_string_map;

// A `paramKind`, a `paramRef`, and an item of `variables` and of `mutations`.
extern const DocSchema doc_param_kind, doc_param_ref, doc_variable, doc_mutation;

// Items of the other lists of expressions, for the engines that check no name and no message.
extern const DocSchema doc_lax_condition, doc_lax_validation, doc_lax_audit_annotation;

// For tables at file scope.
#define DOC_FIELDS(...) ((const DocField[]){__VA_ARGS__, {NULL}})
#define DOC_CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define DOC_LIST(...) (&(const DocSchema){VALUE_LIST, .item = __VA_ARGS__})
#define DOC_ENUM(...) (&(const DocSchema){VALUE_STRING, .choices = DOC_CHOICES(__VA_ARGS__)})
#define DOC_REQUIRED .required = true

// Fails, pointing at `span`, unless `name` is valid by `rule`.
MUST_USE bool doc_check_name(NameRule rule, Str name, Span span, Diag *diag);

// Like doc_check_name, but allows capitals anywhere.
MUST_USE bool doc_check_name_nocase(NameRule rule, Str name, Span span, Diag *diag);
