// Tests the network and certificate checks on evidence that only a cloud, a service mesh or a
// differently configured API server would produce.
#include "support/test.h"

#include "data/build.h"
#include "doctor/checks.h"

#define POD "{metadata: {name: web-0, labels: {app: web}}, spec: {containers: [{name: web}]}}"
#define SIDECAR(name)                                                                              \
    "{metadata: {name: web-0, labels: {app: web}}, spec: {containers: [{name: " name "}]}}"
#define POLICY(rule)                                                                               \
    "[{metadata: {name: p}, spec: {podSelector: {}, policyTypes: [Ingress], ingress: [" rule "]}}" \
    "]"
#define PEER(namespace_name, spec) "{metadata: {namespace: " namespace_name "}, spec: " spec "}"
#define STRICT_MESH PEER("istio-system", "{mtls: {mode: STRICT}}")
#define API_SERVER(no_proxy)                                                                       \
    "[{spec: {containers: [{env: [{name: HTTPS_PROXY, value: 'http://u:hunter2@proxy'}, "          \
    "{name: no_proxy, value: '" no_proxy "'}]}]}}]"
#define DEADLINE "context deadline exceeded"

// One webhook behind hooks/web:443, with one ready pod at 10.0.0.1. Texts are YAML.
typedef struct {
    const char *name;
    const char *want;    // its first call fault, with "?" after a warning; NULL for none
    const char *failure; // of the API server's call
    bool probed, proven, external;
    DoctorSymptom probe;
    int64_t port; // 0: 9443
    const char *version, *pod, *policies, *peers, *api_servers, *bundle_prefix;
} CallCase;

// clang-format off
static const CallCase cases[] = {
    {"nothing tried"},
    {"a bare timeout decides nothing", "call-failed", DEADLINE},
    {"but on GKE it is the firewall", "port-blocked", DEADLINE, .version = "v1.30.1-gke.1"},
    {"unless the port is open there", "call-failed", DEADLINE, .version = "v1.30.1-gke.1", .port = 10250},
    {"GKE alone is no fault", .version = "v1.30.1-gke.1"},
    {"only the proxy is blocked", "port-blocked?", .probed = true, .probe = SYMPTOM_DIAL_TIMEOUT, .proven = true},
    {"only the proxy lacks a client certificate", .probed = true, .probe = SYMPTOM_CLIENT_CERTIFICATE, .proven = true},
    {"the API server may have one", "tls-handshake-failed?", .probed = true, .probe = SYMPTOM_CLIENT_CERTIFICATE},
    {"no kube-proxy", "pod-network-unreachable", "dial tcp 10.96.0.9:443: i/o timeout", .probed = true},
    {"an overlay on EKS", "pod-network-unreachable", .probed = true, .probe = SYMPTOM_ADDRESS_NOT_ALLOWED},
    {"no agent", "tunnel-down", .probed = true, .probe = SYMPTOM_NO_TUNNEL},
    {"an ExternalName has no endpoints", .external = true},
    {"a corrupt block in the bundle", .bundle_prefix = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"},

    {"a proxy, untried", "proxy-intercepts?", .api_servers = API_SERVER("localhost,.cluster.local")},
    {"a proxy that hangs up", "proxy-intercepts", "EOF", .probed = true, .api_servers = API_SERVER("svc2")},
    {"a proxy that leaves Services out", .api_servers = API_SERVER("localhost, .svc")},
    {"a proxy that works", .proven = true, .api_servers = API_SERVER("localhost")},

    {"only pods are admitted", "network-policy-blocks", DEADLINE, .policies = POLICY("{from: [{podSelector: {}}]}")},
    {"another port is", "network-policy-blocks?", .policies = POLICY("{ports: [{port: 443}]}")},
    {"only UDP is", "network-policy-blocks?", .policies = POLICY("{ports: [{protocol: UDP}]}")},
    {"a range is", .policies = POLICY("{ports: [{port: 9000, endPort: 9443}]}")},
    {"an ipBlock is", .policies = POLICY("{from: [{ipBlock: {cidr: 172.16.0.0/28}}]}")},
    {"an egress policy", .policies = "[{metadata: {name: p}, spec: {podSelector: {}, policyTypes: [Egress]}}]"},

    {"a strict mesh", "mesh-intercepts", .pod = SIDECAR("istio-proxy"), .peers = "[" STRICT_MESH "]"},
    {"and a pod outside it", .peers = "[" STRICT_MESH "]"},
    {"and a permissive namespace", .pod = SIDECAR("istio-proxy"),
     .peers = "[" PEER("hooks", "{mtls: {mode: PERMISSIVE}}") "," STRICT_MESH "]"},
    {"and a permissive port", .pod = SIDECAR("istio-proxy"), .peers = "[" STRICT_MESH "," PEER("hooks",
     "{selector: {matchLabels: {app: web}}, portLevelMtls: {'9443': {mode: PERMISSIVE}}}") "]"},
    {"ambient", "mesh-intercepts", "EOF", .peers = "[" STRICT_MESH "]",
     .pod = "{metadata: {labels: {istio.io/dataplane-mode: ambient}}}"},
    {"a permissive mesh is innocent", "tls-handshake-failed", "EOF", .pod = SIDECAR("istio-proxy"), .peers = "[]"},
    {"Linkerd", "mesh-intercepts", "EOF", .pod = SIDECAR("linkerd-proxy")},
};
// clang-format on

static KubeFetched fetched(const char *yaml) {
    return yaml ? (KubeFetched){{KUBE_FETCH_OK}, test_yaml(yaml)}
                : (KubeFetched){{KUBE_FETCH_NOT_FOUND}};
}

static DoctorBackend *backend_of(Arena *arena, const CallCase *test) {
    DoctorBackend *backend = ARENA_NEW(arena, DoctorBackend, 1);
    assert_non_null(backend);
    *backend = (DoctorBackend){STR("hooks"), STR("web"), 443};
    backend->service = fetched(test->external ? "spec: {type: ExternalName, externalName: a.test}"
                                              : "spec: {clusterIP: 10.96.0.9}");
    if (test->external)
        return backend;
    backend->service_port = test_yaml("port: 443");
    backend->slices = backend->pods = fetched("[]");
    backend->network_policies = fetched(test->policies);
    backend->peer_authentications = fetched(test->peers);
    DoctorEndpoint endpoint = {STR("10.0.0.1"), .port = test->port ? test->port : 9443,
                               .ready = true, .pod_name = STR("web-0"),
                               .pod = test_yaml(test->pod ? test->pod : POD)};
    endpoint.probe = (DoctorProxyReply){{test->probed ? KUBE_FETCH_OK : KUBE_FETCH_FAILED},
                                        .symptom = test->probe};
    assert_true(VEC_PUSH(arena, &backend->endpoints, endpoint));
    backend->ready_count = 1;
    return backend;
}

static void run_case(const CallCase *test, Str ca, int64_t now) {
    static const DoctorDryRun untried;
    Arena *arena = test_arena();
    DoctorEvidence evidence = {.now = now, .api_server_pods = fetched(test->api_servers)};
    evidence.version = MAP_OF(arena, FIELD("gitVersion", value_cstr(test->version)));
    assert_true(doctor_read_webhooks(arena,
                                     test_yaml("{kind: ValidatingWebhookConfiguration, webhooks: [{"
                                               "rules: [{}], clientConfig: {service: "
                                               "{namespace: hooks, name: web}}}]}"),
                                     &evidence.webhooks));
    DoctorWebhook *webhook = evidence.webhooks.items;
    webhook->examined = true;
    webhook->dry_run = &untried;
    webhook->backend = backend_of(arena, test);
    webhook->ca_bundle = str_concat(arena, str_from(test->bundle_prefix), ca);
    webhook->proof = str_from(test->proven ? "it answered" : "");
    Str message = str_from(test->failure);
    if (message.len)
        assert_true(
            VEC_PUSH(arena, &webhook->failures,
                     ((DoctorCallFailure){.message = message, .symptom = symptom_of(message)})));

    DoctorReport report = {arena, &evidence};
    for (const DoctorCheck *const *check = doctor_checks; *check && !report.findings.len; check++) {
        report.id = (*check)->id;
        if ((*check)->call_fault && (*check)->of_webhook)
            (*check)->of_webhook(&report, webhook);
    }
    const DoctorFinding *first = report.findings.len ? report.findings.items[0] : NULL;
    expect_text(test->name,
                first ? str_concat(arena, str_from(first->id),
                                   str_from(first->severity == SEVERITY_ERROR ? "" : "?"))
                      : STR(""),
                test->want ? test->want : "");
    for (size_t i = 0; first && i < first->evidence.len; i++)
        assert_false(str_contains(first->evidence.items[i], STR("hunter2")));
    assert_true(first || test->proven || report.unchecked.len > 0);
}

static void each_case_gets_its_finding(void **state) {
    (void)state;
    const int64_t now = 1700000000;
    CertPair ca;
    Diag diag = {0};
    assert_true(cert_make_ca(test_arena(), now, INT64_C(86400) * 365, &ca, &diag));
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        run_case(&cases[i], ca.cert, now);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_case_gets_its_finding)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
