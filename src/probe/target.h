// probe/target.h: what a health check is aimed at: a URL, or the shorthand for a part of the
// control plane, COMPONENT[@HOST][:PORT][/PATH]. It does no I/O.
#pragma once

#include "net/url.h"

typedef struct {
    const char *name;
    uint16_t port;
    uint16_t retired_port; // where it once served plain HTTP
    const char *path;      // one that every supported release serves
    const char *own_cert;  // the file in --cert-dir that holds the certificate it made itself
} HealthComponent;

typedef struct {
    Str given;
    const HealthComponent *component; // named, or guessed from the port; else NULL
    bool is_shorthand;
    Url url; // its path is never empty, and asks for ?verbose where that means something
} HealthTarget;

// *out lives in `arena` and points into `text`.
MUST_USE bool health_target_parse(Arena *arena, Str text, HealthTarget *out, Diag *diag);

// The whole URL.
Str health_target_url(Arena *arena, const HealthTarget *target);

// The path without its query.
Str health_target_path(const HealthTarget *target);

// How a user would write a target on the same host, with HTTPS on `port`.
Str health_target_moved(Arena *arena, const HealthTarget *target, uint16_t port, Str path);
