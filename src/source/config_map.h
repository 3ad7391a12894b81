// source/config_map.h: from the data of one policy ConfigMap to its documents. Pure.
#pragma once

#include "source/usher_config.h"

// Appends the policies and bindings, uncompiled, with a pack's settings filled in. Their spans name
// the file CONFIGMAP/KEY. Whatever else the files hold is passed over, with a warning.
MUST_USE bool config_map_read(Arena *arena, const UsherConfig *config, Str name, Value data,
                              NodeVec *out, DiagVec *warnings, Diag *diag);
