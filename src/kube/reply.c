#include "kube/reply.h"

#include "base/utf8.h"
#include "data/json.h"
#include "kube/reply_check.h"
#include "net/http.h"

#define MAX_QUOTED 800
#define CHECK_THE_PATH "check the API server's address, and any proxy in front of it"

bool kube_status_is_expired(Value status) {
    return value_equal(value_field(status, "code"), value_int(410)) ||
           str_contains(value_text(status, "message"), STR("Too large resource version"));
}

// The API server answers with a Status inside its built-in groups, and elsewhere with Go's plain
// text, with no body, or in old releases with a list of its paths. A proxy's page can have the
// same text, but it has no Audit-Id.
bool kube_is_not_served(const KubeReply *reply) {
    if (reply->status != 404)
        return false;
    if (str_is(reply->reason, "NotFound"))
        return value_text(reply->json, "details.name").len == 0;
    Str text = str_trim(reply->body);
    return reply->has_audit_id && (text.len == 0 || str_is(text, "404 page not found") ||
                                   value_field(reply->json, "paths").kind == VALUE_LIST);
}

// Takes a quoted string from *rest, which begins just after the opening quote.
static Str take_quoted(Arena *arena, Str *rest) {
    Buf text = buf_in(arena);
    size_t at = 0;
    for (; at < rest->len && rest->ptr[at] != '"'; at++) {
        if (rest->ptr[at] == '\\' && at + 1 < rest->len)
            at++;
        buf_add_char(&text, rest->ptr[at]);
    }
    *rest = str_skip(*rest, at + 1);
    return buf_str(&text);
}

// A Warning header is `299 - "text"`, perhaps followed by a quoted date. A proxy may join several
// with commas.
static void read_warnings(Arena *arena, Str rest, StrVec *out) {
    for (Str lead; str_cut(rest, '"', &lead, &rest);) {
        Str text = take_quoted(arena, &rest);
        bool is_date = str_trim(lead).len == 0;
        if (!is_date && text.len && !VEC_PUSH(arena, out, text))
            return;
    }
}

void kube_reply_read_fields(Arena *arena, Str fields, KubeReply *reply) {
    for (Str line; str_next_part(&fields, '\n', &line);) {
        Str name, value;
        str_cut(line, ':', &name, &value);
        value = str_trim(value);
        if (str_eq_nocase(name, STR("Content-Type")))
            reply->content_type = str_copy(arena, value);
        else if (str_eq_nocase(name, STR("ETag")))
            reply->etag = str_copy(arena, value);
        else if (str_eq_nocase(name, STR("Audit-Id")))
            reply->has_audit_id = true;
        else if (str_eq_nocase(name, STR("Warning")))
            read_warnings(arena, value, &reply->warnings);
    }
}

static void describe_refusal(Arena *arena, Str what, KubeReply *reply) {
    bool is_status = str_is(value_text(reply->json, "kind"), "Status");
    reply->reason = is_status ? value_text(reply->json, "reason") : STR("");
    reply->message = is_status ? value_text(reply->json, "message") : str_trim(reply->body);
    Buf shown = buf_in(arena);
    const char *name = http_reason(reply->status);
    if (reply->message.len && !str_is(reply->message, name)) {
        buf_add_cstr(&shown, ": ");
        utf8_add_printable(&shown, str_slice(reply->message, 0, MAX_QUOTED));
    }
    reply->not_found = reply->status == 404 && str_is(reply->reason, "NotFound") &&
                       kube_not_found_applies(arena, what, reply->json);
    if (reply->status == 404 && !is_status && !reply->has_audit_id)
        diag_set_fix(&reply->error, CHECK_THE_PATH);
    diag_set(&reply->error, NO_SPAN, "%.*s: %d %s%s", STR_ARG(what), reply->status, name,
             buf_cstr(&shown));
}

void kube_reply_interpret(Arena *arena, Str what, bool needs_json, KubeReply *reply) {
    bool says_json = str_contains(reply->content_type, STR("json"));
    Diag why_not = {0};
    if (reply->body.len && (needs_json || says_json) &&
        !json_parse_text(arena, reply->body, &reply->json, &why_not))
        reply->json = NO_VALUE;
    bool fits = !needs_json || kube_check_success(arena, what, reply->json, &why_not);

    if (arena->exhausted) {
        reply->status = 0;
        diag_set(&reply->error, NO_SPAN, "%.*s: the reply needs more than %zu MiB of memory",
                 STR_ARG(what), arena->limit / MIB);
    } else if (reply->status / 100 != 2) {
        describe_refusal(arena, what, reply);
    } else if (needs_json && !value_exists(reply->json)) {
        diag_set_fix(&reply->error, "check that the address is that of a Kubernetes API server");
        diag_set(&reply->error, NO_SPAN, "%.*s: the reply is not JSON", STR_ARG(what));
    } else if (!fits) {
        reply->json = NO_VALUE;
        reply->error = why_not;
        diag_set_fix(&reply->error, CHECK_THE_PATH);
    } else {
        reply->ok = true;
    }
}
