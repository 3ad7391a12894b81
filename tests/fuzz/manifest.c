// A registry's manifest or index. The first line is its Content-Type.
#include "oci/manifest.h"
#include "support/fuzz.h"

static void describe(Arena *arena, const Descriptor *descriptor, Buf *out) {
    for (size_t i = 0; i < descriptor->digest.len; i++) {
        char c = descriptor->digest.ptr[i];
        REQUIRE(arena, char_is_alpha(c) || char_is_digit(c) || c == ':', "a digest has '%c'", c);
    }
    REQUIRE(arena, descriptor->size <= INT64_MAX, "a size is negative");
    buf_printf(out, " %.*s %zu", STR_ARG(descriptor->digest), descriptor->size);
}

Str fuzz_one(Arena *arena, Str input) {
    Str content_type = fuzz_take_line(arena, &input);
    Manifest manifest;
    Descriptor descriptor;
    Diag diag = {0};
    if (!manifest_parse(arena, content_type, input, &manifest, &diag))
        return require_described(arena, &diag);
    REQUIRE(arena, manifest_is_media_type(manifest.media_type), "an unknown type was accepted");
    Buf out = buf_in(arena);
    buf_add(&out, manifest.media_type);
    for (size_t i = 0; i < value_item_count(manifest.entries); i++) {
        SignatureFormat format;
        if (!descriptor_read(arena, manifest.entries.items[i], &descriptor, &diag)) {
            buf_add(&out, require_described(arena, &diag));
            continue;
        }
        describe(arena, &descriptor, &out);
        if (layer_signature_format(descriptor.media_type, &format))
            buf_add_int(&out, format);
    }
    if (manifest.is_index && manifest_default_platform(arena, &manifest, &descriptor, &diag))
        describe(arena, &descriptor, &out);
    return buf_str(&out);
}
