#include "rollout/registered.h"

#include "controller/registration/decide.h"
#include "data/multimap.h"
#include "source/config_map.h"

#define FIRST_POLL_MS 50
#define LONGEST_POLL_MS 1000
// An API server learns of a new configuration from a watch, and does not say when it has.
#define PROPAGATION_MS 250

bool registered_read(const InstallTarget *target, Arena *arena, Value config_maps, Registered *out,
                     Diag *diag) {
    *out = (Registered){0};
    for (AdmissionPhase phase = 0; phase < ADMISSION_PHASE_COUNT; phase++) {
        KubeTarget where =
            kube_target(REGISTRATION_API, admission_phases[phase].configuration_resource, STR(""),
                        target->id.name);
        if (!kube_session_get(target->session, arena, where, &out->configurations[phase], diag))
            return diag_fail(diag, NO_SPAN, "cannot tell what is registered: %s", diag->message);
    }
    Value validating = out->configurations[ADMISSION_VALIDATING];
    out->exists = value_exists(validating);
    out->is_claimed = value_exists(object_annotation(validating, USHER_SOURCES_ANNOTATION));
    out->is_current = str_eq(value_str(object_annotation(validating, USHER_SOURCES_ANNOTATION)),
                             config_map_digest(arena, target->id.name, config_maps));
    out->is_probing = str_is(value_str(object_annotation(validating, USHER_PROGRESS_ANNOTATION)),
                             registration_progress_names[REGISTRATION_PROBING]);
    if (out->is_current)
        out->refused = value_str(object_annotation(validating, USHER_REFUSED_ANNOTATION));
    return true;
}

static RegistrationState state_of(Arena *arena, const Registered *registered,
                                  AdmissionPhase phase) {
    return registration_state_parse(
        arena,
        value_str(object_annotation(registered->configurations[phase], USHER_STATE_ANNOTATION)));
}

Adoption registered_adoption(Arena *arena, InstallId id, const Registered *registered) {
    UsherConfig config;
    bool is_known = registered->is_current &&
                    usher_config_read(arena, id.name, id.namespace_name,
                                      state_of(arena, registered, ADMISSION_VALIDATING).config,
                                      &config, &(Diag){0});
    return is_known ? config.adoption : (Adoption){0};
}

// ---- Comparing ----

typedef struct {
    MapBuilder bindings, documents;
    MultiMap by_source;
} Comparison;

// Returns a map from the id of each member to its revision.
static MapBuilder note_members(Comparison *comparison, const WebhookGroupVec *groups) {
    MapBuilder revisions = {.arena = comparison->documents.arena};
    for (size_t i = 0; i < groups->len; i++) {
        for (size_t j = 0; j < groups->items[i].members.len; j++) {
            const WebhookRequirement *member = &groups->items[i].members.items[j];
            Value id = value_string(member->id);
            Str policy, binding;
            str_cut(member->id, '/', &policy, &binding);
            map_put(&revisions, id, value_string(member->revision));
            map_put(&comparison->documents, value_string(policy), id);
            map_put(&comparison->documents, value_string(binding), id);
            multimap_add(&comparison->by_source, member->policy_source, id);
            if (!str_eq(member->policy_source, member->binding_source))
                multimap_add(&comparison->by_source, member->binding_source, id);
        }
    }
    return revisions;
}

static void compare_phase(Comparison *comparison, const Registered *registered,
                          const Catalog *catalog, AdmissionPhase phase) {
    Arena *arena = comparison->bindings.arena;
    RegistrationState state = state_of(arena, registered, phase);
    WebhookGroupVec known = registration_state_members(arena, &state);
    MapBuilder revisions = note_members(comparison, &known);
    WebhookRequirementVec wanted = requirements_of(arena, catalog, phase, &known);
    bool is_complete = registered->is_current && registered->refused.len == 0;
    for (size_t i = 0; i < wanted.len; i++) {
        const BoundPolicy *bound = catalog_find(catalog, phase, wanted.items[i].id);
        Value revision = map_find(&revisions, value_string(wanted.items[i].id));
        // A truncated state has no members, and the first release wrote no revisions.
        bool is_unstated = registration_state_omits(&state, &wanted.items[i]) ||
                           (value_exists(revision) && revision.len == 0);
        bool is_there =
            is_unstated ? is_complete : str_eq(value_str(revision), wanted.items[i].revision);
        // A binding that judges templates is registered twice, and needs both.
        if (bound &&
            !value_is_false(map_find(&comparison->bindings, value_address(bound->binding))))
            map_put(&comparison->bindings, value_address(bound->binding), value_bool(is_there));
    }
}

void registered_compare(Arena *arena, Registered *registered, const Catalog *catalog) {
    Comparison comparison = {
        .bindings.arena = arena, .documents.arena = arena, .by_source.keys.arena = arena};
    for (AdmissionPhase phase = 0; phase < ADMISSION_PHASE_COUNT; phase++)
        compare_phase(&comparison, registered, catalog, phase);
    registered->bindings = map_finish(&comparison.bindings);
    registered->documents = map_finish(&comparison.documents);
    registered->by_source = multimap_finish(&comparison.by_source);
}

// ---- States ----

Value registered_ids(const Registered *registered, const InventoryEntry *entry) {
    return value_get(registered->by_source, entry->source->key);
}

static bool was_registered(Arena *arena, const Registered *registered,
                           const InventoryEntry *entry) {
    return value_exists(registered_ids(registered, entry)) &&
           (!entry->type || entry->type->is_exception ||
            value_exists(value_get(registered->documents,
                                   policy_document_key(arena, entry->document.value))));
}

// STATE_INACTIVE unless one of the entry's own problems decides its state.
static PolicyState state_by_problems(const InventoryEntry *entry) {
    PolicyState state = STATE_INACTIVE;
    for (size_t i = 0; i < entry->problems.len; i++) {
        if (entry->problems.items[i]->diag.code == DIAG_UNSUPPORTED)
            return STATE_UNSUPPORTED;
        state = entry->problems.items[i]->is_error ? STATE_INVALID : state;
    }
    return state;
}

PolicyState registered_state(Arena *arena, const Registered *registered,
                             const InventoryEntry *entry) {
    if (entry->source->is_invalid && !entry->is_duplicate &&
        was_registered(arena, registered, entry))
        return STATE_LAST_GOOD;
    if (entry->bound.len == 0) {
        PolicyState state = state_by_problems(entry);
        return state == STATE_INACTIVE && entry->source->is_invalid ? STATE_INVALID : state;
    }
    PolicyState state = STATE_INACTIVE;
    for (size_t i = 0; i < entry->bound.len; i++) {
        BoundPolicy bound = entry->bound.items[i];
        Value is_there = value_find(registered->bindings, value_address(bound.binding));
        if (value_is_false(is_there))
            return registered->refused.len > 0 ? STATE_REFUSED : STATE_PENDING;
        if (value_is_true(is_there))
            state = STATE_REGISTERED;
        else if (state == STATE_INACTIVE &&
                 (!policy_acts_at_admission(bound.policy) ||
                  (bound.policy->kind == POLICY_VALIDATING && !bound.binding->actions)))
            state = STATE_BACKGROUND;
    }
    return state;
}

// ---- Waiting ----

bool registered_expects_server(const InstallTarget *target, const Registered *registered) {
    KubeTarget where =
        kube_target("apps/v1", "deployments", target->id.namespace_name, target->id.name);
    Value deployment;
    return registered->is_claimed ||
           !kube_session_get(target->session, target->arena, where, &deployment, &(Diag){0}) ||
           value_int_or(value_path(deployment, "status.replicas"), 0) > 0;
}

static bool poll_once(const InstallTarget *target, Arena *scratch, bool *is_settled, Diag *diag) {
    KubeTarget all = kube_target("v1", "configmaps", target->id.namespace_name, STR("")), one = all;
    one.name = install_name(scratch, target->id, USHER_CONFIG_SUFFIX);
    ListBuilder config_maps = {.arena = scratch};
    Value policies, config;
    Registered registered;
    if (!kube_session_list(target->session, scratch, all, STR(USHER_POLICY_LABEL), &policies,
                           diag) ||
        !kube_session_get(target->session, scratch, one, &config, diag))
        return false;
    list_add_all(&config_maps, policies);
    if (value_exists(config))
        list_add(&config_maps, config);
    if (!registered_read(target, scratch, list_finish(&config_maps), &registered, diag))
        return false;
    *is_settled = registered.is_current && !registered.is_probing;
    return !scratch->exhausted || diag_no_memory(diag);
}

bool registered_wait(const InstallTarget *target, uint64_t deadline, bool *is_settled, Diag *diag) {
    Arena scratch = arena_make(INSTALL_SCRATCH_LIMIT);
    bool ok;
    for (uint64_t pause = FIRST_POLL_MS; (ok = poll_once(target, &scratch, is_settled, diag)) &&
                                         !*is_settled && install_sleep(pause, deadline);
         pause = size_min(pause + pause / 4, LONGEST_POLL_MS))
        arena_reset(&scratch);
    arena_free(&scratch);
    if (ok && *is_settled)
        install_sleep(PROPAGATION_MS, deadline);
    return ok;
}
