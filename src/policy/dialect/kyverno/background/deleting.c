// DeletingPolicy and NamespacedDeletingPolicy.
#include "policy/dialect/kyverno/internal.h"

// clang-format off
static const DocSchema spec_schema = {VALUE_MAP, DOC_FIELDS(
    {"schedule", &doc_string, DOC_REQUIRED},
    {"matchConstraints", &kyverno_match_constraints},
    {"conditions", DOC_LIST(&doc_lax_condition)},
    {"variables", DOC_LIST(&kyverno_variable)},
    {"deletionPropagationPolicy", DOC_ENUM("Foreground", "Background", "Orphan")})};
// clang-format on

static bool read_schedule(PolicyDraft *draft, Node spec, PolicyBackground *background) {
    PolicyReader *reader = draft->reader;
    Diag *diag = reader->diag;
    Node text = node_field(spec, "schedule");
    PolicyDeletion *deletion = ARENA_NEW(reader->arena, PolicyDeletion, 1);
    if (!deletion)
        return diag_no_memory(diag);
    background->deletion = deletion;
    deletion->propagation =
        policy_propagation_named(value_text(spec.value, "deletionPropagationPolicy"));
    deletion->written = str_trim(value_str(text.value));
    if (!cron_parse(value_str(text.value), &deletion->schedule, diag))
        return diag_fail(diag, node_span_within(text, diag->span.start, diag->span.len),
                         "spec.schedule: %s", diag->message);
    if (cron_next(&deletion->schedule, -1, &(int64_t){0}))
        return true;
    return policy_warn_at(reader, text.span, "",
                          "no month of this schedule has such a day, so it is never due");
}

// A cluster refuses such a policy, but Kyverno's CLI runs it on plain JSON.
static bool check_has_constraints(Node spec, Diag *diag) {
    return value_is_set(value_field(spec.value, "matchConstraints")) ||
           policy_unsupported(diag, spec.key_span,
                              "give it matchConstraints; if it is for plain JSON, keep running it "
                              "with Kyverno's CLI",
                              "it has no matchConstraints, so it names nothing to delete");
}

static bool warn_of_request(const PolicyDraft *draft) {
    if (!(draft->compiler.reads & EXPRESSION_REQUEST_INPUTS))
        return true;
    return policy_warn_at(
        draft->reader, node_path(draft->policy.document, "spec.conditions").key_span,
        "read `object`, as in `object.metadata.namespace`",
        "`request`, `oldObject` and `exceptions` are not set when a policy deletes, so "
        "reading one is an error that keeps the object");
}

bool kyverno_read_deleting(PolicyReader *reader, Node document) {
    Node spec = node_field(document, "spec");
    PolicyDraft draft;
    if (!kyverno_check_document(reader, document, &spec_schema) ||
        !check_has_constraints(spec, reader->diag) ||
        !kyverno_start_policy(reader, document, &draft))
        return false;
    PolicyBackground *background =
        kyverno_start_background(&draft, ACCESS_TARGET, VERB_GET | VERB_LIST | VERB_DELETE);
    return background && read_schedule(&draft, spec, background) &&
           policy_draft_read_variables(&draft, node_field(spec, "variables")) &&
           policy_draft_read_conditions(&draft, node_field(spec, "conditions")) &&
           warn_of_request(&draft) && policy_draft_add_bound(&draft, (PolicyBinding){0});
}

static Value next_run(const CronSchedule *schedule, Value now) {
    int64_t next;
    return value_exists(now) && cron_next(schedule, now.integer, &next) ? cel_timestamp(next, 0, 0)
                                                                        : NO_VALUE;
}

const char *kyverno_why_not_deleting(const Policy *policy, const AdmissionRequest *request) {
    (void)policy;
    if (request->operation == OPERATION_DELETE)
        return "the request itself deletes the object";
    if (request->request_subresource.len > 0 || request->operation == OPERATION_CONNECT)
        return "it judges stored objects, and this request does not carry one";
    return NULL;
}

// An object that the policy lists and keeps has passed.
bool kyverno_delete(Evaluation *evaluation) {
    const AdmissionRequest *request = evaluation->context->matcher.request;
    if (!evaluation_check_conditions(evaluation).hold)
        return true;
    // The only results that can come before a run are those of exceptions that failed. Such an
    // exception may have been meant to protect this object, and a deletion cannot be undone.
    if (evaluation->matched->last_result > 0) {
        evaluation_add(evaluation, policy_error(POLICY_ERROR_CONFIGURATION, POLICY_RULE_NONE, 0,
                                                STR("one of its exceptions failed")));
        return true;
    }
    const PolicyDeletion *deletion = evaluation->matched->policy->background->deletion;
    evaluation_add(evaluation,
                   (PolicyResult){.outcome = POLICY_OUTCOME_DELETED,
                                  .message = deletion->written,
                                  .after = next_run(&deletion->schedule, request->time)});
    return true;
}
