#include "signature/crypto/certificate.h"

#include <openssl/x509v3.h>

static void free_certificate(void *certificate) {
    X509_free(certificate);
}

static void free_stack(void *stack) {
    sk_X509_free(stack);
}

static void free_stack_and_certificates(void *stack) {
    pem_free_certs(stack);
}

// This also has OpenSSL cache the extensions, which it would otherwise do while threads share the
// certificate.
static bool has_valid_extensions(X509 *certificate) {
    return !(X509_get_extension_flags(certificate) & EXFLAG_INVALID);
}

X509 *certificate_from_der(Arena *arena, Str der) {
    const unsigned char *at = str_bytes(der);
    X509 *certificate =
        der.len <= MAX_CERTIFICATE_BYTES ? d2i_X509(NULL, &at, (long)der.len) : NULL;
    bool ok = certificate && arena_defer(arena, free_certificate, certificate) &&
              at == str_bytes(der) + der.len && has_valid_extensions(certificate);
    return ok ? certificate : NULL;
}

bool certificates_from_pem(Arena *arena, Pem pem, size_t most, CertStack **out, Diag *diag) {
    // Decoding is slow, so the certificates are counted first.
    Str rest = pem.text = str_trim(pem.text), begin = STR("-----BEGIN ");
    size_t count = 0;
    for (size_t at; (at = str_find(rest, begin)) != STR_NPOS; rest = str_skip(rest, at + 1))
        count++;
    if (count > most)
        return diag_fail(diag, NO_SPAN, "%.*s holds %zu certificates, and the limit is %zu",
                         STR_ARG(pem.name), count, most);
    if (pem.text.len > most * MAX_CERTIFICATE_BYTES)
        return diag_fail(diag, NO_SPAN, "%.*s is larger than %zu bytes", STR_ARG(pem.name),
                         most * MAX_CERTIFICATE_BYTES);
    if (!pem_read_certs(pem, out, diag))
        return false;
    if (!arena_defer(arena, free_stack_and_certificates, *out))
        return diag_no_memory(diag);
    for (int i = 0; i < sk_X509_num(*out); i++)
        if (!has_valid_extensions(sk_X509_value(*out, i)))
            return diag_fail(diag, NO_SPAN, "certificate %d in %.*s has a malformed extension",
                             i + 1, STR_ARG(pem.name));
    return true;
}

CertStack *certificates_new(Arena *arena) {
    CertStack *stack = sk_X509_new_null();
    arena->exhausted |= !stack;
    return stack && arena_defer(arena, free_stack, stack) ? stack : NULL;
}

bool certificates_add(Arena *arena, CertStack *stack, X509 *certificate) {
    bool ok = stack && sk_X509_push(stack, certificate) > 0;
    arena->exhausted |= !ok;
    return ok;
}

bool certificates_add_all(Arena *arena, CertStack *stack, const CertStack *more) {
    for (int i = 0; i < sk_X509_num(more); i++)
        if (!certificates_add(arena, stack, sk_X509_value(more, i)))
            return false;
    return stack != NULL;
}

Str certificate_der(Arena *arena, const X509 *certificate) {
    unsigned char *der = NULL;
    int length = i2d_X509(certificate, &der);
    return der_take(arena, der, length);
}

Period certificate_period(const X509 *certificate) {
    Period period;
    bool ok = micros_from_asn1(X509_get0_notBefore(certificate), &period.start) &&
              micros_from_asn1(X509_get0_notAfter(certificate), &period.end);
    return ok ? period : (Period){.start = 1, .end = 0};
}

Str certificate_name_text(Arena *arena, const X509_NAME *name) {
    BIO *memory = BIO_new(BIO_s_mem());
    char *text = NULL;
    bool printed = memory && X509_NAME_print_ex(memory, name, 0, XN_FLAG_RFC2253) > 0;
    long length = printed ? BIO_get_mem_data(memory, &text) : 0;
    Str copy = str_copy(arena, (Str){text, (size_t)length});
    BIO_free(memory);
    return copy;
}

Str certificate_describe(Arena *arena, const X509 *certificate) {
    Str name = certificate_name_text(arena, X509_get_subject_name(certificate));
    return name.len ? str_concat(arena, STR("the certificate of "), name)
                    : STR("the signing certificate");
}
