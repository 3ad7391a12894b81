#include "facts/images/query.h"

#include <stdlib.h>

#define MAX_SETTINGS_MEMORY (16 * MIB)

// Others choose the parts, so each has its length in front: no separator is safe.
static void add_part(Buf *text, Str part) {
    buf_add(text, (Str){(const char *)&part.len, sizeof part.len});
    buf_add(text, part);
}

static void add_parts(Buf *text, const Str *parts, size_t count) {
    buf_add(text, (Str){(const char *)&count, sizeof count});
    for (size_t i = 0; i < count; i++)
        add_part(text, parts[i]);
}

// ---- Settings ----

static StrVec copy_all(Arena *arena, const StrVec *texts) {
    StrVec copy = {0};
    for (size_t i = 0; i < texts->len; i++)
        (void)VEC_PUSH(arena, &copy, str_copy(arena, texts->items[i]));
    return copy;
}

static bool hash_settings(const ImageSettings *settings, Sha256 *out) {
    Buf text = {0};
    add_parts(&text, settings->registry.plain_http.items, settings->registry.plain_http.len);
    add_parts(&text, settings->pull_secrets.items, settings->pull_secrets.len);
    Str parts[] = {settings->registry.ca.text, settings->own_namespace, settings->trusted_root};
    add_parts(&text, parts, COUNT_OF(parts));
    buf_add_char(&text, (char)settings->uses_pod_pull_secrets);
    *out = sha256_of(buf_str(&text));
    bool is_whole = !text.failed;
    buf_free(&text);
    return is_whole;
}

SharedImageSettings *shared_image_settings_new(const ImageSettings *settings) {
    SharedImageSettings *shared = malloc(sizeof *shared);
    if (!shared)
        return NULL;
    *shared = (SharedImageSettings){1, arena_make(MAX_SETTINGS_MEMORY), *settings};
    Arena *arena = &shared->arena;
    ImageSettings *copy = &shared->settings;
    copy->registry.plain_http = copy_all(arena, &settings->registry.plain_http);
    copy->registry.ca = (Pem){str_copy(arena, settings->registry.ca.name),
                              str_copy(arena, settings->registry.ca.text)};
    copy->pull_secrets = copy_all(arena, &settings->pull_secrets);
    copy->own_namespace = str_copy(arena, settings->own_namespace);
    copy->trusted_root = str_copy(arena, settings->trusted_root);
    if (!arena->exhausted && hash_settings(copy, &shared->digest))
        return shared;
    shared_image_settings_release(shared);
    return NULL;
}

SharedImageSettings *shared_image_settings_retain(SharedImageSettings *shared) {
    atomic_fetch_add(&shared->references, 1);
    return shared;
}

void shared_image_settings_release(SharedImageSettings *shared) {
    if (!shared || atomic_fetch_sub(&shared->references, 1) > 1)
        return;
    arena_free(&shared->arena);
    free(shared);
}

// ---- Keys ----

static Sha256 hash_pair(Sha256 first, Sha256 second) {
    Sha256 pair[] = {first, second};
    return sha256_of((Str){(const char *)pair, sizeof pair});
}

// The origin counts too, because a failure names it, and so would show one tenant another's Secret.
static void add_repository(Buf *text, const Repository *repository) {
    add_parts(text, (Str[]){repository->registry, repository->path}, 2);
    for (size_t i = 0; i < repository->credentials.len; i++) {
        const RegistryCredential *credential = &repository->credentials.items[i];
        Str parts[] = {credential->username,       credential->password, credential->identity_token,
                       credential->registry_token, credential->helper,   credential->origin};
        add_parts(text, parts, COUNT_OF(parts));
    }
}

bool image_query_seal(Arena *scratch, ImageQuery *query) {
    const ImageFetchRequest *request = &query->request;
    Buf text = buf_in(scratch);
    buf_add(&text, sha256_str(&query->settings->digest));
    add_parts(&text, (Str[]){query->secret.namespace_name, query->secret.name}, 2);
    add_repository(&text, &request->repository);
    query->request_hash = query->repository_hash = sha256_of(buf_str(&text));
    if (text.failed || request->type == IMAGE_DIGEST)
        return !text.failed;

    buf_clear(&text);
    buf_add(&text, sha256_str(&query->repository_hash));
    buf_add_char(&text, (char)request->type);
    buf_add_char(&text, (char)request->is_notation);
    add_parts(&text, (Str[]){request->tag_prefix, request->artifact_type}, 2);
    add_repository(&text, &request->signature_repository);
    query->request_hash = sha256_of(buf_str(&text));
    return !text.failed &&
           (!query->signer || signer_spec_digest(scratch, query->signer, &query->signer_hash));
}

Sha256 image_query_key(const ImageQuery *query) {
    Sha256 key = hash_pair(query->request_hash, sha256_of(query->request.name));
    return query->signer ? hash_pair(key, query->signer_hash) : key;
}

// ---- Queries ----

static void copy_repository(Arena *arena, Repository *repository) {
    RegistryCredentialVec borrowed = repository->credentials;
    *repository =
        (Repository){str_copy(arena, repository->registry), str_copy(arena, repository->path)};
    for (size_t i = 0; i < borrowed.len; i++) {
        RegistryCredential copy = credential_copy(arena, &borrowed.items[i]);
        (void)VEC_PUSH(arena, &repository->credentials, copy);
    }
}

bool image_query_copy(Arena *arena, const ImageQuery *query, ImageQuery *out) {
    *out = *query;
    ImageFetchRequest *request = &out->request;
    Str *parts[] = {&out->secret.namespace_name, &out->secret.name, &request->name,
                    &request->tag_prefix, &request->artifact_type};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        *parts[i] = str_copy(arena, *parts[i]);
    copy_repository(arena, &request->repository);
    copy_repository(arena, &request->signature_repository);
    if (!query->signer)
        return !arena->exhausted;
    SignerSpec *signer = ARENA_NEW(arena, SignerSpec, 1);
    out->signer = signer;
    return signer && signer_spec_copy(arena, query->signer, signer) && !arena->exhausted;
}

ImageQuery image_query_for_tag(const ImageQuery *query) {
    return (ImageQuery){.settings = query->settings,
                        .request = {IMAGE_DIGEST, query->request.repository, query->request.name},
                        .repository_hash = query->repository_hash,
                        .request_hash = query->repository_hash};
}

ImageQuery image_query_for_digest(const ImageQuery *query, Str digest) {
    ImageQuery resolved = *query;
    resolved.request.name = digest;
    resolved.request.is_known_to_exist = true;
    resolved.needs_digest = false;
    return resolved;
}

ImageQuery image_query_for_fetch(const ImageQuery *query) {
    ImageQuery fetched = *query;
    fetched.signer = NULL;
    return fetched;
}

Str image_query_host(const ImageQuery *query) {
    const ImageFetchRequest *request = &query->request;
    bool wants_signatures = request->type >= IMAGE_SIGNATURES && !query->needs_digest;
    return wants_signatures ? request->signature_repository.registry : request->repository.registry;
}
