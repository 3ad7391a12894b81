#include "facts/images/transfer.h"

#include "data/build.h"
#include "host/clock.h"

#include <stdlib.h>

#define SECRET_TIMEOUT_MS 10000
#define MAX_SMALL_MEMORY (16 * KIB)

// ---- Clients ----

typedef struct SharedRegistryClient {
    struct SharedRegistryClient *older;
    SharedImageSettings *settings;
    RegistryClient *client; // NULL once it is closed
    size_t users;
    bool was_used;
} SharedRegistryClient;

static void close_registry(ImageTransferPool *pool, SharedRegistryClient *shared) {
    if (shared->client)
        pool->closed_requests += registry_client_request_count(shared->client);
    registry_client_close(shared->client);
    shared->client = NULL;
}

static void free_registry(SharedRegistryClient **place) {
    SharedRegistryClient *shared = *place;
    *place = shared->older;
    shared_image_settings_release(shared->settings);
    free(shared);
}

// A client's settings are freed one call later than it is closed, so that the loop has run between.
void image_transfer_pool_trim(ImageTransferPool *pool) {
    for (SharedRegistryClient **place = &pool->registries; *place;) {
        SharedRegistryClient *shared = *place;
        if (!shared->client) {
            free_registry(place);
            continue;
        }
        if (shared != pool->registries && shared->users == 0 && !shared->was_used)
            close_registry(pool, shared);
        shared->was_used = false;
        place = &shared->older;
    }
}

void image_transfer_pool_close(ImageTransferPool *pool) {
    for (SharedRegistryClient *shared = pool->registries; shared; shared = shared->older)
        close_registry(pool, shared);
    if (pool->kube)
        kube_client_close(pool->kube);
}

void image_transfer_pool_free(ImageTransferPool *pool) {
    while (pool->registries)
        free_registry(&pool->registries);
}

uint64_t image_transfer_pool_request_count(const ImageTransferPool *pool) {
    uint64_t count = pool->closed_requests;
    for (const SharedRegistryClient *shared = pool->registries; shared; shared = shared->older)
        count += shared->client ? registry_client_request_count(shared->client) : 0;
    return count;
}

static bool find_registry(ImageTransferPool *pool, SharedImageSettings *settings,
                          SharedRegistryClient **out, Diag *diag) {
    for (*out = pool->registries; *out; *out = (*out)->older)
        if ((*out)->client &&
            str_eq(sha256_str(&(*out)->settings->digest), sha256_str(&settings->digest)))
            return true;
    SharedRegistryClient *shared = calloc(1, sizeof *shared);
    if (!shared)
        return diag_no_memory(diag);
    if (!registry_client_open(pool->loop, &settings->settings.registry, &shared->client, diag)) {
        free(shared);
        return false;
    }
    shared->settings = shared_image_settings_retain(settings);
    shared->older = pool->registries;
    *out = pool->registries = shared;
    return true;
}

// ---- Results ----

static ImageResult *result_of_diag(ImageKeep keep, FactState state, const Diag *diag) {
    Buf text = {0};
    diag_render_brief(&text, diag);
    ImageResult *result =
        image_result_of_error(keep, clock_monotonic_millis(), (Fact){state, buf_str(&text)});
    buf_free(&text);
    return result;
}

static void replace_result(ImageTransfer *transfer, ImageResult *result) {
    image_result_release(transfer->result);
    transfer->result = result;
}

static void fail(ImageTransfer *transfer, ImageKeep keep, FactState state, const Diag *diag) {
    transfer->image = NULL;
    replace_result(transfer, result_of_diag(keep, state, diag));
}

// A result with no signatures, or of a tag, need not keep all that the fetch has read.
static ImageResult *small_result(ImageKeep keep, const FetchedImage *image) {
    ImageResult *result = image_result_new(keep, clock_monotonic_millis(), MAX_SMALL_MEMORY);
    if (!result)
        return NULL;
    result->digest = str_copy(&result->arena, image->digest);
    result->unfetched = str_copy(&result->arena, image->unfetched);
    result->has_unusable_content = image->has_unusable_content;
    return result;
}

static void take_image(ImageTransfer *transfer) {
    const FetchedImage *image = transfer->image;
    ImageQuestionType type = transfer->query->request.type;
    ImageResult *result = transfer->result;
    if (image->outcome == REGISTRY_NOT_FOUND) {
        fail(transfer, IMAGE_KEEP_ABSENCE, FACT_MISSING, &image->diag);
    } else if (image->outcome != REGISTRY_OK) {
        fail(transfer, IMAGE_KEEP_FAILURE, FACT_FAILED, &image->diag);
    } else if (type == IMAGE_DIGEST) {
        replace_result(transfer, small_result(IMAGE_KEEP_TAG, image));
    } else if (type != IMAGE_METADATA && image->signatures.len == 0) {
        ImageKeep keep = image->unfetched.len ? IMAGE_KEEP_FAILURE : IMAGE_KEEP_ABSENCE;
        replace_result(transfer, small_result(keep, image));
    } else {
        result->keep = type == IMAGE_METADATA ? IMAGE_KEEP_CONTENT : IMAGE_KEEP_SIGNATURES;
        result->fetched_at = clock_monotonic_millis();
        result->image = image;
        result->unfetched = image->unfetched;
        result->has_unusable_content = image->has_unusable_content;
    }
}

static bool lacks_memory(const ImageTransfer *transfer) {
    return !transfer->result || transfer->result->arena.exhausted;
}

ImageResult *image_transfer_finish(ImageTransfer *transfer) {
    if (transfer->image && !lacks_memory(transfer))
        take_image(transfer);
    if (lacks_memory(transfer))
        fail(transfer, IMAGE_KEEP_FAILURE, FACT_FAILED,
             &(Diag){.message = "what the registry has about the image needs too much memory"});
    ImageResult *result = image_result_retain(transfer->result);
    image_transfer_cancel(transfer);
    return result;
}

// ---- Images ----

static void on_image(void *data) {
    ImageTransfer *transfer = data;
    transfer->fetch = NULL;
    transfer->done(transfer->data);
}

static bool start_image(ImageTransfer *transfer, Diag *diag) {
    Arena *arena = &transfer->result->arena;
    if (!find_registry(transfer->pool, transfer->query->settings, &transfer->registry, diag))
        return false;
    transfer->registry->users++;
    transfer->registry->was_used = true;
    // What is fetched may point at these texts of the request, and outlives the query.
    ImageFetchRequest *request = ARENA_NEW(arena, ImageFetchRequest, 1);
    transfer->image = ARENA_NEW(arena, FetchedImage, 1);
    if (!request || !transfer->image)
        return diag_no_memory(diag);
    *request = transfer->query->request;
    request->name = str_copy(arena, request->name);
    request->artifact_type = str_copy(arena, request->artifact_type);
    if (!arena->exhausted)
        transfer->fetch = image_fetch(transfer->registry->client, request, arena, transfer->image,
                                      on_image, transfer);
    return transfer->fetch || diag_no_memory(diag);
}

// ---- Secrets ----

static KubeTarget target_of(const ImageTransfer *transfer) {
    const PullSecretRef *secret = &transfer->query->secret;
    return kube_target("v1", "secrets", secret->namespace_name, secret->name);
}

static void fail_for_missing_secret(ImageTransfer *transfer) {
    const PullSecretRef *secret = &transfer->query->secret;
    Diag diag = {0};
    diag_set(&diag, NO_SPAN, "there is no Secret %.*s/%.*s", STR_ARG(secret->namespace_name),
             STR_ARG(secret->name));
    fail(transfer, IMAGE_KEEP_SECRET, FACT_MISSING, &diag);
}

// The reply is freed when this returns.
static void on_secret(void *data, const KubeReply *reply) {
    ImageTransfer *transfer = data;
    ImageResult *result = transfer->result;
    Diag diag = {0};
    transfer->call = NULL;
    result->keep = IMAGE_KEEP_SECRET;
    result->fetched_at = clock_monotonic_millis();
    if (kube_is_not_found(reply)) {
        fail_for_missing_secret(transfer);
    } else if (!reply->ok) {
        diag = kube_explain_failure(reply, transfer->pool->advice, "get", target_of(transfer));
        // A refusal is an answer, so it also ends the use of what was read before.
        fail(transfer, kube_is_rbac_denial(reply) ? IMAGE_KEEP_SECRET : IMAGE_KEEP_FAILURE,
             FACT_FAILED, &diag);
    } else if (!credentials_read_secret(&result->arena, value_copy(&result->arena, reply->json),
                                        &result->credentials, &diag)) {
        fail(transfer, IMAGE_KEEP_SECRET, FACT_FAILED, &diag);
    }
    transfer->done(transfer->data);
}

static bool start_secret(ImageTransfer *transfer, Diag *diag) {
    ImageTransferPool *pool = transfer->pool;
    KubeClient *opened = pool->kube;
    if (!opened && !kube_client_open(pool->loop, pool->cluster, &opened, diag))
        return false;
    pool->kube = opened;
    KubeRequest request = kube_get(&transfer->result->arena, target_of(transfer));
    request.timeout_ms = SECRET_TIMEOUT_MS;
    request.expects_quick_reply = true;
    transfer->call = kube_send(pool->kube, &request, NULL, on_secret, transfer);
    return transfer->call || diag_no_memory(diag);
}

// ---- Both ----

void image_transfer_start(ImageTransfer *transfer, ImageTransferPool *pool, size_t memory_limit) {
    Diag diag = {0};
    transfer->pool = pool;
    transfer->result = image_result_new(IMAGE_KEEP_FAILURE, 0, memory_limit);
    if (!transfer->result                  ? diag_no_memory(&diag)
        : transfer->query->secret.name.len ? start_secret(transfer, &diag)
                                           : start_image(transfer, &diag))
        return;
    fail(transfer, IMAGE_KEEP_FAILURE, FACT_FAILED, &diag);
    transfer->done(transfer->data);
}

size_t image_transfer_size(const ImageTransfer *transfer) {
    return transfer->result ? transfer->result->arena.reserved : 0;
}

void image_transfer_cancel(ImageTransfer *transfer) {
    image_fetch_cancel(transfer->fetch);
    kube_cancel(transfer->call);
    if (transfer->registry)
        transfer->registry->users--;
    image_result_release(transfer->result);
    *transfer = (ImageTransfer){0};
}
