#include "webhook/http/route.h"

#include "data/scalar/time_text.h"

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

bool webhook_query_next(Str *query, const char *key, Str *value) {
    for (Str pair, name; str_next_part(query, '&', &pair);) {
        str_cut(pair, '=', &name, value);
        if (str_is(name, key))
            return true;
    }
    return false;
}

uint64_t webhook_route_timeout_millis(const WebhookRoute *route) {
    Str query = route->query, text;
    int64_t nanos;
    if (!webhook_query_next(&query, "timeout", &text) || !time_text_parse_duration(text, &nanos) ||
        nanos < NANOS_PER_MILLI)
        return 0;
    return (uint64_t)(nanos / NANOS_PER_MILLI);
}
