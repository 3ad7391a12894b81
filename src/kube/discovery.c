#include "kube/discovery.h"

#include <stdlib.h>

#define AGGREGATED(version)                                                                        \
    "application/json;g=apidiscovery.k8s.io;v=" version ";as=APIGroupDiscoveryList,"
#define ACCEPT AGGREGATED("v2") AGGREGATED("v2beta1") "application/json"
// An extension API server that is down must not hold up all the rest for long.
#define GROUP_TIMEOUT_MS 8000

// The request for one group version, where discovery is not aggregated.
typedef struct {
    KubeDiscoveryCall *work;
    Str api_version;
    KubeCall *call;
    Value list;
} GroupVersionCall;

struct KubeDiscoveryCall {
    KubeClient *client;
    Arena *arena;
    KubeDiscoveryDone *done;
    void *data;
    KubeCall *call;
    VEC(GroupVersionCall) parts; // best version first
    size_t unanswered;
    KubeDiscovery result;
};

static int compare_names(const KubeResource *entry, Str group, Str resource) {
    int order = str_compare(entry->info.gvk.group, group);
    return order ? order : str_compare(entry->info.resource, resource);
}

// The first entry that is not before this resource.
static size_t lower_bound(const KubeDiscovery *discovery, Str group, Str resource) {
    size_t low = 0, high = discovery->resources.len;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_names(&discovery->resources.items[middle], group, resource) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const KubeResource *kube_discovery_kind(const KubeDiscovery *discovery, Gvk gvk) {
    for (size_t i = lower_bound(discovery, gvk.group, STR("")); i < discovery->resources.len; i++) {
        const KubeResource *entry = &discovery->resources.items[i];
        if (gvk_eq(entry->info.gvk, gvk))
            return entry;
        if (!str_eq(entry->info.gvk.group, gvk.group))
            break;
    }
    return NULL;
}

const KubeResource *kube_discovery_versions(const KubeDiscovery *discovery, Str group, Str resource,
                                            size_t *count) {
    size_t first = lower_bound(discovery, group, resource), end = first;
    while (end < discovery->resources.len &&
           compare_names(&discovery->resources.items[end], group, resource) == 0)
        end++;
    *count = end - first;
    return *count ? &discovery->resources.items[first] : NULL;
}

bool kube_resource_has_verb(const KubeResource *resource, const char *verb) {
    for (size_t i = 0; i < value_item_count(resource->verbs); i++) {
        if (str_is(value_str(resource->verbs.items[i]), verb))
            return true;
    }
    return false;
}

bool kube_discovery_add_list(Arena *arena, Value list, KubeDiscovery *out) {
    Value resources = value_field(list, "resources");
    for (size_t i = 0; i < value_item_count(resources); i++) {
        Value item = resources.items[i];
        KindInfo info = {.gvk =
                             gvk_make(value_text(list, "groupVersion"), value_text(item, "kind")),
                         .resource = value_text(item, "name"),
                         .namespaced = value_is_true(value_field(item, "namespaced"))};
        if (!str_contains(info.resource, STR("/")) &&
            !VEC_PUSH(arena, &out->resources, (KubeResource){info, value_field(item, "verbs")}))
            return false;
    }
    return true;
}

static bool add_aggregated_version(Arena *arena, Str group, Value version, KubeDiscovery *out) {
    Gvk gvk = {group, value_text(version, "version")};
    if (str_is(value_text(version, "freshness"), "Stale"))
        return VEC_PUSH(arena, &out->unavailable, gvk_api_version(arena, gvk));
    Value resources = value_field(version, "resources");
    for (size_t i = 0; i < value_item_count(resources); i++) {
        Value item = resources.items[i];
        gvk.kind = value_text(item, "responseKind.kind");
        KindInfo info = {.gvk = gvk,
                         .resource = value_text(item, "resource"),
                         .namespaced = str_is(value_text(item, "scope"), "Namespaced")};
        if (gvk.kind.len &&
            !VEC_PUSH(arena, &out->resources, (KubeResource){info, value_field(item, "verbs")}))
            return false;
    }
    return true;
}

static bool add_aggregated(Arena *arena, Value groups, KubeDiscovery *out) {
    for (size_t i = 0; i < value_item_count(groups); i++) {
        Str group = value_text(groups.items[i], "metadata.name");
        Value versions = value_field(groups.items[i], "versions");
        for (size_t j = 0; j < value_item_count(versions); j++) {
            if (!add_aggregated_version(arena, group, versions.items[j], out))
                return false;
        }
    }
    return true;
}

static bool plan_parts(KubeDiscoveryCall *work, Value versions) {
    for (size_t i = 0; i < value_item_count(versions); i++) {
        Value version = versions.items[i];
        Str name =
            version.kind == VALUE_MAP ? value_text(version, "groupVersion") : value_str(version);
        if (!VEC_PUSH(work->arena, &work->parts, (GroupVersionCall){work, name}))
            return false;
    }
    return true;
}

// Takes the reply to /api or /apis, in either form.
static bool take_root(KubeDiscoveryCall *work, const KubeReply *reply, Diag *diag) {
    *diag = reply->error;
    if (!reply->ok)
        return false;
    Str kind = value_text(reply->json, "kind");
    if (!str_has_prefix(kind, STR("API")))
        return diag_fail(diag, NO_SPAN, "the server's discovery is not that of Kubernetes");
    Value groups = value_field(reply->json, "groups");
    bool fits = add_aggregated(work->arena, value_field(reply->json, "items"), &work->result) &&
                plan_parts(work, value_field(reply->json, "versions"));
    for (size_t i = 0; fits && i < value_item_count(groups); i++)
        fits = plan_parts(work, value_field(groups.items[i], "versions"));
    return fits || diag_no_memory(diag);
}

// Sorts pointers into one array, whose order says which version is better.
static int compare_entries(const void *left, const void *right) {
    const KubeResource *a = *(const KubeResource *const *)left;
    const KubeResource *b = *(const KubeResource *const *)right;
    int order = compare_names(a, b->info.gvk.group, b->info.resource);
    return order ? order : (a > b) - (a < b);
}

static bool sort_resources(Arena *arena, KubeDiscovery *discovery) {
    size_t count = discovery->resources.len;
    const KubeResource **order = ARENA_RAW(arena, const KubeResource *, count);
    KubeResource *sorted = ARENA_RAW(arena, KubeResource, count);
    if (!order || !sorted)
        return false;
    for (size_t i = 0; i < count; i++)
        order[i] = &discovery->resources.items[i];
    qsort(order, count, sizeof(const KubeResource *), compare_entries);
    for (size_t i = 0; i < count; i++) {
        sorted[i] = *order[i];
        sorted[i].preferred = i == 0 || compare_names(&sorted[i - 1], sorted[i].info.gvk.group,
                                                      sorted[i].info.resource) != 0;
    }
    discovery->resources.items = sorted;
    discovery->resources.cap = count;
    return true;
}

static void finish(KubeDiscoveryCall *work) {
    bool fits = true;
    for (size_t i = 0; fits && i < work->parts.len; i++) {
        const GroupVersionCall *part = &work->parts.items[i];
        fits = value_exists(part->list)
                   ? kube_discovery_add_list(work->arena, part->list, &work->result)
                   : VEC_PUSH(work->arena, &work->result.unavailable, part->api_version);
    }
    if (fits && sort_resources(work->arena, &work->result) && !work->arena->exhausted)
        work->done(work->data, &work->result, NULL);
    else
        work->done(work->data, NULL, &(Diag){.message = "discovery reached the memory limit"});
}

static void on_part(void *data, const KubeReply *reply) {
    GroupVersionCall *part = data;
    part->call = NULL;
    if (reply->ok)
        part->list = reply->json;
    if (--part->work->unanswered == 0)
        finish(part->work);
}

static void on_core(void *data, const KubeReply *reply) {
    KubeDiscoveryCall *work = data;
    Diag error;
    work->call = NULL;
    if (!take_root(work, reply, &error)) {
        work->done(work->data, NULL, &error);
        return;
    }
    for (size_t i = 0; i < work->parts.len; i++) {
        GroupVersionCall *part = &work->parts.items[i];
        Gvk gvk = gvk_make(part->api_version, STR(""));
        KubeRequest request = kube_list(work->arena, (KubeTarget){gvk.group, gvk.version});
        request.timeout_ms = GROUP_TIMEOUT_MS;
        part->call = kube_send(work->client, &request, work->arena, on_part, part);
        work->unanswered += part->call != NULL;
    }
    if (work->unanswered == 0)
        finish(work);
}

static void on_groups(void *data, const KubeReply *reply) {
    KubeDiscoveryCall *work = data;
    Diag error;
    work->call = NULL;
    // The core group changes only with the release, and then the others do too.
    if (reply->status == 304) {
        work->done(work->data, NULL, NULL);
        return;
    }
    work->result.etag = reply->etag;
    if (take_root(work, reply, &error)) {
        KubeRequest request = {.path = STR("/api"), .accept = ACCEPT};
        work->call = kube_send(work->client, &request, work->arena, on_core, work);
        (void)diag_no_memory(&error);
    }
    if (!work->call)
        work->done(work->data, NULL, &error);
}

KubeDiscoveryCall *kube_discover(KubeClient *client, Arena *arena, Str etag,
                                 KubeDiscoveryDone *done, void *data) {
    KubeDiscoveryCall *work = ARENA_NEW(arena, KubeDiscoveryCall, 1);
    if (!work)
        return NULL;
    *work = (KubeDiscoveryCall){client, arena, done, data};
    KubeRequest request = {.path = STR("/apis"), .accept = ACCEPT};
    if (etag.len)
        request.headers = str_format(arena, "If-None-Match: %.*s\r\n", STR_ARG(etag));
    work->call = kube_send(client, &request, arena, on_groups, work);
    return work->call ? work : NULL;
}

void kube_discover_cancel(KubeDiscoveryCall *work) {
    kube_cancel(work->call);
    for (size_t i = 0; i < work->parts.len; i++)
        kube_cancel(work->parts.items[i].call);
}
