#include "host/time_zones.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_NAME 128
#define MAX_FILE (256 * KIB)

static const char *const folders[] = {"/usr/share/zoneinfo", "/usr/share/lib/zoneinfo",
                                      "/usr/lib/locale/TZ", "/etc/zoneinfo"};

typedef struct Zone {
    struct Zone *next;
    char name[MAX_NAME];
    size_t len;
    char bytes[];
} Zone;

// A cache whose entries are never removed, so readers need no lock. Only files that exist are
// cached, each under its normalised name, so the size of the database bounds the memory whatever
// names are requested.
static _Atomic(Zone *) zones;

// Normalises a name by dropping empty and "." segments. Returns false for a name that could escape
// the folder.
static bool clean_name(Str name, char out[MAX_NAME]) {
    if (name.len >= MAX_NAME || str_has_prefix(name, STR("/")) || str_contains(name, STR("..")) ||
        str_find_char(name, '\0') != STR_NPOS)
        return false;
    size_t len = 0;
    for (Str step; str_next_part(&name, '/', &step);)
        if (step.len > 0 && !str_is(step, "."))
            len += (size_t)snprintf(out + len, MAX_NAME - len, "%s%.*s", len ? "/" : "",
                                    STR_ARG(step));
    return len > 0;
}

static Zone *read_zone(const char *folder, const char *name) {
    char path[2 * MAX_NAME];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    Zone *zone = NULL;
    struct stat info;
    if (fstat(fd, &info) == 0 && S_ISREG(info.st_mode) && (size_t)info.st_size <= MAX_FILE)
        zone = malloc(sizeof *zone + (size_t)info.st_size);
    if (zone && read(fd, zone->bytes, (size_t)info.st_size) == info.st_size) {
        zone->len = (size_t)info.st_size;
        snprintf(zone->name, sizeof zone->name, "%s", name);
    } else {
        free(zone);
        zone = NULL;
    }
    close(fd);
    return zone;
}

Str time_zones_find(Str name) {
    char clean[MAX_NAME];
    if (!clean_name(name, clean))
        return STR("");
    for (const Zone *zone = atomic_load(&zones); zone; zone = zone->next)
        if (strcmp(zone->name, clean) == 0)
            return (Str){zone->bytes, zone->len};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        Zone *zone = read_zone(folders[i], clean);
        if (!zone)
            continue;
        zone->next = atomic_load(&zones);
        while (!atomic_compare_exchange_weak(&zones, &zone->next, zone))
            continue;
        return (Str){zone->bytes, zone->len};
    }
    return STR("");
}
