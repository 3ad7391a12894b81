#include "support/test.h"

#include "data/build.h"
#include "data/json.h"
#include "kube/store.h"

#include <stdatomic.h>
#include <stdlib.h>

static Value object(Arena *arena, Str namespace_name, Str name, int64_t version) {
    Value metadata = MAP_OF(arena, FIELD("namespace", value_string(namespace_name)),
                            FIELD("name", value_string(name)));
    return MAP_OF(arena, FIELD("metadata", metadata), FIELD("version", value_int(version)));
}

static void put(KubeStore *store, const char *namespace_name, const char *name, int64_t version) {
    Arena arena = arena_make(MIB);
    assert_true(
        kube_store_put(store, object(&arena, str_from(namespace_name), str_from(name), version)));
    arena_free(&arena);
}

static Str versions(const KubeStore *store, const char *namespace_name) {
    Value list = kube_store_list(store, test_arena(), str_from(namespace_name));
    Buf text = buf_in(test_arena());
    for (size_t i = 0; i < value_item_count(list); i++)
        buf_add_int(&text, value_field(list.items[i], "version").integer);
    return buf_str(&text);
}

static void objects_are_ordered_by_namespace_and_name(void **state) {
    (void)state;
    KubeStore *store = kube_store_new(NULL);
    put(store, "ab", "a", 4);
    put(store, "a", "c", 3);
    put(store, "a", "b", 9);
    put(store, "", "z", 1);
    size_t bytes = kube_store_bytes(store);
    put(store, "a", "b", 2);
    assert_int_equal(kube_store_bytes(store), bytes);
    expect_text("all", versions(store, ""), "1234");
    expect_text("one namespace", versions(store, "a"), "23");
    expect_text("none", versions(store, "aa"), "");
    kube_store_remove(store, STR("a"), STR("a"));
    kube_store_remove(store, STR("a"), STR("b"));
    assert_false(value_exists(kube_store_get(store, STR("a"), STR("b"))));
    assert_int_equal(kube_store_count(store), 3);
    kube_store_free(store);
}

static void a_stored_object_shares_nothing_with_the_original(void **state) {
    (void)state;
    Arena arena = arena_make(MIB);
    Value want = test_json("{\"metadata\": {\"name\": \"\"}, \"list\": [[], {}, null, 1.50]}");
    for (int i = 0; i < 40; i++)
        want = value_with(test_arena(), want, str_format(test_arena(), "key%d", i), value_int(i));
    KubeStore *store = kube_store_new(NULL);
    assert_true(kube_store_put(store, value_copy(&arena, want)));
    arena_free(&arena);
    Value got = kube_store_get(store, STR(""), STR(""));
    expect_value("the copy", got, want);
    expect_text("its text", json_text(test_arena(), got), json_text(test_arena(), want).ptr);
    expect_json("its index", value_field(got, "key39"), "39");
    kube_store_free(store);
}

typedef struct {
    uv_loop_t loop;
    KubeRcu *rcu;
    KubeStore *store;
    atomic_size_t next_reader, faults, visits;
    atomic_bool stop;
} Shared;

static int share(void **state) {
    Shared *shared = *state = calloc(1, sizeof *shared);
    if (!shared || uv_loop_init(&shared->loop) != 0)
        return -1;
    shared->rcu = kube_rcu_open(&shared->loop, 2);
    shared->store = kube_store_new(shared->rcu);
    return 0;
}

static int stop_sharing(void **state) {
    Shared *shared = *state;
    kube_store_free(shared->store);
    kube_rcu_close(shared->rcu);
    uv_run(&shared->loop, UV_RUN_DEFAULT);
    int status = uv_loop_close(&shared->loop);
    free(shared);
    return status;
}

static void an_old_object_lasts_only_until_its_readers_leave(void **state) {
    Shared *shared = *state;
    put(shared->store, "", "a", 1);
    kube_rcu_read_lock(shared->rcu, 0);
    Value seen = kube_store_get(shared->store, STR(""), STR("a"));
    put(shared->store, "", "a", 2);
    assert_false(kube_rcu_collect(shared->rcu));
    expect_json("the old one", value_field(seen, "version"), "1");

    kube_rcu_read_lock(shared->rcu, 1);
    kube_rcu_read_unlock(shared->rcu, 0);
    assert_true(kube_rcu_collect(shared->rcu));
    kube_rcu_read_unlock(shared->rcu, 1);
}

#define NAMES 64

// The even names are only ever replaced, so a reader must always find them all, in order.
static bool sees_all_even_names(const KubeStore *store, Arena *arena) {
    Value list = kube_store_list(store, arena, STR("n"));
    size_t even = 0;
    Str last = STR("");
    for (size_t i = 0; i < value_item_count(list); i++) {
        Str name = value_text(list.items[i], "metadata.name");
        if (str_compare(last, name) >= 0)
            return false;
        last = name;
        even += name.ptr[1] % 2 == 0 && value_exists(kube_store_get(store, STR("n"), name));
    }
    return even == NAMES / 2;
}

static void read_until_stopped(void *data) {
    Shared *shared = data;
    size_t reader = shared->next_reader++;
    Arena arena = arena_make(MIB);
    while (!shared->stop) {
        kube_rcu_read_lock(shared->rcu, reader);
        shared->faults += !sees_all_even_names(shared->store, &arena);
        kube_rcu_read_unlock(shared->rcu, reader);
        shared->visits++;
        arena_reset(&arena);
    }
    arena_free(&arena);
}

static void change(Shared *shared, unsigned number, bool may_remove) {
    char name[] = {(char)('0' + number / 10), (char)('0' + number % 10), '\0'};
    if (number % 2 && may_remove)
        kube_store_remove(shared->store, STR("n"), str_from(name));
    else
        put(shared->store, "n", name, number);
}

static void readers_see_a_whole_store_while_it_changes(void **state) {
    Shared *shared = *state;
    uv_thread_t threads[2];
    for (unsigned i = 0; i < NAMES; i++)
        change(shared, i, false);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(uv_thread_create(&threads[i], read_until_stopped, shared), 0);
    for (unsigned i = 0; i < 20000 || shared->visits < 1000; i++) {
        change(shared, i * 37 % NAMES, i % 3 == 0);
        kube_rcu_collect(shared->rcu);
    }
    shared->stop = true;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        uv_thread_join(&threads[i]);
    assert_int_equal(shared->faults, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(objects_are_ordered_by_namespace_and_name),
        cmocka_unit_test(a_stored_object_shares_nothing_with_the_original),
        cmocka_unit_test_setup_teardown(an_old_object_lasts_only_until_its_readers_leave, share,
                                        stop_sharing),
        cmocka_unit_test_setup_teardown(readers_see_a_whole_store_while_it_changes, share,
                                        stop_sharing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
