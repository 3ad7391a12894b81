// k8s/schema/validate.h: checks a value against an OpenAPI v3 schema, as the API server checks a
// custom resource once it has pruned it and filled in its defaults. Both come from a user's files,
// and a failure points into one of them.
//
// `format` and `x-kubernetes-validations` are not checked.
#pragma once

#include "data/node.h"

// Checks the schema itself. In a structural schema, which a CustomResourceDefinition needs, every
// level states its type. Nothing is kept in `arena`.
MUST_USE bool schema_check_openapi(Arena *arena, Node schema, bool is_structural, Diag *diag);

// `schema` must have passed schema_check_openapi. Messages call the value `name`. Nothing is kept
// in `arena`.
MUST_USE bool schema_validate(Arena *arena, Value schema, Node value, const char *name, Diag *diag);
