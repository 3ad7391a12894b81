// host/loop.h: timers on a libuv loop that belong to a larger struct, their owner.
#pragma once

#include <uv.h>

// The timer's callbacks find `owner` in `timer->data`.
void loop_timer_init(uv_loop_t *loop, uv_timer_t *timer, void *owner);

// Closes the timer, and frees its owner when the loop next runs. libuv uses the timer until then.
void loop_timer_free_owner(uv_timer_t *timer);
