#include "offline/context_image.h"

#include "data/json.h"

// An image that has been pinned is still found under its tag.
static Value find_entry(Value images, Str reference, Str *digest) {
    Str name;
    str_cut(reference, '@', &name, digest);
    Value entry = value_get(images, reference);
    if (digest->len == 0)
        *digest = value_text(entry, "digest");
    else if (!value_exists(entry) && str_eq(value_text(value_get(images, name), "digest"), *digest))
        entry = value_get(images, name);
    return entry;
}

static bool verify_bundles(Arena *arena, Value bundles, const SignerSpec *spec, ImageAnswer *out,
                           Diag *diag) {
    const Signer *signer;
    if (!signer_load(arena, spec, &signer, diag))
        return false;
    for (size_t i = 0; i < value_item_count(bundles); i++) {
        Signature bundle = {SIGNATURE_BUNDLE, json_text(arena, bundles.items[i])};
        SignatureCheck check;
        // There is no clock here, so a certificate needs a time from the bundle.
        if (!signature_verify(arena, signer, &bundle, &(SignedSubject){out->digest}, 0, &check) ||
            !VEC_PUSH(arena, &out->checks, check))
            return diag_no_memory(diag);
    }
    return true;
}

bool context_image_answer(Arena *arena, Value images, const ImageQuestion *question,
                          ImageAnswer *out, Fact *fact) {
    *fact = (Fact){FACT_KNOWN};
    *out = (ImageAnswer){0};
    if (question->type == IMAGE_METADATA) {
        out->metadata = value_get(images, question->reference);
        return value_exists(out->metadata);
    }
    Value bundles = value_field(find_entry(images, question->reference, &out->digest), "bundles");
    if (question->type == IMAGE_DIGEST)
        return out->digest.len > 0;
    if (out->digest.len == 0 || bundles.kind != VALUE_LIST)
        return false;
    Diag diag = {0};
    if (!verify_bundles(arena, bundles, question->signer, out, &diag))
        *fact = (Fact){FACT_FAILED, str_copy(arena, str_from(diag.message))};
    return true;
}
