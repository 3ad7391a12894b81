// facts/images/access.c: finds the credentials for a question, in pull Secrets and in the settings.
#include "facts/images/internal.h"

#include "data/scalar/names.h"

#define KNOWN ((Fact){FACT_KNOWN})
#define SECRET_KIND ((Gvk){STR(""), STR("v1"), STR("Secret")})

typedef struct {
    ImageView *view;
    Arena *arena;
    ImageQuery *query;
    Buf *skipped;
    Fact fact; // the first reason why the question cannot be asked
} CredentialSearch;

static void add_matching(CredentialSearch *search, const RegistryCredentialVec *all) {
    ImageFetchRequest *request = &search->query->request;
    Repository *repositories[] = {&request->repository, &request->signature_repository};
    for (size_t i = 0; all->len > 0 && i < (search->query->signer ? 2 : 1); i++)
        if (!credentials_match(search->arena, all, repositories[i]->registry, repositories[i]->path,
                               &repositories[i]->credentials))
            search->fact = (Fact){FACT_FAILED, STR("the memory limit was reached")};
}

// With no namespace of usher's own, a Secret of any namespace stands for one of usher's.
static Value find_in_files(const CredentialSearch *search, PullSecretRef secret) {
    FileView state = {search->view->files};
    Value all = NO_VALUE;
    if (state.cluster)
        file_view(&state).list(&state, search->arena, SECRET_KIND, secret.namespace_name, &all);
    return value_item_where(all, "metadata.name", secret.name);
}

static ImageFinding read_from_files(CredentialSearch *search, Value secret) {
    RegistryCredentialVec credentials = {0};
    Diag diag = {0};
    if (!credentials_read_secret(search->arena, secret, &credentials, &diag))
        return (ImageFinding){{FACT_FAILED, str_copy(search->arena, str_from(diag.message))}};
    add_matching(search, &credentials);
    return (ImageFinding){KNOWN};
}

static ImageFinding read_from_cluster(CredentialSearch *search, PullSecretRef secret) {
    ImageQuery query = {search->query->settings, {secret.namespace_name, secret.name}};
    if (names_problem(NAME_DNS_SUBDOMAIN, secret.name) ||
        names_problem(NAME_DNS_LABEL, secret.namespace_name))
        return (ImageFinding){{FACT_MISSING, STR("a pull Secret has a name that is not valid")}};
    if (!image_query_seal(search->arena, &query))
        return (ImageFinding){{FACT_FAILED, STR("the memory limit was reached")}};
    ImageFinding found = image_view_find(search->view, search->arena, &query);
    // A Secret that cannot be read again is used until its time in the cache is over.
    if (found.old && found.fact.state == FACT_FAILED &&
        (!found.is_open || search->view->caller->is_overdue))
        found = (ImageFinding){KNOWN, found.old};
    if (found.result)
        add_matching(search, &found.result->credentials);
    return found;
}

static ImageFinding read_secret(CredentialSearch *search, PullSecretRef secret) {
    const KubeConfig *cluster = search->view->resolver->options.cluster;
    if (secret.namespace_name.len == 0)
        secret.namespace_name = search->query->settings->settings.own_namespace;
    Value given = find_in_files(search, secret);
    if (value_exists(given))
        return read_from_files(search, given);
    if (!cluster)
        return (ImageFinding){
            {FACT_MISSING,
             str_format(search->arena, "the Secret %.*s%s%.*s was not given with --with",
                        STR_ARG(secret.namespace_name), secret.namespace_name.len ? "/" : "",
                        STR_ARG(secret.name))}};
    if (secret.namespace_name.len == 0)
        secret.namespace_name = cluster->namespace_name;
    return read_from_cluster(search, secret);
}

// The search goes on after a failure, so that all the Secrets are fetched side by side.
static void add_secret(CredentialSearch *search, PullSecretRef secret) {
    ImageFinding found = read_secret(search, secret);
    if (found.fact.state == FACT_KNOWN)
        return;
    if (secret.is_optional && !found.is_open)
        buf_printf(search->skipped, "; a pull Secret was not tried: %.*s",
                   STR_ARG(found.fact.error));
    else if (search->fact.state == FACT_KNOWN)
        search->fact = (Fact){FACT_FAILED, found.fact.error};
}

Fact image_view_add_credentials(ImageView *view, Arena *arena, const ImageAccess *access,
                                ImageQuery *query, Buf *skipped) {
    const ImageSettings *settings = &query->settings->settings;
    CredentialSearch search = {.view = view, .arena = arena, .query = query, .skipped = skipped};
    bool has_skipped = false;
    for (size_t i = 0; i < access->secrets.len; i++) {
        if (!access->secrets.items[i].is_optional || settings->uses_pod_pull_secrets)
            add_secret(&search, access->secrets.items[i]);
        else
            has_skipped = true;
    }
    if (has_skipped)
        buf_add_cstr(skipped,
                     "; the pod's imagePullSecrets are tried only with --pod-pull-secrets");
    if (access->omits_own_credentials)
        return search.fact;
    // These apply to every image, so one that is missing must not stop those that are public.
    for (size_t i = 0; i < settings->pull_secrets.len; i++)
        add_secret(&search, (PullSecretRef){STR(""), settings->pull_secrets.items[i], true});
    add_matching(&search, &settings->credentials);
    return search.fact;
}
