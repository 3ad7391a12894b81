#include "support/answer.h"

#include "base/base64.h"
#include "data/json.h"
#include "data/patch.h"
#include "k8s/object.h"
#include "support/fuzz.h"

static bool is_unreadable_namespace(Value object) {
    return str_is(value_text(object, "kind"), "Namespace") &&
           !gvk_eq(gvk_of(object), NAMESPACE_KIND);
}

bool engine_load(Arena *arena, const NodeVec *documents, int release, Engine *out, Diag *diag) {
    NodeVec objects = {0};
    DiagVec warnings = {0};
    for (size_t i = 0; i < documents->len; i++)
        if (!policy_is_document(documents->items[i].value) &&
            !VEC_PUSH(arena, &objects, documents->items[i]))
            return diag_no_memory(diag);
    out->has_unreadable_namespace = false;
    for (size_t i = 0; i < objects.len; i++)
        out->has_unreadable_namespace |= is_unreadable_namespace(objects.items[i].value);
    if (!policy_set_load(arena, documents, &(PolicyOptions){release}, &out->set, &warnings, diag))
        return false;
    for (size_t i = 0; i < warnings.len; i++)
        require_described(arena, &warnings.items[i]);
    return file_cluster_build(arena, &objects, &out->cluster, diag) &&
           (!arena->exhausted || diag_no_memory(diag));
}

// What the API server would make of the object.
static Value patched(Arena *arena, Value object, Value response) {
    Value encoded = value_field(response, "patch"), result = NO_VALUE;
    if (!value_exists(encoded))
        return object;
    Buf text = buf_in(arena);
    Diag diag = {0};
    REQUIRE(arena, base64_decode(&text, value_str(encoded)), "the patch is not base64");
    Value patch = require_json(arena, "the patch", buf_str(&text));
    REQUIRE(arena, patch_apply(arena, object, patch, &result, &diag) == PATCH_APPLIED,
            "the patch does not apply: %s\n%s", diag.message, buf_cstr(&text));
    return result;
}

static void require_reply(Arena *arena, const AdmissionRequest *request, const Verdict *verdict,
                          bool may_patch, Str reply) {
    Value response = value_field(require_json(arena, "the reply", reply), "response");
    require_text(arena, "the uid", value_text(response, "uid"), request->uid);
    require_value(arena, "allowed", value_field(response, "allowed"), value_bool(verdict->allowed));
    REQUIRE(arena, verdict->allowed || (verdict->message.len && verdict->code >= 400),
            "a denial gives no reason");
    bool is_write =
        request->operation == OPERATION_CREATE || request->operation == OPERATION_UPDATE;
    Value want = may_patch && is_write && verdict->allowed ? verdict->object : request->object;
    // Through text, since what a mutation leaves in memory is only sent as that.
    require_value(arena, "the patched object", patched(arena, request->object, response),
                  require_json(arena, "the object", json_text(arena, want)));
}

static void require_confined(Arena *arena, const PolicyResultVec *results) {
    for (size_t i = 0; i < results->len; i++) {
        const PolicyResult *result = &results->items[i];
        Str own = result->source.policy->namespace_name;
        if (result->outcome == POLICY_OUTCOME_GENERATED && own.len > 0)
            require_text(arena, "the namespace of a generated object",
                         object_namespace(result->after), own);
    }
}

bool require_sound_answer(Arena *arena, const Engine *engine, Str body, const AdmitOptions *options,
                          Buf *outcome) {
    FileView files = {engine->cluster};
    ClusterView view = file_view(&files);
    AdmissionReview review;
    Verdict verdict;
    Diag diag = {0};
    if (!review_parse(arena, body, &view, &review, &diag)) {
        buf_add(outcome, require_described(arena, &diag));
        return false;
    }
    review.request.time = request_time(0);
    Str before = json_text(arena, review.request.object);
    bool has_verdict = admit(arena, engine->set, &review.request, &view, options, &verdict, &diag);
    if (!has_verdict && engine->has_unreadable_namespace) {
        buf_add(outcome, require_described(arena, &diag));
        return false;
    }
    REQUIRE(arena, has_verdict, "no verdict: %s", diag.message);
    require_text(arena, "the object afterwards", json_text(arena, review.request.object), before);
    Buf reply = buf_in(arena);
    if (!has_verdict || !review_write_reply(arena, &review, &verdict, &reply)) {
        REQUIRE(arena, false, "no reply");
        return false;
    }
    require_confined(arena, &verdict.results);
    require_reply(arena, &review.request, &verdict,
                  (options->phase & ADMIT_MUTATE) && !options->warn_only, buf_str(&reply));
    buf_add(outcome, buf_str(&reply));
    return verdict.allowed;
}
