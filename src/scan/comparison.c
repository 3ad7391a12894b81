#include "scan/comparison.h"

#include "k8s/object.h"
#include "policy/dialect/dialect.h"

typedef struct {
    Str policy, kind, namespace_name, name;
} Subject;

static Value key_of(Arena *arena, Subject subject) {
    return value_string(str_format(arena, "%.*s %.*s %.*s %.*s", STR_ARG(subject.policy),
                                   STR_ARG(subject.kind), STR_ARG(subject.namespace_name),
                                   STR_ARG(subject.name)));
}

static Str joined(Arena *arena, Str policy, Str binding) {
    return str_format(arena, "%.*s/%.*s", STR_ARG(policy), STR_ARG(binding));
}

static Value describe(Arena *arena, Subject subject, const char *usher, const char *engine,
                      Str message) {
    return MAP_OF(arena, FIELD("policy", value_string(subject.policy)),
                  FIELD("kind", value_string(subject.kind)),
                  FIELD("namespace", value_string_or_absent(subject.namespace_name)),
                  FIELD("name", value_string(subject.name)), FIELD("usher", value_cstr(usher)),
                  FIELD("engine", value_cstr(engine)),
                  FIELD("message", value_string_or_absent(message)));
}

// `running` maps each name that a scan may give to a policy to the name that the engine gives it.
Comparison comparison_make(Arena *arena, const PolicySet *set, Str namespace_name) {
    MapBuilder empty = {.arena = arena};
    Comparison made = {.arena = arena,
                       .namespace_name = namespace_name,
                       .differences.arena = arena,
                       .running = empty,
                       .recorded = empty,
                       .complete = empty};
    for (size_t i = 0; i < policy_set_count(set); i++) {
        const Policy *policy = policy_set_at(set, i);
        if (policy->kind != POLICY_VALIDATING || policy->type->dialect->is_in_tree ||
            policy->skips_background)
            continue;
        for (size_t j = 0; j < policy->binding_count; j++) {
            const PolicyBinding *binding = &policy->bindings[j];
            bool is_separate = binding->type->is_binding;
            Str name = is_separate ? joined(arena, policy->name, binding->name) : policy->name;
            Str key = is_separate ? joined(arena, policy->key, binding->name) : policy->key;
            map_put(&made.running, value_string(name), value_string(name));
            map_put(&made.running, value_string(key), value_string(name));
        }
    }
    return made;
}

// ---- The engine's verdicts ----

// A policy with several rules has failed if any of them has.
static void record(Comparison *comparison, Arena *scratch, Str policy, Value object, bool fails) {
    Subject subject = {.policy = policy,
                       .kind = value_text(object, "kind"),
                       .namespace_name = value_text(object, "namespace"),
                       .name = value_text(object, "name")};
    Value key = key_of(scratch, subject), known = map_find(&comparison->recorded, key);
    if (!value_exists(map_find(&comparison->running, value_string(policy))) ||
        (comparison->namespace_name.len > 0 &&
         !str_eq(comparison->namespace_name, subject.namespace_name)) ||
        (value_exists(known) && (!fails || !value_is_false(known))))
        return;
    Value failure = describe(scratch, subject, "none", "fail", STR(""));
    map_put(&comparison->recorded, value_copy(comparison->arena, key),
            fails ? value_copy(comparison->arena, failure) : value_bool(false));
}

void comparison_add_report(Comparison *comparison, Arena *scratch, const PolicyEngine *engine,
                           Value report) {
    Value results = value_field(report, "results");
    for (size_t i = 0; i < value_item_count(results); i++) {
        Value result = results.items[i], resources = value_field(result, "resources");
        Str policy = value_text(result, "policy");
        bool fails = str_is_one_of(value_text(result, "result"), "fail warn error");
        if (!str_is_one_of(value_text(result, "source"), engine->report_sources))
            continue;
        if (value_item_count(resources) == 0)
            record(comparison, scratch, policy, value_field(report, "scope"), fails);
        for (size_t j = 0; j < value_item_count(resources); j++)
            record(comparison, scratch, policy, resources.items[j], fails);
    }
}

void comparison_add_status(Comparison *comparison, Arena *scratch, Value object) {
    Gvk gvk = gvk_of(object);
    const PolicyEngine *engine = policy_engine_of(gvk);
    if (!engine || !engine->violations_path)
        return;
    Value violations = value_path(object, engine->violations_path);
    Value total = value_path(object, engine->violation_count_path);
    Str policy = joined(scratch, str_lower(scratch, gvk.kind), object_name(object));
    for (size_t i = 0; i < value_item_count(violations); i++)
        record(comparison, scratch, policy, violations.items[i], true);
    Value name = map_find(&comparison->running, value_string(policy));
    if (value_exists(name) && value_int_or(total, -1) == (int64_t)value_item_count(violations))
        map_put(&comparison->complete, name, value_bool(true));
}

bool comparison_has_records(const Comparison *comparison) {
    return comparison->recorded.len + comparison->complete.len > 0;
}

// ---- usher's verdicts ----

// A map from each policy that has judged the object to `false`, or to the message of its failure.
static Value verdicts_of(const Comparison *comparison, Arena *scratch, const ScanResult *result) {
    MapBuilder verdicts = {.arena = scratch};
    for (size_t i = 0; i < result->outcomes.len; i++) {
        const ScanOutcome *outcome = &result->outcomes.items[i];
        // A native policy may have the name of an adopted one.
        if (outcome->source.policy && outcome->source.policy->type->dialect->is_in_tree)
            continue;
        Value policy = map_find(&comparison->running,
                                value_string(joined(scratch, outcome->policy, outcome->binding)));
        if (!value_exists(policy))
            policy = map_find(&comparison->running, value_string(outcome->policy));
        bool fails = outcome->effect == SCAN_DENIED || outcome->effect == SCAN_WARNED;
        if (value_exists(policy) && outcome->effect != SCAN_NOT_CHECKED &&
            map_find(&verdicts, policy).kind != VALUE_STRING)
            map_put(&verdicts, policy, fails ? value_string(outcome->message) : value_bool(false));
    }
    return map_finish(&verdicts);
}

void comparison_add_result(Comparison *comparison, Arena *scratch, const ScanResult *result) {
    Value verdicts = verdicts_of(comparison, scratch, result);
    for (size_t i = 0; i < value_member_count(verdicts); i++) {
        Member verdict = verdicts.members[i];
        Subject subject = {.policy = value_str(verdict.key),
                           .kind = result->kind.kind,
                           .namespace_name = result->namespace_name,
                           .name = result->name};
        Value key = key_of(scratch, subject), known = map_find(&comparison->recorded, key);
        bool fails = verdict.value.kind == VALUE_STRING, failed = known.kind == VALUE_MAP;
        if (!value_exists(known) && !value_exists(map_find(&comparison->complete, verdict.key))) {
            comparison->unknown += fails;
            continue;
        }
        if (failed)
            map_put(&comparison->recorded, value_copy(comparison->arena, key), value_bool(true));
        if (fails == failed)
            comparison->agreed++;
        else
            list_add(&comparison->differences,
                     value_copy(comparison->arena,
                                describe(scratch, subject, fails ? "fail" : "pass",
                                         failed ? "fail" : "pass", value_str(verdict.value))));
    }
}

void comparison_finish(Comparison *comparison) {
    Value recorded = map_finish(&comparison->recorded);
    for (size_t i = 0; i < value_member_count(recorded); i++)
        if (recorded.members[i].value.kind == VALUE_MAP)
            list_add(&comparison->differences, recorded.members[i].value);
}
