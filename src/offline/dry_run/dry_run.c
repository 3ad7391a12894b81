#include "offline/dry_run/dry_run.h"

#include "data/build.h"
#include "data/json.h"
#include "k8s/schema/defaults/defaults.h"
#include "k8s/warnings.h"
#include "offline/dry_run/manifest_edit.h"
#include "offline/dry_run/plugins.h"
#include "offline/dry_run/storage.h"
#include "policy/observer.h"

#define LAST_APPLIED "kubectl.kubernetes.io/last-applied-configuration"

typedef struct {
    Arena *arena;
    const ClusterView *view;
    const DryRunOptions *shape;
    StorageContext storage;
    const PolicyObserver *observer; // the caller's
    DryRunResult *out;
    Value mutated; // by the policies and the plugins
} DryRunState;

// ---- The request ----

static bool is_creation(const AdmissionRequest *request) {
    return request->operation == OPERATION_CREATE && request->subresource.len == 0;
}

static bool decode(const DryRunState *writing, Value object, Value *out, Diag *diag) {
    return schema_decode(writing->arena, writing->storage.schema, NO_VALUE, object, false, out,
                         diag);
}

static Value with_plugins(const DryRunState *writing, Value object) {
    return plugins_mutate(writing->arena, writing->view, object);
}

static bool is_stored(Value object) {
    return value_text(object, "metadata.uid").len > 0;
}

// An object that has never been stored gets what its creation would have given it.
static bool as_stored(const DryRunState *writing, Value object, Value *out, Diag *diag) {
    if (!decode(writing, object, out, diag))
        return false;
    if (!is_stored(*out))
        *out = storage_existing(&writing->storage, with_plugins(writing, *out));
    return true;
}

// What tells the manifest's own fields in `old` from those of the server and of other writers.
static Value last_applied(const DryRunState *writing, Value manifest, Value old) {
    Value note = value_field(value_path(old, "metadata.annotations"), LAST_APPLIED), last;
    if (writing->shape->is_edit)
        return old;
    if (value_exists(note) && json_parse_text(writing->arena, value_str(note), &last, &(Diag){0}))
        return last;
    // A stored object is no earlier version of a manifest, unless that is an edited copy of it.
    return is_stored(old) && !is_stored(manifest) ? NO_VALUE : old;
}

static bool prepare_update(const DryRunState *writing, AdmissionRequest *request, Diag *diag) {
    Arena *arena = writing->arena;
    Value old = value_is_set(request->old_object) ? request->old_object : request->object;
    if (!as_stored(writing, old, &request->old_object, diag))
        return diag_fail(diag, NO_SPAN, "the old object: %s", diag->message);
    Value last = last_applied(writing, request->object, old);
    writing->out->removes_nothing = !value_exists(last);
    // kubectl's note is an annotation, so it never removes those of others along with its own.
    Value sent = request->object;
    if (value_member_count(value_path(request->old_object, "metadata.annotations")) > 0)
        sent = defaults_fill(arena, sent, "metadata.annotations", value_empty_map());
    Value applied =
        schema_three_way_merge(arena, writing->storage.schema, last, sent, request->old_object);
    if (!decode(writing, storage_keep_identity(arena, applied, request->old_object),
                &request->object, diag))
        return false;
    if (request->subresource.len == 0)
        request->object = plugins_mutate_update(arena, request->object);
    return true;
}

static bool begin(DryRunState *writing, Value manifest, Diag *diag) {
    Arena *arena = writing->arena;
    const DryRunOptions *shape = writing->shape;
    const ClusterView *view = writing->view;
    AdmissionRequest *request = &writing->out->request;
    *writing->out = (DryRunResult){0};
    if (!request_for_object(arena, manifest, shape->old_object, shape->namespace_name,
                            shape->user_info, view, request, diag))
        return false;
    if (shape->operation != OPERATION_CREATE)
        request_set_operation(arena, request, shape->operation);
    request->subresource = request->request_subresource = shape->subresource;
    request->time = shape->time;
    StorageContext *storage = &writing->storage;
    *storage = (StorageContext){arena, request->kind, .now = shape->time};
    if (view->schema(view->self, arena, request->kind, &storage->schema).state != FACT_KNOWN)
        storage->schema = schema_schemaless();
    return true;
}

static bool prepare(DryRunState *writing, Node manifest, DiagVec *unknown, Diag *diag) {
    if (!begin(writing, manifest.value, diag))
        return false;
    AdmissionRequest *request = &writing->out->request;
    Value decoded;
    manifest.value = request->object;
    if (!schema_read_manifest(writing->arena, writing->storage.schema, manifest, &decoded, unknown,
                              diag))
        return false;
    if (request->operation == OPERATION_UPDATE)
        return prepare_update(writing, request, diag);
    if (request->operation == OPERATION_DELETE) {
        request->object = value_null();
        return as_stored(writing, manifest.value, &request->old_object, diag);
    }
    request->object = decoded;
    if (is_creation(request))
        request->object = with_plugins(writing, storage_drop_identity(writing->arena, decoded));
    return true;
}

// ---- Admission ----

// The result of a mutation is defaulted before the next one, so each is caught before that.
static void observe(void *self, const PolicyEvent *event) {
    DryRunState *writing = self;
    if (event->step == POLICY_EVENT_MUTATION && event->result == POLICY_OUTCOME_MUTATED)
        writing->out->written = manifest_replay_change(writing->arena, writing->out->written,
                                                       event->before, event->patched);
    if (writing->observer)
        writing->observer->observe(writing->observer->self, event);
}

static AdmissionRequest request_to_validate(const DryRunState *writing) {
    AdmissionRequest request = writing->out->request;
    Value mutated = writing->mutated;
    if (is_creation(&request))
        mutated = storage_create(&writing->storage, mutated);
    else if (request.subresource.len == 0 && request.operation == OPERATION_UPDATE)
        mutated = storage_update(&writing->storage, mutated, request.old_object);
    request.object = mutated;
    if (request.name.len == 0)
        request.name = value_text(mutated, "metadata.name");
    if (request_is_for_namespace(&request))
        request.namespace_name = request.name;
    return request;
}

// Puts what the mutating phase had to say before what `verdict` has from the validating one.
static bool prepend(Arena *arena, Verdict first, Verdict *verdict) {
    bool has_room = true;
    for (size_t i = 0; i < verdict->warnings.len; i++)
        has_room &= VEC_PUSH(arena, &first.warnings, verdict->warnings.items[i]);
    for (size_t i = 0; i < verdict->outcomes.len; i++)
        has_room &= VEC_PUSH(arena, &first.outcomes, verdict->outcomes.items[i]);
    warnings_filter(arena, &first.warnings);
    verdict->warnings = first.warnings;
    verdict->outcomes = first.outcomes;
    return has_room;
}

// ---- The manifest that is given back ----

// A custom resource's schema may give a whole map as a default. That no longer applies once a
// policy has added to the map, so the rest of it must then be written too.
static Value with_whole_maps(const DryRunState *writing, Value written) {
    Arena *arena = writing->arena;
    Value fresh =
        value_with(arena, written, STR("metadata"), value_field(writing->mutated, "metadata"));
    if (schema_builtin(writing->storage.kind) || !decode(writing, fresh, &fresh, &(Diag){0}))
        return written;
    return manifest_replay_change(arena, written, fresh, writing->mutated);
}

// A cluster drops what a mutation adds beyond a custom resource's schema, but kubectl refuses it.
static Value without_pruned(const DryRunState *writing, Value written) {
    Value pruned;
    if (schema_builtin(writing->storage.kind) ||
        !decode(writing, writing->mutated, &pruned, &(Diag){0}))
        return written;
    return manifest_replay_change(writing->arena, written, writing->mutated, pruned);
}

static void finish_written(const DryRunState *writing, Value given) {
    DryRunResult *out = writing->out;
    if (!out->verdict.allowed || value_same(out->written, given)) {
        out->written = out->sendable = given;
        return;
    }
    if (is_creation(&out->request))
        out->written = with_whole_maps(writing, out->written);
    out->written = plugins_drop_token(writing->arena, out->written);
    out->sendable = without_pruned(writing, out->written);
}

// ---- The whole way ----

static bool run_admission(DryRunState *writing, const PolicySet *set, Value given,
                          AdmitOptions options, Diag *diag) {
    Arena *arena = writing->arena;
    DryRunResult *out = writing->out;
    out->written = given;
    writing->observer = options.observer;
    AdmitOptions mutating = options;
    mutating.phase = ADMIT_MUTATE;
    mutating.observer = &(PolicyObserver){writing, observe};
    if (!admit(arena, set, &out->request, writing->view, &mutating, &out->verdict, diag))
        return false;
    if (out->verdict.allowed) {
        Verdict mutation = out->verdict;
        writing->mutated = mutation.object;
        // The plugins run once more if a policy changed the object, for the containers it added.
        if (is_creation(&out->request) && !value_same(mutation.object, out->request.object))
            writing->mutated = with_plugins(writing, mutation.object);
        AdmissionRequest request = request_to_validate(writing);
        options.phase = ADMIT_VALIDATE;
        if (!admit(arena, set, &request, writing->view, &options, &out->verdict, diag))
            return false;
        if (!prepend(arena, mutation, &out->verdict))
            return diag_no_memory(diag);
    }
    finish_written(writing, given);
    return !arena->exhausted || diag_no_memory(diag);
}

bool dry_run_manifest(Arena *arena, const PolicySet *set, Node manifest, const DryRunOptions *shape,
                      const ClusterView *view, AdmitOptions options, DryRunResult *out,
                      DiagVec *unknown, Diag *diag) {
    DryRunState writing = {arena, view, shape, .out = out};
    Value given = shape->operation == OPERATION_DELETE ? value_null() : manifest.value;
    return prepare(&writing, manifest, unknown, diag) &&
           run_admission(&writing, set, given, options, diag);
}

bool dry_run_derived(Arena *arena, const PolicySet *set, Value object, Value written,
                     const DryRunOptions *shape, const ClusterView *view, AdmitOptions options,
                     DryRunResult *out, Diag *diag) {
    DryRunState writing = {arena, view, shape, .out = out};
    return prepare(&writing, node_make(object, NULL), &(DiagVec){0}, diag) &&
           run_admission(&writing, set, written, options, diag);
}
