#include "policy_test/request.h"

#include "data/build.h"
#include "host/files.h"
#include "k8s/object.h"
#include "policy/review.h"
#include "policy_test/field_path.h"
#include "source/objects.h"

// ---- Objects ----

static bool check_object(Node object, Diag *diag) {
    return document_classify(object, diag) == DOCUMENT_OBJECT;
}

static bool apply_change(Arena *arena, Str text, Node change, Node *object, Diag *diag) {
    FieldPath path;
    Value old, value = value_is_set(change.value) ? change.value : NO_VALUE;
    if (!field_path_parse(arena, text, &path, diag) ||
        !field_path_get(&path, object->value, &old, diag))
        return false;
    if (!value_exists(value) && !value_exists(old))
        return diag_fail(diag, NO_SPAN, "the object has no %.*s to remove", STR_ARG(text));
    if (!field_path_set(arena, &path, value, &object->value, diag))
        return false;
    object->place = field_path_place(arena, &path, object->place, change);
    return object->place || diag_no_memory(diag);
}

static bool apply_changes(Arena *arena, Node changes, Node *object, Diag *diag) {
    for (size_t i = 0; i < value_member_count(changes.value); i++) {
        Str text = value_str(changes.value.members[i].key);
        Node change = node_get(changes, text);
        if (!apply_change(arena, text, change, object, diag)) {
            diag->span = change.key_span;
            return false;
        }
    }
    return check_object(*object, diag);
}

static bool read_object_file(Arena *arena, const TestSuite *suite, Node name, Node *out,
                             Diag *diag) {
    Str path = suite_path(arena, suite, name);
    NodeVec documents = {0};
    if (!file_read_documents(arena, path, &documents, diag))
        return suite_locate_error(name, diag);
    if (documents.len != 1)
        return diag_fail(diag, name.span, "%.*s holds %zu objects, and a test takes one",
                         STR_ARG(path), documents.len);
    *out = documents.items[0];
    return check_object(*out, diag);
}

static bool is_derived(Value written) {
    return !value_exists(value_field(written, "kind")) &&
           (value_exists(value_field(written, "from")) ||
            value_exists(value_field(written, "set")));
}

bool test_request_read_object(Arena *arena, const TestSuite *suite, Node written, Node *out,
                              Diag *diag) {
    if (written.value.kind == VALUE_STRING)
        return read_object_file(arena, suite, written, out, diag);
    if (is_derived(written.value))
        return suite_check_derived(arena, written, diag) &&
               test_request_read_object(arena, suite, node_field(written, "from"), out, diag) &&
               apply_changes(arena, node_field(written, "set"), out, diag);
    *out = written;
    if (written.value.kind == VALUE_MAP)
        return check_object(written, diag);
    return diag_fail(diag, written.span, "expected an object or the name of a file, not %s",
                     value_kind_name(written.value));
}

// ---- The request ----

static Value user_of(Arena *arena, Value given) {
    Value groups = value_field(given, "groups");
    StrVec names = {0};
    for (size_t i = 0; i < value_item_count(groups); i++)
        (void)VEC_PUSH(arena, &names, value_str(groups.items[i])); // the arena records a failure
    Value user = preview_user(arena, value_text(given, "username"), &names);
    return value_with(arena, given, STR("groups"), value_field(user, "groups"));
}

static AdmissionOperation operation_of(const TestSuite *suite, Node test) {
    Str name = value_str(suite_field(suite, test, "operation").value);
    for (AdmissionOperation operation = OPERATION_CREATE; operation <= OPERATION_DELETE;
         operation++)
        if (str_eq(name, operation_name(operation)))
            return operation;
    bool has_old_object = value_is_set(value_field(test.value, "update")) ||
                          value_is_set(suite_field(suite, test, "oldObject").value);
    return has_old_object ? OPERATION_UPDATE : OPERATION_CREATE;
}

// Fails if the test has one of `keys`, which `request` has no use for.
static bool refuse_keys(Node test, const char *const *keys, const char *request, Diag *diag) {
    for (; *keys; keys++) {
        Node key = node_field(test, *keys);
        if (value_is_set(key.value))
            return diag_fail(diag, key.key_span, "'%s' cannot go with %s", *keys, request);
    }
    return true;
}

static bool read_update(Arena *arena, const TestSuite *suite, Node test, TestRequest *request,
                        Diag *diag) {
    Node written = suite_field(suite, test, "oldObject"), old = request->object;
    if (value_is_set(written.value) && !test_request_read_object(arena, suite, written, &old, diag))
        return false;
    request->shape.old_object = old.value;
    request->shape.is_edit = true;
    return apply_changes(arena, node_field(test, "update"), &request->object, diag);
}

// The object's own namespace would win, and the test would not be about the namespace that it
// names.
static bool check_namespace(Node test, Value object, Diag *diag) {
    Node named = node_field(test, "namespace");
    Str own = object_namespace(object);
    if (!value_is_set(named.value) || own.len == 0 || str_eq(own, value_str(named.value)))
        return true;
    diag_set_fix(diag, "move it with `set: {metadata.namespace: %.*s}`",
                 STR_ARG(value_str(named.value)));
    return diag_fail(diag, named.span, "the object is in the namespace '%.*s'", STR_ARG(own));
}

static bool read_options(Arena *arena, const TestSuite *suite, Node test, TestRequest *request,
                         Diag *diag) {
    static const char *const keys_of_update[] = {"update", "oldObject", NULL};
    DryRunOptions *options = &request->shape;
    Value user = suite_field(suite, test, "user").value;
    Value namespace_name = suite_field(suite, test, "namespace").value;
    if (value_is_set(user))
        options->user_info = user_of(arena, user);
    if (value_is_set(namespace_name))
        options->namespace_name = value_str(namespace_name);
    options->subresource = value_str(suite_field(suite, test, "subresource").value);
    options->operation = operation_of(suite, test);
    if (options->operation == OPERATION_UPDATE)
        return read_update(arena, suite, test, request, diag);
    return refuse_keys(test, keys_of_update,
                       options->operation == OPERATION_DELETE
                           ? "DELETE, which deletes 'object'"
                           : operation_name(options->operation).ptr,
                       diag);
}

bool test_request_read(Arena *arena, const TestSuite *suite, Node test, const DryRunOptions *base,
                       TestRequest *out, Diag *diag) {
    static const char *const keys_of_request[] = {"oldObject", "update", "operation", "subresource",
                                                  "namespace", "user",   NULL};
    *out = (TestRequest){.shape = *base};
    Node written = suite_field(suite, test, "object"), now = suite_field(suite, test, "now");
    if (!value_is_set(written.value)) {
        diag_set_fix(diag, "give it an 'object', here or in 'defaults'");
        return diag_fail(diag, node_field(test, "name").span, "this test has no object");
    }
    if (!test_request_read_object(arena, suite, written, &out->object, diag) ||
        !apply_changes(arena, node_field(test, "set"), &out->object, diag))
        return false;
    if (value_is_set(now.value))
        out->shape.time = request_parse_time(value_str(now.value));
    if (review_is_document(out->object.value))
        return refuse_keys(test, keys_of_request, "an AdmissionReview, which is taken as given",
                           diag);
    return check_namespace(test, out->object.value, diag) &&
           read_options(arena, suite, test, out, diag);
}

// ---- The cluster ----

Value test_object_identity(Arena *arena, Value object) {
    Gvk gvk = gvk_of(object);
    Str namespace_name = object_namespace(object);
    return value_string(str_format(arena, "%.*s/%.*s/%.*s/%.*s", STR_ARG(gvk.group),
                                   STR_ARG(gvk.kind),
                                   STR_ARG(namespace_name.len ? namespace_name : STR("default")),
                                   STR_ARG(object_name(object))));
}

static bool read_cluster_item(Arena *arena, const TestSuite *suite, Node item, NodeVec *out,
                              DiagVec *warnings, Diag *diag) {
    if (item.value.kind == VALUE_STRING)
        return objects_read(arena, suite_path(arena, suite, item), out, warnings, diag) ||
               suite_locate_error(item, diag);
    Node object;
    return test_request_read_object(arena, suite, item, &object, diag) &&
           (VEC_PUSH(arena, out, object) || diag_no_memory(diag));
}

bool test_request_add_cluster(Arena *arena, const TestSuite *suite, Node cluster, NodeVec *objects,
                              DiagVec *warnings, Diag *diag) {
    NodeVec all = {0};
    for (size_t i = 0; i < suite_count(cluster); i++)
        if (!read_cluster_item(arena, suite, suite_item(cluster, i), &all, warnings, diag))
            return false;
    MapBuilder added = {.arena = arena};
    for (size_t i = 0; i < all.len; i++)
        map_put(&added, test_object_identity(arena, all.items[i].value), value_null());
    for (size_t i = 0; i < objects->len; i++)
        if (!value_exists(map_find(&added, test_object_identity(arena, objects->items[i].value))) &&
            !VEC_PUSH(arena, &all, objects->items[i]))
            return diag_no_memory(diag);
    *objects = all;
    return !arena->exhausted || diag_no_memory(diag);
}
