#include "audit/fix.h"

#include "data/build.h"
#include "host/clock.h"

#include <time.h>

#define FIELD_MANAGER "usher-audit"
#define MAX_TRIES 16
#define MAX_UNANSWERED 3

// False if it was interrupted.
static bool wait_for_turn(AuditFixer *repairer) {
    while (!*repairer->interrupted) {
        int64_t left = (int64_t)audit_rate_limiter_take(&repairer->pace, clock_monotonic_nanos());
        if (left == 0)
            return true;
        nanosleep(&(struct timespec){left / NANOS_PER_SECOND, left % NANOS_PER_SECOND}, NULL);
    }
    return false;
}

// A 429 gets here if it named no time, or the client has given up on it.
static void ask(AuditFixer *repairer, ScanObject *work, KubeRequest request, KubeReply *out) {
    unsigned backoffs = 0;
    do {
        kube_session_send(work->cluster->session, work->arena, &request, out);
    } while (out->status == 429 &&
             audit_rate_limiter_back_off(&repairer->pace, clock_monotonic_nanos(), backoffs++) &&
             wait_for_turn(repairer));
    repairer->unanswered = out->status == 0 || out->status == 401 ? repairer->unanswered + 1 : 0;
}

bool audit_fixer_is_disconnected(const AuditFixer *repairer) {
    return repairer->unanswered >= MAX_UNANSWERED;
}

static Value version_of(Value object) {
    return value_path(object, "metadata.resourceVersion");
}

// With the old resourceVersion in the result, the server answers 409 if the object has moved on.
// A `test` would give a 422, as an invalid object does.
static KubeRequest patch_request(const ScanObject *work, KubeTarget target, Value object) {
    Arena *arena = work->arena;
    ListBuilder operations = {.arena = arena};
    for (size_t i = 0; i < value_item_count(work->result.patch); i++)
        list_add(&operations, work->result.patch.items[i]);
    list_add(&operations, MAP_OF(arena, FIELD("op", value_cstr("replace")),
                                 FIELD("path", value_cstr("/metadata/resourceVersion")),
                                 FIELD("value", version_of(object))));
    KubeRequest request = kube_json_patch(arena, target, list_finish(&operations));
    kube_query(arena, &request, "fieldManager", STR(FIELD_MANAGER));
    return request;
}

static void refuse(ScanObject *work, const KubeReply *reply, const char *verb, KubeTarget target) {
    // These are no verdict on the object: the job could not be done.
    if (reply->status == 0 || reply->status == 401 || audit_lacks_permission(reply))
        scan_add_error(work, "fix", audit_explain(reply, verb, target));
    Str why = reply->message.len ? reply->message : str_from(reply->error.message);
    scan_resolve_changes(&work->result, SCAN_REFUSED, str_copy(work->arena, why));
}

// The first path of the patch that mutation would still change in `stored`, or empty.
static Str path_not_stored(const ScanObject *work, Value stored) {
    ScanObject again = {work->arena, work->cluster, work->target, work->time};
    scan_mutate(&again, stored);
    MapBuilder pending = {.arena = work->arena};
    for (size_t i = 0; i < value_item_count(again.result.patch); i++)
        map_put(&pending, value_field(again.result.patch.items[i], "path"), value_null());
    for (size_t i = 0; i < value_item_count(work->result.patch); i++) {
        Value path = value_field(work->result.patch.items[i], "path");
        if (value_exists(map_find(&pending, path)))
            return value_str(path);
    }
    return STR("");
}

// A 200 does not show that the change was kept.
static void note_stored(ScanObject *work, Value stored) {
    Str path = path_not_stored(work, stored);
    if (path.len == 0)
        scan_resolve_changes(&work->result, SCAN_FIXED, STR(""));
    else
        scan_resolve_changes(&work->result, SCAN_REFUSED,
                             str_format(work->arena,
                                        "the server took the patch, but did not keep the change of "
                                        "%.*s: it drops that field, or admission undoes the change",
                                        STR_ARG(path)));
}

// A patch whose paths no longer exist is a 422, and a webhook may answer with any status. So only
// reading the object tells whether it has changed or gone.
static bool may_be_stale(const KubeReply *reply) {
    return reply->status == 409 || reply->status == 422 || reply->status == 404;
}

// True if the object has changed, has been judged again, and still needs a patch.
static bool catch_up(AuditFixer *repairer, ScanObject *work, const KubeReply *refusal,
                     KubeTarget target, Value *object) {
    KubeReply current;
    ask(repairer, work, kube_get(work->arena, target), &current);
    if (kube_is_not_found(&current)) {
        *object = NO_VALUE;
        return false;
    }
    if (!current.ok) {
        refuse(work, kube_is_conflict(refusal) ? &current : refusal, "get", target);
        return false;
    }
    if (value_equal(version_of(current.json), version_of(*object))) {
        refuse(work, refusal, "patch", target);
        return false;
    }
    *object = current.json;
    scan_mutate(work, *object);
    return scan_result_has(&work->result, SCAN_WOULD_CHANGE);
}

void audit_fix(AuditFixer *repairer, ScanObject *work, Value *object) {
    KubeTarget target = audit_case_target(work, work->target->version);
    if (value_str(version_of(*object)).len == 0) {
        scan_resolve_changes(&work->result, SCAN_REFUSED,
                             STR("it has no resourceVersion, so a patch could undo another write"));
        return;
    }
    // The wait comes before the reading, to leave other writers the least time.
    KubeReply reply;
    for (size_t tries = 0; wait_for_turn(repairer); tries++) {
        if (tries > 0 && !catch_up(repairer, work, &reply, target, object))
            return;
        ask(repairer, work, patch_request(work, target, *object), &reply);
        if (reply.ok) {
            note_stored(work, reply.json);
            *object = reply.json;
            return;
        }
        if (!may_be_stale(&reply) || tries + 1 == MAX_TRIES) {
            refuse(work, &reply, "patch", target);
            return;
        }
    }
}
