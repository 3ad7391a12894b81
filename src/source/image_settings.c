#include "source/image_settings.h"

#include "base/printable.h"

#define MAX_SCRATCH_MEMORY (16 * MIB)

static StrVec union_of(Arena *arena, const StrVec *first, const StrVec *second) {
    StrVec all = {0};
    for (size_t i = 0; i < first->len; i++)
        str_vec_add_unique(arena, &all, first->items[i]);
    for (size_t i = 0; i < second->len; i++)
        str_vec_add_unique(arena, &all, second->items[i]);
    return all;
}

// *out points into both arguments and into `arena`. False if that is full.
static bool combine_settings(Arena *arena, const ImageSettings *flags, const UsherConfig *config,
                             ImageSettings *out) {
    const RegistryConfig *installed = &config->registries;
    *out = *flags;
    out->own_namespace = config->namespace_name;
    out->registry.plain_http = union_of(arena, &flags->registry.plain_http, &installed->plain_http);
    out->pull_secrets = union_of(arena, &flags->pull_secrets, &installed->secrets);
    out->uses_pod_pull_secrets |= installed->uses_pod_pull_secrets;
    if (installed->ca.len)
        out->registry.ca = (Pem){STR("the CAs for registries"),
                                 str_format(arena, "%.*s\n%.*s", STR_ARG(installed->ca),
                                            STR_ARG(flags->registry.ca.text))};
    if (flags->trusted_root.len == 0)
        out->trusted_root = installed->trusted_root;
    return !arena->exhausted;
}

static bool add_access(Arena *arena, Str namespace_name, Str name, PolicyAccessVec *out) {
    return VEC_PUSH(arena, out,
                    (PolicyAccess){.role = ACCESS_LOOKUP,
                                   .verbs = VERB_GET,
                                   .gvk = {STR(""), STR("v1"), STR("Secret")},
                                   .namespace_name = namespace_name,
                                   .name = name});
}

bool pull_secret_accesses_add_named(Arena *arena, const PolicyNeeds *needs, Str own_namespace,
                                    PolicyAccessVec *out) {
    for (size_t i = 0; i < needs->pull_secrets.len; i++) {
        PullSecretRef secret = needs->pull_secrets.items[i];
        // An access with no name would be to every Secret of the namespace.
        if (secret.name.len &&
            !add_access(arena, secret.namespace_name.len ? secret.namespace_name : own_namespace,
                        secret.name, out))
            return false;
    }
    return true;
}

bool pull_secret_accesses_add(Arena *arena, const PolicyNeeds *needs, const UsherConfig *config,
                              PolicyAccessVec *out) {
    const RegistryConfig *registries = &config->registries;
    if (needs->images.len == 0)
        return true;
    for (size_t i = 0; i < registries->secrets.len; i++)
        if (!add_access(arena, config->namespace_name, registries->secrets.items[i], out))
            return false;
    return (!registries->uses_pod_pull_secrets || add_access(arena, STR(""), STR(""), out)) &&
           pull_secret_accesses_add_named(arena, needs, config->namespace_name, out);
}

bool image_resolver_use_installation(ImageResolver *resolver, const UsherConfig *config,
                                     Diag *diag) {
    if (!resolver)
        return true;
    Arena scratch = arena_make(MAX_SCRATCH_MEMORY);
    ImageSettings settings;
    const ImageSettings *flags = &image_resolver_options(resolver)->settings;
    bool is_set = combine_settings(&scratch, flags, config, &settings) &&
                  image_resolver_set_settings(resolver, &settings);
    arena_free(&scratch);
    return is_set || diag_no_memory(diag);
}
