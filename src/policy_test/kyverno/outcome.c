// Sends one object through the policies, and puts the results of one policy into Kyverno's terms.
#include "policy_test/kyverno/internal.h"

#include "data/build.h"
#include "k8s/object.h"
#include "policy/dialect/dialect.h"
#include "policy/dialect/kyverno/legacy/legacy.h"

#define OPERATION_KEY "request.operation"

// ---- The request ----

// Only a legacy policy can have values for one object.
static Str operation_in_values(const KyvernoSuite *suite, const KyvernoQuestion *question) {
    Value values = suite->values.value;
    Str policy = value_text(question->result.value, "policy");
    Value of_policy = value_item_where(value_field(values, "policies"), "name", policy);
    Value of_object = value_item_where(value_field(of_policy, "resources"), "name",
                                       object_name(question->object->node.value));
    Value own = value_field(value_field(of_object, "values"), OPERATION_KEY);
    const NodeVec *documents = &suite->policies.documents;
    for (size_t i = 0; value_is_set(own) && i < documents->len; i++)
        if (kyverno_names_policy(policy, documents->items[i].value) &&
            kyverno_is_legacy_policy(documents->items[i].value))
            return value_str(own);
    return value_str(value_field(value_field(values, "globalValues"), OPERATION_KEY));
}

static AdmissionOperation operation_of(const KyvernoSuite *suite, const KyvernoQuestion *question) {
    if (question->object->is_target)
        return OPERATION_UPDATE;
    Str name = value_text(question->result.value, "operation");
    name = name.len ? name : operation_in_values(suite, question);
    AdmissionOperation operation = OPERATION_CONNECT;
    while (operation > OPERATION_CREATE && !str_eq(name, operation_name(operation)))
        operation--;
    return operation;
}

// A subresource that names no group and version has those of its parent.
static void send_as_subresource(Value values, AdmissionRequest *request) {
    Value all = value_field(values, "subresources");
    for (size_t i = 0; i < value_item_count(all); i++) {
        Value own = value_field(all.items[i], "subresource");
        Value parent = value_field(all.items[i], "parentResource");
        Value versioned = value_text(own, "version").len ? own : parent;
        Gvk kind = {value_text(versioned, "group"), value_text(versioned, "version"),
                    value_text(own, "kind")};
        Str resource, name;
        if (!gvk_eq(kind, request->kind) ||
            !str_cut(value_text(own, "name"), '/', &resource, &name))
            continue;
        request->request_resource = request->resource = (Gvr){
            value_text(parent, "group"), value_text(parent, "version"), value_text(parent, "name")};
        request->request_subresource = request->subresource = name;
        return;
    }
}

bool kyverno_make_request(Arena *arena, const KyvernoSuite *suite, const KyvernoQuestion *question,
                          AdmissionRequest *out, Diag *diag) {
    FileView files = {question->policies->cluster};
    ClusterView view = file_view(&files);
    Node object = question->object->node;
    Value user = question->object->is_target ? value_empty_map() : suite->user_info;
    if (!request_for_object(arena, object.value, NO_VALUE, STR(""), user, &view, out, diag))
        return suite_locate_error(object, diag);
    send_as_subresource(suite->values.value, out);
    request_set_operation(arena, out, operation_of(suite, question));
    if (out->operation == OPERATION_UPDATE || out->operation == OPERATION_DELETE)
        out->old_object = out->object;
    if (out->operation == OPERATION_DELETE)
        out->object = value_null();
    return true;
}

// The object of a review reaches the policies as it is written, with no defaults.
static Node review_of(Arena *arena, const AdmissionRequest *request, Node object) {
    MapBuilder fields =
        map_builder_from(arena, request_to_value(arena, request, request->resource, request->kind));
    map_set(&fields, "object", request->object);
    map_set(&fields, "oldObject", request->old_object);
    Value review =
        MAP_OF(arena, FIELD("apiVersion", value_cstr("admission.k8s.io/v1")),
               FIELD("kind", value_cstr("AdmissionReview")), FIELD("request", map_finish(&fields)));
    return (Node){review, object.span, object.key_span};
}

// ---- The results ----

typedef struct {
    Arena *arena;
    const KyvernoQuestion *question;
    KyvernoOutcome *outcome;
    BoundPolicyVec unmet; // a condition of these was false, for which the evaluator gives no result
} OutcomeBuilder;

static bool names_rule(Arena *arena, Str rule, Str binding) {
    static const char *const prefixes[] = {"", "autogen-", "autogen-cronjob-"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        Str name = str_concat(arena, str_from(prefixes[i]), rule);
        if (str_eq(str_slice(name, 0, LEGACY_MAX_RULE_NAME), binding))
            return true;
    }
    return rule.len == 0;
}

static bool is_asked_about(const OutcomeBuilder *self, BoundPolicy bound) {
    Value result = self->question->result.value, document = bound.policy->document.value;
    // The validating part meets each error of a preparatory part again.
    return kyverno_names_policy(value_text(result, "policy"), document) &&
           !bound.policy->is_preparatory &&
           (!bound.binding || !kyverno_is_legacy_policy(document) ||
            names_rule(self->arena, value_text(result, "rule"), bound.binding->name));
}

static void observe(void *builder, const PolicyEvent *event) {
    OutcomeBuilder *self = builder;
    BoundPolicy bound = {event->policy, event->binding};
    if (event->type == POLICY_EVENT_CONDITIONS && event->outcome == POLICY_OUTCOME_FAIL &&
        is_asked_about(self, bound))
        (void)VEC_PUSH(self->arena, &self->unmet, bound);
}

static const char *word_failure(const Policy *policy) {
    Value scored = object_annotation(policy->document.value, "policies.kyverno.io/scored");
    return str_is(value_str(scored), "false") ? "warn" : "fail";
}

static const char *word_error(const PolicyResult *error) {
    const Policy *policy = error->source.policy;
    bool is_legacy = policy->type->dialect == &kyverno_legacy_dialect;
    if (is_legacy && !legacy_is_error(policy->details, error))
        return word_failure(policy);
    bool is_ignored = is_legacy || !policy->fails_closed;
    return error->rule_type == POLICY_RULE_CONDITION && is_ignored ? "skip" : "error";
}

// Kyverno gives one result where usher may give several, and the first problem decides it.
static KyvernoRuleResult summarize(const PolicyResult *first, ListBuilder *generated) {
    const Policy *policy = first->source.policy;
    bool deletes = policy->kind == POLICY_DELETING;
    KyvernoRuleResult rule = {first->source, deletes ? "fail" : "pass",
                              .message = deletes ? STR("the object is kept") : STR("")};
    for (const PolicyResult *result = first; result; result = policy_result_next(result)) {
        if (result->outcome == POLICY_OUTCOME_FAIL)
            return (KyvernoRuleResult){rule.source, word_failure(policy),
                                       .message = result->message};
        if (result->outcome == POLICY_OUTCOME_ERROR && result->cause != POLICY_ERROR_EXCEPTION)
            return (KyvernoRuleResult){rule.source, word_error(result), .message = result->message};
        if (result->outcome == POLICY_OUTCOME_EXCEPTED) {
            bool passes = rule.source.binding->exceptions.items[result->rule]->reports_pass;
            return (KyvernoRuleResult){.source = rule.source,
                                       .result = deletes  ? "fail"
                                                 : passes ? "pass"
                                                          : "skip",
                                       .is_also_skip = deletes,
                                       .message = result->message};
        }
        if (result->outcome == POLICY_OUTCOME_DELETED)
            return (KyvernoRuleResult){rule.source, "pass",
                                       .message = STR("the object is deleted")};
        if (result->outcome == POLICY_OUTCOME_GENERATED)
            list_add(generated, result->after);
    }
    return rule;
}

static bool has_only_failed_exceptions(const PolicyResult *result) {
    while (result && result->cause == POLICY_ERROR_EXCEPTION)
        result = policy_result_next(result);
    return !result;
}

static void collect(OutcomeBuilder *self, const PolicyResultVec *results, TestCase *test) {
    KyvernoOutcome *out = self->outcome;
    ListBuilder generated = {.arena = self->arena};
    MapBuilder recorded = {.arena = self->arena};
    for (size_t i = 0; i < results->len; i++) {
        const PolicyResult *result = &results->items[i];
        if (!result->source.policy)
            continue;
        out->has_defaults |= result->outcome == POLICY_OUTCOME_MUTATED &&
                             result->source.policy->type->dialect->is_in_tree;
        if (!is_asked_about(self, result->source))
            continue;
        if (result->cause == POLICY_ERROR_EXCEPTION)
            (void)VEC_PUSH(self->arena, &test->assumptions, result->message);
        if (result->continues || has_only_failed_exceptions(result))
            continue;
        (void)VEC_PUSH(self->arena, &out->rules, summarize(result, &generated));
        map_put(&recorded, value_address(result->source.binding), value_null());
    }
    for (size_t i = 0; i < self->unmet.len; i++) {
        KyvernoRuleResult rule = {self->unmet.items[i], "skip",
                                  .message = STR("a condition is false")};
        Value binding = value_address(rule.source.binding);
        if (!value_exists(map_find(&recorded, binding)))
            (void)VEC_PUSH(self->arena, &out->rules, rule);
        map_put(&recorded, binding, value_null());
    }
    out->generated = list_finish(&generated);
}

bool kyverno_ask(const KyvernoSuite *suite, const KyvernoQuestion *question, TestCase *test,
                 KyvernoOutcome *out, Diag *diag) {
    Arena *arena = &suite->run->test;
    AdmissionRequest request;
    if (!kyverno_make_request(arena, suite, question, &request, diag))
        return false;
    *out = (KyvernoOutcome){.review = review_of(arena, &request, question->object->node),
                            .options = {.time = suite->run->options->request.time,
                                        .ignores_denials = true,
                                        .trigger = question->trigger}};
    OutcomeBuilder builder = {arena, question, out};
    DryRunOptions options = out->options;
    options.observer = &(PolicyObserver){&builder, observe};
    PreviewResult result;
    if (!test_run_admit(suite->run, test, question->policies, out->review, options, &result, diag))
        return false;
    out->patched = value_is_set(result.object) ? result.object : request.old_object;
    collect(&builder, &result.verdict.results, test);
    return true;
}
