// doctor/collect/cluster/secrets.c: with --read-secrets, the certificates in the Secrets that a
// backend's pods mount. Nothing else of a Secret is kept.
#include "base/base64.h"
#include "base/printable.h"
#include "doctor/collect/steps.h"

#define MAX_SECRETS 10

typedef struct {
    DoctorBackend *backend;
    Str name;
} Wanted;

// Only the certificates: a PEM file may hold the key too.
static void keep_chain(DoctorCollector *gather, const Wanted *wanted, Str key, Str text) {
    Arena *arena = gather->arena;
    DoctorChain chain = doctor_read_chain(arena,
                                          str_format(arena, "Secret %.*s/%.*s (%.*s)",
                                                     STR_ARG(wanted->backend->namespace_name),
                                                     STR_ARG(wanted->name), STR_ARG(key)),
                                          text);
    if (chain.fetch.state != KUBE_FETCH_OK)
        return;
    const CertInfo *first = &chain.certs.items[0];
    if (first->is_ca)
        (void)VEC_PUSH(arena, &wanted->backend->stored_roots, chain);
    if (!first->is_ca || first->dns_names.len)
        (void)VEC_PUSH(arena, &wanted->backend->stored_chains, chain);
}

static void on_secret(DoctorCollector *gather, void *data, const KubeReply *reply) {
    const Wanted *wanted = data;
    KubeFetchStatus fetch =
        collector_status(gather, reply, "get",
                         kube_target("v1", "secrets", wanted->backend->namespace_name, STR("")));
    if (!kube_fetch_answered(fetch))
        wanted->backend->secrets = fetch;
    Value entries = reply->ok ? value_field(reply->json, "data") : NO_VALUE;
    for (size_t i = 0; i < value_member_count(entries); i++) {
        Buf text = {0};
        if (base64_decode(&text, value_str(entries.members[i].value)))
            keep_chain(gather, wanted, value_str(entries.members[i].key), buf_str(&text));
        buf_free(&text);
    }
}

static void add_name(Arena *arena, StrVec *names, Str name) {
    if (names->len < MAX_SECRETS)
        str_vec_add_unique(arena, names, name);
}

static StrVec mounted_secrets(Arena *arena, const DoctorBackend *backend) {
    StrVec names = {0};
    for (size_t i = 0; i < backend->ready_count; i++) {
        Value volumes = value_path(backend->endpoints.items[i].pod, "spec.volumes");
        for (size_t j = 0; j < value_item_count(volumes); j++) {
            add_name(arena, &names, value_text(volumes.items[j], "secret.secretName"));
            Value sources = value_path(volumes.items[j], "projected.sources");
            for (size_t k = 0; k < value_item_count(sources); k++)
                add_name(arena, &names, value_text(sources.items[k], "secret.name"));
        }
    }
    return names;
}

static void read_secrets(DoctorCollector *gather, DoctorBackend *backend) {
    Arena *arena = gather->arena;
    StrVec names = mounted_secrets(arena, backend);
    backend->secrets = names.len ? (KubeFetchStatus){KUBE_FETCH_OK}
                       : kube_fetch_answered(backend->pods.fetch)
                           ? (KubeFetchStatus){KUBE_FETCH_NOT_FOUND}
                           : backend->pods.fetch;
    for (size_t i = 0; i < names.len; i++) {
        Wanted *wanted = ARENA_NEW(arena, Wanted, 1);
        if (!wanted)
            return;
        *wanted = (Wanted){backend, names.items[i]};
        KubeRequest request =
            kube_get(arena, kube_target("v1", "secrets", backend->namespace_name, wanted->name));
        collector_send_transient(gather, &request, on_secret, wanted);
    }
}

void collect_secrets(DoctorCollector *gather) {
    const DoctorEvidence *evidence = gather->evidence;
    for (size_t i = 0; evidence->options.read_secrets && i < evidence->backends.len; i++)
        if (evidence->backends.items[i]->examined)
            read_secrets(gather, evidence->backends.items[i]);
}
