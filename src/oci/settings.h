// oci/settings.h: how one process reaches registries, and what it trusts, as its flags or its
// installation say.
#pragma once

#include "oci/client.h"

typedef struct {
    RegistryOptions registry;
    RegistryCredentialVec credentials; // from Docker's config
    StrVec pull_secrets;               // the names of Secrets in `own_namespace`
    Str own_namespace;                 // may be empty
    Str trusted_root;                  // as in SignerSpec
} ImageSettings;
