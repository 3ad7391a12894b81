// signature/sigstore/fields.h: reads the fields of Sigstore's JSON, most of which is protobuf's.
//
// A reader remembers its first failure, so that a run of reads needs one check at the end. As in
// protobuf, a field that is absent or null reads as empty, and a name may be in snake_case. A path
// is names joined by dots.
#pragma once

#include "data/pem.h"
#include "data/value.h"

typedef struct {
    Arena *arena;
    Diag *diag;
    const char *what; // starts each message, as in "the bundle"
    bool failed;
} FieldReader;

// Describes a failure, unless there has been one: "WHAT is malformed: ...".
void fields_fail(FieldReader *reader, const char *format, ...) PRINTF_LIKE(2, 3);

// Parses an object that has no repeated key.
Value fields_parse(FieldReader *reader, Str text);

// These three give an absent value for null, and after a failure.
Value fields_value(FieldReader *reader, Value parent, const char *path);
Value fields_object(FieldReader *reader, Value parent, const char *path);
Value fields_list(FieldReader *reader, Value parent, const char *path, size_t most);

Str fields_string(FieldReader *reader, Value parent, const char *path);

// An integer that is not negative, written as a number or as a string.
int64_t fields_count(FieldReader *reader, Value parent, const char *path);

// Base64 in either alphabet, with all of its padding or none. `name` is for the message.
Str fields_decode(FieldReader *reader, Str text, const char *name);
Str fields_bytes(FieldReader *reader, Value parent, const char *path);
Str fields_required_bytes(FieldReader *reader, Value parent, const char *path);

// A certificate in the field rawBytes. NULL after a failure.
X509 *fields_certificate(FieldReader *reader, Value parent);

// A chain, which may not be empty, in the field certificates. NULL after a failure.
CertStack *fields_chain(FieldReader *reader, Value parent);
