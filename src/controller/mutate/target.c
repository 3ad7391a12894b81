// Changes one target.
#include "controller/mutate/internal.h"

#include "controller/reports/previews.h"
#include "k8s/object.h"
#include "kube/permissions.h"

#define FIELD_MANAGER "usher-mutate"
#define MAX_TRIES 5

MutateOutcome mutate_undecided(ScanDecision decision, const Diag *diag) {
    return decision == SCAN_DECISION_ERROR
               ? (MutateOutcome){MUTATE_REFUSED, .reason = "PolicyError", .diag = *diag}
               : (MutateOutcome){MUTATE_BLOCKED, .reason = "MutationFailed", .diag = *diag};
}

// The API server's message may quote the patch.
static MutateOutcome failure_of(const Policy *policy, const KubeReply *reply, const char *verb,
                                KubeTarget target) {
    MutateOutcome outcome = {.reason = "MutationFailed",
                             .diag = kube_explain_failure(reply, KUBE_ADVICE_USHER, verb, target)};
    if (kube_is_inconclusive(reply) || reply->status == 429) {
        outcome.type = MUTATE_BLOCKED;
        return outcome;
    }
    outcome.type = reply->status >= 500 || kube_is_conflict(reply) ? MUTATE_FAILED : MUTATE_REFUSED;
    if (scan_policy_handles_secrets(policy))
        diag_set(&outcome.diag, NO_SPAN,
                 "the API server answered %d (%.*s); its message is not shown, because it may "
                 "quote a Secret",
                 reply->status, STR_ARG(reply->reason));
    return outcome;
}

static Str version_of(Value object) {
    return value_text(object, "metadata.resourceVersion");
}

static MutateOutcome note_written(MutatePass *pass, Value before, Value after, Str key) {
    MutateReconciler *reconciler = pass->self->owner;
    if (str_eq(version_of(before), version_of(after)))
        return (MutateOutcome){MUTATE_REFUSED, .reason = "MutationFailed",
                               .diag.message =
                                   "the API server took the patch, and kept nothing of "
                                   "it: it drops those fields, or admission undoes them"};
    loop_limiter_count(&reconciler->loops, key, STR(""), controller_now(&reconciler->controller));
    background_note_action(pass->background, pass->self->entry.policy, BACKGROUND_UPDATED,
                           kube_object_ref(before), BACKGROUND_ACT);
    mutate_note_own_write(reconciler, &pass->scratch, before, after);
    return (MutateOutcome){MUTATE_DONE, .has_written = true};
}

// The change of a single object goes by the policies as they are watched, as its admission does.
static bool may_write(MutatePass *pass) {
    const MutatePolicy *self = pass->self;
    if (pass->is_confirmed || (!self->run.is_active && !self->listing.kinds))
        return true;
    pass->is_confirmed =
        background_confirm(pass->background, self->entry.policy, &(Diag){0}) == POLICY_CONFIRMED;
    return pass->is_confirmed;
}

void mutate_withdraw_preview(const MutatePass *pass, Value target) {
    const PolicyEntry *entry = &pass->self->entry;
    if (entry->mode == BACKGROUND_WARN)
        reports_note_preview(pass->background, entry->policy, kube_object_ref(target), STR(""));
}

// Sets *out, unless the patch was refused; that leaves *reply set, and returns false.
static bool try_target(MutatePass *pass, const ExistingTarget *target, KubeTarget where,
                       KubeReply *reply, MutateOutcome *out) {
    Arena *arena = &pass->scratch;
    MutatePolicy *self = pass->self;
    Value object = target->object, patch;
    Diag diag = {0};
    *out = (MutateOutcome){MUTATE_DONE};
    fact_client_trim(background_policies(pass->background)->facts, object_namespace(object));
    ScanDecision decision = existing_decide_target(arena, &pass->scan, target, &patch, &diag);
    if (decision == SCAN_DECISION_ERROR || decision == SCAN_DECISION_UNKNOWN)
        *out = mutate_undecided(decision, &diag);
    // With triggers, another trigger may still have a change for this target.
    if (decision == SCAN_DECISION_LEAVE && !self->has_triggers)
        mutate_withdraw_preview(pass, object);
    if (decision != SCAN_DECISION_ACT)
        return true;
    if (self->entry.mode == BACKGROUND_WARN) {
        background_note_action(pass->background, self->entry.policy, BACKGROUND_UPDATED,
                               kube_object_ref(object), BACKGROUND_WARN);
        reports_note_preview(pass->background, self->entry.policy, kube_object_ref(object),
                             STR("would be changed"));
        return true;
    }
    Str key = value_text(object, "metadata.uid");
    uint64_t delay =
        loop_limiter_delay(&self->owner->loops, key, controller_now(&self->owner->controller));
    if (delay > 0) {
        *out = (MutateOutcome){
            .type = MUTATE_REQUEUE,
            .delay_ms = delay,
            .reason = "WriteLoop",
            .diag = {
                .message =
                    "it has to be changed again and again, so usher now waits between changes",
                .fix = "look in its managedFields for the policy or controller that undoes them"}};
        return true;
    }
    if (!may_write(pass)) {
        *out = (MutateOutcome){MUTATE_BLOCKED};
        return true;
    }
    KubeRequest request =
        kube_patch_version(arena, where, patch, version_of(object), FIELD_MANAGER);
    background_write(pass->background, arena, &request, reply);
    if (reply->ok)
        *out = note_written(pass, object, reply->json, key);
    return reply->ok;
}

MutateOutcome mutate_target(MutatePass *pass, ExistingTarget target) {
    const Policy *policy = pass->self->entry.policy;
    KubeTarget where = kube_target_of_kind(target.kind, object_namespace(target.object),
                                           object_name(target.object));
    KubeTarget patched = where;
    patched.subresource = target.subresource;
    MutateOutcome outcome;
    KubeReply reply, current;
    for (int tries = 1; !try_target(pass, &target, patched, &reply, &outcome); tries++) {
        if (!kube_patch_may_be_stale(&reply) || tries == MAX_TRIES)
            return failure_of(policy, &reply, "patch", patched);
        KubeRequest request = kube_get(&pass->scratch, where);
        kube_session_send(background_session(pass->background), &pass->scratch, &request, &current);
        if (kube_is_not_found(&current))
            return (MutateOutcome){MUTATE_DONE};
        if (!current.ok)
            return failure_of(policy, &current, "get", where);
        if (str_eq(version_of(current.json), version_of(target.object)))
            return failure_of(policy, &reply, "patch", patched);
        target.object = current.json;
    }
    return outcome;
}
