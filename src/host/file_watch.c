#include "host/file_watch.h"

#include "base/hash.h"
#include "host/files.h"

#define LISTING_LIMIT (256 * MIB)

static uint64_t hash_file_metadata(Str path) {
    struct stat status;
    if (!file_stat(path, &status))
        return hash_str(path);
    const int64_t metadata[] = {(int64_t)status.st_dev, (int64_t)status.st_ino,
                                status.st_size,         status.st_mtim.tv_sec,
                                status.st_mtim.tv_nsec, status.st_ctim.tv_sec,
                                status.st_ctim.tv_nsec};
    return hash_combine(hash_str(path), hash_str((Str){(const char *)metadata, sizeof metadata}));
}

static uint64_t hash_metadata(const StrVec *paths) {
    Arena arena = arena_make(LISTING_LIMIT);
    StrVec files = {0};
    uint64_t sum = 0;
    for (size_t i = 0; i < paths->len; i++) {
        Diag diag = {0};
        if (!file_list_manifests(&arena, paths->items[i], &files, NULL, &diag))
            sum = hash_combine(sum, hash_str(str_from(diag.message)));
    }
    for (size_t i = 0; i < files.len; i++)
        sum = hash_combine(sum, hash_file_metadata(files.items[i]));
    arena_free(&arena);
    return sum;
}

void file_watch_mark(FileWatch *watch) {
    watch->marked = watch->seen = hash_metadata(&watch->paths);
    watch->unsettled = 0;
}

FileChange file_watch_poll(FileWatch *watch) {
    uint64_t before = watch->seen;
    watch->seen = hash_metadata(&watch->paths);
    if (watch->seen == watch->marked)
        return FILES_SAME;
    if (watch->seen != before && ++watch->unsettled < FILE_WATCH_MAX_UNSETTLED)
        return FILES_CHANGING;
    return FILES_CHANGED;
}

Str file_watch_find_stream(const FileWatch *watch) {
    for (size_t i = 0; i < watch->paths.len; i++) {
        Str path = watch->paths.items[i];
        struct stat status;
        if (str_is(path, "-") ||
            (file_stat(path, &status) && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
            return path;
    }
    return STR("");
}
