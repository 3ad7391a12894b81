#include "install/policy_objects.h"

#include "base/embedded.h"
#include "data/build.h"
#include "data/json.h"
#include "data/yaml.h"
#include "host/files.h"
#include "k8s/object.h"
#include "k8s/well_known.h"
#include "policy/pack/pack.h"
#include "source/source.h"

// Leaves room in a ConfigMap's name for the installation's name and for a number.
#define MAX_STEM 180

static Value config_map(Arena *arena, InstallId id, Str suffix, Str text, Str settings) {
    Value object = install_object(arena, id, "v1", "ConfigMap", id.namespace_name,
                                  install_name(arena, id, str_chars(suffix)));
    Value labels =
        value_with(arena, install_labels(arena, id), STR(USHER_POLICY_LABEL), value_cstr("true"));
    Value data = MAP_OF(arena, FIELD(USHER_PACK_KEY, value_string(text)),
                        FIELD(USHER_SETTINGS_KEY, value_string_or_absent(settings)));
    return value_with(arena, value_with_path(arena, object, "metadata.labels", labels), STR("data"),
                      data);
}

// The --set values of one pack as JSON, or "" if it has none. Loading the pack has validated them.
static bool pack_settings(Arena *arena, Str pack, const StrVec *assignments, Str *out, Diag *diag) {
    Value settings;
    if (!pack_assignments_as_map(arena, pack, assignments, &settings, diag))
        return false;
    Buf text = buf_in(arena);
    if (value_member_count(settings) > 0)
        json_write(&text, settings, JSON_GO);
    *out = buf_str(&text);
    return true;
}

static bool add_packs(Arena *arena, const Installation *installation, ListBuilder *out,
                      Diag *diag) {
    const PolicyFiles *choice = &installation->policies;
    for (const EmbeddedFile *file = embedded_files; file->path; file++) {
        Str name = str_from(file->path), settings;
        if (!str_take_prefix(&name, STR("packs/")) ||
            !str_take_suffix(&name, STR("/policy.yaml")) || !str_vec_has(&choice->packs, name))
            continue;
        if (!pack_settings(arena, name, &choice->settings, &settings, diag))
            return false;
        list_add(out,
                 config_map(arena, installation->id, str_concat(arena, STR(USHER_PACK_INFIX), name),
                            file->text, settings));
    }
    return true;
}

// A file's path below the --policy folder that holds it, or else its base name, without the
// extension. That makes the ConfigMap's name the same from any working directory.
static Str relative_stem(const StrVec *given_paths, Str path) {
    Str stem = file_name_of(path);
    for (size_t i = 0; i < given_paths->len; i++) {
        Str folder = given_paths->items[i], rest = path;
        while (str_take_suffix(&folder, STR("/")))
            continue;
        if (str_take_prefix(&rest, folder) && str_take_prefix(&rest, STR("/"))) {
            stem = rest;
            break;
        }
    }
    static const char *const extensions[] = {".yaml", ".yml", ".json"};
    for (size_t i = 0; i < COUNT_OF(extensions); i++)
        if (str_take_suffix(&stem, str_from(extensions[i])))
            break;
    return str_slice(stem, 0, MAX_STEM);
}

// "Team A/no_latest" gives "-policy-team-a-no-latest", with a number after it if that is taken.
static Str unique_suffix(Arena *arena, Str stem, const MapBuilder *taken) {
    Buf plain = buf_in(arena);
    buf_add_cstr(&plain, "-policy");
    bool in_word = false;
    for (size_t i = 0; i < stem.len; i++) {
        bool fits = char_is_alpha(stem.ptr[i]) || char_is_digit(stem.ptr[i]);
        if (fits)
            buf_printf(&plain, "%s%c", in_word ? "" : "-", char_lower(stem.ptr[i]));
        in_word = fits;
    }
    Str suffix = str_from(buf_cstr(&plain));
    for (size_t n = 2; suffix.len && value_exists(map_find(taken, value_string(suffix))); n++)
        suffix = str_format(arena, "%s-%zu", buf_cstr(&plain), n);
    return suffix;
}

// A map whose keys are the documents that --skip-unsupported has left out, and the files that hold
// anything which the server is not to get. It would refuse those documents, and also a document
// that is not a Kubernetes object.
static MapBuilder find_unwanted(Arena *arena, const LoadedPolicies *loaded) {
    MapBuilder unwanted = {.arena = arena};
    const SkippedPolicyVec *skipped = policy_set_skipped(loaded->set);
    for (size_t i = 0; i < skipped->len; i++) {
        map_put(&unwanted, policy_document_address(skipped->items[i].document), value_bool(true));
        map_put(&unwanted, span_source_key(skipped->items[i].document.span), value_bool(true));
    }
    for (size_t i = 0; i < loaded->objects.len; i++)
        map_put(&unwanted, span_source_key(loaded->objects.items[i].span), value_bool(true));
    for (size_t i = 0; i < loaded->warnings.len; i++)
        if (loaded->warnings.items[i].code == DIAG_SKIPPED_DOCUMENT)
            map_put(&unwanted, span_source_key(loaded->warnings.items[i].span), value_bool(true));
    return unwanted;
}

static bool is_from(const NodeVec *nodes, size_t index, const Source *file) {
    return index < nodes->len && nodes->items[index].span.source == file;
}

// `kubectl get` prints each policy several times: an engine's status has the copies for workloads.
static Value without_cluster_fields(Arena *arena, Value document) {
    Value metadata =
        value_with(arena, value_field(document, "metadata"), STR("managedFields"), NO_VALUE);
    Value annotations = value_field(metadata, "annotations");
    if (value_exists(value_field(annotations, LAST_APPLIED_ANNOTATION)))
        metadata =
            value_with(arena, metadata, STR("annotations"),
                       value_with(arena, annotations, STR(LAST_APPLIED_ANNOTATION), NO_VALUE));
    return value_with(arena, value_with(arena, document, STR("metadata"), metadata), STR("status"),
                      NO_VALUE);
}

// Empty if none of the file's documents is wanted.
static Str file_text(const MapBuilder *unwanted, const NodeVec *documents, size_t first) {
    const Source *file = documents->items[first].span.source;
    if (file->text.len <= CONFIG_MAP_MAX_BYTES &&
        !value_exists(map_find(unwanted, span_source_key(documents->items[first].span))))
        return file->text;
    Buf text = buf_in(unwanted->arena);
    for (size_t i = first; is_from(documents, i, file); i++) {
        if (value_exists(map_find(unwanted, policy_document_address(documents->items[i]))))
            continue;
        buf_add_cstr(&text, text.len > 0 ? "---\n" : "");
        yaml_write(&text, without_cluster_fields(unwanted->arena, documents->items[i].value));
    }
    return buf_str(&text);
}

static bool add_files(Arena *arena, const Installation *installation, const LoadedPolicies *loaded,
                      ListBuilder *out, Diag *diag) {
    MapBuilder texts = {.arena = arena}, unwanted = find_unwanted(arena, loaded);
    StrVec suffixes = {0};
    for (size_t i = loaded->pack_document_count; i < loaded->documents.len; i++) {
        const Source *file = loaded->documents.items[i].span.source;
        if (i > 0 && is_from(&loaded->documents, i - 1, file))
            continue;
        Str text = file_text(&unwanted, &loaded->documents, i);
        if (text.len == 0)
            continue;
        if (text.len > CONFIG_MAP_MAX_BYTES) {
            diag_set_fix(diag, "split it into several files");
            return diag_fail(diag, NO_SPAN, "%.*s has %zu bytes, and a ConfigMap holds only %zu",
                             STR_ARG(file->name), text.len, CONFIG_MAP_MAX_BYTES);
        }
        Str stem = relative_stem(&installation->policies.policy_paths, file->name);
        Str suffix = unique_suffix(arena, stem, &texts);
        map_put(&texts, value_string(suffix), value_string(text));
        if (!VEC_PUSH(arena, &suffixes, suffix))
            return diag_no_memory(diag);
    }
    str_sort(suffixes.items, suffixes.len);
    for (size_t i = 0; i < suffixes.len; i++) {
        Str text = value_str(map_find(&texts, value_string(suffixes.items[i])));
        list_add(out, config_map(arena, installation->id, suffixes.items[i], text, STR("")));
    }
    return true;
}

bool policy_objects_pack_config_maps(Arena *arena, const Installation *installation, Value *out,
                                     Diag *diag) {
    ListBuilder list = {.arena = arena};
    bool is_made = add_packs(arena, installation, &list, diag);
    *out = list_finish(&list);
    return is_made && (!arena->exhausted || diag_no_memory(diag));
}

bool policy_objects_config_maps(Arena *arena, const Installation *installation,
                                const LoadedPolicies *loaded, Value *out, Diag *diag) {
    ListBuilder list = {.arena = arena};
    if (!add_packs(arena, installation, &list, diag) ||
        !add_files(arena, installation, loaded, &list, diag))
        return false;
    *out = list_finish(&list);
    return !arena->exhausted || diag_no_memory(diag);
}

// Why an object from a policy file is not installed, or NULL if it is a param to install.
static const char *reason_to_leave_out(const PolicyNeeds *needs, Gvk gvk) {
    if (gvk_is_secret(gvk))
        return "usher writes no Secret of yours";
    // Uninstalling deletes the params. Deleting one of these two kinds also deletes their contents.
    if (gvk_eq(gvk, gvk_make(STR("v1"), STR("Namespace"))) ||
        str_is(gvk.kind, "CustomResourceDefinition"))
        return "uninstalling would delete all that it holds";
    for (size_t i = 0; i < needs->param_kinds.len; i++)
        if (gvk_eq(needs->param_kinds.items[i], gvk))
            return NULL;
    return "no policy takes params of its kind";
}

static bool check_param(Arena *arena, Node param, const KindInfoVec *known, Diag *diag) {
    Span span = node_field(param, "kind").span;
    if (object_name(param.value).len == 0)
        return diag_fail(diag, span, "this param has no metadata.name");
    KindInfo kind = kinds_resolve(arena, gvk_of(param.value), known);
    if (kind.guessed) {
        if (!known)
            return true;
        diag_set_fix(diag, "apply its CustomResourceDefinition first");
        return diag_fail(diag, span, "the cluster does not serve this kind");
    }
    bool has_namespace = object_namespace(param.value).len > 0;
    if (kind.namespaced == has_namespace)
        return true;
    return diag_fail(diag, span, "this param %s metadata.namespace",
                     kind.namespaced ? "needs a" : "is cluster-scoped, and may have no");
}

static Value labelled_param(Arena *arena, InstallId id, Value param) {
    MapBuilder labels = map_builder_from(arena, object_labels(param));
    Value own_labels = install_labels(arena, id);
    for (size_t i = 0; i < value_member_count(own_labels); i++)
        map_put(&labels, own_labels.members[i].key, own_labels.members[i].value);
    map_set(&labels, LABEL_PARAM, value_cstr("true"));
    // A param that was exported from a cluster has a uid, a resourceVersion and so on. Drop those.
    Value metadata = MAP_OF(arena, FIELD("name", value_path(param, "metadata.name")),
                            FIELD("namespace", value_path(param, "metadata.namespace")),
                            FIELD("labels", map_finish(&labels)),
                            FIELD("annotations", value_path(param, "metadata.annotations")));
    return value_with(arena, param, STR("metadata"), metadata);
}

bool policy_objects_params(Arena *arena, InstallId id, const LoadedPolicies *loaded,
                           const KindInfoVec *known, Value *out, DiagVec *warnings, Diag *diag) {
    ListBuilder params = {.arena = arena};
    for (size_t i = 0; i < loaded->objects.len; i++) {
        Node object = loaded->objects.items[i];
        const char *reason =
            reason_to_leave_out(policy_set_needs(loaded->set), gvk_of(object.value));
        if (!reason) {
            if (!check_param(arena, object, known, diag))
                return false;
            list_add(&params, labelled_param(arena, id, object.value));
            continue;
        }
        Diag warning = {0};
        diag_set(&warning, node_field(object, "kind").span, "%.*s is not installed: %s",
                 STR_ARG(install_describe(arena, id, object.value)), reason);
        diag_set_fix(&warning, "if the cluster needs it, apply it with kubectl");
        if (!VEC_PUSH(arena, warnings, warning))
            return diag_no_memory(diag);
    }
    *out = list_finish(&params);
    return !arena->exhausted || diag_no_memory(diag);
}
