// Reads a PolicyException. policy/eval/exceptions.c applies it, to a policy of any dialect.
#include "policy/dialect/kyverno/internal.h"

#include "base/number.h"
#include "k8s/object.h"

#include <stdio.h>

#define PRIORITY_LABEL "polex.kyverno.io/priority"

// A date alone could mean the start or the end of that day, in any time zone.
static bool check_expiry(Node node, Diag *diag) {
    Str text = value_str(node.value);
    if (value_exists(request_parse_time(text)))
        return true;
    char whole[64];
    snprintf(whole, sizeof whole, "%.*sT00:00:00Z", STR_ARG(str_slice(text, 0, 32)));
    if (value_exists(request_parse_time(str_from(whole)))) {
        diag_set_fix(diag, "for the start of that day in UTC, write \"%s\"", whole);
        return diag_fail(diag, node.span, "a date needs a time and a time zone");
    }
    diag_set_fix(diag, "write it as in \"2027-01-31T09:30:00Z\"");
    return diag_fail(diag, node.span, "'%.*s' is not a time in RFC 3339", STR_ARG(text));
}

// clang-format off
static const DocSchema policy_ref = {VALUE_MAP, DOC_FIELDS(
    {"name", &doc_string, DOC_REQUIRED}, {"kind", &doc_string, DOC_REQUIRED})};

static const DocSchema spec_schema = {VALUE_MAP, DOC_FIELDS(
    {"policyRefs", DOC_LIST(&policy_ref), DOC_REQUIRED},
    {"matchConditions", DOC_LIST(&doc_lax_condition)},
    {"images", &doc_string_list},
    {"allowedValues", &doc_string_list},
    {"expiresAt", &(const DocSchema){VALUE_STRING, .check = check_expiry}},
    {"reportResult", DOC_ENUM("skip", "pass")},
    {"properties", &doc_any_map},
    {"evaluationMode", &doc_string})};
// clang-format on

// As in Kyverno, a label that is not an integer counts as 0.
static int64_t priority_of(Value document) {
    int64_t priority;
    Str text = value_str(value_field(object_labels(document), PRIORITY_LABEL));
    return number_parse_int(text, 10, &priority) ? priority : 0;
}

static const ExpressionEnvironment *environment_of(Value document) {
    Value refs = value_path(document, "spec.policyRefs");
    bool only_deletes = value_item_count(refs) > 0;
    for (size_t i = 0; i < value_item_count(refs); i++)
        only_deletes &= str_is_one_of(value_text(refs.items[i], "kind"),
                                      "DeletingPolicy NamespacedDeletingPolicy");
    return only_deletes ? &kyverno_deleting_exception_environment
                        : kyverno_environment(policy_document_type_of(document));
}

static bool read_conditions(PolicyDraft *draft, Node list) {
    if (policy_draft_read_conditions(draft, list))
        return true;
    Diag *diag = draft->reader->diag;
    if (diag->code == DIAG_UNDECLARED_VARIABLE && str_is(span_text(diag->span), "variables"))
        diag_set_fix(diag, "an exception cannot read variables unless it names only deleting "
                           "policies: write the variable's expression here");
    return false;
}

bool kyverno_read_exception(PolicyReader *reader, Node document) {
    if (!kyverno_check_document(reader, document, &spec_schema))
        return false;
    Node spec = node_field(document, "spec"), mode = node_field(spec, "evaluationMode");
    if (value_str(mode.value).len > 0 && !str_is(value_str(mode.value), "Kubernetes"))
        return policy_unsupported(reader->diag, mode.span,
                                  "keep it with the server that evaluates such requests",
                                  "it is for the mode '%.*s', and usher judges only Kubernetes "
                                  "objects",
                                  STR_ARG(value_str(mode.value)));
    PolicyDraft draft = policy_draft_start(reader, document, environment_of(document.value));
    // An exception's own namespace does not limit what it excuses or reads.
    draft.policy.namespace_name = STR("");
    if (!read_conditions(&draft, node_field(spec, "matchConditions")))
        return false;
    PolicyException exception = {
        .own = policy_draft_finish(&draft),
        .refs = node_field(spec, "policyRefs"),
        .expires_at = request_parse_time(value_text(spec.value, "expiresAt")),
        .images = value_field(spec.value, "images"),
        .values = value_field(spec.value, "allowedValues"),
        .reports_pass = str_is(value_text(spec.value, "reportResult"), "pass"),
        .priority = priority_of(document.value),
    };
    return VEC_PUSH(reader->arena, &reader->exceptions, exception) || diag_no_memory(reader->diag);
}
