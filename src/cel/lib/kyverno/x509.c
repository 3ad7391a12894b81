// Kyverno's x509.decode.
#include "cel/lib/costs.h"
#include "cel/lib/kyverno/x509_fields.h"
#include "cel/libraries.h"

#include <openssl/err.h>
#include <openssl/pem.h>

// The cost of OpenSSL's setting up a decoder for the key, which outweighs the parsing.
#define DECODE_COST 5000

// No real certificate is this large, and OpenSSL's memory is not counted in the arena.
#define MAX_DER_BYTES (256 * KIB)

static Value decode_der(Arena *arena, Str type, Str der) {
    const unsigned char *next = (const unsigned char *)der.ptr, *end = next + der.len;
    Value fields = cel_error_from(STR("x509: malformed certificate or request"));
    if (der.len > MAX_DER_BYTES)
        return cel_error_from(STR("x509: the PEM block is larger than 256 KiB"));
    if (str_is(type, PEM_STRING_X509)) {
        X509 *cert = d2i_X509(NULL, &next, (long)der.len);
        if (cert && next == end)
            fields = x509_certificate_fields(arena, cert, der);
        X509_free(cert);
    } else if (str_is(type, PEM_STRING_X509_REQ)) {
        X509_REQ *request = d2i_X509_REQ(NULL, &next, (long)der.len);
        if (request && next == end)
            fields = x509_request_fields(arena, request, der);
        X509_REQ_free(request);
    } else {
        return cel_error_from(
            STR("x509: the first PEM block is no CERTIFICATE or CERTIFICATE REQUEST"));
    }
    return fields;
}

static Value decode(CelEval *eval, const Value *args) {
    BIO *text = BIO_new_mem_buf(args[0].chars, (int)size_min(args[0].len, INT_MAX));
    char *type = NULL, *headers = NULL;
    unsigned char *der = NULL;
    long len = 0;
    Value result = text && PEM_read_bio(text, &type, &headers, &der, &len)
                       ? decode_der(eval->arena, str_from(type), (Str){(char *)der, (size_t)len})
                       : cel_error_from(STR("failed to decode PEM block"));
    OPENSSL_free(type);
    OPENSSL_free(headers);
    OPENSSL_free(der);
    BIO_free(text);
    // This thread also does TLS, which would take an error that is left in the queue for its own.
    ERR_clear_error();
    return result;
}

static uint64_t decode_cost(const Value *args, size_t count) {
    return DECODE_COST + 10 * cel_cost_read(args, count);
}

// clang-format off
static const CelOverload overloads[] = {
    {"x509.decode", CEL_GLOBAL, {CEL_STRING}, CEL_DYN, decode, decode_cost,
     .doc = "The first PEM block, a certificate or a request with an RSA key, under Go's field "
            "names: `Issuer.CommonName`, `DNSNames`, `IPAddresses`, `IsCA`, `KeyUsage`, "
            "`ExtKeyUsage`, `NotBefore`, `NotAfter`, `SerialNumber`, `PublicKey.N`, `Extensions` "
            "and others. Only a request has a `Subject`, and it lacks Kyverno's `Attributes`. An "
            "empty list is null. Nothing is verified, and any other text is an error.",
     .example = "[].all(pem, 'example.com' in x509.decode(pem).DNSNames)"},
};
// clang-format on

const CelLibrary cel_kyverno_x509_library = {
    .title = "Certificates",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
    .not_in_kubernetes = true,
};
