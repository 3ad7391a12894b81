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

void collect_dry_runs(DoctorCollector *collector) {
    DoctorEvidence *evidence = collector->evidence;
    for (size_t i = 0; i < evidence->webhooks.len; i++) {
        DoctorWebhook *webhook = &evidence->webhooks.items[i];
        const DoctorSample *sample = &webhook->sample;
        if (!webhook->examined)
            continue;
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
