// oci/client.h: requests to container registries, on a libuv loop. It logs in, follows redirects,
// waits as `Retry-After` asks, and keeps connections and tokens.
//
// A Pod's author chooses the registry, so every reply is treated as hostile.
//
// A client and its calls belong to the loop's thread. `done` runs only from the loop, never from
// inside one of these functions, and may itself call any of them.
#pragma once

#include "data/pem.h"
#include "net/proxy.h"
#include "oci/credentials.h"

#include <uv.h>

#define REGISTRY_TIMEOUT_MS 30000   // the default
#define REGISTRY_MAX_CREDENTIALS 16 // that one call tries

typedef struct RegistryClient RegistryClient;
typedef struct RegistryCall RegistryCall;

typedef struct {
    StrVec plain_http; // HOST or HOST:PORT of each registry that has no TLS
    Pem ca;            // trusted besides the system's roots; may have no text
    ProxySettings proxy;
    uint64_t timeout_ms; // for one call, with its logins, redirects and retries; 0 for the default
} RegistryOptions;

typedef struct {
    Str registry;                      // as in ImageReference
    Str path;                          // from image_reference_repository
    RegistryCredentialVec credentials; // from credentials_match; tried in order, and then none
} Repository;

typedef enum {
    REGISTRY_MANIFEST,
    REGISTRY_MANIFEST_HEAD,
    REGISTRY_BLOB,
    REGISTRY_REFERRERS,
} RegistryEndpoint;

typedef struct {
    const Repository *repository;
    RegistryEndpoint endpoint;
    Str name;        // a tag or a digest
    Str next_page;   // from the previous reply, if this asks for a further page of referrers
    size_t max_size; // a longer body is a failure
} RegistryRequest;

typedef enum {
    REGISTRY_FAILED,    // could not tell
    REGISTRY_NOT_FOUND, // a registry answered 404, and not a proxy, a token service or storage
    REGISTRY_OK,
} RegistryOutcome;

typedef struct {
    RegistryOutcome outcome;
    int status;           // 0 if no reply came, or none that counts
    bool is_late;         // the call has used up its time
    bool is_beyond_limit; // a limit of oci/image/limits.h has kept the request from being sent
    Str media_type;       // the Content-Type, without its parameters
    // A manifest or a blob that was asked for by digest has been checked against that. For a
    // manifest, `digest` is computed from the body. For HEAD it is empty, unless the registry
    // states the digest that was asked for, or one that this client has computed for the same tag.
    Str body, digest;
    Str next_page;
    Diag diag; // unless the outcome is REGISTRY_OK: names the host, and the credentials tried
} RegistryReply;

typedef void RegistryDone(void *data, const RegistryReply *reply);

// What `options` points at must outlive the client. Connects to nothing yet.
MUST_USE bool registry_client_open(uv_loop_t *loop, const RegistryOptions *options,
                                   RegistryClient **out, Diag *diag);

// Cancels all calls. The loop must run once more afterwards. NULL is allowed.
void registry_client_close(RegistryClient *client);

// How many HTTP requests it has sent, those for tokens and after redirects included.
uint64_t registry_client_request_count(const RegistryClient *client);

// What `request` points at must outlive the call. The reply's texts live in `arena`, and the call
// must no longer be used once `done` runs. NULL if memory has run out.
MUST_USE RegistryCall *registry_send(RegistryClient *client, const RegistryRequest *request,
                                     Arena *arena, RegistryDone *done, void *data);

// `done` does not run afterwards. NULL is allowed.
void registry_cancel(RegistryCall *call);
