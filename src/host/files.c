#include "host/files.h"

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

Str file_display_name(Str path) {
    return str_is(path, "-") ? STR("<stdin>") : path;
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

// Appends the paths of the entries that are not hidden, in order.
static bool list_entries(Arena *arena, Str folder, StrVec *out, Diag *diag) {
    CPath name;
    struct dirent **entries;
    int count = c_path(folder, "", &name) ? scandir(name.text, &entries, NULL, NULL) : -1;
    if (count < 0)
        return file_fail(diag, "read", folder, errno);
    const char *slash = str_has_suffix(folder, STR("/")) ? "" : "/";
    bool fits = true;
    for (int i = 0; i < count; i++) {
        const char *entry = entries[i]->d_name;
        if (entry[0] != '.')
            fits =
                fits && VEC_PUSH(arena, out, str_format(arena, "%s%s%s", name.text, slash, entry));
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
} Ancestor;

static bool is_own_ancestor(const Ancestor *folder) {
    for (const Ancestor *above = folder->parent; above; above = above->parent)
        if (above->status->st_dev == folder->status->st_dev &&
            above->status->st_ino == folder->status->st_ino)
            return true;
    return false;
}

// Continues after a subfolder that cannot be read, so that the other files are still listed.
static bool list_folder(Arena *arena, Str path, const Ancestor *folder, StrVec *out, Diag *diag) {
    StrVec entries = {0};
    if (is_own_ancestor(folder))
        return true;
    if (!list_entries(arena, path, &entries, diag))
        return false;
    bool complete = true;
    for (size_t i = 0; i < entries.len; i++) {
        Str entry = entries.items[i];
        struct stat status;
        // A dangling link is listed, so that the attempt to read it reports the problem.
        bool exists = file_stat(entry, &status);
        if (exists && S_ISDIR(status.st_mode))
            complete &= list_folder(arena, entry, &(Ancestor){&status, folder}, out, diag);
        else if (has_manifest_extension(entry) && (!exists || S_ISREG(status.st_mode)) &&
                 !VEC_PUSH(arena, out, entry))
            return diag_no_memory(diag);
    }
    return complete;
}

bool file_list_manifests(Arena *arena, Str path, StrVec *out, Diag *diag) {
    if (!str_is(path, "-")) {
        struct stat status;
        if (!file_stat(path, &status))
            return file_fail(diag, "read", path, errno);
        if (S_ISDIR(status.st_mode))
            return list_folder(arena, path, &(Ancestor){&status, NULL}, out, diag);
    }
    return VEC_PUSH(arena, out, str_copy(arena, path)) || diag_no_memory(diag);
}

bool file_list_manifests_shallow(Arena *arena, Str folder, StrVec *out, Diag *diag) {
    Str here = folder.len ? STR("") : STR("./");
    StrVec entries = {0};
    if (!list_entries(arena, folder.len ? folder : here, &entries, diag))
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
