#include "controller/policies/validator.h"

#include "base/printable.h"
#include "data/build.h"
#include "k8s/object.h"
#include "policy/mode.h"
#include "policy/tenancy.h"
#include "source/adopted.h"
#include "source/config_map.h"
#include "source/well_known.h"

#define MAX_WARNINGS 10

static bool same_field(Value a, Value b, const char *key) {
    Value left = value_field(a, key), right = value_field(b, key);
    return (!value_exists(left) && !value_exists(right)) || value_equal(left, right);
}

static void refuse(Arena *arena, const KubeObjectRef *source, Str message, Verdict *out) {
    // For a 422, kubectl prints the details in place of the message.
    Value cause =
        MAP_OF(arena, FIELD("field", value_cstr(source_is_adopted(*source) ? "spec" : "data")),
               FIELD("message", value_string(message)));
    *out = (Verdict){.code = 422,
                     .reason = STR("Invalid"),
                     .message = message,
                     .details = MAP_OF(arena, FIELD("name", value_string(source->name)),
                                       FIELD("kind", value_string(source->kind)),
                                       FIELD("causes", LIST_OF(arena, cause)))};
}

void validator_warn_of_mode(Arena *arena, Value object, Verdict *verdict) {
    if (policy_engine_of(gvk_of(object)) || !policy_document_warns(object))
        return;
    // The verdict's own list may belong to another thread's arena, so it is copied.
    StrVec warnings = {0};
    (void)VEC_PUSH(arena, &warnings, STR(POLICY_MODE_ON_CONFIG_MAP));
    for (size_t i = 0; i < verdict->warnings.len; i++)
        (void)VEC_PUSH(arena, &warnings, verdict->warnings.items[i]);
    verdict->warnings = warnings;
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
    if (policy_engine_of(gvk_of(object)))
        return request->subresource.len == 0 &&
               !(value_is_set(old) &&
                 value_equal(adopted_content(arena, object), adopted_content(arena, old)));
    // An update that leaves the data alone always passes, so that a ConfigMap that is already
    // invalid can still lose a finalizer.
    bool is_unchanged = usher_is_policy_config_map(name, old) && same_field(object, old, "data") &&
                        same_field(object, old, "binaryData");
    if (is_unchanged)
        validator_warn_of_mode(arena, object, out);
    return str_eq(request->namespace_name, namespace_name) &&
           usher_is_policy_config_map(name, object) && !is_unchanged;
}

bool validator_keeps_spec(const AdmissionRequest *request) {
    return request->operation == OPERATION_UPDATE &&
           same_field(request->object, request->old_object, "spec");
}

static bool has_document_in(Arena *arena, const Catalog *catalog, BoundPolicy bound, Str key) {
    const PolicyBinding *binding = bound.binding;
    for (size_t i = 0; i < binding->exceptions.len; i++)
        if (str_eq(key,
                   catalog_source_key(arena, catalog, binding->exceptions.items[i]->own.document)))
            return true;
    return str_eq(key, catalog_source_key(arena, catalog, bound.policy->document)) ||
           str_eq(key, catalog_source_key(arena, catalog, binding->document));
}

// The needs of the bound policies that have a document in the source with this key.
static void find_needs(Arena *arena, const Catalog *catalog, Str key, ValidatorNeeds *out) {
    BoundPolicyVec own = {0};
    for (size_t i = 0; i < catalog->bound.len; i++)
        if (has_document_in(arena, catalog, catalog->bound.items[i], key))
            (void)VEC_PUSH(arena, &own, catalog->bound.items[i]);
    const PolicySet *set;
    if (policy_set_subset(arena, catalog->set, &own, &set))
        out->of_usher = *policy_set_needs(set);
}

// The candidate is compiled alone, since a ConfigMap may hold a policy of the same name for now.
static void find_author_needs(Arena *arena, const Catalog *current, const PolicySource *candidate,
                              PolicyAccessVec *out) {
    CatalogInput input = {.config = current->config};
    Catalog alone;
    bool has_room = VEC_PUSH(arena, &input.sources, *candidate) &&
                    catalog_load(arena, &input, &alone, &(Diag){0});
    for (size_t i = 0; has_room && i < policy_set_count(alone.set); i++)
        has_room = tenancy_add_author_accesses(arena, policy_set_at(alone.set, i), out);
    arena->exhausted |= !has_room;
}

static Str problem_text(Arena *arena, const SourceProblem *problem) {
    Buf text = buf_in(arena);
    diag_render_brief(&text, &problem->diag);
    return buf_str(&text);
}

static void add_warning(Arena *arena, Str text, Verdict *out) {
    if (out->warnings.len < MAX_WARNINGS)
        (void)VEC_PUSH(arena, &out->warnings, str_printable(arena, text));
}

// A write that changes or removes a policy may leave bindings in other sources with an error. It is
// not refused, since the new bindings may in turn need the new policy.
static void warn_of_other_sources(Arena *scratch, Arena *arena, const Catalog *current,
                                  const Catalog *trial, Str key, Verdict *out) {
    MapBuilder known = {.arena = scratch};
    for (size_t i = 0; i < current->problems.len; i++)
        if (current->problems.items[i].is_error)
            map_put(&known, value_string(problem_text(scratch, &current->problems.items[i])),
                    value_bool(true));
    for (size_t i = 0; i < trial->problems.len; i++) {
        const SourceProblem *problem = &trial->problems.items[i];
        if (!problem->is_error || str_eq(source_key(scratch, problem->source), key))
            continue;
        Str text = problem_text(scratch, problem);
        if (!value_exists(map_find(&known, value_string(text))))
            add_warning(arena,
                        str_format(scratch, "this breaks the %.*s '%.*s': %.*s",
                                   STR_ARG(problem->source.kind), STR_ARG(problem->source.name),
                                   STR_ARG(text)),
                        out);
    }
}

bool validator_check(Arena *scratch, Arena *arena, const Catalog *current,
                     const PolicySourceVec *stored, const PolicySource *candidate, Verdict *out,
                     ValidatorNeeds *needs) {
    *out = (Verdict){.allowed = true};
    *needs = (ValidatorNeeds){0};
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
        Str text = problem_text(scratch, problem);
        if (problem->is_error && !problem->awaits_other_source)
            refuse(arena, &candidate->ref, str_copy(arena, text), out);
        else
            add_warning(arena, text, out);
    }
    if (out->allowed) {
        // A tenant's object can break no other, and its writer must not learn of theirs.
        if (!source_is_adopted(candidate->ref) || candidate->ref.namespace_name.len == 0)
            warn_of_other_sources(scratch, arena, current, &trial, key, out);
        find_needs(scratch, &trial, key, needs);
        if (source_is_adopted(candidate->ref) && validator_is_of_tenant(candidate->content))
            find_author_needs(scratch, current, candidate, &needs->of_author);
    }
    return !scratch->exhausted && !arena->exhausted;
}

void validator_relax(Arena *arena, const Catalog *current, const PolicySource *candidate,
                     bool keeps_spec, Verdict *verdict) {
    if (verdict->allowed || !source_is_adopted(candidate->ref))
        return;
    bool was_invalid =
        keeps_spec && catalog_invalid_source(current, source_key(arena, candidate->ref));
    if (!was_invalid && !current->config.warn_only)
        return;
    Str message = verdict->message;
    *verdict = (Verdict){.allowed = true};
    add_warning(arena, was_invalid ? message : str_concat(arena, STR(VERDICT_WOULD_DENY), message),
                verdict);
}

bool validator_is_of_tenant(Value object) {
    const PolicyEngine *engine = policy_engine_of(gvk_of(object));
    const EngineKind *kind = engine ? policy_engine_kind(engine, gvk_of(object)) : NULL;
    return kind && engine_kind_is_for_tenants(kind);
}

void validator_forbid(Arena *arena, Str reason, bool warn_only, Verdict *verdict) {
    if (warn_only)
        add_warning(arena, str_concat(arena, STR(VERDICT_WOULD_DENY), reason), verdict);
    else
        *verdict = (Verdict){.code = 403, .reason = STR("Forbidden"), .message = reason};
}
