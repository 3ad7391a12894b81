#include "source/intact.h"

#include "source/adopted.h"
#include "source/config_map.h"
#include "support/catalog.h"
#include "support/kyverno.h"

#define SWEEP(when)                                                                                \
    KYVERNO("DeletingPolicy", "name: sweep",                                                       \
            ON_CONFIG_MAPS "schedule: '@daily', conditions: [" CONDITION(when) "]")
#define EXCEPTION(namespace_name, policy, more)                                                    \
    KYVERNO("PolicyException", "name: keep, namespace: " namespace_name,                           \
            "policyRefs: [{kind: DeletingPolicy, name: " policy "}], " more)
#define WHEN(expression) "matchConditions: [" CONDITION(expression) "]"
#define GOOD_EXCEPTION EXCEPTION("usher-system", "sweep", WHEN("true"))
#define BAD_EXCEPTION EXCEPTION("usher-system", "sweep", WHEN("1 +"))
#define ADOPTING "adopt: kyverno"

typedef struct {
    const char *before, *objects; // adopted, at an earlier load and now
    const char *error;            // NULL if the policy is intact
    const char *config_map, *unread_kind, *config;
} Case;

static const Catalog *load(const Case *row, const char *objects, CatalogInput *input) {
    Arena *arena = test_arena();
    NodeVec documents = test_documents(objects);
    input->config = test_catalog(row->config ? row->config : ADOPTING, NO_VALUE, NULL)->config;
    for (size_t i = 0; i < documents.len; i++)
        assert_true(
            VEC_PUSH(arena, &input->sources, adopted_source(arena, documents.items[i].value)));
    if (row->config_map)
        assert_true(VEC_PUSH(
            arena, &input->sources,
            config_map_source(arena, STR("usher"), test_config_map("more", row->config_map))));
    if (row->unread_kind)
        assert_true(VEC_PUSH(arena, &input->unread,
                             (UnreadKind){STR("policies.kyverno.io"), str_from(row->unread_kind),
                                          .is_needed = true, .error.message = "forbidden"}));
    Catalog *catalog = ARENA_NEW(arena, Catalog, 1);
    assert_true(catalog && catalog_load(arena, input, catalog, &(Diag){0}));
    return catalog;
}

static void a_policy_is_intact_only_with_all_that_was_written_for_it(void **state) {
    (void)state;
    static const Case rows[] = {
        {NULL, SWEEP("true") GOOD_EXCEPTION},
        {SWEEP("true"), SWEEP("1 +"), "the DeletingPolicy 'sweep' does not load"},
        {NULL, SWEEP("true") BAD_EXCEPTION, "the PolicyException 'keep' does not load"},
        {SWEEP("true") GOOD_EXCEPTION, SWEEP("true") BAD_EXCEPTION, "'keep' does not load"},
        {NULL, SWEEP("true") EXCEPTION("usher-system", "other", WHEN("1 +"))},
        {NULL, SWEEP("true") EXCEPTION("tenant", "sweep", WHEN("1 +"))},
        {NULL, SWEEP("true") EXCEPTION("usher-system", "sweep", "evaluationMode: JSON"),
         "'keep' does not load", .config = "{" ADOPTING ", skipUnsupported: 'true'}"},
        {NULL, SWEEP("true"), "the ConfigMap 'more'", .config_map = BAD_EXCEPTION},
        {NULL, SWEEP("true"), "the ConfigMap 'more'", .config_map = "{not: yaml"},
        {NULL, SWEEP("true"), .config_map = EXCEPTION("usher-system", "other", WHEN("1 +"))},
        {NULL, SWEEP("true"), "unknown: forbidden", .unread_kind = "PolicyException"},
        {NULL, SWEEP("true"), "unknown: forbidden", .unread_kind = ""},
        {NULL, SWEEP("true"), .unread_kind = "ValidatingPolicy"},
    };
    for (const Case *row = rows; row < rows + COUNT_OF(rows); row++) {
        CatalogInput earlier = {0}, input = {0};
        input.previous = row->before ? load(row, row->before, &earlier) : NULL;
        const Catalog *catalog = load(row, row->objects, &input);
        Diag diag = {0};
        assert_int_equal(policy_set_count(catalog->set), 1);
        if (intact_check(test_arena(), &input, catalog, policy_set_at(catalog->set, 0), &diag) !=
            !row->error)
            fail_msg("row %td: %s", row - rows, diag.message);
        if (row->error)
            expect_contains("the error", str_from(diag.message), row->error);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_policy_is_intact_only_with_all_that_was_written_for_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
