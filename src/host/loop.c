#include "host/loop.h"

#include <signal.h>
#include <stdlib.h>

void loop_timer_init(uv_loop_t *loop, uv_timer_t *timer, void *owner) {
    uv_timer_init(loop, timer);
    timer->data = owner;
}

static void free_owner(uv_handle_t *timer) {
    free(timer->data);
}

void loop_timer_free_owner(uv_timer_t *timer) {
    uv_close((uv_handle_t *)timer, free_owner);
}

bool loop_catch_signals(uv_loop_t *loop, uv_signal_t handles[LOOP_SIGNAL_COUNT],
                        uv_signal_cb callback, void *owner, Diag *diag) {
    static const int numbers[LOOP_SIGNAL_COUNT] = {SIGHUP, SIGTERM, SIGINT};
    for (size_t i = 0; i < LOOP_SIGNAL_COUNT; i++) {
        int status = uv_signal_init(loop, &handles[i]);
        if (status == 0) {
            handles[i].data = owner;
            status = uv_signal_start(&handles[i], callback, numbers[i]);
        }
        if (status < 0)
            return diag_fail(diag, NO_SPAN, "cannot catch signals: %s", uv_strerror(status));
    }
    return true;
}

void loop_block_signals(void) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
}
