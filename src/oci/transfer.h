// oci/transfer.h: one request to a registry or to its token service, with the redirects and the
// waits that follow from it. Private to oci/. Threads and callbacks are as in oci/client.h.
#pragma once

#include "oci/hosts.h"

#define TRANSFER_MAX_REDIRECTS 5
#define TRANSFER_MAX_RETRIES 3
#define TRANSFER_MAX_BACKOFF_SECONDS 300 // a longer Retry-After counts as this for later requests

typedef struct {
    RegistryHost *registry; // decides which other hosts may be reached
    const char *method;
    Url url;
    // What the registry has named `url` as, such as "token service". NULL if usher has chosen it.
    const char *role;
    Str headers, body; // as in HttpRequest
    Str authorization; // a whole header line. Like `body`, it goes only to the origin of `url`
    size_t max_size;
    uint64_t deadline; // in the loop's time
    Arena *arena;      // for the body of a reply with the status 200
} TransferRequest;

// It lasts only for the call of TransferDone, but for a body that is in the request's arena.
typedef struct {
    const Diag *failure; // NULL if there is a reply, of any status
    HttpHead head;       // has only `status` and `fields`; the last reply's, even on a failure
    Str body;            // unless the status is 200, empty if it is long
    Url url;             // that has answered
    // Who has answered, as the subject of a sentence that names the registry.
    Str speaker;
    bool is_redirected;
    bool is_from_registry; // no server but the registry had a part in it
} TransferResult;

typedef struct Transfer Transfer;

// The Transfer must no longer be used.
typedef void TransferDone(void *data, const TransferResult *result);

// What `request` points at must outlive the transfer. NULL if memory has run out.
MUST_USE Transfer *transfer_start(const TransferRequest *request, TransferDone *done, void *data);

// `done` does not run afterwards. NULL is allowed.
void transfer_cancel(Transfer *transfer);
