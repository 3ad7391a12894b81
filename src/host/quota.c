#include "host/cpus.h"

#include "base/number.h"
#include "host/files.h"

#include <sched.h>

// Empty if it cannot be read: most of these files do not exist on any one machine.
static Str read_setting(Arena *arena, Str folder, const char *name) {
    Str text;
    Diag ignored = {0};
    Str path = str_format(arena, "%.*s/%s", STR_ARG(folder), name);
    return file_read(arena, path, &text, &ignored) ? str_trim(text) : STR("");
}

static size_t quota_of(Arena *arena, Str folder) {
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

// A container may see its own cgroup at the mount point, under no path, so the walk ends there.
static size_t tightest_from(Arena *arena, Str mount, Str path) {
    size_t tightest = quota_of(arena, mount);
    while (path.len > 1 && path.ptr[0] == '/') {
        tightest = size_min(tightest, quota_of(arena, str_concat(arena, mount, path)));
        path = str_slice(path, 0, str_find_last_char(path, '/'));
    }
    return tightest;
}

static bool controls_cpu(Str controllers) {
    bool found = controllers.len == 0; // v2
    for (Str name; str_next_part(&controllers, ',', &name);)
        found |= str_is(name, "cpu");
    return found;
}

size_t cpus_quota(const char *root) {
    Arena arena = arena_make(4 * MIB);
    size_t tightest = SIZE_MAX;
    Str lines = read_setting(&arena, str_from(root), "proc/self/cgroup");
    for (Str line; str_next_part(&lines, '\n', &line);) {
        Str id, controllers, path;
        str_cut(line, ':', &id, &line);
        if (!str_cut(line, ':', &controllers, &path) || !controls_cpu(controllers))
            continue;
        Str mount = str_format(&arena, "%s/sys/fs/cgroup/%.*s", root, STR_ARG(controllers));
        tightest = size_min(tightest, tightest_from(&arena, mount, path));
    }
    arena_free(&arena);
    return tightest;
}

size_t cpus_available(void) {
    cpu_set_t allowed;
    // The call fails only on a machine with more CPUs than the set can hold.
    int count = sched_getaffinity(0, sizeof allowed, &allowed) ? CPU_SETSIZE : CPU_COUNT(&allowed);
    return size_min((size_t)count, cpus_quota(""));
}
