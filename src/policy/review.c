#include "policy/review.h"

#include "base/base64.h"
#include "data/build.h"
#include "data/diff.h"
#include "data/json.h"

#define REVIEW_GROUP "admission.k8s.io/"

// The API server stores a webhook's audit annotation as <webhook>/<key>, and drops a longer key.
#define MAX_AUDIT_KEY 63

bool review_is_document(Value document) {
    return str_is(value_text(document, "kind"), "AdmissionReview");
}

static bool read_envelope(Value document, AdmissionReview *out, Diag *diag) {
    if (document.kind != VALUE_MAP)
        return diag_fail(diag, NO_SPAN, "the body is %s, not an AdmissionReview",
                         value_kind_name(document));
    if (value_is_set(value_field(document, "kind")) && !review_is_document(document)) {
        diag_set_fix(diag, "send an AdmissionReview with the object in request.object");
        return diag_fail(diag, NO_SPAN, "the body's kind is not AdmissionReview");
    }
    Value version = value_field(document, "apiVersion");
    out->api_version = value_is_set(version) ? value_str(version) : STR(REVIEW_GROUP "v1");
    if (!str_is(out->api_version, REVIEW_GROUP "v1") &&
        !str_is(out->api_version, REVIEW_GROUP "v1beta1"))
        return diag_fail(diag, NO_SPAN,
                         "the review's apiVersion must be " REVIEW_GROUP "v1 or " REVIEW_GROUP
                         "v1beta1");
    return true;
}

bool review_parse(Arena *arena, Str body, const ClusterView *view, AdmissionReview *out,
                  Diag *diag) {
    Value document;
    return json_parse_text(arena, body, &document, diag) && read_envelope(document, out, diag) &&
           request_from_review(arena, document, view, &out->request, diag);
}

// This is FNV-1a. The seeded hash of base/hash.h would give different keys in each replica.
static uint32_t stable_hash(Str text) {
    uint32_t hash = 2166136261u;
    for (size_t i = 0; i < text.len; i++)
        hash = (hash ^ (unsigned char)text.ptr[i]) * 16777619u;
    return hash;
}

// <policy>/<key> becomes <policy>_<key>. That is still unique, because a policy's name has no '_'.
static Str legal_audit_key(Arena *arena, Str key) {
    Str policy, name;
    if (str_is(key, AUDIT_FAILURE_KEY))
        return STR("validation-failure");
    str_cut(key, '/', &policy, &name);
    Str joined = str_format(arena, "%.*s_%.*s", STR_ARG(policy), STR_ARG(name));
    if (joined.len <= MAX_AUDIT_KEY)
        return joined;
    Str start = str_slice(joined, 0, MAX_AUDIT_KEY - strlen("-12345678"));
    return str_format(arena, "%.*s-%08x", STR_ARG(start), (unsigned)stable_hash(key));
}

static void add_member(Buf *out, const char *name, Value value) {
    buf_add(out, STR(",\""));
    buf_add_cstr(out, name);
    buf_add(out, STR("\":"));
    json_write(out, value, JSON_COMPACT);
}

static void add_audit_annotations(Arena *arena, const Verdict *verdict, bool patched, Buf *out) {
    MapBuilder annotations = {.arena = arena};
    for (size_t i = 0; i < value_member_count(verdict->audit_annotations); i++) {
        Member member = verdict->audit_annotations.members[i];
        map_put(&annotations, value_string(legal_audit_key(arena, value_str(member.key))),
                member.value);
    }
    if (patched)
        map_set(&annotations, "mutated-by",
                value_string(policy_results_mutators(arena, &verdict->results)));
    if (annotations.len > 0)
        add_member(out, "auditAnnotations", map_finish(&annotations));
}

static void add_warnings(Arena *arena, const AdmissionRequest *request, const Verdict *verdict,
                         Buf *out) {
    ListBuilder warnings = {.arena = arena};
    if (request->operation == OPERATION_CONNECT && !value_same(request->object, verdict->object))
        list_add(&warnings, value_cstr("a mutation was dropped: usher does not patch a CONNECT"));
    for (size_t i = 0; i < verdict->warnings.len; i++)
        list_add(&warnings, value_string(verdict->warnings.items[i]));
    if (warnings.len > 0)
        add_member(out, "warnings", list_finish(&warnings));
}

// The API server makes a 400 of a denial that has no code.
static void add_status(Arena *arena, const Verdict *verdict, Buf *out) {
    add_member(out, "status",
               MAP_OF(arena, FIELD("status", value_cstr("Failure")),
                      FIELD("message", value_string(verdict->message)),
                      FIELD("reason", value_string_or_absent(verdict->reason)),
                      FIELD("details", verdict->details),
                      FIELD("code", verdict->code ? value_int(verdict->code) : NO_VALUE)));
}

// Returns whether there was a patch to add.
static bool add_patch(Arena *arena, const AdmissionRequest *request, const Verdict *verdict,
                      Buf *out) {
    bool is_write =
        request->operation == OPERATION_CREATE || request->operation == OPERATION_UPDATE;
    if (!is_write || !verdict->allowed || !value_is_set(verdict->object) ||
        value_same(request->object, verdict->object))
        return false;
    Value patch = diff_patch(arena, request->object, verdict->object);
    if (value_item_count(patch) == 0)
        return false;
    buf_add(out, STR(",\"patchType\":\"JSONPatch\",\"patch\":\""));
    base64_encode(out, json_text(arena, patch));
    buf_add_char(out, '"');
    return true;
}

bool review_write_reply(Arena *arena, const AdmissionReview *review, const Verdict *verdict,
                        Buf *out) {
    buf_add(out, STR("{\"apiVersion\":"));
    json_write_string(out, review->api_version);
    buf_add(out, STR(",\"kind\":\"AdmissionReview\",\"response\":{\"uid\":"));
    json_write_string(out, review->request.uid);
    add_member(out, "allowed", value_bool(verdict->allowed));
    if (!verdict->allowed)
        add_status(arena, verdict, out);
    bool patched = add_patch(arena, &review->request, verdict, out);
    add_audit_annotations(arena, verdict, patched, out);
    add_warnings(arena, &review->request, verdict, out);
    buf_add(out, STR("}}"));
    return !arena->exhausted && !out->failed;
}
