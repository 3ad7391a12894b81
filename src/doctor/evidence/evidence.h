// doctor/evidence/evidence.h: all that was learnt about a cluster. The steps of
// doctor/collect/collector.h fill it in, and the checks of doctor/checks.h only read it. It lives
// in one arena, on one thread.
//
// Every text in it came from strangers. Findings make it printable; nothing here does.
#pragma once

#include "doctor/evidence/symptom.h"
#include "k8s/match.h"
#include "kube/discovery.h"
#include "kube/fetch.h"
#include "net/cert.h"

// What came of a request to one pod through the API server's proxy, which checks no certificate.
typedef struct {
    KubeFetchStatus fetch; // KUBE_FETCH_OK: the API server tried
    int64_t port;
    DoctorSymptom
        symptom; // SYMPTOM_NONE if the pod answered; SYMPTOM_DEADLINE if we gave up waiting
    Str error;
    int status; // the rest is the pod's own answer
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
    CertInfoVec certs; // the leaf first; not empty if it was had
} DoctorChain;

// Keeps the certificates in `text` and nothing else of it. It was not had if there are none.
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
    Str pod_name; // empty if it is no pod's
    Value pod;    // absent if it could not be read

    // A GET over TLS. If the port takes connections but the GET hangs, it is SYMPTOM_DEADLINE, and
    // if nothing suggests that it takes any, SYMPTOM_DIAL_TIMEOUT.
    DoctorProxyReply knock;
    VEC(DoctorProxyReply) other_ports; // tried only if the knock failed
    DoctorHandshake handshake;
} DoctorEndpoint;

// "pod web-0", or the address of what is no pod.
Str endpoint_name(Arena *arena, const DoctorEndpoint *endpoint);

// One port of one Service, which any number of hooks may share.
typedef struct {
    Str namespace_name, name;
    int64_t port;
    bool examined; // one of its hooks is
    KubeFetched service;
    Value service_port;            // its entry in spec.ports, or absent
    KubeFetched slices;            // EndpointSlices
    KubeFetched pods;              // those that the Service selects or the endpoints name
    VEC(DoctorEndpoint) endpoints; // ready ones first
    size_t ready_count;

    // Fetched only if there is reason to.
    KubeFetched namesakes;            // Services of this name in any namespace
    KubeFetched workloads;            // Deployments, StatefulSets and DaemonSets in the namespace
    KubeFetched network_policies;     // in the namespace
    KubeFetched peer_authentications; // Istio's, in the namespace and in istio-system

    KubeFetchStatus secrets;        // needs --read-secrets
    VEC(DoctorChain) stored_chains; // from the Secrets that the pods mount; keys are never kept
    VEC(DoctorChain) stored_roots;  // the CAs among them
} DoctorBackend;

#define MAX_ENDPOINTS_PROBED 10

// How many of the first endpoints are knocked on.
static inline size_t backend_probed_count(const DoctorBackend *backend) {
    return size_min(backend->ready_count, MAX_ENDPOINTS_PROBED);
}

// Not for an ExternalName, nor for the API server's own Service, which it calls by loopback.
bool backend_has_pods(const DoctorBackend *backend);

// A request that a hook would be sent. It never holds a real Secret.
typedef struct {
    KubeFetchStatus fetch;
    AdmissionRequest request;
    KindInfo kind;
    bool stored;                 // the object was read from the cluster, and not made up
    KubeFetchStatus can_dry_run; // not for a DELETE, a CONNECT, or an UPDATE of a made-up object
    Str description;             // "CREATE of pods in default"
    bool surely_matches;         // false if a condition could not be evaluated here
} DoctorSample;

// What came of a write with dryRun=All. Success alone proves nothing: see doctor_call_succeeded.
typedef struct {
    KubeFetchStatus fetch; // KUBE_FETCH_OK: it was authorised, and the API server answered
    Str description;
    bool ok;
    int status;
    Str message;  // of a failure
    Value object; // as it would have been stored
    StrVec warnings;
    uint64_t elapsed_ms;
} DoctorDryRun;

// An AdmissionReview or a ConversionReview that was sent straight to one pod.
typedef struct {
    const DoctorEndpoint *endpoint;
    Value sent; // the whole review
    DoctorProxyReply answer;
} DoctorReview;

typedef enum {
    FAILURE_IN_DRY_RUN, // for a conversion webhook, also in a read
    FAILURE_IN_SHADOW,
    FAILURE_IN_EVENT,
} DoctorFailureSource;

// A call by the API server that failed.
typedef struct {
    DoctorFailureSource seen_in;
    Str where; // "a dry run (CREATE of pods in default)", "an Event of ReplicaSet shop/web-5d"
    Str message;
    DoctorSymptom symptom;
} DoctorCallFailure;

// Evidence that only a few checks read.
typedef struct DoctorVariants DoctorVariants;               // doctor/samples/variants.h
typedef struct DoctorPodUpdates DoctorPodUpdates;           // doctor/samples/variants.h
typedef struct DoctorPolicies DoctorPolicies;               // doctor/evidence/admitter.h
typedef struct DoctorExistingObjects DoctorExistingObjects; // doctor/evidence/existing_objects.h
typedef struct DoctorArgo DoctorArgo;                       // doctor/evidence/argo.h

typedef enum {
    WEBHOOK_MUTATING,
    WEBHOOK_VALIDATING,
    WEBHOOK_CONVERSION,
} DoctorWebhookKind;

// One webhook. That of a CRD's conversion has the CRD's name as `configuration` and as `name`.
typedef struct {
    DoctorWebhookKind kind;
    Str configuration, name;
    Value holder; // the whole configuration, or the CRD without its schemas
    Value spec;   // the entry of `webhooks`, or the CRD's spec.conversion.webhook
    size_t index; // of that entry
    bool fails_closed;
    int64_t timeout_seconds;
    MatchCriteria criteria; // no rules for a conversion
    Str host;               // the name that its certificate must cover
    int64_t port;           // the Service's, or the URL's
    Str path;
    Str ca_bundle; // decoded
    bool examined; // false if the user named another: it is then neither probed nor checked

    DoctorBackend *backend;    // NULL for a `url`
    DoctorHandshake handshake; // to a `url` or an ExternalName
    KubeFetched ca_source;     // the object that an injection annotation names
    DoctorSample sample;
    const DoctorDryRun *dry_run; // of the sample; never NULL once gathering is over
    VEC(DoctorReview) reviews;   // of the sample, one for each endpoint that answered the knock
    bool was_reviewed;           // one of them was answered
    KubeFetchStatus
        twin; // KUBE_FETCH_OK with no failure FAILURE_IN_SHADOW: a new handshake succeeded
    // Live ones first. An Event counts only if it is recent, nothing has changed since, and no call
    // is known to have succeeded now.
    VEC(DoctorCallFailure) failures;
    Str proof; // how we know that the API server has just had an answer from it, or empty

    DoctorVariants *trials;        // NULL for a conversion
    DoctorPodUpdates *pod_updates; // NULL unless it mutates Pods on UPDATE
} DoctorWebhook;

typedef VEC(DoctorWebhook) DoctorWebhookVec;

typedef struct {
    Str name;   // less "apiserver_admission_"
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
    Str kubectl_flags; // that make a printed command reach the same cluster, quoted
    Value expected;    // a configuration to examine although it is not registered, or absent
} DoctorOptions;

typedef struct {
    DoctorOptions options;
    int64_t now; // seconds since 1970

    KubeFetched mutating, validating; // the configurations
    KubeFetched crds;                 // without their schemas
    DoctorWebhookVec hooks; // mutating in the order of their calls, validating, conversion
    VEC(DoctorBackend *) backends;

    // In-tree. KUBE_FETCH_NOT_FOUND where the cluster does not serve them.
    KubeFetched validating_policies, validating_bindings, mutating_policies, mutating_bindings;

    KubeFetchStatus discovered;
    KubeDiscovery discovery;
    KubeFetched version;    // /version
    KubeFetched user;       // a SelfSubjectReview
    KubeFetched namespaces; // by name
    Value namespace_index;
    KubeFetched nodes;  // a few
    KubeFetched events; // warnings that speak of admission
    KubeFetched api_server_pods, tunnel_pods;

    VEC(DoctorDryRun *) dry_runs;
    DoctorMetrics metrics_before, metrics_after; // the probes
    StrVec leftovers;                            // twins of this run or an earlier one that remain

    DoctorPolicies *in_tree; // any of these three may be NULL
    DoctorExistingObjects *residents;
    DoctorArgo *argo;
} DoctorEvidence;

// Absent if there is none, or if Namespaces could not be listed.
Value evidence_namespace(const DoctorEvidence *evidence, Str name);

DoctorCloud evidence_cloud(const DoctorEvidence *evidence);

// For k8s/match.h and policy/standalone.h. It knows kinds and Namespaces. An access review stays
// pending for ever, so that a condition which needs one is unknown rather than false.
ClusterView evidence_view(const DoctorEvidence *evidence);

// Whether the user asked about this name, or named nothing.
bool evidence_asks_about(const DoctorEvidence *evidence, Str name);

// Seconds since 1970 of an RFC 3339 text, or 0.
int64_t evidence_time(Value text);

// Controllers retry a refused write for ever, but at most about this far apart.
#define EVENT_MAX_AGE_SECONDS (20 * 60)

// When an Event was last seen, and "ReplicaSet shop/web-5d".
int64_t event_time(Value event);
Str event_subject(Arena *arena, Value event);

// The sum of a hook's counter, such as "webhook_fail_open_count", over the series that hold
// `label`, such as `code="200"`, or over all if that is NULL. Hooks of one name are counted as one.
double metrics_count(const DoctorMetrics *metrics, const char *name, const DoctorWebhook *hook,
                     const char *label);

// How much that grew during the probes. Unless the result is KUBE_FETCH_OK, *out is 0.
KubeFetchStatus metrics_growth(const DoctorEvidence *evidence, const char *name,
                               const DoctorWebhook *hook, const char *label, double *out);
