// cli/standalone.c: linked into the static binary only. That binary runs on any distribution, whose
// NSS and OpenSSL modules were built for other libraries, so it must never load such a module.
#include <nss.h>
#include <openssl/crypto.h>

// Neither call can fail but for want of memory, which the first real use then reports.
__attribute__((constructor)) static void ignore_modules_of_host(void) {
    // glibc has these two built in; nsswitch.conf may name others, such as mdns4 or resolve.
    __nss_configure_lookup("hosts", "files dns");
    // openssl.cnf may name providers and engines. Ciphers come from the built-in provider, so the
    // table of their older names would only delay the start.
    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ADD_ALL_CIPHERS, NULL);
}
