#include "controller/background/activity.h"

#include "base/hash.h"
#include "policy/dialect/dialect.h"

#include <search.h>
#include <stdlib.h>

const char *const background_action_names[] = {"created", "updated", "deleted"};

// Both kinds of record begin with the Str that they are found by.
static int compare_keys(const void *left, const void *right) {
    return str_compare(*(const Str *)left, *(const Str *)right);
}

static void *find(void *const *tree, Str key) {
    void **node = tfind(&key, tree, compare_keys);
    return node ? *node : NULL;
}

// Copies a string into the memory that follows a record.
static Str copy_to(char *to, Str text) {
    memcpy(to, str_chars(text), text.len);
    return (Str){to, text.len};
}

// ---- Problems ----

ActivityProblem *activity_next_problem(const PolicyActivity *activity,
                                       const ActivityProblem *problem) {
    ListLink *link = problem ? problem->link.next : activity->problems.next;
    return link == &activity->problems ? NULL : LINKED_LIST_ITEM(link, ActivityProblem, link);
}

static ActivityProblem *add_problem(PolicyActivity *activity, Str subject) {
    ActivityProblem *problem = activity->problem_count < ACTIVITY_MAX_PROBLEMS
                                   ? calloc(1, sizeof *problem + subject.len)
                                   : NULL;
    if (!problem)
        return NULL;
    problem->subject = copy_to((char *)(problem + 1), subject);
    if (!tsearch(problem, &activity->problems_by_subject, compare_keys)) {
        free(problem);
        return NULL;
    }
    linked_list_init(&problem->link);
    linked_list_append(&activity->problems, &problem->link);
    activity->problem_count++;
    return problem;
}

bool activity_set_problem(PolicyActivity *activity, Str subject, const char *reason, Str message) {
    ActivityProblem *problem = find(&activity->problems_by_subject, subject);
    if (problem && strcmp(problem->reason, reason) == 0 &&
        str_eq(buf_str(&problem->message), message))
        return false;
    problem = problem ? problem : add_problem(activity, subject);
    if (!problem)
        return false;
    problem->reason = reason;
    buf_clear(&problem->message);
    buf_add(&problem->message, message);
    return true;
}

static void free_problem(void *data) {
    ActivityProblem *problem = data;
    buf_free(&problem->message);
    free(problem);
}

bool activity_clear_problem(PolicyActivity *activity, Str subject) {
    ActivityProblem *problem = find(&activity->problems_by_subject, subject);
    if (!problem)
        return false;
    tdelete(problem, &activity->problems_by_subject, compare_keys);
    linked_list_remove(&problem->link);
    activity->problem_count--;
    free_problem(problem);
    return true;
}

bool activity_shows_problem(const PolicyActivity *activity, Str subject) {
    const ActivityProblem *problem = NULL;
    for (size_t i = 0; i < ACTIVITY_SHOWN_PROBLEMS; i++) {
        problem = activity_next_problem(activity, problem);
        if (!problem || str_eq(problem->subject, subject))
            return problem != NULL;
    }
    return false;
}

// ---- Previews ----

// The tree of previews holds hashes in place of pointers.
static int compare_hashes(const void *left, const void *right) {
    return ((uintptr_t)left > (uintptr_t)right) - ((uintptr_t)left < (uintptr_t)right);
}

static void free_nothing(void *hash) {
    (void)hash;
}

bool activity_add_preview(PolicyActivity *activity, BackgroundAction action, KubeObjectRef object) {
    uint64_t hash = hash_combine(action, hash_str(object.kind)), total = 0;
    hash = hash_combine(hash_combine(hash, hash_str(object.namespace_name)), hash_str(object.name));
    const void *key = (const void *)(uintptr_t)hash; // NOLINT(performance-no-int-to-ptr): a hash
    for (size_t i = 0; i < BACKGROUND_ACTION_COUNT; i++)
        total += activity->previewed[i];
    bool is_new = total < ACTIVITY_MAX_PREVIEWS &&
                  !tfind(key, &activity->previews, compare_hashes) &&
                  tsearch(key, &activity->previews, compare_hashes);
    activity->previewed[action] += is_new;
    return is_new;
}

static void clear_previews(PolicyActivity *activity) {
    tdestroy(activity->previews, free_nothing);
    activity->previews = NULL;
    memset(activity->previewed, 0, sizeof activity->previewed);
}

// ---- Policies ----

PolicyActivity *activity_find(const ActivityTable *table, Str key) {
    return find(&table->by_key, key);
}

PolicyActivity *activity_of(ActivityTable *table, const Policy *policy) {
    Str key = policy ? policy->key : STR(""), name = policy ? policy->name : STR("");
    PolicyActivity *activity = activity_find(table, key);
    if (activity)
        return activity;
    activity = calloc(1, sizeof *activity + key.len + name.len);
    if (!activity)
        return NULL;
    activity->key = copy_to((char *)(activity + 1), key);
    activity->name = copy_to((char *)(activity + 1) + key.len, name);
    activity->kind = policy ? policy->type->name : "";
    activity->document_hash = policy ? value_hash(policy->document.value) : 0;
    if (!tsearch(activity, &table->by_key, compare_keys)) {
        free(activity);
        return NULL;
    }
    linked_list_init(&activity->problems);
    linked_list_init(&activity->link);
    linked_list_append(&table->policies, &activity->link);
    return activity;
}

PolicyActivity *activity_next(const ActivityTable *table, const PolicyActivity *activity) {
    ListLink *link = activity ? activity->link.next : table->policies.next;
    return link == &table->policies ? NULL : LINKED_LIST_ITEM(link, PolicyActivity, link);
}

static void free_activity(void *data) {
    PolicyActivity *activity = data;
    tdestroy(activity->problems_by_subject, free_problem);
    clear_previews(activity);
    buf_free(&activity->last_action);
    free(activity);
}

void activity_follow(ActivityTable *table, const PolicySet *set) {
    for (size_t i = 0; i < policy_set_count(set); i++) {
        const Policy *policy = policy_set_at(set, i);
        PolicyActivity *activity = activity_find(table, policy->key);
        if (!activity)
            continue;
        uint64_t hash = value_hash(policy->document.value);
        if (hash != activity->document_hash)
            clear_previews(activity);
        activity->document_hash = hash;
        activity->is_kept = true;
    }
    for (PolicyActivity *activity = activity_next(table, NULL), *next; activity; activity = next) {
        next = activity_next(table, activity);
        if (activity->is_kept || activity->key.len == 0) {
            activity->is_kept = false;
            continue;
        }
        tdelete(activity, &table->by_key, compare_keys);
        linked_list_remove(&activity->link);
        free_activity(activity);
    }
}

void activity_clear(ActivityTable *table) {
    tdestroy(table->by_key, free_activity);
    table->by_key = NULL;
    linked_list_init(&table->policies);
}
