// audit/installed.h: the policies of an installation, read from its ConfigMaps as its server reads
// them.
#pragma once

#include "kube/session.h"
#include "source/catalog.h"

// *out lives in `arena`. `narrowing` adds its selectors and its excluded namespaces to those of the
// installation. A broken ConfigMap is no failure, but an error among the catalog's remarks.
MUST_USE bool audit_installed_load(Arena *arena, KubeSession *session, Str name, Str namespace_name,
                                   const PolicyOptions *narrowing, Catalog *out, Diag *diag);

// False also if the user may not know.
bool audit_installed_has_pack(Arena *arena, KubeSession *session, Str name, Str namespace_name,
                              Str pack);
