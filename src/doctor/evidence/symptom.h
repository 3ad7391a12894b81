// doctor/evidence/symptom.h: classifies the API server's error message for a failed webhook call.
// The wording changes between Kubernetes releases, so only fragments are matched.
#pragma once

#include "base/str.h"

// Ordered by the stage of a call at which they occur. Checks rely on this order: a call that fails
// with a later symptom got past the earlier ones.
typedef enum {
    SYMPTOM_NONE,
    SYMPTOM_BUNDLE_NOT_PEM,
    SYMPTOM_NO_SERVICE,
    SYMPTOM_NO_SERVICE_PORT,
    SYMPTOM_NO_ENDPOINTS,
    SYMPTOM_NO_SUCH_HOST,
    SYMPTOM_NO_TUNNEL,
    SYMPTOM_PROXY,
    SYMPTOM_ADDRESS_NOT_ALLOWED,
    SYMPTOM_NO_ROUTE,
    SYMPTOM_REFUSED,
    SYMPTOM_DIAL_TIMEOUT,
    SYMPTOM_DEADLINE, // ambiguous: both dropped packets and a slow handler cause it
    SYMPTOM_HANDSHAKE_TIMEOUT,
    SYMPTOM_NOT_TLS,
    SYMPTOM_HUNG_UP,
    SYMPTOM_CLIENT_CERTIFICATE,
    SYMPTOM_TLS_ALERT,
    SYMPTOM_EXPIRED,
    SYMPTOM_NO_NAMES, // the certificate has no DNS name, which is typical of a service mesh
    SYMPTOM_WRONG_NAME,
    SYMPTOM_UNKNOWN_AUTHORITY,
    SYMPTOM_UNFIT_CERTIFICATE, // any other X.509 verification error
    SYMPTOM_PATH_NOT_FOUND,
    SYMPTOM_BAD_RESPONSE,
    SYMPTOM_OTHER,
} DoctorSymptom;

// Classifies an error message. Never returns SYMPTOM_NONE.
DoctorSymptom symptom_of(Str error);

// The NAME in `failed calling webhook "NAME": ...`, or empty.
Str symptom_failed_webhook(Str message);

// The NAME in `admission webhook "NAME" denied the request`, or empty.
Str symptom_denying_webhook(Str message);

// What follows the webhook's name and URL in the message of a failed call.
Str symptom_cause(Str message);

// The text between the first `before` and the next `after`, or empty.
Str text_between(Str text, const char *before, const char *after);

// What follows the first `mark`, or the whole text if it has none.
Str text_after(Str text, Str mark);

// Whether the text contains any of the parts.
bool text_has_any(Str text, const char *const *parts, size_t count);
