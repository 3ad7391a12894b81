#include "oci/transfer.h"

#include "host/clock.h"
#include "host/loop.h"
#include "net/roots.h"

#include <inttypes.h>
#include <stdlib.h>

// The body of an error or a redirect is read up to this size, so that its connection can be kept.
#define MAX_ERROR_BODY (16 * KIB)
// The wait after a 429 without Retry-After. It doubles with each retry.
#define FIRST_BACKOFF_MS 250

struct Transfer {
    TransferRequest request;
    TransferDone *done;
    void *data;
    Arena arena;
    uv_timer_t timer;
    RegistryHost *host; // of `url`; NULL while that has not been accepted
    HostSlot slot;
    HttpCall *call;
    Url url;
    const char *role;
    HttpHead head;
    Buf body;
    unsigned redirects, retries;
    bool has_left_origin;
    Diag diag;
};

static void advance(uv_timer_t *timer);

static uint64_t now_of(const Transfer *transfer) {
    return uv_now(transfer->timer.loop);
}

static void advance_at(Transfer *transfer, uint64_t time) {
    uint64_t now = now_of(transfer);
    uv_timer_start(&transfer->timer, advance, time > now ? time - now : 0, 0);
}

static void leave_host(Transfer *transfer) {
    if (transfer->call)
        http_call_cancel(transfer->call);
    if (transfer->host)
        host_return_slot(transfer->host, &transfer->slot);
    host_release(transfer->host);
    transfer->call = NULL;
    transfer->host = NULL;
}

static void on_closed(uv_handle_t *timer) {
    Transfer *transfer = timer->data;
    arena_free(&transfer->arena);
    free(transfer);
}

void transfer_cancel(Transfer *transfer) {
    if (!transfer)
        return;
    leave_host(transfer);
    host_release(transfer->request.registry);
    uv_close((uv_handle_t *)&transfer->timer, on_closed);
}

// Only hosts are named, because a path or a query may hold a signature.
static Str speaker_of(Transfer *transfer) {
    const RegistryHost *registry = transfer->request.registry;
    Arena *arena = &transfer->arena;
    if (!transfer->role)
        return str_format(arena, "the registry %.*s", STR_ARG(registry->name));
    Str host = url_host_header(arena, &transfer->url);
    return str_format(arena, "the %s %.*s of the registry %.*s", transfer->role, STR_ARG(host),
                      STR_ARG(registry->name));
}

static bool is_from_registry(const Transfer *transfer) {
    return !transfer->has_left_origin &&
           url_same_origin(&transfer->url, &transfer->request.registry->origin);
}

static void finish(Transfer *transfer, const Diag *failure) {
    TransferResult result = {.failure = failure,
                             .head = transfer->head,
                             .body = buf_str(&transfer->body),
                             .url = transfer->url,
                             .speaker = speaker_of(transfer),
                             .is_redirected = transfer->redirects > 0,
                             .is_from_registry = is_from_registry(transfer)};
    transfer_cancel(transfer);
    transfer->done(transfer->data, &result);
}

// Ends the transfer with a sentence whose subject is the current host.
PRINTF_LIKE(2, 3) static void fail(Transfer *transfer, const char *predicate, ...) {
    Buf message = {0};
    buf_add(&message, speaker_of(transfer));
    buf_add_char(&message, ' ');
    va_list args;
    va_start(args, predicate);
    buf_vprintf(&message, predicate, args);
    va_end(args);
    diag_set(&transfer->diag, NO_SPAN, "%s", buf_cstr(&message));
    buf_free(&message);
    finish(transfer, &transfer->diag);
}

static void fail_for_memory(Transfer *transfer) {
    fail(transfer, "could not be read, because the memory limit was reached");
}

static void fail_for_wait(Transfer *transfer, uint64_t wait_ms) {
    fail(transfer,
         "limits requests, and asks for a wait of %" PRIu64
         " s, which is longer than the time left",
         (wait_ms + 999) / 1000);
}

static void fail_for_connection(Transfer *transfer, const HttpFailure *failure) {
    Diag *diag = &transfer->diag;
    const char *cause = failure->diag.message;
    diag_set_fix(diag, "%s", failure->diag.fix);
    if (failure->address_refused && transfer->host != transfer->request.registry) {
        fail(transfer, "is refused: %s, and the registry is not", cause);
    } else if (failure->address_refused) {
        diag_set_fix(diag, "such a registry must be listed with --plain-http");
        fail(transfer, "is refused: %s", cause);
    } else {
        if (failure->cause.not_tls && failure->kind == HTTP_FAILED_TLS && !transfer->role)
            diag_set_fix(diag, "if it has no TLS, add --plain-http %.*s",
                         STR_ARG(transfer->host->name));
        else if (tls_is_unknown_issuer(failure->cause.verify_error))
            diag_set_fix(diag, "%sif it has a private CA, name that with --registry-ca",
                         roots_file() ? "" : "install the package ca-certificates; or ");
        bool is_unreached = failure->kind <= HTTP_FAILED_TLS;
        fail(transfer, "%s: %s", is_unreached ? "cannot be reached" : "did not answer", cause);
    }
}

static void follow_redirect(Transfer *transfer) {
    Str location = http_field(&transfer->head, "Location");
    Url target;
    if (transfer->redirects == TRANSFER_MAX_REDIRECTS) {
        fail(transfer, "redirected again, after %d redirects", TRANSFER_MAX_REDIRECTS);
    } else if (location.len == 0 || location.len > REGISTRY_MAX_URL) {
        fail(transfer, "sent a redirect whose Location is %s",
             location.len ? "too long" : "missing");
    } else if (!url_resolve(&transfer->arena, &transfer->url, location, &target, &transfer->diag)) {
        fail(transfer, "sent a redirect that cannot be followed: %s", transfer->diag.message);
    } else if (transfer->request.body.len && !url_same_origin(&target, &transfer->url)) {
        fail(transfer, "redirected a request that holds a credential to another host");
    } else if (url_is_https(&transfer->url) && !url_is_https(&target)) {
        fail(transfer, "redirected from HTTPS to plain HTTP, which is refused");
    } else {
        leave_host(transfer);
        transfer->redirects++;
        transfer->has_left_origin |= !url_same_origin(&target, &transfer->url);
        transfer->url = target;
        transfer->role = "redirect target";
        advance_at(transfer, 0);
    }
}

// Returns whether the reply asks for a wait.
static bool find_wait(const Transfer *transfer, uint64_t *wait_ms) {
    int status = transfer->head.status;
    if (status != 429 && status != 503)
        return false;
    // The server's own clock is the one that its date refers to.
    int64_t now = 0;
    if (!registry_parse_date(http_field(&transfer->head, "Date"), &now))
        now = clock_unix_seconds();
    uint64_t seconds = 0;
    bool is_stated =
        registry_parse_retry_after(http_field(&transfer->head, "Retry-After"), now, &seconds);
    *wait_ms = is_stated ? (seconds < UINT32_MAX ? seconds : UINT32_MAX) * 1000
                         : (uint64_t)FIRST_BACKOFF_MS << transfer->retries;
    return is_stated || status == 429;
}

static void back_off(Transfer *transfer, uint64_t wait_ms) {
    uint64_t now = now_of(transfer), longest = (uint64_t)TRANSFER_MAX_BACKOFF_SECONDS * 1000;
    uint64_t resume_at = now + (wait_ms < longest ? wait_ms : longest);
    if (resume_at > transfer->host->resume_at)
        transfer->host->resume_at = resume_at;
    if (now + wait_ms >= transfer->request.deadline)
        fail_for_wait(transfer, wait_ms);
    else if (transfer->retries++ == TRANSFER_MAX_RETRIES)
        finish(transfer, NULL);
    else
        advance_at(transfer, 0);
}

static void on_reply(Transfer *transfer) {
    int status = transfer->head.status;
    uint64_t wait_ms = 0;
    if (transfer->arena.exhausted || transfer->body.failed)
        fail_for_memory(transfer);
    else if ((status >= 301 && status <= 303) || status == 307 || status == 308)
        follow_redirect(transfer);
    else if (find_wait(transfer, &wait_ms))
        back_off(transfer, wait_ms);
    else
        finish(transfer, NULL);
}

static void fail_for_size(Transfer *transfer) {
    fail(transfer, "sent a reply that is longer than the limit of %zu bytes",
         transfer->request.max_size);
}

static void on_head(void *data, const HttpHead *head) {
    Transfer *transfer = data;
    transfer->head =
        (HttpHead){.status = head->status, .fields = str_copy(&transfer->arena, head->fields)};
    transfer->body = buf_in(head->status == 200 ? transfer->request.arena : &transfer->arena);
    if (head->status == 200 && head->framing == HTTP_BODY_SIZED &&
        head->content_length > transfer->request.max_size)
        fail_for_size(transfer);
}

static void on_body(void *data, Str piece) {
    Transfer *transfer = data;
    bool is_wanted = transfer->head.status == 200;
    size_t limit = is_wanted ? transfer->request.max_size : MAX_ERROR_BODY;
    if (piece.len <= limit - transfer->body.len) {
        buf_add(&transfer->body, piece);
        if (transfer->body.failed)
            fail_for_memory(transfer);
    } else if (is_wanted) {
        fail_for_size(transfer);
    } else {
        http_call_cancel(transfer->call);
        transfer->call = NULL;
        buf_clear(&transfer->body);
        on_reply(transfer);
    }
}

static void on_end(void *data, const HttpFailure *failure) {
    Transfer *transfer = data;
    transfer->call = NULL;
    if (failure)
        fail_for_connection(transfer, failure);
    else
        on_reply(transfer);
}

static void send_request(Transfer *transfer) {
    static const HttpHandlers handlers = {on_head, on_body, on_end};
    const TransferRequest *request = &transfer->request;
    // Authorization does not come back either, or another host could choose what it is used for.
    Str authorization = transfer->has_left_origin ? STR("") : request->authorization;
    HttpRequest http = {.method = request->method,
                        .target = transfer->url.path,
                        .headers = str_concat(&transfer->arena, request->headers, authorization),
                        .body = request->body,
                        .timeout_ms = request->deadline - now_of(transfer),
                        .repeatable = true};
    transfer->head = (HttpHead){0};
    if (!transfer->arena.exhausted)
        transfer->call = http_client_send(transfer->host->http, &http, &handlers, transfer);
    if (transfer->call)
        transfer->host->pool->request_count++;
    else
        fail_for_memory(transfer);
}

static bool enter_host(Transfer *transfer) {
    RegistryHost *registry = transfer->request.registry;
    if (url_is_https(&registry->origin) && !url_is_https(&transfer->url))
        return diag_fail(&transfer->diag, NO_SPAN, "it is plain HTTP, and the registry has TLS");
    transfer->host = host_named_by(registry, &transfer->url, &transfer->diag);
    return transfer->host != NULL;
}

// A transfer keeps its slot while the host backs off, so that requests stay in their order.
static void advance(uv_timer_t *timer) {
    Transfer *transfer = timer->data;
    if (!transfer->host && !enter_host(transfer)) {
        fail(transfer, "is refused: %s", transfer->diag.message);
        return;
    }
    RegistryHost *host = transfer->host;
    uint64_t now = now_of(transfer), deadline = transfer->request.deadline;
    if (host->resume_at > now && host->resume_at >= deadline)
        fail_for_wait(transfer, host->resume_at - now);
    else if (now >= deadline)
        fail(transfer, "did not answer: timed out while waiting for earlier requests");
    else if (!host_take_slot(host, &transfer->slot))
        advance_at(transfer, deadline);
    else if (host->resume_at > now)
        advance_at(transfer, host->resume_at);
    else
        send_request(transfer);
}

static void on_slot_granted(HostSlot *slot) {
    advance_at(LINKED_LIST_ITEM(slot, Transfer, slot), 0);
}

Transfer *transfer_start(const TransferRequest *request, TransferDone *done, void *data) {
    Transfer *transfer = malloc(sizeof *transfer);
    if (!transfer)
        return NULL;
    *transfer = (Transfer){.request = *request,
                           .done = done,
                           .data = data,
                           .arena = arena_make(4 * MIB),
                           .slot = {.granted = on_slot_granted},
                           .url = request->url,
                           .role = request->role};
    linked_list_init(&transfer->slot.link);
    loop_timer_init(host_retain(request->registry)->pool->loop, &transfer->timer, transfer);
    advance_at(transfer, 0);
    return transfer;
}
