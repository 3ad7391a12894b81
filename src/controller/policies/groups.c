#include "controller/policies/groups.h"

#include "controller/registration/requirement.h"
#include "data/build.h"

#include <stdlib.h>

// Bounds the memory that a burst of changes can hold. An older group gets the present policies.
#define MAX_OLD_CATALOGS 16

// A member that is registered, but whose ConfigMap was already broken when this replica started.
typedef struct {
    Str policy, binding, config_map;
    bool fails;
    MatchCriteria match;
} Absentee;

struct RouteGroup {
    Snapshot *home; // of its catalog
    const PolicySet *set;
    VEC(Absentee) absentees;
    Value claims;
    Value version;      // under which it is recorded, if it is
    int64_t retired_at; // when it left the plan, or 0
};

typedef struct {
    VEC(RouteGroup) groups;
    Value places[2]; // maps from a name to a place in `groups`
} Routes;

typedef struct {
    const RoutesInput *input;
    Arena *arena;
    Routes *routes;
    MapBuilder places[2];
    VEC(Snapshot *) homes;
} Builder;

Snapshot *routes_load_catalog(const CatalogInput *input, Diag *diag) {
    Snapshot *snapshot = snapshot_new();
    Catalog *catalog = snapshot ? ARENA_NEW(&snapshot->handler.arena, Catalog, 1) : NULL;
    if (!(catalog ? catalog_load(&snapshot->handler.arena, input, catalog, diag)
                  : diag_no_memory(diag))) {
        diag->span = NO_SPAN;
        snapshot_release(snapshot);
        return NULL;
    }
    snapshot->handler.policies.set = catalog->set;
    snapshot->extra = catalog;
    return snapshot;
}

// ---- Building ----

void routes_release(void *snapshot) {
    snapshot_release(snapshot);
}

static bool hold(Builder *builder, Snapshot *home) {
    for (size_t i = 0; i < builder->homes.len; i++)
        if (builder->homes.items[i] == home)
            return true;
    return builder->homes.len <= MAX_OLD_CATALOGS &&
           arena_defer(builder->arena, routes_release, snapshot_retain(home)) &&
           VEC_PUSH(builder->arena, &builder->homes, home);
}

static int compare_bound(const void *left, const void *right) {
    const PolicyBinding *a = ((const BoundPolicy *)left)->binding;
    const PolicyBinding *b = ((const BoundPolicy *)right)->binding;
    return (a > b) - (a < b); // a set keeps all its bindings in one array
}

// The selectors are the entry's own, so the API server has seen to them.
static bool add_absentee(Arena *arena, RouteGroup *group, Value claim, Str config_map) {
    Absentee absentee = {.config_map = config_map, .fails = claim_is(claim, "fails")};
    str_cut(claim_member(claim), '/', &absentee.policy, &absentee.binding);
    if (!match_read_webhook(arena, claim, &absentee.match))
        return false;
    absentee.match.exact = claim_is(claim, "exact");
    return VEC_PUSH(arena, &group->absentees, absentee);
}

static bool resolve(Arena *arena, bool mutating, RouteGroup *group) {
    const Catalog *catalog = group->home->extra;
    BoundPolicyVec members = {0};
    // In warn mode nothing was patched, so validation needs the mutations to see what would be.
    for (size_t i = 0; !mutating && catalog->config.warn_only && i < catalog->bound.len; i++)
        if (catalog->bound.items[i].policy->mutating &&
            !VEC_PUSH(arena, &members, catalog->bound.items[i]))
            return false;
    for (size_t i = 0; i < value_item_count(group->claims); i++) {
        Value claim = group->claims.items[i];
        const BoundPolicy *bound = catalog_find(catalog, mutating, claim_member(claim));
        Str broken = claim_broken_source(catalog, claim);
        if (bound ? !VEC_PUSH(arena, &members, *bound)
                  : broken.len > 0 && !add_absentee(arena, group, claim, broken))
            return false;
    }
    if (members.len > 0)
        qsort(members.items, members.len, sizeof(BoundPolicy), compare_bound);
    return policy_set_subset(arena, catalog->set, &members, &group->set);
}

// Of two with one name, the first counts. A full arena is noticed at the end.
static void add_group(Builder *builder, bool mutating, Value name, RouteGroup group) {
    Arena *arena = builder->arena;
    if (value_exists(map_find(&builder->places[mutating], name)))
        return;
    if (!hold(builder, group.home))
        group.home = builder->input->catalog;
    group.claims = value_copy(arena, group.claims);
    group.version = value_copy(arena, group.version);
    Value place = value_int((int64_t)builder->routes->groups.len);
    if (resolve(arena, mutating, &group) && VEC_PUSH(arena, &builder->routes->groups, group))
        map_put(&builder->places[mutating], value_copy(arena, name), place);
}

static void add_planned(Builder *builder, bool mutating) {
    Value planned = builder->input->planned[mutating];
    ListBuilder all = {.arena = builder->arena};
    for (size_t i = 0; i < value_member_count(planned); i++) {
        Value claims = planned.members[i].value;
        add_group(builder, mutating, planned.members[i].key,
                  (RouteGroup){builder->input->catalog, .claims = claims});
        for (size_t j = 0; j < value_item_count(claims); j++)
            list_add(&all, claims.items[j]);
    }
    add_group(builder, mutating, value_cstr(""),
              (RouteGroup){builder->input->catalog, .claims = list_finish(&all)});
}

// Such as those that a record had no room for.
static void add_previous(Builder *builder, bool mutating) {
    const RoutesInput *input = builder->input;
    const Routes *previous = input->previous ? input->previous->extra : NULL;
    for (size_t i = 0; previous && i < value_member_count(previous->places[mutating]); i++) {
        Member place = previous->places[mutating].members[i];
        const RouteGroup *old = &previous->groups.items[place.value.integer];
        int64_t retired_at = old->retired_at ? old->retired_at : input->now;
        if (input->now - retired_at < RECORD_RETIRED_SECONDS)
            add_group(builder, mutating, place.key,
                      (RouteGroup){old->home, .claims = old->claims, .retired_at = retired_at});
    }
}

// ---- Groups that are recorded, but not planned ----

static bool has_members(const Snapshot *home, bool mutating, Value claims) {
    for (size_t i = 0; i < value_item_count(claims); i++)
        if (!catalog_find(home->extra, mutating, claim_member(claims.items[i])) &&
            claim_broken_source(home->extra, claims.items[i]).len == 0)
            return false;
    return true;
}

static const PastCatalog *find_past(const RoutesInput *input, Value version) {
    for (size_t i = 0; i < input->past_count; i++)
        if (str_eq(input->pasts[i].version, value_str(version)))
            return &input->pasts[i];
    return NULL;
}

// Sets *is_lacking if only the ConfigMaps of the group's version could give it all its members.
static RouteGroup place_recorded(const RoutesInput *input, bool mutating,
                                 const RecordedGroup *recorded, bool *is_lacking) {
    RouteGroup group = {input->catalog, .claims = recorded->claims, .version = recorded->version,
                        .retired_at = recorded->retired_at ? recorded->retired_at : input->now};
    const RouteGroup *old =
        input->previous
            ? routes_find(input->previous, mutating ? ADMIT_MUTATE : ADMIT_VALIDATE, recorded->name)
            : NULL;
    if (old && old->retired_at && value_equal(old->version, recorded->version))
        group.retired_at = old->retired_at;
    // If the entries cannot be written, a policy must not outlive its ConfigMap for ever.
    if (input->now - group.retired_at >= RECORD_RETIRED_SECONDS)
        return group;
    const PastCatalog *past = find_past(input, recorded->version);
    if (old && has_members(old->home, mutating, group.claims))
        group.home = old->home;
    else if (past && past->catalog)
        group.home = past->catalog;
    else
        *is_lacking = !past && !has_members(group.home, mutating, group.claims);
    return group;
}

static void add_recorded(Builder *builder, bool mutating) {
    RecordedGroupVec all = record_groups(builder->arena, &builder->input->records[mutating]);
    for (size_t i = 0; i < all.len; i++)
        add_group(builder, mutating, value_string(all.items[i].name),
                  place_recorded(builder->input, mutating, &all.items[i], &(bool){false}));
}

Str routes_lacking_version(Arena *arena, const RoutesInput *input) {
    for (size_t mutating = 0; mutating < 2; mutating++) {
        RecordedGroupVec all = record_groups(arena, &input->records[mutating]);
        for (size_t i = 0; i < all.len; i++) {
            bool is_lacking = false;
            if (!value_exists(value_get(input->planned[mutating], all.items[i].name)))
                place_recorded(input, mutating, &all.items[i], &is_lacking);
            if (is_lacking && value_str(all.items[i].version).len > 0)
                return value_str(all.items[i].version);
        }
    }
    return STR("");
}

// ---- The snapshot ----

Snapshot *routes_build(const RoutesInput *input) {
    Snapshot *snapshot = snapshot_new();
    if (!snapshot)
        return NULL;
    Arena *arena = &snapshot->handler.arena;
    Builder builder = {input, arena, ARENA_NEW(arena, Routes, 1), {{arena}, {arena}}};
    bool can_build = builder.routes && hold(&builder, input->catalog);
    for (size_t mutating = 0; can_build && mutating < 2; mutating++) {
        add_planned(&builder, mutating);
        add_recorded(&builder, mutating);
    }
    for (size_t mutating = 0; can_build && mutating < 2; mutating++) {
        add_previous(&builder, mutating);
        builder.routes->places[mutating] = map_finish(&builder.places[mutating]);
    }
    if (!can_build || arena->exhausted) {
        snapshot_release(snapshot);
        return NULL;
    }
    snapshot->handler.policies = input->catalog->handler.policies;
    snapshot->extra = builder.routes;
    return snapshot;
}

// ---- Answering ----

const RouteGroup *routes_find(const Snapshot *snapshot, AdmitPhases phase, Str group) {
    const Routes *routes = snapshot->extra;
    if (!routes)
        return NULL;
    Value place = value_get(routes->places[phase == ADMIT_MUTATE], group);
    return value_exists(place) ? &routes->groups.items[place.integer] : NULL;
}

static void answer_for(Arena *arena, const Absentee *absentee, const UsherConfig *config,
                       Verdict *verdict) {
    Str message = str_format(arena,
                             "policy '%.*s' with binding '%.*s' cannot be evaluated: the ConfigMap "
                             "%.*s/%.*s is broken, and usher's log says where",
                             STR_ARG(absentee->policy), STR_ARG(absentee->binding),
                             STR_ARG(config->namespace_name), STR_ARG(absentee->config_map));
    PolicySummary outcome = {absentee->policy, absentee->binding,
                             absentee->fails ? POLICY_EFFECT_DENIED : POLICY_EFFECT_PASSED,
                             message};
    (void)VEC_PUSH(arena, &verdict->outcomes, outcome); // the judge looks at the arena
    if (absentee->fails && config->warn_only) {
        (void)VEC_PUSH(arena, &verdict->warnings,
                       str_concat(arena, STR("this request would have been denied: "), message));
    } else if (absentee->fails && verdict->allowed) {
        verdict->allowed = false;
        verdict->code = 500;
        verdict->reason = STR("InternalError");
        verdict->message = message;
    }
}

bool routes_admit(const RouteGroup *group, const WebhookReview *dispatch, Verdict *out,
                  Diag *diag) {
    const UsherConfig *config = &((const Catalog *)group->home->extra)->config;
    const AdmissionRequest *request = dispatch->request;
    AdmitOptions options = {dispatch->phase, .warn_only = config->warn_only,
                            .warn_mutations = config->warn_mutations};
    if (!admit(dispatch->arena, group->set, request, dispatch->view, &options, out, diag))
        return false;
    if (group->absentees.len == 0 || out->excluded ||
        admit_is_exempt(request->request_resource.group, request->request_resource.resource))
        return true;
    Matcher matcher = {dispatch->arena, dispatch->view, request, request->object};
    for (size_t i = 0; i < group->absentees.len; i++) {
        MatchOutcome outcome = match_request(&matcher, &group->absentees.items[i].match).outcome;
        if (outcome == MATCH_YES || outcome == MATCH_FAILED)
            answer_for(dispatch->arena, &group->absentees.items[i], config, out);
    }
    return !view_is_pending(dispatch->view);
}
