// oci/image/digest.c: the digest that a tag stands for.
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

// A URL in storage may be signed for GET alone. After a redirect, a 404 may need its body to show
// that it is a registry's.
static bool may_need_get(const RegistryReply *reply) {
    int status = reply->status;
    return reply->outcome == REGISTRY_FAILED &&
           (status == 400 || (status >= 403 && status <= 406) || status == 501);
}

// The reply has a digest only if the tag is unchanged since its manifest was hashed.
static void on_head(void *data, const RegistryReply *reply, Arena *scratch) {
    (void)scratch;
    ImageFetch *fetch = data;
    if (!may_need_get(reply) && !image_fetch_require(fetch, reply))
        return;
    if (reply->outcome == REGISTRY_OK && manifest_is_media_type(reply->media_type) &&
        reply->digest.len)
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
