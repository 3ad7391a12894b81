#include "controller/policies/handler.h"

#include "controller/permissions/check.h"

#include <stdlib.h>

#define MAX_OPEN 4096

#define NO_CATALOG "see its log"
#define NO_MEMORY "that needs a higher memory limit"

struct Errand {
    ListLink link;
    Errands *errands;
    Waker waker;
    atomic_int holders; // the request, and the controlling thread
    atomic_bool is_answered;
    Arena arena;
    Value config_map;
    size_t bytes; // of that
    GuardFinding finding;
    RightsCheck rights; // that its policies need
};

static void on_rights_checked(void *data);

Errand *errands_post(Errands *errands, Waker waker, Value config_map) {
    Errand *errand = errands->open_count < MAX_OPEN ? malloc(sizeof *errand) : NULL;
    if (!errand)
        return NULL;
    size_t room = errands->memory / 2 - size_min(errands->memory / 2, errands->open_bytes);
    *errand = (Errand){.errands = errands, waker, 2, .arena = arena_make(room)};
    errand->config_map = value_copy(&errand->arena, config_map);
    if (errand->arena.exhausted) {
        arena_free(&errand->arena);
        free(errand);
        return NULL;
    }
    errand->bytes = errand->arena.reserved;
    errand->arena.limit = errands->memory / 2; // the findings go there too
    errands->open_bytes += errand->bytes;
    errand->rights =
        (RightsCheck){errands->client, .done = on_rights_checked, errand, {&errand->arena}};
    linked_list_init(&errand->link);
    errands->open_count++;
    uv_mutex_lock(&errands->lock);
    linked_list_append(&errands->inbox, &errand->link);
    uv_mutex_unlock(&errands->lock);
    uv_async_send(&errands->bell);
    return errand;
}

const GuardFinding *errand_answer(const Errand *errand) {
    return errand->is_answered ? &errand->finding : NULL;
}

void errand_forget(void *data) {
    Errand *errand = data;
    if (atomic_fetch_sub(&errand->holders, 1) > 1)
        return;
    arena_free(&errand->arena);
    free(errand);
}

static void finish(Errand *errand) {
    linked_list_remove(&errand->link);
    errand->errands->open_count--;
    errand->errands->open_bytes -= errand->bytes;
    errand->is_answered = true;
    waker_wake(errand->waker);
    errand_forget(errand);
}

// ---- Checking a ConfigMap ----

static void on_rights_checked(void *data) {
    Errand *errand = data;
    Arena *arena = &errand->arena;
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
    Arena scratch = arena_make(errand->errands->memory / 2), *own = &errand->arena;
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
    uv_mutex_lock(&errands->lock);
    linked_list_append_all(&errands->taken, &errands->inbox);
    uv_mutex_unlock(&errands->lock);
}

void errands_answer(Errands *errands, const Catalog *catalog, Value config_maps) {
    for (Errand *errand; (errand = first_in(&errands->taken));) {
        linked_list_append(&errands->checking, &errand->link);
        const char *obstacle =
            value_exists(errand->config_map) ? check(errand, catalog, config_maps) : NULL;
        if (obstacle)
            (void)VEC_PUSH(
                &errand->arena, &errand->finding.warnings,
                str_format(&errand->arena, "usher could not check this policy: %s", obstacle));
        rights_check(&errand->rights);
    }
}

static void on_bell(uv_async_t *bell) {
    const Errands *errands = bell->data;
    errands->arrived(errands->data);
}

bool errands_open(Errands *errands, Diag *diag) {
    linked_list_init(&errands->inbox);
    linked_list_init(&errands->taken);
    linked_list_init(&errands->checking);
    errands->bell.data = errands;
    int status = uv_mutex_init(&errands->lock);
    if (status == 0)
        status = uv_async_init(kube_client_loop(errands->client), &errands->bell, on_bell);
    return status == 0 ||
           diag_fail(diag, NO_SPAN, "cannot make an event loop: %s", uv_strerror(status));
}

void errands_close(Errands *errands) {
    errands_take(errands);
    linked_list_append_all(&errands->taken, &errands->checking);
    for (Errand *errand; (errand = first_in(&errands->taken));) {
        linked_list_remove(&errand->link);
        kube_cancel(errand->rights.call);
        errand_forget(errand);
    }
    uv_mutex_destroy(&errands->lock);
    uv_close((uv_handle_t *)&errands->bell, NULL);
}
