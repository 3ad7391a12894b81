// doctor/checks/risks/single_replica.c: single-replica. The webhook fails closed on built-in
// resources, and one restart or one lost node takes it down.
#include "doctor/checks.h"

#include "doctor/evidence/admitter.h"
#include "doctor/evidence/pod.h"

// The first built-in resource that the webhook matches, or empty.
static Str builtin_matched(const DoctorEvidence *evidence, const DoctorWebhook *webhook) {
    for (size_t i = 0; i < evidence->discovery.resources.len; i++) {
        const KindInfo *kind = &evidence->discovery.resources.items[i].info;
        if (rules_cover(webhook->criteria.rules, kind, STR(""), ANY_OPERATION) &&
            kind_is_builtin(kind->gvk))
            return kind->resource;
    }
    return STR("");
}

static void advise(DoctorFinding *finding, const DoctorBackend *backend) {
    Arena *arena = finding->report->arena;
    Str workload = pod_workload(arena, backend->endpoints.items[0].pod);
    Str selector = selector_text(arena, backend_selector(arena, backend));
    bool can_scale = str_has_prefix(workload, STR("deployment/")) && backend->ready_count == 1;
    finding_fix(finding,
                "Run two replicas, spread over nodes by a topologySpreadConstraint, and roll "
                "them out with maxUnavailable: 0%s",
                can_scale ? ":" : ".");
    if (can_scale)
        finding_command(finding, "kubectl scale % -n % --replicas=2",
                        WORDS(workload, backend->namespace_name));
    if (selector.len == 0)
        return;

    finding_fix(finding, "If they have no disruption budget, add one:");
    finding_command(finding,
                    "kubectl create poddisruptionbudget % -n % --selector % --max-unavailable=1",
                    WORDS(backend->name, backend->namespace_name, selector));
}

static void run(DoctorReport *report, const DoctorWebhook *webhook) {
    const DoctorEvidence *evidence = report->evidence;
    const DoctorBackend *backend = webhook->backend;
    if (!webhook->fails_closed || !backend || doctor_call_fault(report, webhook) ||
        !doctor_require(report, webhook, evidence->discovered))
        return;
    Str resource = builtin_matched(evidence, webhook);
    if (!resource.len || !doctor_require(report, webhook, backend->slices.fetch) ||
        backend->ready_count == 0)
        return;
    const DoctorEndpoint *first = &backend->endpoints.items[0];
    for (size_t i = 1; i < backend->ready_count; i++)
        if (!first->node.len || !str_eq(backend->endpoints.items[i].node, first->node))
            return;
    DoctorFinding *finding =
        backend->ready_count == 1
            ? doctor_finding(report, webhook, SEVERITY_WARNING,
                             "it fails closed, and has one ready endpoint")
            : doctor_finding(report, webhook, SEVERITY_WARNING,
                             "it fails closed, and all its %zu pods are on node %.*s",
                             backend->ready_count, STR_ARG(first->node));
    finding_evidence(finding, "it matches built-in resources, such as %.*s", STR_ARG(resource));
    finding_effect(finding, "requests that it matches are refused whenever that %s is down",
                   backend->ready_count == 1 ? "pod" : "node");
    advise(finding, backend);
}

const DoctorCheck check_single_replica = {"single-replica", run};
