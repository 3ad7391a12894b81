// doctor/evidence/conversions.h: whether a conversion webhook can convert the objects that are
// stored. One object that it cannot convert makes every list in that version fail.
// collect/calls/stored_conversions.c fills this in, using only reads.
#pragma once

#include "doctor/evidence/evidence.h"

#define MAX_OBJECTS_CONVERTED 500

typedef struct {
    Str namespace_name, name;
    Str error; // the API server's
} DoctorUnconverted;

struct DoctorConversions {
    KubeFetchStatus fetch; // FAILED if some stored objects were not tried
    Str version;           // the first version whose list fails in the webhook, or empty
    Str error;             // that list's error
    Str readable_version;  // a version whose list succeeds, or empty
    size_t converted;      // how many objects could be read in `version`, one by one
    VEC(DoctorUnconverted) failed;
};

// Whether the error is the webhook's answer, or shows only for some objects. Any other is a failed
// call, which the checks of the network and of certificates explain.
static inline bool conversions_blame_objects(const DoctorConversions *conversions) {
    if (!conversions || !conversions->version.len)
        return false;
    DoctorSymptom symptom = symptom_of(conversions->error);
    return (symptom == SYMPTOM_HUNG_UP && conversions->converted > 0) ||
           (!str_contains(conversions->error, STR("Post \"")) &&
            symptom != SYMPTOM_PATH_NOT_FOUND && symptom != SYMPTOM_BUNDLE_NOT_PEM);
}
