#include "scan/finding.h"

#include "base/hash.h"
#include "base/utf8.h"
#include "data/build.h"
#include "policy/redact.h"

#define HIDDEN_MESSAGE "the message is hidden, since it may hold data of a Secret"

const char *const finding_result_names[] = {"pass", "skip", "error", "warn", "fail"};

// ---- Making one ----

// The text must come back from the API server as it was sent, so it has to be valid UTF-8.
static Value bounded_text(Arena *arena, Str text) {
    size_t end = 0;
    while (end < size_min(text.len, FINDING_MAX_TEXT))
        utf8_next(text, &end);
    Buf out = buf_in(arena);
    utf8_add_repaired(&out, utf8_trim(str_slice(text, 0, end)));
    if (end < text.len)
        buf_add_cstr(&out, "...");
    return value_string_or_absent(buf_str(&out));
}

static Value properties_of(Arena *arena, const FindingInput *input, Value finding) {
    MapBuilder properties = {.arena = arena};
    map_set(&properties, "process", value_cstr(FINDING_FROM_SCAN));
    for (size_t i = 0; i < value_member_count(input->properties); i++) {
        Member member = input->properties.members[i];
        map_put(&properties, member.key, bounded_text(arena, value_str(member.value)));
    }
    map_set(
        &properties, "definedIn",
        value_string_or_absent(value_str(value_find(input->sources, finding_binding_id(finding)))));
    return map_finish(&properties);
}

Value finding_make(Arena *arena, const FindingInput *input) {
    BoundPolicy bound = input->bound;
    PolicyReportFields fields = bound.policy
                                    ? policy_report_fields(bound, input->is_native)
                                    : (PolicyReportFields){REPORT_SOURCE_USHER, .is_scored = true};
    if (fields.is_left_out)
        return NO_VALUE;
    FindingResult result =
        input->result == FINDING_FAIL && !fields.is_scored ? FINDING_WARN : input->result;
    Value finding = MAP_OF(arena, FIELD("source", value_cstr(fields.source)),
                           FIELD("policy", value_string(input->policy_name)),
                           FIELD("rule", value_string_or_absent(fields.rule)),
                           FIELD("result", value_cstr(finding_result_names[result])));
    if (result == FINDING_PASS && input->message.len == 0)
        return finding;
    MapBuilder listed = map_builder_from(arena, finding);
    map_set(&listed, "message", bounded_text(arena, input->message));
    map_set(&listed, "category", bounded_text(arena, fields.category));
    map_set(&listed, "severity", value_string_or_absent(fields.severity));
    map_set(&listed, "scored", value_bool(fields.is_scored));
    map_set(&listed, "properties", properties_of(arena, input, finding));
    return map_finish(&listed);
}

Value finding_not_checked(Arena *arena, FindingInput input, Str why) {
    input.message = str_concat(arena, STR("not checked: "), why);
    input.properties = value_with(arena, input.properties, STR("checked"), value_cstr("false"));
    return finding_make(arena, &input);
}

// ---- From a scan ----

// One outcome on its way to a finding.
typedef struct {
    Arena *arena;
    const ScanOutcome *outcome;
    Redactor *redactor;
    bool reads_secrets;
    SecretTaint taint; // set if `reads_secrets`
} OutcomeTexts;

static bool is_secret(const OutcomeTexts *texts, const Expression *expression) {
    if (!texts->reads_secrets || !expression->program)
        return false;
    Secrecy *locals =
        ARENA_NEW(texts->arena, Secrecy, cel_program_local_count(expression->program));
    return !locals ||
           taint_of(&texts->taint, cel_program_tree(expression->program), locals) != SECRECY_NONE;
}

// A denial that no validation has caused comes from an error.
static bool is_error(const ScanOutcome *outcome) {
    return outcome->cause ? outcome->cause->outcome == POLICY_OUTCOME_ERROR
                          : outcome->effect == SCAN_DENIED || outcome->effect == SCAN_IGNORED_ERROR;
}

static Str message_of(const OutcomeTexts *texts) {
    const ScanOutcome *outcome = texts->outcome;
    const PolicyResult *cause = outcome->cause;
    if (outcome->effect == SCAN_WOULD_CHANGE)
        return STR("the mutation has not been applied: an update would change the object");
    // An error may quote any value, and the path of a change may have been computed from one.
    if (texts->reads_secrets &&
        (is_error(outcome) || (cause && cause->outcome == POLICY_OUTCOME_MUTATED)))
        return STR(HIDDEN_MESSAGE);
    if (cause && cause->outcome == POLICY_OUTCOME_FAIL &&
        cause->rule_type == POLICY_RULE_VALIDATION) {
        const PolicyValidation *validation =
            &outcome->source.policy->validations.items[cause->rule];
        if ((texts->reads_secrets && cause->quotes_error) ||
            is_secret(texts, &validation->message_expression))
            return validation->message.len ? validation->message : STR(HIDDEN_MESSAGE);
    }
    return redact_text(texts->redactor, outcome->message);
}

static void add_audit_annotations(const OutcomeTexts *texts, MapBuilder *properties) {
    const NamedExpressionVec *annotations = &texts->outcome->source.policy->audit_annotations;
    for (const PolicyResult *result = texts->outcome->first; result;
         result = policy_result_next(result)) {
        if (result->outcome != POLICY_OUTCOME_ANNOTATION)
            continue;
        const NamedExpression *annotation = &annotations->items[result->rule];
        map_put(properties, value_string(annotation->name),
                value_string(is_secret(texts, &annotation->expression)
                                 ? STR(REDACTED_IN_REPORT)
                                 : redact_text(texts->redactor, result->message)));
    }
}

static const PolicyException *exception_of(const ScanOutcome *outcome) {
    const PolicyResult *cause = outcome->cause;
    return cause && cause->outcome == POLICY_OUTCOME_EXCEPTED
               ? outcome->source.binding->exceptions.items[cause->rule]
               : NULL;
}

// A violation is a failure whatever its action, as it is in the other engines' reports.
static FindingResult result_of(const ScanOutcome *outcome) {
    const PolicyException *exception = exception_of(outcome);
    if (outcome->effect == SCAN_PASSED || (exception && exception->reports_pass))
        return FINDING_PASS;
    if (outcome->effect == SCAN_EXCEPTED)
        return FINDING_SKIP;
    if (outcome->effect == SCAN_NOT_CHECKED || is_error(outcome))
        return FINDING_ERROR;
    return outcome->source.policy->kind == POLICY_VALIDATING ? FINDING_FAIL : FINDING_WARN;
}

static Value describe_outcome(const OutcomeTexts *texts, const FindingContext *context,
                              bool is_enforced, const StrVec *unread) {
    const ScanOutcome *outcome = texts->outcome;
    const PolicyResult *cause = outcome->cause;
    const PolicyException *exception = exception_of(outcome);
    bool has_index = cause && cause->rule_type == POLICY_RULE_VALIDATION;
    MapBuilder properties = {.arena = texts->arena};
    add_audit_annotations(texts, &properties);
    // Each of these replaces or removes an annotation of the same name.
    map_set(&properties, "process", value_cstr(FINDING_FROM_SCAN));
    map_set(&properties, "checked", NO_VALUE);
    map_set(&properties, "enforced", is_enforced ? NO_VALUE : value_cstr("false"));
    map_set(&properties, "foundIn", value_string_or_absent(context->found_in));
    map_set(&properties, "template", value_string_or_absent(str_from(outcome->template_path)));
    map_set(&properties, "withoutDefaults",
            outcome->template_path ? value_string_or_absent(str_join(texts->arena, unread, ","))
                                   : NO_VALUE);
    map_set(&properties, "exceptions", exception ? value_string(exception->own.name) : NO_VALUE);
    map_set(&properties, "cel.validationIndex",
            has_index ? value_string(str_format(texts->arena, "%zu", cause->rule)) : NO_VALUE);
    return map_finish(&properties);
}

static Value finding_of(const ScanObject *scan, const ScanOutcome *outcome,
                        const FindingContext *context, Redactor *redactor) {
    Arena *arena = scan->arena;
    FindingInput input = {.bound = outcome->source,
                          .is_native = context->is_native,
                          .policy_name = outcome->policy,
                          .result = result_of(outcome),
                          .sources = context->sources};
    if (outcome->effect == SCAN_PASSED)
        return finding_make(arena, &input);
    Gvk kind = scan->result.kind;
    OutcomeTexts texts = {.arena = arena,
                          .outcome = outcome,
                          .redactor = redactor,
                          .reads_secrets =
                              gvk_is_secret(kind) || value_item_count(context->secrets) > 0};
    if (texts.reads_secrets && !taint_init(arena, outcome->source.policy, kind, &texts.taint))
        return NO_VALUE;
    const PolicyBinding *binding = outcome->source.binding;
    bool is_enforced = context->is_enforced && !scan->result.excluded &&
                       outcome->effect != SCAN_WARNED && !(binding && binding->warn_only);
    input.properties = describe_outcome(&texts, context, is_enforced, &scan->unread);
    input.message = message_of(&texts);
    return outcome->effect == SCAN_NOT_CHECKED ? finding_not_checked(arena, input, input.message)
                                               : finding_make(arena, &input);
}

void findings_add_scan(const ScanObject *scan, Value object, const FindingContext *context,
                       ListBuilder *out) {
    Redactor redactor = {scan->arena};
    if (scan_result_effects(&scan->result) & ~(1u << SCAN_PASSED)) {
        redactor_add(&redactor, context->secrets);
        if (gvk_is_secret(scan->result.kind))
            redactor_add(&redactor, object);
    }
    for (size_t i = 0; i < scan->result.outcomes.len; i++)
        list_add(out, finding_of(scan, &scan->result.outcomes.items[i], context, &redactor));
}

// ---- Reading ----

FindingResult finding_result(Value finding) {
    Str name = value_text(finding, "result");
    FindingResult result = 0;
    while (result < FINDING_RESULT_COUNT && !str_is(name, finding_result_names[result]))
        result++;
    return result;
}

bool finding_is_listed(Value finding) {
    return value_exists(value_field(finding, "properties"));
}

bool finding_is_not_checked(Value finding) {
    return str_is(value_text(finding, "properties.checked"), "false");
}

bool finding_is_preview(Value finding) {
    return str_is(value_text(finding, "properties.process"), FINDING_FROM_PREVIEW);
}

static Value id_of(Str source, Str policy_name) {
    return value_int((int64_t)hash_combine(hash_str(source), hash_str(policy_name)));
}

Value finding_policy_id(Value finding) {
    return id_of(value_text(finding, "source"), value_text(finding, "policy"));
}

Value finding_id_of_policy(const Policy *policy, bool is_native, Str policy_name) {
    return id_of(str_from(policy_report_fields((BoundPolicy){policy}, is_native).source),
                 policy_name);
}

static Value id_of_rule(Value policy_id, Str rule) {
    return value_int((int64_t)hash_combine(policy_id.uinteger, hash_str(rule)));
}

Value finding_id_of_binding(BoundPolicy bound, bool is_native, Str policy_name) {
    return id_of_rule(finding_id_of_policy(bound.policy, is_native, policy_name),
                      policy_report_fields(bound, is_native).rule);
}

Value finding_binding_id(Value finding) {
    return id_of_rule(finding_policy_id(finding), value_text(finding, "rule"));
}
