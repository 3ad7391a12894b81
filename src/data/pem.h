// data/pem.h: PEM text in memory to and from OpenSSL's objects. The caller frees what it is given.
#pragma once

#include "base/diag.h"

#include <openssl/x509.h>

// PEM text, and its name in error messages: a path, or a field of a Secret or a kubeconfig.
typedef Source Pem;

typedef STACK_OF(X509) CertStack;

// Reads every certificate in the text, and fails if there is none. Other PEM blocks are skipped.
MUST_USE bool pem_read_certs(Pem pem, CertStack **out, Diag *diag);
void pem_free_certs(CertStack *certs);

typedef struct {
    Str type; // such as "PUBLIC KEY"
    Str der;
} PemBlock;

// Decodes a text that holds exactly one block. *out lives in the arena.
MUST_USE bool pem_read_block(Arena *arena, Pem pem, PemBlock *out, Diag *diag);

// Reads the certificates and the key, and fails unless the key belongs to the first certificate.
// Never prompts for a passphrase.
MUST_USE bool pem_read_pair(Pem cert, Pem key, CertStack **certs_out, EVP_PKEY **key_out,
                            Diag *diag);

// These append PEM text, and set out->failed on failure.
void pem_add_cert(Buf *out, const X509 *cert);
void pem_add_key(Buf *out, const EVP_PKEY *key);

// Why the last OpenSSL call on this thread failed. Clears its queue of errors.
const char *openssl_reason(void);
