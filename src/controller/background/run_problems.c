#include "controller/background/run_problems.h"

#include "data/build.h"
#include "k8s/object.h"

#define MAX_SCRATCH_MEMORY (256 * MIB)

// If memory runs out here, the problem is still reported, and stays until its policy goes.
void run_problems_add(RunProblems *problems, const Policy *policy, Str subject, const char *reason,
                      const Diag *diag) {
    background_set_problem(problems->background, policy, subject, reason, diag);
    if (problems->earlier)
        kube_store_remove(problems->earlier, STR(""), subject);
    if (!problems->current && !(problems->current = kube_store_new(NULL)))
        return;
    Arena scratch = arena_make(MAX_SCRATCH_MEMORY);
    Value metadata = MAP_OF(&scratch, FIELD("name", value_string(subject)));
    Value entry = MAP_OF(&scratch, FIELD("metadata", metadata));
    if (!scratch.exhausted)
        (void)!kube_store_put(problems->current, entry);
    arena_free(&scratch);
}

void run_problems_add_object(RunProblems *problems, Arena *scratch, const Policy *policy,
                             Value object, const char *reason, Diag diag) {
    Str title = object_title(scratch, object);
    diag_set(&diag, diag.span, "%.*s: %s", STR_ARG(title), diag.message);
    run_problems_add(problems, policy, title, reason, &diag);
}

void run_problems_remove(RunProblems *problems, const Policy *policy, Str subject) {
    background_clear_problem(problems->background, policy, subject);
    if (problems->current)
        kube_store_remove(problems->current, STR(""), subject);
}

void run_problems_end(RunProblems *problems, const Policy *policy) {
    if (problems->earlier) {
        Arena scratch = arena_make(MAX_SCRATCH_MEMORY);
        Value ended = kube_store_list(problems->earlier, &scratch, STR(""));
        for (size_t i = 0; i < value_item_count(ended); i++)
            background_clear_problem(problems->background, policy, object_name(ended.items[i]));
        arena_free(&scratch);
        kube_store_free(problems->earlier);
    }
    problems->earlier = problems->current;
    problems->current = NULL;
}

// The first call clears the problems of the earlier run, and the second those of the current one.
void run_problems_close(RunProblems *problems, const Policy *policy) {
    run_problems_end(problems, policy);
    run_problems_end(problems, policy);
}
