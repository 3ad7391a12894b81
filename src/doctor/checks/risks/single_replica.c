// doctor/checks/risks/single_replica.c: single-replica. The webhook fails closed on built-in
// resources, and one restart or one lost node takes it down.
#include "doctor/checks.h"

#include "doctor/checks/fixes.h"

// ---- The fix ----

// The Deployment that all the endpoints belong to, or absent.
static Value deployment_of(Arena *arena, const DoctorBackend *backend) {
    Str workload = pod_workload(arena, backend->endpoints.items[0].pod), name = workload;
    for (size_t i = 1; i < backend->endpoints.len; i++)
        if (!str_eq(pod_workload(arena, backend->endpoints.items[i].pod), workload))
            return NO_VALUE;
    if (!str_take_prefix(&name, STR("deployment/")))
        return NO_VALUE;
    for (size_t i = 0; i < value_item_count(backend->workloads.value); i++) {
        Value one = backend->workloads.value.items[i];
        if (str_is(value_text(one, "kind"), "Deployment") && str_eq(object_name(one), name))
            return one;
    }
    return NO_VALUE;
}

static Value template_labels(Value workload) {
    return object_labels(value_path(workload, "spec.template"));
}

// Why a second pod of the Deployment might not start, or might disturb the first; or NULL.
static const char *obstacle_to_scaling(Value deployment) {
    Value spec = value_path(deployment, "spec.template.spec");
    Value volumes = value_field(spec, "volumes"), containers = value_field(spec, "containers");
    bool has_host_port = value_is_true(value_field(spec, "hostNetwork"));
    for (size_t i = 0; i < value_item_count(containers); i++) {
        Value ports = value_field(containers.items[i], "ports");
        for (size_t j = 0; j < value_item_count(ports); j++)
            has_host_port |= value_int_or(value_field(ports.items[j], "hostPort"), 0) != 0;
    }
    for (size_t i = 0; i < value_item_count(volumes); i++)
        if (value_is_set(value_field(volumes.items[i], "persistentVolumeClaim")))
            return "both pods would use the same PersistentVolumeClaim";
    if (value_item_count(value_path(deployment, "metadata.ownerReferences")))
        return "the Deployment has an owner, which sets its replicas";
    if (str_is(value_text(deployment, "spec.strategy.type"), "Recreate"))
        return "its strategy is Recreate, which suggests that two must not run at once";
    return has_host_port ? "each pod needs a node on which its port is free" : NULL;
}

static Value autoscaler_of(const DoctorBackend *backend, Value deployment) {
    for (size_t i = 0; i < value_item_count(backend->autoscalers.value); i++) {
        Value target = value_path(backend->autoscalers.value.items[i], "spec.scaleTargetRef");
        if (str_is(value_text(target, "kind"), "Deployment") &&
            str_eq(value_text(target, "name"), object_name(deployment)))
            return backend->autoscalers.value.items[i];
    }
    return NO_VALUE;
}

static void advise_on_replicas(DoctorFinding *finding, const DoctorBackend *backend,
                               Value deployment) {
    int64_t wanted = value_int_or(value_path(deployment, "spec.replicas"), 0);
    if (backend->ready_count == 1 && wanted > 1) {
        finding_fix(finding,
                    "Its Deployment asks for %d replicas. See why only one is ready:", (int)wanted);
        finding_command(finding, "kubectl -n % describe deployment %",
                        WORDS(backend->namespace_name, object_name(deployment)));
        return;
    }
    finding_fix(finding,
                "Run two replicas, spread over nodes by a topologySpreadConstraint, and roll "
                "them out with maxUnavailable: 0%s",
                wanted == 1 ? ":" : ".");
    if (wanted != 1)
        return;
    // An autoscaler would soon undo `kubectl scale`.
    Value autoscaler = autoscaler_of(backend, deployment);
    const char *obstacle = obstacle_to_scaling(deployment);
    if (!value_exists(autoscaler))
        finding_command(finding, "kubectl scale deployment/% -n % --replicas=2",
                        WORDS(object_name(deployment), backend->namespace_name));
    else
        finding_command(finding, "kubectl patch hpa % -n % -p %",
                        WORDS(object_name(autoscaler), backend->namespace_name,
                              STR("{\"spec\":{\"minReplicas\":2}}")));
    if (value_exists(autoscaler) && value_int_or(value_path(autoscaler, "spec.maxReplicas"), 0) < 2)
        obstacle = "its autoscaler allows only one replica";
    if (value_int_or(value_path(autoscaler, "spec.minReplicas"), 0) > 2)
        obstacle = "its autoscaler already asks for more";
    if (obstacle)
        finding_withhold(finding, "Take care: %s.", obstacle);
}

// A budget with no selector selects no pod, and one with an empty selector selects them all.
static Value budget_of(const DoctorBackend *backend, Value deployment) {
    for (size_t i = 0; i < value_item_count(backend->budgets.value); i++) {
        Value budget = backend->budgets.value.items[i],
              selector = value_path(budget, "spec.selector");
        bool selects =
            value_exists(deployment) && selector_matches(selector, template_labels(deployment));
        for (size_t j = 0; j < backend->endpoints.len; j++)
            selects |= selector_matches(selector, object_labels(backend->endpoints.items[j].pod));
        if (selects && value_is_set(selector))
            return budget;
    }
    return NO_VALUE;
}

// The budget would be counted wrongly, and might be the second for another workload's pods.
static bool selects_other_workloads(const DoctorBackend *backend, Value deployment) {
    for (size_t i = 0; i < value_item_count(backend->workloads.value); i++) {
        Value other = backend->workloads.value.items[i];
        if (!value_same(other, deployment) &&
            selector_matches(value_path(deployment, "spec.selector"), template_labels(other)))
            return true;
    }
    return !kube_fetch_answered(backend->workloads.fetch) || backend->workloads.partial;
}

// The API server refuses to evict a pod that two budgets select. A budget with maxUnavailable
// allows no eviction at all of pods that have no controller.
static void advise_on_budget(DoctorFinding *finding, const DoctorBackend *backend,
                             Value deployment) {
    Value budget = budget_of(backend, deployment);
    Str name = object_name(deployment);
    if (value_exists(budget)) {
        finding_evidence(finding, "the disruption budget %.*s already selects its pods",
                         STR_ARG(object_name(budget)));
        return;
    }
    if (!value_exists(deployment) || backend->budgets.fetch.state != KUBE_FETCH_OK ||
        selects_other_workloads(backend, deployment) ||
        value_exists(value_item_where(backend->budgets.value, "metadata.name", name))) {
        finding_fix(finding, "Give them a disruption budget, unless one selects them already.");
        return;
    }
    finding_fix(finding, "They have no disruption budget, so add one:");
    finding_command(
        finding, "kubectl create poddisruptionbudget % -n % --selector % --max-unavailable=1",
        WORDS(name, backend->namespace_name,
              selector_text(finding->report->arena, value_path(deployment, "spec.selector"))));
    finding_changes(finding, (DoctorChange){fix_object_key(finding->report->arena, STR("pdb"),
                                                           backend->namespace_name, name),
                                            .fails_if_repeated = true});
}

// ---- The check ----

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

// Whether the webhook selects no namespace yet, or is an operator's and gets only objects that ask
// for it with a label. Any other server was installed for the very objects that have the label.
static bool is_opt_in(const DoctorEvidence *evidence, const DoctorWebhook *webhook) {
    if (!selector_matches(webhook->criteria.object_selector, NO_VALUE) &&
        webhook_belongs_to_operator(evidence, webhook))
        return true;
    for (size_t i = 0; i < value_item_count(evidence->namespaces.value); i++)
        if (selector_matches(webhook->criteria.namespace_selector,
                             object_labels(evidence->namespaces.value.items[i])))
            return false;
    return evidence->namespaces.fetch.state == KUBE_FETCH_OK;
}

static bool is_exposed(const DoctorReport *report, const DoctorWebhook *webhook) {
    return webhook->examined && webhook->fails_closed && webhook->backend &&
           !doctor_call_fault(report, webhook) && builtin_matched(report->evidence, webhook).len;
}

// The webhooks of one configuration and one Service share a finding. It goes to the first that gets
// ordinary requests, or else to the first.
static const DoctorWebhook *choose_subject(const DoctorReport *report, const DoctorWebhook *webhook,
                                           StrVec *others) {
    const DoctorWebhook *first = webhook - webhook->index, *chosen = NULL;
    for (size_t i = 0; i < value_item_count(value_field(webhook->parent, "webhooks")); i++) {
        const DoctorWebhook *one = first + i;
        if (one->backend != webhook->backend || !is_exposed(report, one))
            continue;
        if (!chosen || (is_opt_in(report->evidence, chosen) && !is_opt_in(report->evidence, one)))
            chosen = one;
        if (one != webhook)
            (void)VEC_PUSH(report->arena, others, one->name);
    }
    return chosen;
}

static void run(DoctorReport *report, const DoctorWebhook *webhook) {
    const DoctorEvidence *evidence = report->evidence;
    const DoctorBackend *backend = webhook->backend;
    StrVec others = {0};
    if (!webhook->fails_closed || !backend || doctor_call_fault(report, webhook) ||
        !doctor_require(report, webhook, evidence->discovered) || !is_exposed(report, webhook) ||
        !doctor_require(report, webhook, backend->slices.fetch) ||
        !backend_is_on_one_node(backend) || choose_subject(report, webhook, &others) != webhook)
        return;
    DoctorSeverity severity = is_opt_in(evidence, webhook) ? SEVERITY_NOTE : SEVERITY_WARNING;
    DoctorFinding *finding =
        backend->ready_count == 1
            ? doctor_finding(report, webhook, severity,
                             "it fails closed, and has one ready endpoint")
            : doctor_finding(report, webhook, severity,
                             "it fails closed, and all its %zu pods are on node %.*s",
                             backend->ready_count, STR_ARG(backend->endpoints.items[0].node));
    finding_evidence(finding, "it matches built-in resources, such as %.*s",
                     STR_ARG(builtin_matched(evidence, webhook)));
    if (others.len)
        finding_evidence(finding, "the same holds for %.*s",
                         STR_ARG(doctor_join_names(report->arena, &others)));
    finding_effect(finding, "requests that it matches are refused whenever that %s is down",
                   backend->ready_count == 1 ? "pod" : "node");
    Value deployment = deployment_of(report->arena, backend);
    advise_on_replicas(finding, backend, deployment);
    advise_on_budget(finding, backend, deployment);
}

const DoctorCheck check_single_replica = {"single-replica", run};
