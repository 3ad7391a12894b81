// facts/question.c: how the control thread answers each type of question.
//
// Requests never share an answer. An answer that was fetched for an earlier request could predate
// the Namespace or the RoleBinding that a later request depends on.
#include "facts/internal.h"

#include "data/build.h"
#include "host/log.h"
#include "k8s/object.h"

#include <stdlib.h>

#define TIMEOUT_CHECK_MS 100
#define LOG_INTERVAL_MS 10000
#define MAX_ANSWER_MEMORY (64 * MIB)
#define MAX_LIST_MEMORY (1024 * MIB)

static uint64_t now(const FactResolver *resolver) {
    return uv_now(resolver->timeout_timer.loop);
}

static void answer(FactQuestion *question, FactState state, Str error) {
    kube_cancel(question->call);
    kube_group_close(question->pages);
    linked_list_remove(&question->link);
    question->fact = (Fact){state, str_copy(&question->job.arena, error)};
    if (question->job.arena.exhausted)
        question->fact =
            (Fact){FACT_FAILED, STR("what the policies read of the cluster needs too much memory")};
    control_job_finish(&question->job);
}

// `brief` is the one line that stands for `cause` under KUBE_ADVICE_BRIEF.
static void answer_with_failure(FactQuestion *question, const Diag *cause, Str brief) {
    if (question->resolver->options.advice == KUBE_ADVICE_BRIEF) {
        answer(question, FACT_FAILED, brief);
        return;
    }
    Arena *arena = &question->job.arena;
    Diag *kept = ARENA_RAW(arena, Diag, 1);
    if (kept)
        *kept = *cause;
    question->failure = kept;
    Buf text = {0};
    diag_render_brief(&text, cause);
    answer(question, FACT_FAILED, buf_str(&text));
    buf_free(&text);
}

static void answer_with_value(FactQuestion *question, Value value, ValueKind expected) {
    question->value = value;
    if (value.kind != expected)
        answer(question, FACT_FAILED, STR("the API server's answer is incomplete"));
    else
        answer(question, FACT_KNOWN, STR(""));
}

// ---- Questions that send a request of their own ----

static KubeTarget target_of(const FactKey *key) {
    return (KubeTarget){.group = key->gvk.group,
                        .version = key->gvk.version,
                        .resource = key->resource,
                        .namespace_name = key->namespace_name,
                        .name = key->name};
}

// A request ends a little before its question would, because the client's error says more than
// ours. 0 is the client's default.
static uint64_t request_timeout_ms(const FactResolver *resolver) {
    return resolver_is_watching(resolver) ? FACT_QUESTION_TIMEOUT_MS - 2 * TIMEOUT_CHECK_MS : 0;
}

// The API server would refuse every replica alike. Any other failure may be that of this replica's
// own path to the API server, or of its credentials.
static bool is_refusal(int http_status) {
    return http_status == 400 || http_status == 403 || http_status == 422 || http_status == 429;
}

static bool send_request(FactQuestion *question, KubeRequest request, KubeDone *done) {
    FactResolver *resolver = question->resolver;
    request.timeout_ms = request_timeout_ms(resolver);
    question->call =
        kube_send(resolver->options.client, &request, &question->job.arena, done, question);
    return question->call != NULL;
}

static void fail_request(FactQuestion *question, const KubeReply *reply, const char *verb,
                         const char *log_message) {
    FactResolver *resolver = question->resolver;
    KubeTarget target = target_of(&question->key);
    Diag cause = kube_explain_failure(reply, resolver->options.advice, verb, target);
    uint64_t *next_log_at = &resolver->next_log_at[question->key.type];
    // Any other refusal may quote what was asked, and so the object under review.
    bool is_safe_to_log = reply->status == 403 || reply->status == 401 || reply->status == 0;
    if (resolver_is_watching(resolver) && is_safe_to_log && now(resolver) >= *next_log_at) {
        *next_log_at = now(resolver) + LOG_INTERVAL_MS;
        log_diag(LOG_WARN, log_message, &cause);
    }
    question->is_cut_off = !is_refusal(reply->status);
    answer_with_failure(question, &cause,
                        kube_fetch_status(&question->job.arena, reply, verb, target).reason);
}

// Informers drop managedFields too, so a policy sees the same object in both modes.
static void on_object(void *data, const KubeReply *reply) {
    FactQuestion *question = data;
    question->call = NULL;
    if (reply->ok)
        answer_with_value(question, kube_without_managed_fields(&question->job.arena, reply->json),
                          VALUE_MAP);
    else if (kube_is_not_found(reply))
        answer(question, FACT_MISSING, reply->message);
    else // while watching, Namespaces are the only objects that are fetched
        fail_request(question, reply, "get", "cannot read a Namespace");
}

static bool start_object(FactQuestion *question) {
    return send_request(question, kube_get(&question->job.arena, target_of(&question->key)),
                        on_object);
}

static void on_listed(void *data) {
    FactQuestion *question = data;
    const KubeFetched *listed = &question->listed;
    if (listed->fetch.state != KUBE_FETCH_OK) {
        question->is_cut_off = !is_refusal(listed->http_status);
        answer_with_failure(question, listed->error, listed->fetch.reason);
        return;
    }
    ListBuilder objects = {.arena = &question->job.arena};
    list_add_all(&objects, listed->value);
    // The API server lists in the order of its storage keys, in which "a-b/x" comes before "a/x".
    if (objects.len > 0)
        qsort(objects.items, objects.len, sizeof *objects.items, object_compare_names);
    answer_with_value(question, list_finish(&objects), VALUE_LIST);
}

static bool start_list(FactQuestion *question) {
    const FactResolver *resolver = question->resolver;
    const FactKey *key = &question->key;
    Arena *arena = &question->job.arena;
    KubeListOptions options = {.target = target_of(key),
                               .label_selector = key->detail,
                               .field_selector = kube_name_selector(arena, key->name),
                               .max_memory = arena->limit,
                               .timeout_ms = request_timeout_ms(resolver),
                               .transform = kube_without_managed_fields};
    options.target.name = STR("");
    question->pages = kube_group_open(resolver->options.client,
                                      &(KubeGroupOptions){.advice = resolver->options.advice});
    if (!question->pages)
        return false;
    kube_fetch_list(question->pages, arena, &options, &question->listed, on_listed, question);
    return true;
}

static void on_access_review(void *data, const KubeReply *reply) {
    FactQuestion *question = data;
    question->call = NULL;
    if (reply->ok)
        answer_with_value(question, value_field(reply->json, "status"), VALUE_MAP);
    else
        fail_request(question, reply, "create", "cannot review access");
}

static bool start_access_review(FactQuestion *question) {
    Arena *arena = &question->job.arena;
    KubeRequest request = {
        .method = "POST",
        .path = kube_path(arena, target_of(&question->key)),
        .body = str_format(arena,
                           "{\"apiVersion\":\"authorization.k8s.io/v1\","
                           "\"kind\":\"SubjectAccessReview\",\"spec\":%.*s}",
                           STR_ARG(question->key.detail)),
        .repeatable = true,
        .expects_quick_reply = true,
    };
    return send_request(question, request, on_access_review);
}

// ---- Questions that wait for a shared cache ----

static bool poll_informer(const FactQuestion *question, Fact *out) {
    const FactKey *key = &question->key;
    PolicyWatch watch = {.gvk = key->gvk,
                         .namespace_name = key->namespace_name,
                         .label_selector = key->detail,
                         .is_plural = key->resource.len > 0};
    const KubeInformer *informer = informer_set_find(question->resolver->informers, watch);
    *out = (Fact){FACT_KNOWN};
    return !informer || kube_informer_state(informer) != KUBE_INFORMER_STARTING;
}

static bool start_discovery(FactQuestion *question) {
    question->discovery_attempt = discovery_cache_refresh(question->resolver->discovery);
    return true;
}

static bool poll_discovery(const FactQuestion *question, Fact *out) {
    const DiscoveryCache *discovery = question->resolver->discovery;
    Str error = discovery_cache_error(discovery);
    *out = (Fact){error.len ? FACT_FAILED : FACT_KNOWN, error};
    return discovery_cache_attempts(discovery) >= question->discovery_attempt;
}

static bool start_schema(FactQuestion *question) {
    FactResolver *resolver = question->resolver;
    SchemaKey key = schema_key_of(&question->key);
    bool waits_for_new_crd = resolver->needs_schemas && !schema_builtin(key.gvk);
    return schema_cache_find(resolver->schemas, key) ||
           schema_cache_fetch(resolver->schemas, key, waits_for_new_crd);
}

static bool poll_schema(const FactQuestion *question, Fact *out) {
    const SchemaEntry *entry =
        schema_cache_find(question->resolver->schemas, schema_key_of(&question->key));
    if (entry)
        *out = entry->fact;
    return entry != NULL;
}

// ---- All questions ----

static const struct {
    // Begins the work. False if that is not possible now.
    bool (*start)(FactQuestion *question);
    // For work that does not call `answer` by itself: gives the answer if it is ready.
    bool (*poll)(const FactQuestion *question, Fact *out);
    const char *timeout_error; // NULL: the usual one
} types[FACT_TYPE_COUNT] = {
    [FACT_OBJECT] = {start_object},
    [FACT_LIST] = {start_list},
    [FACT_ACCESS_REVIEW] = {start_access_review},
    [FACT_INFORMER_SYNC] = {NULL, poll_informer,
                            "the first list from the API server is not complete yet"},
    [FACT_DISCOVERY] = {start_discovery, poll_discovery},
    [FACT_OPENAPI] = {start_schema, poll_schema},
    [FACT_CRD] = {start_schema, poll_schema},
};

static void poll_question(FactQuestion *question) {
    FactType type = question->key.type;
    const char *timeout_error = types[type].timeout_error;
    Fact fact;
    bool is_ready = types[type].poll && types[type].poll(question, &fact);
    if (!is_ready && now(question->resolver) < question->deadline)
        return;
    if (!is_ready)
        fact =
            (Fact){FACT_FAILED, str_from(timeout_error ? timeout_error
                                                       : "the API server did not answer in time")};
    // A first list takes as long in every replica.
    question->is_cut_off = fact.state == FACT_FAILED && type != FACT_INFORMER_SYNC;
    answer(question, fact.state, fact.error);
}

void fact_questions_poll(FactResolver *resolver) {
    ListLink *open = &resolver->open_questions;
    for (ListLink *link = open->next, *next; link != open; link = next) {
        next = link->next;
        poll_question(LINKED_LIST_ITEM(link, FactQuestion, link));
    }
    if (linked_list_is_empty(open))
        uv_timer_stop(&resolver->timeout_timer);
}

void fact_questions_cancel(FactResolver *resolver) {
    ListLink *open = &resolver->open_questions;
    for (ListLink *link = open->next, *next; link != open; link = next) {
        next = link->next;
        answer(LINKED_LIST_ITEM(link, FactQuestion, link), FACT_FAILED, STR("usher is stopping"));
    }
}

static void on_timeout_check(uv_timer_t *timer) {
    fact_questions_poll(timer->data);
}

static void start_question(ControlJob *job) {
    FactQuestion *question = (FactQuestion *)job;
    FactResolver *resolver = question->resolver;
    FactType type = question->key.type;
    // A command may be waiting for its user to log in, so it has only the client's timeouts.
    question->deadline =
        resolver_is_watching(resolver) ? now(resolver) + FACT_QUESTION_TIMEOUT_MS : UINT64_MAX;
    linked_list_init(&question->link);
    linked_list_append(&resolver->open_questions, &question->link);
    if (!uv_is_active((uv_handle_t *)&resolver->timeout_timer))
        uv_timer_start(&resolver->timeout_timer, on_timeout_check, TIMEOUT_CHECK_MS,
                       TIMEOUT_CHECK_MS);
    if (types[type].start && !types[type].start(question))
        answer(question, FACT_FAILED, STR("too much is being asked of the API server"));
    else if (types[type].poll)
        poll_question(question);
}

FactQuestion *fact_question_find(FactResolver *resolver, ControlCaller *caller, Arena *scratch,
                                 const FactKey *key, bool may_post) {
    FactKey copy = *key;
    Str *parts[] = {&copy.gvk.group,      &copy.gvk.version, &copy.gvk.kind, &copy.resource,
                    &copy.namespace_name, &copy.name,        &copy.detail};
    // Policies choose some of the parts, so each has its length in front: no separator is safe.
    Buf job_key = buf_in(scratch);
    buf_add_char(&job_key, (char)key->type);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        buf_add(&job_key, (Str){(const char *)&parts[i]->len, sizeof parts[i]->len});
        buf_add(&job_key, *parts[i]);
    }
    if (job_key.failed)
        return NULL;
    FactQuestion *question = control_caller_find(caller, buf_str(&job_key));
    if (question || !may_post)
        return question;

    question = control_job_new(sizeof *question,
                               key->type == FACT_LIST ? MAX_LIST_MEMORY : MAX_ANSWER_MEMORY);
    if (!question)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        *parts[i] = str_copy(&question->job.arena, *parts[i]);
    question->key = copy;
    question->resolver = resolver;
    return control_job_post(resolver->options.queue, caller, &question->job, buf_str(&job_key),
                            start_question)
               ? question
               : NULL;
}
