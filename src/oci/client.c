#include "oci/client.h"

#include "base/hash.h"
#include "base/printable.h"
#include "data/scalar/digest.h"
#include "data/scalar/image_reference.h"
#include "host/loop.h"
#include "oci/logins.h"
#include "oci/transfer.h"

#include <stdlib.h>

#define SWEEP_INTERVAL_MS 15000
#define HINT_COUNT 64
#define KEEP_HINT_MS 60000
#define HASHED_TAG_COUNT 4096

// A registry hides a manifest whose type is not listed, or converts it and so changes its digest.
#define ACCEPT_INDEX "Accept: application/vnd.oci.image.index.v1+json"
#define ACCEPT_MANIFESTS                                                                           \
    ACCEPT_INDEX ", application/vnd.docker.distribution.manifest.list.v2+json"                     \
                 ", application/vnd.oci.image.manifest.v1+json"                                    \
                 ", application/vnd.docker.distribution.manifest.v2+json"

static const struct {
    const char *method, *folder, *noun, *headers;
} endpoints[] = {
    [REGISTRY_MANIFEST] = {"GET", "manifests", "manifest", ACCEPT_MANIFESTS "\r\n"},
    [REGISTRY_MANIFEST_HEAD] = {"HEAD", "manifests", "manifest", ACCEPT_MANIFESTS "\r\n"},
    [REGISTRY_BLOB] = {"GET", "blobs", "blob", ""},
    [REGISTRY_REFERRERS] = {"GET", "referrers", "referrers of", ACCEPT_INDEX "\r\n"},
};

// Which of a repository's credentials has last worked, so that the next call need not fail with the
// others first. It only changes the order of a call's own credentials, so a collision does no harm.
typedef struct {
    uint64_t repository, expires_at;
    size_t index;
} CredentialHint;

struct RegistryClient {
    HostPool hosts;
    LoginCache logins;
    ListLink calls;
    uv_timer_t sweep_timer;
    CredentialHint hints[HINT_COUNT];
    // The fingerprint of each tag with the digest that was computed from its manifest. One that is
    // overwritten only costs another GET.
    uint64_t hashed_tags[HASHED_TAG_COUNT];
};

// A call makes one attempt with each credential, and a last one with none.
typedef struct {
    size_t index;                  // in the repository's credentials; `credential_count` for none
    RegistryCredential credential; // has a `helper` until that has answered
    Str token, rejected_token;
    bool has_renewed;
} Attempt;

struct RegistryCall {
    RegistryClient *client;
    ListLink link;
    RegistryRequest request;
    Arena *reply_arena;
    RegistryDone *done;
    void *data;
    Arena arena;
    uv_timer_t timer;
    uint64_t deadline;
    RegistryHost *host;
    Url url;

    Challenge challenge;
    bool is_challenged; // `challenge` is from a reply to this call, and not a remembered one
    bool is_probing;    // the request in flight only checks the remembered challenge
    size_t credential_count, first_index, attempts_made;
    bool has_hint; // the credential of `first_index` has lately read from this repository
    Attempt attempt;
    Str authorization; // of the request in flight
    Str absence;       // the message of a 404 that an earlier attempt has got
    Buf tried;

    Transfer *transfer;
    LoginWaiter waiter;
    LoginResult login;
    RegistryReply reply;
};

static void proceed(RegistryCall *call);

static uint64_t now_of(const RegistryCall *call) {
    return uv_now(call->timer.loop);
}

static void on_call_closed(uv_handle_t *timer) {
    RegistryCall *call = timer->data;
    arena_free(&call->arena);
    free(call);
}

void registry_cancel(RegistryCall *call) {
    if (!call)
        return;
    transfer_cancel(call->transfer);
    login_stop_waiting(&call->waiter);
    host_release(call->host);
    linked_list_remove(&call->link);
    uv_close((uv_handle_t *)&call->timer, on_call_closed);
}

static void finish(RegistryCall *call, RegistryOutcome outcome) {
    RegistryReply *reply = &call->reply;
    reply->outcome = outcome;
    reply->is_late = now_of(call) >= call->deadline;
    if (call->arena.exhausted || call->reply_arena->exhausted) {
        *reply = (RegistryReply){REGISTRY_FAILED};
        (void)diag_no_memory(&reply->diag);
    } else if (outcome == REGISTRY_OK) {
        reply->diag = (Diag){0};
    } else if (call->tried.len) {
        diag_set(&reply->diag, NO_SPAN, "%s; tried %s", reply->diag.message,
                 buf_cstr(&call->tried));
    }
    registry_cancel(call);
    call->done(call->data, reply);
}

// Replaces what an earlier attempt has put in the reply's Diag.
static Diag *fresh_diag(RegistryCall *call) {
    call->reply.diag.fix[0] = '\0';
    return &call->reply.diag;
}

static bool is_anonymous(const RegistryCall *call) {
    return call->attempt.index == call->credential_count;
}

// Adds the current attempt to those that a failure lists. `remark` may be empty.
static void record_attempt(RegistryCall *call, Str remark) {
    size_t untried = call->request.repository->credentials.len - call->credential_count;
    buf_add_cstr(&call->tried, call->tried.len ? ", then " : "");
    if (is_anonymous(call))
        buf_add_cstr(&call->tried, "without credentials");
    else
        buf_add(&call->tried,
                call->request.repository->credentials.items[call->attempt.index].origin);
    if (remark.len)
        buf_printf(&call->tried, " (%.*s)", STR_ARG(remark));
    if (is_anonymous(call) && untried)
        buf_printf(&call->tried, ", leaving out %zu past the limit of %d", untried,
                   REGISTRY_MAX_CREDENTIALS);
}

// Ends a call whose last attempt was not refused, and so is not yet listed.
static void finish_attempt(RegistryCall *call, RegistryOutcome outcome) {
    if (call->authorization.len || call->tried.len)
        record_attempt(call, STR(""));
    finish(call, outcome);
}

static uint64_t hash_repository(const Repository *repository) {
    uint64_t hash = hash_combine(hash_str(repository->registry), hash_str(repository->path));
    for (size_t i = 0; i < repository->credentials.len; i++)
        hash = hash_combine(hash, hash_str(repository->credentials.items[i].origin));
    return hash;
}

static void recall_hint(RegistryCall *call) {
    uint64_t hash = hash_repository(call->request.repository);
    const CredentialHint *hint = &call->client->hints[hash % HINT_COUNT];
    call->has_hint = hint->repository == hash && hint->expires_at > now_of(call) &&
                     hint->index <= call->credential_count;
    call->first_index = call->has_hint ? hint->index : 0;
}

// A hint that works is not renewed, so that the earlier credentials get another chance.
static void store_hint(const RegistryCall *call) {
    uint64_t hash = hash_repository(call->request.repository);
    if (call->attempts_made > 1 || (call->credential_count > 1 && !call->has_hint))
        call->client->hints[hash % HINT_COUNT] =
            (CredentialHint){hash, now_of(call) + KEEP_HINT_MS, call->attempt.index};
}

// The first attempt is that of `first_index`, and the others follow in their order.
static size_t next_index(const RegistryCall *call) {
    size_t made = call->attempts_made;
    return made == 0 ? call->first_index : made - (made <= call->first_index);
}

static void begin_attempt(RegistryCall *call) {
    size_t index = next_index(call);
    call->attempts_made++;
    call->attempt = (Attempt){.index = index};
    if (!is_anonymous(call))
        call->attempt.credential = call->request.repository->credentials.items[index];
}

static void on_reply(void *data, const TransferResult *result);

static void send_request(RegistryCall *call, Str authorization) {
    const RegistryRequest *request = &call->request;
    bool is_elsewhere = !url_same_origin(&call->url, &call->host->origin);
    call->authorization = is_elsewhere ? STR("") : authorization;
    TransferRequest transfer = {.registry = call->host,
                                .method = endpoints[request->endpoint].method,
                                .url = call->url,
                                .role = is_elsewhere ? "link target" : NULL,
                                .headers = str_from(endpoints[request->endpoint].headers),
                                .authorization = call->authorization,
                                .max_size = request->max_size,
                                .deadline = call->deadline,
                                .arena = call->reply_arena};
    if (!call->arena.exhausted)
        call->transfer = transfer_start(&transfer, on_reply, call);
    if (call->transfer)
        return;
    (void)diag_no_memory(fresh_diag(call));
    finish(call, REGISTRY_FAILED);
}

// Ends a call that could not log in. A remembered challenge may be out of date, or be that of
// another repository, so the registry is first asked for its own.
static void give_up(RegistryCall *call) {
    call->is_probing = !call->is_challenged && call->challenge.scheme == CHALLENGE_BEARER;
    if (call->is_probing)
        send_request(call, STR(""));
    else
        finish(call, REGISTRY_FAILED);
}

static void try_next_credential(RegistryCall *call, Str remark) {
    record_attempt(call, remark);
    if (call->absence.len && next_index(call) >= call->credential_count) {
        diag_set(fresh_diag(call), NO_SPAN, "%.*s", STR_ARG(call->absence));
        call->reply.status = 404;
        finish(call, REGISTRY_NOT_FOUND);
        return;
    }
    if (call->attempts_made <= call->credential_count) {
        begin_attempt(call);
        proceed(call);
        return;
    }
    if (call->credential_count == 0)
        diag_set_fix(&call->reply.diag, "if the repository exists and is private, give usher "
                                        "credentials for it, as docs/registries.md shows");
    give_up(call);
}

static Str status_remark(RegistryCall *call, int status) {
    return call->credential_count ? str_format(&call->arena, "%d", status) : STR("");
}

static void use_login(uv_timer_t *timer) {
    RegistryCall *call = timer->data;
    Attempt *attempt = &call->attempt;
    const LoginResult *login = &call->login;
    if (attempt->credential.helper.len && login->outcome != LOGIN_OK) {
        try_next_credential(call, login->problem);
    } else if (login->outcome == LOGIN_OK) {
        if (attempt->credential.helper.len)
            attempt->credential = login->issued;
        else
            attempt->token = login->issued.registry_token;
        proceed(call);
    } else {
        diag_set(&call->reply.diag, NO_SPAN, "%.*s", STR_ARG(login->problem));
        diag_set_fix(&call->reply.diag, "%.*s", STR_ARG(login->fix));
        if (login->outcome == LOGIN_REFUSED) {
            try_next_credential(call, status_remark(call, login->status));
        } else {
            record_attempt(call, STR(""));
            give_up(call);
        }
    }
}

static void on_login(LoginWaiter *waiter, const LoginResult *result) {
    RegistryCall *call = LINKED_LIST_ITEM(waiter, RegistryCall, waiter);
    call->login = login_result_copy(&call->arena, result);
    uv_timer_start(&call->timer, use_login, 0, 0);
}

static void on_login_timeout(uv_timer_t *timer) {
    RegistryCall *call = timer->data;
    diag_set(
        fresh_diag(call), NO_SPAN, "timed out after %.3g s while waiting for %s the registry %.*s",
        (double)call->client->hosts.options.timeout_ms / 1000,
        call->attempt.credential.helper.len ? "a helper's credentials for" : "the token service of",
        STR_ARG(call->host->name));
    record_attempt(call, STR(""));
    finish(call, REGISTRY_FAILED);
}

static void start_login_timer(RegistryCall *call) {
    uint64_t now = now_of(call), left = call->deadline > now ? call->deadline - now : 0;
    uv_timer_start(&call->timer, on_login_timeout, left, 0);
}

static void ask_helper(RegistryCall *call) {
    start_login_timer(call);
    login_ask_helper(&call->client->logins, call->attempt.credential.helper,
                     call->request.repository->registry, &call->waiter);
}

static void get_token(RegistryCall *call) {
    LoginCache *logins = &call->client->logins;
    TokenRequest request = {.registry = call->host,
                            .path = call->request.repository->path,
                            .credential = &call->attempt.credential,
                            .challenge = call->challenge,
                            .rejected = call->attempt.rejected_token};
    // Behind one host, repositories may have different owners and token services. So a credential
    // goes only to the service that the registry has named for this very request.
    if (!call->is_challenged && !is_anonymous(call) && !login_is_known(logins, &request)) {
        call->challenge = (Challenge){0};
        send_request(call, STR(""));
        return;
    }
    start_login_timer(call);
    login_get_token(logins, &request, &call->waiter);
}

// Takes the current attempt's next step. No credential but a ready token is used before the
// registry has asked for one.
static void proceed(RegistryCall *call) {
    const Attempt *attempt = &call->attempt;
    ChallengeScheme scheme = call->challenge.scheme;
    Str token = attempt->token.len ? attempt->token : attempt->credential.registry_token;
    Buf authorization = buf_in(&call->arena);
    if (call->arena.exhausted) {
        finish(call, REGISTRY_FAILED);
    } else if (token.len) {
        buf_printf(&authorization, "Authorization: Bearer %.*s\r\n", STR_ARG(token));
        send_request(call, buf_str(&authorization));
    } else if (scheme == CHALLENGE_NONE) {
        send_request(call, STR(""));
    } else if (attempt->credential.helper.len) {
        ask_helper(call);
    } else if (scheme == CHALLENGE_BEARER) {
        get_token(call);
    } else {
        credential_add_basic_auth(&authorization, &attempt->credential);
        send_request(call, buf_str(&authorization));
    }
}

// The registry's own words, in brackets, or nothing.
static Str quote_error(RegistryCall *call, const TransferResult *result) {
    const RegistryCredential *credential = &call->attempt.credential;
    Str sent = str_trim(call->authorization);
    Str secrets[] = {credential->password, credential->identity_token,
                     str_skip(sent, str_find_last_char(sent, ' ') + 1)};
    StrVec list = {secrets, COUNT_OF(secrets), COUNT_OF(secrets)};
    Str words = result->is_from_registry ? registry_parse_error(&call->arena, result->body, &list)
                                         : STR("");
    return words.len ? str_format(&call->arena, " (%.*s)", STR_ARG(words)) : words;
}

static void describe_status(RegistryCall *call, const TransferResult *result) {
    const RegistryRequest *request = &call->request;
    int status = result->head.status;
    Str words = quote_error(call, result);
    diag_set(fresh_diag(call), NO_SPAN, "%.*s answered %d %s for the %s %.*s%s%.*s%.*s",
             STR_ARG(result->speaker), status, http_reason(status),
             endpoints[request->endpoint].noun, STR_ARG(request->repository->path),
             image_reference_is_digest(request->name) ? "@" : ":", STR_ARG(request->name),
             STR_ARG(words));
}

// Takes the challenge of a 401, if it has one. Returns whether that differs from the call's.
static bool learn_challenge(RegistryCall *call, const TransferResult *result) {
    Str header = http_field_list(&call->arena, &result->head, "WWW-Authenticate");
    Challenge old = call->challenge, new = registry_parse_challenge(&call->arena, header);
    if (new.scheme == CHALLENGE_NONE || header.len > REGISTRY_MAX_URL)
        return false;
    bool is_first = !call->is_challenged;
    call->is_challenged = true;
    call->challenge = new;
    host_remember_challenge(call->host, &new);
    // Only the first one counts as a change, so that a registry cannot keep a call going.
    return is_first && (new.scheme != old.scheme || !str_eq(new.realm, old.realm) ||
                        !str_eq(new.service, old.service));
}

static void on_denied(RegistryCall *call, const TransferResult *result) {
    Attempt *attempt = &call->attempt;
    int status = result->head.status;
    bool is_new = status == 401 && learn_challenge(call, result);
    if (call->is_probing && !is_new) {
        finish(call, REGISTRY_FAILED);
        return;
    }
    describe_status(call, result);
    Str held = attempt->token;
    attempt->token = STR("");
    if (call->is_probing) {
        call->is_probing = false;
        call->attempts_made = 0;
        buf_clear(&call->tried);
        begin_attempt(call);
        proceed(call);
    } else if (status == 401 && held.len && !attempt->has_renewed) {
        attempt->has_renewed = true;
        attempt->rejected_token = held;
        proceed(call);
    } else if (is_new && !attempt->credential.registry_token.len &&
               !(is_anonymous(call) && call->challenge.scheme == CHALLENGE_BASIC)) {
        proceed(call);
    } else if (call->challenge.scheme == CHALLENGE_NONE && !call->authorization.len) {
        diag_set(&call->reply.diag, NO_SPAN, "%s, and offered neither Basic nor Bearer login",
                 call->reply.diag.message);
        finish(call, REGISTRY_FAILED);
    } else {
        try_next_credential(call, status_remark(call, status));
    }
}

static bool read_next_page(RegistryCall *call, const TransferResult *result) {
    Arena *arena = &call->arena;
    Str target;
    Url url;
    Diag cause = {.message = "it is malformed, or too long"};
    if (registry_parse_next_link(arena, http_field_list(arena, &result->head, "Link"), &target)) {
        if (target.len == 0)
            return true;
        if (target.len <= REGISTRY_MAX_URL &&
            url_resolve(arena, &result->url, target, &url, &cause)) {
            call->reply.next_page =
                str_concat(call->reply_arena, url_origin(arena, &url), url.path);
            if (url_is_https(&url) || !url_is_https(&result->url))
                return true;
            diag_set(&cause, NO_SPAN, "it leads from HTTPS to plain HTTP");
        }
    }
    return diag_fail(fresh_diag(call), NO_SPAN, "%.*s sent a Link that cannot be followed: %s",
                     STR_ARG(result->speaker), cause.message);
}

// Identifies the call's repository and tag together with `digest`. No part holds a space.
static uint64_t tag_fingerprint(RegistryCall *call, Str digest) {
    const RegistryRequest *request = &call->request;
    Sha256 hash = sha256_of(
        str_format(&call->arena, "%.*s %.*s %.*s %.*s", STR_ARG(call->host->name),
                   STR_ARG(request->repository->path), STR_ARG(request->name), STR_ARG(digest)));
    uint64_t fingerprint;
    memcpy(&fingerprint, hash.bytes, sizeof fingerprint);
    return fingerprint;
}

static void remember_tag(RegistryCall *call, Str digest) {
    uint64_t fingerprint = tag_fingerprint(call, digest);
    call->client->hashed_tags[fingerprint % HASHED_TAG_COUNT] = fingerprint;
}

// Whether `stated` is the digest that was asked for, or one that the tag's bytes have had.
static bool is_confirmed(RegistryCall *call, Str stated) {
    if (image_reference_is_digest(call->request.name))
        return str_eq(stated, call->request.name);
    uint64_t fingerprint = tag_fingerprint(call, stated);
    return call->client->hashed_tags[fingerprint % HASHED_TAG_COUNT] == fingerprint;
}

static bool read_content(RegistryCall *call, const TransferResult *result) {
    const RegistryRequest *request = &call->request;
    RegistryReply *reply = &call->reply;
    Str type = http_field(&result->head, "Content-Type");
    type = str_trim(str_slice(type, 0, str_find_char(type, ';')));
    reply->media_type = str_printable(call->reply_arena, str_lower(&call->arena, type));
    if (request->endpoint == REGISTRY_MANIFEST_HEAD) {
        Str stated = http_field(&result->head, "Docker-Content-Digest");
        if (image_reference_is_digest(stated) && is_confirmed(call, stated))
            reply->digest = str_copy(call->reply_arena, stated);
        return true;
    }
    if (request->endpoint == REGISTRY_REFERRERS) {
        if (!read_next_page(call, result))
            return false;
    } else if (request->endpoint == REGISTRY_MANIFEST &&
               !image_reference_is_digest(request->name)) {
        reply->digest = content_digest(call->reply_arena, result->body);
        remember_tag(call, reply->digest);
    } else if (content_digest_matches(request->name, result->body)) {
        reply->digest = str_copy(call->reply_arena, request->name);
    } else {
        return diag_fail(
            fresh_diag(call), NO_SPAN, "%.*s sent a %s that does not have the digest %.*s",
            STR_ARG(result->speaker), endpoints[request->endpoint].noun, STR_ARG(request->name));
    }
    reply->body = result->body;
    return true;
}

// Only a registry can say that something does not exist. Some redirect every request to another
// registry, whose 404 counts if it has the protocol's marks. A blob that is redirected to, and a
// later page, must exist, since the registry has named them.
static bool means_not_found(RegistryCall *call, const TransferResult *result) {
    if (result->head.status != 404 || call->request.next_page.len ||
        (result->is_redirected && call->request.endpoint == REGISTRY_BLOB))
        return false;
    return (!result->is_redirected && !call->host->is_forwarded) ||
           http_field(&result->head, "Docker-Distribution-Api-Version").len ||
           registry_parse_error(&call->arena, result->body, &(StrVec){0}).len;
}

// Some registries answer 404 for a repository that a valid login may not see. So the other
// credentials are tried too, unless this one is known to read the repository.
static void on_not_found(RegistryCall *call, const TransferResult *result) {
    describe_status(call, result);
    bool is_proven = call->has_hint && call->attempts_made == 1;
    if (is_proven || call->credential_count < 2 || call->authorization.len == 0) {
        finish_attempt(call, REGISTRY_NOT_FOUND);
        return;
    }
    call->absence = str_copy(&call->arena, str_from(call->reply.diag.message));
    try_next_credential(call, status_remark(call, result->head.status));
}

static void on_reply(void *data, const TransferResult *result) {
    RegistryCall *call = data;
    call->transfer = NULL;
    int status = call->reply.status = result->head.status;
    if (!result->failure && result->is_from_registry && (status == 401 || status == 403)) {
        on_denied(call, result);
        return;
    }
    if (call->is_probing) {
        // Some registries answer 404 for what a stranger may not see, so only content counts.
        bool is_open = !result->failure && status == 200 && read_content(call, result);
        if (is_open)
            host_remember_challenge(call->host, &(Challenge){0});
        else
            call->reply.status = 0;
        finish(call, is_open ? REGISTRY_OK : REGISTRY_FAILED);
    } else if (result->failure) {
        call->reply.diag = *result->failure;
        finish_attempt(call, REGISTRY_FAILED);
    } else if (status == 200) {
        store_hint(call);
        finish_attempt(call, read_content(call, result) ? REGISTRY_OK : REGISTRY_FAILED);
    } else if (means_not_found(call, result)) {
        on_not_found(call, result);
    } else {
        describe_status(call, result);
        if (status == 404 && !result->is_redirected && call->host->is_forwarded)
            diag_set(&call->reply.diag, NO_SPAN, "%s, or its proxy did", call->reply.diag.message);
        finish_attempt(call, REGISTRY_FAILED);
    }
}

// Whether `text` stays below its place in a URL's path. A name may come from a manifest.
static bool is_safe_in_path(Str text, bool may_have_slashes) {
    for (size_t i = 0; i < text.len; i++) {
        char c = text.ptr[i];
        bool starts_segment = i == 0 || text.ptr[i - 1] == '/';
        bool is_separator = c == '.' || c == ':' || (c == '/' && may_have_slashes);
        if (!char_is_alpha(c) && !char_is_digit(c) && c != '_' && c != '-' &&
            (!is_separator || starts_segment))
            return false;
    }
    return text.len > 0 && text.len <= 255;
}

static bool locate(RegistryCall *call, Diag *diag) {
    const RegistryRequest *request = &call->request;
    const Repository *repository = request->repository;
    if (!is_safe_in_path(repository->path, true) || !is_safe_in_path(request->name, false))
        return diag_fail(diag, NO_SPAN, "the repository, tag or digest is malformed");
    call->host = host_of_registry(&call->client->hosts, repository->registry, diag);
    if (!call->host)
        return false;
    Str path = str_format(&call->arena, "/v2/%.*s/%s/%.*s", STR_ARG(repository->path),
                          endpoints[request->endpoint].folder, STR_ARG(request->name));
    return url_resolve(&call->arena, &call->host->origin,
                       request->next_page.len ? request->next_page : path, &call->url, diag);
}

static void on_sweep_due(uv_timer_t *timer) {
    RegistryClient *client = timer->data;
    host_pool_sweep(&client->hosts);
    login_cache_sweep(&client->logins);
    if (client->hosts.count == 0 && client->logins.kept_count == 0)
        uv_timer_stop(timer);
}

static void start_call(uv_timer_t *timer) {
    RegistryCall *call = timer->data;
    RegistryClient *client = call->client;
    const Repository *repository = call->request.repository;
    Diag *diag = &call->reply.diag;
    call->deadline = now_of(call) + client->hosts.options.timeout_ms;
    if (!uv_is_active((uv_handle_t *)&client->sweep_timer))
        uv_timer_start(&client->sweep_timer, on_sweep_due, SWEEP_INTERVAL_MS, SWEEP_INTERVAL_MS);
    if (!locate(call, diag)) {
        Str name =
            str_printable(&call->arena, str_slice(repository->registry, 0, REGISTRY_MAX_QUOTE));
        diag_set(diag, NO_SPAN, "cannot ask the registry %.*s: %s", STR_ARG(name), diag->message);
        finish(call, REGISTRY_FAILED);
        return;
    }
    const Challenge *known = &call->host->challenge;
    call->challenge = (Challenge){known->scheme, str_copy(&call->arena, known->realm),
                                  str_copy(&call->arena, known->service)};
    call->credential_count = size_min(repository->credentials.len, REGISTRY_MAX_CREDENTIALS);
    recall_hint(call);
    begin_attempt(call);
    proceed(call);
}

RegistryCall *registry_send(RegistryClient *client, const RegistryRequest *request, Arena *arena,
                            RegistryDone *done, void *data) {
    RegistryCall *call = malloc(sizeof *call);
    if (!call)
        return NULL;
    *call = (RegistryCall){.client = client,
                           .request = *request,
                           .reply_arena = arena,
                           .done = done,
                           .data = data,
                           .arena = arena_make(16 * MIB),
                           .waiter = {.done = on_login}};
    call->tried = buf_in(&call->arena);
    linked_list_init(&call->link);
    linked_list_append(&client->calls, &call->link);
    loop_timer_init(client->hosts.loop, &call->timer, call);
    uv_timer_start(&call->timer, start_call, 0, 0);
    return call;
}

uint64_t registry_client_request_count(const RegistryClient *client) {
    return client->hosts.request_count;
}

bool registry_client_open(uv_loop_t *loop, const RegistryOptions *options, RegistryClient **out,
                          Diag *diag) {
    RegistryClient *client = calloc(1, sizeof *client);
    if (!client)
        return diag_no_memory(diag);
    host_pool_init(&client->hosts, loop, options);
    if (options->timeout_ms == 0)
        client->hosts.options.timeout_ms = REGISTRY_TIMEOUT_MS;
    login_cache_init(&client->logins, &client->hosts);
    linked_list_init(&client->calls);
    loop_timer_init(loop, &client->sweep_timer, client);
    uv_unref((uv_handle_t *)&client->sweep_timer);
    *out = client;
    return true;
}

void registry_client_close(RegistryClient *client) {
    if (!client)
        return;
    while (!linked_list_is_empty(&client->calls))
        registry_cancel(LINKED_LIST_ITEM(client->calls.previous, RegistryCall, link));
    login_cache_free(&client->logins);
    host_pool_free(&client->hosts);
    loop_timer_free_owner(&client->sweep_timer);
}
