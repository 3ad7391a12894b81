#include "signature/sigstore/subject.h"

#define IN_TOTO_TYPE "application/vnd.in-toto+json"
#define LEGACY_TYPE "cosign container image signature"

// These two are sigstore-go's limits.
#define MAX_SUBJECTS 1024
#define MAX_SUBJECT_DIGESTS 32

bool subject_message(Arena *arena, const SignedSubject *subject, Message *out, Diag *diag) {
    *out = subject->content ? message_of(*subject->content) : (Message){0};
    Str algorithm, hex;
    str_cut(subject->digest, ':', &algorithm, &hex);
    HashKind hash = hash_from_name(algorithm);
    out->digests[hash] = hex_decode(arena, hex);
    return (hash != HASH_NONE && out->digests[hash].len) ||
           diag_fail(diag, NO_SPAN, "\"%.*s\" is not a digest", STR_ARG(subject->digest));
}

static bool fail_as_other(Str found, const SignedSubject *subject, Diag *diag) {
    return diag_fail(diag, NO_SPAN, "the signature is for %.*s, expected %.*s", STR_ARG(found),
                     STR_ARG(subject->digest));
}

static bool is_digest_of(Arena *arena, Message *artifact, Str algorithm, Str hex) {
    return message_has_digest(arena, artifact, hash_from_name(algorithm), hex_decode(arena, hex));
}

static bool check_stated_digest(Arena *arena, const Material *material,
                                const SignedSubject *subject, Message *artifact, Diag *diag) {
    if (material->stated_hash == HASH_NONE ||
        message_has_digest(arena, artifact, material->stated_hash, material->stated_digest))
        return true;
    Str hex = hex_encode(arena, material->stated_digest);
    return fail_as_other(
        str_format(arena, "%s:%.*s", hash_name(material->stated_hash), STR_ARG(hex)), subject,
        diag);
}

static Value annotations_at(Value parent, const char *name) {
    Value annotations = value_field(parent, name);
    return value_member_count(annotations) ? annotations : NO_VALUE;
}

static bool check_legacy_payload(Arena *arena, Str text, const SignedSubject *subject,
                                 SignatureCheck *out, Diag *diag) {
    FieldReader reader = {arena, diag, "the payload"};
    Value payload = fields_parse(&reader, text);
    Str type = fields_string(&reader, payload, "critical.type");
    Str digest = fields_string(&reader, payload, "critical.image.docker-manifest-digest");
    if (!str_is(type, LEGACY_TYPE))
        fields_fail(&reader, "critical.type is \"%.*s\", expected \"" LEGACY_TYPE "\"",
                    STR_ARG(type));
    if (reader.failed)
        return false;
    out->annotations = annotations_at(payload, "optional");
    return str_eq(digest, subject->digest) ||
           fail_as_other(digest.len ? digest : STR("no image"), subject, diag);
}

static bool is_artifact(FieldReader *reader, Value subject, Message *artifact) {
    Value digests = fields_object(reader, subject, "digest");
    if (value_member_count(digests) > MAX_SUBJECT_DIGESTS)
        fields_fail(reader, "a subject has more than %d digests", MAX_SUBJECT_DIGESTS);
    for (size_t i = 0; !reader->failed && i < value_member_count(digests); i++)
        if (is_digest_of(reader->arena, artifact, value_str(digests.members[i].key),
                         value_str(digests.members[i].value)))
            return true;
    return false;
}

static Str describe_subjects(Arena *arena, Value subjects) {
    Value digests = value_field(value_at(subjects, 0), "digest");
    if (!value_member_count(digests))
        return STR("no digest");
    Str hex = value_text(digests, "sha256"), algorithm = STR("sha256");
    if (!hex.len) {
        algorithm = value_str(digests.members[0].key);
        hex = value_str(digests.members[0].value);
    }
    Str first = str_format(arena, "%.*s:%.*s", STR_ARG(algorithm), STR_ARG(hex));
    return subjects.len == 1
               ? first
               : str_format(arena, "%.*s and %u more", STR_ARG(first), subjects.len - 1);
}

static bool check_statement(Arena *arena, const Material *material, const SignedSubject *subject,
                            Message *artifact, SignatureCheck *out, Diag *diag) {
    if (!str_is(material->payload_type, IN_TOTO_TYPE))
        return diag_fail(diag, NO_SPAN, "the payloadType is \"%.*s\", expected " IN_TOTO_TYPE,
                         STR_ARG(material->payload_type));
    FieldReader reader = {arena, diag, "the statement"};
    Value statement = fields_parse(&reader, material->payload);
    Str type = fields_string(&reader, statement, "_type");
    if (!str_is(type, "https://in-toto.io/Statement/v1") &&
        !str_is(type, "https://in-toto.io/Statement/v0.1"))
        fields_fail(&reader, "its _type is \"%.*s\", expected in-toto's v1 or v0.1", STR_ARG(type));
    out->predicate_type = fields_string(&reader, statement, "predicateType");
    if (!out->predicate_type.len)
        fields_fail(&reader, "it has no predicateType");
    Value subjects = fields_list(&reader, statement, "subject", MAX_SUBJECTS), match = NO_VALUE;
    for (size_t i = 0; i < value_item_count(subjects); i++)
        if (is_artifact(&reader, subjects.items[i], artifact) && !value_exists(match))
            match = subjects.items[i];
    if (reader.failed)
        return false;
    out->annotations = annotations_at(match, "annotations");
    return value_exists(match) || fail_as_other(describe_subjects(arena, subjects), subject, diag);
}

bool subject_check(Arena *arena, const Material *material, const SignedSubject *subject,
                   Message *artifact, SignatureCheck *out, Diag *diag) {
    out->payload = material->payload;
    if (material->is_envelope)
        return check_statement(arena, material, subject, artifact, out, diag);
    if (material->format == SIGNATURE_LEGACY)
        return check_legacy_payload(arena, material->payload, subject, out, diag);
    // Otherwise anything that the signer ever signed would pass for an image with its digest.
    if (!subject->is_file)
        return diag_fail(diag, NO_SPAN,
                         "it signs a file, expected an in-toto statement about the image");
    return check_stated_digest(arena, material, subject, artifact, diag);
}
