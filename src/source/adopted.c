#include "source/adopted.h"

#include "data/build.h"
#include "data/documents.h"
#include "data/yaml.h"
#include "k8s/object.h"
#include "k8s/well_known.h"
#include "policy/dialect/dialect.h"

// The longest part of an expression that a message quotes.
#define MAX_QUOTED_BYTES 40

// ---- Which objects ----

PolicyEngineVec adopted_engines(Arena *arena, const Adoption *adoption) {
    PolicyEngineVec engines = {0};
    for (const PolicyEngine *const *engine = policy_engines; *engine; engine++)
        if (str_vec_has(&adoption->engines, str_from((*engine)->name)))
            (void)VEC_PUSH(arena, &engines, *engine);
    return engines;
}

bool adopted_has_kind(const Adoption *adoption, Gvk gvk) {
    const PolicyEngine *engine = policy_engine_of(gvk);
    return engine && str_vec_has(&adoption->engines, str_from(engine->name));
}

bool adopted_trusts_namespace(Str own_namespace, const Adoption *adoption, Str namespace_name) {
    return str_eq(namespace_name, own_namespace) ||
           str_vec_has(&adoption->exception_namespaces, namespace_name);
}

// ---- Reading ----

static bool warn_of_exception(Arena *arena, const UsherConfig *config, Node document,
                              DiagVec *warnings) {
    Str namespace_name = object_namespace(document.value);
    Diag warning = {0};
    diag_set(&warning, node_path(document, "metadata.namespace").span,
             "this exception is not in force: exceptions count only in usher's own namespace, "
             "%.*s, and in those of --exception-namespace",
             STR_ARG(config->namespace_name));
    diag_set_fix(&warning,
                 "move it, or add --exception-namespace %.*s; whoever may write exceptions there "
                 "can then excuse anything",
                 STR_ARG(namespace_name));
    adopted_name_field(arena, document, &warning);
    return VEC_PUSH(arena, warnings, warning);
}

// The readers of the dialects need positions, so the object is written out and read back.
static bool read_object(Arena *arena, const UsherConfig *config, const PolicySource *source,
                        NodeVec *out, DiagVec *warnings, Diag *diag) {
    const KubeObjectRef *ref = &source->ref;
    Str name =
        str_format(arena, "%.*s/%.*s%s%.*s", STR_ARG(ref->kind), STR_ARG(ref->namespace_name),
                   ref->namespace_name.len ? "/" : "", STR_ARG(ref->name));
    Buf text = {0};
    yaml_write(&text, source->content);
    NodeVec read = {0};
    bool is_read = text.failed ? diag_no_memory(diag)
                               : documents_read(arena, name, buf_str(&text), DOCUMENTS_AS_WRITTEN,
                                                &read, diag);
    buf_free(&text);
    if (!is_read)
        return false;
    if (read.len != 1 || !policy_is_document(read.items[0].value))
        return diag_fail(diag, NO_SPAN, "%.*s is not a policy", STR_ARG(name));
    const PolicyDocumentType *type = policy_document_type_of(source->content);
    bool counts =
        !type || !type->is_exception ||
        adopted_trusts_namespace(config->namespace_name, &config->adoption, ref->namespace_name);
    return (counts ? VEC_PUSH(arena, out, read.items[0])
                   : warn_of_exception(arena, config, read.items[0], warnings)) ||
           diag_no_memory(diag);
}

// ---- Sources ----

Value adopted_content(Arena *arena, Value object) {
    Value annotations = value_path(object, "metadata.annotations");
    if (value_exists(value_field(annotations, LAST_APPLIED_ANNOTATION)))
        annotations = value_with(arena, annotations, STR(LAST_APPLIED_ANNOTATION), NO_VALUE);
    Value metadata = MAP_OF(arena, FIELD("name", value_path(object, "metadata.name")),
                            FIELD("namespace", value_string_or_absent(object_namespace(object))),
                            FIELD("labels", value_unless_empty(object_labels(object))),
                            FIELD("annotations", value_unless_empty(annotations)));
    return MAP_OF(arena, FIELD("apiVersion", value_field(object, "apiVersion")),
                  FIELD("kind", value_field(object, "kind")), FIELD("metadata", metadata),
                  FIELD("spec", value_field(object, "spec")));
}

Value adopted_trim(Arena *arena, Value object) {
    static const char *const kept[] = {"metadata.uid", "metadata.creationTimestamp"};
    Value trimmed = adopted_content(arena, object);
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        trimmed = value_with_path(arena, trimmed, kept[i], value_path(object, kept[i]));
    return trimmed;
}

PolicySource adopted_source(Arena *arena, Value object) {
    return (PolicySource){.ref = kube_object_ref(object),
                          .created_at = value_text(object, "metadata.creationTimestamp"),
                          .content = adopted_content(arena, object),
                          .read = read_object};
}

// ---- Messages ----

static bool is_same_span(Span a, Span b) {
    return a.source && a.start == b.start && a.len == b.len;
}

// Appends the path of the innermost field that holds the span, and returns that field.
static const SpanTree *add_field_path(Buf *path, const SpanTree *place, Span span) {
    while (!is_same_span(place->span, span) && !is_same_span(place->key_span, span)) {
        size_t count = 0;
        for (; count < place->child_count; count++) {
            const SpanTree *child = &place->children[count];
            if ((child->key_span.source ? child->key_span : child->span).start > span.start)
                break;
        }
        if (count == 0)
            break;
        place = &place->children[count - 1];
        if (place->key_span.source)
            buf_printf(path, "%s%.*s", path->len ? "." : "", STR_ARG(place->key));
        else
            buf_printf(path, "[%zu]", count - 1);
    }
    return place;
}

static bool has_span(Node document, Span span) {
    return span.source && span.source == document.span.source && document.place;
}

Str adopted_field_path(Arena *arena, Node document, Span span) {
    Buf path = buf_in(arena);
    if (has_span(document, span))
        add_field_path(&path, document.place, span);
    return buf_str(&path);
}

void adopted_name_field(Arena *arena, Node document, Diag *diag) {
    Span span = diag->span;
    if (!has_span(document, span))
        return;
    Buf where = buf_in(arena);
    const SpanTree *field = add_field_path(&where, document.place, span);
    Str text = span_text(span);
    bool is_part = field->child_count == 0 && span.start >= field->span.start &&
                   span.len + strlen("''") < field->span.len;
    if (is_part && text.len > 0 && text.len <= MAX_QUOTED_BYTES &&
        str_find_char(text, '\n') == STR_NPOS)
        buf_printf(&where, ", at `%.*s`", STR_ARG(text));
    diag_set_code(diag, diag->code, NO_SPAN, "%.*s: %.*s%s%s", STR_ARG(span.source->name),
                  STR_ARG(buf_str(&where)), where.len ? ": " : "", diag->message);
}
