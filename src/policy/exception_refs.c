#include "policy/exception_refs.h"

#include "data/multimap.h"

static Str ref_text(Arena *arena, Str kind, Str name) {
    return str_format(arena, "%.*s/%.*s", STR_ARG(kind), STR_ARG(name));
}

static Str ref_of_document(Arena *arena, Value document) {
    return ref_text(arena, value_text(document, "kind"), value_text(document, "metadata.name"));
}

static Str ref_of_entry(Arena *arena, Value entry) {
    return ref_text(arena, value_text(entry, "kind"), value_text(entry, "name"));
}

// A map from each reference to the ascending indexes of the exceptions that make it.
static Value index_exceptions(const PolicyReader *reader) {
    MultiMap index = {.keys.arena = reader->arena};
    for (size_t i = 0; i < reader->exceptions.len; i++) {
        Value refs = reader->exceptions.items[i].refs.value;
        for (size_t j = 0; j < value_item_count(refs); j++)
            multimap_add(&index, ref_of_entry(reader->arena, refs.items[j]), value_int((int64_t)i));
    }
    return multimap_finish(&index);
}

static int64_t index_at(Value indexes, size_t at) {
    return value_int_or(value_at(indexes, at), INT64_MAX);
}

// Merges two ascending lists of indexes, and takes each exception once.
static void attach(const PolicyReader *reader, PolicyBinding *binding, Value a, Value b) {
    int64_t last = -1;
    for (size_t i = 0, j = 0; i + j < value_item_count(a) + value_item_count(b);) {
        int64_t next = index_at(a, i) <= index_at(b, j) ? index_at(a, i++) : index_at(b, j++);
        if (next != last)
            (void)VEC_PUSH(reader->arena, &binding->exceptions, &reader->exceptions.items[next]);
        last = next;
    }
}

// Returns the set of references for which an exception with lists has an effect. A deleting policy
// cannot read the lists, and keeps the object.
static Value attach_all(PolicyReader *reader) {
    Arena *arena = reader->arena;
    Value index = index_exceptions(reader);
    MapBuilder reading = {.arena = arena};
    PolicyBinding *binding = reader->bindings.items;
    for (size_t i = 0; i < reader->policies.len; i++) {
        const Policy *policy = &reader->policies.items[i];
        Str ref = ref_of_document(arena, policy->document.value);
        if ((policy->reads & (1u << INPUT_EXCEPTIONS)) || policy->kind == POLICY_DELETING)
            map_put(&reading, value_string(ref), value_null());
        for (size_t j = 0; j < policy->binding_count; j++, binding++)
            attach(reader, binding, value_get(index, ref),
                   value_get(index, ref_of_document(arena, binding->document.value)));
    }
    return map_finish(&reading);
}

// ---- Warnings ----

// `kinds` maps each name to the kind of a document that has it.
static bool warn_of_unknown(PolicyReader *reader, const Policy *own, Node entry, Value kinds) {
    Node name = node_field(entry, "name");
    Diag warning = {0};
    Value kind = value_find(kinds, name.value);
    if (value_exists(kind))
        diag_set_fix(&warning, "did you mean `kind: %.*s`?", STR_ARG(value_str(kind)));
    diag_set(&warning, name.span, "the exception '%.*s' names the %.*s '%.*s', which is not loaded",
             STR_ARG(own->name), STR_ARG(value_text(entry.value, "kind")),
             STR_ARG(value_str(name.value)));
    return policy_warn(reader, &warning);
}

static bool warn_of_unread_lists(PolicyReader *reader, const Policy *own, Node entry) {
    Node name = node_field(entry, "name");
    return policy_warn_at(
        reader, name.span,
        "to excuse whole requests, use matchConditions in place of `images` and "
        "`allowedValues`",
        "the exception '%.*s' excuses nothing from '%.*s', which never reads `exceptions`",
        STR_ARG(own->name), STR_ARG(value_str(name.value)));
}

static bool warn_of_useless_refs(PolicyReader *reader, const NodeVec *documents, Value reading) {
    Arena *arena = reader->arena;
    MapBuilder known = {.arena = arena}, kinds = {.arena = arena};
    for (size_t i = 0; i < documents->len; i++) {
        Value document = documents->items[i].value;
        const PolicyDocumentType *type = policy_document_type_of(document);
        if (!type || type->is_exception)
            continue;
        map_put(&known, value_string(ref_of_document(arena, document)), value_null());
        map_put(&kinds, value_string(value_text(document, "metadata.name")),
                value_field(document, "kind"));
    }
    Value kinds_by_name = map_finish(&kinds);
    for (size_t i = 0; i < reader->exceptions.len; i++) {
        const PolicyException *exception = &reader->exceptions.items[i];
        for (size_t j = 0; j < value_item_count(exception->refs.value); j++) {
            Node entry = node_at(exception->refs, j);
            Str ref = ref_of_entry(arena, entry.value);
            bool is_known = value_exists(map_find(&known, value_string(ref)));
            if (!is_known && !warn_of_unknown(reader, &exception->own, entry, kinds_by_name))
                return false;
            if (is_known && policy_exception_has_lists(exception) &&
                !value_exists(value_get(reading, ref)) &&
                !warn_of_unread_lists(reader, &exception->own, entry))
                return false;
        }
    }
    return true;
}

bool exception_refs_resolve(PolicyReader *reader, const NodeVec *documents) {
    if (reader->exceptions.len == 0)
        return true;
    Value reading = attach_all(reader);
    if (reader->arena->exhausted)
        return diag_no_memory(reader->diag);
    return reader->options->is_partial || warn_of_useless_refs(reader, documents, reading);
}
