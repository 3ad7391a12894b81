#include "webhook/view_source.h"

#include "host/time_zones.h"

static bool open_files(void *self, Arena *arena, const LoadedPolicies *policies, Ticket *ticket,
                       ClusterView *out) {
    (void)self, (void)ticket;
    FileView *state = ARENA_NEW(arena, FileView, 1);
    if (!state)
        return false;
    state->cluster = policies->cluster;
    *out = file_view(state);
    out->time_zone = time_zones_find;
    return true;
}

const ViewSource file_view_source = {.open = open_files};
