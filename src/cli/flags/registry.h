// cli/flags/registry.h: the flags that say how to reach registries, and which Sigstore to trust.
#pragma once

#include "cli/command.h"
#include "oci/settings.h"

// --plain-http, --registry-ca and --trusted-root.
extern const Flag registry_flags[];

// --registry-config.
extern const Flag registry_config_flags[];

// --registry-secret and --pod-pull-secrets, for the commands that have a cluster.
extern const Flag registry_secret_flags[];

// Reads those of the flags that the command has, their files, and the proxy variables. *out lives
// in the command's arena, and has no `own_namespace`.
MUST_USE bool registry_flags_read(const Args *args, ImageSettings *out, Diag *diag);

// Likewise, but for --trusted-root, whose faults `usher verify` reports in its own way.
MUST_USE bool registry_flags_read_access(const Args *args, ImageSettings *out, Diag *diag);

// Adds the credentials in Docker's own config, if that exists and --registry-config is not given.
// Call it only if a registry may be asked, so that a broken file stops no other work.
MUST_USE bool registry_flags_add_docker_config(const Args *args, ImageSettings *inout, Diag *diag);
