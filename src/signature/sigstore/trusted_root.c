#include "signature/sigstore/trusted_root.h"

#include "base/embedded.h"
#include "data/scalar/uri.h"
#include "signature/sigstore/fields.h"

// What a ConfigMap can hold. The public instance's takes 7 KiB.
#define MAX_TRUSTED_ROOT_BYTES MIB

// The most items in each list. The public instance has two, and gains about one log a year.
#define MAX_TRUSTED_ITEMS 64

Str trusted_root_public_text(void) {
    return embedded_text(STR("src/signature/sigstore/public/trusted_root.json"));
}

// Returns whether the field is there.
static bool read_time(FieldReader *reader, Value parent, const char *path, Micros *out) {
    Value text = fields_value(reader, parent, path);
    if (value_exists(text) && !micros_from_rfc3339(value_str(text), out))
        fields_fail(reader, "%s is not an RFC 3339 time", path);
    return value_exists(text);
}

static Period read_period(FieldReader *reader, Value parent, bool needs_start) {
    Period period = ANY_TIME;
    if (!read_time(reader, parent, "validFor.start", &period.start) && needs_start)
        fields_fail(reader, "a log's key has no validFor.start");
    read_time(reader, parent, "validFor.end", &period.end);
    return period;
}

static Str without_scheme(Str url) {
    size_t at = str_find(url, STR("://"));
    Str name = at == STR_NPOS ? url : str_skip(url, at + 3);
    str_take_suffix(&name, STR("/"));
    return name;
}

static Str host_of(Arena *arena, Str url) {
    Uri uri;
    Str host = STR(""), port, error;
    if (uri_parse(arena, url, &uri, &error))
        uri_split_host(&uri, &host, &port);
    return host;
}

static SignatureScheme scheme_of(const EVP_PKEY *key, Str details) {
    bool names_sha256 = str_has_suffix(details, STR("SHA_256"));
    return (SignatureScheme){.hash = names_sha256 ? HASH_SHA256 : key_usual_hash(key),
                             .is_pss = str_contains(details, STR("_PSS"))};
}

static TrustedLog read_log(FieldReader *reader, Value item) {
    Str url = fields_string(reader, item, "baseUrl");
    TrustedLog log = {.name = without_scheme(url), .host = host_of(reader->arena, url)};
    log.id = fields_bytes(reader, item, "logId.keyId");
    log.checkpoint_id = fields_bytes(reader, item, "checkpointKeyId.keyId");
    if (log.id.len < KEY_HINT_BYTES && log.checkpoint_id.len < KEY_HINT_BYTES)
        fields_fail(reader, "a log has no logId.keyId");
    Value public_key = fields_object(reader, item, "publicKey");
    Str der = fields_required_bytes(reader, public_key, "rawBytes");
    Str details = fields_string(reader, public_key, "keyDetails");
    log.valid_for = read_period(reader, public_key, true);
    EVP_PKEY *key = reader->failed ? NULL : key_from_der(reader->arena, der);
    Diag unused = {0};
    if (key_check_supported(key, "the key", &unused)) {
        log.key = key;
        log.scheme = scheme_of(key, details);
    }
    return log;
}

static void read_logs(FieldReader *reader, Value root, const char *name, TrustedLogVec *out) {
    Value list = fields_list(reader, root, name, MAX_TRUSTED_ITEMS);
    for (size_t i = 0; i < value_item_count(list); i++) {
        TrustedLog log = read_log(reader, list.items[i]);
        reader->failed |= !VEC_PUSH(reader->arena, out, log);
    }
}

static void read_authorities(FieldReader *reader, Value root, const char *name, AuthorityVec *out) {
    Value list = fields_list(reader, root, name, MAX_TRUSTED_ITEMS);
    for (size_t i = 0; i < value_item_count(list); i++) {
        Period period = read_period(reader, list.items[i], false);
        CertStack *chain = fields_chain(reader, fields_object(reader, list.items[i], "certChain"));
        Authority authority;
        if (!chain || !authority_from_chain(reader->arena, chain, period, &authority) ||
            !VEC_PUSH(reader->arena, out, authority))
            reader->failed = true;
    }
}

bool trusted_root_read(Arena *arena, Str text, TrustedRoot *out, Diag *diag) {
    *out = (TrustedRoot){0};
    if (text.len > MAX_TRUSTED_ROOT_BYTES)
        return diag_fail(diag, NO_SPAN, "the trusted root is larger than %zu bytes",
                         MAX_TRUSTED_ROOT_BYTES);
    FieldReader reader = {arena, diag, "the trusted root"};
    Value root = fields_parse(&reader, text);
    Str type = fields_string(&reader, root, "mediaType"), version = type;
    if (!str_take_prefix(&version, STR("application/vnd.dev.sigstore.trustedroot")) ||
        !str_is_one_of(version, "+json;version=0.1 .v0.1+json .v0.2+json"))
        fields_fail(&reader, "its mediaType is \"%.*s\", expected that of version 0.1 or 0.2",
                    STR_ARG(type));
    read_logs(&reader, root, "tlogs", &out->logs);
    read_logs(&reader, root, "ctlogs", &out->ct_logs);
    read_authorities(&reader, root, "certificateAuthorities", &out->authorities);
    read_authorities(&reader, root, "timestampAuthorities", &out->timestamp_authorities);
    return !reader.failed;
}

bool trusted_log_from_pem(Arena *arena, Pem pem, TrustedLog *out, Diag *diag) {
    *out = (TrustedLog){.valid_for = ANY_TIME};
    if (!key_from_pem(arena, pem, &out->key, diag) ||
        !key_check_supported(out->key, "a log's key", diag))
        return false;
    out->id = key_fingerprint(arena, out->key);
    out->scheme.hash = key_usual_hash(out->key);
    return true;
}

Str trusted_log_describe(Arena *arena, const TrustedLog *log) {
    return log->name.len ? str_concat(arena, STR("the log "), log->name) : STR("the given log");
}

bool trusted_log_verify(Arena *arena, const TrustedLog *log, Str content, Str signature,
                        const char *what, Diag *diag) {
    Message message = message_of(content);
    if (log->key && key_verify(arena, log->key, log->scheme, &message, signature))
        return true;
    Str name = trusted_log_describe(arena, log);
    if (!log->key)
        return diag_fail(diag, NO_SPAN, "the trusted root's key for %.*s is damaged or unsupported",
                         STR_ARG(name));
    return diag_fail(diag, NO_SPAN, "%s has no valid signature of %.*s", what, STR_ARG(name));
}

bool trusted_log_require_valid(Arena *arena, const TrustedLog *log, const MicrosVec *times,
                               Diag *diag) {
    Str what = str_concat(arena, STR("the key of "), trusted_log_describe(arena, log));
    return period_require(arena, log->valid_for, times, what, diag);
}
