#include "install/diagnose.h"

#include "controller/certs/tls_bundle.h"
#include "data/build.h"
#include "doctor/checks.h"
#include "doctor/collect/requests.h"
#include "doctor/collect/steps.h"
#include "host/clock.h"

#define READINESS_TIMEOUT_MS 5000

// ---- The pods ----

static bool any_lasting(const PodProblemVec *problems) {
    for (size_t i = 0; i < problems->len; i++)
        if (problems->items[i].lasting)
            return true;
    return false;
}

// Checks the Secret of --cert-secret with the same function as the server does.
static bool check_users_secret(const InstallTarget *target, Arena *arena, Str name,
                               PodProblemVec *out, Diag *diag) {
    InstallId id = target->id;
    Value secret;
    if (!kube_session_get(target->session, arena,
                          kube_target("v1", "secrets", id.namespace_name, name), &secret, diag))
        return false;
    Str host = str_format(arena, "%.*s.%.*s.svc", STR_ARG(id.name), STR_ARG(id.namespace_name));
    Diag why = {.message = "it does not exist"};
    if (value_exists(secret) &&
        tls_bundle_check(arena, tls_bundle_read(arena, secret), host, clock_unix_seconds(), &why))
        return true;
    pod_problem_add(
        arena, out,
        (PodProblem){
            .id = "secret-unusable",
            .summary = str_format(arena, "usher cannot serve the Secret %.*s/%.*s",
                                  STR_ARG(id.namespace_name), STR_ARG(name)),
            .evidence = str_copy(arena, str_from(why.message)),
            .fix = str_format(
                arena, "Give the Secret a tls.crt for %.*s, its tls.key, and the issuer's ca.crt.",
                STR_ARG(host)),
            .lasting = true});
    return true;
}

// The body of the pod's failing /readyz?verbose, which says what usher is waiting for, or "".
static Str read_readiness(const InstallTarget *target, Arena *arena, Str pod_name, int64_t port) {
    DoctorProxyTarget proxy = {.namespace_name = target->id.namespace_name,
                               .pod_name = pod_name,
                               .scheme = "https",
                               .port = port,
                               .timeout_ms = READINESS_TIMEOUT_MS};
    KubeRequest request = doctor_proxy_request(arena, proxy, STR("/readyz"), &(KubeTarget){0});
    request.path = str_concat(arena, request.path, STR("?verbose"));
    KubeReply reply;
    kube_session_send(target->session, arena, &request, &reply);
    // A JSON body is an error from the API server's proxy, and does not come from the pod.
    return reply.ok || reply.status == 0 || value_exists(reply.json) ? STR("") : reply.body;
}

static bool report_pods(const InstallTarget *target, const Installation *installation,
                        PodProblemVec problems, InstallDiagnosis *diagnosis, Diag *diag) {
    Arena *arena = diagnosis->report->arena;
    PodProblemVec of_secret = {0};
    if (installation->cert_secret.len &&
        !check_users_secret(target, arena, installation->cert_secret, &of_secret, diag))
        return false;
    if (of_secret.len && !any_lasting(&problems))
        problems = of_secret;
    for (size_t i = 0; i < problems.len; i++) {
        PodProblem problem = problems.items[i];
        if (strcmp(problem.id, "not-ready") == 0)
            problem.log = read_readiness(target, arena, problem.name, installation->port);
        pod_problem_report(diagnosis->report, &problem);
    }
    diagnosis->lasting = any_lasting(&problems);
    return true;
}

// ---- The calls ----

// doctor's fixes edit objects by hand, which the next `usher install` would undo. So these findings
// also name the flag to use.
static const struct {
    const char *id, *advice;
} flag_advice[] = {
    {"port-blocked",
     "--port moves usher's listener and its Service together. Private GKE admits 10250."},
    {"network-policy-blocks", "--allow-from sets whom usher's own NetworkPolicy admits."},
    {"pod-network-unreachable",
     "For usher that is --host-network, with a --port other than 10250."},
    {"cert-name-mismatch", "If the kubelet answered on port 10250, choose another with --port."},
};

static void add_flag_advice(DoctorFinding *finding) {
    for (size_t i = 0; i < COUNT_OF(flag_advice); i++)
        if (strcmp(flag_advice[i].id, finding->id) == 0)
            finding_fix(finding, "%s", flag_advice[i].advice);
}

static bool has_id(const DoctorReport *report, const char *id) {
    for (size_t i = 0; i < report->findings.len; i++)
        if (report->findings.items[i]->id == id)
            return true;
    return false;
}

// Until the server has registered its webhooks, doctor is given this configuration in their place,
// so that it still tests the network path to the pods.
static Value placeholder_configuration(Arena *arena, InstallId id) {
    Value service = MAP_OF(arena, FIELD("namespace", value_string(id.namespace_name)),
                           FIELD("name", value_string(id.name)));
    Value rule = core_v1_rule(arena, "CREATE", "configmaps");
    Value webhook =
        MAP_OF(arena, FIELD("name", value_cstr("(none is registered yet)")),
               FIELD("clientConfig", MAP_OF(arena, FIELD("service", service))),
               FIELD("rules", LIST_OF(arena, rule)), FIELD("failurePolicy", value_cstr("Ignore")));
    Value object = install_object(arena, id, REGISTRATION_API, "ValidatingWebhookConfiguration",
                                  STR(""), id.name);
    return value_with(arena, object, STR("webhooks"), LIST_OF(arena, webhook));
}

// All of usher's webhooks call the same server, so each kind of fault is reported only once.
static bool report_calls(DoctorCollector *collector, InstallDiagnosis *diagnosis, Diag *diag) {
    DoctorReport all = {collector->arena, collector->evidence};
    if (!doctor_collect(collector, diag))
        return false;
    doctor_run_checks(&all);
    for (size_t i = 0; i < all.findings.len; i++) {
        DoctorFinding *finding = all.findings.items[i];
        if (!finding->webhook || doctor_call_fault(&all, finding->webhook) != finding ||
            has_id(diagnosis->report, finding->id))
            continue;
        // The placeholder configuration never has a caBundle, so that finding means nothing.
        if (value_exists(collector->evidence->options.expected) &&
            finding->id == check_ca_bundle_missing.id)
            continue;
        finding->report = diagnosis->report;
        add_flag_advice(finding);
        (void)VEC_PUSH(collector->arena, &diagnosis->report->findings, finding);
    }
    return true;
}

static void report_refusal(const InstallTarget *target, DoctorReport *report) {
    PodProblem problem = {
        .id = "probe-refused",
        .summary = STR("the dry run of a ConfigMap, which verifies the installation, was refused"),
        .fix = STR(
            "Make the policy or webhook that refused it allow ConfigMaps in usher's namespace.")};
    if (!install_test_request_arrives(target, report->arena, &problem.evidence) &&
        problem.evidence.len)
        pod_problem_report(report, &problem);
}

static void report_unregistered(const InstallTarget *target, Str refused, DoctorReport *report) {
    Str subject, error;
    str_cut(refused, '\n', &subject, &error);
    PodProblem problem = {
        .id = "registration-refused",
        .summary = str_concat(report->arena, STR("usher could not register "), subject),
        .evidence = error,
        .fix = STR("Remove the cause, which may be a rule that this cluster allows no webhook, and "
                   "install again. The Events say what is not enforced:"),
        .command = "kubectl -n % get events --field-selector reason=Refused",
        .namespace_name = target->id.namespace_name};
    pod_problem_report(report, &problem);
}

static void report_old_image(const Installation *installation, DoctorReport *report) {
    PodProblem problem = {
        .id = "image-too-old",
        .summary = STR("the pods ignore the policies of other engines, so those are not enforced, "
                       "and they enforce a policy that is in warn mode"),
        .evidence = str_format(report->arena, "they run %.*s, which is older than this command",
                               STR_ARG(installation->image)),
        .fix = STR("Give --image an image that was built from the same source as this command.")};
    pod_problem_report(report, &problem);
}

bool install_diagnose(const InstallTarget *target, Arena *arena, const Installation *installation,
                      const InstallStatus *status, InstallDiagnosis *out, Diag *diag) {
    DoctorEvidence *evidence = ARENA_NEW(arena, DoctorEvidence, 1);
    DoctorReport *report = ARENA_NEW(arena, DoctorReport, 1);
    if (!evidence || !report)
        return diag_no_memory(diag);
    *evidence = (DoctorEvidence){.options = {.name = target->id.name,
                                             .namespace_name = target->id.namespace_name,
                                             .default_namespace = target->id.namespace_name,
                                             .twin = status->is_rolled_out,
                                             .kubectl_flags = target->kubectl_flags},
                                 .now = clock_unix_seconds()};
    if (!status->has_webhooks) {
        evidence->options.expected = placeholder_configuration(arena, target->id);
        evidence->options.read_only = true;
    }
    *report = (DoctorReport){arena, evidence};
    *out = (InstallDiagnosis){report};
    if (status->refused.len > 0 || status->ignores_other_engines) {
        if (status->refused.len > 0)
            report_unregistered(target, status->refused, report);
        else
            report_old_image(installation, report);
        out->lasting = true;
        return !arena->exhausted || diag_no_memory(diag);
    }
    if (!report_pods(target, installation, status->problems, out, diag))
        return false;
    if (report->findings.len == 0 && !status->is_controller) {
        if (!report_calls(&(DoctorCollector){arena, evidence, target->session}, out, diag))
            return false;
        if (report->findings.len == 0 && status->is_rolled_out)
            report_refusal(target, report);
        out->lasting = report->findings.len > 0;
    }
    return !arena->exhausted || diag_no_memory(diag);
}
