#include "cli/verify/artifact.h"

#include "data/scalar/image_reference.h"
#include "host/files.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <sys/mman.h>
#include <unistd.h>

#define READ_STEP (64 * KIB)
// Some keys sign another hash than SHA-256, and so need the bytes again. A pipe cannot be read
// twice, so this much of it is kept.
#define MAX_KEPT_SIZE (64 * MIB)

static void unmap(void *content) {
    const Str *mapped = content;
    munmap((void *)mapped->ptr, mapped->len);
}

// The pages are read only if a signature needs them. NULL unless this is a whole regular file.
static const Str *map_file(Arena *arena, int fd) {
    struct stat status;
    Str *content = ARENA_NEW(arena, Str, 1);
    if (!content || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0 ||
        lseek(fd, 0, SEEK_CUR) != 0)
        return NULL;
    void *start = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (start == MAP_FAILED)
        return NULL;
    *content = (Str){start, (size_t)status.st_size};
    return arena_defer(arena, unmap, content) ? content : NULL;
}

// Gives 0 or an errno. `kept` may be NULL, and is marked as failed if the bytes are too many.
static int hash_all(int fd, EVP_MD_CTX *state, Buf *kept, Sha256 *out) {
    char block[READ_STEP];
    if (!state || !EVP_DigestInit_ex(state, EVP_sha256(), NULL))
        return ENOMEM;
    for (ssize_t count; (count = read(fd, block, sizeof block)) != 0;) {
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return errno;
        if (!EVP_DigestUpdate(state, block, (size_t)count))
            return ENOMEM;
        if (kept) {
            kept->failed |= kept->len + (size_t)count > MAX_KEPT_SIZE;
            buf_add(kept, (Str){block, (size_t)count});
        }
    }
    return EVP_DigestFinal_ex(state, out->bytes, NULL) ? 0 : ENOMEM;
}

// Gives 0 or an errno.
static int read_open_file(Arena *arena, int fd, SignedSubject *out) {
    Buf kept = buf_in(arena), digest = buf_in(arena);
    Str *content = ARENA_NEW(arena, Str, 1);
    Sha256 hash;
    out->content = map_file(arena, fd);
    EVP_MD_CTX *state = EVP_MD_CTX_new();
    int error = hash_all(fd, state, out->content ? NULL : &kept, &hash);
    EVP_MD_CTX_free(state);
    if (error)
        return error;
    if (content && !out->content && !kept.failed) {
        *content = buf_str(&kept);
        out->content = content;
    }
    buf_add_cstr(&digest, "sha256:");
    buf_add_hex(&digest, hash.bytes, sizeof hash.bytes);
    out->digest = buf_str(&digest);
    return arena->exhausted ? ENOMEM : 0;
}

bool artifact_read(Arena *arena, Str operand, SignedSubject *out, Diag *diag) {
    *out = (SignedSubject){.is_file = true};
    struct stat status;
    if (str_has_prefix(operand, STR("sha256:")) && !file_stat(operand, &status)) {
        out->digest = str_lower(arena, operand);
        return image_reference_is_digest(out->digest) ||
               diag_fail(diag, NO_SPAN, "'%.*s' is neither a file nor sha256: and 64 hex digits",
                         STR_ARG(operand));
    }
    bool is_stdin = str_is(operand, "-");
    int fd =
        is_stdin ? STDIN_FILENO : open(str_chars(str_copy(arena, operand)), O_RDONLY | O_CLOEXEC);
    int error = fd < 0 ? errno : read_open_file(arena, fd, out);
    if (fd >= 0 && !is_stdin)
        close(fd);
    return error == 0 || file_fail(diag, "read", file_display_name(operand), error);
}
