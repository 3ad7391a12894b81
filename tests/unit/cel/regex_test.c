#include "support/cel.h"

#include "cel/lib/regex/syntax.h"

// The error for `count` openings followed by as many closings; empty if there is none.
static Str error_for(const char *opening, const char *closing, size_t count) {
    Buf pattern = buf_in(test_arena());
    for (size_t i = 0; i < 2 * count; i++)
        buf_add_cstr(&pattern, i < count ? opening : closing);
    RegexSyntax syntax;
    return regex_translate(test_arena(), buf_str(&pattern), &syntax) ? STR("") : syntax.error;
}

static void limits_patterns(void **state) {
    (void)state;
    expect_text("999 groups", error_for("(", ")", 999), "");
    expect_contains("1001 groups", error_for("(", ")", 1001), "expression nests too deeply");
    expect_text("512 classes", error_for("\\pL", "", 512), "");
    expect_contains("513 classes", error_for("\\pL", "", 513), "expression too large");
    expect_text("256 KiB", error_for("a", "", 256 * KIB), "");
    expect_contains("a byte more", error_for("a", "", 256 * KIB + 1), "expression too large");
    expect_contains("bad byte", error_for("a\xff", "", 1), "invalid UTF-8");
}

static void matches_as_go_does(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"['a\\n'.matches('a$'), 'a\\n'.matches('(?m)a$'), 'É'.matches('(?i)é')]",
         .want = "[false, true, true]"},
        {"'aéa'.matches(r'\\B')", .want = "false"},
        {"'ab'.find('a|ab') + 'ab'.find('c')", .want = "\"a\""},
        {"'baaéb'.findAll('a*')", .want = "[\"\", \"aa\", \"\", \"\"]"},
        {"'aB1\\t'.findAll(r'[\\P{LC}a]')", .want = "[\"a\", \"1\", \"\\t\"]"},
        {"'aaa'.findAll('^a')", .want = "[\"a\"]"},
        {"['aaa'.findAll('a', 2), 'a'.findAll('a', 0), 'a'.findAll('a', -1)]",
         .want = "[[\"a\", \"a\"], [], [\"a\"]]"},
        {"'xy'.find('(?<n>x)(?P<n>y)')", .want = "\"xy\""},
        {"'a{,2}.*'.find(r'a{,2}\\Q.*')", .want = "\"a{,2}.*\""},
        {"'A]-\\n'.find(r'\\101[]a][\\d-x]\\x{a}')", .want = "\"A]-\\n\""},
        {"'aα1 '.findAll(r'\\p{greek}|[\\p{Decimal_Number}]|\\P{^Zs}')",
         .want = "[\"α\", \"1\", \" \"]"},
        {"'a\\u0378'.findAll(r'\\p{Cn}').size()", .want = "1"},
    };
    EXPECT_CEL(cases);
}

static void words_errors_as_go_does(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"'a'.matches('a(?=b)')", .refused = "invalid matches argument"},
        {"matches('(', 'a')", .refused = "invalid matches argument"},
        {"'a'.find('a[b')", .refused = "error parsing regexp: missing closing ]: `[b`"},
        {"'a'.find('a)' + '')", .error = "Illegal regex: error parsing regexp: unexpected ): `a)`"},
        {"'a'.matches('a(b' + '')", .error = "error parsing regexp: missing closing ): `a(b`"},
        {"'a'.find('a+?*')", .refused = "invalid nested repetition operator: `+?*`"},
        {"'a'.find('a|*')", .refused = "missing argument to repetition operator: `*`"},
        {"'a'.find('(a{100}){11}')", .refused = "invalid repeat count: `{11}`"},
        {"'a'.find('[b-a]')", .refused = "invalid character class range: `b-a`"},
        {"'a'.find('[[:vowel:]]')", .refused = "invalid character class range: `[:vowel:]`"},
        {"'a'.find(r'\\p{Elvish}')", .refused = "invalid character class range: `\\p{Elvish}`"},
        {"'a'.find(r'\\C')", .refused = "invalid escape sequence: `\\C`"},
        {"'a'.find(r'(a)\\1')", .refused = "invalid escape sequence: `\\1`"},
        {"'a'.find('a\\\\')", .refused = "trailing backslash at end of expression: ``"},
        {"'a'.find('(?P<a-b>c)')", .refused = "invalid named capture: `(?P<a-b>`"},
        {"'a'.find('(?i-)')", .refused = "invalid or unsupported Perl syntax: `(?i-)`"},
        {"dyn(1).matches('a')", .error = "no such overload"},
        {"dyn(1).matches('a' + '')", .error = "no such overload: matches"},
        {"dyn(1).find('a' + '')", .error = "no such overload: find(int, string)"},
    };
    EXPECT_CEL(cases);
}

static void runs_computed_patterns(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"[1, 2].all(pass, lists.range(40).all(n, string(n).matches('^' + string(n) + '$')))",
         .want = "true"},
        {"'é'.matches(r'\\pL{1,100}' + '')", .want = "true"},
        {"'a'.matches(r'\\pL{1000}' + '')",
         .error = "error parsing regexp: expression too large: `\\pL{1000}`"},
        {"'0123456789'.matches('^[0-9]+$')", .want = "true", .cost = 4},
        {"matches('0123456789', '^[0-9]+$')", .want = "true", .cost = 1},
    };
    EXPECT_CEL(cases);
}

// Compiles `count` copies of `part` between two texts. Gives the error; empty if there is none.
static Str refusal(size_t memory, const char *before, const char *part, size_t count,
                   const char *after) {
    Buf text = buf_in(test_arena());
    buf_add_cstr(&text, before);
    for (size_t i = 0; i < count; i++)
        buf_add_cstr(&text, part);
    buf_add_cstr(&text, after);
    Arena arena = arena_make(memory);
    const CelProgram *program;
    Diag diag = {0};
    bool compiled = cel_compile(&arena, &(CelEnv){.libraries = cel_native_libraries},
                                &(Source){STR("test"), buf_str(&text)}, &program, &diag);
    Str error = arena.exhausted ? STR("no memory") : str_from(diag.message);
    arena_free(&arena);
    return compiled ? STR("") : str_copy(test_arena(), error);
}

static void counts_the_engines_memory(void **state) {
    (void)state;
    static const struct {
        const char *call;
        size_t fitting, too_many;
    } cases[] = {
        {"'a'.matches(r'\\pL{2}'),", 2, 40},
        {"'a'.matches(r'(\\pL\\pL\\pL\\pL){0}'),", 2, 50},
        {"'a'.matches(r'\\pL{100}'),", 0, 1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_text(cases[i].call, refusal(MIB, "[", cases[i].call, cases[i].fitting, "]"), "");
        expect_text(cases[i].call, refusal(MIB, "[", cases[i].call, cases[i].too_many, "]"),
                    "no memory");
    }
}

// Under {0} they add nothing to the program, so only their count can refuse them.
static void limits_repetitions(void **state) {
    (void)state;
    expect_text("at it", refusal(1024 * MIB, "'a'.matches('(", "a{1000}b", 1048, "){0}')"), "");
    expect_contains("over it", refusal(1024 * MIB, "'a'.matches('(", "a{1000}b", 1049, "){0}')"),
                    "expression too large");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matches_as_go_does),     cmocka_unit_test(words_errors_as_go_does),
        cmocka_unit_test(runs_computed_patterns), cmocka_unit_test(limits_patterns),
        cmocka_unit_test(limits_repetitions),     cmocka_unit_test(counts_the_engines_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
