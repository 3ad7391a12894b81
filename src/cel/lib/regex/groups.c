// cel/lib/regex/groups.c: cel-go's regex extension, whose functions use a pattern's groups.
#include "base/utf8.h"
#include "cel/lib/costs.h"
#include "cel/lib/regex/regex.h"
#include "cel/libraries.h"
#include "cel/origin.h"
#include "data/build.h"

// With a pattern such as `a*b|a`, each search reads to the end of the text and then settles for a
// short match. So each one counts the steps of reading all that is left.
static bool next_match(CelEval *eval, RegexMatches *it) {
    return cel_count_steps(eval, str_skip(it->text, it->from).len / CEL_BYTES_PER_STEP) &&
           regex_next_match(it) && cel_charge(eval, 1);
}

static Value too_many_groups(CelEval *eval, Value pattern) {
    return cel_error(eval, "regular expression has more than one capturing group: %.*s",
                     STR_ARG(utf8_quoted(eval->arena, value_str(pattern))));
}

// The one group of the current match, or all of the match. Absent if the group is empty.
static Value extracted(const RegexMatches *it) {
    return regex_group_count(it->regex) ? value_string_or_absent(regex_group(it, 1))
                                        : value_string(regex_group(it, 0));
}

static Value search_first(CelEval *eval, const Regex *regex, const Value *args) {
    if (regex_group_count(regex) > 1)
        return too_many_groups(eval, args[1]);
    RegexMatches it = {regex, value_str(args[0])};
    Value found = regex_next_match(&it) ? extracted(&it) : NO_VALUE;
    return value_exists(found) ? cel_some(eval, found) : cel_none();
}

static Value search_all(CelEval *eval, const Regex *regex, const Value *args) {
    if (regex_group_count(regex) > 1)
        return too_many_groups(eval, args[1]);
    ListBuilder found = {.arena = eval->arena};
    for (RegexMatches it = {regex, value_str(args[0])}; !found.failed && next_match(eval, &it);)
        list_add(&found, extracted(&it));
    return eval->stop ? cel_stop(eval, eval->stop)
                      : cel_with_origin(list_finish(&found), CEL_BUILT_STRINGS);
}

// Appends the replacement for the current match. Returns an error, or else an absent value.
static Value add_replacement(CelEval *eval, Buf *out, const RegexMatches *it, Str replacement) {
    for (Str rest = replacement, plain; rest.len > 0; rest = str_skip(rest, 1)) {
        bool has_escape = str_cut(rest, '\\', &plain, &rest);
        Str inserted = STR("");
        if (has_escape && rest.len > 0 && char_is_digit(rest.ptr[0])) {
            size_t group = (size_t)(rest.ptr[0] - '0'), count = regex_group_count(it->regex);
            if (group > count)
                return cel_error(
                    eval, "replacement string references group %zu but regex has only %zu group(s)",
                    group, count);
            inserted = regex_group(it, group);
        } else if (has_escape && str_has_prefix(rest, STR("\\"))) {
            inserted = STR("\\");
        } else if (has_escape) {
            return cel_error(eval, "invalid replacement string: '%.*s' \\ %s", STR_ARG(replacement),
                             rest.len ? "must be followed by a digit or \\" : "not allowed at end");
        }
        if (!cel_charge(eval, 1 + cel_cost_scale(plain.len + inserted.len, CEL_SCAN_FACTOR)))
            return cel_stop(eval, CEL_OVER_BUDGET);
        buf_add(out, plain);
        buf_add(out, inserted);
    }
    return NO_VALUE;
}

static Value search_and_replace(CelEval *eval, const Regex *regex, const Value *args) {
    // A negative limit is no limit.
    uint64_t limit = value_exists(args[3]) ? args[3].uinteger : UINT64_MAX;
    RegexMatches it = {regex, value_str(args[0])};
    Buf out = buf_in(eval->arena);
    size_t copied = 0;
    for (; limit > 0 && !out.failed && next_match(eval, &it); limit--) {
        buf_add(&out, str_slice(it.text, copied, it.ranges[0].start));
        copied = it.ranges[0].end;
        Value error = add_replacement(eval, &out, &it, value_str(args[2]));
        if (value_exists(error))
            return error;
    }
    buf_add(&out, str_skip(it.text, copied));
    return eval->stop ? cel_stop(eval, eval->stop) : value_string(buf_str(&out));
}

static Value extract(CelEval *eval, const Value *args) {
    return regex_search(eval, args, search_first, true, STR(""));
}

static Value extract_all(CelEval *eval, const Value *args) {
    return regex_search(eval, args, search_all, true, STR(""));
}

static Value replace(CelEval *eval, const Value *args) {
    return regex_search(eval, args, search_and_replace, true, STR(""));
}

static bool prepare(Arena *arena, const Value *constants, const void **out, Diag *diag) {
    return regex_prepare(arena, constants[1], true, out, diag);
}

// An empty pattern reads the text too.
static uint64_t search_cost(const Value *args, size_t count) {
    (void)count;
    return cel_cost_match(args[0], cel_cost_size(args[1]) + 1);
}

// clang-format off
static const CelOverload overloads[] = {
    {"regex.extract", CEL_GLOBAL, {CEL_STRING, CEL_STRING}, CEL_OPTIONAL(CEL_STRING), extract,
     search_cost, .prepare = prepare,
     .doc = "The first match of the pattern in the text, or its group if the pattern has one. None "
            "if there is no match or the group is empty. Two groups are an error.",
     .example = "regex.extract('web-12', '-([0-9]+)') == optional.of('12')"},
    {"regex.extractAll", CEL_GLOBAL, {CEL_STRING, CEL_STRING}, CEL_LIST(CEL_STRING), extract_all,
     search_cost, .prepare = prepare,
     .doc = "Like `regex.extract`, for all matches. Empty groups are left out.",
     .example = "regex.extractAll('a=1,b=2', '=([0-9])') == ['1', '2']"},
    {"regex.replace", CEL_GLOBAL, {CEL_STRING, CEL_STRING, CEL_STRING}, CEL_STRING, replace,
     search_cost, .prepare = prepare,
     .doc = "Replaces each match, or as many as the last argument says if it is not negative. In "
            "the replacement, `\\1` to `\\9` are groups, `\\0` is the match, and `\\\\` is a "
            "backslash.",
     .example = "regex.replace('web:1', '(.*):(.*)', r'\\2-\\1') == '1-web'"},
    {"regex.replace", CEL_GLOBAL, {CEL_STRING, CEL_STRING, CEL_STRING, CEL_INT}, CEL_STRING,
     replace, search_cost, .prepare = prepare},
};
// clang-format on

const CelLibrary cel_regex_groups_library = {
    .title = "Regular expressions with groups",
    .intro = "The text comes first, and then the pattern. A constant pattern that is invalid is "
             "refused when the policy loads.",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
    .not_in_kubernetes = true,
};
