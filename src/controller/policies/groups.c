#include "controller/policies/groups.h"

#include "controller/registration/group_name.h"
#include "data/build.h"
#include "offline/templates.h"
#include "policy/dialect/engine_exclusions.h"

#include <stdlib.h>

// These bound the memory that a burst of changes can hold on to. Past them, an older group runs the
// current versions of its policies. The newest old catalog is kept whatever its size.
#define MAX_OLD_CATALOGS 16
#define MAX_OLD_CATALOG_MEMORY (24 * MIB)

// A registered binding whose source was already invalid when this replica started, so that the
// replica has no last good version to evaluate.
typedef struct {
    const WebhookRequirement *requirement;
    PolicyKind kind;
    const CatalogSource *source;
    MatchCriteria match;
} UnloadedBinding;

struct ServedGroup {
    WebhookGroup group; // its `retired_at` is when it left this replica's plan, or 0
    SharedCatalog *catalog;
    const PolicySet *set;
    const PolicySet *template_judges; // NULL if no member is for pod templates
    VEC(UnloadedBinding) unloaded;
    bool is_stand_in; // its own members are unknown, so it runs those of a planned group
};

struct GroupTable {
    VEC(ServedGroup) groups;
    Value by_name[ADMISSION_PHASE_COUNT]; // maps to an index in `groups`
};

typedef struct {
    const GroupTableInput *input;
    Arena *arena;
    GroupTable *table;
    MapBuilder by_name[ADMISSION_PHASE_COUNT];
    MapBuilder planned[ADMISSION_PHASE_COUNT];   // by base, by key and by "", to an index
    MapBuilder revisions[ADMISSION_PHASE_COUNT]; // of the planned members, by id
    VEC(SharedCatalog *) retained;               // the current one first
    size_t old_bytes;                            // that the others take
} GroupTableBuilder;

// ---- Shared catalogs ----

SharedCatalog *shared_catalog_load(const CatalogInput *input, Diag *diag) {
    SharedCatalog *shared = malloc(sizeof *shared);
    if (!shared) {
        (void)diag_no_memory(diag);
        return NULL;
    }
    *shared = (SharedCatalog){.arena = arena_make(WEBHOOK_HANDLER_MAX_MEMORY), .references = 1};
    if (catalog_load(&shared->arena, input, &shared->catalog, diag))
        return shared;
    diag->span = NO_SPAN; // it would point into the arena
    shared_catalog_release(shared);
    return NULL;
}

void shared_catalog_release(void *data) {
    SharedCatalog *shared = data;
    if (!shared || atomic_fetch_sub(&shared->references, 1) > 1)
        return;
    arena_free(&shared->arena);
    free(shared);
}

// Keeps the catalog alive for as long as the table. Returns false if the table has too many.
static bool retain(GroupTableBuilder *builder, SharedCatalog *shared) {
    for (size_t i = 0; i < builder->retained.len; i++)
        if (builder->retained.items[i] == shared)
            return true;
    size_t bytes = builder->retained.len > 0 ? shared->arena.reserved : 0;
    if (builder->retained.len > MAX_OLD_CATALOGS ||
        (builder->retained.len > 1 && builder->old_bytes + bytes > MAX_OLD_CATALOG_MEMORY))
        return false;
    builder->old_bytes += bytes;
    shared->references++;
    return arena_defer(builder->arena, shared_catalog_release, shared) &&
           VEC_PUSH(builder->arena, &builder->retained, shared);
}

// ---- Adding one group. A full arena is noticed at the end of group_table_build. ----

static int compare_bound(const void *left, const void *right) {
    const PolicyBinding *a = ((const BoundPolicy *)left)->binding;
    const PolicyBinding *b = ((const BoundPolicy *)right)->binding;
    return (a > b) - (a < b); // a set keeps all its bindings in one array, in its own order
}

// The terms that need no Namespace to be read.
static Value name_selector(Arena *arena, Value terms) {
    ListBuilder kept = {.arena = arena};
    for (size_t i = 0; i < value_item_count(terms); i++)
        if (str_is(value_text(terms.items[i], "key"), NAMESPACE_NAME_LABEL))
            list_add(&kept, terms.items[i]);
    return selector_of_expressions(arena, list_finish(&kept));
}

// The API server has checked the webhook's selectors. Those of a merged webhook are wider than the
// member's, so the namespace's name is tested again, to keep one tenant's error from the others.
static void add_unloaded(Arena *arena, AdmissionPhase phase, ServedGroup *served,
                         const WebhookRequirement *member) {
    UnloadedBinding binding = {member, policy_kind_of_phase(phase),
                               requirement_invalid_source(&served->catalog->catalog, member)};
    Value webhook =
        MAP_OF(arena, FIELD("rules", member->rules),
               FIELD("namespaceSelector", name_selector(arena, member->namespace_terms)));
    if (!binding.source || !match_read_webhook(arena, webhook, &binding.match))
        return;
    binding.match.exact = member->is_exact;
    binding.match.kinds = member->kinds;
    (void)VEC_PUSH(arena, &served->unloaded, binding);
}

static bool make_subset(Arena *arena, const Catalog *catalog, BoundPolicyVec *bound,
                        const PolicySet **out) {
    if (bound->len > 0)
        qsort(bound->items, bound->len, sizeof(BoundPolicy), compare_bound);
    return policy_set_subset(arena, catalog->set, bound, out);
}

BoundPolicyVec group_first_policies(Arena *arena, const Catalog *catalog, AdmissionPhase phase) {
    BoundPolicyVec bound = {0};
    // In warn mode the mutating webhooks patch nothing. So a validating group runs all mutating
    // policies first, and validates the object that enforce mode would have made.
    bool mutates_first = phase == ADMISSION_VALIDATING && catalog->config.warn_only;
    for (size_t i = 0; mutates_first && i < catalog->bound.len; i++)
        if (policy_kind_phase(catalog->bound.items[i].policy->kind) == ADMISSION_MUTATING)
            (void)VEC_PUSH(arena, &bound, catalog->bound.items[i]);
    return bound;
}

static bool find_policies(Arena *arena, AdmissionPhase phase, ServedGroup *served) {
    const Catalog *catalog = &served->catalog->catalog;
    BoundPolicyVec bound = group_first_policies(arena, catalog, phase);
    BoundPolicyVec judges = {0};
    for (size_t i = 0; i < served->group.members.len; i++) {
        const WebhookRequirement *member = &served->group.members.items[i];
        const BoundPolicy *found = catalog_find(catalog, phase, member->id);
        BoundPolicyVec *same_job = catalog_id_is_for_templates(member->id) ? &judges : &bound;
        if (found)
            (void)VEC_PUSH(arena, same_job, *found);
        else
            add_unloaded(arena, phase, served, member);
    }
    return make_subset(arena, catalog, &bound, &served->set) &&
           (judges.len == 0 || make_subset(arena, catalog, &judges, &served->template_judges));
}

static bool has_group(const GroupTableBuilder *builder, AdmissionPhase phase, Str name) {
    return value_exists(map_find(&builder->by_name[phase], value_string(name)));
}

static void insert(GroupTableBuilder *builder, AdmissionPhase phase, ServedGroup served) {
    Value index = value_int((int64_t)builder->table->groups.len);
    if (VEC_PUSH(builder->arena, &builder->table->groups, served))
        map_put(&builder->by_name[phase], value_string(served.group.name), index);
}

// Serves the group with the policies of the planned group whose base or key is `prefix`, or of all
// planned groups if that is empty. Returns false if there is no such group.
static bool add_alias(GroupTableBuilder *builder, AdmissionPhase phase, WebhookGroup group,
                      Str prefix) {
    Value index = map_find(&builder->planned[phase], value_string(prefix));
    if (!value_exists(index))
        return false;
    ServedGroup served = builder->table->groups.items[index.integer];
    served.group.name = str_copy(builder->arena, group.name);
    served.group.retired_at = group.retired_at;
    insert(builder, phase, served);
    return true;
}

// Whether the current catalog has the very policies that the group had in `old`. While policies are
// added one after another, that spares a catalog for each group that they replace.
static bool is_unchanged(const GroupTableBuilder *builder, AdmissionPhase phase,
                         const WebhookGroup *group, const SharedCatalog *old) {
    const Catalog *current = &builder->input->catalog->catalog;
    for (size_t i = 0; i < group->members.len; i++) {
        const WebhookRequirement *member = &group->members.items[i];
        Value planned = map_find(&builder->revisions[phase], value_string(member->id));
        if (member->revision.len == 0 || !str_eq(value_str(planned), member->revision) ||
            !catalog_find(current, phase, member->id))
            return false;
    }
    return value_equal(current->config.data, old->catalog.config.data);
}

// Copies the group. Of two groups with one name, the first counts.
static void add_group(GroupTableBuilder *builder, AdmissionPhase phase, WebhookGroup group,
                      SharedCatalog *catalog) {
    Arena *arena = builder->arena;
    if (has_group(builder, phase, group.name) ||
        add_alias(builder, phase, group, group_name_base_of(group.name)))
        return;
    ServedGroup served = {
        .group = {.name = str_copy(arena, group.name),
                  .sources_version = str_copy(arena, group.sources_version),
                  .retired_at = group.retired_at},
        .catalog = !is_unchanged(builder, phase, &group, catalog) && retain(builder, catalog)
                       ? catalog
                       : builder->input->catalog,
    };
    for (size_t i = 0; i < group.members.len; i++)
        (void)VEC_PUSH(arena, &served.group.members,
                       requirement_copy(arena, group.members.items[i]));
    if (find_policies(arena, phase, &served))
        insert(builder, phase, served);
}

// ---- Groups that are in the registration state, but not in this replica's plan ----

static bool has_all_members(const Catalog *catalog, AdmissionPhase phase,
                            const WebhookGroup *group) {
    for (size_t i = 0; i < group->members.len; i++)
        if (!catalog_find(catalog, phase, group->members.items[i].id) &&
            !requirement_invalid_source(catalog, &group->members.items[i]))
            return false;
    return true;
}

static const PastCatalog *find_past(const GroupTableInput *input, Str version) {
    for (size_t i = 0; i < input->past_count; i++)
        if (str_eq(input->pasts[i].version, version))
            return &input->pasts[i];
    return NULL;
}

// Sets *out to the catalog that has the group's policies, and sets the group's `retired_at`.
// Returns false, with the current catalog, if that lacks a member and the ConfigMaps of the group's
// own version have not been fetched yet.
static bool choose_catalog(const GroupTableInput *input, AdmissionPhase phase, WebhookGroup *group,
                           SharedCatalog **out) {
    *out = input->catalog;
    const ServedGroup *old = group_table_find(input->previous, phase, group->name);
    if (old && old->group.retired_at && str_eq(old->group.sources_version, group->sources_version))
        group->retired_at = old->group.retired_at;
    else if (!group->retired_at)
        group->retired_at = input->now;
    // Even if the webhooks cannot be updated, a deleted policy must not be enforced for ever.
    if (input->now - group->retired_at >= REGISTRATION_RETIRED_SECONDS)
        return true;
    if (old && has_all_members(&old->catalog->catalog, phase, group)) {
        *out = old->catalog;
        return true;
    }
    const PastCatalog *past = find_past(input, group->sources_version);
    if (past && past->catalog)
        *out = past->catalog;
    return past || has_all_members(&input->catalog->catalog, phase, group);
}

// Counts through the registered groups and then the retired ones. Returns false after the last.
static bool state_group(const RegistrationState *state, size_t index, WebhookGroup *out) {
    if (index >= state->groups.len + state->retired.len)
        return false;
    *out = index < state->groups.len ? state->groups.items[index]
                                     : state->retired.items[index - state->groups.len];
    return true;
}

// The table would not keep a catalog beyond its limit, so there is no point in loading one.
static bool has_room_for_past(const GroupTableInput *input) {
    size_t bytes = 0;
    for (size_t i = 0; i < input->past_count; i++)
        bytes += input->pasts[i].catalog ? input->pasts[i].catalog->arena.reserved : 0;
    return bytes == 0 || bytes + input->catalog->arena.reserved <= MAX_OLD_CATALOG_MEMORY;
}

Str group_table_missing_version(Arena *arena, const GroupTableInput *input) {
    if (!has_room_for_past(input))
        return STR("");
    for (AdmissionPhase phase = 0; phase < ADMISSION_PHASE_COUNT; phase++) {
        Value planned = webhook_groups_by_name(arena, input->planned[phase]);
        WebhookGroup group;
        for (size_t i = 0; state_group(input->states[phase], i, &group); i++)
            if (!value_exists(value_get(planned, group.name)) && group.sources_version.len > 0 &&
                !choose_catalog(input, phase, &group, &(SharedCatalog *){NULL}))
                return group.sources_version;
    }
    return STR("");
}

// ---- The table ----

static void add_planned(GroupTableBuilder *builder, AdmissionPhase phase) {
    const WebhookGroupVec *planned = builder->input->planned[phase];
    WebhookGroup all = {.name = STR("")};
    for (size_t i = 0; i < planned->len; i++) {
        Str name = planned->items[i].name;
        add_group(builder, phase, planned->items[i], builder->input->catalog);
        Value index = map_find(&builder->by_name[phase], value_string(name));
        map_put(&builder->planned[phase], value_string(group_name_base_of(name)), index);
        map_put(&builder->planned[phase], value_string(group_name_key_of(name)), index);
        for (size_t j = 0; j < planned->items[i].members.len; j++) {
            const WebhookRequirement *member = &planned->items[i].members.items[j];
            (void)VEC_PUSH(builder->arena, &all.members, *member);
            map_put(&builder->revisions[phase], value_string(member->id),
                    value_string(member->revision));
        }
    }
    add_group(builder, phase, all, builder->input->catalog);
    map_put(&builder->planned[phase], value_string(all.name),
            map_find(&builder->by_name[phase], value_string(all.name)));
}

static void add_from_state(GroupTableBuilder *builder, AdmissionPhase phase) {
    WebhookGroup group;
    for (size_t i = 0; state_group(builder->input->states[phase], i, &group); i++) {
        SharedCatalog *catalog;
        choose_catalog(builder->input, phase, &group, &catalog);
        // The state has no revisions for a retired group, and is_unchanged needs them.
        const ServedGroup *old = group_table_find(builder->input->previous, phase, group.name);
        if (i >= builder->input->states[phase]->groups.len && old && old->catalog == catalog &&
            !old->is_stand_in)
            group.members = old->group.members;
        add_group(builder, phase, group, catalog);
    }
}

// For a group whose members are unknown, and whose webhook cannot be replaced. The planned group
// with the same key serves it better than none. If there is no such group, all the planned ones do,
// but only for validation, where it does no harm to run a policy twice. Nothing stands in while a
// source has never loaded, since the planned groups would silently lack its policies.
static void add_stand_in(GroupTableBuilder *builder, AdmissionPhase phase, WebhookGroup group) {
    const GroupTableInput *input = builder->input;
    if (!input->is_stuck[phase] || catalog_lacks_a_source(&input->catalog->catalog) ||
        has_group(builder, phase, group.name))
        return;
    size_t index = builder->table->groups.len;
    if (!add_alias(builder, phase, group, group_name_key_of(group.name)) &&
        phase == ADMISSION_VALIDATING)
        add_alias(builder, phase, group, STR(""));
    if (index < builder->table->groups.len)
        builder->table->groups.items[index].is_stand_in = true;
}

// Keeps serving recently retired groups, including any that did not fit into the state annotation.
static void add_from_previous(GroupTableBuilder *builder, AdmissionPhase phase) {
    const GroupTableInput *input = builder->input;
    Value by_name = input->previous ? input->previous->by_name[phase] : NO_VALUE;
    for (size_t i = 0; i < value_member_count(by_name); i++) {
        const ServedGroup *old = &input->previous->groups.items[by_name.members[i].value.integer];
        // A stand-in counts as registered: it is not retired yet, and it gets the newest policies.
        bool was_retired = old->group.retired_at && !old->is_stand_in;
        WebhookGroup group = {.name = old->group.name,
                              .members = old->group.members,
                              .retired_at = was_retired ? old->group.retired_at : input->now};
        if (input->now - group.retired_at >= REGISTRATION_RETIRED_SECONDS)
            continue;
        if (old->is_stand_in)
            add_stand_in(builder, phase, group);
        add_group(builder, phase, group, old->catalog);
    }
}

// A truncated state has no groups, so only the webhooks say which are registered.
static void add_from_webhooks(GroupTableBuilder *builder, AdmissionPhase phase) {
    const StrVec *names = builder->input->registered[phase];
    for (size_t i = 0; names && i < names->len; i++) {
        WebhookGroup group = {.name = names->items[i], .retired_at = builder->input->now};
        if (!has_group(builder, phase, group.name) &&
            !add_alias(builder, phase, group, group_name_base_of(group.name)))
            add_stand_in(builder, phase, group);
    }
}

const GroupTable *group_table_build(Arena *arena, const GroupTableInput *input) {
    GroupTableBuilder builder = {.input = input,
                                 .arena = arena,
                                 .table = ARENA_NEW(arena, GroupTable, 1),
                                 .by_name = {{.arena = arena}, {.arena = arena}},
                                 .planned = {{.arena = arena}, {.arena = arena}},
                                 .revisions = {{.arena = arena}, {.arena = arena}}};
    if (!builder.table || !retain(&builder, input->catalog))
        return NULL;
    for (AdmissionPhase phase = 0; phase < ADMISSION_PHASE_COUNT; phase++) {
        add_planned(&builder, phase);
        add_from_state(&builder, phase);
    }
    // These come last, so that the groups above get their catalogs if there are too many.
    for (AdmissionPhase phase = 0; phase < ADMISSION_PHASE_COUNT; phase++) {
        add_from_previous(&builder, phase);
        add_from_webhooks(&builder, phase);
        builder.table->by_name[phase] = map_finish(&builder.by_name[phase]);
    }
    return arena->exhausted ? NULL : builder.table;
}

const ServedGroup *group_table_find(const GroupTable *table, AdmissionPhase phase, Str name) {
    Value index = table ? value_get(table->by_name[phase], name) : NO_VALUE;
    return value_exists(index) ? &table->groups.items[index.integer] : NULL;
}

// ---- Answering ----

static Str describe_fault(Arena *arena, const CatalogSource *source) {
    const KubeObjectRef *ref = &source->source.ref;
    if (source->is_unread || ref->name.len == 0)
        return STR("its kind cannot be read");
    return str_format(arena, "the %.*s %.*s%s%.*s is broken", STR_ARG(ref->kind),
                      STR_ARG(ref->namespace_name), ref->namespace_name.len ? "/" : "",
                      STR_ARG(ref->name));
}

// An unloaded binding counts as a policy that has an error, so its failurePolicy decides.
// The server notices a full arena.
static void apply_failure_policy(Arena *arena, const UnloadedBinding *unloaded, bool warn_only,
                                 Verdict *verdict) {
    bool denies = unloaded->requirement->fails_closed;
    PolicyResult result = {.kind = unloaded->kind,
                           .outcome = POLICY_OUTCOME_ERROR,
                           .cause = POLICY_ERROR_CONFIGURATION,
                           .actions = denies ? ACTION_DENY : 0};
    str_cut(unloaded->requirement->id, '/', &result.policy, &result.binding);
    str_take_suffix(&result.binding, STR(CATALOG_TEMPLATES_SUFFIX));
    Str subject = catalog_describe_id(arena, unloaded->requirement->id);
    result.message = str_format(arena, "%.*s cannot be evaluated: %.*s, and usher's log says where",
                                STR_ARG(subject), STR_ARG(describe_fault(arena, unloaded->source)));
    (void)VEC_PUSH(arena, &verdict->results, result);
    if (denies && warn_only) {
        (void)VEC_PUSH(
            arena, &verdict->warnings,
            str_concat(arena, STR("this request would have been denied: "), result.message));
    } else if (denies && verdict->allowed) {
        verdict->allowed = false;
        verdict->code = 500;
        verdict->reason = STR("InternalError");
        verdict->message = result.message;
        verdict->denied_by = result.policy;
    }
}

AdmitOptions group_admit_options(const UsherConfig *config, AdmitPhases phase) {
    return (AdmitOptions){.phase = phase,
                          .warn_only = config->warn_only,
                          .warn_mutations = config->warn_mutations,
                          .applies_engine_exclusions = !config->ignores_engine_exclusions};
}

static bool run_policies(const ServedGroup *group, const WebhookReview *review, Verdict *out,
                         Diag *diag) {
    const UsherConfig *config = &group->catalog->catalog.config;
    const AdmissionRequest *request = review->request;
    AdmitOptions options = group_admit_options(config, review->phase);
    options.observer = review->observer;
    if (!admit(review->arena, group->set, request, review->view, &options, out, diag))
        return false;
    if (group->template_judges &&
        !template_admit(review->arena, group->catalog->catalog.set, group->template_judges, request,
                        review->view, &options, out, diag))
        return false;
    if (group->unloaded.len == 0 || out->excluded ||
        admit_is_exempt(request->request_resource.group, request->request_resource.resource))
        return true;
    Matcher matcher = {.arena = review->arena,
                       .view = review->view,
                       .request = request,
                       .object = request->object};
    for (size_t i = 0; i < group->unloaded.len; i++) {
        const UnloadedBinding *unloaded = &group->unloaded.items[i];
        const EngineExclusions *engine = engine_exclusions_named(unloaded->requirement->engine);
        if ((engine && engine_exclusions_has_request(engine, request)) ||
            (catalog_id_is_for_templates(unloaded->requirement->id) && !template_is_due(request)))
            continue;
        MatchOutcome outcome = match_request(&matcher, &unloaded->match).outcome;
        if (outcome == MATCH_YES || outcome == MATCH_FAILED)
            apply_failure_policy(review->arena, unloaded, config->warn_only, out);
    }
    return true;
}

// In warn mode a validating group also runs the mutating policies, whose selectors its webhook
// lacks, and a group for templates always does. So does a stand-in, whose policies were planned for
// other webhooks.
static FactSelectors selectors_of(const ServedGroup *group) {
    Str name = group->group.name;
    if (name.len == 0 || group->catalog->catalog.config.warn_only || group->template_judges)
        return FACT_SELECTORS_UNKNOWN;
    if (!group_name_is_merged(name) && !group->is_stand_in)
        return FACT_SELECTORS_EXACT;
    return group_name_fails_closed(name) ? FACT_SELECTORS_WIDER : FACT_SELECTORS_UNKNOWN;
}

static bool is_denied_only_by_errors(const Verdict *verdict) {
    for (size_t i = 0; i < verdict->results.len; i++)
        if (verdict->results.items[i].outcome == POLICY_OUTCOME_FAIL &&
            policy_result_effect(&verdict->results.items[i]) == POLICY_EFFECT_DENIED)
            return false;
    return !verdict->allowed;
}

bool group_admit(const ServedGroup *group, const WebhookReview *review, Verdict *out, Diag *diag) {
    review->facts->selectors = selectors_of(group);
    if (!run_policies(group, review, out, diag))
        return false;
    // The API server retries a review that has no verdict, and may then reach a replica that is not
    // cut off. If it does not, the webhook's failurePolicy refuses the write as the denial would.
    if (review->facts->lacks_fact && group_name_fails_closed(group->group.name) &&
        is_denied_only_by_errors(out))
        return diag_fail(diag, NO_SPAN, "%.*s", STR_ARG(out->message));
    return true;
}
