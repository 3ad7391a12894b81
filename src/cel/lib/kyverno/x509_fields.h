// cel/lib/kyverno/x509_fields.h: what x509.decode gives for a certificate and for a request.
#pragma once

#include "cel/value.h"

#include <openssl/x509.h>

// `der` is what the object was parsed from. These return a map that points at neither, or an error.
Value x509_certificate_fields(Arena *arena, X509 *cert, Str der);
Value x509_request_fields(Arena *arena, X509_REQ *request, Str der);
