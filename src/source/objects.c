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

bool document_is_kyverno_test(Node document) {
    Str kind = value_text(document.value, "kind");
    return document.span.source &&
           str_has_suffix(document.span.source->name, STR(KYVERNO_TEST_FILE)) &&
           (kind.len == 0 || str_eq_nocase(kind, STR("Test")));
}

bool document_is_for_tests(Node document) {
    return document_is_test(document.value) || document_is_kyverno_test(document) ||
           str_is_one_of(gvk_of(document.value).group,
                         "cli.kyverno.io chainsaw.kyverno.io test.gatekeeper.sh kuttl.dev");
}

typedef struct {
    Arena *arena;
    FolderContents *out;
    bool takes_contexts; // as objects
    DiagVec *warnings;
    Diag *diag;
} ObjectReader;

static bool add(const ObjectReader *reader, NodeVec *list, Node document) {
    return VEC_PUSH(reader->arena, list, document) || diag_no_memory(reader->diag);
}

// Returns whether reading may go on.
static bool add_error(const ObjectReader *reader, const Diag *error) {
    if (reader->out->errors && error->code != DIAG_NO_MEMORY)
        return VEC_PUSH(reader->arena, reader->out->errors, *error) || diag_no_memory(reader->diag);
    *reader->diag = *error;
    return false;
}

static bool take_document(const ObjectReader *reader, Node document, bool is_named) {
    bool is_for_tests = document_is_for_tests(document);
    if (is_for_tests &&
        !(reader->takes_contexts && str_is(value_text(document.value, "kind"), "Context")))
        return add(reader, &reader->out->tests, document);
    Diag problem = {0};
    DocumentClass class = document_classify(document, &problem);
    if (class == DOCUMENT_OBJECT && !is_named && !is_for_tests &&
        !policy_is_document(document.value) && manifest_is_tool_config(document, &problem))
        class = DOCUMENT_FOREIGN;
    if (class == DOCUMENT_OBJECT)
        return add(reader, &reader->out->objects, document);
    if (class != DOCUMENT_FOREIGN || is_named)
        return add_error(reader, &problem);
    document_note_skipped(&problem);
    return add(reader, &reader->out->foreign, document) &&
           (VEC_PUSH(reader->arena, reader->warnings, problem) || diag_no_memory(reader->diag));
}

static bool read_path(const ObjectReader *reader, Str path) {
    Arena *arena = reader->arena;
    StrVec files = {0};
    if (!file_list_manifests(arena, path, &files, reader->warnings, reader->diag))
        return false;
    for (size_t i = 0; i < files.len; i++) {
        NodeVec documents = {0};
        Diag error = {0};
        if (!file_read_documents_lenient(arena, files.items[i], &documents, reader->out->errors,
                                         &error) &&
            !add_error(reader, &error))
            return false;
        for (size_t j = 0; j < documents.len; j++)
            if (!take_document(reader, documents.items[j], str_eq(files.items[i], path)))
                return false;
    }
    return true;
}

bool objects_read_all(Arena *arena, Str path, FolderContents *out, DiagVec *warnings, Diag *diag) {
    return read_path(
        &(ObjectReader){.arena = arena, .out = out, .warnings = warnings, .diag = diag}, path);
}

bool objects_read(Arena *arena, Str path, NodeVec *out, DiagVec *warnings, Diag *diag) {
    FolderContents contents = {.objects = *out};
    ObjectReader reader = {.arena = arena,
                           .out = &contents,
                           .takes_contexts = true,
                           .warnings = warnings,
                           .diag = diag};
    bool is_whole = read_path(&reader, path);
    *out = contents.objects;
    return is_whole;
}
