#include "signature/claims.h"

#include "base/printable.h"
#include "data/json.h"

// A reason goes into an admission reply, and an image may have many signatures.
#define MAX_LISTED_REASONS 3

// The URI for one of cosign's short names, such as `spdx`. Any other text is returned as it is.
static Str predicate_type_uri(Str name) {
    static const struct {
        const char *name, *uri;
    } types[] = {
        {"slsaprovenance", "https://slsa.dev/provenance/v0.2"},
        {"slsaprovenance02", "https://slsa.dev/provenance/v0.2"},
        {"slsaprovenance1", "https://slsa.dev/provenance/v1"},
        {"spdx", "https://spdx.dev/Document"},
        {"spdxjson", "https://spdx.dev/Document"},
        {"cyclonedx", "https://cyclonedx.org/bom"},
        {"link", "https://in-toto.io/Link/v1"},
        {"vuln", "https://cosign.sigstore.dev/attestation/vuln/v1"},
        {"openvex", "https://openvex.dev/ns"},
        {"custom", "https://cosign.sigstore.dev/attestation/v1"},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (str_is(name, types[i].name))
            return str_from(types[i].uri);
    return name;
}

// `type` is a URI, or empty if a signature is wanted.
static bool has_type(const SignatureCheck *check, Str type) {
    return type.len ? str_eq(check->predicate_type, type)
                    : check->format != SIGNATURE_LEGACY_ATTESTATION;
}

// The first of the wanted annotations that the signature lacks, or NULL.
static const Member *missing_annotation(const SignatureCheck *check, Value wanted) {
    for (size_t i = 0; i < value_member_count(wanted); i++) {
        const Member *member = &wanted.members[i];
        if (!value_equal(value_find(check->annotations, member->key), member->value))
            return member;
    }
    return NULL;
}

// The higher the rank, the nearer the signature came to meeting the claims.
enum {
    RANK_OTHER_TYPE = SIGNATURE_VERIFIED,
    RANK_OTHER_ANNOTATIONS,
    RANK_MET
};

static int rank_of(const SignatureCheck *check, Str type, Value annotations) {
    if (check->step != SIGNATURE_VERIFIED)
        return (int)check->step;
    if (!has_type(check, type))
        return RANK_OTHER_TYPE;
    return missing_annotation(check, annotations) ? RANK_OTHER_ANNOTATIONS : RANK_MET;
}

static void add_annotation_mismatch(Buf *out, const SignatureCheck *check, const Member *wanted) {
    Value found = value_find(check->annotations, wanted->key);
    buf_printf(out, "has %s annotation %.*s", value_exists(found) ? "the" : "no",
               STR_ARG(value_str(wanted->key)));
    if (value_exists(found)) {
        buf_add_char(out, '=');
        json_write(out, found, JSON_COMPACT);
    }
    buf_add_cstr(out, ", expected ");
    json_write(out, wanted->value, JSON_COMPACT);
}

static Str describe_unmet(Arena *arena, const SignatureCheck *check, Str type, Value annotations) {
    Buf text = buf_in(arena);
    buf_printf(&text, "a %s ", signature_format_name(check->format));
    if (check->step != SIGNATURE_VERIFIED) {
        buf_printf(&text, "failed the %s step: %.*s", signature_step_name(check->step),
                   STR_ARG(check->reason));
        return buf_str(&text);
    }
    buf_add_cstr(&text, "is verified, but ");
    if (has_type(check, type))
        add_annotation_mismatch(&text, check, missing_annotation(check, annotations));
    else if (!type.len)
        buf_add_cstr(&text, "is not a signature");
    else if (!check->predicate_type.len)
        buf_printf(&text, "is not an attestation, expected one of type %.*s", STR_ARG(type));
    else
        buf_printf(&text, "has the predicate type %.*s, expected %.*s",
                   STR_ARG(check->predicate_type), STR_ARG(type));
    return str_printable(arena, buf_str(&text));
}

// Lists the reasons of the signatures that came nearest, so that a stranger's cannot hide them.
static Str describe_found(Arena *arena, const SignatureCheckVec *checks, Str type,
                          Value annotations) {
    StrVec reasons = {0};
    size_t described = 0;
    for (int rank = RANK_OTHER_ANNOTATIONS; rank >= 0; rank--) {
        for (size_t i = 0; i < checks->len && reasons.len < MAX_LISTED_REASONS; i++) {
            if (rank_of(&checks->items[i], type, annotations) != rank)
                continue;
            str_vec_add_unique(arena, &reasons,
                               describe_unmet(arena, &checks->items[i], type, annotations));
            described++;
        }
    }
    Str listed = str_join(arena, &reasons, "; ");
    if (described == checks->len)
        return listed;
    return str_format(arena, "%.*s; and %zu more", STR_ARG(listed), checks->len - described);
}

ClaimsResult claims_check(Arena *arena, const SignatureCheckVec *checks, Str unfetched,
                          const SignatureClaims *claims) {
    Str type = predicate_type_uri(claims->predicate_type);
    for (size_t i = checks->len; i-- > 0;)
        if (rank_of(&checks->items[i], type, claims->annotations) == RANK_MET)
            return (ClaimsResult){.outcome = CLAIMS_MET, .match = &checks->items[i]};
    Str found = describe_found(arena, checks, type, claims->annotations);
    if (unfetched.len) {
        Str reason = str_format(arena, "could not fetch every signature: %.*s%s%.*s",
                                STR_ARG(unfetched), found.len ? "; " : "", STR_ARG(found));
        return (ClaimsResult){.outcome = CLAIMS_UNKNOWN, .reason = reason};
    }
    if (!checks->len && type.len)
        found = str_printable(
            arena, str_concat(arena, STR("no attestations found, expected one of type "), type));
    else if (!checks->len)
        found = STR("no signatures found");
    return (ClaimsResult){.outcome = CLAIMS_UNMET, .reason = found};
}
