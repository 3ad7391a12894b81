#include "install/rights.h"

#include "install/audited.h"
#include "install/crds.h"
#include "install/wide_rights.h"
#include "k8s/minimal_crd.h"
#include "kube/rbac.h"
#include "policy/dialect/dialect.h"
#include "policy/needs.h"
#include "policy/tenancy.h"
#include "source/adopted.h"
#include "source/image_settings.h"

#define VERBS_TO_WATCH (VERB_LIST | VERB_WATCH)

// rights_derive checks at the end whether the arena ran out, so failed pushes are ignored here.
typedef struct {
    Arena *arena;
    const RightsInput *input;
    PolicyAccessVec server, controller;
    MapBuilder namespaces; // for each that is known, whether a Role can be made there
    MapBuilder withheld;   // the warnings about tenants' policies so far
    WideRights wide;
    DiagVec *warnings;
} RightsBuilder;

static void add_resource(RightsBuilder *builder, PolicyAccessVec *out, const char *group,
                         const char *resource, const char *subresource, unsigned verbs) {
    (void)VEC_PUSH(builder->arena, out,
                   (PolicyAccess){.verbs = verbs,
                                  .gvk = {str_from(group), STR("*"), str_from(resource)},
                                  .is_plural = true,
                                  .subresource = str_from(subresource)});
}

// ---- Policies ----

static void note_namespaces(RightsBuilder *builder) {
    Value listed = builder->input->cluster->namespaces;
    for (size_t i = 0; i < value_item_count(listed); i++)
        if (!install_is_terminating(listed.items[i]))
            map_put(&builder->namespaces, value_path(listed.items[i], "metadata.name"),
                    value_bool(true));
    map_put(&builder->namespaces, value_string(builder->input->installation->id.namespace_name),
            value_bool(true));
}

// A policy that names a missing namespace must not keep the others from being installed.
static bool can_grant(RightsBuilder *builder, const Policy *policy, const PolicyAccess *access) {
    const InstallCluster *cluster = builder->input->cluster;
    Value name = value_string(access->namespace_name);
    Value known = map_find(&builder->namespaces, name);
    if (name.len == 0 || !value_exists(cluster->namespaces) || value_is_true(known) ||
        !kube_access_resource(builder->arena, access, cluster->kinds).namespaced)
        return true;
    if (!value_exists(known)) {
        Diag warning = {.fix = "create it, and install again"};
        diag_set(
            &warning, NO_SPAN,
            "the policy '%.*s' gets no permissions in the namespace %.*s, which does not exist",
            STR_ARG(policy->name), STR_ARG(access->namespace_name));
        (void)VEC_PUSH(builder->arena, builder->warnings, warning);
        map_put(&builder->namespaces, name, value_bool(false));
    }
    return false;
}

static bool is_of_tenant(Arena *arena, const Catalog *catalog, const Policy *policy) {
    const CatalogSource *source =
        policy->namespace_name.len > 0 ? catalog_source_of(arena, catalog, policy->document) : NULL;
    return source && source_is_adopted(source->source.ref);
}

// A tenant's text must not be able to widen usher's roles by more than a tenant usually has. Only
// the controller's background work may have Secrets, since that writes them nowhere else.
static bool is_safe_for_tenant(const PolicyAccess *access, bool is_background) {
    if (str_is(access->gvk.kind, "SubjectAccessReview") && access->namespace_name.len == 0)
        return true;
    return tenancy_class_of(access) <= TENANCY_READABLE &&
           (is_background || !tenancy_covers_secrets(access));
}

static void warn_of_withheld(RightsBuilder *builder, const Policy *policy,
                             const PolicyAccess *access) {
    Arena *arena = builder->arena;
    KindInfo info = kube_access_resource(arena, access, builder->input->cluster->kinds);
    Diag warning = {
        .fix = "if its author should have that, bind a Role of your own to usher's "
               "ServiceAccounts; 'usher policy list' and the policy's Events name the rule"};
    diag_set(&warning, NO_SPAN,
             "the policy '%.*s' gets no permissions for %.*s%s%.*s, because a tenant may have "
             "written it",
             STR_ARG(policy->name), STR_ARG(info.resource), info.gvk.group.len ? "." : "",
             STR_ARG(info.gvk.group));
    Value key = value_string(str_copy(arena, str_from(warning.message)));
    if (!value_exists(map_find(&builder->withheld, key)))
        (void)VEC_PUSH(arena, builder->warnings, warning);
    map_put(&builder->withheld, key, value_null());
}

static void grant(RightsBuilder *builder, const Policy *policy, const PolicyAccessVec *accesses,
                  bool is_background, PolicyAccessVec *out) {
    bool is_limited = is_of_tenant(builder->arena, builder->input->after, policy);
    for (size_t i = 0; i < accesses->len; i++) {
        const PolicyAccess *access = &accesses->items[i];
        if (is_limited && !is_safe_for_tenant(access, is_background)) {
            warn_of_withheld(builder, policy, access);
            continue;
        }
        if (!can_grant(builder, policy, access))
            continue;
        (void)VEC_PUSH(builder->arena, out, *access);
        if (out == &builder->controller)
            wide_rights_note(&builder->wide, policy, access);
    }
}

// The Secrets that the settings name are granted in deploy/chart/objects.
static bool add_needs(const RightsBuilder *builder, const PolicyNeeds *needs,
                      PolicyAccessVec *out) {
    return kube_accesses_add_needs(builder->arena, needs, out) &&
           pull_secret_accesses_add_named(builder->arena, needs,
                                          builder->input->installation->id.namespace_name, out);
}

static void grant_needs(RightsBuilder *builder, const PolicySet *set, const Policy *policy,
                        PolicyAccessVec *out) {
    Arena *arena = builder->arena;
    PolicyNeeds needs = {0};
    PolicyAccessVec accesses = {0};
    if (policy_needs_add(&(MapBuilder){.arena = arena}, &needs, policy_set_selectors(set),
                         policy) &&
        add_needs(builder, &needs, &accesses))
        grant(builder, policy, &accesses, false, out);
}

// ---- The server ----

// Whether the document is an adopted object, or was written by `usher policy apply`. The author of
// any other ConfigMap grants what it needs, so that an upgrade alone never widens the server's
// role.
static bool was_added(const RightsBuilder *builder, const MapBuilder *applied, Node document) {
    const CatalogSource *source =
        catalog_source_of(builder->arena, builder->input->after, document);
    return source && (source_is_adopted(source->source.ref) ||
                      value_exists(map_find(applied, value_string(source->source.ref.name))));
}

// Adds what the policies need that are in the cluster and not among the chosen ones.
static void add_server_needs(RightsBuilder *builder) {
    const RightsInput *input = builder->input;
    Value config_maps = input->cluster->config_maps;
    MapBuilder applied = {.arena = builder->arena};
    for (size_t i = 0; i < value_item_count(config_maps); i++)
        if (value_exists(object_annotation(config_maps.items[i], USHER_APPLIED_ANNOTATION)))
            map_put(&applied, value_path(config_maps.items[i], "metadata.name"), value_bool(true));
    const BoundPolicyVec *bound = &input->after->bound;
    const Policy *granted = NULL;
    for (size_t i = 0; i < bound->len; i++) {
        BoundPolicy member = bound->items[i];
        bool is_wanted = was_added(builder, &applied, member.policy->document) ||
                         was_added(builder, &applied, member.binding->document);
        for (size_t j = 0; j < member.binding->exceptions.len && !is_wanted; j++)
            is_wanted =
                was_added(builder, &applied, member.binding->exceptions.items[j]->own.document);
        if (is_wanted && member.policy != granted) {
            granted = member.policy;
            grant_needs(builder, input->after->set, granted, &builder->server);
        }
    }
}

// ---- Adoption ----

static void add_engine_kind(RightsBuilder *builder, const EngineKind *kind) {
    const char *resource = kind->resource ? kind->resource : "*";
    bool has_status = crds_has_status(kind);
    add_resource(builder, &builder->server, kind->group, resource, NULL, VERBS_TO_WATCH);
    add_resource(builder, &builder->controller, kind->group, resource, NULL, VERBS_TO_READ);
    // The validator reviews the access of whoever writes such an object.
    if (engine_kind_is_for_tenants(kind))
        add_resource(builder, &builder->server, "authorization.k8s.io", "subjectaccessreviews",
                     NULL, VERB_CREATE);
    if (has_status)
        add_resource(builder, &builder->controller, kind->group, resource, "status", VERB_PATCH);
}

static void add_engine(RightsBuilder *builder, const PolicyEngine *engine) {
    PolicyAccessVec *controller = &builder->controller;
    for (const EngineKind *kind = engine->kinds; kind->group; kind++)
        add_engine_kind(builder, kind);
    if (engine->templated.group) {
        add_engine_kind(builder, &engine->templated);
        add_resource(builder, controller, CRD_GROUP, CRD_RESOURCE, NULL, VERB_CREATE);
    }
    // Policies come later and without the installer, and many of them select Namespaces by label.
    add_resource(builder, &builder->server, "", "namespaces", NULL, VERBS_TO_READ);
    // An Event about a policy object goes into that object's namespace, or into `default`.
    add_resource(builder, &builder->server, "", "events", NULL, VERB_CREATE);
    add_resource(builder, controller, "", "events", NULL, VERB_CREATE);
    // These show whether the engine itself still runs.
    for (size_t phase = 0; phase < ADMISSION_PHASE_COUNT; phase++)
        add_resource(builder, controller, REGISTRATION_GROUP,
                     admission_phases[phase].configuration_resource, NULL, VERBS_TO_WATCH);
}

// ---- The controller ----

static void add_audited(RightsBuilder *builder, const PolicySet *set) {
    for (size_t i = 0; set && i < policy_set_count(set); i++) {
        const Policy *policy = policy_set_at(set, i);
        PolicyAccessVec accesses = {0};
        audited_add_accesses(builder->arena, policy, builder->input->cluster->kinds, &accesses);
        grant(builder, policy, &accesses, false, &builder->controller);
        if (accesses.len > 0)
            grant_needs(builder, set, policy, &builder->controller);
    }
}

static void add_reports(RightsBuilder *builder) {
    add_audited(builder, builder->input->after->set);
    add_audited(builder, builder->input->cluster->native);
    bool has_native = builder->input->installation->adoption.has_native;
    for (const EngineKind *kind = native_engine.kinds; has_native && kind->group; kind++)
        add_resource(builder, &builder->controller, kind->group, kind->resource, NULL,
                     VERBS_TO_WATCH);
}

static void add_background(RightsBuilder *builder) {
    const PolicySet *set = builder->input->after->set;
    for (size_t i = 0; i < policy_set_count(set); i++) {
        PolicyAccessVec accesses = {0};
        if (policy_add_accesses(builder->arena, set, policy_set_at(set, i), &accesses))
            grant(builder, policy_set_at(set, i), &accesses, true, &builder->controller);
    }
}

static void add_ttl_resources(RightsBuilder *builder) {
    const StrVec *names = &builder->input->installation->ttl_resources;
    for (size_t i = 0; i < names->len; i++) {
        PolicyAccess access = {ACCESS_TARGET, VERBS_TO_READ | VERB_DELETE,
                               rights_split_resource(names->items[i]), .is_plural = true};
        (void)VEC_PUSH(builder->arena, &builder->controller, access);
        wide_rights_note(&builder->wide, NULL, &access);
    }
}

// When a policy that synchronizes is removed or changed, the controller deletes what it no longer
// generates. That happens after the installer has ended, so the next run takes these away.
static void add_outgoing(RightsBuilder *builder) {
    const PolicySet *set = builder->input->before->set;
    for (size_t i = 0; i < policy_set_count(set); i++) {
        const Policy *policy = policy_set_at(set, i);
        const PolicyBackground *background = policy->background;
        for (size_t j = 0; background && background->synchronizes && j < background->accesses.len;
             j++) {
            PolicyAccess access = background->accesses.items[j];
            access.verbs &= VERBS_TO_READ | VERB_DELETE;
            if (access.role == ACCESS_GENERATED &&
                (!is_of_tenant(builder->arena, builder->input->before, policy) ||
                 is_safe_for_tenant(&access, true)) &&
                can_grant(builder, policy, &access))
                (void)VEC_PUSH(builder->arena, &builder->controller, access);
        }
    }
}

// ---- Both ----

static void warn_of_guesses(RightsBuilder *builder, const KindInfoVec *guessed) {
    for (size_t i = 0; i < guessed->len; i++) {
        Diag warning = {0};
        diag_set(&warning, NO_SPAN, "usher's role assumes that the resource of %.*s is '%.*s'",
                 STR_ARG(guessed->items[i].gvk.kind), STR_ARG(guessed->items[i].resource));
        if (builder->input->cluster->kinds)
            diag_set_fix(&warning, "apply its CustomResourceDefinition, and install again");
        (void)VEC_PUSH(builder->arena, builder->warnings, warning);
    }
}

bool rights_derive(Arena *arena, const RightsInput *input, InstallRights *out, DiagVec *warnings,
                   Diag *diag) {
    const Installation *installation = input->installation;
    const KindInfoVec *known = input->cluster->kinds;
    RightsBuilder builder = {
        .arena = arena,
        .input = input,
        .namespaces.arena = arena,
        .withheld.arena = arena,
        .wide = {.arena = arena, .known = known, .own_namespace = installation->id.namespace_name},
        .warnings = warnings};
    note_namespaces(&builder);
    if (!add_needs(&builder, policy_set_needs(input->chosen), &builder.server))
        return diag_no_memory(diag);
    add_server_needs(&builder);
    PolicyEngineVec engines = adopted_engines(arena, &installation->adoption);
    for (size_t i = 0; i < engines.len; i++)
        add_engine(&builder, engines.items[i]);
    if (installation->writes_reports)
        add_reports(&builder);
    add_background(&builder);
    add_ttl_resources(&builder);

    *out = (InstallRights){0};
    KindInfoVec guessed = {0};
    bool has_room = kube_rules_of_accesses(arena, &builder.server, known, &out->server, &guessed);
    if (has_room && (builder.controller.len > 0 || installation->writes_reports)) {
        add_resource(&builder, &builder.controller, "", "namespaces", NULL, VERBS_TO_READ);
        add_outgoing(&builder);
        has_room =
            kube_rules_of_accesses(arena, &builder.controller, known, &out->controller, &guessed);
    }
    warn_of_guesses(&builder, &guessed);
    wide_rights_warn(&builder.wide, warnings);
    return (has_room && !arena->exhausted) || diag_no_memory(diag);
}

static Value rules_with_namespaces(Arena *arena, Value by_namespace) {
    ListBuilder rules = {.arena = arena};
    for (size_t i = 0; i < value_member_count(by_namespace); i++) {
        Member role = by_namespace.members[i];
        for (size_t j = 0; j < value_item_count(role.value); j++)
            list_add(&rules, value_with(arena, role.value.items[j], STR("namespace"),
                                        value_string_or_absent(value_str(role.key))));
    }
    return value_exists(by_namespace) ? list_finish(&rules) : NO_VALUE;
}

Value rights_as_values(Arena *arena, const InstallRights *rights) {
    Value rbac = MAP_OF(arena, FIELD("policyRules", rules_with_namespaces(arena, rights->server)),
                        FIELD("controllerRules", rules_with_namespaces(arena, rights->controller)));
    return MAP_OF(arena, FIELD("rbac", rbac));
}
