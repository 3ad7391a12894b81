#include "net/roots.h"

#include "host/environment.h"
#include "host/files.h"

#include <dirent.h>
#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <unistd.h>

// OpenSSL looks only where the distribution that built it keeps the bundle, but a static binary may
// run on any distribution.
const char *roots_file(void) {
    const char *const bundles[] = {
        X509_get_default_cert_file(),
        "/etc/ssl/certs/ca-certificates.crt", // Debian, Ubuntu, Arch, Alpine, and usher's image
        "/etc/pki/tls/certs/ca-bundle.crt",   // Fedora, RHEL
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", // their newer releases
        "/etc/ssl/ca-bundle.pem",                            // SUSE
        "/etc/ssl/cert.pem",
    };
    Str chosen = environment_get("SSL_CERT_FILE");
    if (chosen.len)
        return chosen.ptr;
    for (size_t i = 0; i < COUNT_OF(bundles); i++) {
        if (access(bundles[i], R_OK) == 0)
            return bundles[i];
    }
    return NULL;
}

// Appends the DER of each certificate. As in Go, other blocks and damaged ones are skipped.
static bool read_file(Arena *arena, const char *path, StrVec *roots, Diag *diag) {
    Arena scratch = arena_make(arena->limit);
    Str text = {0};
    bool is_read = file_read(&scratch, str_from(path), &text, diag);
    BIO *input = is_read ? BIO_new_mem_buf(str_chars(text), (int)text.len) : NULL;
    while (input && !BIO_eof(input) && !arena->exhausted) {
        char *name = NULL, *header = NULL;
        unsigned char *der = NULL;
        long length = 0;
        size_t left = BIO_ctrl_pending(input);
        if (PEM_read_bio(input, &name, &header, &der, &length) && !strcmp(name, PEM_STRING_X509))
            (void)VEC_PUSH(arena, roots, str_copy(arena, (Str){(const char *)der, (size_t)length}));
        OPENSSL_free(name);
        OPENSSL_free(header);
        OPENSSL_free(der);
        if (BIO_ctrl_pending(input) == left)
            break;
    }
    ERR_clear_error();
    BIO_free(input);
    arena_free(&scratch);
    return is_read && ((input && !arena->exhausted) || diag_no_memory(diag));
}

// As in Go, the files need not be named by their hashes, and one that cannot be read is skipped.
static bool read_folder(Arena *arena, Str path, StrVec *roots, Diag *diag) {
    DIR *folder = opendir(str_chars(str_copy(arena, path)));
    if (!folder)
        return errno == ENOENT || file_fail(diag, "read", path, errno);
    // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this DIR
    for (const struct dirent *entry; (entry = readdir(folder));) {
        Str file = str_format(arena, "%.*s/%s", STR_ARG(path), entry->d_name);
        struct stat status;
        if (file_stat(file, &status) && S_ISREG(status.st_mode))
            (void)read_file(arena, str_chars(file), roots, &(Diag){0});
    }
    closedir(folder);
    return !arena->exhausted || diag_no_memory(diag);
}

// Moves each root that holds the bytes of `name` into the store. Go too compares names as bytes.
static void add_roots_named(StrVec *roots, const X509_NAME *name, X509_STORE *store) {
    const unsigned char *bytes = NULL;
    size_t size = 0;
    if (!X509_NAME_get0_der(name, &bytes, &size))
        return;
    for (size_t i = 0; i < roots->len; i++) {
        Str *root = &roots->items[i];
        if (!str_contains(*root, (Str){(const char *)bytes, size}))
            continue;
        const unsigned char *der = (const unsigned char *)root->ptr;
        X509 *cert = d2i_X509(NULL, &der, (long)root->len);
        if (cert && X509_STORE_add_cert(store, cert))
            *root = STR("");
        X509_free(cert);
    }
}

static int verify_chain(X509_STORE_CTX *verification, void *roots) {
    X509_STORE *store = X509_STORE_CTX_get0_store(verification);
    // In a handshake this is the server's whole chain, its own certificate included.
    const STACK_OF(X509) *chain = X509_STORE_CTX_get0_untrusted(verification);
    ERR_set_mark();
    for (int i = 0; i < sk_X509_num(chain); i++) {
        add_roots_named(roots, X509_get_issuer_name(sk_X509_value(chain, i)), store);
        add_roots_named(roots, X509_get_subject_name(sk_X509_value(chain, i)), store);
    }
    ERR_pop_to_mark();
    return X509_verify_cert(verification) > 0;
}

bool roots_trust_on_demand(Arena *arena, SSL_CTX *context, Diag *diag) {
    StrVec *roots = ARENA_NEW(arena, StrVec, 1);
    if (!roots)
        return diag_no_memory(diag);
    const char *file = roots_file();
    if (file && !read_file(arena, file, roots, diag))
        return diag_fail(diag, NO_SPAN, "%s: %s",
                         environment_get("SSL_CERT_FILE").len ? "SSL_CERT_FILE"
                                                              : "the system's root certificates",
                         diag->message);
    Str folders = environment_get("SSL_CERT_DIR");
    for (Str folder; str_next_part(&folders, ':', &folder);) {
        if (!read_folder(arena, folder, roots, diag))
            return diag_fail(diag, NO_SPAN, "SSL_CERT_DIR: %s", diag->message);
    }
    X509_STORE_set_flags(SSL_CTX_get_cert_store(context), X509_V_FLAG_PARTIAL_CHAIN);
    SSL_CTX_set_cert_verify_callback(context, verify_chain, roots);
    return true;
}
