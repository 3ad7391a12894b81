// The functions of host/files.h that touch no file, and that the fuzz targets may therefore link.
#include "host/files.h"

Str file_folder_of(Str path) {
    size_t slash = str_find_last_char(path, '/');
    return str_slice(path, 0, slash == STR_NPOS ? 0 : slash + 1);
}

Str file_name_of(Str path) {
    return str_skip(path, file_folder_of(path).len);
}

Str file_display_name(Str path) {
    return str_is(path, "-") ? STR("<stdin>") : path;
}
