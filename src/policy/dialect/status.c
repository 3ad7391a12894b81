#include "policy/dialect/status.h"

#include "data/build.h"
#include "data/scalar/time_text.h"
#include "policy/dialect/gatekeeper/gatekeeper.h"

#define READY_CONDITION ".status.conditions[?(@.type==\"Ready\")]"

typedef struct {
    Arena *arena;
    Value object, old; // `old` is its status
    const PolicyStatus *status;
    int64_t now;
} StatusInput;

static Value time_value(Arena *arena, int64_t unix_seconds) {
    Buf text = buf_in(arena);
    time_text_add_rfc3339(&text, unix_seconds, 0, 0);
    return value_string(buf_str(&text));
}

// ---- Kyverno ----

static Value ready_condition(Value holder) {
    return value_item_where(value_field(holder, "conditions"), "type", STR("Ready"));
}

// The engine's other conditions describe its own webhooks and rights, so they are dropped.
static Value conditions_of(const StatusInput *input, Value old_holder, Str message) {
    Arena *arena = input->arena;
    const char *reason = input->status->reason, *truth = reason ? "False" : "True";
    Value old = ready_condition(old_holder), since = value_field(old, "lastTransitionTime");
    if (!value_exists(since) || !str_is(value_text(old, "status"), truth))
        since = time_value(arena, input->now);
    return LIST_OF(
        arena,
        MAP_OF(arena, FIELD("type", value_cstr("Ready")), FIELD("status", value_cstr(truth)),
               FIELD("reason", value_cstr(reason ? reason : "Succeeded")),
               FIELD("message", value_string(message)), FIELD("lastTransitionTime", since),
               FIELD("observedGeneration", value_path(input->object, "metadata.generation"))));
}

static Value kyverno_status(const StatusInput *input) {
    Arena *arena = input->arena;
    const PolicyStatus *status = input->status;
    Str message = status->reason      ? status->message
                  : status->warn_only ? STR("usher runs this policy in warn mode")
                                      : STR("usher runs this policy");
    Value conditions = conditions_of(input, value_field(input->old, "conditionStatus"), message);
    MapBuilder made = map_builder_from(arena, input->old);
    map_set(&made, "conditionStatus",
            MAP_OF(arena, FIELD("ready", value_bool(!status->reason)),
                   FIELD("message", value_string(message)), FIELD("conditions", conditions)));
    if (status->last_run_at)
        map_set(&made, "lastExecutionTime", time_value(arena, status->last_run_at));
    return map_finish(&made);
}

static Value count_rules(Value object, const char *field) {
    Value rules = value_path(object, "spec.rules");
    int64_t count = 0;
    for (size_t i = 0; i < value_item_count(rules); i++)
        count += value_exists(value_unless_empty(value_field(rules.items[i], field)));
    return value_int(count);
}

// A policy that is ready gets the message that Kyverno gives it, which health checks may compare.
static Value legacy_status(const StatusInput *input) {
    Arena *arena = input->arena;
    const PolicyStatus *status = input->status;
    MapBuilder made = map_builder_from(arena, input->old);
    map_set(&made, "conditions",
            conditions_of(input, input->old, status->reason ? status->message : STR("Ready")));
    map_set(&made, "ready", value_bool(!status->reason));
    map_set(&made, "rulecount",
            MAP_OF(arena, FIELD("validate", count_rules(input->object, "validate")),
                   FIELD("mutate", count_rules(input->object, "mutate")),
                   FIELD("generate", count_rules(input->object, "generate")),
                   FIELD("verifyimages", count_rules(input->object, "verifyImages"))));
    return map_finish(&made);
}

bool policy_status_is_unready(Value object) {
    Value status = value_field(object, "status"), inner = value_field(status, "conditionStatus");
    return str_is(value_text(ready_condition(value_exists(inner) ? inner : status), "status"),
                  "False");
}

// ---- Gatekeeper ----

// The one entry of `byPod`, which replaces those of Gatekeeper's pods.
static MapBuilder pod_entry(const StatusInput *input) {
    Arena *arena = input->arena;
    const PolicyStatus *status = input->status;
    MapBuilder entry = {.arena = arena};
    map_set(&entry, "id", value_cstr("usher"));
    map_set(&entry, "observedGeneration", value_path(input->object, "metadata.generation"));
    if (status->reason)
        map_set(&entry, "errors",
                LIST_OF(arena, MAP_OF(arena, FIELD("code", value_cstr(status->reason)),
                                      FIELD("message", value_string(status->message)))));
    return entry;
}

static Value template_status(const StatusInput *input) {
    MapBuilder entry = pod_entry(input);
    return MAP_OF(
        input->arena,
        FIELD("created", value_bool(input->status->serves_kind && !input->status->reason)),
        FIELD("byPod", LIST_OF(input->arena, map_finish(&entry))));
}

// The results of Gatekeeper's last audit are dropped, since nothing would keep them up to date.
static Value constraint_status(const StatusInput *input) {
    MapBuilder entry = pod_entry(input);
    map_set(&entry, "constraintUID", value_path(input->object, "metadata.uid"));
    map_set(&entry, "enforced", value_bool(input->status->is_in_force));
    return MAP_OF(input->arena, FIELD("byPod", LIST_OF(input->arena, map_finish(&entry))));
}

Gvk policy_template_kind(Value object) {
    Gvk own = gvk_of(object);
    const PolicyEngine *engine = policy_engine_of(own);
    if (!engine || !engine->template_kind || !str_is(own.kind, engine->template_kind) ||
        str_is(own.group, engine->templated.group))
        return (Gvk){0};
    Gvk named = {str_from(engine->templated.group),
                 .kind = value_text(object, engine->template_path)};
    str_cut(str_from(engine->templated.versions), ' ', &named.version, &(Str){0});
    return named;
}

// It has no schema, because a template's schema may change and usher never changes a CRD.
Value policy_template_crd(Arena *arena, Value template) {
    Gvk named = policy_template_kind(template);
    MinimalCrd crd = {.group = named.group,
                      .kind = named.kind,
                      .resource = str_lower(arena, named.kind),
                      .versions = policy_engine_of(named)->templated.versions,
                      .category = "constraint constraints",
                      .has_status = true,
                      .columns = policy_status_columns(named)};
    return value_with_path(arena, minimal_crd_make(arena, &crd), "spec.names.shortNames",
                           value_path(template, "spec.crd.spec.names.shortNames"));
}

// ---- The forms ----

typedef struct {
    const char *group;
    const char *kind_suffix;
    Value (*make)(const StatusInput *input); // NULL if usher writes no status
    CrdColumn columns[3];
} StatusForm;

// The first row that fits counts.
// clang-format off
static const StatusForm forms[] = {
    {"policies.kyverno.io", "Policy", kyverno_status,
     {{"Ready", "string", ".status.conditionStatus.ready"}}},
    {"kyverno.io", "CleanupPolicy"},
    {"kyverno.io", "Policy", legacy_status, {{"Ready", "string", READY_CONDITION ".status"}}},
    {GATEKEEPER_TEMPLATES_GROUP, GATEKEEPER_TEMPLATE_KIND, template_status,
     {{"Created", "boolean", ".status.created"}}},
    {GATEKEEPER_CONSTRAINTS_GROUP, "", constraint_status,
     {{"Enforcement-Action", "string", ".spec.enforcementAction"},
      {"Enforced", "boolean", ".status.byPod[0].enforced"}}},
};
// clang-format on

// NULL if usher writes no status for the kind.
static const StatusForm *form_of(Gvk kind) {
    for (const StatusForm *form = forms; form < forms + COUNT_OF(forms); form++)
        if (str_is(kind.group, form->group) &&
            str_has_suffix(kind.kind, str_from(form->kind_suffix)))
            return form->make ? form : NULL;
    return NULL;
}

bool policy_status_is_written(Gvk kind) {
    return form_of(kind) != NULL;
}

Value policy_status_make(Arena *arena, Value object, const PolicyStatus *status, int64_t now) {
    const StatusForm *form = form_of(gvk_of(object));
    Value old = value_field(object, "status");
    return form ? form->make(&(StatusInput){
                      .arena = arena, .object = object, .old = old, .status = status, .now = now})
                : old;
}

const CrdColumn *policy_status_columns(Gvk kind) {
    const StatusForm *form = form_of(kind);
    return form ? form->columns : NULL;
}
