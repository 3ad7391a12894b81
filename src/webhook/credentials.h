// webhook/credentials.h: from the files that hold the certificate to the server that presents it.
#pragma once

#include "net/pem.h"
#include "webhook/server.h"

typedef struct {
    Str cert_path, key_path;
    Str client_ca_path; // may be empty
    Str own_folder;     // set if the pair is in a folder of webhook/cert_dir.h
    StrVec names;       // that such a certificate must cover, beyond loopback
    StrVec addresses;   // that it covers too, if usher makes it
} Credentials;

// Reads the files afresh, and logs what the server now presents. A failure changes nothing.
MUST_USE bool credentials_load(const Credentials *credentials, Server *server, Diag *diag);

// The same for a pair in memory. A certificate with no name is a stopgap, of which neither the log
// nor the metrics speak.
MUST_USE bool credentials_present(Pem cert, Pem key, Str client_ca_path, Server *server,
                                  Diag *diag);
