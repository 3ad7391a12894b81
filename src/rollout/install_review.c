#include "rollout/install_review.h"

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
