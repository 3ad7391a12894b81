// Compares mutated and generated objects with the expected ones, by Kyverno's rules.
#include "policy_test/kyverno/internal.h"

#include "data/build.h"
#include "k8s/object.h"

// ---- Finding the expected object ----

static Value key_of(Arena *arena, Value object, Str namespace_name) {
    return value_string(str_format(arena, "%.*s %.*s %.*s/%.*s",
                                   STR_ARG(value_text(object, "apiVersion")),
                                   STR_ARG(value_text(object, "kind")), STR_ARG(namespace_name),
                                   STR_ARG(object_name(object))));
}

// Each is also listed with no namespace, for an object that turns out to be cluster-scoped.
Value kyverno_index_expected(Arena *arena, const NodeVec *objects) {
    MapBuilder index = {.arena = arena};
    for (size_t i = objects->len; i-- > 0;) {
        Value object = objects->items[i].value;
        map_put(&index, key_of(arena, object, object_namespace(object)), object);
        map_put(&index, key_of(arena, object, STR("")), object);
    }
    return map_finish(&index);
}

// ---- Comparing ----

// Drops nulls, and the maps and lists that are or become empty.
static Value tidy(Arena *arena, Value value) {
    ListBuilder items = {.arena = arena};
    MapBuilder members = {.arena = arena};
    for (size_t i = 0; i < value_item_count(value); i++) {
        Value item = tidy(arena, value.items[i]);
        if (value_exists(item))
            list_add(&items, item);
    }
    for (size_t i = 0; i < value_member_count(value); i++)
        map_put(&members, value.members[i].key, tidy(arena, value.members[i].value));
    if (value_is_collection(value))
        return items.len ? list_finish(&items) : members.len ? map_finish(&members) : NO_VALUE;
    return value_is_set(value) ? value : NO_VALUE;
}

static Value without_kyverno_labels(Arena *arena, Value labels) {
    MapBuilder kept = {.arena = arena};
    for (size_t i = 0; i < value_member_count(labels); i++) {
        Str key = value_str(labels.members[i].key);
        if (!str_is(key, "app.kubernetes.io/managed-by") &&
            !str_has_prefix(key, STR("generate.kyverno.io/")))
            map_put(&kept, labels.members[i].key, labels.members[i].value);
    }
    return map_finish(&kept);
}

// The namespace has played its part in finding the object. The CLI leaves in a clone what a cluster
// takes out of it, and usher shows what a cluster would get.
static Value comparable(Arena *arena, Value object, bool is_generated) {
    static const char *const not_cloned[] = {"uid", "resourceVersion", "creationTimestamp",
                                             "managedFields", "ownerReferences"};
    MapBuilder metadata = map_builder_from(arena, value_field(object, "metadata"));
    map_set(&metadata, "labels", without_kyverno_labels(arena, object_labels(object)));
    map_set(&metadata, "namespace", NO_VALUE);
    for (size_t i = 0; is_generated && i < COUNT_OF(not_cloned); i++)
        map_set(&metadata, not_cloned[i], NO_VALUE);
    return tidy(arena, value_with(arena, object, STR("metadata"), map_finish(&metadata)));
}

// An object that cannot be decoded stays as it is, and then differs.
static Value with_defaults(Arena *arena, const FileCluster *cluster, Value object) {
    FileView files = {cluster};
    const Schema *schema;
    Value decoded;
    if (file_view(&files).schema(&files, arena, gvk_of(object), &schema).state == FACT_KNOWN &&
        schema_decode(arena, schema, NO_VALUE, object, false, &decoded, &(Diag){0}))
        return decoded;
    return object;
}

static void compare(Node key, Value expected, Value actual, bool is_generated, TestCase *test) {
    Arena *arena = test->failures.arena;
    Str title = object_title(arena, actual);
    expected = comparable(arena, expected, is_generated);
    actual = comparable(arena, actual, is_generated);
    if (!value_equal(expected, actual))
        test_failure_add(&test->failures, key, test_difference(arena, expected, actual),
                         "the %s %.*s differs" TEST_LEGEND, is_generated ? "generated" : "mutated",
                         STR_ARG(title));
}

static void report_missing(const KyvernoQuestion *question, Node key, Str problem, TestCase *test) {
    if (value_is_true(value_field(question->result.value, "failOnMissingResources")))
        test_failure_add(&test->failures, key, STR(""), "%.*s", STR_ARG(problem));
    else
        test->unchecked = problem;
}

void kyverno_compare_patched(const KyvernoQuestion *question, const KyvernoOutcome *outcome,
                             Value index, TestCase *test) {
    Arena *arena = test->failures.arena;
    Node key = node_field(question->result, "patchedResources");
    Value actual = outcome->patched;
    Value expected = value_find(index, key_of(arena, actual, object_namespace(actual)));
    if (!value_exists(index))
        return;
    if (!value_exists(expected)) {
        report_missing(question, key,
                       str_format(arena, "%.*s does not have the %.*s",
                                  STR_ARG(value_str(key.value)),
                                  STR_ARG(object_title(arena, actual))),
                       test);
        return;
    }
    if (outcome->has_defaults) {
        expected = with_defaults(arena, question->policies->cluster, expected);
        actual = with_defaults(arena, question->policies->cluster, actual);
    }
    compare(key, expected, actual, false, test);
}

void kyverno_compare_generated(const KyvernoQuestion *question, const KyvernoOutcome *outcome,
                               Value index, TestCase *test) {
    Arena *arena = test->failures.arena;
    Node key = node_field(question->result, "generatedResource");
    if (!value_is_set(key.value))
        key = node_field(question->result, "generatedResources");
    if (!value_exists(index))
        return;
    StrVec unexpected = {0};
    size_t count = value_item_count(outcome->generated);
    for (size_t i = 0; i < count; i++) {
        Value actual = outcome->generated.items[i];
        Value expected = value_find(index, key_of(arena, actual, object_namespace(actual)));
        if (value_exists(expected))
            compare(key, expected, actual, true, test);
        else
            (void)VEC_PUSH(arena, &unexpected, object_title(arena, actual));
    }
    Str names = str_join(arena, &unexpected, ", ");
    if (count == 0)
        report_missing(question, key, STR("the policy generates nothing"), test);
    else if (unexpected.len == count)
        test_failure_add(&test->failures, key, STR(""),
                         "the policy generates none of the expected objects, but %.*s",
                         STR_ARG(names));
    else if (unexpected.len > 0)
        report_missing(question, key,
                       str_concat(arena, STR("no expected object is given for "), names), test);
}
