#include "kube/fetch.h"

#include "data/build.h"

typedef struct {
    Arena *arena;
    KubeAdvice advice;
    KubeFetched *out;
    KubeCallback *then;
    void *data;
    KubeListPager pager; // a get uses only its target
    ListBuilder objects;
    size_t kept; // the bytes that the objects have added to the arena
} FetchCall;

// Lists that run side by side share an arena, so the limit is on all that the arena holds. A small
// list is exempt, so that one without end does not make the others fail.
#define MAX_LISTS_MEMORY (256 * MIB)
#define SMALL_LIST_MEMORY (16 * MIB)

#define NO_MEMORY "the memory limit was reached"

static const Diag no_memory = {.message = NO_MEMORY};
static const KubeFetched out_of_memory = {.fetch.reason = STR_INIT(NO_MEMORY), .error = &no_memory};

KubeFetchStatus kube_fetch_status(Arena *arena, const KubeReply *reply, const char *verb,
                                  KubeTarget target) {
    if (reply->ok)
        return (KubeFetchStatus){KUBE_FETCH_OK};
    if (kube_is_not_found(reply) && strcmp(verb, "get") == 0)
        return (KubeFetchStatus){KUBE_FETCH_NOT_FOUND, str_copy(arena, reply->message)};
    return kube_fetch_failed(kube_is_rbac_denial(reply)
                                 ? kube_permission_advice(arena, KUBE_ADVICE_BRIEF, verb, target)
                                 : str_copy(arena, str_from(reply->error.message)));
}

static KubeFetched failure_of(const FetchCall *fetch, const KubeReply *reply, const char *verb,
                              Diag error) {
    Diag *kept = ARENA_RAW(fetch->arena, Diag, 1);
    if (!kept)
        return out_of_memory;
    *kept = error;
    return (KubeFetched){
        .fetch = kube_fetch_status(fetch->arena, reply, verb, fetch->pager.options.target),
        .http_status = reply->status,
        .error = kept,
        .not_served = kube_is_not_served(reply)};
}

static void finish(const FetchCall *fetch, KubeFetched result) {
    *fetch->out = result;
    if (fetch->then)
        fetch->then(fetch->data);
}

static void on_object(void *data, const KubeReply *reply) {
    const FetchCall *fetch = data;
    if (reply->ok)
        finish(fetch, (KubeFetched){.fetch.state = KUBE_FETCH_OK,
                                    .value = reply->json,
                                    .has_audit_id = reply->has_audit_id});
    else
        finish(fetch, failure_of(fetch, reply, "get",
                                 kube_explain_failure(reply, fetch->advice, "get",
                                                      fetch->pager.options.target)));
}

static bool may_keep_more(FetchCall *fetch, Diag *diag) {
    size_t limit = fetch->pager.options.max_memory;
    return fetch->pager.finished || fetch->kept <= SMALL_LIST_MEMORY ||
           kube_list_check_memory(&fetch->pager, fetch->arena->reserved,
                                  limit ? limit : MAX_LISTS_MEMORY, diag);
}

static bool on_page(void *data, Value objects, const KubeReply *failure) {
    FetchCall *fetch = data;
    Arena *arena = fetch->arena;
    size_t before = arena->reserved;
    for (size_t i = 0; i < value_item_count(objects); i++)
        list_add(&fetch->objects, value_copy(arena, objects.items[i]));
    fetch->kept += arena->reserved - before;
    KubeReply too_long = {0};
    if (!failure && !may_keep_more(fetch, &too_long.error))
        failure = &too_long;
    if (!failure && !fetch->pager.finished && !arena->exhausted)
        return true;
    KubeFetched result = {.fetch.state = KUBE_FETCH_OK,
                          .value = list_finish(&fetch->objects),
                          .partial = fetch->pager.truncated,
                          .resource_version =
                              str_copy(arena, buf_str(&fetch->pager.resource_version))};
    if (failure)
        result = failure_of(fetch, failure, "list", failure->error);
    else if (arena->exhausted)
        result = out_of_memory;
    kube_list_pager_reset(&fetch->pager);
    finish(fetch, result);
    return false;
}

// Moves `fetch` into its arena. If that is full, finishes it as a failure and returns NULL.
static FetchCall *start(FetchCall fetch) {
    FetchCall *kept = ARENA_NEW(fetch.arena, FetchCall, 1);
    if (!kept || !kube_list_pager_defer_reset(fetch.arena, &kept->pager)) {
        finish(&fetch, out_of_memory);
        return NULL;
    }
    *kept = fetch;
    return kept;
}

void kube_fetch(KubeGroup *group, Arena *arena, KubeTarget target, KubeFetched *out,
                KubeCallback *then, void *data) {
    FetchCall *fetch = start((FetchCall){.arena = arena,
                                         .advice = kube_group_options(group)->advice,
                                         .out = out,
                                         .then = then,
                                         .data = data,
                                         .pager.options.target = target});
    if (!fetch)
        return;
    KubeRequest request = kube_get(arena, target);
    kube_group_send(group, arena, &request, on_object, fetch);
}

void kube_fetch_list(KubeGroup *group, Arena *arena, const KubeListOptions *options,
                     KubeFetched *out, KubeCallback *then, void *data) {
    FetchCall *fetch = start((FetchCall){.arena = arena,
                                         .out = out,
                                         .then = then,
                                         .data = data,
                                         .pager.options = *options,
                                         .objects.arena = arena});
    if (fetch)
        kube_list_pages(group, &fetch->pager, on_page, fetch);
}
