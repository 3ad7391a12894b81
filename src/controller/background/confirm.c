// The policies follow watches, which run behind and can stall. This asks the API server whether
// they are still what was loaded.
#include "controller/background/internal.h"

#include "host/clock.h"
#include "source/intact.h"

#define MAX_MEMORY (1024 * MIB)

// It polls a copy, so that the timer that reloads the files still finds the change.
static bool have_files_changed(const PolicyFollower *sources) {
    FileWatch watch = sources->file_watch;
    return sources->files != sources->catalog_files ||
           (file_watch_find_stream(&watch).len == 0 && file_watch_poll(&watch) != FILES_SAME);
}

static bool check_intact(const Background *background, Arena *arena, const InstalledSources *read,
                         const Policy *policy, Diag *diag) {
    if (!background->sources.has_broken_files)
        return intact_check(arena, &read->input, background->policies.catalog, policy, diag);
    diag_set_fix(diag, "correct them; the log has the error");
    return diag_fail(diag, NO_SPAN, "the files of --policy no longer load");
}

BackgroundConfirmation background_confirm(Background *background, const Policy *policy,
                                          Diag *diag) {
    const PolicyFollower *sources = &background->sources;
    Arena scratch = arena_make(MAX_MEMORY);
    InstalledSources read;
    BackgroundConfirmation result = POLICY_CONFIRMED;
    if (!background_read_sources(background, &scratch, &read, &(Diag){0}) ||
        !str_eq(read.digest, sources->catalogs->digest) || have_files_changed(sources)) {
        controller_enqueue(&background->loader, LOADER_READ);
        result = POLICY_OUTDATED;
    } else if (policy->kind == POLICY_DELETING &&
               !check_intact(background, &scratch, &read, policy, diag)) {
        result = POLICY_INCOMPLETE;
    }
    arena_free(&scratch);
    // A slow read must not use up the pass, or each pass would write only one object.
    background->pass_started_at = clock_monotonic_millis();
    return result;
}
