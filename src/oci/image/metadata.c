// oci/image/metadata.c: an image's index, manifest and config.
#include "data/json.h"
#include "oci/image/fetch.h"
#include "oci/image/limits.h"

// The cause is already in the result's Diag.
static void fail_in(ImageFetch *fetch, const char *part) {
    Diag *diag = &fetch->out->diag;
    fetch->out->outcome = REGISTRY_FAILED;
    diag_set(diag, NO_SPAN, "cannot use the %s from %.*s: %s", part,
             STR_ARG(fetch->request->repository.registry), diag->message);
}

static bool read_config(Arena *arena, Str body, Value *out, Diag *diag) {
    return json_parse_text(arena, str_copy(arena, body), out, diag) &&
           (out->kind == VALUE_MAP ||
            diag_fail(diag, NO_SPAN, "it is %s, not an object", value_kind_name(*out)));
}

static void on_config(void *data, const RegistryReply *reply, Arena *scratch) {
    (void)scratch;
    ImageFetch *fetch = data;
    FetchedImage *out = fetch->out;
    if (!image_fetch_require(fetch, reply))
        out->outcome = REGISTRY_FAILED; // even after a 404, since the image exists
    else if (!read_config(fetch->arena, reply->body, &out->config, &out->diag))
        fail_in(fetch, "config");
}

static bool describe_config(Arena *arena, const Manifest *manifest, Descriptor *out, Diag *diag) {
    return descriptor_read(arena, value_field(manifest->document, "config"), out, diag) &&
           (out->size <= IMAGE_MAX_MANIFEST_SIZE ||
            diag_fail(diag, NO_SPAN, "it has %zu bytes, and the limit is %zu MiB", out->size,
                      IMAGE_MAX_MANIFEST_SIZE / MIB));
}

static bool describe_child(ImageFetch *fetch, Arena *arena, const Manifest *index, Descriptor *out,
                           Diag *diag) {
    if (++fetch->nested_indexes > IMAGE_MAX_NESTED_INDEXES)
        return diag_fail(diag, NO_SPAN, "it is nested deeper than the limit of %d",
                         IMAGE_MAX_NESTED_INDEXES);
    return manifest_default_platform(arena, index, out, diag);
}

static void on_manifest(void *data, const RegistryReply *reply, Arena *scratch) {
    ImageFetch *fetch = data;
    FetchedImage *out = fetch->out;
    const Repository *repository = &fetch->request->repository;
    bool is_child = value_exists(out->index);
    Manifest manifest;
    Descriptor next;
    if (!image_fetch_require_manifest(fetch, reply, fetch->arena, &manifest)) {
        if (is_child)
            out->outcome = REGISTRY_FAILED; // even after a 404, since the image exists
    } else if (manifest.is_index) {
        if (!is_child)
            out->index = manifest.document;
        if (describe_child(fetch, scratch, &manifest, &next, &out->diag))
            image_queue_add_described(&fetch->queue, repository, REGISTRY_MANIFEST, &next,
                                      on_manifest, fetch);
        else
            fail_in(fetch, "index");
    } else {
        out->manifest = manifest.document;
        if (describe_config(scratch, &manifest, &next, &out->diag))
            image_queue_add_described(&fetch->queue, repository, REGISTRY_BLOB, &next, on_config,
                                      fetch);
        else
            fail_in(fetch, "config");
    }
}

void image_metadata_begin(ImageFetch *fetch) {
    image_fetch_own_manifest(fetch, REGISTRY_MANIFEST, on_manifest);
}
