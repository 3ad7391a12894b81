// Kyverno's functions that read and write JSON and YAML.
#include "cel/lib/costs.h"
#include "cel/lib/extras.h"
#include "cel/libraries.h"
#include "data/build.h"
#include "data/json.h"
#include "data/yaml.h"

#include <math.h>

// The cost of setting up libyaml's parser.
#define YAML_COST 20

// libyaml's work grows with the depth of the brackets, up to a limit of its own that takes about as
// long as this many steps.
#define MOST_YAML_STEPS (CEL_STEP_LIMIT / 4)

// A copy in which every number is a double, as Go decodes it. Each value is charged for, because
// YAML's aliases let a short text stand for a large tree.
static Value with_doubles(CelEval *eval, Value value) {
    if (!cel_charge(eval, 1))
        return cel_stop(eval, CEL_OVER_BUDGET);
    if (value.kind == VALUE_INT)
        return value_double((double)value.integer);
    if (value.kind == VALUE_DOUBLE)
        return isfinite(value_as_double(value)) ? value_double(value_as_double(value))
                                                : cel_error_from(STR("a number is out of range"));
    if (!value_is_collection(value))
        return value;
    ListBuilder list = {.arena = eval->arena};
    MapBuilder map = {.arena = eval->arena};
    for (size_t i = 0; i < value.len; i++) {
        Value child = with_doubles(eval, value_child(value, i));
        if (cel_is_error(child) || !value_exists(child))
            return child;
        if (value.kind == VALUE_LIST)
            list_add(&list, child);
        else if (cel_count_text_steps(eval, value.members[i].key))
            map_put(&map, value.members[i].key, child);
    }
    return value.kind == VALUE_LIST ? list_finish(&list) : map_finish(&map);
}

static Value not_parsed(CelEval *eval, const Diag *diag) {
    if (eval->arena->exhausted || diag->code == DIAG_NO_MEMORY)
        return cel_no_memory(eval);
    size_t line = span_position(diag->span).line;
    return line ? cel_error(eval, "%s, in line %zu of the text", diag->message, line)
                : cel_error(eval, "%s", diag->message);
}

static Value parse_json(CelEval *eval, const Value *args) {
    Source source = {.text = value_str(args[0])};
    Value value;
    Diag diag = {0};
    return json_parse(eval->arena, &source, &value, &diag) ? with_doubles(eval, value)
                                                           : not_parsed(eval, &diag);
}

static uint64_t yaml_steps(Str text) {
    uint64_t brackets = 0;
    for (size_t i = 0; i < text.len; i++)
        brackets += text.ptr[i] == '[' || text.ptr[i] == '{';
    return size_min(brackets * (text.len / CEL_BYTES_PER_STEP), MOST_YAML_STEPS);
}

static Value parse_yaml(CelEval *eval, const Value *args) {
    Source source = {.text = value_str(args[0])};
    if (!cel_count_steps(eval, yaml_steps(source.text)))
        return cel_stop(eval, eval->stop);
    Node document;
    Diag diag = {0};
    return yaml_parse(eval->arena, (Span){&source, 0, source.text.len}, &document, &diag)
               ? with_doubles(eval, document.value)
               : not_parsed(eval, &diag);
}

static uint64_t yaml_cost(const Value *args, size_t count) {
    return YAML_COST + 2 * cel_cost_parse(args, count);
}

// clang-format off
static const CelOverload overloads[] = {
    {"json.unmarshal", CEL_GLOBAL, {CEL_STRING}, CEL_DYN, parse_json, cel_cost_parse,
     .doc = "Parses JSON. Every number is a double. Invalid text is an error.",
     .example = "json.unmarshal('{\"a\": [1]}').a[0] + 0.5 == 1.5"},
    {"json.marshal", CEL_GLOBAL, {CEL_DYN}, CEL_STRING, cel_run_to_json,
     .doc = "The value as JSON, with sorted keys and no spaces.",
     .example = "json.marshal({'b': 2, 'a': 1}) == '{\"a\":1,\"b\":2}'"},
    {"yaml.parse", CEL_GLOBAL, {CEL_STRING}, CEL_DYN, parse_yaml, yaml_cost,
     .doc = "Parses the first YAML document as kubectl does, so `on` is true. Every number is a "
            "double. Invalid text is an error.",
     .example = "yaml.parse('a: [x, 2]').a[0] == 'x'"},
};
// clang-format on

const CelLibrary cel_kyverno_documents_library = {
    .title = "JSON and YAML",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
    .not_in_kubernetes = true,
};
