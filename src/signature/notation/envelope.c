#include "signature/notation/envelope.h"

#include "data/build.h"
#include "signature/notation/cbor.h"
#include "signature/sigstore/fields.h"

#define PAYLOAD_TYPE "application/vnd.cncf.notary.payload.v1+json"
#define SIGNING_SCHEME "io.cncf.notary.signingScheme"
#define SIGNING_TIME "io.cncf.notary.signingTime"
#define EXPIRY "io.cncf.notary.expiry"
#define TIMESTAMP "io.cncf.notary.timestampSignature"

// The first byte of a COSE_Sign1, which is CBOR's tag 18.
#define COSE_SIGN1_TAG "\xd2"

// The labels that COSE has for headers.
enum {
    COSE_ALG = 1,
    COSE_CRIT = 2,
    COSE_CTY = 3,
    COSE_X5CHAIN = 33
};

// ---- What both envelopes hold ----

static void add_certificate(FieldReader *reader, Str der, Envelope *out) {
    X509 *certificate = reader->failed ? NULL : certificate_from_der(reader->arena, der);
    if (!certificate || !certificates_add(reader->arena, out->chain, certificate))
        fields_fail(reader, "a certificate is damaged, or larger than %zu bytes",
                    MAX_CERTIFICATE_BYTES);
}

static void check_chain_length(FieldReader *reader, Value chain) {
    if (value_item_count(chain) == 0 || value_item_count(chain) > MAX_CHAIN_LENGTH)
        fields_fail(reader, "it has %zu certificates, expected 1 to %d", value_item_count(chain),
                    MAX_CHAIN_LENGTH);
}

// JWS has a text, and COSE a number of seconds.
static bool read_time(Value value, Micros *out) {
    if (value.kind != VALUE_TIMESTAMP)
        return micros_from_rfc3339(value_str(value), out);
    bool is_in_range = value.integer >= 0 && value.integer <= MAX_UNIX_SECONDS;
    *out = is_in_range ? value.integer * MICROS_PER_SECOND : 0;
    return is_in_range;
}

static bool check_critical(Value critical, bool has_expiry, Diag *diag) {
    bool lists_scheme = false, lists_expiry = false;
    for (size_t i = 0; i < value_item_count(critical); i++) {
        Str name = value_str(critical.items[i]);
        lists_scheme |= str_is(name, SIGNING_SCHEME);
        lists_expiry |= str_is(name, EXPIRY);
        if (!str_is(name, SIGNING_SCHEME) && !str_is(name, EXPIRY))
            return diag_fail(diag, NO_SPAN,
                             "the envelope has the critical header '%.*s', which usher does not "
                             "understand",
                             STR_ARG(name));
    }
    return (lists_scheme && lists_expiry == has_expiry) ||
           diag_fail(diag, NO_SPAN, "the envelope's list of critical headers is wrong");
}

// `headers` are the protected ones, under the names that JWS has for them.
static bool read_headers(Value headers, Envelope *out, Diag *diag) {
    Str type = value_text(headers, "cty"), scheme = value_str(value_field(headers, SIGNING_SCHEME));
    if (!str_is(type, PAYLOAD_TYPE))
        return diag_fail(diag, NO_SPAN, "the payload has the type '%.*s', expected " PAYLOAD_TYPE,
                         STR_ARG(type));
    // The other scheme lets the signer vouch for the time, which takes a trust store of its own.
    if (!str_is(scheme, "notary.x509"))
        return diag_fail(diag, NO_SPAN, "the signing scheme is '%.*s', expected notary.x509",
                         STR_ARG(scheme));
    Value expiry = value_field(headers, EXPIRY);
    Micros claimed;
    out->algorithm = value_text(headers, "alg");
    out->has_expiry = value_exists(expiry);
    if (!read_time(value_field(headers, SIGNING_TIME), &claimed) ||
        (out->has_expiry && !read_time(expiry, &out->expiry)))
        return diag_fail(diag, NO_SPAN, "the envelope's signing time or expiry is malformed");
    return check_critical(value_field(headers, "crit"), out->has_expiry, diag);
}

// ---- JWS ----

static Value read_jws(FieldReader *reader, Str text, Envelope *out) {
    Value envelope = fields_parse(reader, text), header = fields_object(reader, envelope, "header");
    Str headers = fields_string(reader, envelope, "protected");
    Str payload = fields_string(reader, envelope, "payload");
    out->signed_bytes =
        str_concat(reader->arena, str_concat(reader->arena, headers, STR(".")), payload);
    out->payload = fields_required_bytes(reader, envelope, "payload");
    out->signature = fields_required_bytes(reader, envelope, "signature");
    out->timestamp = fields_decode(reader, value_str(value_field(header, TIMESTAMP)), TIMESTAMP);
    Value chain = value_field(header, "x5c");
    check_chain_length(reader, chain);
    for (size_t i = 0; !reader->failed && i < value_item_count(chain); i++)
        add_certificate(reader, fields_decode(reader, value_str(chain.items[i]), "x5c"), out);
    return fields_parse(reader, fields_required_bytes(reader, envelope, "protected"));
}

// ---- COSE ----

static Value parse_cbor(FieldReader *reader, Str bytes) {
    Value value = NO_VALUE;
    Diag why = {0};
    if (!cbor_parse(reader->arena, bytes, &value, &why))
        fields_fail(reader, "%s", why.message);
    return reader->failed ? NO_VALUE : value;
}

static Value cose_algorithm_name(Value number) {
    static const struct {
        int number;
        const char *name;
    } algorithms[] = {{-37, "PS256"}, {-38, "PS384"}, {-39, "PS512"},
                      {-7, "ES256"},  {-35, "ES384"}, {-36, "ES512"}};
    for (size_t i = 0; i < COUNT_OF(algorithms); i++)
        if (value_int_or(number, 0) == algorithms[i].number)
            return value_cstr(algorithms[i].name);
    return value_cstr("an unknown algorithm");
}

static Value with_jws_names(Arena *arena, Value headers) {
    MapBuilder named = map_builder_from(arena, headers);
    map_set(&named, "alg", cose_algorithm_name(value_find(headers, value_int(COSE_ALG))));
    map_set(&named, "crit", value_find(headers, value_int(COSE_CRIT)));
    map_set(&named, "cty", value_find(headers, value_int(COSE_CTY)));
    return map_finish(&named);
}

// The CBOR of ["Signature1", the protected headers, no external data, the payload].
static Str cose_signed_bytes(Arena *arena, Str headers, Str payload) {
    Buf bytes = buf_in(arena);
    buf_add(&bytes, STR("\x84\x6aSignature1"));
    cbor_add_bytes(&bytes, headers);
    cbor_add_bytes(&bytes, STR(""));
    cbor_add_bytes(&bytes, payload);
    return buf_str(&bytes);
}

static Value read_cose(FieldReader *reader, Str bytes, Envelope *out) {
    Value parts =
        str_take_prefix(&bytes, STR(COSE_SIGN1_TAG)) ? parse_cbor(reader, bytes) : NO_VALUE;
    Value headers = value_at(parts, 0), unprotected = value_at(parts, 1);
    Value payload = value_at(parts, 2), signature = value_at(parts, 3);
    if (value_item_count(parts) != 4 || headers.kind != VALUE_BYTES ||
        unprotected.kind != VALUE_MAP || payload.kind != VALUE_BYTES ||
        signature.kind != VALUE_BYTES)
        fields_fail(reader, "it is not a COSE_Sign1");
    out->payload = value_str(payload);
    out->signed_bytes = cose_signed_bytes(reader->arena, value_str(headers), out->payload);
    out->signature = value_str(signature);
    out->timestamp = value_str(value_field(unprotected, TIMESTAMP));
    Value chain = value_find(unprotected, value_int(COSE_X5CHAIN));
    check_chain_length(reader, chain);
    for (size_t i = 0; !reader->failed && i < value_item_count(chain); i++)
        add_certificate(reader, value_str(chain.items[i]), out);
    return with_jws_names(reader->arena, parse_cbor(reader, value_str(headers)));
}

bool envelope_read(Arena *arena, const Signature *signature, Envelope *out, Diag *diag) {
    if (signature->content.len > MAX_ENVELOPE_BYTES)
        return diag_fail(diag, NO_SPAN, "the envelope is larger than %zu bytes",
                         MAX_ENVELOPE_BYTES);
    *out = (Envelope){.chain = certificates_new(arena)};
    FieldReader reader = {arena, diag, "the envelope"};
    Value headers = signature->format == SIGNATURE_NOTATION_JWS
                        ? read_jws(&reader, signature->content, out)
                        : read_cose(&reader, signature->content, out);
    return !reader.failed && read_headers(headers, out, diag);
}
