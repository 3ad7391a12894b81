// doctor/steps/dry_runs.c: tries each sample as a dry run. Hooks with equal samples share one.
#include "doctor/probe.h"
#include "doctor/steps.h"

static bool same_request(const Request *a, const Request *b) {
    return a->operation == b->operation && str_eq(a->subresource, b->subresource) &&
           value_equal(a->object, b->object);
}

static const DryRun *shared_with_earlier(const Evidence *evidence, const Hook *hook) {
    for (const Hook *other = evidence->hooks.items; other < hook; other++)
        if (other->sample.can_dry_run.state == HAD_YES &&
            same_request(&other->sample.request, &hook->sample.request))
            return other->dry_run;
    return NULL;
}

static void on_converted_read(Gather *gather, void *data, const KubeReply *reply) {
    Hook *hook = data;
    if (reply->status >= 400 && str_contains(reply->message, STR("conversion webhook for ")))
        (void)VEC_PUSH(gather->arena, &hook->failures,
                       ((CallFailure){SEEN_IN_DRY_RUN, STR("a read in another version"),
                                      reply->message, symptom_of(reply->message)}));
}

// One who may not write can still make the API server convert, if there is an object to read.
static void read_in_other_version(Gather *gather, Hook *hook) {
    KubeRequest request =
        kube_list(gather->arena, kube_target_of_kind(&hook->sample.kind, STR(""), STR("")));
    kube_query(gather->arena, &request, "limit", STR("1"));
    request.timeout_ms = PROBE_TIMEOUT_MS;
    request.once = true;
    gather_send(gather, &request, on_converted_read, hook);
}

void step_dry_runs(Gather *gather) {
    Evidence *evidence = gather->evidence;
    for (size_t i = 0; i < evidence->hooks.len; i++) {
        Hook *hook = &evidence->hooks.items[i];
        const Sample *sample = &hook->sample;
        if (!hook->examined)
            continue;
        if (hook->kind == HOOK_CONVERSION && sample->had.state == HAD_YES)
            read_in_other_version(gather, hook);
        bool can = sample->can_dry_run.state == HAD_YES;
        const DryRun *shared = can ? shared_with_earlier(evidence, hook) : NULL;
        if (shared) {
            hook->dry_run = shared;
            continue;
        }
        DryRun *own = ARENA_NEW(gather->arena, DryRun, 1);
        if (!own)
            return;
        hook->dry_run = own;
        if (!can)
            own->had = sample->had.state == HAD_YES ? sample->can_dry_run : sample->had;
        else if (VEC_PUSH(gather->arena, &evidence->dry_runs, own))
            probe_dry_run(gather, &sample->request, own, NULL, NULL);
    }
}
