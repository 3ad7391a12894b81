// host/loop.h: timers and signals on a libuv loop that belong to a larger struct, their owner.
#pragma once

#include "base/diag.h"

#include <uv.h>

// The timer's callbacks find `owner` in `timer->data`.
void loop_timer_init(uv_loop_t *loop, uv_timer_t *timer, void *owner);

// Closes the timer, and frees its owner when the loop next runs. libuv uses the timer until then.
void loop_timer_free_owner(uv_timer_t *timer);

#define LOOP_SIGNAL_COUNT 3

// Catches SIGHUP, SIGTERM and SIGINT. The callback finds `owner` in `handle->data`.
MUST_USE bool loop_catch_signals(uv_loop_t *loop, uv_signal_t handles[LOOP_SIGNAL_COUNT],
                                 uv_signal_cb callback, void *owner, Diag *diag);

// Call it before those handles are closed. Closing them restores the signals' default actions, so
// one more signal would kill the process and change its exit status.
void loop_block_signals(void);
