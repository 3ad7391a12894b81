// policy/run/select.h: finds the policies and bindings that a request falls under, with their
// params and the version of the objects that each is to see.
#pragma once

#include "policy/run/scope.h"

// A policy under one of its bindings.
typedef struct {
    const Policy *policy;
    const Binding *binding; // NULL if the error is the policy's own
    Str error;              // in the configuration; if there is one, the rest is not set
    Gvr resource;
    Gvk kind;
    Value params; // a list, not empty: the policy runs once for each, and null stands for none
} Application;

typedef VEC(Application) ApplicationVec;

// Appends them by policy and binding. Selectors read the object in the context's matcher.
void select_applications(Context *context, const PolicySet *set, bool mutating,
                         ApplicationVec *out);

// The objects in the application's version, with its param number `param`.
Subject application_subject(Context *context, const Application *application, size_t param);

// Runs the policy's matchConditions.
Conditions application_conditions(Context *context, const Application *application,
                                  const Subject *subject);

// `object`, of the kind `from`, as the kind `to`.
Value relabel_object(Arena *arena, Value object, Gvk from, Gvk to);
