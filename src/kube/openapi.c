#include "kube/openapi.h"

Str kube_openapi_path(Arena *arena, Value index, Gvk gvk) {
    Str key = str_skip(kube_path(arena, (KubeTarget){gvk.group, gvk.version}), 1);
    return value_text(value_get(value_field(index, "paths"), key), "serverRelativeURL");
}
