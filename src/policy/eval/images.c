#include "policy/eval/images.h"

#include "data/scalar/image_reference.h"
#include "k8s/workload.h"

// Each may cost a request to the API server, and one to the registry.
#define MAX_POD_SECRETS 16

Str images_pod_spec_path(Arena *arena, Gvk kind) {
    if (kind.group.len == 0 && str_is(kind.kind, "Pod"))
        return STR("spec");
    const WorkloadKind *workload = workload_kind_of(kind);
    return workload ? str_concat(arena, str_from(workload->template_path), STR(".spec")) : STR("");
}

static void add_secrets(Arena *arena, const PullSecretRefVec *secrets, Str own_namespace,
                        PullSecretRefVec *out) {
    for (size_t i = 0; i < secrets->len; i++)
        if (own_namespace.len == 0 || str_eq(secrets->items[i].namespace_name, own_namespace))
            (void)VEC_PUSH(arena, out, secrets->items[i]);
}

static void add_pod_secrets(const EvalContext *context, PullSecretRefVec *out) {
    const AdmissionRequest *request = context->matcher.request;
    Str path = images_pod_spec_path(context->arena, request->kind);
    if (path.len == 0 || request->namespace_name.len == 0)
        return;
    Value object = value_is_set(request->object) ? request->object : request->old_object;
    if (value_is_set(context->matcher.object))
        object = context->matcher.object;
    Value named = value_field(value_path(object, path.ptr), "imagePullSecrets");
    for (size_t i = 0; i < size_min(value_item_count(named), MAX_POD_SECRETS); i++) {
        PullSecretRef secret = {request->namespace_name, value_text(named.items[i], "name"), true};
        if (secret.name.len > 0)
            (void)VEC_PUSH(context->arena, out, secret);
    }
}

static ImageAccess access_of(const EvalContext *context, const ImageAccess *asked) {
    const Policy *policy = context->policy;
    Str own = policy ? policy->namespace_name : STR("");
    ImageAccess access = {.omits_own_credentials = asked->omits_own_credentials || own.len > 0 ||
                                                   (policy && policy->omits_own_credentials)};
    add_secrets(context->arena, &asked->secrets, own, &access.secrets);
    if (policy)
        add_secrets(context->arena, &policy->pull_secrets, own, &access.secrets);
    add_pod_secrets(context, &access.secrets);
    return access;
}

Fact images_ask(EvalContext *context, ImageQuestion question, ImageAnswer *out) {
    const ClusterView *view = context->matcher.view;
    *out = (ImageAnswer){0};
    // A Context may give metadata under any text.
    if (question.type != IMAGE_METADATA &&
        !image_reference_parse(question.reference, &(ImageReference){0}))
        return (Fact){FACT_MISSING, str_format(context->arena, "'%.*s' is not an image reference",
                                               STR_ARG(question.reference))};
    if (!view->image)
        return (Fact){FACT_FAILED, STR("there is no registry to ask")};
    question.access = access_of(context, &question.access);
    return view->image(view->self, context->arena, &question, out);
}

ImageVerification images_verify(EvalContext *context, ImageQuestion question,
                                const SignatureClaims *claims) {
    ImageAnswer answer;
    ImageVerification found = {images_ask(context, question, &answer)};
    if (found.fact.state == FACT_KNOWN)
        found.claims = claims_check(context->arena, &answer.checks, answer.unfetched, claims);
    else
        found.claims =
            (ClaimsResult){found.fact.state == FACT_MISSING ? CLAIMS_UNMET : CLAIMS_UNKNOWN, NULL,
                           found.fact.error};
    found.digest = answer.digest;
    found.has_unusable_content = answer.has_unusable_content;
    ClaimsOutcome outcome = found.claims.outcome;
    NOTIFY(context, .type = POLICY_EVENT_IMAGE, .policy = context->policy,
           .outcome = outcome == CLAIMS_MET     ? POLICY_OUTCOME_PASS
                      : outcome == CLAIMS_UNMET ? POLICY_OUTCOME_FAIL
                                                : POLICY_OUTCOME_ERROR,
           .image = question.reference,
           .error = outcome == CLAIMS_MET ? str_concat(context->arena, STR("signed by "),
                                                       found.claims.match->signed_by)
                                          : found.claims.reason);
    return found;
}

Value images_error(Fact fact) {
    return cel_error_with_code(fact.state == FACT_FAILED ? CEL_ERROR_UNAVAILABLE : CEL_ERROR_OTHER,
                               fact.error);
}
