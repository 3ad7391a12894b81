// oci/settings.h: how one process reaches registries, and what it trusts, as its flags or its
// installation say.
#pragma once

#include "oci/client.h"

typedef struct {
    RegistryOptions registry;
    RegistryCredentialVec credentials; // from Docker's config
    StrVec pull_secrets;               // the names of Secrets in `own_namespace`
    Str own_namespace;                 // may be empty
    bool uses_pod_pull_secrets;        // those that a question marks as optional
    Str trusted_root;                  // as in SignerSpec
} ImageSettings;

// These check one setting each, wherever it was written. A failure has no span.
MUST_USE bool image_settings_check_host(Str host, Diag *diag); // HOST[:PORT]
MUST_USE bool image_settings_check_ca(const Pem *ca, Diag *diag);
MUST_USE bool image_settings_check_trusted_root(const Source *root, Diag *diag);
