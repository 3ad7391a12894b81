// The one way in which reconcilers write and delete.
#include "controller/background/internal.h"

#include "host/clock.h"
#include "k8s/object.h"
#include "kube/owner.h"
#include "source/well_known.h"

// Of the problem that a run has when it stops at its limit.
#define LIMIT_SUBJECT STR("max-deletions")
#define OWN_NAME "usher-controller"

// ---- Writing ----

const char *background_refuse_write(void *background) {
    if (((const Background *)background)->is_stopping)
        return "usher is stopping";
    return background_lease_time_left(background) > 0 ? NULL : "this process has lost the Lease";
}

static void fail_write(const KubeRequest *request, const char *cause, KubeReply *out) {
    *out = (KubeReply){0};
    diag_set(&out->error, NO_SPAN, "%s %.*s: %s", request->method ? request->method : "GET",
             STR_ARG(request->path), cause);
}

// Gives why the write must not be sent, or NULL once it is its turn.
static const char *wait_for_turn(Background *background) {
    for (;;) {
        const char *refusal = background_refuse_write(background);
        uint64_t nanos =
            refusal ? 0
                    : kube_rate_limiter_take(&background->rate_limiter, clock_monotonic_nanos());
        if (nanos == 0)
            return refusal;
        background_sleep(background, (nanos + NANOS_PER_MILLI - 1) / NANOS_PER_MILLI);
    }
}

typedef struct {
    Background *background;
    KubeReply *reply;
    bool has_ended;
} OpenWrite;

static void on_reply(void *data, const KubeReply *reply) {
    OpenWrite *write = data;
    *write->reply = *reply;
    write->has_ended = write->background->scheduler.has_new_work = true;
}

// The client asks background_refuse_write again before each attempt. A write that is still open
// when the Lease runs out is cancelled, which closes its connection.
static void send_write(Background *background, Arena *arena, const KubeRequest *request,
                       KubeReply *out) {
    OpenWrite write = {background, out};
    KubeCall *call = kube_send(background->client, request, arena, on_reply, &write);
    for (uint64_t left;
         call && !write.has_ended && (left = background_lease_time_left(background)) > 0;)
        background_sleep(background, left);
    if (write.has_ended)
        return;
    kube_cancel(call);
    fail_write(request, call ? "the Lease ran out before the answer came" : "out of memory", out);
}

void background_write(Background *background, Arena *arena, const KubeRequest *request,
                      KubeReply *out) {
    const char *refusal = wait_for_turn(background);
    if (refusal) {
        fail_write(request, refusal, out);
        return;
    }
    uint64_t sent_at = clock_monotonic_millis();
    send_write(background, arena, request, out);
    if (out->status == 0 && clock_monotonic_millis() - sent_at > KUBE_LEASE_RETRY_MS)
        background->write_abandoned_at = clock_monotonic_millis();
    if (out->status == 429)
        (void)kube_rate_limiter_back_off(&background->rate_limiter, clock_monotonic_nanos(), 0);
    background->writes[out->ok                                        ? WRITE_SUCCEEDED
                       : out->status == 409 || kube_is_not_found(out) ? WRITE_CONFLICTED
                                                                      : WRITE_FAILED]++;
}

// ---- Deleting ----

static bool has_reached_limit(Background *background, BackgroundDeletions *run) {
    size_t most = background->options.max_deletions;
    if (run->count < most)
        return false;
    Diag diag = {.fix = "check that all of those are meant to go; if so, raise --max-deletions"};
    diag_set(&diag, NO_SPAN,
             "a run has stopped at its limit of %zu deletions (--max-deletions), and has left the "
             "rest for a later run",
             most);
    if (!run->has_stopped)
        background_set_problem(background, run->policy, LIMIT_SUBJECT, "DeletionLimit", &diag);
    run->has_stopped = true;
    return true;
}

static BackgroundDeletion send_deletion(Background *background, Arena *arena,
                                        BackgroundDeletions *run, KubeTarget target, Value options,
                                        Diag *diag) {
    KubeRequest request = kube_delete(arena, target, options);
    KubeReply reply;
    background_write(background, arena, &request, &reply);
    // A deletion that got no answer, or an error of the server, may have been carried out.
    run->count += reply.ok || reply.status == 0 || reply.status >= 500;
    if (reply.ok)
        return DELETION_DONE;
    if (kube_is_not_found(&reply))
        return DELETION_GONE;
    if (kube_is_conflict(&reply))
        return DELETION_CHANGED;
    *diag = kube_explain_failure(&reply, KUBE_ADVICE_USHER, "delete", target);
    if (kube_is_inconclusive(&reply))
        return DELETION_FAILED;
    // A webhook sees the Secret, and chooses both the message and the code.
    if (target.group.len == 0 && str_is(target.resource, "secrets"))
        diag_set(diag, NO_SPAN,
                 "the API server answered %d (%.*s); its message is not shown, because it may "
                 "quote the Secret",
                 reply.status, STR_ARG(reply.reason));
    return reply.status == 429 || reply.status >= 500 ? DELETION_FAILED : DELETION_REFUSED;
}

BackgroundDeletion background_delete(Background *background, Arena *arena, BackgroundDeletions *run,
                                     const KindInfo *kind, Value object, Str propagation,
                                     Diag *diag) {
    if (value_is_set(value_path(object, "metadata.deletionTimestamp")))
        return DELETION_GONE;
    KubeObjectRef ref = {.api_version = gvk_api_version(arena, kind->gvk),
                         .kind = str_copy(arena, kind->gvk.kind),
                         .namespace_name = str_copy(arena, object_namespace(object)),
                         .name = str_copy(arena, object_name(object)),
                         .uid = str_copy(arena, value_text(object, "metadata.uid"))};
    Str version = value_text(object, "metadata.resourceVersion");
    Value preconditions = MAP_OF(arena, FIELD("uid", value_string(ref.uid)),
                                 FIELD("resourceVersion", value_string(version)));
    Value options = MAP_OF(arena, FIELD("preconditions", preconditions),
                           FIELD("propagationPolicy", value_string_or_absent(propagation)));
    const char *refusal = arena->exhausted                ? "the memory limit was reached"
                          : run->mode == BACKGROUND_LEAVE ? "usher does not act for its policy"
                          : !ref.uid.len || !version.len  ? "it has no uid or no resourceVersion"
                                                          : NULL;
    if (refusal) {
        diag_set(diag, NO_SPAN, "cannot delete the %.*s '%.*s': %s", STR_ARG(ref.kind),
                 STR_ARG(ref.name), refusal);
        return DELETION_FAILED;
    }
    if (run->mode == BACKGROUND_ACT && has_reached_limit(background, run))
        return DELETION_STOPPED;
    KubeTarget target = kube_target_of_kind(kind, ref.namespace_name, ref.name);
    BackgroundDeletion result = run->mode == BACKGROUND_ACT
                                    ? send_deletion(background, arena, run, target, options, diag)
                                    : DELETION_DONE;
    if (result == DELETION_DONE)
        background_note_action(background, run->policy, BACKGROUND_DELETED, ref, run->mode);
    return result;
}

void background_end_deletions(Background *background, const BackgroundDeletions *run) {
    if (!run->has_stopped)
        background_clear_problem(background, run->policy, LIMIT_SUBJECT);
}

// ---- The controller's own objects ----

Value background_owners(Background *background, Arena *arena, const char *suffix) {
    const BackgroundOptions *options = &background->options;
    if (background->sources.origin != POLICIES_FROM_INSTALLATION)
        return NO_VALUE;
    KubeTarget target = kube_target("rbac.authorization.k8s.io/v1", "clusterroles", STR(""),
                                    str_concat(arena, options->name, str_from(suffix)));
    Value role = kube_session_fetch(background->session, arena, target).value;
    Str home = value_str(value_field(object_labels(role), USHER_NAMESPACE_LABEL));
    if (!str_eq(home, options->namespace_name))
        return NO_VALUE;
    return kube_owner_references(arena, role);
}

Value background_own_metadata(Background *background, Arena *arena, Str name) {
    const BackgroundOptions *options = &background->options;
    Value labels = MAP_OF(arena, FIELD(USHER_NAME_LABEL, value_cstr(OWN_NAME)),
                          FIELD(USHER_INSTANCE_LABEL, value_string(options->name)));
    Value owners = background_owners(background, arena, USHER_CONTROLLER_SUFFIX);
    return MAP_OF(arena, FIELD("name", value_string(name)),
                  FIELD("namespace", value_string(options->namespace_name)),
                  FIELD("labels", labels), FIELD("ownerReferences", owners));
}

bool background_owns(Value object) {
    return str_is(value_str(value_field(object_labels(object), USHER_NAME_LABEL)), OWN_NAME);
}
