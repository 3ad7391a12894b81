#include "cli/verify/flags.h"

#include "cel/lib/regex/pattern.h"
#include "data/build.h"
#include "host/files.h"
#include "signature/sigstore/identity.h"

// clang-format off
const Flag verify_signer_flags[] = {
    {"key", 0, "FILE", "The signer's public key"},
    {"certificate-identity", 0, "ID", "For keyless signing: the signer's e-mail address or URI"},
    {"certificate-identity-regexp", 0, "PATTERN", "The same, as a pattern, which is not anchored"},
    {"certificate-oidc-issuer", 0, "URL", "The issuer that vouched for that identity"},
    {"certificate-oidc-issuer-regexp", 0, "PATTERN", "The same, as a pattern"},
    {"certificate-extension", 0, "NAME=VALUE", "An extension that Fulcio's certificate must have, "
                                               "such as sourceRepositoryURI", .repeats = true},
    {"ca-roots", 0, "FILE", "For keyless signing: the CAs to trust, in place of Fulcio's"},
    {"certificate", 0, "FILE", "The signer's own certificate"},
    {"certificate-chain", 0, "FILE", "The CAs that issued the signer's own certificate, with the "
                                     "root last"},
    {"timestamp-certificate-chain", 0, "FILE", "Require a timestamp from this authority"},
    {"signature-digest-algorithm", 0, "sha224|sha256|sha384|sha512", "The hash that the key signs "
                                                                     "(default: follows from the key)"},
    {"insecure-ignore-tlog", 0, NULL, "Require no entry in a transparency log"},
    {"insecure-ignore-sct", 0, NULL, "Require no proof that the certificate was logged"},
    {"notation-ca", 0, "FILE", "Verify Notation's signatures, and trust these certificates"},
    {"notation-tsa", 0, "FILE", "For Notation: require a timestamp from this authority"},
    {NULL},
};

const Flag verify_claim_flags[] = {
    {"type", 0, "TYPE", "Require an attestation with this predicate type: a URI, or a short name "
                        "such as spdx. For Notation, a referrer's artifactType"},
    {"annotations", 'a', "KEY=VALUE", "An annotation that the signature must have", .repeats = true},
    {NULL},
};

#define IDENTITY_FLAGS "certificate-identity certificate-identity-regexp certificate-oidc-issuer " \
                       "certificate-oidc-issuer-regexp certificate-extension ca-roots"
#define SIGSTORE_FLAGS "timestamp-certificate-chain signature-digest-algorithm " \
                       "insecure-ignore-tlog insecure-ignore-sct"

// A kind of signer is chosen by one of its `own` flags, and also takes those that it `shares`.
static const struct {
    SignerKind kind;
    const char *own, *shares;
} signer_kinds[] = {
    {SIGNER_KEY, "key", SIGSTORE_FLAGS},
    {SIGNER_CERTIFICATE, "certificate certificate-chain", SIGSTORE_FLAGS},
    {SIGNER_KEYLESS, IDENTITY_FLAGS, SIGSTORE_FLAGS},
    {SIGNER_NOTATION, "notation-ca", "notation-tsa"},
};

static const struct {
    const char *flag;
    size_t offset;
} file_flags[] = {
    {"key", offsetof(SignerSpec, key)},
    {"ca-roots", offsetof(SignerSpec, roots)},
    {"certificate", offsetof(SignerSpec, certificate)},
    {"certificate-chain", offsetof(SignerSpec, chain)},
    {"timestamp-certificate-chain", offsetof(SignerSpec, timestamp_chain)},
    {"notation-ca", offsetof(SignerSpec, roots)},
    {"notation-tsa", offsetof(SignerSpec, timestamp_chain)},
    {"trusted-root", offsetof(SignerSpec, trusted_root)},
};
// clang-format on

// NULL if none of `names` is given.
static const char *first_given(const Args *args, const char *names) {
    for (const Flag *flag = verify_signer_flags; flag->name; flag++)
        if (args_has(args, flag->name) && str_is_one_of(str_from(flag->name), names))
            return flag->name;
    return NULL;
}

// A flag that would be ignored is refused, because its user takes it for a check that is made.
static bool read_kind(const Args *args, SignerKind *out, Diag *diag) {
    for (size_t i = 0; i < COUNT_OF(signer_kinds); i++) {
        const char *chosen = first_given(args, signer_kinds[i].own);
        if (!chosen)
            continue;
        *out = signer_kinds[i].kind;
        for (const Flag *flag = verify_signer_flags; flag->name; flag++)
            if (args_has(args, flag->name) &&
                !str_is_one_of(str_from(flag->name), signer_kinds[i].own) &&
                !str_is_one_of(str_from(flag->name), signer_kinds[i].shares))
                return diag_fail(diag, NO_SPAN, "--%s does not go with --%s", flag->name, chosen);
        return *out != SIGNER_NOTATION || !args_has(args, "trusted-root") ||
               diag_fail(diag, NO_SPAN, "--trusted-root does not go with --%s", chosen);
    }
    diag_set_fix(diag, "add --key FILE, or --certificate-identity and --certificate-oidc-issuer");
    return diag_fail(diag, NO_SPAN, "no flag says who must have signed");
}

static bool read_exact_or_pattern(const Args *args, const char *name, const char *pattern_name,
                                  Str *exact, Str *pattern, Diag *diag) {
    const Regex *regex;
    *exact = args_text(args, name, "");
    *pattern = args_text(args, pattern_name, "");
    if (exact->len && pattern->len)
        return diag_fail(diag, NO_SPAN, "--%s does not go with --%s", pattern_name, name);
    if (exact->len == 0 && pattern->len == 0)
        return diag_fail(diag, NO_SPAN, "an identity also needs --%s or --%s", name, pattern_name);
    return pattern->len == 0 || regex_pattern_compile(args->arena, *pattern, &regex, diag) ||
           diag_fail(diag, NO_SPAN, "--%s: %s", pattern_name, diag->message);
}

static bool read_pairs(const Args *args, const char *name, Value *out, Diag *diag) {
    StrVec pairs = args_all(args, name);
    MapBuilder map = {.arena = args->arena};
    for (size_t i = 0; i < pairs.len; i++) {
        Str key, text;
        if (!str_cut(pairs.items[i], '=', &key, &text) || key.len == 0)
            return diag_fail(diag, NO_SPAN, "--%s must be like KEY=VALUE, not '%.*s'", name,
                             STR_ARG(pairs.items[i]));
        Value earlier = map_find(&map, value_string(key));
        if (value_exists(earlier) && !str_eq(value_str(earlier), text))
            return diag_fail(diag, NO_SPAN, "--%s gives '%.*s' two values", name, STR_ARG(key));
        map_put(&map, value_string(key), value_string(text));
    }
    *out = value_unless_empty(map_finish(&map));
    return !args->arena->exhausted || diag_no_memory(diag);
}

static bool read_identity(const Args *args, SignerSpec *out, Diag *diag) {
    SignerIdentity identity;
    return !first_given(args, IDENTITY_FLAGS) ||
           (read_exact_or_pattern(args, "certificate-identity", "certificate-identity-regexp",
                                  &identity.subject, &identity.subject_pattern, diag) &&
            read_exact_or_pattern(args, "certificate-oidc-issuer", "certificate-oidc-issuer-regexp",
                                  &identity.issuer, &identity.issuer_pattern, diag) &&
            read_pairs(args, "certificate-extension", &out->extensions, diag) &&
            (VEC_PUSH(args->arena, &out->identities, identity) || diag_no_memory(diag)));
}

// A misspelt name is a bad flag, and must not be reported as a signature that fails.
static bool check_extensions(Arena *arena, const SignerSpec *spec, Diag *diag) {
    return !value_exists(spec->extensions) ||
           identity_policy_load(arena, spec, &(IdentityPolicy){0}, diag) ||
           diag_fail(diag, NO_SPAN, "--certificate-extension: %s", diag->message);
}

// cosign also takes the address of a KMS, a Secret, a variable or a web server for a key.
static bool check_key_is_file(Str key, Diag *diag) {
    struct stat status;
    Str scheme, rest;
    str_cut(key, ':', &scheme, &rest);
    if (!(str_has_prefix(rest, STR("//")) || str_is(scheme, "pkcs11")) || file_stat(key, &status))
        return true;
    if (str_is_one_of(scheme, "http https"))
        diag_set_fix(diag, "download the key, and give the file");
    else
        diag_set_fix(diag, "save the public key with 'cosign public-key --key ADDRESS > "
                           "cosign.pub', and give that file");
    return diag_fail(diag, NO_SPAN, "--key must be a file: %.*s: addresses are not supported",
                     STR_ARG(scheme));
}

bool verify_flags_read_signer(const Args *args, SignerSpec *out, Diag *diag) {
    static const char *const hashes[] = {"sha224", "sha256", "sha384", "sha512", NULL};
    *out = (SignerSpec){.hash_algorithm = args_text(args, "signature-digest-algorithm", ""),
                        .ignores_log = args_has(args, "insecure-ignore-tlog"),
                        .ignores_sct = args_has(args, "insecure-ignore-sct")};
    if (!read_kind(args, &out->kind, diag) || !read_identity(args, out, diag) ||
        !check_extensions(args->arena, out, diag) ||
        !args_choice(args, "signature-digest-algorithm", hashes, &(size_t){0}, diag) ||
        !check_key_is_file(args_text(args, "key", ""), diag))
        return false;
    for (size_t i = 0; i < COUNT_OF(file_flags); i++)
        if (args_has(args, file_flags[i].flag) &&
            !file_read(args->arena, args_text(args, file_flags[i].flag, ""),
                       (Str *)(void *)((char *)out + file_flags[i].offset), diag))
            return false;
    return true;
}

bool verify_flags_load_signer(const Args *args, const SignerSpec *spec, const Signer **out,
                              Diag *diag) {
    // In a SignerSpec an empty text stands for a default, or for no check.
    for (size_t i = 0; i < COUNT_OF(file_flags); i++) {
        const Str *text = (const Str *)(const void *)((const char *)spec + file_flags[i].offset);
        if (args_has(args, file_flags[i].flag) && text->len == 0)
            return diag_fail(diag, NO_SPAN, "%.*s, the file of --%s, is empty",
                             STR_ARG(file_display_name(args_text(args, file_flags[i].flag, ""))),
                             file_flags[i].flag);
    }
    return signer_load(args->arena, spec, out, diag);
}

bool verify_flags_read_claims(const Args *args, SignatureClaims *out, Diag *diag) {
    // Notation's attestations are chosen by their artifactType when they are fetched.
    *out = (SignatureClaims){
        .predicate_type = args_has(args, "notation-ca") ? STR("") : args_text(args, "type", "")};
    return read_pairs(args, "annotations", &out->annotations, diag);
}
