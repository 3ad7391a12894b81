// support/folder.h: for tests that need files.
#pragma once

#include "support/test.h"

int enter_new_folder(void **state);
int remove_folder(void **state);

// Lists a test that runs in an empty working folder of its own.
#define IN_NEW_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_new_folder, remove_folder)

// Makes the folders too. `path` must have a slash.
void put_file(const char *path, Str contents);
