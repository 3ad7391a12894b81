#include "support/cel.h"

#include "cel/to_json.h"
#include "data/json.h"

#include <inttypes.h>

static const CelField variables[] = {{"object", CEL_DYN}};

const CelLibrary *const test_kyverno_libraries[] = {CEL_KUBERNETES_LIBRARIES, CEL_KYVERNO_LIBRARIES,
                                                    NULL};

static bool report(const CelCase *row, const char *kind, Str got) {
    const char *want = row->want ? row->want : row->error ? row->error : row->refused;
    print_error("%.300s\n   got: %s%.*s\n  want: %s\n", row->expression, kind, STR_ARG(got),
                want ? want : "");
    return false;
}

static bool check_result(const CelCase *row, CelEval *eval, Value result) {
    if (!cel_is_error(result))
        result = cel_to_json(eval, result, CEL_JSON_DISPLAY);
    if (cel_is_error(result))
        return (row->error && str_is(cel_error_text(result), row->error)) ||
               report(row, "error: ", cel_error_text(result));
    // Through text, so that a uint meets the same reader as the expected value.
    Str got = json_text(eval->arena, result);
    return (row->want && value_equal(test_json(got.ptr), test_json(row->want))) ||
           report(row, "", got);
}

static bool run_case(Arena *arena, const CelLibrary *const *libraries, const CelCase *row,
                     const CelHost *host) {
    CelEnv env = {.variables = variables,
                  .variable_count = COUNT_OF(variables),
                  .release = row->release,
                  .mutation = row->mutation,
                  .allows_mixed_literals = row->allows_mixed_literals,
                  .libraries = row->libraries ? row->libraries : libraries};
    Source source = {STR("test"), str_from(row->expression)};
    const CelProgram *program;
    Diag diag = {0};
    if (!cel_compile(arena, &env, &source, &program, &diag)) {
        Buf text = buf_in(arena);
        diag_render_brief(&text, &diag);
        bool expected = row->refused && (str_contains(buf_str(&text), str_from(row->refused)) ||
                                         strstr(diag.message, row->refused));
        return expected || report(row, "refused: ", buf_str(&text));
    }
    Value object = row->object ? test_json(row->object) : value_null();
    CelEval eval = {
        .arena = arena, .host = host, .cost_limit = CEL_COST_LIMIT, .variables = &object};
    eval.steps = row->steps_left ? CEL_STEP_LIMIT - row->steps_left : 0;
    if (!check_result(row, &eval, cel_run(program, &eval)))
        return false;
    uint64_t want = row->cost == CEL_FREE ? 0 : row->cost;
    if (row->cost && eval.cost != want)
        print_error("%.300s\n  costs %" PRIu64 ", not %" PRIu64 "\n", row->expression, eval.cost,
                    want);
    return !row->cost || eval.cost == want;
}

void expect_cel_cases(const CelCase *cases, size_t count, const CelHost *host) {
    expect_cel_cases_in(cel_native_libraries, cases, count, host);
}

void expect_cel_cases_in(const CelLibrary *const *libraries, const CelCase *cases, size_t count,
                         const CelHost *host) {
    size_t failures = 0;
    for (size_t i = 0; i < count; i++) {
        Arena arena = arena_make(256 * MIB);
        failures += !run_case(&arena, libraries, &cases[i], host);
        arena_free(&arena);
    }
    if (failures > 0)
        fail_msg("%zu of %zu rows failed", failures, count);
}
