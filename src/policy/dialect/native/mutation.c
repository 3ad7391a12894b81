// Applies a JSONPatch or an ApplyConfiguration, and then decodes and defaults the result, as the
// API server does between two mutations.
#include "policy/dialect/native/internal.h"

#include "policy/dialect/mutation.h"
#include "policy/dialect/patch_value.h"

static void apply_json_patch(PolicyMutationTarget *target, Value patch) {
    if (!mutation_patch(target, patch))
        return;
    // A JSONPatch needs no schema. The API server decodes and defaults the reply in any case.
    const Schema *schema;
    mutation_find_schema(target, &schema);
    Arena *arena = target->arena;
    Diag diag = {0};
    Value decoded;
    if (!schema)
        target->object = target->patched;
    else if (schema_decode(arena, schema, target->object, target->patched, true, &decoded, &diag))
        target->object = decoded;
    else
        mutation_fail(target, POLICY_ERROR_DECODING, str_copy(arena, str_from(diag.message)));
}

static void apply_configuration(PolicyMutationTarget *target, Value patch) {
    const Schema *schema = mutation_merge(target, patch, 0);
    if (!schema)
        return;
    Arena *arena = target->arena;
    Diag diag = {0};
    Value decoded;
    if (!schema_decode(arena, schema, target->object, target->patched, false, &decoded, &diag)) {
        mutation_fail(target, POLICY_ERROR_PATCH, str_copy(arena, str_from(diag.message)));
        return;
    }
    target->object = decoded;
    target->has_nil_lists = target->has_nil_lists || !schema_builtin(target->kind);
}

void native_apply_mutation(const PolicyMutation *mutation, Value value,
                           PolicyMutationTarget *target) {
    Value patch = mutation->is_json_patch
                      ? patch_operations(target->arena, value, target->release)
                      : patch_configuration(target->arena, value, target->release);
    if (cel_is_error(patch))
        mutation_fail(target, POLICY_ERROR_PATCH, cel_error_text(patch));
    else if (!mutation->is_json_patch)
        apply_configuration(target, patch);
    else if (value_item_count(patch) > 0)
        apply_json_patch(target, patch);
}
