#include "oci/settings.h"

#include "data/scalar/image_reference.h"
#include "signature/sigstore/trusted_root.h"

#include <openssl/err.h>

#define TRUSTED_ROOT_MEMORY_LIMIT (64 * MIB)

bool image_settings_check_host(Str host, Diag *diag) {
    if (image_reference_is_registry(host))
        return true;
    // A URL is not quoted, because it may hold a password.
    if (str_contains(host, STR("/")) || str_contains(host, STR("@")))
        return diag_fail(diag, NO_SPAN, "a registry is HOST or HOST:PORT, with no scheme or path");
    return diag_fail(diag, NO_SPAN, "'%.*s' is not a HOST or HOST:PORT", STR_ARG(host));
}

bool image_settings_check_ca(const Pem *ca, Diag *diag) {
    CertStack *certs;
    if (!pem_read_certs(*ca, &certs, diag))
        return false;
    pem_free_certs(certs);
    return true;
}

bool image_settings_check_trusted_root(const Source *root, Diag *diag) {
    Arena scratch = arena_make(TRUSTED_ROOT_MEMORY_LIMIT);
    bool ok = trusted_root_read(&scratch, root->text, &(TrustedRoot){0}, diag);
    arena_free(&scratch);
    ERR_clear_error();
    return ok ||
           diag_fail(diag, NO_SPAN, "cannot use %.*s: %s", STR_ARG(root->name), diag->message);
}
