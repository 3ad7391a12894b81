#include "install/verify.h"

#include "data/build.h"
#include "data/selector.h"
#include "host/clock.h"
#include "install/covered_namespaces.h"
#include "install/diagnose.h"
#include "install/manifests.h"
#include "install/test_request.h"

#define FIRST_POLL_MS 100
#define LONGEST_POLL_MS 1000

typedef enum {
    AWAIT_PODS,
    AWAIT_REGISTRATION,
    AWAIT_CALL,
    AWAIT_NOTHING,
} VerifyStage;

// One look at the cluster.
typedef struct {
    VerifyStage stage;
    InstallStatus signs;
} VerifyStatus;

static int64_t count_at(Value object, const char *path) {
    Value count = value_path(object, path);
    return count.kind == VALUE_INT ? count.integer : 0;
}

// With no controller there is no status to wait for, and the rest of the proof decides.
static bool is_rolled_out(Value deployment) {
    int64_t wanted = count_at(deployment, "spec.replicas");
    int64_t observed = count_at(deployment, "status.observedGeneration");
    return observed == 0 || (observed >= count_at(deployment, "metadata.generation") &&
                             count_at(deployment, "status.replicas") == wanted &&
                             count_at(deployment, "status.updatedReplicas") == wanted &&
                             count_at(deployment, "status.availableReplicas") == wanted);
}

static bool list_at_home(const InstallTarget *site, Arena *arena, const char *api_version,
                         const char *resource, Str selector, Value *out, Diag *diag) {
    KubeTarget target = kube_target(api_version, resource, site->id.namespace_name, STR(""));
    return kube_session_list(site->session, arena, target, selector, out, diag);
}

static bool get_own(const InstallTarget *site, Arena *arena, const char *api_version,
                    const char *resource, Str namespace_name, Value *out, Diag *diag) {
    KubeTarget target = kube_target(api_version, resource, namespace_name, site->id.name);
    if (!kube_session_get(site->session, arena, target, out, diag))
        return false;
    return value_exists(*out) || diag_fail(diag, NO_SPAN, "somebody has deleted %s/%.*s meanwhile",
                                           resource, STR_ARG(site->id.name));
}

static bool get_configuration(const InstallTarget *site, Arena *arena, const char *resource,
                              Value *out, Diag *diag) {
    return get_own(site, arena, REGISTRATION_API, resource, STR(""), out, diag);
}

static bool read_workload(const InstallTarget *site, Arena *arena, DeploymentPods *out,
                          Diag *diag) {
    if (!get_own(site, arena, "apps/v1", "deployments", site->id.namespace_name, &out->deployment,
                 diag))
        return false;
    Buf text = buf_in(arena);
    selector_write(&text, value_path(out->deployment, "spec.selector"));
    Str selector = buf_str(&text);
    return list_at_home(site, arena, "apps/v1", "replicasets", selector, &out->replica_sets,
                        diag) &&
           list_at_home(site, arena, "v1", "pods", selector, &out->pods, diag);
}

static bool look_at(const InstallTarget *site, Arena *arena, VerifyStatus *out, Diag *diag) {
    *out = (VerifyStatus){.stage = AWAIT_PODS};
    InstallStatus *signs = &out->signs;
    Value configuration, config_maps;
    if (!read_workload(site, arena, &signs->workload, diag) ||
        !get_configuration(site, arena, "validatingwebhookconfigurations", &configuration, diag))
        return false;
    pod_problems_of_deployment(arena, &signs->workload, &signs->troubles);
    signs->has_webhooks = value_item_count(value_field(configuration, "webhooks")) > 0;
    signs->is_rolled_out = is_rolled_out(signs->workload.deployment);
    if (!signs->is_rolled_out)
        return true;
    if (!list_at_home(site, arena, "v1", "configmaps", STR(""), &config_maps, diag))
        return false;
    if (!str_is(annotation_of(configuration, USHER_PROGRESS_ANNOTATION), "complete") ||
        !str_eq(annotation_of(configuration, USHER_SOURCES_ANNOTATION),
                usher_sources_digest(arena, site->id.name, config_maps)))
        out->stage = signs->troubles.len ? AWAIT_PODS : AWAIT_REGISTRATION;
    else
        out->stage =
            install_test_request_arrives(site, arena, &(Str){0}) ? AWAIT_NOTHING : AWAIT_CALL;
    return !arena->exhausted || diag_no_memory(diag);
}

static Str awaited(Arena *arena, const VerifyStatus *look) {
    if (look->stage == AWAIT_REGISTRATION)
        return STR("for usher to register its webhooks");
    if (look->stage == AWAIT_CALL)
        return STR("for the API server to call usher");
    Value pods = deployment_current_pods(arena, &look->signs.workload);
    size_t ready = 0;
    for (size_t i = 0; i < value_item_count(pods); i++)
        ready += pod_is_ready(pods.items[i]);
    bool stuck = look->signs.troubles.len && look->signs.troubles.items[0].lasting;
    return str_format(arena, "for the pods: %zu of %d ready%s%s", ready,
                      (int)count_at(look->signs.workload.deployment, "spec.replicas"),
                      stuck ? ", " : "", stuck ? look->signs.troubles.items[0].id : "");
}

static void report_unexplained(const InstallTarget *site, const VerifyStatus *look,
                               DoctorReport *report) {
    Arena *arena = report->arena;
    PodProblem trouble = {"timed-out",
                          str_concat(arena, STR("time ran out waiting "), awaited(arena, look)),
                          .fix = STR("Allow more time with --timeout, and read usher's log:"),
                          .command = "kubectl -n % logs deployment/%",
                          .namespace_name = site->id.namespace_name,
                          .name = site->id.name};
    pod_problem_report(report, &trouble);
}

bool install_verify(const InstallTarget *site, Arena *scratch, const Installation *installation,
                    uint64_t deadline, const DoctorReport **failure, Diag *diag) {
    Str said = {0};
    uint64_t since = 0, pause = FIRST_POLL_MS;
    *failure = NULL;
    for (;; arena_reset(scratch), pause = size_min(pause + pause / 4, LONGEST_POLL_MS)) {
        VerifyStatus look;
        if (!look_at(site, scratch, &look, diag))
            return false;
        if (look.stage == AWAIT_NOTHING)
            return true;
        Str state = awaited(scratch, &look);
        if (!str_eq(state, said)) {
            install_target_report(site, "%-10s %.*s", "waiting", STR_ARG(state));
            said = str_copy(site->arena, state);
            since = clock_monotonic_millis();
        }
        bool late = clock_monotonic_millis() >= deadline;
        if (late || clock_monotonic_millis() - since >= INSTALL_STALL_TIMEOUT_MS) {
            InstallDiagnosis cause;
            if (!install_diagnose(site, scratch, installation, &look.signs, &cause, diag))
                return false;
            if (cause.report->findings.len == 0)
                report_unexplained(site, &look, cause.report);
            if (late || cause.lasting) {
                *failure = cause.report;
                return !scratch->exhausted || diag_no_memory(diag);
            }
            since = clock_monotonic_millis();
        }
        install_sleep(pause, deadline);
    }
}

bool install_write_covered_namespaces(const InstallTarget *site, Buf *out, Diag *diag) {
    Arena *arena = site->arena;
    Value both[2], namespaces;
    if (!get_configuration(site, arena, "mutatingwebhookconfigurations", &both[0], diag) ||
        !get_configuration(site, arena, "validatingwebhookconfigurations", &both[1], diag) ||
        !kube_session_list(site->session, arena, kube_target("v1", "namespaces", STR(""), STR("")),
                           STR(""), &namespaces, diag))
        return false;
    covered_namespaces_write(out, value_list(both, COUNT_OF(both)), namespaces,
                             site->id.namespace_name);
    return true;
}
