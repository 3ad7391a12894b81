#include "install/diagnose.h"

#include "controller/certs/rotation.h"
#include "data/build.h"
#include "doctor/checks/calls.h"
#include "doctor/collect/requests.h"
#include "doctor/collect/steps.h"
#include "host/clock.h"
#include "install/manifests.h"
#include "install/test_request.h"

#define READINESS_TIMEOUT_MS 5000

// ---- The pods ----

static bool any_lasting(const PodProblemVec *troubles) {
    for (size_t i = 0; i < troubles->len; i++)
        if (troubles->items[i].lasting)
            return true;
    return false;
}

// By the server's own test of it.
static bool check_users_secret(const InstallTarget *site, Arena *arena, Str name,
                               PodProblemVec *out, Diag *diag) {
    InstallId id = site->id;
    Value secret;
    if (!kube_session_get(site->session, arena,
                          kube_target("v1", "secrets", id.namespace_name, name), &secret, diag))
        return false;
    Str host = str_format(arena, "%.*s.%.*s.svc", STR_ARG(id.name), STR_ARG(id.namespace_name));
    Diag why = {.message = "it does not exist"};
    if (value_exists(secret) &&
        tls_bundle_check(arena, tls_bundle_read(arena, secret), host, clock_unix_seconds(), &why))
        return true;
    pod_problem_add(
        arena, out,
        (PodProblem){"secret-unusable",
                     str_format(arena, "usher cannot serve the Secret %.*s/%.*s",
                                STR_ARG(id.namespace_name), STR_ARG(name)),
                     str_copy(arena, str_from(why.message)),
                     str_format(arena,
                                "Put in it tls.crt for %.*s, its tls.key, and the issuer's ca.crt.",
                                STR_ARG(host)),
                     true});
    return true;
}

// usher's readiness check says what it waits for.
static Str own_account(const InstallTarget *site, Arena *arena, Str pod_name, int64_t port) {
    DoctorProxyTarget knock = {site->id.namespace_name, pod_name, "https", port,
                               READINESS_TIMEOUT_MS};
    KubeRequest request = doctor_proxy_request(arena, knock, STR("/readyz"), &(KubeTarget){0});
    request.path = str_concat(arena, request.path, STR("?verbose"));
    KubeReply reply;
    kube_session_send(site->session, arena, &request, &reply);
    // What is JSON is the API server's word, and not the pod's.
    return reply.ok || reply.status == 0 || value_exists(reply.json) ? STR("") : reply.body;
}

static bool report_pods(const InstallTarget *site, const Installation *installation,
                        PodProblemVec troubles, InstallDiagnosis *cause, Diag *diag) {
    Arena *arena = cause->report->arena;
    PodProblemVec of_secret = {0};
    if (installation->cert_secret.len &&
        !check_users_secret(site, arena, installation->cert_secret, &of_secret, diag))
        return false;
    if (of_secret.len && !any_lasting(&troubles))
        troubles = of_secret;
    for (size_t i = 0; i < troubles.len; i++) {
        PodProblem trouble = troubles.items[i];
        if (strcmp(trouble.id, "not-ready") == 0)
            trouble.log = own_account(site, arena, trouble.name, installation->port);
        pod_problem_report(cause->report, &trouble);
    }
    cause->lasting = any_lasting(&troubles);
    return true;
}

// ---- The calls ----

// The next run would undo a fix that is made to usher's objects by hand.
static const struct {
    const char *id, *advice;
} flags[] = {
    {"port-blocked",
     "--port moves usher's listener and its Service together. Private GKE admits 10250."},
    {"network-policy-blocks", "--allow-from sets whom usher's own NetworkPolicy admits."},
    {"pod-network-unreachable",
     "For usher that is --host-network, with a --port other than 10250."},
    {"cert-name-mismatch", "If the kubelet answered on port 10250, choose another with --port."},
};

static void advise_flags(DoctorFinding *finding) {
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (strcmp(flags[i].id, finding->id) == 0)
            finding_fix(finding, "%s", flags[i].advice);
}

static bool has_id(const DoctorReport *report, const char *id) {
    for (size_t i = 0; i < report->findings.len; i++)
        if (report->findings.items[i]->id == id)
            return true;
    return false;
}

static Value one(Arena *arena, const char *text) {
    return LIST_OF(arena, value_cstr(text));
}

// Until the server has registered its webhooks, this stands in, so that the way to the pods is
// tried.
static Value stand_in(Arena *arena, InstallId id) {
    Value service = MAP_OF(arena, FIELD("namespace", value_string(id.namespace_name)),
                           FIELD("name", value_string(id.name)));
    Value rule = MAP_OF(
        arena, FIELD("apiGroups", one(arena, "")), FIELD("apiVersions", one(arena, "v1")),
        FIELD("resources", one(arena, "configmaps")), FIELD("operations", one(arena, "CREATE")));
    Value webhook =
        MAP_OF(arena, FIELD("name", value_cstr("(none is registered yet)")),
               FIELD("clientConfig", MAP_OF(arena, FIELD("service", service))),
               FIELD("rules", LIST_OF(arena, rule)), FIELD("failurePolicy", value_cstr("Ignore")));
    Value object = install_object(arena, id, REGISTRATION_API, "ValidatingWebhookConfiguration",
                                  STR(""), id.name);
    return value_with(arena, object, STR("webhooks"), LIST_OF(arena, webhook));
}

// All of usher's webhooks have one server, so each fault is told once.
static bool report_calls(DoctorCollector *gather, InstallDiagnosis *cause, Diag *diag) {
    DoctorReport all = {gather->arena, gather->evidence};
    if (!doctor_collect(gather, diag))
        return false;
    doctor_run_checks(&all);
    for (size_t i = 0; i < all.findings.len; i++) {
        DoctorFinding *finding = all.findings.items[i];
        if (!finding->hook || doctor_call_fault(&all, finding->hook) != finding ||
            has_id(cause->report, finding->id))
            continue;
        // The stand-in has no caBundle, and no deeper fault was found.
        if (value_exists(gather->evidence->options.expected) &&
            finding->id == check_ca_bundle_missing.id)
            continue;
        finding->report = cause->report;
        advise_flags(finding);
        (void)VEC_PUSH(gather->arena, &cause->report->findings, finding);
    }
    return true;
}

static void report_refusal(const InstallTarget *site, DoctorReport *report) {
    PodProblem trouble = {"probe-refused",
                          STR("the dry run of a ConfigMap, which is the proof, was refused"),
                          .fix = STR("Have whatever is named there admit ConfigMaps in usher's "
                                     "namespace.")};
    if (!install_test_request_arrives(site, report->arena, &trouble.evidence) &&
        trouble.evidence.len)
        pod_problem_report(report, &trouble);
}

bool install_diagnose(const InstallTarget *site, Arena *arena, const Installation *installation,
                      const InstallStatus *signs, InstallDiagnosis *out, Diag *diag) {
    DoctorEvidence *evidence = ARENA_NEW(arena, DoctorEvidence, 1);
    DoctorReport *report = ARENA_NEW(arena, DoctorReport, 1);
    if (!evidence || !report)
        return diag_no_memory(diag);
    *evidence =
        (DoctorEvidence){{site->id.name, site->id.namespace_name, site->id.namespace_name,
                          .twin = signs->is_rolled_out, .kubectl_flags = site->kubectl_flags},
                         clock_unix_seconds()};
    if (!signs->has_webhooks) {
        evidence->options.expected = stand_in(arena, site->id);
        evidence->options.read_only = true;
    }
    *report = (DoctorReport){arena, evidence};
    *out = (InstallDiagnosis){report};
    if (!report_pods(site, installation, signs->troubles, out, diag))
        return false;
    if (report->findings.len == 0) {
        if (!report_calls(&(DoctorCollector){arena, evidence, site->session}, out, diag))
            return false;
        if (report->findings.len == 0 && signs->is_rolled_out)
            report_refusal(site, report);
        out->lasting = report->findings.len > 0;
    }
    return !arena->exhausted || diag_no_memory(diag);
}
