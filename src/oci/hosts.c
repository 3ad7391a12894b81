#include "oci/hosts.h"

#include "base/number.h"

#include <stdlib.h>

#define CLOSE_IDLE_AFTER_MS 30000
#define FORGET_AFTER_MS 600000
#define MAX_ROOTS_SIZE (64 * MIB)

#define HOST_OF(item) LINKED_LIST_ITEM(item, RegistryHost, link)

void host_pool_init(HostPool *pool, uv_loop_t *loop, const RegistryOptions *options) {
    *pool = (HostPool){.loop = loop, .options = *options, .roots = arena_make(MAX_ROOTS_SIZE)};
    linked_list_init(&pool->hosts);
}

static void close_idle(RegistryHost *host) {
    http_client_close_idle(host->http);
    host->pool->connections -= host->connections - host->in_flight;
    host->connections = host->in_flight;
}

static void free_host(RegistryHost *host) {
    if (host->http)
        http_client_close(host->http);
    host->pool->connections -= host->connections;
    host->pool->count--;
    linked_list_remove(&host->link);
    arena_free(&host->arena);
    arena_free(&host->challenge_arena);
    free(host);
}

void host_pool_free(HostPool *pool) {
    for (ListLink *link = pool->hosts.next, *next; link != &pool->hosts; link = next) {
        next = link->next;
        free_host(HOST_OF(link));
    }
    SSL_CTX_free(pool->tls);
    arena_free(&pool->roots);
}

void host_pool_sweep(HostPool *pool) {
    uint64_t now = uv_now(pool->loop);
    for (ListLink *link = pool->hosts.next, *next; link != &pool->hosts; link = next) {
        next = link->next;
        RegistryHost *host = HOST_OF(link);
        if (host->users == 0 && now - host->last_used >= FORGET_AFTER_MS)
            free_host(host);
        else if (now - host->last_used >= CLOSE_IDLE_AFTER_MS)
            close_idle(host);
    }
}

static bool make_room(HostPool *pool, Diag *diag) {
    if (pool->count < HOSTS_MAX)
        return true;
    for (ListLink *link = pool->hosts.next; link != &pool->hosts; link = link->next) {
        if (HOST_OF(link)->users == 0) {
            free_host(HOST_OF(link));
            return true;
        }
    }
    return diag_fail(diag, NO_SPAN, "requests to %d other hosts are in progress", HOSTS_MAX);
}

static bool set_up_tls(HostPool *pool, Diag *diag) {
    if (pool->tls || tls_public_client_context(&pool->roots, pool->options.ca, &pool->tls, diag))
        return true;
    arena_free(&pool->roots);
    return false;
}

static bool set_up_host(RegistryHost *host, const Url *url, Diag *diag) {
    HostPool *pool = host->pool;
    Arena *arena = &host->arena;
    host->origin = (Url){.scheme = str_copy(arena, url->scheme),
                         .host = str_copy(arena, url->host),
                         .port = url->port};
    host->name = url_host_header(arena, &host->origin);
    if (arena->exhausted)
        return diag_no_memory(diag);
    HttpClientOptions options = {.server = host->origin, .guard = &host->guard};
    if (!proxy_choose(arena, &pool->options.proxy, url, &options.proxy, diag) ||
        ((url_is_https(url) || url_is_https(&options.proxy)) && !set_up_tls(pool, diag)))
        return false;
    host->is_forwarded = !url_is_https(url) && str_has_prefix(options.proxy.scheme, STR("http"));
    options.shared_tls = pool->tls;
    return http_client_open(pool->loop, &options, &host->http, diag);
}

static RegistryHost *find_or_add(HostPool *pool, const Url *url, AddressClassSet allowed,
                                 Diag *diag) {
    for (ListLink *link = pool->hosts.previous; link != &pool->hosts; link = link->previous) {
        RegistryHost *host = HOST_OF(link);
        if (host->guard.allowed == allowed && url_same_origin(&host->origin, url))
            return host_retain(host);
    }
    if (!make_room(pool, diag))
        return NULL;
    RegistryHost *host = malloc(sizeof *host);
    if (!host) {
        (void)diag_no_memory(diag);
        return NULL;
    }
    *host = (RegistryHost){.guard = {.allowed = allowed},
                           .pool = pool,
                           .arena = arena_make(MIB),
                           .challenge_arena = arena_make(MIB)};
    linked_list_init(&host->link);
    linked_list_init(&host->queue);
    pool->count++;
    if (set_up_host(host, url, diag))
        return host_retain(host);
    free_host(host);
    return NULL;
}

// An entry without a port covers every port of its host.
static bool is_listed_as_plain(const HostPool *pool, const Url *url) {
    for (size_t i = 0; i < pool->options.plain_http.len; i++) {
        Str host = pool->options.plain_http.items[i];
        Str digits = url_take_port(&host);
        uint64_t port = url->port;
        if (str_take_prefix(&host, STR("[")))
            str_take_suffix(&host, STR("]"));
        if (str_eq_nocase(host, url->host) &&
            (digits.len == 0 || number_parse_uint(digits, 10, &port)) && port == url->port)
            return true;
    }
    return false;
}

static bool parse_registry(Arena *arena, Str registry, const char *scheme, Url *out, Diag *diag) {
    return (url_parse(arena, registry, scheme, out, diag) && out->path.len == 0 &&
            !str_contains(registry, STR("/")) && !str_contains(registry, STR("@"))) ||
           diag_fail(diag, NO_SPAN, "it is not HOST or HOST:PORT");
}

RegistryHost *host_of_registry(HostPool *pool, Str registry, Diag *diag) {
    if (registry_is_docker_hub(registry))
        registry = STR(REGISTRY_DOCKER_HUB_API);
    Arena scratch = arena_make(MIB);
    Url url;
    bool is_valid = parse_registry(&scratch, registry, "http", &url, diag);
    bool is_listed = is_valid && is_listed_as_plain(pool, &url);
    if (is_valid && !is_listed)
        is_valid = parse_registry(&scratch, registry, "https", &url, diag);
    // The clouds' metadata services are link-local, and hardly any registry is.
    AddressClassSet allowed = is_listed ? ~0u : ~ADDRESS_BIT(ADDRESS_LINK_LOCAL);
    RegistryHost *host = is_valid ? find_or_add(pool, &url, allowed, diag) : NULL;
    arena_free(&scratch);
    return host;
}

RegistryHost *host_named_by(RegistryHost *registry, const Url *url, Diag *diag) {
    if (url_same_origin(&registry->origin, url))
        return host_retain(registry);
    // What is sent to the host of a registry without TLS can be read on the way in any case.
    bool is_beside = !url_is_https(&registry->origin) && str_eq(url->host, registry->origin.host);
    if (!url_is_https(url) && !is_beside && !is_listed_as_plain(registry->pool, url)) {
        diag_set_fix(diag, "if that server has no TLS, list it too with --plain-http");
        diag_set(diag, NO_SPAN, "it is plain HTTP");
        return NULL;
    }
    AddressClassSet allowed = ADDRESS_BIT(ADDRESS_PUBLIC) | ADDRESS_BIT(registry->guard.reached);
    return find_or_add(registry->pool, url, allowed, diag);
}

RegistryHost *host_retain(RegistryHost *host) {
    host->users++;
    host->last_used = uv_now(host->pool->loop);
    linked_list_append(&host->pool->hosts, &host->link);
    return host;
}

void host_release(RegistryHost *host) {
    if (!host)
        return;
    host->users--;
    host->last_used = uv_now(host->pool->loop);
}

void host_remember_challenge(RegistryHost *host, const Challenge *challenge) {
    arena_reset(&host->challenge_arena);
    // The scope is left out, since it is that of one repository.
    host->challenge =
        (Challenge){challenge->scheme, str_copy(&host->challenge_arena, challenge->realm),
                    str_copy(&host->challenge_arena, challenge->service)};
    if (host->challenge_arena.exhausted)
        host->challenge = (Challenge){0};
}

static bool may_add_connection(RegistryHost *host) {
    HostPool *pool = host->pool;
    if (host->connections == HOST_MAX_IN_FLIGHT)
        return false;
    for (ListLink *link = pool->hosts.next;
         link != &pool->hosts && pool->connections >= HOSTS_SHARED_CONNECTIONS; link = link->next)
        close_idle(HOST_OF(link));
    return host->connections < HOST_OWN_CONNECTIONS || pool->connections < HOSTS_SHARED_CONNECTIONS;
}

bool host_take_slot(RegistryHost *host, HostSlot *slot) {
    if (slot->is_held || !linked_list_is_empty(&slot->link))
        return slot->is_held;
    if (host->in_flight == host->connections) {
        if (!may_add_connection(host)) {
            linked_list_append(&host->queue, &slot->link);
            return false;
        }
        host->connections++;
        host->pool->connections++;
    }
    host->in_flight++;
    slot->is_held = true;
    return true;
}

void host_return_slot(RegistryHost *host, HostSlot *slot) {
    linked_list_remove(&slot->link);
    if (!slot->is_held)
        return;
    slot->is_held = false;
    if (linked_list_is_empty(&host->queue)) {
        host->in_flight--;
        return;
    }
    HostSlot *next = LINKED_LIST_ITEM(host->queue.next, HostSlot, link);
    linked_list_remove(&next->link);
    next->is_held = true;
    next->granted(next);
}
