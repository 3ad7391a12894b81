#include "probe/target.h"

#include "base/suggest.h"

#define LOOPBACK "127.0.0.1"
#define DEFAULT_PATH "/healthz"

static const HealthComponent components[] = {
    {"kube-apiserver", 6443, 8080, "/readyz", "apiserver.crt"},
    {"kube-scheduler", 10259, 10251, "/healthz", "kube-scheduler.crt"},
    {"kube-controller-manager", 10257, 10252, "/healthz", "kube-controller-manager.crt"},
};

static const HealthComponent *component_at(uint16_t port) {
    for (const HealthComponent *it = components; it < components + COUNT_OF(components); it++)
        // Too many other servers listen on 8080 to assume that it is an API server.
        if (port == it->port || (port == it->retired_port && port != 8080))
            return it;
    return NULL;
}

static size_t find_any(Str text, const char *characters) {
    size_t at = text.len;
    for (; *characters; characters++)
        at = size_min(at, str_find_char(text, *characters));
    return at;
}

// `rest` is what follows the component's name.
static Str expand(Arena *arena, const HealthComponent *component, Str rest) {
    size_t end = find_any(rest, "/?");
    Str address = str_slice(rest, 0, end), path = str_skip(rest, end);
    if (!str_take_prefix(&address, STR("@")))
        address = str_concat(arena, STR(LOOPBACK), address);
    if (!str_contains(address, STR(":")) || str_has_suffix(address, STR("]")))
        address = str_format(arena, "%.*s:%u", STR_ARG(address), component->port);
    return str_format(arena, "https://%.*s%s%.*s", STR_ARG(address),
                      str_has_prefix(path, STR("/")) ? "" : component->path, STR_ARG(path));
}

static bool read_shorthand(Arena *arena, HealthTarget *out, Str *url, Diag *diag) {
    size_t end = find_any(out->given, "@:/?");
    Suggestion nearest = {.wrong = str_slice(out->given, 0, end)};
    for (const HealthComponent *it = components; it < components + COUNT_OF(components); it++) {
        if (str_is(nearest.wrong, it->name)) {
            out->component = it;
            out->is_shorthand = true;
            *url = expand(arena, it, str_skip(out->given, end));
            return true;
        }
        suggest_offer(&nearest, str_from(it->name));
    }
    // A single word is far more likely to be a misspelt component than a host that listens on 443.
    if (find_any(out->given, ".:/") < out->given.len)
        return true;
    if (!suggest_as_fix(&nearest, diag))
        diag_set_fix(diag, "give https://HOST:PORT/PATH, kube-apiserver, kube-scheduler or "
                           "kube-controller-manager");
    return diag_fail(diag, NO_SPAN, "'%.*s' is neither a URL nor a component",
                     STR_ARG(nearest.wrong));
}

static bool has_parameter(Str query, const char *name) {
    for (Str pair, key, value; str_next_part(&query, '&', &pair);) {
        str_cut(pair, '=', &key, &value);
        if (str_is(key, name))
            return true;
    }
    return false;
}

static Str complete_path(Arena *arena, const HealthTarget *target) {
    Str path, query;
    str_cut(target->url.path, '?', &path, &query);
    if (path.len == 0)
        path = str_from(target->component ? target->component->path : DEFAULT_PATH);
    bool lists_checks = str_has_suffix(path, STR("/healthz")) ||
                        str_has_suffix(path, STR("/livez")) || str_has_suffix(path, STR("/readyz"));
    if (lists_checks && !has_parameter(query, "verbose"))
        query = str_concat(arena, query, query.len ? STR("&verbose") : STR("verbose"));
    return query.len ? str_format(arena, "%.*s?%.*s", STR_ARG(path), STR_ARG(query)) : path;
}

bool health_target_parse(Arena *arena, Str text, HealthTarget *out, Diag *diag) {
    *out = (HealthTarget){.given = text};
    if (!str_contains(text, STR("://")) && !read_shorthand(arena, out, &text, diag))
        return false;
    if (!url_parse(arena, text, "https", &out->url, diag))
        return false;
    if (!str_has_prefix(out->url.scheme, STR("http")))
        return diag_fail(diag, NO_SPAN, "the URL must start with https://");
    if (out->url.user.len || out->url.password.len) {
        diag_set_fix(diag, "use --cert and --key; a component's host is written as in "
                           "kube-scheduler@10.0.0.5");
        return diag_fail(diag, NO_SPAN, "the URL holds a user or a password, and none is sent");
    }
    if (!out->component)
        out->component = component_at(out->url.port);
    out->url.path = complete_path(arena, out);
    return !arena->exhausted || diag_no_memory(diag);
}

Str health_target_url(Arena *arena, const HealthTarget *target) {
    return str_concat(arena, url_origin(arena, &target->url), target->url.path);
}

Str health_target_path(const HealthTarget *target) {
    return str_slice(target->url.path, 0, str_find_char(target->url.path, '?'));
}

Str health_target_moved(Arena *arena, const HealthTarget *target, uint16_t port, Str path) {
    Url url = {STR("https"), .host = target->url.host, .port = port};
    return str_concat(arena, url_origin(arena, &url), path);
}
