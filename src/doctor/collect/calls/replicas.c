// doctor/collect/calls/replicas.c: sends the requests that doctor/samples/replicas.h builds.
#include "doctor/samples/replicas.h"

#include "doctor/collect/requests.h"
#include "doctor/collect/steps.h"

typedef struct {
    DoctorCollector *collector;
    DoctorReplicaProbe *probe;
    size_t waiting;
} ReplicaRun;

// Another webhook or policy may guard /scale, which only a dry run can show.
static void on_answer(void *data) {
    ReplicaRun *run = data;
    DoctorCollector *collector = run->collector;
    size_t allowed, denied;
    if (--run->waiting > 0 || run->probe->sample.can_dry_run.state != KUBE_FETCH_OK ||
        !replicas_are_policed(collector->arena, run->probe, &allowed, &denied))
        return;
    AdmissionRequest request =
        replicas_scale_request(collector->arena, collector->evidence, run->probe, denied);
    if (doctor_can_repeat_dry_run(collector->arena, collector->evidence, &request).state ==
        KUBE_FETCH_OK)
        doctor_send_dry_run(collector, &request, &run->probe->scale, NULL, NULL);
}

static void send_probe(DoctorCollector *collector, DoctorReplicaProbe *probe) {
    Arena *arena = collector->arena;
    const DoctorWebhook *webhook = probe->admitter->webhook;
    const DoctorEndpoint *endpoint = doctor_prompt_endpoint(webhook);
    ReplicaRun *run = ARENA_NEW(arena, ReplicaRun, 1);
    if (!run || probe->sample.fetch.state != KUBE_FETCH_OK)
        return;
    replicas_prepare(arena, collector->evidence, probe, endpoint != NULL);
    KubeFetchStatus can_send =
        endpoint ? (KubeFetchStatus){KUBE_FETCH_OK}
                 : doctor_can_repeat_dry_run(arena, collector->evidence, &probe->of[0].request);
    *run = (ReplicaRun){collector, probe, REPLICA_COUNTS};
    for (DoctorVariant *variant = probe->of; variant < probe->of + REPLICA_COUNTS; variant++) {
        if (can_send.state != KUBE_FETCH_OK)
            variant->dry_run.fetch = can_send;
        else if (endpoint)
            doctor_send_review(collector, webhook, endpoint,
                               doctor_make_review(arena, webhook, &variant->request),
                               &variant->review, on_answer, run);
        else
            doctor_send_dry_run(collector, &variant->request, &variant->dry_run, on_answer, run);
    }
}

void collect_replica_probes(DoctorCollector *collector) {
    for (size_t i = 0; i < collector->evidence->replica_probes.len; i++)
        send_probe(collector, collector->evidence->replica_probes.items[i]);
}
