// doctor/checks/risks/argo_delete.c: argo-cannot-delete-workflows. Workflows have a TTL, but Argo's
// controller lacks permission to delete them. Only the controller's log shows the error.
#include "doctor/checks.h"

#include "data/build.h"
#include "data/json.h"
#include "doctor/checks/fixes.h"
#include "doctor/evidence/argo.h"

#define NEW_ROLE "argo-delete-workflows"

// If none of the namespace's controllers may delete Workflows, returns the first of them. Otherwise
// returns NULL.
static const DoctorArgoAccess *find_denied_controller(DoctorReport *report,
                                                      const DoctorArgoNamespace *entry) {
    for (size_t i = 0; i < entry->controllers.len; i++)
        if (!doctor_require(report, NULL, entry->controllers.items[i].fetch) ||
            entry->controllers.items[i].may_delete)
            return NULL;
    if (entry->controllers.len)
        return entry->controllers.items;
    doctor_unchecked(report, NULL,
                     str_format(report->arena,
                                "no Deployment of Argo's workflow-controller "
                                "was found for namespace %.*s",
                                STR_ARG(entry->name)));
    return NULL;
}

// Whether the fix may patch the controller's role. A patch to an aggregated role would be
// overwritten, and Kubernetes' built-in roles are shared with other users.
static bool can_extend(const DoctorArgoAccess *access) {
    Value role = access->role.value;
    return access->role_kind.len && !value_is_set(value_field(role, "aggregationRule")) &&
           !value_exists(value_field(object_labels(role), "kubernetes.io/bootstrapping"));
}

static void advise_patch(DoctorFinding *finding, const DoctorArgoAccess *access,
                         Str namespace_name) {
    Arena *arena = finding->report->arena;
    Value rule = MAP_OF(arena, FIELD("apiGroups", LIST_OF(arena, value_cstr("argoproj.io"))),
                        FIELD("resources", LIST_OF(arena, value_cstr("workflows"))),
                        FIELD("verbs", LIST_OF(arena, value_cstr("delete"))));
    Str patch =
        json_text(arena, LIST_OF(arena, fix_patch_operation(arena, "add", STR("/rules/-"), rule)));
    finding_fix(finding,
                "Add delete on workflows to that role. Overdue Workflows then go for good:");
    if (str_is(access->role_kind, "Role"))
        finding_command(finding, "kubectl patch role % -n % --type=json -p %",
                        WORDS(access->role_name, namespace_name, patch));
    else
        finding_command(finding, "kubectl patch clusterrole % --type=json -p %",
                        WORDS(access->role_name, patch));
}

// Several controllers may need the role, which can be created only once.
static void note_creation(DoctorFinding *finding, const char *resource, Str namespace_name) {
    Str object =
        fix_object_key(finding->report->arena, str_from(resource), namespace_name, STR(NEW_ROLE));
    finding_changes(finding, (DoctorChange){object, .fails_if_repeated = true});
}

static void advise_new_role(DoctorFinding *finding, const DoctorArgoAccess *access) {
    Str account = str_format(finding->report->arena, "%.*s:%.*s", STR_ARG(access->namespace_name),
                             STR_ARG(access->account));
    Str home = access->managed_namespace;
    finding_fix(finding, "Give it a role that allows that. Overdue Workflows then go for good:");
    if (home.len) {
        finding_command(finding,
                        "kubectl create role " NEW_ROLE
                        " -n % --verb=delete --resource=workflows.argoproj.io",
                        WORDS(home));
        note_creation(finding, "role", home);
        finding_command(finding,
                        "kubectl create rolebinding " NEW_ROLE " -n % --role=" NEW_ROLE
                        " --serviceaccount=%",
                        WORDS(home, account));
        note_creation(finding, "rolebinding", home);
        return;
    }
    finding_command(finding,
                    "kubectl create clusterrole " NEW_ROLE
                    " --verb=delete --resource=workflows.argoproj.io",
                    NULL, 0);
    note_creation(finding, "clusterrole", home);
    finding_command(finding,
                    "kubectl create clusterrolebinding " NEW_ROLE " --clusterrole=" NEW_ROLE
                    " --serviceaccount=%",
                    WORDS(account));
    note_creation(finding, "clusterrolebinding", home);
}

static DoctorFinding *report_access(DoctorReport *report, const DoctorArgoAccess *access,
                                    Str namespace_name) {
    Str name = str_format(report->arena, "%.*s/%.*s", STR_ARG(access->namespace_name),
                          STR_ARG(access->deployment));
    DoctorFinding *finding = doctor_finding_about(
        report, SEVERITY_ERROR, name,
        "Argo's controller may not delete Workflows, so their TTL has no effect");
    finding_evidence(
        finding,
        "an access review says that ServiceAccount %.*s/%.*s may not delete workflows.argoproj.io",
        STR_ARG(access->namespace_name), STR_ARG(access->account));
    if (access->role_kind.len)
        finding_evidence(finding, "its other rights over them come from %.*s %.*s, by %.*s",
                         STR_ARG(access->role_kind), STR_ARG(access->role_name),
                         STR_ARG(access->binding));
    finding_effect(finding, "finished Workflows and their Pods stay for ever");
    if (can_extend(access))
        advise_patch(finding, access, namespace_name);
    else
        advise_new_role(finding, access);
    return finding;
}

// Whether one fix gives both controllers the permission.
static bool share_a_cause(const DoctorArgoAccess *a, const DoctorArgoAccess *b) {
    return str_eq(a->namespace_name, b->namespace_name) && str_eq(a->account, b->account) &&
           str_eq(a->role_name, b->role_name) && !str_is(a->role_kind, "Role");
}

static void run(DoctorReport *report) {
    const DoctorArgo *argo = report->evidence->argo;
    if (!argo || (!argo->ttl_expected && !doctor_require(report, NULL, argo->workflows.fetch)))
        return;
    bool was_asked = value_item_count(argo->workflows.value) ||
                     (argo->ttl_expected && argo->workflows.fetch.state != KUBE_FETCH_NOT_FOUND);
    if (was_asked && !doctor_require(report, NULL, argo->deployments.fetch))
        return;
    const DoctorArgoAccess *last = NULL;
    DoctorFinding *finding = NULL;
    for (size_t i = 0; i < argo->namespaces.len; i++) {
        const DoctorArgoNamespace *entry = &argo->namespaces.items[i];
        const DoctorArgoAccess *access = find_denied_controller(report, entry);
        if (!access)
            continue;
        if (!last || !share_a_cause(last, access))
            finding = report_access(report, access, entry->name);
        last = access;
        if (entry->overdue)
            finding_evidence(finding, "Workflows past their TTL in %.*s: %zu, such as %.*s",
                             STR_ARG(entry->name), entry->overdue, STR_ARG(entry->overdue_example));
        else if (entry->with_ttl)
            finding_evidence(finding, "Workflows with a TTL in %.*s: %zu", STR_ARG(entry->name),
                             entry->with_ttl);
    }
    if (!finding && argo->workflows.partial)
        doctor_unchecked(report, NULL,
                         STR("only the first Workflows were read; name a namespace with -n"));
}

const DoctorCheck check_argo_cannot_delete_workflows = {"argo-cannot-delete-workflows",
                                                        .of_cluster = run};
