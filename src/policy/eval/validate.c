// The validating phase. A failure stops nothing: later policies still warn and annotate.
#include "policy/eval/run.h"

#include "base/utf8.h"
#include "data/json.h"

// The API server's limits.
#define MAX_MESSAGE_BYTES (5 * KIB)
#define MAX_ANNOTATION_BYTES (10 * KIB)

// A validation that did not pass.
typedef struct {
    size_t index;
    Str message;
    bool is_error; // rather than false
} Failure;

typedef struct {
    Str key, value;
} Annotation;

// One run of a policy, under one binding and with one param.
typedef struct {
    EvalRun *run;
    const MatchedBinding *application;
    EvalInputs subject;
    VEC(Failure) failures;
    VEC(Annotation) annotations;
    Str annotation_error; // the first
    Str wrong_annotation; // the first that gave neither a string nor null, though it was typed so
} Trial;

// ---- Evaluating ----

// `result` is what an expression gave, and `passed` whether that will do.
static void trace(const Trial *trial, PolicyEventType step, size_t index, Value result,
                  bool passed) {
    NOTIFY(&trial->run->context, step,
           cel_is_error(result) ? POLICY_OUTCOME_ERROR
           : passed             ? POLICY_OUTCOME_PASS
                                : POLICY_OUTCOME_FAIL,
           trial->application->policy, trial->application->binding, index,
           cel_is_error(result) ? cel_error_text(result) : STR(""), .subject = &trial->subject);
}

static void add_failure(Trial *trial, Failure failure) {
    (void)VEC_PUSH(trial->run->context.arena, &trial->failures, failure);
}

// An error of the whole run replaces all that it had found.
static void fail_whole(Trial *trial, Str error) {
    trial->failures.len = 0;
    trial->annotations.len = 0;
    trial->annotation_error = trial->wrong_annotation = STR("");
    add_failure(trial, (Failure){0, error, .is_error = true});
}

static void run_expressions(Trial *trial, Activation *scope) {
    const Policy *policy = trial->application->policy;
    for (size_t i = 0; i < policy->validations.len && !scope->spent; i++) {
        const PolicyValidation *validation = &policy->validations.items[i];
        Value result = activation_run(scope, &validation->expression);
        trace(trial, POLICY_EVENT_VALIDATION, i, result, value_is_true(result));
        if (cel_is_error(result))
            add_failure(trial, (Failure){i, cel_error_text(result), .is_error = true});
        else if (!value_is_true(result))
            add_failure(trial, (Failure){i, validation->message});
    }
}

// Every validation now fails this way, unless it had an error of its own.
static void fail_on_message_budget(Trial *trial) {
    const Failure *found = trial->failures.items;
    size_t count = trial->failures.len, next = 0;
    trial->failures.items = NULL;
    trial->failures.len = trial->failures.cap = 0;
    for (size_t i = 0; i < trial->application->policy->validations.len; i++) {
        const Failure *own = next < count && found[next].index == i ? &found[next++] : NULL;
        Failure spent = {i, STR("failed messageExpression: " ACTIVATION_OVER_BUDGET_TEXT),
                         .is_error = true};
        add_failure(trial, own && own->is_error ? *own : spent);
    }
}

static bool is_usable_message(Str message) {
    return message.len > 0 && message.len <= MAX_MESSAGE_BYTES && !str_contains(message, STR("\n"));
}

// Those of passing validations run too, because they can spend the budget.
static void run_message_expressions(Trial *trial, uint64_t budget) {
    const Policy *policy = trial->application->policy;
    if (!policy->has_message_expressions || (trial->failures.len == 0 && !policy->fails_closed))
        return;
    Activation scope;
    activation_init(&scope, &trial->run->context, policy, &trial->subject, ROLE_MESSAGE);
    scope.budget = budget;
    for (size_t i = 0, next = 0; i < policy->validations.len && !scope.spent; i++) {
        bool failed = next < trial->failures.len && trial->failures.items[next].index == i;
        Failure *failure = failed ? &trial->failures.items[next++] : NULL;
        const Expression *expression = &policy->validations.items[i].message_expression;
        if (!expression->program)
            continue;
        Value result = activation_run_bare(&scope, expression);
        if (!failure || failure->is_error)
            continue;
        Str message = result.kind == VALUE_STRING ? utf8_trim(value_str(result)) : STR("");
        trace(trial, POLICY_EVENT_MESSAGE, i, result, is_usable_message(message));
        if (is_usable_message(message))
            failure->message = message;
    }
    if (scope.spent)
        fail_on_message_budget(trial);
}

static void run_annotations(Trial *trial) {
    const Policy *policy = trial->application->policy;
    if (policy->audit_annotations.len == 0)
        return;
    Activation scope;
    activation_init(&scope, &trial->run->context, policy, &trial->subject, ROLE_AUDIT_VALUE);
    for (size_t i = 0; i < policy->audit_annotations.len && !scope.spent; i++) {
        const NamedExpression *annotation = &policy->audit_annotations.items[i];
        Value result = activation_run(&scope, &annotation->expression);
        Str value = str_slice(utf8_trim(value_str(result)), 0, MAX_ANNOTATION_BYTES);
        if (cel_is_error(result) && trial->annotation_error.len == 0)
            trial->annotation_error = cel_error_text(result);
        bool fits =
            cel_is_error(result) || result.kind == VALUE_STRING || result.kind == VALUE_NULL;
        trace(trial, POLICY_EVENT_AUDIT_ANNOTATION, i, result, fits);
        if (!fits && trial->wrong_annotation.len == 0)
            trial->wrong_annotation =
                str_format(trial->run->context.arena,
                           "valueExpression '%.*s' resulted in unsupported return type: %s. Return "
                           "type must be either string or null.",
                           STR_ARG(annotation->expression.text), cel_type_of(result)->name);
        else if (value.len > 0)
            (void)VEC_PUSH(trial->run->context.arena, &trial->annotations,
                           (Annotation){annotation->name, value});
    }
    if (scope.spent)
        fail_whole(trial, STR(ACTIVATION_OVER_BUDGET_TEXT));
}

// False if a condition rules the policy out.
static bool run_trial(Trial *trial) {
    EvalContext *context = &trial->run->context;
    const Policy *policy = trial->application->policy;
    ConditionsResult conditions =
        matched_binding_conditions(context, trial->application, &trial->subject);
    if (conditions.error.len > 0)
        fail_whole(trial, conditions.error);
    if (!conditions.hold)
        return conditions.error.len > 0;
    Activation scope;
    activation_init(&scope, context, policy, &trial->subject, ROLE_VALIDATION);
    run_expressions(trial, &scope);
    if (scope.spent) {
        fail_whole(trial, STR(ACTIVATION_OVER_BUDGET_TEXT));
        return true;
    }
    run_message_expressions(trial, scope.budget - scope.cost);
    run_annotations(trial);
    return true;
}

// ---- Acting ----

static void deny(EvalRun *run, const MatchedBinding *application, int code, Str reason,
                 Str message) {
    if (!run->verdict->allowed)
        return;
    Arena *arena = run->context.arena;
    Buf cause = buf_in(arena);
    buf_printf(&cause, "ValidatingAdmissionPolicy '%.*s' ", STR_ARG(application->policy->name));
    if (application->binding)
        buf_printf(&cause, "with binding '%.*s' ", STR_ARG(application->binding->name));
    buf_add(&cause, STR("denied request: "));
    buf_add(&cause, message);
    Str causes[] = {buf_str(&cause)};

    Gvr resource = run->context.matcher.request->request_resource;
    Str name = utf8_quoted(arena, run_object_name(run));
    Str lead = str_format(arena, "%.*s%s%.*s %.*s is forbidden: ", STR_ARG(resource.resource),
                          resource.group.len ? "." : "", STR_ARG(resource.group), STR_ARG(name));
    run_deny(run, code, reason, str_concat(arena, lead, causes[0]), run_details(run, causes, 1));
}

// Such an error heeds the failurePolicy, but not the binding's actions.
static void act_on_hard_error(EvalRun *run, const MatchedBinding *application, size_t outcome,
                              Str error) {
    bool denies = application->policy->fails_closed;
    run_record(run, outcome, denies ? POLICY_EFFECT_DENIED : POLICY_EFFECT_PASSED, error);
    if (denies)
        deny(run, application, 422, STR("Invalid"), error);
}

static void audit_failure(EvalRun *run, const PolicyBinding *binding, const Failure *failure) {
    Arena *arena = run->context.arena;
    if (value_exists(map_find(&run->audit_annotations, value_cstr(AUDIT_FAILURE_KEY))))
        return;
    const Member members[] = {
        FIELD("message", value_string(failure->message)),
        FIELD("policy", value_string(binding->policy_name)),
        FIELD("binding", value_string(binding->name)),
        FIELD("expressionIndex", value_int((int64_t)failure->index)),
        FIELD("validationActions", value_path(binding->document.value, "spec.validationActions")),
    };
    // Go escapes the text, and keeps the fields in this order.
    Buf text = buf_in(arena);
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        buf_printf(&text, "%s\"%.*s\":", i ? "," : "[{", STR_ARG(value_str(members[i].key)));
        json_write(&text, members[i].value, JSON_GO);
    }
    buf_add(&text, STR("}]"));
    map_set(&run->audit_annotations, AUDIT_FAILURE_KEY, value_string(buf_str(&text)));
}

static void act_on_failure(const Trial *trial, size_t outcome, const Failure *failure) {
    EvalRun *run = trial->run;
    const Policy *policy = trial->application->policy;
    const PolicyBinding *binding = trial->application->binding;
    Str error = failure->is_error ? failure->message : STR("");
    if (failure->is_error && !policy->fails_closed) {
        run_record(run, outcome, POLICY_EFFECT_PASSED, error);
        return;
    }
    run_record(run, outcome,
               binding->actions & ACTION_DENY ? POLICY_EFFECT_DENIED : POLICY_EFFECT_WARNED, error);
    if (binding->actions & ACTION_DENY) {
        const PolicyValidation *own =
            failure->is_error ? NULL : &policy->validations.items[failure->index];
        deny(run, trial->application, own ? own->code : 422, own ? own->reason : STR("Invalid"),
             failure->message);
    }
    if (binding->actions & ACTION_WARN) {
        Str lead = str_format(
            run->context.arena,
            "Validation failed for ValidatingAdmissionPolicy '%.*s' with binding '%.*s': ",
            STR_ARG(policy->name), STR_ARG(binding->name));
        run_warn(run, str_concat(run->context.arena, lead, failure->message));
    }
    if (binding->actions & ACTION_AUDIT)
        audit_failure(run, binding, failure);
}

// ---- Audit annotations ----

// The different values that each key has been given, by any binding and param.
typedef struct {
    MapBuilder seen;   // each key and value, joined
    MapBuilder places; // from a key to its place in `values`
    VEC(Buf) values;
} Collected;

static void collect_annotation(Collected *collected, const Policy *policy, Annotation annotation) {
    Arena *arena = collected->seen.arena;
    Str key = str_format(arena, "%.*s/%.*s", STR_ARG(policy->name), STR_ARG(annotation.key));
    Value pair =
        value_string(str_concat(arena, str_concat(arena, key, STR("=")), annotation.value));
    if (value_exists(map_find(&collected->seen, pair)))
        return;
    map_put(&collected->seen, pair, value_null());
    Value place = map_find(&collected->places, value_string(key));
    if (!value_exists(place)) {
        place = value_int((int64_t)collected->values.len);
        if (!VEC_PUSH(arena, &collected->values, buf_in(arena)))
            return;
        map_put(&collected->places, value_string(key), place);
    }
    Buf *joined = &collected->values.items[place.integer];
    buf_add_cstr(joined, joined->len ? ", " : "");
    buf_add(joined, annotation.value);
}

static void publish_annotations(EvalRun *run, const Collected *collected) {
    for (size_t i = 0; i < collected->places.len; i++) {
        Member member = collected->places.members[i];
        map_put(&run->audit_annotations, member.key,
                value_string(buf_str(&collected->values.items[member.value.integer])));
    }
}

// ---- The phase ----

static void run_application(EvalRun *run, const MatchedBinding *application, Collected *collected) {
    if (application->error.len > 0) {
        act_on_hard_error(run, application, run_add_outcome(run, application), application->error);
        return;
    }
    size_t outcome = SIZE_MAX;
    for (size_t i = 0; i < value_item_count(application->params); i++) {
        Trial trial = {run, application, matched_binding_inputs(&run->context, application, i)};
        if (!run_trial(&trial))
            continue;
        if (context_is_halted(&run->context))
            return;
        if (outcome == SIZE_MAX)
            outcome = run_add_outcome(run, application);
        for (size_t j = 0; j < trial.failures.len; j++)
            act_on_failure(&trial, outcome, &trial.failures.items[j]);
        for (size_t j = 0; j < trial.annotations.len; j++)
            collect_annotation(collected, application->policy, trial.annotations.items[j]);
        if (trial.annotation_error.len > 0)
            act_on_hard_error(run, application, outcome, trial.annotation_error);
        // Not even Ignore passes over this.
        if (trial.wrong_annotation.len > 0) {
            run_record(run, outcome, POLICY_EFFECT_DENIED, trial.wrong_annotation);
            deny(run, application, 422, STR("Invalid"), trial.wrong_annotation);
        }
    }
}

void run_validations(EvalRun *run) {
    EvalContext *context = &run->context;
    MatchedBindingVec applications = {0};
    select_bindings(context, run->set, false, &applications);
    Collected collected = {{.arena = context->arena}, {.arena = context->arena}};
    for (size_t i = 0; i < applications.len && !context_is_halted(context); i++)
        run_application(run, &applications.items[i], &collected);
    publish_annotations(run, &collected);
}
