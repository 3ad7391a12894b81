#include "policy/dialect/mutation.h"

#include "data/patch.h"

void mutation_fail(PolicyMutationTarget *target, PolicyErrorCause cause, Str error) {
    target->cause = cause;
    target->error = error;
    target->ends_phase = cause != POLICY_ERROR_PATCH;
}

Fact mutation_find_schema(const PolicyMutationTarget *target, const Schema **out) {
    const ClusterView *view = target->view;
    Fact fact = view->schema(view->self, target->arena, target->kind, out);
    if (fact.state != FACT_KNOWN)
        *out = schema_builtin(target->kind);
    return fact;
}

// Gives an error if the patch has changed what the object is, and else an empty string.
static Str check_identity(Arena *arena, Value before, Value *after) {
    if (after->kind != VALUE_MAP)
        return str_format(arena, "the patch turns the object into %s", value_kind_name(*after));
    KindInfo info;
    const Str keys[] = {STR("apiVersion"), STR("kind")};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        Value old = value_get(before, keys[i]), now = value_get(*after, keys[i]);
        if (value_equal(old, now))
            continue;
        // A built-in kind is decoded into its Go type, which fills in a removed key again.
        if (value_is_set(now) || !kinds_builtin(gvk_of(before), &info))
            return str_format(arena, "the patch changes the object's %.*s", STR_ARG(keys[i]));
        *after = value_with(arena, *after, keys[i], old);
    }
    return STR("");
}

bool mutation_patch(PolicyMutationTarget *target, Value operations) {
    Value object = target->object;
    Arena *arena = target->arena;
    Diag diag = {0};
    PatchResult result = patch_apply(
        arena, target->has_nil_lists ? schema_end_nil_lists(arena, object, false) : object,
        operations, &target->patched, &diag);
    if (result == PATCH_FAILED)
        mutation_fail(target, POLICY_ERROR_PATCH,
                      str_format(arena, "JSON Patch: %s", diag.message));
    if (result != PATCH_APPLIED)
        return false;
    Str error = check_identity(arena, object, &target->patched);
    if (error.len > 0)
        mutation_fail(target, POLICY_ERROR_DECODING, error);
    return error.len == 0;
}

const Schema *mutation_merge(PolicyMutationTarget *target, Value patch, unsigned flags) {
    Arena *arena = target->arena;
    Gvk kind = target->kind;
    const Schema *schema;
    Fact fact = mutation_find_schema(target, &schema);
    if (!schema) {
        if (fact.state == FACT_FAILED)
            target->view_error = fact.error.len ? fact.error : STR("the schema cannot be read");
        mutation_fail(
            target, POLICY_ERROR_NO_SCHEMA,
            str_format(arena,
                       "Resource kind %.*s/%.*s, Kind=%.*s not found. There can be a delay "
                       "between when CustomResourceDefinitions are created and when they are "
                       "available.",
                       STR_ARG(kind.group), STR_ARG(kind.version), STR_ARG(kind.kind)));
        return NULL;
    }
    Diag diag = {0};
    if (schema_merge_with(arena, schema, target->object, patch, flags, &target->patched, &diag))
        return schema;
    mutation_fail(target, POLICY_ERROR_PATCH,
                  str_format(arena, "error applying patch: %s", diag.message));
    return NULL;
}
