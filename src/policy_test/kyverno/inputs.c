// Reads the files that a test names: its objects, its user, and what stands in for a cluster.
#include "policy_test/kyverno/internal.h"

#include "data/build.h"
#include "host/files.h"
#include "k8s/object.h"
#include "policy_test/request.h"
#include "source/objects.h"

// ---- Files ----

bool kyverno_suite_check(const KyvernoSuite *suite, KyvernoForm form, Node *document, Diag *diag) {
    DiagVec warnings = {0};
    if (!kyverno_form_read(&suite->run->file, form, document, &warnings, diag))
        return false;
    test_run_warn(suite->run, &warnings);
    return true;
}

static bool read_path(const KyvernoSuite *suite, Node written, NodeVec *out, Diag *diag) {
    Arena *arena = &suite->run->file;
    if (str_contains(value_str(written.value), STR("://"))) {
        diag_set_fix(diag, "download it, and name the file");
        return diag_fail(diag, written.span, "usher reads no URLs");
    }
    DiagVec warnings = {0};
    if (!objects_read(arena, suite_path(arena, &suite->file, written), out, &warnings, diag))
        return suite_locate_error(written, diag);
    test_run_warn(suite->run, &warnings);
    return true;
}

static bool read_paths(const KyvernoSuite *suite, Node paths, NodeVec *out, Diag *diag) {
    for (size_t i = 0; i < suite_count(paths); i++)
        if (!read_path(suite, suite_item(paths, i), out, diag))
            return false;
    return true;
}

// For the files of Kyverno's own kinds. Appends nothing if `written` is absent or empty.
static bool read_settings(const KyvernoSuite *suite, Node written, NodeVec *out, Diag *diag) {
    Arena *arena = &suite->run->file;
    return value_str(written.value).len == 0 ||
           file_read_documents(arena, suite_path(arena, &suite->file, written), out, diag) ||
           suite_locate_error(written, diag);
}

// Leaves *out alone if the test names no file, or an empty one.
static bool read_form(const KyvernoSuite *suite, const char *key, KyvernoForm form, Node *out,
                      Diag *diag) {
    NodeVec documents = {0};
    if (!read_settings(suite, node_field(suite->file.document, key), &documents, diag))
        return false;
    if (documents.len > 1)
        return diag_fail(diag, node_field(documents.items[1], "kind").span,
                         "the file that a test names in `%s` must hold one document", key);
    if (documents.len == 0)
        return true;
    *out = documents.items[0];
    return kyverno_suite_check(suite, form, out, diag);
}

// ---- Objects ----

// The parser limits the depth.
static Value with_empty_maps(Arena *arena, Value value) {
    ListBuilder items = {.arena = arena};
    MapBuilder members = {.arena = arena};
    for (size_t i = 0; i < value_item_count(value); i++)
        list_add(&items, with_empty_maps(arena, value.items[i]));
    for (size_t i = 0; i < value_member_count(value); i++) {
        Member member = value.members[i];
        bool is_emptied = member.value.kind == VALUE_NULL &&
                          str_is_one_of(value_str(member.key), "labels annotations matchLabels "
                                                               "nodeSelector data stringData");
        map_put(&members, member.key,
                is_emptied ? value_empty_map() : with_empty_maps(arena, member.value));
    }
    return value.kind == VALUE_LIST  ? list_finish(&items)
           : value.kind == VALUE_MAP ? map_finish(&members)
                                     : value;
}

// Of two objects with one group, kind, namespace and name, Kyverno uses the first.
static void drop_repeats(const KyvernoSuite *suite, NodeVec *objects) {
    Arena *arena = &suite->run->file;
    MapBuilder seen = {.arena = arena};
    size_t kept = 0;
    for (size_t i = 0; i < objects->len; i++) {
        Node object = objects->items[i];
        Value identity = test_object_identity(arena, object.value);
        if (!value_exists(map_find(&seen, identity))) {
            map_put(&seen, identity, value_null());
            objects->items[kept++] = object;
        } else {
            Diag warning = {.fix = "give it a name of its own"};
            diag_set(&warning, node_path(object, "metadata.name").span,
                     "this %.*s is not tested, because an earlier one has the same name",
                     STR_ARG(value_text(object.value, "kind")));
            test_run_warn(suite->run, &(DiagVec){&warning, 1});
        }
    }
    objects->len = kept;
}

bool kyverno_suite_read_objects(const KyvernoSuite *suite, Node paths, NodeVec *out, Diag *diag) {
    Arena *arena = &suite->run->file;
    size_t first = out->len;
    if (!read_paths(suite, paths, out, diag))
        return false;
    for (size_t i = first; i < out->len; i++) {
        Value *object = &out->items[i].value;
        *object = with_empty_maps(arena, *object);
        if (object_namespace(*object).len == 0)
            *object = value_with_path(arena, *object, "metadata.namespace", value_cstr("default"));
    }
    return !arena->exhausted || diag_no_memory(diag);
}

static bool add_objects(KyvernoSuite *suite, const char *key, bool is_target, Diag *diag) {
    NodeVec objects = {0};
    if (!kyverno_suite_read_objects(suite, node_field(suite->file.document, key), &objects, diag))
        return false;
    drop_repeats(suite, &objects);
    for (size_t i = 0; i < objects.len; i++)
        if (!VEC_PUSH(&suite->run->file, &suite->objects,
                      (KyvernoObject){objects.items[i], is_target}))
            return diag_no_memory(diag);
    return true;
}

static void index_objects(KyvernoSuite *suite) {
    Arena *arena = &suite->run->file;
    MapBuilder last = {.arena = arena};
    for (size_t i = suite->objects.len; i-- > 0;) {
        KyvernoObject *object = &suite->objects.items[i];
        Value name = value_string(object_name(object->node.value));
        Value next = map_find(&last, name);
        object->next_of_same_name = value_exists(next) ? &suite->objects.items[next.integer] : NULL;
        map_put(&last, name, value_int((int64_t)i));
    }
    suite->by_name = map_finish(&last);
}

// ---- The cluster ----

static Value with_type(Arena *arena, Value object, const char *api_version, const char *kind) {
    object = value_with(arena, object, STR("apiVersion"), value_cstr(api_version));
    return value_with(arena, object, STR("kind"), value_cstr(kind));
}

// An error in the object will point at `origin`.
static void add_made(Arena *arena, NodeVec *cluster, Node origin, const char *api_version,
                     const char *kind, Value object) {
    origin.value = with_type(arena, object, api_version, kind);
    (void)VEC_PUSH(arena, cluster, origin);
}

// Kyverno reads Values into typed fields, so a label written as `true` or `1` is that text.
static Value with_text_labels(Arena *arena, Value object) {
    Value labels = object_labels(object);
    MapBuilder texts = {.arena = arena};
    for (size_t i = 0; i < value_member_count(labels); i++) {
        Value label = labels.members[i].value;
        if (label.kind == VALUE_BOOL)
            label = value_cstr(value_is_true(label) ? "true" : "false");
        else if (label.kind == VALUE_INT)
            label = value_string(str_format(arena, "%jd", (intmax_t)label.integer));
        map_put(&texts, labels.members[i].key, label);
    }
    return texts.len ? value_with_path(arena, object, "metadata.labels", map_finish(&texts))
                     : object;
}

static void add_namespaces(const KyvernoSuite *suite, NodeVec *cluster) {
    Arena *arena = &suite->run->file;
    Node whole = node_field(suite->values, "namespaces");
    Node labelled = node_field(suite->values, "namespaceSelector");
    for (size_t i = 0; i < value_item_count(whole.value); i++)
        add_made(arena, cluster, node_at(whole, i), "v1", "Namespace",
                 with_text_labels(arena, whole.value.items[i]));
    for (size_t i = 0; i < value_item_count(labelled.value); i++)
        add_made(
            arena, cluster, node_at(labelled, i), "v1", "Namespace",
            with_text_labels(arena, MAP_OF(arena, FIELD("metadata", labelled.value.items[i]))));
}

// A cluster knows a user's roles only from bindings, so each role of a UserInfo gets one. A Role is
// written NAMESPACE:NAME.
static void add_role_bindings(const KyvernoSuite *suite, Node roles, bool is_namespaced,
                              NodeVec *cluster) {
    Arena *arena = &suite->run->file;
    Value subject = MAP_OF(arena, FIELD("kind", value_cstr("User")),
                           FIELD("name", value_field(suite->user_info, "username")));
    for (size_t i = 0; i < value_item_count(roles.value); i++) {
        Str role = value_str(roles.value.items[i]), namespace_name = {0};
        if (is_namespaced && !str_cut(role, ':', &namespace_name, &role))
            continue;
        Value metadata =
            MAP_OF(arena, FIELD("name", value_string(str_format(arena, "userinfo-%zu", i))),
                   FIELD("namespace", value_string_or_absent(namespace_name)));
        Value reference =
            MAP_OF(arena, FIELD("kind", value_cstr(is_namespaced ? "Role" : "ClusterRole")),
                   FIELD("name", value_string(role)));
        add_made(arena, cluster, node_at(roles, i), "rbac.authorization.k8s.io/v1",
                 is_namespaced ? "RoleBinding" : "ClusterRoleBinding",
                 MAP_OF(arena, FIELD("metadata", metadata), FIELD("roleRef", reference),
                        FIELD("subjects", LIST_OF(arena, subject))));
    }
}

// Without a UserInfo, the request has no user at all.
static bool read_user(KyvernoSuite *suite, NodeVec *cluster, Diag *diag) {
    Node document = {0};
    if (!read_form(suite, "userinfo", KYVERNO_FORM_USER_INFO, &document, diag))
        return false;
    Node roles = node_field(document, "roles"),
         cluster_roles = node_field(document, "clusterRoles");
    Value user = value_field(document.value, "userInfo");
    if (value_text(user, "username").len == 0 &&
        value_item_count(roles.value) + value_item_count(cluster_roles.value) > 0)
        user = value_with(&suite->run->file, user, STR("username"), value_cstr("usher"));
    suite->user_info = value_is_set(user) ? user : value_empty_map();
    add_role_bindings(suite, roles, true, cluster);
    add_role_bindings(suite, cluster_roles, false, cluster);
    return true;
}

// The paths of a ClusterResource's CRDs are relative to its own file.
static bool add_cluster_resource(const KyvernoSuite *suite, Node path, Node document,
                                 NodeVec *cluster, Diag *diag) {
    Arena *arena = &suite->run->file;
    if (!str_is(gvk_of(document.value).group, KYVERNO_CLI_GROUP))
        return VEC_PUSH(arena, cluster, document) || diag_no_memory(diag);
    if (!kyverno_suite_check(suite, KYVERNO_FORM_CLUSTER_RESOURCE, &document, diag))
        return false;
    Node resources = node_path(document, "spec.resources");
    for (size_t i = 0; i < value_item_count(resources.value); i++)
        (void)VEC_PUSH(arena, cluster, node_at(resources, i));
    KyvernoSuite beside = {suite->run, suite_make(suite_path(arena, &suite->file, path), document)};
    return read_paths(&beside, node_path(document, "spec.crds"), cluster, diag);
}

static bool add_cluster_resources(const KyvernoSuite *suite, NodeVec *cluster, Diag *diag) {
    Node paths = node_field(suite->file.document, "clusterResources");
    for (size_t i = 0; i < value_item_count(paths.value); i++) {
        NodeVec documents = {0};
        if (!read_settings(suite, node_at(paths, i), &documents, diag))
            return false;
        for (size_t j = 0; j < documents.len; j++)
            if (!add_cluster_resource(suite, node_at(paths, i), documents.items[j], cluster, diag))
                return false;
    }
    return true;
}

static bool add_context(const KyvernoSuite *suite, NodeVec *cluster, Diag *diag) {
    size_t first = cluster->len;
    if (!read_settings(suite, node_field(suite->file.document, "context"), cluster, diag))
        return false;
    for (size_t i = first; i < cluster->len; i++) {
        Node *document = &cluster->items[i];
        if (!kyverno_suite_check(suite, KYVERNO_FORM_CONTEXT, document, diag))
            return false;
        // Kyverno takes the file for a Context, whatever it says of itself.
        document->value =
            with_type(&suite->run->file, document->value, KYVERNO_CLI_GROUP "/v1alpha1", "Context");
    }
    return true;
}

static bool build_cluster(KyvernoSuite *suite, NodeVec *cluster, Diag *diag) {
    Arena *arena = &suite->run->file;
    Node document = suite->file.document;
    add_namespaces(suite, cluster);
    if (!read_user(suite, cluster, diag) || !add_cluster_resources(suite, cluster, diag) ||
        !kyverno_suite_read_objects(suite, node_field(document, "paramResources"), cluster, diag))
        return false;
    for (size_t i = 0; i < suite->objects.len; i++)
        if (suite->objects.items[i].is_target)
            (void)VEC_PUSH(arena, cluster, suite->objects.items[i].node);
    size_t without_context = cluster->len;
    if (!add_context(suite, cluster, diag) ||
        !file_cluster_build_as(arena, cluster, FILE_CLUSTER_AS_WRITTEN, &suite->policies.cluster,
                               diag))
        return false;
    suite->for_targets.cluster = suite->policies.cluster;
    return cluster->len == without_context ||
           file_cluster_build_as(arena, cluster, FILE_CLUSTER_AS_CONTEXT, &suite->context_cluster,
                                 diag);
}

// ---- The suite ----

// Other objects in a file of policies, such as their params, are part of the cluster.
static bool read_policies(const KyvernoSuite *suite, NodeVec *policies, NodeVec *cluster,
                          Diag *diag) {
    NodeVec all = {0};
    if (!read_paths(suite, node_field(suite->file.document, "policies"), &all, diag) ||
        !read_paths(suite, node_field(suite->file.document, "exceptions"), &all, diag))
        return false;
    for (size_t i = 0; i < all.len; i++)
        if (!VEC_PUSH(&suite->run->file,
                      policy_is_document(all.items[i].value) ? policies : cluster, all.items[i]))
            return diag_no_memory(diag);
    return true;
}

bool kyverno_suite_read(KyvernoSuite *suite, Diag *diag) {
    NodeVec policies = {0}, cluster = {0};
    suite->values = node_field(suite->file.document, "values");
    if (!read_policies(suite, &policies, &cluster, diag) ||
        (!value_is_set(suite->values.value) &&
         !read_form(suite, "variables", KYVERNO_FORM_VALUES, &suite->values, diag)) ||
        !add_objects(suite, "resources", false, diag) ||
        !add_objects(suite, "targetResources", true, diag))
        return false;
    index_objects(suite);
    return build_cluster(suite, &cluster, diag) &&
           kyverno_suite_load_policies(suite, &policies, diag) &&
           (!suite->run->file.exhausted || diag_no_memory(diag));
}
