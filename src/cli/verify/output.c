#include "cli/verify/output.h"

#include "base/utf8.h"
#include "data/build.h"
#include "data/json.h"

static bool meets_claims(Arena *arena, const Verification *verification, size_t index) {
    SignatureCheckVec one = {&verification->checks.items[index], 1, 1};
    return claims_check(arena, &one, STR(""), &verification->claims).outcome == CLAIMS_MET;
}

// A payload that is not JSON, as a referrer's layer may be, becomes a string.
static Value payload_of(Arena *arena, const SignatureCheck *check) {
    Value payload;
    return json_parse_text(arena, check->payload, &payload, &(Diag){0})
               ? payload
               : value_string_or_absent(check->payload);
}

static void add_line(Buf *out, const char *lead, Str text) {
    buf_add_cstr(out, lead);
    utf8_add_printable(out, text);
    buf_add_char(out, '\n');
}

static void write_signature(Buf *out, Arena *arena, const SignatureCheck *check) {
    buf_printf(out, "  %s", signature_format_name(check->format));
    add_line(out, ", signed by ", check->signed_by);
    if (check->predicate_type.len)
        add_line(out, "    type: ", check->predicate_type);
    for (size_t i = 0; i < value_member_count(check->annotations); i++) {
        Member pair = check->annotations.members[i];
        Str text =
            pair.value.kind == VALUE_STRING ? value_str(pair.value) : json_text(arena, pair.value);
        add_line(out, "    annotation: ",
                 str_format(arena, "%.*s=%.*s", STR_ARG(value_str(pair.key)), STR_ARG(text)));
    }
}

// A tag can be moved, so an image is named by the digest that was verified.
static Str verified_name(Arena *arena, const Verification *verification) {
    if (verification->repository.len == 0 || verification->digest.len == 0)
        return verification->subject;
    return str_format(arena, "%.*s@%.*s", STR_ARG(verification->repository),
                      STR_ARG(verification->digest));
}

void verify_write_text(Buf *out, Arena *arena, const Verification *verification) {
    bool is_met = verification->result.outcome == CLAIMS_MET;
    add_line(out, is_met ? "Verified: " : "Not verified: ", verified_name(arena, verification));
    if (!is_met)
        add_line(out, "  ", verification->result.reason);
    for (size_t i = 0; is_met && i < verification->checks.len; i++)
        if (meets_claims(arena, verification, i))
            write_signature(out, arena, &verification->checks.items[i]);
}

static Value signature_json(Arena *arena, const Verification *verification, size_t index) {
    const SignatureCheck *check = &verification->checks.items[index];
    Value format = value_cstr(signature_format_name(check->format));
    if (check->step != SIGNATURE_VERIFIED)
        return MAP_OF(arena, FIELD("format", format), FIELD("verified", value_bool(false)),
                      FIELD("matches", value_bool(false)),
                      FIELD("failedStep", value_cstr(signature_step_name(check->step))),
                      FIELD("reason", value_string(check->reason)));
    return MAP_OF(arena, FIELD("format", format), FIELD("verified", value_bool(true)),
                  FIELD("matches", value_bool(meets_claims(arena, verification, index))),
                  FIELD("signedBy", value_string(check->signed_by)),
                  FIELD("predicateType", value_string_or_absent(check->predicate_type)),
                  FIELD("annotations", value_unless_empty(check->annotations)),
                  FIELD("payload", payload_of(arena, check)));
}

void verify_write_json(Buf *out, Arena *arena, const Verification *verification) {
    static const char *const results[] = {
        [CLAIMS_UNKNOWN] = "unknown", [CLAIMS_UNMET] = "not-verified", [CLAIMS_MET] = "verified"};
    ListBuilder signatures = {.arena = arena};
    for (size_t i = 0; i < verification->checks.len; i++)
        list_add(&signatures, signature_json(arena, verification, i));
    json_write(out,
               MAP_OF(arena, FIELD("result", value_cstr(results[verification->result.outcome])),
                      FIELD("subject", value_string(verification->subject)),
                      FIELD("repository", value_string_or_absent(verification->repository)),
                      FIELD("digest", value_string_or_absent(verification->digest)),
                      FIELD("reason", value_string_or_absent(verification->result.reason)),
                      FIELD("unfetched", value_string_or_absent(verification->unfetched)),
                      FIELD("signatures", list_finish(&signatures))),
               JSON_PRETTY);
    buf_add_char(out, '\n');
}

void verify_write_payloads(Buf *out, Arena *arena, const Verification *verification) {
    for (size_t i = 0; i < verification->checks.len; i++) {
        const SignatureCheck *check = &verification->checks.items[i];
        if (check->payload.len && meets_claims(arena, verification, i)) {
            json_write(out, payload_of(arena, check), JSON_COMPACT);
            buf_add_char(out, '\n');
        }
    }
}
