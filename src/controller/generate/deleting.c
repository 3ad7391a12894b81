// Deletes generated objects. The caches only suggest that an object is unwanted. The API server has
// to confirm it, and the object is deleted only if it is still as it was cached.
#include "controller/generate/internal.h"

#include "facts/client.h"
#include "host/clock.h"
#include "k8s/object.h"

// A run of deletions ends after this long without one, and one that reaches the limit is followed
// by a pause in which somebody can correct the policy.
#define RUN_ENDS_AFTER_MS 60000
#define PAUSE_MS 300000
#define SOURCES_IN_A_PAGE 50

bool generate_has_namesake(const GenerateRunner *runner) {
    FOR_EACH_RUNNER(other, runner->generator) {
        if (other != runner && other->owner.labels == runner->owner.labels &&
            str_eq(other->owner.policy_name, runner->owner.policy_name) &&
            (other->namespace_name.len == 0 || runner->namespace_name.len == 0))
            return true;
    }
    return false;
}

// Labels alone are not enough, since a copy that a user makes of a generated object has them too.
bool generate_is_proven(const GenerateRunner *runner, const GenerateTriggerRecord *record,
                        Arena *arena, Value cached) {
    return generate_get_object(record, generate_object_id(arena, cached)).exists ||
           (!generate_has_namesake(runner) &&
            (value_is_true(value_field(cached, CACHED_IS_OWN)) ||
             generate_revision_of(cached) <= runner->first_revision));
}

uint64_t generate_deletion_delay(GenerateRunner *runner) {
    BackgroundDeletions *run = &runner->deletions;
    uint64_t now = clock_monotonic_millis();
    uint64_t end = runner->deleted_at + (run->has_stopped ? PAUSE_MS : RUN_ENDS_AFTER_MS);
    if (now < end)
        return run->has_stopped ? end - now : 0;
    bool had_stopped = run->has_stopped;
    *run = (BackgroundDeletions){runner->policy};
    if (had_stopped)
        background_end_deletions(runner->generator->background, run);
    return 0;
}

bool generate_delete(GenerateRunner *runner, Arena *arena, Value cached, Diag *diag) {
    Background *background = runner->generator->background;
    const KubeResource *resource =
        kube_discovery_kind(background_policies(background)->discovery, gvk_of(cached));
    if (!resource)
        return false;
    runner->deletions.policy = runner->policy;
    runner->deletions.mode = BACKGROUND_ACT;
    runner->deleted_at = clock_monotonic_millis();
    // With no propagation policy, the API server would leave the pods of a Job behind.
    BackgroundDeletion result = background_delete(background, arena, &runner->deletions,
                                                  &resource->info, cached, STR("Background"), diag);
    return result == DELETION_DONE || result == DELETION_GONE;
}

// ---- Confirming ----

static bool admit_with_facts(void *facts, Arena *arena, const PolicySet *set,
                             const AdmissionRequest *request, const AdmitOptions *options,
                             Verdict *out, Diag *diag) {
    return fact_client_admit(facts, arena, set, request, options, out, diag);
}

// Evaluates the trigger again, with it and every fact read from the API server.
static bool evaluate_afresh(const TriggerPass *pass, Desired *out, Diag *diag) {
    Background *background = pass->runner->generator->background;
    FactClientOptions options = {.session = background_session(background),
                                 .discovery = background_policies(background)->discovery,
                                 .images = background_images(background)};
    Value trigger = NO_VALUE;
    *out = (Desired){DESIRED_NOTHING};
    if (pass->kind && !kube_session_get(options.session, pass->arena,
                                        kube_target_of_kind(pass->kind, pass->name.namespace_name,
                                                            pass->name.name),
                                        &trigger, diag))
        return false;
    if (!value_exists(trigger))
        return true;
    FactClient *facts;
    if (!fact_client_open(pass->arena, &options, &facts, diag))
        return false;
    fact_client_limit_image_wait(facts, FACT_IMAGE_WAIT_IN_PASS_MS);
    ClusterView view = fact_client_view(facts);
    ScanPolicy input = pass->runner->input;
    input.cluster = &(ScanCluster){facts, &view, admit_with_facts};
    input.time = request_time(clock_unix_nanos());
    bool is_as_cached =
        str_eq(value_text(trigger, "metadata.uid"), value_text(pass->trigger, "metadata.uid"));
    generate_evaluate(
        pass->arena, &input, pass->kind, trigger,
        is_as_cached ? pass->operations : policy_trigger_operations(pass->runner->policy), out);
    if (out->outcome == DESIRED_UNKNOWN)
        *diag = out->error;
    return out->outcome != DESIRED_UNKNOWN;
}

// What is kept of a listed source.
static Value keep_metadata(Arena *arena, Value object) {
    return MAP_OF(arena, FIELD("metadata", value_field(object, "metadata")));
}

// A source that is gone makes the evaluation fail, so it has to be looked for directly, by the name
// that its clone has too. The policy's text cannot say where, since its error may be just that.
// Any object of that name counts, since a source that was restored from a backup has a new uid.
static bool has_lost_source(TriggerPass *pass, const KindInfo *kind, Value clone) {
    const GenerateRunner *runner = pass->runner;
    Arena *arena = pass->arena;
    Str uid = value_text(clone, CACHED_SOURCE_UID);
    if (uid.len == 0)
        return false;
    Str recorded =
        generate_get_object(&pass->record, generate_object_id(arena, clone)).source_namespace;
    KubeListOptions options = {
        .target =
            kube_target_of_kind(kind, recorded.len ? recorded : runner->namespace_name, STR("")),
        .label_selector =
            str_format(arena, "%s!=%.*s", runner->owner.labels->source_uid, STR_ARG(uid)),
        .field_selector = str_concat(arena, STR("metadata.name="), object_name(clone)),
        .page_size = SOURCES_IN_A_PAGE,
        .transform = keep_metadata};
    KubeFetched list =
        kube_session_fetch_list(generator_session(runner->generator), arena, &options);
    return list.fetch.state == KUBE_FETCH_OK && value_item_count(list.value) == 0;
}

// Those of `candidates`, a map from ids to cached objects, that are to be deleted if `desired`
// holds.
static Value find_unwanted(TriggerPass *pass, const Desired *desired, Value candidates) {
    const GenerateRunner *runner = pass->runner;
    const KubeDiscovery *discovery = generator_discovery(runner->generator);
    MapBuilder wanted = {.arena = pass->arena}, unwanted = {.arena = pass->arena};
    for (size_t i = 0; i < desired->objects.len; i++)
        map_put(&wanted,
                value_string(generate_object_id(pass->arena, desired->objects.items[i].object)),
                value_null());
    bool has_failed = desired->outcome == DESIRED_UNKNOWN;
    for (size_t i = 0; i < value_member_count(candidates); i++) {
        Member candidate = candidates.members[i];
        const KubeResource *resource = kube_discovery_kind(discovery, gvk_of(candidate.value));
        if (resource && !value_exists(map_find(&wanted, candidate.key)) &&
            generate_decide_unwanted(runner->policy,
                                     has_failed ? &(Desired){DESIRED_OBJECTS} : desired,
                                     runner->input.left_alone, &resource->info, candidate.value)
                    .action == GENERATE_DELETE &&
            generate_is_proven(runner, &pass->record, pass->arena, candidate.value) &&
            (!has_failed || has_lost_source(pass, &resource->info, candidate.value)))
            map_put(&unwanted, candidate.key, candidate.value);
    }
    return pass->arena->exhausted ? NO_VALUE : map_finish(&unwanted);
}

// After an error, only clones whose source is gone are unwanted, and that has been confirmed.
static Value confirm(TriggerPass *pass, Value unwanted) {
    if (pass->desired.outcome == DESIRED_UNKNOWN)
        return unwanted;
    Desired fresh;
    Diag diag = {0};
    Value confirmed =
        evaluate_afresh(pass, &fresh, &diag) ? find_unwanted(pass, &fresh, unwanted) : NO_VALUE;
    if (value_member_count(confirmed) < value_member_count(unwanted))
        trigger_pass_fail(pass, GENERATE_FAILED, &diag);
    return confirmed;
}

void generate_delete_unwanted(TriggerPass *pass) {
    GenerateRunner *runner = pass->runner;
    if (pass->mode == BACKGROUND_LEAVE ||
        (pass->kind && left_alone_reason(runner->input.left_alone, pass->kind,
                                         pass->name.namespace_name, pass->name.name)))
        return;
    Value unwanted = find_unwanted(pass, &pass->desired, map_finish(&pass->cached));
    uint64_t delay = generate_deletion_delay(runner);
    if (value_member_count(unwanted) > 0 && pass->mode == BACKGROUND_ACT && !delay)
        unwanted = confirm(pass, unwanted);
    for (size_t i = 0; i < value_member_count(unwanted); i++) {
        Member object = unwanted.members[i];
        Diag diag = {0};
        if (runner->generator->preview)
            generate_preview_write(
                pass, object.value,
                &(GenerateDecision){GENERATE_DELETE, value_exists(pass->trigger)
                                                         ? "the policy no longer gives it"
                                                         : "its trigger is gone"});
        if (runner->generator->preview ||
            !trigger_pass_may_write(pass, BACKGROUND_DELETED, object.value))
            continue;
        if (delay ||
            (pass->has_written && background_should_yield(runner->generator->background))) {
            trigger_pass_postpone(pass, delay);
            return;
        }
        if (generate_delete(runner, pass->arena, object.value, &diag)) {
            generate_put_object(&pass->record, value_str(object.key), (GenerateObjectRecord){0});
            pass->has_written = true;
        } else {
            trigger_pass_fail(pass, GENERATE_FAILED, &diag);
        }
    }
}
