// Creates and updates generated objects.
//
// An object is settled when both what is desired and what is stored are as its record says. Only an
// object that is not settled is read and compared. So whatever the API server or a webhook makes of
// a write is accepted, and causes no further write.
#include "controller/generate/internal.h"

#include "data/diff.h"
#include "host/clock.h"
#include "host/log.h"
#include "k8s/object.h"
#include "kube/permissions.h"
#include "scan/generate/merge.h"

#define MAX_OBJECT_MEMORY (256 * MIB)

// One object in one pass.
typedef struct {
    TriggerPass *pass;
    Arena *arena; // lasts only for this object
    const DesiredObject *desired;
    Str id, title, digest;
    GenerateObjectRecord record;
    GenerateHistory history;
    Value stored;
} ObjectWrite;

static Diag explain(const ObjectWrite *write, const char *verb, const KubeReply *reply) {
    Str namespace_name = object_namespace(write->desired->object);
    Diag diag =
        kube_explain_failure(reply, KUBE_ADVICE_USHER, verb,
                             kube_target_of_kind(&write->desired->kind, namespace_name, STR("")));
    Buf cause = buf_in(write->arena);
    if (!scan_policy_handles_secrets(write->pass->runner->policy) || reply->status == 0 ||
        reply->status == 404 || kube_is_rbac_denial(reply)) {
        buf_add_cstr(&cause, diag.message);
    } else {
        buf_printf(&cause, "the API server answered %d", reply->status);
        Value causes = value_path(reply->json, "details.causes");
        for (size_t i = 0; i < value_item_count(causes); i++)
            if (value_text(causes.items[i], "field").len > 0)
                buf_printf(&cause, ", with %.*s at %.*s",
                           STR_ARG(value_text(causes.items[i], "reason")),
                           STR_ARG(value_text(causes.items[i], "field")));
        buf_add_cstr(&cause, "; its message is not shown, because it may quote a Secret");
    }
    diag_set(&diag, NO_SPAN, "cannot %s %.*s: %.*s", verb, STR_ARG(write->title),
             STR_ARG(buf_str(&cause)));
    return diag;
}

static Generator *generator_of(const ObjectWrite *write) {
    return write->pass->runner->generator;
}

static KubeTarget target_of(const ObjectWrite *write) {
    Value object = write->desired->object;
    return kube_target_of_kind(&write->desired->kind, object_namespace(object),
                               object_name(object));
}

// ---- The record ----

static Str salted(const ObjectWrite *write, Value object, Str digest) {
    return generate_salted(write->arena, value_text(object, "metadata.uid"), digest);
}

static bool is_settled(const ObjectWrite *write, Value cached) {
    if (!write->pass->runner->policy->background->synchronizes)
        return write->record.exists && !write->pass->is_updated;
    return value_exists(cached) &&
           str_eq(write->record.desired, salted(write, cached, write->digest)) &&
           str_eq(write->record.stored, salted(write, cached, value_text(cached, CACHED_DIGEST)));
}

// Without synchronize an object need not be as desired, so its record must not look settled to a
// later version of the policy that has it.
static void settle(ObjectWrite *write, Value stored) {
    bool is_in_step = write->pass->runner->policy->background->synchronizes &&
                      !value_exists(value_path(stored, "metadata.deletionTimestamp"));
    write->record.exists = true;
    write->record.desired = salted(write, stored, write->digest);
    write->record.stored =
        is_in_step ? salted(write, stored, generate_digest(write->arena, stored)) : STR("");
    write->record.source_namespace = object_namespace(write->desired->source);
    generate_put_object(&write->pass->record, write->id, write->record);
}

// ---- Writes ----

static bool may_write(ObjectWrite *write, BackgroundAction action) {
    if (!trigger_pass_may_write(write->pass, action, write->desired->object))
        return false;
    uint64_t delay =
        loop_limiter_delay(&generator_of(write)->limiter, write->id, clock_monotonic_millis());
    if (delay)
        trigger_pass_postpone(write->pass, delay);
    return delay == 0;
}

// `undone` is as for loop_limiter_count.
static void send_write(ObjectWrite *write, BackgroundAction action, Value object, Str undone,
                       KubeReply *reply) {
    Generator *generator = generator_of(write);
    KubeRequest request = (action == BACKGROUND_CREATED ? kube_create : kube_update)(
        write->arena, target_of(write), object);
    kube_query(write->arena, &request, "fieldManager", STR(GENERATE_FIELD_MANAGER));
    background_write(generator->background, write->arena, &request, reply);
    if (!reply->ok)
        return;
    settle(write, reply->json);
    write->pass->has_written = true;
    if (generate_revision_of(reply->json) == generate_revision_of(write->stored))
        return; // the API server filled in again all that the update removed
    loop_limiter_count(&generator->limiter, write->id, undone, clock_monotonic_millis());
    background_note_action(generator->background, write->pass->runner->policy, action,
                           kube_object_ref(reply->json), BACKGROUND_ACT);
}

static void create(ObjectWrite *write, Value object) {
    if (!may_write(write, BACKGROUND_CREATED))
        return;
    KubeReply reply;
    write->record.additions = ADDITIONS_REMOVED;
    send_write(write, BACKGROUND_CREATED, object, STR(""), &reply);
    if (reply.ok)
        return;
    bool is_terminating = value_exists(value_item_where(value_path(reply.json, "details.causes"),
                                                        "reason", STR("NamespaceTerminating")));
    write->pass->runner->is_waiting |= is_terminating || reply.status == 404;
    Diag diag = {0};
    if (!is_terminating && !str_is(reply.reason, "AlreadyExists"))
        diag = explain(write, "create", &reply);
    trigger_pass_fail(write->pass, GENERATE_FAILED, &diag);
}

// Names the fields that an update removes, if that is all that it does.
static Str removed_fields(const ObjectWrite *write, const GenerateDecision *decision) {
    if (!decision->only_removes || write->history.has_changed)
        return STR("");
    Arena *arena = write->arena;
    Value patch = diff_patch(arena, generate_content(arena, write->stored),
                             generate_content(arena, decision->object));
    StrVec paths = {0};
    for (size_t i = 0; i < value_item_count(patch); i++)
        (void)VEC_PUSH(arena, &paths, value_text(patch.items[i], "path"));
    return str_join(arena, &paths, ", ");
}

static void update(ObjectWrite *write, const GenerateDecision *decision) {
    Str removed = removed_fields(write, decision);
    if (loop_limiter_keeps_returning(&generator_of(write)->limiter, write->id, removed,
                                     clock_monotonic_millis())) {
        write->record.additions = ADDITIONS_RETURNING;
        settle(write, write->stored);
        return;
    }
    if (!may_write(write, BACKGROUND_UPDATED))
        return;
    KubeReply reply;
    send_write(write, BACKGROUND_UPDATED, decision->object, removed, &reply);
    if (reply.status == 422 && value_exists(decision->lenient)) {
        write->record.additions = ADDITIONS_IMMUTABLE;
        if (removed.len > 0) {
            settle(write, write->stored);
            return;
        }
        send_write(write, BACKGROUND_UPDATED, decision->lenient, STR(""), &reply);
    }
    if (reply.ok)
        return;
    Diag diag = {0};
    if (!kube_is_conflict(&reply) && !kube_is_not_found(&reply))
        diag = explain(write, "update", &reply);
    if (reply.status == 422)
        diag_set_fix(&diag, "if the field is immutable, delete the object to have it generated "
                            "anew; usher does not, since that may lose what it holds");
    trigger_pass_fail(write->pass, GENERATE_FAILED, &diag);
}

// ---- Deciding ----

static GenerateDecision decide(ObjectWrite *write) {
    const GenerateRunner *runner = write->pass->runner;
    write->history = (GenerateHistory){
        .is_known = write->record.exists,
        .has_changed = write->record.exists &&
                       !str_eq(write->record.desired, salted(write, write->stored, write->digest)),
        .is_trigger_updated = write->pass->is_updated};
    GenerateDecision decision = generate_decide(write->arena, runner->policy, write->desired,
                                                write->stored, write->history);
    if (decision.action != GENERATE_UPDATE) {
        write->record.additions = ADDITIONS_REMOVED;
        return decision;
    }
    // A tenant must not take over a cluster-wide policy's objects by giving a policy its name.
    if (!write->record.exists && runner->namespace_name.len > 0 && generate_has_namesake(runner))
        return (GenerateDecision){GENERATE_NAME_TAKEN,
                                  "it exists, and may belong to another policy of this name"};
    write->history.keeps_additions = write->record.additions != ADDITIONS_REMOVED;
    return write->history.keeps_additions
               ? generate_decide(write->arena, runner->policy, write->desired, write->stored,
                                 write->history)
               : decision;
}

static void bring_up_to_date(ObjectWrite *write) {
    TriggerPass *pass = write->pass;
    Diag diag = {0};
    if (!kube_session_get(generator_session(generator_of(write)), write->arena, target_of(write),
                          &write->stored, &diag)) {
        trigger_pass_fail(pass, GENERATE_FAILED, &diag);
        return;
    }
    GenerateDecision decision = decide(write);
    if (write->arena->exhausted)
        return;
    if (generator_of(write)->preview &&
        (decision.action == GENERATE_CREATE || decision.action == GENERATE_UPDATE)) {
        generate_preview_write(pass, write->stored, &decision);
    } else if (decision.action == GENERATE_CREATE) {
        create(write, decision.object);
    } else if (decision.action == GENERATE_UPDATE) {
        update(write, &decision);
    } else if (decision.action == GENERATE_NAME_TAKEN) {
        pass->runner->is_waiting = true;
        diag_set(&diag, NO_SPAN, "%.*s is left alone: %s", STR_ARG(write->title), decision.reason);
        diag_set_fix(&diag, "delete or rename it, or keep the policy from generating it");
        trigger_pass_fail(pass, GENERATE_NAME_IS_TAKEN, &diag);
    } else if (value_exists(write->stored)) {
        settle(write, write->stored);
    }
}

static void report_other_writers(const ObjectWrite *write) {
    TriggerPass *pass = write->pass;
    uint64_t remaining =
        loop_limiter_remaining(&generator_of(write)->limiter, write->id, clock_monotonic_millis());
    Diag diag = {0};
    if (remaining) {
        pass->result =
            reconcile_merge(pass->result, (ReconcileResult){.requeue_after_ms = remaining});
        diag_set(&diag, NO_SPAN, "%.*s has to be written again and again, so usher is slowing down",
                 STR_ARG(write->title));
        diag_set_fix(&diag, "its managedFields name any other writer; if there is none, keep "
                            "policies from changing each other's triggers and sources");
    } else if (write->record.additions == ADDITIONS_RETURNING) {
        diag_set(
            &diag, NO_SPAN,
            "another writer keeps adding fields to %.*s, so usher now leaves such fields there",
            STR_ARG(write->title));
        diag_set_fix(&diag, "its managedFields name that writer; if the fields are wanted, set "
                            "`useServerSideApply` in the policy");
    }
    if (diag.message[0])
        trigger_pass_note(pass, GENERATE_LOOP, &diag);
}

void generate_write_object(TriggerPass *pass, const DesiredObject *desired) {
    const BackgroundPreview *preview = pass->runner->generator->preview;
    if (preview && (desired->left_alone || !background_preview_covers(preview, desired->object)))
        return;
    if (desired->left_alone) {
        if (!pass->record.is_triggered)
            LOG(LOG_INFO, "an object is not generated",
                log_str("policy", pass->runner->policy->name),
                log_str("object", object_title(pass->arena, desired->object)),
                log_cstr("reason", desired->left_alone));
        return;
    }
    Arena scratch = arena_make(MAX_OBJECT_MEMORY);
    ObjectWrite write = {.pass = pass,
                         .arena = &scratch,
                         .desired = desired,
                         .id = generate_object_id(&scratch, desired->object),
                         .title = object_title(&scratch, desired->object),
                         .digest = generate_digest(&scratch, desired->stable)};
    write.record = generate_get_object(&pass->record, write.id);
    if (!is_settled(&write, map_find(&pass->cached, value_string(write.id)))) {
        // Only a pass that has made progress stops early, or the last objects might never come up.
        if (pass->has_written && background_should_yield(pass->runner->generator->background))
            trigger_pass_postpone(pass, 0);
        else
            bring_up_to_date(&write);
    }
    report_other_writers(&write);
    Diag diag = {0};
    if (scratch.exhausted && !diag_no_memory(&diag))
        trigger_pass_fail(pass, GENERATE_FAILED, &diag);
    arena_free(&scratch);
}
