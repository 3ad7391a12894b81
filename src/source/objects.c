#include "source/objects.h"

#include "base/suggest.h"
#include "host/files.h"
#include "offline/manifest_lint.h"
#include "policy/set.h"

// A span of one character, so that a diagnostic does not underline the document's whole first line.
static Span start_of(Node node) {
    return (Span){node.span.source, node.span.start, 1};
}

static bool check_type_field(Node document, const char *key, Diag *diag) {
    Node field = node_field(document, key);
    if (value_str(field.value).len)
        return true;
    if (value_is_set(field.value) && field.value.kind != VALUE_STRING)
        return diag_fail(diag, field.span, "%s must be a string, not %s", key,
                         value_kind_name(field.value));
    Suggestion nearest = {.wrong = str_from(key)};
    for (size_t i = 0; i < value_member_count(document.value); i++)
        suggest_offer(&nearest, value_str(document.value.members[i].key));
    Span span = start_of(document);
    if (nearest.best.len && !value_exists(field.value)) {
        span = node_get(document, nearest.best).key_span;
        diag_set_fix(diag, "did you mean '%s'?", key);
    }
    return diag_fail(diag, span, "this is not a Kubernetes object: it has no %s", key);
}

// No API server has a kind with a space or a dot in it, so no policy could match the object.
static bool check_kind(Node document, Diag *diag) {
    Node kind = node_field(document, "kind");
    Str name = value_str(kind.value);
    for (size_t i = 0; i < name.len; i++)
        if (!char_is_alpha(name.ptr[i]) && !char_is_digit(name.ptr[i]) && name.ptr[i] != '-')
            return diag_fail(diag, kind.span,
                             "'%.*s' is no kind: one has only ASCII letters and digits",
                             STR_ARG(name));
    if (str_has_prefix(value_text(document.value, "apiVersion"), STR("admission.k8s.io/")) &&
        str_eq_nocase(name, STR("AdmissionReview")) && !str_is(name, "AdmissionReview"))
        return diag_fail(diag, kind.span, "the kind must be written 'AdmissionReview'");
    return true;
}

DocumentClass document_classify(Node document, Diag *diag) {
    Value value = document.value;
    if (value.kind != VALUE_MAP) {
        if (value.kind == VALUE_LIST)
            diag_set_fix(diag, "separate objects with '---', or put them in the items of a List");
        diag_set(diag, start_of(document), "this is not a Kubernetes object: it is %s",
                 value_kind_name(value));
        return DOCUMENT_FOREIGN;
    }
    if (check_type_field(document, "apiVersion", diag) && check_type_field(document, "kind", diag))
        return check_kind(document, diag) ? DOCUMENT_OBJECT : DOCUMENT_INVALID;
    // One of these fields alone does not make an object: a Chart.yaml has an apiVersion.
    int object_fields = value_exists(value_field(value, "apiVersion")) +
                        value_exists(value_field(value, "kind")) +
                        value_exists(value_field(value, "metadata"));
    return object_fields > 1 ? DOCUMENT_INVALID : DOCUMENT_FOREIGN;
}

void document_note_skipped(Diag *diag) {
    diag_set_code(diag, DIAG_SKIPPED_DOCUMENT, diag->span, "skipped: %s", diag->message);
}

bool document_is_test(Value document) {
    return str_is(value_text(document, "kind"), TEST_KIND) &&
           str_has_prefix(value_text(document, "apiVersion"), STR(TEST_API_GROUP "/"));
}

bool document_is_for_tests(Value document) {
    return document_is_test(document) ||
           str_is_one_of(gvk_of(document).group,
                         "cli.kyverno.io chainsaw.kyverno.io test.gatekeeper.sh kuttl.dev");
}

typedef struct {
    Arena *arena;
    NodeVec *objects, *tests; // `tests` may be NULL
    DiagVec *warnings;
    Diag *diag;
} ObjectReader;

static bool take_document(const ObjectReader *reader, Node document, bool is_named) {
    Arena *arena = reader->arena;
    bool is_for_tests = document_is_for_tests(document.value);
    if (is_for_tests && reader->tests)
        return VEC_PUSH(arena, reader->tests, document) || diag_no_memory(reader->diag);
    if (is_for_tests && !str_is(value_text(document.value, "kind"), "Context"))
        return true;
    Diag problem = {0};
    DocumentClass class = document_classify(document, &problem);
    if (class == DOCUMENT_OBJECT && !is_named && !is_for_tests &&
        !policy_is_document(document.value) && manifest_is_tool_config(document, &problem))
        class = DOCUMENT_FOREIGN;
    if (class == DOCUMENT_OBJECT)
        return VEC_PUSH(arena, reader->objects, document) || diag_no_memory(reader->diag);
    if (class == DOCUMENT_FOREIGN && !is_named) {
        document_note_skipped(&problem);
        return VEC_PUSH(arena, reader->warnings, problem) || diag_no_memory(reader->diag);
    }
    *reader->diag = problem;
    return false;
}

bool objects_read_with_tests(Arena *arena, Str path, NodeVec *out, NodeVec *tests,
                             DiagVec *warnings, Diag *diag) {
    ObjectReader reader = {
        .arena = arena, .objects = out, .tests = tests, .warnings = warnings, .diag = diag};
    StrVec files = {0};
    if (!file_list_manifests(arena, path, &files, warnings, diag))
        return false;
    for (size_t i = 0; i < files.len; i++) {
        NodeVec documents = {0};
        if (!file_read_documents(arena, files.items[i], &documents, diag))
            return false;
        for (size_t j = 0; j < documents.len; j++)
            if (!take_document(&reader, documents.items[j], str_eq(files.items[i], path)))
                return false;
    }
    return true;
}

bool objects_read(Arena *arena, Str path, NodeVec *out, DiagVec *warnings, Diag *diag) {
    return objects_read_with_tests(arena, path, out, NULL, warnings, diag);
}
