// oci/credentials.h: credentials for registries, from Docker's config and from pull Secrets.
// No error message quotes a credential.
#pragma once

#include "base/diag.h"
#include "data/value.h"

typedef struct {
    Str pattern; // the key in `auths`: a host, perhaps with wildcards and a path
    Str username, password, identity_token, registry_token;
    Str helper; // in place of those: NAME, for the program docker-credential-NAME
    Str origin; // for messages, as in "the Secret team/pull"
} RegistryCredential;

typedef VEC(RegistryCredential) RegistryCredentialVec;

// These append to *out. Only Docker's config may name a helper: a Secret never starts a program.
MUST_USE bool credentials_read_config(Arena *arena, const Source *config,
                                      RegistryCredentialVec *out, Diag *diag);
MUST_USE bool credentials_read_secret(Arena *arena, Value secret, RegistryCredentialVec *out,
                                      Diag *diag);

// Appends those of `all` that apply to a repository, the most specific first. False if the arena is
// full.
MUST_USE bool credentials_match(Arena *arena, const RegistryCredentialVec *all, Str registry,
                                Str path, RegistryCredentialVec *out);
