// doctor/steps/configurations.c: what is registered, and what the cluster is like.
#include "base/suggest.h"
#include "data/build.h"
#include "doctor/hook.h"
#include "doctor/steps.h"

#define ADMISSION_GROUP "admissionregistration.k8s.io"
#define NODES_TO_READ 10
// A CRD can be a megabyte.
#define CRDS_IN_A_PAGE 100

static Value without_schemas(Arena *scratch, Value crd) {
    Value versions = value_path(crd, "spec.versions");
    ListBuilder bare = {.arena = scratch};
    for (size_t i = 0; i < value_item_count(versions); i++)
        list_add(&bare, value_with(scratch, versions.items[i], STR("schema"), NO_VALUE));
    Value annotations =
        value_with(scratch, value_path(crd, "metadata.annotations"),
                   STR("kubectl.kubernetes.io/last-applied-configuration"), NO_VALUE);
    crd = value_with_path(scratch, crd, "metadata.annotations", annotations);
    return value_with_path(scratch, crd, "spec.versions", list_finish(&bare));
}

static void list_all(Gather *gather, const char *api_version, const char *resource, Fetched *out) {
    gather_list(gather, &(Listing){kube_target(api_version, resource, STR(""), STR(""))}, out, NULL,
                NULL);
}

void step_configurations(Gather *gather) {
    Evidence *evidence = gather->evidence;
    list_all(gather, ADMISSION_GROUP "/v1", "mutatingwebhookconfigurations", &evidence->mutating);
    list_all(gather, ADMISSION_GROUP "/v1", "validatingwebhookconfigurations",
             &evidence->validating);
    Listing crds = {
        kube_target("apiextensions.k8s.io/v1", "customresourcedefinitions", STR(""), STR("")),
        .page_size = CRDS_IN_A_PAGE, .keep = without_schemas};
    gather_list(gather, &crds, &evidence->crds, NULL, NULL);
}

// ---- The cluster ----

static void list_policies(Gather *gather, const char *resource, Fetched *out) {
    const Evidence *evidence = gather->evidence;
    size_t count;
    const KubeResource *best = kube_discovery_versions(&evidence->discovery, STR(ADMISSION_GROUP),
                                                       str_from(resource), &count);
    if (best)
        gather_list(gather, &(Listing){kube_target_of_kind(&best->info, STR(""), STR(""))}, out,
                    NULL, NULL);
    else
        out->had = evidence->discovered.state == HAD_YES ? (Had){HAD_ABSENT} : evidence->discovered;
}

static void on_discovered(void *data, const KubeDiscovery *discovery, const Diag *error) {
    Gather *gather = data;
    Evidence *evidence = gather->evidence;
    if (discovery)
        evidence->discovery = *discovery;
    evidence->discovered = discovery ? (Had){HAD_YES}
                                     : had_not(str_format(gather->arena, "discovery failed: %s",
                                                          error ? error->message : "no answer"));
    list_policies(gather, "validatingadmissionpolicies", &evidence->validating_policies);
    list_policies(gather, "validatingadmissionpolicybindings", &evidence->validating_bindings);
    list_policies(gather, "mutatingadmissionpolicies", &evidence->mutating_policies);
    list_policies(gather, "mutatingadmissionpolicybindings", &evidence->mutating_bindings);
    gather_release(gather);
}

// Everybody may read the version, so this is where a cluster that is out of reach shows.
static void on_version(Gather *gather, void *data, const KubeReply *reply) {
    (void)data;
    if (reply->status == 0 || reply->status == 401)
        gather_fail(gather, &reply->error);
    gather->evidence->version = (Fetched){
        reply->ok ? (Had){HAD_YES} : had_not(STR("needs get on the URL /version")), reply->json};
}

static void on_user(Gather *gather, void *data, const KubeReply *reply) {
    (void)data;
    if (reply->ok)
        gather->evidence->user = (Fetched){{HAD_YES}, reply->json};
}

static void index_namespaces(Gather *gather, void *data) {
    (void)data;
    Value all = gather->evidence->namespaces.value;
    MapBuilder index = {.arena = gather->arena};
    for (size_t i = 0; i < value_item_count(all); i++)
        map_put(&index, value_string(value_text(all.items[i], "metadata.name")), all.items[i]);
    gather->evidence->namespace_index = map_finish(&index);
}

static Value without_images(Arena *scratch, Value node) {
    return value_with_path(scratch, node, "status.images", NO_VALUE);
}

void step_cluster(Gather *gather) {
    Arena *arena = gather->arena;
    Evidence *evidence = gather->evidence;
    gather_send(gather, &(KubeRequest){.path = STR("/version")}, on_version, NULL);
    if (kube_discover(gather_client(gather), arena, STR(""), on_discovered, gather))
        gather_hold(gather);
    gather_list(gather, &(Listing){kube_target("v1", "namespaces", STR(""), STR(""))},
                &evidence->namespaces, index_namespaces, NULL);
    Listing nodes = {kube_target("v1", "nodes", STR(""), STR("")), .most = NODES_TO_READ,
                     .keep = without_images};
    gather_list(gather, &nodes, &evidence->nodes, NULL, NULL);
    KubeRequest who = kube_create(
        arena, kube_target("authentication.k8s.io/v1", "selfsubjectreviews", STR(""), STR("")),
        MAP_OF(arena, FIELD("apiVersion", value_cstr("authentication.k8s.io/v1")),
               FIELD("kind", value_cstr("SelfSubjectReview"))));
    gather_send(gather, &who, on_user, NULL);
}

// ---- Hooks ----

static bool names_a_policy(const Evidence *evidence, Suggestion *nearest) {
    const Fetched *lists[] = {&evidence->validating_policies, &evidence->validating_bindings,
                              &evidence->mutating_policies, &evidence->mutating_bindings};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (size_t j = 0; j < value_item_count(lists[i]->value); j++) {
            Str name = value_text(lists[i]->value.items[j], "metadata.name");
            if (evidence_asks_about(evidence, name))
                return true;
            suggest_offer(nearest, name);
        }
    }
    return false;
}

static void check_name(Gather *gather) {
    const Evidence *evidence = gather->evidence;
    Suggestion nearest = {.wrong = evidence->options.name};
    const Fetched *lists[] = {&evidence->mutating, &evidence->validating};
    Diag diag = {0};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        if (!had_answer(lists[i]->had))
            diag_set_fix(&diag, "not all could be read: %.*s", STR_ARG(lists[i]->had.reason));
        for (size_t j = 0; j < value_item_count(lists[i]->value); j++)
            if (evidence_asks_about(evidence,
                                    value_text(lists[i]->value.items[j], "metadata.name")))
                return;
    }
    for (size_t i = 0; i < evidence->hooks.len; i++) {
        if (evidence->hooks.items[i].examined)
            return;
        suggest_offer(&nearest, evidence->hooks.items[i].configuration);
        suggest_offer(&nearest, evidence->hooks.items[i].name);
    }
    if (names_a_policy(evidence, &nearest))
        return;
    if (!diag.fix[0] && !suggest_as_fix(&nearest, &diag))
        diag_set_fix(&diag, "run 'usher doctor' with no name to list them all");
    diag_set(&diag, NO_SPAN, "no webhook configuration, webhook or policy is called '%.*s'",
             STR_ARG(evidence->options.name));
    gather_fail(gather, &diag);
}

static void check_namespace(Gather *gather) {
    const Evidence *evidence = gather->evidence;
    Suggestion nearest = {.wrong = evidence->options.namespace_name};
    if (evidence->namespaces.had.state != HAD_YES ||
        value_exists(evidence_namespace(evidence, nearest.wrong)))
        return;
    for (size_t i = 0; i < value_member_count(evidence->namespace_index); i++)
        suggest_offer(&nearest, value_str(evidence->namespace_index.members[i].key));
    Diag diag = {0};
    suggest_as_fix(&nearest, &diag);
    diag_set(&diag, NO_SPAN, "there is no namespace '%.*s'", STR_ARG(nearest.wrong));
    gather_fail(gather, &diag);
}

static void read_holder(Gather *gather, Value holder) {
    Evidence *evidence = gather->evidence;
    bool is_twin = value_exists(value_field(value_path(holder, "metadata.labels"), TWIN_LABEL));
    if (is_twin)
        (void)VEC_PUSH(gather->arena, &evidence->leftovers, value_text(holder, "metadata.name"));
    else if (!hooks_read(gather->arena, holder, &evidence->hooks))
        gather_fail(gather, &(Diag){.message = "the memory limit was reached"});
}

void step_hooks(Gather *gather) {
    Evidence *evidence = gather->evidence;
    const Fetched *lists[] = {&evidence->mutating, &evidence->validating, &evidence->crds};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (size_t j = 0; j < value_item_count(lists[i]->value); j++)
            read_holder(gather, lists[i]->value.items[j]);
    if (value_exists(evidence->options.expected))
        read_holder(gather, evidence->options.expected);
    static const DryRun not_tried = {.had.reason = STR_INIT("no dry run was tried")};
    for (size_t i = 0; i < evidence->hooks.len; i++) {
        Hook *hook = &evidence->hooks.items[i];
        hook->dry_run = &not_tried;
        hook->examined = evidence_asks_about(evidence, hook->configuration) ||
                         evidence_asks_about(evidence, hook->name);
    }
    if (evidence->options.name.len)
        check_name(gather);
    if (evidence->options.namespace_name.len)
        check_namespace(gather);
}
