// audit/installed.h: loads the policies of an installation from its ConfigMaps, in the same way as
// `usher serve --register`.
#pragma once

#include "kube/session.h"
#include "source/catalog.h"

// *out lives in `arena`. The selectors and excluded namespaces of `extra` are added to the
// installation's own. An invalid ConfigMap does not fail the call: it is listed in out->problems.
MUST_USE bool audit_installed_load(Arena *arena, KubeSession *session, Str name, Str namespace_name,
                                   const PolicyOptions *extra, Catalog *out, Diag *diag);

// Gets the ConfigMap that the installation has for a pack.
KubeFetched audit_installed_fetch_pack(Arena *arena, KubeSession *session, Str name,
                                       Str namespace_name, Str pack);
