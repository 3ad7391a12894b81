#include "controller/policies/validator.h"

#include "base/utf8.h"
#include "data/build.h"
#include "source/well_known.h"

#define MAX_WARNINGS 10

Value guard_probe(Arena *arena, Str namespace_name, Str token) {
    Value where = value_string(namespace_name);
    Value metadata = MAP_OF(
        arena, FIELD("generateName", value_cstr("usher-probe-")), FIELD("namespace", where),
        FIELD("labels", MAP_OF(arena, FIELD(USHER_POLICY_LABEL, value_cstr("probe")))),
        FIELD("annotations", MAP_OF(arena, FIELD(USHER_PROBE_ANNOTATION, value_string(token)))));
    return MAP_OF(arena, FIELD("apiVersion", value_cstr("v1")), FIELD("kind", value_cstr("Event")),
                  FIELD("metadata", metadata),
                  FIELD("involvedObject", MAP_OF(arena, FIELD("namespace", where))));
}

static Str printable(Arena *arena, Str text) {
    Buf out = buf_in(arena);
    utf8_add_printable(&out, text);
    return buf_str(&out);
}

static bool same_field(Value a, Value b, const char *key) {
    Value left = value_field(a, key), right = value_field(b, key);
    return (!value_exists(left) && !value_exists(right)) || value_equal(left, right);
}

bool guard_receive(Arena *arena, Str name, Str namespace_name, const AdmissionRequest *request,
                   Verdict *out) {
    Value object = request->object, old = request->old_object;
    *out = (Verdict){.allowed = true, .object = object};
    Value token = value_field(value_path(object, "metadata.annotations"), USHER_PROBE_ANNOTATION);
    if (request->dry_run && request->operation == OPERATION_CREATE && value_exists(token)) {
        (void)VEC_PUSH(arena, &out->warnings,
                       usher_probe_warning(arena, printable(arena, value_str(token))));
        return false;
    }
    // One that is broken already must still be able to lose a finalizer.
    bool is_unchanged = usher_is_policy_config_map(name, old) && same_field(object, old, "data") &&
                        same_field(object, old, "binaryData");
    return str_eq(request->namespace_name, namespace_name) &&
           usher_is_policy_config_map(name, object) && !is_unchanged;
}

static Value with_newcomer(Arena *arena, Value present, Value config_map) {
    ListBuilder all = {.arena = arena};
    list_add(&all, config_map);
    for (size_t i = 0; i < value_item_count(present); i++)
        if (!str_eq(value_text(present.items[i], "metadata.name"),
                    value_text(config_map, "metadata.name")))
            list_add(&all, present.items[i]);
    return list_finish(&all);
}

static bool find_needs(Arena *arena, const Catalog *catalog, Str name, PolicyNeeds *out) {
    BoundPolicyVec own = {0};
    for (size_t i = 0; i < catalog->bound.len; i++) {
        BoundPolicy bound = catalog->bound.items[i];
        bool mutating = bound.policy->mutating;
        if ((str_eq(name, catalog_home(arena, catalog, mutating, false, bound.policy->name)) ||
             str_eq(name, catalog_home(arena, catalog, mutating, true, bound.binding->name))) &&
            !VEC_PUSH(arena, &own, bound))
            return false;
    }
    const PolicySet *set;
    if (!policy_set_subset(arena, catalog->set, &own, &set))
        return false;
    *out = *policy_set_needs(set);
    return true;
}

bool guard_check(Arena *arena, const Catalog *catalog, Value present, Value config_map,
                 GuardFinding *out, PolicyNeeds *needs, Diag *diag) {
    *out = (GuardFinding){0};
    Str name = value_text(config_map, "metadata.name");
    CatalogInput input = {catalog->config, .config_maps = with_newcomer(arena, present, config_map),
                          .previous = catalog, .candidate = name};
    Catalog trial;
    if (!catalog_load(arena, &input, &trial, diag))
        return false;
    for (size_t i = 0; i < trial.problems.len && out->refusal.len == 0; i++) {
        const SourceProblem *remark = &trial.problems.items[i];
        if (!str_eq(remark->config_map, name))
            continue;
        Buf text = buf_in(arena);
        diag_render_brief(&text, &remark->diag);
        if (remark->is_error)
            *out = (GuardFinding){.refusal = buf_str(&text)};
        else if (out->warnings.len < MAX_WARNINGS)
            (void)VEC_PUSH(arena, &out->warnings, printable(arena, buf_str(&text)));
    }
    return ((out->refusal.len > 0 || find_needs(arena, &trial, name, needs)) &&
            !arena->exhausted) ||
           diag_no_memory(diag);
}

void guard_conclude(Arena *arena, const GuardFinding *finding, const AdmissionRequest *request,
                    Verdict *out) {
    out->warnings = finding->warnings;
    if (finding->refusal.len == 0)
        return;
    out->allowed = false;
    out->code = 422;
    out->reason = STR("Invalid");
    out->message = finding->refusal;
    // For this code, kubectl prints the details in place of the message.
    Value cause = MAP_OF(arena, FIELD("field", value_cstr("data")),
                         FIELD("message", value_string(finding->refusal)));
    out->details =
        MAP_OF(arena, FIELD("name", value_string(request->name)),
               FIELD("kind", value_cstr("ConfigMap")), FIELD("causes", LIST_OF(arena, cause)));
}
