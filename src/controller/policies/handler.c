#include "controller/policies/handler.h"

#include "controller/permissions/check.h"

#include <stdlib.h>

#define MAX_OPEN 4096

#define NO_CATALOG "see its log"
#define NO_MEMORY "that needs a higher memory limit"

struct Errand {
    ControlJob job;
    ListLink link;
    Errands *errands;
    Value config_map;
    size_t bytes; // of that
    GuardFinding finding;
    RightsCheck rights; // that its policies need
};

static void on_rights_checked(void *data);

static void start(ControlJob *job) {
    Errand *errand = (Errand *)job;
    Errands *errands = errand->errands;
    linked_list_append(&errands->inbox, &errand->link);
    errands->arrived(errands->data);
}

Errand *errands_post(Errands *errands, ControlCaller *caller, Value config_map) {
    size_t room = errands->memory / 2 - size_min(errands->memory / 2, errands->open_bytes);
    Errand *errand = errands->open_count < MAX_OPEN ? control_job_new(sizeof *errand, room) : NULL;
    if (!errand)
        return NULL;
    errand->errands = errands;
    errand->config_map = value_copy(&errand->job.arena, config_map);
    size_t bytes = errand->bytes = errand->job.arena.reserved;
    errand->job.arena.limit = errands->memory / 2; // the findings go there too
    errand->rights =
        (RightsCheck){errands->client, .done = on_rights_checked, errand, {&errand->job.arena}};
    linked_list_init(&errand->link);
    errands->open_bytes += bytes;
    errands->open_count++;
    if (control_job_post(errands->queue, caller, &errand->job, STR(ERRAND_KEY), start))
        return errand;
    errands->open_bytes -= bytes;
    errands->open_count--;
    return NULL;
}

const GuardFinding *errand_answer(const Errand *errand, ControlCaller *caller) {
    return control_caller_await(caller, &errand->job) ? &errand->finding : NULL;
}

static void finish(Errand *errand) {
    linked_list_remove(&errand->link);
    errand->errands->open_count--;
    errand->errands->open_bytes -= errand->bytes;
    control_job_finish(&errand->job);
}

// ---- Checking a ConfigMap ----

static void on_rights_checked(void *data) {
    Errand *errand = data;
    Arena *arena = &errand->job.arena;
    const RightsCheck *check = &errand->rights;
    for (size_t i = 0; i < check->missing.len; i++)
        (void)VEC_PUSH(arena, &errand->finding.warnings,
                       rights_describe(arena, check->missing.items[i]));
    if (check->has_failed)
        (void)VEC_PUSH(arena, &errand->finding.warnings,
                       STR("usher could not learn whether it has the permissions for this policy"));
    finish(errand);
}

// The trial holds all the policies, so only its findings are kept while the errand goes on.
// Gives what prevented the check, or NULL.
static const char *check(Errand *errand, const Catalog *catalog, Value config_maps) {
    if (!catalog)
        return NO_CATALOG;
    Arena scratch = arena_make(errand->errands->memory / 2), *own = &errand->job.arena;
    GuardFinding found;
    PolicyNeeds needs = {0};
    bool checked =
        guard_check(&scratch, catalog, config_maps, errand->config_map, &found, &needs, &(Diag){0});
    if (checked) {
        errand->finding.refusal = str_copy(own, found.refusal);
        errand->rights.rights =
            value_copy(own, rights_needed(&scratch, errand->errands->live, &needs));
        checked = !scratch.exhausted;
    }
    for (size_t i = 0; checked && i < found.warnings.len; i++)
        checked = VEC_PUSH(own, &errand->finding.warnings, str_copy(own, found.warnings.items[i]));
    bool lacks_memory = scratch.exhausted || own->exhausted;
    arena_free(&scratch);
    return lacks_memory ? NO_MEMORY : checked ? NULL : NO_CATALOG;
}

// ---- The controlling thread ----

static Errand *first_in(ListLink *list) {
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): an errand leaves its list before it is freed
    return linked_list_is_empty(list) ? NULL : LINKED_LIST_ITEM(list->next, Errand, link);
}

void errands_take(Errands *errands) {
    linked_list_append_all(&errands->taken, &errands->inbox);
}

void errands_answer(Errands *errands, const Catalog *catalog, Value config_maps) {
    for (Errand *errand; (errand = first_in(&errands->taken));) {
        linked_list_append(&errands->checking, &errand->link);
        const char *obstacle =
            value_exists(errand->config_map) ? check(errand, catalog, config_maps) : NULL;
        if (obstacle)
            (void)VEC_PUSH(
                &errand->job.arena, &errand->finding.warnings,
                str_format(&errand->job.arena, "usher could not check this policy: %s", obstacle));
        rights_check(&errand->rights);
    }
}

void errands_open(Errands *errands) {
    linked_list_init(&errands->inbox);
    linked_list_init(&errands->taken);
    linked_list_init(&errands->checking);
}

void errands_close(Errands *errands) {
    errands_take(errands);
    linked_list_append_all(&errands->taken, &errands->checking);
    for (Errand *errand; (errand = first_in(&errands->taken));) {
        linked_list_remove(&errand->link);
        kube_cancel(errand->rights.call);
        control_job_finish(&errand->job);
    }
}
