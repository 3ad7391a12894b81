// oci/credentials.h: credentials for registries, from Docker's config and from pull Secrets.
// No error message quotes a credential.
#pragma once

#include "base/diag.h"
#include "data/value.h"

// Where requests for Docker Hub go.
#define REGISTRY_DOCKER_HUB_API "registry-1.docker.io"

typedef struct {
    // The key in `auths`: a host, perhaps with wildcards and a path. Empty for a helper that serves
    // every host.
    Str pattern;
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

// Reads what `docker-credential-NAME get` has printed.
MUST_USE bool credentials_read_helper_output(Arena *arena, Str output, RegistryCredential *out);

// Appends those of `all` that apply to a repository, the most specific first. False if the arena is
// full.
MUST_USE bool credentials_match(Arena *arena, const RegistryCredentialVec *all, Str registry,
                                Str path, RegistryCredentialVec *out);

RegistryCredential credential_copy(Arena *arena, const RegistryCredential *credential);

// Appends the header line of Basic authentication, unless the credential has nothing for that.
void credential_add_basic_auth(Buf *out, const RegistryCredential *credential);

// Whether `host` is one of Docker Hub's three names.
bool registry_is_docker_hub(Str host);
