// controller/background/run_problems.h: the problems of a run over many objects. Each lasts until a
// later run has ended without it, so one about an object that has since gone does not stay.
#pragma once

#include "controller/background/background.h"
#include "kube/store.h"

// Set the first member, and zero the rest.
typedef struct {
    Background *background;

    // Private. The names of their objects are the subjects.
    KubeStore *earlier, *current;
} RunProblems;

// As background_set_problem.
void run_problems_add(RunProblems *problems, const Policy *policy, Str subject, const char *reason,
                      const Diag *diag);

// The same for a problem with one object, which is the subject and leads the message.
void run_problems_add_object(RunProblems *problems, Arena *scratch, const Policy *policy,
                             Value object, const char *reason, Diag diag);

// For a problem that has ended before the run has.
void run_problems_remove(RunProblems *problems, const Policy *policy, Str subject);

void run_problems_end(RunProblems *problems, const Policy *policy);

// Clears all that were added.
void run_problems_close(RunProblems *problems, const Policy *policy);
