#include "policy/pack/pack.h"

#include "base/embedded.h"
#include "base/suggest.h"
#include "data/documents.h"
#include "data/yaml.h"
#include "k8s/object.h"
#include "policy/dialect/native/native.h"
#include "policy/export.h"
#include "policy/verify_options.h"

#include <stdlib.h>

// ---- Reading ----

bool pack_names(Arena *arena, StrVec *out) {
    for (const EmbeddedFile *file = embedded_files; file->path; file++) {
        Str name = str_from(file->path);
        if (str_take_prefix(&name, STR("packs/")) && str_take_suffix(&name, STR("/policy.yaml")) &&
            !VEC_PUSH(arena, out, name))
            return false;
    }
    return true;
}

static Str path_of(Arena *arena, Str name) {
    return str_format(arena, "packs/%.*s/policy.yaml", STR_ARG(name));
}

static bool check_pack_name(Arena *arena, Str name, Diag *diag) {
    StrVec names = {0};
    if (!pack_names(arena, &names))
        return diag_no_memory(diag);
    if (str_vec_has(&names, name))
        return true;
    suggest_or_list(name, &names, "the packs are:", diag);
    return diag_fail(diag, NO_SPAN, "there is no pack '%.*s'", STR_ARG(name));
}

bool pack_open(Arena *arena, Str name, Pack *out, Diag *diag) {
    return check_pack_name(arena, name, diag) &&
           pack_read(arena, name, embedded_text(path_of(arena, name)), out, diag);
}

bool pack_read(Arena *arena, Str name, Str text, Pack *out, Diag *diag) {
    *out = (Pack){.name = name, .text = text};
    if (!documents_read(arena, path_of(arena, name), text, DOCUMENTS_AS_WRITTEN, &out->documents,
                        diag))
        return false;
    for (size_t i = 0; i < out->documents.len; i++) {
        Node document = out->documents.items[i];
        // Spans count in the text as it was read, whose line ends may differ from the file's.
        out->text = document.span.source->text;
        if (!out->summary.len)
            out->summary =
                value_str(object_annotation(document.value, "kubernetes.io/description"));
        if (!out->notice.len)
            out->notice = value_str(object_annotation(document.value, "usher.internal/notice"));
        if (!pack_settings_read(arena, document, &out->settings, diag))
            return false;
    }
    return true;
}

// ---- Editing the text in place, which keeps its comments and layout ----

typedef struct {
    Span span; // in the pack's text
    Str replacement;
} PackEdit;

typedef VEC(PackEdit) PackEditVec;

static int compare_edits(const void *a, const void *b) {
    return ORDER(((const PackEdit *)a)->span.start, ((const PackEdit *)b)->span.start);
}

// Applies the edits and parses the pack again. The edits may be in any order, but must not overlap.
static bool apply_edits(Arena *arena, Pack *pack, PackEditVec *edits, Diag *diag) {
    if (edits->len == 0)
        return true;
    qsort(edits->items, edits->len, sizeof *edits->items, compare_edits);
    Buf text = buf_in(arena);
    size_t done = 0;
    for (size_t i = 0; i < edits->len; i++) {
        buf_add(&text, str_slice(pack->text, done, edits->items[i].span.start));
        buf_add(&text, edits->items[i].replacement);
        done = edits->items[i].span.start + edits->items[i].span.len;
    }
    buf_add(&text, str_skip(pack->text, done));
    if (arena->exhausted)
        return diag_no_memory(diag);
    return pack_read(arena, pack->name, buf_str(&text), pack, diag);
}

// Appends the edits that give each document the apiVersion that `release` serves. Appends none if
// `release` is 0.
static bool edit_versions(Arena *arena, const Pack *pack, int release, PackEditVec *edits,
                          Diag *diag) {
    for (size_t i = 0; release && i < pack->documents.len; i++) {
        Node document = pack->documents.items[i];
        const PolicyDocumentType *type = policy_document_type_of(document.value);
        if (type && !VEC_PUSH(arena, edits,
                              (PackEdit){node_field(document, "apiVersion").span,
                                         str_from(native_api_version(type->kind, release))}))
            return diag_no_memory(diag);
    }
    return true;
}

// ---- Filling in settings ----

typedef struct {
    Str pack, key, value;
    Span key_span, value_span; // set if the assignment comes from a file
} PackAssignment;

static bool parse_assignment(Str text, PackAssignment *out, Diag *diag) {
    Str target;
    if (str_cut(text, '=', &target, &out->value) && str_cut(target, '.', &out->pack, &out->key))
        return true;
    diag_set_fix(diag, "'usher pack list' shows the packs and their settings");
    return diag_fail(diag, NO_SPAN, "--set takes PACK.KEY=VALUE, not '%.*s'", STR_ARG(text));
}

bool pack_check_assignments(Arena *arena, const StrVec *assignments, const StrVec *chosen,
                            Diag *diag) {
    for (size_t i = 0; i < assignments->len; i++) {
        PackAssignment assignment = {0};
        if (!parse_assignment(assignments->items[i], &assignment, diag) ||
            !check_pack_name(arena, assignment.pack, diag))
            return false;
        if (!str_vec_has(chosen, assignment.pack)) {
            diag_set_fix(diag, "add --pack %.*s", STR_ARG(assignment.pack));
            return diag_fail(diag, NO_SPAN, "%.*s.%.*s is set, but that pack is not in use",
                             STR_ARG(assignment.pack), STR_ARG(assignment.key));
        }
    }
    return true;
}

// Stores the value in `values`, which has an item for each of the pack's settings.
static bool assign(Arena *arena, const Pack *pack, PackAssignment assignment, Value *values,
                   Diag *diag) {
    StrVec names = {0};
    for (size_t i = 0; i < pack->settings.len; i++) {
        const PackSetting *setting = &pack->settings.items[i];
        if (!str_vec_has(&names, setting->name) && !VEC_PUSH(arena, &names, setting->name))
            return diag_no_memory(diag);
        if (str_eq(setting->name, assignment.key) &&
            !pack_setting_parse(arena, setting, assignment.value, &values[i], diag))
            return diag_fail(diag, assignment.value_span, "%.*s.%.*s %s", STR_ARG(pack->name),
                             STR_ARG(setting->name), diag->message);
    }
    if (str_vec_has(&names, assignment.key))
        return true;
    suggest_or_list(assignment.key, &names, "the settings are:", diag);
    return diag_fail(diag, assignment.key_span, "the pack %.*s has no setting '%.*s'",
                     STR_ARG(pack->name), STR_ARG(assignment.key));
}

// Puts the text in YAML's single quotes, where only the quote itself needs an escape.
static Str yaml_quoted(Arena *arena, Str ascii) {
    Buf out = buf_in(arena);
    buf_add_char(&out, '\'');
    for (size_t i = 0; i < ascii.len; i++)
        buf_add_repeat(&out, ascii.ptr[i], ascii.ptr[i] == '\'' ? 2 : 1);
    buf_add_char(&out, '\'');
    return buf_str(&out);
}

static bool edit_settings(Arena *arena, const Pack *pack, const Value *values, PackEditVec *edits,
                          Diag *diag) {
    for (size_t i = 0; i < pack->settings.len; i++) {
        const PackSetting *setting = &pack->settings.items[i];
        if (value_exists(values[i])) {
            Str literal = pack_setting_literal(arena, setting, values[i]);
            PackEdit edit = {setting->expression.span, yaml_quoted(arena, literal)};
            if (!VEC_PUSH(arena, edits, edit))
                return diag_no_memory(diag);
        } else if (setting->required) {
            diag_set_fix(diag, "add --set %.*s.%.*s=VALUE (%s: %.*s)", STR_ARG(pack->name),
                         STR_ARG(setting->name), pack_setting_type_name(setting->type),
                         STR_ARG(setting->description));
            return diag_fail(diag, NO_SPAN, "the pack %.*s needs the setting '%.*s'",
                             STR_ARG(pack->name), STR_ARG(setting->name));
        }
    }
    return true;
}

// A signer that does not load would deny every pod, so it is refused before it is installed.
static bool check_verify_options(Arena *arena, const Pack *pack, const Value *values, Diag *diag) {
    MapBuilder given = {.arena = arena};
    bool has_options = false;
    for (size_t i = 0; i < pack->settings.len; i++) {
        const PackSetting *setting = &pack->settings.items[i];
        has_options |= setting->is_verify_option;
        if (setting->is_verify_option)
            map_put(&given, value_string(setting->name), values[i]);
    }
    VerifyOptions options;
    const Signer *signer;
    return !has_options ||
           (verify_options_read(arena, map_finish(&given), &options, diag) &&
            signer_load(arena, &options.signer, &signer, diag)) ||
           diag_fail_code(diag, diag->code, NO_SPAN, "the settings of the pack %.*s: %s",
                          STR_ARG(pack->name), diag->message);
}

static bool fill(Arena *arena, Pack *pack, const Value *values, int release, Diag *diag) {
    PackEditVec edits = {0};
    return edit_settings(arena, pack, values, &edits, diag) &&
           check_verify_options(arena, pack, values, diag) &&
           edit_versions(arena, pack, release, &edits, diag) &&
           apply_edits(arena, pack, &edits, diag);
}

bool pack_fill(Arena *arena, Pack *pack, const StrVec *assignments, int release, Diag *diag) {
    Value *values = ARENA_NEW(arena, Value, pack->settings.len);
    if (!values)
        return diag_no_memory(diag);
    for (size_t i = 0; i < assignments->len; i++) {
        PackAssignment assignment = {0};
        if (!parse_assignment(assignments->items[i], &assignment, diag))
            return false;
        if (str_eq(assignment.pack, pack->name) && !assign(arena, pack, assignment, values, diag))
            return false;
    }
    return fill(arena, pack, values, release, diag);
}

bool pack_assignments_as_map(Arena *arena, Str name, const StrVec *assignments, Value *out,
                             Diag *diag) {
    Pack pack;
    if (!pack_open(arena, name, &pack, diag))
        return false;
    MapBuilder map = {.arena = arena};
    for (size_t i = 0; i < assignments->len; i++) {
        PackAssignment assignment = {0};
        if (!parse_assignment(assignments->items[i], &assignment, diag))
            return false;
        for (size_t j = 0; str_eq(assignment.pack, name) && j < pack.settings.len; j++) {
            const PackSetting *setting = &pack.settings.items[j];
            Value value;
            if (!str_eq(setting->name, assignment.key))
                continue;
            if (!pack_setting_as_typed(arena, setting, assignment.value, &value, diag))
                return false;
            map_put(&map, value_string(assignment.key), value);
        }
    }
    *out = map_finish(&map);
    return value_exists(*out) || diag_no_memory(diag);
}

bool pack_fill_from_map(Arena *arena, Pack *pack, Node settings, int release, Diag *diag) {
    Value *values = ARENA_NEW(arena, Value, pack->settings.len);
    if (!values)
        return diag_no_memory(diag);
    for (size_t i = 0; i < value_member_count(settings.value); i++) {
        Str key = value_str(settings.value.members[i].key);
        Node setting = node_get(settings, key);
        PackAssignment assignment = {.key = key,
                                     .value = yaml_flow_text(arena, setting.value),
                                     .key_span = setting.key_span,
                                     .value_span = setting.span};
        if (!assign(arena, pack, assignment, values, diag))
            return false;
    }
    if (fill(arena, pack, values, release, diag))
        return true;
    if (!diag->span.source)
        diag->span = settings.span;
    return false;
}

// ---- Exporting ----

bool pack_export(Arena *arena, Pack *pack, const PolicyOptions *options, Diag *diag) {
    ExportSelectors selectors;
    if (!export_read_selectors(arena, options, &selectors, diag))
        return false;
    PackEditVec edits = {0};
    for (size_t i = 0; i < pack->documents.len; i++) {
        Node document = pack->documents.items[i];
        const PolicyDocumentType *type = policy_document_type_of(document.value);
        if (!type)
            continue;
        int since = native_first_release(type->kind);
        if (options->release && options->release < since) {
            diag_set_fix(diag, "leave out --kubernetes-version, and let 'usher serve' enforce it");
            return diag_fail(diag, NO_SPAN, "Kubernetes 1.%d has no %s, which came with 1.%d",
                             options->release, type->name, since);
        }
        Value narrowed = export_narrow_binding(arena, &selectors, document.value);
        if (!type->is_binding || value_same(narrowed, document.value))
            continue;
        Buf text = buf_in(arena);
        yaml_write(&text, narrowed);
        if (!VEC_PUSH(arena, &edits, (PackEdit){document.span, buf_str(&text)}))
            return diag_no_memory(diag);
    }
    return apply_edits(arena, pack, &edits, diag);
}
