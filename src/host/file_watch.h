// host/file_watch.h: detects changes to files by polling their metadata.
//
// Polling follows symbolic links, so it sees Kubernetes swap a volume's `..data`, and it works on
// every file system. A change is reported only once two consecutive polls agree, so that a
// half-written file is not read.
#pragma once

#include "base/str.h"

#define FILE_WATCH_MILLIS 500
#define FILE_WATCH_SETTLE_MILLIS 100
// Files that keep changing are reported as changed anyway after this many polls.
#define FILE_WATCH_MAX_UNSETTLED 20

typedef struct {
    StrVec paths; // files, and folders of manifests
    // Hashes of the files' metadata at the last file_watch_mark, and at the last poll.
    uint64_t marked, seen;
    unsigned unsettled;
} FileWatch;

typedef enum {
    FILES_SAME,
    FILES_CHANGING, // poll again after FILE_WATCH_SETTLE_MILLIS
    FILES_CHANGED,
} FileChange;

// Records the files' current state as the baseline for file_watch_poll. Call it just before reading
// the files.
void file_watch_mark(FileWatch *watch);
FileChange file_watch_poll(FileWatch *watch);

// The first path that cannot be read twice, such as "-" or a pipe. Empty if there is none.
Str file_watch_find_stream(const FileWatch *watch);
