// scan/generate/decide.h: decides what to do about one generated object. The controller carries the
// decision out, and `audit` shows it.
//
// For one trigger: call generate_evaluate, then generate_decide for each desired object, and then
// generate_decide_unwanted for each other object whose labels name the policy and that trigger.
#pragma once

#include "scan/generate/desired.h"

typedef enum {
    GENERATE_LEAVE,
    GENERATE_CREATE,
    GENERATE_UPDATE,
    GENERATE_DELETE,
    GENERATE_NAME_TAKEN, // leave, and report: the stored object is not this trigger's
} GenerateAction;

typedef struct {
    GenerateAction action;
    const char *reason; // a few words with no full stop
    Value object;       // what to create, or the update with the stored uid and resourceVersion
    // For an update that removes what others have added: the same update, but keeping that. The
    // API server may refuse the first, since it fills in some fields that cannot be changed.
    Value lenient;
    bool only_removes; // the stored object has all that is desired
} GenerateDecision;

// What the controller remembers of an object. Without a controller it is all false.
typedef struct {
    bool is_known;        // it was created or found for this trigger before
    bool has_changed;     // the desired object has changed since then
    bool keeps_additions; // fields that others added are immutable, or keep coming back
    bool is_trigger_updated;
} GenerateHistory;

// `stored` is the object with the desired name, with its managedFields, or absent.
GenerateDecision generate_decide(Arena *arena, const Policy *policy, const DesiredObject *desired,
                                 Value stored, GenerateHistory history);

// For an object of the trigger that is not among the desired ones.
GenerateDecision generate_decide_unwanted(const Policy *policy, const Desired *desired,
                                          LeftAlone left_alone, const KindInfo *kind, Value stored);
