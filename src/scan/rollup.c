#include "scan/rollup.h"

// The groups that exist when SCAN_ROLLUP_MEMORY is reached may still grow.
#define HARD_MEMORY_LIMIT (16 * SCAN_ROLLUP_MEMORY)

// The findings of the objects of one controller, as a result of that controller. Its `workload` is
// the controller's own controller, as far as the names of those objects tell.
struct ScanGroup {
    ScanResult result;
    bool is_taken;
};

// ---- Merging findings. What is added is copied into `arena`. ----

static bool is_moved(const ScanOutcome *outcome) {
    return outcome->effect != SCAN_PASSED && !outcome->is_of_mutation;
}

static void name_objects(Arena *arena, ScanOutcome *into, const ScanOutcome *from,
                         const ScanResult *source) {
    bool is_sources_own = from->objects.len == 0;
    for (size_t i = 0; i < from->objects.len && into->objects.len < SCAN_MAX_NAMED_OBJECTS; i++)
        (void)VEC_PUSH(arena, &into->objects, str_copy(arena, from->objects.items[i]));
    if (is_sources_own && into->objects.len < SCAN_MAX_NAMED_OBJECTS)
        (void)VEC_PUSH(arena, &into->objects,
                       workload_ref_text(
                           arena, (WorkloadRef){.kind = source->kind.kind, .name = source->name}));
}

static ScanOutcome copy_finding(Arena *arena, const ScanOutcome *outcome) {
    return (ScanOutcome){.policy = str_copy(arena, outcome->policy),
                         .binding = str_copy(arena, outcome->binding),
                         .effect = outcome->effect,
                         .message = str_copy(arena, outcome->message),
                         .rule = outcome->rule,
                         .is_of_copy = outcome->is_of_copy};
}

static void merge_verdict(Arena *arena, ScanResult *into, const ScanResult *from) {
    into->excluded |= from->excluded;
    if (into->message.len == 0 && from->message.len > 0) {
        into->code = from->code;
        into->reason = str_copy(arena, from->reason);
        into->message = str_copy(arena, from->message);
    }
    bool has_warnings = into->warnings.len > 0;
    for (size_t i = 0; !has_warnings && i < from->warnings.len; i++)
        (void)VEC_PUSH(arena, &into->warnings, str_copy(arena, from->warnings.items[i]));
}

// The findings that a result had before a merge. An object counts once for each.
typedef struct {
    size_t count;
    bool *is_counted;
    size_t next; // where the next search starts
} KnownFindings;

// The pods of one controller have their findings in the same order, so a search that starts after
// the last match usually ends there. Gives `known->count` if there is no match.
static size_t find_same(KnownFindings *known, const ScanResult *result,
                        const ScanOutcome *outcome) {
    for (size_t tried = 0; tried < known->count; tried++) {
        size_t at = (known->next + tried) % known->count;
        if (known->is_counted[at] || !scan_outcomes_are_same(&result->outcomes.items[at], outcome))
            continue;
        known->is_counted[at] = true;
        known->next = at + 1;
        return at;
    }
    return known->count;
}

static void merge(Arena *arena, Arena *scratch, ScanResult *into, const ScanResult *from) {
    KnownFindings known = {into->outcomes.len, ARENA_NEW(scratch, bool, into->outcomes.len)};
    bool is_pod = from->kind.group.len == 0 && str_is(from->kind.kind, "Pod");
    for (size_t i = 0; known.is_counted && i < from->outcomes.len; i++) {
        const ScanOutcome *outcome = &from->outcomes.items[i];
        if (!is_moved(outcome))
            continue;
        size_t at = find_same(&known, into, outcome);
        bool is_new = at == known.count;
        if (is_new && !VEC_PUSH(arena, &into->outcomes, copy_finding(arena, outcome)))
            return;
        ScanOutcome *same = &into->outcomes.items[is_new ? into->outcomes.len - 1 : at];
        same->pod_count += outcome->pod_count + is_pod;
        // What a workload fails itself needs no examples. A ReplicaSet hands those of its pods on.
        if (is_new || same->objects.len > 0 || into->workload.kind.len > 0)
            name_objects(arena, same, outcome, from);
    }
    merge_verdict(arena, into, from);
}

// ---- Groups ----

static Value key_of(Arena *arena, Str namespace_name, Gvk kind, Str name) {
    return value_string(str_format(arena, "%.*s/%.*s/%.*s/%.*s", STR_ARG(namespace_name),
                                   STR_ARG(kind.group), STR_ARG(kind.kind), STR_ARG(name)));
}

static ScanGroup *find_group(const ScanRollup *rollup, Arena *scratch, Str namespace_name, Gvk kind,
                             Str name) {
    if (rollup->groups.len == 0)
        return NULL;
    Value at = map_find(&rollup->index, key_of(scratch, namespace_name, kind, name));
    return value_exists(at) ? rollup->groups.items[at.integer] : NULL;
}

static WorkloadRef copy_ref(Arena *arena, WorkloadRef ref) {
    return (WorkloadRef){str_copy(arena, ref.api_version), str_copy(arena, ref.kind),
                         str_copy(arena, ref.name)};
}

// NULL if there is no room for a new group, or if the controller has been listed already.
static ScanGroup *open_group(ScanRollup *rollup, Arena *scratch, Str namespace_name,
                             WorkloadRef controller, WorkloadRef workload) {
    Arena *arena = &rollup->arena;
    ScanGroup *group =
        find_group(rollup, scratch, namespace_name,
                   gvk_make(controller.api_version, controller.kind), controller.name);
    if (group)
        return group->is_taken ? NULL : group;
    if (!rollup->index.arena) {
        *arena = arena_make(HARD_MEMORY_LIMIT);
        rollup->index.arena = arena;
    }
    if (arena->reserved > SCAN_ROLLUP_MEMORY || !(group = ARENA_NEW(arena, ScanGroup, 1)) ||
        !VEC_PUSH(arena, &rollup->groups, group))
        return NULL;
    bool is_last = str_eq(controller.kind, workload.kind) && str_eq(controller.name, workload.name);
    controller = copy_ref(arena, controller);
    ScanResult *result = &group->result;
    *result = (ScanResult){.kind = gvk_make(controller.api_version, controller.kind),
                           .namespace_name = str_copy(arena, namespace_name),
                           .name = controller.name};
    if (!is_last)
        result->workload = copy_ref(arena, workload);
    map_put(&rollup->index, key_of(arena, namespace_name, result->kind, result->name),
            value_int((int64_t)rollup->groups.len - 1));
    return group;
}

// The pods of a ReplicaSet or Job that has not come go to the workload that their names tell.
static void settle(ScanRollup *rollup) {
    Arena scratch = arena_make(HARD_MEMORY_LIMIT);
    for (size_t i = 0; !rollup->is_settled && i < rollup->groups.len; i++) {
        ScanGroup *group = rollup->groups.items[i];
        const ScanResult *held = &group->result;
        if (group->is_taken || held->workload.kind.len == 0)
            continue;
        arena_reset(&scratch);
        ScanGroup *owner =
            open_group(rollup, &scratch, held->namespace_name, held->workload, held->workload);
        if (owner)
            merge(&rollup->arena, &scratch, &owner->result, held);
        group->is_taken = owner != NULL;
        rollup->arena.exhausted |= scratch.exhausted;
    }
    rollup->is_settled = true;
    arena_free(&scratch);
}

// ---- Results ----

static void take_group(ScanRollup *rollup, Arena *scratch, ScanResult *result) {
    const WorkloadKind *kind = workload_kind_of(result->kind);
    if (kind && strcmp(kind->creates, "Pod") != 0 && !rollup->is_settled)
        settle(rollup);
    ScanGroup *group =
        find_group(rollup, scratch, result->namespace_name, result->kind, result->name);
    if (!group || group->is_taken)
        return;
    group->is_taken = true;
    merge(scratch, scratch, result, &group->result);
}

// Returns whether a finding is left, which is then one of a mutation.
static bool drop_moved(ScanResult *result) {
    size_t kept = 0;
    bool has_denial = false;
    for (size_t i = 0; i < result->outcomes.len; i++) {
        ScanOutcome outcome = result->outcomes.items[i];
        if (outcome.effect == SCAN_PASSED || is_moved(&outcome))
            continue;
        has_denial |= outcome.effect == SCAN_DENIED;
        result->outcomes.items[kept++] = outcome;
    }
    result->outcomes.len = kept;
    if (!has_denial) {
        result->code = 0;
        result->reason = result->message = STR("");
    }
    return kept > 0;
}

bool scan_rollup_add(ScanRollup *rollup, Arena *scratch, Value object, ScanResult *result) {
    WorkloadRef controller = workload_controller_of(object);
    bool has_findings = false;
    take_group(rollup, scratch, result);
    for (size_t i = 0; i < result->outcomes.len; i++)
        has_findings |= is_moved(&result->outcomes.items[i]);
    if (!has_findings || controller.kind.len == 0)
        return true;
    ScanGroup *group =
        open_group(rollup, scratch, result->namespace_name, controller, result->workload);
    if (!group)
        return true;
    merge(&rollup->arena, scratch, &group->result, result);
    return drop_moved(result);
}

bool scan_rollup_next_left(ScanRollup *rollup, ScanResult *out) {
    if (!rollup->is_settled)
        settle(rollup);
    while (rollup->next_left < rollup->groups.len) {
        const ScanGroup *group = rollup->groups.items[rollup->next_left++];
        *out = group->result;
        if (!group->is_taken)
            return true;
    }
    return false;
}

void scan_rollup_free(ScanRollup *rollup) {
    arena_free(&rollup->arena);
}
