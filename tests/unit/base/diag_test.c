#include "base/suggest.h"
#include "support/test.h"

static Str rendered(const Diag *diag) {
    Buf text = buf_in(test_arena());
    diag_render(&text, diag, "error");
    return buf_str(&text);
}

static void the_caret_stands_under_the_place(void **state) {
    (void)state;
    Source source = {STR("p.yaml"), STR("a: 1\né:\tx.startWith('a')\nb: 2\n")};
    Diag diag = {0};
    diag_set_fix(&diag, "did you mean 'startsWith'?");
    diag_set(&diag, (Span){&source, 11, 9}, "no such function");
    expect_text("error", rendered(&diag),
                "p.yaml:2:6: error: no such function\n"
                "  2 | é: x.startWith('a')\n"
                "    |      ^~~~~~~~~\n"
                "  fix: did you mean 'startsWith'?\n");
    Buf brief = buf_in(test_arena());
    diag_render_brief(&brief, &diag);
    expect_text("brief", buf_str(&brief),
                "p.yaml:2:6: no such function (did you mean 'startsWith'?)");
}

static void a_long_line_is_shown_only_around_the_place(void **state) {
    (void)state;
    Source source = {STR("p.json"), str_format(test_arena(), "%5000s!%5000s", "", "")};
    Diag diag = {0};
    diag_set(&diag, (Span){&source, 5000, 1}, "here");
    expect_contains("position", rendered(&diag), "p.json:1:5001:");
    expect_contains("excerpt", rendered(&diag), " ! ");
    assert_in_range(rendered(&diag).len, 200, 400);
}

static void an_index_changes_no_position(void **state) {
    (void)state;
    Buf text = buf_in(test_arena());
    for (size_t i = 0; i < 6000; i++)
        buf_add_cstr(&text, i == 1 || i == 4000 ? "\n" : "€");
    Source plain = {STR("f"), buf_str(&text)}, indexed = plain;
    assert_true(source_index(test_arena(), &indexed));
    for (size_t at = 0; at < text.len + 5000; at += 64) {
        SourcePosition wanted = span_position((Span){&plain, at});
        SourcePosition found = span_position((Span){&indexed, at});
        assert_int_equal(found.line, wanted.line);
        assert_int_equal(found.column, wanted.column);
    }
    assert_int_equal(span_position((Span){&indexed, text.len}).column, 2000);
}

static void control_characters_never_reach_the_terminal(void **state) {
    (void)state;
    Diag diag = {0};
    diag_set(&diag, NO_SPAN, "bad \x1b[2J name");
    expect_text("error", rendered(&diag), "usher: error: bad \\x1b[2J name\n");
}

static void a_message_may_quote_itself_and_is_cut_whole(void **state) {
    (void)state;
    Diag diag = {.message = "é"};
    for (int i = 0; i < 12; i++)
        diag_set(&diag, NO_SPAN, "%s%s", diag.message, diag.message);
    assert_true(str_has_suffix(str_from(diag.message), STR("éé...")));
}

static void only_near_names_are_suggested(void **state) {
    (void)state;
    static const char *const known[] = {"failurePolicy", "validations", "variables", "max"};
    static const char *const rows[][2] = {
        {"failurepolicy", "failurePolicy"},
        {"validation", "validations"},
        {"varaibles", "variables"},
        {"maximum", "max"},
        {"rules", ""},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Suggestion nearest = {.wrong = str_from(rows[i][0])};
        for (size_t k = 0; k < COUNT_OF(known); k++)
            suggest_offer(&nearest, str_from(known[k]));
        expect_text(rows[i][0], nearest.best, rows[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_caret_stands_under_the_place),
        cmocka_unit_test(a_long_line_is_shown_only_around_the_place),
        cmocka_unit_test(an_index_changes_no_position),
        cmocka_unit_test(control_characters_never_reach_the_terminal),
        cmocka_unit_test(a_message_may_quote_itself_and_is_cut_whole),
        cmocka_unit_test(only_near_names_are_suggested),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
