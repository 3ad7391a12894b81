#include "doctor/samples/blame.h"

#include "base/number.h"
#include "data/build.h"
#include "data/json.h"
#include "doctor/samples/resource_bounds.h"
#include "doctor/samples/sample.h"
#include "offline/dry_run/plugins.h"

#define MAX_FIELD_ERRORS 16
#define MAX_CONTROLS 6

typedef struct {
    Arena *arena;
    const DoctorEvidence *evidence;
    const DoctorTrial *trial;
    DoctorStepVec steps; // the mutations that can have caused the refusal
    Value sent;          // the object before them
    bool is_sound;       // it is a made-up object that nothing in Kubernetes itself refuses
    bool is_mutation;    // the refusal is known to be about something that `sent` lacks
    bool needs_control;  // that is known only if a control passes
    DoctorBlame out;
} Inquiry;

static bool is_unknown(const DoctorStep *step) {
    return step->response.kind == RESPONSE_NONE;
}

static bool changes(const DoctorStep *step, const char *path) {
    Value before = path ? value_path(step->before, path) : step->before;
    Value after = path ? value_path(step_result(step), path) : step_result(step);
    return !value_same(before, after) && !value_equal(before, after);
}

static void add_step(Inquiry *inquiry, DoctorStepVec *steps, DoctorStep *step) {
    for (size_t i = 0; step && i < steps->len; i++)
        if (steps->items[i]->admitter == step->admitter)
            return;
    if (step)
        (void)VEC_PUSH(inquiry->arena, steps, step);
}

static void convict(Inquiry *inquiry, DoctorStep *step) {
    add_step(inquiry, &inquiry->out.culprits, step);
}

// Suspects the steps that change something at `path`, or anywhere if it is NULL.
static void suspect_changes(Inquiry *inquiry, const char *path) {
    for (size_t i = 0; i < inquiry->steps.len; i++)
        if (changes(inquiry->steps.items[i], path))
            add_step(inquiry, &inquiry->out.suspects, inquiry->steps.items[i]);
}

// ---- Validation ----

// Follows a field as errors write it: "spec.containers[0].name", "metadata.labels[a/b]".
static Value value_at_field(Value value, Str field) {
    while (field.len) {
        bool is_bracketed = str_take_prefix(&field, STR("["));
        size_t len = 0;
        while (len < field.len && (is_bracketed ? field.ptr[len] != ']'
                                                : field.ptr[len] != '.' && field.ptr[len] != '['))
            len++;
        Str key = str_slice(field, 0, len);
        uint64_t index;
        value = value.kind == VALUE_LIST && number_parse_uint(key, 10, &index)
                    ? value_at(value, index)
                    : value_get(value, key);
        field = str_skip(field, len + is_bracketed);
        str_take_prefix(&field, STR("."));
    }
    return value;
}

static Str parent_field(Str field) {
    size_t at = str_find_last_char(field, str_has_suffix(field, STR("]")) ? '[' : '.');
    return str_slice(field, 0, at == STR_NPOS ? 0 : at);
}

// For a type mismatch or a CEL rule, an error shows the name of a type in the place of a value.
static bool shows_type(const DoctorFieldError *error) {
    return error->is_string &&
           str_is_one_of(error->value, "object array string integer number boolean null");
}

// How often the error's string occurs as a key or a value under the field's top-level key.
static size_t count_value(Arena *arena, Value object, const DoctorFieldError *error) {
    if (!error->is_string || !error->value.len || shows_type(error))
        return 0;
    Str top = str_slice(error->field, 0, strcspn(str_chars(str_copy(arena, error->field)), ".["));
    Str text = json_text(arena, value_get(object, top));
    // The name of the token volume ends in random letters.
    Str wanted = str_has_prefix(error->value, STR(PLUGINS_TOKEN_VOLUME))
                     ? STR("\"" PLUGINS_TOKEN_VOLUME)
                     : str_format(arena, "\"%.*s\"", STR_ARG(error->value));
    size_t count = 0;
    for (size_t at; (at = str_find(text, wanted)) != STR_NPOS; count++)
        text = str_skip(text, at + wanted.len);
    return count;
}

static bool is_immutable(const Inquiry *inquiry, const DoctorFieldError *error) {
    return inquiry->trial->sample.request.operation == OPERATION_UPDATE &&
           (str_contains(error->detail, STR("immutable")) ||
            str_contains(error->detail, STR("updates to ")) ||
            str_contains(error->detail, STR("may not change")));
}

static bool has_type(Value value, Str type) {
    return value_is_number(value)       ? str_is_one_of(type, "integer number")
           : value.kind == VALUE_STRING ? str_is(type, "string")
           : value.kind == VALUE_BOOL   ? str_is(type, "boolean")
                                      : str_is(type, value.kind == VALUE_LIST ? "array" : "object");
}

// Whether the object that was sent cannot have caused the error.
static bool is_foreign(const Inquiry *inquiry, const DoctorFieldError *error) {
    Arena *arena = inquiry->arena;
    Value own = value_at_field(inquiry->sent, error->field);
    size_t count = count_value(arena, inquiry->sent, error);
    if (str_is_one_of(error->field, "metadata.name metadata.generateName"))
        return false;
    if (inquiry->is_sound) // only its labels are not doctor's own choice
        return !count || !str_has_prefix(error->field, STR("metadata.labels"));
    if (is_immutable(inquiry, error))
        return true;
    if (field_error_is_duplicate(error))
        return !value_exists(own) || (error->is_string && count < 2);
    if (str_is(error->type, "Not found")) // a name is there twice if it refers to something
        return count != 1;
    if (str_is(error->type, "Required value"))
        return value_str(own).len || value_is_collection(own) || value_is_number(own) ||
               !value_exists(value_at_field(inquiry->sent, parent_field(error->field)));
    if (shows_type(error))
        return str_contains(error->detail, STR("must be of type")) &&
               (!value_exists(own) || !has_type(own, error->value));
    if (error->is_string)
        return error->value.len && !count;
    if (!error->value.len || value_is_collection(own))
        return !value_exists(value_at_field(inquiry->sent, parent_field(error->field)));
    return !str_is(error->value, "null") && !str_eq(json_text(arena, own), error->value);
}

// A webhook that decodes a made-up custom resource into its own types writes back zero values for
// what real objects have, and may derive values from made-up ones.
static bool may_come_from_sample(const DoctorFieldError *error) {
    return str_is_one_of(error->value, "0 null") || !error->value.len ||
           str_contains(error->value, STR("probe"));
}

// The step that brought in the error's value, or that removed what the value refers to.
static DoctorStep *find_by_value(const Inquiry *inquiry, const DoctorFieldError *error) {
    DoctorStep *adds = NULL, *removes = NULL;
    for (size_t i = 0; i < inquiry->steps.len; i++) {
        DoctorStep *step = inquiry->steps.items[i];
        size_t before = count_value(inquiry->arena, step->before, error),
               after = count_value(inquiry->arena, step_result(step), error);
        if (after > before && (field_error_is_duplicate(error) ? after > 1 : !adds))
            adds = step;
        if (after < before && str_is(error->type, "Not found"))
            removes = step;
    }
    return removes ? removes : adds;
}

static bool changes_field(const DoctorStep *step, Str field) {
    Value before = value_at_field(step->before, field);
    Value after = value_at_field(step_result(step), field);
    return value_exists(before) ? !value_equal(before, after) : value_exists(after);
}

// The last step that changed the field, or else the step that added its parent.
static DoctorStep *find_by_field(const Inquiry *inquiry, Str field) {
    DoctorStep *changer = NULL, *adder = NULL;
    for (size_t i = 0; i < inquiry->steps.len; i++) {
        DoctorStep *step = inquiry->steps.items[i];
        if (changes_field(step, field))
            changer = step;
        if (!value_exists(value_at_field(step->before, parent_field(field))) &&
            value_exists(value_at_field(step_result(step), parent_field(field))))
            adder = step;
    }
    return changer ? changer : adder;
}

static bool has_unknown_step(const Inquiry *inquiry) {
    for (size_t i = 0; i < inquiry->steps.len; i++)
        if (is_unknown(inquiry->steps.items[i]))
            return true;
    return false;
}

static void blame_field_error(Inquiry *inquiry, const DoctorFieldError *error) {
    DoctorStep *by_field = find_by_field(inquiry, error->field);
    // A rule about a whole part of a stored object held before that part was changed.
    bool breaks_rule = inquiry->trial->sample.stored && shows_type(error) && by_field;
    if (!is_foreign(inquiry, error) && !breaks_rule)
        return;
    inquiry->is_mutation = true;
    inquiry->out.is_duplicate |= field_error_is_duplicate(error);
    inquiry->out.is_immutable |= is_immutable(inquiry, error);
    DoctorStep *by_value = find_by_value(inquiry, error);
    if (by_value || !has_unknown_step(inquiry))
        convict(inquiry, by_value ? by_value : by_field);
    // A string that no known step brought in comes from an unknown step.
    if (!error->is_string || shows_type(error) || !error->value.len)
        add_step(inquiry, &inquiry->out.suspects, by_field);
}

static void blame_invalid(Inquiry *inquiry) {
    VEC(DoctorFieldError) errors = {0};
    Str rest = inquiry->trial->refusal.message;
    for (DoctorFieldError error;
         errors.len < MAX_FIELD_ERRORS && refusal_next_field_error(&rest, &error);) {
        if (str_is(error.field, "<nil>")) // "some validation rules were not checked"
            continue;
        if (!trial_is_valid(inquiry->trial) &&
            (!is_foreign(inquiry, &error) || may_come_from_sample(&error)))
            return;
        (void)VEC_PUSH(inquiry->arena, &errors, error);
    }
    for (size_t i = 0; i < errors.len; i++)
        blame_field_error(inquiry, &errors.items[i]);
    // A rule about two fields may be broken by a change to the one that its error does not name.
    Str field = inquiry->is_mutation && errors.len ? errors.items[0].field : STR("");
    while (!inquiry->out.suspects.len && !has_unknown_step(inquiry) &&
           (field = parent_field(field)).len)
        for (size_t i = 0; i < inquiry->steps.len; i++)
            if (changes_field(inquiry->steps.items[i], field))
                add_step(inquiry, &inquiry->out.suspects, inquiry->steps.items[i]);
}

// ---- The API server's plugins ----

static bool is_name_character(char c) {
    return char_is_alpha(c) || char_is_digit(c) || c == '-' || c == '_';
}

static bool mentions(Str text, Str name) {
    for (size_t from = 0, at;
         name.len && (at = str_find(str_skip(text, from), name)) != STR_NPOS;) {
        size_t start = from + at;
        from = start + name.len;
        if ((start == 0 || !is_name_character(text.ptr[start - 1])) &&
            (from == text.len || !is_name_character(text.ptr[from])))
            return true;
    }
    return false;
}

// Whether the text names a container or a volume of the pod that `earlier` lacks.
static bool names_part_of(Str text, Value pod, Value earlier) {
    static const char *const lists[] = {"spec.containers", "spec.initContainers", "spec.volumes"};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        Value items = value_path(pod, lists[i]), old = value_path(earlier, lists[i]);
        for (size_t j = 0; j < value_item_count(items); j++) {
            Str name = value_text(items.items[j], "name");
            if (mentions(text, name) && !value_exists(value_item_where(old, "name", name)))
                return true;
        }
    }
    return false;
}

static void convict_by_names(Inquiry *inquiry, Str text) {
    for (size_t i = 0; i < inquiry->steps.len; i++) {
        DoctorStep *step = inquiry->steps.items[i];
        if (names_part_of(text, step_result(step), step->before))
            convict(inquiry, step);
    }
}

// The names in Pod Security's `container "a"`, `containers "a", "b"` and `volume "c"`. A list that
// has one of the pod's own names is left out, since a setting of the whole pod may satisfy it.
static StrVec foreign_pod_security_names(Arena *arena, Str message, Value pod) {
    StrVec names = {0};
    size_t start = 0;
    bool is_listing = false;
    for (Str before, name;
         str_cut(message, '"', &before, &message) && str_cut(message, '"', &name, &message);) {
        if (!str_is(before, ", ")) {
            str_take_suffix(&before, STR(" "));
            str_take_suffix(&before, STR("s"));
            is_listing =
                str_has_suffix(before, STR("container")) || str_has_suffix(before, STR("volume"));
            start = names.len;
        }
        if (is_listing && names_part_of(name, pod, NO_VALUE)) {
            names.len = start;
            is_listing = false;
        }
        if (is_listing)
            (void)VEC_PUSH(arena, &names, name);
    }
    return names;
}

static void blame_pod_security(Inquiry *inquiry) {
    static const char *const fields[] = {"spec.securityContext", "spec.hostNetwork", "spec.hostPID",
                                         "spec.hostIPC"};
    Str message = inquiry->trial->refusal.message;
    StrVec names = foreign_pod_security_names(inquiry->arena, message, inquiry->sent);
    inquiry->is_mutation = inquiry->is_sound || names.len > 0;
    for (size_t i = 0; i < names.len; i++)
        convict_by_names(inquiry, names.items[i]);
    for (size_t i = 0; inquiry->is_sound && i < inquiry->steps.len; i++) {
        DoctorStep *step = inquiry->steps.items[i];
        Value before = value_item_where(value_path(step->before, "spec.containers"), "name",
                                        STR(SAMPLE_CONTAINER));
        Value after = value_item_where(value_path(step_result(step), "spec.containers"), "name",
                                       STR(SAMPLE_CONTAINER));
        bool is_suspect = value_exists(before) && mentions(message, STR(SAMPLE_CONTAINER)) &&
                          !value_equal(value_field(before, "securityContext"),
                                       value_field(after, "securityContext"));
        for (size_t j = 0; j < COUNT_OF(fields); j++)
            is_suspect |= changes(step, fields[j]) &&
                          str_contains(message, str_skip(str_from(fields[j]), strlen("spec.")));
        if (is_suspect)
            add_step(inquiry, &inquiry->out.suspects, step);
    }
    if (inquiry->is_sound && !inquiry->out.suspects.len && !has_unknown_step(inquiry))
        suspect_changes(inquiry, NULL);
}

static void blame_resources(Inquiry *inquiry) {
    Arena *arena = inquiry->arena;
    ResourceBoundVec bounds = resource_bounds_of(arena, &inquiry->trial->refusal);
    for (size_t i = 0; i < bounds.len; i++) {
        const ResourceBound *bound = &bounds.items[i];
        if (resource_bound_is_broken(arena, bound, inquiry->sent))
            continue;
        inquiry->is_mutation |= resource_bound_is_stated(arena, bound, inquiry->sent);
        DoctorStep *last = NULL;
        for (size_t j = 0; j < inquiry->steps.len; j++) {
            DoctorStep *step = inquiry->steps.items[j];
            if (!resource_bound_is_broken(arena, bound, step_result(step)))
                last = NULL;
            else if (!last)
                last = step;
        }
        convict(inquiry, last);
    }
}

static void blame_reference(Inquiry *inquiry) {
    Str message = inquiry->trial->refusal.message;
    const char *field = str_contains(message, STR("RuntimeClass"))      ? "spec.runtimeClassName"
                        : str_contains(message, STR("service account")) ? "spec.serviceAccountName"
                                                                        : "spec.priorityClassName";
    Str own = value_text(inquiry->sent, field);
    inquiry->is_mutation = !own.len || !mentions(text_after(message, STR("forbidden: ")), own);
    if (inquiry->is_mutation)
        suspect_changes(inquiry, field);
}

// ---- Another webhook or policy ----

// The denier's answer about an object of the replay.
static DoctorResponseKind answer_about(const DoctorTrial *trial, Value object) {
    for (size_t i = 0; i < trial->rechecks.len; i++)
        if (value_equal(trial->rechecks.items[i]->before, object))
            return trial->rechecks.items[i]->response.kind;
    return RESPONSE_NONE;
}

static void blame_denial(Inquiry *inquiry) {
    const DoctorTrial *trial = inquiry->trial;
    Str text = trial->refusal.text;
    if (!trial->denier || !trial_is_valid(trial) || trial->kind == TRIAL_FINALIZER ||
        (trial->kind != TRIAL_WORKLOAD && text_may_show_failed_lookup(inquiry->arena, text)))
        return;
    DoctorResponseKind first = answer_about(trial, inquiry->sent);
    if (first == RESPONSE_NONE && !names_part_of(text, inquiry->sent, NO_VALUE)) {
        convict_by_names(inquiry, text);
        inquiry->is_mutation = inquiry->needs_control = true;
        suspect_changes(inquiry, NULL);
    }
    if (first != RESPONSE_ALLOWED)
        return;
    DoctorStep *last = NULL;
    for (size_t i = 0; i < inquiry->steps.len; i++) {
        if (answer_about(trial, step_result(inquiry->steps.items[i])) != RESPONSE_DENIED)
            last = NULL;
        else if (!last)
            last = inquiry->steps.items[i];
    }
    convict(inquiry, last);
    // The denier may have allowed the reviews only because they did not come from the real user.
    inquiry->is_mutation = true;
    inquiry->needs_control = !value_is_set(inquiry->evidence->user);
}

// ---- Suspects ----

static bool is_failed_patch(const Inquiry *inquiry) {
    DoctorRefusalKind kind = inquiry->trial->refusal.kind;
    return kind == REFUSAL_PATCH || kind == REFUSAL_UNDECODABLE;
}

static void blame_failed_patch(Inquiry *inquiry) {
    Str path = text_between(inquiry->trial->refusal.message, "path: \"", "\"");
    inquiry->is_mutation = trial_is_valid(inquiry->trial) ||
                           inquiry->trial->refusal.kind == REFUSAL_UNDECODABLE ||
                           !str_has_prefix(path, STR("/spec/"));
    for (size_t i = 0; inquiry->is_mutation && i < inquiry->steps.len; i++) {
        DoctorStep *step = inquiry->steps.items[i];
        if (step->response.kind == RESPONSE_BAD_PATCH &&
            (!step->follows_unknown || str_contains(step->response.text, path))) {
            convict(inquiry, step);
            return;
        }
    }
}

static Inquiry inquire(Arena *arena, const DoctorEvidence *evidence, const DoctorTrial *trial) {
    Inquiry inquiry = {arena, evidence, trial, trial->mutations};
    for (size_t i = 0; i < inquiry.steps.len; i++)
        if (inquiry.steps.items[i]->admitter == trial->denier)
            inquiry.steps.len = i;
    if (inquiry.steps.len == 0)
        return inquiry;
    inquiry.sent = inquiry.steps.items[0]->before;
    inquiry.is_sound = trial->kind != TRIAL_WORKLOAD && !trial->sample.stored &&
                       sample_is_known(trial->sample.kind.gvk);
    static void (*const blame[])(Inquiry *) = {
        [REFUSAL_BY_WEBHOOK] = blame_denial,  [REFUSAL_BY_POLICY] = blame_denial,
        [REFUSAL_PATCH] = blame_failed_patch, [REFUSAL_UNDECODABLE] = blame_failed_patch,
        [REFUSAL_INVALID] = blame_invalid,    [REFUSAL_POD_SECURITY] = blame_pod_security,
        [REFUSAL_QUOTA] = blame_resources,    [REFUSAL_LIMIT_RANGE] = blame_resources,
        [REFUSAL_REFERENCE] = blame_reference};
    if (blame[trial->refusal.kind])
        blame[trial->refusal.kind](&inquiry);
    for (size_t i = 0; i < inquiry.steps.len; i++)
        if (is_unknown(inquiry.steps.items[i]))
            add_step(&inquiry, &inquiry.out.suspects, inquiry.steps.items[i]);
    // Without a dry run, only a patch that is seen now shows that a reported refusal still holds.
    if (inquiry.out.culprits.len || !inquiry.is_mutation ||
        trial->dry_run.fetch.state != KUBE_FETCH_OK)
        inquiry.out.suspects.len = 0;
    return inquiry;
}

static bool may_call(const Inquiry *inquiry, const DoctorAdmitter *admitter,
                     const AdmissionRequest *request) {
    return admitter_may_match(inquiry->arena, inquiry->evidence, admitter, request);
}

// If a control is refused in the same way, the culprit is among the webhooks that it calls. If it
// passes, the culprit is not.
static bool is_cleared_by_controls(const Inquiry *inquiry, const DoctorStep *step) {
    const DoctorTrial *trial = inquiry->trial;
    bool has_passed = false;
    for (size_t i = 0; i < trial->controls.len; i++) {
        const DoctorControl *control = trial->controls.items[i];
        bool is_called = may_call(inquiry, step->admitter, &control->request);
        bool passes = dry_run_passed_admission(&control->dry_run);
        has_passed = has_passed || passes;
        if (passes ? is_called
                   : !is_called && str_eq(control->dry_run.message, trial->refusal.message))
            return true;
    }
    return inquiry->needs_control && !has_passed;
}

// The API server counts a patch that it cannot apply or decode against the webhook.
static bool is_cleared_by_metrics(const Inquiry *inquiry, const DoctorStep *step) {
    double growth;
    return is_failed_patch(inquiry) && step->admitter->webhook &&
           kube_fetch_answered(
               metrics_growth(inquiry->evidence, "webhook_rejection_count", step->admitter->webhook,
                              "error_type=\"apiserver_internal_error\"", &growth)) &&
           growth <= 0;
}

// An item is there twice, and of the suspects only one is called twice. Returns that one, or NULL.
static DoctorStep *only_reinvoked(const DoctorBlame *blame) {
    DoctorStep *found = NULL;
    for (size_t i = 0; blame->is_duplicate && i < blame->suspects.len; i++) {
        if (!admitter_is_reinvoked(blame->suspects.items[i]->admitter))
            continue;
        if (found)
            return NULL;
        found = blame->suspects.items[i];
    }
    return found;
}

DoctorBlame blame_trial(Arena *arena, const DoctorEvidence *evidence, const DoctorTrial *trial) {
    Inquiry inquiry = inquire(arena, evidence, trial);
    DoctorBlame out = inquiry.out;
    out.suspects = (DoctorStepVec){0};
    for (size_t i = 0; i < inquiry.out.suspects.len; i++) {
        DoctorStep *step = inquiry.out.suspects.items[i];
        if (!is_cleared_by_controls(&inquiry, step) &&
            !(inquiry.out.suspects.len > 1 && is_cleared_by_metrics(&inquiry, step)))
            (void)VEC_PUSH(arena, &out.suspects, step);
    }
    DoctorStep *repeater = only_reinvoked(&out);
    if (repeater) {
        out.suspects.len = 0;
        (void)VEC_PUSH(arena, &out.suspects, repeater);
    }
    if (out.suspects.len == 1) {
        out.culprits = out.suspects;
        out.suspects = (DoctorStepVec){0};
    }
    return out;
}

// ---- Controls ----

// Changes one label so that the request no longer calls the suspect. A label that the denial
// mentions may itself be what is denied.
static bool avoid_by_label(const Inquiry *inquiry, const DoctorAdmitter *suspect,
                           AdmissionRequest *request) {
    Arena *arena = inquiry->arena;
    const DoctorAdmitter *denier = inquiry->trial->denier;
    Value selector = suspect->criteria->object_selector, object = request->object;
    for (size_t i = 0; i < selector_term_count(selector); i++) {
        SelectorTerm term = selector_term(selector, i);
        Value value = term.op == SELECTOR_DOES_NOT_EXIST               ? value_cstr("true")
                      : term.op == SELECTOR_NOT_IN && term.value_count ? term.values[0]
                                                                       : NO_VALUE;
        request->object =
            value_with_path(arena, object, "metadata.labels",
                            value_with(arena, object_labels(object), term.key, value));
        if (!may_call(inquiry, suspect, request) &&
            (!denier || (may_call(inquiry, denier, request) &&
                         !mentions(inquiry->trial->refusal.text, term.key))))
            return true;
    }
    request->object = object;
    return false;
}

// Moves the request to a namespace in which it calls another suspect, and not this one.
static bool avoid_by_namespace(const Inquiry *inquiry, const DoctorAdmitter *suspect,
                               AdmissionRequest *request) {
    const DoctorStepVec *suspects = &inquiry->out.suspects;
    Value all = inquiry->evidence->namespaces.value;
    for (size_t i = 0; i < value_item_count(all); i++) {
        Value labels = object_labels(all.items[i]);
        if (object_is_terminating(all.items[i]) ||
            selector_matches(suspect->criteria->namespace_selector, labels))
            continue;
        for (size_t j = 0; j < suspects->len; j++) {
            if (!selector_matches(suspects->items[j]->admitter->criteria->namespace_selector,
                                  labels))
                continue;
            request->namespace_name = object_name(all.items[i]);
            request->object = value_with_path(inquiry->arena, request->object, "metadata.namespace",
                                              value_string(request->namespace_name));
            return true;
        }
    }
    return false;
}

void blame_plan_controls(Arena *arena, const DoctorEvidence *evidence, DoctorTrial *trial) {
    Inquiry inquiry = inquire(arena, evidence, trial);
    const DoctorStepVec *suspects = &inquiry.out.suspects;
    if (trial->sample.request.operation != OPERATION_CREATE ||
        (suspects->len < 2 && !inquiry.needs_control))
        return;
    // The other refusals depend on the namespace, and a user's own object must stay in its own.
    bool can_move = (is_failed_patch(&inquiry) || trial->refusal.kind == REFUSAL_INVALID) &&
                    trial->sample.kind.namespaced && !trial->sample.stored &&
                    trial->kind != TRIAL_WORKLOAD;
    for (size_t i = 0; i < suspects->len && trial->controls.len < MAX_CONTROLS; i++) {
        const DoctorAdmitter *suspect = suspects->items[i]->admitter;
        DoctorControl *control = ARENA_NEW(arena, DoctorControl, 1);
        if (!control)
            return;
        control->request = trial->sample.request;
        if (avoid_by_label(&inquiry, suspect, &control->request) ||
            (can_move && avoid_by_namespace(&inquiry, suspect, &control->request)))
            (void)VEC_PUSH(arena, &trial->controls, control);
    }
}
