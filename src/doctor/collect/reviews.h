// doctor/collect/reviews.h: builds every review that doctor and explain send to a webhook.
//
// A webhook with side effects must be able to tell that the request is a dry run, and webhooks
// differ in where they look. So a review says it in each place in which a real dry run can.
#pragma once

#include "doctor/evidence/evidence.h"

// A random UUID.
Str doctor_random_uid(Arena *arena);

// "v1" or "v1beta1", whichever the webhook lists first.
Str doctor_review_version(const DoctorWebhook *webhook);

// The AdmissionReview that the API server would send this webhook for a dry run of the request, in
// the version that the webhook asks for, and with a new uid. The request need not be a dry run.
Value doctor_make_review(Arena *arena, const DoctorWebhook *webhook,
                         const AdmissionRequest *request);

// The ConversionReview that asks for `object` in that version of the webhook's CRD.
Value doctor_make_conversion_review(Arena *arena, const DoctorWebhook *webhook, Value object,
                                    Str version);

// Why the review might cause a side effect in this webhook and must not be sent, or NULL.
const char *doctor_review_refusal(const DoctorWebhook *webhook, Value review);
