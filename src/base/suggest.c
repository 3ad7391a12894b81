#include "base/suggest.h"

#define LONGEST_NAME 64

// The edit distance between two names, ignoring case. Swapping two adjacent letters is one edit.
static size_t edit_distance(Str a, Str b) {
    size_t rows[3][LONGEST_NAME + 1] = {0};
    for (size_t j = 0; j <= b.len; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a.len; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b.len; j++) {
            bool differ = char_lower(a.ptr[i - 1]) != char_lower(b.ptr[j - 1]);
            row[j] = size_min(size_min(above[j], row[j - 1]) + 1, above[j - 1] + differ);
            if (i > 1 && j > 1 && a.ptr[i - 1] == b.ptr[j - 2] && a.ptr[i - 2] == b.ptr[j - 1])
                row[j] = size_min(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a.len % 3][b.len];
}

void suggest_offer(Suggestion *suggestion, Str candidate) {
    Str wrong = suggestion->wrong;
    if (wrong.len > LONGEST_NAME || candidate.len > LONGEST_NAME || str_eq(wrong, candidate))
        return;
    size_t distance = edit_distance(wrong, candidate);
    size_t allowed = (size_max(wrong.len, candidate.len) + 1) / 3;
    bool is_stem = size_min(wrong.len, candidate.len) >= 3 &&
                   (str_has_prefix(wrong, candidate) || str_has_prefix(candidate, wrong));
    if ((distance <= allowed || is_stem) &&
        (suggestion->best.len == 0 || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

bool suggest_as_fix(const Suggestion *suggestion, Diag *diag) {
    if (suggestion->best.len > 0)
        diag_set_fix(diag, "did you mean '%.*s'?", STR_ARG(suggestion->best));
    return suggestion->best.len > 0;
}

void suggest_or_list(Str wrong, const StrVec *known, const char *lead, Diag *diag) {
    Suggestion nearest = {.wrong = wrong};
    Buf all = {0};
    for (size_t i = 0; i < known->len; i++) {
        suggest_offer(&nearest, known->items[i]);
        buf_printf(&all, "%s%.*s", i ? ", " : "", STR_ARG(known->items[i]));
    }
    if (!suggest_as_fix(&nearest, diag) && known->len > 0)
        diag_set_fix(diag, "%s %s", lead, buf_cstr(&all));
    buf_free(&all);
}
