// doctor/collect/calls/dry_runs.c: tries each sample as a dry run. Hooks with equal samples share
// one.
#include "doctor/collect/requests.h"
#include "doctor/collect/steps.h"

static bool same_request(const AdmissionRequest *a, const AdmissionRequest *b) {
    return a->operation == b->operation && str_eq(a->subresource, b->subresource) &&
           value_equal(a->object, b->object);
}

static const DoctorDryRun *shared_with_earlier(const DoctorEvidence *evidence,
                                               const DoctorWebhook *hook) {
    for (const DoctorWebhook *other = evidence->hooks.items; other < hook; other++)
        if (other->sample.can_dry_run.state == KUBE_FETCH_OK &&
            same_request(&other->sample.request, &hook->sample.request))
            return other->dry_run;
    return NULL;
}

static void on_converted_read(DoctorCollector *gather, void *data, const KubeReply *reply) {
    DoctorWebhook *hook = data;
    if (reply->status >= 400 && str_contains(reply->message, STR("conversion webhook for ")))
        (void)VEC_PUSH(gather->arena, &hook->failures,
                       ((DoctorCallFailure){FAILURE_IN_DRY_RUN, STR("a read in another version"),
                                            reply->message, symptom_of(reply->message)}));
}

// One who may not write can still make the API server convert, if there is an object to read.
static void read_in_other_version(DoctorCollector *gather, DoctorWebhook *hook) {
    KubeRequest request =
        kube_list(gather->arena, kube_target_of_kind(&hook->sample.kind, STR(""), STR("")));
    kube_query(gather->arena, &request, "limit", STR("1"));
    request.timeout_ms = PROBE_TIMEOUT_MS;
    request.once = true;
    collector_send(gather, &request, on_converted_read, hook);
}

void collect_dry_runs(DoctorCollector *gather) {
    DoctorEvidence *evidence = gather->evidence;
    for (size_t i = 0; i < evidence->hooks.len; i++) {
        DoctorWebhook *hook = &evidence->hooks.items[i];
        const DoctorSample *sample = &hook->sample;
        if (!hook->examined)
            continue;
        if (hook->kind == WEBHOOK_CONVERSION && sample->fetch.state == KUBE_FETCH_OK)
            read_in_other_version(gather, hook);
        bool can = sample->can_dry_run.state == KUBE_FETCH_OK;
        const DoctorDryRun *shared = can ? shared_with_earlier(evidence, hook) : NULL;
        if (shared) {
            hook->dry_run = shared;
            continue;
        }
        DoctorDryRun *own = ARENA_NEW(gather->arena, DoctorDryRun, 1);
        if (!own)
            return;
        hook->dry_run = own;
        if (!can)
            own->fetch = sample->fetch.state == KUBE_FETCH_OK ? sample->can_dry_run : sample->fetch;
        else if (VEC_PUSH(gather->arena, &evidence->dry_runs, own))
            doctor_send_dry_run(gather, &sample->request, own, NULL, NULL);
    }
}
