// policy/eval/images.h: how a policy of any dialect asks about a container image.
//
// A CEL function gets the context from context_of. Its overload must have CEL_READS_IMAGES, so that
// the policy's needs follow. While the view is pending every answer is "could not tell", and the
// caller should go on to its other images, so that they are all fetched side by side.
#pragma once

#include "k8s/image.h"
#include "policy/eval/context.h"
#include "signature/claims.h"

// Asks the view on behalf of context->policy. To the Secrets in `question`, this adds those that
// the policy names, and the imagePullSecrets of the pod or the template under review. A namespaced
// policy gets only Secrets of its own namespace, and never usher's own credentials.
//
// FACT_MISSING means that there is no such image, or that the text is no reference. FACT_FAILED
// means "could not tell". Either has an `error`.
Fact images_ask(EvalContext *context, ImageQuestion question, ImageAnswer *out);

typedef struct {
    Fact fact; // of images_ask
    // An image that is not there is CLAIMS_UNMET, and a fact that failed is CLAIMS_UNKNOWN.
    ClaimsResult claims;
    Str digest;                // that was judged
    bool has_unusable_content; // as in ImageAnswer
} ImageVerification;

// Asks a question about signatures or attestations, and tells the observer what came of it.
ImageVerification images_verify(EvalContext *context, ImageQuestion question,
                                const SignatureClaims *claims);

// The CEL error for a fact that is not known. If that is because a registry could not tell, the
// error has the code CEL_ERROR_UNAVAILABLE.
Value images_error(Fact fact);

// The path of the pod spec in a Pod or a built-in workload, such as "spec.template.spec". Empty for
// any other kind.
Str images_pod_spec_path(Arena *arena, Gvk kind);
