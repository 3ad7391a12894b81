// Checks every library function against what the reference page says about it.
#include "cel/function.h"
#include "cel/lib/authorizer.h"
#include "data/build.h"
#include "host/time_zones.h"
#include "support/cel.h"

static Value allow(void *self, Arena *arena, Value spec) {
    (void)self, (void)spec;
    return MAP_OF(arena, FIELD("allowed", value_bool(true)), FIELD("reason", value_cstr("RBAC")));
}

static Str find_zone(void *self, Str name) {
    (void)self;
    return time_zones_find(name);
}

static Value find_nothing(void *self, Arena *arena, const CelLookup *lookup) {
    (void)self, (void)arena, (void)lookup;
    return value_list(NULL, 0);
}

static Str nonce(void *self, Arena *arena) {
    (void)self, (void)arena;
    return STR("1");
}

static const CelHost host = {.nonce = nonce,
                             .review_access = allow,
                             .time_zone = find_zone,
                             .look_up = find_nothing,
                             .now = {VALUE_TIMESTAMP, .integer = 1700000000}};

static const CelField fields[] = {{"authorizer", &cel_type_authorizer},
                                  {"authorizer.requestResource", &cel_type_resource_check}};

// NULL if the libraries or the release refuse it.
static const CelProgram *compile(const CelLibrary *const *libraries, const char *example,
                                 int release) {
    Source *source = ARENA_NEW(test_arena(), Source, 1);
    if (!source)
        return NULL;
    *source = (Source){STR("example"), str_from(example)};
    CelEnv env = {.variables = fields,
                  .variable_count = COUNT_OF(fields),
                  .release = release,
                  .mutation = true,
                  .libraries = libraries};
    const CelProgram *program;
    Diag diag = {0};
    return cel_compile(test_arena(), &env, source, &program, &diag) ? program : NULL;
}

static Value run(const CelProgram *program, Arena *arena) {
    Value user = value_empty_map();
    Value variables[] = {
        cel_authorizer(test_arena(), user),
        cel_resource_check(test_arena(), user, STR(""), STR("pods"), STR(""), STR(""), STR(""))};
    CelEval eval = {
        .arena = arena, .host = &host, .cost_limit = CEL_COST_LIMIT, .variables = variables};
    return cel_run(program, &eval);
}

static void every_function_is_described(void **state) {
    const CelLibrary *const *libraries = *state;
    const CelOverload *previous = &(CelOverload){.name = ""};
    for (CelOverloadIter it = {libraries}; cel_next_overload(&it); previous = it.overload) {
        const CelOverload *row = it.overload;
        bool is_operator = !char_is_alpha(row->name[0]);
        bool is_continued =
            strcmp(row->name, previous->name) == 0 || (row->run == previous->run && !row->doc);
        if (is_operator || (row->flags & CEL_HIDDEN) || is_continued)
            continue;
        if (!row->doc || !row->example || !strstr(row->example, row->name))
            fail_msg("%s needs a description, and an example that calls it", row->name);
    }
}

static void every_example_is_true(void **state) {
    const CelLibrary *const *libraries = *state;
    for (CelOverloadIter it = {libraries}; cel_next_overload(&it);) {
        const char *example = it.overload->example;
        if (!example)
            continue;
        const CelProgram *program = compile(libraries, example, 0);
        if (!program || !value_is_true(run(program, test_arena())))
            fail_msg("%s: %s", program ? "not true" : "refused", example);
    }
}

static void a_function_is_refused_by_the_release_that_added_it(void **state) {
    const CelLibrary *const *libraries = *state;
    for (CelOverloadIter it = {libraries}; cel_next_overload(&it);)
        if (it.overload->example && it.overload->since &&
            compile(libraries, it.overload->example, it.overload->since))
            fail_msg("1.%d accepts %s", it.overload->since, it.overload->example);
}

// Leaves `room` bytes in the arena's block, and lets it take no other.
static void leave_room(Arena *arena, size_t room) {
    while (!arena->next || (size_t)(arena->end - arena->next) < room)
        assert_non_null(ARENA_RAW(arena, char, 128));
    arena->end = arena->next + room;
    arena->limit = arena->reserved;
}

static void a_full_arena_gives_an_error_and_never_a_wrong_answer(void **state) {
    const CelLibrary *const *libraries = *state;
    for (CelOverloadIter it = {libraries}; cel_next_overload(&it);) {
        const CelProgram *program =
            it.overload->example ? compile(libraries, it.overload->example, 0) : NULL;
        for (size_t room = 0; program && room <= 2 * KIB; room += 16) {
            Arena arena = arena_make(MIB);
            leave_room(&arena, room);
            Value result = run(program, &arena);
            if (!value_is_true(result) && !(cel_is_error(result) && arena.exhausted))
                fail_msg("with %zu bytes: %s", room, it.overload->example);
            arena_free(&arena);
        }
    }
}

static void no_example_of_kyverno_compiles_in_a_native_policy(void **state) {
    (void)state;
    static const CelLibrary *const libraries[] = {CEL_KYVERNO_LIBRARIES, NULL};
    static const char *const macros[] = {"cel.bind(n, 1, n)", "proto.getExt({}, a.b)",
                                         "proto.hasExt({}, a.b)", "math.least(1, 2, 3)"};
    for (CelOverloadIter it = {libraries}; cel_next_overload(&it);)
        if (it.overload->example && compile(cel_native_libraries, it.overload->example, 0))
            fail_msg("a native policy accepts %s", it.overload->example);
    for (size_t i = 0; i < COUNT_OF(macros); i++) {
        assert_non_null(compile(test_kyverno_libraries, macros[i], 0));
        assert_null(compile(cel_native_libraries, macros[i], 0));
    }
}

#define IN_BOTH(test)                                                                              \
    cmocka_unit_test_prestate(test, (void *)cel_native_libraries),                                 \
        cmocka_unit_test_prestate(test, (void *)test_kyverno_libraries)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_BOTH(every_function_is_described),
        IN_BOTH(every_example_is_true),
        IN_BOTH(a_function_is_refused_by_the_release_that_added_it),
        IN_BOTH(a_full_arena_gives_an_error_and_never_a_wrong_answer),
        cmocka_unit_test(no_example_of_kyverno_compiles_in_a_native_policy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
