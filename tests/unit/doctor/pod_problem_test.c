#include "cli/doctor/output.h"
#include "doctor/pod_problem.h"
#include "support/test.h"

static DoctorReport new_report(void) {
    static const DoctorEvidence evidence = {.options.kubectl_flags = STR_INIT("--context far")};
    return (DoctorReport){test_arena(), &evidence};
}

static Str text_of(const DoctorReport *report) {
    Buf text = buf_in(test_arena());
    doctor_write_findings(&text, report, (DoctorTextStyle){0});
    return buf_str(&text);
}

static Str report_of(const PodProblem *problems, size_t count) {
    DoctorReport report = new_report();
    for (size_t i = 0; i < count; i++)
        pod_problem_report(&report, &problems[i]);
    return text_of(&report);
}

#define WAITING(reason) "{containerStatuses: [{image: i, state: {waiting: {reason: " reason "}}}]}"
#define ENDED(how)                                                                                 \
    "{containerStatuses: [{state: {waiting: {reason: CrashLoopBackOff}}, "                         \
    "lastState: {terminated: {" how "}}}]}"

static void names_the_problem_of_a_pod(void **state) {
    (void)state;
    static const struct {
        const char *status, *id, *advice;
        bool lasting;
    } cases[] = {
        {WAITING("ErrImagePull"), "image-not-pulled", "pull secret", true},
        {WAITING("ErrImageNeverPull"), "image-not-pulled", "pushed", true},
        {WAITING("InvalidImageName"), "image-not-pulled", "lower case", true},
        {WAITING("CreateContainerConfigError"), "container-not-started", "Supply", true},
        {WAITING("ContainerCreating"), "not-started", "-n home describe pod p", false},
        {ENDED("exitCode: 2"), "crash-loop", "kubectl --context far -n home logs --previous p",
         true},
        {ENDED("exitCode: 137, reason: OOMKilled"), "crash-loop", "out of memory", true},
        {ENDED("exitCode: 137"), "crash-loop", "liveness", true},
        {ENDED("exitCode: 128, reason: StartError"), "crash-loop", "right image", true},
        {ENDED("message: 'exec /usher: exec format error'"), "crash-loop", "processor", true},
        {"{initContainerStatuses: [{state: {terminated: {exitCode: 1}}}]}", "crash-loop",
         "status 1", true},
        {"{phase: Running, containerStatuses: [{state: {running: {}}}]}", "not-ready", "logs p"},
        {"{conditions: [{type: PodScheduled, status: 'False'}]}", "unschedulable", "taints"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Str pod = str_format(test_arena(), "{metadata: {name: p, namespace: home}, status: %s}",
                             cases[i].status);
        PodProblem problem;
        assert_true(pod_problem_of_pod(test_arena(), test_yaml(pod.ptr), &problem));
        expect_text(cases[i].status, str_from(problem.id), cases[i].id);
        expect_contains(cases[i].status, report_of(&problem, 1), cases[i].advice);
        assert_int_equal(problem.lasting, cases[i].lasting);
    }
}

// clang-format off
#define REVISION(n) "annotations: {deployment.kubernetes.io/revision: '" #n "'}"
#define OWNER(uid) "ownerReferences: [{uid: " uid "}]"

static Str report_on(const char *pods) {
    DeploymentPods workload = {
        test_yaml("{metadata: {uid: d, " REVISION(2) "}}"),
        test_yaml("- metadata: {uid: old, " OWNER("d") ", " REVISION(1) "}\n"
                  "  status: {conditions: [{type: ReplicaFailure, status: 'True'}]}\n"
                  "- metadata: {uid: foreign, " OWNER("e") ", " REVISION(2) "}\n"
                  "- metadata: {uid: new, " OWNER("d") ", " REVISION(2) "}\n"),
        test_yaml(pods)};
    PodProblemVec problems = {0};
    pod_problems_of_deployment(test_arena(), &workload, &problems);
    return report_of(problems.items, problems.len);
}

static void only_the_newest_pods_count(void **state) {
    (void)state;
    expect_text("mended", report_on("- metadata: {" OWNER("old") "}\n"
                                    "  status: " WAITING("ErrImagePull") "\n"
                                    "- metadata: {" OWNER("new") ", deletionTimestamp: now}\n"
                                    "- metadata: {" OWNER("new") "}\n"
                                    "  status: {conditions: [{type: Ready, status: 'True'}]}\n"),
                "");
    expect_contains("none yet", report_on("[{metadata: {" OWNER("old") "}}]"), "error[no-pods]: ");
}

// clang-format on

static void reports_each_once_with_the_end_of_a_log_made_safe(void **state) {
    (void)state;
    PodProblemVec problems = {0};
    PodProblem problem = {"id", STR("what"), STR("1\n2\n3\n4\n5\n6\n7\n8\n9\x1b\n"), STR("how")};
    pod_problem_add(test_arena(), &problems, problem);
    pod_problem_add(test_arena(), &problems, problem);
    expect_text("report", report_of(problems.items, problems.len),
                "error[id]: what\n  evidence  2\n            3\n            4\n            5\n"
                "            6\n            7\n            8\n            9\\x1b\n"
                "  fix       how\n\n");
}

static void keeps_the_log_of_another_product_out_of_other_findings(void **state) {
    (void)state;
    PodProblem problem;
    Value pod = test_yaml("{metadata: {name: p}, status: " ENDED("message: token=hunter2") "}");
    assert_true(pod_problem_of_pod(test_arena(), pod, &problem));
    DoctorReport report = new_report();
    report.id = "no-ready-endpoints";
    DoctorFinding *finding = doctor_error(&report, NULL, "none is ready");
    pod_problem_as_evidence(finding, &problem);
    pod_problem_as_fix(finding, &problem);
    expect_contains("state", text_of(&report), "CrashLoopBackOff");
    assert_false(str_contains(text_of(&report), STR("hunter2")));
    expect_contains("one's own", report_of(&problem, 1), "hunter2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_the_problem_of_a_pod),
        cmocka_unit_test(only_the_newest_pods_count),
        cmocka_unit_test(reports_each_once_with_the_end_of_a_log_made_safe),
        cmocka_unit_test(keeps_the_log_of_another_product_out_of_other_findings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
