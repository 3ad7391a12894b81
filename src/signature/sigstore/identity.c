#include "signature/sigstore/identity.h"

#include "base/number.h"
#include "base/printable.h"
#include "base/suggest.h"
#include "cel/lib/regex/regex.h"

#include <openssl/x509v3.h>

#define FULCIO_OID "1.3.6.1.4.1.57264.1."

// Each pattern keeps an automaton on the heap.
#define MAX_IDENTITIES 256

enum {
    OLD_ISSUER = 1,
    LAST_BARE_EXTENSION = 6, // later ones hold a DER UTF8String
    OTHER_NAME = 7,
    ISSUER = 8,
};

// By the last number of the object identifier.
static const char *const extension_names[] = {
    [OLD_ISSUER] = "oidcIssuer",
    [2] = "githubWorkflowTrigger",
    [3] = "githubWorkflowSha",
    [4] = "githubWorkflowName",
    [5] = "githubWorkflowRepository",
    [6] = "githubWorkflowRef",
    [ISSUER] = "issuer",
    [9] = "buildSignerURI",
    [10] = "buildSignerDigest",
    [11] = "runnerEnvironment",
    [12] = "sourceRepositoryURI",
    [13] = "sourceRepositoryDigest",
    [14] = "sourceRepositoryRef",
    [15] = "sourceRepositoryIdentifier",
    [16] = "sourceRepositoryOwnerURI",
    [17] = "sourceRepositoryOwnerIdentifier",
    [18] = "buildConfigURI",
    [19] = "buildConfigDigest",
    [20] = "buildTrigger",
    [21] = "runInvocationURI",
    [22] = "sourceRepositoryVisibilityAtSigning",
};

// The last number of one of Fulcio's object identifiers, or 0 for any other text.
static unsigned fulcio_number(Str oid) {
    uint64_t number;
    bool ok = str_take_prefix(&oid, STR(FULCIO_OID)) && number_parse_uint(oid, 10, &number) &&
              number < COUNT_OF(extension_names);
    return ok ? (unsigned)number : 0;
}

// ---- Loading ----

static bool load_text_rule(Arena *arena, Str exact, Str pattern, const char *what, TextRule *out,
                           Diag *diag) {
    if (!exact.len && !pattern.len) {
        diag_set_fix(diag, "give an exact value or a pattern");
        return diag_fail(diag, NO_SPAN, "an identity has no %s", what);
    }
    const void *compiled = NULL;
    if (pattern.len && !regex_prepare(arena, value_string(pattern), false, &compiled, diag))
        return diag_fail_code(diag, diag->code, NO_SPAN, "the pattern for the %s is invalid: %s",
                              what, diag->message);
    *out = (TextRule){exact, compiled};
    return true;
}

static void add_text_rule(Buf *out, Str exact, Str pattern, const char *what) {
    if (!exact.len)
        buf_printf(out, "%s matching %.*s", what, STR_ARG(pattern));
    else if (pattern.len)
        buf_printf(out, "%.*s if it matches %.*s", STR_ARG(exact), STR_ARG(pattern));
    else
        buf_add(out, exact);
}

static bool load_extension(Member member, ExtensionRule *out, Diag *diag) {
    Str name = value_str(member.key);
    *out = (ExtensionRule){fulcio_number(name), value_str(member.value)};
    Suggestion nearest = {.wrong = name};
    for (unsigned i = 0; i < COUNT_OF(extension_names); i++) {
        if (!extension_names[i])
            continue;
        if (str_eq_nocase(name, str_from(extension_names[i])))
            out->number = i;
        suggest_offer(&nearest, str_from(extension_names[i]));
    }
    if (!extension_names[out->number]) {
        suggest_as_fix(&nearest, diag);
        return diag_fail(diag, NO_SPAN, "Fulcio has no extension '%.*s'", STR_ARG(name));
    }
    return out->value.len ||
           diag_fail(diag, NO_SPAN, "the extension %.*s needs a string that is not empty",
                     STR_ARG(name));
}

bool identity_policy_load(Arena *arena, const SignerSpec *spec, IdentityPolicy *out, Diag *diag) {
    *out = (IdentityPolicy){0};
    if (!spec->identities.len || spec->identities.len > MAX_IDENTITIES)
        return diag_fail(diag, NO_SPAN, "a keyless signer needs from 1 to %d identities",
                         MAX_IDENTITIES);
    Buf text = buf_in(arena);
    for (size_t i = 0; i < spec->identities.len; i++) {
        const SignerIdentity *given = &spec->identities.items[i];
        IdentityRule rule;
        if (!load_text_rule(arena, given->subject, given->subject_pattern, "subject", &rule.subject,
                            diag) ||
            !load_text_rule(arena, given->issuer, given->issuer_pattern, "issuer", &rule.issuer,
                            diag))
            return false;
        if (!VEC_PUSH(arena, &out->identities, rule))
            return diag_no_memory(diag);
        buf_add_cstr(&text, i ? ", or " : "");
        add_text_rule(&text, given->subject, given->subject_pattern, "a subject");
        buf_add_cstr(&text, ", issued by ");
        add_text_rule(&text, given->issuer, given->issuer_pattern, "an issuer");
    }
    out->description = buf_str(&text);
    if (value_is_set(spec->extensions) && spec->extensions.kind != VALUE_MAP)
        return diag_fail(diag, NO_SPAN, "a signer's extensions must be a map");
    for (size_t i = 0; i < value_member_count(spec->extensions); i++) {
        ExtensionRule rule;
        if (!load_extension(spec->extensions.members[i], &rule, diag))
            return false;
        if (!VEC_PUSH(arena, &out->extensions, rule))
            return diag_no_memory(diag);
    }
    return true;
}

// ---- Reading a certificate ----

typedef struct {
    Str subject;
    Str extensions[COUNT_OF(extension_names)]; // empty where the certificate has none
} Identity;

static unsigned number_of_object(const ASN1_OBJECT *object) {
    char oid[sizeof FULCIO_OID + 2];
    int length = OBJ_obj2txt(oid, sizeof oid, object, 1);
    return length > 0 && (size_t)length < sizeof oid ? fulcio_number(str_from(oid)) : 0;
}

// Empty if the value is malformed.
static Str extension_text(Arena *arena, unsigned number, Str value) {
    if (number <= LAST_BARE_EXTENSION)
        return value;
    const unsigned char *at = str_bytes(value);
    ASN1_UTF8STRING *string = d2i_ASN1_UTF8STRING(NULL, &at, (long)value.len);
    bool ok = string && at == str_bytes(value) + value.len;
    Str text = ok ? str_copy(arena, asn1_str(string)) : STR("");
    ASN1_UTF8STRING_free(string);
    return text;
}

static bool read_extensions(Arena *arena, const X509 *certificate, Identity *out, Diag *diag) {
    bool seen[COUNT_OF(extension_names)] = {0};
    for (int i = 0; i < X509_get_ext_count(certificate); i++) {
        X509_EXTENSION *extension = X509_get_ext(certificate, i);
        unsigned number = number_of_object(X509_EXTENSION_get_object(extension));
        if (!extension_names[number])
            continue;
        if (seen[number])
            return diag_fail(diag, NO_SPAN, "the certificate has the extension %s twice",
                             extension_names[number]);
        seen[number] = true;
        out->extensions[number] =
            extension_text(arena, number, asn1_str(X509_EXTENSION_get_data(extension)));
    }
    // Both names stand for the newer extension, or for the older on a certificate that lacks it.
    out->extensions[ISSUER] = out->extensions[OLD_ISSUER] =
        out->extensions[seen[ISSUER] ? ISSUER : OLD_ISSUER];
    return out->extensions[ISSUER].len ||
           diag_fail(diag, NO_SPAN, "the certificate names no OIDC issuer");
}

// NULL for a type of name that Fulcio does not issue.
static const ASN1_STRING *name_text(const GENERAL_NAME *name) {
    if (name->type == GEN_URI || name->type == GEN_EMAIL)
        return name->d.ia5;
    if (name->type != GEN_OTHERNAME || number_of_object(name->d.otherName->type_id) != OTHER_NAME)
        return NULL;
    const ASN1_TYPE *value = name->d.otherName->value;
    return value->type == V_ASN1_UTF8STRING ? value->value.utf8string : NULL;
}

static bool read_subject(Arena *arena, const X509 *certificate, Identity *out, Diag *diag) {
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    size_t count = 0;
    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
        const ASN1_STRING *text = name_text(sk_GENERAL_NAME_value(names, i));
        if (text && ASN1_STRING_length(text) > 0 && count++ == 0)
            out->subject = str_copy(arena, asn1_str(text));
    }
    GENERAL_NAMES_free(names);
    return count == 1 ||
           diag_fail(diag, NO_SPAN, "the certificate names %zu identities, expected 1", count);
}

static bool read_identity(Arena *arena, const X509 *certificate, Identity *out, Diag *diag) {
    *out = (Identity){0};
    return read_subject(arena, certificate, out, diag) &&
           read_extensions(arena, certificate, out, diag);
}

static Str identity_text(Arena *arena, const Identity *identity) {
    Str head = str_concat(arena, identity->subject, STR(", issued by "));
    return str_printable(arena, str_concat(arena, head, identity->extensions[ISSUER]));
}

Str identity_describe(Arena *arena, const X509 *certificate) {
    Identity identity;
    Diag unused = {0};
    return read_identity(arena, certificate, &identity, &unused)
               ? identity_text(arena, &identity)
               : certificate_describe(arena, certificate);
}

// ---- Matching ----

static bool text_matches(const TextRule *rule, Str text) {
    return (!rule->exact.len || str_eq(text, rule->exact)) &&
           (!rule->pattern || regex_matches(rule->pattern, str_chars(text), text.len));
}

static bool has_wanted_identity(const IdentityPolicy *policy, const Identity *identity) {
    for (size_t i = 0; i < policy->identities.len; i++)
        if (text_matches(&policy->identities.items[i].subject, identity->subject) &&
            text_matches(&policy->identities.items[i].issuer, identity->extensions[ISSUER]))
            return true;
    return false;
}

bool identity_check(Arena *arena, const IdentityPolicy *policy, const X509 *certificate,
                    Str *signed_by, Diag *diag) {
    Identity identity;
    if (!read_identity(arena, certificate, &identity, diag))
        return false;
    *signed_by = identity_text(arena, &identity);
    if (!has_wanted_identity(policy, &identity))
        return diag_fail(diag, NO_SPAN, "signed by %.*s, expected %.*s", STR_ARG(*signed_by),
                         STR_ARG(policy->description));
    for (size_t i = 0; i < policy->extensions.len; i++) {
        const ExtensionRule *rule = &policy->extensions.items[i];
        Str found = identity.extensions[rule->number];
        if (!str_eq(found, rule->value))
            return diag_fail(diag, NO_SPAN, "signed by %.*s, with %s \"%.*s\", expected \"%.*s\"",
                             STR_ARG(*signed_by), extension_names[rule->number], STR_ARG(found),
                             STR_ARG(rule->value));
    }
    return true;
}
