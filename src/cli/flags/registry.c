#include "cli/flags/registry.h"

#include "host/environment.h"
#include "host/files.h"

#include <errno.h>

// clang-format off
const Flag registry_flags[] = {
    {"plain-http", 0, "HOST[:PORT]", "A registry that has no TLS", .repeats = true},
    {"registry-ca", 0, "FILE", "Certificates to trust for registries, besides the system's"},
    {"trusted-root", 0, "FILE", "Sigstore's trusted_root.json (default: that of the public "
                                "instance, which is built in)"},
    {NULL},
};

const Flag registry_config_flags[] = {
    {"registry-config", 0, "FILE", "Credentials for registries, in Docker's format (default: "
                                   "Docker's config.json)"},
    {NULL},
};

const Flag registry_secret_flags[] = {
    {"registry-secret", 0, "NAME", "A pull Secret in usher's namespace, for reading images and "
                                   "their signatures", .repeats = true},
    {"pod-pull-secrets", 0, NULL, "Also use each pod's own imagePullSecrets, which takes the "
                                  "permission to read every Secret"},
    {NULL},
};
// clang-format on

static bool read_source(Arena *arena, Str path, Source *out, Diag *diag) {
    out->name = file_display_name(path);
    return file_read(arena, path, &out->text, diag);
}

static bool add_credentials(Arena *arena, Str path, RegistryCredentialVec *out, Diag *diag) {
    Source *config = ARENA_NEW(arena, Source, 1);
    if (!config)
        return diag_no_memory(diag);
    return read_source(arena, path, config, diag) &&
           credentials_read_config(arena, config, out, diag);
}

static bool read_plain_http(const Args *args, StrVec *out, Diag *diag) {
    *out = args_all(args, "plain-http");
    for (size_t i = 0; i < out->len; i++)
        if (!image_settings_check_host(out->items[i], diag))
            return diag_fail(diag, NO_SPAN, "--plain-http: %s", diag->message);
    return true;
}

static bool read_ca(const Args *args, Pem *out, Diag *diag) {
    return !args_has(args, "registry-ca") ||
           (read_source(args->arena, args_text(args, "registry-ca", ""), out, diag) &&
            image_settings_check_ca(out, diag));
}

static bool read_trusted_root(const Args *args, Str *out, Diag *diag) {
    if (!args_has(args, "trusted-root"))
        return true;
    Source root = {0};
    if (!read_source(args->arena, args_text(args, "trusted-root", ""), &root, diag))
        return false;
    *out = root.text;
    return image_settings_check_trusted_root(&root, diag);
}

bool registry_flags_read_access(const Args *args, ImageSettings *out, Diag *diag) {
    *out = (ImageSettings){.registry = {.proxy = proxy_settings_from_environment()},
                           .pull_secrets = args_all(args, "registry-secret"),
                           .uses_pod_pull_secrets = args_has(args, "pod-pull-secrets")};
    return read_plain_http(args, &out->registry.plain_http, diag) &&
           args_check_names(args, "registry-secret", NAME_DNS_SUBDOMAIN, diag) &&
           read_ca(args, &out->registry.ca, diag) &&
           (!args_has(args, "registry-config") ||
            add_credentials(args->arena, args_text(args, "registry-config", ""), &out->credentials,
                            diag));
}

bool registry_flags_read(const Args *args, ImageSettings *out, Diag *diag) {
    return registry_flags_read_access(args, out, diag) &&
           read_trusted_root(args, &out->trusted_root, diag);
}

// Empty if the environment names no folder.
static Str docker_config_path(Arena *arena) {
    Str folder = environment_get("DOCKER_CONFIG"), home = environment_get("HOME");
    if (folder.len)
        return str_concat(arena, folder, STR("/config.json"));
    return home.len ? str_concat(arena, home, STR("/.docker/config.json")) : STR("");
}

bool registry_flags_add_docker_config(const Args *args, ImageSettings *inout, Diag *diag) {
    Str path = docker_config_path(args->arena);
    struct stat status;
    if (args_has(args, "registry-config") || path.len == 0 ||
        (!file_stat(path, &status) && (errno == ENOENT || errno == ENOTDIR)))
        return true;
    if (add_credentials(args->arena, path, &inout->credentials, diag))
        return true;
    if (!diag->fix[0])
        diag_set_fix(diag, "mend that file, or name another with --registry-config");
    return false;
}
