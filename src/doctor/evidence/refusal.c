#include "doctor/evidence/refusal.h"

#include "doctor/samples/sample.h"

#define POLICY_DENIAL "' denied request: "
#define HAS_ANY(text, ...)                                                                         \
    text_has_any((text), (const char *const[]){__VA_ARGS__},                                       \
                 sizeof((const char *const[]){__VA_ARGS__}) / sizeof(const char *))

bool refusal_is_patch_error(Str message) {
    static const char *const fragments[] = {
        "operation does not apply", "attempted to modify the object", "error in add for path",
        "error in remove for path", "error in replace for path",      "failed: test failed",
    };
    if (symptom_denying_webhook(message).len || symptom_failed_webhook(message).len ||
        str_contains(message, STR("' denied request")))
        return false;
    return text_has_any(message, fragments, COUNT_OF(fragments));
}

bool refusal_misses_token_volume(Str message) {
    Str path = text_between(message, "path: \"", "\"");
    return refusal_is_patch_error(message) &&
           (str_has_prefix(path, STR("/spec/volumes/")) ||
            str_has_prefix(path, STR("/spec/containers/0/volumeMounts/")));
}

static DoctorRefusalKind kind_of_nameless(Str message) {
    if (refusal_is_patch_error(message))
        return REFUSAL_PATCH;
    // Before Kubernetes 1.23, the decoder's errors said "error found in #10 byte of".
    if (str_contains(message, STR("Internal error occurred")) &&
        HAS_ANY(message, "cannot unmarshal", "error found in #", "quantities must match",
                "unable to parse quantity", "illegal base64", "parsing time", "'Kind' is missing"))
        return REFUSAL_UNDECODABLE;
    if (str_contains(message, STR("\" is invalid: ")))
        return REFUSAL_INVALID;
    if (str_contains(message, STR("violates PodSecurity")))
        return REFUSAL_POD_SECURITY;
    if (HAS_ANY(message, "exceeded quota: ", "failed quota: "))
        return REFUSAL_QUOTA;
    if (HAS_ANY(message, " usage per ", " request ratio per "))
        return REFUSAL_LIMIT_RANGE;
    if (HAS_ANY(message, "no PriorityClass", "priority admission controller", "RuntimeClass",
                "error looking up service account"))
        return REFUSAL_REFERENCE;
    return message.len ? REFUSAL_OTHER : REFUSAL_NONE;
}

DoctorRefusal refusal_read(Str message) {
    DoctorRefusal out = {.message = message, .name = symptom_failed_webhook(message)};
    if (out.name.len) {
        out.kind = REFUSAL_CALL_FAILED;
        out.text = symptom_cause(message);
    } else if ((out.name = symptom_denying_webhook(message)).len) {
        out.kind = REFUSAL_BY_WEBHOOK;
        out.text = text_after(message, STR("\" denied the request: "));
    } else if (str_contains(message, STR(POLICY_DENIAL))) {
        out.kind = REFUSAL_BY_POLICY;
        out.name = text_between(message, "olicy '", "'");
        out.text = text_after(message, STR(POLICY_DENIAL));
    } else {
        out.kind = kind_of_nameless(message);
        out.text = message;
    }
    return out;
}

// ---- Field errors ----

// The type of error that `text` starts with, or empty.
static Str field_error_type(Str text) {
    static const char *const types[] = {"Invalid value",  "Unsupported value", "Duplicate value",
                                        "Required value", "Not found",         "Forbidden",
                                        "Too long",       "Too many"};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (str_has_prefix(text, str_from(types[i])))
            return str_from(types[i]);
    return STR("");
}

// The offset of the next ": TYPE", or the length of the text.
static size_t find_field_error(Str text) {
    size_t at = 0;
    while (at < text.len && !(str_has_prefix(str_skip(text, at), STR(": ")) &&
                              field_error_type(str_skip(text, at + 2)).len))
        at++;
    return at;
}

bool refusal_next_field_error(Str *rest, DoctorFieldError *out) {
    size_t at = find_field_error(*rest), start = at;
    if (at == rest->len)
        return false;
    while (start > 0 && rest->ptr[start - 1] != ' ')
        start--;
    *out =
        (DoctorFieldError){str_slice(*rest, start, at), field_error_type(str_skip(*rest, at + 2))};
    str_take_prefix(&out->field, STR("["));
    *rest = str_skip(*rest, at + 2 + out->type.len);
    Str value = out->detail = str_slice(*rest, 0, find_field_error(*rest));
    if (str_is_one_of(out->type, "Forbidden") || str_has_prefix(out->type, STR("Required")) ||
        !str_take_prefix(&value, STR(": ")))
        return true;
    out->is_string = str_take_prefix(&value, STR("\""));
    out->value = str_slice(value, 0, str_find_char(value, out->is_string ? '"' : ':'));
    return true;
}

bool field_error_is_duplicate(const DoctorFieldError *error) {
    return str_is(error->type, "Duplicate value") ||
           str_contains(error->detail, STR("must be unique"));
}

// ---- A webhook's own words ----

bool text_shows_crash(Str text) {
    return HAS_ANY(text, "panic: ", "runtime error: ", "nil pointer", "index out of range",
                   "entry in nil map", "interface conversion", "Traceback (most", "KeyError",
                   "TypeError", "AttributeError", "IndexError", "NoneType", "NullPointerException",
                   "ClassCastException", "Cannot read propert");
}

bool text_shows_wrong_kind(Arena *arena, Str text) {
    text = str_lower(arena, text);
    if (HAS_ANY(text, "decod", "unmarshal", "deserializ", "no such key", "unknown field",
                "no kind ", "unknown kind", "unexpected kind", "unsupported kind", "unhandled kind",
                "wrong kind", "invalid kind", "unexpected type", "unexpected object",
                "unexpected resource", "unsupported resource", "cannot convert",
                "unable to convert", "expect resource to be", "is not a deployment", "is not a pod",
                "not parse", "failed to parse", "unable to parse", "error parsing", "kind=scale",
                "kind scale", "kind: scale", "v1.scale", "handle scale", "handle a scale"))
        return true;
    // A deliberate denial may say "expected at most 5 replicas, got 7".
    return !str_contains(text, STR("replicas")) && str_contains(text, STR("expected ")) &&
           HAS_ANY(text, " got ", " got: ", "but received", "but found", "expected a deployment",
                   "expected a statefulset");
}

bool text_is_about_scaling(Arena *arena, Str text) {
    return HAS_ANY(str_lower(arena, text), "scal", "replica", "hpa");
}

bool text_reserves_for_another(Arena *arena, Str text) {
    text = str_lower(arena, text);
    return HAS_ANY(text, "be removed by", "not authorized", "not authorised",
                   "system:serviceaccount:") ||
           (HAS_ANY(text, "only ", "reserved for ") &&
            HAS_ANY(text, "controller", "operator", "admin", "user", "service account",
                    "serviceaccount", "may remove", "can remove"));
}

bool text_may_show_failed_lookup(Arena *arena, Str text) {
    return HAS_ANY(str_lower(arena, text), SAMPLE_NAME, "pause:", "/pause", "not found", "notfound",
                   "does not exist", "owner", "replicaset");
}
