#include "signature/notation/cbor.h"

#include "data/build.h"

// The major types, which are the top three bits of an item's first byte.
enum {
    UNSIGNED,
    NEGATIVE,
    BYTES,
    TEXT,
    ARRAY,
    MAP,
    TAG,
    SIMPLE
};

// The low five bits. Below ONE_BYTE they are the argument itself.
enum {
    SIMPLE_FALSE = 20,
    SIMPLE_TRUE,
    SIMPLE_NULL,
    ONE_BYTE = 24,
    EIGHT_BYTES = 27
};

#define TAG_UNIX_TIME 1

typedef struct {
    Arena *arena;
    Str rest;
    size_t size, item_count;
    Diag *diag;
} CborReader;

static bool fail(const CborReader *reader, const char *problem) {
    return diag_fail(reader->diag, NO_SPAN, "the CBOR %s, at byte %zu", problem,
                     reader->size - reader->rest.len);
}

static bool take(CborReader *reader, uint64_t count, Str *out) {
    if (count > reader->rest.len)
        return fail(reader, "is cut short");
    *out = str_slice(reader->rest, 0, count);
    reader->rest = str_skip(reader->rest, count);
    return true;
}

static bool read_head(CborReader *reader, unsigned *type, uint64_t *argument) {
    Str bytes;
    if (!take(reader, 1, &bytes))
        return false;
    unsigned first = (unsigned char)bytes.ptr[0], low = first & 31;
    *type = first >> 5;
    *argument = low < ONE_BYTE ? low : 0;
    if (low < ONE_BYTE)
        return true;
    if (low > EIGHT_BYTES || *type == SIMPLE)
        return fail(reader, "has a float or an indefinite length");
    if (!take(reader, 1U << (low - ONE_BYTE), &bytes))
        return false;
    for (size_t i = 0; i < bytes.len; i++)
        *argument = *argument << 8 | (unsigned char)bytes.ptr[i];
    return *argument <= INT64_MAX || fail(reader, "has a number that is too large");
}

static bool read_item(CborReader *reader, size_t depth, Value *out);

static bool read_array(CborReader *reader, size_t depth, uint64_t count, Value *out) {
    ListBuilder list = {.arena = reader->arena};
    for (Value item; count > 0; count--) {
        if (!read_item(reader, depth + 1, &item))
            return false;
        list_add(&list, item);
    }
    *out = list_finish(&list);
    return value_exists(*out) || diag_no_memory(reader->diag);
}

static bool read_map(CborReader *reader, size_t depth, uint64_t count, Value *out) {
    MapBuilder map = {.arena = reader->arena};
    for (Value key, value; count > 0; count--) {
        if (!read_item(reader, depth + 1, &key) || !read_item(reader, depth + 1, &value))
            return false;
        if (key.kind != VALUE_INT && key.kind != VALUE_STRING)
            return fail(reader, "has a key that is neither an integer nor a text");
        if (value_exists(map_find(&map, key)))
            return fail(reader, "has a repeated key");
        map_put(&map, key, value);
    }
    *out = map_finish(&map);
    return value_exists(*out) || diag_no_memory(reader->diag);
}

static bool read_time(CborReader *reader, size_t depth, uint64_t tag, Value *out) {
    if (tag != TAG_UNIX_TIME)
        return fail(reader, "has an unknown tag");
    if (!read_item(reader, depth + 1, out))
        return false;
    if (out->kind != VALUE_INT)
        return fail(reader, "has a time that is not an integer");
    out->kind = VALUE_TIMESTAMP;
    return true;
}

static bool read_item(CborReader *reader, size_t depth, Value *out) {
    unsigned type;
    uint64_t argument;
    Str bytes;
    if (depth > CBOR_MAX_DEPTH || ++reader->item_count > CBOR_MAX_ITEMS)
        return fail(reader, "is too deep or has too many items");
    if (!read_head(reader, &type, &argument))
        return false;
    switch (type) {
    case UNSIGNED:
    case NEGATIVE:
        *out = value_int(type == UNSIGNED ? (int64_t)argument : -1 - (int64_t)argument);
        return true;
    case BYTES:
    case TEXT:
        if (!take(reader, argument, &bytes))
            return false;
        *out = value_string(bytes);
        out->kind = type == BYTES ? VALUE_BYTES : VALUE_STRING;
        return true;
    case ARRAY:
        return read_array(reader, depth, argument, out);
    case MAP:
        return read_map(reader, depth, argument, out);
    case TAG:
        return read_time(reader, depth, argument, out);
    default:
        *out = argument == SIMPLE_NULL ? value_null() : value_bool(argument == SIMPLE_TRUE);
        return (argument >= SIMPLE_FALSE && argument <= SIMPLE_NULL) ||
               fail(reader, "has an unknown simple value");
    }
}

bool cbor_parse(Arena *arena, Str bytes, Value *out, Diag *diag) {
    CborReader reader = {.arena = arena, .rest = bytes, .size = bytes.len, .diag = diag};
    return read_item(&reader, 0, out) &&
           (reader.rest.len == 0 || fail(&reader, "goes on after its end"));
}

// What is signed has each length in its shortest form.
void cbor_add_bytes(Buf *out, Str bytes) {
    uint64_t length = bytes.len;
    unsigned width = length > UINT32_MAX ? 3 : length > UINT16_MAX ? 2 : length > UINT8_MAX;
    buf_add_char(out, (char)(BYTES << 5 | (length < ONE_BYTE ? length : ONE_BYTE + width)));
    for (unsigned left = length < ONE_BYTE ? 0 : 1U << width; left > 0; left--)
        buf_add_char(out, (char)(length >> (8 * (left - 1))));
    buf_add(out, bytes);
}
