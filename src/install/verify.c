#include "install/verify.h"

#include "controller/registration/state.h"
#include "data/selector.h"
#include "host/clock.h"
#include "install/covered_namespaces.h"
#include "install/diagnose.h"
#include "k8s/admission.h"
#include "k8s/object.h"
#include "policy/dialect/dialect.h"
#include "source/config_map.h"

#define FIRST_POLL_MS 100
#define LONGEST_POLL_MS 1000
// A write that fails once, as while an API server restarts, is retried well within this time.
#define REFUSED_TIMEOUT_MS 8000

// What the installation is waiting for.
typedef enum {
    VERIFY_PODS,
    VERIFY_REGISTRATION,
    VERIFY_CALL,
    VERIFY_CONTROLLER,
    VERIFY_DONE,
} VerifyStage;

// The result of one poll of the cluster.
typedef struct {
    VerifyStage stage;
    InstallStatus status;
} VerifyPoll;

static int64_t count_at(Value object, const char *path) {
    return value_int_or(value_path(object, path), 0);
}

// In a cluster with no Deployment controller the status stays empty. That counts as rolled out, and
// the later stages decide whether usher works.
static bool is_rolled_out(Value deployment) {
    int64_t wanted = count_at(deployment, "spec.replicas");
    int64_t observed = count_at(deployment, "status.observedGeneration");
    return observed == 0 || (observed >= count_at(deployment, "metadata.generation") &&
                             count_at(deployment, "status.replicas") == wanted &&
                             count_at(deployment, "status.updatedReplicas") == wanted &&
                             count_at(deployment, "status.availableReplicas") == wanted);
}

static bool list_in_own_namespace(const InstallTarget *target, Arena *arena,
                                  const char *api_version, const char *resource, Str selector,
                                  Value *out, Diag *diag) {
    KubeTarget where = kube_target(api_version, resource, target->id.namespace_name, STR(""));
    return kube_session_list(target->session, arena, where, selector, out, diag);
}

static bool get_installed(const InstallTarget *target, Arena *arena, KubeTarget where, Value *out,
                          Diag *diag) {
    if (!kube_session_get(target->session, arena, where, out, diag))
        return false;
    return value_exists(*out) ||
           diag_fail(diag, NO_SPAN, "somebody has deleted %.*s/%.*s meanwhile",
                     STR_ARG(where.resource), STR_ARG(where.name));
}

static bool get_configuration(const InstallTarget *target, Arena *arena, AdmissionPhase phase,
                              Value *out, Diag *diag) {
    const char *resource = admission_phases[phase].configuration_resource;
    return get_installed(target, arena,
                         kube_target(REGISTRATION_API, resource, STR(""), target->id.name), out,
                         diag);
}

static bool read_workload(const InstallTarget *target, Arena *arena, Str name, DeploymentPods *out,
                          Diag *diag) {
    KubeTarget where = kube_target("apps/v1", "deployments", target->id.namespace_name, name);
    if (!get_installed(target, arena, where, &out->deployment, diag))
        return false;
    Buf text = buf_in(arena);
    selector_write(&text, value_path(out->deployment, "spec.selector"));
    Str selector = buf_str(&text);
    return list_in_own_namespace(target, arena, "apps/v1", "replicasets", selector,
                                 &out->replica_sets, diag) &&
           list_in_own_namespace(target, arena, "v1", "pods", selector, &out->pods, diag);
}

static bool needs_later_release(const Policy *policy) {
    for (size_t i = 0; i < policy->binding_count; i++)
        if (policy->bindings[i].warn_only || policy->bindings[i].workloads != WORKLOADS_OFF)
            return true;
    return !policy->type->dialect->is_in_tree;
}

static bool has_other_engines(const PolicySet *set) {
    for (size_t i = 0; i < policy_set_count(set); i++)
        if (needs_later_release(policy_set_at(set, i)))
            return true;
    return false;
}

// The first release registers the same ConfigMaps as complete, and leaves those policies out.
static bool registers_other_engines(Arena *arena, Value configuration) {
    Str state = value_str(object_annotation(configuration, USHER_STATE_ANNOTATION));
    return registration_state_parse(arena, state).has_other_engines;
}

static bool poll_cluster(const InstallTarget *target, Arena *arena, const PolicySet *policies,
                         VerifyPoll *out, Diag *diag) {
    *out = (VerifyPoll){.stage = VERIFY_PODS};
    InstallStatus *status = &out->status;
    Value configuration, config_maps;
    if (!read_workload(target, arena, target->id.name, &status->workload, diag) ||
        !get_configuration(target, arena, ADMISSION_VALIDATING, &configuration, diag))
        return false;
    pod_problems_of_deployment(arena, &status->workload, &status->problems);
    status->has_webhooks = value_item_count(value_field(configuration, "webhooks")) > 0;
    status->is_rolled_out = is_rolled_out(status->workload.deployment);
    if (!status->is_rolled_out)
        return true;
    if (!list_in_own_namespace(target, arena, "v1", "configmaps", STR(""), &config_maps, diag))
        return false;
    Str progress = value_str(object_annotation(configuration, USHER_PROGRESS_ANNOTATION));
    bool is_current = str_eq(value_str(object_annotation(configuration, USHER_SOURCES_ANNOTATION)),
                             config_map_digest(arena, target->id.name, config_maps));
    if (is_current && str_is(progress, "incomplete"))
        status->refused = value_str(object_annotation(configuration, USHER_REFUSED_ANNOTATION));
    bool is_complete = is_current && str_is(progress, "complete");
    status->ignores_other_engines = is_complete && has_other_engines(policies) &&
                                    !registers_other_engines(arena, configuration);
    if (!is_complete || status->ignores_other_engines)
        out->stage = status->problems.len ? VERIFY_PODS : VERIFY_REGISTRATION;
    else
        out->stage =
            install_test_request_arrives(target, arena, &(Str){0}) ? VERIFY_DONE : VERIFY_CALL;
    return !arena->exhausted || diag_no_memory(diag);
}

// Comes last, so that a fault which stops all pods is reported for those that answer reviews.
static bool poll_controller(const InstallTarget *target, Arena *arena, VerifyPoll *out,
                            Diag *diag) {
    InstallStatus status = {.is_controller = true};
    if (!read_workload(target, arena, install_name(arena, target->id, USHER_CONTROLLER_SUFFIX),
                       &status.workload, diag))
        return false;
    // The server's status shows whether there is a Deployment controller, which may not have seen
    // this Deployment yet.
    bool is_unseen = count_at(out->status.workload.deployment, "status.observedGeneration") > 0 &&
                     count_at(status.workload.deployment, "status.observedGeneration") == 0;
    if (!is_unseen && is_rolled_out(status.workload.deployment))
        return true;
    pod_problems_of_deployment(arena, &status.workload, &status.problems);
    *out = (VerifyPoll){VERIFY_CONTROLLER, status};
    return !arena->exhausted || diag_no_memory(diag);
}

static Str describe_wait(Arena *arena, const VerifyPoll *poll) {
    if (poll->status.refused.len > 0)
        return STR("for the API server to accept usher's webhooks");
    if (poll->stage == VERIFY_REGISTRATION)
        return STR("for usher to register its webhooks");
    if (poll->stage == VERIFY_CALL)
        return STR("for the API server to call usher");
    Value pods = deployment_current_pods(arena, &poll->status.workload);
    size_t ready = 0;
    for (size_t i = 0; i < value_item_count(pods); i++)
        ready += pod_is_ready(pods.items[i]);
    bool stuck = poll->status.problems.len && poll->status.problems.items[0].lasting;
    return str_format(arena, "for the %s: %zu of %d ready%s%s",
                      poll->stage == VERIFY_CONTROLLER ? "controller" : "pods", ready,
                      (int)count_at(poll->status.workload.deployment, "spec.replicas"),
                      stuck ? ", " : "", stuck ? poll->status.problems.items[0].id : "");
}

static void report_unexplained(const InstallTarget *target, const VerifyPoll *poll,
                               DoctorReport *report) {
    Arena *arena = report->arena;
    PodProblem problem = {
        .id = "timed-out",
        .summary = str_concat(arena, STR("time ran out waiting "), describe_wait(arena, poll)),
        .fix = STR("Allow more time with --timeout, and read usher's log:"),
        .command = "kubectl -n % logs deployment/%",
        .namespace_name = target->id.namespace_name,
        .name = object_name(poll->status.workload.deployment)};
    pod_problem_report(report, &problem);
}

bool install_verify(const InstallTarget *target, Arena *scratch, const Installation *installation,
                    const InstallPrepared *prepared, uint64_t deadline,
                    const DoctorReport **failure, Diag *diag) {
    Str last_printed = {0};
    uint64_t changed_at = 0, pause = FIRST_POLL_MS;
    *failure = NULL;
    for (;; arena_reset(scratch), pause = size_min(pause + pause / 4, LONGEST_POLL_MS)) {
        VerifyPoll poll;
        if (!poll_cluster(target, scratch, prepared->chosen, &poll, diag) ||
            (poll.stage == VERIFY_DONE && value_exists(prepared->rights.controller) &&
             !poll_controller(target, scratch, &poll, diag)))
            return false;
        if (poll.stage == VERIFY_DONE)
            return true;
        Str state = describe_wait(scratch, &poll);
        if (!str_eq(state, last_printed)) {
            install_target_progress(target, "waiting", state);
            last_printed = str_copy(target->arena, state);
            changed_at = clock_monotonic_millis();
        }
        bool late = clock_monotonic_millis() >= deadline;
        uint64_t timeout = poll.status.refused.len ? REFUSED_TIMEOUT_MS : INSTALL_STALL_TIMEOUT_MS;
        if (late || clock_monotonic_millis() - changed_at >= timeout) {
            InstallDiagnosis diagnosis;
            if (!install_diagnose(target, scratch, installation, &poll.status, &diagnosis, diag))
                return false;
            if (diagnosis.report->findings.len == 0)
                report_unexplained(target, &poll, diagnosis.report);
            if (late || diagnosis.lasting) {
                *failure = diagnosis.report;
                return !scratch->exhausted || diag_no_memory(diag);
            }
            changed_at = clock_monotonic_millis();
        }
        install_sleep(pause, deadline);
    }
}

bool install_write_covered_namespaces(const InstallTarget *target, Buf *out, Diag *diag) {
    Arena *arena = target->arena;
    Value both[2], namespaces;
    if (!get_configuration(target, arena, ADMISSION_MUTATING, &both[0], diag) ||
        !get_configuration(target, arena, ADMISSION_VALIDATING, &both[1], diag) ||
        !kube_session_list(target->session, arena,
                           kube_target("v1", "namespaces", STR(""), STR("")), STR(""), &namespaces,
                           diag))
        return false;
    covered_namespaces_write(out, value_list(both, COUNT_OF(both)), namespaces,
                             target->id.namespace_name);
    return true;
}
