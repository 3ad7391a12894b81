// controller/registration/reconciler.c: the step of a round that writes the two webhook
// configurations. The mutating one comes first, so that the annotations of the other can speak for
// both.
#include "controller/replica_state.h"

#include "base/number.h"
#include "data/build.h"
#include "host/clock.h"
#include "source/well_known.h"

// A first probe is usually back in milliseconds. Waiting that long spares a new fail-closed policy
// a moment of being registered as Ignore.
#define PROBE_PATIENCE_MS 500

static void write_configuration(Manager *replica);

static Registration *in_hand(Manager *replica) {
    return &replica->round.registrations[replica->round.mutating];
}

static const Catalog *catalog_of(const Manager *replica) {
    return replica->catalog->extra;
}

static Trouble trouble_of(const Manager *replica) {
    return replica->round.mutating ? TROUBLE_MUTATING : TROUBLE_VALIDATING;
}

static const char *kind_of(const Manager *replica) {
    return replica->round.mutating ? "MutatingWebhookConfiguration"
                                   : "ValidatingWebhookConfiguration";
}

static bool holds_back(const Round *round) {
    return round->registrations[0].plan.holds_back || round->registrations[1].plan.holds_back;
}

static const char *progress(const Round *round) {
    const Registration *mutating = &round->registrations[true];
    if (holds_back(round))
        return "probing";
    bool is_missing = !value_exists(mutating->object) && value_item_count(mutating->plan.entries);
    bool is_frozen = mutating->is_frozen || round->registrations[false].is_frozen;
    return is_missing || is_frozen ? "incomplete" : "complete";
}

static void end(Manager *replica, bool is_in_place) {
    Round *round = &replica->round;
    replica->is_registered = is_in_place && str_is(str_from(progress(round)), "complete");
    keeper_check_trust(replica);
    round_end(replica);
}

static void go_on(Manager *replica) {
    Round *round = &replica->round;
    Value entries = record_own_entries(&round->arena, in_hand(replica)->object);
    replica->entry_counts[round->mutating] = value_item_count(entries);
    if (!round->mutating) {
        end(replica, value_exists(in_hand(replica)->object) && !round->is_contested);
        return;
    }
    round->mutating = false;
    write_configuration(replica);
}

// ---- What it is to hold ----

// The CA of what this replica still serves stays too, whatever the Secret says by now.
static Published next_trust(Manager *replica, int64_t now) {
    Round *round = &replica->round;
    TlsBundle accepted = replica->accepted.material, served = replica->served.material;
    Str needed = accepted.ca;
    if (!str_eq(served.cert, accepted.cert))
        needed = str_format(&round->arena, "%.*s\n%.*s", STR_ARG(needed), STR_ARG(served.ca));
    int64_t wake_at = INT64_MAX;
    Published next = trust_next(&round->arena, &round->trust.each[round->mutating], needed, now,
                                replica->options.certs.overlap, &wake_at);
    round_again_at(replica, wake_at);
    return next;
}

static Value annotations_of(Manager *replica, const Published *trust, int64_t now) {
    Round *round = &replica->round;
    const Registration *registration = in_hand(replica);
    Record next = {.groups = registration->plan.groups,
                   .authorities = trust->authorities,
                   .is_cut = registration->is_frozen};
    next.version = value_path(round->calls[CALL_POLICIES].reply.json, "metadata.resourceVersion");
    if (!round->mutating)
        next.config = catalog_of(replica)->config.data;
    MapBuilder annotations = {.arena = &round->arena};
    map_set(&annotations, USHER_STATE_ANNOTATION,
            value_string(record_write(&round->arena, &registration->record, next, now)));
    if (!round->mutating) {
        map_set(&annotations, USHER_PROGRESS_ANNOTATION, value_cstr(progress(round)));
        map_set(&annotations, USHER_SOURCES_ANNOTATION, value_string(round->sources));
    }
    return map_finish(&annotations);
}

static void note_narrowing(Manager *replica, Str entry) {
    Diag diag = {.fix = "on AKS, set the annotation admissions.enforcer/disabled to \"true\"; then "
                        "remove the terms"};
    diag_set(&diag, NO_SPAN, "the selectors of %.*s have terms that are not usher's",
             STR_ARG(entry));
    round_complain(
        replica, replica->round.mutating ? TROUBLE_NARROWED_MUTATING : TROUBLE_NARROWED_VALIDATING,
        LOG_WARN, "another writer has narrowed an entry", entry.len ? &diag : NULL);
}

static bool is_in_place(Value object, Value entries, Value annotations) {
    Value found = value_path(object, "metadata.annotations");
    for (size_t i = 0; i < value_member_count(annotations); i++)
        if (!value_equal(value_find(found, annotations.members[i].key),
                         annotations.members[i].value))
            return false;
    found = value_field(object, "webhooks");
    return value_item_count(entries) == 0 ? value_item_count(found) == 0
                                          : value_equal(found, entries);
}

// ---- Conditions ----

static Value conditions_by_entry(Arena *arena, Value entries) {
    MapBuilder conditions = {.arena = arena};
    for (size_t i = 0; i < value_item_count(entries); i++)
        map_put(&conditions, value_field(entries.items[i], "name"),
                value_field(entries.items[i], "matchConditions"));
    return map_finish(&conditions);
}

static bool has_new_conditions(Arena *arena, const Registration *registration) {
    Value wanted = conditions_by_entry(arena, registration->plan.entries);
    Value found = conditions_by_entry(arena, value_field(registration->object, "webhooks"));
    for (size_t i = 0; i < value_member_count(wanted); i++)
        if (!value_equal(value_find(found, wanted.members[i].key), wanted.members[i].value))
            return true;
    return false;
}

static void on_groups(Manager *replica) {
    Round *round = &replica->round;
    const KubeReply *reply = &round->calls[CALL_GROUPS].reply;
    if (!reply->ok) {
        round_note_refusal(replica, trouble_of(replica), "cannot list the API groups", reply);
        end(replica, false);
        return;
    }
    Value *entries = &in_hand(replica)->plan.entries;
    ListBuilder plain = {.arena = &round->arena};
    for (size_t i = 0; i < value_item_count(*entries); i++)
        list_add(&plain, plan_without_conditions(&round->arena, &catalog_of(replica)->config,
                                                 entries->items[i], reply->json));
    *entries = list_finish(&plain);
    write_configuration(replica);
}

// Each cause names a field, such as webhooks[2].matchConditions[0].expression.
static void drop_refused_conditions(Manager *replica, Value causes) {
    Arena *arena = &replica->round.arena;
    Value *entries = &in_hand(replica)->plan.entries;
    ListBuilder kept = {.arena = arena};
    for (size_t i = 0; i < value_item_count(*entries); i++)
        list_add(&kept, entries->items[i]);
    for (size_t i = 0; i < value_item_count(causes); i++) {
        Str field = value_text(causes.items[i], "field"), digits;
        uint64_t at;
        if (str_take_prefix(&field, STR("webhooks[")) && str_cut(field, ']', &digits, &field) &&
            str_has_prefix(field, STR(".matchConditions")) && number_parse_uint(digits, 10, &at) &&
            at < kept.len)
            kept.items[at] =
                plan_without_pushed_conditions(arena, &catalog_of(replica)->config, kept.items[at]);
    }
    *entries = list_finish(&kept);
}

// Nothing of this is remembered, so replicas agree even across an upgrade of the API server.
static void on_vetted(Manager *replica) {
    Round *round = &replica->round;
    const KubeReply *reply = &round->calls[CALL_WRITE].reply;
    in_hand(replica)->is_vetted = true;
    if (reply->ok) {
        Value kept = conditions_by_entry(&round->arena, value_field(reply->json, "webhooks"));
        if (value_member_count(kept) > 0)
            write_configuration(replica);
        else
            round_send(replica, CALL_GROUPS, (KubeRequest){.path = STR("/apis")}, on_groups);
    } else if (reply->status == 422) {
        drop_refused_conditions(replica, value_path(reply->json, "details.causes"));
        write_configuration(replica);
    } else {
        round_note_refusal(replica, trouble_of(replica), "cannot register", reply);
        end(replica, false);
    }
}

// ---- Writing ----

static void on_written(Manager *replica) {
    Round *round = &replica->round;
    Registration *registration = in_hand(replica);
    const KubeReply *reply = &round->calls[CALL_WRITE].reply;
    if (!reply->ok) {
        round_note_refusal(replica, trouble_of(replica), "cannot register", reply);
        end(replica, false);
        return;
    }
    registration->object = reply->json;
    registration->record = record_read(&round->arena, reply->json);
    round->trust.each[round->mutating] =
        trust_read(&round->arena, reply->json, &registration->record);
    replica->settled[round->mutating] = registration->aim;
    replica->write_count++;
    round_complain(replica, trouble_of(replica), LOG_ERROR, NULL, NULL);
    LOG(LOG_INFO, "registered", log_cstr("kind", kind_of(replica)),
        log_int("entries", (int64_t)value_item_count(registration->plan.entries)),
        log_cstr("state", progress(round)));
    go_on(replica);
}

static void send_patch(Manager *replica, Value entries, Value annotations, bool is_dry) {
    Round *round = &replica->round;
    Arena *arena = &round->arena;
    Value version = value_path(in_hand(replica)->object, "metadata.resourceVersion");
    Value metadata =
        MAP_OF(arena, FIELD("resourceVersion", version), FIELD("annotations", annotations));
    // With no entries there must be no key, as the installer wrote it.
    Value patch = MAP_OF(arena, FIELD("metadata", metadata),
                         FIELD("webhooks", value_item_count(entries) ? entries : value_null()));
    KubeRequest request =
        kube_merge_patch(arena, round_configuration(replica, round->mutating), patch);
    kube_query(arena, &request, "fieldManager", STR("usher"));
    if (is_dry)
        kube_dry_run(arena, &request);
    round_send(replica, CALL_WRITE, request, is_dry ? on_vetted : on_written);
}

static void complain_of_absence(Manager *replica) {
    Diag diag = {.fix = "install usher again: it never creates its own configurations"};
    diag_set(&diag, NO_SPAN, "there is no %s '%.*s'", kind_of(replica),
             STR_ARG(replica->options.name));
    round_complain(replica, trouble_of(replica), LOG_WARN, "cannot register", &diag);
}

static void write_configuration(Manager *replica) {
    Round *round = &replica->round;
    Arena *arena = &round->arena;
    Registration *registration = in_hand(replica);
    if (!value_exists(registration->object)) {
        complain_of_absence(replica);
        go_on(replica);
        return;
    }
    int64_t now = clock_unix_seconds();
    Published trust = next_trust(replica, now);
    Str narrowed = {0};
    Value wanted = registration->plan.entries;
    Value entries =
        record_merge_entries(arena, registration->object, wanted, trust.bundle, &narrowed);
    Value annotations = annotations_of(replica, &trust, now);
    note_narrowing(replica, narrowed);
    registration->aim = value_hash(
        LIST_OF(arena, wanted, value_string(trust.bundle), value_string(round->sources),
                value_cstr(progress(round)), value_path(registration->object, "metadata.uid")));
    if (is_in_place(registration->object, entries, annotations)) {
        replica->settled[round->mutating] = registration->aim;
        round_complain(replica, trouble_of(replica), LOG_ERROR, NULL, NULL);
        go_on(replica);
    } else if (!registration->is_vetted && has_new_conditions(arena, registration)) {
        send_patch(replica, entries, annotations, true);
    } else if (registration->aim != replica->settled[round->mutating] ||
               round_may_repair(replica, &replica->repairs[round->mutating])) {
        send_patch(replica, entries, annotations, false);
    } else {
        round->is_contested = true;
        go_on(replica);
    }
}

void registrar_run(Manager *replica) {
    Round *round = &replica->round;
    Prober *prober = &replica->prober;
    bool can_write = !replica->is_leaving && replica->accepted.material.ca.len > 0;
    prober_want(prober,
                can_write && holds_back(round) && value_exists(round->registrations[false].object));
    uint64_t waited = uv_now(replica->timer.loop) - prober->wanted_since;
    bool is_waiting = prober->wanted_since && prober->failures == 0 && waited < PROBE_PATIENCE_MS;
    if (is_waiting)
        round_again_in(replica, PROBE_PATIENCE_MS - waited);
    if (is_waiting || !can_write) {
        round_end(replica);
        return;
    }
    round->mutating = true;
    write_configuration(replica);
}
