// audit/installed.h: loads the policies of an installation from its ConfigMaps, in the same way as
// `usher serve --register`.
#pragma once

#include "kube/session.h"
#include "source/catalog.h"

// *out lives in `arena`. The selectors and excluded namespaces of `extra` are added to the
// installation's own. An invalid ConfigMap does not fail the call: it is listed in out->problems.
MUST_USE bool audit_installed_load(Arena *arena, KubeSession *session, Str name, Str namespace_name,
                                   const PolicyOptions *extra, Catalog *out, Diag *diag);

// Also returns false if the user is not allowed to read the pack's ConfigMap.
bool audit_installed_has_pack(Arena *arena, KubeSession *session, Str name, Str namespace_name,
                              Str pack);
