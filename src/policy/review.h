// policy/review.h: AdmissionReview, v1 and v1beta1: bytes in, bytes out.
#pragma once

#include "policy/admit.h"

typedef struct {
    Str api_version; // the request's, which the reply must repeat
    AdmissionRequest request;
} AdmissionReview;

bool review_is_document(Value document);

// Fails, saying why, if `body` is not a review. *out points into `body`.
MUST_USE bool review_parse(Arena *arena, Str body, const ClusterView *view, AdmissionReview *out,
                           Diag *diag);

// Appends the reply. Its patch is the difference between the request's object and the verdict's.
// False if the arena or `out` is full: then no part of it may be sent.
MUST_USE bool review_write_reply(Arena *arena, const AdmissionReview *review,
                                 const Verdict *verdict, Buf *out);
