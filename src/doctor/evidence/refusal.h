// doctor/evidence/refusal.h: reads the message with which the API server refused a write, from a
// dry run, an Event or a condition. It does no I/O, and its results point into the message.
#pragma once

#include "doctor/evidence/symptom.h"

typedef enum {
    REFUSAL_NONE,
    REFUSAL_OTHER,
    // These three name a webhook or a policy.
    REFUSAL_CALL_FAILED,
    REFUSAL_BY_WEBHOOK,
    REFUSAL_BY_POLICY,
    // The rest name none, although a mutation may be their cause.
    REFUSAL_PATCH,       // a patch does not apply
    REFUSAL_UNDECODABLE, // the patched object is no longer of its kind
    REFUSAL_INVALID,
    REFUSAL_POD_SECURITY,
    REFUSAL_QUOTA,
    REFUSAL_LIMIT_RANGE,
    REFUSAL_REFERENCE, // to a PriorityClass, a RuntimeClass or a ServiceAccount
} DoctorRefusalKind;

typedef struct {
    DoctorRefusalKind kind;
    Str message;
    Str name; // of the webhook or policy
    Str text; // the words of that webhook or policy; otherwise the whole message
} DoctorRefusal;

DoctorRefusal refusal_read(Str message);

// Whether the API server's message is about a patch that it could not apply.
bool refusal_is_patch_error(Str message);

// Whether that message shows that the pod had no volumes or no mounts, and so no token volume.
bool refusal_misses_token_volume(Str message);

// One error of a REFUSAL_INVALID, as in `spec.containers[1].name: Duplicate value: "proxy"`.
typedef struct {
    Str field, type;
    Str value; // without its quotes; empty if the error shows none
    bool is_string;
    Str detail; // all that follows the type
} DoctorFieldError;

// Iterates: for (DoctorFieldError error; refusal_next_field_error(&rest, &error);)
bool refusal_next_field_error(Str *rest, DoctorFieldError *out);

// Whether the error says that a list has an item twice.
bool field_error_is_duplicate(const DoctorFieldError *error);

// Whether a webhook's text is that of an error in its own code, such as a recovered panic.
bool text_shows_crash(Str text);

// Whether a webhook's text about a Scale, an Eviction or a Binding shows that it expected another
// kind of object.
bool text_shows_wrong_kind(Arena *arena, Str text);

// Whether a webhook's text may be about something that a made-up object refers to, and that does
// not exist: its owner, its image, or the object itself.
bool text_may_show_failed_lookup(Arena *arena, Str text);

// Whether a denial speaks of scaling or of replicas, as one that is meant for a Scale does.
bool text_is_about_scaling(Arena *arena, Str text);

// Whether a denial says that somebody else may make the request.
bool text_reserves_for_another(Arena *arena, Str text);
