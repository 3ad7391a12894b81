#include "doctor/pod_problem.h"

#include "data/build.h"
#include "doctor/evidence/pod.h"

#define MAX_EVIDENCE_LINES 8
#define KILLED_BY_SIGKILL 137

void pod_problem_add(Arena *arena, PodProblemVec *problems, PodProblem problem) {
    for (size_t i = 0; i < problems->len; i++)
        if (strcmp(problems->items[i].id, problem.id) == 0)
            return;
    (void)VEC_PUSH(arena, problems, problem);
}

// Absent unless the object has the condition, with that status.
static Value condition_of(Value object, const char *type, const char *status) {
    Value condition = pod_condition(object, type);
    return str_is(value_text(condition, "status"), status) ? condition : NO_VALUE;
}

bool pod_is_ready(Value pod) {
    return value_exists(condition_of(pod, "Ready", "True")) && !object_is_terminating(pod);
}

bool pod_problem_of_creation(Value owner, PodProblem *out) {
    Value failure = condition_of(owner, "ReplicaFailure", "True");
    Str message = value_text(failure, "message");
    *out = (PodProblem){.id = "pods-refused",
                        .summary = STR("the API server refuses to create the pods"),
                        .evidence = message,
                        .fix = STR("Have whatever is named there admit them."),
                        .lasting = true,
                        .namespace_name = object_namespace(owner)};
    if (str_contains(message, STR("violates PodSecurity"))) {
        out->id = "pod-security";
        out->summary = STR("the namespace's Pod Security level forbids the pods");
        out->fix = STR("Do without what is named there, or lift the level:");
        out->command =
            "kubectl label --overwrite namespace % pod-security.kubernetes.io/enforce=privileged";
        out->is_risky = true;
    } else if (str_contains(message, STR(" quota"))) {
        out->id = "quota";
        out->summary = STR("a ResourceQuota leaves no room for the pods");
        out->fix =
            STR("Change it, or use another namespace. An update needs room for one more pod:");
        out->command = "kubectl -n % describe quota";
    } else if (str_contains(message, STR("failed calling webhook"))) {
        out->fix = STR("That webhook is down and fails closed: mend it, or have it leave this "
                       "namespace out.");
    }
    return value_exists(failure);
}

// The summaries in the following functions have no subject. pod_problem_of_pod puts the pod's name
// in front of them.

static PodProblem unschedulable(Str message) {
    PodProblem problem = {
        .id = "unschedulable",
        .summary = STR("cannot be scheduled"),
        .evidence = message,
        .fix = STR("Make room on a node, add one, or let the pods tolerate its taints.")};
    if (str_contains(message, STR("free ports")))
        problem.fix = STR("On the host's network each replica needs a node on which the port is "
                          "free: ask for fewer replicas, or choose another port.");
    return problem;
}

static PodProblem image_not_pulled(Arena *arena, Value status, Value waiting) {
    Str reason = value_text(waiting, "reason");
    return (PodProblem){
        .id = "image-not-pulled",
        .summary = str_format(arena, "cannot pull the image %.*s (%.*s)",
                              STR_ARG(value_text(status, "image")), STR_ARG(reason)),
        .evidence = value_text(waiting, "message"),
        .fix = str_is(reason, "InvalidImageName")
                   ? STR("Write it as REGISTRY/NAME:TAG, in lower case.")
                   : STR("Check its name, and that it was pushed to a registry that the "
                         "nodes can reach. A private one needs an image pull secret."),
        .lasting = true};
}

static PodProblem crashed(Arena *arena, Value status, Value ended) {
    Str said = value_text(ended, "message"), how = value_text(ended, "reason");
    Value code = value_field(ended, "exitCode");
    Buf summary = buf_in(arena);
    buf_printf(&summary,
               str_is(value_text(status, "state.waiting.reason"), "CrashLoopBackOff")
                   ? "has its container %.*s in CrashLoopBackOff"
                   : "has not kept its container %.*s running",
               STR_ARG(value_text(status, "name")));
    if (code.kind == VALUE_INT)
        buf_printf(&summary, ": it ended last with status %d", (int)code.integer);
    if (how.len)
        buf_printf(&summary, " (%.*s)", STR_ARG(how));
    PodProblem problem = {"crash-loop",
                          buf_str(&summary),
                          .fix = STR("Read its log:"),
                          .lasting = true,
                          .command = "kubectl -n % logs --previous %",
                          .log = said};
    if (str_is(how, "OOMKilled"))
        problem.fix = STR("It ran out of memory: raise its limit. Its log:");
    else if (str_contains(said, STR("exec format error")))
        problem.fix = STR("The image is for another processor: build it for the nodes'. Its log:");
    else if (str_is(how, "StartError"))
        problem.fix = STR("Its command could not be run: is this the right image? Its log:");
    else if (str_contains(said, STR("already in use")))
        problem.fix = STR("Something else on the node has that port: choose another. Its log:");
    else if (value_equal(code, value_int(KILLED_BY_SIGKILL)) && said.len == 0)
        problem.fix = STR("It was killed, most likely because its liveness probe fails. Its log:");
    return problem;
}

static bool problem_of_container(Arena *arena, Value status, PodProblem *out) {
    Value waiting = value_path(status, "state.waiting");
    Value ended = value_path(status, "state.terminated");
    Str reason = value_text(waiting, "reason");
    if (value_is_true(value_field(status, "ready")))
        return false;
    if (!value_exists(ended))
        ended = value_path(status, "lastState.terminated");
    if (str_contains(reason, STR("Image")) || str_is(reason, "RegistryUnavailable"))
        *out = image_not_pulled(arena, status, waiting);
    else if (str_has_suffix(reason, STR("Error")))
        *out = (PodProblem){.id = "container-not-started",
                            .summary =
                                str_format(arena, "cannot start its container %.*s (%.*s)",
                                           STR_ARG(value_text(status, "name")), STR_ARG(reason)),
                            .evidence = value_text(waiting, "message"),
                            .fix = STR("Supply what is named there."),
                            .lasting = true};
    else if (value_exists(ended) || str_is(reason, "CrashLoopBackOff"))
        *out = crashed(arena, status, ended);
    else
        return false;
    return true;
}

static PodProblem diagnose_pod(Arena *arena, Value pod) {
    static const char *const lists[] = {"status.initContainerStatuses", "status.containerStatuses"};
    PodProblem problem = {.id = "not-started",
                          .summary = STR("has not started"),
                          .evidence = value_text(pod, "status.message"),
                          .fix = STR("Find out why, from its Events:"),
                          .command = "kubectl -n % describe pod %"};
    Value unscheduled = condition_of(pod, "PodScheduled", "False");
    if (object_is_terminating(pod)) {
        problem.summary = STR("is being deleted");
        return problem;
    }
    if (value_exists(unscheduled))
        return unschedulable(value_text(unscheduled, "message"));
    Str waits = {0};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        Value statuses = value_path(pod, lists[i]);
        for (size_t j = 0; j < value_item_count(statuses); j++) {
            Str reason = value_text(statuses.items[j], "state.waiting.reason");
            if (problem_of_container(arena, statuses.items[j], &problem))
                return problem;
            if (reason.len && !str_is(reason, "PodInitializing"))
                waits = str_format(arena, "has its container %.*s in %.*s",
                                   STR_ARG(value_text(statuses.items[j], "name")), STR_ARG(reason));
        }
    }
    if (waits.len) {
        problem.summary = waits;
        return problem;
    }
    Str phase = value_text(pod, "status.phase");
    if (str_is(phase, "Running"))
        return (PodProblem){.id = "not-ready",
                            .summary = STR("is running but not ready"),
                            .evidence = value_text(pod_condition(pod, "Ready"), "message"),
                            .fix = STR("Find out why, from its log:"),
                            .command = "kubectl -n % logs %"};
    if (phase.len)
        problem.summary = str_concat(arena, STR("is "), phase);
    return problem;
}

bool pod_problem_of_pod(Arena *arena, Value pod, PodProblem *out) {
    if (pod_is_ready(pod))
        return false;
    *out = diagnose_pod(arena, pod);
    out->namespace_name = object_namespace(pod);
    out->name = object_name(pod);
    out->summary = str_format(arena, "pod %.*s %.*s", STR_ARG(out->name), STR_ARG(out->summary));
    return true;
}

static bool is_owned_by(Value object, Value owner) {
    return value_exists(value_item_where(value_path(object, "metadata.ownerReferences"), "uid",
                                         value_text(owner, "metadata.uid")));
}

static Value revision_of(Value object) {
    return object_annotation(object, "deployment.kubernetes.io/revision");
}

static Value newest_replica_set(const DeploymentPods *workload) {
    for (size_t i = 0; i < value_item_count(workload->replica_sets); i++) {
        Value set = workload->replica_sets.items[i];
        if (is_owned_by(set, workload->deployment) &&
            value_equal(revision_of(set), revision_of(workload->deployment)))
            return set;
    }
    return NO_VALUE;
}

Value deployment_current_pods(Arena *arena, const DeploymentPods *workload) {
    Value set = newest_replica_set(workload);
    ListBuilder pods = {.arena = arena};
    for (size_t i = 0; i < value_item_count(workload->pods); i++) {
        Value pod = workload->pods.items[i];
        if ((!value_exists(set) || is_owned_by(pod, set)) && !object_is_terminating(pod))
            list_add(&pods, pod);
    }
    return list_finish(&pods);
}

void pod_problems_of_deployment(Arena *arena, const DeploymentPods *workload, PodProblemVec *out) {
    PodProblem problem;
    bool is_refused = pod_problem_of_creation(newest_replica_set(workload), &problem);
    if (is_refused)
        pod_problem_add(arena, out, problem);

    Value pods = deployment_current_pods(arena, workload);
    for (size_t i = 0; i < value_item_count(pods); i++)
        if (pod_problem_of_pod(arena, pods.items[i], &problem))
            pod_problem_add(arena, out, problem);
    if (value_item_count(pods) == 0 && !is_refused)
        pod_problem_add(
            arena, out,
            (PodProblem){.id = "no-pods",
                         .summary = STR("no pod has been made for the Deployment"),
                         .evidence = value_text(
                             condition_of(workload->deployment, "Progressing", "False"), "message"),
                         .fix = STR("Check that kube-controller-manager runs, and that the "
                                    "Deployment is neither paused nor scaled to zero.")});
}

static void add_last_lines(DoctorFinding *finding, Str text) {
    text = str_trim(text);
    // The last lines of a log are the most useful.
    size_t start = text.len, lines = 0;
    while (start > 0 && (text.ptr[start - 1] != '\n' || ++lines < MAX_EVIDENCE_LINES))
        start--;
    for (Str rest = str_skip(text, start), line; str_next_part(&rest, '\n', &line);)
        if (line.len)
            finding_evidence(finding, "%.*s", STR_ARG(line));
}

void pod_problem_as_evidence(DoctorFinding *finding, const PodProblem *problem) {
    finding_evidence(finding, "%.*s%s%.*s", STR_ARG(problem->summary),
                     problem->evidence.len ? ": " : "", STR_ARG(problem->evidence));
}

void pod_problem_as_fix(DoctorFinding *finding, const PodProblem *problem) {
    const Str words[] = {problem->namespace_name, problem->name};
    finding_fix(finding, "%.*s", STR_ARG(problem->fix));
    if (problem->command)
        finding_command(finding, problem->command, words, problem->name.len ? 2 : 1);
    if (problem->is_risky)
        finding_only_suggest(finding);
}

void pod_problem_report(DoctorReport *report, const PodProblem *problem) {
    report->id = problem->id;
    DoctorFinding *finding = doctor_error(report, NULL, "%.*s", STR_ARG(problem->summary));
    add_last_lines(finding, problem->evidence);
    add_last_lines(finding, problem->log);
    pod_problem_as_fix(finding, problem);
}
