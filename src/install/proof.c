#include "install/proof.h"

#include "data/build.h"
#include "data/selector.h"
#include "host/clock.h"
#include "install/coverage.h"
#include "install/manifests.h"
#include "install/probe.h"
#include "install/reach.h"
#include "server/cluster/secret.h"

#define FIRST_POLL_MS 100
#define LONGEST_POLL_MS 1000

typedef enum {
    STAGE_PODS,
    STAGE_REGISTRATION,
    STAGE_CALL,
    STAGE_DONE,
} Stage;

// One look at the cluster.
typedef struct {
    Stage stage;
    Workload workload;
    Value configuration; // the validating one
    TroubleVec troubles;
} Look;

static int64_t count_at(Value object, const char *path) {
    Value count = value_path(object, path);
    return count.kind == VALUE_INT ? count.integer : 0;
}

// With no controller there is no status to wait for, and the rest of the proof decides.
static bool is_rolled_out(Value deployment) {
    int64_t wanted = count_at(deployment, "spec.replicas");
    int64_t observed = count_at(deployment, "status.observedGeneration");
    return observed == 0 || (observed >= count_at(deployment, "metadata.generation") &&
                             count_at(deployment, "status.replicas") == wanted &&
                             count_at(deployment, "status.updatedReplicas") == wanted &&
                             count_at(deployment, "status.availableReplicas") == wanted);
}

static bool list_at_home(const Site *site, Arena *arena, const char *api_version,
                         const char *resource, Str selector, Value *out, Diag *diag) {
    KubeTarget target = kube_target(api_version, resource, site->id.namespace_name, STR(""));
    return kube_session_list(site->session, arena, target, selector, out, diag);
}

static bool get_own(const Site *site, Arena *arena, const char *api_version, const char *resource,
                    Str namespace_name, Value *out, Diag *diag) {
    KubeTarget target = kube_target(api_version, resource, namespace_name, site->id.name);
    if (!kube_session_get(site->session, arena, target, out, diag))
        return false;
    return value_exists(*out) || diag_fail(diag, NO_SPAN, "somebody has deleted %s/%.*s meanwhile",
                                           resource, STR_ARG(site->id.name));
}

static bool get_configuration(const Site *site, Arena *arena, const char *resource, Value *out,
                              Diag *diag) {
    return get_own(site, arena, REGISTRATION_API, resource, STR(""), out, diag);
}

static bool read_workload(const Site *site, Arena *arena, Workload *out, Diag *diag) {
    if (!get_own(site, arena, "apps/v1", "deployments", site->id.namespace_name, &out->deployment,
                 diag))
        return false;
    Buf text = buf_in(arena);
    selector_write(&text, value_path(out->deployment, "spec.selector"));
    Str selector = buf_str(&text);
    return list_at_home(site, arena, "apps/v1", "replicasets", selector, &out->replica_sets,
                        diag) &&
           list_at_home(site, arena, "v1", "pods", selector, &out->pods, diag);
}

static bool look_at(const Site *site, Arena *arena, Look *out, Diag *diag) {
    *out = (Look){.stage = STAGE_PODS};
    Value config_maps;
    if (!read_workload(site, arena, &out->workload, diag) ||
        !get_configuration(site, arena, "validatingwebhookconfigurations", &out->configuration,
                           diag))
        return false;
    trouble_of_workload(arena, &out->workload, &out->troubles);
    if (!is_rolled_out(out->workload.deployment))
        return true;
    if (!list_at_home(site, arena, "v1", "configmaps", STR(""), &config_maps, diag))
        return false;
    if (!str_is(annotation_of(out->configuration, CONTRACT_PROGRESS_ANNOTATION), "complete") ||
        !str_eq(annotation_of(out->configuration, CONTRACT_SOURCES_ANNOTATION),
                contract_sources(arena, site->id.name, config_maps)))
        out->stage = out->troubles.len ? STAGE_PODS : STAGE_REGISTRATION;
    else
        out->stage = probe_arrives(site, arena) ? STAGE_DONE : STAGE_CALL;
    return !arena->exhausted || diag_no_memory(diag);
}

static Str awaited(Arena *arena, const Look *look) {
    if (look->stage == STAGE_REGISTRATION)
        return STR("for usher to register its webhooks");
    if (look->stage == STAGE_CALL)
        return STR("for the API server to call usher");
    Value pods = trouble_current_pods(arena, &look->workload);
    size_t ready = 0;
    for (size_t i = 0; i < value_item_count(pods); i++)
        ready += pod_is_ready(pods.items[i]);
    bool stuck = look->troubles.len && look->troubles.items[0].lasting;
    return str_format(arena, "for the pods: %zu of %d ready%s%s", ready,
                      (int)count_at(look->workload.deployment, "spec.replicas"), stuck ? ", " : "",
                      stuck ? look->troubles.items[0].id : "");
}

static bool any_lasting(const TroubleVec *troubles) {
    for (size_t i = 0; i < troubles->len; i++)
        if (troubles->items[i].lasting)
            return true;
    return false;
}

static Trouble unexplained(const Site *site, Arena *arena, const Look *look) {
    Str fix = str_format(arena,
                         "allow more time with --timeout, and read 'kubectl -n %.*s logs "
                         "deployment/%.*s'",
                         STR_ARG(site->id.namespace_name), STR_ARG(site->id.name));
    return (Trouble){"timed-out",
                     str_concat(arena, STR("time ran out waiting "), awaited(arena, look)), STR(""),
                     fix};
}

static Trouble trouble_of_probe(Str error) {
    if (str_contains(error, STR(PROBE_WEBHOOK)))
        return reach_trouble_of_call(error);
    return (Trouble){
        "probe-refused", STR("the dry run of a ConfigMap, which is the proof, was refused"), error,
        STR("have whatever is named there admit ConfigMaps in usher's namespace"), true};
}

// By the server's own test of it.
static bool check_users_secret(const Site *site, Arena *arena, Str name, TroubleVec *out,
                               Diag *diag) {
    InstallId id = site->id;
    Value secret;
    if (!kube_session_get(site->session, arena,
                          kube_target("v1", "secrets", id.namespace_name, name), &secret, diag))
        return false;
    Str host = str_format(arena, "%.*s.%.*s.svc", STR_ARG(id.name), STR_ARG(id.namespace_name));
    Diag why = {.message = "it does not exist"};
    if (value_exists(secret) &&
        material_check(arena, material_read(arena, secret), host, clock_unix_seconds(), &why))
        return true;
    trouble_add(
        arena, out,
        (Trouble){"secret-unusable",
                  str_format(arena, "usher cannot serve the Secret %.*s/%.*s",
                             STR_ARG(id.namespace_name), STR_ARG(name)),
                  str_copy(arena, str_from(why.message)),
                  str_format(arena,
                             "put in it tls.crt for %.*s, its tls.key, and the issuer's ca.crt",
                             STR_ARG(host)),
                  true});
    return true;
}

// From the pods outwards, since the deepest cause is the one to name.
static bool diagnose(const Site *site, Arena *arena, const Installation *installation, Look *look,
                     Diag *diag) {
    TroubleVec of_secret = {0};
    if (installation->cert_secret.len &&
        !check_users_secret(site, arena, installation->cert_secret, &of_secret, diag))
        return false;
    if (of_secret.len && !any_lasting(&look->troubles)) {
        look->troubles = of_secret;
        return true;
    }
    Value pods = trouble_current_pods(arena, &look->workload);
    reach_pods(site->session, arena, pods, installation->port, "/readyz?verbose", &look->troubles);
    if (look->troubles.len == 0 && look->stage != STAGE_PODS) {
        Str error;
        if (!probe_find_error(site, arena, look->configuration, &error, diag))
            return false;
        if (error.len)
            trouble_add(arena, &look->troubles, trouble_of_probe(error));
    }
    if (look->troubles.len == 0)
        trouble_add(arena, &look->troubles, unexplained(site, arena, look));
    return !arena->exhausted || diag_no_memory(diag);
}

static bool keep(Arena *arena, const TroubleVec *troubles, TroubleVec *out, Diag *diag) {
    for (size_t i = 0; i < troubles->len; i++) {
        Trouble trouble = troubles->items[i];
        trouble.summary = str_copy(arena, trouble.summary);
        trouble.evidence = str_copy(arena, trouble.evidence);
        trouble.fix = str_copy(arena, trouble.fix);
        trouble_add(arena, out, trouble);
    }
    return !arena->exhausted || diag_no_memory(diag);
}

static bool wait_in(const Site *site, Arena *scratch, const Installation *installation,
                    uint64_t deadline, TroubleVec *troubles, Diag *diag) {
    Str said = {0};
    uint64_t since = 0, pause = FIRST_POLL_MS;
    for (;; arena_reset(scratch), pause = size_min(pause + pause / 4, LONGEST_POLL_MS)) {
        Look look;
        if (!look_at(site, scratch, &look, diag))
            return false;
        if (look.stage == STAGE_DONE)
            return true;
        Str state = awaited(scratch, &look);
        if (!str_eq(state, said)) {
            site_say(site, "%-10s %.*s", "waiting", STR_ARG(state));
            said = str_copy(site->arena, state);
            since = clock_steady_millis();
        }
        bool late = clock_steady_millis() >= deadline;
        if (late || clock_steady_millis() - since >= PROOF_PATIENCE_MS) {
            if (!diagnose(site, scratch, installation, &look, diag))
                return false;
            if (late || any_lasting(&look.troubles))
                return keep(site->arena, &look.troubles, troubles, diag);
            since = clock_steady_millis();
        }
        site_pause(pause, deadline);
    }
}

bool proof_wait(const Site *site, const Installation *installation, uint64_t deadline,
                TroubleVec *troubles, Diag *diag) {
    Arena scratch = arena_make(SITE_SCRATCH_LIMIT);
    bool ok = wait_in(site, &scratch, installation, deadline, troubles, diag);
    arena_free(&scratch);
    return ok;
}

bool proof_write_coverage(const Site *site, Buf *out, Diag *diag) {
    Arena *arena = site->arena;
    Value both[2], namespaces;
    if (!get_configuration(site, arena, "mutatingwebhookconfigurations", &both[0], diag) ||
        !get_configuration(site, arena, "validatingwebhookconfigurations", &both[1], diag) ||
        !kube_session_list(site->session, arena, kube_target("v1", "namespaces", STR(""), STR("")),
                           STR(""), &namespaces, diag))
        return false;
    coverage_write(out, value_list(both, COUNT_OF(both)), namespaces, site->id.namespace_name);
    return true;
}
