#include "rollout/inventory.h"

#include "base/suggest.h"
#include "data/multimap.h"
#include "k8s/object.h"
#include "policy/mode.h"
#include "source/well_known.h"

typedef struct {
    Arena *arena;
    Inventory *inventory;
    MapBuilder by_title;
    MapBuilder given;  // from the key of a source to its index in `sources`
    MultiMap problems; // from the key of a source to indexes into the catalog's problems
    const PolicySourceVec *sources;
} InventoryBuilder;

// ---- Entries ----

static NodeVec documents_of(const InventoryBuilder *builder, const CatalogSource *source) {
    Value index = map_find(&builder->given, value_string(source->key));
    if (!source->is_invalid || !builder->sources || !value_exists(index))
        return source->documents;
    const PolicySource *given = &builder->sources->items[index.integer];
    NodeVec documents = {0};
    bool is_read = given->read(builder->arena, &builder->inventory->catalog->config, given,
                               &documents, &(DiagVec){0}, &(Diag){0});
    return is_read ? documents : source->documents;
}

static void add_document(InventoryBuilder *builder, const CatalogSource *source, Node document) {
    Arena *arena = builder->arena;
    Inventory *inventory = builder->inventory;
    const CatalogSource *owner = catalog_source_of(arena, inventory->catalog, document);
    InventoryEntry entry = {.document = document,
                            .type = policy_document_type_of(document.value),
                            .kind = value_text(document.value, "kind"),
                            .name = policy_document_name(arena, document.value),
                            .title = policy_document_title(arena, document.value),
                            .source = source};
    Value first = map_find(&builder->by_title, value_string(entry.title));
    entry.is_duplicate = (owner && owner != source) || value_exists(first);
    if (value_exists(first)) {
        entry.duplicate = inventory->entries.items[first.integer].duplicate;
        inventory->entries.items[first.integer].duplicate = inventory->entries.len;
    }
    if (VEC_PUSH(arena, &inventory->entries, entry) && !entry.is_duplicate)
        map_put(&builder->by_title, value_string(entry.title),
                value_int((int64_t)inventory->entries.len - 1));
}

static void add_source_itself(InventoryBuilder *builder, const CatalogSource *source) {
    Arena *arena = builder->arena;
    const KubeObjectRef *ref = &source->source.ref;
    InventoryEntry entry = {.kind = ref->kind, .name = ref->name, .source = source};
    if (inventory_is_adopted(&entry) && ref->namespace_name.len > 0)
        entry.name =
            str_format(arena, "%.*s/%.*s", STR_ARG(ref->namespace_name), STR_ARG(ref->name));
    entry.title = str_format(arena, "%.*s '%.*s'", STR_ARG(entry.kind), STR_ARG(entry.name));
    if (VEC_PUSH(arena, &builder->inventory->entries, entry))
        map_put(&builder->by_title, value_string(entry.title),
                value_int((int64_t)builder->inventory->entries.len - 1));
}

// The last of a source's entries that starts at or before the span, or else its first. An invalid
// source has been read twice, so files are compared by name.
static InventoryEntry *entry_at(InventoryEntry *entries, size_t count, Span span) {
    for (size_t i = count; span.source && i > 0; i--) {
        Span start = entries[i - 1].document.span;
        if (start.source && start.start <= span.start &&
            str_eq(start.source->name, span.source->name))
            return &entries[i - 1];
    }
    return entries;
}

static void add_source(InventoryBuilder *builder, const CatalogSource *source) {
    Inventory *inventory = builder->inventory;
    size_t first = inventory->entries.len;
    NodeVec documents = documents_of(builder, source);
    for (size_t i = 0; i < documents.len; i++)
        add_document(builder, source, documents.items[i]);
    if (documents.len == 0)
        add_source_itself(builder, source);
    ListBuilder *indexes = multimap_list(&builder->problems, source->key);
    if (builder->arena->exhausted)
        return;
    InventoryEntry *entries = &inventory->entries.items[first];
    size_t count = inventory->entries.len - first;
    const SourceProblem *error = NULL;
    for (size_t i = 0; i < indexes->len; i++) {
        const SourceProblem *problem =
            &inventory->catalog->problems.items[indexes->items[i].integer];
        (void)VEC_PUSH(builder->arena, &entry_at(entries, count, problem->diag.span)->problems,
                       problem);
        error = error || !problem->is_error ? error : problem;
    }
    indexes->len = 0;
    for (size_t i = 0; source->is_invalid && i < count; i++)
        entries[i].source_error = error;
}

// ---- What has loaded ----

static InventoryEntry *entry_of(const InventoryBuilder *builder, Node document) {
    Str title = policy_document_title(builder->arena, document.value);
    Value index = map_find(&builder->by_title, value_string(title));
    return value_exists(index) ? &builder->inventory->entries.items[index.integer] : NULL;
}

static void add_bound(const InventoryBuilder *builder, InventoryEntry *entry, BoundPolicy bound) {
    if (entry)
        (void)VEC_PUSH(builder->arena, &entry->bound, bound);
}

static void add_policy(const InventoryBuilder *builder, const Policy *policy) {
    InventoryEntry *own = entry_of(builder, policy->document);
    if (own && !own->policy && !policy->is_preparatory)
        own->policy = policy;
    for (size_t i = 0; i < policy->binding_count; i++) {
        const PolicyBinding *binding = &policy->bindings[i];
        BoundPolicy bound = {policy, binding};
        add_bound(builder, own, bound);
        InventoryEntry *separate =
            binding->type->is_binding ? entry_of(builder, binding->document) : NULL;
        add_bound(builder, separate, bound);
        if (own && separate)
            separate->is_implied = policy->binding_count == 1 && separate->source == own->source &&
                                   policy->type->dialect->is_in_tree;
        for (size_t j = 0; j < binding->exceptions.len; j++)
            add_bound(builder, entry_of(builder, binding->exceptions.items[j]->own.document),
                      bound);
    }
}

Inventory inventory_make(Arena *arena, const Catalog *catalog, const PolicySourceVec *sources) {
    Inventory inventory = {catalog};
    InventoryBuilder builder = {.arena = arena,
                                .inventory = &inventory,
                                .by_title.arena = arena,
                                .given.arena = arena,
                                .problems.keys.arena = arena,
                                .sources = sources};
    for (size_t i = 0; sources && i < sources->len; i++)
        map_put(&builder.given, value_string(source_key(arena, sources->items[i].ref)),
                value_int((int64_t)i));
    for (size_t i = 0; i < catalog->problems.len; i++)
        multimap_add(&builder.problems, source_key(arena, catalog->problems.items[i].source),
                     value_int((int64_t)i));
    for (size_t i = 0; i < catalog->sources.len; i++)
        add_source(&builder, &catalog->sources.items[i]);
    for (size_t i = 0; i < builder.problems.lists.len; i++) {
        const ListBuilder *left = &builder.problems.lists.items[i];
        for (size_t j = 0; j < left->len; j++)
            (void)VEC_PUSH(arena, &inventory.other_problems,
                           &catalog->problems.items[left->items[j].integer]);
    }
    for (size_t i = 0; i < policy_set_count(catalog->set); i++)
        add_policy(&builder, policy_set_at(catalog->set, i));
    inventory.by_title = map_finish(&builder.by_title);
    return inventory;
}

// ---- Queries ----

const InventoryEntry *inventory_find(const Inventory *inventory, Str title) {
    Value index = value_get(inventory->by_title, title);
    return value_exists(index) ? &inventory->entries.items[index.integer] : NULL;
}

static bool is_named(const InventoryEntry *entry, Str text) {
    Str kind, name;
    if (str_cut(text, '/', &kind, &name) && str_eq_nocase(kind, entry->kind))
        text = name;
    return str_eq(text, entry->name) || str_eq(text, object_name(entry->document.value));
}

// A native binding is usually named after its policy.
static bool is_named_after_policy(const InventoryEntry *entry) {
    return entry->type && entry->type->is_binding &&
           str_eq(entry->name, value_text(entry->document.value, "spec.policyName"));
}

bool inventory_choose(Arena *arena, const Inventory *inventory, Str text,
                      const InventoryEntry **out, Diag *diag) {
    const InventoryEntry *binding = NULL;
    Suggestion nearest = {.wrong = text};
    StrVec found = {0};
    *out = NULL;
    for (size_t i = 0; i < inventory->entries.len; i++) {
        const InventoryEntry *entry = &inventory->entries.items[i];
        suggest_offer(&nearest, entry->name);
        if (entry->is_duplicate || !is_named(entry, text))
            continue;
        if (is_named_after_policy(entry) && !binding) {
            binding = entry;
            continue;
        }
        *out = entry;
        (void)VEC_PUSH(arena, &found,
                       str_format(arena, "%.*s/%.*s", STR_ARG(entry->kind), STR_ARG(entry->name)));
    }
    *out = *out ? *out : binding;
    if (found.len > 1) {
        diag_set_fix(diag, "name one of %.*s", STR_ARG(str_join(arena, &found, ", ")));
        return diag_fail(diag, NO_SPAN, "%zu documents are called '%.*s'", found.len,
                         STR_ARG(text));
    }
    if (*out)
        return true;
    if (!suggest_as_fix(&nearest, diag))
        diag_set_fix(diag, "'usher policy list' shows what is");
    return diag_fail(diag, NO_SPAN, "no policy '%.*s' is installed", STR_ARG(text));
}

const char *inventory_mode(const InventoryEntry *entry) {
    if (!entry->type || entry->type->is_exception)
        return NULL;
    if (entry->bound.len == 0)
        return policy_document_warns(entry->document.value) ? "warn" : "enforce";
    size_t warning = 0;
    for (size_t i = 0; i < entry->bound.len; i++)
        warning += entry->bound.items[i].binding->warn_only;
    return warning == 0 ? "enforce" : warning == entry->bound.len ? "warn" : "mixed";
}

Str inventory_pack_of(const Inventory *inventory, const CatalogSource *source) {
    Str name = source->key;
    return str_take_prefix(&name, inventory->catalog->config.name) &&
                   str_take_prefix(&name, STR(USHER_PACK_INFIX))
               ? name
               : STR("");
}
