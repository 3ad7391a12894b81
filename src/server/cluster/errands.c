#include "server/cluster/errands.h"

#include "data/build.h"
#include "kube/rbac.h"

#include <stdlib.h>

#define MAX_OPEN 4096
#define MAX_MEMORY (1024 * MIB)
// Well inside the guard's own timeout.
#define REVIEW_TIMEOUT_MS 2000

struct Errand {
    Link link;
    Errands *errands;
    Waker waker;
    atomic_int holders; // the request, and the controlling thread
    atomic_bool is_answered;
    Arena arena;
    Value config_map;
    GuardFinding finding;

    // The rights that its policies need, and how far they have been asked about.
    Value rules;
    size_t rule, verb;
    KubeCall *call;
};

Errand *errands_post(Errands *errands, Waker waker, Value config_map) {
    Errand *errand = errands->open_count < MAX_OPEN ? malloc(sizeof *errand) : NULL;
    if (!errand)
        return NULL;
    *errand = (Errand){.errands = errands, waker, 2, .arena = arena_make(MAX_MEMORY)};
    errand->config_map = value_copy(&errand->arena, config_map);
    list_init(&errand->link);
    errands->open_count++;
    uv_mutex_lock(&errands->lock);
    list_append(&errands->inbox, &errand->link);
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
    list_remove(&errand->link);
    errand->errands->open_count--;
    errand->is_answered = true;
    waker_wake(errand->waker);
    errand_forget(errand);
}

// ---- Rights ----

static void ask_next(Errand *errand);

static Str first_of(Value rule, const char *key) {
    return value_str(value_at(value_field(rule, key), 0));
}

static void warn_of_missing(Errand *errand, Value rule) {
    Arena *arena = &errand->arena;
    Value verbs = value_field(rule, "verbs");
    Buf joined = buf_in(arena);
    for (size_t i = 0; i < value_item_count(verbs); i++)
        buf_printf(&joined, "%s%.*s", i ? "," : "", STR_ARG(value_str(verbs.items[i])));
    Str advice = kube_rule_advice(arena, first_of(rule, "apiGroups"), first_of(rule, "resources"),
                                  buf_cstr(&joined));
    Str where = value_text(rule, "namespace");
    (void)VEC_PUSH(arena, &errand->finding.warnings,
                   str_format(arena, "this policy needs a permission that usher lacks: %.*s%s%.*s",
                              STR_ARG(advice), where.len ? " in the namespace " : "",
                              STR_ARG(where)));
}

static void on_reviewed(void *data, const KubeReply *reply) {
    Errand *errand = data;
    Value rule = value_at(errand->rules, errand->rule);
    bool is_allowed = value_is_true(value_path(reply->json, "status.allowed"));
    errand->call = NULL;
    if (!reply->ok) {
        (void)VEC_PUSH(&errand->arena, &errand->finding.warnings,
                       STR("usher could not learn whether it has the permissions for this policy"));
        finish(errand);
        return;
    }
    if (!is_allowed)
        warn_of_missing(errand, rule);
    if (!is_allowed || ++errand->verb == value_item_count(value_field(rule, "verbs"))) {
        errand->rule++;
        errand->verb = 0;
    }
    ask_next(errand);
}

// Everyone may ask about their own rights.
static void ask_next(Errand *errand) {
    Arena *arena = &errand->arena;
    Value rule = value_at(errand->rules, errand->rule);
    if (value_exists(rule)) {
        Value wanted = MAP_OF(arena, FIELD("group", value_string(first_of(rule, "apiGroups"))),
                              FIELD("resource", value_string(first_of(rule, "resources"))),
                              FIELD("namespace", value_field(rule, "namespace")),
                              FIELD("verb", value_at(value_field(rule, "verbs"), errand->verb)));
        KubeRequest request = kube_create(
            arena,
            kube_target("authorization.k8s.io/v1", "selfsubjectaccessreviews", STR(""), STR("")),
            value_with_path(arena, NO_VALUE, "spec.resourceAttributes", wanted));
        request.timeout_ms = REVIEW_TIMEOUT_MS;
        request.repeatable = true;
        errand->call = kube_send(errand->errands->client, &request, NULL, on_reviewed, errand);
    }
    if (!errand->call)
        finish(errand);
}

static bool find_rules(Errand *errand, Arena *arena, const PolicyNeeds *needs) {
    const KubeDiscovery *discovery = kube_live_discovery(errand->errands->live);
    KindInfoVec known = {0}, guessed = {0};
    for (size_t i = 0; discovery && i < discovery->resources.len; i++)
        if (!VEC_PUSH(arena, &known, discovery->resources.items[i].info))
            return false;
    Value places;
    if (!kube_rules_by_namespace(arena, needs, &known, &places, &guessed))
        return false;
    ListBuilder rules = {.arena = arena};
    for (size_t i = 0; i < value_member_count(places); i++)
        for (size_t j = 0; j < value_item_count(places.members[i].value); j++)
            list_add(&rules, value_with(arena, places.members[i].value.items[j], STR("namespace"),
                                        places.members[i].key));
    errand->rules = value_copy(&errand->arena, list_finish(&rules));
    return true;
}

// The trial holds all the policies, so only its findings are kept while the errand goes on.
static bool check(Errand *errand, const Catalog *catalog, Value config_maps) {
    Arena scratch = arena_make(MAX_MEMORY), *own = &errand->arena;
    GuardFinding found;
    PolicyNeeds needs = {0};
    bool checked = guard_check(&scratch, catalog, config_maps, errand->config_map, &found, &needs,
                               &(Diag){0}) &&
                   find_rules(errand, &scratch, &needs);
    if (checked)
        errand->finding.refusal = str_copy(own, found.refusal);
    for (size_t i = 0; checked && i < found.warnings.len; i++)
        checked = VEC_PUSH(own, &errand->finding.warnings, str_copy(own, found.warnings.items[i]));
    arena_free(&scratch);
    return checked && !own->exhausted;
}

// ---- The controlling thread ----

static Errand *first_in(Link *list) {
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): an errand leaves its list before it is freed
    return list_is_empty(list) ? NULL : LIST_ITEM(list->next, Errand, link);
}

void errands_take(Errands *errands) {
    uv_mutex_lock(&errands->lock);
    list_append_all(&errands->taken, &errands->inbox);
    uv_mutex_unlock(&errands->lock);
}

void errands_answer(Errands *errands, const Catalog *catalog, Value config_maps) {
    for (Errand *errand; (errand = first_in(&errands->taken));) {
        list_append(&errands->checking, &errand->link);
        if (value_exists(errand->config_map) && !(catalog && check(errand, catalog, config_maps)))
            (void)VEC_PUSH(&errand->arena, &errand->finding.warnings,
                           STR("usher could not check this policy: see its log"));
        ask_next(errand);
    }
}

static void on_bell(uv_async_t *bell) {
    const Errands *errands = bell->data;
    errands->arrived(errands->data);
}

bool errands_open(Errands *errands, Diag *diag) {
    list_init(&errands->inbox);
    list_init(&errands->taken);
    list_init(&errands->checking);
    errands->bell.data = errands;
    int status = uv_mutex_init(&errands->lock);
    if (status == 0)
        status = uv_async_init(kube_client_loop(errands->client), &errands->bell, on_bell);
    return status == 0 ||
           diag_fail(diag, NO_SPAN, "cannot make an event loop: %s", uv_strerror(status));
}

void errands_close(Errands *errands) {
    errands_take(errands);
    list_append_all(&errands->taken, &errands->checking);
    for (Errand *errand; (errand = first_in(&errands->taken));) {
        list_remove(&errand->link);
        kube_cancel(errand->call);
        errand_forget(errand);
    }
    uv_mutex_destroy(&errands->lock);
    uv_close((uv_handle_t *)&errands->bell, NULL);
}
