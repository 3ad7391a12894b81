#include "webhook/status/health.h"

#include "base/utf8.h"

static const WebhookHealthCheck *find_check(const WebhookHealthCheck *checks, size_t count,
                                            Str name) {
    for (size_t i = 0; i < count; i++)
        if (str_is(name, checks[i].name))
            return &checks[i];
    return NULL;
}

static bool is_excluded(Str query, const char *name) {
    for (Str value; webhook_query_next(&query, "exclude", &value);)
        if (str_is(value, name))
            return true;
    return false;
}

static void warn_of_unknown(Str query, const WebhookHealthCheck *checks, size_t count, Buf *out) {
    bool any = false;
    for (Str name; webhook_query_next(&query, "exclude", &name);) {
        if (find_check(checks, count, name))
            continue;
        buf_add_cstr(out,
                     any ? "," : "warn: some health checks cannot be excluded: no matches for ");
        utf8_add_quoted(out, name);
        any = true;
    }
    buf_add_cstr(out, any ? "\n" : "");
}

static int answer_one(const WebhookHealthCheck *check, Buf *out) {
    if (!check) {
        buf_add_cstr(out, "there is no such health check\n");
        return 404;
    }
    if (check->problem) {
        buf_printf(out, "internal server error: %s\n", check->problem);
        return 500;
    }
    buf_add_cstr(out, "ok");
    return 200;
}

int webhook_health_answer(const WebhookRoute *route, const WebhookHealthCheck *checks, size_t count,
                          Buf *out) {
    if (route->detail.len > 0)
        return answer_one(find_check(checks, count, route->detail), out);
    size_t start = out->len;
    bool healthy = true;
    for (const WebhookHealthCheck *check = checks; check < checks + count; check++) {
        if (is_excluded(route->query, check->name)) {
            buf_printf(out, "[+]%s excluded: ok\n", check->name);
        } else if (check->problem) {
            buf_printf(out, "[-]%s failed: reason withheld\n", check->name);
            healthy = false;
        } else {
            buf_printf(out, "[+]%s ok\n", check->name);
        }
        buf_add(out, check->notes);
    }
    Str query = route->query, ignored;
    if (healthy && !webhook_query_next(&query, "verbose", &ignored)) {
        out->len = start;
        buf_add_cstr(out, "ok");
        return 200;
    }
    warn_of_unknown(route->query, checks, count, out);
    buf_printf(out, "%s check %s\n", webhook_route_name(route->kind),
               healthy ? "passed" : "failed");
    return healthy ? 200 : 500;
}
