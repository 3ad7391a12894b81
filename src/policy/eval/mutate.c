// The mutating phase: a pass over every policy, then a second for those that ask for one.
#include "policy/eval/run.h"

#include "base/utf8.h"
#include "data/diff.h"
#include "data/patch.h"
#include "policy/dialect/native/patch_value.h"

// How many changed paths a warning lists.
#define MAX_WARNED_PATHS 5

// What an application did in the first pass.
typedef struct {
    const PolicyBinding *binding;
    size_t outcome; // SIZE_MAX if it has none
    bool *ran;      // for each param
} Record;

typedef struct {
    EvalRun *run;
    bool is_second;
    bool changed;
    VEC(Record) records;
    // The errors that deny, and the reason for the first of them.
    StrVec causes;
    Str reason;
} Pass;

static bool is_over(const Pass *pass) {
    return context_is_halted(&pass->run->context) || !pass->run->verdict->allowed;
}

static void record(Pass *pass, const MatchedBinding *application, Record *own, PolicyEffect effect,
                   Str error) {
    if (own->outcome == SIZE_MAX)
        own->outcome = run_add_outcome(pass->run, application);
    run_record(pass->run, own->outcome, effect, error);
}

static void add_error(Pass *pass, const MatchedBinding *application, Record *own, Str reason,
                      Str error) {
    Arena *arena = pass->run->context.arena;
    const Policy *policy = application->policy;
    record(pass, application, own,
           policy->fails_closed ? POLICY_EFFECT_DENIED : POLICY_EFFECT_PASSED, error);
    if (!policy->fails_closed)
        return;
    Str lead = application->binding
                   ? str_format(arena, "policy '%.*s' with binding '%.*s' denied request: ",
                                STR_ARG(policy->name), STR_ARG(application->binding->name))
                   : str_format(arena, "policy \"%.*s\" denied request: ", STR_ARG(policy->name));
    if (pass->causes.len == 0)
        pass->reason = reason;
    (void)VEC_PUSH(arena, &pass->causes, str_concat(arena, lead, error));
}

// ---- One mutation ----

// These give an empty string, or an error that the failurePolicy decides on. For a graver one they
// also deny the request.

static Str deny_as_internal(EvalRun *run, Str error) {
    Arena *arena = run->context.arena;
    Value cause = MAP_OF(arena, FIELD("message", value_string(error)));
    run_deny(run, 500, STR("InternalError"),
             str_concat(arena, STR("Internal error occurred: "), error),
             MAP_OF(arena, FIELD("causes", LIST_OF(arena, cause))));
    return error;
}

static Fact find_schema(EvalRun *run, Gvk kind, const Schema **out) {
    const ClusterView *view = run->context.matcher.view;
    Fact fact = view->schema(view->self, run->context.arena, kind, out);
    if (fact.state != FACT_KNOWN)
        *out = schema_builtin(kind);
    return fact;
}

// Past this point the API server could no longer tell what the object is.
static Str check_identity(Arena *arena, Value before, Value *after) {
    if (after->kind != VALUE_MAP)
        return str_format(arena, "the patch turns the object into %s", value_kind_name(*after));
    KindInfo info;
    const Str keys[] = {STR("apiVersion"), STR("kind")};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        Value old = value_get(before, keys[i]), now = value_get(*after, keys[i]);
        if (value_equal(old, now))
            continue;
        // A built-in kind is decoded into its own type, which fills these in again.
        if (value_is_set(now) || !kinds_builtin(gvk_of(before), &info))
            return str_format(arena, "the patch changes the object's %.*s", STR_ARG(keys[i]));
        *after = value_with(arena, *after, keys[i], old);
    }
    return STR("");
}

static Value without_nil_lists(const EvalRun *run, Value object, bool prune) {
    return run->has_merged ? schema_end_nil_lists(run->context.arena, object, prune) : object;
}

static Str apply_json_patch(EvalRun *run, Value result, EvalInputs *subject) {
    Arena *arena = run->context.arena;
    Value patch = patch_operations(arena, result, policy_set_options(run->set)->release);
    if (cel_is_error(patch))
        return cel_error_text(patch);
    if (value_item_count(patch) == 0)
        return STR("");
    Diag diag = {0};
    Value patched;
    PatchResult outcome =
        patch_apply(arena, without_nil_lists(run, subject->object, false), patch, &patched, &diag);
    if (outcome != PATCH_APPLIED)
        return outcome == PATCH_TEST_FAILED ? STR("")
                                            : str_format(arena, "JSON Patch: %s", diag.message);
    Str error = check_identity(arena, subject->object, &patched);
    if (error.len > 0)
        return deny_as_internal(run, error);
    // A patch needs no schema. Without one, the API server still decodes and defaults the reply.
    const Schema *schema;
    find_schema(run, subject->kind, &schema);
    run->patched = patched;
    if (schema && !schema_decode(arena, schema, subject->object, patched, true, &patched, &diag))
        return deny_as_internal(run, str_copy(arena, str_from(diag.message)));
    subject->object = patched;
    return STR("");
}

static Str deny_without_schema(EvalRun *run, Gvk kind, Fact fact) {
    Str error = str_format(run->context.arena,
                           "Resource kind %.*s/%.*s, Kind=%.*s not found. There can be a delay "
                           "between when CustomResourceDefinitions are created and when they are "
                           "available.",
                           STR_ARG(kind.group), STR_ARG(kind.version), STR_ARG(kind.kind));
    if (fact.state == FACT_FAILED)
        context_halt(&run->context, HALT_FAILED, fact.error);
    run_deny(run, 503, STR("ServiceUnavailable"), error, NO_VALUE);
    return error;
}

static Str apply_configuration(EvalRun *run, Value result, EvalInputs *subject) {
    Arena *arena = run->context.arena;
    Gvk kind = subject->kind;
    Value patch = patch_configuration(arena, result, policy_set_options(run->set)->release);
    if (cel_is_error(patch))
        return cel_error_text(patch);
    const Schema *schema;
    Fact fact = find_schema(run, kind, &schema);
    if (!schema)
        return deny_without_schema(run, kind, fact);
    Diag diag = {0};
    Value merged;
    if (!schema_merge(arena, schema, subject->object, patch, &merged, &diag))
        return str_format(arena, "error applying patch: %s", diag.message);
    run->patched = merged;
    if (!schema_decode(arena, schema, subject->object, merged, false, &merged, &diag))
        return str_copy(arena, str_from(diag.message));
    subject->object = merged;
    run->has_merged = run->has_merged || !schema_builtin(kind);
    return STR("");
}

static Str apply_mutation(EvalRun *run, const Policy *policy, const PolicyMutation *mutation,
                          EvalInputs *subject) {
    Activation scope;
    activation_init(&scope, &run->context, policy, subject,
                    mutation->is_json_patch ? ROLE_JSON_PATCH : ROLE_APPLY_CONFIGURATION);
    Value result = activation_run(&scope, &mutation->expression);
    if (cel_is_error(result))
        return cel_error_text(result);
    return mutation->is_json_patch ? apply_json_patch(run, result, subject)
                                   : apply_configuration(run, result, subject);
}

// ---- One policy ----

static void warn_of_change(EvalRun *run, const Policy *policy, Value before, Value after) {
    Value patch = diff_patch(run->context.arena, before, after);
    size_t count = value_item_count(patch);
    Buf text = buf_in(run->context.arena);
    buf_printf(&text, "MutatingAdmissionPolicy '%.*s' %s ", STR_ARG(policy->name),
               run->options->warn_only ? "would have changed" : "changed");
    for (size_t i = 0; i < size_min(count, MAX_WARNED_PATHS); i++) {
        buf_add_cstr(&text, i ? ", " : "");
        utf8_add_printable(&text, value_text(patch.items[i], "path"));
    }
    if (count > MAX_WARNED_PATHS)
        buf_printf(&text, " and %zu more", count - MAX_WARNED_PATHS);
    run_warn(run, buf_str(&text));
}

// `subject` is what the mutation saw, and `object` what it left.
static void trace_mutation(EvalRun *run, const MatchedBinding *application, size_t index, Str error,
                           const EvalInputs *subject, Value object) {
    object = without_nil_lists(run, object, true);
    Value before = without_nil_lists(run, subject->object, true);
    bool changed = !value_equal(before, object);
    NOTIFY(&run->context, POLICY_EVENT_MUTATION,
           error.len > 0 ? POLICY_OUTCOME_ERROR
           : changed     ? POLICY_OUTCOME_MUTATED
                         : POLICY_OUTCOME_PASS,
           application->policy, application->binding, index, error, .subject = subject,
           .before = before,
           .patched =
               changed ? schema_end_nil_lists(run->context.arena, run->patched, true) : NO_VALUE,
           .changed = changed ? object : NO_VALUE);
}

// A mutation that fails is passed over, and those after it still run.
static void apply_mutations(Pass *pass, const MatchedBinding *application, Record *own,
                            EvalInputs *subject) {
    EvalRun *run = pass->run;
    const Policy *policy = application->policy;
    Value before = subject->object;
    record(pass, application, own, POLICY_EFFECT_PASSED, STR(""));
    for (size_t i = 0; i < policy->mutations.len && value_is_set(before) && !is_over(pass); i++) {
        EvalInputs seen = *subject;
        Str error = apply_mutation(run, policy, &policy->mutations.items[i], subject);
        if (run->context.observer)
            trace_mutation(run, application, i, error, &seen, subject->object);
        if (!run->verdict->allowed)
            record(pass, application, own, POLICY_EFFECT_DENIED, error);
        else if (error.len > 0)
            add_error(pass, application, own, STR("Invalid"), error);
    }
    before = without_nil_lists(run, before, true);
    Value after = without_nil_lists(run, subject->object, true);
    if (is_over(pass) || value_equal(before, after))
        return;
    pass->changed = true;
    record(pass, application, own, POLICY_EFFECT_MUTATED, STR(""));
    if (run->options->warn_only || run->options->warn_mutations)
        warn_of_change(run, policy, before, after);
    Matcher *matcher = &run->context.matcher;
    matcher->object = object_with_api_version(matcher->arena, subject->object, subject->kind,
                                              matcher->request->kind);
}

// In the second pass the conditions of every policy run again, and their errors count.
static void run_application(Pass *pass, const MatchedBinding *application, Record *own) {
    EvalContext *context = &pass->run->context;
    const Policy *policy = application->policy;
    for (size_t i = 0; i < value_item_count(application->params) && !is_over(pass); i++) {
        bool is_due = !pass->is_second || (policy->reinvoked && own->ran && own->ran[i]);
        if (!is_due && !policy->fails_closed)
            continue;
        EvalInputs subject = matched_binding_inputs(context, application, i);
        ConditionsResult conditions = matched_binding_conditions(context, application, &subject);
        if (conditions.error.len > 0)
            add_error(pass, application, own, STR("Invalid"), conditions.error);
        if (!conditions.hold || !is_due)
            continue;
        own->ran[i] = true;
        apply_mutations(pass, application, own, &subject);
    }
}

// ---- The passes ----

// Both passes go through the set's bindings in order, so *next only moves forward.
static Record find_record(const Pass *pass, const PolicyBinding *binding, size_t *next) {
    while (*next < pass->records.len && pass->records.items[*next].binding < binding)
        (*next)++;
    if (*next < pass->records.len && pass->records.items[*next].binding == binding)
        return pass->records.items[*next];
    return (Record){binding, SIZE_MAX};
}

static void run_first_time(Pass *pass, const MatchedBinding *application) {
    Arena *arena = pass->run->context.arena;
    Record own = {application->binding, SIZE_MAX,
                  ARENA_NEW(arena, bool, value_item_count(application->params))};
    if (!own.ran)
        return;
    run_application(pass, application, &own);
    (void)VEC_PUSH(arena, &pass->records, own);
}

static void run_pass(Pass *pass) {
    EvalRun *run = pass->run;
    MatchedBindingVec applications = {0};
    select_bindings(&run->context, run->set, true, &applications);
    for (size_t i = 0; i < applications.len; i++) {
        const MatchedBinding *application = &applications.items[i];
        // One that is ignored was recorded in the first pass.
        if (application->error.len > 0 && (!pass->is_second || application->policy->fails_closed))
            add_error(pass, application, &(Record){.outcome = SIZE_MAX}, STR("Forbidden"),
                      application->error);
    }
    for (size_t i = 0, next = 0; i < applications.len && !is_over(pass); i++) {
        const MatchedBinding *application = &applications.items[i];
        if (application->error.len > 0)
            continue;
        if (pass->is_second) {
            Record own = find_record(pass, application->binding, &next);
            run_application(pass, application, &own);
        } else {
            run_first_time(pass, application);
        }
    }
    if (pass->causes.len > 0)
        run_deny(run, 403, pass->reason, pass->causes.items[0],
                 run_details(run, pass->causes.items, pass->causes.len));
}

void run_mutations(EvalRun *run) {
    if (run->context.matcher.request->operation == OPERATION_DELETE)
        return;
    Pass pass = {run};
    run_pass(&pass);
    // If nothing changed, the API server's second pass can only repeat the first.
    pass.is_second = pass.changed && !is_over(&pass) && !run->options->single_pass;
    if (pass.is_second) {
        NOTIFY(&run->context, POLICY_EVENT_SECOND_PASS);
        run_pass(&pass);
    }
    Matcher *matcher = &run->context.matcher;
    matcher->object = without_nil_lists(run, matcher->object, true);
}
