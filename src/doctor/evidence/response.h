// doctor/evidence/response.h: reads a webhook's answer as the API server would. It does no I/O, and
// what it gives lives in the arena.
#pragma once

#include "doctor/evidence/evidence.h"

typedef enum {
    RESPONSE_NONE,       // nothing was learnt: `text` says why
    RESPONSE_HUNG_UP,    // it took the review and closed the connection
    RESPONSE_HTTP_ERROR, // these two are failed calls, so the failurePolicy decides
    RESPONSE_MALFORMED,
    RESPONSE_BAD_PATCH, // refuses the request whatever the failurePolicy
    RESPONSE_DENIED,
    RESPONSE_ALLOWED,
} DoctorResponseKind;

typedef struct {
    DoctorResponseKind kind;
    Str text;        // the rule that it breaks, the patch's error, or the message of the denial
    Value object;    // if allowed: with the patch applied. Absent if that is not known
    Value operation; // of a bad patch: the first that fails
} DoctorResponse;

DoctorResponse response_of_review(Arena *arena, const DoctorWebhook *hook,
                                  const DoctorReview *review);

// What a dry run shows of this hook. Its `object` has the changes of all other hooks too.
DoctorResponse response_of_dry_run(Arena *arena, const DoctorWebhook *hook,
                                   const DoctorDryRun *dry_run);

// Whether the API server's message is about a patch that it could not apply.
bool response_is_patch_error(Str message);
