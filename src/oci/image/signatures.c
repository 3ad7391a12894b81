// oci/image/signatures.c: finds an image's signatures or attestations, in every layout at once.
//
// Each layer that holds a signature is recorded when its manifest comes, and its blob is asked for.
// At the end, the layers whose blobs have come are the result.
#include "data/build.h"
#include "data/json.h"
#include "oci/image/limits.h"
#include "oci/image/referrers.h"

#include <stdlib.h>

#define NOTATION_TYPE "application/vnd.cncf.notary.signature"
// What `cosign sign --registry-referrers-mode oci-1-1` gives a legacy signature.
#define COSIGN_REFERRER_TYPE "application/vnd.dev.cosign.artifact.sig.v1+json"

typedef struct {
    ImageFetch *fetch;
    bool has_come;
    Str content; // in the caller's arena
} Blob;

// What signatures are about: the image, or a referrer of the image that Notation signs.
typedef struct {
    ImageFetch *fetch;
    SignedSubject subject; // in the caller's arena
    // These are for a referrer. Its layer is fetched only if it has a signature.
    size_t position;
    Descriptor layer;
    Blob *attested;
} SignedTarget;

typedef struct {
    const SignedTarget *target;
    // The places of its manifest and of the layer in that. Legacy tags are manifest 0.
    size_t manifest_position, layer_position;
    SignatureFormat format;
    Value annotations;
    Blob *blob;
} SignatureLayer;

struct SignatureSearch {
    SignedTarget image;
    VEC(SignatureLayer) layers;
    VEC(Blob *) blobs;
    MapBuilder blob_indexes;
};

// A full arena would lose the signatures that have come already, so this leaves half of it free.
static bool check_room(ImageFetch *fetch, size_t size) {
    if (size <= arena_available(fetch->arena) / 2)
        return true;
    image_fetch_note_unfetched(fetch, "a signature of %zu bytes does not fit the memory limit",
                               size);
    return false;
}

static void on_blob(void *data, const RegistryReply *reply, Arena *scratch) {
    (void)scratch;
    Blob *blob = data;
    if (reply->outcome != REGISTRY_OK) {
        image_fetch_note_failure(blob->fetch, reply);
    } else if (check_room(blob->fetch, reply->body.len)) {
        blob->content = str_copy(blob->fetch->arena, reply->body);
        blob->has_come = true;
    }
}

// Legacy signatures mostly have the same payload, which is fetched once. A large blob is not
// shared, so that the limit on bytes also bounds the work of verifying. NULL if memory has run out.
static Blob *ask_for_blob(ImageFetch *fetch, const Repository *repository,
                          const Descriptor *descriptor) {
    SignatureSearch *search = fetch->search;
    Arena *arena = &fetch->records;
    Value key =
        value_string(str_format(arena, "%.*s %zu", STR_ARG(descriptor->digest), descriptor->size));
    Value index = map_find(&search->blob_indexes, key);
    if (value_exists(index) && descriptor->size <= IMAGE_SMALL_SIZE)
        return search->blobs.items[index.integer];
    Blob *blob = ARENA_NEW(arena, Blob, 1);
    if (!blob || !VEC_PUSH(arena, &search->blobs, blob))
        return NULL;
    blob->fetch = fetch;
    map_put(&search->blob_indexes, key, value_int((int64_t)search->blobs.len - 1));
    image_queue_add_described(&fetch->queue, repository, REGISTRY_BLOB, descriptor, on_blob, blob);
    return blob;
}

static bool is_wanted_format(const ImageFetchRequest *request, SignatureFormat format) {
    if (request->is_notation)
        return format == SIGNATURE_NOTATION_JWS || format == SIGNATURE_NOTATION_COSE;
    return format == SIGNATURE_BUNDLE ||
           format == (request->type == IMAGE_SIGNATURES ? SIGNATURE_LEGACY
                                                        : SIGNATURE_LEGACY_ATTESTATION);
}

// Copies the annotations that make up a legacy signature.
static bool copy_annotations(ImageFetch *fetch, Value annotations, Value *out) {
    static const char *const keys[] = {
        "dev.cosignproject.cosign/signature",
        "dev.sigstore.cosign/certificate",
        "dev.sigstore.cosign/chain",
        "dev.sigstore.cosign/bundle",
        "dev.sigstore.cosign/rfc3161timestamp",
    };
    MapBuilder copy = {.arena = fetch->arena};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        Value text = value_field(annotations, keys[i]);
        if (text.kind != VALUE_STRING)
            continue;
        if (!check_room(fetch, text.len))
            return false;
        map_set(&copy, keys[i], value_copy(fetch->arena, text));
    }
    *out = map_finish(&copy);
    return true;
}

// Signers append their layers, so `limit` cuts off the oldest.
static void add_layers(SignedTarget *target, const Repository *repository, const Manifest *manifest,
                       size_t position, size_t limit, Arena *scratch) {
    ImageFetch *fetch = target->fetch;
    Diag diag = {0};
    for (size_t i = value_item_count(manifest->entries), count = 0; i-- > 0;) {
        Value entry = manifest->entries.items[i];
        SignatureLayer layer = {target, position, i};
        Descriptor descriptor;
        if (!layer_signature_format(value_text(entry, "mediaType"), &layer.format) ||
            !is_wanted_format(fetch->request, layer.format))
            continue;
        if (!descriptor_read(scratch, entry, &descriptor, &diag)) {
            image_fetch_note_unfetched(fetch, "cannot use a signature's layer from %.*s: %s",
                                       STR_ARG(repository->registry), diag.message);
            continue;
        }
        if (count++ == limit) {
            image_fetch_note_unfetched(
                fetch, "a manifest on %.*s has more than the limit of %zu signatures",
                STR_ARG(repository->registry), limit);
            return;
        }
        if (!copy_annotations(fetch, descriptor.annotations, &layer.annotations))
            continue;
        layer.blob = ask_for_blob(fetch, repository, &descriptor);
        if (!layer.blob || !VEC_PUSH(&fetch->records, &fetch->search->layers, layer))
            return;
        if (target->layer.digest.len && !target->attested)
            target->attested = ask_for_blob(fetch, repository, &target->layer);
    }
}

static void on_legacy_manifest(void *data, const RegistryReply *reply, Arena *scratch) {
    ImageFetch *fetch = data;
    const Repository *repository = &fetch->request->signature_repository;
    Manifest manifest;
    Diag diag = {0};
    if (reply->outcome == REGISTRY_NOT_FOUND)
        return;
    if (reply->outcome != REGISTRY_OK)
        image_fetch_note_failure(fetch, reply);
    else if (!manifest_parse(scratch, reply->media_type, reply->body, &manifest, &diag))
        image_fetch_note_unfetched(fetch, "cannot use cosign's legacy manifest from %.*s: %s",
                                   STR_ARG(repository->registry), diag.message);
    else
        add_layers(&fetch->search->image, repository, &manifest, 0, IMAGE_MAX_LEGACY_SIGNATURES,
                   scratch);
}

static void ask_for_legacy_tag(ImageFetch *fetch) {
    const ImageFetchRequest *request = fetch->request;
    Str tag = referrers_tag(&fetch->records, request->tag_prefix, request->name,
                            request->type == IMAGE_SIGNATURES ? ".sig" : ".att");
    image_queue_add(&fetch->queue,
                    (RegistryRequest){.repository = &request->signature_repository,
                                      .endpoint = REGISTRY_MANIFEST,
                                      .name = tag,
                                      .max_size = IMAGE_MAX_MANIFEST_SIZE},
                    on_legacy_manifest, fetch);
}

static bool is_signature_type(const ImageFetch *fetch, Str artifact_type) {
    SignatureFormat format;
    if (fetch->request->is_notation)
        return str_is(artifact_type, NOTATION_TYPE);
    if (str_is(artifact_type, COSIGN_REFERRER_TYPE))
        return is_wanted_format(fetch->request, SIGNATURE_LEGACY);
    return layer_signature_format(artifact_type, &format) &&
           is_wanted_format(fetch->request, format);
}

// The manifest's subject is not checked, because each signature names its own.
static void on_signature_referrer(void *data, const Referrer *referrer, Arena *scratch) {
    add_layers(data, referrer->repository, &referrer->manifest, referrer->position + 1,
               IMAGE_MAX_SIGNATURES_IN_REFERRER, scratch);
}

static void ask_for_signatures(SignedTarget *target, const Repository *repository) {
    referrers_fetch(target->fetch, &(ReferrerQuery){.repository = repository,
                                                    .digest = target->subject.digest,
                                                    .wants = is_signature_type,
                                                    .on_referrer = on_signature_referrer,
                                                    .data = target});
}

static bool is_attested_type(const ImageFetch *fetch, Str artifact_type) {
    return str_eq(artifact_type, fetch->request->artifact_type);
}

// Notation signs only this manifest. So its own subject and type, and not the list that named it,
// must tie it to the image.
static void on_attested_referrer(void *data, const Referrer *referrer, Arena *scratch) {
    ImageFetch *fetch = data;
    const Manifest *manifest = &referrer->manifest;
    Descriptor layer;
    Diag diag = {0};
    if (!is_attested_type(fetch, manifest->artifact_type) ||
        !str_eq(manifest->subject, fetch->request->name))
        return;
    // With a repeated key, the signer may have read another subject or layer than this code does.
    if (!json_parse_strict(scratch, referrer->body, &(Value){0}, &diag) ||
        !descriptor_read(scratch, value_at(manifest->entries, 0), &layer, &diag)) {
        image_fetch_note_unfetched(fetch, "cannot use the referrer %.*s: %s",
                                   STR_ARG(referrer->digest), diag.message);
        return;
    }
    SignedTarget *target = ARENA_NEW(&fetch->records, SignedTarget, 1);
    if (!target)
        return;
    *target = (SignedTarget){
        .fetch = fetch,
        .subject = {.digest = str_copy(fetch->arena, referrer->digest),
                    .media_type = str_copy(fetch->arena, manifest->media_type),
                    .size = (int64_t)referrer->body.len},
        .position = referrer->position,
        .layer = {.digest = str_copy(&fetch->records, layer.digest), .size = layer.size},
    };
    ask_for_signatures(target, referrer->repository);
}

static void on_signed_manifest(void *data, const RegistryReply *reply, Arena *scratch) {
    ImageFetch *fetch = data;
    SignedSubject *subject = &fetch->search->image.subject;
    Manifest manifest;
    if (!image_fetch_require_manifest(fetch, reply, scratch, &manifest))
        return;
    subject->media_type = str_copy(fetch->arena, manifest.media_type);
    subject->size = (int64_t)reply->body.len;
}

void image_signatures_begin(ImageFetch *fetch) {
    const ImageFetchRequest *request = fetch->request;
    SignatureSearch *search = fetch->search = ARENA_NEW(&fetch->records, SignatureSearch, 1);
    if (!search)
        return;
    search->image = (SignedTarget){fetch, {.digest = fetch->out->digest}};
    search->blob_indexes.arena = &fetch->records;
    if (request->is_notation && request->type == IMAGE_ATTESTATIONS) {
        referrers_fetch(fetch, &(ReferrerQuery){.repository = &request->signature_repository,
                                                .digest = request->name,
                                                .wants = is_attested_type,
                                                .on_referrer = on_attested_referrer,
                                                .data = fetch});
        return;
    }
    ask_for_signatures(&search->image, &request->signature_repository);
    // Notation signs the manifest's media type and size too.
    if (request->is_notation)
        image_fetch_own_manifest(fetch, REGISTRY_MANIFEST, on_signed_manifest);
    else
        ask_for_legacy_tag(fetch);
}

static int compare_layers(const void *first, const void *second) {
    const SignatureLayer *a = first, *b = second;
    if (a->target->position != b->target->position)
        return ORDER(a->target->position, b->target->position);
    if (a->manifest_position != b->manifest_position)
        return ORDER(a->manifest_position, b->manifest_position);
    return ORDER(a->layer_position, b->layer_position);
}

// It is known by now that there is no signature, so only a 404 changes the result.
static void on_existence(void *data, const RegistryReply *reply, Arena *scratch) {
    (void)scratch;
    ImageFetch *fetch = data;
    if (reply->outcome == REGISTRY_NOT_FOUND) {
        fetch->out->outcome = reply->outcome;
        fetch->out->diag = reply->diag;
    }
}

void image_signatures_end(ImageFetch *fetch) {
    SignatureSearch *search = fetch->search;
    FetchedImage *out = fetch->out;
    fetch->search = NULL;
    // The last verified attestation is the one that counts, so the order must not depend on which
    // reply came first.
    if (search->layers.len)
        qsort(search->layers.items, search->layers.len, sizeof(SignatureLayer), compare_layers);
    for (size_t i = 0; i < search->layers.len; i++) {
        const SignatureLayer *layer = &search->layers.items[i];
        const SignedTarget *target = layer->target;
        FoundSignature found = {{layer->format, layer->blob->content, layer->annotations},
                                target->subject,
                                target->attested ? target->attested->content : STR("")};
        if (layer->blob->has_come && (target == &search->image || found.attested.len) &&
            !VEC_PUSH(fetch->arena, &out->signatures, found))
            return;
    }
    if (out->signatures.len == 0 && out->unfetched.len == 0 && search->image.subject.size == 0 &&
        !fetch->request->is_known_to_exist)
        image_fetch_own_manifest(fetch, REGISTRY_MANIFEST_HEAD, on_existence);
}
