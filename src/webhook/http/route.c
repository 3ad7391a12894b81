#include "webhook/http/route.h"

static const Str names[ROUTE_KINDS] = {
    [ROUTE_MUTATE] = STR_INIT("mutate"),   [ROUTE_VALIDATE] = STR_INIT("validate"),
    [ROUTE_HEALTHZ] = STR_INIT("healthz"), [ROUTE_LIVEZ] = STR_INIT("livez"),
    [ROUTE_READYZ] = STR_INIT("readyz"),   [ROUTE_METRICS] = STR_INIT("metrics"),
    [ROUTE_UNKNOWN] = STR_INIT("unknown"),
};

const char *webhook_route_name(WebhookRouteKind kind) {
    return names[kind].ptr;
}

static bool matches(WebhookRouteKind kind, Str path, Str *detail) {
    if (!str_take_prefix(&path, STR("/")) || !str_take_prefix(&path, names[kind]))
        return false;
    if (path.len == 0 || (webhook_route_is_review(kind) && path.ptr[0] == '-'))
        return true;
    if (kind == ROUTE_METRICS || path.ptr[0] != '/')
        return false;
    *detail = str_skip(path, 1);
    return true;
}

WebhookRoute webhook_route_parse(Str target) {
    WebhookRoute route = {.kind = ROUTE_MUTATE};
    str_cut(target, '?', &route.path, &route.query);
    // A proxy may send the whole URL.
    if (str_take_prefix(&route.path, STR("https://")))
        route.path = str_skip(route.path, str_find_char(route.path, '/'));
    while (route.kind < ROUTE_UNKNOWN && !matches(route.kind, route.path, &route.detail))
        route.kind++;
    return route;
}
