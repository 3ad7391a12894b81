#include "data/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>

const char *openssl_reason(void) {
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    return reason ? reason : "unknown error in OpenSSL";
}

static BIO *open_text(Str text) {
    return BIO_new_mem_buf(str_chars(text), (int)size_min(text.len, INT_MAX));
}

// NOLINTNEXTLINE(readability-non-const-parameter): the type is OpenSSL's
static int no_passphrase(char *buffer, int size, int writing, void *data) {
    (void)buffer, (void)size, (void)writing, (void)data;
    return -1;
}

void pem_free_certs(CertStack *certs) {
    sk_X509_pop_free(certs, X509_free);
}

bool pem_read_certs(Pem pem, CertStack **out, Diag *diag) {
    ERR_clear_error();
    BIO *text = open_text(pem.text);
    CertStack *certs = sk_X509_new_null();
    for (X509 *cert;
         text && certs && (cert = PEM_read_bio_X509(text, NULL, no_passphrase, NULL));) {
        if (!sk_X509_push(certs, cert)) {
            X509_free(cert);
            break;
        }
    }
    BIO_free(text);
    bool at_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    const char *reason = openssl_reason();
    int count = sk_X509_num(certs);
    if (at_end && count > 0) {
        *out = certs;
        return true;
    }
    pem_free_certs(certs);
    if (!at_end)
        return diag_fail(diag, NO_SPAN, "certificate %d in %.*s is damaged: %s", count + 1,
                         STR_ARG(pem.name), reason);
    diag_set_fix(diag, "%s",
                 str_contains(pem.text, STR("PRIVATE KEY-----"))
                     ? "it holds a private key: are the certificate and the key swapped?"
                     : "it should have a line '-----BEGIN CERTIFICATE-----'");
    return diag_fail(diag, NO_SPAN, "%.*s holds no PEM certificate", STR_ARG(pem.name));
}

static bool read_next_block(Arena *arena, BIO *text, PemBlock *out) {
    char *type = NULL, *headers = NULL;
    unsigned char *der = NULL;
    long length = 0;
    if (!PEM_read_bio(text, &type, &headers, &der, &length))
        return false;
    out->type = str_copy(arena, str_from(type));
    out->der = str_copy(arena, (Str){(const char *)der, (size_t)length});
    OPENSSL_free(type);
    OPENSSL_free(headers);
    OPENSSL_free(der);
    return true;
}

bool pem_read_block(Arena *arena, Pem pem, PemBlock *out, Diag *diag) {
    BIO *text = open_text(str_trim(pem.text));
    if (!text)
        return diag_no_memory(diag);
    PemBlock second;
    bool has_first = read_next_block(arena, text, out);
    bool has_second = has_first && read_next_block(arena, text, &second);
    BIO_free(text);
    ERR_clear_error();
    if (arena->exhausted)
        return diag_no_memory(diag);
    if (has_second)
        return diag_fail(diag, NO_SPAN, "%.*s holds more than one PEM block", STR_ARG(pem.name));
    return has_first || diag_fail(diag, NO_SPAN, "%.*s is not valid PEM", STR_ARG(pem.name));
}

static bool read_any_key(Pem pem, EVP_PKEY **out, Diag *diag) {
    BIO *text = open_text(pem.text);
    *out = text ? PEM_read_bio_PrivateKey(text, NULL, no_passphrase, NULL) : NULL;
    BIO_free(text);
    ERR_clear_error();
    if (*out)
        return true;
    if (str_contains(pem.text, STR("ENCRYPTED"))) {
        diag_set_fix(diag, "remove the passphrase with 'openssl pkey'");
        return diag_fail(diag, NO_SPAN, "the private key in %.*s is encrypted", STR_ARG(pem.name));
    }
    if (str_contains(pem.text, STR("PRIVATE KEY-----")))
        return diag_fail(diag, NO_SPAN, "the private key in %.*s is damaged", STR_ARG(pem.name));
    diag_set_fix(diag, "it should have a line such as '-----BEGIN PRIVATE KEY-----'");
    return diag_fail(diag, NO_SPAN, "%.*s holds no PEM private key", STR_ARG(pem.name));
}

// Reads a private key of the same type as `public_key`. When OpenSSL knows the type, it sets up
// fewer decoders and takes a third of the time.
static bool read_key_like(Pem pem, const EVP_PKEY *public_key, EVP_PKEY **out) {
    *out = NULL;
    BIO *text = public_key ? open_text(pem.text) : NULL;
    unsigned char *der = NULL;
    long length = 0;
    if (text &&
        PEM_bytes_read_bio(&der, &length, NULL, PEM_STRING_EVP_PKEY, text, no_passphrase, NULL)) {
        const unsigned char *at = der;
        *out = d2i_PrivateKey(EVP_PKEY_get_base_id(public_key), NULL, &at, length);
        OPENSSL_clear_free(der, (size_t)length);
    }
    BIO_free(text);
    ERR_clear_error();
    return *out != NULL;
}

bool pem_read_pair(Pem cert, Pem key, CertStack **certs_out, EVP_PKEY **key_out, Diag *diag) {
    if (!pem_read_certs(cert, certs_out, diag))
        return false;
    X509 *leaf = sk_X509_value(*certs_out, 0);
    if (read_key_like(key, X509_get0_pubkey(leaf), key_out) || read_any_key(key, key_out, diag)) {
        if (X509_check_private_key(leaf, *key_out) == 1)
            return true;
        ERR_clear_error();
        EVP_PKEY_free(*key_out);
        diag_set_fix(diag, "use the key that it was issued for; in a chain, it must come first");
        diag_set(diag, NO_SPAN, "the private key in %.*s does not match the certificate in %.*s",
                 STR_ARG(key.name), STR_ARG(cert.name));
    }
    pem_free_certs(*certs_out);
    return false;
}

static void add_written(Buf *out, BIO *memory, bool written) {
    char *text = NULL;
    long length = written ? BIO_get_mem_data(memory, &text) : 0;
    if (length > 0)
        buf_add(out, (Str){text, (size_t)length});
    else
        out->failed = true;
    BIO_free(memory);
}

void pem_add_cert(Buf *out, const X509 *cert) {
    BIO *memory = BIO_new(BIO_s_mem());
    add_written(out, memory, memory && PEM_write_bio_X509(memory, cert));
}

void pem_add_key(Buf *out, const EVP_PKEY *key) {
    BIO *memory = BIO_new(BIO_s_mem());
    add_written(out, memory,
                memory && PEM_write_bio_PrivateKey(memory, key, NULL, NULL, 0, NULL, NULL));
}
