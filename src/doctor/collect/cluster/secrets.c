// doctor/collect/cluster/secrets.c: with --read-secrets, reads the certificates in the Secrets that
// a backend's pods mount. Nothing else in a Secret is kept.
#include "base/base64.h"
#include "base/printable.h"
#include "doctor/collect/steps.h"

#define MAX_SECRETS 10

typedef struct {
    Arena *arena;
    DoctorBackend *backend;
    Str name;
} SecretFetch;

// Keeps only the certificates, since a PEM file may hold the private key too.
static void keep_chain(const SecretFetch *secret, Str key, Str text) {
    Arena *arena = secret->arena;
    DoctorChain chain = doctor_read_chain(arena,
                                          str_format(arena, "Secret %.*s/%.*s (%.*s)",
                                                     STR_ARG(secret->backend->namespace_name),
                                                     STR_ARG(secret->name), STR_ARG(key)),
                                          text);
    if (chain.fetch.state != KUBE_FETCH_OK)
        return;
    const CertInfo *first = &chain.certs.items[0];
    if (first->is_ca)
        (void)VEC_PUSH(arena, &secret->backend->stored_roots, chain);
    if (!first->is_ca || first->dns_names.len)
        (void)VEC_PUSH(arena, &secret->backend->stored_chains, chain);
}

static void on_secret(void *data, const KubeReply *reply) {
    const SecretFetch *secret = data;
    KubeFetchStatus fetch =
        kube_fetch_status(secret->arena, reply, "get",
                          kube_target("v1", "secrets", secret->backend->namespace_name, STR("")));
    if (!kube_fetch_answered(fetch))
        secret->backend->secrets = fetch;
    Value entries = reply->ok ? value_field(reply->json, "data") : NO_VALUE;
    for (size_t i = 0; i < value_member_count(entries); i++) {
        Buf text = {0};
        if (base64_decode(&text, value_str(entries.members[i].value)))
            keep_chain(secret, value_str(entries.members[i].key), buf_str(&text));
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

static void read_secrets(DoctorCollector *collector, DoctorBackend *backend) {
    Arena *arena = collector->arena;
    StrVec names = mounted_secrets(arena, backend);
    backend->secrets = names.len ? (KubeFetchStatus){KUBE_FETCH_OK}
                       : kube_fetch_answered(backend->pods.fetch)
                           ? (KubeFetchStatus){KUBE_FETCH_NOT_FOUND}
                           : backend->pods.fetch;
    for (size_t i = 0; i < names.len; i++) {
        SecretFetch *secret = ARENA_NEW(arena, SecretFetch, 1);
        if (!secret)
            return;
        *secret = (SecretFetch){arena, backend, names.items[i]};
        KubeRequest request =
            kube_get(arena, kube_target("v1", "secrets", backend->namespace_name, secret->name));
        // With no arena, the reply and its private key are freed after the callback.
        kube_group_send(collector->group, NULL, &request, on_secret, secret);
    }
}

void collect_secrets(DoctorCollector *collector) {
    const DoctorEvidence *evidence = collector->evidence;
    for (size_t i = 0; evidence->options.read_secrets && i < evidence->backends.len; i++)
        if (evidence->backends.items[i]->examined)
            read_secrets(collector, evidence->backends.items[i]);
}
