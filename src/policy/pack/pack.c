#include "policy/pack/pack.h"

#include "base/embedded.h"
#include "base/suggest.h"
#include "data/documents.h"
#include "data/json.h"
#include "policy/pack/edit.h"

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

// Sets the fix to the nearest of the `known` names, or else to a list of them all.
static void offer_names(Arena *arena, Str wrong, const StrVec *known, const char *what,
                        Diag *diag) {
    Suggestion nearest = {.wrong = wrong};
    Buf listed = buf_in(arena);
    for (size_t i = 0; i < known->len; i++) {
        suggest_offer(&nearest, known->items[i]);
        buf_printf(&listed, "%s%.*s", i ? ", " : "", STR_ARG(known->items[i]));
    }
    if (!suggest_as_fix(&nearest, diag) && known->len)
        diag_set_fix(diag, "the %s are: %s", what, buf_cstr(&listed));
}

static bool check_pack_name(Arena *arena, Str name, Diag *diag) {
    StrVec names = {0};
    if (!pack_names(arena, &names))
        return diag_no_memory(diag);
    if (str_vec_has(&names, name))
        return true;
    offer_names(arena, name, &names, "packs", diag);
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
        Value annotations = value_path(document.value, "metadata.annotations");
        // Spans count in the text as it was read, whose line ends may differ from the file's.
        out->text = document.span.source->text;
        if (!out->summary.len)
            out->summary = value_str(value_field(annotations, "kubernetes.io/description"));
        if (!out->notice.len)
            out->notice = value_str(value_field(annotations, "usher.internal/notice"));
        if (!pack_settings_read(arena, document, &out->settings, diag))
            return false;
    }
    return true;
}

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

// Stores the value as a CEL literal in `literals`, which has an item for each of the pack's
// settings.
static bool assign(Arena *arena, const Pack *pack, PackAssignment assignment, Str *literals,
                   Diag *diag) {
    StrVec names = {0};
    for (size_t i = 0; i < pack->settings.len; i++) {
        const PackSetting *setting = &pack->settings.items[i];
        if (!str_vec_has(&names, setting->name) && !VEC_PUSH(arena, &names, setting->name))
            return diag_no_memory(diag);
        if (str_eq(setting->name, assignment.key) &&
            !pack_setting_literal(arena, setting, assignment.value, &literals[i], diag))
            return diag_fail(diag, assignment.value_span, "%.*s.%.*s %s", STR_ARG(pack->name),
                             STR_ARG(setting->name), diag->message);
    }
    if (str_vec_has(&names, assignment.key))
        return true;
    offer_names(arena, assignment.key, &names, "settings", diag);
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

static bool edit_settings(Arena *arena, const Pack *pack, const Str *literals, PackEditVec *edits,
                          Diag *diag) {
    for (size_t i = 0; i < pack->settings.len; i++) {
        const PackSetting *setting = &pack->settings.items[i];
        if (literals[i].len) {
            PackEdit edit = {setting->expression.span, yaml_quoted(arena, literals[i])};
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

static bool fill(Arena *arena, Pack *pack, const Str *literals, int release, Diag *diag) {
    PackEditVec edits = {0};
    return edit_settings(arena, pack, literals, &edits, diag) &&
           pack_edit_versions(arena, pack, release, &edits, diag) &&
           pack_apply_edits(arena, pack, &edits, diag);
}

bool pack_fill(Arena *arena, Pack *pack, const StrVec *assignments, int release, Diag *diag) {
    Str *literals = ARENA_NEW(arena, Str, pack->settings.len);
    if (!literals)
        return diag_no_memory(diag);
    for (size_t i = 0; i < assignments->len; i++) {
        PackAssignment assignment = {0};
        if (!parse_assignment(assignments->items[i], &assignment, diag))
            return false;
        if (str_eq(assignment.pack, pack->name) && !assign(arena, pack, assignment, literals, diag))
            return false;
    }
    return fill(arena, pack, literals, release, diag);
}

bool pack_fill_from_map(Arena *arena, Pack *pack, Node settings, int release, Diag *diag) {
    Str *literals = ARENA_NEW(arena, Str, pack->settings.len);
    if (!literals)
        return diag_no_memory(diag);
    for (size_t i = 0; i < value_member_count(settings.value); i++) {
        Str key = value_str(settings.value.members[i].key);
        Node setting = node_get(settings, key);
        PackAssignment assignment = {.key = key,
                                     .value = json_text(arena, setting.value),
                                     .key_span = setting.key_span,
                                     .value_span = setting.span};
        if (!assign(arena, pack, assignment, literals, diag))
            return false;
    }
    if (fill(arena, pack, literals, release, diag))
        return true;
    if (!diag->span.source)
        diag->span = settings.span;
    return false;
}
