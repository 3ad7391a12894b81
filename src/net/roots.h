// net/roots.h: the system's root certificates.
//
// OpenSSL 3.0 spends more on parsing a distribution's bundle than on all the rest of a short
// command. So the certificates are kept as DER, and only those that a server's chain names are
// parsed.
#pragma once

#include "base/diag.h"

#include <openssl/ssl.h>

// The file that SSL_CERT_FILE names, or else the distribution's bundle. NULL if there is none.
const char *roots_file(void);

// Makes `context` also trust the certificates in roots_file, and in all files in the folders of
// SSL_CERT_DIR. Only one thread may then use the context, and only while `arena` lives.
MUST_USE bool roots_trust_on_demand(Arena *arena, SSL_CTX *context, Diag *diag);
