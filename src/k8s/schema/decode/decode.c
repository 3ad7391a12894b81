// k8s/schema/decode/decode.c: schema_decode, and which of a walk's faults the server would report.
#include "k8s/schema/decode/decode.h"

#include "base/utf8.h"

const Member *decode_members(const SchemaDecoder *decoder, Value map) {
    const Member *sorted = decoder->in_order ? go_format_sort_members(decoder->arena, map) : NULL;
    return sorted ? sorted : map.members;
}

void decode_note_unknown(SchemaDecoder *decoder, const SchemaPath *trail) {
    if (decoder->faults)
        manifest_note_unknown(decoder, trail);
    if (go_format_is_full(&decoder->unknown))
        return;
    Buf path = buf_in(decoder->arena);
    go_format_path(&path, trail, SCHEMA_PATH_STRICT);
    buf_add_cstr(&decoder->unknown, ", unknown field ");
    utf8_add_quoted(&decoder->unknown, buf_str(&path));
}

static bool has_fault(const SchemaDecoder *decoder) {
    return decoder->refusal.len > 0 || decoder->mismatch.len > 0 || decoder->unknown.len > 0;
}

static bool report_fault(const SchemaDecoder *decoder, Gvk gvk, Diag *diag) {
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

Value decode_object_by(SchemaDecoder *decoder, const Schema *schema, Value before, Value after) {
    decoder->refusal = decoder->mismatch = decoder->unknown = buf_in(decoder->arena);
    return schema->go_type ? decode_builtin(decoder, schema->go_type, before, after, NULL)
                           : decode_custom(decoder, schema->root, before, after, NULL);
}

bool schema_decode(Arena *arena, const Schema *schema, Value before, Value after, bool strict,
                   Value *out, Diag *diag) {
    SchemaDecoder decoder = {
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
