// k8s/schema/decode.c: schema_settle, and which of a walk's faults the server would report.
#include "k8s/schema/decode.h"

#include "base/utf8.h"

const Member *decode_members(const Decoder *decoder, Value map) {
    const Member *sorted = decoder->in_order ? wording_sorted(decoder->arena, map) : NULL;
    return sorted ? sorted : map.members;
}

void decode_note_unknown(Decoder *decoder, const Trail *trail) {
    if (decoder->faults)
        manifest_note_unknown(decoder, trail);
    if (wording_is_full(&decoder->unknown))
        return;
    Buf path = buf_in(decoder->arena);
    wording_trail(&path, trail, TRAIL_STRICT);
    buf_add_cstr(&decoder->unknown, ", unknown field ");
    utf8_add_quoted(&decoder->unknown, buf_str(&path));
}

static bool has_fault(const Decoder *decoder) {
    return decoder->refusal.len > 0 || decoder->mismatch.len > 0 || decoder->unknown.len > 0;
}

static bool report_fault(const Decoder *decoder, Gvk gvk, Diag *diag) {
    Str text = buf_str(decoder->refusal.len > 0 ? &decoder->refusal : &decoder->mismatch);
    if (text.len == 0)
        return diag_fail(diag, NO_SPAN, "strict decoding error: %.*s",
                         STR_ARG(str_skip(buf_str(&decoder->unknown), strlen(", "))));
    if (decode_by_reflection(decoder))
        return diag_fail(
            diag, NO_SPAN, "unable to convert unstructured object to %.*s/%.*s, Kind=%.*s: %.*s",
            STR_ARG(gvk.group), STR_ARG(gvk.version), STR_ARG(gvk.kind), STR_ARG(text));
    return diag_fail(diag, NO_SPAN, "%.*s", STR_ARG(text));
}

Value decode_object_by(Decoder *decoder, const Schema *schema, Value before, Value after) {
    decoder->refusal = decoder->mismatch = decoder->unknown = buf_in(decoder->arena);
    return schema->go_type ? decode_builtin(decoder, schema->go_type, before, after, NULL)
                           : decode_custom(decoder, schema->root, before, after, NULL);
}

bool schema_settle(Arena *arena, const Schema *schema, Value before, Value after, bool strict,
                   Value *out, Diag *diag) {
    Decoder decoder = {
        .arena = arena,
        .strict = strict,
        .is_manifest = !value_exists(before),
        .newer = {arena, schema, schema->go_type ? schema->go_type : schema->root, before},
    };
    *out = decode_object_by(&decoder, schema, before, after);
    if (has_fault(&decoder)) {
        decoder.in_order = true;
        decode_object_by(&decoder, schema, before, after);
    }
    if (arena->exhausted)
        return diag_no_memory(diag);
    return !has_fault(&decoder) || report_fault(&decoder, gvk_of(after), diag);
}
