// policy_test/kyverno/form.h: the structure of the documents that `kyverno test` reads.
#pragma once

#include "data/node.h"

#define KYVERNO_CLI_GROUP "cli.kyverno.io"

typedef enum {
    KYVERNO_FORM_TEST,
    KYVERNO_FORM_VALUES,
    KYVERNO_FORM_USER_INFO,
    KYVERNO_FORM_CONTEXT,
    KYVERNO_FORM_CLUSTER_RESOURCE,
} KyvernoForm;

// Checks *document. Kyverno ignores the case of keys, so this replaces it by a copy in which each
// key is spelt as in Kyverno's reference.
MUST_USE bool kyverno_form_read(Arena *arena, KyvernoForm form, Node *document, DiagVec *warnings,
                                Diag *diag);
