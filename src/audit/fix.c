#include "audit/fix.h"

#include "data/build.h"
#include "host/clock.h"
#include "kube/permissions.h"

#include <time.h>

#define FIELD_MANAGER "usher-audit"
#define MAX_TRIES 16
#define MAX_UNANSWERED 3

// Returns false if the wait was interrupted.
static bool wait_for_turn(AuditFixer *fixer) {
    while (!*fixer->interrupted) {
        int64_t left =
            (int64_t)kube_rate_limiter_take(&fixer->rate_limiter, clock_monotonic_nanos());
        if (left == 0)
            return true;
        nanosleep(&(struct timespec){left / NANOS_PER_SECOND, left % NANOS_PER_SECOND}, NULL);
    }
    return false;
}

// The client itself retries a 429 that has a Retry-After header. This handles a 429 without that
// header, and a 429 that outlasted those retries.
static void send_with_back_off(AuditFixer *fixer, ScanObject *scan, KubeRequest request,
                               KubeReply *out) {
    unsigned retries = 0;
    do {
        kube_session_send(fixer->session, scan->arena, &request, out);
    } while (out->status == 429 &&
             kube_rate_limiter_back_off(&fixer->rate_limiter, clock_monotonic_nanos(), retries++) &&
             wait_for_turn(fixer));
    fixer->unanswered = out->status == 0 || out->status == 401 ? fixer->unanswered + 1 : 0;
}

bool audit_fixer_is_disconnected(const AuditFixer *fixer) {
    return fixer->unanswered >= MAX_UNANSWERED;
}

static Value version_of(Value object) {
    return value_path(object, "metadata.resourceVersion");
}

static void record_refusal(ScanObject *scan, const KubeReply *reply, const char *verb,
                           KubeTarget target, bool is_error) {
    if (is_error)
        scan_add_error(scan, "fix", kube_explain_failure(reply, KUBE_ADVICE_USER, verb, target));
    Str why = reply->message.len ? reply->message : str_from(reply->error.message);
    scan_resolve_changes(&scan->result, SCAN_REFUSED, str_copy(scan->arena, why));
}

// The first path of the patch that mutation would change again, or empty.
static Str path_not_stored(const ScanObject *scan, const ScanResult *again) {
    MapBuilder remaining = {.arena = scan->arena};
    for (size_t i = 0; i < value_item_count(again->patch); i++)
        map_put(&remaining, value_field(again->patch.items[i], "path"), value_null());
    for (size_t i = 0; i < value_item_count(scan->result.patch); i++) {
        Value path = value_field(scan->result.patch.items[i], "path");
        if (value_exists(map_find(&remaining, path)))
            return value_str(path);
    }
    return STR("");
}

// Why the mutations were denied or could not be run, or empty.
static Str failure_of(const ScanResult *result) {
    for (size_t i = 0; i < result->outcomes.len; i++)
        if (result->outcomes.items[i].effect == SCAN_NOT_CHECKED)
            return result->outcomes.items[i].message;
    return result->message;
}

// A 200 does not prove that the server kept the change, so scan what it stored.
static void record_stored(ScanObject *scan, Value stored) {
    ScanObject again = {
        .arena = scan->arena, .cluster = scan->cluster, .target = scan->target, .time = scan->time};
    scan_mutate(&again, stored);
    Str failure = failure_of(&again.result);
    Str path = path_not_stored(scan, &again.result), why = STR("");
    for (size_t i = 0; i < again.errors.len; i++)
        (void)VEC_PUSH(scan->arena, &scan->errors, again.errors.items[i]);
    if (failure.len && again.errors.len == 0)
        scan_add_error(scan, "check",
                       (Diag){.message = "a mutation fails on the object as the server stored it"});
    if (failure.len)
        why = str_format(scan->arena,
                         "the server took the patch, but what it stored could not be checked: %.*s",
                         STR_ARG(failure));
    else if (path.len)
        why = str_format(scan->arena,
                         "the server took the patch, but did not keep the change of "
                         "%.*s: it drops that field, or admission undoes the change",
                         STR_ARG(path));
    scan_resolve_changes(&scan->result, failure.len || path.len ? SCAN_REFUSED : SCAN_FIXED, why);
}

// Reads the object again after a refusal. Returns true if it has changed and still needs a patch.
static bool rescan(AuditFixer *fixer, ScanObject *scan, const KubeReply *refusal, KubeTarget target,
                   Value *object) {
    KubeReply current;
    send_with_back_off(fixer, scan, kube_get(scan->arena, target), &current);
    if (kube_is_not_found(&current)) {
        *object = NO_VALUE;
        return false;
    }
    if (!current.ok) {
        // A user who may not get the object is still told why the server refused the patch.
        bool keeps_refusal = kube_is_rbac_denial(&current) && !kube_is_conflict(refusal) &&
                             !kube_is_inconclusive(refusal);
        record_refusal(scan, keeps_refusal ? refusal : &current, "get", target, !keeps_refusal);
        return false;
    }
    if (value_equal(version_of(current.json), version_of(*object))) {
        record_refusal(scan, refusal, "patch", target, kube_is_inconclusive(refusal));
        return false;
    }
    *object = current.json;
    scan_mutate(scan, *object);
    return scan_result_has(&scan->result, SCAN_WOULD_CHANGE);
}

void audit_fix(AuditFixer *fixer, ScanObject *scan, Value *object) {
    KubeTarget target =
        kube_target_of_kind(scan->target->version, scan->result.namespace_name, scan->result.name);
    if (value_str(version_of(*object)).len == 0) {
        scan_resolve_changes(&scan->result, SCAN_REFUSED,
                             STR("it has no resourceVersion, so a patch could undo another write"));
        return;
    }
    // Wait before reading the object again, so that the patch follows the read as closely as
    // possible.
    KubeReply reply;
    for (size_t tries = 0; wait_for_turn(fixer); tries++) {
        if (tries > 0 && !rescan(fixer, scan, &reply, target, object))
            return;
        KubeRequest request = kube_patch_version(scan->arena, target, scan->result.patch,
                                                 value_str(version_of(*object)), FIELD_MANAGER);
        if (scan->arena->exhausted)
            return; // the patch may lack some of its operations
        send_with_back_off(fixer, scan, request, &reply);
        if (reply.ok) {
            record_stored(scan, reply.json);
            *object = reply.json;
            return;
        }
        if (!kube_patch_may_be_stale(&reply) || tries + 1 == MAX_TRIES) {
            record_refusal(scan, &reply, "patch", target, kube_is_inconclusive(&reply));
            return;
        }
    }
}
