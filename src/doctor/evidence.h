// doctor/evidence.h: all that was learnt about a cluster. The steps of doctor/gather.h fill it in,
// and the checks of doctor/check.h only read it. It lives in one arena, on one thread.
//
// Every text in it came from strangers. Findings make it printable; nothing here does.
#pragma once

#include "doctor/symptom.h"
#include "k8s/match.h"
#include "kube/discovery.h"
#include "net/cert.h"

typedef enum {
    HAD_NOT,    // it was not asked for, or the request failed: see `reason`
    HAD_ABSENT, // the cluster says that there is no such thing
    HAD_YES,
} HadState;

// Whether one piece of evidence could be had.
typedef struct {
    HadState state;
    Str reason; // "needs get on pods/proxy in kruise-rollout"
} Had;

// Whether the cluster answered, either way.
static inline bool had_answer(Had had) {
    return had.state != HAD_NOT;
}

static inline Had had_not(Str reason) {
    return (Had){HAD_NOT, reason};
}

// An object, or a list of objects.
typedef struct {
    Had had;
    Value value;
    bool partial; // a list that was cut short
} Fetched;

// What came of a request to one pod through the API server's proxy, which checks no certificate.
typedef struct {
    Had had; // HAD_YES: the API server tried
    int64_t port;
    Symptom symptom; // SYMPTOM_NONE if the pod answered; SYMPTOM_DEADLINE if we gave up waiting
    Str error;
    int status; // the rest is the pod's own answer
    Str body;
    Value json;
    uint64_t elapsed_ms;
} Answer;

static inline bool answer_came(const Answer *answer) {
    return answer->had.state == HAD_YES && answer->symptom == SYMPTOM_NONE;
}

// A certificate chain, as served or as stored.
typedef struct {
    Had had;
    Str source; // "pod web-0", "Secret hooks/web-tls"
    Str pem;
    CertInfoVec certs; // the leaf first; not empty if it was had
} Chain;

// Keeps the certificates in `text` and nothing else of it. It was not had if there are none.
Chain chain_read(Arena *arena, Str source, Str text);

// A TLS connection from this machine, made only with --dial.
typedef struct {
    Had had;
    Symptom symptom;
    Str error;
    Chain chain;
} Handshake;

// One address behind a Service's port.
typedef struct {
    Str address, node;
    int64_t port;
    bool ready;
    Str pod_name; // empty if it is no pod's
    Value pod;    // absent if it could not be read

    // A GET over TLS. If the port takes connections but the GET hangs, it is SYMPTOM_DEADLINE, and
    // if nothing suggests that it takes any, SYMPTOM_DIAL_TIMEOUT.
    Answer knock;
    VEC(Answer) other_ports; // tried only if the knock failed
    Handshake handshake;
} Endpoint;

// "pod web-0", or the address of what is no pod.
Str endpoint_name(Arena *arena, const Endpoint *endpoint);

// One port of one Service, which any number of hooks may share.
typedef struct {
    Str namespace_name, name;
    int64_t port;
    bool examined; // one of its hooks is
    Fetched service;
    Value service_port;      // its entry in spec.ports, or absent
    Fetched slices;          // EndpointSlices
    Fetched pods;            // those that the Service selects or the endpoints name
    VEC(Endpoint) endpoints; // ready ones first
    size_t ready_count;

    // Fetched only if there is reason to.
    Fetched namesakes;            // Services of this name in any namespace
    Fetched workloads;            // Deployments, StatefulSets and DaemonSets in the namespace
    Fetched network_policies;     // in the namespace
    Fetched peer_authentications; // Istio's, in the namespace and in istio-system

    Had secrets;              // needs --read-secrets
    VEC(Chain) stored_chains; // from the Secrets that the pods mount; keys are never kept
    VEC(Chain) stored_roots;  // the CAs among them
} Backend;

#define MAX_ENDPOINTS_PROBED 10

// How many of the first endpoints are knocked on.
static inline size_t backend_probed_count(const Backend *backend) {
    return size_min(backend->ready_count, MAX_ENDPOINTS_PROBED);
}

// Not for an ExternalName, nor for the API server's own Service, which it calls by loopback.
bool backend_has_pods(const Backend *backend);

// A request that a hook would be sent. It never holds a real Secret.
typedef struct {
    Had had;
    Request request;
    KindInfo kind;
    bool stored;         // the object was read from the cluster, and not made up
    Had can_dry_run;     // not for a DELETE, a CONNECT, or an UPDATE of a made-up object
    Str description;     // "CREATE of pods in default"
    bool surely_matches; // false if a condition could not be evaluated here
} Sample;

// What came of a write with dryRun=All. Success alone proves nothing: see hook_is_proven.
typedef struct {
    Had had; // HAD_YES: it was authorised, and the API server answered
    Str description;
    bool ok;
    int status;
    Str message;  // of a failure
    Value object; // as it would have been stored
    StrVec warnings;
    uint64_t elapsed_ms;
} DryRun;

// An AdmissionReview or a ConversionReview that was sent straight to one pod.
typedef struct {
    const Endpoint *endpoint;
    Value sent; // the whole review
    Answer answer;
} DirectReview;

typedef enum {
    SEEN_IN_DRY_RUN, // for a conversion webhook, also in a read
    SEEN_BY_TWIN,
    SEEN_IN_EVENT,
} SeenIn;

// A call by the API server that failed.
typedef struct {
    SeenIn seen_in;
    Str where; // "a dry run (CREATE of pods in default)", "an Event of ReplicaSet shop/web-5d"
    Str message;
    Symptom symptom;
} CallFailure;

// Evidence that only a few checks read.
typedef struct Trials Trials;         // doctor/trials.h
typedef struct PodUpdates PodUpdates; // doctor/trials.h
typedef struct InTree InTree;         // doctor/checkpoint.h
typedef struct Residents Residents;   // doctor/residents.h
typedef struct Argo Argo;             // doctor/argo.h

typedef enum {
    HOOK_MUTATING,
    HOOK_VALIDATING,
    HOOK_CONVERSION,
} HookKind;

// One webhook. That of a CRD's conversion has the CRD's name as `configuration` and as `name`.
typedef struct {
    HookKind kind;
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

    Backend *backend;    // NULL for a `url`
    Handshake handshake; // to a `url` or an ExternalName
    Fetched ca_source;   // the object that an injection annotation names
    Sample sample;
    const DryRun *dry_run;     // of the sample; never NULL once gathering is over
    VEC(DirectReview) reviews; // of the sample, one for each endpoint that answered the knock
    bool was_reviewed;         // one of them was answered
    Had twin;                  // HAD_YES with no failure SEEN_BY_TWIN: a new handshake succeeded
    // Live ones first. An Event counts only if it is recent, nothing has changed since, and no call
    // is known to have succeeded now.
    VEC(CallFailure) failures;
    Str proof; // how we know that the API server has just had an answer from it, or empty

    Trials *trials;          // NULL for a conversion
    PodUpdates *pod_updates; // NULL unless it mutates Pods on UPDATE
} Hook;

typedef VEC(Hook) HookVec;

typedef struct {
    Str name;   // less "apiserver_admission_"
    Str labels; // as written, without the braces
    double value;
} Metric;

// One reading of the API server's admission counters.
typedef struct {
    Had had;
    VEC(Metric) counters;
    double process_start;
} Metrics;

typedef enum {
    CLOUD_UNKNOWN,
    CLOUD_GKE,
    CLOUD_EKS,
    CLOUD_AKS,
} Cloud;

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

    Fetched mutating, validating; // the configurations
    Fetched crds;                 // without their schemas
    HookVec hooks;                // mutating in the order of their calls, validating, conversion
    VEC(Backend *) backends;

    // In-tree. HAD_ABSENT where the cluster does not serve them.
    Fetched validating_policies, validating_bindings, mutating_policies, mutating_bindings;

    Had discovered;
    KubeDiscovery discovery;
    Fetched version;    // /version
    Fetched user;       // a SelfSubjectReview
    Fetched namespaces; // by name
    Value namespace_index;
    Fetched nodes;  // a few
    Fetched events; // warnings that speak of admission
    Fetched api_server_pods, tunnel_pods;

    VEC(DryRun *) dry_runs;
    Metrics metrics_before, metrics_after; // the probes
    StrVec leftovers;                      // twins of this run or an earlier one that remain

    InTree *in_tree; // any of these three may be NULL
    Residents *residents;
    Argo *argo;
} Evidence;

// Absent if there is none, or if Namespaces could not be listed.
Value evidence_namespace(const Evidence *evidence, Str name);

Cloud evidence_cloud(const Evidence *evidence);

// For k8s/match.h and policy/evaluate.h. It knows kinds and Namespaces. An access review stays
// pending for ever, so that a condition which needs one is unknown rather than false.
ClusterView evidence_view(const Evidence *evidence);

// Whether the user asked about this name, or named nothing.
bool evidence_asks_about(const Evidence *evidence, Str name);

// Seconds since 1970 of an RFC 3339 text, or 0.
int64_t evidence_time(Value text);

// Controllers retry a refused write for ever, but at most about this far apart.
#define EVENT_LIFE_SECONDS (20 * 60)

// When an Event was last seen, and "ReplicaSet shop/web-5d".
int64_t event_time(Value event);
Str event_subject(Arena *arena, Value event);

// The sum of a hook's counter, such as "webhook_fail_open_count", over the series that hold
// `label`, such as `code="200"`, or over all if that is NULL. Hooks of one name are counted as one.
double metrics_count(const Metrics *metrics, const char *name, const Hook *hook, const char *label);

// How much that grew during the probes. Unless the result is HAD_YES, *out is 0.
Had metrics_growth(const Evidence *evidence, const char *name, const Hook *hook, const char *label,
                   double *out);
