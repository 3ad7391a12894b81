// The watching resolver's view. The token file does not exist, so every request fails before a
// socket is opened.
#include "support/test.h"

#include "facts/resolver.h"
#include "kube/session.h"

static KubeSession *session;
static bool is_answered;

static void on_answer(void *caller, uint64_t id) {
    (void)id;
    is_answered = control_caller_wake(caller);
}

// Stands in for a control thread that answers a question before its poster looks at it again.
static void answer_at_once(FactView *view) {
    (void)view;
    kube_session_wait(session, &is_answered);
}

static void it_reads_an_informer_again_that_settles_during_a_run(void **state) {
    (void)state;
    Arena arena = arena_make(MIB);
    KubeConfig config = {.token_path = STR("/dev/null/token")};
    Diag diag = {0};
    ControlQueue queue;
    assert_true(url_parse(&arena, STR("https://127.0.0.1:1"), "https", &config.server, &diag));
    assert_true(kube_session_open(&arena, &config, &session, &diag));
    KubeClient *client = kube_session_client(session);
    assert_true(control_queue_open(&queue, kube_client_loop(client), &diag));
    FactResolver *resolver = fact_resolver_open(
        &(FactResolverOptions){.client = client, .queue = &queue, .reader_count = 1});
    PolicyWatch watch = {.gvk = gvk_make(STR("v1"), STR("ConfigMap"))};
    PolicyNeeds needs = {.watches = {&watch, 1}};
    assert_true(fact_resolver_set_needs(resolver, &needs, &diag));

    ControlCaller caller = {.waker = {on_answer, &caller}};
    FactView facts = {.resolver = resolver, .caller = &caller, .wait = answer_at_once};
    ClusterView view = fact_view(&facts);
    Value list;
    Fact fact = view.list(view.self, &arena, watch.gvk, STR(""), &list);
    assert_false(caller.pending);
    assert_int_equal(fact.state, FACT_FAILED);
    assert_true(str_has_prefix(fact.error, STR("cannot watch ConfigMap: cannot read /dev/null/")));

    control_caller_release(&caller, NULL, NULL);
    control_queue_close(&queue);
    fact_resolver_close(resolver);
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_reads_an_informer_again_that_settles_during_a_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
