// rollout/inventory.h: the documents of an installation, one by one, whether or not they load.
// Start reading this folder here. Pure; results live in the arena, which the caller checks.
#pragma once

#include "policy/dialect/dialect.h"
#include "source/catalog.h"

// A policy, a binding or an exception. A source that yields no document has one entry for itself.
typedef struct {
    Node document;                  // absent in the entry of a source
    const PolicyDocumentType *type; // NULL unless usher reads such documents
    Str kind, name, title;
    const CatalogSource *source;
    bool is_duplicate;    // another source has the document, and keeps it
    size_t duplicate;     // the index of the next entry that duplicates it, or 0
    const Policy *policy; // its first part, if it is a policy that has loaded
    BoundPolicyVec bound; // those that it is the policy, the binding or an exception of
    // It is the only binding of a native policy in the same source, so users think of the two as
    // one.
    bool is_implied;
    VEC(const SourceProblem *) problems; // those at this document
    const SourceProblem *source_error;   // the first error of its source, wherever that is
} InventoryEntry;

typedef struct {
    const Catalog *catalog;
    VEC(InventoryEntry) entries;               // in the order of the catalog's sources
    Value by_title;                            // to an index in `entries`; duplicates are left out
    VEC(const SourceProblem *) other_problems; // those of no source, such as a kind that is unread
} Inventory;

// `sources` are those that the catalog was loaded from, and say what an invalid one holds. If they
// are NULL, an invalid source has only the documents that are in force.
Inventory inventory_make(Arena *arena, const Catalog *catalog, const PolicySourceVec *sources);

// NULL if there is none.
const InventoryEntry *inventory_find(const Inventory *inventory, Str title);

// Finds the document that a user means by NAME or KIND/NAME, where NAME may have its namespace
// before it. A policy wins over a binding of the same name. Fails unless there is exactly one.
MUST_USE bool inventory_choose(Arena *arena, const Inventory *inventory, Str text,
                               const InventoryEntry **out, Diag *diag);

// "enforce", "warn" or "mixed", whatever the installation's own mode. NULL unless the entry is a
// policy or a binding.
const char *inventory_mode(const InventoryEntry *entry);

static inline bool inventory_is_exception(const InventoryEntry *entry) {
    return entry->type && entry->type->is_exception;
}

static inline bool inventory_is_adopted(const InventoryEntry *entry) {
    return source_is_adopted(entry->source->source.ref);
}

// The name of the pack that a source holds, or "".
Str inventory_pack_of(const Inventory *inventory, const CatalogSource *source);
