#include "policy/dialect/kyverno/background/template.h"

#include "base/number.h"
#include "data/yaml.h"

#include <stdlib.h>

#define MAX_TEMPLATE_DEPTH 100
#define NO_PLACEHOLDER SIZE_MAX

// Some literal text, and the placeholder that follows it.
typedef struct {
    Str literal;
    size_t rule; // in the policy's `generations`, or NO_PLACEHOLDER
} TemplateSegment;

// A string that has placeholders.
typedef struct {
    const CelType *type;
    VEC(TemplateSegment) segments;
} TemplateString;

static const CelType string_type = {CEL_KIND_OPAQUE, "template.String"};

// Until template_read ends, every span is one in the template's own text.
typedef struct {
    PolicyDraft *draft;
    Arena *arena;
    Diag *diag;
    bool interpolates;
    size_t size;
} TemplateReader;

// ---- Placeholders ----

// The offset of the next `((` that no backslash escapes, or STR_NPOS. Appends the text before it.
static size_t find_placeholder(Str text, size_t at, Buf *literal) {
    while (at < text.len) {
        Str rest = str_skip(text, at);
        if (str_has_prefix(rest, STR("((")))
            return at;
        bool is_escape = str_has_prefix(rest, STR("\\(("));
        buf_add(literal, is_escape ? STR("((") : str_slice(rest, 0, 1));
        at += is_escape ? 3 : 1;
    }
    return STR_NPOS;
}

// The offset of the first `)` from `at` on that closes nothing and is in no CEL string.
static size_t find_closing(Str text, size_t at) {
    char quote = 0;
    for (size_t depth = 0; at < text.len; at++) {
        char c = text.ptr[at];
        if (quote && c == '\\')
            at++;
        else if (quote)
            quote = (char)(c == quote ? 0 : quote);
        else if (c == '"' || c == '\'')
            quote = c;
        else if (c == '(')
            depth++;
        else if (c == ')' && depth-- == 0)
            return at;
    }
    return STR_NPOS;
}

static bool add_rule(TemplateReader *reader, Expression expression, size_t *rule) {
    *rule = reader->draft->policy.generations.len;
    return VEC_PUSH(reader->arena, &reader->draft->policy.generations, expression) ||
           diag_no_memory(reader->diag);
}

// `written` is a slice of the cursor's string.
static bool compile_placeholder(TemplateReader *reader, NodeCursor *cursor, Str written,
                                size_t *rule) {
    size_t start = (size_t)(written.ptr - cursor->string.value.chars);
    Source *source = ARENA_NEW(reader->arena, Source, 1);
    if (!source)
        return diag_no_memory(reader->diag);
    *source = (Source){STR("<input>"), written};
    Expression expression;
    if (!expression_compile_source(&reader->draft->compiler, ROLE_VARIABLE, source, &expression,
                                   reader->diag)) {
        Span fault = reader->diag->span.source == source ? reader->diag->span : NO_SPAN;
        reader->diag->span = node_cursor_span(cursor, start + fault.start, fault.len);
        return false;
    }
    expression.span = node_cursor_span(cursor, start, written.len);
    return add_rule(reader, expression, rule);
}

// Reads the placeholder that starts at *at, and moves *at past it.
static bool read_placeholder(TemplateReader *reader, NodeCursor *cursor, size_t *at, size_t *rule) {
    Str text = value_str(cursor->string.value);
    size_t start = *at, end = find_closing(text, start + 2);
    if (end == STR_NPOS || !str_has_prefix(str_skip(text, end), STR("))"))) {
        diag_set_fix(reader->diag, "quote a value that holds ' #', or a ',' inside [ ] or { }; "
                                   "for the characters '((' themselves, write \\((");
        return diag_fail(reader->diag, node_cursor_span(cursor, start, 2),
                         "this placeholder has no '))', or has unbalanced parentheses or quotes");
    }
    *at = end + 2;
    Str written = str_trim(str_slice(text, start + 2, end));
    if (written.len == 0)
        return diag_fail(reader->diag, node_cursor_span(cursor, start, *at - start),
                         "this placeholder is empty");
    return compile_placeholder(reader, cursor, written, rule);
}

static bool read_string(TemplateReader *reader, Node node, Value *out) {
    Str text = value_str(node.value);
    if (!reader->interpolates || !str_contains(text, STR("((")))
        return true;
    TemplateString *string = ARENA_NEW(reader->arena, TemplateString, 1);
    if (!string)
        return diag_no_memory(reader->diag);
    string->type = &string_type;
    NodeCursor cursor = {node};
    for (size_t at = 0; at < text.len;) {
        Buf literal = buf_in(reader->arena);
        at = find_placeholder(text, at, &literal);
        TemplateSegment segment = {buf_str(&literal), NO_PLACEHOLDER};
        if (at != STR_NPOS && !read_placeholder(reader, &cursor, &at, &segment.rule))
            return false;
        if (!VEC_PUSH(reader->arena, &string->segments, segment))
            return diag_no_memory(reader->diag);
    }
    *out = cel_opaque(string);
    return true;
}

// ---- Documents ----

// Aliases are counted each time that they are used.
static bool count_size(TemplateReader *reader, Value value, Span span) {
    reader->size += 1 + (size_t)cel_cost_scale(value_str(value).len, CEL_SCAN_FACTOR);
    return reader->size <= GENERATED_MAX_SIZE ||
           diag_fail(reader->diag, span, "the policy's templates hold more than %d values",
                     GENERATED_MAX_SIZE);
}

static bool read_key(TemplateReader *reader, Value *key, Span span) {
    if (!count_size(reader, *key, span))
        return false;
    if (!reader->interpolates || !str_contains(value_str(*key), STR("((")))
        return true;
    Buf literal = buf_in(reader->arena);
    if (find_placeholder(value_str(*key), 0, &literal) != STR_NPOS) {
        diag_set_fix(reader->diag, "let one placeholder give the whole map, as in "
                                   "`labels: (( variables.labels ))`, and quote one that holds "
                                   "': '");
        return diag_fail(reader->diag, span, "a key cannot hold a placeholder");
    }
    *key = value_string(buf_str(&literal));
    return true;
}

static bool read_node(TemplateReader *reader, Node node, size_t depth, Value *out) {
    *out = node.value;
    if (depth > MAX_TEMPLATE_DEPTH)
        return diag_fail(reader->diag, node.span, "a template may be nested at most %d levels deep",
                         MAX_TEMPLATE_DEPTH);
    if (!count_size(reader, node.value, node.span))
        return false;
    if (node.value.kind == VALUE_STRING)
        return read_string(reader, node, out);
    ListBuilder list = {.arena = reader->arena};
    for (size_t i = 0; i < value_item_count(node.value); i++) {
        Value item;
        if (!read_node(reader, node_at(node, i), depth + 1, &item))
            return false;
        list_add(&list, item);
    }
    MapBuilder map = {.arena = reader->arena};
    for (size_t i = 0; i < value_member_count(node.value); i++) {
        Member member = node.value.members[i];
        Node child = node_get(node, value_str(member.key));
        if (!read_key(reader, &member.key, child.key_span) ||
            !read_node(reader, child, depth + 1, &member.value))
            return false;
        map_put(&map, member.key, member.value);
    }
    if (value_is_collection(node.value))
        *out = node.value.kind == VALUE_LIST ? list_finish(&list) : map_finish(&map);
    return !reader->arena->exhausted || diag_no_memory(reader->diag);
}

// The placeholder that is all of a string, or NULL.
static const TemplateSegment *lone_placeholder(Value tree) {
    const TemplateString *string = cel_opaque_as(tree, &string_type);
    const TemplateSegment *first = string ? string->segments.items : NULL;
    return first && string->segments.len == 1 && first->literal.len == 0 ? first : NULL;
}

static bool read_document(TemplateReader *reader, Node node, TemplateDocumentVec *out) {
    TemplateDocument document;
    Span start = {node.span.source, node.span.start, 1};
    if (!add_rule(reader, (Expression){.span = start}, &document.rule) ||
        !read_node(reader, node, 0, &document.tree))
        return false;
    if (document.tree.kind != VALUE_MAP && !lone_placeholder(document.tree))
        return diag_fail(reader->diag, start,
                         "each document of a template must be an object, "
                         "and this is %s",
                         value_kind_name(node.value));
    return VEC_PUSH(reader->arena, out, document) || diag_no_memory(reader->diag);
}

// The parser's messages quote line numbers. So a text that does not parse is parsed once more,
// after as many empty lines as come before it in the user's file.
static bool fail_to_parse(TemplateReader *reader, Node text) {
    Str written = value_str(text.value);
    size_t line = span_position(node_span_within(text, 0, 1)).line;
    Buf padded = buf_in(reader->arena);
    for (size_t i = 0; i < written.len && char_is_space(written.ptr[i]) && line > 0; i++)
        line -= written.ptr[i] == '\n';
    buf_add_repeat(&padded, '\n', line ? line - 1 : 0);
    buf_add(&padded, written);
    Source source = {STR("<template>"), buf_str(&padded)};
    Span fault = reader->diag->span;
    if (!reader->arena->exhausted)
        (void)!yaml_parse_stream(reader->arena, (Span){&source, 0, source.text.len}, &(NodeVec){0},
                                 reader->diag);
    if (reader->arena->exhausted)
        return diag_no_memory(reader->diag);
    return diag_fail(reader->diag, fault, "in the template: %s", reader->diag->message);
}

static bool read_documents(TemplateReader *reader, Node text, TemplateDocumentVec *out) {
    Source *source = ARENA_NEW(reader->arena, Source, 1);
    if (!source)
        return diag_no_memory(reader->diag);
    *source = (Source){STR("<template>"), value_str(text.value)};
    Span whole = {source, 0, source->text.len};
    NodeVec documents = {0};
    if (!yaml_parse_stream(reader->arena, whole, &documents, reader->diag))
        return fail_to_parse(reader, text);
    for (size_t i = 0; i < documents.len; i++)
        if (!read_document(reader, documents.items[i], out))
            return false;
    return documents.len > 0 || diag_fail(reader->diag, whole, "the template has no document");
}

static int compare_starts(const void *a, const void *b) {
    return ORDER((*(Span *const *)a)->start, (*(Span *const *)b)->start);
}

// Aliases and merges take rules out of the order of the text, which the cursor needs.
static bool locate_rules(TemplateReader *reader, Node text, size_t first) {
    Policy *policy = &reader->draft->policy;
    size_t count = policy->generations.len - first;
    Span **spans = ARENA_RAW(reader->arena, Span *, count);
    if (!spans)
        return diag_no_memory(reader->diag);
    for (size_t i = 0; i < count; i++)
        spans[i] = &policy->generations.items[first + i].span;
    qsort(spans, count, sizeof(Span *), compare_starts);
    NodeCursor cursor = {text};
    for (size_t i = 0; i < count; i++)
        *spans[i] = node_cursor_span(&cursor, spans[i]->start, spans[i]->len);
    return true;
}

bool template_read(PolicyDraft *draft, Node template, size_t *size, TemplateDocumentVec *out) {
    TemplateReader reader = {
        .draft = draft,
        .arena = draft->reader->arena,
        .diag = draft->reader->diag,
        .interpolates = str_is(value_text(template.value, "interpolate"), "cel"),
        .size = *size,
    };
    Node text = node_field(template, "value");
    size_t first = draft->policy.generations.len;
    if (!read_documents(&reader, text, out)) {
        reader.diag->span = node_span_within(text, reader.diag->span.start, reader.diag->span.len);
        return false;
    }
    *size = reader.size;
    return locate_rules(&reader, text, first);
}

// ---- Kinds ----

static const CelExpr *placeholder_tree(const OriginSearch *search, const TemplateSegment *segment) {
    return cel_program_tree(search->policy->generations.items[segment->rule].program);
}

static bool find_origins(OriginSearch *search, Value tree, OriginVec *out) {
    const TemplateSegment *lone = lone_placeholder(tree);
    if (lone)
        return origins_find(search, placeholder_tree(search, lone), NULL, out);
    return tree.kind == VALUE_STRING &&
           VEC_PUSH(search->arena, out, (Origin){ORIGIN_TEXT, value_str(tree)});
}

static bool add_kinds(OriginSearch *search, Value tree) {
    const TemplateSegment *lone = lone_placeholder(tree);
    if (lone)
        return origins_add_objects(search, placeholder_tree(search, lone), NULL, NULL);
    for (size_t i = 0; i < value_item_count(tree); i++)
        if (!add_kinds(search, tree.items[i]))
            return false;
    if (tree.kind == VALUE_LIST)
        return true;
    Value kind = value_field(tree, "kind"), items = value_field(tree, "items");
    if (value_exists(items) &&
        (!value_exists(kind) || str_has_suffix(value_str(kind), STR("List"))))
        return add_kinds(search, items);
    OriginVec api_versions = {0}, kinds = {0}, namespaces = {0};
    bool are_named = find_origins(search, value_path(tree, "metadata.namespace"), &namespaces);
    return find_origins(search, value_field(tree, "apiVersion"), &api_versions) &&
           find_origins(search, kind, &kinds) &&
           origins_add_kinds(search, &api_versions, &kinds, are_named ? &namespaces : NULL);
}

bool template_add_kinds(OriginSearch *search, const TemplateDocument *document) {
    return add_kinds(search, document->tree);
}

// ---- Rendering ----

typedef struct {
    GeneratedObjects *generated;
    Activation *activation;
} TemplateRenderer;

static Value run_placeholder(TemplateRenderer *renderer, size_t rule) {
    const Expression *expression = &renderer->activation->policy->generations.items[rule];
    renderer->generated->rule = rule;
    Value value = activation_run(renderer->activation, expression);
    return cel_is_error(value) ? value : generated_to_json(renderer->generated, value);
}

static bool add_scalar(Buf *text, Value value) {
    if (value.kind == VALUE_STRING)
        buf_add(text, value_str(value));
    else if (value.kind == VALUE_BOOL)
        buf_add_cstr(text, value.boolean ? "true" : "false");
    else if (value.kind == VALUE_INT)
        buf_add_int(text, value.integer);
    else if (value.kind == VALUE_UINT)
        buf_add_uint(text, value.uinteger);
    else if (value.kind == VALUE_DOUBLE)
        number_add_double(text, value_as_double(value));
    else
        return false;
    return true;
}

static Value render_string(TemplateRenderer *renderer, const TemplateString *string) {
    Arena *arena = renderer->activation->context->arena;
    Buf text = buf_in(arena);
    for (size_t i = 0; i < string->segments.len; i++) {
        TemplateSegment segment = string->segments.items[i];
        buf_add(&text, segment.literal);
        if (segment.rule == NO_PLACEHOLDER)
            continue;
        Value value = run_placeholder(renderer, segment.rule);
        if (cel_is_error(value))
            return value;
        if (!add_scalar(&text, value))
            return cel_error_from(str_format(arena,
                                             "a placeholder inside a longer text must give a "
                                             "string, a number or a bool, and this one gave %s",
                                             value_kind_name(value)));
    }
    return value_string(buf_str(&text));
}

static Value render(TemplateRenderer *renderer, Value tree) {
    const TemplateSegment *lone = lone_placeholder(tree);
    if (lone)
        return run_placeholder(renderer, lone->rule);
    if (tree.kind == VALUE_OPAQUE)
        return render_string(renderer, tree.ptr);
    if (!value_is_collection(tree))
        return tree;
    ListBuilder list = {.arena = renderer->activation->context->arena};
    MapBuilder map = {.arena = list.arena};
    for (size_t i = 0; i < tree.len; i++) {
        Value child = render(renderer, value_child(tree, i));
        if (cel_is_error(child))
            return child;
        if (tree.kind == VALUE_LIST)
            list_add(&list, child);
        else
            map_put(&map, tree.members[i].key, child);
    }
    return tree.kind == VALUE_LIST ? list_finish(&list) : map_finish(&map);
}

Value template_render(GeneratedObjects *generated, Activation *activation,
                      const TemplateDocument *document) {
    return render(&(TemplateRenderer){generated, activation}, document->tree);
}
