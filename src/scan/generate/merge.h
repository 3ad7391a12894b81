// scan/generate/merge.h: lays a desired object over a stored one.
//
// What the stored object has beyond the desired one came from one of three places. usher or the
// policy's engine wrote it earlier, and managedFields say so: the policy has dropped it. Or the API
// server or a webhook filled it in, and will again. Or another writer added it.
#pragma once

#include "policy/background.h"

// The part of an object that a policy can decide: all but its status and what the API server keeps
// in its metadata.
Value generate_content(Arena *arena, Value object);

// The fields that usher or the engine wrote, in the form of managedFields. Absent if there are
// none.
Value generate_own_fields(Arena *arena, const GeneratedLabels *labels, Value stored);

// Whether `stored` has all that `desired` has, and perhaps more.
bool generate_covers(Value stored, Value desired);

// Both give the object to write, with the stored uid and resourceVersion. They drop `own_fields`
// that are no longer desired, and keep the labels, annotations, owners and finalizers that others
// have added. The second keeps what others have added anywhere.
Value generate_replace(Arena *arena, Value stored, Value desired, Value own_fields);
Value generate_merge(Arena *arena, Value stored, Value desired, Value own_fields);

// Gives `desired` the stored value of each field that `stable` lacks: see DesiredObject.
Value generate_keep_volatile(Arena *arena, Value stored, Value desired, Value stable);
