#include "policy/trace/tracer.h"

#include "data/build.h"
#include "data/diff.h"
#include "k8s/object.h"
#include "policy/dialect/dialect.h"
#include "policy/trace/breakdown.h"
#include "policy/trace/format.h"

#define TRACE_MEMORY_LIMIT (1024 * MIB)

// An entry of the trace: one policy, with the binding and the param if matching got that far.
typedef struct {
    const PolicyBinding *binding;
    bool matched, has_run, is_second;
    Str reason;
    Value params;
    ListBuilder steps;
} TraceEntry;

typedef struct {
    VEC(TraceEntry) entries;
    Str reason;                   // why the policy's matchConstraints matched the request
    const PolicyBinding *running; // that of the latest event of running
} PolicyTrace;

struct Tracer {
    Arena *arena;
    const PolicySet *set;
    const ClusterView *view;
    const TracerOptions *options;
    AdmitOptions admit_options; // as the caller had them
    PolicyObserver observer;
    MapBuilder indexes;  // from the address of a policy to its index in the set
    PolicyTrace *traces; // by that index
    bool is_second;
};

static bool is_wanted(const Tracer *tracer, const Policy *policy) {
    const StrVec *names = &tracer->options->policies;
    return names->len == 0 || str_vec_has(names, policy->name);
}

// ---- Steps ----

// What the trace calls each type of step, and each of its outcomes.
static const struct {
    const char *name;
    const char *outcomes[POLICY_OUTCOME_MUTATED + 1];
} step_names[] = {
    [POLICY_EVENT_CONDITIONS] = {"matchCondition", {"true", "false", "error"}},
    [POLICY_EVENT_VALIDATION] = {"validation", {"true", "false", "error"}},
    [POLICY_EVENT_MESSAGE] = {"messageExpression", {NULL, "unusable", "error"}},
    [POLICY_EVENT_AUDIT_ANNOTATION] = {"auditAnnotation", {NULL, "unusable", "error"}},
    [POLICY_EVENT_MUTATION] = {"mutation", {"unchanged", NULL, "error", "changed"}},
    [POLICY_EVENT_GENERATION] = {"generate", {"done", NULL, "error"}},
};

typedef struct {
    ExpressionRole role;
    const Expression *expression;
    Str name;
} TracedExpression;

static TracedExpression expression_of(const PolicyEvent *event) {
    const Policy *policy = event->policy;
    size_t at = event->index;
    switch (event->type) {
    case POLICY_EVENT_CONDITIONS:
        return (TracedExpression){ROLE_CONDITION, &policy->conditions.items[at].expression,
                                  policy->conditions.items[at].name};
    case POLICY_EVENT_VALIDATION:
        return (TracedExpression){ROLE_VALIDATION, &policy->validations.items[at].expression};
    case POLICY_EVENT_MESSAGE:
        return (TracedExpression){ROLE_MESSAGE, &policy->validations.items[at].message_expression};
    case POLICY_EVENT_AUDIT_ANNOTATION:
        return (TracedExpression){ROLE_AUDIT_VALUE, &policy->audit_annotations.items[at].expression,
                                  policy->audit_annotations.items[at].name};
    case POLICY_EVENT_GENERATION:
        return (TracedExpression){ROLE_GENERATION, &policy->generations.items[at]};
    default:
        return (TracedExpression){policy_mutation_role(&policy->mutations.items[at]),
                                  &policy->mutations.items[at].expression};
    }
}

static Value changed_paths(Arena *arena, const PolicyEvent *event) {
    if (event->outcome != POLICY_OUTCOME_MUTATED)
        return NO_VALUE;
    Value patch = diff_patch(arena, event->before, event->patched);
    ListBuilder paths = {.arena = arena};
    for (size_t i = 0; i < value_item_count(patch); i++)
        list_add(&paths, value_field(patch.items[i], "path"));
    return list_finish(&paths);
}

// The error of a step that arose outside its expression, such as a patch that does not apply or a
// spent budget.
static Value outer_error(const PolicyEvent *event, Value explanation, bool is_secret) {
    Str shown = value_text(explanation, "value");
    if (event->error.len == 0 || (value_exists(explanation) && shown.len == 0))
        return NO_VALUE;
    return is_secret ? value_cstr(REDACTED_IN_TRACE) : value_string(event->error);
}

static void add_step(const Tracer *tracer, TraceEntry *entry, const PolicyEvent *event) {
    Arena *arena = tracer->arena;
    TracedExpression step = expression_of(event);
    bool is_idle = event->type == POLICY_EVENT_MUTATION && event->outcome == POLICY_OUTCOME_PASS;
    bool is_explained = event->outcome == POLICY_OUTCOME_FAIL ||
                        event->outcome == POLICY_OUTCOME_ERROR || (is_idle && !tracer->is_second) ||
                        tracer->options->policies.len > 0;
    // A document of a template has a place, but no program.
    const CelProgram *program = step.expression->program;
    Span span = program ? expression_locate(step.expression, cel_program_tree(program)->text)
                        : step.expression->span;
    // The index of a generation counts placeholders too, so it would mean nothing to the user.
    bool is_numbered = event->type != POLICY_EVENT_GENERATION;
    bool is_secret = false;
    Value explanation = is_explained && program ? breakdown_expression(arena, event, step.role,
                                                                       step.expression, &is_secret)
                                                : NO_VALUE;
    list_add(&entry->steps,
             MAP_OF(arena, FIELD("step", value_cstr(step_names[event->type].name)),
                    FIELD("index", is_numbered ? value_int((int64_t)event->index) : NO_VALUE),
                    FIELD("name", value_string_or_absent(step.name)),
                    FIELD("source", trace_format_location(arena, span)),
                    FIELD("result", value_cstr(step_names[event->type].outcomes[event->outcome])),
                    FIELD("changed", changed_paths(arena, event)),
                    FIELD("error", outer_error(event, explanation, is_secret)),
                    FIELD("explanation", explanation)));
}

// ---- Events ----

static void add_entry(const Tracer *tracer, PolicyTrace *trace, const PolicyBinding *binding,
                      bool matched, Str reason) {
    (void)VEC_PUSH(tracer->arena, &trace->entries,
                   (TraceEntry){binding, matched, .is_second = tracer->is_second, .reason = reason,
                                .steps = {.arena = tracer->arena}});
}

static void note_match(const Tracer *tracer, PolicyTrace *trace, const PolicyEvent *event) {
    static const char *const leads[] = {
        [POLICY_EVENT_POLICY_MATCH] = "",
        [POLICY_EVENT_SELECTORS_MATCH] = "by --namespace-selector or --object-selector, ",
        [POLICY_EVENT_BINDING_MATCH] = "by the binding's matchResources, ",
    };
    Str reason = match_explain(event->matcher, event->criteria, event->match);
    // Only a native binding has matchResources.
    bool is_plain =
        event->match->outcome == MATCH_NOT_FILTER ||
        (event->type == POLICY_EVENT_BINDING_MATCH && !event->policy->type->dialect->is_in_tree);
    if (event->outcome == POLICY_OUTCOME_FAIL && is_plain)
        add_entry(tracer, trace, event->binding, false, reason);
    else if (event->outcome == POLICY_OUTCOME_FAIL)
        add_entry(tracer, trace, event->binding, false,
                  str_concat(tracer->arena, str_from(leads[event->type]), reason));
    else if (event->type == POLICY_EVENT_POLICY_MATCH)
        trace->reason = reason;
    else if (event->type == POLICY_EVENT_BINDING_MATCH)
        add_entry(tracer, trace, event->binding, true, trace->reason);
}

// Finds or adds the binding's latest entry in this pass. With `is_fresh`, it must be an entry under
// which nothing has run yet. NULL if the arena is full.
static TraceEntry *find_entry(const Tracer *tracer, PolicyTrace *trace,
                              const PolicyBinding *binding, bool is_fresh) {
    size_t count = trace->entries.len;
    for (size_t i = count; i > 0; i--) {
        TraceEntry *entry = &trace->entries.items[i - 1];
        if (entry->binding != binding || entry->is_second != tracer->is_second)
            continue;
        if (!is_fresh || !entry->has_run)
            return entry;
        break;
    }
    add_entry(tracer, trace, binding, true, trace->reason);
    return trace->entries.len > count ? &trace->entries.items[count] : NULL;
}

static Value name_of_params(Arena *arena, Value params) {
    Str namespace_name = object_namespace(params), name = object_name(params);
    if (name.len == 0)
        return NO_VALUE;
    return value_string(str_format(arena, "%.*s%s%.*s", STR_ARG(namespace_name),
                                   namespace_name.len ? "/" : "", STR_ARG(name)));
}

static void note_conditions(const Tracer *tracer, TraceEntry *entry, const PolicyEvent *event) {
    // A binding that is its own params has been named already.
    if (!value_exists(event->binding->params))
        entry->params = name_of_params(tracer->arena, event->inputs->params);
    if (event->outcome != POLICY_OUTCOME_PASS) {
        entry->matched = event->outcome == POLICY_OUTCOME_ERROR;
        if (!entry->matched)
            entry->reason = STR("a matchCondition is false");
        add_step(tracer, entry, event);
        return;
    }
    bool is_detailed = tracer->options->policies.len > 0 && !tracer->is_second;
    PolicyEvent one = *event;
    for (one.index = 0; is_detailed && one.index < event->policy->conditions.len; one.index++)
        add_step(tracer, entry, &one);
}

static void note_exception(const Tracer *tracer, TraceEntry *entry, const PolicyEvent *event) {
    static const char *const results[] = {[POLICY_OUTCOME_PASS] = "applied",
                                          [POLICY_OUTCOME_FAIL] = "not applied",
                                          [POLICY_OUTCOME_ERROR] = "error"};
    Arena *arena = tracer->arena;
    const Policy *own = &event->binding->exceptions.items[event->index]->own;
    bool is_error = event->outcome == POLICY_OUTCOME_ERROR;
    // An error may quote the object, or what the exception has looked up.
    bool is_secret = gvk_is_secret(event->matcher->request->kind) || own->lookups.len > 0;
    Value text = is_error && is_secret ? value_cstr(REDACTED_IN_TRACE)
                                       : value_string_or_absent(event->error);
    Span name = node_path(own->document, "metadata.name").span;
    list_add(&entry->steps, MAP_OF(arena, FIELD("step", value_cstr("exception")),
                                   FIELD("name", value_string(own->name)),
                                   FIELD("source", trace_format_location(arena, name)),
                                   FIELD("result", value_cstr(results[event->outcome])),
                                   FIELD(is_error ? "error" : "reason", text)));
}

static void note_image(const Tracer *tracer, PolicyTrace *trace, const PolicyEvent *event) {
    static const char *const results[] = {[POLICY_OUTCOME_PASS] = "verified",
                                          [POLICY_OUTCOME_FAIL] = "not verified",
                                          [POLICY_OUTCOME_ERROR] = "could not tell",
                                          [POLICY_OUTCOME_MUTATED] = "pinned"};
    TraceEntry *entry = find_entry(tracer, trace, trace->running, false);
    if (!entry)
        return;
    bool is_secret = redact_may_see_secrets(event->policy, event->matcher->request->kind);
    Value hidden = value_cstr(REDACTED_IN_TRACE);
    Span span = node_path(event->policy->document, "metadata.name").span;
    list_add(&entry->steps,
             MAP_OF(tracer->arena, FIELD("step", value_cstr("image")),
                    FIELD("name", is_secret ? hidden : value_string(event->image)),
                    FIELD("source", trace_format_location(tracer->arena, span)),
                    FIELD("result", value_cstr(results[event->outcome])),
                    FIELD("reason", is_secret ? hidden : value_string(event->error))));
}

static void note_run(const Tracer *tracer, PolicyTrace *trace, const PolicyEvent *event) {
    TraceEntry *entry =
        find_entry(tracer, trace, event->binding, event->type == POLICY_EVENT_CONDITIONS);
    if (!entry)
        return;
    trace->running = event->binding;
    entry->has_run |= event->type != POLICY_EVENT_EXCEPTION;
    if (event->type == POLICY_EVENT_EXCEPTION) {
        note_exception(tracer, entry, event);
    } else if (event->type == POLICY_EVENT_NO_PARAMS) {
        entry->matched = false;
        entry->reason = STR("the binding's paramRef finds nothing, and its "
                            "parameterNotFoundAction is Allow");
    } else if (event->type == POLICY_EVENT_EXCEPTED || event->type == POLICY_EVENT_SKIPPED) {
        entry->matched = false;
        entry->reason = event->error;
    } else if (event->type == POLICY_EVENT_MISCONFIGURED) {
        list_add(&entry->steps, MAP_OF(tracer->arena, FIELD("step", value_cstr("configuration")),
                                       FIELD("result", value_cstr("error")),
                                       FIELD("error", value_string(event->error))));
    } else if (event->type == POLICY_EVENT_CONDITIONS) {
        note_conditions(tracer, entry, event);
    } else if (event->type == POLICY_EVENT_VALIDATION || event->type == POLICY_EVENT_MUTATION ||
               event->type == POLICY_EVENT_GENERATION || event->outcome != POLICY_OUTCOME_PASS) {
        add_step(tracer, entry, event);
    }
}

static void observe(void *self, const PolicyEvent *event) {
    Tracer *tracer = self;
    const PolicyObserver *next = tracer->admit_options.observer;
    if (next)
        next->observe(next->self, event);
    tracer->is_second |= event->type == POLICY_EVENT_SECOND_PASS;
    if (!event->policy)
        return;
    tracer->is_second &= event->policy->kind == POLICY_MUTATING;
    Value index = map_find(&tracer->indexes, value_address(event->policy));
    if (!value_exists(index))
        return;
    PolicyEvent copy = *event;
    copy.matcher = &(Matcher){.arena = tracer->arena,
                              .view = tracer->view,
                              .request = event->matcher->request,
                              .object = event->matcher->object};
    if (event->match)
        note_match(tracer, &tracer->traces[index.integer], &copy);
    else if (event->type == POLICY_EVENT_IMAGE)
        note_image(tracer, &tracer->traces[index.integer], &copy);
    else if (event->type != POLICY_EVENT_DIALECT_MUTATION) // its steps have events of their own
        note_run(tracer, &tracer->traces[index.integer], &copy);
}

// ---- The finished trace ----

// Why the engine sent no event about a policy.
static Str why_unvisited(const Tracer *tracer, Matcher *matcher, const Policy *policy) {
    const AdmitOptions *options = &tracer->admit_options;
    const StrVec *excluded = &policy_set_options(tracer->set)->excluded_namespaces;
    Gvr asked = matcher->request->request_resource;
    if (policy->binding_count == 0)
        return STR("it has no binding");
    if (admit_is_exempt(asked.group, asked.resource))
        return STR("no policy ever sees this resource");
    Match match = match_request(matcher, &policy->match);
    if (match.outcome == MATCH_NO_RULE)
        return match_explain(matcher, &policy->match, &match);
    if (policy->skips_admission && (policy->kind == POLICY_MUTATING || !options->audits_background))
        return STR("it does not act at admission");
    if (!options->evaluate_excluded && str_vec_has(excluded, matcher->request->namespace_name))
        return STR("the namespace is excluded");
    if (!(options->phase & admit_phase(policy_kind_phase(policy->kind))) ||
        (policy->kind >= POLICY_ADMISSION_KIND_COUNT && !options->previews_background))
        return STR("its phase was not run");
    if (policy->kind == POLICY_MUTATING && matcher->request->operation == OPERATION_DELETE)
        return STR("mutating policies do not run on a DELETE");
    return STR("the request was denied before its turn");
}

// Adds the reason for a document that the engine sent no event about, whose parts are the policies
// from `first` up to `end`. The reason is that of the part that has a rule for the resource.
static void note_unvisited(const Tracer *tracer, Matcher *matcher, size_t first, size_t end) {
    size_t chosen = first;
    for (size_t i = end; i > first; i--) {
        if (tracer->traces[i - 1].entries.len > 0)
            return;
        if (match_request(matcher, &policy_set_at(tracer->set, i - 1)->match).outcome !=
            MATCH_NO_RULE)
            chosen = i - 1;
    }
    const Policy *policy = policy_set_at(tracer->set, chosen);
    add_entry(tracer, &tracer->traces[chosen], NULL, false, why_unvisited(tracer, matcher, policy));
}

// The second pass matches every policy again, and only those that then do something are listed.
static bool is_listed(const TraceEntry *entry) {
    return !entry->is_second || (entry->matched && entry->steps.len > 0);
}

static Value entry_value(Arena *arena, const Policy *policy, const TraceEntry *entry) {
    static const char *const types[POLICY_KIND_COUNT] = {[POLICY_VALIDATING] = "validating",
                                                         [POLICY_MUTATING] = "mutating",
                                                         [POLICY_GENERATING] = "generating",
                                                         [POLICY_DELETING] = "deleting"};
    const PolicyDialect *dialect = policy->type->dialect;
    Str reason = entry->reason.len ? entry->reason : STR("it could not be matched");
    if (entry->matched && !entry->has_run)
        reason = str_concat(arena, reason, STR(", but the request was denied before its turn"));
    bool warns = entry->binding && entry->binding->warn_only;
    if (entry->matched && warns)
        reason = str_concat(arena, reason, STR("; it is in warn mode, so nothing is enforced"));
    return MAP_OF(
        arena, FIELD("policy", value_string(policy->name)),
        FIELD("type", value_cstr(types[policy->kind])),
        FIELD("engine", dialect->is_in_tree ? NO_VALUE : value_cstr(dialect->engine)),
        FIELD("binding", entry->binding ? value_string_or_absent(entry->binding->name) : NO_VALUE),
        FIELD("mode", warns ? value_cstr("warn") : NO_VALUE), FIELD("params", entry->params),
        FIELD("reinvoked", entry->is_second ? value_bool(true) : NO_VALUE),
        FIELD("matched", value_bool(entry->matched)), FIELD("reason", value_string(reason)),
        FIELD("steps", value_unless_empty(list_finish(&entry->steps))));
}

// Lists the entries in the order in which they ran: mutating policies, their second pass, and then
// validating policies.
static Value list_entries(const Tracer *tracer) {
    const PolicySet *set = tracer->set;
    ListBuilder list = {.arena = tracer->arena};
    for (int stage = 0; stage < 3; stage++) {
        for (size_t i = 0; i < policy_set_count(set); i++) {
            const Policy *policy = policy_set_at(set, i);
            for (size_t j = 0; j < tracer->traces[i].entries.len; j++) {
                const TraceEntry *entry = &tracer->traces[i].entries.items[j];
                if (stage == (policy->kind == POLICY_MUTATING ? entry->is_second : 2) &&
                    is_listed(entry))
                    list_add(&list, entry_value(tracer->arena, policy, entry));
            }
        }
    }
    return list_finish(&list);
}

static void free_arena(void *arena) {
    arena_free(arena);
}

Tracer *tracer_start(Arena *arena, const PolicySet *set, const ClusterView *view,
                     const TracerOptions *options, AdmitOptions *admit_options) {
    size_t count = policy_set_count(set);
    Tracer *tracer = ARENA_NEW(arena, Tracer, 1);
    Arena *own_arena = ARENA_NEW(arena, Arena, 1);
    PolicyTrace *traces = ARENA_NEW(arena, PolicyTrace, count);
    if (!tracer || !own_arena || !traces)
        return NULL;
    *own_arena = arena_make(TRACE_MEMORY_LIMIT);
    if (!arena_defer(arena, free_arena, own_arena))
        return NULL;
    *tracer = (Tracer){.arena = own_arena,
                       .set = set,
                       .view = view,
                       .options = options,
                       .admit_options = *admit_options,
                       .observer = {tracer, observe},
                       .indexes = {.arena = own_arena},
                       .traces = traces};
    admit_options->observer = &tracer->observer;
    for (size_t i = 0; i < count; i++)
        if (is_wanted(tracer, policy_set_at(set, i)))
            map_put(&tracer->indexes, value_address(policy_set_at(set, i)), value_int((int64_t)i));
    return tracer;
}

bool tracer_finish(Tracer *tracer, const AdmissionRequest *request, Value *out, Diag *diag) {
    tracer->is_second = false;
    Matcher matcher = {.arena = tracer->arena,
                       .view = tracer->view,
                       .request = request,
                       .object = request->object};
    size_t count = policy_set_count(tracer->set);
    for (size_t first = 0, end; first < count; first = end) {
        const Policy *policy = policy_set_at(tracer->set, first);
        for (end = first + 1;
             end < count &&
             value_same(policy_set_at(tracer->set, end)->document.value, policy->document.value);)
            end++;
        if (is_wanted(tracer, policy))
            note_unvisited(tracer, &matcher, first, end);
    }
    *out = list_entries(tracer);
    return !tracer->arena->exhausted ||
           diag_fail(diag, NO_SPAN, "the trace needs more than %zu MiB", TRACE_MEMORY_LIMIT / MIB);
}
