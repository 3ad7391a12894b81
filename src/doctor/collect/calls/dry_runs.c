// doctor/collect/calls/dry_runs.c: sends each webhook's sample as a dry run. Webhooks with equal
// samples share one dry run.
#include "doctor/collect/requests.h"
#include "doctor/collect/steps.h"
#include "doctor/evidence/webhook.h"

static bool same_request(const AdmissionRequest *a, const AdmissionRequest *b) {
    return a->operation == b->operation && str_eq(a->subresource, b->subresource) &&
           value_equal(a->object, b->object);
}

static const DoctorDryRun *shared_with_earlier(const DoctorEvidence *evidence,
                                               const DoctorWebhook *webhook) {
    for (const DoctorWebhook *other = evidence->webhooks.items; other < webhook; other++)
        if (other->sample.can_dry_run.state == KUBE_FETCH_OK &&
            same_request(&other->sample.request, &webhook->sample.request))
            return other->dry_run;
    return NULL;
}

typedef struct {
    Arena *arena;
    DoctorWebhook *webhook;
} ConvertedRead;

static void on_converted_read(void *data, const KubeReply *reply) {
    const ConvertedRead *read = data;
    if (reply->status >= 400 && str_contains(reply->message, STR("conversion webhook for ")))
        doctor_add_failure(read->arena, read->webhook, FAILURE_IN_DRY_RUN,
                           STR("a read in another version"), reply->message);
}

// A user who may not write can still trigger a conversion, by reading an existing object in a
// version other than the stored one.
static void read_in_other_version(DoctorCollector *collector, DoctorWebhook *webhook) {
    KubeRequest request =
        kube_list(collector->arena, kube_target_of_kind(&webhook->sample.kind, STR(""), STR("")));
    kube_query(collector->arena, &request, "limit", STR("1"));
    request.timeout_ms = PROBE_TIMEOUT_MS;
    request.once = true;
    ConvertedRead *read = ARENA_NEW(collector->arena, ConvertedRead, 1);
    if (!read)
        return;
    *read = (ConvertedRead){collector->arena, webhook};
    kube_group_send(collector->group, collector->arena, &request, on_converted_read, read);
}

void collect_dry_runs(DoctorCollector *collector) {
    DoctorEvidence *evidence = collector->evidence;
    for (size_t i = 0; i < evidence->webhooks.len; i++) {
        DoctorWebhook *webhook = &evidence->webhooks.items[i];
        const DoctorSample *sample = &webhook->sample;
        if (!webhook->examined)
            continue;
        if (webhook->kind == WEBHOOK_CONVERSION && sample->fetch.state == KUBE_FETCH_OK)
            read_in_other_version(collector, webhook);
        bool can = sample->can_dry_run.state == KUBE_FETCH_OK;
        const DoctorDryRun *shared = can ? shared_with_earlier(evidence, webhook) : NULL;
        if (shared) {
            webhook->dry_run = shared;
            continue;
        }
        DoctorDryRun *own = ARENA_NEW(collector->arena, DoctorDryRun, 1);
        if (!own)
            return;
        webhook->dry_run = own;
        if (!can)
            own->fetch = sample->fetch.state == KUBE_FETCH_OK ? sample->can_dry_run : sample->fetch;
        else if (VEC_PUSH(collector->arena, &evidence->dry_runs, own))
            doctor_send_dry_run(collector, &sample->request, own, NULL, NULL);
    }
}
