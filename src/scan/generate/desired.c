#include "scan/generate/desired.h"

#include "base/number.h"
#include "data/scalar/time_text.h"
#include "k8s/object.h"
#include "policy/observer.h"

// ---- Which triggers count ----

int64_t generate_seconds_of(Value timestamp) {
    Value time = request_parse_time(value_str(timestamp));
    return value_exists(time) ? time.integer : 0;
}

uint64_t generate_revision_of(Value object) {
    uint64_t revision;
    return number_parse_uint(value_text(object, "metadata.resourceVersion"), 10, &revision)
               ? revision
               : 0;
}

GenerateMoment generate_written_at(Value source) {
    Value writes = value_path(source, "metadata.managedFields");
    int64_t seconds = generate_seconds_of(value_path(source, "metadata.creationTimestamp"));
    for (size_t i = 0; i < value_item_count(writes); i++) {
        int64_t time = generate_seconds_of(value_field(writes.items[i], "time"));
        if (time > seconds && value_exists(value_path(writes.items[i], "fieldsV1.f:data")))
            seconds = time;
    }
    // The resourceVersion is that of the last write, which may be another one.
    size_t same = 0, later = 0;
    for (size_t i = 0; i < value_item_count(writes); i++) {
        int64_t time = generate_seconds_of(value_field(writes.items[i], "time"));
        same += time == seconds;
        later += time > seconds;
    }
    return (GenerateMoment){seconds, same == 1 && later == 0 ? generate_revision_of(source) : 0};
}

static bool is_later(int64_t seconds, Value object, GenerateMoment moment) {
    return seconds > moment.seconds ||
           (seconds == moment.seconds && generate_revision_of(object) > moment.revision);
}

static int64_t created_at(Value object) {
    return generate_seconds_of(value_path(object, "metadata.creationTimestamp"));
}

// A write to a subresource is no UPDATE of the object. *writers counts the field managers.
static int64_t last_written_at(Value object, size_t *writers) {
    int64_t last = created_at(object);
    Value writes = value_path(object, "metadata.managedFields");
    for (size_t i = 0; i < value_item_count(writes); i++) {
        if (value_text(writes.items[i], "subresource").len > 0)
            continue;
        int64_t time = generate_seconds_of(value_field(writes.items[i], "time"));
        last = time > last ? time : last;
        ++*writers;
    }
    return last;
}

bool generate_was_updated(Value object) {
    size_t writers = 0;
    return last_written_at(object, &writers) > created_at(object) || writers > 1 ||
           value_int_or(value_path(object, "metadata.generation"), 1) > 1;
}

unsigned generate_operations_since(const Policy *policy, Value trigger, GenerateMoment written) {
    unsigned shown = 0;
    if (!policy->skips_background || is_later(created_at(trigger), trigger, written))
        shown |= 1u << OPERATION_CREATE;
    if (generate_was_updated(trigger) &&
        is_later(last_written_at(trigger, &(size_t){0}), trigger, written))
        shown |= 1u << OPERATION_UPDATE;
    return shown & policy_trigger_operations(policy);
}

// ---- Evaluating ----

Str generate_object_id(Arena *arena, Value object) {
    return generate_trigger_key(arena, generate_trigger_of(object));
}

static void note_error(const ScanPolicy *input, const PolicyResult *result, Desired *out) {
    out->outcome = DESIRED_UNKNOWN;
    if (result->cause == POLICY_ERROR_NO_SOURCE)
        diag_set(&out->error, policy_result_span(result), "the object to clone does not exist");
    else
        out->error = scan_policy_error(policy_set_at(input->set, 0), result);
}

// A clone comes with all the metadata of its source, such as a deletionTimestamp.
static Value with_plain_metadata(Arena *arena, Value object) {
    static const char *const kept[] = {"name",        "namespace",       "labels",
                                       "annotations", "ownerReferences", "finalizers"};
    MapBuilder metadata = {.arena = arena};
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        map_set(&metadata, kept[i], value_field(value_field(object, "metadata"), kept[i]));
    return value_with(arena, object, STR("metadata"), map_finish(&metadata));
}

static Value as_decoded(Arena *arena, Value object) {
    const Schema *schema = schema_builtin(gvk_of(object));
    Value decoded;
    return schema && schema_decode(arena, schema, NO_VALUE, object, false, &decoded, &(Diag){0})
               ? decoded
               : object; // the API server will say why it cannot be decoded
}

static void add_object(Arena *arena, const ScanPolicy *input, Value trigger,
                       const PolicyResult *result, Desired *out) {
    const Policy *policy = policy_set_at(input->set, 0);
    const ClusterView *view = input->cluster->view;
    DesiredObject desired = {.source = result->before};
    Str namespace_name = object_namespace(result->after);
    if (view->kind(view->self, arena, gvk_of(result->after), &desired.kind).state != FACT_KNOWN ||
        !policy_may_write(policy, ACCESS_GENERATED, &desired.kind, namespace_name)) {
        out->outcome = DESIRED_UNKNOWN;
        diag_set(&out->error, policy_result_span(result),
                 "the policy's text does not show that it generates %.*s, so that is not written",
                 STR_ARG(object_title(arena, result->after)));
        diag_set_fix(&out->error, "write its `apiVersion` and `kind` as string literals");
        return;
    }
    desired.object = generate_add_labels(arena, generate_owner_of(arena, policy), trigger,
                                         desired.source, with_plain_metadata(arena, result->after));
    desired.decoded = desired.stable = as_decoded(arena, desired.object);
    desired.left_alone = left_alone_reason(input->left_alone, &desired.kind, namespace_name,
                                           object_name(desired.object));
    // A policy that copies an object to every namespace also comes to the namespace that has it.
    if (value_exists(desired.source) && str_eq(object_namespace(desired.source), namespace_name))
        desired.left_alone = "it is its own source";
    (void)VEC_PUSH(arena, &out->objects, desired);
}

static void note_unselected(void *is_unselected, const PolicyEvent *event) {
    if (event->type == POLICY_EVENT_BEGIN || event->type == POLICY_EVENT_SELECTORS_MATCH)
        *(bool *)is_unselected =
            event->type != POLICY_EVENT_BEGIN && event->outcome != POLICY_OUTCOME_PASS;
}

static void evaluate_as(Arena *arena, const ScanPolicy *input, Value trigger,
                        AdmissionOperation operation, Desired *out) {
    const ScanCluster *cluster = input->cluster;
    bool is_unselected = false;
    AdmitOptions options = {.phase = ADMIT_VALIDATE,
                            .evaluate_excluded = true,
                            .audits_background = true,
                            .previews_background = true,
                            .observer = &(PolicyObserver){&is_unselected, note_unselected}};
    AdmissionRequest request;
    Verdict verdict;
    *out = (Desired){DESIRED_UNKNOWN};
    if (!scan_policy_request(arena, input, trigger, operation, &request, &out->error) ||
        !cluster->admit(cluster->self, arena, input->set, &request, &options, &verdict,
                        &out->error))
        return;
    out->outcome = is_unselected             ? DESIRED_LEFT_ALONE
                   : verdict.results.len > 0 ? DESIRED_OBJECTS
                                             : DESIRED_NOTHING;
    // An exception that fails comes first. It may have been meant to stop this very run.
    for (size_t i = 0; i < verdict.results.len && out->outcome == DESIRED_OBJECTS; i++) {
        const PolicyResult *result = &verdict.results.items[i];
        if (result->outcome == POLICY_OUTCOME_GENERATED)
            add_object(arena, input, trigger, result, out);
        else if (result->outcome == POLICY_OUTCOME_ERROR)
            note_error(input, result, out);
        else if (result->outcome == POLICY_OUTCOME_EXCEPTED)
            out->outcome = DESIRED_LEFT_ALONE;
    }
}

// What two values have in common. Only maps are looked into.
static Value common_part(Arena *arena, Value a, Value b) {
    if (a.kind != VALUE_MAP || b.kind != VALUE_MAP)
        return value_equal(a, b) ? a : NO_VALUE;
    MapBuilder common = {.arena = arena};
    for (size_t i = 0; i < a.len; i++)
        map_put(&common, a.members[i].key,
                common_part(arena, a.members[i].value, value_find(b, a.members[i].key)));
    return map_finish(&common);
}

// An evaluation one second later has other random values and another time.
static void find_stable_parts(Arena *arena, ScanPolicy input, Value trigger,
                              AdmissionOperation operation, Desired *out) {
    Desired again;
    input.time.integer++;
    evaluate_as(arena, &input, trigger, operation, &again);
    if (again.objects.len != out->objects.len) {
        *out = (Desired){DESIRED_UNKNOWN};
        diag_set(&out->error, NO_SPAN, "two evaluations give different numbers of objects");
    }
    for (size_t i = 0; i < out->objects.len; i++) {
        DesiredObject *first = &out->objects.items[i];
        Value second = again.objects.items[i].decoded;
        first->stable = common_part(arena, first->decoded, second);
        out->has_random_name |=
            !str_eq(generate_object_id(arena, first->decoded), generate_object_id(arena, second));
    }
}

static bool is_left_alone(const ScanPolicy *input, const KindInfo *kind, Value trigger,
                          int64_t depth) {
    const Policy *policy = policy_set_at(input->set, 0);
    return left_alone_reason(input->left_alone, kind, object_namespace(trigger),
                             object_name(trigger)) ||
           (depth > 0 && policy->background->ignores_own_triggers && policy->skips_background);
}

void generate_evaluate(Arena *arena, const ScanPolicy *input, const KindInfo *kind, Value trigger,
                       unsigned operations, Desired *out) {
    const Policy *policy = policy_set_at(input->set, 0);
    int64_t depth = generate_depth_of(generate_owner_of(arena, policy).labels, trigger);
    *out = (Desired){DESIRED_NOTHING};
    if (is_left_alone(input, kind, trigger, depth)) {
        out->outcome = DESIRED_LEFT_ALONE;
        return;
    }
    if (value_is_set(value_path(trigger, "metadata.deletionTimestamp")))
        return;
    trigger = value_with_path(arena, trigger, "metadata.managedFields", NO_VALUE);
    for (AdmissionOperation operation = OPERATION_CREATE; operation <= OPERATION_UPDATE;
         operation++) {
        if (!(operations & 1u << operation) || out->objects.len > 0 ||
            out->outcome > DESIRED_OBJECTS)
            continue;
        evaluate_as(arena, input, trigger, operation, out);
        if (policy->background->is_volatile && out->objects.len > 0)
            find_stable_parts(arena, *input, trigger, operation, out);
    }
    if (depth >= GENERATE_MAX_DEPTH && out->objects.len > 0) {
        *out = (Desired){DESIRED_UNKNOWN, .is_loop = true};
        diag_set(&out->error, NO_SPAN,
                 "it ends a chain of %d generated objects, each the trigger of the next, so it "
                 "triggers nothing",
                 GENERATE_MAX_DEPTH);
        diag_set_fix(&out->error, "keep the policies from matching each other's objects");
    }
    if (arena->exhausted) {
        *out = (Desired){DESIRED_UNKNOWN};
        (void)diag_no_memory(&out->error);
    }
}
