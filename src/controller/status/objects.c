// Keeps the status of each adopted object, and creates the CRD that a template calls for. Neither
// is done while the object's own engine runs.
#include "controller/status/internal.h"

#include "base/hash.h"
#include "host/clock.h"
#include "k8s/object.h"
#include "kube/owner.h"
#include "policy/dialect/status.h"

#include <stdlib.h>

#define MAX_MEMORY (256 * MIB)
// A policy's problems often come in a burst.
#define GATHER_MS 500
// After creating a CRD, discovery is read this often, and the CRD is created again after the longer
// time. An API server that is one of several waits five seconds before it serves a new kind.
#define CRD_POLL_MS 250
#define CRD_PATIENCE_MS 10000

// ---- Which objects, and what is to be said of them ----

static StatusTarget *find_target(const StatusTable *table, Value key) {
    Value index = table ? map_find(&table->by_key, key) : NO_VALUE;
    return value_exists(index) ? &table->targets.items[index.integer] : NULL;
}

static Gvk kind_of(KubeObjectRef ref) {
    return gvk_make(ref.api_version, ref.kind);
}

static void add_targets(const Background *background, StatusTable *table) {
    const AdoptedVersionVec *versions = &background->sources.catalogs->adopted;
    for (size_t i = 0; i < versions->len; i++) {
        const AdoptedVersion *version = &versions->items[i];
        Gvk kind = kind_of(version->ref);
        Str key = source_key(&table->arena, version->ref);
        if (!policy_status_is_written(kind) ||
            background_engine_mode(background, policy_engine_of(kind)) == BACKGROUND_LEAVE ||
            !VEC_PUSH(&table->arena, &table->targets, (StatusTarget){version}))
            continue;
        map_put(&table->by_key, value_string(key), value_int((int64_t)table->targets.len - 1));
    }
}

// Of the warnings, only the one that a policy is skipped means that it does not run.
static void add_problems(const Catalog *catalog, StatusTable *table) {
    for (size_t i = 0; i < catalog->problems.len; i++) {
        const SourceProblem *problem = &catalog->problems.items[i];
        StatusTarget *target =
            find_target(table, value_string(source_key(&table->arena, problem->source)));
        if (target && !target->problem &&
            (problem->is_error || problem->diag.code == DIAG_UNSUPPORTED))
            target->problem = problem;
    }
}

static void add_policies(const Background *background, StatusTable *table) {
    const PolicySet *set = background_policies(background)->set;
    for (size_t i = 0; i < policy_set_count(set); i++) {
        const Policy *policy = policy_set_at(set, i);
        Value key =
            value_string(source_key(&table->arena, background_policy_source(background, policy)));
        StatusTarget *target = find_target(table, key);
        if (target && !target->policy && !policy->is_preparatory) {
            target->policy = policy;
            map_put(&table->by_policy, value_string(policy->key), key);
        }
    }
}

static void describe_load_problem(const Catalog *catalog, Arena *arena,
                                  const SourceProblem *problem, PolicyStatus *out) {
    const CatalogSource *invalid =
        catalog_invalid_source(catalog, source_key(arena, problem->source));
    Buf message = buf_in(arena);
    diag_render_brief(&message, &problem->diag);
    out->is_in_force = invalid && !invalid->is_partial && value_exists(invalid->source.content);
    buf_add_cstr(&message, out->is_in_force ? ". Its last good version stays in force" : "");
    out->reason = problem->diag.code == DIAG_UNSUPPORTED ? "Unsupported" : "Invalid";
    out->message = buf_str(&message);
}

static PolicyStatus describe(const Background *background, Arena *arena,
                             const StatusTarget *target) {
    const BackgroundPolicies *policies = background_policies(background);
    const Policy *policy = target->policy;
    const PolicyActivity *activity =
        policy ? activity_find(&background->activity, policy->key) : NULL;
    const ActivityProblem *failure = activity ? activity_next_problem(activity, NULL) : NULL;
    PolicyStatus status = {
        .is_in_force = true,
        .warn_only = policies->config->warn_only ||
                     (policy && policy->binding_count > 0 && policy->bindings[0].warn_only),
        .serves_kind =
            kube_discovery_kind(policies->discovery, target->version->named_kind) != NULL,
        .last_run_at = activity ? activity->last_run_at : 0};
    if (target->problem) {
        describe_load_problem(policies->catalog, arena, target->problem, &status);
    } else if (failure) {
        status.reason = failure->reason;
        status.message =
            str_concat(arena, buf_str(&failure->message),
                       activity->problem_count > 1 ? STR(". More is failing") : STR(""));
    }
    return status;
}

static Value fingerprint_of(const Background *background, Arena *arena,
                            const StatusTarget *target) {
    PolicyStatus status = describe(background, arena, target);
    uint64_t hash = hash_combine(target->version->hash, hash_str(status.message));
    hash = hash_combine(hash_combine(hash, status.warn_only), status.serves_kind);
    return value_int((int64_t)hash);
}

static void free_table(StatusTable *table) {
    if (table)
        arena_free(&table->arena);
    free(table);
}

// The old table points into policies that are about to be freed, so it goes even if memory runs
// out.
void status_follow_objects(Status *status) {
    const Background *background = status->background;
    StatusTable *old = status->table, *table = status->table = calloc(1, sizeof *table);
    if (table) {
        table->arena = arena_make(MAX_MEMORY);
        table->by_key.arena = table->by_policy.arena = table->fingerprints.arena = &table->arena;
        add_targets(background, table);
        add_problems(background_policies(background)->catalog, table);
        add_policies(background, table);
    }
    for (size_t i = 0; table && i < table->targets.len; i++) {
        const StatusTarget *target = &table->targets.items[i];
        Value key = value_string(source_key(&table->arena, target->version->ref));
        Value fingerprint = fingerprint_of(background, &table->arena, target);
        map_put(&table->fingerprints, key, fingerprint);
        if (!old || !value_equal(map_find(&old->fingerprints, key), fingerprint))
            controller_enqueue(&status->objects, value_str(key));
    }
    free_table(old);
    if (table && !table->arena.exhausted)
        return;
    LOG(LOG_ERROR, "cannot write the status of policies, since memory has run out", LOG_NO_FIELDS);
    free_table(table);
    status->table = NULL;
}

void status_note_policy(Status *status, Str policy_key) {
    Value key =
        status->table ? map_find(&status->table->by_policy, value_string(policy_key)) : NO_VALUE;
    if (value_exists(key))
        controller_enqueue_after(&status->objects, value_str(key), GATHER_MS);
}

// ---- One object ----

typedef struct {
    Status *status;
    Arena *arena;
    Str key;
    KubeTarget where;
    Value object;
} ObjectPass;

static ReconcileResult fail(const ObjectPass *pass, const char *what, Diag diag) {
    diag_set(&diag, NO_SPAN, "cannot %s %.*s: %s", what, STR_ARG(pass->key), diag.message);
    background_set_problem(pass->status->background, NULL, pass->key, "CannotWriteStatus", &diag);
    return RECONCILE_FAILED;
}

static KubeTarget target_of(Arena *arena, KubeObjectRef ref) {
    Gvk gvk = kind_of(ref);
    const EngineKind *row = policy_engine_kind(policy_engine_of(gvk), gvk);
    return (KubeTarget){.group = gvk.group,
                        .version = gvk.version,
                        .resource = row && row->resource ? str_from(row->resource)
                                                         : str_lower(arena, gvk.kind),
                        .namespace_name = ref.namespace_name,
                        .name = ref.name};
}

// pass->object is absent if it has gone.
static bool read_object(ObjectPass *pass, Diag *diag) {
    KubeRequest request = kube_get(pass->arena, pass->where);
    KubeReply reply;
    kube_session_send(background_session(pass->status->background), pass->arena, &request, &reply);
    pass->object = reply.ok ? reply.json : NO_VALUE;
    *diag = kube_explain_failure(&reply, KUBE_ADVICE_USHER, "get", pass->where);
    return reply.ok || kube_is_not_found(&reply) || kube_is_not_served(&reply);
}

static bool was_crd_requested(Status *status, Value uid) {
    int64_t when = value_int_or(map_find(&status->requested_crds, uid), -1);
    return when >= 0 && controller_now(&status->objects) - (uint64_t)when < CRD_PATIENCE_MS;
}

static void note_crd_request(Status *status, Value uid) {
    Arena *arena = &status->requested_arena;
    if (arena->reserved > MIB) {
        arena_reset(arena);
        status->requested_crds = (MapBuilder){.arena = arena};
    }
    map_put(&status->requested_crds, value_copy(arena, uid),
            value_int((int64_t)controller_now(&status->objects)));
}

// A CRD that exists already is left as it is. It may be that of a deleted template of the same
// name, which the garbage collector has yet to remove, so the pass is repeated until the kind is
// served.
static ReconcileResult create_crd(const ObjectPass *pass) {
    Status *status = pass->status;
    Arena *arena = pass->arena;
    Value uid = value_path(pass->object, "metadata.uid");
    background_refresh_discovery(status->background);
    if (was_crd_requested(status, uid))
        return (ReconcileResult){.requeue_after_ms = CRD_POLL_MS};
    Value crd =
        value_with_path(arena, policy_template_crd(arena, pass->object), "metadata.ownerReferences",
                        kube_owner_references(arena, pass->object));
    KubeTarget all = kube_target(CRD_GROUP "/v1", CRD_RESOURCE, STR(""), STR(""));
    KubeRequest request = kube_create(arena, all, crd);
    KubeReply reply;
    background_write(status->background, arena, &request, &reply);
    if (!reply.ok && reply.status != 409)
        return fail(pass, "create the CRD for",
                    kube_explain_failure(&reply, KUBE_ADVICE_USHER, "create", all));
    if (reply.ok)
        LOG(LOG_INFO, "created the CRD that a template calls for",
            log_str("name", object_name(crd)));
    bool is_repeat = value_exists(map_find(&status->requested_crds, uid)) && !reply.ok;
    if (is_repeat)
        return fail(pass, "create the CRD for",
                    (Diag){.message = "it exists, but the API server does not serve its kind",
                           .fix = "'kubectl describe crd' shows why"});
    note_crd_request(status, uid);
    return (ReconcileResult){.requeue_after_ms = CRD_POLL_MS};
}

static Value patch_operation(Arena *arena, const char *path, Value value) {
    return MAP_OF(arena, FIELD("op", value_cstr("add")), FIELD("path", value_cstr(path)),
                  FIELD("value", value));
}

// The resourceVersion is a precondition, so the status never describes another version of the spec.
static ReconcileResult write_status(ObjectPass *pass, Value wanted) {
    Arena *arena = pass->arena;
    KubeTarget where = pass->where;
    where.subresource = STR("status");
    Value version = value_path(pass->object, "metadata.resourceVersion");
    KubeRequest request =
        kube_json_patch(arena, where,
                        LIST_OF(arena, patch_operation(arena, "/metadata/resourceVersion", version),
                                patch_operation(arena, "/status", wanted)));
    KubeReply reply;
    background_write(pass->status->background, arena, &request, &reply);
    if (reply.ok)
        return RECONCILE_DONE;
    Diag diag = kube_explain_failure(&reply, KUBE_ADVICE_USHER, "patch", where);
    if (reply.status == 409 ||
        (reply.status == 404 && read_object(pass, &(Diag){0}) && !value_exists(pass->object)))
        return (ReconcileResult){.requeue_after_ms = GATHER_MS};
    if (reply.status == 404)
        diag_set_fix(&diag, "give its CustomResourceDefinition the subresource `status`");
    return fail(pass, "write the status of", diag);
}

static ReconcileResult update_object(ObjectPass *pass, const StatusTarget *target) {
    Status *status = pass->status;
    Diag diag;
    if (!read_object(pass, &diag))
        return fail(pass, "read", diag);
    // If the object has changed since the policies were loaded, the next load enqueues it.
    if (!value_exists(pass->object) ||
        value_is_set(value_path(pass->object, "metadata.deletionTimestamp")) ||
        adopted_version_hash(value_text(pass->object, "metadata.uid"),
                             adopted_content(pass->arena, pass->object)) != target->version->hash)
        return RECONCILE_DONE;
    PolicyStatus described = describe(status->background, pass->arena, target);
    bool is_refused = target->problem && target->problem->is_error && !described.is_in_force;
    if (target->version->named_kind.kind.len > 0 && !described.serves_kind && !is_refused)
        return create_crd(pass);
    uint64_t delay = status_time_to_settle(status);
    if (delay > 0 && !described.reason && target->policy && target->policy->background &&
        policy_status_is_unready(pass->object))
        return (ReconcileResult){.requeue_after_ms = delay};
    Value wanted = policy_status_make(pass->arena, pass->object, &described, clock_unix_seconds());
    if (pass->arena->exhausted)
        return RECONCILE_FAILED;
    return value_equal(wanted, value_field(pass->object, "status")) ? RECONCILE_DONE
                                                                    : write_status(pass, wanted);
}

static ReconcileResult reconcile(void *data, Str key) {
    Status *status = data;
    const StatusTarget *target = find_target(status->table, value_string(key));
    ReconcileResult result = RECONCILE_DONE;
    if (target) {
        ObjectPass pass = {.status = status, .arena = &status->objects.arena, .key = key};
        pass.where = target_of(pass.arena, target->version->ref);
        result = reconcile_merge((ReconcileResult){.requeue_after_ms = STATUS_RESYNC_MS},
                                 update_object(&pass, target));
    }
    if (!result.failed)
        background_clear_problem(status->background, NULL, key);
    return result;
}

bool status_open_objects(Status *status) {
    static const ControllerOptions options = {
        .reconcile = reconcile, .first_backoff_ms = 250, .max_backoff_ms = 30000};
    status->requested_arena = arena_make(MAX_MEMORY);
    status->requested_crds.arena = &status->requested_arena;
    return background_open_controller(status->background, &status->objects, &options, status);
}

void status_close_objects(Status *status) {
    controller_close(&status->objects);
    free_table(status->table);
    arena_free(&status->requested_arena);
}
