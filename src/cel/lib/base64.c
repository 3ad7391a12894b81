// cel/lib/base64.c: cel-go's encoders extension.
#include "base/base64.h"
#include "cel/lib/costs.h"
#include "cel/libraries.h"

// The text with the padding that it lacks, if it has none at all.
static Str padded(Arena *arena, Str text) {
    if (str_contains(text, STR("=")))
        return text;
    size_t digits = 0;
    for (size_t i = 0; i < text.len; i++)
        digits += text.ptr[i] != '\n' && text.ptr[i] != '\r';
    return digits % 4 < 2 ? text : str_concat(arena, text, str_skip(STR("===="), digits % 4));
}

static Value decode(CelEval *eval, const Value *args) {
    Buf bytes = buf_in(eval->arena);
    return base64_decode(&bytes, padded(eval->arena, value_str(args[0])))
               ? cel_bytes(buf_str(&bytes))
               : cel_error_from(STR("illegal base64 data"));
}

static Value encode(CelEval *eval, const Value *args) {
    return value_string(base64_text(eval->arena, value_str(args[0])));
}

// clang-format off
static const CelOverload overloads[] = {
    {"base64.decode", CEL_GLOBAL, {CEL_STRING}, CEL_BYTES, decode, cel_cost_parse,
     .doc = "Decodes standard base64, with or without padding. Other text is an error.",
     .example = "string(base64.decode('aGk=')) == 'hi'"},
    {"base64.encode", CEL_GLOBAL, {CEL_BYTES}, CEL_STRING, encode, cel_cost_parse,
     .doc = "Standard base64, with padding.", .example = "base64.encode(bytes('hi')) == 'aGk='"},
};
// clang-format on

const CelLibrary cel_base64_library = {
    .title = "Base64",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
    .not_in_kubernetes = true,
};
