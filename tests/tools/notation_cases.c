// notation_cases FOLDER... verifies the recorded Notation signature in each folder, and lists those
// with the wrong outcome. A folder holds envelope.jws or envelope.cose, target.json, ca.pem and
// perhaps tsa.pem. If its name ends in _fail, the signature must be refused.
//
// The signed images are not recorded, so no registry can serve these to `usher verify`.
#include "data/json.h"
#include "host/files.h"
#include "signature/verify.h"

#include <stdio.h>

// 2026-08-22. Some of the certificates will expire, and the expected outcomes are for this day.
#define RECORDED_AT INT64_C(1787356800)

// Empty if there is no such file.
static Str read_part(Arena *arena, const char *folder, const char *name) {
    Str text;
    return file_read(arena, str_format(arena, "%s/%s", folder, name), &text, &(Diag){0}) ? text
                                                                                         : STR("");
}

static bool run_case(Arena *arena, const char *folder, Diag *diag) {
    SignerSpec spec = {.kind = SIGNER_NOTATION,
                       .roots = read_part(arena, folder, "ca.pem"),
                       .timestamp_chain = read_part(arena, folder, "tsa.pem")};
    Signature signature = {SIGNATURE_NOTATION_JWS, read_part(arena, folder, "envelope.jws")};
    if (signature.content.len == 0)
        signature = (Signature){SIGNATURE_NOTATION_COSE, read_part(arena, folder, "envelope.cose")};
    const Signer *signer;
    Value target;
    if (!signer_load(arena, &spec, &signer, diag) ||
        !json_parse_text(arena, read_part(arena, folder, "target.json"), &target, diag))
        return false;
    SignedSubject subject = {value_text(target, "digest"), value_text(target, "mediaType"),
                             value_int_or(value_field(target, "size"), 0)};
    SignatureCheck check;
    if (!signature_verify(arena, signer, &signature, &subject, RECORDED_AT, &check))
        return diag_no_memory(diag);
    diag_set(diag, NO_SPAN, "%s: %.*s", signature_step_name(check.step), STR_ARG(check.reason));
    return (check.step != SIGNATURE_VERIFIED) == str_has_suffix(str_from(folder), STR("_fail"));
}

int main(int argc, char **argv) {
    int failed = 0;
    for (int i = 1; i < argc; i++) {
        Arena arena = arena_make(64 * MIB);
        Diag diag = {0};
        if (!run_case(&arena, argv[i], &diag)) {
            printf("%s: %s\n", argv[i], diag.message);
            failed++;
        }
        arena_free(&arena);
    }
    printf("%d passed, %d failed\n", argc - 1 - failed, failed);
    return failed > 0 || argc < 2;
}
