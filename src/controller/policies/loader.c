// controller/policies/loader.c: the step of a round that puts the ConfigMaps in force on this
// replica.
#include "controller/replica_state.h"

#include "controller/registration/requirement.h"
#include "data/build.h"
#include "data/value_digest.h"
#include "host/clock.h"
#include "source/well_known.h"

#define KEY_DIGITS 32

static const Catalog *current(const Manager *replica) {
    return replica->catalog ? replica->catalog->extra : NULL;
}

static bool read_config(Manager *replica, Value data, UsherConfig *out, Diag *diag) {
    return usher_config_read(&replica->round.arena, replica->options.name,
                             replica->options.namespace_name, data, out, diag);
}

// In place of a broken one comes the recorded one, since that is the same for all replicas.
static bool choose_config(Manager *replica, UsherConfig *out, SourceProblemVec *problems,
                          Diag *diag) {
    Round *round = &replica->round;
    const KubeReply *reply = &round->calls[CALL_CONFIG].reply;
    SourceProblem remark = {.config_map = replica->config_name};
    remark.is_error = !read_config(replica, reply->ok ? value_field(reply->json, "data") : NO_VALUE,
                                   out, &remark.diag);
    if (!remark.is_error && out->unknown_key.len == 0)
        return true;
    if (!remark.is_error)
        diag_set(&remark.diag, NO_SPAN, "this release of usher ignores the key '%.*s'",
                 STR_ARG(out->unknown_key));
    if (!VEC_PUSH(&round->arena, problems, remark))
        return diag_no_memory(diag);
    const Record *record = &round->registrations[false].record;
    return !remark.is_error ||
           (value_exists(record->groups) && read_config(replica, record->config, out, diag)) ||
           (current(replica) && read_config(replica, current(replica)->config.data, out, diag)) ||
           read_config(replica, NO_VALUE, out, diag);
}

// A ConfigMap that is made anew is younger, and so may lose a name that it had.
static Str catalog_key(Round *round, const UsherConfig *config) {
    Arena *arena = &round->arena;
    ListBuilder parts = {.arena = arena};
    list_add(&parts, value_string(round->sources));
    list_add(&parts, config->data);
    for (size_t i = 0; i < value_item_count(round->config_maps); i++)
        list_add(&parts, value_path(round->config_maps.items[i], "metadata.uid"));
    return value_digest(arena, list_finish(&parts), KEY_DIGITS);
}

static void announce(Manager *replica, SourceProblemVec problems, bool is_first) {
    Arena *arena = &replica->round.arena;
    const Catalog *catalog = current(replica);
    MapBuilder broken = {.arena = arena};
    for (size_t i = 0; i < catalog->problems.len; i++)
        (void)VEC_PUSH(arena, &problems, catalog->problems.items[i]);
    for (size_t i = 0; i < problems.len; i++)
        if (problems.items[i].is_error)
            map_put(&broken, value_string(problems.items[i].config_map), value_bool(true));
    herald_tell(&replica->herald, &problems, replica->round.config_maps);
    replica->broken_count = broken.len;
    if (!is_first || broken.len > 0)
        webhook_server_count_reload(replica->server, RELOAD_POLICIES, broken.len == 0);
    LOG(LOG_INFO, "loaded the policies", log_int("count", (int64_t)policy_set_count(catalog->set)),
        log_cstr("mode", catalog->config.warn_only ? "warn" : "enforce"),
        log_str("sources", replica->round.sources));
}

static bool load_catalog(Manager *replica, Diag *diag) {
    Round *round = &replica->round;
    CatalogInput input = {.config_maps = round->config_maps, .previous = current(replica)};
    SourceProblemVec problems = {0};
    if (!choose_config(replica, &input.config, &problems, diag))
        return false;
    round->sources = usher_sources_digest(&round->arena, replica->options.name, round->config_maps);
    Str key = catalog_key(round, &input.config);
    if (round->arena.exhausted)
        return diag_no_memory(diag);
    if (str_eq(key, buf_str(&replica->catalog_key)))
        return true;
    Snapshot *loaded = routes_load_catalog(&input, diag);
    if (!loaded || !fact_resolver_set_needs(replica->facts,
                                            policy_set_needs(loaded->handler.policies.set), diag)) {
        snapshot_release(loaded);
        return false;
    }
    bool is_first = !replica->catalog;
    snapshot_release(replica->catalog);
    replica->catalog = loaded;
    buf_clear(&replica->catalog_key);
    buf_add(&replica->catalog_key, key);
    announce(replica, problems, is_first);
    replica->audit.is_due = true;
    return true;
}

// A member that fails closed already stays so. Any other waits for a probe.
static void make_plan(Manager *replica, bool mutating) {
    Arena *arena = &replica->round.arena;
    Registration *registration = &replica->round.registrations[mutating];
    const Record *record = &registration->record;
    Value entries = record_own_entries(arena, registration->object);
    PlanInput input = {&current(replica)->config, mutating, replica->options.url,
                       claims_of(arena, current(replica), mutating, record->groups)};
    // A record that was cut does not say who those are.
    bool is_past_probing = record->is_cut && plan_fails_closed(entries);
    if (!prober_has_proof(&replica->prober) && !is_past_probing)
        input.cleared = plan_closed_members(arena, record->groups, entries);
    registration->plan = plan_make(arena, &input);
    // Nor does it say which entries were those of a broken ConfigMap.
    registration->is_frozen =
        record->is_cut && replica->broken_count > 0 && value_item_count(entries) > 0;
    if (registration->is_frozen)
        registration->plan = (Plan){registration->plan.groups, entries};
}

static void fail(Manager *replica, const Diag *diag) {
    log_diag(LOG_ERROR, "cannot load the policies; the last good ones stay", diag);
    webhook_server_count_reload(replica->server, RELOAD_POLICIES, false);
    replica->round.has_failed = true;
    round_end(replica);
}

static void publish_routes(Manager *replica) {
    Round *round = &replica->round;
    Snapshot *routes = round->arena.exhausted ? NULL : routes_build(&round->routes);
    if (!routes) {
        fail(replica, &(Diag){.message = "out of memory"});
        return;
    }
    manager_publish(replica, routes);
    snapshot_release(replica->routes);
    replica->routes = routes;
    replica->has_policies = true;
    errands_answer(&replica->errands, current(replica), round->config_maps);
    keeper_run(replica);
}

static void fetch_past(Manager *replica);

static void on_past(Manager *replica) {
    Round *round = &replica->round;
    const KubeReply *reply = &round->calls[CALL_PAST].reply;
    CatalogInput input = {current(replica)->config,
                          .config_maps = value_field(reply->json, "items"),
                          .previous = current(replica)};
    Snapshot *past = reply->ok ? routes_load_catalog(&input, &(Diag){0}) : NULL;
    if (past && arena_defer(&round->arena, routes_release, past))
        round->routes.pasts[round->routes.past_count - 1].catalog = past;
    fetch_past(replica);
}

// The API server keeps its history for some minutes.
static void fetch_past(Manager *replica) {
    Round *round = &replica->round;
    Str version = routes_lacking_version(&round->arena, &round->routes);
    if (version.len == 0 || round->routes.past_count == ROUTES_MAX_PASTS) {
        publish_routes(replica);
        return;
    }
    round->routes.pasts[round->routes.past_count++].version = version;
    KubeRequest request = round_list_policies(replica);
    kube_query(&round->arena, &request, "resourceVersion", version);
    kube_query(&round->arena, &request, "resourceVersionMatch", STR("Exact"));
    request.once = true;
    round_send(replica, CALL_PAST, request, on_past);
}

void loader_run(Manager *replica) {
    Round *round = &replica->round;
    Diag diag = {0};
    if (!load_catalog(replica, &diag)) {
        fail(replica, &diag);
        return;
    }
    audit_run(replica);
    round->routes = (RoutesInput){replica->catalog, replica->routes, .now = clock_unix_seconds()};
    for (size_t mutating = 0; mutating < 2; mutating++) {
        make_plan(replica, mutating);
        round->routes.planned[mutating] = round->registrations[mutating].plan.groups;
        round->routes.records[mutating] = round->registrations[mutating].record;
    }
    fetch_past(replica);
}
