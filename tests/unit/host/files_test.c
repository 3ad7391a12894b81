#include "host/files.h"
#include "support/folder.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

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
        put_file("a/b/key", contents[i]);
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
    put_file("mount/..2024/policy.yaml", STR(""));
    assert_int_equal(symlink("..2024", "mount/..data"), 0);
    assert_int_equal(symlink("..data/policy.yaml", "mount/policy.yaml"), 0);
    expect_text("mount", listed("mount/"), "mount/policy.yaml");
}

static void lists_manifests_by_name_despite_odd_entries(void **state) {
    (void)state;
    static const char *const names[] = {"d/z.json", "d/b/A.YML", "d/a.yaml", "d/notes",
                                        "d/x.yaml~"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        put_file(names[i], STR(""));
    assert_int_equal(symlink("..", "d/b/loop"), 0);
    assert_int_equal(symlink("nowhere", "d/gone.yaml"), 0);
    assert_int_equal(mkfifo("d/pipe.yaml", 0600), 0);
    expect_text("folder", listed("d"), "d/a.yaml d/b/A.YML d/gone.yaml d/z.json");
    expect_text("named file", listed("d/notes"), "d/notes");
}

static void failures_name_the_path_and_the_cause(void **state) {
    (void)state;
    put_file("d/file", STR("some text"));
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

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_NEW_FOLDER(replaces_and_reads_any_bytes),
        IN_NEW_FOLDER(lists_a_mounted_config_map_once),
        IN_NEW_FOLDER(lists_manifests_by_name_despite_odd_entries),
        IN_NEW_FOLDER(failures_name_the_path_and_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
