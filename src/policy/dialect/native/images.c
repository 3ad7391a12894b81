// usher's functions for container images, which the packs verify-images and pin-digests use.
#include "policy/dialect/native/internal.h"

#include "cel/function.h"
#include "cel/lib/costs.h"
#include "data/build.h"
#include "data/scalar/image_pattern.h"
#include "data/scalar/image_reference.h"
#include "policy/eval/images.h"
#include "policy/verify_options.h"

// Whether the pattern names a repository, and no tag or digest.
static bool is_for_any_tag(Str pattern) {
    size_t slash = str_find_last_char(pattern, '/');
    Str last = slash == STR_NPOS ? pattern : str_skip(pattern, slash);
    return !str_contains(last, STR(":")) && !str_contains(last, STR("@")) &&
           !str_has_suffix(last, STR("*"));
}

// The text that a pattern must match to except the image. It leaves out what the node does not go
// by, since the Pod's author could write anything there.
static Str excepted_form(Arena *arena, Str pattern, Str image) {
    // A runtime takes this for the ID of an image that it has, from whichever registry.
    if (str_has_prefix(image, STR("sha256:")) && !str_contains(image, STR("/")))
        return image;
    Str form = image_normal_form(arena, image), name, digest;
    ImageReference parsed;
    if (str_contains(pattern, STR("@")) || str_has_suffix(pattern, STR(":*")) ||
        !str_cut(form, '@', &name, &digest) || !image_reference_parse(form, &parsed) ||
        parsed.tag.len == 0)
        return form;
    name.len -= 1 + parsed.tag.len;
    return str_format(arena, "%.*s@%.*s", STR_ARG(name), STR_ARG(digest));
}

// Gives a bool, or an error.
static Value any_pattern(CelEval *eval, Value patterns, bool excepts, Str image) {
    bool (*test)(Str glob, Str text) = excepts ? image_pattern_matches : image_pattern_covers;
    for (size_t i = 0; i < value_item_count(patterns); i++) {
        Str pattern = value_str(patterns.items[i]);
        Diag diag;
        if (patterns.items[i].kind != VALUE_STRING)
            return cel_error(eval, "a pattern is %s", value_kind_name(patterns.items[i]));
        if (!cel_count_steps(eval, image_pattern_cost(pattern, image)))
            break;
        if (!image_pattern_check(pattern, &diag))
            return cel_error(eval, "%s", diag.message);
        Str text = excepts ? excepted_form(eval->arena, pattern, image) : image;
        if (test(pattern, text) ||
            (is_for_any_tag(pattern) && test(str_concat(eval->arena, pattern, STR("[:@]*")), text)))
            return value_bool(true);
    }
    return value_bool(false);
}

// The Pod's author chooses how to spell an image. So any spelling selects it, and only one excepts.
static Value image_matches(CelEval *eval, const Value *args) {
    Str image = value_str(args[0]);
    Value selected = any_pattern(eval, args[1], false, image);
    if (!value_is_true(selected) || value_item_count(args[2]) == 0)
        return selected;
    Value excepted = any_pattern(eval, args[2], true, image);
    return cel_is_error(excepted) ? excepted : value_bool(!excepted.boolean);
}

static Value no_registry(void) {
    return images_error((Fact){FACT_FAILED, STR("there is no registry to ask")});
}

// The outcome of a pending run is discarded. An error would only end its loop over the images,
// which would then be fetched one after another.
static Value image_digest(CelEval *eval, const Value *args) {
    EvalContext *context = context_of(eval);
    if (!context)
        return no_registry();
    ImageAnswer answer;
    Fact fact = images_ask(context, (ImageQuestion){IMAGE_DIGEST, value_str(args[0])}, &answer);
    if (fact.state == FACT_KNOWN || view_is_pending(context->matcher.view))
        return value_string(answer.digest);
    fact.error = str_format(eval->arena, "cannot find the digest of %.*s: %.*s",
                            STR_ARG(value_str(args[0])), STR_ARG(fact.error));
    return images_error(fact);
}

static Value verify_image(CelEval *eval, const Value *args) {
    Arena *arena = eval->arena;
    EvalContext *context = context_of(eval);
    Str image = value_str(args[0]);
    VerifyOptions options;
    Diag diag = {0};
    if (!verify_options_read(arena, args[1], &options, &diag))
        return cel_error(eval, "usher.verifyImage: %s", diag.message);
    if (!context)
        return no_registry();
    ImageQuestion question = {.type = options.claims.predicate_type.len ? IMAGE_ATTESTATIONS
                                                                        : IMAGE_SIGNATURES,
                              .reference = image,
                              .signer = &options.signer,
                              .location = options.location};
    ImageVerification found = images_verify(context, question, &options.claims);
    // A stored pod has been admitted already, and only its replacement can be pinned.
    bool may_have_tag =
        options.allows_tag || context->matcher.request->purpose == REQUEST_FOR_AUDIT;
    if (found.claims.outcome == CLAIMS_MET && !may_have_tag && !str_contains(image, STR("@")))
        found.claims = (ClaimsResult){
            CLAIMS_UNMET,
            .reason = STR("it has no digest, so its tag could move after this check")};
    bool is_unknown = found.claims.outcome == CLAIMS_UNKNOWN;
    Str message = STR("");
    if (found.claims.outcome != CLAIMS_MET)
        message = str_format(arena,
                             is_unknown ? "cannot tell whether the image %.*s is signed: %.*s"
                                        : "the image %.*s is not verified: %.*s",
                             STR_ARG(image), STR_ARG(found.claims.reason));
    if (is_unknown && !view_is_pending(context->matcher.view))
        return images_error((Fact){FACT_FAILED, message});
    return MAP_OF(arena, FIELD("verified", value_bool(found.claims.outcome == CLAIMS_MET)),
                  FIELD("digest", value_string(found.digest)),
                  FIELD("message", value_string(message)));
}

static const CelField verification_fields[] = {
    {"verified", CEL_BOOL}, {"digest", CEL_STRING}, {"message", CEL_STRING}};

static const CelType verification_type = {CEL_KIND_STRUCT, "usher.Verification",
                                          .fields = verification_fields,
                                          .field_count = COUNT_OF(verification_fields)};

// clang-format off
static const CelOverload overloads[] = {
    {"usher.imageMatches", CEL_GLOBAL, {CEL_STRING, CEL_LIST(CEL_STRING), CEL_LIST(CEL_STRING)},
     CEL_BOOL, image_matches, cel_cost_read,
     .doc = "Whether an image matches one of the first [patterns](packs/verify-images.md#patterns), "
            "however it is spelled, and in its full form none of the second. It asks no registry.",
     .example = "usher.imageMatches('nginx:1', ['docker.io/library/*'], ['docker.io/library/redis'])"},
    {"usher.imageDigest", CEL_GLOBAL, {CEL_STRING}, CEL_STRING, image_digest, cel_lookup_cost,
     CEL_READS_IMAGES,
     .doc = "The digest that an image's tag has now. It is an error if there is no such image, or "
            "if the registry does not say.",
     .example = "usher.imageDigest('nginx:1.27').startsWith('sha256:')"},
    {"usher.verifyImage", CEL_GLOBAL, {CEL_STRING, CEL_MAP(CEL_STRING, CEL_DYN)},
     &verification_type, verify_image, cel_lookup_cost, CEL_READS_IMAGES,
     .doc = "Verifies an image with these [options](signed-images.md#write-your-own-policy). The "
            "result has `verified`, the `digest` that was judged, and a `message` that says why "
            "not. An image with no digest is not verified. It is an error if usher cannot tell.",
     .example = "!usher.verifyImage('nginx:1.27', {'identity': 'a@example.com', 'issuer': "
                "'https://example.com'}).verified"},
};
// clang-format on

const CelLibrary native_images_library = {
    .title = "Only in usher: registries",
    .intro = "The API server lacks these functions. `usher check`, `test` and `eval` ask a "
             "[registry](registries.md) only with `--online`.",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
    .not_in_kubernetes = true,
};
