// doctor/evidence/response.h: interprets a webhook's response as the API server would. It does no
// I/O, and its results live in the arena.
#pragma once

#include "doctor/evidence/evidence.h"
#include "doctor/evidence/refusal.h"

typedef enum {
    RESPONSE_NONE,       // nothing was learnt: `text` says why
    RESPONSE_HUNG_UP,    // the pod accepted the review and closed the connection
    RESPONSE_HTTP_ERROR, // this and MALFORMED are failed calls, so failurePolicy decides
    RESPONSE_MALFORMED,
    RESPONSE_BAD_PATCH, // refuses the request whatever the failurePolicy
    RESPONSE_DENIED,
    RESPONSE_ALLOWED,
} DoctorResponseKind;

typedef struct {
    DoctorResponseKind kind;
    Str text;            // the broken protocol rule, the patch error, or the denial message
    Value object;        // if allowed, the patched object; absent if that is not known
    Value operation;     // for a bad patch, the first operation that fails
    bool patches_delete; // the patch is bad because a DELETE has no object to patch
    // If malformed because the server speaks only one version of AdmissionReview: "v1beta1" or
    // "v1".
    const char *spoken_version;
} DoctorResponse;

DoctorResponse response_of_review(Arena *arena, const DoctorWebhook *webhook,
                                  const DoctorReview *review);

// What a dry run shows about this webhook's response. The `object` also has the changes made by all
// other mutating webhooks.
DoctorResponse response_of_dry_run(Arena *arena, const DoctorWebhook *webhook,
                                   const DoctorDryRun *dry_run);
