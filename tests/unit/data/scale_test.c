// Wide and deep trees. The wide ones are so wide that quadratic work would outlast ctest's timeout.
#include "data/build.h"
#include "data/diff.h"
#include "data/json.h"
#include "data/patch.h"
#include "data/rope.h"
#include "data/yaml.h"
#include "support/test.h"

#define WIDE 300000

static Value key_of(size_t number) {
    Buf text = buf_in(test_arena());
    buf_add_char(&text, 'k');
    buf_add_uint(&text, number);
    return value_string(buf_str(&text));
}

static Value numbers(size_t count) {
    Value *items = ARENA_RAW(test_arena(), Value, count);
    for (size_t i = 0; i < count; i++)
        items[i] = value_int((int64_t)i);
    return value_list(items, count);
}

// The items of `list`, `times` over.
static Value repeated(Value list, size_t times) {
    ListBuilder all = {.arena = test_arena()};
    for (size_t i = 0; i < times * list.len; i++)
        list_add(&all, list.items[i % list.len]);
    return list_finish(&all);
}

static Value patched(Value document, Value patch) {
    Value result = NO_VALUE;
    Diag diag = {0};
    if (patch_apply(test_arena(), document, patch, &result, &diag) != PATCH_APPLIED)
        fail_msg("%s", diag.message);
    return result;
}

static void a_rope_does_what_an_array_does(void **state) {
    (void)state;
    int64_t array[400];
    size_t len = 100;
    for (size_t i = 0; i < len; i++)
        array[i] = (int64_t)i;
    Rope rope = rope_from(test_arena(), numbers(len));
    for (uint64_t step = 1, random = 1; step < 3000; step++) {
        random = random * 6364136223846793005u + 1442695040888963407u;
        size_t at = (random >> 40) % (len + 1), removed = at < len && (random >> 35 & 1);
        size_t added = len < COUNT_OF(array) && (random >> 36 & 1);
        memmove(array + at + added, array + at + removed, (len - at - removed) * sizeof *array);
        if (added)
            array[at] = -(int64_t)step;
        len += added - removed;
        rope_splice(&rope, at, removed, added ? value_int(-(int64_t)step) : NO_VALUE);
        assert_int_equal(rope_len(&rope), len);
        assert_true(at < len ? rope_at(&rope, at).integer == array[at]
                             : !value_exists(rope_at(&rope, at)));
    }
    const Value *items = rope_flatten(&rope);
    for (size_t i = 0; i < len; i++)
        assert_int_equal(items[i].integer, array[i]);
}

static void a_wide_map_is_compared_and_patched(void **state) {
    (void)state;
    MapBuilder forward = {.arena = test_arena()}, backward = {.arena = test_arena()};
    for (size_t i = 0; i < WIDE; i++)
        map_put(&forward, key_of(i), value_int((int64_t)i));
    Value before = map_finish(&forward);
    for (size_t i = WIDE; i > 0; i--)
        map_put(&backward, key_of(i - 1), before.members[i - 1].value);
    assert_true(value_equal(before, map_finish(&backward)));

    for (size_t i = 0; i < WIDE; i += 2)
        map_put(&backward, before.members[i].key, i % 4 ? NO_VALUE : value_null());
    Value after = map_finish(&backward), patch = diff_patch(test_arena(), before, after);
    assert_int_equal(patch.len, WIDE / 2);
    assert_true(value_equal(patched(before, patch), after));
}

// In an array, each of these would move 64 MB.
static void a_long_list_is_patched_at_both_ends(void **state) {
    (void)state;
    size_t len = 4000000, times = 100000;
    Value list = numbers(len), rotate = test_yaml("[{op: move, from: /0, path: /-}]");
    Value result = patched(list, repeated(rotate, times));
    assert_int_equal(result.len, len);
    assert_int_equal(result.items[0].integer, times);
    assert_int_equal(result.items[len - 1].integer, times - 1);
    Value shorter = value_list(list.items + 1, WIDE);
    expect_json("one removal", diff_patch(test_arena(), value_list(list.items, WIDE + 1), shorter),
                "[{\"op\": \"remove\", \"path\": \"/0\"}]");
}

static void a_patch_cannot_walk_a_list_again_and_again(void **state) {
    (void)state;
    Value document = MAP_OF(test_arena(), FIELD("a", numbers(WIDE)), FIELD("b", value_empty_map()));
    Value trip = test_yaml("[{op: move, from: /a, path: /b/a}, {op: move, from: /b/a, path: /a}]");
    assert_true(value_equal(patched(document, repeated(trip, 10)), document));
    Diag diag = {0};
    assert_int_equal(patch_apply(test_arena(), document, repeated(trip, WIDE), &(Value){0}, &diag),
                     PATCH_FAILED);
    expect_text("why", str_from(diag.message), "the patch moves too many values");
}

static void each_key_of_a_wide_file_has_its_place(void **state) {
    (void)state;
    // With "k0" twice, of which the last counts. The first text is read as JSON, the second as
    // YAML.
    for (size_t is_yaml = 0; is_yaml < 2; is_yaml++) {
        size_t count = is_yaml ? 100 : WIDE;
        Buf text = buf_in(test_arena());
        buf_add_cstr(&text, is_yaml ? "#\n{\"k0\": -1" : "{\"k0\": -1");
        for (size_t i = 0; i < count; i++)
            buf_printf(&text, ",\"k%zu\": %zu", i, i);
        buf_add_char(&text, '}');
        Node map = test_documents(buf_cstr(&text)).items[0];
        for (size_t i = 0; i < count; i++)
            assert_ptr_equal(node_get(map, value_str(map.value.members[i].key)).place,
                             &map.place->children[i + 1]);
        assert_null(node_field(map, "absent").place);
    }
}

static Str yaml_of_depth(size_t depth, Value *tree) {
    Buf long_key = buf_in(test_arena()), text = buf_in(test_arena());
    buf_add_repeat(&long_key, '\x7f', 2000);
    *tree = value_with(test_arena(), test_yaml("{a: [1.5, 'no', \"x\\ny, ]\", {}, [], null]}"),
                       buf_str(&long_key), value_bool(true));
    for (size_t i = 0; i < depth; i++)
        *tree = i % 3 ? MAP_OF(test_arena(), FIELD("k", *tree), FIELD("z", value_int(1)))
                      : LIST_OF(test_arena(), *tree);
    yaml_write(&text, *tree);
    buf_cstr(&text);
    return buf_str(&text);
}

static void deep_yaml_grows_in_step_and_reads_back(void **state) {
    (void)state;
    Value tree;
    for (size_t depth = 145; depth < 160; depth++) {
        Str text = yaml_of_depth(depth, &tree);
        expect_value("read back", test_yaml(text.ptr), tree);
    }
    assert_true(yaml_of_depth(2000, &tree).len < 2 * yaml_of_depth(1000, &tree).len);
}

static bool reads_aliases_of(size_t bytes, size_t times) {
    Buf text = buf_in(test_arena());
    buf_add_cstr(&text, "- &a ");
    buf_add_repeat(&text, 'x', bytes);
    for (size_t i = 0; i < times; i++)
        buf_add_cstr(&text, "\n- *a");
    Source source = {.name = STR("test.yaml"), .text = buf_str(&text)};
    return yaml_parse(test_arena(), (Span){&source, 0, text.len}, &(Node){0}, &(Diag){0});
}

static void aliases_may_stand_for_64_mib(void **state) {
    (void)state;
    assert_true(reads_aliases_of(256 * KIB, 256));
    assert_false(reads_aliases_of(256 * KIB, 257));
}

// Mostly in block style, for which libyaml is quick.
static bool reads_yaml_of(size_t depth, size_t items) {
    Buf text = buf_in(test_arena());
    for (size_t i = 1; i < depth; i++)
        buf_add_cstr(&text, "- ");
    for (size_t i = 0; i < items; i++)
        buf_add_cstr(&text, i == 0 ? "[0" : ",0");
    buf_add_char(&text, ']');
    Source source = {.name = STR("test.yaml"), .text = buf_str(&text)};
    return yaml_parse(test_arena(), (Span){&source, 0, text.len}, &(Node){0}, &(Diag){0});
}

static void yaml_may_be_deep_or_wide_but_not_both(void **state) {
    (void)state;
    assert_true(reads_yaml_of(2100, 98000));
    assert_false(reads_yaml_of(2100, 100000));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rope_does_what_an_array_does),
        cmocka_unit_test(a_wide_map_is_compared_and_patched),
        cmocka_unit_test(a_long_list_is_patched_at_both_ends),
        cmocka_unit_test(a_patch_cannot_walk_a_list_again_and_again),
        cmocka_unit_test(each_key_of_a_wide_file_has_its_place),
        cmocka_unit_test(deep_yaml_grows_in_step_and_reads_back),
        cmocka_unit_test(aliases_may_stand_for_64_mib),
        cmocka_unit_test(yaml_may_be_deep_or_wide_but_not_both),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
