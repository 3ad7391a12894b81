#include "oci/logins.h"

#include "data/scalar/digest.h"
#include "host/subprocess.h"
#include "oci/transfer.h"

#include <stdlib.h>

#define MAX_TOKEN_REPLY (128 * KIB)
#define MAX_TOKEN_SECONDS 3600
#define HELPER_TIMEOUT_MS 15000
#define KEEP_HELPER_MS 60000
// Long enough that one verification tries a wrong password once, and so locks no account.
#define KEEP_REFUSAL_MS 5000

// The name under which Docker stores its Hub's credentials.
#define DOCKER_HUB_SERVER "https://index.docker.io/v1/"

#define LOGIN_OF(item) LINKED_LIST_ITEM(item, Login, link)

struct Login {
    LoginCache *cache;
    ListLink link, waiters;
    Sha256 key;
    Sha256 challenge; // a refusal says nothing about another challenge
    bool is_pending;

    // While it is pending.
    Arena scratch;
    Subprocess *helper;
    Transfer *transfer;
    TransferRequest get; // the GET form, if the POST form is being tried
    bool is_posting;

    // Afterwards.
    Arena arena;
    LoginResult result;
    uint64_t expires_at;
};

static uint64_t now_of(const LoginCache *cache) {
    return uv_now(cache->hosts->loop);
}

// Each part is hashed by itself, so that no two lists give the same bytes.
static Sha256 hash_parts(const Str *parts, size_t count) {
    Sha256 pair[2] = {0};
    for (size_t i = 0; i < count; i++) {
        pair[1] = sha256_of(parts[i]);
        pair[0] = sha256_of((Str){(const char *)pair, sizeof pair});
    }
    return pair[0];
}

static bool is_same(const Sha256 *a, const Sha256 *b) {
    return str_eq(sha256_str(a), sha256_str(b));
}

void login_cache_init(LoginCache *cache, HostPool *hosts) {
    *cache = (LoginCache){.hosts = hosts};
    linked_list_init(&cache->pending);
    linked_list_init(&cache->kept);
}

static void free_login(Login *login) {
    login->cache->running_helpers -= login->helper != NULL;
    login->cache->kept_count -= !login->is_pending;
    subprocess_cancel(login->helper);
    transfer_cancel(login->transfer);
    linked_list_remove(&login->link);
    arena_free(&login->scratch);
    arena_free(&login->arena);
    free(login);
}

static void forget_expired_by(LoginCache *cache, uint64_t time) {
    for (ListLink *link = cache->kept.next, *next; link != &cache->kept; link = next) {
        next = link->next;
        if (LOGIN_OF(link)->expires_at <= time)
            free_login(LOGIN_OF(link));
    }
}

void login_cache_free(LoginCache *cache) {
    forget_expired_by(cache, UINT64_MAX);
}

void login_cache_sweep(LoginCache *cache) {
    forget_expired_by(cache, now_of(cache));
}

void login_stop_waiting(LoginWaiter *waiter) {
    Login *login = waiter->login;
    if (!login)
        return;
    waiter->login = NULL;
    linked_list_remove(&waiter->link);
    if (linked_list_is_empty(&login->waiters))
        free_login(login);
}

static const LoginResult no_memory = {LOGIN_FAILED,
                                      .problem = STR_INIT("the memory limit was reached")};

LoginResult login_result_copy(Arena *arena, const LoginResult *result) {
    return (LoginResult){.outcome = result->outcome,
                         .issued = credential_copy(arena, &result->issued),
                         .status = result->status,
                         .problem = str_copy(arena, result->problem),
                         .fix = str_copy(arena, result->fix)};
}

// Hands the result to the waiters, and keeps a copy of it for `keep_ms`.
static void complete(Login *login, const LoginResult *result, uint64_t keep_ms) {
    LoginCache *cache = login->cache;
    Arena *arena = &login->arena;
    login->result = login_result_copy(arena, result);
    bool is_whole = !arena->exhausted && !login->scratch.exhausted;
    while (!linked_list_is_empty(&login->waiters)) {
        LoginWaiter *waiter = LINKED_LIST_ITEM(login->waiters.next, LoginWaiter, link);
        linked_list_remove(&waiter->link);
        waiter->login = NULL;
        waiter->done(waiter, is_whole ? &login->result : &no_memory);
    }
    if (!is_whole || keep_ms == 0) {
        free_login(login);
        return;
    }
    if (cache->kept_count == LOGINS_MAX_KEPT)
        free_login(LOGIN_OF(cache->kept.next));
    arena_free(&login->scratch);
    login->is_pending = false;
    login->expires_at = now_of(cache) + keep_ms;
    linked_list_append(&cache->kept, &login->link);
    cache->kept_count++;
}

static Login *find_in(ListLink *list, const Sha256 *key) {
    for (ListLink *link = list->previous; link != list; link = link->previous) {
        if (is_same(&LOGIN_OF(link)->key, key))
            return LOGIN_OF(link);
    }
    return NULL;
}

static bool is_usable(const Login *kept, const Sha256 *challenge, Str rejected) {
    if (kept->expires_at <= now_of(kept->cache))
        return false;
    if (kept->result.outcome != LOGIN_OK)
        return is_same(&kept->challenge, challenge);
    return rejected.len == 0 || !str_eq(kept->result.issued.registry_token, rejected);
}

// Answers the waiter from what is kept, or adds it to a pending login. Returns that login if it is
// new, so that the caller must start it.
static Login *join(LoginCache *cache, Sha256 key, Sha256 challenge, Str rejected,
                   LoginWaiter *waiter) {
    Login *kept = find_in(&cache->kept, &key);
    if (kept && is_usable(kept, &challenge, rejected)) {
        linked_list_append(&cache->kept, &kept->link);
        waiter->done(waiter, &kept->result);
        return NULL;
    }
    if (kept)
        free_login(kept);
    Login *pending = find_in(&cache->pending, &key);
    Login *login = pending ? pending : malloc(sizeof *login);
    if (!login) {
        waiter->done(waiter, &no_memory);
        return NULL;
    }
    if (!pending) {
        *login = (Login){.cache = cache,
                         .key = key,
                         .challenge = challenge,
                         .is_pending = true,
                         .scratch = arena_make(16 * MIB),
                         .arena = arena_make(MIB)};
        linked_list_init(&login->link);
        linked_list_init(&login->waiters);
        linked_list_append(&cache->pending, &login->link);
    }
    waiter->login = login;
    linked_list_init(&waiter->link);
    linked_list_append(&login->waiters, &waiter->link);
    return pending ? NULL : login;
}

static void on_token_reply(void *data, const TransferResult *reply);

static void start_transfer(Login *login, const TransferRequest *request) {
    if (!login->scratch.exhausted)
        login->transfer = transfer_start(request, on_token_reply, login);
    if (!login->transfer)
        complete(login, &no_memory, 0);
}

// The service's own words are never quoted, since it has just been sent a credential.
static void on_token_reply(void *data, const TransferResult *reply) {
    Login *login = data;
    login->transfer = NULL;
    int status = reply->head.status;
    LoginResult result = {LOGIN_FAILED, .status = status};
    uint64_t seconds = 0, keep_ms = 0;
    Str token;
    if (reply->failure) {
        result.problem = str_from(reply->failure->message);
        result.fix = str_from(reply->failure->fix);
    } else if (login->is_posting && (status == 404 || status == 405)) {
        login->is_posting = false;
        start_transfer(login, &login->get);
        return;
    } else if (status != 200) {
        result.problem = str_format(&login->scratch, "%.*s answered %d %s", STR_ARG(reply->speaker),
                                    status, http_reason(status));
        // OAuth refuses a refresh token with a 400.
        if (status == 400 || status == 401 || status == 403) {
            result.outcome = LOGIN_REFUSED;
            keep_ms = KEEP_REFUSAL_MS;
        }
    } else if (registry_parse_token(&login->scratch, reply->body, &token, &seconds)) {
        result = (LoginResult){LOGIN_OK, {.registry_token = token}};
        // A token is dropped after nine tenths of its life, so that none expires on its way.
        keep_ms = (seconds < MAX_TOKEN_SECONDS ? seconds : MAX_TOKEN_SECONDS) * 900;
    } else {
        result.problem =
            str_format(&login->scratch, "%.*s sent no valid token", STR_ARG(reply->speaker));
    }
    complete(login, &result, keep_ms);
}

static void add_parameter(Buf *form, const char *name, Str value) {
    if (value.len == 0)
        return;
    buf_printf(form, "%s%s=", form->len ? "&" : "", name);
    url_add_escaped(form, value);
}

// The challenge's scope is asked for too, if it differs: a mirror may know the repository by
// another name.
static Str other_scope(const TokenRequest *request, Str scope) {
    return str_eq(request->challenge.scope, scope) ? STR("") : request->challenge.scope;
}

static void make_get_form(Arena *arena, const TokenRequest *request, Str scope,
                          TransferRequest *out) {
    const RegistryCredential *credential = request->credential;
    Str path, own_query;
    str_cut(out->url.path, '?', &path, &own_query);
    Buf query = buf_in(arena), authorization = buf_in(arena);
    buf_add(&query, own_query);
    add_parameter(&query, "service", request->challenge.service);
    add_parameter(&query, "scope", scope);
    add_parameter(&query, "scope", other_scope(request, scope));
    out->url.path = str_format(arena, "%.*s?%s", STR_ARG(path), buf_cstr(&query));
    credential_add_basic_auth(&authorization, credential);
    out->authorization = buf_str(&authorization);
}

static void make_post_form(Arena *arena, const TokenRequest *request, Str scope,
                           TransferRequest *out) {
    Str other = other_scope(request, scope);
    Buf form = buf_in(arena);
    add_parameter(&form, "grant_type", STR("refresh_token"));
    add_parameter(&form, "refresh_token", request->credential->identity_token);
    add_parameter(&form, "service", request->challenge.service);
    add_parameter(&form, "scope",
                  other.len ? str_format(arena, "%.*s %.*s", STR_ARG(scope), STR_ARG(other))
                            : scope);
    add_parameter(&form, "client_id", STR("usher"));
    out->method = "POST";
    out->headers = STR("Content-Type: application/x-www-form-urlencoded\r\n");
    out->body = buf_str(&form);
}

static void request_token(Login *login, const TokenRequest *request) {
    Arena *arena = &login->scratch;
    RegistryHost *registry = request->registry;
    TransferRequest post = {.registry = registry,
                            .method = "GET",
                            .role = "token service",
                            .max_size = MAX_TOKEN_REPLY,
                            .deadline = now_of(login->cache) + registry->pool->options.timeout_ms,
                            .arena = arena};
    Diag diag = {0};
    if (!url_resolve(arena, &registry->origin, request->challenge.realm, &post.url, &diag)) {
        Str problem =
            str_format(arena, "the registry %.*s names a token service that cannot be used: %s",
                       STR_ARG(registry->name), diag.message);
        complete(login, &(LoginResult){LOGIN_FAILED, .problem = problem}, 0);
        return;
    }
    Str scope = str_format(arena, "repository:%.*s:pull", STR_ARG(request->path));
    login->get = post;
    make_get_form(arena, request, scope, &login->get);
    login->is_posting = request->credential->identity_token.len > 0;
    if (login->is_posting)
        make_post_form(arena, request, scope, &post);
    start_transfer(login, login->is_posting ? &post : &login->get);
}

static Sha256 key_of(const TokenRequest *request) {
    const RegistryHost *registry = request->registry;
    const RegistryCredential *credential = request->credential;
    Str parts[] = {registry->origin.scheme, registry->name,       request->path,
                   credential->username,    credential->password, credential->identity_token};
    return hash_parts(parts, COUNT_OF(parts));
}

static Sha256 hash_challenge(const Challenge *challenge) {
    Str parts[] = {challenge->realm, challenge->service};
    return hash_parts(parts, COUNT_OF(parts));
}

bool login_is_known(LoginCache *cache, const TokenRequest *request) {
    Sha256 key = key_of(request), challenge = hash_challenge(&request->challenge);
    const Login *kept = find_in(&cache->kept, &key);
    return kept ? is_usable(kept, &challenge, request->rejected)
                : find_in(&cache->pending, &key) != NULL;
}

void login_get_token(LoginCache *cache, const TokenRequest *request, LoginWaiter *waiter) {
    Login *login = join(cache, key_of(request), hash_challenge(&request->challenge),
                        request->rejected, waiter);
    if (login)
        request_token(login, request);
}

// What a helper prints is never quoted, since it may hold a credential.
static void on_helper_finished(void *data, const SubprocessResult *run) {
    Login *login = data;
    login->helper = NULL;
    login->cache->running_helpers--;
    LoginResult result = {LOGIN_REFUSED, .problem = STR("has no credentials for it")};
    if (run->failure) {
        if (!str_contains(run->output, STR("credentials not found")))
            result.problem = str_from(run->failure);
    } else if (!credentials_read_helper_output(&login->scratch, run->output, &result.issued)) {
        result.problem = STR("printed something other than credentials");
    } else if (result.issued.password.len || result.issued.identity_token.len) {
        result.outcome = LOGIN_OK;
    }
    complete(login, &result, result.outcome == LOGIN_OK ? KEEP_HELPER_MS : KEEP_REFUSAL_MS);
}

static void run_helper(Login *login, Str helper, Str server) {
    LoginCache *cache = login->cache;
    Str get = STR("get"), problem = STR("was not run, because too many helpers are running");
    SubprocessOptions options = {.command =
                                     str_concat(&login->scratch, STR("docker-credential-"), helper),
                                 .args = {&get, 1, 1},
                                 .input = server,
                                 .timeout_ms = HELPER_TIMEOUT_MS};
    if (cache->running_helpers < LOGINS_MAX_HELPERS) {
        int status = subprocess_start(cache->hosts->loop, &options, on_helper_finished, login,
                                      &login->helper);
        if (status == 0) {
            cache->running_helpers++;
            return;
        }
        problem = status == UV_ENOENT
                      ? STR("is not in PATH")
                      : str_format(&login->scratch, "cannot be run: %s", uv_strerror(status));
    }
    complete(login, &(LoginResult){LOGIN_REFUSED, .problem = problem}, 0);
}

void login_ask_helper(LoginCache *cache, Str helper, Str registry, LoginWaiter *waiter) {
    Str server = registry_is_docker_hub(registry) ? STR(DOCKER_HUB_SERVER) : registry;
    Str key[] = {helper, server};
    Login *login = join(cache, hash_parts(key, COUNT_OF(key)), (Sha256){0}, STR(""), waiter);
    if (login)
        run_helper(login, helper, server);
}
