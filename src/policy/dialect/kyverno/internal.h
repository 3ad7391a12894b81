// policy/dialect/kyverno/internal.h: the parts that make up the row of Kyverno's dialect.
// policy/dialect/dialect.h describes each of them.
#pragma once

#include "policy/dialect/common_schemas.h"
#include "policy/dialect/kyverno/kyverno.h"

#define KYVERNO_GROUP "policies.kyverno.io"

// ---- read.c: what the readers of all kinds share ----

extern const DocSchema kyverno_switch; // a map with one field, `enabled`
extern const DocSchema kyverno_match_constraints, kyverno_webhook_configuration;

// Checks the apiVersion, the metadata, and the document's `spec` against `spec`.
MUST_USE bool kyverno_check_document(PolicyReader *reader, Node document, const DocSchema *spec);

// The value of `spec.evaluation.NAME.enabled`.
bool kyverno_is_enabled(Node document, const char *name, bool by_default);

// Starts a policy in its kind's environment, with its matchConstraints, failurePolicy and
// evaluation switches. It compiles nothing.
MUST_USE bool kyverno_start_policy(PolicyReader *reader, Node document, PolicyDraft *out);

// ---- environment.c ----

const ExpressionEnvironment *kyverno_environment(const PolicyDocumentType *type);

// ---- One file for each kind ----

MUST_USE bool kyverno_read_validating(PolicyReader *reader, Node document);
bool kyverno_validate(Evaluation *evaluation);

MUST_USE bool kyverno_read_exception(PolicyReader *reader, Node document);
