#include "facts/images/client.h"

#include "host/clock.h"
#include "host/loop.h"

// Each run takes memory, so a long chain of dependent questions must not cause a run for each.
#define MAX_REHEARSALS 4

// ---- Waiting ----

// On the resolver's thread.
static void on_answered(void *target, uint64_t id) {
    (void)id;
    ImageClient *client = target;
    if (client->session)
        uv_async_send(&client->wakeup);
    else
        uv_sem_post(&client->answered);
}

static void on_wakeup(uv_async_t *wakeup) {
    ((ImageClient *)wakeup->data)->is_woken = true;
}

static void on_timeout(uv_timer_t *timer) {
    ((ImageClient *)timer->data)->is_woken = true;
}

static void run_loop_until_woken(ImageClient *client) {
    bool has_limit = client->wait_left_ms != IMAGE_NO_WAIT_LIMIT;
    uint64_t started_at = clock_monotonic_millis();
    client->is_woken = false;
    uv_update_time(client->timer.loop);
    if (has_limit)
        uv_timer_start(&client->timer, on_timeout, client->wait_left_ms, 0);
    kube_session_wait(client->session, &client->is_woken);
    uv_timer_stop(&client->timer);
    if (has_limit)
        client->wait_left_ms -=
            size_min(client->wait_left_ms, clock_monotonic_millis() - started_at);
}

void image_client_wait(ImageClient *client) {
    client->has_waited |= client->caller.pending;
    client->caller.pending = false;
    while (!client->caller.is_overdue && !image_review_is_answered(client->review)) {
        if (!client->session)
            uv_sem_wait(&client->answered);
        else if (client->wait_left_ms > 0)
            run_loop_until_woken(client);
        else
            client->caller.is_overdue = true;
    }
}

// ---- Asking ----

static Fact ask(void *self, Arena *arena, const ImageQuestion *question, ImageAnswer *out) {
    ImageClient *client = self;
    for (ImageView *view = &client->view;;) {
        bool lacked_answer = view->lacks_answer;
        Fact fact = image_view_ask(view, arena, question, out);
        if (!client->waits || !client->caller.pending)
            return fact;
        view->lacks_answer = lacked_answer;
        image_client_wait(client);
    }
}

ImageSource image_client_source(ImageClient *client) {
    return (ImageSource){client, ask, &client->caller.pending};
}

void image_client_start_run(ImageClient *client) {
    client->view = (ImageView){.resolver = client->view.resolver,
                               .review = &client->review,
                               .caller = &client->caller,
                               .files = client->view.files};
}

void image_client_end_review(ImageClient *client) {
    image_review_end(&client->review);
    client->caller = (ControlCaller){.waker = {on_answered, client}};
    image_client_start_run(client);
}

// ---- Opening and closing ----

static void close_client(void *data) {
    ImageClient *client = data;
    image_review_end(&client->review);
    if (!client->session) {
        uv_sem_destroy(&client->answered);
        return;
    }
    uv_close((uv_handle_t *)&client->wakeup, NULL);
    uv_close((uv_handle_t *)&client->timer, NULL);
    uv_run(client->timer.loop, UV_RUN_NOWAIT); // the loop must let go of them before the arena does
}

bool image_client_open(Arena *arena, ImageResolver *resolver, KubeSession *session,
                       ImageClient **out, Diag *diag) {
    ImageClient *client = ARENA_NEW(arena, ImageClient, 1);
    if (!client)
        return diag_no_memory(diag);
    *client = (ImageClient){.view.resolver = resolver,
                            .waits = true,
                            .wait_left_ms = IMAGE_NO_WAIT_LIMIT,
                            .session = session};
    image_client_end_review(client);
    uv_loop_t *loop = session ? kube_client_loop(kube_session_client(session)) : NULL;
    int status =
        loop ? uv_async_init(loop, &client->wakeup, on_wakeup) : uv_sem_init(&client->answered, 0);
    if (status < 0)
        return diag_fail(diag, NO_SPAN, "cannot wait for registries: %s", uv_strerror(status));
    client->wakeup.data = client;
    if (loop)
        loop_timer_init(loop, &client->timer, client);
    *out = client;
    return arena_defer(arena, close_client, client) || diag_no_memory(diag);
}

// ---- Previews ----

static bool open_for_preview(void *resolver, Arena *arena, const FileCluster *files,
                             PreviewRehearsal rehearsal, ImageSource *out, Diag *diag) {
    ImageClient *client;
    if (!image_client_open(arena, resolver, NULL, &client, diag))
        return false;
    client->view.files = files;
    *out = image_client_source(client);
    client->waits = false;
    for (int run = 0; rehearsal.run && run < MAX_REHEARSALS; run++) {
        rehearsal.run(rehearsal.data, out);
        bool was_pending = client->caller.pending;
        image_client_wait(client);
        image_client_start_run(client);
        if (!was_pending)
            break;
    }
    client->waits = true;
    return true;
}

PreviewRegistries image_resolver_for_previews(ImageResolver *resolver) {
    return (PreviewRegistries){resolver, open_for_preview};
}
