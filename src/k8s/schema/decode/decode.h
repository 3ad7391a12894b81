// k8s/schema/decode/decode.h: one pass of schema_decode over an object. Private to this folder.
//
// A pass returns the same Value that it was given, unless something had to change. It goes on after
// an error, as Go's decoder does, and leaves the errors in the SchemaDecoder.
#pragma once

#include "k8s/schema/go_format.h"
#include "k8s/schema/newer_fields.h"

typedef struct {
    Arena *arena;
    bool strict;
    bool is_manifest; // the object comes from a client, and not from a mutation
    bool in_order;    // visit members in Go's order, which decides the first error
    size_t defaults_depth;
    NewerFields newer;
    Buf fatal_error; // the first error from a type's own UnmarshalJSON, which ends Go's decoding
    Buf mismatch;    // the error for the first value of the wrong type
    Buf unknown;     // every unknown field, each after ", "
    // If this is not NULL, errors are also reported there: see manifest.c.
    struct ManifestErrors *manifest_errors;
} SchemaDecoder;

// After an ApplyConfiguration the API server fills its Go type by reflection, and otherwise from
// JSON. The two ways differ in what they accept and in their errors.
static inline bool decode_by_reflection(const SchemaDecoder *decoder) {
    return !decoder->strict && !decoder->is_manifest;
}

// The members of a map, in the order in which to visit them.
const Member *decode_members(const SchemaDecoder *decoder, Value map);

// One pass over a whole object.
Value decode_object_by(SchemaDecoder *decoder, const Schema *schema, Value before, Value after);

// These two need a decoder that has `manifest_errors`. Call the second after decoding any value
// that may have caused an error.
void manifest_note_unknown(const SchemaDecoder *decoder, const SchemaPath *path);
void manifest_note_error(const SchemaDecoder *decoder, const SchemaType *type, Value value,
                         const SchemaPath *path);

void decode_note_unknown(SchemaDecoder *decoder, const SchemaPath *path);

// Records that `value` is not of this type, and returns it.
Value decode_note_mismatch(SchemaDecoder *decoder, const SchemaType *type, Value value,
                           const SchemaPath *path);

// `before` is what was in the place of `value` before the mutation, if that is known.
typedef Value DecodeFunction(SchemaDecoder *decoder, const SchemaType *type, Value before,
                             Value value, const SchemaPath *path);

// These decode by a type of the embedded table, and by the schema of a custom resource.
DecodeFunction decode_builtin, decode_custom;

// Decodes each item of a list with one of those two.
Value decode_items(SchemaDecoder *decoder, DecodeFunction *decode, const SchemaType *type,
                   Value before, Value list, const SchemaPath *path);

// Decodes a value of a type that is neither an object nor a list. The value must not be null.
Value decode_scalar(SchemaDecoder *decoder, const SchemaType *type, Value value,
                    const SchemaPath *path);
