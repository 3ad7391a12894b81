// host/file_watch.h: notices that files have changed, by looking at them now and then.
//
// Looking follows links, so it sees Kubernetes swap a volume's `..data`, and it works on every file
// system. A change counts once two looks in a row agree, so a file is not read while half written.
#pragma once

#include "base/str.h"

#define FILE_WATCH_MILLIS 500
#define FILE_WATCH_SETTLE_MILLIS 100
// Files that never stop changing are read after this many looks all the same.
#define FILE_WATCH_MAX_UNSETTLED 20

typedef struct {
    StrVec paths; // files, and folders of manifests
    uint64_t marked, seen;
    unsigned unsettled;
} FileWatch;

typedef enum {
    FILES_SAME,
    FILES_CHANGING, // look again after FILE_WATCH_SETTLE_MILLIS
    FILES_CHANGED,
} FileChange;

// Takes the files as they are now for the known ones. Call it just before reading them.
void file_watch_mark(FileWatch *watch);
FileChange file_watch_poll(FileWatch *watch);

// A path that cannot be read twice, such as "-" or a pipe; or empty.
Str file_watch_find_stream(const FileWatch *watch);
