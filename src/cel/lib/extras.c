// usher's functions that need no other object from the cluster: time, hashing and JSON.

// SHA256_Init and the related functions are deprecated, but unlike their EVP replacements they take
// no lock and allocate nothing.
#define OPENSSL_SUPPRESS_DEPRECATED

#include "cel/lib/costs.h"
#include "cel/libraries.h"
#include "cel/to_json.h"
#include "data/json.h"
#include "data/scalar/iso_duration.h"

#include <openssl/sha.h>

// The fixed cost of hashing the padded last block and writing the hex digits.
#define DIGEST_COST 10

static Value now(CelEval *eval, const Value *args) {
    (void)args;
    bool is_known = eval->host && value_exists(eval->host->now);
    return is_known ? eval->host->now : cel_error_from(STR("the request's time is not known"));
}

static uint64_t read_cost(const Value *args, size_t count) {
    (void)count;
    return 1 + cel_cost_scale(value_str(args[0]).len, CEL_SCAN_FACTOR);
}

static Value iso_duration(CelEval *eval, const Value *args) {
    int64_t nanoseconds;
    return iso_duration_parse(value_str(args[0]), &nanoseconds)
               ? cel_some(eval, cel_duration(nanoseconds))
               : cel_none();
}

static uint64_t sha256_cost(const Value *args, size_t count) {
    return DIGEST_COST + read_cost(args, count);
}

static Value sha256(CelEval *eval, const Value *args) {
    unsigned char digest[SHA256_DIGEST_LENGTH];
    Str text = value_str(args[0]);
    SHA256_CTX state;
    SHA256_Init(&state);
    SHA256_Update(&state, str_chars(text), text.len);
    SHA256_Final(digest, &state);
    Buf hex = buf_in(eval->arena);
    buf_add_hex(&hex, digest, sizeof digest);
    return value_string(buf_str(&hex));
}

// The cost of reading the text and of building a tree from it.
static uint64_t parse_cost(const Value *args, size_t count) {
    return 2 * read_cost(args, count);
}

static Value parse_json(CelEval *eval, const Value *args) {
    Value value;
    if (json_parse_text(eval->arena, value_str(args[0]), &value, &(Diag){0}))
        return cel_some(eval, value);
    return eval->arena->exhausted ? cel_no_memory(eval) : cel_none();
}

// cel_to_json charges the cost as it goes, because a value's size is known only after walking it.
static Value to_json(CelEval *eval, const Value *args) {
    Value tree = cel_to_json(eval, args[0], CEL_JSON_TEXT);
    if (cel_is_error(tree))
        return tree;
    Buf text = buf_in(eval->arena);
    json_write(&text, tree, JSON_GO);
    return text.failed ? cel_no_memory(eval) : value_string(buf_str(&text));
}

// clang-format off
static const CelOverload overloads[] = {
    {"usher.now", CEL_GLOBAL, {NULL}, CEL_TIMESTAMP, now,
     .doc = "The time at which the request reached usher, which is the same in every expression "
            "of one review. `--now` sets it for `check` and `eval`.",
     .example = "usher.now() > timestamp('2020-01-01T00:00:00Z')"},
    {"usher.isoDuration", CEL_GLOBAL, {CEL_STRING}, CEL_OPTIONAL(CEL_DURATION), iso_duration,
     read_cost,
     .doc = "Parses an ISO 8601 duration, or gives none if the text is not one. The text may have "
            "fractions and a leading `-`. A month is 730.4841667 hours and a year 8765.81. A "
            "duration beyond 292 years is clamped to the longest duration.",
     .example = "usher.isoDuration('P1DT1.5H').value() == duration('25h30m')"},
    {"usher.sha256", CEL_GLOBAL, {CEL_STRING}, CEL_STRING, sha256, sha256_cost,
     .doc = "The SHA-256 digest, as 64 lower-case hex digits.",
     .example = "usher.sha256('abc').startsWith('ba7816bf')"},
    {"usher.sha256", CEL_GLOBAL, {CEL_BYTES}, CEL_STRING, sha256, sha256_cost},
    {"usher.parseJSON", CEL_GLOBAL, {CEL_STRING}, CEL_OPTIONAL(CEL_DYN), parse_json, parse_cost,
     .doc = "Parses JSON, or gives none if the text is not JSON. A number becomes an int if it is "
            "written as an integer and fits, and otherwise a double.",
     .example = "usher.parseJSON('{\"a\": [1]}').value().a[0] == 1"},
    {"usher.toJSON", CEL_GLOBAL, {CEL_DYN}, CEL_STRING, to_json,
     .doc = "The value as JSON, as Go would write it: no spaces, keys sorted, and `<`, `>` and "
            "`&` escaped. Bytes (in base64), times and durations become strings. A value that "
            "JSON cannot represent is an error.",
     .example = "usher.toJSON({'b': 2.0, 'a': 0.5}) == '{\"a\":0.5,\"b\":2}'"},
};
// clang-format on

const CelLibrary cel_extras_library = {
    .title = "Only in usher: time, hashes and JSON",
    .intro = "The API server lacks these functions too, so it cannot run a policy that calls them. "
             "Their cost grows with the length of the text.",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
    .not_in_kubernetes = true,
};
