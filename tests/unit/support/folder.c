#include "support/folder.h"

#include "host/files.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int enter_new_folder(void **state) {
    char *folder = (char *)str_copy(test_arena(), STR("/tmp/usher-files-XXXXXX")).ptr;
    *state = folder;
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

int remove_folder(void **state) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread
    return nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void put_file(const char *path, Str contents) {
    Diag diag = {0};
    Str name = str_from(path);
    assert_true(file_make_folder(str_slice(name, 0, str_find_last_char(name, '/')), 0700, &diag));
    assert_true(file_replace(name, contents, 0600, &diag));
}
