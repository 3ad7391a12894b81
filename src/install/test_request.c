#include "install/test_request.h"

#include "data/build.h"
#include "host/clock.h"

#include <inttypes.h>

bool install_test_request_arrives(const InstallTarget *target, Arena *arena, Str *refusal) {
    Str token = str_format(arena, "%" PRIx64, (uint64_t)clock_unix_nanos());
    Value metadata = MAP_OF(
        arena, FIELD("generateName", value_string(install_name(arena, target->id, "-probe-"))),
        FIELD("labels", MAP_OF(arena, FIELD(USHER_POLICY_LABEL, value_string(token)))),
        FIELD("annotations", MAP_OF(arena, FIELD(USHER_PROBE_ANNOTATION, value_string(token)))));
    Value object = MAP_OF(arena, FIELD("apiVersion", value_cstr("v1")),
                          FIELD("kind", value_cstr("ConfigMap")), FIELD("metadata", metadata));
    KubeRequest request = kube_create(
        arena, kube_target("v1", "configmaps", target->id.namespace_name, STR("")), object);
    kube_dry_run(arena, &request);
    KubeReply reply;
    kube_session_send(target->session, arena, &request, &reply);
    *refusal = reply.message;
    return str_vec_has(&reply.warnings, usher_probe_warning(arena, token));
}
