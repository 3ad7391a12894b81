#include "policy/dialect/kyverno/autogen.h"

#include "base/utf8.h"

// clang-format off
const PodController kyverno_pod_controllers[KYVERNO_POD_CONTROLLER_COUNT] = {
    {"DaemonSet", "apps", "daemonsets", KYVERNO_AUTOGEN_TEMPLATE},
    {"Deployment", "apps", "deployments", KYVERNO_AUTOGEN_TEMPLATE},
    {"ReplicaSet", "apps", "replicasets", KYVERNO_AUTOGEN_TEMPLATE},
    {"StatefulSet", "apps", "statefulsets", KYVERNO_AUTOGEN_TEMPLATE},
    {"Job", "batch", "jobs", KYVERNO_AUTOGEN_TEMPLATE},
    {"ReplicationController", "", "replicationcontrollers", KYVERNO_AUTOGEN_TEMPLATE,
     .is_legacy_only = true},
    {"CronJob", "batch", "cronjobs", KYVERNO_AUTOGEN_CRONJOB},
};
// clang-format on

typedef struct {
    const char *name;
    Str path;             // goes after `object.`
    Str opening, closing; // go around the contents of an `Object{}`
} TemplateTexts;

static const TemplateTexts places[KYVERNO_AUTOGEN_PLACE_COUNT] = {
    [KYVERNO_AUTOGEN_TEMPLATE] =
        {
            .name = "autogen",
            .path = STR_INIT("spec.template."),
            .opening = STR_INIT("spec: Object.spec{template: Object.spec.template{"),
            .closing = STR_INIT("}}"),
        },
    [KYVERNO_AUTOGEN_CRONJOB] =
        {
            .name = "autogen-cronjob",
            .path = STR_INIT("spec.jobTemplate.spec.template."),
            .opening = STR_INIT("spec: Object.spec{jobTemplate: Object.spec.jobTemplate{"
                                "spec: Object.spec.jobTemplate.spec{"
                                "template: Object.spec.jobTemplate.spec.template{"),
            .closing = STR_INIT("}}}}"),
        },
};

const char *kyverno_autogen_name(PodTemplatePlace place) {
    return places[place].name;
}

static bool is_word_char(Str text, size_t at) {
    return at < text.len &&
           (char_is_alpha(text.ptr[at]) || char_is_digit(text.ptr[at]) || text.ptr[at] == '_');
}

static bool starts_with_word(Str text, Str word) {
    return str_has_prefix(text, word) && !is_word_char(text, word.len);
}

static bool ends_with_word(Str text, Str word) {
    return str_has_suffix(text, word) &&
           (text.len == word.len || !is_word_char(text, text.len - word.len - 1));
}

// Whether the template's path goes at a dot, given the text on either side of that dot.
static bool is_rewritten(AutogenStyle style, Str before, Str after) {
    if (style == AUTOGEN_MUTATING)
        return (ends_with_word(before, STR("object")) || ends_with_word(before, STR("oldObject")) ||
                ends_with_word(before, STR("Object"))) &&
               (starts_with_word(after, STR("spec")) ||
                starts_with_word(after, STR("metadata.labels")) ||
                starts_with_word(after, STR("metadata.annotations")));
    if (style == AUTOGEN_VALIDATING && starts_with_word(after, STR("metadata.namespace")))
        return false;
    return (str_has_suffix(before, STR("object")) || str_has_suffix(before, STR("oldObject"))) &&
           (str_has_prefix(after, STR("spec")) || str_has_prefix(after, STR("metadata")));
}

static void insert(Arena *arena, size_t at, Str text, TextInsertionVec *out) {
    (void)VEC_PUSH(arena, out, (TextInsertion){at, text});
}

static void insert_paths(const TemplateTexts *place, AutogenStyle style, Arena *arena, Str text,
                         size_t from, size_t to, TextInsertionVec *out) {
    for (size_t at = from; at < to; at++)
        if (text.ptr[at] == '.' &&
            is_rewritten(style, str_slice(text, 0, at), str_skip(text, at + 1)))
            insert(arena, at + 1, place->path, out);
}

// For text that moves into the template. Kyverno 1.19 moves an `Object.metadata{}` there without
// renaming it. Its name then differs from its path, and so the mutation fails for every workload.
static void insert_moved_paths(const TemplateTexts *place, Arena *arena, Str text, size_t from,
                               size_t to, TextInsertionVec *out) {
    for (size_t at = from; at < to; at++) {
        Str before = str_slice(text, 0, at), after = str_skip(text, at);
        if (ends_with_word(before, STR("Object")) && starts_with_word(after, STR(".metadata")))
            insert(arena, at + 1, place->path, out);
        else
            insert_paths(place, AUTOGEN_MUTATING, arena, text, at, at + 1, out);
    }
}

static void find_legacy(const void *self, Arena *arena, ExpressionRole role, Str text,
                        TextInsertionVec *out) {
    (void)role;
    insert_paths(self, AUTOGEN_LEGACY, arena, text, 0, text.len, out);
}

static void find_validating(const void *self, Arena *arena, ExpressionRole role, Str text,
                            TextInsertionVec *out) {
    (void)role;
    insert_paths(self, AUTOGEN_VALIDATING, arena, text, 0, text.len, out);
}

// Finds the contents of the `Object{...}` that the text starts with. As in Kyverno, braces in
// strings and comments count too.
static bool find_leading_object(Str text, size_t *start, size_t *end) {
    Str rest = utf8_trim(text);
    if (!str_take_prefix(&rest, STR("Object{")))
        return false;
    *start = (size_t)(rest.ptr - text.ptr);
    size_t depth = 1;
    for (*end = *start; *end < text.len; (*end)++) {
        depth += text.ptr[*end] == '{';
        if (text.ptr[*end] == '}' && --depth == 0)
            return *end > *start;
    }
    return false;
}

static void find_mutating(const void *self, Arena *arena, ExpressionRole role, Str text,
                          TextInsertionVec *out) {
    const TemplateTexts *place = self;
    if (role != ROLE_CONDITION && role != ROLE_APPLY_CONFIGURATION)
        return;
    size_t start, end, done = 0;
    if (find_leading_object(text, &start, &end)) {
        insert(arena, start, place->opening, out);
        insert_moved_paths(place, arena, text, start, end, out);
        insert(arena, end, place->closing, out);
        done = end;
    }
    insert_paths(place, AUTOGEN_MUTATING, arena, text, done, text.len, out);
}

ExpressionRewriter kyverno_autogen_rewriter(PodTemplatePlace place, AutogenStyle style) {
    return (ExpressionRewriter){&places[place], style == AUTOGEN_LEGACY       ? find_legacy
                                                : style == AUTOGEN_VALIDATING ? find_validating
                                                                              : find_mutating};
}
