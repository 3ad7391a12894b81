// What is secret in a Secret, and the search for it in messages, objects and patches.
#include "policy/redact.h"

#include "base/base64.h"
#include "data/build.h"
#include "data/json.h"
#include "data/pointer.h"

#include <stdlib.h>

// Shorter texts turn up in any message by chance. In base64 every value has at least this length.
#define MIN_SECRET_BYTES 4

Secrecy secrecy_of_member(Secrecy holder, Value name) {
    Str text = value_str(name);
    if (holder == SECRECY_NONE || !value_exists(name))
        return holder == SECRECY_NONE ? SECRECY_NONE : SECRECY_ALL;
    switch (holder) {
    case SECRECY_OBJECT:
        if (str_is(text, "data") || str_is(text, "stringData"))
            return SECRECY_DATA;
        if (str_is(text, "items")) // of a SecretList
            return SECRECY_OBJECT;
        return str_is(text, "metadata") ? SECRECY_METADATA : SECRECY_NONE;
    case SECRECY_METADATA:
        return str_is(text, "annotations") ? SECRECY_ANNOTATIONS : SECRECY_NONE;
    case SECRECY_ANNOTATIONS:
        return str_is(text, LAST_APPLIED_ANNOTATION) ? SECRECY_ALL : SECRECY_NONE;
    default:
        return SECRECY_ALL;
    }
}

// ---- Learning the secret texts ----

// Also learns the text as JSON escapes it, for a message that quotes a whole object.
static void add_text(Redactor *redactor, Str text) {
    if (text.len < MIN_SECRET_BYTES)
        return;
    redactor->is_sorted = false;
    (void)VEC_PUSH(redactor->arena, &redactor->texts, text);
    Buf quoted = buf_in(redactor->arena);
    json_write(&quoted, value_string(text), JSON_GO);
    if (buf_str(&quoted).len > text.len + 2)
        (void)VEC_PUSH(redactor->arena, &redactor->texts,
                       str_slice(buf_str(&quoted), 1, quoted.len - 1));
}

static void add_value(Redactor *redactor, Value value, Secrecy secrecy) {
    if (secrecy == SECRECY_NONE)
        return;
    // Twice the length leaves room for base64.
    bool is_too_long = redactor->max_bytes > 0 && value_str(value).len > 2 * redactor->max_bytes;
    if (secrecy == SECRECY_ALL && value.kind == VALUE_STRING && !is_too_long) {
        Buf decoded = buf_in(redactor->arena);
        add_text(redactor, value_str(value));
        if (base64_decode(&decoded, value_str(value)))
            add_text(redactor, str_trim(buf_str(&decoded)));
    }
    for (size_t i = 0; i < value_item_count(value); i++)
        add_value(redactor, value.items[i], secrecy);
    for (size_t i = 0; i < value_member_count(value); i++)
        add_value(redactor, value.members[i].value,
                  secrecy_of_member(secrecy, value.members[i].key));
}

void redactor_add(Redactor *redactor, Value secret) {
    add_value(redactor, secret, SECRECY_OBJECT);
}

// ---- Replacing them ----

static int longest_first(const void *a, const void *b) {
    return ORDER(((const Str *)b)->len, ((const Str *)a)->len);
}

Str redact_text(Redactor *redactor, Str text) {
    // If one secret is part of another, hiding it first would leave the rest of the other readable.
    if (!redactor->is_sorted && redactor->texts.len > 0)
        qsort(redactor->texts.items, redactor->texts.len, sizeof(Str), longest_first);
    redactor->is_sorted = true;
    for (size_t i = 0; i < redactor->texts.len; i++) {
        Str secret = redactor->texts.items[i];
        Buf out = buf_in(redactor->arena);
        size_t at;
        for (; (at = str_find(text, secret)) != STR_NPOS; text = str_skip(text, at + secret.len)) {
            buf_add(&out, str_slice(text, 0, at));
            buf_add_cstr(&out, REDACTED_IN_REPORT);
        }
        if (out.len > 0) {
            buf_add(&out, text);
            text = buf_str(&out);
        }
    }
    return text;
}

Value redact_value(Redactor *redactor, Value value, Secrecy secrecy) {
    if (secrecy == SECRECY_NONE && redactor->texts.len == 0)
        return value;
    if (value.kind == VALUE_STRING)
        return value_string(secrecy >= SECRECY_DATA ? STR(REDACTED_IN_REPORT)
                                                    : redact_text(redactor, value_str(value)));
    ListBuilder list = {.arena = redactor->arena};
    MapBuilder map = {.arena = redactor->arena};
    for (size_t i = 0; i < value_item_count(value); i++)
        list_add(&list, redact_value(redactor, value.items[i], secrecy));
    for (size_t i = 0; i < value_member_count(value); i++) {
        Member member = value.members[i];
        map_put(&map, member.key,
                redact_value(redactor, member.value, secrecy_of_member(secrecy, member.key)));
    }
    return value.kind == VALUE_LIST  ? list_finish(&list)
           : value.kind == VALUE_MAP ? map_finish(&map)
                                     : value;
}

static Secrecy secrecy_at(Arena *arena, Secrecy root, Str pointer) {
    Str rest = str_skip(pointer, 1);
    for (Str step; str_next_part(&rest, '/', &step);)
        root = secrecy_of_member(root, value_string(pointer_unescape(arena, step)));
    return root;
}

Value redact_patch(Redactor *redactor, Value patch, Secrecy secrecy) {
    Arena *arena = redactor->arena;
    ListBuilder out = {.arena = arena};
    for (size_t i = 0; i < value_item_count(patch); i++) {
        Value operation = patch.items[i];
        Value value = redact_value(redactor, value_field(operation, "value"),
                                   secrecy_at(arena, secrecy, value_text(operation, "path")));
        list_add(&out, value_with(arena, operation, STR("value"), value));
    }
    return value_exists(patch) ? list_finish(&out) : NO_VALUE;
}
