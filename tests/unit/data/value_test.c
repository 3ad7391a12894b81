#include "data/build.h"
#include "data/json.h"
#include "data/multimap.h"
#include "support/test.h"

static Value numbered_key(size_t number) {
    return value_string(str_format(test_arena(), "key%zu", number));
}

// On both sides of the size at which a map gets an index.
static void maps_of_every_size_find_their_keys(void **state) {
    (void)state;
    for (size_t size = 0; size < 70; size++) {
        MapBuilder builder = {.arena = test_arena()};
        for (size_t i = 0; i < 2 * size; i++)
            map_put(&builder, numbered_key(i), value_int(0));
        for (size_t i = 0; i < 2 * size; i++)
            map_put(&builder, numbered_key(i), i % 2 ? NO_VALUE : value_int((int64_t)i));
        Value map = value_copy(test_arena(), map_finish(&builder));
        assert_int_equal(value_member_count(map), size);
        for (size_t i = 0; i <= 2 * size; i++)
            expect_value("member", value_find(map, numbered_key(i)),
                         i % 2 || i == 2 * size ? NO_VALUE : value_int((int64_t)i));
    }
}

static void a_change_leaves_the_original_and_shares_the_rest(void **state) {
    (void)state;
    Value before = test_json("{\"a\": {\"b\": 1}, \"c\": [2]}");
    Value after = value_with_path(test_arena(), before, "a.d.e", value_int(3));
    expect_json("after", after, "{\"a\": {\"b\": 1, \"d\": {\"e\": 3}}, \"c\": [2]}");
    expect_json("before", before, "{\"a\": {\"b\": 1}, \"c\": [2]}");
    assert_true(value_same(value_field(before, "c"), value_field(after, "c")));
    expect_json("removed", value_with_path(test_arena(), before, "a.b", NO_VALUE),
                "{\"a\": {}, \"c\": [2]}");
    expect_value("nothing to remove", value_with_path(test_arena(), before, "x.y", NO_VALUE),
                 before);
}

static void equal_values_have_equal_hashes(void **state) {
    (void)state;
    static const struct {
        const char *a, *b;
        bool equal;
    } rows[] = {
        {"{\"a\": 1, \"b\": [2]}", "{\"b\": [2.0], \"a\": 1}", true},
        {"-0.0", "0", true},
        {"9007199254740993", "9007199254740992.0", false},
        {"[1, 2]", "[2, 1]", false},
        {"{\"a\": null}", "{\"b\": null}", false},
        {"true", "1", false},
        {"[]", "{}", false},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Value a = test_json(rows[i].a), b = test_json(rows[i].b);
        assert_int_equal(value_equal(a, b), rows[i].equal);
        assert_true(!rows[i].equal || value_hash(a) == value_hash(b));
    }
}

static void a_copy_outlives_its_original(void **state) {
    (void)state;
    const char *text = "{\"a\":[\"b\",1.50,{\"c\":null}]}";
    Arena arena = arena_make(MIB);
    Value original = NO_VALUE;
    assert_true(json_parse_text(&arena, str_copy(&arena, str_from(text)), &original, &(Diag){0}));
    Value copy = value_copy(test_arena(), original);
    arena_free(&arena);
    expect_text("copy", json_text(test_arena(), copy), text);
}

static void lists_of_strings_are_built_joined_and_searched(void **state) {
    (void)state;
    StrVec names = {(Str[]){STR(""), STR("b")}, 2, 2};
    expect_text("joined", str_join(test_arena(), &names, ", "), ", b");
    ListBuilder all = {.arena = test_arena()};
    list_add_all(&all, value_string_list(test_arena(), &names));
    list_add_all(&all, value_cstr("not a list"));
    expect_json("all", value_unless_empty(list_finish(&all)), "[\"\", \"b\"]");
    assert_false(value_exists(value_unless_empty(value_empty_map())));
    assert_true(str_is_one_of(STR("list"), "get list"));
    assert_false(str_is_one_of(STR("lis"), "get list"));

    Value items = test_json("[{\"a\": \"x\"}, {\"a\": \"y\", \"n\": 1}, {\"a\": \"y\"}]");
    assert_int_equal(value_int_or(value_field(value_item_where(items, "a", STR("y")), "n"), 7), 1);
    assert_int_equal(value_int_or(value_item_where(items, "a", STR("z")), 7), 7);
}

static void a_multimap_keeps_the_order_of_keys_and_items(void **state) {
    (void)state;
    MultiMap map = {.keys.arena = test_arena()};
    multimap_add(&map, STR("b"), value_int(1));
    multimap_add(&map, STR("a"), value_int(2));
    multimap_add(&map, STR("b"), value_int(3));
    expect_text("lists", json_text(test_arena(), multimap_finish(&map)), "{\"b\":[1,3],\"a\":[2]}");

    Arena full = arena_make(0);
    map = (MultiMap){.keys.arena = &full};
    multimap_add(&map, STR("a"), value_int(1));
    assert_false(value_exists(multimap_finish(&map)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(maps_of_every_size_find_their_keys),
        cmocka_unit_test(a_change_leaves_the_original_and_shares_the_rest),
        cmocka_unit_test(equal_values_have_equal_hashes),
        cmocka_unit_test(a_copy_outlives_its_original),
        cmocka_unit_test(a_multimap_keeps_the_order_of_keys_and_items),
        cmocka_unit_test(lists_of_strings_are_built_joined_and_searched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
