// doctor/collect/cluster/argo.c: finds the Workflows that have a TTL, and asks the API server
// whether the Argo controllers that manage them may delete them.
#include "doctor/evidence/argo.h"

#include "data/build.h"
#include "doctor/collect/steps.h"
#include "k8s/name_list.h"

#define ARGO_GROUP "argoproj.io"
#define CONTROLLER "workflow-controller"
// Workflows are large, and one overdue Workflow is enough to show the fault.
#define MAX_WORKFLOWS 500
#define MAX_NAMESPACES 50

// ---- Workflows ----

static bool has_ttl(Value spec) {
    return value_member_count(value_field(spec, "ttlStrategy")) > 0 ||
           value_is_set(value_field(spec, "ttlSecondsAfterFinished"));
}

static Value ttl_of(Value spec, Str phase) {
    const Value choices[] = {
        str_is(phase, "Succeeded") ? value_path(spec, "ttlStrategy.secondsAfterSuccess") : NO_VALUE,
        str_is(phase, "Failed") ? value_path(spec, "ttlStrategy.secondsAfterFailure") : NO_VALUE,
        value_path(spec, "ttlStrategy.secondsAfterCompletion"),
        value_field(spec, "ttlSecondsAfterFinished"),
    };
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (choices[i].kind == VALUE_INT && choices[i].integer <= INT32_MAX)
            return choices[i];
    return NO_VALUE;
}

static Value keep_workflow(Arena *arena, Value workflow) {
    Value spec = value_field(workflow, "spec");
    if (!has_ttl(spec))
        spec = value_path(workflow, "status.storedWorkflowTemplateSpec");
    if (!has_ttl(spec))
        return NO_VALUE;
    Value ttl = ttl_of(spec, value_text(workflow, "status.phase"));
    int64_t finished = timestamp_seconds(value_path(workflow, "status.finishedAt"));
    bool is_timed = finished > 0 && value_exists(ttl);
    return MAP_OF(arena, FIELD("namespace", value_path(workflow, "metadata.namespace")),
                  FIELD("name", value_path(workflow, "metadata.name")),
                  FIELD("due", is_timed ? value_int(finished + ttl.integer) : NO_VALUE));
}

static DoctorArgoNamespace *namespace_entry(Arena *arena, DoctorArgo *argo, Str name) {
    for (size_t i = 0; i < argo->namespaces.len; i++)
        if (str_eq(argo->namespaces.items[i].name, name))
            return &argo->namespaces.items[i];
    if (argo->namespaces.len == MAX_NAMESPACES) {
        argo->workflows.partial = true;
        return NULL;
    }
    return VEC_PUSH(arena, &argo->namespaces, ((DoctorArgoNamespace){name}))
               ? &argo->namespaces.items[argo->namespaces.len - 1]
               : NULL;
}

static void count_workflows(DoctorCollector *collector, DoctorArgo *argo) {
    Value workflows = argo->workflows.value;
    for (size_t i = 0; i < value_item_count(workflows); i++) {
        Value workflow = workflows.items[i], due = value_field(workflow, "due");
        DoctorArgoNamespace *entry =
            namespace_entry(collector->arena, argo, value_text(workflow, "namespace"));
        if (!entry)
            continue;
        entry->with_ttl++;
        if (value_exists(due) && due.integer < collector->evidence->now && entry->overdue++ == 0)
            entry->overdue_example = value_text(workflow, "name");
    }
}

// ---- Controllers ----

// The value of a container's flag, given as "--name=value" or "--name value". A boolean flag with
// no value gives "true". Empty if the flag is absent.
static Str flag_of(Value container, const char *name, bool has_value) {
    const Value lists[] = {value_field(container, "command"), value_field(container, "args")};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (size_t j = 0; j < value_item_count(lists[i]); j++) {
            Str flag, value;
            bool is_joined = str_cut(value_str(lists[i].items[j]), '=', &flag, &value);
            if (str_is(flag, name))
                return is_joined ? value
                                 : (has_value ? value_str(value_at(lists[i], j + 1)) : STR("true"));
        }
    return STR("");
}

static bool is_controller(Value container) {
    return str_contains(value_text(container, "image"), STR(CONTROLLER)) ||
           str_has_suffix(value_str(value_at(value_field(container, "command"), 0)),
                          STR(CONTROLLER));
}

static Value keep_controller(Arena *arena, Value deployment) {
    Value spec = value_path(deployment, "spec.template.spec");
    Value containers = value_field(spec, "containers"), container = NO_VALUE;
    if (str_has_suffix(object_name(deployment), STR(CONTROLLER)))
        container = value_at(containers, 0);
    for (size_t i = 0; i < value_item_count(containers); i++)
        if (is_controller(containers.items[i]))
            container = containers.items[i];
    if (!value_exists(container))
        return NO_VALUE;
    Str home = object_namespace(deployment), managed = STR("");
    if (str_is(flag_of(container, "--namespaced", false), "true")) {
        managed = flag_of(container, "--managed-namespace", true);
        managed = managed.len && !str_has_prefix(managed, STR("$(")) ? managed : home;
    }
    Str account = value_text(spec, "serviceAccountName");
    return MAP_OF(arena, FIELD("namespace", value_string(home)),
                  FIELD("name", value_path(deployment, "metadata.name")),
                  FIELD("account", value_string(account.len ? account : STR("default"))),
                  FIELD("managed", value_string(managed)));
}

// ---- Access ----

typedef struct {
    DoctorCollector *collector;
    DoctorArgoAccess *access;
    Str namespace_name;
} ArgoAccessReview;

static KubeTarget review_target(void) {
    return kube_target("authorization.k8s.io/v1", "subjectaccessreviews", STR(""), STR(""));
}

static void send_access_review(DoctorCollector *collector, ArgoAccessReview *review,
                               const char *verb, KubeDone *replied) {
    Arena *arena = collector->arena;
    Str home = review->access->namespace_name;
    Str user = str_format(arena, "system:serviceaccount:%.*s:%.*s", STR_ARG(home),
                          STR_ARG(review->access->account));
    Value groups = LIST_OF(arena, value_cstr("system:serviceaccounts"),
                           value_string(str_concat(arena, STR("system:serviceaccounts:"), home)),
                           value_cstr("system:authenticated"));
    Value attributes =
        MAP_OF(arena, FIELD("verb", value_cstr(verb)), FIELD("group", value_cstr(ARGO_GROUP)),
               FIELD("resource", value_cstr("workflows")),
               FIELD("namespace", value_string(review->namespace_name)));
    Value body = MAP_OF(
        arena, FIELD("apiVersion", value_cstr("authorization.k8s.io/v1")),
        FIELD("kind", value_cstr("SubjectAccessReview")),
        FIELD("spec", MAP_OF(arena, FIELD("user", value_string(user)), FIELD("groups", groups),
                             FIELD("resourceAttributes", attributes))));
    KubeRequest request = kube_create(arena, review_target(), body);
    kube_group_send(collector->group, collector->arena, &request, replied, review);
}

// Finds the controller's role in the reason that RBAC gives for allowing the update: `allowed by
// RoleBinding "b/ns" of Role "r" to ServiceAccount "a/ns"`.
static void on_may_update(void *data, const KubeReply *reply) {
    const ArgoAccessReview *review = data;
    DoctorCollector *collector = review->collector;
    DoctorArgoAccess *access = review->access;
    Str reason = value_text(reply->json, "status.reason");
    Str role = text_between(reason, "\" of ", "\" to ServiceAccount "), kind, name;
    if (!str_cut(role, ' ', &kind, &name) || !str_take_prefix(&name, STR("\"")))
        return;
    access->role_kind = kind;
    access->role_name = name;
    access->binding =
        str_concat(collector->arena, text_between(reason, "allowed by ", "\" of "), STR("\""));
    bool is_local = str_is(kind, "Role");
    kube_fetch(collector->group, collector->arena,
               kube_target("rbac.authorization.k8s.io/v1", is_local ? "roles" : "clusterroles",
                           is_local ? review->namespace_name : STR(""), name),
               &access->role, NULL, NULL);
}

static void on_may_delete(void *data, const KubeReply *reply) {
    ArgoAccessReview *review = data;
    DoctorCollector *collector = review->collector;
    review->access->fetch = kube_fetch_status(collector->arena, reply, "create", review_target());
    review->access->may_delete = value_is_true(value_path(reply->json, "status.allowed"));
    if (reply->ok && !review->access->may_delete)
        send_access_review(collector, review, "update", on_may_update);
}

static void review_controllers(DoctorCollector *collector, DoctorArgoNamespace *entry,
                               Value controllers) {
    for (size_t i = 0; i < value_item_count(controllers); i++) {
        Value one = controllers.items[i];
        DoctorArgoAccess access = {.namespace_name = value_text(one, "namespace"),
                                   .deployment = value_text(one, "name"),
                                   .account = value_text(one, "account"),
                                   .managed_namespace = value_text(one, "managed")};
        if (!access.managed_namespace.len || str_eq(access.managed_namespace, entry->name))
            (void)VEC_PUSH(collector->arena, &entry->controllers, access);
    }
    for (size_t i = 0; i < entry->controllers.len; i++) {
        ArgoAccessReview *review = ARENA_NEW(collector->arena, ArgoAccessReview, 1);
        if (!review)
            return;
        *review = (ArgoAccessReview){collector, &entry->controllers.items[i], entry->name};
        send_access_review(collector, review, "delete", on_may_delete);
    }
}

static void on_controllers(void *data) {
    DoctorCollector *collector = data;
    DoctorArgo *argo = collector->evidence->argo;
    Value controllers = argo->deployments.value;
    count_workflows(collector, argo);
    for (size_t i = 0; argo->ttl_expected && i < value_item_count(controllers); i++)
        namespace_entry(collector->arena, argo, value_text(controllers.items[i], "managed"));
    for (size_t i = 0; i < argo->namespaces.len; i++)
        review_controllers(collector, &argo->namespaces.items[i], controllers);
}

static void on_workflows(void *data) {
    DoctorCollector *collector = data;
    DoctorArgo *argo = collector->evidence->argo;
    bool is_installed = !argo->workflows.not_served;
    if (!is_installed)
        argo->workflows.fetch.state = KUBE_FETCH_NOT_FOUND;
    if (value_item_count(argo->workflows.value) == 0 && !(argo->ttl_expected && is_installed))
        return;
    KubeListOptions listing = {kube_target("apps/v1", "deployments", STR(""), STR("")),
                               .transform = keep_controller};
    kube_fetch_list(collector->group, collector->arena, &listing, &argo->deployments,
                    on_controllers, collector);
}

static void start(DoctorCollector *collector, bool ttl_expected) {
    DoctorEvidence *evidence = collector->evidence;
    evidence->argo = ARENA_NEW(collector->arena, DoctorArgo, 1);
    if (!evidence->argo)
        return;
    evidence->argo->ttl_expected = ttl_expected;
    KubeListOptions listing = {
        kube_target(ARGO_GROUP "/v1alpha1", "workflows", evidence->options.namespace_name, STR("")),
        .page_size = 50, .limit = MAX_WORKFLOWS, .transform = keep_workflow};
    kube_fetch_list(collector->group, collector->arena, &listing, &evidence->argo->workflows,
                    on_workflows, collector);
}

// Argo is checked if the user named nothing, or named a webhook for Workflows. Such a user may well
// be asking why a TTL has no effect.
static bool should_check_argo(const DoctorEvidence *evidence) {
    for (size_t i = 0; i < evidence->webhooks.len; i++) {
        const DoctorWebhook *webhook = &evidence->webhooks.items[i];
        for (size_t j = 0; webhook->examined && j < webhook->criteria.rules.len; j++)
            if (name_list_has(webhook->criteria.rules.items[j].resources, STR("workflows")))
                return true;
    }
    return evidence->options.name.len == 0;
}

void collect_argo(DoctorCollector *collector) {
    const KindInfo *workflows;
    KubeFetchStatus served = evidence_find_resource(collector->arena, collector->evidence,
                                                    ARGO_GROUP, "workflows", &workflows);
    if (should_check_argo(collector->evidence) && served.state != KUBE_FETCH_NOT_FOUND)
        start(collector, false);
}

void collect_argo_expecting_ttl(DoctorCollector *collector) {
    start(collector, true);
}
