// Kyverno's resource.Post, which creates any object. Evaluation in usher changes nothing and may be
// repeated, so it takes only access reviews, which the API server answers and does not store.
#include "cel/lib/kyverno/resource.h"

#include "cel/to_json.h"
#include "data/build.h"

#define POST_FAILED "failed to create resource: "

// Each review is a request to the API server. This lets an expression make fewer than twenty.
#define REVIEW_COST 50000

bool cel_resource_check_post(Arena *arena, const CelExpr *call, Diag *diag) {
    (void)arena;
    Str api_version, resource;
    if (!cel_resource_read_constant(call, 0, "apiVersion", &api_version, diag) ||
        !cel_resource_read_constant(call, 1, "resource", &resource, diag))
        return false;
    if (str_is(api_version, "authorization.k8s.io/v1") &&
        str_is_one_of(resource, "subjectaccessreviews localsubjectaccessreviews"))
        return true;
    diag_set_fix(diag, "%s",
                 str_has_prefix(resource, STR("selfsubject"))
                     ? "post to 'subjectaccessreviews', and name the user in spec.user"
                     : "create objects with a GeneratingPolicy, or keep this policy in Kyverno");
    return diag_fail_code(diag, DIAG_UNSUPPORTED, call->args[1]->span,
                          "%.*s creates %.*s %.*s, and usher posts only the subjectaccessreviews "
                          "and localsubjectaccessreviews of authorization.k8s.io/v1",
                          STR_ARG(call->name), STR_ARG(api_version), STR_ARG(resource));
}

uint64_t cel_resource_post_cost(const Value *args, size_t count) {
    (void)args, (void)count;
    return REVIEW_COST;
}

// What the API server would refuse in any review, so that files give the same error. NULL if none.
static const char *spec_problem(Value spec) {
    if (value_is_set(value_field(spec, "resourceAttributes")) ==
        value_is_set(value_field(spec, "nonResourceAttributes")))
        return "spec must have exactly one of resourceAttributes and nonResourceAttributes";
    if (value_text(spec, "user").len == 0 && value_item_count(value_field(spec, "groups")) == 0)
        return "spec must have a user or a group";
    return NULL;
}

static Value send_review(CelEval *eval, Value review) {
    Value spec = value_field(review, "spec");
    const CelHost *host = eval->host;
    const char *problem =
        host && host->post_access_review ? spec_problem(spec) : "there is no authorizer to ask";
    if (problem)
        return cel_error(eval, POST_FAILED "%s", problem);
    Value status = host->post_access_review(host->self, eval->arena, spec);
    if (!value_exists(status) || eval->arena->exhausted)
        return cel_no_memory(eval);
    if (cel_is_error(status))
        return cel_error(eval, POST_FAILED "%.*s", STR_ARG(cel_error_text(status)));
    return value_with(eval->arena, review, STR("status"), status);
}

// If the arena has filled up, the review may lack fields, and must not be sent.
static Value review_of(CelEval *eval, Value body) {
    Value review = cel_to_json(eval, body, CEL_JSON_TEXT);
    return eval->arena->exhausted ? cel_no_memory(eval) : review;
}

Value cel_resource_post(CelEval *eval, const Value *args) {
    Str namespace_name = value_str(args[2]);
    Value review = review_of(eval, args[value_exists(args[3]) ? 3 : 2]);
    if (cel_is_error(review))
        return review;
    bool is_local = str_has_prefix(value_str(args[1]), STR("local"));
    if (is_local != (namespace_name.len > 0))
        return cel_error(eval, POST_FAILED "%.*s %s", STR_ARG(value_str(args[1])),
                         is_local ? "need a namespace" : "have no namespace");
    if (is_local &&
        !str_eq(value_text(review, "spec.resourceAttributes.namespace"), namespace_name))
        return cel_error(eval, POST_FAILED "spec.resourceAttributes.namespace must be '%.*s'",
                         STR_ARG(namespace_name));
    return send_review(eval, review);
}

// The host refuses a review that asks about anything outside the policy's namespace.
Value cel_resource_post_in_own_namespace(CelEval *eval, const Value *args) {
    Value review = review_of(eval, args[2]);
    return cel_is_error(review) ? review : send_review(eval, review);
}
