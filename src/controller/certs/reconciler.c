// controller/certs/reconciler.c: the step of a round that keeps the Secret, and serves its
// certificate.
#include "controller/replica_state.h"

#include "base/hash.h"
#include "data/build.h"
#include "host/clock.h"
#include "webhook/tls/serving_cert.h"

#define MAX_MATERIAL (16 * MIB)

// ---- Serving ----

static bool is_same(TlsBundle a, TlsBundle b) {
    return str_eq(a.cert, b.cert) && str_eq(a.key, b.key) && str_eq(a.ca, b.ca) &&
           str_eq(a.ca_key, b.ca_key);
}

static void keep(Kept *kept, TlsBundle material) {
    if (is_same(kept->material, material))
        return;
    arena_free(&kept->arena);
    kept->arena = arena_make(MAX_MATERIAL);
    kept->material = tls_bundle_copy(&kept->arena, material);
}

bool keeper_present(Manager *replica, Str name, TlsBundle material, Diag *diag) {
    return serving_cert_set((Pem){name, material.cert}, (Pem){STR("tls.key"), material.key},
                            replica->options.client_ca_path, replica->server, diag);
}

// Once is enough: a replica that went unready over a wiped caBundle could not be probed.
void keeper_check_trust(Manager *replica) {
    Str cert = replica->served.material.cert;
    if (!replica->has_certificate && cert.len > 0 &&
        trust_accepts(&replica->round.arena, &replica->round.trust, cert, INT64_MAX))
        replica->has_certificate = true;
}

// The old certificate stays until the API server has had time to learn of the new one's CA.
static bool is_time_to_switch(Manager *replica, int64_t now) {
    Round *round = &replica->round;
    const CertOptions *rules = &replica->options.certs;
    if (!tls_bundle_check(&round->arena, replica->served.material, rules->host, now, &(Diag){0}) ||
        trust_accepts(&round->arena, &round->trust, replica->accepted.material.cert,
                      now - secret_settling_time(rules)))
        return true;
    round_again_at(replica, now + 1);
    return false;
}

static void serve_accepted(Manager *replica) {
    TlsBundle accepted = replica->accepted.material, served = replica->served.material;
    bool is_new = !str_eq(accepted.cert, served.cert);
    if (is_new && !is_time_to_switch(replica, clock_unix_seconds()))
        return;
    Diag diag = {0};
    bool is_served = !is_new || keeper_present(replica, replica->secret_name, accepted, &diag);
    if (is_new && served.cert.len > 0)
        webhook_server_count_reload(replica->server, RELOAD_CERTIFICATE, is_served);
    if (is_served)
        keep(&replica->served, accepted);
    else
        log_diag(LOG_ERROR, "cannot serve the Secret's certificate", &diag);
}

static void go_on(Manager *replica) {
    serve_accepted(replica);
    keeper_check_trust(replica);
    registrar_run(replica);
}

static void complain(Manager *replica, Diag diag) {
    diag_set(&diag, NO_SPAN, "the Secret %.*s/%.*s: %s", STR_ARG(replica->options.namespace_name),
             STR_ARG(replica->secret_name), diag.message);
    uint64_t before = replica->troubles[TROUBLE_SECRET];
    round_complain(replica, TROUBLE_SECRET, LOG_ERROR,
                   "cannot use the Secret; any last good certificate stays", &diag);
    if (before != replica->troubles[TROUBLE_SECRET])
        webhook_server_count_reload(replica->server, RELOAD_CERTIFICATE, false);
}

static void accept_material(Manager *replica, TlsBundle material) {
    Diag diag = {0};
    if (!tls_bundle_check(&replica->round.arena, material, replica->options.certs.host,
                          clock_unix_seconds(), &diag)) {
        complain(replica, diag);
        return;
    }
    if (replica->troubles[TROUBLE_SECRET] != 0)
        webhook_server_count_reload(replica->server, RELOAD_CERTIFICATE, true);
    round_complain(replica, TROUBLE_SECRET, LOG_ERROR, NULL, NULL);
    keep(&replica->accepted, material);
}

// ---- Writing ----

// The Secret goes when both configurations have gone. Absent if it says so already, or cannot.
static Value missing_owners(Manager *replica, Value secret) {
    Arena *arena = &replica->round.arena;
    Value present = value_path(secret, "metadata.ownerReferences");
    MapBuilder owners = {.arena = arena};
    for (size_t i = 0; i < value_item_count(present); i++)
        map_put(&owners, value_field(present.items[i], "uid"), present.items[i]);
    ListBuilder all = {.arena = arena};
    for (size_t i = 0; i < owners.len; i++)
        list_add(&all, owners.members[i].value);
    for (size_t mutating = 0; mutating < 2 && !replica->may_not_own_secret; mutating++) {
        Value owner = replica->round.registrations[mutating].object;
        Value uid = value_path(owner, "metadata.uid");
        if (value_exists(uid) && !value_exists(map_find(&owners, uid)))
            list_add(&all,
                     MAP_OF(arena, FIELD("apiVersion", value_field(owner, "apiVersion")),
                            FIELD("kind", value_field(owner, "kind")),
                            FIELD("name", value_path(owner, "metadata.name")), FIELD("uid", uid)));
    }
    return all.len > owners.len ? list_finish(&all) : NO_VALUE;
}

static void on_written(Manager *replica) {
    Round *round = &replica->round;
    const KubeReply *reply = &round->calls[CALL_WRITE].reply;
    if (reply->ok) {
        if (round->secret_change)
            LOG(LOG_INFO, "wrote the Secret", log_str("secret", replica->secret_name),
                log_cstr("change", round->secret_change));
        accept_material(replica, round->written);
        round_again_in(replica, 0);
    } else if (reply->status == 403 && str_contains(reply->message, STR("ownerRef")) &&
               !replica->may_not_own_secret) {
        // Some clusters ask for the right to delete an object before its owners may change.
        replica->may_not_own_secret = true;
        round_again_in(replica, 0);
    } else {
        round_note_refusal(replica, TROUBLE_SECRET, "cannot write the Secret", reply);
    }
    // After a conflict, what this replica holds is known to be out of date.
    if (reply->status == 409)
        round_end(replica);
    else
        go_on(replica);
}

// A plain create cannot be granted for one name. An apply can, and without force it is refused if
// another manager got there first.
static KubeRequest create_request(Manager *replica, KubeTarget target, Value data, Value owners) {
    Arena *arena = &replica->round.arena;
    Value labels = MAP_OF(arena, FIELD("app.kubernetes.io/name", value_cstr("usher")),
                          FIELD("app.kubernetes.io/instance", value_string(replica->options.name)));
    Value metadata = MAP_OF(arena, FIELD("name", value_string(target.name)),
                            FIELD("labels", labels), FIELD("ownerReferences", owners));
    Value secret = MAP_OF(arena, FIELD("apiVersion", value_cstr("v1")),
                          FIELD("kind", value_cstr("Secret")), FIELD("metadata", metadata),
                          FIELD("type", value_cstr("kubernetes.io/tls")), FIELD("data", data));
    Str manager = str_format(arena, "usher-%016llx",
                             (unsigned long long)hash_combine(hash_str(target.name), uv_hrtime()));
    return kube_apply(arena, target, secret, str_chars(manager), false);
}

static void write_secret(Manager *replica, Value secret, const SecretStep *step, Value owners) {
    Round *round = &replica->round;
    Arena *arena = &round->arena;
    KubeTarget target =
        kube_target("v1", "secrets", replica->options.namespace_name, replica->secret_name);
    Value data = tls_bundle_secret_data(arena, step->material);
    Value metadata =
        MAP_OF(arena, FIELD("resourceVersion", value_path(secret, "metadata.resourceVersion")),
               FIELD("annotations", MAP_OF(arena, FIELD(USHER_ROTATE_ANNOTATION, value_null()))),
               FIELD("ownerReferences", owners));
    round->written = step->material;
    round->secret_change = step->change;
    round_send(replica, CALL_WRITE,
               value_exists(secret) ? kube_merge_patch(arena, target,
                                                       MAP_OF(arena, FIELD("metadata", metadata),
                                                              FIELD("data", data)))
                                    : create_request(replica, target, data, owners),
               on_written);
}

// With both configurations gone, usher is being uninstalled and must leave nothing behind.
static bool may_write(Manager *replica, const SecretStep *step) {
    const Registration *both = replica->round.registrations;
    bool is_installed = value_exists(both[0].object) || value_exists(both[1].object);
    return !replica->is_leaving &&
           (!step->is_repair ||
            (is_installed && round_may_repair(replica, &replica->secret_repairs)));
}

static void keep_own(Manager *replica, Value secret) {
    Round *round = &replica->round;
    Value annotations = value_path(secret, "metadata.annotations");
    SecretState state = {tls_bundle_read(&round->arena, secret), replica->accepted.material,
                         value_exists(value_field(annotations, USHER_ROTATE_ANNOTATION)),
                         &round->trust, clock_unix_seconds()};
    SecretStep step;
    Diag diag = {0};
    if (!secret_next(&round->arena, &replica->options.certs, &state, &step, &diag)) {
        complain(replica, diag);
        round->has_failed = true;
        go_on(replica);
        return;
    }
    round_again_at(replica, step.wake_at);
    // Even if the write fails, what is stored may be fit to serve.
    if (!step.change ||
        (!step.is_repair && tls_bundle_check(&round->arena, state.stored,
                                             replica->options.certs.host, state.now, &diag)))
        accept_material(replica, state.stored);
    Value owners = missing_owners(replica, secret);
    if ((step.change || value_exists(owners)) && may_write(replica, &step))
        write_secret(replica, secret, &step, owners);
    else
        go_on(replica);
}

void keeper_run(Manager *replica) {
    Round *round = &replica->round;
    const KubeReply *reply = &round->calls[CALL_SECRET].reply;
    if (replica->options.cert_secret.len == 0 && (reply->ok || kube_is_not_found(reply))) {
        keep_own(replica, reply->ok ? reply->json : NO_VALUE);
        return;
    }
    if (reply->ok)
        accept_material(replica, tls_bundle_read(&round->arena, reply->json));
    else
        complain(replica, reply->error);
    round->has_failed |= !reply->ok && !kube_is_not_found(reply);
    go_on(replica);
}
