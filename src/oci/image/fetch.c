#include "oci/image/fetch.h"

#include "oci/image/limits.h"

#include <stdlib.h>

// The lists of referrers are the bulk of a fetch's records, and take less room than their JSON.
#define RECORDS_MEMORY_LIMIT (2 * IMAGE_MAX_TOTAL_SIZE)

bool image_fetch_require(ImageFetch *fetch, const RegistryReply *reply) {
    if (reply->outcome == REGISTRY_OK)
        return true;
    fetch->out->outcome = reply->outcome;
    fetch->out->diag = reply->diag;
    return false;
}

bool image_fetch_require_manifest(ImageFetch *fetch, const RegistryReply *reply, Arena *arena,
                                  Manifest *out) {
    if (!image_fetch_require(fetch, reply))
        return false;
    Diag *diag = &fetch->out->diag;
    if (manifest_parse(arena, reply->media_type, str_copy(arena, reply->body), out, diag))
        return true;
    fetch->out->outcome = REGISTRY_FAILED;
    return diag_fail(diag, NO_SPAN, "cannot use the manifest from %.*s: %s",
                     STR_ARG(fetch->request->repository.registry), diag->message);
}

void image_fetch_own_manifest(ImageFetch *fetch, RegistryEndpoint endpoint,
                              ImageReplyHandler *handler) {
    image_queue_add(&fetch->queue,
                    (RegistryRequest){.repository = &fetch->request->repository,
                                      .endpoint = endpoint,
                                      .name = fetch->request->name,
                                      .max_size = IMAGE_MAX_MANIFEST_SIZE},
                    handler, fetch);
}

void image_fetch_note_unfetched(ImageFetch *fetch, const char *format, ...) {
    fetch->out->has_unusable_content = true;
    if (fetch->out->unfetched.len)
        return;
    Buf text = buf_in(fetch->arena);
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    fetch->out->unfetched = buf_str(&text);
}

void image_fetch_note_failure(ImageFetch *fetch, const RegistryReply *reply) {
    // A body that came with a 200 has failed by its size or its digest.
    fetch->out->has_unusable_content |=
        !reply->is_late &&
        (reply->outcome == REGISTRY_NOT_FOUND || reply->status == 200 || reply->is_beyond_limit);
    if (fetch->out->unfetched.len)
        return;
    Buf text = buf_in(fetch->arena);
    diag_render_brief(&text, &reply->diag);
    fetch->out->unfetched = buf_str(&text);
}

void image_fetch_cancel(ImageFetch *fetch) {
    if (!fetch)
        return;
    image_queue_cancel(&fetch->queue);
    arena_free(&fetch->records);
    free(fetch);
}

static void on_idle(void *owner) {
    ImageFetch *fetch = owner;
    if (fetch->search && fetch->out->outcome == REGISTRY_OK) {
        image_signatures_end(fetch);
        if (image_queue_start(&fetch->queue))
            return;
    }
    if (fetch->arena->exhausted || fetch->records.exhausted) {
        *fetch->out = (FetchedImage){.outcome = REGISTRY_FAILED};
        (void)diag_no_memory(&fetch->out->diag);
    }
    void (*done)(void *data) = fetch->done;
    void *data = fetch->data;
    image_fetch_cancel(fetch);
    done(data);
}

ImageFetch *image_fetch(RegistryClient *client, const ImageFetchRequest *request, Arena *arena,
                        FetchedImage *out, void (*done)(void *data), void *data) {
    ImageFetch *fetch = malloc(sizeof *fetch);
    if (!fetch)
        return NULL;
    *fetch = (ImageFetch){
        .request = request,
        .arena = arena,
        .out = out,
        .done = done,
        .data = data,
        .records = arena_make(RECORDS_MEMORY_LIMIT),
        .queue = {.client = client, .arena = &fetch->records, .on_idle = on_idle, .owner = fetch},
    };
    image_queue_init(&fetch->queue);
    *out = (FetchedImage){.outcome = REGISTRY_OK};
    if (str_contains(request->name, STR(":")))
        out->digest = str_copy(arena, request->name);
    if (request->type == IMAGE_DIGEST)
        image_digest_begin(fetch);
    else if (request->type == IMAGE_METADATA)
        image_metadata_begin(fetch);
    else
        image_signatures_begin(fetch);
    if (image_queue_start(&fetch->queue))
        return fetch;
    out->outcome = REGISTRY_FAILED;
    image_fetch_cancel(fetch);
    return NULL;
}

bool fetched_image_verify(Arena *arena, const FetchedImage *image, const Signer *signer,
                          int64_t now, SignatureCheckVec *out, Str *unfetched) {
    for (size_t i = 0; i < image->signatures.len && !arena->exhausted; i++) {
        const FoundSignature *found = &image->signatures.items[i];
        // Each signature has an arena of its own, so that a huge one cannot hide the others.
        Arena own = arena_make(arena_available(arena));
        SignatureCheck check;
        if (signature_verify(&own, signer, &found->signature, &found->subject, now, &check)) {
            check = signature_check_copy(arena, check);
            if (check.step == SIGNATURE_VERIFIED && found->attested.len)
                check.payload = found->attested;
            (void)VEC_PUSH(arena, out, check);
        } else if (unfetched->len == 0) {
            *unfetched = str_format(arena, "verifying a %s of %zu bytes reached the memory limit",
                                    signature_format_name(found->signature.format),
                                    found->signature.content.len);
        }
        arena_free(&own);
    }
    return !arena->exhausted;
}
