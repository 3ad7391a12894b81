// Kyverno's random(), which makes up a string that a regular expression matches.
//
// regex_translate checks the pattern and rewrites it in a small syntax, in which every literal is a
// letter, a digit or \x{...}. This file reads that syntax, and asks RE2 what each class contains.
#include "cel/random.h"
#include "base/number.h"
#include "base/utf8.h"
#include "cel/lib/costs.h"
#include "cel/lib/regex/engine.h"
#include "cel/lib/regex/syntax.h"
#include "cel/libraries.h"

#define DEFAULT_PATTERN "[0-9a-z]{8}"

// How often an open-ended repetition repeats beyond its least count: from once to twice this.
#define OPEN_REPEATS 16

// The cost of compiling one class, the further cost of each Unicode class in it, and RE2's budget.
#define CLASS_COST 200
#define UNICODE_CLASS_COST 5000
#define CLASS_BUDGET MIB

typedef VEC(uint32_t) CodePoints;
typedef struct PatternTerm PatternTerm;
typedef VEC(PatternTerm) Sequence;

// A term with neither characters nor branches, such as an anchor, adds nothing to the string.
struct PatternTerm {
    CodePoints characters;
    VEC(Sequence) branches;
    uint32_t least, most;
};

typedef struct {
    CelEval *eval;
    Str rest;
    bool may_ignore_case; // some earlier flags had an `i`
} PatternReader;

static bool take(PatternReader *reader, const char *text) {
    return str_take_prefix(&reader->rest, str_from(text));
}

// Takes the text up to and including `end`, and returns it without `end`.
static Str take_through(PatternReader *reader, char end) {
    Str before;
    str_cut(reader->rest, end, &before, &reader->rest);
    return before;
}

static bool add_members(CelEval *eval, const Regex *regex, uint32_t first, uint32_t last,
                        CodePoints *out) {
    if (!cel_charge(eval, last - first))
        return false;
    Buf text = buf_in(eval->arena);
    for (uint32_t code_point = first; code_point <= last; code_point++) {
        buf_clear(&text);
        utf8_add(&text, code_point);
        if (text.failed ||
            (regex_matches(regex, text.ptr, text.len) && !VEC_PUSH(eval->arena, out, code_point)))
            return false;
    }
    return true;
}

// Printable ASCII is preferred, since the result usually goes into a name, a label or a password.
static bool find_members(const PatternReader *reader, Str class, CodePoints *out) {
    CelEval *eval = reader->eval;
    uint64_t cost = CLASS_COST + class.len;
    for (size_t i = 1; i < class.len; i++)
        cost +=
            class.ptr[i - 1] == '\\' && char_lower(class.ptr[i]) == 'p' ? UNICODE_CLASS_COST : 0;
    if (!cel_charge(eval, cost))
        return false;
    // Ignoring case takes members away from a negated class, and only adds to any other.
    if (reader->may_ignore_case && str_has_prefix(class, STR("[^")))
        class = str_concat(eval->arena, STR("(?i)"), class);
    Regex *regex = regex_compile(str_chars(class), class.len, CLASS_BUDGET, false, false);
    bool ok = regex && add_members(eval, regex, ' ', '~', out) &&
              (out->len > 0 || add_members(eval, regex, 0, 0xFFFF, out));
    regex_free(regex);
    return ok && out->len > 0;
}

static void skip_class(PatternReader *reader) {
    if (take(reader, "\\p") || take(reader, "\\P")) {
        take_through(reader, '}');
    } else if (take(reader, "[")) {
        // Only a named class such as [:alpha:] has brackets of its own.
        while (str_contains(take_through(reader, ']'), STR("[")))
            continue;
    } else {
        reader->rest = str_skip(reader->rest, reader->rest.ptr[0] == '\\' ? 2 : 1);
    }
}

static bool read_branches(PatternReader *reader, PatternTerm *group);

// Takes flags such as "(?i" if `end` follows them.
static bool take_flags(PatternReader *reader, char end) {
    Str rest = reader->rest;
    if (!str_take_prefix(&rest, STR("(?")))
        return false;
    for (; rest.ptr[0] != ':' && rest.ptr[0] != ')'; rest = str_skip(rest, 1))
        reader->may_ignore_case |= rest.ptr[0] == 'i';
    if (rest.ptr[0] == end)
        reader->rest = str_skip(rest, 1);
    return rest.ptr[0] == end;
}

static bool read_atom(PatternReader *reader, PatternTerm *term) {
    static const char *const anchors[] = {"^", "$", "\\A", "\\z", "\\b", "\\B"};
    for (size_t i = 0; i < COUNT_OF(anchors); i++)
        if (take(reader, anchors[i]))
            return true;
    if (take_flags(reader, ':') || take(reader, "("))
        return read_branches(reader, term) && take(reader, ")");
    Str start = reader->rest;
    uint64_t literal = (unsigned char)start.ptr[0];
    if (char_is_alpha((int)literal) || char_is_digit((int)literal)) {
        reader->rest = str_skip(start, 1);
    } else if (!take(reader, "\\x{") ||
               !number_parse_uint(take_through(reader, '}'), 16, &literal)) {
        skip_class(reader);
        return find_members(reader, str_slice(start, 0, start.len - reader->rest.len),
                            &term->characters);
    }
    return VEC_PUSH(reader->eval->arena, &term->characters, (uint32_t)literal);
}

static bool read_repetition(PatternReader *reader, uint64_t *least, uint64_t *most) {
    Str low, high = STR("");
    if (take(reader, "*"))
        low = STR("0");
    else if (take(reader, "+"))
        low = STR("1");
    else if (take(reader, "?"))
        low = STR("0"), high = STR("1");
    else if (!take(reader, "{"))
        return false;
    else if (!str_cut(take_through(reader, '}'), ',', &low, &high))
        high = low;
    take(reader, "?");
    if (!number_parse_uint(low, 10, least))
        return false;
    if (!number_parse_uint(high, 10, most)) {
        *least += OPEN_REPEATS;
        *most = *least + OPEN_REPEATS;
    }
    return true;
}

// A repetition can itself be repeated, as in a{2}(?i){3}. Not every count between the two products
// would then match, so the least is taken.
static void repeat(PatternTerm *term, uint64_t least, uint64_t most) {
    if (term->least != 1 || term->most != 1)
        least = most = size_min(least * term->least, CEL_COST_LIMIT);
    term->least = (uint32_t)least;
    term->most = (uint32_t)most;
}

static bool read_sequence(PatternReader *reader, Sequence *out) {
    while (reader->rest.len > 0 && reader->rest.ptr[0] != '|' && reader->rest.ptr[0] != ')') {
        uint64_t least, most;
        PatternTerm term = {.least = 1, .most = 1};
        if (take(reader, "\\Q\\E") || take_flags(reader, ')'))
            continue;
        if (out->len > 0 && read_repetition(reader, &least, &most)) {
            repeat(&out->items[out->len - 1], least, most);
        } else if (!cel_charge(reader->eval, 1) || !read_atom(reader, &term) ||
                   !VEC_PUSH(reader->eval->arena, out, term)) {
            return false;
        }
    }
    return true;
}

// regex_translate has limited the depth of the groups.
static bool read_branches(PatternReader *reader, PatternTerm *group) {
    do {
        Sequence branch = {0};
        if (!read_sequence(reader, &branch) ||
            !VEC_PUSH(reader->eval->arena, &group->branches, branch))
            return false;
    } while (take(reader, "|"));
    return true;
}

// Every term and every repeat is charged for, which bounds both the work and the result.
static bool generate(CelEval *eval, CelRandom *random, const PatternTerm *term, Buf *out) {
    uint32_t count = term->least + cel_random_below(random, term->most - term->least + 1);
    if (!cel_charge(eval, 1 + (uint64_t)count))
        return false;
    for (; count > 0 && term->characters.len > 0; count--)
        utf8_add(out,
                 term->characters.items[cel_random_below(random, (uint32_t)term->characters.len)]);
    for (; count > 0 && term->branches.len > 0; count--) {
        const Sequence *branch =
            &term->branches.items[cel_random_below(random, (uint32_t)term->branches.len)];
        for (size_t i = 0; i < branch->len; i++)
            if (!generate(eval, random, &branch->items[i], out))
                return false;
    }
    return true;
}

static Value random_string(CelEval *eval, const Value *args) {
    if (!eval->host || !eval->host->nonce)
        return cel_error_from(STR("random values are not available here"));
    RegexSyntax syntax;
    Str pattern = value_exists(args[0]) ? value_str(args[0]) : STR(DEFAULT_PATTERN);
    if (!regex_translate(eval->arena, pattern, &syntax))
        return cel_error_from(syntax.error);
    PatternTerm whole = {.least = 1, .most = 1};
    CelRandom random = cel_random_make(eval->host->nonce(eval->host->self, eval->arena));
    Buf out = buf_in(eval->arena);
    if (read_branches(&(PatternReader){eval, syntax.pattern}, &whole) &&
        generate(eval, &random, &whole, &out))
        return value_string(buf_str(&out));
    if (eval->stop || eval->arena->exhausted)
        return cel_stop(eval, eval->stop ? eval->stop : CEL_OUT_OF_MEMORY);
    return cel_error_from(
        STR("random() found no character up to U+FFFF for a class in its pattern"));
}

// clang-format off
#define RANDOM(name, ...) \
    {name, CEL_GLOBAL, {NULL}, CEL_STRING, random_string, __VA_ARGS__}, \
    {name, CEL_GLOBAL, {CEL_STRING}, CEL_STRING, random_string, cel_cost_parse}

static const CelOverload overloads[] = {
    RANDOM("random",
     .doc = "An unpredictable string that the regular expression matches, by default "
            "`" DEFAULT_PATTERN "`. A class gives printable ASCII if it has any. `*`, `+` and "
            "`{n,}` repeat 16 to 32 times more than they must, and anchors are ignored.",
     .example = "random('web-[a-f]{4}').matches('^web-[a-f]{4}$')"),
    RANDOM("random.random", .doc = NULL),
};
// clang-format on

const CelLibrary cel_kyverno_random_library = {
    .title = "Random strings",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
    .not_in_kubernetes = true,
};
