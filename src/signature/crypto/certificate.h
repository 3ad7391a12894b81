// signature/crypto/certificate.h: reading X.509 certificates. See crypto/key.h for who owns them.
#pragma once

#include "data/pem.h"
#include "signature/crypto/period.h"

// OpenSSL's memory is not counted in the arena. Fulcio's certificates take about 2 KiB.
#define MAX_CERTIFICATE_BYTES (32 * KIB)

// The most certificates that a signature may bring: its own, ten intermediates and a root.
#define MAX_CHAIN_LENGTH 12

// NULL unless `der` is exactly one certificate.
X509 *certificate_from_der(Arena *arena, Str der);

// Fails if the text holds no certificate, or more than `most`.
MUST_USE bool certificates_from_pem(Arena *arena, Pem pem, size_t most, CertStack **out,
                                    Diag *diag);

// An empty stack that only borrows its certificates. NULL if memory has run out.
CertStack *certificates_new(Arena *arena);

// `stack` is from certificates_new. It and `more` may be NULL. False if memory has run out.
MUST_USE bool certificates_add(Arena *arena, CertStack *stack, X509 *certificate);
MUST_USE bool certificates_add_all(Arena *arena, CertStack *stack, const CertStack *more);

Str certificate_der(Arena *arena, const X509 *certificate);

// A period that contains no time if the certificate's dates are malformed.
Period certificate_period(const X509 *certificate);

// As in RFC 2253, in ASCII: "CN=sigstore,O=sigstore.dev".
Str certificate_name_text(Arena *arena, const X509_NAME *name);

// "the certificate of NAME", or "the signing certificate" if it has no subject.
Str certificate_describe(Arena *arena, const X509 *certificate);
