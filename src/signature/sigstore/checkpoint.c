#include "signature/sigstore/checkpoint.h"

#include "base/base64.h"
#include "base/number.h"
#include "data/scalar/digest.h"
#include "signature/sigstore/trusted_root.h"

// The limit of Go's package for signed notes.
#define MAX_CHECKPOINT_SIGNATURES 100

#define EM_DASH "\xe2\x80\x94"

static bool fail(Diag *diag, const char *problem) {
    return diag_fail(diag, NO_SPAN, "the checkpoint is malformed: %s", problem);
}

static bool parse_signature(Arena *arena, Str line, CheckpointSignature *out) {
    Str encoded;
    Buf bytes = buf_in(arena);
    if (!str_take_prefix(&line, STR(EM_DASH " ")) || !str_cut(line, ' ', &out->name, &encoded) ||
        !out->name.len || !base64_decode(&bytes, encoded) || bytes.len <= KEY_HINT_BYTES)
        return false;
    out->key_hint = str_slice(buf_str(&bytes), 0, KEY_HINT_BYTES);
    out->signature = str_skip(buf_str(&bytes), KEY_HINT_BYTES);
    return true;
}

static bool parse_signed_text(Arena *arena, Checkpoint *out, Diag *diag) {
    Str rest, size, root;
    str_cut(out->signed_text, '\n', &out->origin, &rest);
    str_cut(rest, '\n', &size, &rest);
    str_cut(rest, '\n', &root, &rest);
    Buf hash = buf_in(arena);
    if (!out->origin.len)
        return fail(diag, "its first line is not an origin");
    if (!number_parse_uint(size, 10, &out->tree_size))
        return fail(diag, "its second line is not a tree size");
    if (!base64_decode(&hash, root) || hash.len != sizeof(Sha256))
        return fail(diag, "its third line is not a root hash");
    out->root_hash = buf_str(&hash);
    return true;
}

bool checkpoint_parse(Arena *arena, Str text, Checkpoint *out, Diag *diag) {
    size_t end = str_find(text, STR("\n\n"));
    if (end == STR_NPOS)
        return fail(diag, "it has no empty line before its signatures");
    *out = (Checkpoint){.signed_text = str_slice(text, 0, end + 1)};
    if (!parse_signed_text(arena, out, diag))
        return false;
    Str rest = str_skip(text, end + 2);
    for (Str line; str_next_part(&rest, '\n', &line);) {
        CheckpointSignature signature;
        if (out->signatures.len == MAX_CHECKPOINT_SIGNATURES)
            return diag_fail(diag, NO_SPAN, "the checkpoint has more than %d signatures",
                             MAX_CHECKPOINT_SIGNATURES);
        if (!parse_signature(arena, line, &signature))
            return fail(diag, "a line after the empty one is not a signature");
        if (!VEC_PUSH(arena, &out->signatures, signature))
            return diag_no_memory(diag);
    }
    return true;
}
