// signature/signer_spec.c: copying a SignerSpec, and its digest.
#include "data/build.h"
#include "data/json.h"
#include "signature/signer.h"

static const size_t spec_texts[] = {
    offsetof(SignerSpec, key),          offsetof(SignerSpec, hash_algorithm),
    offsetof(SignerSpec, certificate),  offsetof(SignerSpec, chain),
    offsetof(SignerSpec, roots),        offsetof(SignerSpec, timestamp_chain),
    offsetof(SignerSpec, trusted_root), offsetof(SignerSpec, log_key),
    offsetof(SignerSpec, ct_log_key),
};

// The kind, and the two flags together, each take a word with their padding.
_Static_assert(sizeof(SignerSpec) == COUNT_OF(spec_texts) * sizeof(Str) +
                                         sizeof(SignerIdentityVec) + sizeof(Value) +
                                         2 * sizeof(size_t),
               "a new member of SignerSpec must be copied, and be part of the digest");

static Str text_at(const SignerSpec *spec, size_t offset) {
    return *(const Str *)((const char *)spec + offset);
}

// The length keeps the end of one text from passing for the start of the next.
static void add_text(Buf *out, Str text) {
    buf_add(out, (Str){(const char *)&text.len, sizeof text.len});
    buf_add(out, text);
}

bool signer_spec_digest(Arena *scratch, const SignerSpec *spec, Sha256 *out) {
    Buf all = buf_in(scratch);
    buf_add_char(&all, (char)spec->kind);
    buf_add_char(&all, (char)spec->ignores_log);
    buf_add_char(&all, (char)spec->ignores_sct);
    for (size_t i = 0; i < COUNT_OF(spec_texts); i++)
        add_text(&all, text_at(spec, spec_texts[i]));
    Buf extensions = buf_in(scratch);
    if (value_exists(spec->extensions))
        json_write(&extensions, spec->extensions, JSON_GO);
    add_text(&all, buf_str(&extensions));
    for (size_t i = 0; i < spec->identities.len; i++) {
        const SignerIdentity *identity = &spec->identities.items[i];
        add_text(&all, identity->subject);
        add_text(&all, identity->subject_pattern);
        add_text(&all, identity->issuer);
        add_text(&all, identity->issuer_pattern);
    }
    *out = sha256_of(buf_str(&all));
    return !all.failed && !extensions.failed && !scratch->exhausted;
}

bool signer_spec_copy(Arena *arena, const SignerSpec *spec, SignerSpec *out) {
    SignerSpec copy = *spec;
    for (size_t i = 0; i < COUNT_OF(spec_texts); i++)
        *(Str *)((char *)&copy + spec_texts[i]) = str_copy(arena, text_at(spec, spec_texts[i]));
    copy.extensions = value_copy(arena, spec->extensions);
    copy.identities = (SignerIdentityVec){0};
    for (size_t i = 0; i < spec->identities.len; i++) {
        const SignerIdentity *given = &spec->identities.items[i];
        SignerIdentity identity = {.subject = str_copy(arena, given->subject),
                                   .subject_pattern = str_copy(arena, given->subject_pattern),
                                   .issuer = str_copy(arena, given->issuer),
                                   .issuer_pattern = str_copy(arena, given->issuer_pattern)};
        if (!VEC_PUSH(arena, &copy.identities, identity))
            return false;
    }
    *out = copy;
    return !arena->exhausted;
}
