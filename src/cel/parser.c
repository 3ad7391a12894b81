#include "cel/parser.h"

#include "base/number.h"
#include "base/utf8.h"
#include "cel/lexer.h"
#include "cel/value.h"

// A recursive-descent parser. On failure, each parse_ function fills in `diag` and returns NULL.
typedef struct {
    Arena *arena;
    const Source *source;
    const CelToken *next;
    unsigned depth;
    const CelLibrary *const *libraries;
    Diag *diag;
} CelParser;

typedef VEC(CelExpr *) ExprVec;

static CelExpr *parse_expression(CelParser *parser);

static bool is_symbol(const CelToken *token, const char *symbol) {
    return token->kind == TOKEN_SYMBOL && str_is(token->text, symbol);
}

static bool take(CelParser *parser, const char *symbol) {
    bool found = is_symbol(parser->next, symbol);
    parser->next += found;
    return found;
}

static Span span_of(const CelParser *parser, const CelToken *token) {
    return token_span(parser->source, token);
}

static CelExpr *unexpected(CelParser *parser, const char *wanted) {
    Str found = parser->next->text;
    Span span = span_of(parser, parser->next);
    if (str_is(found, "and") || str_is(found, "or"))
        diag_set_fix(parser->diag, "write '%s'", found.len == 3 ? "&&" : "||");
    if (parser->next->kind == TOKEN_END)
        diag_set(parser->diag, span, "Syntax error: expected %s, but the expression ends", wanted);
    else
        diag_set(parser->diag, span, "Syntax error: expected %s, found '%.*s'", wanted,
                 STR_ARG(str_slice(found, 0, 60)));
    return NULL;
}

static bool expect(CelParser *parser, const char *symbol, const char *wanted) {
    return take(parser, symbol) || unexpected(parser, wanted);
}

static bool push(CelParser *parser, ExprVec *vec, CelExpr *expr) {
    return expr && (VEC_PUSH(parser->arena, vec, expr) || diag_no_memory(parser->diag));
}

static CelExpr *make(CelParser *parser, CelExprKind kind, const CelToken *token, ExprVec args) {
    CelExpr *expr = ARENA_NEW(parser->arena, CelExpr, 1);
    if (!expr) {
        (void)diag_no_memory(parser->diag);
        return NULL;
    }
    *expr = (CelExpr){.kind = kind,
                      .span = span_of(parser, token),
                      .type = CEL_DYN,
                      .args = args.items,
                      .arg_count = args.len,
                      .name = token->text};
    for (size_t i = 0; i < args.len; i++)
        if (args.items[i]->height > expr->height)
            expr->height = args.items[i]->height;
    return expr;
}

// Adds a level to the node's height and checks the limit. Called only for the kinds of node that
// count towards the API server's limit.
static CelExpr *limit_height(CelParser *parser, CelExpr *expr) {
    if (!expr || ++expr->height <= CEL_MAX_NESTING)
        return expr;
    diag_set(parser->diag, expr->span, "max recursion depth exceeded");
    return NULL;
}

// Records the text of `expr`, which runs from `first` to the last token consumed.
static CelExpr *set_text(const CelParser *parser, const CelToken *first, CelExpr *expr) {
    if (expr) {
        Str last = parser->next[-1].text;
        expr->text = (Str){first->text.ptr, (size_t)(last.ptr - first->text.ptr) + last.len};
    }
    return expr;
}

static CelExpr *make_operator(CelParser *parser, const CelToken *token, const char *name,
                              ExprVec args) {
    CelExpr *call = make(parser, CEL_EXPR_CALL, token, args);
    if (call)
        call->name = str_from(name);
    return call;
}

static CelExpr *make_literal(CelParser *parser, const CelToken *token, Value value) {
    CelExpr *literal = make(parser, CEL_EXPR_LITERAL, token, (ExprVec){0});
    if (literal)
        literal->value = value;
    return literal;
}

static Value number_value(const CelToken *token, bool negative) {
    Str digits = str_slice(token->text, 0, token->text.len - (token->kind == TOKEN_UINT));
    double number;
    uint64_t magnitude;
    if (token->kind == TOKEN_DOUBLE)
        return number_parse_double(digits, &number) ? value_double(negative ? -number : number)
                                                    : NO_VALUE;
    unsigned base = str_take_prefix(&digits, STR("0x")) ? 16 : 10;
    if (!number_parse_uint(digits, base, &magnitude))
        return NO_VALUE;
    if (token->kind == TOKEN_UINT)
        return cel_uint(magnitude);
    if (magnitude > (uint64_t)INT64_MAX + negative)
        return NO_VALUE;
    return value_int((int64_t)(negative ? 0 - magnitude : magnitude));
}

static bool at_negative_number(const CelParser *parser) {
    return is_symbol(parser->next, "-") &&
           (parser->next[1].kind == TOKEN_INT || parser->next[1].kind == TOKEN_DOUBLE);
}

static CelExpr *parse_number(CelParser *parser) {
    bool negative = take(parser, "-");
    const CelToken *token = parser->next++;
    Value value = number_value(token, negative);
    if (value_exists(value))
        return make_literal(parser, token, value);
    diag_set(parser->diag, span_of(parser, token), "invalid %s literal",
             token->kind == TOKEN_INT    ? "int"
             : token->kind == TOKEN_UINT ? "uint"
                                         : "double");
    return NULL;
}

// Parses the arguments that follow a '('. `args` may already hold a method's receiver.
static CelExpr *parse_call(CelParser *parser, const CelToken *name, ExprVec args) {
    bool method = args.len > 0;
    if (!take(parser, ")")) {
        do {
            if (!push(parser, &args, parse_expression(parser)))
                return NULL;
        } while (take(parser, ","));
        if (!expect(parser, ")", "',' or ')'"))
            return NULL;
    }
    CelExpr *call = make(parser, CEL_EXPR_CALL, name, args);
    if (call)
        call->method = method;
    return call && cel_expand_macro(parser->arena, parser->libraries, call, parser->diag) ? call
                                                                                          : NULL;
}

static CelExpr *parse_field_name(CelParser *parser) {
    if (parser->next->kind != TOKEN_NAME)
        return unexpected(parser, "a field name");
    const CelToken *name = parser->next++;
    return make_literal(parser, name, value_string(name->text));
}

static bool parse_entry(CelParser *parser, CelExprKind kind, ExprVec *args) {
    bool optional = take(parser, "?");
    if (kind != CEL_EXPR_LIST) {
        CelExpr *key = kind == CEL_EXPR_MAP ? parse_expression(parser) : parse_field_name(parser);
        if (!push(parser, args, key) || !expect(parser, ":", "':'"))
            return false;
    }
    CelExpr *value = parse_expression(parser);
    if (value)
        value->optional_entry = optional;
    return push(parser, args, value);
}

// Parses a list, map or struct literal, after its opening bracket.
static CelExpr *parse_entries(CelParser *parser, CelExprKind kind, const CelToken *opener) {
    const char *closer = kind == CEL_EXPR_LIST ? "]" : "}";
    ExprVec args = {0};
    bool more = !take(parser, ",");
    while (more && !is_symbol(parser->next, closer)) {
        if (!parse_entry(parser, kind, &args))
            return NULL;
        more = take(parser, ",");
    }
    if (!expect(parser, closer, kind == CEL_EXPR_LIST ? "',' or ']'" : "',' or '}'"))
        return NULL;
    return make(parser, kind, opener, args);
}

// Whether the tokens are `a.b.c {`.
static bool at_struct(const CelToken *token) {
    while (is_symbol(&token[1], ".") && token[2].kind == TOKEN_NAME)
        token += 2;
    return is_symbol(&token[1], "{");
}

static CelExpr *parse_struct(CelParser *parser) {
    const CelToken *first = parser->next;
    Buf name = buf_in(parser->arena);
    while (!take(parser, "{"))
        buf_add(&name, parser->next++->text);
    CelExpr *expr = parse_entries(parser, CEL_EXPR_STRUCT, first);
    if (expr)
        expr->name = buf_str(&name);
    return expr;
}

static CelExpr *parse_name(CelParser *parser) {
    // A leading dot names the outermost namespace, which is the only one here.
    take(parser, ".");
    if (parser->next->kind != TOKEN_NAME)
        return unexpected(parser, "a value");
    if (at_struct(parser->next))
        return parse_struct(parser);
    const CelToken *name = parser->next++;
    if (str_is_one_of(name->text, CEL_RESERVED_WORDS)) {
        diag_set(parser->diag, span_of(parser, name), "reserved identifier: %.*s",
                 STR_ARG(name->text));
        return NULL;
    }
    return take(parser, "(") ? parse_call(parser, name, (ExprVec){0})
                             : make(parser, CEL_EXPR_NAME, name, (ExprVec){0});
}

static CelExpr *parse_primary(CelParser *parser) {
    const CelToken *token = parser->next;
    if (token->kind == TOKEN_LITERAL)
        return make_literal(parser, parser->next++, token->value);
    if (token->kind >= TOKEN_INT || at_negative_number(parser))
        return parse_number(parser);
    if (take(parser, "["))
        return parse_entries(parser, CEL_EXPR_LIST, token);
    if (take(parser, "{"))
        return parse_entries(parser, CEL_EXPR_MAP, token);
    if (!take(parser, "("))
        return parse_name(parser);
    CelExpr *inner = parse_expression(parser);
    return inner && expect(parser, ")", "')'") ? inner : NULL;
}

// Parses what follows a '.': a field selection or a method call.
static CelExpr *parse_selection(CelParser *parser, ExprVec args) {
    bool optional = take(parser, "?");
    if (parser->next->kind != TOKEN_NAME)
        return unexpected(parser, "a field name");
    const CelToken *name = parser->next++;
    if (!optional && take(parser, "("))
        return parse_call(parser, name, args);
    CelExpr *select = make(parser, CEL_EXPR_SELECT, name, args);
    if (select)
        select->optional = optional;
    return select;
}

// Parses the index that follows a '['.
static CelExpr *parse_index(CelParser *parser, const CelToken *bracket, ExprVec args) {
    bool optional = take(parser, "?");
    if (!push(parser, &args, parse_expression(parser)) || !expect(parser, "]", "']'"))
        return NULL;
    CelExpr *index = make_operator(parser, bracket, optional ? "_[?_]" : "_[_]", args);
    if (index)
        index->optional = optional;
    return index;
}

static CelExpr *parse_member(CelParser *parser) {
    const CelToken *first = parser->next;
    CelExpr *expr = parse_primary(parser);
    if (!is_symbol(first, "("))
        set_text(parser, first, expr);
    while (expr && (is_symbol(parser->next, ".") || is_symbol(parser->next, "["))) {
        const CelToken *token = parser->next++;
        ExprVec args = {0};
        if (!push(parser, &args, expr))
            return NULL;
        expr = limit_height(parser, is_symbol(token, ".") ? parse_selection(parser, args)
                                                          : parse_index(parser, token, args));
        set_text(parser, first, expr);
    }
    return expr;
}

static CelExpr *parse_unary(CelParser *parser) {
    const CelToken *token = parser->next;
    bool negates = is_symbol(token, "-") && !at_negative_number(parser);
    size_t count = 0;
    while (take(parser, negates ? "-" : "!"))
        count++;
    CelExpr *operand = parse_member(parser);
    ExprVec args = {0};
    if (count % 2 == 0)
        return operand;
    if (!push(parser, &args, operand))
        return NULL;
    return set_text(parser, token, make_operator(parser, token, negates ? "-_" : "!_", args));
}

typedef enum {
    LEVEL_OR,
    LEVEL_AND,
    LEVEL_RELATION,
    LEVEL_SUM,
    LEVEL_PRODUCT,
    LEVEL_UNARY,
} Level;

// The function that the next token stands for, if it is an operator of this level.
static const char *operator_at(const CelParser *parser, Level level) {
    static const struct {
        Level level;
        const char *symbol, *name;
    } operators[] = {
        {LEVEL_OR, "||", "_||_"},       {LEVEL_AND, "&&", "_&&_"},
        {LEVEL_RELATION, "==", "_==_"}, {LEVEL_RELATION, "!=", "_!=_"},
        {LEVEL_RELATION, "<", "_<_"},   {LEVEL_RELATION, "<=", "_<=_"},
        {LEVEL_RELATION, ">", "_>_"},   {LEVEL_RELATION, ">=", "_>=_"},
        {LEVEL_RELATION, "in", "@in"},  {LEVEL_SUM, "+", "_+_"},
        {LEVEL_SUM, "-", "_-_"},        {LEVEL_PRODUCT, "*", "_*_"},
        {LEVEL_PRODUCT, "/", "_/_"},    {LEVEL_PRODUCT, "%", "_%_"},
    };
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (operators[i].level == level && is_symbol(parser->next, operators[i].symbol))
            return operators[i].name;
    return NULL;
}

// A run of `&&` or of `||` becomes one call with many arguments, so its length is not limited.
static CelExpr *parse_binary(CelParser *parser, Level level) {
    if (level == LEVEL_UNARY)
        return parse_unary(parser);
    bool logical = level <= LEVEL_AND;
    const CelToken *first = parser->next;
    CelExpr *left = parse_binary(parser, level + 1);
    for (const char *name; left && (name = operator_at(parser, level));) {
        const CelToken *token = parser->next;
        ExprVec args = {0};
        if (!push(parser, &args, left))
            return NULL;
        do {
            parser->next++;
            if (!push(parser, &args, parse_binary(parser, level + 1)))
                return NULL;
        } while (logical && operator_at(parser, level));
        left = set_text(parser, first, make_operator(parser, token, name, args));
        if (!logical)
            left = limit_height(parser, left);
    }
    return left;
}

static CelExpr *parse_conditional(CelParser *parser) {
    const CelToken *first = parser->next;
    CelExpr *condition = parse_binary(parser, LEVEL_OR);
    const CelToken *token = parser->next;
    ExprVec args = {0};
    if (!condition || !take(parser, "?"))
        return condition;
    if (!push(parser, &args, condition) || !push(parser, &args, parse_binary(parser, LEVEL_OR)))
        return NULL;
    if (is_symbol(parser->next, "?"))
        diag_set_fix(parser->diag, "put the inner conditional in parentheses");
    if (!expect(parser, ":", "':'") || !push(parser, &args, parse_expression(parser)))
        return NULL;
    return limit_height(parser,
                        set_text(parser, first, make_operator(parser, token, "_?_:_", args)));
}

static CelExpr *parse_expression(CelParser *parser) {
    if (parser->depth == CEL_MAX_NESTING) {
        diag_set(parser->diag, span_of(parser, parser->next),
                 "expression recursion limit exceeded: %d", CEL_MAX_NESTING);
        return NULL;
    }
    parser->depth++;
    CelExpr *expr = parse_conditional(parser);
    parser->depth--;
    return expr;
}

bool cel_parse(Arena *arena, const CelLibrary *const *libraries, const Source *source,
               CelExpr **out, Diag *diag) {
    size_t size = utf8_count(source->text);
    if (size > CEL_MAX_CODE_POINTS)
        return diag_fail(diag, ((Span){source, 0, 1}),
                         "expression code point size exceeds limit: size: %zu, limit %d", size,
                         CEL_MAX_CODE_POINTS);
    CelParser parser = {arena, source, .libraries = libraries, .diag = diag};
    // The tokens take nearly as much memory as the tree, which keeps no pointer to them.
    Arena scratch = arena_make(arena_available(arena));
    bool ok = cel_tokenize(arena, &scratch, source, &parser.next, diag) &&
              (*out = parse_expression(&parser)) != NULL &&
              (parser.next->kind == TOKEN_END || unexpected(&parser, "an operator"));
    arena->exhausted |= scratch.exhausted;
    arena_free(&scratch);
    return ok;
}
