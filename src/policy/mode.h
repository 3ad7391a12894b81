// policy/mode.h: the annotation that puts one policy or binding in warn mode.
//
// A binding is in warn mode if it or its policy says so. The value `enforce` only states the
// default, so it overrules neither the other document nor an installation in warn mode.
#pragma once

#include "policy/dialect/reader.h"

#define POLICY_MODE_ANNOTATION "usher.internal/mode"
// The warning for a user who has put it on the ConfigMap.
#define POLICY_MODE_ON_CONFIG_MAP                                                                  \
    "the annotation " POLICY_MODE_ANNOTATION                                                       \
    " means nothing on a ConfigMap: put it on the policy or the binding inside"

bool policy_document_warns(Value document);

// Fails if the document's annotation has a wrong value, or means nothing on such a document.
MUST_USE bool policy_mode_check(PolicyReader *reader, Node document);

// Sets the binding's `warn_only`. Fails only if the arena is full.
MUST_USE bool policy_mode_bind(PolicyReader *reader, PolicyBinding *binding, const Policy *policy);
