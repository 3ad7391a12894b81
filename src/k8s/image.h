// k8s/image.h: what an evaluation can ask about a container image, through ClusterView.image.
//
// Within one review a tag stands for one digest, in every answer. So what is verified is what is
// pinned.
#pragma once

#include "k8s/pull_secret.h"
#include "signature/verify.h"

// The credentials to try. With none of this set, they are the process's own.
typedef struct {
    PullSecretRefVec secrets; // tried first
    bool omits_own_credentials;
} ImageAccess;

// Where signatures are looked for. With none of this set, that is beside the image.
typedef struct {
    Str repository; // another one, with its registry
    Str tag_prefix; // goes before cosign's legacy tags
} SignatureLocation;

typedef enum {
    IMAGE_DIGEST, // needs no registry if the reference has a digest
    IMAGE_METADATA,
    // Bundles and cosign's legacy signatures, or Notation's signatures, as suits the signer.
    IMAGE_SIGNATURES,
    // Bundles and cosign's legacy attestations. For a Notation signer: the signatures of each of
    // the image's referrers that has `artifact_type`, with that referrer's layer as the `payload`.
    IMAGE_ATTESTATIONS,
} ImageQuestionType;

typedef struct ImageQuestion {
    ImageQuestionType type;
    Str reference; // as written, and read as a container runtime reads it
    ImageAccess access;

    // For signatures and attestations. If the signer has no trusted root, the process's is used.
    const SignerSpec *signer;
    SignatureLocation location;
    Str artifact_type;
} ImageQuestion;

typedef struct ImageAnswer {
    Str digest;     // of the manifest or the index that the reference stands for
    Value metadata; // the map that Kyverno's image.GetMetadata gives

    // These two are the arguments of claims_check, in signature/claims.h.
    SignatureCheckVec checks;
    Str unfetched;
    // Some are unfetched because what the repository holds is malformed or beyond a limit. Unlike
    // an outage, that is in the power of anyone who can push there.
    bool has_unusable_content;
} ImageAnswer;
