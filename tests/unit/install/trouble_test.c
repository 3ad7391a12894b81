#include "install/trouble.h"
#include "support/test.h"

static Str report_of(const TroubleVec *troubles) {
    Buf text = buf_in(test_arena());
    trouble_write(&text, troubles);
    return buf_str(&text);
}

#define WAITING(reason) "{containerStatuses: [{image: i, state: {waiting: {reason: " reason "}}}]}"
#define ENDED(how)                                                                                 \
    "{containerStatuses: [{state: {waiting: {reason: CrashLoopBackOff}}, "                         \
    "lastState: {terminated: {" how "}}}]}"

static void names_what_ails_a_pod(void **state) {
    (void)state;
    static const struct {
        const char *status, *id, *advice;
        bool lasting;
    } cases[] = {
        {WAITING("ErrImagePull"), "image-not-pulled", "pull secret", true},
        {WAITING("ErrImageNeverPull"), "image-not-pulled", "pushed", true},
        {WAITING("InvalidImageName"), "image-not-pulled", "lower case", true},
        {WAITING("CreateContainerConfigError"), "container-not-started", "supply", true},
        {WAITING("ContainerCreating"), "not-started", "-n home describe pod p", false},
        {ENDED("exitCode: 2"), "crash-loop", "-n home logs --previous p", true},
        {ENDED("exitCode: 137, reason: OOMKilled"), "crash-loop", "out of memory", true},
        {ENDED("exitCode: 137"), "crash-loop", "liveness", true},
        {ENDED("exitCode: 128, reason: StartError"), "crash-loop", "right image", true},
        {ENDED("message: 'exec /usher: exec format error'"), "crash-loop", "processor", true},
        {"{phase: Running, containerStatuses: [{state: {running: {}}}]}", "not-ready", "logs p"},
        {"{conditions: [{type: PodScheduled, status: 'False'}]}", "unschedulable", "taints"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Str pod = str_format(test_arena(), "{metadata: {name: p, namespace: home}, status: %s}",
                             cases[i].status);
        Trouble trouble;
        assert_true(trouble_of_pod(test_arena(), test_yaml(pod.ptr), &trouble));
        expect_text(cases[i].status, str_from(trouble.id), cases[i].id);
        expect_contains(cases[i].status, trouble.fix, cases[i].advice);
        assert_int_equal(trouble.lasting, cases[i].lasting);
    }
}

// clang-format off
#define REVISION(n) "annotations: {deployment.kubernetes.io/revision: '" #n "'}"
#define OWNER(uid) "ownerReferences: [{uid: " uid "}]"

static Str report_on(const char *pods) {
    Workload workload = {
        test_yaml("{metadata: {uid: d, " REVISION(2) "}}"),
        test_yaml("- metadata: {uid: old, " OWNER("d") ", " REVISION(1) "}\n"
                  "  status: {conditions: [{type: ReplicaFailure, status: 'True'}]}\n"
                  "- metadata: {uid: foreign, " OWNER("e") ", " REVISION(2) "}\n"
                  "- metadata: {uid: new, " OWNER("d") ", " REVISION(2) "}\n"),
        test_yaml(pods)};
    TroubleVec troubles = {0};
    trouble_of_workload(test_arena(), &workload, &troubles);
    return report_of(&troubles);
}

static void only_the_newest_pods_count(void **state) {
    (void)state;
    expect_text("mended", report_on("- metadata: {" OWNER("old") "}\n"
                                    "  status: " WAITING("ErrImagePull") "\n"
                                    "- metadata: {" OWNER("new") ", deletionTimestamp: now}\n"
                                    "- metadata: {" OWNER("new") "}\n"
                                    "  status: {conditions: [{type: Ready, status: 'True'}]}\n"),
                "");
    expect_contains("none yet", report_on("[{metadata: {" OWNER("old") "}}]"), "no-pods: ");
}

// clang-format on

static void reports_each_once_with_the_end_of_a_log_made_safe(void **state) {
    (void)state;
    TroubleVec troubles = {0};
    Trouble trouble = {"id", STR("what"), STR("1\n2\n3\n4\n5\n6\n7\n8\n9\x1b\n"), STR("how")};
    trouble_add(test_arena(), &troubles, trouble);
    trouble_add(test_arena(), &troubles, trouble);
    expect_text("report", report_of(&troubles),
                "  id: what\n    2\n    3\n    4\n    5\n    6\n    7\n    8\n    9\\x1b\n"
                "    fix: how\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_what_ails_a_pod),
        cmocka_unit_test(only_the_newest_pods_count),
        cmocka_unit_test(reports_each_once_with_the_end_of_a_log_made_safe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
