// probe/target.h: parses the target of a health check, which is a URL or the shorthand for a
// control-plane component, COMPONENT[@HOST][:PORT][/PATH]. It does no I/O.
#pragma once

#include "net/url.h"

typedef struct {
    const char *name;
    uint16_t port;
    uint16_t retired_port; // the plain-HTTP port of old Kubernetes releases
    const char *path;      // a health path that every supported release serves
    const char *own_cert;  // the file in --cert-dir that holds its self-signed certificate
} HealthComponent;

typedef struct {
    Str given;
    const HealthComponent *component; // named, or guessed from the port; else NULL
    bool is_shorthand;
    Url url; // its path is never empty, and has ?verbose if it is a health path
} HealthTarget;

// *out lives in `arena` and points into `text`.
MUST_USE bool health_target_parse(Arena *arena, Str text, HealthTarget *out, Diag *diag);

// The whole URL.
Str health_target_url(Arena *arena, const HealthTarget *target);

// The path without its query.
Str health_target_path(const HealthTarget *target);

// The https:// URL of `path` on the same host, at `port`.
Str health_target_moved(Arena *arena, const HealthTarget *target, uint16_t port, Str path);
