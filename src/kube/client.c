#include "kube/client.h"

#include "base/number.h"
#include "host/loop.h"
#include "kube/config/credentials.h"

#include <stdlib.h>
#include <sys/queue.h>

#define MAX_RETRIES 10
#define MAX_REPEATS_AFTER_RESET 2
#define PAUSE_AFTER_RESET_MS 100
// Parsed JSON takes a few times as much memory as its text.
#define OWN_ARENA_FACTOR 4

typedef TAILQ_HEAD(KubeCallList, KubeCall) KubeCallList;

struct KubeClient {
    KubeConfig config;
    HttpClient *http;
    KubeCredentials credentials;
    KubeCallList calls;
    ListLink informers;
    const char *(*refuse_write)(void *data);
    void *refuse_data;
    const char *abort_reason;
    uint64_t unreachable_at;
};

struct KubeCall {
    KubeClient *client;
    TAILQ_ENTRY(KubeCall) link;
    KubeDone *done;
    void *data;
    KubeRequest request; // with its strings in `own`, and every default filled in
    Str what;            // the method and the path, for messages
    Arena own;
    Arena *arena; // where the reply is allocated
    uv_timer_t timer;
    uint64_t deadline, sent_at;
    unsigned retries, resets, credentials_serial;
    bool wants_credentials, got_401, streamed, over;

    HttpCall *http;
    Buf fields, body; // on the heap, so that attempts that fail leave nothing in the arena
    int status;
    Str retry_after;
    KubeReply reply;
};

static void on_call_closed(uv_handle_t *timer) {
    KubeCall *call = timer->data;
    buf_free(&call->fields);
    buf_free(&call->body);
    arena_free(&call->own);
    free(call);
}

void kube_cancel(KubeCall *call) {
    if (!call)
        return;
    call->over = true;
    if (call->http)
        http_call_cancel(call->http);
    TAILQ_REMOVE(&call->client->calls, call, link);
    uv_close((uv_handle_t *)&call->timer, on_call_closed);
}

static void finish(KubeCall *call) {
    kube_cancel(call);
    call->done(call->data, &call->reply);
}

static void on_finish_due(uv_timer_t *timer) {
    finish(timer->data);
}

static void fail(KubeCall *call, const char *cause) {
    diag_set(&call->reply.error, NO_SPAN, "%.*s: %s", STR_ARG(call->what), cause);
    finish(call);
}

static void explain_unauthorized(KubeCall *call) {
    const KubeConfig *config = &call->client->config;
    Diag *error = &call->reply.error;
    if (!url_is_https(&config->server))
        diag_set_fix(error, "credentials are sent only to an https server");
    else if (config->context.len == 0)
        diag_set_fix(error, "the pod's token was refused: was its ServiceAccount deleted?");
    else
        diag_set_fix(error, "log in again: the credentials of context '%.*s' were refused",
                     STR_ARG(config->context));
}

static void finish_with_reply(KubeCall *call) {
    KubeReply *reply = &call->reply;
    reply->status = call->status;
    reply->body = str_copy(call->arena, buf_str(&call->body));
    buf_free(&call->body);
    kube_reply_read_fields(call->arena, buf_str(&call->fields), reply);
    kube_reply_interpret(call->arena, call->what, !call->request.raw && !call->request.stream,
                         reply);
    if (reply->status == 401 && !call->request.once)
        explain_unauthorized(call);
    finish(call);
}

static const char *tls_advice(const KubeConfig *config, const HttpFailure *failure) {
    if (failure->diag.fix[0] || failure->kind != HTTP_FAILED_TLS)
        return failure->diag.fix;
    long error = failure->cause.verify_error;
    if (error == X509_V_ERR_HOSTNAME_MISMATCH || error == X509_V_ERR_IP_ADDRESS_MISMATCH)
        return "use a name that the server's certificate covers, or set tls-server-name to one";
    if (!tls_is_unknown_issuer(error))
        return "";
    return config->ca.len ? "the certificate-authority is not this cluster's"
                          : "give the cluster its certificate-authority in the kubeconfig";
}

static void finish_unanswered(KubeCall *call, const HttpFailure *failure) {
    const KubeConfig *config = &call->client->config;
    Str origin = url_origin(&call->own, &config->server);
    Diag *error = &call->reply.error;
    call->reply.broken = failure->kind == HTTP_FAILED_BROKEN;
    call->reply.timed_out = failure->kind == HTTP_FAILED_TIMEOUT;
    if (!call->reply.timed_out && !call->streamed)
        call->client->unreachable_at = uv_now(call->timer.loop);
    diag_set_fix(error, "%s", tls_advice(config, failure));
    if (failure->kind < HTTP_FAILED_TIMEOUT)
        diag_set(error, NO_SPAN, "cannot reach the API server at %.*s: %s", STR_ARG(origin),
                 failure->diag.message);
    else
        diag_set(error, NO_SPAN, "%.*s at %.*s: %s", STR_ARG(call->what), STR_ARG(origin),
                 failure->diag.message);
    finish(call);
}

static void on_attempt_due(uv_timer_t *timer);

static bool retry_in(KubeCall *call, uint64_t pause_ms) {
    if (uv_now(call->timer.loop) + pause_ms >= call->deadline)
        return false;
    uv_timer_start(&call->timer, on_attempt_due, pause_ms, 0);
    return true;
}

static bool retry_reply(KubeCall *call) {
    uint64_t seconds;
    if (call->request.once)
        return false;
    if (call->status == 401) {
        kube_credentials_refused(&call->client->credentials, call->credentials_serial);
        bool is_first = !call->got_401;
        call->got_401 = true;
        return is_first && retry_in(call, 0);
    }
    return (call->status == 429 || call->status >= 500) && call->retries++ < MAX_RETRIES &&
           number_parse_uint(call->retry_after, 10, &seconds) && seconds <= UINT32_MAX &&
           retry_in(call, seconds * 1000);
}

static bool retry_failure(KubeCall *call, const HttpFailure *failure) {
    // The CA may just have been rotated. Any request may be retried here, as it was never sent.
    if (failure->cause.verify_error) {
        KubeCredentials *credentials = &call->client->credentials;
        kube_credentials_reread(credentials);
        return call->credentials_serial != credentials->serial && retry_in(call, 0);
    }
    return failure->kind == HTTP_FAILED_BROKEN && call->request.repeatable && !call->request.once &&
           !call->streamed && call->resets++ < MAX_REPEATS_AFTER_RESET &&
           retry_in(call, PAUSE_AFTER_RESET_MS);
}

static void on_body(void *data, Str piece) {
    KubeCall *call = data;
    const KubeRequest *request = &call->request;
    if (request->stream && call->status / 100 == 2) {
        call->streamed = true;
        if (!request->stream(request->stream_data, piece, &call->reply.error) && !call->over)
            fail(call, call->reply.error.message);
        return;
    }
    if (call->body.len + piece.len > request->reply_limit) {
        Str cause = str_format(&call->own, "the reply is over %zu bytes", request->reply_limit);
        call->reply.too_large = true;
        fail(call, str_chars(cause));
        return;
    }
    buf_add(&call->body, piece);
    if (call->body.failed)
        fail(call, "out of memory");
}

static void on_head(void *data, const HttpHead *head) {
    KubeCall *call = data;
    call->status = head->status;
    call->retry_after = str_copy(&call->own, http_field(head, "Retry-After"));
    buf_add(&call->fields, head->fields);
    on_body(call, STR(""));
}

static void on_end(void *data, const HttpFailure *failure) {
    KubeCall *call = data;
    call->http = NULL;
    call->reply.elapsed_ms = uv_now(call->timer.loop) - call->sent_at;
    if (failure && !retry_failure(call, failure))
        finish_unanswered(call, failure);
    else if (!failure && !retry_reply(call))
        finish_with_reply(call);
}

static void send_attempt(uv_timer_t *timer) {
    static const HttpHandlers handlers = {on_head, on_body, on_end};
    KubeCall *call = timer->data;
    const KubeCredentials *credentials = &call->client->credentials;
    if (call->status == 401 && call->credentials_serial == credentials->serial) {
        finish_with_reply(call); // the credentials have not changed since the 401
        return;
    }
    const KubeClient *client = call->client;
    bool is_guarded = client->refuse_write && strcmp(call->request.method, "GET") != 0;
    const char *refusal = is_guarded ? client->refuse_write(client->refuse_data) : NULL;
    if (refusal) {
        fail(call, refusal);
        return;
    }
    call->credentials_serial = credentials->serial;
    call->sent_at = uv_now(timer->loop);
    if (call->deadline == 0)
        call->deadline = call->sent_at + call->request.timeout_ms;
    call->status = 0;
    buf_clear(&call->fields);
    buf_clear(&call->body);

    HttpRequest request = {
        .method = call->request.method,
        .target = call->request.path,
        .headers = str_concat(&call->own, call->request.headers, buf_str(&credentials->header)),
        .body = call->request.body,
        .timeout_ms = call->deadline > call->sent_at ? call->deadline - call->sent_at : 1,
        .repeatable = call->request.repeatable,
        .expects_quick_reply = call->request.expects_quick_reply && !call->request.once,
        .long_lived = call->request.long_lived};
    if (!call->own.exhausted)
        call->http = http_client_send(call->client->http, &request, &handlers, call);
    if (!call->http)
        fail(call, "out of memory");
}

static void on_credentials_ready(void *data, const Diag *error) {
    KubeClient *client = data;
    KubeCall *call;
    TAILQ_FOREACH(call, &client->calls, link) {
        if (!call->wants_credentials)
            continue;
        call->wants_credentials = false;
        call->deadline = 0; // restart it: an interactive login may have taken minutes
        if (error)
            call->reply.error = *error;
        uv_timer_start(&call->timer, error ? on_finish_due : send_attempt, 0, 0);
    }
}

static void on_attempt_due(uv_timer_t *timer) {
    KubeCall *call = timer->data;
    if (call->client->abort_reason)
        call->request.invalid = call->client->abort_reason;
    if (call->request.invalid) {
        fail(call, call->request.invalid);
        return;
    }
    KubeCredentialsState state =
        kube_credentials_refresh(&call->client->credentials, &call->reply.error);
    call->wants_credentials = state == KUBE_CREDENTIALS_PENDING;
    if (state == KUBE_CREDENTIALS_READY)
        send_attempt(timer);
    else if (state == KUBE_CREDENTIALS_FAILED)
        finish(call);
}

static bool is_path(Str path) {
    for (size_t i = 0; i < path.len; i++) {
        if ((unsigned char)path.ptr[i] <= ' ' || (unsigned char)path.ptr[i] >= 0x7f)
            return false;
    }
    return str_has_prefix(path, STR("/"));
}

static void copy_request(KubeCall *call, const KubeConfig *config) {
    KubeRequest *request = &call->request;
    Arena *own = &call->own;
    request->method = request->method ? str_copy(own, str_from(request->method)).ptr : "GET";
    request->repeatable |= str_is(str_from(request->method), "GET");
    call->what = str_from(request->method);
    if (is_path(request->path)) {
        Str bare = str_slice(request->path, 0, str_find_char(request->path, '?'));
        call->what = str_format(own, "%.*s %.*s", STR_ARG(call->what), STR_ARG(bare));
    } else if (!request->invalid) {
        request->invalid = "the path is not escaped, or does not start with '/'";
    }

    Buf headers = buf_in(own);
    const char *default_accept = request->raw ? "application/json, */*" : "application/json";
    buf_printf(&headers, "Accept: %s\r\n", request->accept ? request->accept : default_accept);
    if (request->body.len)
        buf_printf(&headers, "Content-Type: %s\r\n",
                   request->content_type ? request->content_type : "application/json");
    buf_add(&headers, config->impersonation);
    buf_add(&headers, request->headers);
    request->headers = buf_str(&headers);
    request->path = str_concat(own, config->server.path, request->path);
    request->body = str_copy(own, request->body);
}

KubeCall *kube_send(KubeClient *client, const KubeRequest *request, Arena *arena, KubeDone *done,
                    void *data) {
    KubeCall *call = malloc(sizeof *call);
    if (!call)
        return NULL;
    *call = (KubeCall){.client = client, .done = done, .data = data, .request = *request};
    if (request->timeout_ms == 0)
        call->request.timeout_ms = KUBE_DEFAULT_TIMEOUT_MS;
    if (request->reply_limit == 0)
        call->request.reply_limit = KUBE_DEFAULT_REPLY_LIMIT;
    call->own = arena_make(OWN_ARENA_FACTOR * KUBE_DEFAULT_REPLY_LIMIT);
    call->arena = arena ? arena : &call->own;
    copy_request(call, &client->config);
    TAILQ_INSERT_TAIL(&client->calls, call, link);
    loop_timer_init(kube_client_loop(client), &call->timer, call);
    uv_timer_start(&call->timer, on_attempt_due, request->delay_ms, 0);
    return call;
}

bool kube_client_open(uv_loop_t *loop, const KubeConfig *config, KubeClient **out, Diag *diag) {
    HttpClientOptions options = {
        .server = config->server,
        .proxy = config->proxy,
        .server_name = config->server_name,
        .tls = {.ca = {STR("the cluster's certificate authority"), config->ca},
                .insecure = config->insecure},
        .load_balanced = true};
    HttpClient *http;
    if (!http_client_open(loop, &options, &http, diag))
        return false;
    KubeClient *client = malloc(sizeof *client);
    if (!client) {
        http_client_close(http);
        return diag_no_memory(diag);
    }
    *client = (KubeClient){.config = *config,
                           .http = http,
                           .credentials = {.loop = loop,
                                           .config = &client->config,
                                           .http = http,
                                           .ready = on_credentials_ready,
                                           .data = client}};
    TAILQ_INIT(&client->calls);
    linked_list_init(&client->informers);
    *out = client;
    return true;
}

void kube_client_close(KubeClient *client) {
    // Cancel the newest first, so that no queued call is started only to be cancelled.
    while (!TAILQ_EMPTY(&client->calls))
        kube_cancel(TAILQ_LAST(&client->calls, KubeCallList));
    kube_credentials_free(&client->credentials);
    http_client_close(client->http);
    free(client);
}

void kube_client_guard_writes(KubeClient *client, const char *(*refuse)(void *data), void *data) {
    client->refuse_write = refuse;
    client->refuse_data = data;
}

void kube_client_abort(KubeClient *client, const char *reason) {
    client->abort_reason = reason;
    KubeCall *call;
    TAILQ_FOREACH_REVERSE(call, &client->calls, KubeCallList, link) {
        if (call->http)
            http_call_cancel(call->http);
        call->http = NULL;
        call->wants_credentials = false;
        uv_timer_start(&call->timer, on_attempt_due, 0, 0);
    }
}

ListLink *kube_client_informers(KubeClient *client) {
    return &client->informers;
}

uint64_t kube_client_unreachable_at(const KubeClient *client) {
    return client->unreachable_at;
}

void kube_client_close_idle(KubeClient *client) {
    http_client_close_idle(client->http);
}

uv_loop_t *kube_client_loop(const KubeClient *client) {
    return client->credentials.loop;
}
