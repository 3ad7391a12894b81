#include "offline/dry_run/plugins.h"

#include "k8s/object.h"
#include "offline/dry_run/fill.h"

#define PLACEHOLDER_TOKEN PLUGINS_TOKEN_VOLUME PLACEHOLDER_SUFFIX
#define TOKEN_PATH "/var/run/secrets/kubernetes.io/serviceaccount"
#define NOT_READY "node.kubernetes.io/not-ready"

typedef struct {
    Arena *arena;
    const ClusterView *view;
    Str namespace_name;
} PluginContext;

// The result is absent if the object does not exist.
static Value find_one(const PluginContext *plugins, Gvk kind, Str namespace_name, Str name) {
    const ClusterView *view = plugins->view;
    Value found;
    Fact fact = view->get(view->self, plugins->arena, kind, namespace_name, name, &found);
    return fact.state == FACT_KNOWN ? found : NO_VALUE;
}

static Value find_all(const PluginContext *plugins, Gvk kind, Str namespace_name) {
    const ClusterView *view = plugins->view;
    Value found;
    Fact fact = view->list(view->self, plugins->arena, kind, namespace_name, &found);
    return fact.state == FACT_KNOWN ? found : NO_VALUE;
}

static Value each_container(Arena *arena, Value spec, Value (*change)(Arena *, Value, Value),
                            Value argument) {
    static const char *const lists[] = {"initContainers", "containers"};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        ListEdit edit = {arena, value_field(spec, lists[i])};
        for (size_t j = 0; j < value_item_count(edit.original); j++)
            edit_item(&edit, j, change(arena, edit.original.items[j], argument));
        spec = defaults_put(arena, spec, lists[i], edit_list_result(&edit));
    }
    return spec;
}

// ---- LimitRanger ----

static Value with_limit_defaults(Arena *arena, Value container, Value limit) {
    container =
        defaults_fill_members(arena, container, "resources.limits", value_field(limit, "default"));
    return defaults_fill_members(arena, container, "resources.requests",
                                 value_field(limit, "defaultRequest"));
}

static Value limit_ranger(const PluginContext *plugins, Value spec) {
    Value ranges =
        find_all(plugins, gvk_make(STR("v1"), STR("LimitRange")), plugins->namespace_name);
    for (size_t i = 0; i < value_item_count(ranges); i++) {
        Value limits = value_path(ranges.items[i], "spec.limits");
        // Of two defaults in one LimitRange, the later counts.
        for (size_t j = value_item_count(limits); j-- > 0;)
            if (str_is(value_text(limits.items[j], "type"), "Container"))
                spec = each_container(plugins->arena, spec, with_limit_defaults, limits.items[j]);
    }
    return spec;
}

// ---- ServiceAccount ----

static Value token_volume(Arena *arena, Value name) {
    Value token = MAP_OF(arena, FIELD("expirationSeconds", value_int(3607)), TEXT("path", "token"));
    Value ca = MAP_OF(arena, TEXT("key", "ca.crt"), TEXT("path", "ca.crt"));
    Value field = MAP_OF(arena, TEXT("apiVersion", "v1"), TEXT("fieldPath", "metadata.namespace"));
    Value namespace_file = MAP_OF(arena, TEXT("path", "namespace"), FIELD("fieldRef", field));
    Value sources = LIST_OF(
        arena, MAP_OF(arena, FIELD("serviceAccountToken", token)),
        MAP_OF(arena, FIELD("configMap", MAP_OF(arena, TEXT("name", "kube-root-ca.crt"),
                                                FIELD("items", LIST_OF(arena, ca))))),
        MAP_OF(arena, FIELD("downwardAPI",
                            MAP_OF(arena, FIELD("items", LIST_OF(arena, namespace_file))))));
    return MAP_OF(arena, FIELD("name", name),
                  FIELD("projected", MAP_OF(arena, FIELD("sources", sources),
                                            FIELD("defaultMode", value_int(0644)))));
}

static Value token_mount(Arena *arena, Value name) {
    return MAP_OF(arena, FIELD("name", name), FIELD("readOnly", value_bool(true)),
                  TEXT("mountPath", TOKEN_PATH));
}

static Value with_token_mount(Arena *arena, Value container, Value mount) {
    if (fill_has_item(value_field(container, "volumeMounts"), "mountPath", STR(TOKEN_PATH)))
        return container;
    return fill_append(arena, container, "volumeMounts", mount);
}

static Value mount_token(Arena *arena, Value spec) {
    Value volumes = value_field(spec, "volumes"), own = NO_VALUE;
    for (size_t i = 0; i < value_item_count(volumes) && !value_exists(own); i++)
        if (str_has_prefix(value_text(volumes.items[i], "name"), STR(PLUGINS_TOKEN_VOLUME)))
            own = value_field(volumes.items[i], "name");
    Value name = value_exists(own) ? own : value_cstr(PLACEHOLDER_TOKEN);
    Value mounted = each_container(arena, spec, with_token_mount, token_mount(arena, name));
    if (value_exists(own) || value_same(mounted, spec))
        return mounted;
    return fill_append(arena, mounted, "volumes", token_volume(arena, name));
}

static Value without_item(Arena *arena, Value holder, const char *key, Value item) {
    Value list = value_field(holder, key);
    ListBuilder rest = {.arena = arena};
    for (size_t i = 0; i < value_item_count(list); i++)
        if (!value_equal(list.items[i], item))
            list_add(&rest, list.items[i]);
    if (rest.len == value_item_count(list))
        return holder;
    return defaults_put(arena, holder, key, rest.len ? list_finish(&rest) : NO_VALUE);
}

static Value without_mount(Arena *arena, Value container, Value mount) {
    return without_item(arena, container, "volumeMounts", mount);
}

static bool mounts_made_up_token(Value containers) {
    for (size_t i = 0; i < value_item_count(containers); i++)
        if (fill_has_item(value_field(containers.items[i], "volumeMounts"), "name",
                          STR(PLACEHOLDER_TOKEN)))
            return true;
    return false;
}

// A token mount that a policy has changed stays in the manifest, and so must its volume.
static Value unmount_token(Arena *arena, Value spec) {
    Value name = value_cstr(PLACEHOLDER_TOKEN), volume = token_volume(arena, name);
    spec = each_container(arena, spec, without_mount, token_mount(arena, name));
    if (!mounts_made_up_token(value_field(spec, "containers")) &&
        !mounts_made_up_token(value_field(spec, "initContainers")))
        return without_item(arena, spec, "volumes", volume);
    if (fill_has_item(value_field(spec, "volumes"), "name", STR(PLACEHOLDER_TOKEN)))
        return spec;
    return fill_append(arena, spec, "volumes", volume);
}

static Value service_account(const PluginContext *plugins, Value spec) {
    Arena *arena = plugins->arena;
    spec = defaults_fill(arena, spec, "serviceAccountName", value_cstr("default"));
    Value name = value_field(spec, "serviceAccountName");
    spec = defaults_put(arena, spec, "serviceAccount", name);
    Value account = find_one(plugins, gvk_make(STR("v1"), STR("ServiceAccount")),
                             plugins->namespace_name, value_str(name));
    spec = defaults_fill(arena, spec, "imagePullSecrets", value_field(account, "imagePullSecrets"));
    Value automount = value_field(spec, "automountServiceAccountToken");
    if (!value_is_set(automount))
        automount = value_field(account, "automountServiceAccountToken");
    return value_is_set(automount) && !value_is_true(automount) ? spec : mount_token(arena, spec);
}

// ---- Priority ----

static Value find_priority_class(const PluginContext *plugins, Str name) {
    Gvk kind = gvk_make(STR("scheduling.k8s.io/v1"), STR("PriorityClass"));
    if (str_is_one_of(name, "system-cluster-critical system-node-critical")) {
        int64_t priority = str_is(name, "system-node-critical") ? 2000001000 : 2000000000;
        return MAP_OF(plugins->arena, FIELD("value", value_int(priority)));
    }
    if (name.len > 0)
        return find_one(plugins, kind, STR(""), name);
    Value classes = find_all(plugins, kind, STR(""));
    for (size_t i = 0; i < value_item_count(classes); i++)
        if (value_is_true(value_field(classes.items[i], "globalDefault")))
            return classes.items[i];
    return NO_VALUE;
}

static Value priority(const PluginContext *plugins, Value spec) {
    Arena *arena = plugins->arena;
    Value class = find_priority_class(plugins, value_text(spec, "priorityClassName"));
    spec = defaults_fill(arena, spec, "priorityClassName", value_path(class, "metadata.name"));
    spec = defaults_fill(arena, spec, "priority",
                         value_exists(class) ? value_field(class, "value") : value_int(0));
    spec = defaults_fill(arena, spec, "preemptionPolicy", value_field(class, "preemptionPolicy"));
    return defaults_fill(arena, spec, "preemptionPolicy", value_cstr("PreemptLowerPriority"));
}

// ---- DefaultTolerationSeconds ----

static Value tolerate(Arena *arena, Value spec, const char *taint) {
    Value tolerations = value_field(spec, "tolerations");
    for (size_t i = 0; i < value_item_count(tolerations); i++) {
        Str key = value_text(tolerations.items[i], "key");
        Str effect = value_text(tolerations.items[i], "effect");
        if ((key.len == 0 || str_is(key, taint)) &&
            (effect.len == 0 || str_is(effect, "NoExecute")))
            return spec;
    }
    return fill_append(arena, spec, "tolerations",
                       MAP_OF(arena, TEXT("key", taint), TEXT("operator", "Exists"),
                              TEXT("effect", "NoExecute"),
                              FIELD("tolerationSeconds", value_int(300))));
}

static Value tolerate_outages(Arena *arena, Value spec) {
    return tolerate(arena, tolerate(arena, spec, NOT_READY), "node.kubernetes.io/unreachable");
}

// ---- By kind ----

static Value pod(const PluginContext *plugins, Value object) {
    Arena *arena = plugins->arena;
    Value spec = limit_ranger(plugins, value_field(object, "spec"));
    spec = priority(plugins, service_account(plugins, spec));
    return defaults_put(arena, object, "spec", tolerate_outages(arena, spec));
}

static Value with_default_class(const PluginContext *plugins, Value object, const char *path,
                                Gvk kind, const char *mark) {
    Value classes = find_all(plugins, kind, STR(""));
    for (size_t i = 0; i < value_item_count(classes); i++) {
        Value metadata = value_field(classes.items[i], "metadata");
        if (str_is(value_str(value_field(value_field(metadata, "annotations"), mark)), "true"))
            return defaults_fill(plugins->arena, object, path, value_field(metadata, "name"));
    }
    return object;
}

static Value claim(const PluginContext *plugins, Value object) {
    if (!value_exists(object_annotation(object, "volume.beta.kubernetes.io/storage-class")))
        object = with_default_class(plugins, object, "spec.storageClassName",
                                    gvk_make(STR("storage.k8s.io/v1"), STR("StorageClass")),
                                    "storageclass.kubernetes.io/is-default-class");
    return fill_include(plugins->arena, object, "metadata.finalizers",
                        "kubernetes.io/pvc-protection");
}

static Value volume(const PluginContext *plugins, Value object) {
    return fill_include(plugins->arena, object, "metadata.finalizers",
                        "kubernetes.io/pv-protection");
}

static Value ingress(const PluginContext *plugins, Value object) {
    if (value_exists(object_annotation(object, "kubernetes.io/ingress.class")))
        return object;
    return with_default_class(plugins, object, "spec.ingressClassName",
                              gvk_make(STR("networking.k8s.io/v1"), STR("IngressClass")),
                              "ingressclass.kubernetes.io/is-default-class");
}

static Value node(const PluginContext *plugins, Value object) {
    Arena *arena = plugins->arena;
    if (fill_has_item(value_path(object, "spec.taints"), "key", STR(NOT_READY)))
        return object;
    return fill_append(arena, object, "spec.taints",
                       MAP_OF(arena, TEXT("key", NOT_READY), TEXT("effect", "NoSchedule")));
}

static const struct {
    const char *type;
    Value (*mutate)(const PluginContext *plugins, Value object);
} by_type[] = {
    {"core.v1.Pod", pod},
    {"core.v1.PersistentVolumeClaim", claim},
    {"core.v1.PersistentVolume", volume},
    {"core.v1.Node", node},
    {"networking.v1.Ingress", ingress},
};

Value plugins_mutate(Arena *arena, const ClusterView *view, Value object) {
    PluginContext plugins = {arena, view, object_namespace(object)};
    Str type = kinds_builtin_type(gvk_of(object));
    for (size_t i = 0; i < COUNT_OF(by_type); i++)
        if (str_is(type, by_type[i].type))
            return by_type[i].mutate(&plugins, object);
    return object;
}

static bool is_pod(Value object) {
    return str_is(kinds_builtin_type(gvk_of(object)), "core.v1.Pod");
}

Value plugins_mutate_update(Arena *arena, Value object) {
    return is_pod(object) ? defaults_at(arena, object, "spec", tolerate_outages) : object;
}

Value plugins_drop_token(Arena *arena, Value manifest) {
    return is_pod(manifest) ? defaults_at(arena, manifest, "spec", unmount_token) : manifest;
}
