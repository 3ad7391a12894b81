#include "kube/config/files.h"

#include "base/base64.h"
#include "base/suggest.h"
#include "data/documents.h"
#include "host/environment.h"
#include "host/files.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

static const struct {
    const char *list, *item;
} section_keys[KUBECONFIG_SECTION_COUNT] = {
    [KUBECONFIG_CLUSTERS] = {"clusters", "cluster"},
    [KUBECONFIG_USERS] = {"users", "user"},
    [KUBECONFIG_CONTEXTS] = {"contexts", "context"},
};

bool kubeconfig_field(Node map, const char *key, ValueKind kind, Node *out, Diag *diag) {
    *out = node_field(map, key);
    if (!value_is_set(out->value) || out->value.kind == kind)
        return true;
    if (kind == VALUE_STRING && out->value.kind < VALUE_STRING)
        diag_set_fix(diag, "put it in quotes");
    return diag_fail(diag, out->span, "%s must be %s, not %s", key,
                     value_kind_name((Value){.kind = (uint8_t)kind}), value_kind_name(out->value));
}

bool kubeconfig_text(Node map, const char *key, Str *out, Diag *diag) {
    Node field;
    if (!kubeconfig_field(map, key, VALUE_STRING, &field, diag))
        return false;
    *out = value_str(field.value);
    return true;
}

bool kubeconfig_flag(Node map, const char *key, bool *out, Diag *diag) {
    Node field;
    if (!kubeconfig_field(map, key, VALUE_BOOL, &field, diag))
        return false;
    *out = value_is_true(field.value);
    return true;
}

bool kubeconfig_texts(Arena *arena, Node list, StrVec *out, Diag *diag) {
    if (value_is_set(list.value) && list.value.kind != VALUE_LIST)
        return diag_fail(diag, list.span, "expected a list, not %s", value_kind_name(list.value));
    for (size_t i = 0; i < value_item_count(list.value); i++) {
        Node item = node_at(list, i);
        if (item.value.kind != VALUE_STRING) {
            diag_set_fix(diag, "put it in quotes");
            return diag_fail(diag, item.span, "expected a string, not %s",
                             value_kind_name(item.value));
        }
        if (!VEC_PUSH(arena, out, str_copy(arena, value_str(item.value))))
            return diag_no_memory(diag);
    }
    return true;
}

Str kubeconfig_resolve_path(Arena *arena, const KubeconfigEntry *entry, Str path) {
    bool is_relative = path.len > 0 && path.ptr[0] != '/';
    return str_concat(arena, is_relative ? entry->folder : STR(""), path);
}

bool kubeconfig_pem(Arena *arena, const KubeconfigEntry *entry, const char *key, KubePem *out,
                    Diag *diag) {
    const char *data_key = str_chars(str_format(arena, "%s-data", key));
    Str path, encoded;
    if (!kubeconfig_text(entry->body, key, &path, diag) ||
        !kubeconfig_text(entry->body, data_key, &encoded, diag))
        return false;
    Span path_span = node_field(entry->body, key).span;
    if (path.len && encoded.len) {
        diag_set_fix(diag, "remove one of them");
        return diag_fail(diag, path_span, "both %s and %s are set", key, data_key);
    }
    *out = (KubePem){.path = kubeconfig_resolve_path(arena, entry, path)};
    if (path.len) {
        return file_read(arena, out->path, &out->data, diag) ||
               diag_fail(diag, path_span, "%s: %s", key, diag->message);
    }
    Buf decoded = buf_in(arena);
    if (!base64_decode(&decoded, encoded))
        return diag_fail(diag, node_field(entry->body, data_key).span, "%s is not base64",
                         data_key);
    out->data = buf_str(&decoded);
    return true;
}

static const KubeconfigEntry *find_from(const KubeconfigEntryVec *entries, size_t first, Str name) {
    for (size_t i = first; i < entries->len; i++) {
        if (str_eq(entries->items[i].name, name))
            return &entries->items[i];
    }
    return NULL;
}

bool kubeconfig_find(const KubeconfigFiles *files, KubeconfigSection section, Str name,
                     Span wanted_at, const KubeconfigEntry **out, Diag *diag) {
    const KubeconfigEntryVec *entries = &files->sections[section];
    *out = find_from(entries, 0, name);
    if (*out)
        return true;
    Suggestion nearest = {.wrong = name};
    for (size_t i = 0; i < entries->len; i++)
        suggest_offer(&nearest, entries->items[i].name);
    if (!suggest_as_fix(&nearest, diag))
        diag_set_fix(diag, "list them with: kubectl config get-%s", section_keys[section].list);
    return diag_fail(diag, wanted_at, "there is no %s '%.*s' in %.*s", section_keys[section].item,
                     STR_ARG(name), STR_ARG(files->searched));
}

static bool add_section(Arena *arena, Node document, Str folder, KubeconfigSection section,
                        KubeconfigEntryVec *entries, Diag *diag) {
    const char *item_key = section_keys[section].item;
    size_t first_of_file = entries->len;
    Node list;
    if (!kubeconfig_field(document, section_keys[section].list, VALUE_LIST, &list, diag))
        return false;
    for (size_t i = 0; i < value_item_count(list.value); i++) {
        Node item = node_at(list, i);
        KubeconfigEntry entry = {.folder = folder};
        if (item.value.kind != VALUE_MAP)
            return diag_fail(diag, item.span, "expected a map with 'name' and '%s'", item_key);
        if (!kubeconfig_text(item, "name", &entry.name, diag) ||
            !kubeconfig_field(item, item_key, VALUE_MAP, &entry.body, diag))
            return false;
        if (find_from(entries, first_of_file, entry.name))
            return diag_fail(diag, node_field(item, "name").span, "a second %s is named '%.*s'",
                             item_key, STR_ARG(entry.name));
        if (!VEC_PUSH(arena, entries, entry))
            return diag_no_memory(diag);
    }
    return true;
}

// The result is absolute and ends in a slash, so that an exec plugin beside the kubeconfig is not
// looked up in PATH.
static Str folder_of(Arena *arena, Str path) {
    Str folder = file_folder_of(path);
    char current[PATH_MAX];
    if (str_has_prefix(folder, STR("/")))
        return folder;
    return str_format(arena, "%s/%.*s", getcwd(current, sizeof current) ? current : ".",
                      STR_ARG(folder));
}

static bool add_file(Arena *arena, Str path, KubeconfigFiles *files, Diag *diag) {
    Str text;
    NodeVec documents = {0};
    if (!file_read(arena, path, &text, diag) ||
        !documents_read(arena, path, text, DOCUMENTS_AS_WRITTEN, &documents, diag))
        return false;
    if (documents.len == 0)
        return true;
    Node document = documents.items[0];
    Str kind = value_text(document.value, "kind");
    if (document.value.kind != VALUE_MAP || (kind.len && !str_is(kind, "Config")))
        return diag_fail(diag, document.span, "this is not a kubeconfig file");

    Node current;
    if (!kubeconfig_field(document, "current-context", VALUE_STRING, &current, diag))
        return false;
    if (value_str(files->current_context.value).len == 0)
        files->current_context = current;
    Str folder = folder_of(arena, path);
    for (KubeconfigSection section = 0; section < KUBECONFIG_SECTION_COUNT; section++) {
        if (!add_section(arena, document, folder, section, &files->sections[section], diag))
            return false;
    }
    return true;
}

static bool add_file_if_present(Arena *arena, Str path, KubeconfigFiles *files, Diag *diag) {
    path = str_copy(arena, path);
    bool is_missing = access(str_chars(path), F_OK) != 0 && errno == ENOENT;
    return is_missing || add_file(arena, path, files, diag);
}

bool kubeconfig_read_files(Arena *arena, Str explicit_path, KubeconfigFiles *out, Diag *diag) {
    *out = (KubeconfigFiles){.searched = explicit_path};
    if (explicit_path.len)
        return add_file(arena, explicit_path, out, diag);

    out->searched = environment_get("KUBECONFIG");
    if (out->searched.len == 0) {
        out->searched = str_concat(arena, environment_get("HOME"), STR("/.kube/config"));
        return add_file_if_present(arena, out->searched, out, diag);
    }
    Str rest = out->searched;
    for (Str path; str_next_part(&rest, ':', &path);) {
        if (!add_file_if_present(arena, path, out, diag))
            return false;
    }
    return true;
}
