#include "install/trouble.h"

#include "base/utf8.h"
#include "data/build.h"

#define MAX_EVIDENCE_LINES 8
#define KILLED_BY_SIGKILL 137

void trouble_add(Arena *arena, TroubleVec *troubles, Trouble trouble) {
    for (size_t i = 0; i < troubles->len; i++)
        if (strcmp(troubles->items[i].id, trouble.id) == 0)
            return;
    (void)VEC_PUSH(arena, troubles, trouble);
}

// Absent unless the object has the condition, with that status.
static Value condition_of(Value object, const char *type, const char *status) {
    Value conditions = value_path(object, "status.conditions");
    for (size_t i = 0; i < value_item_count(conditions); i++)
        if (str_is(value_text(conditions.items[i], "type"), type) &&
            str_is(value_text(conditions.items[i], "status"), status))
            return conditions.items[i];
    return NO_VALUE;
}

bool pod_is_ready(Value pod) {
    return value_exists(condition_of(pod, "Ready", "True"));
}

static bool mentions(Str text, const char *part) {
    return str_contains(text, str_from(part));
}

static Trouble refused_pods(Arena *arena, Str namespace_name, Str message) {
    Trouble trouble = {"pods-refused", STR("the API server refuses to create the pods"), message,
                       STR("have whatever is named there admit them"), true};
    if (mentions(message, "violates PodSecurity")) {
        trouble.id = "pod-security";
        trouble.summary = STR("the namespace's Pod Security level forbids the pods");
        trouble.fix =
            str_format(arena,
                       "do without what is named there, or run 'kubectl label --overwrite "
                       "namespace %.*s pod-security.kubernetes.io/enforce=privileged'",
                       STR_ARG(namespace_name));
    } else if (mentions(message, " quota")) {
        trouble.id = "quota";
        trouble.summary = STR("a ResourceQuota leaves no room for the pods");
        trouble.fix = str_format(arena,
                                 "change it ('kubectl -n %.*s describe quota'), or use another "
                                 "namespace; an update needs room for one more pod",
                                 STR_ARG(namespace_name));
    } else if (mentions(message, "failed calling webhook")) {
        trouble.fix = STR("that webhook is down and fails closed: mend it, or have it leave this "
                          "namespace out");
    }
    return trouble;
}

static Trouble unschedulable(Str message) {
    Trouble trouble = {"unschedulable", STR("no node can take a pod"), message,
                       STR("make room on a node, add one, or let the pods tolerate its taints")};
    if (mentions(message, "free ports"))
        trouble.fix = STR("on the host's network each replica needs a node on which the port is "
                          "free: ask for fewer replicas, or choose another port");
    return trouble;
}

static Trouble unpulled(Arena *arena, Value status, Value waiting) {
    bool invalid = str_is(value_text(waiting, "reason"), "InvalidImageName");
    return (Trouble){"image-not-pulled",
                     str_format(arena, "the node cannot pull the image %.*s",
                                STR_ARG(value_text(status, "image"))),
                     value_text(waiting, "message"),
                     invalid ? STR("write it as REGISTRY/NAME:TAG, in lower case")
                             : STR("check its name, and that it was pushed to a registry that the "
                                   "nodes can reach; a private one needs an image pull secret"),
                     true};
}

static Trouble crashed(Arena *arena, Value pod, Value ended) {
    Str name = value_text(pod, "metadata.name"), said = value_text(ended, "message");
    Value code = value_field(ended, "exitCode");
    Trouble trouble = {"crash-loop",
                       str_format(arena, "the pod %.*s keeps ending, last with status %d",
                                  STR_ARG(name), code.kind == VALUE_INT ? (int)code.integer : 0),
                       said,
                       str_format(arena, "read its log: 'kubectl -n %.*s logs --previous %.*s'",
                                  STR_ARG(value_text(pod, "metadata.namespace")), STR_ARG(name)),
                       true};
    if (str_is(value_text(ended, "reason"), "OOMKilled"))
        trouble.fix = STR("it ran out of memory: raise its limit");
    else if (mentions(said, "exec format error"))
        trouble.fix = STR("the image is for another processor: build it for that of the nodes");
    else if (str_is(value_text(ended, "reason"), "StartError"))
        trouble.fix = STR("its command could not be run: check that this is the right image");
    else if (mentions(said, "already in use"))
        trouble.fix = STR("something else on the node has that port: choose another");
    else if (value_equal(code, value_int(KILLED_BY_SIGKILL)) && said.len == 0)
        trouble.fix = STR("it was killed, most likely because its liveness probe fails");
    return trouble;
}

static bool trouble_of_container(Arena *arena, Value pod, Value status, Trouble *out) {
    Value waiting = value_path(status, "state.waiting");
    Value ended = value_path(status, "state.terminated");
    Str reason = value_text(waiting, "reason");
    if (value_is_true(value_field(status, "ready")))
        return false;
    if (!value_exists(ended))
        ended = value_path(status, "lastState.terminated");
    if (mentions(reason, "Image") || str_is(reason, "RegistryUnavailable"))
        *out = unpulled(arena, status, waiting);
    else if (str_has_suffix(reason, STR("Error")))
        *out = (Trouble){
            "container-not-started",
            str_format(arena, "the node cannot start the container (%.*s)", STR_ARG(reason)),
            value_text(waiting, "message"), STR("supply what is named there"), true};
    else if (value_exists(ended))
        *out = crashed(arena, pod, ended);
    else
        return false;
    return true;
}

bool trouble_of_pod(Arena *arena, Value pod, Trouble *out) {
    if (pod_is_ready(pod))
        return false;
    Value unscheduled = condition_of(pod, "PodScheduled", "False");
    if (value_exists(unscheduled)) {
        *out = unschedulable(value_text(unscheduled, "message"));
        return true;
    }
    Value statuses = value_path(pod, "status.containerStatuses");
    for (size_t i = 0; i < value_item_count(statuses); i++)
        if (trouble_of_container(arena, pod, statuses.items[i], out))
            return true;
    Str name = value_text(pod, "metadata.name");
    bool runs = str_is(value_text(pod, "status.phase"), "Running");
    *out = (Trouble){runs ? "not-ready" : "not-started",
                     str_format(arena, "the pod %.*s %s", STR_ARG(name),
                                runs ? "runs, but is not ready" : "has not started"),
                     value_text(pod, "status.message"),
                     str_format(arena, "'kubectl -n %.*s %s %.*s' says why",
                                STR_ARG(value_text(pod, "metadata.namespace")),
                                runs ? "logs" : "describe pod", STR_ARG(name))};
    return true;
}

static bool is_owned_by(Value object, Value owner) {
    Value references = value_path(object, "metadata.ownerReferences");
    for (size_t i = 0; i < value_item_count(references); i++)
        if (str_eq(value_text(references.items[i], "uid"), value_text(owner, "metadata.uid")))
            return true;
    return false;
}

static Value revision_of(Value object) {
    return value_field(value_path(object, "metadata.annotations"),
                       "deployment.kubernetes.io/revision");
}

static Value newest_replica_set(const Workload *workload) {
    for (size_t i = 0; i < value_item_count(workload->replica_sets); i++) {
        Value set = workload->replica_sets.items[i];
        if (is_owned_by(set, workload->deployment) &&
            value_equal(revision_of(set), revision_of(workload->deployment)))
            return set;
    }
    return NO_VALUE;
}

Value trouble_current_pods(Arena *arena, const Workload *workload) {
    Value set = newest_replica_set(workload);
    ListBuilder pods = {.arena = arena};
    for (size_t i = 0; i < value_item_count(workload->pods); i++) {
        Value pod = workload->pods.items[i];
        if ((!value_exists(set) || is_owned_by(pod, set)) &&
            !value_is_set(value_path(pod, "metadata.deletionTimestamp")))
            list_add(&pods, pod);
    }
    return list_finish(&pods);
}

void trouble_of_workload(Arena *arena, const Workload *workload, TroubleVec *out) {
    Str namespace_name = value_text(workload->deployment, "metadata.namespace");
    Value failure = condition_of(newest_replica_set(workload), "ReplicaFailure", "True");
    if (value_exists(failure))
        trouble_add(arena, out,
                    refused_pods(arena, namespace_name, value_text(failure, "message")));

    Value pods = trouble_current_pods(arena, workload);
    for (size_t i = 0; i < value_item_count(pods); i++) {
        Trouble trouble;
        if (trouble_of_pod(arena, pods.items[i], &trouble))
            trouble_add(arena, out, trouble);
    }
    if (value_item_count(pods) == 0 && !value_exists(failure))
        trouble_add(arena, out,
                    (Trouble){"no-pods", STR("no pod has been made for the Deployment"),
                              value_text(condition_of(workload->deployment, "Progressing", "False"),
                                         "message"),
                              STR("check that kube-controller-manager runs, and that the "
                                  "Deployment is neither paused nor scaled to zero")});
}

static void write_evidence(Buf *out, Str text) {
    text = str_trim(text);
    // The end of a log says most.
    size_t start = text.len, lines = 0;
    while (start > 0 && (text.ptr[start - 1] != '\n' || ++lines < MAX_EVIDENCE_LINES))
        start--;
    for (Str rest = str_skip(text, start), line; str_next_part(&rest, '\n', &line);) {
        buf_add_cstr(out, "    ");
        utf8_add_printable(out, line);
        buf_add_char(out, '\n');
    }
}

void trouble_write(Buf *out, const TroubleVec *troubles) {
    for (size_t i = 0; i < troubles->len; i++) {
        const Trouble *trouble = &troubles->items[i];
        buf_printf(out, "  %s: ", trouble->id);
        utf8_add_printable(out, trouble->summary);
        buf_add_char(out, '\n');
        write_evidence(out, trouble->evidence);
        buf_add_cstr(out, "    fix: ");
        utf8_add_printable(out, trouble->fix);
        buf_add_char(out, '\n');
    }
}
