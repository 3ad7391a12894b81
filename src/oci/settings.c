#include "oci/settings.h"

#include "data/scalar/image_reference.h"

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
    return root->text.len > 0 || diag_fail(diag, NO_SPAN, "%.*s is empty", STR_ARG(root->name));
}
