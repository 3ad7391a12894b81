#include "source/config_map.h"

#include "data/build.h"
#include "data/documents.h"
#include "data/value_digest.h"
#include "k8s/object.h"
#include "policy/pack/pack.h"
#include "source/objects.h"
#include "source/well_known.h"

#define DIGEST_DIGITS 32

// ---- Reading ----

static Str file_name(Arena *arena, Str config_map, Str key) {
    return str_format(arena, "%.*s/%.*s", STR_ARG(config_map), STR_ARG(key));
}

static bool take_document(Arena *arena, Node document, NodeVec *out, DiagVec *warnings,
                          Diag *diag) {
    if (policy_is_document(document.value))
        return VEC_PUSH(arena, out, document) || diag_no_memory(diag);
    if (document_is_for_tests(document))
        return true;
    Node kind = node_field(document, "kind");
    if (value_str(kind.value).len == 0) {
        diag_set_fix(diag, "each key of a policy ConfigMap is a file of policies and bindings");
        return diag_fail(diag, document.span, "this is not a Kubernetes object: it has no kind");
    }
    Diag warning = {0};
    diag_set(&warning, kind.span, "this %.*s is ignored, as it is neither a policy nor a binding",
             STR_ARG(value_str(kind.value)));
    diag_set_fix(&warning, "params are read from the cluster, so apply it there");
    return VEC_PUSH(arena, warnings, warning) || diag_no_memory(diag);
}

// Messages name a setting as PACK.KEY, so *pack stops at the first dot of the ConfigMap's name.
static bool is_pack(const UsherConfig *config, Str name, Value data, Str *pack) {
    Str rest = name, ignored;
    bool is_named = str_take_prefix(&rest, config->name) &&
                    str_take_prefix(&rest, STR(USHER_PACK_INFIX)) &&
                    value_exists(value_field(data, USHER_PACK_KEY));
    str_cut(is_named ? rest : name, '.', pack, &ignored);
    return is_named || value_exists(value_field(data, USHER_SETTINGS_KEY));
}

static bool read_settings(Arena *arena, Str name, Value data, Node *out, Diag *diag) {
    NodeVec read = {0};
    if (!documents_read(arena, file_name(arena, name, STR(USHER_SETTINGS_KEY)),
                        value_text(data, USHER_SETTINGS_KEY), DOCUMENTS_AS_WRITTEN, &read, diag))
        return false;
    *out = read.len > 0 ? read.items[0] : (Node){0};
    if (read.len == 0 || (read.len == 1 && out->value.kind == VALUE_MAP))
        return true;
    diag_set_fix(diag, "for example {\"default\":\"24h\"}");
    return diag_fail(diag, out->span, "the settings must be one object, from setting to value");
}

static bool read_pack(Arena *arena, const UsherConfig *config, Str name, Str pack_name, Value data,
                      NodeVec *out, Diag *diag) {
    Node settings;
    if (!read_settings(arena, name, data, &settings, diag))
        return false;
    Value text = value_field(data, USHER_PACK_KEY);
    if (!value_exists(text)) {
        diag_set_fix(diag, "a file of policies needs another key than '" USHER_SETTINGS_KEY "'");
        return diag_fail(diag, settings.span,
                         "settings are for a pack, but there is no key '" USHER_PACK_KEY "'");
    }
    Pack pack;
    if (!pack_read(arena, pack_name, value_str(text), &pack, diag) ||
        !pack_fill_from_map(arena, &pack, settings, config->options.release, diag))
        return false;
    *out = pack.documents;
    return true;
}

// The controller may write these names, and must not be able to add a policy. Without a controller
// they are free, as they were in the first release.
static bool check_name(Arena *arena, const UsherConfig *config, Str name, Diag *diag) {
    Value named = value_with_path(arena, NO_VALUE, "metadata.name", value_string(name));
    if (!config->has_controller || !usher_is_controller_config_map(config->name, named))
        return !arena->exhausted || diag_no_memory(diag);
    diag_set_fix(diag, "move its policies to a ConfigMap of another name, and delete it");
    return diag_fail(diag, NO_SPAN,
                     "this name is kept for usher's controller, and cannot hold policies");
}

static bool read_config_map(Arena *arena, const UsherConfig *config, const PolicySource *source,
                            NodeVec *out, DiagVec *warnings, Diag *diag) {
    if (!check_name(arena, config, source->ref.name, diag))
        return false;
    Value data = value_field(source->content, "data");
    Value binary = value_field(source->content, "binaryData");
    if (value_exists(binary)) {
        diag_set_fix(diag, "save the file as UTF-8");
        return diag_fail(diag, NO_SPAN, "the key '%.*s' is in binaryData, but policies are in data",
                         STR_ARG(value_str(binary.members[0].key)));
    }
    NodeVec read = {0};
    Str name = source->ref.name, pack;
    bool has_pack = is_pack(config, name, data, &pack);
    if (has_pack && !read_pack(arena, config, name, pack, data, &read, diag))
        return false;
    for (size_t i = 0; i < value_member_count(data); i++) {
        Str key = value_str(data.members[i].key);
        if (has_pack && (str_is(key, USHER_PACK_KEY) || str_is(key, USHER_SETTINGS_KEY)))
            continue;
        if (!documents_read(arena, file_name(arena, name, key), value_str(data.members[i].value),
                            DOCUMENTS_FLATTEN_LISTS, &read, diag))
            return false;
    }
    for (size_t i = 0; i < read.len; i++)
        if (!take_document(arena, read.items[i], out, warnings, diag))
            return false;
    return read.len > 0 ||
           VEC_PUSH(arena, warnings, (Diag){.message = "it holds no policy and no binding"}) ||
           diag_no_memory(diag);
}

// ---- Sources ----

// The API server drops an empty map, so an empty map must count the same as none.
static Value content_of(Arena *arena, Value config_map) {
    return MAP_OF(arena, FIELD("data", value_unless_empty(value_field(config_map, "data"))),
                  FIELD("binaryData", value_unless_empty(value_field(config_map, "binaryData"))));
}

// The label alone is not enough, because a user who copies such a ConfigMap copies its labels too.
static bool is_from_installer(Str name, Value config_map) {
    Str rest = object_name(config_map);
    return value_exists(value_field(object_labels(config_map), USHER_NAMESPACE_LABEL)) &&
           str_take_prefix(&rest, name) && str_has_prefix(rest, STR("-"));
}

KubeObjectRef config_map_ref(Value config_map) {
    return (KubeObjectRef){.api_version = STR("v1"),
                           .kind = STR("ConfigMap"),
                           .namespace_name = object_namespace(config_map),
                           .name = object_name(config_map),
                           .uid = value_text(config_map, "metadata.uid")};
}

PolicySource config_map_source(Arena *arena, Str name, Value config_map) {
    bool is_installed = is_from_installer(name, config_map);
    return (PolicySource){.ref = config_map_ref(config_map),
                          .created_at = value_text(config_map, "metadata.creationTimestamp"),
                          .is_from_installer = is_installed,
                          .is_applied = !is_installed && value_exists(object_annotation(
                                                             config_map, USHER_APPLIED_ANNOTATION)),
                          .content = content_of(arena, config_map),
                          .read = read_config_map};
}

PolicySourceVec config_map_sources(Arena *arena, Str name, Value objects) {
    PolicySourceVec sources = {0};
    for (size_t i = 0; i < value_item_count(objects); i++)
        if (usher_is_policy_config_map(name, objects.items[i]))
            (void)VEC_PUSH(arena, &sources, config_map_source(arena, name, objects.items[i]));
    return sources;
}

Str config_map_digest(Arena *arena, Str name, Value objects) {
    MapBuilder contents = {.arena = arena};
    for (size_t i = 0; i < value_item_count(objects); i++) {
        Value object = objects.items[i];
        if (usher_is_policy_config_map(name, object) || usher_is_config(name, object))
            map_put(&contents, value_path(object, "metadata.name"), content_of(arena, object));
    }
    return value_digest(arena, map_finish(&contents), DIGEST_DIGITS);
}
