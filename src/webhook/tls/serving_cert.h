// webhook/tls/serving_cert.h: loads a serving certificate and gives it to the server.
#pragma once

#include "data/pem.h"
#include "webhook/server.h"

typedef struct {
    Str cert_path, key_path;
    Str client_ca_path; // may be empty
    Str own_folder;     // set if the pair is in a folder of webhook/tls/cert_dir.h
    StrVec names;       // what that folder's certificate must cover, besides loopback
    StrVec addresses;   // added to the certificate if usher makes it
} ServingCertOptions;

// Reads the files afresh, and logs what the server now presents. A failure changes nothing.
MUST_USE bool serving_cert_load(const ServingCertOptions *files, WebhookServer *server, Diag *diag);

// The same for a pair in memory. If `cert.name` is empty, the certificate is a placeholder until
// the real one is loaded, and is left out of the log and the metrics.
MUST_USE bool serving_cert_set(Pem cert, Pem key, Str client_ca_path, WebhookServer *server,
                               Diag *diag);

// Makes a placeholder for `host`, from a CA that nobody knows. `lifetime` is in seconds.
MUST_USE bool serving_cert_set_placeholder(Str host, int64_t lifetime, Str client_ca_path,
                                           WebhookServer *server, Diag *diag);
