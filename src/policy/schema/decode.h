// policy/schema/decode.h: one pass of schema_settle over an object. Private to this folder.
//
// A walk gives back the very Value that it was given unless something had to change. It goes on
// after a fault, as Go's decoder does, and leaves the faults in the Decoder.
#pragma once

#include "policy/schema/newer.h"
#include "policy/schema/wording.h"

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
} Decoder;

// After an ApplyConfiguration the server fills its Go type by reflection, and otherwise from JSON.
// The two differ in what they take and in their errors.
static inline bool decode_by_reflection(const Decoder *decoder) {
    return !decoder->strict && !decoder->is_manifest;
}

// The members of a map, in the order in which to visit them.
const Member *decode_members(const Decoder *decoder, Value map);

void decode_note_unknown(Decoder *decoder, const Trail *trail);

// Notes that `value` is no `type`, and gives it back.
Value decode_note_mismatch(Decoder *decoder, const SchemaType *type, Value value,
                           const Trail *trail);

// Through a type of the embedded table. `before` is what stood in the place of `value`, if known.
Value decode_builtin(Decoder *decoder, const SchemaType *type, Value before, Value value,
                     const Trail *trail);

// The same for a type that is neither an object nor a list. The value must not be null.
Value decode_scalar(Decoder *decoder, const SchemaType *type, Value value, const Trail *trail);

// By the schema of a custom resource.
Value decode_custom(Decoder *decoder, const SchemaType *type, Value before, Value value,
                    const Trail *trail);
