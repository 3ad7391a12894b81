#include "controller/configuration.h"

#include "base/base64.h"
#include "data/build.h"
#include "k8s/object.h"
#include "source/well_known.h"

bool configuration_owns_webhook(Value webhook) {
    return str_has_suffix(value_text(webhook, "name"), STR(USHER_WEBHOOK_SUFFIX));
}

WebhookConfiguration configuration_read(Arena *arena, Value object) {
    Value webhooks = value_field(object, "webhooks");
    ListBuilder own = {.arena = arena};
    for (size_t i = 0; i < value_item_count(webhooks); i++)
        if (configuration_owns_webhook(webhooks.items[i]))
            list_add(&own, webhooks.items[i]);
    WebhookConfiguration out = {
        .object = object,
        .own_webhooks = list_finish(&own),
        .state = registration_state_parse(
            arena, value_str(object_annotation(object, USHER_STATE_ANNOTATION))),
    };
    Buf pem = buf_in(arena);
    if (base64_decode(&pem, value_text(value_at(out.own_webhooks, 0), "clientConfig.caBundle")))
        out.ca_bundle = (CaBundle){buf_str(&pem), out.state.cas};
    return out;
}

KubeTarget configuration_target(AdmissionPhase phase, Str name) {
    return kube_target("admissionregistration.k8s.io/v1",
                       admission_phases[phase].configuration_resource, STR(""), name);
}

void configurations_get(Controller *controller, Str name, KubeFetched *fetched) {
    for (AdmissionPhase phase = 0; phase < ADMISSION_PHASE_COUNT; phase++)
        controller_get(controller, configuration_target(phase, name), &fetched[phase]);
}

bool configurations_take(Arena *arena, const KubeFetched *fetched, LoggedProblem *logged,
                         WebhookConfiguration *out) {
    for (AdmissionPhase phase = 0; phase < ADMISSION_PHASE_COUNT; phase++) {
        if (!report_was_read(logged, &fetched[phase]))
            return false;
        out[phase] = configuration_read(arena, fetched[phase].value);
    }
    return true;
}

bool configurations_trust(Arena *arena, const WebhookConfiguration *both, Str chain,
                          int64_t since) {
    for (AdmissionPhase phase = 0; phase < ADMISSION_PHASE_COUNT; phase++)
        if (value_item_count(both[phase].own_webhooks) > 0 &&
            !ca_bundle_verifies(arena, &both[phase].ca_bundle, chain, since))
            return false;
    return true;
}
