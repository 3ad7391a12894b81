#include "policy_test/kyverno/form.h"

#include "data/build.h"
#include "policy/dialect/common_schemas.h"

// clang-format off
static const DocSchema maps = {VALUE_LIST, .item = &doc_any_map};

// Kyverno looks at neither the apiVersion nor the kind of a file that a test names.
#define HEADER {"apiVersion", &doc_string}, {"kind", &doc_string}, {"metadata", &doc_any_map}

static const DocSchema api_resource = {VALUE_MAP, DOC_FIELDS(
    {"name", &doc_string, DOC_REQUIRED}, {"group", &doc_string}, {"version", &doc_string},
    {"kind", &doc_string}, {"namespaced", &doc_boolean}, {"singularName"}, {"verbs"},
    {"shortNames"}, {"categories"}, {"storageVersionHash"})};

static const DocSchema subresource = {VALUE_MAP, DOC_FIELDS(
    {"subresource", &api_resource, DOC_REQUIRED}, {"parentResource", &api_resource, DOC_REQUIRED})};

static const DocSchema namespace_labels = {VALUE_MAP, DOC_FIELDS(
    {"name", &doc_string, DOC_REQUIRED}, {"labels", &doc_any_map})};

static const DocSchema resource_values = {VALUE_MAP, DOC_FIELDS(
    {"name", &doc_string}, {"values", &doc_any_map})};

static const DocSchema policy_values = {VALUE_MAP, DOC_FIELDS(
    {"name", &doc_string}, {"resources", DOC_LIST(&resource_values)}, {"rules", &maps})};

static const DocSchema values = {VALUE_MAP, DOC_FIELDS(HEADER,
    {"globalValues", &doc_any_map}, {"policies", DOC_LIST(&policy_values)}, {"namespaces", &maps},
    {"namespaceSelector", DOC_LIST(&namespace_labels)}, {"subresources", DOC_LIST(&subresource)})};

static const DocSchema user = {VALUE_MAP, DOC_FIELDS(
    {"username", &doc_string}, {"uid", &doc_string}, {"groups", &doc_string_list},
    {"extra", &(const DocSchema){VALUE_MAP, .item = &doc_string_list}})};

static const DocSchema user_info = {VALUE_MAP, DOC_FIELDS(HEADER,
    {"userInfo", &user}, {"roles", &doc_string_list}, {"clusterRoles", &doc_string_list},
    {"dryRun", &doc_boolean})};

static const DocSchema context = {VALUE_MAP, DOC_FIELDS(HEADER,
    {"spec", &(const DocSchema){VALUE_MAP, DOC_FIELDS({"resources", &maps}, {"images", &maps})}})};

static const DocSchema cluster_resource = {VALUE_MAP, DOC_FIELDS(HEADER,
    {"spec", &(const DocSchema){VALUE_MAP, DOC_FIELDS({"resources", &maps}, {"crds", &doc_string_list})}})};

static const DocSchema resource_spec = {VALUE_MAP, DOC_FIELDS(
    {"group", &doc_string}, {"version", &doc_string}, {"kind", &doc_string},
    {"namespace", &doc_string}, {"subresource", &doc_string}, {"name", &doc_string})};

static const DocSchema result = {VALUE_MAP, DOC_FIELDS(
    {"policy", &doc_string, DOC_REQUIRED}, {"rule", &doc_string}, {"kind", &doc_string},
    {"result", DOC_ENUM("pass", "fail", "skip", "error", "warn"), DOC_REQUIRED},
    {"resources", &doc_string_list}, {"resourceSpecs", DOC_LIST(&resource_spec)},
    {"operation", DOC_ENUM("CREATE", "UPDATE", "DELETE", "CONNECT", "")},
    {"patchedResources", &doc_string}, {"generatedResource", &doc_string},
    {"generatedResources", &doc_string_list}, {"cloneSourceResource", &doc_string},
    {"failOnMissingResources", &doc_boolean},
    {"isValidatingAdmissionPolicy", &doc_boolean}, {"isMutatingAdmissionPolicy", &doc_boolean},
    {"isValidatingPolicy", &doc_boolean}, {"isMutatingPolicy", &doc_boolean},
    {"isGeneratingPolicy", &doc_boolean}, {"isDeletingPolicy", &doc_boolean},
    {"isImageValidatingPolicy", &doc_boolean})};

static const DocSchema test = {VALUE_MAP, DOC_FIELDS(HEADER,
    {"policies", &doc_string_list, DOC_REQUIRED}, {"resources", &doc_string_list}, {"exceptions", &doc_string_list},
    {"paramResources", &doc_string_list}, {"targetResources", &doc_string_list}, {"clusterResources", &doc_string_list},
    {"variables", &doc_string}, {"values", &values}, {"userinfo", &doc_string},
    {"context", &doc_string}, {"jsonPayload", &doc_string}, {"jsonPayloads", &doc_string_list},
    {"httpPayloads", &doc_string_list}, {"envoyPayloads", &doc_string_list}, {"apiCallResponses", &maps},
    {"globalContextEntries", &maps}, {"results", DOC_LIST(&result)}, {"checks", &maps})};
// clang-format on

static const DocSchema *const forms[] = {
    [KYVERNO_FORM_TEST] = &test,
    [KYVERNO_FORM_VALUES] = &values,
    [KYVERNO_FORM_USER_INFO] = &user_info,
    [KYVERNO_FORM_CONTEXT] = &context,
    [KYVERNO_FORM_CLUSTER_RESOURCE] = &cluster_resource,
};

// ---- The case of keys ----

static const DocField *find_field(const DocSchema *schema, Str key) {
    for (const DocField *field = schema->fields; field && field->name; field++)
        if (str_eq_nocase(key, str_from(field->name)))
            return field;
    return NULL;
}

// A copy of `place` whose children may be changed. They stay at the same indexes.
static SpanTree *copy_place(Arena *arena, const SpanTree *place, SpanTree **children) {
    SpanTree *copy = ARENA_RAW(arena, SpanTree, 1 + place->child_count);
    if (!copy)
        return NULL;
    *copy = *place;
    copy->children = *children = copy + 1;
    copy->positions = NULL;
    for (size_t i = 0; i < place->child_count; i++)
        (*children)[i] = place->children[i];
    return copy;
}

// The depth is that of the schema. Two keys that differ only in case end up as one that is written
// twice, which the check warns of.
static Node respell(Arena *arena, const DocSchema *schema, Node node) {
    bool is_list = node.value.kind == VALUE_LIST;
    if (!schema || !node.place || node.value.kind != schema->kind || !(is_list || schema->fields))
        return node;
    SpanTree *children, *place = copy_place(arena, node.place, &children);
    ListBuilder items = {.arena = arena};
    MapBuilder members = {.arena = arena};
    for (size_t i = 0; place && i < node.value.len; i++) {
        Str key = is_list ? STR("") : value_str(node.value.members[i].key);
        const DocField *field = find_field(schema, key);
        Node written = is_list ? node_at(node, i) : node_get(node, key);
        Node child = respell(arena, is_list ? schema->item : field ? field->schema : NULL, written);
        key = field ? str_from(field->name) : key;
        if (written.place) {
            SpanTree *slot = &children[written.place - node.place->children];
            *slot = *child.place;
            slot->key = key;
        }
        if (is_list)
            list_add(&items, child.value);
        else
            map_put(&members, value_string(key), child.value);
    }
    if (!place || (!is_list && !span_tree_index_keys(arena, place)))
        return node;
    return node_make(is_list ? list_finish(&items) : map_finish(&members), place);
}

// ---- Checking ----

// Kyverno once took these, and now refuses them as usher does.
static bool check_retired_keys(Node document, Diag *diag) {
    static const char *const keys[][2] = {
        {"status", "result"},
        {"resource", "resources"},
        {"patchedResource", "patchedResources"},
        {"namespace", "resources: [NAMESPACE/NAME]"},
    };
    Node found = node_field(document, "name"), results = node_field(document, "results");
    const char *instead = "metadata.name";
    for (size_t i = 0; i < value_item_count(results.value); i++) {
        for (size_t j = 0; j < COUNT_OF(keys) && !value_exists(found.value); j++) {
            found = node_field(node_at(results, i), keys[j][0]);
            instead = keys[j][1];
        }
    }
    if (!value_exists(found.value))
        return true;
    diag_set_fix(diag, "write `%s`, or run `kyverno fix test`", instead);
    return diag_fail(diag, found.key_span, "Kyverno's tests no longer have this field");
}

bool kyverno_form_read(Arena *arena, KyvernoForm form, Node *document, DiagVec *warnings,
                       Diag *diag) {
    *document = respell(arena, forms[form], *document);
    if (arena->exhausted)
        return diag_no_memory(diag);
    return (form != KYVERNO_FORM_TEST || check_retired_keys(*document, diag)) &&
           doc_schema_check(arena, forms[form], *document, 0, warnings, diag);
}
