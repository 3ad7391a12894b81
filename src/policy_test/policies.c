#include "policy_test/policies.h"

#include "data/build.h"
#include "data/yaml.h"
#include "host/files.h"
#include "policy/pack/pack.h"
#include "policy_test/format.h"

// ---- The files beside a suite ----

typedef struct {
    Str path;
    NodeVec documents;
} SiblingFile;

typedef VEC(SiblingFile) SiblingFileVec;

// A file that cannot be parsed may be the policy, so it is an error here. A broken test file is the
// exception: the runner reports it.
static bool read_sibling_files(Arena *arena, const TestSuite *suite, SiblingFileVec *out,
                               Diag *diag) {
    StrVec files = {0};
    if (!file_list_manifests_shallow(arena, suite->folder, &files, diag))
        return false;
    for (size_t i = 0; i < files.len; i++) {
        SiblingFile file = {files.items[i]};
        Diag error = {0};
        if (file_read_documents(arena, file.path, &file.documents, &error)) {
            if (!VEC_PUSH(arena, out, file))
                return diag_no_memory(diag);
        } else if (!test_format_claims_broken(&error)) {
            *diag = error;
            return false;
        }
    }
    return true;
}

static Value kind_key(Arena *arena, Value typed) {
    Gvk gvk = gvk_of(typed);
    return value_string(str_format(arena, "%.*s/%.*s", STR_ARG(gvk.group), STR_ARG(gvk.kind)));
}

// Collects the param kinds of the policies. Returns whether the files hold any policy or binding.
static bool collect_wanted_kinds(const SiblingFileVec *files, MapBuilder *kinds) {
    bool found = false;
    map_set(kinds, "apiextensions.k8s.io/CustomResourceDefinition", value_null());
    for (size_t i = 0; i < files->len; i++) {
        const NodeVec *documents = &files->items[i].documents;
        for (size_t j = 0; j < documents->len; j++) {
            Value document = documents->items[j].value;
            if (!policy_is_document(document))
                continue;
            found = true;
            map_put(kinds, kind_key(kinds->arena, document), value_null());
            Value param_kind = value_path(document, "spec.paramKind");
            if (value_is_set(param_kind))
                map_put(kinds, kind_key(kinds->arena, param_kind), value_null());
        }
    }
    return found;
}

static bool holds_any(Arena *arena, const NodeVec *documents, const MapBuilder *kinds) {
    for (size_t i = 0; i < documents->len; i++)
        if (value_exists(map_find(kinds, kind_key(arena, documents->items[i].value))))
            return true;
    return false;
}

static bool choose_sibling_files(Arena *arena, const TestSuite *suite, StrVec *out, Diag *diag) {
    SiblingFileVec files = {0};
    MapBuilder kinds = {.arena = arena};
    if (!read_sibling_files(arena, suite, &files, diag))
        return false;
    if (!collect_wanted_kinds(&files, &kinds)) {
        diag_set_fix(diag, "name them, as in `policies: [../policy.yaml]` or `packs: [argo-ttl]`");
        return diag_fail(diag, node_field(suite->document, "kind").span,
                         "there is no policy beside these tests");
    }
    for (size_t i = 0; i < files.len; i++)
        if (holds_any(arena, &files.items[i].documents, &kinds) &&
            !VEC_PUSH(arena, out, files.items[i].path))
            return diag_no_memory(diag);
    return true;
}

// ---- What a suite names ----

// Paths and packs are checked here, before loading, so that an error can point at the name in the
// test file.
static bool choose_path(Arena *arena, const TestSuite *suite, Node name, StrVec *out, Diag *diag) {
    Str path = suite_path(arena, suite, name);
    StrVec files = {0};
    if (!file_list_manifests(arena, path, &files, NULL, diag))
        return suite_locate_error(name, diag);
    return VEC_PUSH(arena, out, path) || diag_no_memory(diag);
}

static bool choose_pack(Arena *arena, Node name, StrVec *out, Diag *diag) {
    Pack pack;
    if (!pack_open(arena, value_str(name.value), &pack, diag))
        return suite_locate_error(name, diag);
    return VEC_PUSH(arena, out, pack.name) || diag_no_memory(diag);
}

bool test_policies_choose(Arena *arena, const TestSuite *suite, PolicyFiles *out, Diag *diag) {
    Node paths = node_field(suite->document, "policies");
    Node packs = node_field(suite->document, "packs");
    if (suite_count(paths) + suite_count(packs) == 0)
        return choose_sibling_files(arena, suite, &out->policy_paths, diag);
    for (size_t i = 0; i < suite_count(paths); i++)
        if (!choose_path(arena, suite, node_at(paths, i), &out->policy_paths, diag))
            return false;
    for (size_t i = 0; i < suite_count(packs); i++)
        if (!choose_pack(arena, node_at(packs, i), &out->packs, diag))
            return false;
    return true;
}

// ---- Settings ----

static bool add_settings(Node settings, const StrVec *packs, MapBuilder *out, Diag *diag) {
    for (size_t i = 0; i < value_member_count(settings.value); i++) {
        Member setting = settings.value.members[i];
        Str key = value_str(setting.key);
        bool names_pack = str_find_char(key, '.') != STR_NPOS;
        if (packs->len == 0 || (packs->len > 1 && !names_pack)) {
            diag_set_fix(diag, packs->len ? "write it as PACK.KEY"
                                          : "settings are for 'packs'; params go in 'cluster'");
            return diag_fail(diag, node_get(settings, key).key_span,
                             "there is no telling which pack has the setting '%.*s'", STR_ARG(key));
        }
        if (!names_pack)
            key = str_format(out->arena, "%.*s.%.*s", STR_ARG(packs->items[0]), STR_ARG(key));
        map_put(out, value_string(key), value_is_set(setting.value) ? setting.value : NO_VALUE);
    }
    return true;
}

bool test_policies_settings(Arena *arena, const TestSuite *suite, Node test,
                            const PolicyFiles *choice, StrVec *out, Diag *diag) {
    MapBuilder all = {.arena = arena};
    if (!add_settings(node_path(suite->document, "defaults.settings"), &choice->packs, &all,
                      diag) ||
        !add_settings(node_field(test, "settings"), &choice->packs, &all, diag))
        return false;
    Value settings = map_finish(&all);
    for (size_t i = 0; i < value_member_count(settings); i++) {
        Member setting = settings.members[i];
        Str assignment = str_format(arena, "%.*s=%.*s", STR_ARG(value_str(setting.key)),
                                    STR_ARG(yaml_flow_text(arena, setting.value)));
        if (!VEC_PUSH(arena, out, assignment))
            return diag_no_memory(diag);
    }
    return !arena->exhausted || diag_no_memory(diag);
}
