#include "source/fixtures.h"

#include "data/build.h"
#include "host/files.h"
#include "policy/set.h"
#include "source/objects.h"

// Two paths may lead to one file. Absent if there is no such file.
static Value file_identity(Arena *arena, Str path) {
    struct stat info;
    if (!file_stat(path, &info))
        return NO_VALUE;
    return value_string(
        str_format(arena, "%ju:%ju", (uintmax_t)info.st_dev, (uintmax_t)info.st_ino));
}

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
            map_put(files, identity, value_bool(true));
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

bool fixtures_remove(Arena *arena, const NodeVec *tests, const StrVec *named, NodeVec *documents) {
    MapBuilder files = {.arena = arena};
    for (size_t i = 0; i < tests->len; i++) {
        Str path = tests->items[i].span.source->name;
        size_t slash = str_find_last_char(path, '/');
        // A PolicyTest holds its objects itself.
        if (!document_is_test(tests->items[i].value))
            add_named_files(str_slice(path, 0, slash == STR_NPOS ? 0 : slash + 1),
                            tests->items[i].value, &files);
    }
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
