// facts/question.c: the control thread's answers to what requests could not find in memory.
//
// No answer is shared between requests. One that was fetched for an earlier request could predate
// the Namespace or the RoleBinding that this one depends on.
#include "facts/internal.h"

#include "data/build.h"
#include "host/log.h"
#include "kube/rbac.h"

#include <stdlib.h>

#define DEADLINE_CHECK_MS 100
#define COMPLAINT_GAP_MS 10000
#define MAX_QUESTION_MEMORY (64 * MIB)

static void release(KubeQuestion *question) {
    if (atomic_fetch_sub(&question->holders, 1) > 1)
        return;
    arena_free(&question->arena);
    free(question);
}

void kube_live_forget(void *questions) {
    for (KubeQuestion *question = questions, *older; question; question = older) {
        older = question->older;
        release(question);
    }
}

KubeQuestion *live_post_question(FactResolver *resolver, KubeWaker waker, Topic topic, Gvk gvk,
                                 Str text) {
    KubeQuestion *question = malloc(sizeof *question);
    if (!question)
        return NULL;
    *question = (KubeQuestion){.topic = topic, .waker = waker, .holders = 2, .resolver = resolver};
    question->arena = arena_make(MAX_QUESTION_MEMORY);
    Arena *arena = &question->arena;
    question->gvk =
        (Gvk){str_copy(arena, gvk.group), str_copy(arena, gvk.version), str_copy(arena, gvk.kind)};
    question->text = str_copy(arena, text);
    if (arena->exhausted) {
        arena_free(arena);
        free(question);
        return NULL;
    }
    question->next = atomic_load(&resolver->inbox);
    while (!atomic_compare_exchange_weak(&resolver->inbox, &question->next, question)) {
    }
    uv_async_send(&resolver->bell);
    return question;
}

static void close_question(KubeQuestion *question) {
    kube_cancel(question->call);
    *question->link = question->next;
    if (question->next)
        question->next->link = question->link;
}

static void answer(KubeQuestion *question, FactState state, Str error) {
    close_question(question);
    question->fact = (Fact){state, str_copy(&question->arena, error)};
    atomic_store(&question->answered, true);
    question->waker.wake(question->waker.target, question->waker.request);
    release(question);
}

// ---- Questions with a request of their own ----

static void answer_with_failure(KubeQuestion *question, const KubeReply *reply) {
    bool is_access = question->topic == ASK_ACCESS;
    Arena *arena = &question->arena;
    Diag cause = reply->error;
    if (reply->status == 403) {
        Str advice = is_access ? kube_rule_advice(arena, STR("authorization.k8s.io"),
                                                  STR("subjectaccessreviews"), "create")
                               : kube_rule_advice(arena, STR(""), STR("namespaces"), "get");
        diag_set_fix(&cause, "%.*s", STR_ARG(advice));
    }
    uint64_t now = uv_now(question->resolver->bell.loop);
    uint64_t *next_complaint = &question->resolver->next_complaint[question->topic];
    // Any other refusal may quote what was asked, and so the object.
    if ((reply->status == 403 || reply->status == 401 || reply->status == 0) &&
        now >= *next_complaint) {
        *next_complaint = now + COMPLAINT_GAP_MS;
        log_diag(LOG_WARN, is_access ? "cannot review access" : "cannot read a Namespace", &cause);
    }
    Buf text = buf_in(arena);
    diag_render_brief(&text, &cause);
    answer(question, FACT_FAILED, buf_str(&text));
}

static void on_reply(void *data, const KubeReply *reply) {
    KubeQuestion *question = data;
    question->call = NULL;
    if (question->topic == ASK_NAMESPACE && kube_is_not_found(reply)) {
        answer(question, FACT_MISSING, reply->message);
        return;
    }
    if (!reply->ok) {
        answer_with_failure(question, reply);
        return;
    }
    question->value =
        question->topic == ASK_ACCESS
            ? value_field(reply->json, "status")
            : value_with_path(&question->arena, reply->json, "metadata.managedFields", NO_VALUE);
    if (question->value.kind == VALUE_MAP)
        answer(question, FACT_KNOWN, STR(""));
    else
        answer(question, FACT_FAILED, STR("the API server's answer is incomplete"));
}

static KubeRequest access_request(Arena *arena, Str spec) {
    return (KubeRequest){
        .method = "POST",
        .path = STR("/apis/authorization.k8s.io/v1/subjectaccessreviews"),
        .body = str_format(arena,
                           "{\"apiVersion\":\"authorization.k8s.io/v1\","
                           "\"kind\":\"SubjectAccessReview\",\"spec\":%.*s}",
                           STR_ARG(spec)),
        .repeatable = true,
    };
}

static bool send_request(KubeQuestion *question) {
    Arena *arena = &question->arena;
    KubeRequest request =
        question->topic == ASK_ACCESS
            ? access_request(arena, question->text)
            : kube_get(arena, kube_target("v1", "namespaces", STR(""), question->text));
    // A little less, since the client's own error says more than ours.
    request.timeout_ms = KUBE_LIVE_PATIENCE_MS - 2 * DEADLINE_CHECK_MS;
    question->call = kube_send(question->resolver->client, &request, arena, on_reply, question);
    return question->call != NULL;
}

// ---- Questions that wait for shared work ----

static SchemaKey key_of(const KubeQuestion *question) {
    return live_definition_key(question->topic, question->gvk, question->text);
}

static bool is_finished(const KubeQuestion *question, Fact *out) {
    const FactResolver *resolver = question->resolver;
    *out = (Fact){FACT_KNOWN};
    if (question->topic == ASK_CACHE) {
        PolicyWatch need = {question->gvk};
        str_cut(question->text, '\n', &need.namespace_name, &need.label_selector);
        const KubeInformer *cache = live_find_cache(resolver, need);
        return !cache || kube_informer_state(cache) != KUBE_INFORMER_STARTING;
    }
    if (question->topic == ASK_KINDS) {
        Str error = str_from(resolver->kinds.error.message);
        *out = (Fact){error.len ? FACT_FAILED : FACT_KNOWN, error};
        return resolver->kinds.finished >= question->kinds_attempt;
    }
    const SchemaEntry *definition = question->topic == ASK_OPENAPI || question->topic == ASK_CRD
                                        ? schema_cache_find(resolver->schemas, key_of(question))
                                        : NULL;
    if (definition)
        *out = definition->fact;
    return definition != NULL;
}

void live_review_questions(FactResolver *resolver) {
    uint64_t now = uv_now(resolver->bell.loop);
    for (KubeQuestion *question = resolver->open, *next; question; question = next) {
        next = question->next;
        Fact fact;
        if (is_finished(question, &fact))
            answer(question, fact.state, fact.error);
        else if (now >= question->deadline)
            answer(question, FACT_FAILED,
                   question->topic == ASK_CACHE
                       ? STR("the first list from the API server is not complete yet")
                       : STR("the API server did not answer in time"));
    }
    if (!resolver->open)
        uv_timer_stop(&resolver->deadline_timer);
}

static void on_deadline_check(uv_timer_t *timer) {
    live_review_questions(timer->data);
}

static bool start_work(KubeQuestion *question) {
    FactResolver *resolver = question->resolver;
    switch (question->topic) {
    case ASK_NAMESPACE:
    case ASK_ACCESS:
        return send_request(question);
    case ASK_KINDS:
        question->kinds_attempt = discovery_cache_refresh(&resolver->kinds);
        return true;
    case ASK_OPENAPI:
    case ASK_CRD:
        return schema_cache_find(resolver->schemas, key_of(question)) ||
               schema_cache_fetch(resolver->schemas, key_of(question),
                                  resolver->needs_schemas && !schema_builtin(question->gvk));
    default:
        return true;
    }
}

static void open_question(FactResolver *resolver, KubeQuestion *question) {
    question->deadline = uv_now(resolver->bell.loop) + KUBE_LIVE_PATIENCE_MS;
    question->link = &resolver->open;
    question->next = resolver->open;
    if (resolver->open)
        resolver->open->link = &question->next;
    resolver->open = question;
}

void live_take_questions(uv_async_t *bell) {
    FactResolver *resolver = bell->data;
    for (KubeQuestion *question = atomic_exchange(&resolver->inbox, NULL), *next; question;
         question = next) {
        next = question->next;
        open_question(resolver, question);
        Fact fact = {FACT_FAILED, STR("too much is being asked of the API server")};
        if (!start_work(question) || is_finished(question, &fact))
            answer(question, fact.state, fact.error);
    }
    if (!uv_is_active((uv_handle_t *)&resolver->deadline_timer))
        uv_timer_start(&resolver->deadline_timer, on_deadline_check, DEADLINE_CHECK_MS,
                       DEADLINE_CHECK_MS);
}

void live_drop_questions(FactResolver *resolver) {
    KubeQuestion *const lists[] = {resolver->open, atomic_exchange(&resolver->inbox, NULL)};
    resolver->open = NULL;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (KubeQuestion *question = lists[i], *next; question; question = next) {
            next = question->next;
            kube_cancel(question->call);
            release(question);
        }
    }
}
