// Results in the API server's words: the Status of a denial, warnings and audit annotations.
#include "policy/dialect/native/internal.h"

#include "base/utf8.h"
#include "data/json.h"

// ---- Denials ----

static void set_status(Verdict *verdict, int code, Str reason, Str message, Value details) {
    verdict->code = code;
    verdict->reason = reason;
    verdict->message = message;
    verdict->details = details;
}

static Str object_name(const AdmissionRequest *request, Value object) {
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
    return MAP_OF(arena, FIELD("name", value_string(object_name(request, object))),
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
    Str name = utf8_quoted(arena, object_name(request, verdict->object));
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
    for (size_t i = 0; i < verdict->results.len; i++)
        if (verdict->results.items[i].actions & ACTION_DENY)
            list_add(&causes, cause_of(arena, mutation_error(arena, &verdict->results.items[i])));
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
    verdict->denied_by = first->policy;
    if (last->cause == POLICY_ERROR_DECODING) {
        verdict->denied_by = last->policy;
        set_status(verdict, 500, STR("InternalError"),
                   str_concat(arena, STR("Internal error occurred: "), last->message),
                   MAP_OF(arena, FIELD("causes", LIST_OF(arena, cause_of(arena, last->message)))));
    } else if (last->cause == POLICY_ERROR_NO_SCHEMA) {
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

// The distinct values that each key has been given, under any binding and param.
typedef struct {
    MapBuilder seen;    // has a member "KEY=VALUE" for each
    MapBuilder indexes; // from a key to its index in `values`
    VEC(Buf) values;    // joined by ", "
} AnnotationValues;

static void collect_annotation(AnnotationValues *all, const PolicyResult *result) {
    Arena *arena = all->seen.arena;
    Str name = result->source.policy->audit_annotations.items[result->rule].name;
    Str key = str_format(arena, "%.*s/%.*s", STR_ARG(result->policy), STR_ARG(name));
    Value pair = value_string(str_concat(arena, str_concat(arena, key, STR("=")), result->message));
    if (value_exists(map_find(&all->seen, pair)))
        return;
    map_put(&all->seen, pair, value_null());
    Value index = map_find(&all->indexes, value_string(key));
    if (!value_exists(index)) {
        index = value_int((int64_t)all->values.len);
        if (!VEC_PUSH(arena, &all->values, buf_in(arena)))
            return;
        map_put(&all->indexes, value_string(key), index);
    }
    Buf *joined = &all->values.items[index.integer];
    buf_add_cstr(joined, joined->len ? ", " : "");
    buf_add(joined, result->message);
}

void native_word_audit_annotations(const PolicyResultVec *results, MapBuilder *out) {
    AnnotationValues all = {.seen = {.arena = out->arena}, .indexes = {.arena = out->arena}};
    for (size_t i = 0; i < results->len; i++) {
        const PolicyResult *result = &results->items[i];
        if (result->source.policy->type->dialect != &native_dialect)
            continue;
        if (result->outcome == POLICY_OUTCOME_ANNOTATION)
            collect_annotation(&all, result);
        if ((result->actions & ACTION_AUDIT) &&
            !value_exists(map_find(out, value_cstr(AUDIT_FAILURE_KEY))))
            map_set(out, AUDIT_FAILURE_KEY, value_string(audit_failure(out->arena, result)));
    }
    for (size_t i = 0; i < all.indexes.len; i++) {
        Member member = all.indexes.members[i];
        map_put(out, member.key, value_string(buf_str(&all.values.items[member.value.integer])));
    }
}
