#include "cli/flags/images.h"

#include "facts/images/client.h"

const Flag online_flags[] = {
    {"online", 0, NULL, "Ask registries about the images that no Context has"},
    {NULL},
};

// A broken config of Docker's must stop no command whose policies ask no registry.
bool image_flags_open(const Args *args, ImageResolverOptions options, ImageResolver **out,
                      Diag *diag) {
    Str own_namespace = options.settings.own_namespace;
    if (!registry_flags_read(args, &options.settings, diag))
        return false;
    options.settings.own_namespace = own_namespace;
    Diag problem = {0};
    Buf text = buf_in(args->arena);
    if (!registry_flags_add_docker_config(args, &options.settings, &problem))
        diag_render_brief(&text, &problem);
    options.settings_error = buf_str(&text);
    return image_resolver_open(args->arena, &options, out, diag);
}

bool image_flags_open_for_session(const Args *args, const KubeSession *session, ImageResolver **out,
                                  Diag *diag) {
    ImageResolverOptions options = {IMAGES_FOR_COMMAND, .cluster = kube_session_config(session)};
    return image_flags_open(args, options, out, diag);
}

bool online_flags_open(const Args *args, PreviewRegistries *out, Diag *diag) {
    *out = (PreviewRegistries){0};
    if (!args_has(args, "online"))
        return true;
    ImageResolverOptions options = {IMAGES_FOR_COMMAND};
    ImageResolver *resolver;
    if (!registry_flags_read(args, &options.settings, diag) ||
        !registry_flags_add_docker_config(args, &options.settings, diag) ||
        !image_resolver_open(args->arena, &options, &resolver, diag))
        return false;
    *out = image_resolver_for_previews(resolver);
    return true;
}
