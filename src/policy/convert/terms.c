#include "policy/convert/terms.h"

#include "base/glob.h"
#include "base/utf8.h"
#include "cel/literal.h"
#include "data/build.h"
#include "data/selector.h"

// ---- Logic ----

Str term_group(Arena *arena, Str expression) {
    return str_format(arena, "(%.*s%s)", STR_ARG(utf8_trim(expression)),
                      str_contains(expression, STR("//")) ? "\n" : "");
}

// Looking at the text can give needless parentheses, but never too few: each conditional has a ':'.
static bool needs_group(Term term, const char *other_operator) {
    return str_contains(term, str_from(other_operator)) || str_contains(term, STR(":")) ||
           str_contains(term, STR("//"));
}

static Term join(Arena *arena, const StrVec *terms, bool is_all) {
    Term neutral = is_all ? TERM_TRUE : TERM_FALSE, deciding = is_all ? TERM_FALSE : TERM_TRUE;
    StrVec kept = {0};
    for (size_t i = 0; i < terms->len; i++) {
        if (str_eq(terms->items[i], deciding))
            return deciding;
        if (!str_eq(terms->items[i], neutral))
            (void)VEC_PUSH(arena, &kept, utf8_trim(terms->items[i]));
    }
    if (kept.len <= 1)
        return kept.len ? kept.items[0] : neutral;
    for (size_t i = 0; i < kept.len; i++)
        if (needs_group(kept.items[i], is_all ? "||" : "&&"))
            kept.items[i] = term_group(arena, kept.items[i]);
    return str_join(arena, &kept, is_all ? " && " : " || ");
}

Term term_all(Arena *arena, const StrVec *terms) {
    return join(arena, terms, true);
}

Term term_any(Arena *arena, const StrVec *terms) {
    return join(arena, terms, false);
}

Term term_and(Arena *arena, Term a, Term b) {
    return term_all(arena, &(StrVec){(Str[]){a, b}, 2});
}

Term term_or(Arena *arena, Term a, Term b) {
    return term_any(arena, &(StrVec){(Str[]){a, b}, 2});
}

Term term_not(Arena *arena, Term term) {
    if (str_eq(term, TERM_TRUE) || str_eq(term, TERM_FALSE))
        return str_eq(term, TERM_TRUE) ? TERM_FALSE : TERM_TRUE;
    return str_concat(arena, STR("!"), term_group(arena, term));
}

// ---- Strings ----

static Str literal_of(Arena *arena, Value value, bool as_dyn) {
    Buf text = buf_in(arena);
    cel_literal_write(&text, value, as_dyn);
    return buf_str(&text);
}

Str term_literal(Arena *arena, Value value) {
    return literal_of(arena, value, false);
}

Str term_dyn_literal(Arena *arena, Value value) {
    return literal_of(arena, value, true);
}

static Str regex_of(Arena *arena, Str glob) {
    Buf regex = buf_in(arena);
    buf_add_cstr(&regex, "(?s)^");
    for (size_t i = 0; i < glob.len; i++) {
        char c = glob.ptr[i];
        if (str_find_char(STR("\\.+()|[]{}^$"), c) != STR_NPOS)
            buf_add_char(&regex, '\\');
        buf_add(&regex, c == '*' ? STR(".*") : c == '?' ? STR(".") : str_slice(glob, i, i + 1));
    }
    buf_add_char(&regex, '$');
    return buf_str(&regex);
}

static Term call(Arena *arena, const char *subject, const char *method, Str argument) {
    return str_format(arena, "%s.%s(%.*s)", subject, method,
                      STR_ARG(term_literal(arena, value_string(argument))));
}

Term term_matches_glob(Arena *arena, const char *subject, Str glob) {
    Str inner = glob;
    bool is_open_before = str_take_prefix(&inner, STR("*"));
    bool is_open_after = str_take_suffix(&inner, STR("*"));
    if (glob_has_wildcards(inner))
        return call(arena, subject, "matches", regex_of(arena, glob));
    if (!is_open_before && !is_open_after)
        return str_format(arena, "%s == %.*s", subject,
                          STR_ARG(term_literal(arena, value_string(glob))));
    if (inner.len == 0)
        return TERM_TRUE;
    return call(arena, subject,
                !is_open_before ? "startsWith"
                : is_open_after ? "contains"
                                : "endsWith",
                inner);
}

static Term is_one_of(Arena *arena, const char *subject, Value strings) {
    if (value_item_count(strings) == 0)
        return TERM_FALSE;
    return str_format(arena, "%s %s %.*s", subject, strings.len == 1 ? "==" : "in",
                      STR_ARG(term_literal(arena, strings.len == 1 ? strings.items[0] : strings)));
}

Term term_matches_any(Arena *arena, const char *subject, Value globs) {
    ListBuilder literals = {.arena = arena};
    StrVec terms = {0};
    for (size_t i = 0; i < value_item_count(globs); i++) {
        Str glob = value_str(globs.items[i]);
        if (glob_has_wildcards(glob))
            (void)VEC_PUSH(arena, &terms, term_matches_glob(arena, subject, glob));
        else
            list_add(&literals, value_string(glob));
    }
    return term_or(arena, is_one_of(arena, subject, list_finish(&literals)),
                   term_any(arena, &terms));
}

Term term_is_listed(Arena *arena, const char *subject, Value globs) {
    return value_item_count(globs) > 0 ? term_matches_any(arena, subject, globs) : TERM_TRUE;
}

// ---- Selectors ----

static Term selector_term_text(Arena *arena, const char *labels, SelectorTerm term) {
    Str key = term_literal(arena, value_string(term.key));
    Term holds = str_format(arena, "%.*s in %s", STR_ARG(key), labels);
    if (term.op != SELECTOR_EXISTS && term.op != SELECTOR_DOES_NOT_EXIST) {
        Str value = str_format(arena, "%s[%.*s]", labels, STR_ARG(key));
        holds =
            term_and(arena, holds,
                     is_one_of(arena, str_chars(value), value_list(term.values, term.value_count)));
    }
    bool is_negated = term.op == SELECTOR_NOT_IN || term.op == SELECTOR_DOES_NOT_EXIST;
    return term.op == SELECTOR_UNKNOWN ? TERM_FALSE : is_negated ? term_not(arena, holds) : holds;
}

Term term_selects(Arena *arena, const char *labels, Value selector) {
    StrVec terms = {0};
    for (size_t i = 0; i < selector_term_count(selector); i++)
        (void)VEC_PUSH(arena, &terms,
                       selector_term_text(arena, labels, selector_term(selector, i)));
    return term_all(arena, &terms);
}
