#include "install/probe.h"

#include "data/build.h"
#include "host/clock.h"
#include "install/apply.h"
#include "install/manifests.h"

#include <inttypes.h>

// For the API server to take in a new configuration, which it does in tens of milliseconds.
#define TWIN_PATIENCE_MS 3000
#define TWIN_POLL_MS 100
#define TWIN_TIMEOUT_SECONDS 5

static Str new_token(Arena *arena) {
    return str_format(arena, "%" PRIx64, (uint64_t)clock_unix_nanos());
}

static void send_probe(const Site *site, Arena *arena, const char *label, Str token,
                       KubeReply *out) {
    Value metadata = MAP_OF(
        arena, FIELD("generateName", value_string(install_name(arena, site->id, "-probe-"))),
        FIELD("labels", MAP_OF(arena, FIELD(label, value_string(token)))),
        FIELD("annotations", MAP_OF(arena, FIELD(CONTRACT_PROBE_ANNOTATION, value_string(token)))));
    Value object = MAP_OF(arena, FIELD("apiVersion", value_cstr("v1")),
                          FIELD("kind", value_cstr("ConfigMap")), FIELD("metadata", metadata));
    KubeRequest request = kube_create(
        arena, kube_target("v1", "configmaps", site->id.namespace_name, STR("")), object);
    kube_dry_run(arena, &request);
    kube_session_send(site->session, arena, &request, out);
}

bool probe_arrives(const Site *site, Arena *arena) {
    Str token = new_token(arena);
    KubeReply reply;
    send_probe(site, arena, CONTRACT_POLICY_LABEL, token, &reply);
    return str_vec_has(&reply.warnings, contract_probe_warning(arena, token));
}

static Value twin_of(Arena *arena, InstallId id, Value webhook, Str token) {
    Value rule = MAP_OF(arena, FIELD("apiGroups", LIST_OF(arena, value_cstr(""))),
                        FIELD("apiVersions", LIST_OF(arena, value_cstr("v1"))),
                        FIELD("resources", LIST_OF(arena, value_cstr("configmaps"))),
                        FIELD("operations", LIST_OF(arena, value_cstr("CREATE"))));
    Value labels = MAP_OF(arena, FIELD(CONTRACT_PROBE_ANNOTATION, value_string(token)));
    Value twin =
        MAP_OF(arena, FIELD("name", value_cstr(PROBE_WEBHOOK)),
               FIELD("clientConfig", value_field(webhook, "clientConfig")),
               FIELD("rules", LIST_OF(arena, rule)),
               FIELD("objectSelector", MAP_OF(arena, FIELD("matchLabels", labels))),
               FIELD("failurePolicy", value_cstr("Fail")), FIELD("sideEffects", value_cstr("None")),
               FIELD("timeoutSeconds", value_int(TWIN_TIMEOUT_SECONDS)),
               FIELD("admissionReviewVersions", LIST_OF(arena, value_cstr("v1"))));
    // With the installation's labels, one that an interrupt leaves behind goes at the next run.
    Value object = install_object(
        arena, id, REGISTRATION_API, "ValidatingWebhookConfiguration", STR(""),
        install_name(arena, id, str_format(arena, "-probe-%.*s", STR_ARG(token)).ptr));
    return value_with(arena, object, STR("webhooks"), LIST_OF(arena, twin));
}

bool probe_find_error(const Site *site, Arena *arena, Value configuration, Str *out, Diag *diag) {
    *out = STR("");
    Value webhook = value_at(value_field(configuration, "webhooks"), 0);
    if (!value_exists(webhook))
        return true;
    Str token = new_token(arena);
    Value twin = twin_of(arena, site->id, webhook, token);
    KubeTarget target = site_target(site, twin);
    KubeRequest request = kube_apply(arena, target, twin, APPLY_MANAGER, false);
    if (!kube_session_call(site->session, arena, &request, NULL, diag))
        return false;
    uint64_t deadline = clock_steady_millis() + TWIN_PATIENCE_MS;
    KubeReply reply = {.ok = true};
    while (reply.ok && site_pause(TWIN_POLL_MS, deadline))
        send_probe(site, arena, CONTRACT_PROBE_ANNOTATION, token, &reply);
    *out = reply.message;
    request = kube_delete(arena, target, NO_VALUE);
    return kube_session_call(site->session, arena, &request, NULL, diag);
}
