#include "facts/client.h"

#include "facts/images/client.h"

// Once the kept objects, or the kept lists of single namespaces, take more than this, they are
// dropped at the next chance.
#define KEPT_MEMORY (4 * MIB)
#define MAX_SECRETS_MEMORY (1024 * MIB)

// Each run takes memory from the caller's arena, so a long chain of dependent questions must not
// cause a run for each. The last run waits for each of its answers in turn.
#define MAX_RUNS 8

// How long an answer is kept.
typedef enum {
    KEEP_ALWAYS,         // what does not grow with the number of objects that are evaluated
    KEEP_OBJECT,         // a single object
    KEEP_NAMESPACE_LIST, // stays while objects come from one namespace, as each may read it again
    KEEP_CLASSES,
} KeepClass;

struct FactClient {
    FactView facts; // first, so that its `wait` can find the rest
    ClusterView view;
    KubeSession *session;
    ControlQueue queue;
    ControlCaller caller;
    bool is_idle; // no question is open
    Diag failure;
    ImageClient *images; // may be NULL
    bool lacks_image;    // since fact_client_take_image_delay
    size_t reader;       // its own number, if it watches

    const ControlJob *counted; // the newest job that `kept_bytes` includes
    size_t kept_bytes[KEEP_CLASSES];
    Buf namespace_name; // of the last trim
    Arena secrets_arena;
    ListBuilder secrets;
};

static void on_answer(void *target, uint64_t id) {
    (void)id;
    FactClient *client = target;
    client->is_idle = control_caller_wake(&client->caller);
}

static void wait_for_answers(FactView *facts) {
    FactClient *client = (FactClient *)facts;
    client->is_idle = client->caller.open_jobs == 0;
    if (!client->is_idle)
        kube_session_wait(client->session, &client->is_idle);
}

ClusterView fact_client_view(FactClient *client) {
    return client->view;
}

void fact_client_set_files(FactClient *client, const FileCluster *files) {
    client->facts.files = files;
    if (client->images)
        client->images->view.files = files;
    client->view = fact_view(&client->facts);
}

void fact_client_observe_reads(FactClient *client, FactReadObserver observer) {
    client->facts.reads = observer;
}

bool fact_client_take_failure(FactClient *client, Diag *out) {
    if (!client->failure.message[0])
        return false;
    *out = client->failure;
    client->failure = (Diag){0};
    return true;
}

static void set_waiting(FactClient *client, bool waits) {
    client->facts.wait = waits ? wait_for_answers : NULL;
    if (client->images)
        client->images->waits = waits;
}

// Returns true if the run has to be repeated. A policy's error for signatures that could not be
// fetched is a failure of a fact, although the view has given the other signatures.
static bool check_images(FactClient *client, const Verdict *verdict) {
    const ImageView *view = &client->images->view;
    if (verdict && image_view_needs_rerun(view, &verdict->results))
        return true;
    client->lacks_image |= view->lacks_answer;
    if (verdict && !client->failure.message[0] &&
        image_view_is_inconclusive(view, &verdict->results))
        diag_set(&client->failure, NO_SPAN, "%.*s", STR_ARG(view->unfetched));
    return false;
}

bool fact_client_admit(FactClient *client, Arena *arena, const PolicySet *set,
                       const AdmissionRequest *request, const AdmitOptions *options, Verdict *out,
                       Diag *diag) {
    size_t secret_count = client->secrets.len;
    ImageClient *images = client->images;
    if (images)
        images->caller.is_overdue = false;
    for (int run = 1;; run++) {
        // Only what the last run reads counts: an earlier one may have taken a wrong turn.
        client->secrets.len = secret_count;
        client->failure.message[0] = client->failure.fix[0] = '\0';
        Diag problem = {0};
        if (images)
            image_client_start_run(images);
        set_waiting(client, run >= MAX_RUNS);
        bool has_verdict = admit(arena, set, request, &client->view, options, out, &problem);
        set_waiting(client, true);
        if (!client->caller.pending &&
            !(images && check_images(client, has_verdict ? out : NULL))) {
            if (!has_verdict)
                *diag = problem;
            return !fact_client_take_failure(client, diag) && has_verdict;
        }
        client->caller.pending = false;
        wait_for_answers(&client->facts);
        if (images)
            image_client_wait(images);
    }
}

void fact_client_limit_image_wait(FactClient *client, uint64_t millis) {
    if (client->images)
        client->images->wait_left_ms = millis;
}

void fact_client_unlimit_image_wait(FactClient *client) {
    fact_client_limit_image_wait(client, IMAGE_NO_WAIT_LIMIT);
}

FactImageDelay fact_client_take_image_delay(FactClient *client) {
    if (!client->images)
        return (FactImageDelay){0};
    FactImageDelay delay = {client->images->has_waited, client->lacks_image};
    client->images->has_waited = client->lacks_image = false;
    return delay;
}

static KeepClass keep_class(const ControlJob *job) {
    const FactKey *key = &((const FactQuestion *)job)->key;
    if (key->type == FACT_LIST && key->namespace_name.len > 0)
        return KEEP_NAMESPACE_LIST;
    return key->type == FACT_OBJECT ? KEEP_OBJECT : KEEP_ALWAYS;
}

static bool is_other_class(const ControlJob *job, void *dropped) {
    return keep_class(job) != *(const KeepClass *)dropped;
}

static void drop_if_large(FactClient *client, KeepClass class) {
    if (client->kept_bytes[class] <= KEPT_MEMORY)
        return;
    control_caller_release(&client->caller, is_other_class, &class);
    client->kept_bytes[class] = 0;
}

void fact_client_trim(FactClient *client, Str namespace_name) {
    if (client->images)
        image_client_end_review(client->images);
    arena_reset(&client->secrets_arena);
    client->secrets = (ListBuilder){.arena = &client->secrets_arena};
    if (client->facts.is_background) { // no watch would tell when an answer grows old
        control_caller_release(&client->caller, NULL, NULL);
        return;
    }
    for (const ControlJob *job = client->caller.newest_job; job != client->counted;
         job = job->older)
        client->kept_bytes[keep_class(job)] += sizeof(FactQuestion) + job->arena.reserved;
    drop_if_large(client, KEEP_OBJECT);
    if (!str_eq(namespace_name, buf_str(&client->namespace_name))) {
        buf_clear(&client->namespace_name);
        buf_add(&client->namespace_name, namespace_name);
        drop_if_large(client, KEEP_NAMESPACE_LIST);
    }
    client->counted = client->caller.newest_job;
}

Value fact_client_secrets(const FactClient *client) {
    return list_finish(&client->secrets);
}

FactResolver *fact_client_resolver(FactClient *client) {
    return client->facts.resolver;
}

void fact_client_enter(FactClient *client) {
    fact_client_limit_image_wait(client, FACT_IMAGE_WAIT_IN_PASS_MS);
    fact_resolver_enter(client->facts.resolver, client->reader);
}

void fact_client_leave(FactClient *client) {
    fact_client_trim(client, STR(""));
    fact_client_take_failure(client, &(Diag){0});
    client->facts.reads = (FactReadObserver){0};
    fact_resolver_leave(client->facts.resolver, client->reader);
}

static void close_client(void *data) {
    FactClient *client = data;
    control_queue_close(&client->queue);
    fact_resolver_close(client->facts.resolver);
    control_caller_release(&client->caller, NULL, NULL);
    arena_free(&client->secrets_arena);
    buf_free(&client->namespace_name);
    // The loop must let go of the queue before the arena does.
    uv_run(kube_client_loop(kube_session_client(client->session)), UV_RUN_NOWAIT);
}

bool fact_client_open(Arena *arena, const FactClientOptions *options, FactClient **out,
                      Diag *diag) {
    FactClient *client = ARENA_NEW(arena, FactClient, 1);
    if (!client)
        return diag_no_memory(diag);
    *client = (FactClient){.facts = {.caller = &client->caller,
                                     .refuse = options->refuse,
                                     .wait = wait_for_answers,
                                     .failure = &client->failure,
                                     .secrets = &client->secrets,
                                     .is_background = !options->discovery},
                           .reader = options->other_reader_count,
                           .session = options->session,
                           .caller.waker = {on_answer, client},
                           .secrets_arena = arena_make(MAX_SECRETS_MEMORY),
                           .secrets.arena = &client->secrets_arena};
    if (!arena_defer(arena, close_client, client))
        return diag_no_memory(diag);
    FactResolverOptions resolver = {.client = kube_session_client(options->session),
                                    .queue = &client->queue,
                                    .discovery = options->discovery,
                                    .advice = options->advice,
                                    .reader_count = client->reader + 1,
                                    .listener = options->listener};
    if (!control_queue_open(&client->queue, kube_client_loop(resolver.client), diag))
        return false;
    client->facts.resolver = fact_resolver_open(&resolver);
    if (!client->facts.resolver)
        return diag_no_memory(diag);
    if (options->images &&
        !image_client_open(arena, options->images, options->session, &client->images, diag))
        return false;
    if (client->images)
        client->facts.images = image_client_source(client->images);
    fact_client_set_files(client, options->files);
    *out = client;
    return true;
}
