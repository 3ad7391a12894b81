// cli/verify/command.c: `usher verify`. signature/ does the verifying, and oci/ the fetching.
#include "cli/commands.h"
#include "cli/flags/registry.h"
#include "cli/verify/artifact.h"
#include "cli/verify/flags.h"
#include "cli/verify/image.h"
#include "cli/verify/output.h"
#include "host/clock.h"
#include "host/files.h"

typedef enum {
    OUTPUT_TEXT,
    OUTPUT_JSON,
    OUTPUT_PAYLOAD,
} VerifyOutput;

// clang-format off
static const Flag subject_flags[] = {
    {"image", 0, "REF", "An image in a registry"},
    {"bundle", 0, "FILE", "A Sigstore bundle for ARTIFACT, which is a file or sha256:HEX"},
    {NULL},
};

static const Flag output_flags[] = {
    {"output", 'o', "text|json|payload", "payload prints what was signed, such as an attestation's "
                                         "statement (default: text)"},
    {NULL},
};
// clang-format on

// An unset shell variable must not switch a check off. Nor may a file that is empty only because
// another has taken standard input.
static bool check_values(const Args *args, Diag *diag) {
    size_t from_stdin = args->operands.len && str_is(args->operands.items[0], "-");
    for (size_t i = 0; i < args->flags.len; i++) {
        GivenFlag given = args->flags.items[i];
        if (given.value.len == 0)
            return diag_fail(diag, NO_SPAN, "--%.*s is empty", STR_ARG(given.name));
        from_stdin += str_is(given.value, "-");
    }
    return from_stdin <= 1 || diag_fail(diag, NO_SPAN, "only one file can be standard input");
}

static bool check_bundle_flags(const Args *args, Diag *diag) {
    static const char *const for_images[] = {"signature-repository", "attachment-tag-prefix",
                                             "notation-ca"};
    for (size_t i = 0; i < COUNT_OF(for_images); i++)
        if (args_has(args, for_images[i]))
            return diag_fail(diag, NO_SPAN, "--%s needs --image", for_images[i]);
    return args->operands.len == 1 ||
           diag_fail(diag, NO_SPAN, "--bundle needs the ARTIFACT: a file, or sha256:HEX");
}

static bool check_subject(const Args *args, Diag *diag) {
    bool has_image = args_has(args, "image");
    if (args_has(args, "bundle"))
        return has_image ? diag_fail(diag, NO_SPAN, "--image does not go with --bundle")
                         : check_bundle_flags(args, diag);
    if (args_has(args, "notation-ca") && args_has(args, "attachment-tag-prefix"))
        return diag_fail(diag, NO_SPAN, "--attachment-tag-prefix does not go with --notation-ca");
    if (!has_image) {
        diag_set_fix(diag, "an image goes after --image, and a file needs --bundle FILE");
        return diag_fail(diag, NO_SPAN, "no flag says what to verify");
    }
    return args->operands.len == 0 ||
           diag_fail(diag, NO_SPAN, "--image takes no operand, but '%.*s' is one",
                     STR_ARG(args->operands.items[0]));
}

static bool read_bundle(const Args *args, FetchedImage *out, Diag *diag) {
    FoundSignature found = {.signature.format = SIGNATURE_BUNDLE};
    if (!file_read(args->arena, args_text(args, "bundle", ""), &found.signature.content, diag) ||
        !artifact_read(args->arena, args->operands.items[0], &found.subject, diag))
        return false;
    out->digest = found.subject.digest;
    return VEC_PUSH(args->arena, &out->signatures, found) || diag_no_memory(diag);
}

// On failure the outcome stays CLAIMS_UNKNOWN, unless a malformed file makes it CLAIMS_UNMET.
static bool verify(const Args *args, Verification *out, Diag *diag) {
    Arena *arena = args->arena;
    bool has_image = args_has(args, "image");
    SignerSpec spec;
    const Signer *signer;
    FetchedImage found = {0};
    if (!verify_flags_read_claims(args, &out->claims, diag) ||
        !verify_flags_read_signer(args, &spec, diag) ||
        (!has_image && !read_bundle(args, &found, diag)))
        return false;
    if (!verify_flags_load_signer(args, &spec, &signer, diag)) {
        if (diag->code != DIAG_NO_MEMORY)
            out->result.outcome = CLAIMS_UNMET;
        return false;
    }
    if (has_image &&
        !verify_image_fetch(args, spec.kind == SIGNER_NOTATION, &out->repository, &found, diag))
        return false;
    out->digest = found.digest;
    out->unfetched = found.unfetched;
    if (!fetched_image_verify(arena, &found, signer, clock_unix_seconds(), &out->checks,
                              &out->unfetched))
        return diag_no_memory(diag);
    out->result = claims_check(arena, &out->checks, out->unfetched, &out->claims);
    return out->result.outcome != CLAIMS_UNKNOWN ||
           diag_fail(diag, NO_SPAN, "cannot tell whether %.*s is verified: %.*s",
                     STR_ARG(out->subject), STR_ARG(out->result.reason));
}

static void print_remarks(const Verification *verification, VerifyOutput format) {
    Diag diag = {0};
    if (verification->result.outcome == CLAIMS_MET && verification->unfetched.len) {
        diag_set(&diag, NO_SPAN, "other signatures could not be fetched: %.*s",
                 STR_ARG(verification->unfetched));
        command_warn(&diag);
    } else if (verification->result.outcome == CLAIMS_UNMET && format == OUTPUT_PAYLOAD) {
        diag_set(&diag, NO_SPAN, "%.*s is not verified: %.*s", STR_ARG(verification->subject),
                 STR_ARG(verification->result.reason));
        command_print_error(&diag);
    }
}

static ExitStatus run(const Args *args) {
    static const char *const formats[] = {"text", "json", "payload", NULL};
    size_t format = OUTPUT_TEXT;
    Diag diag = {0};
    if (!check_values(args, &diag) || !check_subject(args, &diag) ||
        !args_choice(args, "output", formats, &format, &diag))
        return command_fail(&diag);
    Verification verification = {.subject = args->operands.len
                                                ? file_display_name(args->operands.items[0])
                                                : args_text(args, "image", "")};
    bool has_finished = verify(args, &verification, &diag);
    if (has_finished) {
        print_remarks(&verification, (VerifyOutput)format);
    } else {
        command_print_error(&diag);
        verification.result.reason = str_copy(args->arena, str_from(diag.message));
    }
    Buf text = buf_in(args->arena);
    if (format == OUTPUT_JSON)
        verify_write_json(&text, args->arena, &verification);
    else if (has_finished)
        (format == OUTPUT_TEXT ? verify_write_text : verify_write_payloads)(&text, args->arena,
                                                                            &verification);
    text.failed |= args->arena->exhausted;
    diag = (Diag){0};
    if (!command_print(&text, &diag))
        return command_fail(&diag);
    return verification.result.outcome == CLAIMS_MET     ? EXIT_OK
           : verification.result.outcome == CLAIMS_UNMET ? EXIT_FINDINGS
                                                         : EXIT_ERROR;
}

const Command verify_command = {
    .name = "verify",
    .operands = "[ARTIFACT]",
    .summary = "Verify the signature of an image, or a Sigstore bundle",
    .description =
        "With --image, reads the signatures in the registry, in both of cosign's layouts, or "
        "those of Notation. One that passes every step is enough. With --bundle, uses no "
        "network. No Sigstore service is ever contacted.\n\n"
        "Exits 0 if it is verified; 1 if it is not, or if a bundle, a key or the trusted root is "
        "malformed; and 2 if usher could not tell, as when a file cannot be read or a registry "
        "fails.",
    .examples = "usher verify --image registry.example/app:v1 --key cosign.pub\n"
                "usher verify --image registry.example/app:v1 --key cosign.pub --type spdx "
                "-o payload\n"
                "usher verify --bundle app.sigstore.json app.tar --certificate-identity "
                "ann@example.com --certificate-oidc-issuer https://accounts.google.com\n",
    .groups = (const FlagGroup[]){{"What to verify", subject_flags},
                                  {NULL, verify_claim_flags},
                                  {"Who must have signed", verify_signer_flags},
                                  {"Registries", registry_flags},
                                  {NULL, registry_config_flags},
                                  {NULL, verify_location_flags},
                                  {"Other flags", output_flags},
                                  {NULL}},
    .run = run,
};
