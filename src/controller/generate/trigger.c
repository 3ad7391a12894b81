// The pass over one trigger: evaluates the policy, writes and deletes, and records what was done.
#include "controller/generate/internal.h"

#include "controller/reports/previews.h"
#include "host/clock.h"
#include "k8s/object.h"

#define MAX_PREVIEWED 5 // the objects that a trigger's preview names

// ---- What writing.c and deleting.c share ----

void trigger_pass_note(TriggerPass *pass, const char *reason, const Diag *diag) {
    if (pass->reason)
        return;
    pass->reason = reason;
    pass->problem = *diag;
    diag_set(&pass->problem, diag->span, "for the trigger %.*s %.*s%s%.*s: %s",
             STR_ARG(pass->name.kind), STR_ARG(pass->name.namespace_name),
             pass->name.namespace_name.len ? "/" : "", STR_ARG(pass->name.name), diag->message);
}

void trigger_pass_fail(TriggerPass *pass, const char *reason, const Diag *diag) {
    pass->result.failed = pass->is_unfinished = true;
    if (diag->message[0])
        trigger_pass_note(pass, reason, diag);
}

void trigger_pass_postpone(TriggerPass *pass, uint64_t delay_ms) {
    pass->is_unfinished = true;
    pass->result =
        reconcile_merge(pass->result, (ReconcileResult){.requeue_after_ms = size_max(delay_ms, 1)});
}

bool trigger_pass_may_write(TriggerPass *pass, BackgroundAction action, Value object) {
    static const char *const verbs[] = {[BACKGROUND_CREATED] = "create",
                                        [BACKGROUND_UPDATED] = "update",
                                        [BACKGROUND_DELETED] = "delete"};
    pass->is_unfinished |= pass->mode != BACKGROUND_ACT;
    if (pass->mode != BACKGROUND_WARN)
        return pass->mode == BACKGROUND_ACT;
    background_note_action(pass->runner->generator->background, pass->runner->policy, action,
                           kube_object_ref(object), BACKGROUND_WARN);
    (void)VEC_PUSH(pass->arena, &pass->previews,
                   str_format(pass->arena, "%s %.*s", verbs[action],
                              STR_ARG(object_title(pass->arena, object))));
    return false;
}

// ---- Warn mode ----

static Str describe_previews(const TriggerPass *pass) {
    StrVec named = {pass->previews.items, size_min(pass->previews.len, MAX_PREVIEWED)};
    Buf text = buf_in(pass->arena);
    if (named.len > 0)
        buf_printf(&text, "the policy would %.*s", STR_ARG(str_join(pass->arena, &named, ", ")));
    if (pass->previews.len > named.len)
        buf_printf(&text, ", and write %zu more", pass->previews.len - named.len);
    return buf_str(&text);
}

static void report_previews(const TriggerPass *pass) {
    if (pass->mode != BACKGROUND_WARN || !pass->kind)
        return;
    KubeObjectRef subject = {.api_version = gvk_api_version(pass->arena, pass->kind->gvk),
                             .kind = pass->name.kind,
                             .namespace_name = pass->name.namespace_name,
                             .name = pass->name.name,
                             .uid = value_text(pass->trigger, "metadata.uid")};
    reports_note_preview(pass->runner->generator->background, pass->runner->policy, subject,
                         describe_previews(pass));
}

// ---- The trigger ----

static const GenerateWatch *watch_of(const TriggerPass *pass) {
    const GenerateWatchVec *watches = &pass->runner->triggers;
    for (size_t i = 0; i < watches->len; i++) {
        GenerateTrigger watched = {watches->items[i]->kind.gvk.group,
                                   watches->items[i]->kind.gvk.kind, pass->name.namespace_name,
                                   pass->name.name};
        if (str_eq(generate_trigger_key(pass->arena, watched), pass->key))
            return watches->items[i];
    }
    return NULL;
}

bool generate_has_no_such_triggers(const TriggerPass *pass) {
    const GenerateRunner *runner = pass->runner;
    const KindInfo *kind = generate_find_kind(runner->generator, pass->name.group, pass->name.kind);
    const PolicyAccessVec *accesses = &runner->policy->background->accesses;
    for (size_t i = 0; kind && i < accesses->len; i++) {
        // The policy may name a version that the cluster has stopped serving.
        PolicyAccess access = accesses->items[i];
        access.gvk.version = kind->gvk.version;
        if (access.role == ACCESS_TRIGGER && policy_access_has_kind(&access, kind))
            return false;
    }
    return kind && runner->unserved.len == 0;
}

bool generate_may_be_trigger(const TriggerPass *pass) {
    Str own_namespace = pass->runner->namespace_name;
    return pass->name.name.len > 0 &&
           (own_namespace.len == 0 || str_eq(pass->name.namespace_name, own_namespace));
}

// False if the cache cannot tell whether there is such a trigger.
static bool find_trigger(TriggerPass *pass) {
    if (!generate_may_be_trigger(pass))
        return false;
    const GenerateWatch *watch = watch_of(pass);
    if (!watch)
        return generate_has_no_such_triggers(pass);
    if (!generate_watch_is_current(watch) ||
        watch->kind.namespaced != (pass->name.namespace_name.len > 0))
        return false;
    pass->kind = &watch->kind;
    pass->trigger =
        value_copy(pass->arena, kube_store_get(kube_informer_store(watch->informer),
                                               pass->name.namespace_name, pass->name.name));
    return true;
}

static bool read_whole_trigger(TriggerPass *pass) {
    if (!value_exists(value_field(pass->trigger, CACHED_IS_PARTIAL)) ||
        !selector_matches(pass->runner->policy->match.object_selector,
                          object_labels(pass->trigger)))
        return true;
    Str uid = value_text(pass->trigger, "metadata.uid");
    Diag diag = {0};
    if (kube_session_get(
            generator_session(pass->runner->generator), pass->arena,
            kube_target_of_kind(pass->kind, pass->name.namespace_name, pass->name.name),
            &pass->trigger, &diag) &&
        str_eq(value_text(pass->trigger, "metadata.uid"), uid))
        return true;
    trigger_pass_fail(pass, GENERATE_FAILED, &diag);
    return false;
}

// What was made for an earlier trigger of the same name matters only to a policy that synchronizes.
static void match_record_to_trigger(TriggerPass *pass) {
    Str uid = value_exists(pass->trigger)
                  ? generate_salted(pass->arena, value_text(pass->trigger, "metadata.uid"), STR(""))
                  : STR("");
    if (str_eq(pass->record.uid, uid))
        return;
    bool keeps_objects = pass->runner->policy->background->synchronizes;
    pass->record = (GenerateTriggerRecord){
        .uid = uid,
        .objects = keeps_objects ? pass->record.objects : (MapBuilder){.arena = pass->arena}};
}

// Sets `operations`, and returns whether all of the trigger's objects are to be made. Labels that
// appeared after the policy came to usher may be forged, so they vouch only for their own object.
static bool find_operations(TriggerPass *pass) {
    const GenerateRunner *runner = pass->runner;
    // The resourceVersion tells which came first only until the trigger is next written.
    int64_t created = generate_seconds_of(value_path(pass->trigger, "metadata.creationTimestamp"));
    pass->record.is_older |= runner->policy->skips_background &&
                             created == runner->written.seconds &&
                             generate_revision_of(pass->trigger) <= runner->written.revision;
    pass->operations = generate_operations_since(runner->policy, pass->trigger, runner->written);
    if (pass->record.is_older && runner->policy->skips_background)
        pass->operations &= ~(1u << OPERATION_CREATE);
    bool is_triggered = pass->operations || pass->record.is_triggered;
    bool has_objects = pass->record.objects.len > 0;
    Value cached = map_finish(&pass->cached);
    for (size_t i = 0; i < value_member_count(cached); i++) {
        Value object = cached.members[i].value;
        if (!str_eq(value_text(object, CACHED_TRIGGER_UID),
                    value_text(pass->trigger, "metadata.uid")))
            continue;
        has_objects = true;
        is_triggered |= runner->policy->background->synchronizes &&
                        generate_revision_of(object) <= runner->first_revision;
    }
    if (pass->record.is_triggered || has_objects)
        pass->operations = policy_trigger_operations(runner->policy);
    return is_triggered;
}

// ---- The objects ----

// Objects with random names would be made again on each evaluation.
static bool may_write_objects(TriggerPass *pass) {
    if (!pass->desired.has_random_name)
        return true;
    if (pass->runner->policy->background->synchronizes)
        trigger_pass_note(pass, GENERATE_FAILED,
                          &(Diag){.message = "an object gets another name on each evaluation, so "
                                             "it cannot be kept in step",
                                  .fix = "derive the name from the trigger, as with sha256()"});
    return pass->record.objects.len == 0 && pass->cached.len == 0;
}

static void write_objects(TriggerPass *pass, bool is_triggered) {
    MapBuilder ids = map_builder_from(pass->arena, map_finish(&pass->cached));
    bool may_write = may_write_objects(pass);
    for (size_t i = 0; may_write && i < pass->desired.objects.len; i++) {
        const DesiredObject *desired = &pass->desired.objects.items[i];
        Str id = generate_object_id(pass->arena, desired->object);
        if (is_triggered || value_exists(map_find(&pass->cached, value_string(id))) ||
            generate_get_object(&pass->record, id).exists)
            generate_write_object(pass, desired);
        map_put(&ids, value_string(id), value_null());
    }
    if (pass->runner->policy->background->synchronizes && may_write &&
        pass->desired.outcome <= DESIRED_OBJECTS)
        generate_keep_objects(&pass->record, map_finish(&ids));
}

static void run_policy(TriggerPass *pass) {
    GenerateRunner *runner = pass->runner;
    const Policy *policy = runner->policy;
    bool is_triggered = find_operations(pass);
    bool follows_updates = policy_trigger_operations(policy) & 1u << OPERATION_UPDATE;
    bool has_run =
        pass->record.is_done && policy->skips_background && !policy->background->synchronizes;
    if ((has_run && !follows_updates) || (pass->operations && !read_whole_trigger(pass)))
        return;
    Str content = follows_updates && pass->operations
                      ? generate_salted(pass->arena, value_text(pass->trigger, "metadata.uid"),
                                        generate_digest(pass->arena, pass->trigger))
                      : STR("");
    pass->is_updated =
        pass->record.content.len > 0 && content.len > 0 && !str_eq(content, pass->record.content);
    if (has_run && !pass->is_updated) {
        pass->record.content = content;
        return;
    }
    fact_client_trim(generator_facts(runner->generator), pass->name.namespace_name);
    runner->input.time = request_time(clock_unix_nanos());
    generate_evaluate(pass->arena, &runner->input, pass->kind, pass->trigger, pass->operations,
                      &pass->desired);
    if (pass->desired.outcome == DESIRED_UNKNOWN)
        trigger_pass_fail(pass, pass->desired.is_loop ? GENERATE_LOOP : GENERATE_FAILED,
                          &pass->desired.error);
    if (pass->arena->exhausted)
        return;
    write_objects(pass, is_triggered);
    generate_delete_unwanted(pass);
    if (!is_triggered || (pass->desired.outcome != DESIRED_OBJECTS && !pass->desired.objects.len))
        return;
    pass->record.is_triggered = true;
    if (!pass->is_unfinished) {
        pass->record.is_done = true;
        pass->record.content = content;
    }
}

void generate_run_pass(TriggerPass *pass) {
    pass->record = generate_read_trigger(pass->runner, pass->arena, pass->key);
    match_record_to_trigger(pass);
    if (pass->arena->exhausted)
        return;
    if (value_exists(pass->trigger)) {
        run_policy(pass);
    } else {
        generate_keep_objects(&pass->record, map_finish(&pass->cached));
        generate_delete_unwanted(pass);
    }
}

ReconcileResult generate_reconcile_trigger(GenerateRunner *runner, Arena *arena, Str key) {
    if (!runner->is_ready || !generate_knows_outputs(runner, &(Diag){0}))
        return RECONCILE_DONE;
    TriggerPass pass = {.runner = runner,
                        .arena = arena,
                        .mode = generate_mode(runner),
                        .key = key,
                        .name = generate_parse_trigger_key(key)};
    Diag diag = {0};
    if (find_trigger(&pass)) {
        pass.cached = generate_cached_objects(runner, arena, key);
        generate_run_pass(&pass);
        if (!generate_write_trigger(runner, arena, key, &pass.record, &diag))
            trigger_pass_fail(&pass, GENERATE_FAILED, &diag);
    }
    report_previews(&pass);
    generate_report(runner, key, pass.reason, pass.reason ? &pass.problem : NULL);
    return pass.result;
}
