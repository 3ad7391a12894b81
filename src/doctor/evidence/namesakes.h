// doctor/evidence/namesakes.h: decides whose caBundle is at fault when two configurations have a
// webhook of the same name at the same address. The API server's error then fits both.
#pragma once

#include "doctor/evidence/evidence.h"

// Whether an error with this symptom, which names the webhook, is about its namesake instead.
bool namesake_takes_blame(Arena *arena, const DoctorEvidence *evidence,
                          const DoctorWebhook *webhook, DoctorSymptom symptom);

// The namesake from which the webhook could be told apart only by its age, or NULL.
const DoctorWebhook *namesake_in_doubt(Arena *arena, const DoctorEvidence *evidence,
                                       const DoctorWebhook *webhook);

// Two configurations may have webhooks of the same name. An error message can then be attributed
// only by the Service or URL in it, if it has one.
bool doctor_shares_name(const DoctorEvidence *evidence, const DoctorWebhook *webhook,
                        bool of_any_kind);
