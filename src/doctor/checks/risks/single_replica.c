// It fails closed on built-in resources, and one restart or one lost node takes it down.
#include "doctor/checks/conduct.h"

#include "data/build.h"
#include "doctor/evidence/admitter.h"
#include "doctor/evidence/pod.h"

// The first built-in resource that it matches, or empty.
static Str builtin_matched(const DoctorEvidence *evidence, const DoctorWebhook *hook) {
    for (size_t i = 0; i < evidence->discovery.resources.len; i++) {
        const KindInfo *kind = &evidence->discovery.resources.items[i].info;
        KindInfo unused;
        if (rules_cover(hook->criteria.rules, kind, STR(""), ANY_OPERATION) &&
            kinds_builtin(kind->gvk, &unused))
            return kind->resource;
    }
    return STR("");
}

static void advise(DoctorFinding *finding, const DoctorBackend *backend) {
    Arena *arena = finding->report->arena;
    Str workload = pod_workload(arena, backend->endpoints.items[0].pod);
    Value labels = value_path(backend->service.value, "spec.selector");
    bool can_scale = str_has_prefix(workload, STR("deployment/")) && backend->ready_count == 1;
    finding_fix(finding,
                "Run two replicas, spread over nodes by a topologySpreadConstraint, and roll "
                "them out with maxUnavailable: 0%s",
                can_scale ? ":" : ".");
    if (can_scale)
        finding_command(finding, "kubectl scale % -n % --replicas=2",
                        WORDS(workload, backend->namespace_name));
    if (value_member_count(labels) == 0)
        return;
    Buf selector = buf_in(arena);
    selector_write(&selector, MAP_OF(arena, FIELD("matchLabels", labels)));
    finding_fix(finding, "If they have no disruption budget, add one:");
    finding_command(finding,
                    "kubectl create poddisruptionbudget % -n % --selector % --max-unavailable=1",
                    WORDS(backend->name, backend->namespace_name, buf_str(&selector)));
}

static void run(const DoctorEvidence *evidence, const DoctorWebhook *hook, DoctorReport *report) {
    const DoctorBackend *backend = hook->backend;
    if (!hook->fails_closed || !backend || doctor_call_fault(report, hook) ||
        !doctor_require(report, hook, evidence->discovered))
        return;
    Str resource = builtin_matched(evidence, hook);
    if (!resource.len || !doctor_require(report, hook, backend->slices.fetch) ||
        backend->ready_count == 0)
        return;
    const DoctorEndpoint *first = &backend->endpoints.items[0];
    for (size_t i = 1; i < backend->ready_count; i++)
        if (!first->node.len || !str_eq(backend->endpoints.items[i].node, first->node))
            return;
    DoctorFinding *finding =
        backend->ready_count == 1
            ? doctor_warning(report, hook, "it fails closed, and has one ready endpoint")
            : doctor_warning(report, hook, "it fails closed, and all its %zu pods are on node %.*s",
                             backend->ready_count, STR_ARG(first->node));
    finding_evidence(finding, "it matches built-in resources, such as %.*s", STR_ARG(resource));
    finding_effect(finding, "requests that it matches are refused whenever that %s is down",
                   backend->ready_count == 1 ? "pod" : "node");
    advise(finding, backend);
}

const DoctorCheck check_single_replica = {"single-replica", run};
