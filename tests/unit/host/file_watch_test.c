#include "host/file_watch.h"
#include "support/folder.h"

#include <stdio.h>

static FileWatch watch_folder(void) {
    static Str path = STR_INIT("d");
    FileWatch watch = {.paths = {&path, 1}};
    put_file("d/a.yaml", STR("a"));
    file_watch_mark(&watch);
    return watch;
}

static void expect_change(FileWatch *watch) {
    assert_int_equal(file_watch_poll(watch), FILES_CHANGING);
    assert_int_equal(file_watch_poll(watch), FILES_CHANGED);
    file_watch_mark(watch);
    assert_int_equal(file_watch_poll(watch), FILES_SAME);
}

static void a_change_counts_once_it_has_settled(void **state) {
    (void)state;
    FileWatch watch = watch_folder();
    put_file("d/.a.yaml.swp", STR("an editor's"));
    assert_int_equal(file_watch_poll(&watch), FILES_SAME);
    put_file("d/a.yaml", STR("b"));
    expect_change(&watch);
    put_file("d/below/c.json", STR("c"));
    expect_change(&watch);
    assert_int_equal(rename("d", "e"), 0);
    expect_change(&watch);
}

static void files_that_never_settle_are_read_anyway(void **state) {
    (void)state;
    FileWatch watch = watch_folder();
    for (int look = 1; look <= FILE_WATCH_MAX_UNSETTLED; look++) {
        put_file("d/a.yaml", str_format(test_arena(), "%*d", look + 1, look));
        assert_int_equal(file_watch_poll(&watch),
                         look < FILE_WATCH_MAX_UNSETTLED ? FILES_CHANGING : FILES_CHANGED);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_NEW_FOLDER(a_change_counts_once_it_has_settled),
        IN_NEW_FOLDER(files_that_never_settle_are_read_anyway),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
