#include "kube/session.h"

struct KubeSession {
    uv_loop_t loop;
    KubeConfig config;
    KubeClient *client;
    KubeGroup *group; // for the blocking calls
    bool is_running;  // the loop is running, so the caller is one of its callbacks
};

static void run_loop(KubeSession *session, uv_run_mode mode) {
    session->is_running = true;
    uv_run(&session->loop, mode);
    session->is_running = false;
}

static void close_session(void *data) {
    KubeSession *session = data;
    kube_group_close(session->group);
    if (session->client)
        kube_client_close(session->client);
    run_loop(session, UV_RUN_DEFAULT);
    uv_loop_close(&session->loop);
}

bool kube_session_open(Arena *arena, const KubeConfig *config, KubeSession **out, Diag *diag) {
    KubeSession *session = ARENA_NEW(arena, KubeSession, 1);
    if (!session)
        return diag_no_memory(diag);
    int status = uv_loop_init(&session->loop);
    if (status < 0)
        return diag_fail(diag, NO_SPAN, "cannot make an event loop: %s", uv_strerror(status));
    if (!arena_defer(arena, close_session, session))
        return diag_no_memory(diag);
    session->config = *config;
    *out = session;
    if (!kube_client_open(&session->loop, config, &session->client, diag))
        return false;
    session->group =
        kube_group_open(session->client, &(KubeGroupOptions){.advice = KUBE_ADVICE_USER});
    return session->group || diag_no_memory(diag);
}

const KubeConfig *kube_session_config(const KubeSession *session) {
    return &session->config;
}

// One turn of the loop brings its clock up to date, and notices connections that the server has
// closed since it last ran.
KubeClient *kube_session_client(KubeSession *session) {
    if (!session->is_running)
        run_loop(session, UV_RUN_NOWAIT);
    return session->client;
}

typedef struct {
    uv_prepare_t handle;
    const bool *until;
} SessionWaiter;

// When a timer sets the flag, the same turn of the loop must not go on to block in poll.
static void stop_if_done(uv_prepare_t *handle) {
    if (*((SessionWaiter *)handle)->until)
        uv_stop(handle->loop);
}

void kube_session_wait(KubeSession *session, const bool *until) {
    SessionWaiter waiter = {.until = until};
    uv_prepare_init(&session->loop, &waiter.handle);
    uv_prepare_start(&waiter.handle, stop_if_done);
    while (!*until)
        run_loop(session, UV_RUN_ONCE);
    uv_close((uv_handle_t *)&waiter.handle, NULL);
    run_loop(session, UV_RUN_NOWAIT); // frees the finished calls, and closes `waiter`
}

static void set_flag(void *flag) {
    *(bool *)flag = true;
}

void kube_session_wait_group(KubeSession *session, KubeGroup *group) {
    bool is_idle = false;
    kube_group_then(group, set_flag, &is_idle);
    kube_session_wait(session, &is_idle);
}

static KubeGroup *ready_group(KubeSession *session) {
    kube_session_client(session);
    return session->group;
}

void kube_session_send(KubeSession *session, Arena *arena, const KubeRequest *request,
                       KubeReply *out) {
    kube_group_send(ready_group(session), arena, request, kube_store_reply, out);
    kube_session_wait_group(session, session->group);
}

KubeFetched kube_session_fetch(KubeSession *session, Arena *arena, KubeTarget target) {
    KubeFetched result = {0};
    kube_fetch(ready_group(session), arena, target, &result, NULL, NULL);
    kube_session_wait_group(session, session->group);
    return result;
}

KubeFetched kube_session_fetch_list(KubeSession *session, Arena *arena,
                                    const KubeListOptions *options) {
    KubeFetched result = {0};
    kube_fetch_list(ready_group(session), arena, options, &result, NULL, NULL);
    kube_session_wait_group(session, session->group);
    return result;
}

static bool unwrap(KubeFetched result, Value *out, Diag *diag) {
    *out = result.value;
    if (!result.error)
        return true;
    *diag = *result.error;
    return false;
}

// Some gateways remove the header that proves a plain 404 to be the API server's own. Discovery
// then tells whether the resource is served.
static bool is_not_discovered(KubeSession *session, Arena *arena, KubeTarget target) {
    KubeDiscovery discovery;
    return kube_session_discover(session, arena, &discovery, &(Diag){0}) &&
           kube_discovery_lacks(arena, &discovery, target);
}

bool kube_session_get(KubeSession *session, Arena *arena, KubeTarget target, Value *out,
                      Diag *diag) {
    KubeFetched result = kube_session_fetch(session, arena, target);
    if (result.fetch.state == KUBE_FETCH_NOT_FOUND || result.not_served ||
        (result.http_status == 404 && is_not_discovered(session, arena, target)))
        result.error = NULL;
    return unwrap(result, out, diag);
}

bool kube_session_list(KubeSession *session, Arena *arena, KubeTarget target, Str label_selector,
                       Value *out, Diag *diag) {
    KubeListOptions options = {target, label_selector};
    return unwrap(kube_session_fetch_list(session, arena, &options), out, diag);
}

typedef struct {
    Value objects;
    Diag *diag;
} PageWait;

static bool on_page(void *data, Value objects, const KubeReply *failure) {
    PageWait *wait = data;
    wait->objects = objects;
    if (failure)
        *wait->diag = failure->error;
    return false;
}

bool kube_session_next_page(KubeSession *session, KubeListPager *pager, Value *out, Diag *diag) {
    PageWait wait = {.diag = diag};
    kube_list_pages(ready_group(session), pager, on_page, &wait);
    kube_session_wait_group(session, session->group);
    *out = wait.objects;
    return value_exists(*out);
}

typedef struct {
    KubeDiscovery *out;
    Diag *diag;
    bool finished, found;
} DiscoveryWait;

static void on_discovered(void *data, const KubeDiscovery *discovery, const Diag *error) {
    DiscoveryWait *wait = data;
    wait->finished = true;
    wait->found = discovery != NULL;
    if (discovery)
        *wait->out = *discovery;
    else
        *wait->diag = error ? *error : (Diag){.message = "GET /apis: 304 Not Modified"};
}

bool kube_session_discover(KubeSession *session, Arena *arena, KubeDiscovery *out, Diag *diag) {
    DiscoveryWait wait = {out, diag};
    if (!kube_discover(kube_session_client(session), arena, STR(""), on_discovered, &wait))
        return diag_no_memory(diag);
    kube_session_wait(session, &wait.finished);
    return wait.found;
}
