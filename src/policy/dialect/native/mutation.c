// Applies a JSONPatch or an ApplyConfiguration, and then decodes and defaults the result, as the
// API server does between two mutations.
#include "policy/dialect/native/internal.h"

#include "data/patch.h"
#include "policy/dialect/native/patch_value.h"

static void fail(PolicyMutationTarget *target, PolicyErrorCause cause, Str error) {
    target->cause = cause;
    target->error = error;
    target->ends_phase = cause != POLICY_ERROR_PATCH;
}

// *out is the embedded schema if the view has none, and NULL if there is no embedded one either.
static Fact find_schema(const PolicyMutationTarget *target, const Schema **out) {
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

static void apply_json_patch(PolicyMutationTarget *target, Value patch) {
    Arena *arena = target->arena;
    Diag diag = {0};
    Value object = target->object, decoded;
    PatchResult result = patch_apply(
        arena, target->has_nil_lists ? schema_end_nil_lists(arena, object, false) : object, patch,
        &target->patched, &diag);
    if (result == PATCH_FAILED)
        fail(target, POLICY_ERROR_PATCH, str_format(arena, "JSON Patch: %s", diag.message));
    if (result != PATCH_APPLIED)
        return;
    Str error = check_identity(arena, object, &target->patched);
    if (error.len > 0) {
        fail(target, POLICY_ERROR_DECODING, error);
        return;
    }
    // A JSONPatch needs no schema. The API server decodes and defaults the reply in any case.
    const Schema *schema;
    find_schema(target, &schema);
    if (!schema)
        target->object = target->patched;
    else if (schema_decode(arena, schema, object, target->patched, true, &decoded, &diag))
        target->object = decoded;
    else
        fail(target, POLICY_ERROR_DECODING, str_copy(arena, str_from(diag.message)));
}

static void apply_configuration(PolicyMutationTarget *target, Value patch) {
    Arena *arena = target->arena;
    Gvk kind = target->kind;
    const Schema *schema;
    Fact fact = find_schema(target, &schema);
    Diag diag = {0};
    Value decoded;
    if (!schema) {
        if (fact.state == FACT_FAILED)
            target->view_error = fact.error.len ? fact.error : STR("the schema cannot be read");
        fail(target, POLICY_ERROR_NO_SCHEMA,
             str_format(arena,
                        "Resource kind %.*s/%.*s, Kind=%.*s not found. There can be a delay "
                        "between when CustomResourceDefinitions are created and when they are "
                        "available.",
                        STR_ARG(kind.group), STR_ARG(kind.version), STR_ARG(kind.kind)));
    } else if (!schema_merge(arena, schema, target->object, patch, &target->patched, &diag)) {
        fail(target, POLICY_ERROR_PATCH,
             str_format(arena, "error applying patch: %s", diag.message));
    } else if (!schema_decode(arena, schema, target->object, target->patched, false, &decoded,
                              &diag)) {
        fail(target, POLICY_ERROR_PATCH, str_copy(arena, str_from(diag.message)));
    } else {
        target->object = decoded;
        target->has_nil_lists = target->has_nil_lists || !schema_builtin(kind);
    }
}

void native_apply_mutation(const PolicyMutation *mutation, Value value,
                           PolicyMutationTarget *target) {
    Value patch = mutation->is_json_patch
                      ? patch_operations(target->arena, value, target->release)
                      : patch_configuration(target->arena, value, target->release);
    if (cel_is_error(patch))
        fail(target, POLICY_ERROR_PATCH, cel_error_text(patch));
    else if (!mutation->is_json_patch)
        apply_configuration(target, patch);
    else if (value_item_count(patch) > 0)
        apply_json_patch(target, patch);
}
