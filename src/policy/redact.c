#include "policy/redact.h"

#define AUDIT_HIDDEN "(hidden)"

#include "base/base64.h"
#include "data/build.h"
#include "data/json.h"
#include "scan/result.h"

#include <stdlib.h>

// Shorter texts turn up in any message by chance. In base64 every value has this length.
#define MIN_HIDDEN_BYTES 4
// kubectl keeps a whole copy of the Secret there.
#define LAST_APPLIED "kubectl.kubernetes.io/last-applied-configuration"

typedef struct {
    Arena *arena;
    StrVec texts;
} Censor;

// A message that quotes a whole object has the text as JSON spells it.
static void learn_text(Censor *censor, Str text) {
    if (text.len < MIN_HIDDEN_BYTES)
        return;
    (void)VEC_PUSH(censor->arena, &censor->texts, text);
    Buf quoted = buf_in(censor->arena);
    json_write(&quoted, value_string(text), JSON_GO);
    if (buf_str(&quoted).len > text.len + 2)
        (void)VEC_PUSH(censor->arena, &censor->texts,
                       str_slice(buf_str(&quoted), 1, quoted.len - 1));
}

static void learn(Censor *censor, Value secret) {
    learn_text(censor,
               value_str(value_field(value_path(secret, "metadata.annotations"), LAST_APPLIED)));
    Value data = value_field(secret, "data");
    for (size_t i = 0; i < value_member_count(data); i++) {
        Str encoded = value_str(data.members[i].value);
        Buf plain = buf_in(censor->arena);
        learn_text(censor, encoded);
        if (base64_decode(&plain, encoded))
            learn_text(censor, str_trim(buf_str(&plain)));
    }
}

// If one value is part of another, hiding it first would leave the rest of the other to be read.
static int longest_first(const void *a, const void *b) {
    return ORDER(((const Str *)b)->len, ((const Str *)a)->len);
}

static Str hide_in_text(const Censor *censor, Str text) {
    for (size_t i = 0; i < censor->texts.len; i++) {
        Str secret = censor->texts.items[i];
        Buf out = buf_in(censor->arena);
        size_t at;
        for (; (at = str_find(text, secret)) != STR_NPOS; text = str_skip(text, at + secret.len)) {
            buf_add(&out, str_slice(text, 0, at));
            buf_add_cstr(&out, AUDIT_HIDDEN);
        }
        if (out.len > 0) {
            buf_add(&out, text);
            text = buf_str(&out);
        }
    }
    return text;
}

// With `all`, every string goes, and only the keys stay.
static Value hide_in_value(const Censor *censor, Value value, bool all) {
    if (value.kind == VALUE_STRING)
        return value_string(all ? STR(AUDIT_HIDDEN) : hide_in_text(censor, value_str(value)));
    ListBuilder list = {.arena = censor->arena};
    MapBuilder map = {.arena = censor->arena};
    for (size_t i = 0; i < value_item_count(value); i++)
        list_add(&list, hide_in_value(censor, value.items[i], all));
    for (size_t i = 0; i < value_member_count(value); i++)
        map_put(&map, value.members[i].key, hide_in_value(censor, value.members[i].value, all));
    return value.kind == VALUE_LIST  ? list_finish(&list)
           : value.kind == VALUE_MAP ? map_finish(&map)
                                     : value;
}

static bool holds_data(Str pointer) {
    Str field, rest;
    str_cut(str_skip(pointer, 1), '/', &field, &rest);
    return str_is(field, "data") || str_is(field, "stringData");
}

static void hide_in_changes(const Censor *censor, ScanResult *result) {
    Arena *arena = censor->arena;
    ListBuilder patch = {.arena = arena};
    for (size_t i = 0; i < value_item_count(result->patch); i++) {
        Value operation = result->patch.items[i];
        bool all = gvk_is_secret(result->kind) && holds_data(value_text(operation, "path"));
        list_add(&patch, value_with(arena, operation, STR("value"),
                                    hide_in_value(censor, value_field(operation, "value"), all)));
    }
    result->patch = list_finish(&patch);
    result->before = hide_in_value(censor, result->before, false);
}

void audit_hide_secrets(Arena *arena, Value object, Value others, ScanResult *result) {
    if (!(scan_result_effects(result) & ~(1u << SCAN_PASSED)))
        return;
    Censor censor = {arena};
    if (gvk_is_secret(result->kind)) {
        learn(&censor, object);
        learn(&censor, result->before);
    }
    for (size_t i = 0; i < value_item_count(others); i++)
        learn(&censor, others.items[i]);
    if (censor.texts.len == 0 && !gvk_is_secret(result->kind))
        return;
    if (censor.texts.len > 0)
        qsort(censor.texts.items, censor.texts.len, sizeof(Str), longest_first);
    for (size_t i = 0; i < result->outcomes.len; i++)
        result->outcomes.items[i].message =
            hide_in_text(&censor, result->outcomes.items[i].message);
    result->message = hide_in_text(&censor, result->message);
    for (size_t i = 0; i < result->warnings.len; i++)
        result->warnings.items[i] = hide_in_text(&censor, result->warnings.items[i]);
    if (value_item_count(result->patch) > 0)
        hide_in_changes(&censor, result);
}
