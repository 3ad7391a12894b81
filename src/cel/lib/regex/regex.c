// cel/lib/regex/regex.c: matches, find and findAll.
//
// A constant pattern is compiled once, at load. A computed pattern usually comes from params and so
// recurs, and is kept in a small per-thread cache.
#include "cel/lib/regex/regex.h"

#include "base/utf8.h"
#include "cel/lib/costs.h"
#include "cel/lib/regex/syntax.h"
#include "cel/libraries.h"
#include "cel/origin.h"
#include "data/build.h"

// While it matches, RE2 uses the rest of its memory budget to cache DFA states. So a pattern gets
// the usual budget if it fits, and the large budget only if it does not, as with a long run of \pL.
typedef struct {
    size_t usual, large;
} RegexBudgets;

static const RegexBudgets constant_budgets = {2 * MIB, 32 * MIB};
static const RegexBudgets computed_budgets = {256 * KIB, 8 * MIB};

#define MAX_CACHED_PATTERN (4 * KIB)
#define STEPS_PER_INSTRUCTION 16

// RE2 allocates on the heap, so its memory can only be estimated. While compiling, it uses several
// times its budget, and it expands every repetition before it checks the budget.
#define PEAK_PER_BUDGET 8
#define BUDGET_PER_REPETITION 32
// After compiling, RE2 keeps the program and the pattern's syntax tree.
#define BYTES_PER_REGEX KIB
#define BYTES_PER_INSTRUCTION 16
#define BYTES_PER_CHARACTER 32
#define BYTES_PER_UNICODE_CLASS (6 * KIB)

typedef struct {
    Regex *regex; // NULL if the pattern is invalid or too large
    bool is_large;
    Str error;
    uint64_t steps; // the work of compiling it
    size_t bytes;   // the heap memory that it keeps
} CompiledRegex;

static CompiledRegex compile_within(const RegexSyntax *syntax, size_t budget, bool captures) {
    if (syntax->repetitions > budget / BUDGET_PER_REPETITION)
        return (CompiledRegex){0};
    Regex *regex = regex_compile(str_chars(syntax->pattern), syntax->pattern.len, budget,
                                 syntax->has_non_boundary, captures);
    if (!regex)
        return (CompiledRegex){0};
    return (CompiledRegex){regex, .steps = regex_size(regex) * STEPS_PER_INSTRUCTION,
                           .bytes = BYTES_PER_REGEX + regex_size(regex) * BYTES_PER_INSTRUCTION +
                                    syntax->pattern.len * BYTES_PER_CHARACTER +
                                    syntax->unicode_classes * BYTES_PER_UNICODE_CLASS};
}

// Exhausts the arena if the pattern might fit its budget but does not fit the memory that the arena
// has left.
static CompiledRegex compile(Arena *arena, Str pattern, RegexBudgets limits, bool captures) {
    RegexSyntax syntax;
    if (!regex_translate(arena, pattern, &syntax))
        return (CompiledRegex){.error = syntax.error};
    // RE2 treats a budget of zero as no limit.
    size_t affordable = size_max(arena_available(arena) / PEAK_PER_BUDGET, KIB);
    const size_t budgets[] = {limits.usual, limits.large};
    for (size_t i = 0; i < COUNT_OF(budgets) && !arena->exhausted; i++) {
        CompiledRegex compiled =
            compile_within(&syntax, size_min(budgets[i], affordable), captures);
        compiled.is_large = i > 0;
        if (compiled.regex)
            return compiled;
        arena->exhausted = affordable < budgets[i];
    }
    return (CompiledRegex){.error = regex_too_large(arena, pattern), .steps = limits.large};
}

bool regex_prepare(Arena *arena, Value pattern, bool captures, const void **out, Diag *diag) {
    *out = NULL;
    if (pattern.kind != VALUE_STRING)
        return true;
    CompiledRegex compiled = compile(arena, value_str(pattern), constant_budgets, captures);
    if (!compiled.regex)
        return arena->exhausted ? diag_no_memory(diag)
                                : diag_fail(diag, NO_SPAN, "%.*s", STR_ARG(compiled.error));
    *out = compiled.regex;
    return (arena_defer(arena, regex_free, compiled.regex) &&
            arena_charge(arena, compiled.bytes)) ||
           diag_no_memory(diag);
}

static bool prepare(Arena *arena, const Value *constants, const void **out, Diag *diag) {
    return regex_prepare(arena, constants[1], false, out, diag);
}

// The API server validates the first argument between the parentheses as the pattern, even in
// matches(text, pattern).
static bool check_matches(Arena *arena, const CelExpr *call, Diag *diag) {
    const CelExpr *argument = call->args[call->method ? 1 : 0];
    RegexSyntax syntax;
    if (argument->kind != CEL_EXPR_LITERAL ||
        regex_translate(arena, value_str(argument->value), &syntax))
        return true;
    if (call->method)
        diag_set_fix(diag, "%.*s", STR_ARG(syntax.error));
    else
        diag_set_fix(diag, "Kubernetes takes this for the pattern; write text.matches(pattern)");
    return diag_fail(diag, argument->span, "invalid matches argument");
}

Value regex_search(CelEval *eval, const Value *args, RegexSearch search, bool captures,
                   Str error_prefix) {
    if (eval->prepared)
        return search(eval, eval->prepared, args);
    Str pattern = value_str(args[1]);
    const Regex *cached = regex_cache_find(pattern.ptr, pattern.len, captures);
    if (cached)
        return search(eval, cached, args);
    CompiledRegex compiled = compile(eval->arena, pattern, computed_budgets, captures);
    cel_count_steps(eval, compiled.steps);
    if (!compiled.regex)
        return eval->arena->exhausted
                   ? cel_no_memory(eval)
                   : cel_error_from(str_concat(eval->arena, error_prefix, compiled.error));
    Value result = search(eval, compiled.regex, args);
    if (pattern.len > MAX_CACHED_PATTERN ||
        !regex_cache_keep(pattern.ptr, pattern.len, compiled.regex, compiled.is_large))
        regex_free(compiled.regex);
    return result;
}

static Value search_any(CelEval *eval, const Regex *regex, const Value *args) {
    (void)eval;
    Str text = value_str(args[0]);
    return value_bool(regex_matches(regex, text.ptr, text.len));
}

bool regex_next_match(RegexMatches *it) {
    while (it->from <= it->text.len &&
           regex_find(it->regex, it->text.ptr, it->text.len, it->from, it->ranges)) {
        RegexRange match = it->ranges[0];
        // An empty match directly after the previous match does not count.
        bool counts = !it->has_matched || match.end != it->previous_end;
        it->has_matched = true;
        it->previous_end = it->from = match.end;
        if (match.end == it->text.len)
            it->from++;
        else if (match.start == match.end)
            utf8_next(it->text, &it->from);
        if (counts)
            return true;
    }
    return false;
}

static Value search_first(CelEval *eval, const Regex *regex, const Value *args) {
    (void)eval;
    RegexMatches it = {regex, value_str(args[0])};
    return value_string(regex_next_match(&it) ? regex_group(&it, 0) : STR(""));
}

static Value search_all(CelEval *eval, const Regex *regex, const Value *args) {
    // A negative limit is no limit.
    uint64_t limit = value_exists(args[2]) ? args[2].uinteger : UINT64_MAX;
    ListBuilder found = {.arena = eval->arena};
    RegexMatches it = {regex, value_str(args[0])};
    while (found.len < limit && !found.failed && regex_next_match(&it))
        list_add(&found, value_string(regex_group(&it, 0)));
    return cel_with_origin(list_finish(&found), CEL_BUILT_STRINGS);
}

static Value matches(CelEval *eval, const Value *args) {
    if (args[0].kind != VALUE_STRING && !eval->prepared)
        return cel_error(eval, "no such overload: matches");
    if (args[0].kind != VALUE_STRING || args[1].kind != VALUE_STRING)
        return cel_no_overload();
    return regex_search(eval, args, search_any, false, STR(""));
}

static Value find_with(CelEval *eval, const char *name, const Value *args, RegexSearch search) {
    size_t count = value_exists(args[2]) ? 3 : 2;
    if (args[0].kind != VALUE_STRING || args[1].kind != VALUE_STRING ||
        (count == 3 && args[2].kind != VALUE_INT))
        return eval->prepared ? cel_no_overload() : cel_no_overload_for(eval, name, args, count);
    return regex_search(eval, args, search, false, STR("Illegal regex: "));
}

static Value find(CelEval *eval, const Value *args) {
    return find_with(eval, "find", args, search_first);
}

static Value find_all(CelEval *eval, const Value *args) {
    return find_with(eval, "findAll", args, search_all);
}

static uint64_t search_cost(const Value *args, size_t count) {
    (void)count;
    return cel_cost_match(args[0], cel_cost_size(args[1]));
}

// clang-format off
static const CelOverload overloads[] = {
    {"matches", CEL_METHOD, {CEL_STRING, CEL_STRING}, CEL_BOOL, matches, search_cost,
     CEL_UNGUARDED, .check = check_matches, .prepare = prepare,
     .doc = "Whether the pattern matches anywhere in the string. Anchor it with `^` and `$`.",
     .example = "'v1.34'.matches(r'^v\\d+\\.\\d+$')"},
    {"matches", CEL_GLOBAL, {CEL_STRING, CEL_STRING}, CEL_BOOL, matches, NULL,
     CEL_UNGUARDED, .check = check_matches, .prepare = prepare},
    {"find", CEL_METHOD, {CEL_STRING, CEL_STRING}, CEL_STRING, find, search_cost,
     CEL_UNGUARDED, .prepare = prepare,
     .doc = "The first match, or `''`.",
     .example = "'web-12-3'.find('[0-9]+') == '12'"},
    {"findAll", CEL_METHOD, {CEL_STRING, CEL_STRING}, CEL_LIST(CEL_STRING), find_all, search_cost,
     CEL_UNGUARDED, .prepare = prepare,
     .doc = "All matches that do not overlap. The optional second argument limits their number.",
     .example = "'web-12-3'.findAll('[0-9]+') == ['12', '3']"},
    {"findAll", CEL_METHOD, {CEL_STRING, CEL_STRING, CEL_INT}, CEL_LIST(CEL_STRING), find_all,
     search_cost, CEL_UNGUARDED, .prepare = prepare},
};
// clang-format on

const CelLibrary cel_regex_library = {
    .title = "Regular expressions",
    .intro =
        "Patterns are in the syntax of Go and RE2, which has no lookaround and no back references.",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
};
