#include "source/image_settings.h"

#include "base/printable.h"

static StrVec union_of(Arena *arena, const StrVec *first, const StrVec *second) {
    StrVec all = {0};
    for (size_t i = 0; i < first->len; i++)
        str_vec_add_unique(arena, &all, first->items[i]);
    for (size_t i = 0; i < second->len; i++)
        str_vec_add_unique(arena, &all, second->items[i]);
    return all;
}

bool image_settings_of_installation(Arena *arena, const ImageSettings *flags,
                                    const UsherConfig *config, ImageSettings *out) {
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
