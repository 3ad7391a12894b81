// Results in the API server's words: the Status of a denial, warnings and audit annotations.
#include "policy/dialect/native/internal.h"

#include "base/utf8.h"
#include "data/json.h"
#include "data/multimap.h"

Str native_word_configuration_error(Arena *arena, const MatchedBinding *matched, Str cause) {
    return str_format(arena, "failed to configure %s: %.*s",
                      matched->binding ? "binding" : "policy", STR_ARG(cause));
}

// ---- Denials ----

static void set_status(Verdict *verdict, int code, Str reason, Str message, Value details) {
    verdict->code = code;
    verdict->reason = reason;
    verdict->message = message;
    verdict->details = details;
}

static Str name_in_status(const AdmissionRequest *request, Value object) {
    const Str names[] = {request->name, value_text(object, "metadata.name"),
                         value_text(object, "metadata.generateName")};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i].len > 0)
            return names[i];
    return STR("Unknown");
}

static Value cause_of(Arena *arena, Str message) {
    return MAP_OF(arena, FIELD("message", value_string(message)));
}

static Value details_of(Arena *arena, const AdmissionRequest *request, Value object, Value causes) {
    Gvr resource = request->request_resource;
    return MAP_OF(arena, FIELD("name", value_string(name_in_status(request, object))),
                  FIELD("group", value_string_or_absent(resource.group)),
                  FIELD("kind", value_string(resource.resource)), FIELD("causes", causes));
}

// The client hears only of the first result that denies.
static void deny_validation(Arena *arena, const AdmissionRequest *request,
                            const PolicyResult *result, Verdict *verdict) {
    Buf cause = buf_in(arena);
    buf_printf(&cause, "ValidatingAdmissionPolicy '%.*s' ", STR_ARG(result->policy));
    if (result->source.binding)
        buf_printf(&cause, "with binding '%.*s' ", STR_ARG(result->binding));
    buf_add(&cause, STR("denied request: "));
    buf_add(&cause, result->message);

    Gvr resource = request->request_resource;
    Str name = utf8_quoted(arena, name_in_status(request, verdict->object));
    Str lead = str_format(arena, "%.*s%s%.*s %.*s is forbidden: ", STR_ARG(resource.resource),
                          resource.group.len ? "." : "", STR_ARG(resource.group), STR_ARG(name));
    const PolicyValidation *failed = result->outcome == POLICY_OUTCOME_FAIL
                                         ? &result->source.policy->validations.items[result->rule]
                                         : NULL;
    Value causes = LIST_OF(arena, cause_of(arena, buf_str(&cause)));
    set_status(verdict, failed ? failed->code : 422, failed ? failed->reason : STR("Invalid"),
               str_concat(arena, lead, buf_str(&cause)),
               details_of(arena, request, verdict->object, causes));
}

static Str mutation_error(Arena *arena, const PolicyResult *result) {
    Str lead = result->source.binding
                   ? str_format(arena, "policy '%.*s' with binding '%.*s' denied request: ",
                                STR_ARG(result->policy), STR_ARG(result->binding))
                   : str_format(arena, "policy \"%.*s\" denied request: ", STR_ARG(result->policy));
    return str_concat(arena, lead, result->message);
}

// Every error that denies is a cause, and the first one is also the message.
static void deny_mutation(Arena *arena, const AdmissionRequest *request, const PolicyResult *first,
                          Verdict *verdict) {
    ListBuilder causes = {.arena = arena};
    for (const PolicyResult *result = first; result; result = verdict_next_denial(verdict, result))
        list_add(&causes, cause_of(arena, mutation_error(arena, result)));
    Value list = list_finish(&causes);
    set_status(verdict, 403,
               first->cause == POLICY_ERROR_CONFIGURATION ? STR("Forbidden") : STR("Invalid"),
               value_text(value_at(list, 0), "message"),
               details_of(arena, request, verdict->object, list));
}

void native_word_denial(Arena *arena, const AdmissionRequest *request, const PolicyResult *first,
                        Verdict *verdict) {
    // An error that ends the mutating phase is the last result, and outranks the earlier ones.
    const PolicyResult *last = &verdict->results.items[verdict->results.len - 1];
    PolicyErrorCause last_cause = last->warn_only ? POLICY_ERROR_NONE : last->cause;
    verdict->denied_by = first->policy;
    if (last_cause == POLICY_ERROR_DECODING) {
        verdict->denied_by = last->policy;
        set_status(verdict, 500, STR("InternalError"),
                   str_concat(arena, STR("Internal error occurred: "), last->message),
                   MAP_OF(arena, FIELD("causes", LIST_OF(arena, cause_of(arena, last->message)))));
    } else if (last_cause == POLICY_ERROR_NO_SCHEMA) {
        verdict->denied_by = last->policy;
        set_status(verdict, 503, STR("ServiceUnavailable"), last->message, NO_VALUE);
    } else if (first->kind == POLICY_MUTATING) {
        deny_mutation(arena, request, first, verdict);
    } else {
        deny_validation(arena, request, first, verdict);
    }
}

// ---- Warnings ----

Str native_word_warning(Arena *arena, const PolicyResult *result) {
    Str lead = str_format(
        arena, "Validation failed for ValidatingAdmissionPolicy '%.*s' with binding '%.*s': ",
        STR_ARG(result->policy), STR_ARG(result->binding));
    return str_concat(arena, lead, result->message);
}

// ---- Audit annotations ----

static Str audit_failure(Arena *arena, const PolicyResult *result) {
    size_t index = result->rule_type == POLICY_RULE_VALIDATION ? result->rule : 0;
    const Member members[] = {
        FIELD("message", value_string(result->message)),
        FIELD("policy", value_string(result->policy)),
        FIELD("binding", value_string(result->binding)),
        FIELD("expressionIndex", value_int((int64_t)index)),
        FIELD("validationActions",
              value_path(result->source.binding->document.value, "spec.validationActions")),
    };
    // The text is escaped as Go escapes it, and the fields keep the order of Go's struct.
    Buf text = buf_in(arena);
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        buf_printf(&text, "%s\"%.*s\":", i ? "," : "[{", STR_ARG(value_str(members[i].key)));
        json_write(&text, members[i].value, JSON_GO);
    }
    buf_add(&text, STR("}]"));
    return buf_str(&text);
}

// A key can be given several values, under different bindings and params. Each is written once.
static Value join_distinct(Arena *arena, Value values) {
    MapBuilder seen = {.arena = arena};
    Buf joined = buf_in(arena);
    for (size_t i = 0; i < value_item_count(values); i++) {
        if (value_exists(map_find(&seen, values.items[i])))
            continue;
        map_put(&seen, values.items[i], value_null());
        buf_add_cstr(&joined, i ? ", " : "");
        buf_add(&joined, value_str(values.items[i]));
    }
    return value_string(buf_str(&joined));
}

void native_word_audit_annotations(const PolicyResultVec *results, MapBuilder *out) {
    Arena *arena = out->arena;
    MultiMap values = {.keys.arena = arena};
    for (size_t i = 0; i < results->len; i++) {
        const PolicyResult *result = &results->items[i];
        const Policy *policy = result->source.policy;
        if (policy->type->dialect != &native_dialect)
            continue;
        if (result->outcome == POLICY_OUTCOME_ANNOTATION) {
            Str name = policy->audit_annotations.items[result->rule].name;
            Str key = str_format(arena, "%.*s/%.*s", STR_ARG(policy->name), STR_ARG(name));
            multimap_add(&values, key, value_string(result->message));
        }
        if ((result->actions & ACTION_AUDIT) &&
            !value_exists(map_find(out, value_cstr(AUDIT_FAILURE_KEY))))
            map_set(out, AUDIT_FAILURE_KEY, value_string(audit_failure(arena, result)));
    }
    Value by_key = multimap_finish(&values);
    for (size_t i = 0; i < value_member_count(by_key); i++)
        map_put(out, by_key.members[i].key, join_distinct(arena, by_key.members[i].value));
}
