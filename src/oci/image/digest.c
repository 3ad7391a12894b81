// oci/image/digest.c: the digest that a tag stands for.
#include "data/scalar/image_reference.h"
#include "oci/image/fetch.h"

static void set_digest(ImageFetch *fetch, Str digest) {
    if (fetch->out->digest.len == 0)
        fetch->out->digest = str_copy(fetch->arena, digest);
}

static void on_manifest(void *data, const RegistryReply *reply, Arena *scratch) {
    ImageFetch *fetch = data;
    Manifest manifest;
    if (image_fetch_require_manifest(fetch, reply, scratch, &manifest))
        set_digest(fetch, reply->digest);
}

static bool lacks_head(int status) {
    return status == 400 || status == 405 || status == 406 || status == 501;
}

// Container runtimes also take the registry's word here, and then pull by that digest.
static void on_head(void *data, const RegistryReply *reply, Arena *scratch) {
    (void)scratch;
    ImageFetch *fetch = data;
    if (!lacks_head(reply->status) && !image_fetch_require(fetch, reply))
        return;
    if (reply->outcome == REGISTRY_OK && manifest_is_media_type(reply->media_type) &&
        str_has_prefix(reply->digest, STR("sha256:")) && image_reference_is_digest(reply->digest))
        set_digest(fetch, reply->digest);
    else
        image_fetch_own_manifest(fetch, REGISTRY_MANIFEST, on_manifest);
}

// Docker Hub's rate limit counts a GET, but not a HEAD.
void image_digest_begin(ImageFetch *fetch) {
    if (fetch->request->hashes_manifest)
        image_fetch_own_manifest(fetch, REGISTRY_MANIFEST, on_manifest);
    else
        image_fetch_own_manifest(fetch, REGISTRY_MANIFEST_HEAD, on_head);
}
