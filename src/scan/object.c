#include "scan/object.h"

#include "data/build.h"
#include "data/diff.h"
#include "data/json.h"
#include "data/patch.h"
#include "policy/admit.h"

// Mutations that build on one another may take a few updates to come to rest.
#define MAX_SETTLING_UPDATES 4

static void add(ScanObject *work, Str policy, Str binding, ScanEffect effect, Str message) {
    (void)VEC_PUSH(work->arena, &work->result.outcomes,
                   (ScanOutcome){policy, binding, effect, message});
}

void scan_add_error(ScanObject *work, const char *verb, Diag cause) {
    diag_set(&cause, NO_SPAN, "cannot %s some %.*s: %s", verb, STR_ARG(work->target->name),
             cause.message);
    (void)VEC_PUSH(work->arena, &work->troubles, cause);
}

static void add_unchecked(ScanObject *work, Str policy, const Diag *cause) {
    scan_add_error(work, "check", *cause);
    add(work, policy, STR(""), SCAN_NOT_CHECKED, str_copy(work->arena, str_from(cause->message)));
}

KubeTarget audit_case_target(const ScanObject *work, const KindInfo *version) {
    return kube_target_of_kind(version, work->result.namespace_name, work->result.name);
}

// False if there is no verdict, or one that rests on something that could not be read.
static bool run(ScanObject *work, const PolicySet *set, AdmitPhases phase, Value object,
                Verdict *out, Diag *diag) {
    AuditCluster *cluster = work->cluster;
    AdmitOptions options = {.phase = phase, .evaluate_excluded = true};
    AdmissionRequest request;
    cluster->has_trouble = false;
    if (!request_for_object(work->arena, object, phase == ADMIT_MUTATE ? object : NO_VALUE, STR(""),
                            NO_VALUE, &cluster->view, &request, diag))
        return false;
    request.time = work->time;
    bool is_done = admit(work->arena, set, &request, &cluster->view, &options, out, diag);
    work->result.excluded = out->excluded;
    if (cluster->has_trouble)
        *diag = cluster->trouble;
    return is_done && !cluster->has_trouble;
}

static void keep_answer(ScanObject *work, const Verdict *verdict) {
    ScanResult *result = &work->result;
    for (size_t i = 0; i < verdict->warnings.len; i++)
        (void)VEC_PUSH(work->arena, &result->warnings, verdict->warnings.items[i]);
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

static void record_validation(ScanObject *work, const ScanValidator *validator,
                              const Verdict *verdict) {
    Str policy = validator->policy, binding = validator->binding;
    keep_answer(work, verdict);
    if (!verdict->allowed) {
        add(work, policy, binding, SCAN_DENIED, after(verdict->message, STR(" denied request: ")));
        return;
    }
    if (verdict->outcomes.len == 0)
        return;
    const PolicySummary *outcome = &verdict->outcomes.items[0];
    for (size_t i = 0; i < verdict->warnings.len; i++)
        add(work, policy, binding, SCAN_WARNED, after(verdict->warnings.items[i], STR("': ")));
    if (outcome->effect == POLICY_EFFECT_WARNED && verdict->warnings.len == 0)
        add(work, policy, binding, SCAN_WARNED, audited_message(work->arena, verdict));
    if (outcome->effect == POLICY_EFFECT_PASSED)
        add(work, policy, binding, outcome->error.len ? SCAN_IGNORED_ERROR : SCAN_PASSED,
            outcome->error);
}

// Only the server can convert. *out is absent if the object has gone.
static bool read_as(ScanObject *work, const KindInfo *version, Value *out, Diag *diag) {
    KubeTarget target = audit_case_target(work, version);
    KubeRequest request = kube_get(work->arena, target);
    KubeReply reply;
    kube_session_send(work->cluster->session, work->arena, &request, &reply);
    *out = reply.ok ? reply.json : NO_VALUE;
    if (reply.ok || kube_is_not_found(&reply))
        return true;
    *diag = audit_explain(&reply, "get", target);
    return false;
}

void scan_validate(ScanObject *work, Value object) {
    const ScanTarget *target = work->target;
    const KindInfo *fetched_version = NULL;
    Value fetched = NO_VALUE;
    for (size_t i = 0; i < target->validators.len; i++) {
        const ScanValidator *validator = &target->validators.items[i];
        bool is_listed = validator->version == target->version;
        Diag diag = {0};
        if (!is_listed && validator->version != fetched_version) {
            fetched_version =
                read_as(work, validator->version, &fetched, &diag) ? validator->version : NULL;
            if (!fetched_version) {
                add_unchecked(work, validator->policy, &diag);
                continue;
            }
        }
        Value seen = is_listed ? object : fetched;
        Verdict verdict = {0};
        if (!value_exists(seen))
            continue;
        if (run(work, validator->set, ADMIT_VALIDATE, seen, &verdict, &diag))
            record_validation(work, validator, &verdict);
        else
            add_unchecked(work, validator->policy, &diag);
    }
}

// ---- Mutation ----

// Decoding prunes a custom resource, and moves a Secret's stringData into its data. Both sides are
// decoded, and only their difference is applied. So a stored field is never lost for being missing
// from the schema, whatever the schema that usher was given.
static Value as_decoded(Arena *arena, const Schema *schema, Value stored, Value mutated) {
    Value before, after, result;
    Diag diag = {0};
    bool is_decoded = schema_decode(arena, schema, NO_VALUE, stored, false, &before, &diag) &&
                      schema_decode(arena, schema, NO_VALUE, mutated, false, &after, &diag) &&
                      patch_apply(arena, stored, diff_patch(arena, before, after), &result,
                                  &diag) == PATCH_APPLIED;
    return is_decoded ? result : mutated; // the server will say what is wrong with it
}

static Value with_stored(Arena *arena, Value stored, Value mutated, const char *path) {
    Value kept = value_path(stored, path);
    return value_same(kept, value_path(mutated, path))
               ? mutated
               : value_with_path(arena, mutated, path, kept);
}

// Takes from *mutated what the server would not store.
static bool keep_storable(ScanObject *work, Value stored, Value *mutated, Diag *diag) {
    static const char *const servers_own[] = {"metadata.resourceVersion", "metadata.generation",
                                              "metadata.creationTimestamp"};
    Arena *arena = work->arena;
    AuditCluster *cluster = work->cluster;
    const KindInfo *kind = work->target->version;
    if (value_equal(stored, *mutated))
        return true;
    const Schema *schema = NULL;
    if (cluster->view.schema(cluster->view.self, arena, kind->gvk, &schema).state == FACT_FAILED) {
        *diag = cluster->trouble;
        return false;
    }
    *mutated = schema ? as_decoded(arena, schema, stored, *mutated) : *mutated;
    for (size_t i = 0; i < COUNT_OF(servers_own); i++)
        *mutated = with_stored(arena, stored, *mutated, servers_own[i]);
    if (value_equal(value_field(stored, "status"), value_field(*mutated, "status")))
        return true;
    bool has_status;
    if (!audit_cluster_has_status(cluster, kind, &has_status, diag))
        return false;
    *mutated = has_status ? with_stored(arena, stored, *mutated, "status") : *mutated;
    return true;
}

static bool update(ScanObject *work, Value stored, Verdict *out, Diag *diag) {
    return run(work, work->target->mutators, ADMIT_MUTATE, stored, out, diag) &&
           keep_storable(work, stored, &out->object, diag);
}

static void credit_change(Arena *arena, Verdict *verdict, PolicySummary change) {
    for (size_t i = 0; i < verdict->outcomes.len; i++) {
        PolicySummary *known = &verdict->outcomes.items[i];
        if (str_eq(known->policy, change.policy) && str_eq(known->binding, change.binding)) {
            known->effect = POLICY_EFFECT_MUTATED;
            return;
        }
    }
    (void)VEC_PUSH(arena, &verdict->outcomes, change);
}

// Takes in what further updates would change, so that the next run finds nothing. False if there
// is no end to that, as with a mutation that appends or that notes the time.
static bool bring_to_rest(ScanObject *work, Verdict *verdict) {
    ScanObject later = {work->arena, work->cluster, work->target, work->time};
    Value object = verdict->object;
    for (size_t i = 0; i < MAX_SETTLING_UPDATES; i++) {
        Verdict next = {0};
        later.time.integer++; // a second
        if (!update(&later, object, &next, &(Diag){0}) || value_equal(object, next.object)) {
            verdict->object = object;
            return true;
        }
        object = next.object;
        for (size_t j = 0; j < next.outcomes.len; j++)
            if (next.outcomes.items[j].effect == POLICY_EFFECT_MUTATED)
                credit_change(work->arena, verdict, next.outcomes.items[j]);
    }
    return false;
}

// Whether the policy, run by itself, changes only what the server would not store.
static bool changes_in_vain(ScanObject *work, Value stored, Str name) {
    const PolicySet *mutators = work->target->mutators, *alone;
    BoundPolicyVec members = {0};
    for (size_t i = 0; i < policy_set_count(mutators); i++) {
        const Policy *policy = policy_set_at(mutators, i);
        for (size_t j = 0; str_eq(policy->name, name) && j < policy->binding_count; j++)
            (void)VEC_PUSH(work->arena, &members, (BoundPolicy){policy, &policy->bindings[j]});
    }
    Verdict verdict = {0};
    Diag diag = {0};
    return policy_set_subset(work->arena, mutators, &members, &alone) &&
           run(work, alone, ADMIT_MUTATE, stored, &verdict, &diag) &&
           !value_equal(stored, verdict.object) &&
           keep_storable(work, stored, &verdict.object, &diag) &&
           value_equal(stored, verdict.object);
}

// Of several policies that changed the object, some may have no part in what is left of the change.
static void drop_vain_changes(ScanObject *work, Value stored) {
    ScanResult *result = &work->result;
    size_t changers = 0;
    for (size_t i = 0; i < result->outcomes.len; i++)
        changers += result->outcomes.items[i].effect == SCAN_WOULD_CHANGE;
    for (size_t i = 0; changers > 1 && i < result->outcomes.len; i++) {
        ScanOutcome *outcome = &result->outcomes.items[i];
        if (outcome->effect == SCAN_WOULD_CHANGE &&
            changes_in_vain(work, stored, outcome->policy)) {
            outcome->effect = SCAN_PASSED;
            changers--;
        }
    }
}

static void record_mutation(ScanObject *work, const Verdict *verdict,
                            const PolicySummary *outcome) {
    Str policy = outcome->policy, binding = outcome->binding;
    if (outcome->effect == POLICY_EFFECT_DENIED) {
        add(work, policy, binding, SCAN_DENIED, outcome->error);
        return;
    }
    if (outcome->effect == POLICY_EFFECT_MUTATED && !verdict->allowed) {
        add(work, policy, binding, SCAN_REFUSED, STR("another mutation denies the update"));
        return;
    }
    bool is_changed = value_item_count(work->result.patch) > 0;
    bool changes = outcome->effect == POLICY_EFFECT_MUTATED && is_changed;
    add(work, policy, binding, changes ? SCAN_WOULD_CHANGE : SCAN_PASSED, STR(""));
    if (outcome->error.len)
        add(work, policy, binding, SCAN_IGNORED_ERROR, outcome->error);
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

void scan_mutate(ScanObject *work, Value object) {
    const PolicySet *mutators = work->target->mutators;
    ScanResult *result = &work->result;
    *result = (ScanResult){work->target->version->gvk, value_text(object, "metadata.namespace"),
                           value_text(object, "metadata.name")};
    // A write to an object that is being deleted could only get in its finalizers' way.
    if (!mutators || value_is_set(value_path(object, "metadata.deletionTimestamp")))
        return;
    Verdict verdict = {0};
    Diag diag = {0};
    if (!update(work, object, &verdict, &diag)) {
        // Each sees what the others made, so none of them can be trusted.
        for (size_t i = 0; i < policy_set_count(mutators); i++)
            add_unchecked(work, policy_set_at(mutators, i)->name, &diag);
        return;
    }
    bool is_at_rest = value_equal(object, verdict.object) || bring_to_rest(work, &verdict);
    result->before = object;
    result->patch = diff_patch(work->arena, object, verdict.object);
    keep_answer(work, &verdict);
    for (size_t i = 0; i < verdict.outcomes.len; i++)
        record_mutation(work, &verdict, &verdict.outcomes.items[i]);
    drop_vain_changes(work, object);
    if (!is_at_rest)
        scan_resolve_changes(result, SCAN_REFUSED,
                             STR("every update would change it again, so --fix leaves it alone"));
}
