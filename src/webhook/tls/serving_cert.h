// webhook/tls/serving_cert.h: from the files that hold the certificate to the server that presents
// it.
#pragma once

#include "net/pem.h"
#include "webhook/server.h"

typedef struct {
    Str cert_path, key_path;
    Str client_ca_path; // may be empty
    Str own_folder;     // set if the pair is in a folder of webhook/tls/cert_dir.h
    StrVec names;       // that such a certificate must cover, beyond loopback
    StrVec addresses;   // that it covers too, if usher makes it
} ServingCertOptions;

// Reads the files afresh, and logs what the server now presents. A failure changes nothing.
MUST_USE bool serving_cert_load(const ServingCertOptions *credentials, WebhookServer *server,
                                Diag *diag);

// The same for a pair in memory. A certificate with no name is a stopgap, of which neither the log
// nor the metrics speak.
MUST_USE bool serving_cert_set(Pem cert, Pem key, Str client_ca_path, WebhookServer *server,
                               Diag *diag);
