// facts/client.h: the fact resolver for code that may block, on one thread.
//
// A command's client works on demand. Answers are kept, so each distinct question is asked once,
// until fact_client_trim drops it. A controller's client watches, and keeps no answer past a trim.
#pragma once

#include "facts/images/resolver.h"
#include "facts/resolver.h"
#include "kube/session.h"
#include "policy/admit.h"

typedef struct FactClient FactClient;

// What these point at must outlive the client.
typedef struct {
    KubeSession *session;
    const KubeDiscovery *discovery; // NULL makes a client that watches
    const FileCluster *files;       // laid over the cluster; may be NULL
    // Why this command does not ask a question, or NULL. A refusal counts as a failure.
    const char *(*refuse)(const FactKey *key);
    KubeAdvice advice;     // how to word a missing permission
    ImageResolver *images; // may be NULL
    // For a client that watches. The other readers are numbered from 0: see FactResolverOptions.
    FactListener listener;
    size_t other_reader_count;
} FactClientOptions;

// The client is closed when `arena` is reset or freed.
MUST_USE bool fact_client_open(Arena *arena, const FactClientOptions *options, FactClient **out,
                               Diag *diag);

// A view that waits for each answer in turn, and so is never pending.
ClusterView fact_client_view(FactClient *client);

// Replaces the `files`. Views that were taken earlier must not be used again.
void fact_client_set_files(FactClient *client, const FileCluster *files);

// The observer stays until it is replaced, or until fact_client_leave.
void fact_client_observe_reads(FactClient *client, FactReadObserver observer);

// The engine takes a fact that cannot be read for an error of the policy. This tells the two apart:
// it gives the first such failure since the last call, and returns false if there was none.
bool fact_client_take_failure(FactClient *client, Diag *out);

// As `admit`, asking independent questions side by side. It also fails if the run that reached the
// verdict needed a fact that could not be read.
MUST_USE bool fact_client_admit(FactClient *client, Arena *arena, const PolicySet *set,
                                const AdmissionRequest *request, const AdmitOptions *options,
                                Verdict *out, Diag *diag);

// Keeps memory bounded over many objects. Call it before each one, with its namespace: objects that
// the view gave earlier may be freed.
void fact_client_trim(FactClient *client, Str namespace_name);

// The Secrets that the view has given since the last fact_client_trim, as a list.
Value fact_client_secrets(const FactClient *client);

// ---- Images ----

// A controller's passes run one at a time, so none may wait long for a registry.
#define FACT_IMAGE_WAIT_IN_PASS_MS 3000

// Limits how long the client waits for registries from now on, in all. After that, a question whose
// answer has not come is a failure, and the answer is kept for when it is asked again. A client
// that watches gets the limit above at each fact_client_enter.
void fact_client_limit_image_wait(FactClient *client, uint64_t millis);
void fact_client_unlimit_image_wait(FactClient *client);

typedef struct {
    bool has_waited;   // some answer was not in the cache
    bool lacks_answer; // and it did not come within the limit
} FactImageDelay;

// Tells what has happened since the last call.
FactImageDelay fact_client_take_image_delay(FactClient *client);

// ---- For a client that watches ----

FactResolver *fact_client_resolver(FactClient *client);

// The view may be used only between these two. What it gives stays valid while the loop runs.
void fact_client_enter(FactClient *client);
void fact_client_leave(FactClient *client);
