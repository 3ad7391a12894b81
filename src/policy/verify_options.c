#include "policy/verify_options.h"

#include "base/suggest.h"

typedef struct {
    VerifyOptions options;
    SignerIdentity identity;
} GivenOptions;

#define TEXT(name, member)                                                                         \
    { name, VALUE_STRING, offsetof(GivenOptions, member) }

static const struct {
    const char *name;
    ValueKind kind;
    size_t offset;
} known[] = {
    TEXT("key", options.signer.key),
    TEXT("identity", identity.subject),
    TEXT("identityRegexp", identity.subject_pattern),
    TEXT("issuer", identity.issuer),
    TEXT("issuerRegexp", identity.issuer_pattern),
    TEXT("notationCA", options.signer.roots),
    TEXT("timestampChain", options.signer.timestamp_chain),
    TEXT("trustedRoot", options.signer.trusted_root),
    TEXT("type", options.claims.predicate_type),
    TEXT("signatureRepository", options.location.repository),
    {"ignoreTlog", VALUE_BOOL, offsetof(GivenOptions, options.signer.ignores_log)},
    {"ignoreSCT", VALUE_BOOL, offsetof(GivenOptions, options.signer.ignores_sct)},
    {"allowTag", VALUE_BOOL, offsetof(GivenOptions, options.allows_tag)},
    {"annotations", VALUE_MAP, offsetof(GivenOptions, options.claims.annotations)},
};

static bool refuse_unknown(Arena *arena, Str name, Diag *diag) {
    StrVec names = {0};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (!VEC_PUSH(arena, &names, str_from(known[i].name)))
            return diag_no_memory(diag);
    suggest_or_list(name, &names, "the options are:", diag);
    return diag_fail(diag, NO_SPAN, "there is no option '%.*s'", STR_ARG(name));
}

static bool has_only_strings(Value map) {
    for (size_t i = 0; i < value_member_count(map); i++)
        if (map.members[i].key.kind != VALUE_STRING || map.members[i].value.kind != VALUE_STRING)
            return false;
    return true;
}

static bool read_option(Arena *arena, Str name, Value value, GivenOptions *given, Diag *diag) {
    size_t row = 0;
    while (row < COUNT_OF(known) && !str_is(name, known[row].name))
        row++;
    if (row == COUNT_OF(known))
        return refuse_unknown(arena, name, diag);
    if (value.kind != known[row].kind || !has_only_strings(value))
        return diag_fail(diag, NO_SPAN, "'%s' must be %s%s", known[row].name,
                         value_kind_name((Value){.kind = (uint8_t)known[row].kind}),
                         known[row].kind == VALUE_MAP ? " of strings" : "");
    void *member = (char *)given + known[row].offset;
    if (value.kind == VALUE_STRING)
        *(Str *)member = value_str(value);
    else if (value.kind == VALUE_BOOL)
        *(bool *)member = value.boolean;
    else
        *(Value *)member = value;
    return true;
}

bool verify_options_read(Arena *arena, Value map, VerifyOptions *out, Diag *diag) {
    GivenOptions given = {0};
    for (size_t i = 0; i < value_member_count(map); i++)
        if (!read_option(arena, value_str(map.members[i].key), map.members[i].value, &given, diag))
            return false;
    *out = given.options;
    SignerSpec *signer = &out->signer;
    SignerIdentity identity = given.identity;
    bool has_key = signer->key.len > 0, is_notation = signer->roots.len > 0;
    bool has_identity = identity.subject.len > 0 || identity.subject_pattern.len > 0 ||
                        identity.issuer.len > 0 || identity.issuer_pattern.len > 0;
    if (has_key + has_identity + is_notation != 1)
        return diag_fail(
            diag, NO_SPAN,
            "give exactly one signer: `key`, `identity` with `issuer`, or `notationCA`");
    if (is_notation && out->claims.predicate_type.len > 0)
        return diag_fail(diag, NO_SPAN, "`type` is for cosign's attestations, not for Notation");
    signer->kind = has_key ? SIGNER_KEY : has_identity ? SIGNER_KEYLESS : SIGNER_NOTATION;
    return !has_identity || VEC_PUSH(arena, &signer->identities, identity) || diag_no_memory(diag);
}
