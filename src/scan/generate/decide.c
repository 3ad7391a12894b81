#include "scan/generate/decide.h"

#include "k8s/object.h"
#include "scan/generate/merge.h"

static GenerateDecision leave(const char *reason) {
    return (GenerateDecision){GENERATE_LEAVE, reason};
}

static bool is_being_deleted(Value object) {
    return value_is_set(value_path(object, "metadata.deletionTimestamp"));
}

// A trigger that was deleted and created again, as by a restore, takes over its earlier objects.
// That loses less than to delete and create them.
static bool has_same_trigger(Arena *arena, const GeneratedLabels *labels, Value a, Value b) {
    return str_eq(generate_label(a, labels->trigger_uid), generate_label(b, labels->trigger_uid)) ||
           str_eq(generate_trigger_key(arena, generate_labelled_trigger(arena, labels, a)),
                  generate_trigger_key(arena, generate_labelled_trigger(arena, labels, b)));
}

static bool has_same_content(Arena *arena, Value a, Value b) {
    return value_equal(generate_content(arena, a), generate_content(arena, b));
}

static GenerateDecision compare(Arena *arena, const Policy *policy, const DesiredObject *desired,
                                Value stored, GenerateHistory history) {
    const PolicyBackground *background = policy->background;
    const GeneratedLabels *labels = generate_owner_of(arena, policy).labels;
    Value wanted = generate_keep_stored_labels(
        arena, labels, stored,
        generate_keep_volatile(arena, stored, desired->decoded, desired->stable));
    Value own = generate_own_fields(arena, labels, stored);
    bool is_covered =
        generate_covers(generate_content(arena, stored), generate_content(arena, wanted));
    bool merges = background->merges || !background->synchronizes;
    if (is_covered && !history.has_changed &&
        (history.keeps_additions || (merges && history.is_known)))
        return leave("it has all that the policy gives it");
    GenerateDecision update = {.action = GENERATE_UPDATE,
                               .reason = is_covered
                                             ? "it has fields that the policy does not give it"
                                             : "it differs from what the policy gives",
                               .object = generate_merge(arena, stored, wanted, own),
                               .only_removes = is_covered};
    if (!merges && !history.keeps_additions) {
        update.lenient = update.object;
        update.object = generate_replace(arena, stored, wanted, own);
    }
    if (has_same_content(arena, stored, update.object))
        return leave("it is up to date");
    if (value_exists(update.lenient) && has_same_content(arena, update.lenient, update.object))
        update.lenient = NO_VALUE;
    return update;
}

GenerateDecision generate_decide(Arena *arena, const Policy *policy, const DesiredObject *desired,
                                 Value stored, GenerateHistory history) {
    bool synchronizes = policy->background->synchronizes;
    GenerateOwner owner = generate_owner_of(arena, policy);
    if (desired->left_alone)
        return leave(desired->left_alone);
    if (!value_exists(stored) && history.is_known && !synchronizes)
        return leave("it was deleted, and the policy does not synchronize");
    if (!value_exists(stored))
        return (GenerateDecision){GENERATE_CREATE, "it does not exist", desired->object};
    if (!generate_is_owned(owner, stored))
        return (GenerateDecision){GENERATE_NAME_TAKEN, "it exists, and lacks this policy's labels"};
    bool is_of_trigger = has_same_trigger(arena, owner.labels, stored, desired->object);
    if (!synchronizes && !(is_of_trigger && history.is_trigger_updated && history.has_changed))
        return leave("it exists, and the policy does not synchronize");
    if (!is_of_trigger)
        return (GenerateDecision){GENERATE_NAME_TAKEN, "it was generated for another trigger"};
    if (is_being_deleted(stored))
        return leave("it is being deleted");
    return compare(arena, policy, desired, stored, history);
}

GenerateDecision generate_decide_unwanted(const Policy *policy, const Desired *desired,
                                          LeftAlone left_alone, const KindInfo *kind,
                                          Value stored) {
    if (!policy->background->synchronizes)
        return leave("the policy does not synchronize");
    if (desired->outcome == DESIRED_UNKNOWN || desired->has_random_name)
        return leave("the policy's objects are not known");
    if (desired->outcome == DESIRED_LEFT_ALONE)
        return leave("its trigger is left alone");
    const char *reason =
        left_alone_reason(left_alone, kind, object_namespace(stored), object_name(stored));
    if (reason || is_being_deleted(stored))
        return leave(reason ? reason : "it is being deleted");
    return (GenerateDecision){GENERATE_DELETE, desired->outcome == DESIRED_NOTHING
                                                   ? "its trigger is gone, or no longer matches"
                                                   : "the policy no longer gives it"};
}
