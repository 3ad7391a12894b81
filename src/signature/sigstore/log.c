#include "signature/sigstore/log.h"

#include "base/base64.h"
#include "signature/sigstore/checkpoint.h"

#include <inttypes.h>

#define ED25519_KEY_BYTES 32

// RFC 6962 starts the two kinds of node differently, so that neither can pass for the other.
#define LEAF_PREFIX "\x00"
#define NODE_PREFIX 1

// ---- The promise ----

static bool check_promise(Arena *arena, const TrustedLog *log, const LogEntry *entry, Diag *diag) {
    Buf promised = buf_in(arena);
    buf_add_cstr(&promised, "{\"body\":\"");
    base64_encode(&promised, entry->body);
    buf_printf(&promised, "\",\"integratedTime\":%" PRId64 ",\"logID\":\"", entry->integrated_time);
    buf_add_hex(&promised, str_bytes(entry->log_id), entry->log_id.len);
    buf_printf(&promised, "\",\"logIndex\":%" PRId64 "}", entry->index);
    return trusted_log_verify(arena, log, buf_str(&promised), entry->promise,
                              "the log entry's promise", diag);
}

// ---- The proof ----

static Sha256 hash_children(Str left, Str right) {
    char node[1 + 2 * sizeof(Sha256)] = {NODE_PREFIX};
    memcpy(node + 1, left.ptr, sizeof(Sha256));
    memcpy(node + 1 + sizeof(Sha256), right.ptr, sizeof(Sha256));
    return sha256_of((Str){node, sizeof node});
}

static bool check_path(Arena *arena, const InclusionProof *proof, Str body, Diag *diag) {
    uint64_t index = (uint64_t)proof->index, size = (uint64_t)proof->tree_size;
    if (index >= size)
        return diag_fail(diag, NO_SPAN,
                         "the inclusion proof is for entry %" PRIu64 " of a tree of %" PRIu64,
                         index, size);
    // Above these levels, the path runs along the tree's right edge, and each sibling is on the
    // left.
    size_t inner = 0;
    while ((index ^ (size - 1)) >> inner)
        inner++;
    size_t needed = inner + (size_t)__builtin_popcountll(index >> inner);
    if (proof->hashes.len != needed)
        return diag_fail(diag, NO_SPAN, "the inclusion proof has %zu hashes, expected %zu",
                         proof->hashes.len, needed);
    Sha256 node = sha256_of(str_concat(arena, STR(LEAF_PREFIX), body));
    for (size_t level = 0; level < needed; level++) {
        Str sibling = proof->hashes.items[level];
        bool is_left = level < inner && !(index >> level & 1);
        node = is_left ? hash_children(sha256_str(&node), sibling)
                       : hash_children(sibling, sha256_str(&node));
    }
    return str_eq(sha256_str(&node), proof->root_hash) ||
           diag_fail(diag, NO_SPAN, "the inclusion proof does not lead to its root hash");
}

static bool check_checkpoint(Arena *arena, const TrustedLog *log, const InclusionProof *proof,
                             bool is_rekor_v2, Diag *diag) {
    Checkpoint checkpoint;
    if (!checkpoint_parse(arena, proof->checkpoint, &checkpoint, diag))
        return false;
    if (checkpoint.tree_size != (uint64_t)proof->tree_size ||
        !str_eq(checkpoint.root_hash, proof->root_hash))
        return diag_fail(diag, NO_SPAN, "the checkpoint is for another tree than the proof");
    // Version 1 names itself as it is configured to, which need not be as its URL does.
    if (is_rekor_v2 && !str_eq(checkpoint.origin, log->name) &&
        !str_eq(checkpoint.origin, log->host))
        return diag_fail(diag, NO_SPAN, "the checkpoint is from \"%.*s\", expected \"%.*s\"",
                         STR_ARG(checkpoint.origin), STR_ARG(log->name));
    Str hint = str_slice(log->checkpoint_id.len ? log->checkpoint_id : log->id, 0, KEY_HINT_BYTES);
    for (size_t i = 0; i < checkpoint.signatures.len; i++) {
        const CheckpointSignature *line = &checkpoint.signatures.items[i];
        if (str_eq(line->key_hint, hint) && (!is_rekor_v2 || str_eq(line->name, checkpoint.origin)))
            return trusted_log_verify(arena, log, checkpoint.signed_text, line->signature,
                                      "the checkpoint", diag);
    }
    Str name = trusted_log_describe(arena, log);
    return diag_fail(diag, NO_SPAN, "the checkpoint is not signed by %.*s", STR_ARG(name));
}

// ---- Entries ----

static bool check_key_period(Arena *arena, const TrustedLog *log, const LogEntry *entry,
                             const MicrosVec *timestamps, Diag *diag) {
    Micros time = entry->integrated_time * MICROS_PER_SECOND;
    if (entry->promise.len)
        return trusted_log_require_valid(arena, log, &(MicrosVec){&time, 1}, diag);
    if (timestamps->len || log->valid_for.end == ANY_TIME.end)
        return trusted_log_require_valid(arena, log, timestamps, diag);
    // Otherwise, whoever held a retired key could use it by leaving out every time.
    Str name = trusted_log_describe(arena, log), end = micros_text(arena, log->valid_for.end);
    return diag_fail(diag, NO_SPAN,
                     "the key of %.*s is valid until %.*s, and the signature has no trusted time",
                     STR_ARG(name), STR_ARG(end));
}

static bool check_entry(Arena *arena, const TrustedLog *log, const LogEntry *entry,
                        const LoggedSignature *logged, const MicrosVec *timestamps, Diag *diag) {
    bool is_rekor_v2 = false;
    if (!log_body_check(arena, entry, logged, &is_rekor_v2, diag))
        return false;
    const InclusionProof *proof = entry->proof;
    bool has_checkpoint = proof && proof->checkpoint.len, has_promise = entry->promise.len > 0;
    if (!has_checkpoint && (is_rekor_v2 || !has_promise))
        return diag_fail(diag, NO_SPAN, "the log entry has no inclusion proof with a checkpoint");
    return (!has_promise || check_promise(arena, log, entry, diag)) &&
           (!proof || check_path(arena, proof, entry->body, diag)) &&
           (!has_checkpoint || check_checkpoint(arena, log, proof, is_rekor_v2, diag)) &&
           check_key_period(arena, log, entry, timestamps, diag);
}

// A log of version 2 has an id that depends on its name. If only its key was given, the name comes
// from the checkpoint, which that key must then have signed.
static TrustedLog with_name_from(Arena *arena, TrustedLog log, const LogEntry *entry) {
    if (log.name.len || !log.key || !entry->proof)
        return log;
    Str rest;
    str_cut(entry->proof->checkpoint, '\n', &log.name, &rest);
    char raw[ED25519_KEY_BYTES];
    size_t length = sizeof raw;
    if (key_is_ed25519(log.key) &&
        EVP_PKEY_get_raw_public_key(log.key, (unsigned char *)raw, &length) == 1) {
        Str head = str_concat(arena, log.name, STR("\n\x01"));
        Message named_key = message_of(str_concat(arena, head, (Str){raw, length}));
        log.checkpoint_id = message_digest(arena, &named_key, HASH_SHA256);
    }
    return log;
}

static bool has_id(const TrustedLog *log, Str id) {
    return str_eq(id, log->id) ||
           (log->checkpoint_id.len >= KEY_HINT_BYTES && str_has_prefix(id, log->checkpoint_id));
}

// A trusted root may list one key for several periods. Leaves `diag` alone for an unknown log.
static bool is_in_trusted_log(Arena *arena, const TrustedLogVec *logs, const LogEntry *entry,
                              const LoggedSignature *logged, const MicrosVec *timestamps,
                              Diag *diag) {
    for (size_t i = 0; i < logs->len; i++) {
        TrustedLog log = with_name_from(arena, logs->items[i], entry);
        if (has_id(&log, entry->log_id) &&
            check_entry(arena, &log, entry, logged, timestamps, diag))
            return true;
    }
    return false;
}

bool log_check(Arena *arena, const TrustedLogVec *logs, const LoggedSignature *logged,
               const MicrosVec *timestamps, MicrosVec *promised, Diag *diag) {
    const Material *material = logged->material;
    if (!material->entries.len)
        return diag_fail(diag, NO_SPAN, "the signature has no transparency log entry%s",
                         material->format == SIGNATURE_BUNDLE
                             ? ""
                             : " in its annotations, and usher does not search Rekor");
    Str id = hex_encode(arena, str_slice(material->entries.items[0].log_id, 0, sizeof(Sha256)));
    diag_set(diag, NO_SPAN, "the log entry is from the log %.*s, which is not in the trusted root",
             STR_ARG(id));
    bool is_logged = false;
    for (size_t i = 0; i < material->entries.len; i++) {
        const LogEntry *entry = &material->entries.items[i];
        if (!is_in_trusted_log(arena, logs, entry, logged, timestamps, diag))
            continue;
        is_logged = true;
        if (entry->promise.len &&
            !VEC_PUSH(arena, promised, entry->integrated_time * MICROS_PER_SECOND))
            return diag_no_memory(diag);
    }
    return is_logged;
}
