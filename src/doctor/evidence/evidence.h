// doctor/evidence/evidence.h: everything that doctor has learnt about a cluster. The steps in
// doctor/collect/steps.h fill it in, and the checks in doctor/checks.h only read it. It lives in
// one arena, on one thread.
//
// All text in the evidence comes from the cluster and is untrusted. doctor/findings.h escapes it
// for printing; nothing here does.
#pragma once

#include "doctor/evidence/object.h"
#include "doctor/evidence/symptom.h"
#include "k8s/match.h"
#include "kube/discovery.h"
#include "kube/fetch.h"
#include "net/cert.h"
#include "policy/policy.h"

#define ADMISSION_API_GROUP "admissionregistration.k8s.io"

// The result of a request to one pod through the API server's pods/proxy subresource. The proxy
// does not verify the pod's certificate.
typedef struct {
    KubeFetchStatus fetch; // OK if the API server tried to connect to the pod
    int64_t port;
    DoctorSymptom symptom; // NONE if the pod answered, and DEADLINE if doctor gave up waiting
    Str error;
    int status; // this member and those below describe the pod's response
    Str body;
    Value json;
    uint64_t elapsed_ms;
} DoctorProxyReply;

static inline bool proxy_was_answered(const DoctorProxyReply *answer) {
    return answer->fetch.state == KUBE_FETCH_OK && answer->symptom == SYMPTOM_NONE;
}

// A certificate chain, as served or as stored.
typedef struct {
    KubeFetchStatus fetch;
    Str source; // "pod web-0", "Secret hooks/web-tls"
    Str pem;
    CertInfoVec certs; // the leaf first; not empty if `fetch` is OK
} DoctorChain;

// Parses the certificates in `text` and discards everything else, such as a private key. The
// result's `fetch` is FAILED if there is no certificate.
DoctorChain doctor_read_chain(Arena *arena, Str source, Str text);

// A TLS connection from this machine, made only with --dial.
typedef struct {
    KubeFetchStatus fetch;
    DoctorSymptom symptom;
    Str error;
    DoctorChain chain;
} DoctorHandshake;

// One address behind a Service's port.
typedef struct {
    Str address, node;
    int64_t port;
    bool ready;
    Str pod_name; // empty if the address does not belong to a pod
    Value pod;    // absent if it could not be read

    // The result of a GET over TLS. If the GET hangs, the symptom is SYMPTOM_DEADLINE when the port
    // accepts connections, and SYMPTOM_DIAL_TIMEOUT when nothing shows that it does.
    DoctorProxyReply probe;
    VEC(DoctorProxyReply) other_ports; // tried only if the probe of `port` failed
    DoctorHandshake handshake;
} DoctorEndpoint;

// "pod web-0", or the address if the endpoint is not a pod.
Str endpoint_name(Arena *arena, const DoctorEndpoint *endpoint);

// One port of one Service. Several webhooks may share a backend.
typedef struct {
    Str namespace_name, name;
    int64_t port;
    bool examined; // at least one of its webhooks is examined
    KubeFetched service;
    Value service_port;            // its entry in spec.ports, or absent
    KubeFetched slices;            // EndpointSlices, or on older servers Endpoints in their form
    KubeFetched pods;              // the pods that the Service selects
    VEC(DoctorEndpoint) endpoints; // ready ones first
    size_t ready_count;
    // The API server is one that routes by Endpoints, and only EndpointSlices have a ready address.
    bool lacks_endpoints;

    // These are fetched only when they could explain a fault.
    KubeFetched same_name_services;   // Services of this name in any namespace
    KubeFetched workloads;            // Deployments, StatefulSets and DaemonSets in the namespace
    KubeFetched network_policies;     // in the namespace
    KubeFetched peer_authentications; // Istio's, in the namespace and in istio-system
    KubeFetched budgets, autoscalers; // in the namespace, if the pods are all on one node

    KubeFetchStatus secrets;        // needs --read-secrets
    VEC(DoctorChain) stored_chains; // from the Secrets that the pods mount; keys are never kept
    VEC(DoctorChain) stored_roots;  // the CA certificates from those Secrets
} DoctorBackend;

#define MAX_ENDPOINTS_PROBED 10

// How many endpoints are probed, counting from the first.
static inline size_t backend_probed_count(const DoctorBackend *backend) {
    return size_min(backend->ready_count, MAX_ENDPOINTS_PROBED);
}

// False for an ExternalName Service, and for default/kubernetes, which the API server calls over
// loopback.
bool backend_has_pods(const DoctorBackend *backend);

// Whether it has one ready endpoint, or several that are on the same node.
bool backend_is_on_one_node(const DoctorBackend *backend);

// The Service's selector, as a label selector.
Value backend_selector(Arena *arena, const DoctorBackend *backend);

// The first of `workloads` whose pods the Service would select, or absent.
Value backend_workload(Arena *arena, const DoctorBackend *backend);

// A sample request that a webhook matches. It never contains a real Secret.
typedef struct {
    KubeFetchStatus fetch;
    AdmissionRequest request;
    KindInfo kind;
    bool stored;                 // the object was read from the cluster, and is not synthetic
    KubeFetchStatus can_dry_run; // FAILED for DELETE, CONNECT, and UPDATE of a synthetic object
    Str description;             // "CREATE of pods in default"
    bool surely_matches;         // false if a match condition could not be evaluated offline
    Value crd;                   // with its schemas; absent unless it was read for this sample
} DoctorSample;

// The result of a write with dryRun=All. Success alone does not prove that a webhook was called:
// see doctor_call_succeeded.
typedef struct {
    KubeFetchStatus fetch; // OK if the write was authorised and the API server answered
    Str description;
    bool ok;
    int status;
    Str message;  // of a failure
    Value object; // as it would have been stored
    StrVec warnings;
    uint64_t elapsed_ms;
} DoctorDryRun;

// Whether storage refused the dry run with a 409. A webhook's denial may have that code too.
bool dry_run_hit_conflict(const DoctorDryRun *run);

// Whether the dry run succeeded, or failed with AlreadyExists, which comes after all of admission.
bool dry_run_passed_admission(const DoctorDryRun *run);

// An AdmissionReview or a ConversionReview that was sent straight to one pod.
typedef struct {
    const DoctorEndpoint *endpoint;
    Value sent; // the whole review
    DoctorProxyReply answer;
} DoctorReview;

typedef enum {
    FAILURE_IN_DRY_RUN, // or, for a conversion webhook, in a read
    FAILURE_IN_SHADOW,
    FAILURE_IN_EVENT,
} DoctorFailureSource;

// A failed call from the API server to a webhook.
typedef struct {
    DoctorFailureSource seen_in;
    Str where; // "a dry run (CREATE of pods in default)", "an Event of ReplicaSet shop/web-5d"
    Str message;
    DoctorSymptom symptom;
} DoctorCallFailure;

// Evidence that only a few checks read is defined in other headers.
typedef struct DoctorVariants DoctorVariants;               // doctor/samples/variants.h
typedef struct DoctorPodUpdates DoctorPodUpdates;           // doctor/samples/variants.h
typedef struct DoctorPolicy DoctorPolicy;                   // doctor/evidence/policies.h
typedef struct DoctorExistingKind DoctorExistingKind;       // doctor/evidence/existing_objects.h
typedef struct DoctorConversions DoctorConversions;         // doctor/evidence/conversions.h
typedef struct DoctorArgo DoctorArgo;                       // doctor/evidence/argo.h
typedef struct DoctorAdmitterVec DoctorAdmitterVec;         // doctor/evidence/admitter.h
typedef struct DoctorSampleSet DoctorSampleSet;             // doctor/evidence/existing_objects.h
typedef struct DoctorFailingWorkload DoctorFailingWorkload; // doctor/evidence/existing_objects.h
typedef struct DoctorTrial DoctorTrial;                     // doctor/samples/trials.h
typedef struct DoctorReplicaProbe DoctorReplicaProbe;       // doctor/samples/replicas.h

typedef enum {
    WEBHOOK_MUTATING,
    WEBHOOK_VALIDATING,
    WEBHOOK_CONVERSION,
} DoctorWebhookKind;

// One webhook. A conversion webhook has its CRD's name as both `configuration` and `name`.
typedef struct {
    DoctorWebhookKind kind;
    Str configuration, name;
    Value parent; // the whole configuration, or the CRD without its schemas
    Value spec;   // the entry of `webhooks`, or the CRD's spec.conversion.webhook
    size_t index; // the position of `spec` in `webhooks`
    bool fails_closed;
    int64_t timeout_seconds;
    MatchCriteria criteria; // no rules for a conversion
    Str host;               // the name that the webhook's certificate must cover
    int64_t port;           // the Service's, or the URL's
    Str path;
    Str ca_bundle; // decoded
    // False if the user named a different webhook; it is then neither probed nor checked.
    bool examined;

    DoctorBackend *backend;    // NULL for a `url`
    DoctorHandshake handshake; // to a `url` or an ExternalName
    KubeFetched ca_source;     // the object that an injection annotation names
    DoctorSample sample;
    const DoctorDryRun *dry_run; // of the sample; never NULL once collection is over
    VEC(DoctorReview) reviews;   // of the sample, one for each live endpoint
    bool was_reviewed;           // at least one of `reviews` was answered

    // With --twin: OK if the API server called the shadow webhook. Unless `failures` has a
    // FAILURE_IN_SHADOW, that means that a new TLS handshake succeeded.
    KubeFetchStatus shadow;
    // Failures seen during this run come first. A failure in an Event is included only if the Event
    // is recent, nothing has changed since, and no call is known to have succeeded during this run.
    VEC(DoctorCallFailure) failures;
    Str proof; // what shows that a call from the API server has just succeeded, or empty

    DoctorVariants *variants;       // NULL for a conversion
    DoctorConversions *conversions; // NULL unless it is a conversion that can be called
    DoctorPodUpdates *pod_updates;  // NULL unless it mutates Pods on UPDATE
} DoctorWebhook;

typedef VEC(DoctorWebhook) DoctorWebhookVec;

typedef struct {
    Str name;   // without the prefix "apiserver_admission_"
    Str labels; // as written, without the braces
    double value;
} DoctorMetric;

// One reading of the API server's admission counters.
typedef struct {
    KubeFetchStatus fetch;
    VEC(DoctorMetric) counters;
    double process_start;
} DoctorMetrics;

typedef enum {
    CLOUD_UNKNOWN,
    CLOUD_GKE,
    CLOUD_EKS,
    CLOUD_AKS,
} DoctorCloud;

// What the user asked for.
typedef struct {
    Str name;              // of a configuration, a webhook or a policy; empty for all
    Str namespace_name;    // -n, or empty
    Str default_namespace; // the kubeconfig's
    bool read_only, read_secrets, dial, twin;
    Str kubectl_flags; // shell-quoted flags that point a printed command at this cluster
    Value expected;    // a configuration to examine although it is not registered, or absent
} DoctorOptions;

typedef struct {
    DoctorOptions options;
    int64_t now; // seconds since 1970

    KubeFetched configurations[ADMISSION_PHASE_COUNT]; // the lists of webhook configurations
    KubeFetched crds;                                  // without their schemas
    DoctorWebhookVec webhooks; // mutating (in call order), then validating, then conversion
    VEC(DoctorBackend *) backends;

    // In-tree policies and their bindings. NOT_FOUND if the cluster does not serve the resource.
    KubeFetched policy_lists[POLICY_ADMISSION_KIND_COUNT],
        binding_lists[POLICY_ADMISSION_KIND_COUNT];
    VEC(DoctorPolicy) policies;         // parsed from those lists; mutating policies come first
    VEC(PolicyBinding) orphan_bindings; // bindings that name no existing policy

    KubeFetchStatus discovered;
    KubeDiscovery discovery;
    Value version;          // the reply to /version
    Value user;             // the UserInfo from a SelfSubjectReview, or absent
    KubeFetched namespaces; // by name
    Value namespace_index;
    KubeFetched nodes;  // only the first few, to recognise the cloud provider
    KubeFetched events; // Warning Events that mention admission
    KubeFetched api_server_pods, tunnel_pods;

    VEC(DoctorDryRun *) dry_runs;
    DoctorMetrics metrics_before, metrics_after; // read before and after the probes
    StrVec leftover_shadows; // shadow configurations that this run or an earlier one left behind

    const DoctorAdmitterVec *admitters;  // the webhooks and the bound policies
    VEC(DoctorSampleSet *) more_samples; // one for each examined admitter
    KubeFetchStatus workloads_listed;
    VEC(DoctorFailingWorkload *) failing_workloads;
    VEC(DoctorExistingKind *) terminating; // the objects that wait for their finalizers
    VEC(DoctorTrial *) trials;
    VEC(DoctorReplicaProbe *) replica_probes;

    VEC(DoctorExistingKind *) existing;
    DoctorArgo *argo; // NULL if Argo was not checked
} DoctorEvidence;

// The Namespace of that name. Absent if there is none, or if Namespaces could not be listed.
Value evidence_namespace(const DoctorEvidence *evidence, Str name);

// A list of the Namespaces that are being deleted. With -n, it has no other Namespace.
Value evidence_terminating_namespaces(Arena *arena, const DoctorEvidence *evidence);

// Whether the kind is built in or has a CRD. An aggregated API server is free to ignore dryRun.
bool evidence_honours_dry_run(const DoctorEvidence *evidence, const KindInfo *kind);

// Sets *out to the preferred version of a resource, or to NULL. The result is NOT_FOUND only if
// discovery has answered for the whole group.
KubeFetchStatus evidence_find_resource(Arena *arena, const DoctorEvidence *evidence,
                                       const char *group, const char *resource,
                                       const KindInfo **out);

// The status of a kind that discovery lacks: NOT_FOUND only if discovery has answered for the
// kind's group version, or for the whole group if the version is empty.
KubeFetchStatus evidence_undiscovered(Arena *arena, const DoctorEvidence *evidence, Gvk gvk);

// The status of whatever depends on a group version that did not answer discovery.
KubeFetchStatus discovery_failure(Arena *arena, Str api_version);

DoctorCloud evidence_cloud(const DoctorEvidence *evidence);

// The N of Kubernetes 1.N, or 0 if it is not known.
uint64_t evidence_minor_version(const DoctorEvidence *evidence);

// Whether the API server is known to be from before Kubernetes 1.`minor`.
bool evidence_is_older_than(const DoctorEvidence *evidence, uint64_t minor);

// A ClusterView that knows the evidence's kinds and Namespaces, for matching and evaluation. It
// cannot make access reviews, so a condition that uses `authorizer` is unknown rather than false.
ClusterView evidence_view(const DoctorEvidence *evidence);

// Whether the user asked about this name, or named nothing.
bool evidence_asks_about(const DoctorEvidence *evidence, Str name);

// When an Event was last seen, and the object that it is about, as in "ReplicaSet shop/web-5d".
int64_t event_time(Value event);
Str event_subject(Arena *arena, Value event);

// Whether an Event is recent, and came after `since`.
bool event_is_current(const DoctorEvidence *evidence, Value event, int64_t since);

// The first recent Event after `since` whose message contains both texts, or absent.
Value event_about(const DoctorEvidence *evidence, int64_t since, Str one, Str other);

// Sums a webhook's counter, such as "webhook_fail_open_count", over the series that have `label`,
// such as `code="200"`, or over all series if `label` is NULL. The metrics know only a webhook's
// name, so webhooks that share a name are counted together.
double metrics_count(const DoctorMetrics *metrics, const char *name, const DoctorWebhook *webhook,
                     const char *label);

// How much that sum grew during the probes. *out is 0 unless the result is OK, which it is not if
// the API server is too old to have the counter.
KubeFetchStatus metrics_growth(const DoctorEvidence *evidence, const char *name,
                               const DoctorWebhook *webhook, const char *label, double *out);

// Whether the API server's metrics counted a failed call under Ignore during the probes.
bool calls_fail_open(const DoctorEvidence *evidence, const DoctorWebhook *webhook);
