// explain/live_view.c: the facts that explain's policies read from a cluster.
#include "explain/cluster.h"

// A policy could copy a Secret into the object, which explain prints and sends to webhooks.
static const char *refuse_secrets(const FactKey *key) {
    bool reads_objects = key->type == FACT_OBJECT || key->type == FACT_LIST;
    return reads_objects && gvk_is_secret(key->gvk) ? "it takes a Secret, which is not read" : NULL;
}

bool live_open_facts(Arena *arena, KubeSession *session, const KubeDiscovery *discovery,
                     FactClient **out, Diag *diag) {
    FactClientOptions options = {.session = session,
                                 .discovery = discovery,
                                 .refuse = refuse_secrets,
                                 .advice = KUBE_ADVICE_BRIEF};
    return fact_client_open(arena, &options, out, diag);
}
