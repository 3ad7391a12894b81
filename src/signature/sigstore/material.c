#include "signature/sigstore/material.h"

#include "signature/crypto/period.h"

void material_read_envelope(FieldReader *reader, Value envelope, Material *out) {
    out->is_envelope = true;
    out->payload_type = fields_string(reader, envelope, "payloadType");
    out->payload = fields_required_bytes(reader, envelope, "payload");
    Value signatures = fields_list(reader, envelope, "signatures", SIZE_MAX);
    if (value_item_count(signatures) != 1)
        fields_fail(reader, "the envelope has %zu signatures, expected 1",
                    value_item_count(signatures));
    out->signature = fields_required_bytes(reader, value_at(signatures, 0), "sig");
}

int64_t material_read_integrated_time(FieldReader *reader, Value entry) {
    int64_t seconds = fields_count(reader, entry, "integratedTime");
    if (seconds > MAX_UNIX_SECONDS)
        fields_fail(reader, "integratedTime is after the year 9999");
    return seconds;
}

Str material_envelope_message(Arena *arena, const Material *material) {
    Buf head = buf_in(arena);
    buf_printf(&head, "DSSEv1 %zu ", material->payload_type.len);
    buf_add(&head, material->payload_type);
    buf_printf(&head, " %zu ", material->payload.len);
    return str_concat(arena, buf_str(&head), material->payload);
}
