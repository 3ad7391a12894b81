// Finds the webhooks that an installation of usher has registered, and the policies of each.
#include "controller/policies/groups.h"
#include "controller/registration/plan.h"
#include "data/build.h"
#include "explain/cluster.h"
#include "k8s/object.h"
#include "source/installed.h"
#include "source/well_known.h"

#include <stdlib.h>

typedef struct {
    ExplainChain *chain;
    Str name;
    RegistrationState states[ADMISSION_PHASE_COUNT];
    const Catalog *catalog; // NULL if the policies could not be read
    Str unread;             // then this says why
    MapBuilder registered;  // has the key of each policy that some webhook runs
} ExplainInstallation;

static AdmissionPhase phase_of(const DoctorWebhook *webhook) {
    return webhook->kind == WEBHOOK_MUTATING ? ADMISSION_MUTATING : ADMISSION_VALIDATING;
}

static Str state_of(const DoctorWebhook *webhook) {
    return str_has_suffix(webhook->name, STR(USHER_WEBHOOK_SUFFIX))
               ? value_str(object_annotation(webhook->parent, USHER_STATE_ANNOTATION))
               : STR("");
}

static bool belongs_to(const DoctorWebhook *webhook, const ExplainInstallation *installation) {
    return str_eq(webhook->configuration, installation->name) && state_of(webhook).len > 0;
}

// ---- Reading the policies ----

// With --register-url no Service names the namespace, but the policy validator selects it.
static Str namespace_of(const ExplainInstallation *installation) {
    const DoctorWebhookVec *webhooks = &installation->chain->webhooks;
    for (size_t i = 0; i < webhooks->len; i++) {
        const DoctorWebhook *webhook = &webhooks->items[i];
        Value term =
            value_item_where(value_path(webhook->spec, "namespaceSelector.matchExpressions"), "key",
                             STR(NAMESPACE_NAME_LABEL));
        if (belongs_to(webhook, installation) &&
            usher_is_validator_group(plan_group_of(webhook->spec)))
            return value_str(value_at(value_field(term, "values"), 0));
    }
    return STR("");
}

// The registration state has the config that the replicas use, with what their flags add to it.
static void read_policies(ExplainInstallation *installation) {
    ExplainChain *chain = installation->chain;
    InstalledOptions options = {.name = installation->name,
                                .namespace_name = namespace_of(installation),
                                .overlay.replaced =
                                    installation->states[ADMISSION_VALIDATING].config,
                                .advice = KUBE_ADVICE_BRIEF};
    InstalledPolicies *policies = ARENA_NEW(chain->arena, InstalledPolicies, 1);
    InstalledSources sources;
    Diag diag = {0};
    if (!chain->cluster || !policies)
        installation->unread = STR("there is no cluster to read the policies from");
    else if (options.namespace_name.len == 0)
        installation->unread = STR("no webhook says which namespace usher is in");
    else if (installed_read(chain->arena, chain->cluster->access.session, &options, &sources,
                            &diag) &&
             installed_load(chain->arena, &sources, policies, &diag))
        installation->catalog = &policies->catalog;
    else
        installation->unread =
            str_copy(chain->arena, str_from(diag.fix[0] ? diag.fix : diag.message));
}

// ---- Members ----

// The reverse of policy_document_key. *kind is left alone for a native document.
static Str name_in_key(Arena *arena, Str key, Str *kind) {
    Str first, namespace_name, name;
    if (!str_cut(key, ':', &first, &key))
        return first;
    *kind = first;
    return str_cut(key, ':', &namespace_name, &name)
               ? str_format(arena, "%.*s/%.*s", STR_ARG(namespace_name), STR_ARG(name))
               : key;
}

static ExplainMember unloaded_member(Arena *arena, Str id, Str why) {
    ExplainMember member = {.unloaded = why};
    Str policy, binding, part;
    str_cut(id, '/', &policy, &binding);
    str_take_suffix(&binding, STR(CATALOG_TEMPLATES_SUFFIX));
    str_cut(binding, '#', &binding, &part);
    member.name = name_in_key(arena, policy, &member.kind);
    member.binding = name_in_key(arena, binding, &(Str){0});
    return member;
}

// `revisions` maps the id of each stored policy to its revision.
static ExplainMember member_of(const ExplainInstallation *installation, AdmissionPhase phase,
                               const WebhookRequirement *registered, Value revisions) {
    Arena *arena = installation->chain->arena;
    const Catalog *catalog = installation->catalog;
    if (!catalog)
        return unloaded_member(arena, registered->id, installation->unread);
    const BoundPolicy *bound = catalog_find(catalog, phase, registered->id);
    if (!bound && requirement_invalid_source(catalog, registered))
        return unloaded_member(arena, registered->id,
                               STR("its source is invalid or cannot be read, and usher may run its "
                                   "last good version: see `usher policy list`"));
    if (!bound || (registered->revision.len > 0 &&
                   !str_eq(registered->revision, value_str(value_get(revisions, registered->id)))))
        return unloaded_member(
            arena, registered->id,
            STR("the policy or one of its exceptions, as it can be read here, is "
                "not the version that usher has registered"));
    return explain_member_of(*bound);
}

// A set keeps all its bindings in one array, in the order in which they run.
static int compare_members(const void *left, const void *right) {
    const ExplainMember *a = left, *b = right;
    int order = ORDER((uintptr_t)a->bound.binding, (uintptr_t)b->bound.binding);
    order = order ? order : ORDER(a->is_for_templates, b->is_for_templates);
    order = order ? order : str_compare(a->name, b->name);
    return order ? order : str_compare(a->binding, b->binding);
}

static Value stored_revisions(const ExplainInstallation *installation, AdmissionPhase phase) {
    Arena *arena = installation->chain->arena;
    if (!installation->catalog)
        return NO_VALUE;
    WebhookRequirementVec stored =
        requirements_of(arena, installation->catalog, phase, &(WebhookGroupVec){0});
    MapBuilder revisions = {.arena = arena};
    for (size_t i = 0; i < stored.len; i++)
        map_put(&revisions, value_string(stored.items[i].id),
                value_string(stored.items[i].revision));
    return map_finish(&revisions);
}

static void add_groups(ExplainInstallation *installation, AdmissionPhase phase) {
    ExplainChain *chain = installation->chain;
    const Catalog *catalog = installation->catalog;
    const WebhookGroupVec *registered = &installation->states[phase].groups;
    Value by_name = webhook_groups_by_name(chain->arena, registered);
    Value revisions = stored_revisions(installation, phase);
    ExplainGroup common = {0};
    if (catalog)
        common =
            (ExplainGroup){.set = catalog->set,
                           .first = group_first_policies(chain->arena, catalog, phase),
                           .options = group_admit_options(&catalog->config, admit_phase(phase)),
                           .config = &catalog->config};
    for (size_t i = 0; i < chain->webhooks.len; i++) {
        const DoctorWebhook *webhook = &chain->webhooks.items[i];
        Value index = value_get(by_name, plan_group_of(webhook->spec));
        if (!belongs_to(webhook, installation) || phase_of(webhook) != phase ||
            !value_exists(index))
            continue;
        ExplainGroup *group = &chain->groups[i];
        *group = common;
        const WebhookRequirementVec *members = &registered->items[index.integer].members;
        for (size_t j = 0; j < members->len; j++) {
            Str key, binding;
            str_cut(members->items[j].id, '/', &key, &binding);
            map_put(&installation->registered, value_string(key), value_bool(true));
            ExplainMember member = member_of(installation, phase, &members->items[j], revisions);
            member.is_for_templates = catalog_id_is_for_templates(members->items[j].id);
            (void)VEC_PUSH(chain->arena, &group->members, member);
        }
        if (group->members.len > 0)
            qsort(group->members.items, group->members.len, sizeof(ExplainMember), compare_members);
    }
}

// ---- What no webhook runs ----

static void note_unregistered(ExplainInstallation *installation) {
    ExplainChain *chain = installation->chain;
    const Catalog *catalog = installation->catalog;
    for (size_t i = 0; i < policy_set_count(catalog->set); i++) {
        const Policy *policy = policy_set_at(catalog->set, i);
        if (value_exists(map_find(&installation->registered, value_string(policy->key))))
            continue;
        map_put(&installation->registered, value_string(policy->key), value_bool(true));
        const char *why = policy->binding_count == 0          ? "it has no binding"
                          : !policy_acts_at_admission(policy) ? "it acts only in the background"
                                                              : "no webhook is registered for it";
        (void)VEC_PUSH(chain->arena, &chain->notes,
                       str_format(chain->arena, "usher does not run the %s '%.*s' at admission: %s",
                                  policy->type->name, STR_ARG(policy->name), why));
    }
    for (size_t i = 0; i < catalog->problems.len; i++) {
        const SourceProblem *problem = &catalog->problems.items[i];
        if (problem->is_error)
            (void)VEC_PUSH(chain->arena, &chain->notes,
                           str_format(chain->arena, "usher's policy source '%.*s' has an error: %s",
                                      STR_ARG(source_key(chain->arena, problem->source)),
                                      problem->diag.message));
    }
}

static void add_installation(ExplainChain *chain, Str name) {
    ExplainInstallation installation = {chain, name, .registered.arena = chain->arena};
    bool is_parsed[ADMISSION_PHASE_COUNT] = {0}, is_truncated = false, has_groups = false;
    for (size_t i = 0; i < chain->webhooks.len; i++) {
        const DoctorWebhook *webhook = &chain->webhooks.items[i];
        AdmissionPhase phase = phase_of(webhook);
        if (!belongs_to(webhook, &installation) || is_parsed[phase])
            continue;
        is_parsed[phase] = true;
        installation.states[phase] = registration_state_parse(chain->arena, state_of(webhook));
        is_truncated |= installation.states[phase].is_truncated;
        has_groups |= installation.states[phase].has_groups;
    }
    if (is_truncated)
        (void)VEC_PUSH(chain->arena, &chain->notes,
                       str_format(chain->arena,
                                  "the installation '%.*s' has too many policies to record which "
                                  "webhook runs each",
                                  STR_ARG(name)));
    if (!has_groups)
        return;
    read_policies(&installation);
    for (AdmissionPhase phase = 0; phase < ADMISSION_PHASE_COUNT; phase++)
        add_groups(&installation, phase);
    if (installation.catalog && !is_truncated)
        note_unregistered(&installation);
}

bool explain_chain_add_installations(ExplainChain *chain) {
    chain->groups = ARENA_NEW(chain->arena, ExplainGroup, chain->webhooks.len);
    MapBuilder seen = {.arena = chain->arena};
    for (size_t i = 0; chain->groups && i < chain->webhooks.len; i++) {
        const DoctorWebhook *webhook = &chain->webhooks.items[i];
        Value name = value_string(webhook->configuration);
        if (state_of(webhook).len == 0 || value_exists(map_find(&seen, name)))
            continue;
        map_put(&seen, name, value_bool(true));
        add_installation(chain, webhook->configuration);
    }
    return !chain->arena->exhausted;
}
