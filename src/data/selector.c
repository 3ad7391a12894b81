#include "data/selector.h"

#include "base/utf8.h"
#include "data/build.h"
#include "data/scalar/names.h"

static const char *const operator_names[] = {
    [SELECTOR_IN] = "In",
    [SELECTOR_NOT_IN] = "NotIn",
    [SELECTOR_EXISTS] = "Exists",
    [SELECTOR_DOES_NOT_EXIST] = "DoesNotExist",
};

// A selector's two fields, looked up once for a walk over its terms.
typedef struct {
    Value labels, expressions;
    size_t label_count, count;
} Terms;

static Terms terms_of(Value selector) {
    if (value_member_count(selector) == 0)
        return (Terms){0};
    Terms terms = {value_get(selector, STR("matchLabels")),
                   value_get(selector, STR("matchExpressions"))};
    terms.label_count = value_member_count(terms.labels);
    terms.count = terms.label_count + value_item_count(terms.expressions);
    return terms;
}

static SelectorTerm term_at(const Terms *terms, size_t index) {
    if (index < terms->label_count) {
        const Member *label = &terms->labels.members[index];
        return (SelectorTerm){.key = value_str(label->key),
                              .op = SELECTOR_EQUALS,
                              .values = &label->value,
                              .value_count = 1};
    }
    Value expression = value_at(terms->expressions, index - terms->label_count);
    Value values = value_get(expression, STR("values"));
    Str name = value_str(value_get(expression, STR("operator")));
    SelectorOperator op = SELECTOR_IN;
    while (op < SELECTOR_UNKNOWN && !str_is(name, operator_names[op]))
        op++;
    size_t count = value_item_count(values);
    return (SelectorTerm){.key = value_str(value_get(expression, STR("key"))),
                          .op = op,
                          .values = count ? values.items : NULL,
                          .value_count = count};
}

size_t selector_term_count(Value selector) {
    return terms_of(selector).count;
}

SelectorTerm selector_term(Value selector, size_t index) {
    Terms terms = terms_of(selector);
    return term_at(&terms, index);
}

static bool term_lists(SelectorTerm term, Value label) {
    for (size_t i = 0; i < term.value_count && value_exists(label); i++)
        if (str_eq(value_str(term.values[i]), value_str(label)))
            return true;
    return false;
}

bool selector_term_matches(SelectorTerm term, Value labels) {
    Value label = value_get(labels, term.key);
    switch (term.op) {
    case SELECTOR_EQUALS:
    case SELECTOR_IN:
        return term_lists(term, label);
    case SELECTOR_NOT_IN:
        return !term_lists(term, label);
    case SELECTOR_EXISTS:
        return value_exists(label);
    case SELECTOR_DOES_NOT_EXIST:
        return !value_exists(label);
    case SELECTOR_UNKNOWN:
        break;
    }
    return false;
}

bool selector_first_failure(Value selector, Value labels, SelectorTerm *out) {
    Terms terms = terms_of(selector);
    for (size_t i = 0; i < terms.count; i++) {
        *out = term_at(&terms, i);
        if (!selector_term_matches(*out, labels))
            return true;
    }
    return false;
}

bool selector_matches(Value selector, Value labels) {
    SelectorTerm failed;
    return !selector_first_failure(selector, labels, &failed);
}

Value selector_expression(Arena *arena, Str key, SelectorOperator op, Value values) {
    const char *name = operator_names[op == SELECTOR_EQUALS ? SELECTOR_IN : op];
    return MAP_OF(arena, FIELD("key", value_string(key)), FIELD("operator", value_cstr(name)),
                  FIELD("values", values));
}

Value selector_of_expressions(Arena *arena, Value expressions) {
    return MAP_OF(arena, FIELD("matchExpressions", expressions));
}

Value selector_intersect(Arena *arena, Value selector, Value other) {
    Terms first = terms_of(selector), second = terms_of(other);
    if (first.count == 0 || second.count == 0)
        return second.count == 0 ? selector : other;
    ListBuilder expressions = {.arena = arena};
    list_add_all(&expressions, first.expressions);
    // The labels become expressions, because both selectors may have the same key in matchLabels.
    for (size_t i = 0; i < second.label_count; i++) {
        Member label = second.labels.members[i];
        list_add(&expressions, selector_expression(arena, value_str(label.key), SELECTOR_IN,
                                                   LIST_OF(arena, label.value)));
    }
    list_add_all(&expressions, second.expressions);
    Value both = value_with(arena, selector, STR("matchExpressions"), list_finish(&expressions));
    return arena->exhausted ? NO_VALUE : both;
}

void selector_write_term(Buf *out, SelectorTerm term) {
    if (term.op == SELECTOR_DOES_NOT_EXIST)
        buf_add_char(out, '!');
    buf_add(out, term.key);
    if (term.op == SELECTOR_EXISTS || term.op == SELECTOR_DOES_NOT_EXIST)
        return;
    buf_add_cstr(out, term.op == SELECTOR_EQUALS   ? "="
                      : term.op == SELECTOR_IN     ? " in ("
                      : term.op == SELECTOR_NOT_IN ? " notin ("
                                                   : " <unknown operator> (");
    for (size_t i = 0; i < term.value_count; i++) {
        if (i > 0)
            buf_add_char(out, ',');
        buf_add(out, value_str(term.values[i]));
    }
    if (term.op != SELECTOR_EQUALS)
        buf_add_char(out, ')');
}

void selector_write(Buf *out, Value selector) {
    Terms terms = terms_of(selector);
    for (size_t i = 0; i < terms.count; i++) {
        if (i > 0)
            buf_add_char(out, ',');
        selector_write_term(out, term_at(&terms, i));
    }
}

typedef struct {
    Arena *arena;
    Str rest; // never starts with a blank
    MapBuilder labels;
    ListBuilder expressions;
    Diag *diag;
} SelectorParser;

static bool take(SelectorParser *parser, const char *symbol) {
    if (!str_take_prefix(&parser->rest, str_from(symbol)))
        return false;
    parser->rest = str_trim(parser->rest);
    return true;
}

static Str next_word(const SelectorParser *parser) {
    size_t len = 0;
    while (len < parser->rest.len && !char_is_space(parser->rest.ptr[len]) &&
           str_find_char(STR("=!(),<>"), parser->rest.ptr[len]) == STR_NPOS)
        len++;
    return str_slice(parser->rest, 0, len);
}

static bool take_keyword(SelectorParser *parser, const char *keyword) {
    return str_is(next_word(parser), keyword) && take(parser, keyword);
}

static bool expected(SelectorParser *parser, const char *what) {
    diag_set_fix(parser->diag, "terms look like a=b, a!=b, a in (b,c), a notin (b,c), a and !a, "
                               "with commas between them");
    if (parser->rest.len == 0)
        return diag_fail(parser->diag, NO_SPAN, "the label selector ends where it needs %s", what);
    Str found = utf8_quoted(parser->arena, parser->rest);
    return diag_fail(parser->diag, NO_SPAN, "the label selector needs %s before %.*s", what,
                     STR_ARG(found));
}

static bool take_name(SelectorParser *parser, NameRule rule, Value *out) {
    Str word = next_word(parser);
    if (word.len == 0 && rule == NAME_QUALIFIED)
        return expected(parser, "a label key");
    const char *problem = names_problem(rule, word);
    if (problem) {
        Str quoted = utf8_quoted(parser->arena, word);
        return diag_fail(parser->diag, NO_SPAN, "invalid label %s %.*s: %s",
                         rule == NAME_QUALIFIED ? "key" : "value", STR_ARG(quoted), problem);
    }
    parser->rest = str_trim(str_skip(parser->rest, word.len));
    *out = value_string(word);
    return true;
}

static bool add_expression(SelectorParser *parser, Value key, SelectorOperator op, Value values) {
    list_add(&parser->expressions, selector_expression(parser->arena, value_str(key), op, values));
    return true;
}

static bool parse_set(SelectorParser *parser, Value key, SelectorOperator op) {
    if (!take(parser, "("))
        return expected(parser, "'('");
    ListBuilder values = {.arena = parser->arena};
    do {
        Value value;
        if (!take_name(parser, NAME_LABEL_VALUE, &value))
            return false;
        list_add(&values, value);
    } while (take(parser, ","));
    if (!take(parser, ")"))
        return expected(parser, "',' or ')'");
    return add_expression(parser, key, op, list_finish(&values));
}

static bool parse_one_value(SelectorParser *parser, Value key, SelectorOperator op) {
    Value value;
    if (!take_name(parser, NAME_LABEL_VALUE, &value))
        return false;
    // A key can be in matchLabels only once.
    if (op == SELECTOR_NOT_IN || value_exists(map_find(&parser->labels, key)))
        return add_expression(parser, key, op, LIST_OF(parser->arena, value));
    map_put(&parser->labels, key, value);
    return true;
}

static bool parse_term(SelectorParser *parser) {
    bool negated = take(parser, "!");
    Value key;
    if (!take_name(parser, NAME_QUALIFIED, &key))
        return false;
    if (negated)
        return add_expression(parser, key, SELECTOR_DOES_NOT_EXIST, NO_VALUE);
    if (parser->rest.len == 0 || parser->rest.ptr[0] == ',')
        return add_expression(parser, key, SELECTOR_EXISTS, NO_VALUE);
    if (take(parser, "==") || take(parser, "="))
        return parse_one_value(parser, key, SELECTOR_IN);
    if (take(parser, "!="))
        return parse_one_value(parser, key, SELECTOR_NOT_IN);
    if (take_keyword(parser, "in"))
        return parse_set(parser, key, SELECTOR_IN);
    if (take_keyword(parser, "notin"))
        return parse_set(parser, key, SELECTOR_NOT_IN);
    return expected(parser, "=, !=, in or notin");
}

bool selector_parse(Arena *arena, Str text, Value *out, Diag *diag) {
    SelectorParser parser = {.arena = arena,
                             .rest = str_trim(text),
                             .labels = {.arena = arena},
                             .expressions = {.arena = arena},
                             .diag = diag};
    for (bool more = parser.rest.len > 0; more; more = take(&parser, ","))
        if (!parse_term(&parser))
            return false;
    if (parser.rest.len > 0)
        return expected(&parser, "','");
    *out = MAP_OF(arena, FIELD("matchLabels", value_unless_empty(map_finish(&parser.labels))),
                  FIELD("matchExpressions", value_unless_empty(list_finish(&parser.expressions))));
    return !arena->exhausted || diag_no_memory(diag);
}
