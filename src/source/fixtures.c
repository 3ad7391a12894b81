#include "source/fixtures.h"

#include "data/build.h"
#include "host/files.h"
#include "policy/dialect/dialect.h"
#include "policy/dialect/gatekeeper/gatekeeper.h"
#include "source/objects.h"

// Two paths may lead to one file. Absent if there is no such file.
static Value file_identity(Arena *arena, Str path) {
    struct stat info;
    if (!file_stat(path, &info))
        return NO_VALUE;
    return value_string(
        str_format(arena, "%ju:%ju", (uintmax_t)info.st_dev, (uintmax_t)info.st_ino));
}

static Str folder_of(Node document) {
    Str path = document.span.source->name;
    return file_folder_of(path);
}

// ---- Objects ----

static bool looks_like_file(Str text) {
    return str_has_suffix(text, STR(".yaml")) || str_has_suffix(text, STR(".yml")) ||
           str_has_suffix(text, STR(".json"));
}

// The formats name files under many keys, so every string counts. Params are the exception, since
// a test usually takes the very ones that the cluster gets.
static void add_named_files(Str folder, Value value, MapBuilder *files) {
    Arena *arena = files->arena;
    if (value.kind == VALUE_STRING && looks_like_file(value_str(value))) {
        Value identity = file_identity(arena, str_concat(arena, folder, value_str(value)));
        if (value_exists(identity))
            map_put(files, identity, value_string(folder));
    }
    for (size_t i = 0; value_is_collection(value) && i < value.len; i++)
        if (value.kind == VALUE_LIST || !str_is(value_str(value.members[i].key), "paramResources"))
            add_named_files(folder, value_child(value, i), files);
}

// A test may assert a policy's status with a document that has no spec. That is no policy.
static bool is_whole_policy(Value document) {
    return policy_is_document(document) && (value_exists(value_field(document, "spec")) ||
                                            !value_exists(value_field(document, "status")));
}

// The documents of one file are adjacent. Returns the index after the last of them.
static size_t end_of_file(const NodeVec *documents, size_t first, bool *has_policy) {
    size_t end = first;
    for (; end < documents->len &&
           documents->items[end].span.source == documents->items[first].span.source;
         end++)
        *has_policy |= is_whole_policy(documents->items[end].value);
    return end;
}

// Maps each file that a test names to the folder of the last such test.
static MapBuilder find_named_files(Arena *arena, const NodeVec *tests) {
    MapBuilder files = {.arena = arena};
    for (size_t i = 0; i < tests->len; i++) {
        // A PolicyTest holds its objects itself.
        if (!document_is_test(tests->items[i].value))
            add_named_files(folder_of(tests->items[i]), tests->items[i].value, &files);
    }
    return files;
}

bool fixtures_remove(Arena *arena, const NodeVec *tests, const StrVec *named, NodeVec *documents) {
    MapBuilder files = find_named_files(arena, tests);
    if (files.len == 0)
        return !arena->exhausted;
    size_t kept = 0;
    for (size_t at = 0; at < documents->len;) {
        bool has_policy = false;
        size_t end = end_of_file(documents, at, &has_policy);
        Str path = documents->items[at].span.source->name;
        Value identity = has_policy ? NO_VALUE : file_identity(arena, path);
        bool is_fixture = value_exists(identity) && value_exists(map_find(&files, identity)) &&
                          !str_vec_has(named, path);
        for (; at < end; at++)
            if (!is_fixture)
                documents->items[kept++] = documents->items[at];
    }
    documents->len = kept;
    return !arena->exhausted;
}

// ---- Exceptions ----

bool fixtures_warn_of_exceptions(Arena *arena, const NodeVec *tests, const StrVec *named,
                                 const NodeVec *documents, DiagVec *warnings) {
    MapBuilder files = find_named_files(arena, tests);
    for (size_t i = 0; files.len > 0 && i < documents->len; i++) {
        Node document = documents->items[i];
        Str path = document.span.source->name;
        const PolicyDocumentType *type = policy_document_type_of(document.value);
        if (!type || !type->is_exception || str_vec_has(named, path))
            continue;
        Value identity = file_identity(arena, path);
        Value folder = value_exists(identity) ? map_find(&files, identity) : NO_VALUE;
        if (!value_exists(folder) || !str_eq(value_str(folder), folder_of(document)))
            continue;
        Diag warning = {.fix = "if it is only for the test, move both into a hidden folder such as "
                               ".kyverno-test; if not, move it out of the test's folder"};
        diag_set(&warning, node_path(document, "metadata.name").span,
                 "the %.*s is in force, although it lies beside a test that uses it",
                 STR_ARG(policy_document_title(arena, document.value)));
        (void)VEC_PUSH(arena, warnings, warning);
    }
    return !arena->exhausted;
}

// ---- Constraints ----

// Maps each file that a Suite names as a constraint to whether it is meant to be invalid.
static Value find_tested_constraints(Arena *arena, const NodeVec *suites) {
    MapBuilder files = {.arena = arena};
    for (size_t i = 0; i < suites->len; i++) {
        Value suite = suites->items[i].value;
        bool is_suite = str_is(gvk_of(suite).group, GATEKEEPER_TEST_GROUP);
        Value tests = is_suite ? value_field(suite, "tests") : NO_VALUE;
        for (size_t j = 0; j < value_item_count(tests); j++) {
            Str path = value_text(tests.items[j], "constraint");
            Value identity =
                file_identity(arena, str_concat(arena, folder_of(suites->items[i]), path));
            if (value_exists(identity))
                map_put(&files, identity,
                        value_bool(value_is_true(value_field(tests.items[j], "invalid"))));
        }
    }
    return map_finish(&files);
}

static bool is_constraint(Node document) {
    return str_is(gvk_of(document.value).group, GATEKEEPER_CONSTRAINTS_GROUP);
}

// What `tested` says of a constraint's file, or absent if the constraint must be kept.
static Value find_use(Arena *arena, Value tested, const StrVec *named, Node document) {
    Str path = document.span.source->name;
    Value identity = is_constraint(document) && !str_vec_has(named, path)
                         ? file_identity(arena, path)
                         : NO_VALUE;
    return value_exists(identity) ? value_find(tested, identity) : NO_VALUE;
}

static void warn_of_variant(Arena *arena, Node variant, Str title, Str kept, DiagVec *warnings) {
    Diag warning = {.fix = "to have both in force, rename one"};
    diag_set(&warning, node_path(variant, "metadata.name").span,
             "this %.*s is left to the Suite that tests it: the one in %.*s is in force",
             STR_ARG(title), STR_ARG(kept));
    (void)VEC_PUSH(arena, warnings, warning);
}

bool fixtures_remove_constraints(Arena *arena, const NodeVec *tests, const StrVec *named,
                                 NodeVec *documents, DiagVec *warnings) {
    Value tested = find_tested_constraints(arena, tests);
    if (value_member_count(tested) == 0)
        return !arena->exhausted;
    MapBuilder files = {.arena = arena}; // from a constraint's title to the file that keeps it
    for (size_t i = 0; i < documents->len; i++) {
        Node document = documents->items[i];
        if (is_constraint(document) && !value_exists(find_use(arena, tested, named, document)))
            map_put(&files, value_string(policy_document_title(arena, document.value)),
                    value_string(document.span.source->name));
    }
    size_t kept = 0;
    for (size_t i = 0; i < documents->len; i++) {
        Node document = documents->items[i];
        Value is_invalid = find_use(arena, tested, named, document);
        if (value_is_true(is_invalid))
            continue;
        if (value_exists(is_invalid)) {
            Str title = policy_document_title(arena, document.value);
            Value other = map_find(&files, value_string(title));
            if (value_exists(other)) {
                warn_of_variant(arena, document, title, value_str(other), warnings);
                continue;
            }
            map_put(&files, value_string(title), value_string(document.span.source->name));
        }
        documents->items[kept++] = document;
    }
    documents->len = kept;
    return !arena->exhausted;
}
