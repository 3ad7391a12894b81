// k8s/schema/decode/decode.h: one pass of schema_decode over an object. Private to this folder.
//
// A walk gives back the very Value that it was given unless something had to change. It goes on
// after a fault, as Go's decoder does, and leaves the faults in the SchemaDecoder.
#pragma once

#include "k8s/schema/go_format.h"
#include "k8s/schema/newer_fields.h"

typedef struct {
    Arena *arena;
    bool strict;
    bool is_manifest; // the object comes from a client, and not from a mutation
    bool in_order;    // members are visited as Go would meet them, which decides the first fault
    size_t defaults_depth;
    NewerFields newer;
    Buf refusal;  // the first by a type with a decoder of its own, which ends Go's decoding
    Buf mismatch; // the first value of the wrong type
    Buf unknown;  // every unknown field, each after ", "
    struct ManifestErrors *faults; // if not NULL, they are told there too: see manifest.c
} SchemaDecoder;

// After an ApplyConfiguration the server fills its Go type by reflection, and otherwise from JSON.
// The two differ in what they take and in their errors.
static inline bool decode_by_reflection(const SchemaDecoder *decoder) {
    return !decoder->strict && !decoder->is_manifest;
}

// The members of a map, in the order in which to visit them.
const Member *decode_members(const SchemaDecoder *decoder, Value map);

// One pass over a whole object.
Value decode_object_by(SchemaDecoder *decoder, const Schema *schema, Value before, Value after);

// Both are for a SchemaDecoder that has `faults`. The second follows every value that may be at
// fault.
void manifest_note_unknown(const SchemaDecoder *decoder, const SchemaPath *path);
void manifest_note_error(const SchemaDecoder *decoder, const SchemaType *type, Value value,
                         const SchemaPath *path);

void decode_note_unknown(SchemaDecoder *decoder, const SchemaPath *path);

// Notes that `value` is no `type`, and gives it back.
Value decode_note_mismatch(SchemaDecoder *decoder, const SchemaType *type, Value value,
                           const SchemaPath *path);

// Through a type of the embedded table. `before` is what stood in the place of `value`, if known.
Value decode_builtin(SchemaDecoder *decoder, const SchemaType *type, Value before, Value value,
                     const SchemaPath *path);

// The same for a type that is neither an object nor a list. The value must not be null.
Value decode_scalar(SchemaDecoder *decoder, const SchemaType *type, Value value,
                    const SchemaPath *path);

// By the schema of a custom resource.
Value decode_custom(SchemaDecoder *decoder, const SchemaType *type, Value before, Value value,
                    const SchemaPath *path);
