#include "k8s/workload.h"
#include "support/test.h"

#define OWNED(type, labels, owner)                                                                 \
    "{" type ", metadata: {name: x, labels: {" labels "}, ownerReferences: "                       \
    "[{apiVersion: v1, kind: ConfigMap, name: other}, {controller: true, uid: u, " owner "}]}}"
#define POD(labels, owner) OWNED("apiVersion: v1, kind: Pod", labels, owner)
#define APPS(kind) "apiVersion: apps/v1, kind: " kind
#define BATCH(kind) "apiVersion: batch/v1, kind: " kind

typedef struct {
    const char *object, *workload;
} OwnerCase;

static void expect_workloads(const OwnerCase *cases, size_t count, const WorkloadOwners *owners) {
    for (size_t i = 0; i < count; i++) {
        WorkloadRef found = workload_of(test_yaml(cases[i].object), owners);
        expect_text(cases[i].object, workload_ref_text(test_arena(), found), cases[i].workload);
    }
}

static void the_object_alone_names_its_workload(void **state) {
    (void)state;
    static const OwnerCase cases[] = {
        {"{apiVersion: v1, kind: Pod, metadata: {name: bare}}", ""},
        {POD("pod-template-hash: 5d9f", APPS("ReplicaSet") ", name: my-web-5d9f"),
         "Deployment/my-web"},
        {POD("pod-template-hash: abc", APPS("ReplicaSet") ", name: web-5d9f"),
         "ReplicaSet/web-5d9f"},
        {POD("", APPS("ReplicaSet") ", name: web-"), "ReplicaSet/web-"},
        {POD("", BATCH("Job") ", name: backup-29453760"), "CronJob/backup"},
        {POD("", BATCH("Job") ", name: backup-20240131"), "Job/backup-20240131"},
        {POD("", BATCH("Job") ", name: backup-3"), "Job/backup-3"},
        {POD("", APPS("StatefulSet") ", name: db"), "StatefulSet/db"},
        {POD("", "apiVersion: argoproj.io/v1alpha1, kind: Workflow, name: train"),
         "Workflow/train"},
        {POD("", "apiVersion: v1, kind: Node, name: node-1"), ""},
        {OWNED(APPS("ReplicaSet"), "", APPS("Deployment") ", name: web"), "Deployment/web"},
        {OWNED(BATCH("Job"), "", BATCH("CronJob") ", name: backup"), "CronJob/backup"},
        {OWNED(APPS("Deployment"), "", "apiVersion: a.io/v1, kind: App, name: shop"), ""},
        {OWNED("apiVersion: v1, kind: Secret", "", APPS("Deployment") ", name: web"), ""},
    };
    expect_workloads(cases, COUNT_OF(cases), NULL);
}

static bool controller_of(void *self, Str namespace_name, WorkloadRef owner, WorkloadRef *out) {
    (void)self;
    (void)namespace_name;
    *out = (WorkloadRef){0};
    if (str_is(owner.name, "canary"))
        *out = (WorkloadRef){STR("argoproj.io/v1alpha1"), STR("Rollout"), STR("web")};
    if (str_is(owner.name, "cycle"))
        *out = owner;
    return str_is_one_of(owner.name, "canary cycle orphan-5d9f");
}

static void known_owners_outrank_names(void **state) {
    (void)state;
    static const OwnerCase cases[] = {
        {POD("", APPS("ReplicaSet") ", name: canary"), "Rollout/web"},
        {POD("pod-template-hash: 5d9f", APPS("ReplicaSet") ", name: orphan-5d9f"),
         "ReplicaSet/orphan-5d9f"},
        {POD("pod-template-hash: 5d9f", APPS("ReplicaSet") ", name: new-5d9f"), "Deployment/new"},
        {POD("", APPS("ReplicaSet") ", name: cycle"), "ReplicaSet/cycle"},
    };
    expect_workloads(cases, COUNT_OF(cases), &(WorkloadOwners){NULL, controller_of});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_object_alone_names_its_workload),
        cmocka_unit_test(known_owners_outrank_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
