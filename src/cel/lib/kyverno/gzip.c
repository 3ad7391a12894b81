// Kyverno's gzip functions, on zlib.
#define ZLIB_CONST

#include "base/utf8.h"
#include "cel/lib/costs.h"
#include "cel/libraries.h"

#include <zlib.h>

// zlib writes and expects gzip's header if 16 is added to the size of the window.
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define DEFAULT_MEMORY_LEVEL 8
#define UNKNOWN_SYSTEM 255

// The cost of setting up zlib's tables, and of searching for the repeats of one byte.
#define SETUP_COST 200
#define COMPRESS_FACTOR 0.5

// The output is charged for in pieces of this size, so the cost limit also ends a gzip bomb.
#define PIECE_BYTES (4 * KIB)

static z_stream stream_of(Value input) {
    return (z_stream){.next_in = (const Bytef *)input.chars, .avail_in = input.len};
}

static Value compress_text(CelEval *eval, const Value *args) {
    z_stream stream = stream_of(args[0]);
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                     DEFAULT_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return cel_no_memory(eval);
    gz_header header = {.os = UNKNOWN_SYSTEM};
    deflateSetHeader(&stream, &header);
    stream.avail_out = (uInt)deflateBound(&stream, stream.avail_in);
    char *bytes = ARENA_RAW(eval->arena, char, stream.avail_out);
    stream.next_out = (Bytef *)bytes;
    bool ok = bytes && deflate(&stream, Z_FINISH) == Z_STREAM_END;
    deflateEnd(&stream);
    return ok ? cel_bytes((Str){bytes, stream.total_out}) : cel_no_memory(eval);
}

// A policy's strings must be valid UTF-8.
static Value as_text(CelEval *eval, Str bytes) {
    if (utf8_valid(bytes))
        return value_string(bytes);
    Buf repaired = buf_in(eval->arena);
    utf8_add_repaired(&repaired, bytes);
    return value_string(buf_str(&repaired));
}

static Value inflate_all(CelEval *eval, z_stream *stream) {
    Buf out = buf_in(eval->arena);
    for (int status = Z_OK; status != Z_STREAM_END;) {
        unsigned char piece[PIECE_BYTES];
        stream->next_out = piece;
        stream->avail_out = sizeof piece;
        status = inflate(stream, Z_NO_FLUSH);
        size_t len = sizeof piece - stream->avail_out;
        if (!cel_charge(eval, 1 + cel_cost_scale(len, CEL_SCAN_FACTOR)))
            return cel_stop(eval, CEL_OVER_BUDGET);
        buf_add(&out, (Str){(const char *)piece, len});
        if (status == Z_MEM_ERROR || out.failed)
            return cel_no_memory(eval);
        if (status != Z_OK && status != Z_STREAM_END)
            return cel_error(eval, "invalid gzip data: %s",
                             stream->msg ? stream->msg : "unexpected end");
        // A gzip file may hold several members, whose contents are joined.
        if (status == Z_STREAM_END && stream->avail_in > 0)
            status = inflateReset(stream);
    }
    return as_text(eval, buf_str(&out));
}

static Value decompress_bytes(CelEval *eval, const Value *args) {
    z_stream stream = stream_of(args[0]);
    if (inflateInit2(&stream, GZIP_WINDOW_BITS) != Z_OK)
        return cel_no_memory(eval);
    Value text = inflate_all(eval, &stream);
    inflateEnd(&stream);
    return text;
}

static uint64_t compress_cost(const Value *args, size_t count) {
    (void)count;
    return SETUP_COST + cel_cost_scale(value_str(args[0]).len, COMPRESS_FACTOR);
}

static uint64_t decompress_cost(const Value *args, size_t count) {
    return SETUP_COST + cel_cost_parse(args, count);
}

// clang-format off
static const CelOverload overloads[] = {
    {"gzip.compress", CEL_GLOBAL, {CEL_STRING}, CEL_BYTES, compress_text, compress_cost,
     .doc = "Compresses the text. The same text always gives the same bytes, but they are zlib's, "
            "and may differ from Kyverno's.",
     .example = "base64.encode(gzip.compress('hi')).startsWith('H4sI')"},
    {"gzip.decompress", CEL_GLOBAL, {CEL_BYTES}, CEL_STRING, decompress_bytes, decompress_cost,
     .doc = "Decompresses, and replaces what is not UTF-8 with U+FFFD. Damaged data is an error. "
            "The cost limit ends the output before 10 MB.",
     .example = "gzip.decompress(gzip.compress('hi')) == 'hi'"},
};
// clang-format on

const CelLibrary cel_kyverno_gzip_library = {
    .title = "gzip",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
    .not_in_kubernetes = true,
};
