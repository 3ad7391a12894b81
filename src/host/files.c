#include "host/files.h"

#include "data/build.h"
#include "data/documents.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// Far above any real manifest, and below the 4 GiB that a Value can count.
#define FILE_SIZE_LIMIT (1024 * MIB)
// How much to ask for at a time when the size is not known, as with a pipe.
#define READ_STEP (16 * KIB)
// A folder is listed once for each path that leads to it, and links multiply those paths: 25
// folders that each have two links to the next give 16 million.
#define MAX_PATHS_TO_FOLDER 1000
#define MAX_REPEATED_ENTRIES 250000

typedef struct {
    char text[PATH_MAX];
} CPath;

// Sets errno on failure, as the call that would have taken the path does.
static bool c_path(Str path, const char *suffix, CPath *out) {
    if (str_find_char(path, '\0') != STR_NPOS) {
        errno = EINVAL;
        return false;
    }
    if (path.len + strlen(suffix) >= sizeof out->text) {
        errno = ENAMETOOLONG;
        return false;
    }
    snprintf(out->text, sizeof out->text, "%.*s%s", STR_ARG(path), suffix);
    return true;
}

bool file_stat(Str path, struct stat *out) {
    CPath name;
    return c_path(path, "", &name) && stat(name.text, out) == 0;
}

void file_describe_error(Diag *diag, const char *verb, Str path, int error) {
    char buffer[128];
    const char *cause = strerror_r(error, buffer, sizeof buffer);
    diag_set(diag, NO_SPAN, "cannot %s %.*s: %c%s", verb, STR_ARG(path.len ? path : STR("''")),
             char_lower(cause[0]), cause + 1);
}

static bool is_folder(Str path) {
    struct stat status;
    return !str_is(path, "-") && file_stat(path, &status) && S_ISDIR(status.st_mode);
}

// Gives 0 or an errno.
static int read_all(int fd, Buf *out) {
    struct stat status;
    bool sized = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
    // One spare byte lets the read that detects end of file, and the terminating NUL, fit without
    // growing the buffer.
    size_t wanted = sized ? (size_t)status.st_size + 1 : READ_STEP;
    for (;;) {
        if (out->len + wanted > FILE_SIZE_LIMIT)
            return EFBIG;
        char *buffer = buf_reserve(out, wanted);
        if (!buffer)
            return ENOMEM;
        ssize_t count = read(fd, buffer, wanted);
        if (count == 0)
            return 0;
        if (count < 0 && errno != EINTR)
            return errno;
        if (count > 0) {
            out->len += (size_t)count;
            wanted = (size_t)count < wanted ? wanted - (size_t)count : READ_STEP;
        }
    }
}

bool file_read(Arena *arena, Str path, Str *out, Diag *diag) {
    bool is_stdin = str_is(path, "-");
    CPath name;
    int fd = STDIN_FILENO;
    if (!is_stdin)
        fd = c_path(path, "", &name) ? open(name.text, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return file_fail(diag, "read", path, errno);
    Buf contents = buf_in(arena);
    int error = read_all(fd, &contents);
    if (!is_stdin)
        close(fd);
    if (error)
        return file_fail(diag, "read", file_display_name(path), error);
    *out = (Str){buf_cstr(&contents), contents.len};
    return !contents.failed || diag_no_memory(diag);
}

// Gives 0 or an errno.
static int write_all(int fd, Str contents, unsigned mode) {
    while (contents.len) {
        ssize_t count = write(fd, contents.ptr, contents.len);
        if (count < 0 && errno != EINTR)
            return errno;
        contents = str_skip(contents, count < 0 ? 0 : (size_t)count);
    }
    return fchmod(fd, mode) == 0 && fsync(fd) == 0 ? 0 : errno;
}

bool file_replace(Str path, Str contents, unsigned mode, Diag *diag) {
    CPath name, draft;
    if (!c_path(path, "", &name) || !c_path(path, ".XXXXXX", &draft))
        return file_fail(diag, "write", path, errno);
    int fd = mkostemp(draft.text, O_CLOEXEC);
    if (fd < 0)
        return file_fail(diag, "write", path, errno);
    int error = write_all(fd, contents, mode);
    if (close(fd) != 0 && !error)
        error = errno;
    if (!error && rename(draft.text, name.text) != 0)
        error = errno;
    if (error)
        unlink(draft.text);
    return !error || file_fail(diag, "write", path, error);
}

bool file_make_folder(Str path, unsigned mode, Diag *diag) {
    for (size_t end = size_min(1, path.len); end <= path.len; end++) {
        if (end < path.len && path.ptr[end] != '/')
            continue;
        Str part = str_slice(path, 0, end);
        CPath name;
        if (c_path(part, "", &name) && mkdir(name.text, mode) == 0)
            continue;
        int error = errno == EEXIST ? ENOTDIR : errno;
        if (!is_folder(part))
            return file_fail(diag, "make the folder", part, error);
    }
    return true;
}

static bool has_manifest_extension(Str path) {
    size_t dot = str_find_last_char(path, '.');
    Str extension = str_skip(path, dot);
    return str_eq_nocase(extension, STR(".yaml")) || str_eq_nocase(extension, STR(".yml")) ||
           str_eq_nocase(extension, STR(".json"));
}

// Appends the paths of the entries that are not hidden, in order. A hidden folder that has a file
// called `in_hidden` stands for that file, and one with "test" in its name is listed itself.
// `in_hidden` may be NULL.
static bool list_entries(Arena *arena, Str folder, const char *in_hidden, StrVec *out, Diag *diag) {
    CPath name;
    struct dirent **entries;
    int count = c_path(folder, "", &name) ? scandir(name.text, &entries, NULL, NULL) : -1;
    if (count < 0)
        return file_fail(diag, "read", folder, errno);
    const char *slash = str_has_suffix(folder, STR("/")) ? "" : "/";
    bool fits = true;
    for (int i = 0; i < count; i++) {
        const char *entry = entries[i]->d_name;
        if (entry[0] != '.' || (in_hidden && entry[1] != '.' && strstr(entry, "test"))) {
            fits =
                fits && VEC_PUSH(arena, out, str_format(arena, "%s%s%s", name.text, slash, entry));
        } else if (in_hidden && entry[1] != '\0' && entry[1] != '.') {
            Str inner = str_format(arena, "%s%s%s/%s", name.text, slash, entry, in_hidden);
            fits = fits && (!file_stat(inner, &(struct stat){0}) || VEC_PUSH(arena, out, inner));
        }
        free(entries[i]);
    }
    free(entries);
    str_sort(out->items, out->len);
    return (fits && !arena->exhausted) || diag_no_memory(diag);
}

// The folders that are being listed, innermost first. Symbolic links are followed, so this is
// needed to detect cycles.
typedef struct Ancestor {
    const struct stat *status;
    const struct Ancestor *parent;
    bool is_hidden; // it is, or one above it
} Ancestor;

static bool is_own_ancestor(const Ancestor *folder) {
    for (const Ancestor *above = folder->parent; above; above = above->parent)
        if (above->status->st_dev == folder->status->st_dev &&
            above->status->st_ino == folder->status->st_ino)
            return true;
    return false;
}

typedef struct {
    Arena *arena;
    Str root;
    const char *in_hidden; // as for list_entries
    StrVec *out;
    DiagVec *warnings;
    MapBuilder visits;       // how often each folder has been listed, by its device and inode
    size_t repeated_entries; // those found in folders that had been listed before
    bool abandoned;
} FolderWalk;

static bool count_visit(FolderWalk *walk, Str path, const struct stat *status, size_t entries,
                        Diag *diag) {
    Value key = value_string(str_format(walk->visits.arena, "%ju:%ju", (uintmax_t)status->st_dev,
                                        (uintmax_t)status->st_ino));
    int64_t visits = value_int_or(map_find(&walk->visits, key), 0) + 1;
    map_put(&walk->visits, key, value_int(visits));
    walk->repeated_entries += visits > 1 ? entries : 0;
    if (walk->visits.arena->exhausted)
        return diag_no_memory(diag);
    if (visits <= MAX_PATHS_TO_FOLDER && walk->repeated_entries <= MAX_REPEATED_ENTRIES)
        return true;
    CPath real;
    const char *place = realpath(str_chars(path), real.text) ? real.text : str_chars(path);
    diag_set_fix(diag, "remove the links, or name the folders that they lead to");
    if (visits > MAX_PATHS_TO_FOLDER)
        return diag_fail(diag, NO_SPAN,
                         "cannot read %.*s: symbolic links lead to %s by more than %d paths",
                         STR_ARG(walk->root), place, MAX_PATHS_TO_FOLDER);
    return diag_fail(diag, NO_SPAN,
                     "cannot read %.*s: symbolic links repeat more than %d files and folders, such "
                     "as those in %s",
                     STR_ARG(walk->root), MAX_REPEATED_ENTRIES, place);
}

// Whether an entry that stat has failed on is a folder all the same. Its whole path may be too long
// or pass through more links than the kernel follows, while its name alone still resolves.
static bool is_folder_out_of_reach(Str parent, Str entry) {
    int fd = open(str_chars(parent), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return false;
    Str name = file_name_of(entry);
    struct stat status;
    bool found = fstatat(fd, str_chars(name), &status, 0) == 0 && S_ISDIR(status.st_mode);
    close(fd);
    return found;
}

// `status` is NULL for a dangling link. That is listed, so that the attempt to read it reports the
// problem. Reading a pipe or a device could take for ever.
static bool add_if_manifest(FolderWalk *walk, Str path, const struct stat *status) {
    if (!has_manifest_extension(path))
        return true;
    if (!status || S_ISREG(status->st_mode))
        return VEC_PUSH(walk->arena, walk->out, path);
    Diag warning = {.fix = "to read a pipe or a device, name it on the command line"};
    diag_set(&warning, NO_SPAN, "skipped: %.*s is not a regular file", STR_ARG(path));
    return !walk->warnings || VEC_PUSH(walk->arena, walk->warnings, warning);
}

// Continues after a subfolder that cannot be read, so that the other files are still listed. `path`
// ends in a NUL.
static bool list_folder(FolderWalk *walk, Str path, const Ancestor *folder, Diag *diag) {
    StrVec entries = {0};
    if (is_own_ancestor(folder))
        return true;
    if (!list_entries(walk->arena, path, walk->in_hidden, &entries, diag))
        return false;
    walk->abandoned = !count_visit(walk, path, folder->status, entries.len, diag);
    bool complete = true;
    for (size_t i = 0; i < entries.len && !walk->abandoned; i++) {
        Str entry = entries.items[i];
        struct stat status;
        bool exists = file_stat(entry, &status);
        int error = errno;
        Str name = file_name_of(entry);
        bool is_hidden = folder->is_hidden || name.ptr[0] == '.';
        if (exists && S_ISDIR(status.st_mode))
            complete &= list_folder(walk, entry, &(Ancestor){&status, folder, is_hidden}, diag);
        else if (is_hidden && !str_is(name, walk->in_hidden))
            continue;
        else if (!exists && is_folder_out_of_reach(path, entry))
            complete = file_fail(diag, "read", entry, error);
        else if (!add_if_manifest(walk, entry, exists ? &status : NULL))
            return diag_no_memory(diag);
    }
    return complete && !walk->abandoned;
}

static bool walk_folder(Arena *arena, Str root, const char *in_hidden, const struct stat *status,
                        StrVec *out, DiagVec *warnings, Diag *diag) {
    Arena scratch = arena_make(arena->limit);
    FolderWalk walk = {.arena = arena,
                       .root = root,
                       .in_hidden = in_hidden,
                       .out = out,
                       .warnings = warnings,
                       .visits.arena = &scratch};
    size_t before = out->len, warned_before = warnings ? warnings->len : 0;
    bool complete = list_folder(&walk, str_copy(&scratch, root), &(Ancestor){status, NULL}, diag);
    // What an abandoned walk has found is mostly the same files, over and over.
    if (walk.abandoned)
        out->len = before;
    if (walk.abandoned && warnings)
        warnings->len = warned_before;
    arena_free(&scratch);
    return complete;
}

bool file_list_manifests(Arena *arena, Str path, StrVec *out, DiagVec *warnings, Diag *diag) {
    return file_list_manifests_with_hidden(arena, path, NULL, out, warnings, diag);
}

bool file_list_manifests_with_hidden(Arena *arena, Str path, const char *name, StrVec *out,
                                     DiagVec *warnings, Diag *diag) {
    if (!str_is(path, "-")) {
        struct stat status;
        if (!file_stat(path, &status))
            return file_fail(diag, "read", path, errno);
        if (S_ISDIR(status.st_mode))
            return walk_folder(arena, path, name, &status, out, warnings, diag);
    }
    return VEC_PUSH(arena, out, str_copy(arena, path)) || diag_no_memory(diag);
}

bool file_list_manifests_shallow(Arena *arena, Str folder, StrVec *out, Diag *diag) {
    Str here = folder.len ? STR("") : STR("./");
    StrVec entries = {0};
    if (!list_entries(arena, folder.len ? folder : here, NULL, &entries, diag))
        return false;
    for (size_t i = 0; i < entries.len; i++) {
        Str entry = str_skip(entries.items[i], here.len);
        struct stat status;
        if (has_manifest_extension(entry) &&
            (!file_stat(entry, &status) || S_ISREG(status.st_mode)) && !VEC_PUSH(arena, out, entry))
            return diag_no_memory(diag);
    }
    return true;
}

bool file_read_documents_lenient(Arena *arena, Str path, NodeVec *out, DiagVec *faults,
                                 Diag *diag) {
    // The documents keep their own copy of the text, so the raw bytes can be freed.
    Arena scratch = arena_make(arena->limit);
    Str bytes;
    bool read = file_read(&scratch, path, &bytes, diag) &&
                documents_read_lenient(arena, file_display_name(path), bytes,
                                       DOCUMENTS_FLATTEN_LISTS, out, faults, diag);
    arena_free(&scratch);
    return read;
}

bool file_read_documents(Arena *arena, Str path, NodeVec *out, Diag *diag) {
    return file_read_documents_lenient(arena, path, out, NULL, diag);
}
