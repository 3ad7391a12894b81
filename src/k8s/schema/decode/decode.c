// k8s/schema/decode/decode.c: schema_decode, which picks the error that the API server would
// report.
#include "k8s/schema/decode/decode.h"

#include "base/utf8.h"
#include "k8s/schema/edit.h"
#include "k8s/schema/items.h"

const Member *decode_members(const SchemaDecoder *decoder, Value map) {
    const Member *sorted = decoder->in_order ? go_format_sort_members(decoder->arena, map) : NULL;
    return sorted ? sorted : map.members;
}

Value decode_items(SchemaDecoder *decoder, DecodeFunction *decode, const SchemaType *type,
                   Value before, Value list, const SchemaPath *path) {
    ListEdit edit = {decoder->arena, list};
    for (size_t i = 0; i < list.len; i++) {
        SchemaPath step = {path, type, .index = i, .item = list.items[i]};
        edit_item(
            &edit, i,
            decode(decoder, type->items, items_earlier(type, before, list, i), step.item, &step));
    }
    return edit_list_result(&edit);
}

void decode_note_unknown(SchemaDecoder *decoder, const SchemaPath *path) {
    if (decoder->manifest_errors)
        manifest_note_unknown(decoder, path);
    if (go_format_is_full(&decoder->unknown))
        return;
    Buf text = buf_in(decoder->arena);
    go_format_path(&text, path, SCHEMA_PATH_STRICT);
    buf_add_cstr(&decoder->unknown, ", unknown field ");
    utf8_add_quoted(&decoder->unknown, buf_str(&text));
}

static bool has_error(const SchemaDecoder *decoder) {
    return decoder->fatal_error.len > 0 || decoder->mismatch.len > 0 || decoder->unknown.len > 0;
}

static bool report_error(const SchemaDecoder *decoder, Gvk gvk, Diag *diag) {
    Str text = buf_str(decoder->fatal_error.len > 0 ? &decoder->fatal_error : &decoder->mismatch);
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
    decoder->fatal_error = decoder->mismatch = decoder->unknown = buf_in(decoder->arena);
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
    if (has_error(&decoder)) {
        decoder.in_order = true;
        decode_object_by(&decoder, schema, before, after);
    }
    if (arena->exhausted)
        return diag_no_memory(diag);
    return !has_error(&decoder) || report_error(&decoder, gvk_of(after), diag);
}
