#include "webhook/tls/cert_dir.h"

#include "data/scalar/time_text.h"
#include "host/environment.h"
#include "host/files.h"
#include "host/log.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define SCRATCH_LIMIT (16 * MIB)

// A certificate and its key, as the folder has them.
typedef struct {
    Pem cert, key;     // the text is empty if the file does not exist
    CertInfoVec chain; // empty if the certificate's file does not exist
} StoredPair;

typedef struct {
    Arena *arena;
    Str path;
    int64_t now;
    StoredPair ca, leaf;
} CertFolder;

bool cert_dir_default(Arena *arena, Str *out, Diag *diag) {
    Str state = environment_get("XDG_STATE_HOME"), home = environment_get("HOME");
    if (str_has_prefix(state, STR("/"))) {
        *out = str_concat(arena, state, STR("/usher"));
    } else if (str_has_prefix(home, STR("/"))) {
        *out = str_concat(arena, home, STR("/.local/state/usher"));
    } else {
        diag_set_fix(diag, "pass --cert-dir, or --tls-cert and --tls-key");
        return diag_fail(diag, NO_SPAN, "there is no folder for a certificate: HOME is not set");
    }
    return !arena->exhausted || diag_no_memory(diag);
}

Str cert_dir_path(Arena *arena, Str folder, const char *file) {
    str_take_suffix(&folder, STR("/"));
    return str_format(arena, "%.*s/%s", STR_ARG(folder), file);
}

static bool exists(Str path) {
    struct stat status;
    return lstat(str_chars(path), &status) == 0;
}

static bool read_stored(CertFolder *folder, const char *cert, const char *key, StoredPair *out,
                        Diag *diag) {
    Arena *arena = folder->arena;
    out->cert.name = cert_dir_path(arena, folder->path, cert);
    out->key.name = cert_dir_path(arena, folder->path, key);
    if (exists(out->key.name) && !file_read(arena, out->key.name, &out->key.text, diag))
        return false;
    return !exists(out->cert.name) || (file_read(arena, out->cert.name, &out->cert.text, diag) &&
                                       cert_inspect(arena, out->cert, &out->chain, diag));
}

static bool is_foreign(const StoredPair *stored) {
    for (size_t i = 0; i < stored->chain.len; i++)
        if (!stored->chain.items[i].made_by_usher)
            return true;
    return false;
}

// Empty if the certificate covers all the names.
static Str first_uncovered(const CertInfo *cert, const StrVec *names) {
    for (size_t i = 0; i < names->len; i++)
        if (!cert_covers(cert, names->items[i]))
            return names->items[i];
    return STR("");
}

static bool add_names(Arena *arena, StrVec *names, const StrVec *more) {
    for (size_t i = 0; i < more->len; i++)
        if (!str_vec_has(names, more->items[i]) && !VEC_PUSH(arena, names, more->items[i]))
            return false;
    return true;
}

static bool refuse_to_replace(Str path, Diag *diag) {
    diag_set_fix(diag, "choose another --cert-dir, or pass --tls-cert and --tls-key");
    return diag_fail(diag, NO_SPAN,
                     "a new certificate would replace %.*s, which usher did not make",
                     STR_ARG(path));
}

// The old CAs stay in the bundle until they expire, since another server may still present a
// certificate that one of them signed.
static bool replace_ca(CertFolder *folder, CertPair *out, Diag *diag) {
    const StoredPair *ca = &folder->ca;
    if (!cert_make_ca(folder->arena, folder->now, CERT_DIR_CA_DAYS * SECONDS_PER_DAY, out, diag))
        return false;
    Buf bundle = buf_in(folder->arena);
    buf_add(&bundle, out->cert);
    for (size_t i = 0; i < ca->chain.len; i++)
        if (ca->chain.items[i].not_after > folder->now)
            buf_add(&bundle, ca->chain.items[i].pem);
    if (bundle.failed)
        return diag_no_memory(diag);
    // ca.crt comes first, since it shows that the other files are usher's.
    if (!file_replace(ca->cert.name, buf_str(&bundle), 0644, diag) ||
        !file_replace(ca->key.name, out->key, 0600, diag))
        return false;
    bool is_first = ca->chain.len == 0 && folder->leaf.chain.len == 0;
    LOG(is_first ? LOG_INFO : LOG_WARN,
        is_first ? "made a CA" : "made a new CA, which clients must be given",
        log_str("file", ca->cert.name));
    return true;
}

static bool obtain_ca(CertFolder *folder, CertPair *out, Diag *diag) {
    const StoredPair *ca = &folder->ca;
    if (is_foreign(ca))
        return refuse_to_replace(ca->cert.name, diag);
    if (ca->chain.len == 0 && folder->leaf.chain.len == 0) {
        if (exists(ca->key.name) || exists(folder->leaf.key.name))
            return refuse_to_replace(exists(ca->key.name) ? ca->key.name : folder->leaf.key.name,
                                     diag);
    }
    Diag ignored = {0};
    if (ca->chain.len == 0 || cert_needs_renewal(ca->chain.items, folder->now) ||
        !cert_check_pair(ca->cert, ca->key, &ignored))
        return replace_ca(folder, out, diag);
    *out = (CertPair){ca->chain.items[0].pem, ca->key.text};
    return true;
}

static bool issue(CertFolder *folder, const StrVec *wanted, const char *reason, Diag *diag) {
    const StoredPair *leaf = &folder->leaf;
    // The old names stay, or two servers with different names would keep undoing each other's.
    StrVec names = {0};
    const CertInfo *old = leaf->chain.len ? leaf->chain.items : &(CertInfo){0};
    if (!add_names(folder->arena, &names, wanted) ||
        !add_names(folder->arena, &names, &old->dns_names) ||
        !add_names(folder->arena, &names, &old->ips))
        return diag_no_memory(diag);
    CertPair ca, made;
    if (!obtain_ca(folder, &ca, diag) ||
        !cert_issue(folder->arena, ca, &names, folder->now, CERT_DIR_LEAF_DAYS * SECONDS_PER_DAY,
                    &made, diag))
        return false;
    // Delete the certificate first, so that a crash between the two writes leaves no certificate
    // rather than one that does not match the key.
    unlink(str_chars(leaf->cert.name));
    if (!file_replace(leaf->key.name, made.key, 0600, diag) ||
        !file_replace(leaf->cert.name, made.cert, 0644, diag))
        return false;
    LOG(LOG_INFO, "made a certificate", log_str("file", leaf->cert.name),
        log_cstr("reason", reason));
    return true;
}

static bool check_foreign(const StoredPair *leaf, const StrVec *names, Diag *diag) {
    Str missing = first_uncovered(leaf->chain.items, names);
    if (missing.len == 0)
        return true;
    diag_set_fix(diag, "have it reissued, or choose another --cert-dir");
    return diag_fail(diag, NO_SPAN, "%.*s does not cover %.*s, and usher did not make it",
                     STR_ARG(leaf->cert.name), STR_ARG(missing));
}

static bool renew(CertFolder *folder, const StrVec *names, Diag *diag) {
    if (issue(folder, names, "the old one is due for renewal", diag))
        return true;
    if (!exists(folder->leaf.cert.name) || folder->leaf.chain.items[0].not_after <= folder->now)
        return false;
    log_diag(LOG_WARN, "cannot renew the certificate", diag);
    *diag = (Diag){0};
    return true;
}

static bool prepare(CertFolder *folder, const StrVec *extra_names, const StrVec *addresses,
                    Diag *diag) {
    const StoredPair *leaf = &folder->leaf;
    if (!read_stored(folder, "tls.crt", "tls.key", &folder->leaf, diag))
        return false;
    if (is_foreign(leaf))
        return check_foreign(leaf, extra_names, diag);

    Str loopback[] = {STR("localhost"), STR("127.0.0.1"), STR("::1")};
    StrVec names = {0};
    if (!add_names(folder->arena, &names, &(StrVec){loopback, COUNT_OF(loopback)}) ||
        !add_names(folder->arena, &names, extra_names) ||
        !add_names(folder->arena, &names, addresses))
        return diag_no_memory(diag);
    if (!read_stored(folder, "ca.crt", "ca.key", &folder->ca, diag))
        return false;
    if (leaf->chain.len == 0)
        return issue(folder, &names, "there was none", diag);
    // A key that does not match is not replaced, since the user may be halfway through copying in a
    // pair of their own.
    if (!file_read(folder->arena, leaf->key.name, &folder->leaf.key.text, diag) ||
        !cert_check_pair(leaf->cert, leaf->key, diag)) {
        diag_set_fix(diag, "delete %.*s, and usher will make a new pair", STR_ARG(leaf->cert.name));
        return false;
    }
    Diag ignored = {0};
    if (first_uncovered(leaf->chain.items, &names).len > 0)
        return issue(folder, &names, "the old one lacks a name", diag);
    if (!cert_verify_signatures(leaf->cert, folder->ca.cert, &ignored))
        return issue(folder, &names, "the old one is not signed by ca.crt", diag);
    return !cert_needs_renewal(leaf->chain.items, folder->now) || renew(folder, &names, diag);
}

bool cert_dir_prepare(Str folder, const StrVec *names, const StrVec *addresses, int64_t now,
                      Diag *diag) {
    if (!file_make_folder(folder, 0755, diag)) {
        diag_set_fix(diag, "pass a --cert-dir that can be written, or --tls-cert and --tls-key");
        return false;
    }
    Arena arena = arena_make(SCRATCH_LIMIT);
    // Where the file system has no locks, only servers that start at the same moment are at risk.
    int lock = open(str_chars(str_copy(&arena, folder)), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock >= 0)
        flock(lock, LOCK_EX);
    bool prepared = prepare(&(CertFolder){&arena, folder, now}, names, addresses, diag);
    if (lock >= 0)
        close(lock);
    arena_free(&arena);
    return prepared;
}
