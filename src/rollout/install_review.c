#include "rollout/install_review.h"

#include "base/printable.h"
#include "data/diff.h"
#include "report/changes.h"
#include "source/config_map.h"

void install_review_make(Arena *arena, const InstallCluster *cluster, const Preflight *preflight,
                         InstallReview *out) {
    PolicySourceVec stored =
        config_map_sources(arena, preflight->after.config.name, cluster->config_maps);
    out->before = inventory_make(arena, &preflight->before, &stored);
    out->after = inventory_make(arena, &preflight->after, &stored);
    out->changes = policy_changes_find(arena, &out->before, &out->after);
    out->losses = policy_changes_losses(arena, &out->before, &out->after, &out->changes);
}

static bool is_superseded(const Inventory *inventory, const InventoryEntry *entry) {
    const InventoryEntry *owner = inventory_find(inventory, entry->title);
    return entry->source->source.is_applied && entry->is_duplicate && owner &&
           owner->source->source.is_from_installer;
}

void install_review_add_superseded(Arena *arena, const InstallReview *review, Value config_maps,
                                   ApplyPlan *plan) {
    MapBuilder superseded = {.arena = arena};
    for (size_t i = 0; i < review->after.entries.len; i++) {
        const InventoryEntry *entry = &review->after.entries.items[i];
        Value name = value_string(entry->source->key);
        if (!value_is_false(map_find(&superseded, name)))
            map_put(&superseded, name, value_bool(is_superseded(&review->after, entry)));
    }
    ListBuilder obsolete = {.arena = arena};
    list_add_all(&obsolete, plan->obsolete);
    for (size_t i = 0; i < value_item_count(config_maps); i++)
        if (value_is_true(map_find(&superseded, value_path(config_maps.items[i], "metadata.name"))))
            list_add(&obsolete, config_maps.items[i]);
    plan->obsolete = list_finish(&obsolete);
}

static bool may_run_last_good(const InstallReview *review, const InventoryEntry *entry) {
    return entry->source->is_invalid &&
           (inventory_is_adopted(entry) || entry->source->source.is_applied) &&
           catalog_invalid_source(review->before.catalog, entry->source->key);
}

void install_review_keep_rules(Buf *notices, Arena *arena, const InstallReview *review,
                               ApplyPlan *plan) {
    MapBuilder namespaces = {.arena = arena};
    const InventoryEntry *first = NULL;
    for (size_t i = 0; i < review->after.entries.len; i++) {
        const InventoryEntry *entry = &review->after.entries.items[i];
        if (!may_run_last_good(review, entry))
            continue;
        // A tenant's mistake must not hold up the narrowing of the roles elsewhere.
        Str scope =
            inventory_is_adopted(entry) ? entry->source->source.ref.namespace_name : STR("");
        map_put(&namespaces, value_string(scope), value_bool(true));
        first = first ? first : entry;
    }
    const UsherConfig *config = &review->after.catalog->config;
    if (first && apply_keep_rules(arena, (InstallId){config->name, config->namespace_name},
                                  map_finish(&namespaces), plan))
        buf_printf(notices,
                   "Notice: the %.*s is invalid, and its last good version may still run, so usher "
                   "keeps permissions that no valid policy needs. Correct or delete the invalid "
                   "policies, and install again.\n",
                   STR_ARG(str_printable(arena, first->title)));
}

void install_review_write(Buf *out, Arena *arena, const InstallReview *review) {
    Value before = review->before.catalog->config.data;
    Value patch = diff_patch(arena, before, review->after.catalog->config.data);
    if (value_item_count(patch) > 0) {
        buf_add_cstr(out, "\nSettings:\n");
        changes_write(out, arena, before, patch);
    }
    buf_add_cstr(out, review->changes.len > 0 ? "\nPolicies:\n" : "\nNo policy changes.\n");
    policy_changes_write(out, arena, &review->changes);
}

void install_review_write_losses(Buf *out, const InstallReview *review, Str heading) {
    if (review->losses.len > 0)
        buf_printf(out, "%.*s:\n", STR_ARG(heading));
    for (size_t i = 0; i < review->losses.len; i++)
        buf_printf(out, "  %.*s\n", STR_ARG(review->losses.items[i]));
}
