#include "cli/verify/image.h"

#include "cli/flags/registry.h"
#include "data/scalar/image_reference.h"
#include "host/environment.h"

// clang-format off
const Flag verify_location_flags[] = {
    {"signature-repository", 0, "REPOSITORY", "Where the signatures are, if not beside the image "
                                              "(default: COSIGN_REPOSITORY)"},
    {"attachment-tag-prefix", 0, "TEXT", "The prefix of cosign's legacy tags"},
    {NULL},
};
// clang-format on

static bool repository_of(Arena *arena, const ImageReference *reference,
                          const ImageSettings *settings, Repository *out, Diag *diag) {
    *out = (Repository){reference->registry, image_reference_repository(arena, reference)};
    return credentials_match(arena, &settings->credentials, out->registry, out->path,
                             &out->credentials) ||
           diag_no_memory(diag);
}

static bool read_signature_repository(const Args *args, const ImageSettings *settings,
                                      ImageFetchRequest *inout, Diag *diag) {
    bool has_flag = args_has(args, "signature-repository");
    Str text = has_flag             ? args_text(args, "signature-repository", "")
               : inout->is_notation ? STR("")
                                    : environment_get("COSIGN_REPOSITORY");
    ImageReference reference;
    inout->signature_repository = inout->repository;
    if (text.len == 0)
        return true;
    if (!image_reference_parse(text, &reference) || reference.digest.len ||
        str_has_suffix(text, str_concat(args->arena, STR(":"), reference.tag)))
        return diag_fail(diag, NO_SPAN, "%s must be like REGISTRY/PATH, with no tag, not '%.*s'",
                         has_flag ? "--signature-repository" : "COSIGN_REPOSITORY", STR_ARG(text));
    return repository_of(args->arena, &reference, settings, &inout->signature_repository, diag);
}

static bool read_request(const Args *args, const ImageSettings *settings, ImageFetchRequest *inout,
                         Diag *diag) {
    Str text = args_text(args, "image", "");
    ImageReference reference;
    if (!image_reference_parse(text, &reference)) {
        diag_set_fix(diag, "write it as in a pod: REGISTRY/PATH:TAG or REGISTRY/PATH@sha256:HEX, "
                           "with the path in lower case");
        return diag_fail(diag, NO_SPAN, "--image: '%.*s' is not an image reference", STR_ARG(text));
    }
    inout->name = reference.digest.len ? reference.digest : reference.tag;
    inout->tag_prefix = args_text(args, "attachment-tag-prefix", "");
    if (!image_reference_parse(str_format(args->arena, "a:%.*sa", STR_ARG(inout->tag_prefix)),
                               &(ImageReference){0}) ||
        str_contains(inout->tag_prefix, STR("/")))
        return diag_fail(diag, NO_SPAN, "--attachment-tag-prefix: no tag can begin with '%.*s'",
                         STR_ARG(inout->tag_prefix));
    return repository_of(args->arena, &reference, settings, &inout->repository, diag) &&
           read_signature_repository(args, settings, inout, diag);
}

static void on_done(void *data) {
    *(bool *)data = true;
}

static bool fetch(uv_loop_t *loop, RegistryClient *client, const ImageFetchRequest *request,
                  Arena *arena, FetchedImage *out, Diag *diag) {
    bool is_done = false;
    if (!image_fetch(client, request, arena, out, on_done, &is_done))
        return diag_no_memory(diag);
    while (!is_done)
        uv_run(loop, UV_RUN_ONCE);
    if (out->outcome != REGISTRY_OK)
        *diag = out->diag;
    return out->outcome == REGISTRY_OK;
}

static bool resolve_and_fetch(const Args *args, uv_loop_t *loop, RegistryClient *client,
                              ImageFetchRequest *request, FetchedImage *out, Diag *diag) {
    if (!image_reference_is_digest(request->name)) {
        request->type = IMAGE_DIGEST;
        request->hashes_manifest = true;
        if (!fetch(loop, client, request, args->arena, out, diag))
            return false;
        request->name = out->digest;
        request->is_known_to_exist = true;
    }
    request->type = args_has(args, "type") ? IMAGE_ATTESTATIONS : IMAGE_SIGNATURES;
    request->artifact_type = args_text(args, "type", "");
    return fetch(loop, client, request, args->arena, out, diag);
}

bool verify_image_fetch(const Args *args, bool is_notation, Str *repository, FetchedImage *out,
                        Diag *diag) {
    ImageSettings settings;
    ImageFetchRequest request = {.is_notation = is_notation};
    if (!registry_flags_read_access(args, &settings, diag) ||
        !registry_flags_add_docker_config(args, &settings, diag) ||
        !read_request(args, &settings, &request, diag))
        return false;
    *repository = str_format(args->arena, "%.*s/%.*s", STR_ARG(request.repository.registry),
                             STR_ARG(request.repository.path));
    uv_loop_t loop;
    int error = uv_loop_init(&loop);
    if (error)
        return diag_fail(diag, NO_SPAN, "cannot start an event loop: %s", uv_strerror(error));
    RegistryClient *client = NULL;
    bool ok = registry_client_open(&loop, &settings.registry, &client, diag) &&
              resolve_and_fetch(args, &loop, client, &request, out, diag);
    registry_client_close(client);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    return ok;
}
