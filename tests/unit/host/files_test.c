#include "host/files.h"
#include "support/folder.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static Str listed(const char *path) {
    StrVec files = {0};
    Diag diag = {0};
    assert_true(file_list_manifests(test_arena(), str_from(path), &files, NULL, &diag));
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
    assert_int_equal(symlink("self", "d/self"), 0);
    assert_int_equal(symlink("nowhere", "d/gone.yaml"), 0);
    assert_int_equal(mkfifo("d/pipe.yaml", 0600), 0);
    expect_text("folder", listed("d"), "d/a.yaml d/b/A.YML d/gone.yaml d/z.json");
    expect_text("named file", listed("d/notes"), "d/notes");
}

static void link_folder(int from, const char *name, int to) {
    Str folder = str_format(test_arena(), "f%d", from);
    Diag diag = {0};
    assert_true(file_make_folder(folder, 0700, &diag));
    assert_int_equal(symlink(str_format(test_arena(), "../f%d", to).ptr,
                             str_format(test_arena(), "%s/%s", folder.ptr, name).ptr),
                     0);
}

static void expect_refusal(const char *path, const char *cause) {
    StrVec files = {0};
    Diag diag = {0};
    assert_false(file_list_manifests(test_arena(), str_from(path), &files, NULL, &diag));
    assert_int_equal(files.len, 0);
    if (!strstr(diag.message, cause))
        fail_msg("%s", diag.message);
}

static void lists_a_folder_once_for_each_path_up_to_a_limit(void **state) {
    (void)state;
    put_file("f1/p.yaml", STR(""));
    link_folder(0, "a", 1);
    link_folder(0, "b", 1);
    expect_text("twice", listed("f0"), "f0/a/p.yaml f0/b/p.yaml");
    for (int i = 2; i < 1000; i++)
        link_folder(0, str_format(test_arena(), "%d", i).ptr, 1);
    listed("f0");
    link_folder(0, "c", 1);
    expect_refusal("f0", "/f1 by more than 1000 paths");
}

static void refuses_links_that_repeat_a_large_folder(void **state) {
    (void)state;
    for (int i = 0; i < 502; i++) {
        link_folder(0, str_format(test_arena(), "%d", i).ptr, 1);
        link_folder(1, str_format(test_arena(), "%d", i).ptr, 0);
    }
    expect_refusal("f0", "repeat more than 250000 files and folders");
}

static void refuses_folders_that_all_link_to_each_other(void **state) {
    (void)state;
    for (int i = 0; i < 15 * 15; i++)
        link_folder(i / 15, str_format(test_arena(), "%d", i).ptr, i % 15);
    expect_refusal("f0", "by more than 1000 paths");
}

static void reports_a_folder_behind_more_links_than_the_kernel_follows(void **state) {
    (void)state;
    put_file("f50/p.yaml", STR(""));
    for (int i = 0; i < 50; i++)
        link_folder(i, "n", i + 1);
    expect_refusal("f0", "/n/n: too many levels of symbolic links");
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
        IN_NEW_FOLDER(lists_a_folder_once_for_each_path_up_to_a_limit),
        IN_NEW_FOLDER(refuses_links_that_repeat_a_large_folder),
        IN_NEW_FOLDER(refuses_folders_that_all_link_to_each_other),
        IN_NEW_FOLDER(reports_a_folder_behind_more_links_than_the_kernel_follows),
        IN_NEW_FOLDER(failures_name_the_path_and_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
