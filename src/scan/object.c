#include "scan/object.h"

#include "data/build.h"
#include "data/diff.h"
#include "data/json.h"
#include "data/patch.h"

// Mutations that build on one another may need a few updates before the object stops changing.
#define MAX_REPEATED_UPDATES 4

static void add_outcome(ScanObject *scan, Str policy, Str binding, ScanEffect effect, Str message) {
    (void)VEC_PUSH(
        scan->arena, &scan->result.outcomes,
        (ScanOutcome){.policy = policy, .binding = binding, .effect = effect, .message = message});
}

void scan_add_error(ScanObject *scan, const char *verb, Diag cause) {
    diag_set(&cause, NO_SPAN, "cannot %s some %.*s: %s", verb, STR_ARG(scan->target->name),
             cause.message);
    (void)VEC_PUSH(scan->arena, &scan->errors, cause);
}

static void add_not_checked(ScanObject *scan, Str policy, const Diag *cause) {
    scan_add_error(scan, "check", *cause);
    add_outcome(scan, policy, STR(""), SCAN_NOT_CHECKED,
                str_copy(scan->arena, str_from(cause->message)));
}

static bool run_engine(ScanObject *scan, const PolicySet *set, AdmitPhases phase, Value object,
                       Verdict *out, Diag *diag) {
    const ScanCluster *cluster = scan->cluster;
    AdmitOptions options = {.phase = phase, .evaluate_excluded = true};
    AdmissionRequest request;
    if (!request_for_object(scan->arena, object, phase == ADMIT_MUTATE ? object : NO_VALUE, STR(""),
                            NO_VALUE, cluster->view, &request, diag))
        return false;
    request.time = scan->time;
    bool has_verdict =
        cluster->admit(cluster->self, scan->arena, set, &request, &options, out, diag);
    scan->result.excluded = out->excluded;
    return has_verdict;
}

// Keeps the warnings and the first denial, as a client would get them.
static void keep_response(ScanObject *scan, const Verdict *verdict) {
    ScanResult *result = &scan->result;
    for (size_t i = 0; i < verdict->warnings.len; i++)
        (void)VEC_PUSH(scan->arena, &result->warnings, verdict->warnings.items[i]);
    if (verdict->allowed || result->code)
        return;
    result->code = verdict->code;
    result->reason = verdict->reason;
    result->message = verdict->message;
}

// ---- Validation ----

static Str audited_message(Arena *arena, const Verdict *verdict) {
    Str text = value_str(value_field(verdict->audit_annotations, AUDIT_FAILURE_KEY));
    Value failures;
    return json_parse_text(arena, text, &failures, &(Diag){0})
               ? value_text(value_at(failures, 0), "message")
               : STR("");
}

// The outcome names the object, the policy and the binding already.
static Str after(Str message, Str lead) {
    size_t at = str_find(message, lead);
    return at == STR_NPOS ? message : str_skip(message, at + lead.len);
}

static void record_validation(ScanObject *scan, const ScanValidator *validator,
                              const Verdict *verdict) {
    Str policy = validator->policy, binding = validator->binding;
    keep_response(scan, verdict);
    if (!verdict->allowed) {
        add_outcome(scan, policy, binding, SCAN_DENIED,
                    after(verdict->message, STR(" denied request: ")));
        return;
    }
    if (verdict->outcomes.len == 0)
        return;
    const PolicySummary *outcome = &verdict->outcomes.items[0];
    for (size_t i = 0; i < verdict->warnings.len; i++)
        add_outcome(scan, policy, binding, SCAN_WARNED,
                    after(verdict->warnings.items[i], STR("': ")));
    if (outcome->effect == POLICY_EFFECT_WARNED && verdict->warnings.len == 0)
        add_outcome(scan, policy, binding, SCAN_WARNED, audited_message(scan->arena, verdict));
    if (outcome->effect == POLICY_EFFECT_PASSED)
        add_outcome(scan, policy, binding, outcome->error.len ? SCAN_IGNORED_ERROR : SCAN_PASSED,
                    outcome->error);
}

void scan_validate(ScanObject *scan, Value object) {
    const ScanTarget *target = scan->target;
    const KindInfo *fetched_version = NULL;
    Value fetched = NO_VALUE;
    for (size_t i = 0; i < target->validators.len; i++) {
        const ScanValidator *validator = &target->validators.items[i];
        bool is_listed = validator->version == target->version;
        Diag diag = {0};
        if (!is_listed && validator->version != fetched_version) {
            fetched_version =
                scan->cluster->get(scan->cluster->self, scan->arena, validator->version,
                                   scan->result.namespace_name, scan->result.name, &fetched, &diag)
                    ? validator->version
                    : NULL;
            if (!fetched_version) {
                add_not_checked(scan, validator->policy, &diag);
                continue;
            }
        }
        Value seen = is_listed ? object : fetched;
        Verdict verdict = {0};
        if (!value_exists(seen))
            continue;
        if (run_engine(scan, validator->set, ADMIT_VALIDATE, seen, &verdict, &diag))
            record_validation(scan, validator, &verdict);
        else
            add_not_checked(scan, validator->policy, &diag);
    }
}

// ---- Mutation ----

// Decoding prunes a custom resource, and moves a Secret's stringData into its data. Decode both the
// stored and the mutated object, and apply only their difference. That way a stored field is never
// removed merely because the schema that usher has read is out of date.
static Value as_decoded(Arena *arena, const Schema *schema, Value stored, Value mutated) {
    Value before, after, result;
    Diag diag = {0};
    bool is_decoded = schema_decode(arena, schema, NO_VALUE, stored, false, &before, &diag) &&
                      schema_decode(arena, schema, NO_VALUE, mutated, false, &after, &diag) &&
                      patch_apply(arena, stored, diff_patch(arena, before, after), &result,
                                  &diag) == PATCH_APPLIED;
    return is_decoded ? result : mutated; // the API server will say why it cannot be decoded
}

static Value with_stored(Arena *arena, Value stored, Value mutated, const char *path) {
    Value kept = value_path(stored, path);
    return value_same(kept, value_path(mutated, path))
               ? mutated
               : value_with_path(arena, mutated, path, kept);
}

// Undoes, in *mutated, the changes that the API server would not store.
static bool keep_storable(ScanObject *scan, Value stored, Value *mutated, Diag *diag) {
    static const char *const set_by_server[] = {"metadata.resourceVersion", "metadata.generation",
                                                "metadata.creationTimestamp"};
    Arena *arena = scan->arena;
    const ScanCluster *cluster = scan->cluster;
    const KindInfo *kind = scan->target->version;
    if (value_equal(stored, *mutated))
        return true;
    const Schema *schema = NULL;
    if (!cluster->schema(cluster->self, arena, kind, &schema, diag))
        return false;
    *mutated = schema ? as_decoded(arena, schema, stored, *mutated) : *mutated;
    for (size_t i = 0; i < COUNT_OF(set_by_server); i++)
        *mutated = with_stored(arena, stored, *mutated, set_by_server[i]);
    if (value_equal(value_field(stored, "status"), value_field(*mutated, "status")))
        return true;
    bool has_status;
    if (!cluster->has_status(cluster->self, kind, &has_status, diag))
        return false;
    *mutated = has_status ? with_stored(arena, stored, *mutated, "status") : *mutated;
    return true;
}

static bool run_update(ScanObject *scan, Value stored, Verdict *out, Diag *diag) {
    return run_engine(scan, scan->target->mutators, ADMIT_MUTATE, stored, out, diag) &&
           keep_storable(scan, stored, &out->object, diag);
}

static void mark_mutated(Arena *arena, Verdict *verdict, PolicySummary change) {
    for (size_t i = 0; i < verdict->outcomes.len; i++) {
        PolicySummary *known = &verdict->outcomes.items[i];
        if (str_eq(known->policy, change.policy) && str_eq(known->binding, change.binding)) {
            known->effect = POLICY_EFFECT_MUTATED;
            return;
        }
    }
    (void)VEC_PUSH(arena, &verdict->outcomes, change);
}

// Adds to the verdict what further updates would change, so that a second --fix finds nothing to
// do. Returns false if the object never stops changing, as when a mutation appends or records the
// time.
static bool mutate_until_stable(ScanObject *scan, Verdict *verdict) {
    ScanObject later = {
        .arena = scan->arena, .cluster = scan->cluster, .target = scan->target, .time = scan->time};
    Value object = verdict->object;
    for (size_t i = 0; i < MAX_REPEATED_UPDATES; i++) {
        Verdict next = {0};
        later.time.integer++; // one second later
        if (!run_update(&later, object, &next, &(Diag){0}) || value_equal(object, next.object)) {
            verdict->object = object;
            return true;
        }
        object = next.object;
        for (size_t j = 0; j < next.outcomes.len; j++)
            if (next.outcomes.items[j].effect == POLICY_EFFECT_MUTATED)
                mark_mutated(scan->arena, verdict, next.outcomes.items[j]);
    }
    return false;
}

// Whether the policy, run_engine by itself, changes only what the server would not store.
static bool changes_nothing_stored(ScanObject *scan, Value stored, Str name) {
    const PolicySet *mutators = scan->target->mutators, *alone;
    BoundPolicyVec members = {0};
    for (size_t i = 0; i < policy_set_count(mutators); i++) {
        const Policy *policy = policy_set_at(mutators, i);
        for (size_t j = 0; str_eq(policy->name, name) && j < policy->binding_count; j++)
            (void)VEC_PUSH(scan->arena, &members, (BoundPolicy){policy, &policy->bindings[j]});
    }
    Verdict verdict = {0};
    Diag diag = {0};
    return policy_set_subset(scan->arena, mutators, &members, &alone) &&
           run_engine(scan, alone, ADMIT_MUTATE, stored, &verdict, &diag) &&
           !value_equal(stored, verdict.object) &&
           keep_storable(scan, stored, &verdict.object, &diag) &&
           value_equal(stored, verdict.object);
}

// When several policies changed the object, a policy whose own changes would all be pruned passes.
static void drop_unstored_changes(ScanObject *scan, Value stored) {
    ScanResult *result = &scan->result;
    size_t mutators = 0;
    for (size_t i = 0; i < result->outcomes.len; i++)
        mutators += result->outcomes.items[i].effect == SCAN_WOULD_CHANGE;
    for (size_t i = 0; mutators > 1 && i < result->outcomes.len; i++) {
        ScanOutcome *outcome = &result->outcomes.items[i];
        if (outcome->effect == SCAN_WOULD_CHANGE &&
            changes_nothing_stored(scan, stored, outcome->policy)) {
            outcome->effect = SCAN_PASSED;
            mutators--;
        }
    }
}

static void record_mutation(ScanObject *scan, const Verdict *verdict,
                            const PolicySummary *outcome) {
    Str policy = outcome->policy, binding = outcome->binding;
    if (outcome->effect == POLICY_EFFECT_DENIED) {
        add_outcome(scan, policy, binding, SCAN_DENIED, outcome->error);
        return;
    }
    if (outcome->effect == POLICY_EFFECT_MUTATED && !verdict->allowed) {
        add_outcome(scan, policy, binding, SCAN_REFUSED, STR("another mutation denies the update"));
        return;
    }
    bool is_changed = value_item_count(scan->result.patch) > 0;
    bool changes = outcome->effect == POLICY_EFFECT_MUTATED && is_changed;
    add_outcome(scan, policy, binding, changes ? SCAN_WOULD_CHANGE : SCAN_PASSED, STR(""));
    if (outcome->error.len)
        add_outcome(scan, policy, binding, SCAN_IGNORED_ERROR, outcome->error);
}

void scan_resolve_changes(ScanResult *result, ScanEffect effect, Str message) {
    for (size_t i = 0; i < result->outcomes.len; i++) {
        ScanOutcome *outcome = &result->outcomes.items[i];
        if (outcome->effect == SCAN_WOULD_CHANGE) {
            outcome->effect = effect;
            outcome->message = message;
        }
    }
}

void scan_mutate(ScanObject *scan, Value object) {
    const PolicySet *mutators = scan->target->mutators;
    ScanResult *result = &scan->result;
    *result = (ScanResult){scan->target->version->gvk, value_text(object, "metadata.namespace"),
                           value_text(object, "metadata.name")};
    // Never mutate an object that is being deleted: a write could only conflict with its
    // finalizers.
    if (!mutators || value_is_set(value_path(object, "metadata.deletionTimestamp")))
        return;
    Verdict verdict = {0};
    Diag diag = {0};
    if (!run_update(scan, object, &verdict, &diag)) {
        // Each mutation sees the changes of the others, so one failure leaves them all unchecked.
        for (size_t i = 0; i < policy_set_count(mutators); i++)
            add_not_checked(scan, policy_set_at(mutators, i)->name, &diag);
        return;
    }
    bool is_stable = value_equal(object, verdict.object) || mutate_until_stable(scan, &verdict);
    result->before = object;
    result->patch = diff_patch(scan->arena, object, verdict.object);
    keep_response(scan, &verdict);
    for (size_t i = 0; i < verdict.outcomes.len; i++)
        record_mutation(scan, &verdict, &verdict.outcomes.items[i]);
    drop_unstored_changes(scan, object);
    if (!is_stable)
        scan_resolve_changes(result, SCAN_REFUSED,
                             STR("every update would change it again, so --fix leaves it alone"));
}
