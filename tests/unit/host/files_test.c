#include "host/files.h"
#include "support/test.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static int enter_new_folder(void **state) {
    char *folder = (char *)str_copy(test_arena(), STR("/tmp/usher-files-XXXXXX")).ptr;
    *state = folder;
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int remove_folder(void **state) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread
    return nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *path, Str contents) {
    Diag diag = {0};
    Str name = str_from(path);
    assert_true(file_make_folder(str_slice(name, 0, str_find_last_char(name, '/')), 0700, &diag));
    assert_true(file_replace(name, contents, 0600, &diag));
}

static Str listed(const char *path) {
    StrVec files = {0};
    Diag diag = {0};
    assert_true(file_list_manifests(test_arena(), str_from(path), &files, &diag));
    Buf text = buf_in(test_arena());
    for (size_t i = 0; i < files.len; i++)
        buf_printf(&text, "%s%s", i ? " " : "", files.items[i].ptr);
    return buf_str(&text);
}

static void replaces_and_reads_any_bytes(void **state) {
    (void)state;
    Buf large = buf_in(test_arena());
    buf_add_repeat(&large, '\0', 100000);
    const Str contents[] = {buf_str(&large), STR("a\0b"), STR("")};
    for (size_t i = 0; i < COUNT_OF(contents); i++) {
        put("a/b/key", contents[i]);
        Str read;
        Diag diag = {0};
        assert_true(file_read(test_arena(), STR("a/b/key"), &read, &diag));
        assert_true(str_eq(read, contents[i]));
    }
    struct stat status;
    assert_int_equal(stat("a/b/key", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
}

static void lists_a_mounted_config_map_once(void **state) {
    (void)state;
    put("mount/..2024/policy.yaml", STR(""));
    assert_int_equal(symlink("..2024", "mount/..data"), 0);
    assert_int_equal(symlink("..data/policy.yaml", "mount/policy.yaml"), 0);
    expect_text("mount", listed("mount/"), "mount/policy.yaml");
}

static void lists_manifests_by_name_despite_odd_entries(void **state) {
    (void)state;
    static const char *const names[] = {"d/z.json", "d/b/A.YML", "d/a.yaml", "d/notes",
                                        "d/x.yaml~"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        put(names[i], STR(""));
    assert_int_equal(symlink("..", "d/b/loop"), 0);
    assert_int_equal(symlink("nowhere", "d/gone.yaml"), 0);
    assert_int_equal(mkfifo("d/pipe.yaml", 0600), 0);
    expect_text("folder", listed("d"), "d/a.yaml d/b/A.YML d/gone.yaml d/z.json");
    expect_text("named file", listed("d/notes"), "d/notes");
}

static void failures_name_the_path_and_the_cause(void **state) {
    (void)state;
    put("d/file", STR("some text"));
    Diag diag = {0};
    Str text;
    assert_false(file_read(test_arena(), STR("d"), &text, &diag));
    assert_string_equal(diag.message, "cannot read d: is a directory");
    assert_false(file_replace(STR("none/file"), STR(""), 0600, &diag));
    assert_string_equal(diag.message, "cannot write none/file: no such file or directory");
    assert_false(file_make_folder(STR("d/file/below"), 0700, &diag));
    assert_string_equal(diag.message, "cannot make the folder d/file: not a directory");
    Arena tiny = arena_make(1);
    assert_false(file_read(&tiny, STR("d/file"), &text, &diag));
    assert_string_equal(diag.message, "cannot read d/file: cannot allocate memory");
    arena_free(&tiny);
}

#define IN_NEW_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_new_folder, remove_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_NEW_FOLDER(replaces_and_reads_any_bytes),
        IN_NEW_FOLDER(lists_a_mounted_config_map_once),
        IN_NEW_FOLDER(lists_manifests_by_name_despite_odd_entries),
        IN_NEW_FOLDER(failures_name_the_path_and_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
