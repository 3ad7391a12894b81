#include "k8s/warnings.h"

#include "base/utf8.h"
#include "data/build.h"

// In code points. If the warnings together are longer than MAX_TOTAL, each is cut to MAX_EACH.
#define MAX_TOTAL 4096
#define MAX_EACH 256

static bool fits_a_header(Str text) {
    for (size_t at = 0; at < text.len;) {
        uint32_t c = utf8_next(text, &at);
        if (c < 0x20 || (c >= 0x7F && c <= 0x9F))
            return false;
    }
    return utf8_valid(text);
}

static void drop_repeats(Arena *arena, StrVec *warnings) {
    MapBuilder seen = {.arena = arena};
    for (size_t i = 0; i < warnings->len; i++)
        map_put(&seen, value_string(warnings->items[i]), value_null());
    for (warnings->len = 0; warnings->len < seen.len; warnings->len++)
        warnings->items[warnings->len] = value_str(seen.members[warnings->len].key);
}

// The number of warnings up to and including the one that passes MAX_TOTAL, or 0 if none does.
static size_t count_until_overflow(const StrVec *warnings) {
    size_t total = 0;
    for (size_t i = 0; i < warnings->len; i++) {
        total += fits_a_header(warnings->items[i]) ? utf8_count(warnings->items[i]) : 0;
        if (total > MAX_TOTAL)
            return i + 1;
    }
    return 0;
}

void warnings_filter(Arena *arena, StrVec *warnings) {
    drop_repeats(arena, warnings);
    size_t overflow = count_until_overflow(warnings);
    size_t kept = 0, total = 0;
    for (size_t i = 0; i < warnings->len; i++) {
        Str text = warnings->items[i];
        if (overflow && i >= overflow && total >= MAX_TOTAL)
            break;
        if (overflow)
            text = str_slice(text, 0, utf8_offset(text, MAX_EACH));
        if (!fits_a_header(text))
            continue;
        total += utf8_count(text);
        warnings->items[kept++] = text;
    }
    warnings->len = kept;
}
