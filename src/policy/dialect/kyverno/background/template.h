// policy/dialect/kyverno/background/template.h: the YAML templates of a GeneratingPolicy.
//
// A template is parsed once, at load, and its `(( ))` placeholders are then filled in the tree. No
// value is ever put into YAML text, so none can change the structure around it.
#pragma once

#include "policy/dialect/kyverno/background/generated.h"
#include "policy/dialect/kyverno/background/origins.h"
#include "policy/dialect/reader.h"

typedef struct {
    Value tree;  // each string that has placeholders is an opaque value
    size_t rule; // in the policy's `generations`
} TemplateDocument;

typedef VEC(TemplateDocument) TemplateDocumentVec;

// Reads a `generate[].template`, and appends its documents and placeholders to the policy's
// `generations`. *size adds up the policy's templates. A failure points into the user's file.
MUST_USE bool template_read(PolicyDraft *draft, Node template, size_t *size,
                            TemplateDocumentVec *out);

// Adds an access to each kind that the document can give. False if that cannot be told.
MUST_USE bool template_add_kinds(OriginSearch *search, const TemplateDocument *document);

// Gives a JSON tree, or an error. After an error, `generated->rule` is the placeholder that failed.
Value template_render(GeneratedObjects *generated, Activation *activation,
                      const TemplateDocument *document);
