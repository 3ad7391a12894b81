#include "data/build.h"
#include "kube/list_progress.h"
#include "support/test.h"

typedef struct {
    const char *what;
    size_t objects;      // in each page
    size_t only_every;   // other pages are empty
    size_t token_period; // 0: every token is new
    bool same_objects;
    bool has_selector;
    size_t announced, falls_by; // remainingItemCount, and its change from page to page
    size_t accepted;            // pages
    const char *cause;
} EndlessCase;

static Value page_of(Arena *arena, const EndlessCase *row, size_t number) {
    static Value items[100000];
    size_t token = row->token_period ? number % row->token_period : number;
    Str name = str_format(arena, "%zu", row->same_objects ? 0 : number);
    items[0] = MAP_OF(arena, FIELD("metadata", MAP_OF(arena, FIELD("name", value_string(name)))));
    bool is_empty = row->only_every && number % row->only_every;
    size_t remaining = row->announced - size_min(number * row->falls_by, row->announced);
    Value metadata = MAP_OF(arena, FIELD("continue", value_string(str_format(arena, "%zu", token))),
                            FIELD("remainingItemCount", value_int((int64_t)remaining)));
    return MAP_OF(arena, FIELD("metadata", metadata),
                  FIELD("items", value_list(items, is_empty ? 0 : row->objects)));
}

static void every_endless_list_is_refused_at_its_limit(void **state) {
    (void)state;
    // clang-format off
    static const EndlessCase cases[] = {
        {"one token", 50, .token_period = 1, .accepted = 1, .cause = "continue token"},
        {"short cycle", 50, .token_period = 7, .accepted = 7, .cause = "continue token"},
        {"long cycle", 50, .token_period = 100, .accepted = 227, .cause = "continue token"},
        {"same objects", 50, .same_objects = true, .accepted = 1, .cause = "page of objects"},
        {"empty", 0, .accepted = 2000, .cause = "2000 empty pages"},
        {"mostly empty", 1, .only_every = 2001, .accepted = 10000, .cause = "nearly empty"},
        {"new objects", 100000, .accepted = 3, .cause = " 300000 objects"},
        {"selected", 100000, .has_selector = true, .accepted = 20, .cause = "2000000 objects"},
        {"announced", 100000, .announced = 400000, .falls_by = 100000, .accepted = 10,
         .cause = "1000000 objects"},
        {"never fewer", 100000, .announced = 400000, .accepted = 3, .cause = " 300000 objects"},
    };
    // clang-format on
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        KubeListProgress progress = {.has_selector = cases[i].has_selector};
        Diag diag = {0};
        size_t pages = 0;
        while (
            kube_list_progress_note(&progress, page_of(test_arena(), &cases[i], pages), 500, &diag))
            pages++;
        expect_contains(cases[i].what, str_from(diag.message), cases[i].cause);
        assert_int_equal(pages, cases[i].accepted);
    }
}

static void a_list_may_start_again_only_so_often(void **state) {
    (void)state;
    KubeListProgress progress = {0};
    Value page = page_of(test_arena(), &(EndlessCase){.objects = 100000}, 0);
    size_t attempts = 0;
    for (; kube_list_progress_note(&progress, page, 500, &(Diag){0}); attempts++)
        kube_list_progress_rewind(&progress);
    assert_int_equal(attempts, 6);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_endless_list_is_refused_at_its_limit),
        cmocka_unit_test(a_list_may_start_again_only_so_often),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
