// usher's functions that need no other object from the cluster: time, hashing, JSON and images.
#include "cel/lib/extras.h"

#include "base/utf8.h"
#include "cel/lib/costs.h"
#include "cel/libraries.h"
#include "cel/to_json.h"
#include "data/build.h"
#include "data/json.h"
#include "data/scalar/digest.h"
#include "data/scalar/image_reference.h"
#include "data/scalar/iso_duration.h"

Value cel_run_now(CelEval *eval, const Value *args) {
    (void)args;
    bool is_known = eval->host && value_exists(eval->host->now);
    return is_known ? eval->host->now : cel_error_from(STR("the request's time is not known"));
}

static Value iso_duration(CelEval *eval, const Value *args) {
    int64_t nanoseconds;
    return iso_duration_parse(value_str(args[0]), &nanoseconds)
               ? cel_some(eval, cel_duration(nanoseconds))
               : cel_none();
}

Value cel_hex_string(CelEval *eval, const unsigned char *bytes, size_t count) {
    Buf hex = buf_in(eval->arena);
    buf_add_hex(&hex, bytes, count);
    return value_string(buf_str(&hex));
}

Value cel_run_sha256(CelEval *eval, const Value *args) {
    Sha256 digest = sha256_of(value_str(args[0]));
    return cel_hex_string(eval, digest.bytes, sizeof digest.bytes);
}

static Value parse_json(CelEval *eval, const Value *args) {
    Value value;
    if (json_parse_text(eval->arena, value_str(args[0]), &value, &(Diag){0}))
        return cel_some(eval, value);
    return eval->arena->exhausted ? cel_no_memory(eval) : cel_none();
}

// cel_to_json charges the cost as it goes, because a value's size is known only after walking it.
Value cel_run_to_json(CelEval *eval, const Value *args) {
    Value tree = cel_to_json(eval, args[0], CEL_JSON_TEXT);
    if (cel_is_error(tree))
        return tree;
    Buf text = buf_in(eval->arena);
    json_write(&text, tree, JSON_GO);
    return text.failed ? cel_no_memory(eval) : value_string(buf_str(&text));
}

// The cost of building the map of four fields.
#define IMAGE_COST 10

static const CelField image_fields[] = {{"registry", CEL_STRING},
                                        {"repository", CEL_STRING},
                                        {"tag", CEL_STRING},
                                        {"digest", CEL_STRING}};

static const CelType image_type = {CEL_KIND_STRUCT, "usher.Image", .fields = image_fields,
                                   .field_count = COUNT_OF(image_fields)};

static uint64_t image_cost(const Value *args, size_t count) {
    return IMAGE_COST + cel_cost_parse(args, count);
}

// A host has no case, so GHCR.IO must not get past a test for ghcr.io. One with neither a dot nor a
// port stays as it is, because only its capitals tell it from a path on Docker Hub.
static Str with_lower_case_host(Arena *arena, Str text) {
    Str host, rest;
    if (!str_cut(text, '/', &host, &rest) ||
        !(str_contains(host, STR(".")) || str_contains(host, STR(":"))))
        return text;
    return str_concat(arena, str_lower(arena, host), str_skip(text, host.len));
}

static Value image(CelEval *eval, const Value *args) {
    ImageReference reference;
    if (!image_reference_parse(value_str(args[0]), &reference) ||
        !image_reference_parse(with_lower_case_host(eval->arena, value_str(args[0])), &reference))
        return cel_error(eval, "invalid image reference %.*s",
                         STR_ARG(utf8_quoted(eval->arena, value_str(args[0]))));
    return MAP_OF(
        eval->arena, FIELD("registry", value_string(reference.registry)),
        FIELD("repository", value_string(image_reference_repository(eval->arena, &reference))),
        FIELD("tag", value_string(reference.tag)), FIELD("digest", value_string(reference.digest)));
}

// clang-format off
static const CelOverload overloads[] = {
    {"usher.now", CEL_GLOBAL, {NULL}, CEL_TIMESTAMP, cel_run_now,
     .doc = "The time at which the request reached usher, which is the same in every expression "
            "of one review. `--now` sets it for `check` and `eval`.",
     .example = "usher.now() > timestamp('2020-01-01T00:00:00Z')"},
    {"usher.isoDuration", CEL_GLOBAL, {CEL_STRING}, CEL_OPTIONAL(CEL_DURATION), iso_duration,
     cel_cost_read,
     .doc = "Parses an ISO 8601 duration, or gives none if the text is not one. The text may have "
            "fractions and a leading `-`. A month is 730.4841667 hours and a year 8765.81. A "
            "duration beyond 292 years is clamped to the longest duration.",
     .example = "usher.isoDuration('P1DT1.5H').value() == duration('25h30m')"},
    {"usher.sha256", CEL_GLOBAL, {CEL_STRING}, CEL_STRING, cel_run_sha256, cel_cost_digest,
     .doc = "The SHA-256 digest, as 64 lower-case hex digits.",
     .example = "usher.sha256('abc').startsWith('ba7816bf')"},
    {"usher.sha256", CEL_GLOBAL, {CEL_BYTES}, CEL_STRING, cel_run_sha256, cel_cost_digest},
    {"usher.parseJSON", CEL_GLOBAL, {CEL_STRING}, CEL_OPTIONAL(CEL_DYN), parse_json,
     cel_cost_parse,
     .doc = "Parses JSON, or gives none if the text is not JSON. A number becomes an int if it is "
            "written as an integer and fits, and otherwise a double.",
     .example = "usher.parseJSON('{\"a\": [1]}').value().a[0] == 1"},
    {"usher.toJSON", CEL_GLOBAL, {CEL_DYN}, CEL_STRING, cel_run_to_json,
     .doc = "The value as JSON, as Go would write it: no spaces, keys sorted, and `<`, `>` and "
            "`&` escaped. Bytes (in base64), times and durations become strings. A value that "
            "JSON cannot represent is an error.",
     .example = "usher.toJSON({'b': 2.0, 'a': 0.5}) == '{\"a\":0.5,\"b\":2}'"},
    {"usher.image", CEL_GLOBAL, {CEL_STRING}, &image_type, image, image_cost,
     .doc = "Parses an image reference as a container runtime does, into the strings `registry` "
            "(in lower case, with its port), `repository`, `tag` and `digest`. `nginx` is "
            "`docker.io`, "
            "`library/nginx` and `latest`, however it is spelled. With a digest, `tag` is `''` "
            "unless one is written, and the runtime ignores it. An invalid reference is an error.",
     .example = "usher.image('localhost:5000/a/b:1').registry == 'localhost:5000'"},
};
// clang-format on

const CelLibrary cel_extras_library = {
    .title = "Only in usher: time, hashes, JSON and images",
    .intro = "The API server lacks these functions too, so it cannot run a policy that calls them. "
             "Their cost grows with the length of the text.",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
    .not_in_kubernetes = true,
};
