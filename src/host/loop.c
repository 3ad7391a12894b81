#include "host/loop.h"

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
