#include "source/config_map.h"

#include "data/documents.h"
#include "data/json.h"
#include "policy/pack/pack.h"
#include "source/objects.h"
#include "source/well_known.h"

static Str file_name(Arena *arena, Str config_map, Str key) {
    return str_format(arena, "%.*s/%.*s", STR_ARG(config_map), STR_ARG(key));
}

static bool take_document(Arena *arena, Node document, NodeVec *out, DiagVec *warnings,
                          Diag *diag) {
    if (policy_is_document(document.value))
        return VEC_PUSH(arena, out, document) || diag_no_memory(diag);
    if (document_is_test(document.value))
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

// A ConfigMap's name may have dots, which would end a pack's name in PACK.KEY=VALUE.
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

// pack_fill gives no position, but stops at the first bad assignment, and names it.
static Span blame_setting(Arena *arena, Str pack, Node settings, const Diag *diag) {
    Str message = str_from(diag->message);
    for (size_t i = 0; i < value_member_count(settings.value); i++) {
        Str key = value_str(settings.value.members[i].key);
        Node setting = node_get(settings, key);
        if (str_has_prefix(message, str_format(arena, "%.*s.%.*s ", STR_ARG(pack), STR_ARG(key))))
            return setting.span;
        if (str_has_suffix(message, str_format(arena, "no setting '%.*s'", STR_ARG(key))))
            return setting.key_span;
    }
    return settings.span;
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
    StrVec assignments = {0};
    for (size_t i = 0; i < value_member_count(settings.value); i++) {
        Member setting = settings.value.members[i];
        Str value = json_text(arena, setting.value);
        if (!VEC_PUSH(arena, &assignments,
                      str_format(arena, "%.*s.%.*s=%.*s", STR_ARG(pack_name),
                                 STR_ARG(value_str(setting.key)), STR_ARG(value))))
            return diag_no_memory(diag);
    }
    Pack pack;
    if (!pack_read(arena, pack_name, value_str(text), &pack, diag))
        return false;
    if (pack_fill(arena, &pack, &assignments, config->options.release, diag)) {
        *out = pack.documents;
        return true;
    }
    if (!diag->span.source)
        diag->span = blame_setting(arena, pack_name, settings, diag);
    return false;
}

bool config_map_read(Arena *arena, const UsherConfig *config, Str name, Value data, NodeVec *out,
                     DiagVec *warnings, Diag *diag) {
    NodeVec read = {0};
    Str pack;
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
