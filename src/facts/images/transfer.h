// facts/images/transfer.h: one fetch from a registry or from the API server, from its request to
// its result, and the clients that those need. facts/images/fetch.h decides when it runs.
#pragma once

#include "facts/images/cache.h"
#include "facts/images/query.h"
#include "kube/client.h"
#include "kube/permissions.h"

// Set the first three members, and zero the rest. Each client is opened when it is first needed.
typedef struct {
    uv_loop_t *loop;
    const KubeConfig *cluster;
    KubeAdvice advice;

    // Private.
    KubeClient *kube;
    struct SharedRegistryClient *registries; // one for each version of the settings
    uint64_t closed_requests;
} ImageTransferPool;

// Closes the clients of the registries that have not been used since the last call, but for the
// newest. Call it at intervals.
void image_transfer_pool_trim(ImageTransferPool *pool);

// No transfer may be open. Call the second once the loop has run again.
void image_transfer_pool_close(ImageTransferPool *pool);
void image_transfer_pool_free(ImageTransferPool *pool);

// The HTTP requests that have been sent to registries.
uint64_t image_transfer_pool_request_count(const ImageTransferPool *pool);

// Set the first three members, and zero the rest.
typedef struct {
    const ImageQuery *query;
    void (*done)(void *data); // may run inside image_transfer_start, and must not end the transfer
    void *data;

    // Private.
    ImageTransferPool *pool;
    struct SharedRegistryClient *registry;
    ImageFetch *fetch;
    KubeCall *call;
    FetchedImage *image;
    ImageResult *result;
} ImageTransfer;

void image_transfer_start(ImageTransfer *transfer, ImageTransferPool *pool, size_t memory_limit);

// The memory that the transfer has taken so far.
size_t image_transfer_size(const ImageTransfer *transfer);

// Gives the result, once `done` has run. The caller must release it.
MUST_USE ImageResult *image_transfer_finish(ImageTransfer *transfer);

// Ends the transfer at any other time, even before it has started.
void image_transfer_cancel(ImageTransfer *transfer);
