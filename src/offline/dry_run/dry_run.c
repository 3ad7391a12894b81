#include "offline/dry_run/dry_run.h"

#include "data/build.h"
#include "data/json.h"
#include "k8s/object.h"
#include "k8s/schema/defaults/defaults.h"
#include "k8s/warnings.h"
#include "k8s/well_known.h"
#include "offline/dry_run/manifest_edit.h"
#include "offline/dry_run/plugins.h"
#include "offline/dry_run/storage.h"
#include "policy/dialect/dialect.h"
#include "policy/observer.h"

typedef struct {
    Arena *arena;
    const ClusterView *view;
    const DryRunOptions *options;
    StorageContext storage;
    const PolicyObserver *observer; // the caller's
    DryRunResult *out;
    Value manifest; // as written, with the namespace of the request
    Value mutated;  // by the policies and the plugins
} DryRunState;

// ---- The request ----

static bool is_creation(const AdmissionRequest *request) {
    return request->operation == OPERATION_CREATE && request->subresource.len == 0;
}

static bool decode(const DryRunState *state, Value object, Value *out, Diag *diag) {
    return schema_decode(state->arena, state->storage.schema, NO_VALUE, object, false, out, diag);
}

static Value with_plugins(const DryRunState *state, Value object) {
    return plugins_mutate(state->arena, state->view, object);
}

static bool is_stored(Value object) {
    return value_text(object, "metadata.uid").len > 0;
}

// An object that has never been stored gets what its creation would have given it.
static bool as_stored(const DryRunState *state, Value object, Value *out, Diag *diag) {
    if (!decode(state, object, out, diag))
        return false;
    if (!is_stored(*out))
        *out = storage_existing(&state->storage, with_plugins(state, *out));
    return true;
}

// Gives the last-applied manifest, which tells the user's own fields in `old` from those of the
// server and of other writers. Absent if it is not known.
static Value last_applied(const DryRunState *state, Value manifest, Value old) {
    Value annotation = object_annotation(old, LAST_APPLIED_ANNOTATION), last;
    if (state->options->is_edit)
        return old;
    if (value_exists(annotation) &&
        json_parse_text(state->arena, value_str(annotation), &last, &(Diag){0}))
        return last;
    // A stored object also holds fields of others, so it can stand for the last-applied manifest
    // only if the new manifest is an edited copy of it.
    return is_stored(old) && !is_stored(manifest) ? NO_VALUE : old;
}

static bool prepare_update(const DryRunState *state, AdmissionRequest *request, Diag *diag) {
    Arena *arena = state->arena;
    Value old = value_is_set(request->old_object) ? request->old_object : request->object;
    if (!as_stored(state, old, &request->old_object, diag))
        return diag_fail(diag, NO_SPAN, "the old object: %s", diag->message);
    Value last = last_applied(state, request->object, old);
    state->out->removes_nothing = !value_exists(last);
    // kubectl always sends its last-applied annotation, so it never removes the whole map of
    // annotations, and those of other writers stay.
    Value sent = request->object;
    if (value_member_count(value_path(request->old_object, "metadata.annotations")) > 0)
        sent = defaults_fill(arena, sent, "metadata.annotations", value_empty_map());
    Value applied =
        schema_three_way_merge(arena, state->storage.schema, last, sent, request->old_object);
    if (!decode(state, storage_keep_identity(arena, applied, request->old_object), &request->object,
                diag))
        return false;
    if (request->subresource.len == 0)
        request->object = plugins_mutate_update(arena, request->object);
    return true;
}

static bool begin(DryRunState *state, Value manifest, Diag *diag) {
    Arena *arena = state->arena;
    const DryRunOptions *options = state->options;
    const ClusterView *view = state->view;
    AdmissionRequest *request = &state->out->request;
    *state->out = (DryRunResult){0};
    if (!request_for_object(arena, manifest, options->old_object, options->namespace_name,
                            options->user_info, view, request, diag))
        return false;
    if (options->operation != OPERATION_CREATE)
        request_set_operation(arena, request, options->operation);
    request->subresource = request->request_subresource = options->subresource;
    request->time = options->time;
    StorageContext *storage = &state->storage;
    *storage = (StorageContext){arena, request->kind, .now = options->time};
    if (view->schema(view->self, arena, request->kind, &storage->schema).state != FACT_KNOWN)
        storage->schema = schema_schemaless();
    return true;
}

static bool prepare(DryRunState *state, Node manifest, Diag *diag) {
    if (!begin(state, manifest.value, diag))
        return false;
    AdmissionRequest *request = &state->out->request;
    Value decoded;
    state->manifest = manifest.value = request->object;
    if (!schema_read_manifest(state->arena, state->storage.schema, manifest, &decoded,
                              &state->out->unknown_fields, diag))
        return false;
    if (request->operation == OPERATION_UPDATE)
        return prepare_update(state, request, diag);
    if (request->operation == OPERATION_DELETE) {
        request->object = value_null();
        return as_stored(state, manifest.value, &request->old_object, diag);
    }
    request->object = decoded;
    if (is_creation(request))
        request->object = with_plugins(state, storage_drop_identity(state->arena, decoded));
    return true;
}

// ---- Admission ----

// Each mutation is copied to the manifest from its trace event, which has the result before it is
// defaulted.
static void observe(void *self, const PolicyEvent *event) {
    DryRunState *state = self;
    bool is_mutation =
        event->type == POLICY_EVENT_MUTATION || event->type == POLICY_EVENT_DIALECT_MUTATION;
    if (is_mutation && event->outcome == POLICY_OUTCOME_MUTATED && !event->binding->warn_only)
        state->out->written = manifest_replay_change(state->arena, state->out->written,
                                                     event->before, event->patched);
    if (state->observer)
        state->observer->observe(state->observer->self, event);
}

// The last policy that changed the object and did not decode it afterwards, or NULL.
static const PolicyResult *last_plain_mutation(const Verdict *verdict) {
    for (size_t i = verdict->results.len; i > 0; i--) {
        const PolicyResult *result = &verdict->results.items[i - 1];
        if (policy_result_effect(result) == POLICY_EFFECT_MUTATED &&
            !result->source.policy->type->dialect->is_in_tree)
            return result;
    }
    return NULL;
}

// The API server decodes and defaults what a webhook has patched. If it cannot, it refuses the
// request whatever the failurePolicy.
static void decode_reply(const DryRunState *state, Verdict *verdict) {
    const PolicyResult *last = last_plain_mutation(verdict);
    Value before = state->out->request.object, decoded;
    Diag cause = {0};
    if (!last || !verdict->allowed)
        return;
    if (schema_decode(state->arena, state->storage.schema, before, verdict->object, false, &decoded,
                      &cause)) {
        verdict->object = decoded;
        return;
    }
    verdict->allowed = false;
    verdict->code = 500;
    verdict->reason = STR("InternalError");
    verdict->message = str_format(state->arena, "Internal error occurred: %s", cause.message);
    verdict->denied_by = last->policy;
    verdict->object = before;
}

static AdmissionRequest request_to_validate(const DryRunState *state) {
    AdmissionRequest request = state->out->request;
    Value mutated = state->mutated;
    if (is_creation(&request))
        mutated = storage_create(&state->storage, mutated);
    else if (request.subresource.len == 0 && request.operation == OPERATION_UPDATE)
        mutated = storage_update(&state->storage, mutated, request.old_object);
    request.object = mutated;
    if (request.name.len == 0)
        request.name = object_name(mutated);
    if (request_is_for_namespace(&request))
        request.namespace_name = request.name;
    return request;
}

static bool has_deleting_policy(const PolicySet *set, const AdmissionRequest *request) {
    PolicyCursor cursor = policy_set_find(set, POLICY_DELETING, request->resource.resource);
    return policy_cursor_next(&cursor) != NULL;
}

// What deleting policies judge, if that is not the object that validation sees. They mostly read
// an object's age and status, both of which a creation resets. So a manifest that states when it
// was created is taken to be stored as it is, and any other keeps at least its status.
static Value object_to_clean_up(const DryRunState *state) {
    Value manifest = state->manifest;
    if (!is_creation(&state->out->request))
        return NO_VALUE;
    bool has_age = value_is_set(value_path(manifest, "metadata.creationTimestamp"));
    Value stored;
    if (has_age && as_stored(state, manifest, &stored, &(Diag){0}))
        return stored;
    return storage_existing(&state->storage, state->mutated);
}

// Puts the warnings and results of the mutating phase before those that `verdict` has from the
// validating phase.
static bool prepend(Arena *arena, Verdict first, Verdict *verdict) {
    bool has_room = true;
    for (size_t i = 0; i < verdict->warnings.len; i++)
        has_room &= VEC_PUSH(arena, &first.warnings, verdict->warnings.items[i]);
    for (size_t i = 0; i < verdict->results.len; i++)
        has_room &= VEC_PUSH(arena, &first.results, verdict->results.items[i]);
    warnings_filter(arena, &first.warnings);
    verdict->warnings = first.warnings;
    verdict->results = first.results;
    return has_room;
}

// ---- The manifest that is given back ----

// A CRD may default a whole map. That default no longer applies once a policy has added a member to
// the map, so the manifest must then spell out the other members too.
static Value with_whole_maps(const DryRunState *state, Value written) {
    Arena *arena = state->arena;
    Value fresh =
        value_with(arena, written, STR("metadata"), value_field(state->mutated, "metadata"));
    if (schema_builtin(state->storage.kind) || !decode(state, fresh, &fresh, &(Diag){0}))
        return written;
    return manifest_replay_change(arena, written, fresh, state->mutated);
}

// The API server prunes fields that a mutation adds outside a CRD's schema, but kubectl refuses a
// manifest that has them.
static Value without_pruned(const DryRunState *state, Value written) {
    Value pruned;
    if (schema_builtin(state->storage.kind) || !decode(state, state->mutated, &pruned, &(Diag){0}))
        return written;
    return manifest_replay_change(state->arena, written, state->mutated, pruned);
}

static void finish_written(const DryRunState *state, Value given) {
    DryRunResult *out = state->out;
    if (!out->verdict.allowed || value_same(out->written, given)) {
        out->written = out->sendable = given;
        return;
    }
    if (is_creation(&out->request))
        out->written = with_whole_maps(state, out->written);
    out->written = plugins_drop_token(state->arena, out->written);
    out->sendable = without_pruned(state, out->written);
}

// ---- The dry run ----

static bool run_phase(const DryRunState *state, const PolicySet *set,
                      const AdmissionRequest *request, const AdmitOptions *options, Diag *diag) {
    const DryRunEngine *engine = state->options->engine;
    Verdict *out = &state->out->verdict;
    return engine ? engine->admit(engine->self, state->arena, request, options, out, diag)
                  : admit(state->arena, set, request, state->view, options, out, diag);
}

static bool run_admission(DryRunState *state, const PolicySet *set, Value given,
                          AdmitOptions admit_options, Diag *diag) {
    Arena *arena = state->arena;
    DryRunResult *out = state->out;
    out->written = given;
    state->observer = admit_options.observer;
    AdmitOptions mutating = admit_options;
    mutating.phase = ADMIT_MUTATE;
    mutating.observer = &(PolicyObserver){state, observe};
    if (!run_phase(state, set, &out->request, &mutating, diag))
        return false;
    decode_reply(state, &out->verdict);
    if (out->verdict.allowed) {
        Verdict mutation = out->verdict;
        state->mutated = mutation.object;
        // The plugins run once more if a policy changed the object, for the containers it added.
        if (is_creation(&out->request) && !value_same(mutation.object, out->request.object))
            state->mutated = with_plugins(state, mutation.object);
        AdmissionRequest request = request_to_validate(state);
        admit_options.phase = ADMIT_VALIDATE;
        if (admit_options.previews_background && has_deleting_policy(set, &request))
            admit_options.stored_object = object_to_clean_up(state);
        if (!run_phase(state, set, &request, &admit_options, diag))
            return false;
        if (!prepend(arena, mutation, &out->verdict))
            return diag_no_memory(diag);
    }
    finish_written(state, given);
    return !arena->exhausted || diag_no_memory(diag);
}

bool dry_run(Arena *arena, const PolicySet *set, Node object, Value manifest,
             const DryRunOptions *options, const ClusterView *view, AdmitOptions admit_options,
             DryRunResult *out, Diag *diag) {
    DryRunState state = {.arena = arena, .view = view, .options = options, .out = out};
    Value given = options->operation == OPERATION_DELETE ? value_null() : manifest;
    return prepare(&state, object, diag) && run_admission(&state, set, given, admit_options, diag);
}
