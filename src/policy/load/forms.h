// policy/load/forms.h: what the API server accepts when a policy or a binding is written, apart
// from the expressions.
#pragma once

#include "data/scalar/names.h"
#include "policy/load/form.h"

extern const Form form_validating_policy, form_validating_binding;
extern const Form form_mutating_policy, form_mutating_binding;

// The parts that they share.
extern const Form form_string, form_integer, form_time, form_metadata, form_selector,
    form_path_segment, form_subdomain, form_qualified_name, form_match_resources;

// For tables at file scope.
#define FORM_FIELDS(...) ((const FormField[]){__VA_ARGS__, {NULL}})
#define FORM_CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define FORM_LIST(...) (&(const Form){VALUE_LIST, .item = __VA_ARGS__})
#define FORM_ENUM(...) (&(const Form){VALUE_STRING, .choices = FORM_CHOICES(__VA_ARGS__)})
#define REQUIRED .required = true

// Fails, pointing at `span`, unless `name` keeps to `rule`.
MUST_USE bool form_check_name(NameRule rule, Str name, Span span, Diag *diag);

// The same, but capitals are allowed anywhere.
MUST_USE bool form_check_name_nocase(NameRule rule, Str name, Span span, Diag *diag);
