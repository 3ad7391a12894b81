#include "controller/registration/decide.h"

#include "base/base64.h"
#include "base/number.h"
#include "controller/registration/group_name.h"
#include "data/build.h"
#include "data/selector.h"
#include "k8s/object.h"
#include "source/well_known.h"

const char *const registration_progress_names[] = {
    [REGISTRATION_COMPLETE] = "complete",
    [REGISTRATION_PROBING] = "probing",
    [REGISTRATION_INCOMPLETE] = "incomplete",
};

// ---- Planning ----

// While usher is not known to be reachable, only the bindings that fail closed already may do so.
// Returns the map for PlanInput.may_fail_closed.
static Value already_failing_closed(Arena *arena, const WebhookConfiguration *configuration,
                                    const WebhookRequirementVec *wanted) {
    const RegistrationState *state = &configuration->state;
    bool has_unknown_group = false;
    Value groups = webhook_groups_by_name(arena, &state->groups);
    MapBuilder ids = {.arena = arena};
    for (size_t i = 0; i < value_item_count(configuration->own_webhooks); i++) {
        Value webhook = configuration->own_webhooks.items[i];
        // The path says what usher has registered, whatever another writer has made of the webhook.
        if (!group_name_fails_closed(plan_group_of(webhook)))
            continue;
        // A truncated state does not say which bindings fail closed, so none can be held back.
        if (state->is_truncated)
            return NO_VALUE;
        Value index = value_get(groups, plan_group_of(webhook));
        has_unknown_group |= !value_exists(index);
        if (!value_exists(index))
            continue;
        const WebhookRequirementVec *members = &state->groups.items[index.integer].members;
        for (size_t j = 0; j < members->len; j++)
            map_put(&ids, value_string(members->items[j].id), value_bool(true));
    }
    for (size_t i = 0; has_unknown_group && i < wanted->len; i++)
        if (registration_state_omits(state, &wanted->items[i]))
            map_put(&ids, value_string(wanted->items[i].id), value_bool(true));
    return map_finish(&ids);
}

static bool has_tenants_validator(const WebhookConfiguration *configuration) {
    for (size_t i = 0; i < value_item_count(configuration->own_webhooks); i++)
        if (str_is(plan_group_of(configuration->own_webhooks.items[i]),
                   USHER_TENANTS_VALIDATOR_GROUP))
            return true;
    return false;
}

// The state has the names if another writer has removed the webhooks, and the webhooks have them if
// the state is truncated.
static StrVec registered_groups(Arena *arena, const WebhookConfiguration *configuration) {
    StrVec names = {0};
    for (size_t i = 0; i < configuration->state.groups.len; i++)
        (void)VEC_PUSH(arena, &names, configuration->state.groups.items[i].name);
    for (size_t i = 0; i < value_item_count(configuration->own_webhooks); i++) {
        Str name = plan_group_of(configuration->own_webhooks.items[i]);
        if (group_name_is_well_formed(name))
            (void)VEC_PUSH(arena, &names, name);
    }
    return names;
}

static bool names_current_sources(const Registration *registration) {
    Value validating = registration->configurations[ADMISSION_VALIDATING].object;
    return str_eq(value_str(object_annotation(validating, USHER_SOURCES_ANNOTATION)),
                  registration->sources_digest);
}

// Whether the first release has registered these very ConfigMaps. Its names then stay, so that its
// replicas and newer ones do not keep overwriting each other during an upgrade. After a refusal,
// the annotation may name ConfigMaps that the webhooks are older than.
static bool is_first_release_current(const Registration *registration, const StrVec *names) {
    Value validating = registration->configurations[ADMISSION_VALIDATING].object;
    for (size_t i = 0; i < names->len; i++)
        if (group_name_base_of(names->items[i]).len < names->items[i].len)
            return false;
    return names->len > 0 && !registration->catalog->has_other_engines &&
           !value_exists(object_annotation(validating, USHER_REFUSED_ANNOTATION)) &&
           names_current_sources(registration);
}

// Every webhook has a copy of the bundle, in base64. The CAs that are about to expire count too, so
// that the plan does not depend on a replica's clock.
static size_t ca_bundle_size(Arena *arena, const Registration *registration, AdmissionPhase phase) {
    CaBundle next = ca_bundle_next(arena, &registration->configurations[phase].ca_bundle,
                                   registration->required_cas, 0, 1, &(int64_t){INT64_MAX});
    return base64_text(arena, next.pem).len;
}

static WebhookRequirementVec wanted_requirements(Arena *arena, const Registration *registration,
                                                 AdmissionPhase phase) {
    if (registration->accepted[phase])
        return *registration->accepted[phase];
    WebhookGroupVec known =
        registration_state_members(arena, &registration->configurations[phase].state);
    return requirements_of(arena, registration->catalog, phase, &known);
}

// Whether an invalid adopted object may have bindings that are registered and that the plan lacks.
// That is not so for one that has never run, or that has a last good version.
static bool would_lose_adopted(Arena *arena, const Catalog *catalog, const RegistrationState *state,
                               const WebhookRequirementVec *wanted) {
    MapBuilder planned = {.arena = arena};
    for (size_t i = 0; catalog->problems.len > 0 && i < wanted->len; i++) {
        map_put(&planned, value_string(wanted->items[i].policy_source), value_bool(true));
        map_put(&planned, value_string(wanted->items[i].binding_source), value_bool(true));
    }
    for (size_t i = 0; i < catalog->problems.len; i++) {
        KubeObjectRef source = catalog->problems.items[i].source;
        Str key = source_key(arena, source);
        if (source_is_adopted(source) && source.namespace_name.len == 0 &&
            catalog_invalid_source(catalog, key) &&
            !value_exists(map_find(&planned, value_string(key))) &&
            registration_state_may_have(arena, state, key))
            return true;
    }
    return catalog->lacks_a_kind;
}

void registration_plan(Arena *arena, Registration *registration) {
    for (AdmissionPhase phase = 0; phase < ADMISSION_PHASE_COUNT; phase++) {
        const WebhookConfiguration *configuration = &registration->configurations[phase];
        WebhookRequirementVec wanted = wanted_requirements(arena, registration, phase);
        PlanInput input = {
            .config = &registration->catalog->config,
            .phase = phase,
            .url = registration->url,
            .requirements = wanted,
            .may_fail_closed = registration->is_reachable
                                   ? NO_VALUE
                                   : already_failing_closed(arena, configuration, &wanted),
            .tenants_fail_closed = has_tenants_validator(configuration),
            .registered_groups = registered_groups(arena, configuration),
            .nonce = LIST_OF(arena, value_path(configuration->object, "metadata.uid"),
                             value_path(configuration->object, "metadata.resourceVersion")),
            .ca_bundle_size = ca_bundle_size(arena, registration, phase),
        };
        input.omits_revisions = is_first_release_current(registration, &input.registered_groups);
        registration->plans[phase] = plan_make(arena, &input);
        registration->has_dry_run[phase] = false;
        // A truncated state cannot tell which webhooks belong to an invalid source. So all webhooks
        // stay unchanged while a source is invalid, or a typo could switch a policy off.
        registration->is_frozen[phase] =
            configuration->state.is_truncated &&
            value_item_count(configuration->own_webhooks) > 0 &&
            (registration->has_invalid_config_maps ||
             would_lose_adopted(arena, registration->catalog, &configuration->state, &wanted));
    }
}

RegistrationProgress registration_progress(const Registration *registration) {
    bool is_incomplete = registration->plans[ADMISSION_MUTATING].webhooks.len > 0 &&
                         !value_exists(registration->configurations[ADMISSION_MUTATING].object);
    is_incomplete |= registration->unread.subject.len > 0;
    for (AdmissionPhase phase = 0; phase < ADMISSION_PHASE_COUNT; phase++) {
        is_incomplete |=
            registration->is_frozen[phase] || registration->refusals[phase].subject.len > 0;
        if (!registration->is_frozen[phase] && registration->plans[phase].holds_back)
            return REGISTRATION_PROBING;
    }
    return is_incomplete ? REGISTRATION_INCOMPLETE : REGISTRATION_COMPLETE;
}

// ---- The desired configuration ----

static Value webhooks_by_name(Arena *arena, Value webhooks) {
    MapBuilder by_name = {.arena = arena};
    for (size_t i = 0; i < value_item_count(webhooks); i++)
        map_put(&by_name, value_field(webhooks.items[i], "name"), webhooks.items[i]);
    return map_finish(&by_name);
}

// A webhook's name is a digest of its selectors, so usher never changes the selectors under one
// name, and any additional term must come from another writer.
static bool has_foreign_terms(Arena *arena, Value found, Value wanted) {
    Value terms = requirement_add_terms(arena, NO_VALUE, found);
    return selector_term_count(found) > selector_term_count(wanted) &&
           value_equal(terms, requirement_add_terms(arena, terms, wanted));
}

static Value merge_webhook(Arena *arena, Value found, Value wanted, Str *narrowed) {
    MapBuilder webhook = map_builder_from(arena, found);
    map_set(&webhook, "matchConditions", NO_VALUE);
    for (size_t i = 0; i < value_member_count(wanted); i++) {
        Member field = wanted.members[i];
        if (str_has_suffix(value_str(field.key), STR("Selector")) &&
            has_foreign_terms(arena, value_find(found, field.key), field.value))
            *narrowed = value_text(wanted, "name");
        else
            map_put(&webhook, field.key, field.value);
    }
    return map_finish(&webhook);
}

// Keeps the webhooks, unknown fields and selector terms that other writers have added.
static Value merge_webhooks(Arena *arena, Value found, Value wanted, Str ca_bundle, Str *narrowed) {
    Value by_name = webhooks_by_name(arena, found);
    ListBuilder merged = {.arena = arena};
    Value encoded = value_string(base64_text(arena, ca_bundle));
    for (size_t i = 0; i < value_item_count(wanted); i++) {
        Value webhook = value_with_path(arena, wanted.items[i], "clientConfig.caBundle", encoded);
        list_add(&merged, merge_webhook(arena, value_find(by_name, value_field(webhook, "name")),
                                        webhook, narrowed));
    }
    for (size_t i = 0; i < value_item_count(found); i++)
        if (!configuration_owns_webhook(found.items[i]))
            list_add(&merged, found.items[i]);
    return list_finish(&merged);
}

// Null, which removes the annotation, if nothing is refused. An error may differ each time, as by a
// request's id, so the stored error stays until a ConfigMap changes or something else is refused.
static Value refused_annotation(Arena *arena, const Registration *registration) {
    Buf text = buf_in(arena);
    buf_add(&text, registration->unread.subject);
    Str error = registration->unread.error;
    for (AdmissionPhase phase = 0; phase < ADMISSION_PHASE_COUNT; phase++) {
        const RegistrationRefusal *refusal = &registration->refusals[phase];
        if (refusal->subject.len == 0)
            continue;
        buf_printf(&text, "%s%.*s", text.len ? "; " : "", STR_ARG(refusal->subject));
        error = error.len ? error : refusal->error;
    }
    if (text.len == 0)
        return value_null();
    buf_add_char(&text, '\n');
    Value stored = object_annotation(registration->configurations[ADMISSION_VALIDATING].object,
                                     USHER_REFUSED_ANNOTATION);
    return names_current_sources(registration) && str_has_prefix(value_str(stored), buf_str(&text))
               ? stored
               : value_string(str_concat(arena, buf_str(&text), error));
}

// These are about the whole installation, and go on the validating configuration.
static void add_status_annotations(MapBuilder *annotations, const Registration *registration,
                                   RegistrationProgress progress) {
    map_set(annotations, USHER_PROGRESS_ANNOTATION,
            value_cstr(registration_progress_names[progress]));
    map_set(annotations, USHER_SOURCES_ANNOTATION, value_string(registration->sources_digest));
    Value refused = refused_annotation(annotations->arena, registration);
    if (refused.kind != VALUE_NULL ||
        value_exists(object_annotation(registration->configurations[ADMISSION_VALIDATING].object,
                                       USHER_REFUSED_ANNOTATION)))
        map_set(annotations, USHER_REFUSED_ANNOTATION, refused);
}

static WebhookRequirementVec of_invalid_adopted(Arena *arena, const Catalog *catalog,
                                                const WebhookRequirementVec *all) {
    WebhookRequirementVec found = {0};
    for (size_t i = 0; catalog->problems.len > 0 && i < all->len; i++) {
        const CatalogSource *invalid = requirement_invalid_source(catalog, &all->items[i]);
        if (invalid && source_is_adopted(invalid->source.ref))
            (void)VEC_PUSH(arena, &found, all->items[i]);
    }
    return found;
}

static Value desired_annotations(Arena *arena, const Registration *registration,
                                 AdmissionPhase phase, const CaBundle *ca_bundle, int64_t now) {
    bool is_validating = phase == ADMISSION_VALIDATING;
    RegistrationState next = {
        .groups = registration->plans[phase].groups,
        .sources_version = registration->sources_version,
        .config = is_validating ? registration->catalog->config.data : NO_VALUE,
        .cas = ca_bundle->cas,
        .has_other_engines = is_validating && registration->catalog->has_other_engines,
        .is_truncated = registration->is_frozen[phase],
        .kept = of_invalid_adopted(arena, registration->catalog,
                                   &registration->plans[phase].input.requirements),
    };
    Str state =
        registration_state_format(arena, &registration->configurations[phase].state, next, now);
    MapBuilder annotations = {.arena = arena};
    map_set(&annotations, USHER_STATE_ANNOTATION, value_string(state));
    if (is_validating)
        add_status_annotations(&annotations, registration, registration_progress(registration));
    return map_finish(&annotations);
}

// ---- Deciding ----

static bool has_annotations(Value object, Value annotations) {
    Value found = value_path(object, "metadata.annotations");
    for (size_t i = 0; i < value_member_count(annotations); i++)
        if (!value_equal(value_find(found, annotations.members[i].key),
                         annotations.members[i].value))
            return false;
    return true;
}

static bool is_up_to_date(Value object, Value webhooks, Value annotations) {
    Value found = value_field(object, "webhooks");
    return has_annotations(object, annotations) &&
           (value_item_count(webhooks) == 0 ? value_item_count(found) == 0
                                            : value_equal(found, webhooks));
}

static bool has_new_conditions(Arena *arena, Value found, Value wanted) {
    Value by_name = webhooks_by_name(arena, found);
    for (size_t i = 0; i < value_item_count(wanted); i++) {
        Value conditions = value_field(wanted.items[i], "matchConditions");
        Value old = value_find(by_name, value_field(wanted.items[i], "name"));
        if (value_exists(conditions) &&
            !value_equal(conditions, value_field(old, "matchConditions")))
            return true;
    }
    return false;
}

static Value merge_patch(Arena *arena, Value object, Value webhooks, Value annotations) {
    Value metadata =
        MAP_OF(arena, FIELD("resourceVersion", value_path(object, "metadata.resourceVersion")),
               FIELD("annotations", annotations));
    // Without webhooks, the key is removed, so that the object is as the installer wrote it.
    return MAP_OF(arena, FIELD("metadata", metadata),
                  FIELD("webhooks", value_item_count(webhooks) ? webhooks : value_null()));
}

// A writer that removes the webhooks together with the state makes usher draw new nonces. Putting
// those webhooks back is still a repair.
static Value without_nonces(Arena *arena, Value webhooks) {
    ListBuilder all = {.arena = arena};
    for (size_t i = 0; i < value_item_count(webhooks); i++) {
        Str group = group_name_content_of(plan_group_of(webhooks.items[i]));
        list_add(&all,
                 value_with(arena, webhooks.items[i], STR("clientConfig"), value_string(group)));
    }
    return list_finish(&all);
}

RegistrationDecision registration_decide(Arena *arena, const Registration *registration,
                                         AdmissionPhase phase, RegistrationHistory history,
                                         int64_t now_unix_ms) {
    const WebhookConfiguration *configuration = &registration->configurations[phase];
    Value object = configuration->object, found = value_field(object, "webhooks");
    RegistrationDecision decision = {REGISTRATION_MISSING};
    if (!value_exists(object))
        return decision;

    int64_t now = now_unix_ms / 1000, ca_expires_at = INT64_MAX;
    CaBundle ca_bundle =
        ca_bundle_next(arena, &configuration->ca_bundle, registration->required_cas, now,
                       registration->ca_overlap, &ca_expires_at);
    Value wanted = registration->is_frozen[phase]
                       ? configuration->own_webhooks
                       : plan_to_json(arena, &registration->plans[phase]);
    Value webhooks =
        merge_webhooks(arena, found, wanted, ca_bundle.pem, &decision.narrowed_webhook);
    Value annotations = desired_annotations(arena, registration, phase, &ca_bundle, now);
    decision.patch = merge_patch(arena, object, webhooks, annotations);
    decision.requeue = reconcile_requeue_at(ca_expires_at, now_unix_ms);
    decision.desired_hash = value_hash(LIST_OF(
        arena, without_nonces(arena, wanted), value_string(ca_bundle.pem),
        value_string(registration->sources_digest), value_string(registration->adopted_digest),
        value_int(registration_progress(registration)), value_path(object, "metadata.uid")));

    if (is_up_to_date(object, webhooks, annotations)) {
        decision.action = REGISTRATION_UP_TO_DATE;
    } else if (!registration->has_dry_run[phase] && has_new_conditions(arena, found, wanted)) {
        decision.action = REGISTRATION_DRY_RUN;
    } else if (decision.desired_hash != history.applied_hash) {
        decision.action = REGISTRATION_UPDATE;
    } else if (history.repair_delay_ms == 0) {
        // usher wants what it wanted before, so another writer must have changed the object.
        decision.action = REGISTRATION_REPAIR;
    } else {
        decision.action = REGISTRATION_THROTTLED;
        decision.requeue = reconcile_merge(
            decision.requeue, (ReconcileResult){.requeue_after_ms = history.repair_delay_ms});
    }
    return decision;
}

Value registration_failure_patch(Arena *arena, const Registration *registration) {
    Value object = registration->configurations[ADMISSION_VALIDATING].object;
    MapBuilder status = {.arena = arena};
    add_status_annotations(&status, registration, REGISTRATION_INCOMPLETE);
    Value annotations = map_finish(&status);
    if (has_annotations(object, annotations))
        return NO_VALUE;
    return value_with(arena, merge_patch(arena, object, NO_VALUE, annotations), STR("webhooks"),
                      NO_VALUE);
}

// Each cause of a 422 names a field, such as webhooks[2].matchConditions[0].expression.
static void drop_refused_conditions(WebhookPlan *plan, Value causes) {
    for (size_t i = 0; i < value_item_count(causes); i++) {
        Str field = value_text(causes.items[i], "field"), digits;
        uint64_t index;
        if (str_take_prefix(&field, STR("webhooks[")) && str_cut(field, ']', &digits, &field) &&
            str_has_prefix(field, STR(".matchConditions")) &&
            number_parse_uint(digits, 10, &index) && index < plan->webhooks.len)
            plan->webhooks.items[index].policy_conditions = NO_VALUE;
    }
}

DryRunOutcome registration_take_dry_run(Registration *registration, AdmissionPhase phase,
                                        const KubeReply *reply) {
    registration->has_dry_run[phase] = true;
    if (reply->status == 422) {
        drop_refused_conditions(&registration->plans[phase],
                                value_path(reply->json, "details.causes"));
        return DRY_RUN_DECIDE_AGAIN;
    }
    Value stored = value_field(reply->json, "webhooks");
    for (size_t i = 0; reply->ok && i < value_item_count(stored); i++)
        if (value_exists(value_field(stored.items[i], "matchConditions")))
            return DRY_RUN_DECIDE_AGAIN;
    return reply->ok ? DRY_RUN_NEEDS_API_GROUPS : DRY_RUN_FAILED;
}
