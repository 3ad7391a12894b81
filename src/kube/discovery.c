#include "kube/discovery.h"

#include "data/build.h"
#include "k8s/name_list.h"
#include "kube/group.h"

#include <stdlib.h>

#define AGGREGATED(version)                                                                        \
    "application/json;g=apidiscovery.k8s.io;v=" version ";as=APIGroupDiscoveryList,"
#define ACCEPT AGGREGATED("v2") AGGREGATED("v2beta1") "application/json"
// An aggregated API server that is down must not delay the rest of discovery for long.
#define GROUP_TIMEOUT_MS 8000

// The request for one group version, on a server without aggregated discovery.
typedef struct {
    Str api_version;
    KubeReply reply;
} GroupVersionCall;

struct KubeDiscoveryCall {
    KubeGroup *group; // NULL once the call is over
    Arena *arena;
    KubeDiscoveryDone *done;
    void *data;
    VEC(GroupVersionCall) group_versions; // in order of priority
    KubeDiscovery result;
};

static int compare_names(const KubeResource *entry, Str group, Str resource) {
    int order = str_compare(entry->info.gvk.group, group);
    return order ? order : str_compare(entry->info.resource, resource);
}

// The index of the first entry that does not sort before this resource.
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

const KubeResource *kube_discovery_find(const KubeDiscovery *discovery, Gvk name, bool is_plural) {
    for (size_t i = lower_bound(discovery, name.group, STR("")); i < discovery->resources.len;
         i++) {
        const KubeResource *entry = &discovery->resources.items[i];
        if (kind_has_name(&entry->info, name, is_plural))
            return entry;
        if (!str_eq(entry->info.gvk.group, name.group))
            break;
    }
    return NULL;
}

const KubeResource *kube_discovery_kind(const KubeDiscovery *discovery, Gvk gvk) {
    return kube_discovery_find(discovery, gvk, false);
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

KubeDiscovery kube_discovery_copy(Arena *arena, const KubeDiscovery *discovery) {
    KubeDiscovery copy = {.etag = str_copy(arena, discovery->etag)};
    for (size_t i = 0; i < discovery->resources.len; i++) {
        KubeResource resource = discovery->resources.items[i];
        resource.info = kind_info_copy(arena, resource.info);
        resource.verbs = value_copy(arena, resource.verbs);
        resource.singular = str_copy(arena, resource.singular);
        resource.short_names = value_copy(arena, resource.short_names);
        (void)VEC_PUSH(arena, &copy.resources, resource);
    }
    for (size_t i = 0; i < discovery->unavailable.len; i++)
        (void)VEC_PUSH(arena, &copy.unavailable, str_copy(arena, discovery->unavailable.items[i]));
    return copy;
}

bool kube_discovery_equal(const KubeDiscovery *a, const KubeDiscovery *b) {
    bool is_equal =
        a->resources.len == b->resources.len && a->unavailable.len == b->unavailable.len;
    for (size_t i = 0; is_equal && i < a->resources.len; i++) {
        const KubeResource *left = &a->resources.items[i], *right = &b->resources.items[i];
        is_equal = gvk_eq(left->info.gvk, right->info.gvk) &&
                   str_eq(left->info.resource, right->info.resource) &&
                   left->info.namespaced == right->info.namespaced &&
                   left->preferred == right->preferred &&
                   value_item_count(left->verbs) == value_item_count(right->verbs);
    }
    for (size_t i = 0; is_equal && i < a->unavailable.len; i++)
        is_equal = str_vec_has(&b->unavailable, a->unavailable.items[i]);
    return is_equal;
}

static bool has_qualifier(const KubeResource *entry, Str qualifier) {
    Str version, group;
    str_cut(qualifier, '.', &version, &group);
    Gvk gvk = entry->info.gvk;
    return (entry->preferred && (qualifier.len == 0 || str_eq_nocase(qualifier, gvk.group))) ||
           (str_eq_nocase(version, gvk.version) && str_eq_nocase(group, gvk.group));
}

// 0 if the resource does not have the name. A better match has a higher rank.
static int rank_of(const KubeResource *entry, Str name) {
    bool is_whole = str_eq_nocase(name, entry->info.resource) ||
                    str_eq_nocase(name, entry->info.gvk.kind) ||
                    str_eq_nocase(name, entry->singular);
    bool is_short = false;
    for (size_t i = 0; i < value_item_count(entry->short_names); i++)
        is_short |= str_eq_nocase(name, value_str(entry->short_names.items[i]));
    if (name.len == 0 || !(is_whole || is_short))
        return 0;
    int of_group = entry->info.gvk.group.len == 0                   ? 3
                   : kinds_builtin(entry->info.gvk, &(KindInfo){0}) ? 2
                                                                    : 1;
    return (is_whole ? 3 : 0) + of_group;
}

const KubeResource *kube_discovery_resolve(const KubeDiscovery *discovery, Str name,
                                           const KubeResource **rival) {
    Str qualifier;
    str_cut(name, '.', &name, &qualifier);
    const KubeResource *best = *rival = NULL;
    int best_rank = 0;
    for (size_t i = 0; i < discovery->resources.len; i++) {
        const KubeResource *entry = &discovery->resources.items[i];
        int rank = has_qualifier(entry, qualifier) ? rank_of(entry, name) : 0;
        if (rank == 0 || rank < best_rank)
            continue;
        *rival = rank == best_rank ? entry : NULL;
        best = rank == best_rank ? best : entry;
        best_rank = rank;
    }
    return best;
}

bool kube_discovery_lacks(Arena *arena, const KubeDiscovery *discovery, KubeTarget target) {
    for (size_t i = 0; i < discovery->resources.len; i++) {
        const KindInfo *served = &discovery->resources.items[i].info;
        if (str_eq(served->gvk.group, target.group) &&
            str_eq(served->gvk.version, target.version) &&
            (target.resource.len == 0 || str_eq(served->resource, target.resource)))
            return false;
    }
    Str api_version = gvk_api_version(arena, (Gvk){target.group, target.version});
    return !arena->exhausted && !str_vec_has(&discovery->unavailable, api_version);
}

bool kube_resource_has_verb(const KubeResource *resource, const char *verb) {
    return name_list_has(resource->verbs, str_from(verb));
}

static KubeResource resource_of(KindInfo info, Value item, const char *singular_key) {
    return (KubeResource){.info = info,
                          .verbs = value_field(item, "verbs"),
                          .singular = value_text(item, singular_key),
                          .short_names = value_field(item, "shortNames")};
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
            !VEC_PUSH(arena, &out->resources, resource_of(info, item, "singularName")))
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
            !VEC_PUSH(arena, &out->resources, resource_of(info, item, "singularResource")))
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

static bool add_group_versions(KubeDiscoveryCall *call, Value versions) {
    for (size_t i = 0; i < value_item_count(versions); i++) {
        Value version = versions.items[i];
        Str name =
            version.kind == VALUE_MAP ? value_text(version, "groupVersion") : value_str(version);
        if (!VEC_PUSH(call->arena, &call->group_versions, (GroupVersionCall){name}))
            return false;
    }
    return true;
}

// Reads the reply to /api or /apis, in the aggregated or the older form.
static bool read_root(KubeDiscoveryCall *call, const char *path, const KubeReply *reply,
                      Diag *diag) {
    *diag = reply->error;
    if (!reply->ok)
        return false;
    Str kind = value_text(reply->json, "kind");
    const char *field = str_is(kind, "APIGroupDiscoveryList") ? "items"
                        : str_is(kind, "APIGroupList")        ? "groups"
                        : str_is(kind, "APIVersions")         ? "versions"
                                                              : NULL;
    // Every server has the core group, but a minimal one may have no other.
    Value listed = field ? value_field(reply->json, field) : NO_VALUE;
    if (!value_exists(listed) || (value_item_count(listed) == 0 && strcmp(path, "/api") == 0))
        return diag_fail(diag, NO_SPAN, "GET %s: the server's discovery is not that of Kubernetes",
                         path);
    Value groups = value_field(reply->json, "groups");
    bool fits = add_aggregated(call->arena, value_field(reply->json, "items"), &call->result) &&
                add_group_versions(call, value_field(reply->json, "versions"));
    for (size_t i = 0; fits && i < value_item_count(groups); i++)
        fits = add_group_versions(call, value_field(groups.items[i], "versions"));
    return fits || diag_no_memory(diag);
}

// Compares pointers into one array. Ties keep the array's order, which is the versions' priority.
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

void kube_discover_cancel(KubeDiscoveryCall *call) {
    kube_group_close(call->group);
    call->group = NULL;
}

static void finish(KubeDiscoveryCall *call, const KubeDiscovery *result, const Diag *error) {
    kube_discover_cancel(call);
    call->done(call->data, result, error);
}

static void on_group_versions(void *data) {
    KubeDiscoveryCall *call = data;
    bool fits = true;
    for (size_t i = 0; fits && i < call->group_versions.len; i++) {
        const GroupVersionCall *version = &call->group_versions.items[i];
        fits = version->reply.ok
                   ? kube_discovery_add_list(call->arena, version->reply.json, &call->result)
                   : VEC_PUSH(call->arena, &call->result.unavailable, version->api_version);
    }
    if (fits && sort_resources(call->arena, &call->result) && !call->arena->exhausted)
        finish(call, &call->result, NULL);
    else
        finish(call, NULL, &(Diag){.message = "discovery reached the memory limit"});
}

static void on_core(void *data, const KubeReply *reply) {
    KubeDiscoveryCall *call = data;
    Diag error;
    if (!read_root(call, "/api", reply, &error)) {
        finish(call, NULL, &error);
        return;
    }
    for (size_t i = 0; i < call->group_versions.len; i++) {
        GroupVersionCall *version = &call->group_versions.items[i];
        Gvk gvk = gvk_make(version->api_version, STR(""));
        KubeRequest request = kube_list(call->arena, (KubeTarget){gvk.group, gvk.version});
        request.timeout_ms = GROUP_TIMEOUT_MS;
        kube_group_send(call->group, call->arena, &request, kube_store_reply, &version->reply);
    }
    kube_group_then(call->group, on_group_versions, call);
}

static void on_groups(void *data, const KubeReply *reply) {
    KubeDiscoveryCall *call = data;
    Diag error;
    call->result.etag = reply->etag;
    // The ETag of /apis also covers /api: the core group changes only when Kubernetes is upgraded,
    // and an upgrade changes the other groups too.
    if (reply->status == 304)
        finish(call, NULL, NULL);
    else if (!read_root(call, "/apis", reply, &error))
        finish(call, NULL, &error);
    else
        kube_group_send(call->group, call->arena,
                        &(KubeRequest){.path = STR("/api"), .accept = ACCEPT}, on_core, call);
}

// Runs from the loop, so that even a lack of memory is not reported from inside kube_discover.
static void start(void *data) {
    KubeDiscoveryCall *call = data;
    KubeRequest request = {.path = STR("/apis"), .accept = ACCEPT};
    if (call->result.etag.len)
        request.headers =
            str_format(call->arena, "If-None-Match: %.*s\r\n", STR_ARG(call->result.etag));
    kube_group_send(call->group, call->arena, &request, on_groups, call);
}

KubeDiscoveryCall *kube_discover(KubeClient *client, Arena *arena, Str etag,
                                 KubeDiscoveryDone *done, void *data) {
    KubeDiscoveryCall *call = ARENA_NEW(arena, KubeDiscoveryCall, 1);
    KubeGroup *group = call ? kube_group_open(client, &(KubeGroupOptions){0}) : NULL;
    if (!group)
        return NULL;
    *call = (KubeDiscoveryCall){.group = group,
                                .arena = arena,
                                .done = done,
                                .data = data,
                                .result.etag = str_copy(arena, etag)};
    kube_group_then(group, start, call);
    return call;
}
