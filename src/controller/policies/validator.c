#include "controller/policies/validator.h"

#include "base/printable.h"
#include "data/build.h"
#include "k8s/object.h"
#include "source/well_known.h"

#define MAX_WARNINGS 10

static bool same_field(Value a, Value b, const char *key) {
    Value left = value_field(a, key), right = value_field(b, key);
    return (!value_exists(left) && !value_exists(right)) || value_equal(left, right);
}

bool validator_receive(Arena *arena, Str name, Str namespace_name, const AdmissionRequest *request,
                       Verdict *out) {
    Value object = request->object, old = request->old_object;
    *out = (Verdict){.allowed = true, .object = object};
    Value token = object_annotation(object, USHER_PROBE_ANNOTATION);
    if (request->dry_run && request->operation == OPERATION_CREATE && value_exists(token)) {
        (void)VEC_PUSH(arena, &out->warnings,
                       usher_probe_warning(arena, str_printable(arena, value_str(token))));
        return false;
    }
    // An update that leaves the data alone always passes, so that a ConfigMap that is already
    // invalid can still lose a finalizer.
    bool is_unchanged = usher_is_policy_config_map(name, old) && same_field(object, old, "data") &&
                        same_field(object, old, "binaryData");
    return str_eq(request->namespace_name, namespace_name) &&
           usher_is_policy_config_map(name, object) && !is_unchanged;
}

static void refuse(Arena *arena, const KubeObjectRef *source, Str message, Verdict *out) {
    // For a 422, kubectl prints the details in place of the message.
    Value cause =
        MAP_OF(arena, FIELD("field", value_cstr("data")), FIELD("message", value_string(message)));
    *out = (Verdict){.code = 422,
                     .reason = STR("Invalid"),
                     .message = message,
                     .details = MAP_OF(arena, FIELD("name", value_string(source->name)),
                                       FIELD("kind", value_string(source->kind)),
                                       FIELD("causes", LIST_OF(arena, cause)))};
}

// The needs of the bound policies whose policy or binding is in the source with this key.
static void find_needs(Arena *arena, const Catalog *catalog, Str key, PolicyNeeds *out) {
    BoundPolicyVec own = {0};
    for (size_t i = 0; i < catalog->bound.len; i++) {
        BoundPolicy bound = catalog->bound.items[i];
        if (str_eq(key, catalog_source_key(arena, catalog, bound.policy->document)) ||
            str_eq(key, catalog_source_key(arena, catalog, bound.binding->document)))
            (void)VEC_PUSH(arena, &own, bound);
    }
    const PolicySet *set;
    if (policy_set_subset(arena, catalog->set, &own, &set))
        *out = *policy_set_needs(set);
}

bool validator_check(Arena *scratch, Arena *arena, const Catalog *current,
                     const PolicySourceVec *stored, const PolicySource *candidate, Verdict *out,
                     PolicyNeeds *needs) {
    *out = (Verdict){.allowed = true};
    *needs = (PolicyNeeds){0};
    Str key = source_key(scratch, candidate->ref);
    CatalogInput input = {.config = current->config, .previous = current, .candidate = key};
    (void)VEC_PUSH(scratch, &input.sources, *candidate);
    for (size_t i = 0; i < stored->len; i++)
        if (!str_eq(source_key(scratch, stored->items[i].ref), key))
            (void)VEC_PUSH(scratch, &input.sources, stored->items[i]);
    Catalog trial;
    if (!catalog_load(scratch, &input, &trial, &(Diag){0}))
        return false;
    for (size_t i = 0; i < trial.problems.len && out->allowed; i++) {
        const SourceProblem *problem = &trial.problems.items[i];
        if (!str_eq(source_key(scratch, problem->source), key))
            continue;
        Buf text = buf_in(scratch);
        diag_render_brief(&text, &problem->diag);
        if (problem->is_error)
            refuse(arena, &candidate->ref, str_copy(arena, buf_str(&text)), out);
        else if (out->warnings.len < MAX_WARNINGS)
            (void)VEC_PUSH(arena, &out->warnings, str_printable(arena, buf_str(&text)));
    }
    if (out->allowed)
        find_needs(scratch, &trial, key, needs);
    return !scratch->exhausted && !arena->exhausted;
}
