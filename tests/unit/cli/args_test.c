#include "cli/args.h"
#include "support/test.h"

static const Flag flags[] = {
    {"policy", 'p', "PATH", "", .repeats = true},
    {"port", 0, "N", ""},
    {"yes", 'y', NULL, ""},
    {NULL},
};
static const FlagGroup groups[] = {{"Flags", flags}, {NULL}};

// The words of `line` are separated by spaces.
static bool parse(const char *operands, const char *line, Args *args, Diag *diag) {
    VEC(char *) words = {0};
    Str rest = str_from(line);
    for (Str word; str_next_part(&rest, ' ', &word);)
        assert_true(VEC_PUSH(test_arena(), &words, (char *)str_copy(test_arena(), word).ptr));
    *args = (Args){.arena = test_arena()};
    Command command = {.name = "try", .operands = operands, .groups = groups};
    return args_parse(&command, words.items, words.len, args, diag);
}

static Str outcome(const char *operands, const char *line) {
    Args args;
    Diag diag = {0};
    Buf text = buf_in(test_arena());
    if (!parse(operands, line, &args, &diag)) {
        diag_render_brief(&text, &diag);
        return buf_str(&text);
    }
    for (size_t i = 0; i < args.flags.len; i++)
        buf_printf(&text, "%s=%s;", args.flags.items[i].name.ptr, args.flags.items[i].value.ptr);
    for (size_t i = 0; i < args.operands.len; i++)
        buf_printf(&text, "<%s>", args.operands.items[i].ptr);
    return buf_str(&text);
}

static void reads_flags_as_kubectl_does(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"--policy a --policy=b=c", "policy=a;policy=b=c;"},
        {"-p a -pb -p=c", "policy=a;policy=b;policy=c;"},
        {"--policy= x", "policy=;<x>"},
        {"a --yes b -p -", "yes=true;policy=-;<a><b>"},
        {"--port -1", "port=-1;"},
        {"--port 1 --port=1", "port=1;port=1;"},
        {"--yes=true", "yes=true;"},
        {"-y --port 1 --yes=False", "port=1;"},
        {"- -1 -- --yes --", "<-><-1><--yes><-->"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_text(cases[i][0], outcome("[FILE...]", cases[i][0]), cases[i][1]);
}

static void names_each_mistake(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {NULL, "--polcy=a", "'usher try' has no flag '--polcy' (did you mean '--policy'?)"},
        {NULL, "-policy a", "has no flag '-policy' (did you mean '--policy'?)"},
        {NULL, "-port=1", "has no flag '-port' (did you mean '--port'?)"},
        {NULL, "-f a", "has no flag '-f' ('usher try --help' lists its flags)"},
        {NULL, "--policy", "--policy needs a value: --policy PATH"},
        {NULL, "--policy --yes", "--policy needs a value"},
        {NULL, "--port 1 --port 2", "--port takes one value, but got '1' and '2'"},
        {NULL, "--yes=maybe", "--yes must be true or false, not 'maybe'"},
        {NULL, "a", "unexpected argument 'a'"},
        {"NAME", "", "'usher try' needs NAME"},
        {"FILE...", "--yes", "'usher try' needs FILE..."},
        {"[NAME]", "a b", "unexpected argument 'b' (write 'usher try [FLAGS] [NAME]')"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_contains(cases[i][1], outcome(cases[i][0], cases[i][1]), cases[i][2]);
}

static void reads_numbers_sizes_and_durations(void **state) {
    (void)state;
    // -1 is a refusal.
    static const struct {
        const char *line;
        int64_t number, size, millis;
    } cases[] = {
        {"", 7, 7, 7},
        {"--port 0", -1, 0, 0},
        {"--port 65535", 65535, 65535, -1},
        {"--port 65536", -1, 65536, -1},
        {"--port 32Mi", -1, 32 << 20, -1},
        {"--port 2M", -1, 2000000, -1},
        {"--port 2m", -1, -1, 120000},
        {"--port 500ms", -1, -1, 500},
        {"--port 1.5s", -1, -1, -1},
        {"--port 99999999999Gi", -1, -1, -1},
        {"--port=", -1, -1, -1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Args args;
        Diag diag = {0};
        int64_t number = 7;
        size_t size = 7;
        uint64_t millis = 7;
        assert_true(parse(NULL, cases[i].line, &args, &diag));
        Value want = value_int(cases[i].number);
        bool read = args_int(&args, "port", 1, 65535, &number, &diag);
        expect_value(cases[i].line, value_int(read ? number : -1), want);
        read = args_size(&args, "port", &size, &diag);
        expect_value(cases[i].line, value_int(read ? (int64_t)size : -1), value_int(cases[i].size));
        read = args_millis(&args, "port", &millis, &diag);
        expect_value(cases[i].line, value_int(read ? (int64_t)millis : -1),
                     value_int(cases[i].millis));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_flags_as_kubectl_does),
        cmocka_unit_test(names_each_mistake),
        cmocka_unit_test(reads_numbers_sizes_and_durations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
