// Cleans up after a policy that has a record and is not loaded, once it is certain that its author
// deleted it. The policy may only be invalid, on its way to another source, or no longer adopted.
#include "controller/generate/internal.h"

#include "k8s/object.h"
#include "policy/dialect/dialect.h"
#include "source/adopted.h"

// A source that cannot be read causes no call of `on_policies_change` when it can be again.
#define ASK_AGAIN_MS 30000

typedef enum {
    POLICY_MAY_EXIST,
    POLICY_IS_ELSEWHERE, // it is no longer this installation's to judge
    POLICY_IS_DELETED,
} PolicyFate;

// A policy that is not adopted may still be there as an object, for its own engine to run.
static PolicyFate find_fate(GenerateRunner *runner, Arena *arena,
                            const GeneratePolicyRecord *record) {
    Background *background = runner->generator->background;
    Gvk gvk = record->document_kind;
    const KindInfo *kind = generate_find_kind(runner->generator, gvk.group, gvk.kind);
    KubeObjectRef source = {gvk_api_version(arena, record->source_kind), record->source_kind.kind};
    const BackgroundPolicies *policies = background_policies(background);
    if (source_is_adopted(source)
            ? !(kind && adopted_has_kind(&policies->config->adoption, kind->gvk))
            : record->had_config && !policies->has_config)
        return POLICY_IS_ELSEWHERE;
    if (!background_policy_is_deleted(background, runner->key, source))
        return POLICY_MAY_EXIST;
    if (!kind || source_is_adopted(source))
        return POLICY_IS_DELETED;
    KubeFetched object =
        kube_session_fetch(background_session(background), arena,
                           kube_target_of_kind(kind, record->namespace_name, record->name));
    if (object.fetch.state == KUBE_FETCH_OK)
        return POLICY_IS_ELSEWHERE;
    return kube_fetch_answered(object.fetch) || object.http_status == 403 || object.not_served
               ? POLICY_IS_DELETED
               : POLICY_MAY_EXIST;
}

// Clones stay, as they do in Kyverno.
static Value objects_to_delete(GenerateRunner *runner, Arena *arena) {
    const BackgroundPolicies *policies = background_policies(runner->generator->background);
    LeftAlone rules = {&policy_set_options(policies->set)->excluded_namespaces,
                       policies->config->ignores_engine_exclusions ? NULL
                                                                   : runner->dialect->exclusions};
    ListBuilder objects = {.arena = arena};
    Arena scratch = arena_make(arena_available(arena));
    for (size_t i = 0; i < runner->outputs.len; i++) {
        const GenerateWatch *watch = runner->outputs.items[i];
        const KubeStore *store = kube_informer_store(watch->informer);
        Value all = store ? kube_store_list(store, arena, STR("")) : NO_VALUE;
        for (size_t j = 0; j < value_item_count(all); j++) {
            Value cached = all.items[j];
            arena_reset(&scratch);
            GenerateTriggerRecord record =
                generate_read_trigger(runner, &scratch, value_text(cached, CACHED_TRIGGER));
            if (!value_exists(value_field(cached, CACHED_SOURCE_UID)) &&
                !value_exists(value_path(cached, "metadata.deletionTimestamp")) &&
                !left_alone_reason(rules, &watch->kind, object_namespace(cached),
                                   object_name(cached)) &&
                generate_is_proven(runner, &record, &scratch, cached))
                list_add(&objects, value_copy(arena, cached));
        }
    }
    arena_free(&scratch);
    return list_finish(&objects);
}

// Gives RECONCILE_DONE only once nothing is left.
static ReconcileResult delete_objects(GenerateRunner *runner, Arena *arena, Diag *diag) {
    if (!generate_knows_outputs(runner, diag))
        return RECONCILE_FAILED;
    Value objects = objects_to_delete(runner, arena);
    ReconcileResult result = {.failed = arena->exhausted};
    for (size_t i = 0; i < value_item_count(objects); i++) {
        uint64_t delay = generate_deletion_delay(runner);
        if (delay || (i > 0 && background_should_yield(runner->generator->background)))
            return (ReconcileResult){.requeue_after_ms = size_max(delay, 1)};
        result.failed |= !generate_delete(runner, arena, objects.items[i], diag);
    }
    return result;
}

static void forget(GenerateRunner *runner, Arena *arena) {
    generate_forget_triggers(runner, arena, NO_VALUE);
    state_store_remove(background_store(runner->generator->background), GENERATE_POLICY_SECTION,
                       runner->key);
    if (runner->deletions.count > 0)
        background_end_deletions(runner->generator->background, &(BackgroundDeletions){0});
    generate_free_runner(runner);
}

ReconcileResult generate_reconcile_removal(GenerateRunner *runner, Arena *arena) {
    GeneratePolicyRecord record = generate_read_policy(runner->generator, arena, runner->key);
    PolicyFate fate = runner->is_deleted || !record.exists ? POLICY_IS_DELETED
                                                           : find_fate(runner, arena, &record);
    runner->is_deleted = fate == POLICY_IS_DELETED;
    Diag diag = {0};
    if (arena->exhausted ||
        !generate_watch(runner, runner->is_deleted && record.cleans_up ? record.kinds : NO_VALUE))
        return RECONCILE_FAILED;
    if (fate == POLICY_MAY_EXIST)
        return (ReconcileResult){.requeue_after_ms = ASK_AGAIN_MS};
    if (fate == POLICY_IS_ELSEWHERE) {
        record.cleans_up = false;
        return generate_write_policy(runner, arena, &record, &diag) ? RECONCILE_DONE
                                                                    : RECONCILE_FAILED;
    }
    ReconcileResult result = delete_objects(runner, arena, &diag);
    if (diag.message[0])
        diag_set(&diag, NO_SPAN, "cannot clean up after the deleted %.*s '%.*s': %s",
                 STR_ARG(record.document_kind.kind), STR_ARG(record.name), diag.message);
    generate_report(runner, STR("removal"), GENERATE_FAILED, diag.message[0] ? &diag : NULL);
    if (!result.failed && !result.requeue_after_ms)
        forget(runner, arena);
    return result;
}
