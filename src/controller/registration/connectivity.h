// controller/registration/connectivity.h: finds out whether the API server can reach usher. A ready
// pod does not prove that, because a firewall may stand between the two.
//
// The probe is a dry-run create of an Event that carries a random token. The API server sends it to
// the policy validator's webhook, which replies with a warning that quotes the token. The probe is
// a controller of its own, so that it is retried with back-off while registration goes on.
#pragma once

#include "controller/controller.h"

typedef struct {
    Controller controller;
    Controller *registration; // is enqueued after a success, and after the first failure

    // Private. Times are from controller_now, or 0.
    uint64_t wanted_since, succeeded_at;
    bool has_failed, has_warned;
    Str token;
    KubeReply reply;
} ConnectivityProbe;

// Returns false if memory has run out. Close it with controller_close.
MUST_USE bool connectivity_open(ConnectivityProbe *self, const ControllerContext *context,
                                Controller *registration);

// While a probe is wanted, it is repeated until one succeeds.
void connectivity_want(ConnectivityProbe *self, bool is_wanted);

// Whether a probe has succeeded in the last few seconds.
bool connectivity_is_verified(const ConnectivityProbe *self);

// How much longer it is worth waiting for the first probe before writing without its outcome, or 0.
// The first probe usually takes milliseconds, and waiting for it spares a new fail-closed policy a
// moment of being registered as Ignore.
uint64_t connectivity_wait_ms(const ConnectivityProbe *self);
