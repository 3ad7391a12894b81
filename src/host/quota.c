#include "host/quota.h"

#include "base/number.h"
#include "host/files.h"

#include <sched.h>

// Returns the empty string if the file cannot be read: most of these files do not exist on any one
// machine.
static Str read_setting(Arena *arena, Str folder, const char *name) {
    Str text;
    Diag ignored = {0};
    Str path = str_format(arena, "%.*s/%s", STR_ARG(folder), name);
    return file_read(arena, path, &text, &ignored) ? str_trim(text) : STR("");
}

static size_t cpus_of(Arena *arena, Str folder) {
    Str quota_text, period_text;
    if (!str_cut(read_setting(arena, folder, "cpu.max"), ' ', &quota_text, &period_text)) {
        quota_text = read_setting(arena, folder, "cpu.cfs_quota_us");
        period_text = read_setting(arena, folder, "cpu.cfs_period_us");
    }
    uint64_t quota = 0, period = 0;
    // "max" and "-1" mean no limit.
    if (!number_parse_uint(quota_text, 10, &quota) ||
        !number_parse_uint(period_text, 10, &period) || quota == 0 || period == 0)
        return SIZE_MAX;
    return (size_t)((quota - 1) / period + 1);
}

static size_t memory_of(Arena *arena, Str folder) {
    Str text = read_setting(arena, folder, "memory.max");
    if (text.len == 0)
        text = read_setting(arena, folder, "memory.limit_in_bytes");
    uint64_t bytes = 0;
    // For no limit, v2 says "max", and v1 the largest multiple of a page below 2^63.
    bool is_limited = number_parse_uint(text, 10, &bytes) && bytes < (uint64_t)1 << 62;
    return is_limited && bytes < SIZE_MAX ? (size_t)bytes : SIZE_MAX;
}

typedef size_t QuotaOf(Arena *arena, Str folder);

// The lowest limit of the cgroup at `path` and its ancestors. The mount point itself counts too,
// because a container may see its own cgroup there.
static size_t tightest_from(Arena *arena, QuotaOf *quota_of, Str mount, Str path) {
    size_t tightest = quota_of(arena, mount);
    while (path.len > 1 && path.ptr[0] == '/') {
        tightest = size_min(tightest, quota_of(arena, str_concat(arena, mount, path)));
        path = str_slice(path, 0, str_find_last_char(path, '/'));
    }
    return tightest;
}

static bool controls(Str controllers, const char *wanted) {
    bool found = controllers.len == 0; // v2
    for (Str name; str_next_part(&controllers, ',', &name);)
        found |= str_is(name, wanted);
    return found;
}

static size_t find_quota(const char *root, const char *controller, QuotaOf *quota_of) {
    Arena arena = arena_make(4 * MIB);
    size_t tightest = SIZE_MAX;
    Str lines = read_setting(&arena, str_from(root), "proc/self/cgroup");
    for (Str line; str_next_part(&lines, '\n', &line);) {
        Str id, controllers, path;
        str_cut(line, ':', &id, &line);
        if (!str_cut(line, ':', &controllers, &path) || !controls(controllers, controller))
            continue;
        Str mount = str_format(&arena, "%s/sys/fs/cgroup/%.*s", root, STR_ARG(controllers));
        tightest = size_min(tightest, tightest_from(&arena, quota_of, mount, path));
    }
    arena_free(&arena);
    return tightest;
}

size_t quota_cpus(const char *root) {
    return find_quota(root, "cpu", cpus_of);
}

size_t quota_memory(const char *root) {
    return find_quota(root, "memory", memory_of);
}

size_t quota_available_cpus(void) {
    cpu_set_t allowed;
    // The call fails only on a machine with more CPUs than the set can hold.
    int count = sched_getaffinity(0, sizeof allowed, &allowed) ? CPU_SETSIZE : CPU_COUNT(&allowed);
    return size_min((size_t)count, quota_cpus(""));
}
