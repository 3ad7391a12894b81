// The CEL functions of an ImageValidatingPolicy. They note what they find in the policy's ImageRun.
#include "policy/dialect/kyverno/images/internal.h"

#include "base/printable.h"
#include "cel/libraries.h"
#include "data/json.h"

#define MAX_FINDINGS 3 // for one image
#define STEPS_TO_LOAD_SIGNER 200000

// One call of a function, about one image.
typedef struct {
    CelEval *eval;
    EvalContext *context;
    ImageRun *run;
    ImageRecord *record;
    Value attestation; // as it is written; absent for a call about signatures
    Value error;       // why the call cannot start
    // A trace runs parts of an expression again, and what it does must not count for the verdict.
    ImageRun traced_run;
    ImageRecord traced_record;
} ImageCall;

static bool fail_call(ImageCall *call, Value error) {
    call->error = error;
    return false;
}

static bool start_call(CelEval *eval, Value image, Value attestation, ImageCall *out) {
    *out = (ImageCall){eval, context_of(eval)};
    out->run = out->context ? ((const Activation *)eval->context)->inputs->details : NULL;
    if (!out->run)
        return fail_call(out, cel_error_from(STR("the expression is in no ImageValidatingPolicy")));
    if (!cel_charge(eval, cel_cost_scale(value_str(image).len, CEL_SCAN_FACTOR)))
        return fail_call(out, cel_stop(eval, CEL_OVER_BUDGET));
    if (!(out->record = image_run_record(out->run, value_str(image))))
        return fail_call(out, cel_no_memory(eval));
    if (out->context != out->run->evaluation->context) {
        out->traced_run = *out->run;
        out->traced_record = *out->record;
        out->traced_record.findings = (StrVec){0};
        out->run = &out->traced_run;
        out->record = &out->traced_record;
    }
    out->attestation = value_get(out->run->policy->attestations, value_str(attestation));
    if (value_exists(attestation) && !value_exists(out->attestation))
        return fail_call(out, cel_error(eval, "the policy has no attestation '%.*s'",
                                        STR_ARG(value_str(attestation))));
    if (out->run->asks_no_registry)
        return fail_call(
            out, images_error((Fact){FACT_FAILED, STR("no image is verified for a deletion")}));
    return !cel_is_error(out->record->is_selected) || fail_call(out, out->record->is_selected);
}

// ---- Verifying ----

static Value unknown_error(const ImageCall *call) {
    return images_error((Fact){FACT_FAILED, call->record->unknown});
}

static void note_finding(const ImageCall *call, const Attestor *attestor, Str reason) {
    Arena *arena = call->eval->arena;
    Buf text = buf_in(arena);
    if (call->run->policy->attestors.len > 1)
        buf_printf(&text, "for the attestor '%.*s', ", STR_ARG(attestor->name));
    buf_add(&text, reason);
    if (call->record->findings.len < MAX_FINDINGS)
        str_vec_add_unique(arena, &call->record->findings, buf_str(&text));
}

// To the view, a signer that does not load is a question that it could not answer. But that is the
// policy's own error, which no failurePolicy excuses.
static Value check_computed_signer(const ImageCall *call, const AttestorValue *item) {
    if (item->attestor->computed.len == 0 || view_is_pending(call->context->matcher.view))
        return NO_VALUE;
    if (!cel_count_steps(call->eval, STEPS_TO_LOAD_SIGNER))
        return cel_stop(call->eval, CEL_OVER_STEP_LIMIT);
    Diag diag = {0};
    if (images_try_signer(&item->signer, &diag))
        return NO_VALUE;
    return cel_error(call->eval, "the attestor '%.*s': %s", STR_ARG(item->attestor->name),
                     diag.message);
}

static ImageVerification ask(const ImageCall *call, const AttestorValue *item) {
    const Attestor *attestor = item->attestor;
    ImageQuestion question = {
        .type = value_exists(call->attestation) ? IMAGE_ATTESTATIONS : IMAGE_SIGNATURES,
        .reference = call->record->reference,
        .access.secrets = attestor->secrets,
        .signer = &item->signer,
        .location = attestor->location,
        .artifact_type = value_text(call->attestation, "referrer.type"),
    };
    SignatureClaims claims = {value_text(call->attestation, "intoto.type"), attestor->annotations};
    Str unsuited =
        item->signer.kind == SIGNER_NOTATION ? claims.predicate_type : question.artifact_type;
    if (unsuited.len == 0)
        return images_verify(call->context, question, &claims);
    return (ImageVerification){
        .claims = {CLAIMS_UNMET,
                   .reason = STR("an `intoto` attestation needs a cosign attestor, and "
                                 "a `referrer` one a notary attestor")}};
}

// A failurePolicy of Ignore is for outages. Otherwise junk in place of a signature would admit an
// image.
static bool is_inexcusable(const ImageCall *call, const ImageVerification *found) {
    return found->has_unusable_content && !call->run->evaluation->matched->policy->fails_closed &&
           call->context->matcher.request->purpose != REQUEST_FOR_AUDIT;
}

// Gives whether the attestor has passed, or an error.
static Value verify_for(const ImageCall *call, Value attestor) {
    Arena *arena = call->eval->arena;
    ImageRecord *record = call->record;
    const AttestorValue *item = cel_opaque_as(attestor, &kyverno_attestor_type);
    if (!item || value_exists(item->error))
        return item ? item->error : cel_no_overload();
    ImageVerification found = ask(call, item);
    if (found.claims.outcome == CLAIMS_MET) {
        record->is_verified = true;
        if (value_exists(call->attestation))
            record->payloads =
                value_with(arena, record->payloads, value_text(call->attestation, "name"),
                           cel_bytes(found.claims.match->payload));
        return value_bool(true);
    }
    if (found.fact.state == FACT_MISSING) {
        record->has_failed = true;
        return cel_error(call->eval, "failed to get the image %.*s: %.*s",
                         STR_ARG(record->reference), STR_ARG(found.fact.error));
    }
    if (found.claims.outcome == CLAIMS_UNMET || is_inexcusable(call, &found)) {
        note_finding(call, item->attestor, found.claims.reason);
        return value_bool(false);
    }
    Value error = check_computed_signer(call, item);
    if (value_exists(error))
        return error;
    record->unknown = str_format(arena, "could not tell whether the image %.*s is signed: %.*s",
                                 STR_ARG(record->reference), STR_ARG(found.claims.reason));
    return unknown_error(call);
}

// Every attestor is asked about, even after an error, so that the questions go out together.
static Value count_attestors(CelEval *eval, Value image, Value attestation, Value attestors) {
    ImageCall call;
    if (!start_call(eval, image, attestation, &call))
        return call.error;
    if (!value_is_true(call.record->is_selected))
        return value_int(0);
    Value error = NO_VALUE;
    int64_t count = 0;
    for (size_t i = 0; i < value_item_count(attestors); i++) {
        if (!cel_charge(eval, cel_lookup_cost(NULL, 0)))
            return cel_stop(eval, CEL_OVER_BUDGET);
        Value passed = verify_for(&call, attestors.items[i]);
        count += value_is_true(passed);
        if (cel_is_error(passed) && cel_error_code(passed) != CEL_ERROR_UNAVAILABLE)
            return passed;
        error = cel_is_error(passed) ? passed : error;
    }
    if (count == 0 && value_exists(error))
        return error;
    call.run->is_undercounted |= value_exists(error);
    call.record->has_failed |= count == 0;
    return value_int(count);
}

static Value verify_signatures(CelEval *eval, const Value *args) {
    return count_attestors(eval, args[0], NO_VALUE, args[1]);
}

static Value verify_attestations(CelEval *eval, const Value *args) {
    return count_attestors(eval, args[0], args[1], args[2]);
}

// ---- Reading ----

// A payload is kept as bytes until it is first read.
static Value extract_payload(CelEval *eval, const Value *args) {
    ImageCall call;
    if (!start_call(eval, args[0], args[1], &call))
        return call.error;
    Str name = value_str(args[1]);
    Value payload = value_get(call.record->payloads, name);
    if (!value_exists(payload) && call.record->unknown.len > 0)
        return unknown_error(&call);
    if (!value_exists(payload))
        return cel_error_from(images_add_findings(
            call.run,
            str_format(eval->arena,
                       "the attestation '%.*s' of the image %.*s has not been verified",
                       STR_ARG(name), STR_ARG(call.record->reference)),
            call.record));
    if (payload.kind != VALUE_BYTES)
        return payload;
    Diag diag = {0};
    if (!cel_count_text_steps(eval, payload) ||
        !json_parse_text(eval->arena, value_str(payload), &payload, &diag))
        return cel_error(eval, "the attestation '%.*s' of the image %.*s is not JSON: %s",
                         STR_ARG(name), STR_ARG(call.record->reference), diag.message);
    call.record->payloads = value_with(eval->arena, call.record->payloads, name, payload);
    return payload;
}

static Value get_image_data(CelEval *eval, const Value *args) {
    ImageCall call;
    if (!start_call(eval, args[0], NO_VALUE, &call))
        return call.error;
    ImageAnswer answer;
    Fact fact =
        images_ask(call.context, (ImageQuestion){IMAGE_METADATA, value_str(args[0])}, &answer);
    if (fact.state == FACT_KNOWN)
        return answer.metadata;
    fact.error = str_concat(eval->arena, STR("failed to get image data: "), fact.error);
    if (fact.state == FACT_FAILED)
        call.record->unknown = fact.error;
    return images_error(fact);
}

// clang-format off
#define ATTESTORS CEL_LIST(&kyverno_attestor_type)

static const CelOverload overloads[] = {
    {"verifyImageSignatures", CEL_GLOBAL, {CEL_STRING, ATTESTORS}, CEL_INT, verify_signatures,
     .flags = CEL_READS_IMAGES,
     .doc = "How many of the attestors have signed the image. It is 0 for an image that the policy "
            "does not select.",
     .example = "verifyImageSignatures(images.containers[0], [attestors.release]) > 0"},
    {"verifyAttestationSignatures", CEL_GLOBAL, {CEL_STRING, CEL_STRING, ATTESTORS}, CEL_INT,
     verify_attestations, .flags = CEL_READS_IMAGES,
     .doc = "How many of the attestors have signed an attestation of that type about the image.",
     .example = "verifyAttestationSignatures(images.containers[0], attestations.sbom, "
                "[attestors.release]) > 0"},
    {"extractPayload", CEL_GLOBAL, {CEL_STRING, CEL_STRING}, CEL_DYN, extract_payload,
     .flags = CEL_READS_IMAGES,
     .doc = "The whole in-toto statement, or a referrer's layer as JSON. It is an error unless an "
            "earlier call has verified that attestation.",
     .example = "extractPayload(images.containers[0], attestations.sbom).predicate.bomFormat == "
                "'CycloneDX'"},
    {"getImageData", CEL_GLOBAL, {CEL_STRING}, CEL_DYN, get_image_data, cel_lookup_cost,
     CEL_READS_IMAGES,
     .doc = "The same as `image.GetMetadata`. Nothing in it is verified.",
     .example = "getImageData(images.containers[0]).config.os == 'linux'"},
};
// clang-format on

const CelLibrary kyverno_images_library = {
    .title = "Image verification",
    .intro = "These examples are validations of an [ImageValidatingPolicy](kyverno-images.md), so "
             "`usher eval` does not run them.",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
    .not_in_kubernetes = true,
};
