#include "base/printable.h"
#include "signature/loaded_signer.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#define BY_KEY (1u << SIGNER_KEY)
#define KEYLESS (1u << SIGNER_KEYLESS)
#define BY_CERTIFICATE (1u << SIGNER_CERTIFICATE)
#define NOTATION (1u << SIGNER_NOTATION)
#define SIGSTORE (BY_KEY | KEYLESS | BY_CERTIFICATE)

// A part that was ignored would let in signatures that its author meant to keep out. A trusted root
// is not listed, because one setting gives it to every signer.
static bool refuse_unused_parts(const SignerSpec *spec, Diag *diag) {
    static const char *const kinds[] = {[SIGNER_KEY] = "a signer with a key",
                                        [SIGNER_KEYLESS] = "a keyless signer",
                                        [SIGNER_CERTIFICATE] = "a signer with a certificate",
                                        [SIGNER_NOTATION] = "a Notation signer"};
    const struct {
        const char *name;
        bool is_given;
        unsigned used_by;
    } parts[] = {
        {"a key", spec->key.len > 0, BY_KEY},
        {"a hash algorithm", spec->hash_algorithm.len > 0, SIGSTORE},
        {"identities", spec->identities.len > 0, KEYLESS},
        {"extensions", value_member_count(spec->extensions) > 0, KEYLESS},
        {"a certificate", spec->certificate.len > 0, BY_CERTIFICATE},
        {"a certificate chain", spec->chain.len > 0, BY_CERTIFICATE},
        {"root certificates", spec->roots.len > 0, KEYLESS | NOTATION},
        {"a log's key", spec->log_key.len > 0 || spec->ct_log_key.len > 0, SIGSTORE},
    };
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i].is_given && !(parts[i].used_by & 1u << spec->kind))
            return diag_fail(diag, NO_SPAN, "%s cannot have %s", kinds[spec->kind], parts[i].name);
    return true;
}

// Replaces *out, unless the text is empty.
static bool load_authority(Arena *arena, Str name, Str text, AuthorityVec *out, Diag *diag) {
    if (!text.len)
        return true;
    Authority authority;
    *out = (AuthorityVec){0};
    return authority_from_pem(arena, (Pem){name, text}, &authority, diag) &&
           VEC_PUSH(arena, out, authority);
}

// Replaces *out, unless the text is empty.
static bool load_log(Arena *arena, Str name, Str text, TrustedLogVec *out, Diag *diag) {
    if (!text.len)
        return true;
    TrustedLog log;
    *out = (TrustedLogVec){0};
    return trusted_log_from_pem(arena, (Pem){name, text}, &log, diag) && VEC_PUSH(arena, out, log);
}

// As in cosign, a chain that names the certificate of a timestamp authority trusts no other
// certificate from the same root.
static bool require_named_timestamper(Authority *authority, Diag *diag) {
    for (int i = 0; i < sk_X509_num(authority->certificates); i++) {
        X509 *certificate = sk_X509_value(authority->certificates, i);
        if (X509_check_ca(certificate))
            continue;
        if (authority->required)
            return diag_fail(diag, NO_SPAN,
                             "the timestamp chain has more than one certificate that is not a CA");
        authority->required = certificate;
    }
    return true;
}

// Roots that replace Fulcio's may include Fulcio's own, whose intermediates a bundle leaves out.
static bool keep_intermediates(Arena *arena, Signer *signer) {
    signer->intermediates = certificates_new(arena);
    const AuthorityVec *authorities = &signer->trust.authorities;
    for (size_t i = 0; i < authorities->len; i++)
        if (!certificates_add_all(arena, signer->intermediates, authorities->items[i].certificates))
            return false;
    return true;
}

static bool load_trust(Arena *arena, const SignerSpec *spec, Signer *signer, Diag *diag) {
    TrustedRoot *trust = &signer->trust;
    Str root = spec->trusted_root;
    if (!root.len && (signer->needs_chain || (signer->needs_log && !spec->log_key.len)))
        root = trusted_root_public_text();
    if (root.len && !trusted_root_read(arena, root, trust, diag))
        return false;
    if (spec->roots.len && !keep_intermediates(arena, signer))
        return false;
    return load_authority(arena, STR("the list of roots"), spec->roots, &trust->authorities,
                          diag) &&
           load_authority(arena, STR("the certificate chain"), spec->chain, &trust->authorities,
                          diag) &&
           load_authority(arena, STR("the timestamp chain"), spec->timestamp_chain,
                          &trust->timestamp_authorities, diag) &&
           (!spec->timestamp_chain.len ||
            require_named_timestamper(&trust->timestamp_authorities.items[0], diag)) &&
           load_log(arena, STR("the log's key"), spec->log_key, &trust->logs, diag) &&
           load_log(arena, STR("the CT log's key"), spec->ct_log_key, &trust->ct_logs, diag);
}

static bool load_key(Arena *arena, const SignerSpec *spec, Signer *signer, Diag *diag) {
    if (!spec->key.len)
        return diag_fail(diag, NO_SPAN, "the key is empty");
    if (!key_from_pem(arena, (Pem){STR("the key"), spec->key}, &signer->key, diag) ||
        !key_check_supported(signer->key, "the key", diag))
        return false;
    signer->description = key_describe(arena, key_fingerprint(arena, signer->key));
    return true;
}

static Str describe_issued_by(Arena *arena, const Authority *authority) {
    int count = sk_X509_num(authority->anchors);
    if (count != 1)
        return str_format(arena, "a certificate from one of %d roots", count);
    const X509_NAME *name = X509_get_subject_name(sk_X509_value(authority->anchors, 0));
    return str_concat(arena, STR("a certificate from "), certificate_name_text(arena, name));
}

// Loading reads no clock, so this checks the chain at the start of the certificate's life. It is
// checked again at the time of each signature.
static bool check_own_chain(Arena *arena, const Signer *signer, Diag *diag) {
    Micros issued = certificate_period(signer->certificate).start;
    ChainQuery query = {.leaf = signer->certificate, .times = {&issued, 1}, .usage = XKU_CODE_SIGN};
    CertStack *chain;
    return authority_verify(arena, &signer->trust.authorities.items[0], &query, &chain, diag) ==
               CHAIN_VALID ||
           diag_fail(diag, NO_SPAN, "the certificate does not fit the chain: %s", diag->message);
}

static bool load_certificate(Arena *arena, const SignerSpec *spec, Signer *signer, Diag *diag) {
    if (!spec->certificate.len && !spec->chain.len)
        return diag_fail(diag, NO_SPAN, "the certificate and its chain are both empty");
    if (!spec->certificate.len) {
        signer->description = describe_issued_by(arena, &signer->trust.authorities.items[0]);
        return true;
    }
    CertStack *given;
    Pem pem = {STR("the certificate"), spec->certificate};
    if (!certificates_from_pem(arena, pem, MAX_CHAIN_LENGTH, &given, diag))
        return false;
    signer->certificate = sk_X509_value(given, 0);
    signer->key = X509_get0_pubkey(signer->certificate);
    signer->description = identity_describe(arena, signer->certificate);
    return key_check_supported(signer->key, "the certificate's key", diag) &&
           (!spec->chain.len || check_own_chain(arena, signer, diag));
}

static bool load_sigstore(Arena *arena, const SignerSpec *spec, Signer *signer, Diag *diag) {
    signer->hash = hash_from_name(spec->hash_algorithm);
    if (spec->hash_algorithm.len && signer->hash == HASH_NONE)
        return diag_fail(diag, NO_SPAN,
                         "the hash algorithm is '%.*s', expected sha224, sha256, sha384 or sha512",
                         STR_ARG(spec->hash_algorithm));
    signer->needs_log = !spec->ignores_log;
    signer->needs_chain = spec->kind == SIGNER_KEYLESS || spec->chain.len;
    signer->needs_sct = signer->needs_chain && !spec->ignores_sct;
    if (!load_trust(arena, spec, signer, diag))
        return false;
    if (spec->kind == SIGNER_KEY)
        return load_key(arena, spec, signer, diag);
    if (spec->kind == SIGNER_CERTIFICATE)
        return load_certificate(arena, spec, signer, diag);
    if (!identity_policy_load(arena, spec, &signer->identities, diag))
        return false;
    signer->description = signer->identities.description;
    return true;
}

static bool load_notation(Arena *arena, const SignerSpec *spec, Signer *signer, Diag *diag) {
    TrustedRoot *trust = &signer->trust;
    if (!spec->roots.len)
        return diag_fail(diag, NO_SPAN, "a Notation signer needs certificates to trust");
    if (!load_authority(arena, STR("the trust store"), spec->roots, &trust->authorities, diag) ||
        !load_authority(arena, STR("the trust store for timestamps"), spec->timestamp_chain,
                        &trust->timestamp_authorities, diag))
        return false;
    signer->description = describe_issued_by(arena, &trust->authorities.items[0]);
    return true;
}

bool signer_load(Arena *arena, const SignerSpec *spec, const Signer **out, Diag *diag) {
    Signer *signer = ARENA_NEW(arena, Signer, 1);
    if (!signer)
        return diag_no_memory(diag);
    *signer = (Signer){.kind = spec->kind, .needs_timestamp = spec->timestamp_chain.len > 0};
    bool ok = refuse_unused_parts(spec, diag) &&
              (spec->kind == SIGNER_NOTATION ? load_notation(arena, spec, signer, diag)
                                             : load_sigstore(arena, spec, signer, diag));
    ERR_clear_error();
    signer->description = str_printable(arena, signer->description);
    if (arena->exhausted)
        return diag_no_memory(diag);
    if (ok)
        *out = signer;
    return ok;
}
