// A CEL expression, compiled and evaluated: once with types checked, as a mutation has it, and once
// without, which hands every function the arguments that only `dyn` could smuggle in. Both are done
// with the native libraries, and again with Kyverno's.
#include "cel/lib/kyverno/generator.h"
#include "cel/lib/lookups.h"
#include "cel/libraries.h"
#include "cel/program.h"
#include "cel/to_json.h"
#include "data/build.h"
#include "data/json.h"
#include "support/fuzz.h"

// Far below the real limits, which take seconds to reach, but enough for one x509.decode.
#define COST_LIMIT 8000
#define STEP_LIMIT 30000

static const CelField variables[] = {{"object", CEL_DYN}, {"name", CEL_STRING}, {"n", CEL_INT}};

static const Str object_json = STR_INIT(
    "{\"metadata\":{\"name\":\"web\",\"labels\":{\"a/b\":\"c\",\"\":\"\"}},\"none\":null,"
    "\"ints\":[3,-1,9223372036854775807],\"mixed\":[1,2.5,\"x\",null,[true],{\"k\":1e300}],"
    "\"spec\":{\"containers\":[{\"name\":\"a\",\"image\":\"a:1\"},{\"name\":\"\\u00e9\"}]}}");

static const CelLibrary *const kyverno_libraries[] = {CEL_KUBERNETES_LIBRARIES,
                                                      CEL_KYVERNO_LIBRARIES,
                                                      &cel_kyverno_image_metadata_library,
                                                      &cel_kyverno_refused_library,
                                                      &cel_kyverno_resource_library,
                                                      &cel_kyverno_generator_library,
                                                      NULL};

static Value find_one(void *self, Arena *arena, const CelLookup *lookup) {
    (void)self;
    return LIST_OF(arena, MAP_OF(arena, FIELD("kind", value_string(lookup->kind))));
}

static Value allow(void *self, Arena *arena, Value spec) {
    (void)self, (void)spec;
    return MAP_OF(arena, FIELD("allowed", value_bool(true)));
}

static Str nonce(void *self, Arena *arena) {
    (void)self, (void)arena;
    return STR("1");
}

static Str evaluate(Arena *arena, const CelProgram *program, const Value *values) {
    CelHost host = {.look_up = find_one,
                    .nonce = nonce,
                    .post_access_review = allow,
                    .now = cel_timestamp(1700000000, 0, 0)};
    CelEval eval = {arena, &host, COST_LIMIT, values, .steps = CEL_STEP_LIMIT - STEP_LIMIT};
    Value result = cel_run(program, &eval);
    REQUIRE(arena, value_exists(result), "the result is absent");
    REQUIRE(arena, cel_is_error(result) || (eval.stop == CEL_RUNNING && eval.cost <= COST_LIMIT),
            "a spent budget was absorbed");
    if (arena->exhausted || cel_is_error(result))
        return cel_is_error(result) ? cel_error_text(result) : STR("");
    Value json = cel_to_json(&eval, result, CEL_JSON_DISPLAY);
    if (cel_is_error(json))
        return cel_error_text(json);
    Str text = json_text(arena, json);
    require_json(arena, "the result", text);
    return text;
}

static Str run(Arena *arena, const CelEnv *env, const Source *source, const Value *values) {
    const CelProgram *program;
    Diag diag = {0};
    if (!cel_compile(arena, env, source, &program, &diag))
        return require_described(arena, &diag);
    if (arena->exhausted)
        return STR("");
    Str first = evaluate(arena, program, values);
    require_text(arena, "a second evaluation", evaluate(arena, program, values), first);
    return first;
}

Str fuzz_one(Arena *arena, Str input) {
    Value values[] = {require_json(arena, "the object", object_json), value_cstr("h\xc3\xa9-1"),
                      value_int(2)};
    Source source = {STR("input"), input};
    Buf results = buf_in(arena);
    for (unsigned i = 0; i < 4; i++) {
        CelEnv env = {.variables = variables,
                      .variable_count = COUNT_OF(variables),
                      .mutation = true,
                      .unchecked = i % 2 == 1,
                      .libraries = i < 2 ? cel_native_libraries : kyverno_libraries};
        buf_add(&results, run(arena, &env, &source, values));
    }
    return buf_str(&results);
}
