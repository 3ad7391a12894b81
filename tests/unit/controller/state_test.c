#include "controller/registration/state.h"

#include "support/test.h"

static WebhookGroupVec one_group(const char *name, const char *id) {
    WebhookGroup group = {.name = str_from(name)};
    WebhookGroupVec groups = {0};
    assert_true(VEC_PUSH(test_arena(), &group.members, (WebhookRequirement){str_from(id)}) &&
                VEC_PUSH(test_arena(), &groups, group));
    return groups;
}

static RegistrationState written(const RegistrationState *old, WebhookGroupVec groups, int64_t now,
                                 Str *text) {
    *text = registration_state_format(test_arena(), old, (RegistrationState){groups}, now);
    return registration_state_parse(test_arena(), *text);
}

static void state_is_stable_and_bounded(void **state) {
    (void)state;
    WebhookGroupVec a = one_group("a", "p/p"), b = one_group("b", "q/q");
    Str text, again;
    RegistrationState stored = written(&(RegistrationState){0}, a, 100, &text);
    stored = written(&stored, b, 200, &text);
    expect_contains("retired", text, "\"retired\":{\"a\":{\"at\":200,\"members\":[\"p/p\"]}}");
    written(&stored, b, 900, &again);
    assert_true(str_eq(text, again));
    written(&stored, (WebhookGroupVec){0}, 900, &text);
    expect_contains("pruned", text, "\"retired\":{\"b\":{\"at\":900,\"members\":[\"q/q\"]}}");

    Buf large = buf_in(test_arena());
    buf_add_repeat(&large, 'x', REGISTRATION_STATE_MAX_SIZE);
    assert_true(written(&stored, one_group("a", buf_cstr(&large)), 900, &text).is_truncated);
    expect_text("truncated", text, "{\"format\":1,\"authorities\":{},\"cut\":true}");
}

// Replicas of two releases run side by side during an upgrade, and must write the same bytes.
static void the_released_format_is_written_back_unchanged(void **state) {
    (void)state;
    const char *released =
        "{\"format\":1,\"config\":{\"mode\":\"warn\"},\"groups\":{\"fail-1-2\":[{\"member\":\"p/"
        "b\","
        "\"from\":[\"one\",\"two\"],\"fails\":true,\"reinvoked\":true,\"exact\":true,"
        "\"versions\":\"v1\",\"rules\":[1],\"namespaces\":[2],\"objects\":[3],"
        "\"matchConditions\":[4]}]},\"version\":\"7\",\"retired\":{\"fail-1-1\":{\"at\":5,"
        "\"version\":\"6\",\"members\":[\"p/a\"]}},\"authorities\":{\"aa\":{\"since\":1,"
        "\"retired\":2},\"bb\":{\"since\":2}}}";
    RegistrationState old = registration_state_parse(test_arena(), str_from(released)), next = old;
    next.sources_version = STR("8");
    expect_text("state", registration_state_format(test_arena(), &old, next, 1000), released);
}

static void an_unreadable_state_is_empty(void **state) {
    (void)state;
    static const char *const texts[] = {"", "{", "[1]", "{\"format\":2,\"groups\":{\"a\":[]}}"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        RegistrationState parsed = registration_state_parse(test_arena(), str_from(texts[i]));
        assert_true(!parsed.has_groups && parsed.groups.len == 0 && !parsed.is_truncated);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(state_is_stable_and_bounded),
        cmocka_unit_test(the_released_format_is_written_back_unchanged),
        cmocka_unit_test(an_unreadable_state_is_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
