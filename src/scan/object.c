#include "scan/object.h"

#include "data/build.h"
#include "data/diff.h"
#include "data/patch.h"
#include "k8s/object.h"
#include "k8s/warnings.h"
#include "offline/templates.h"

// Mutations that build on one another may need a few updates before the object stops changing.
#define MAX_REPEATED_UPDATES 4

static Str name_of(const ScanObject *scan, const Policy *policy) {
    return scan_policy_name(scan->target->shared_names, policy);
}

// As policy_next_summary, with the policy's name as the scan has it.
static bool next_summary(const ScanObject *scan, const Verdict *verdict, size_t *at,
                         PolicySummary *out) {
    if (!policy_next_summary(&verdict->results, at, out))
        return false;
    out->policy = name_of(scan, out->first->source.policy);
    return true;
}

// Returns NULL if the arena is full.
static ScanOutcome *add_outcome(ScanObject *scan, BoundPolicy source, ScanEffect effect,
                                Str message) {
    ScanOutcome outcome = {.policy = name_of(scan, source.policy),
                           .binding = source.binding ? source.binding->name : STR(""),
                           .effect = effect,
                           .message = message,
                           .is_of_copy = source.policy->is_copy,
                           .source = source};
    ScanResult *result = &scan->result;
    return VEC_PUSH(scan->arena, &result->outcomes, outcome)
               ? &result->outcomes.items[result->outcomes.len - 1]
               : NULL;
}

// The same, for an outcome that the engine's results give. `cause` is one of them, or NULL.
static void add_evaluated(ScanObject *scan, const PolicySummary *summary,
                          const PolicyBinding *binding, ScanEffect effect,
                          const PolicyResult *cause, Str message) {
    ScanOutcome *outcome =
        add_outcome(scan, (BoundPolicy){summary->first->source.policy, binding}, effect, message);
    if (outcome) {
        outcome->first = summary->first;
        outcome->cause = cause;
        outcome->rule = cause && cause->rule_type == POLICY_RULE_VALIDATION ? cause->rule + 1 : 0;
    }
}

static const PolicyResult *first_with_outcome(const PolicySummary *summary, PolicyOutcome outcome) {
    const PolicyResult *result = summary->first;
    while (result && result->outcome != outcome)
        result = policy_result_next(result);
    return result;
}

static void add_excepted(ScanObject *scan, const PolicySummary *summary,
                         const PolicyBinding *binding) {
    add_evaluated(scan, summary, binding, SCAN_EXCEPTED,
                  first_with_outcome(summary, POLICY_OUTCOME_EXCEPTED), summary->excuse);
}

static void add_failed(ScanObject *scan, const PolicySummary *summary, const PolicyBinding *binding,
                       ScanEffect effect) {
    add_evaluated(scan, summary, binding, effect, first_with_outcome(summary, POLICY_OUTCOME_ERROR),
                  summary->error);
}

void scan_add_error(ScanObject *scan, const char *verb, Diag cause) {
    diag_set(&cause, NO_SPAN, "cannot %s some %.*s: %s", verb, STR_ARG(scan->target->name),
             cause.message);
    (void)VEC_PUSH(scan->arena, &scan->errors, cause);
}

static void add_not_checked(ScanObject *scan, const Policy *policy, const Diag *cause) {
    scan_add_error(scan, "check", *cause);
    add_outcome(scan, (BoundPolicy){policy}, SCAN_NOT_CHECKED,
                str_copy(scan->arena, str_from(cause->message)));
}

static bool run_engine(ScanObject *scan, const PolicySet *set, AdmitPhases phase, Value object,
                       Verdict *out, Diag *diag) {
    const ScanCluster *cluster = scan->cluster;
    // The other engines report on all stored objects, but change only those that admission sees.
    AdmitOptions options = {.phase = phase,
                            .evaluate_excluded = true,
                            .audits_background = true,
                            .applies_engine_exclusions =
                                phase == ADMIT_MUTATE && scan->target->applies_engine_exclusions};
    AdmissionRequest request;
    if (!request_for_object(scan->arena, object, phase == ADMIT_MUTATE ? object : NO_VALUE, STR(""),
                            NO_VALUE, cluster->view, &request, diag))
        return false;
    request.time = scan->time;
    request.purpose = REQUEST_FOR_AUDIT;
    bool has_verdict =
        cluster->admit(cluster->self, scan->arena, set, &request, &options, out, diag);
    scan->result.excluded |= out->excluded;
    return has_verdict;
}

static void add_warnings(ScanObject *scan, const StrVec *warnings) {
    for (size_t i = 0; i < warnings->len; i++)
        (void)VEC_PUSH(scan->arena, &scan->result.warnings, warnings->items[i]);
}

static void keep_first_denial(ScanResult *result, const Verdict *verdict) {
    if (verdict->allowed || result->message.len > 0)
        return;
    result->code = verdict->code;
    result->reason = verdict->reason;
    result->message = verdict->message;
}

// ---- Validation ----

// Adds an outcome with the message of the binding's first result that has this action.
static void add_action(ScanObject *scan, const PolicySummary *summary, const PolicyBinding *binding,
                       ScanEffect effect, ValidationAction action) {
    const PolicyResult *result = summary->first;
    while (result && !(result->actions & action))
        result = policy_result_next(result);
    add_evaluated(scan, summary, binding, effect, result, result ? result->message : STR(""));
}

// The API server's limits on warnings are applied to each binding separately, so that the warnings
// of one policy never crowd out those of another.
static StrVec warnings_of(Arena *arena, const PolicySummary *summary) {
    StrVec warnings = {0};
    for (const PolicyResult *result = summary->first; result; result = policy_result_next(result))
        if (result->warning.len > 0)
            (void)VEC_PUSH(arena, &warnings, result->warning);
    warnings_filter(arena, &warnings);
    return warnings;
}

// Adds an outcome for each of `warnings`, with the policy's own message. A warning ends with that
// message, so where the limits have cut a warning short, the message is cut by as much.
static void add_warned(ScanObject *scan, const PolicySummary *summary, const PolicyBinding *binding,
                       const StrVec *warnings) {
    size_t next = 0;
    for (const PolicyResult *result = summary->first; result && next < warnings->len;
         result = policy_result_next(result)) {
        if (result->warning.ptr != warnings->items[next].ptr)
            continue;
        size_t cut =
            size_min(result->warning.len - warnings->items[next++].len, result->message.len);
        add_evaluated(scan, summary, binding, SCAN_WARNED, result,
                      str_slice(result->message, 0, result->message.len - cut));
    }
}

static void record_validation(ScanObject *scan, const PolicySummary *summary,
                              const PolicyBinding *binding) {
    StrVec warnings = warnings_of(scan->arena, summary);
    add_warnings(scan, &warnings);
    if (summary->excuse.len > 0)
        add_excepted(scan, summary, binding);
    else if (summary->effect == POLICY_EFFECT_DENIED)
        add_action(scan, summary, binding, SCAN_DENIED, ACTION_DENY);
    else if (warnings.len > 0)
        add_warned(scan, summary, binding, &warnings);
    else if (summary->effect == POLICY_EFFECT_WARNED)
        add_action(scan, summary, binding, SCAN_WARNED, ACTION_AUDIT);
    else if (summary->error.len > 0)
        add_failed(scan, summary, binding, SCAN_IGNORED_ERROR);
    else
        add_evaluated(scan, summary, binding, SCAN_PASSED, NULL, STR(""));
}

static void record_validations(ScanObject *scan, const Verdict *verdict) {
    keep_first_denial(&scan->result, verdict);
    PolicySummary summary;
    for (size_t at = 0; next_summary(scan, verdict, &at, &summary);) {
        if (summary.first->source.binding) {
            record_validation(scan, &summary, summary.first->source.binding);
            continue;
        }
        // An error in the policy's own configuration counts for each of its bindings.
        const Policy *policy = summary.first->source.policy;
        for (size_t i = 0; i < policy->binding_count; i++)
            record_validation(scan, &summary, &policy->bindings[i]);
    }
}

// A mutation that fails denies the pod too.
static void record_failed_mutations(ScanObject *scan, const Verdict *verdict) {
    PolicySummary summary;
    for (size_t at = 0; next_summary(scan, verdict, &at, &summary);) {
        if (summary.effect != POLICY_EFFECT_DENIED)
            continue;
        keep_first_denial(&scan->result, verdict);
        add_failed(scan, &summary, summary.first->source.binding, SCAN_DENIED);
    }
}

static bool run_on_template(ScanObject *scan, const PolicySet *set, Value workload, Verdict *out,
                            Diag *diag) {
    const ScanCluster *cluster = scan->cluster;
    TemplateSetup setup = {.mutators = scan->target->pod_mutators.set,
                           .validators = set,
                           .view = cluster->view,
                           .options = {.evaluate_excluded = true, .audits_background = true},
                           .time = scan->time,
                           .purpose = REQUEST_FOR_AUDIT,
                           .admit = cluster->admit,
                           .self = cluster->self};
    TemplateVerdict pod;
    if (!template_judge(scan->arena, &setup, workload, &pod, diag))
        return false;
    record_failed_mutations(scan, &pod.mutation);
    *out = pod.validation;
    scan->result.excluded |= out->excluded;
    for (size_t i = 0; i < out->results.len; i++)
        if (out->results.items[i].actions)
            scan->unread = pod.unread;
    return true;
}

static void validate_batch(ScanObject *scan, const ScanBatch *batch, Value object,
                           bool is_for_template) {
    Verdict verdict = {0};
    Diag diag = {0};
    bool has_verdict = is_for_template
                           ? run_on_template(scan, batch->set, object, &verdict, &diag)
                           : run_engine(scan, batch->set, ADMIT_VALIDATE, object, &verdict, &diag);
    if (has_verdict && (verdict.allowed || verdict.denied_by.len > 0)) {
        record_validations(scan, &verdict);
        return;
    }
    if (batch->members.len > 1) {
        // A fact could not be read, or the object's Namespace is gone. That spoils the whole run
        // and names no policy, so run each binding alone to find out which bindings are affected.
        for (size_t i = 0; i < batch->members.len; i++) {
            ScanBatch alone = {batch->version, {&batch->members.items[i], 1}};
            if (policy_set_subset(scan->arena, batch->set, &alone.members, &alone.set))
                validate_batch(scan, &alone, object, is_for_template);
        }
        return;
    }
    BoundPolicy only = batch->members.items[0];
    if (!has_verdict) {
        add_not_checked(scan, only.policy, &diag);
        return;
    }
    keep_first_denial(&scan->result, &verdict);
    add_outcome(scan, only, SCAN_DENIED, verdict.message);
}

static void validate_as_stored(ScanObject *scan, Value object) {
    const ScanCluster *cluster = scan->cluster;
    for (size_t i = 0; i < scan->target->validators.len; i++) {
        const ScanBatch *batch = &scan->target->validators.items[i];
        Value converted = object;
        Diag diag = {0};
        if (batch->version != scan->target->version &&
            !cluster->get(cluster->self, scan->arena, batch->version, scan->result.namespace_name,
                          scan->result.name, &converted, &diag)) {
            for (size_t j = 0; j < batch->members.len; j++)
                add_not_checked(scan, batch->members.items[j].policy, &diag);
        } else if (value_exists(converted)) {
            validate_batch(scan, batch, converted, false);
        }
    }
}

// ---- Templates ----

static Value key_of_rule(Arena *arena, const ScanOutcome *outcome) {
    return value_string(str_format(arena, "%zu/%.*s", outcome->rule, STR_ARG(outcome->policy)));
}

static Value key_of_finding(Arena *arena, const ScanOutcome *outcome) {
    return value_string(str_format(arena, "%d/%zu/%.*s/%.*s", outcome->effect, outcome->rule,
                                   STR_ARG(outcome->binding), STR_ARG(outcome->policy)));
}

// A policy may judge both workloads and pods, and then one fault is found twice. What the workload
// fails under the same binding stays the workload's. A mere warning under another binding gives way
// to the template's finding, which says what happens to the pods.
static void drop_repeats(ScanObject *scan, size_t first_of_template) {
    Arena *arena = scan->arena;
    ScanOutcome *all = scan->result.outcomes.items;
    size_t count = first_of_template, kept = 0;
    MapBuilder own = {.arena = arena}, failed = {.arena = arena};
    for (size_t i = 0; i < first_of_template; i++)
        map_put(&own, key_of_finding(arena, &all[i]), value_null());
    for (size_t i = first_of_template; i < scan->result.outcomes.len; i++) {
        if (value_exists(map_find(&own, key_of_finding(arena, &all[i]))))
            continue;
        if (all[i].effect == SCAN_DENIED || all[i].effect == SCAN_WARNED)
            map_put(&failed, key_of_rule(arena, &all[i]), value_null());
        all[count++] = all[i];
    }
    for (size_t i = 0; i < count; i++)
        if (i >= first_of_template || all[i].effect != SCAN_WARNED || all[i].is_of_mutation ||
            !value_exists(map_find(&failed, key_of_rule(arena, &all[i]))))
            all[kept++] = all[i];
    scan->result.outcomes.len = kept;
}

// The template of an owned ReplicaSet or Job is a copy of its owner's, so its passes do not count.
static void validate_template(ScanObject *scan, Value workload) {
    ScanResult *result = &scan->result;
    size_t first = result->outcomes.len, kept = first;
    validate_batch(scan, &scan->target->pod_validators, workload, true);
    for (size_t i = first; i < result->outcomes.len; i++) {
        ScanOutcome outcome = result->outcomes.items[i];
        outcome.template_path = workload_kind_of(result->kind)->template_path;
        if (outcome.effect != SCAN_PASSED || result->workload.kind.len == 0)
            result->outcomes.items[kept++] = outcome;
    }
    result->outcomes.len = kept;
    if (first > 0 && kept > first)
        drop_repeats(scan, first);
}

void scan_validate(ScanObject *scan, Value object) {
    const ScanTarget *target = scan->target;
    for (size_t i = 0; i < scan->result.outcomes.len; i++)
        scan->result.outcomes.items[i].is_of_mutation = true;
    if (target->has_history && workload_is_history(object)) {
        if (target->history_validators.set)
            validate_batch(scan, &target->history_validators, object, false);
        return;
    }
    validate_as_stored(scan, object);
    if (target->pod_validators.set)
        validate_template(scan, object);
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

bool scan_keep_storable(Arena *arena, const ScanCluster *cluster, const KindInfo *kind,
                        Str subresource, Value stored, Value *mutated, Diag *diag) {
    static const char *const set_by_server[] = {"metadata.resourceVersion", "metadata.generation",
                                                "metadata.creationTimestamp"};
    if (value_equal(stored, *mutated))
        return true;
    const Schema *schema = NULL;
    if (!cluster->schema(cluster->self, arena, kind, &schema, diag))
        return false;
    *mutated = schema ? as_decoded(arena, schema, stored, *mutated) : *mutated;
    for (size_t i = 0; i < COUNT_OF(set_by_server); i++)
        *mutated = with_stored(arena, stored, *mutated, set_by_server[i]);
    if (str_is(subresource, "status") ||
        value_equal(value_field(stored, "status"), value_field(*mutated, "status")))
        return true;
    bool has_status;
    if (!cluster->has_status(cluster->self, kind, &has_status, diag))
        return false;
    *mutated = has_status ? with_stored(arena, stored, *mutated, "status") : *mutated;
    return true;
}

static bool keep_storable(ScanObject *scan, Value stored, Value *mutated, Diag *diag) {
    return scan_keep_storable(scan->arena, scan->cluster, scan->target->version, STR(""), stored,
                              mutated, diag);
}

static bool run_update(ScanObject *scan, Value stored, Verdict *out, Diag *diag) {
    return run_engine(scan, scan->target->mutators.set, ADMIT_MUTATE, stored, out, diag) &&
           keep_storable(scan, stored, &out->object, diag);
}

typedef VEC(PolicySummary) ScanSummaryVec;

// Adds what a binding did in a later update to what is known of that binding.
static void merge_summary(Arena *arena, ScanSummaryVec *summaries, PolicySummary later) {
    for (size_t i = 0; i < summaries->len; i++) {
        PolicySummary *known = &summaries->items[i];
        if (str_eq(known->policy, later.policy) && str_eq(known->binding, later.binding)) {
            known->effect = later.effect == POLICY_EFFECT_MUTATED ? later.effect : known->effect;
            known->error = known->error.len ? known->error : later.error;
            return;
        }
    }
    (void)VEC_PUSH(arena, summaries, later);
}

// The denial may quote a Secret. Only outcomes are redacted, so the error does not repeat it.
static Str fail_later_update(ScanObject *scan, const Verdict *verdict) {
    scan_add_error(scan, "check",
                   (Diag){.message = "a mutation fails on the object once it has been changed",
                          .fix = "make each mutation work on an object that it has changed "
                                 "already, or skip that object with a matchCondition"});
    return str_format(scan->arena,
                      "every update after this change would fail, so --fix leaves it alone: %.*s",
                      STR_ARG(verdict->message));
}

// Applies to *mutated what further updates would change, so that a second --fix finds nothing to
// do. Sets *refusal if the change must not be made: the object never stops changing, as when a
// mutation appends to a list, or a further update would be denied. Fails if one has no verdict.
static bool mutate_until_stable(ScanObject *scan, Value *mutated, ScanSummaryVec *summaries,
                                Str *refusal, Diag *diag) {
    ScanObject later = {
        .arena = scan->arena, .cluster = scan->cluster, .target = scan->target, .time = scan->time};
    Value object = *mutated;
    for (size_t i = 0; i < MAX_REPEATED_UPDATES; i++) {
        Verdict next = {0};
        later.time.integer++; // one second later
        if (!run_update(&later, object, &next, diag))
            return false;
        if (!next.allowed) {
            *refusal = fail_later_update(scan, &next);
            return true;
        }
        bool is_stable = value_equal(object, next.object);
        PolicySummary summary;
        for (size_t at = 0; next_summary(scan, &next, &at, &summary);) {
            if (is_stable && summary.effect == POLICY_EFFECT_MUTATED)
                continue; // the server would not store that change
            if (summary.effect == POLICY_EFFECT_MUTATED || summary.error.len)
                merge_summary(scan->arena, summaries, summary);
        }
        if (is_stable) {
            *mutated = object;
            return true;
        }
        object = next.object;
    }
    *refusal = STR("every update would change it again, so --fix leaves it alone");
    return true;
}

// Whether the policy, run by itself, changes only what the server would not store.
static bool changes_nothing_stored(ScanObject *scan, Value stored, Str name) {
    const ScanBatch *mutators = &scan->target->mutators;
    BoundPolicyVec members = {0};
    for (size_t i = 0; i < mutators->members.len; i++)
        if (str_eq(name_of(scan, mutators->members.items[i].policy), name))
            (void)VEC_PUSH(scan->arena, &members, mutators->members.items[i]);
    const PolicySet *alone;
    Verdict verdict = {0};
    Diag diag = {0};
    return policy_set_subset(scan->arena, mutators->set, &members, &alone) &&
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

// A mutation in warn mode is not in the patch, so it is a warning and never a change to make.
static void record_withheld_mutation(ScanObject *scan, const PolicySummary *summary) {
    for (const PolicyResult *result = summary->first; result; result = policy_result_next(result))
        if (result->warning.len > 0)
            add_evaluated(scan, summary, summary->first->source.binding, SCAN_WARNED, result,
                          result->would_deny ? result->message : result->warning);
}

static void record_mutation(ScanObject *scan, const Verdict *verdict,
                            const PolicySummary *summary) {
    const PolicyBinding *binding = summary->first->source.binding;
    if (summary->excuse.len > 0) {
        add_excepted(scan, summary, binding);
        return;
    }
    if (summary->effect == POLICY_EFFECT_DENIED) {
        add_failed(scan, summary, binding, SCAN_DENIED);
        return;
    }
    if (summary->effect == POLICY_EFFECT_WARNED) {
        record_withheld_mutation(scan, summary);
        return;
    }
    if (summary->effect == POLICY_EFFECT_MUTATED && !verdict->allowed) {
        add_evaluated(scan, summary, binding, SCAN_REFUSED, NULL,
                      STR("another mutation denies the update"));
        return;
    }
    bool is_changed = value_item_count(scan->result.patch) > 0;
    bool changes = summary->effect == POLICY_EFFECT_MUTATED && is_changed;
    add_evaluated(scan, summary, binding, changes ? SCAN_WOULD_CHANGE : SCAN_PASSED, NULL, STR(""));
    if (summary->error.len)
        add_failed(scan, summary, binding, SCAN_IGNORED_ERROR);
}

void scan_mutate(ScanObject *scan, Value object) {
    const PolicySet *mutators = scan->target->mutators.set;
    ScanResult *result = &scan->result;
    *result = (ScanResult){.kind = scan->target->version->gvk,
                           .namespace_name = object_namespace(object),
                           .name = object_name(object),
                           .workload = workload_of(object, NULL),
                           .excluded = scan->target->is_excluded,
                           .is_resource_excluded = scan->target->is_excluded};
    // Skip an object that is being deleted: a write could only conflict with its finalizers.
    if (!mutators || value_is_set(value_path(object, "metadata.deletionTimestamp")))
        return;
    Verdict verdict = {0};
    Diag diag = {0};
    bool is_checked = run_update(scan, object, &verdict, &diag);
    ScanSummaryVec summaries = {0};
    PolicySummary summary;
    for (size_t at = 0; is_checked && next_summary(scan, &verdict, &at, &summary);)
        (void)VEC_PUSH(scan->arena, &summaries, summary);
    Str refusal = STR("");
    if (is_checked && verdict.allowed && !value_equal(object, verdict.object))
        is_checked = mutate_until_stable(scan, &verdict.object, &summaries, &refusal, &diag);
    if (!is_checked) {
        // Each mutation sees the changes of the others, so one failure leaves them all unchecked.
        for (size_t i = 0; i < policy_set_count(mutators); i++)
            add_not_checked(scan, policy_set_at(mutators, i), &diag);
        return;
    }
    result->before = object;
    result->patch = diff_patch(scan->arena, object, verdict.object);
    add_warnings(scan, &verdict.warnings);
    keep_first_denial(result, &verdict);
    for (size_t i = 0; i < summaries.len; i++)
        record_mutation(scan, &verdict, &summaries.items[i]);
    drop_unstored_changes(scan, object);
    if (refusal.len)
        scan_resolve_changes(result, SCAN_REFUSED, refusal);
}
