#include "rollout/changes.h"

#include "base/printable.h"
#include "data/diff.h"
#include "policy/background.h"
#include "report/changes.h"
#include "source/adopted.h"
#include "source/well_known.h"

// ---- Finding ----

static Value patch_of(Arena *arena, const PolicyChange *change, Value *before) {
    *before = adopted_content(arena, change->before->document.value);
    return diff_patch(arena, *before, adopted_content(arena, change->after->document.value));
}

static bool is_edited(Arena *arena, const PolicyChange *change) {
    return value_item_count(patch_of(arena, change, &(Value){0})) > 0;
}

static bool changes_mode(const PolicyChange *change) {
    return !change->after->is_implied && !str_eq(str_from(inventory_mode(change->before)),
                                                 str_from(inventory_mode(change->after)));
}

// The entry of a ConfigMap that cannot be read goes when the ConfigMap is repaired.
static bool is_repaired(const InventoryEntry *entry, const MapBuilder *sources) {
    return !value_exists(entry->document.value) &&
           value_exists(map_find(sources, value_string(entry->source->key)));
}

PolicyChangeVec policy_changes_find(Arena *arena, const Inventory *before, const Inventory *after) {
    PolicyChangeVec changes = {0};
    MapBuilder sources = {.arena = arena};
    for (size_t i = 0; i < after->entries.len; i++) {
        const InventoryEntry *entry = &after->entries.items[i];
        PolicyChange change = {inventory_find(before, entry->title), entry};
        map_put(&sources, value_string(entry->source->key), value_bool(true));
        if (!entry->is_duplicate && value_exists(entry->document.value) &&
            (!change.before || is_edited(arena, &change) || changes_mode(&change)))
            (void)VEC_PUSH(arena, &changes, change);
    }
    bool loses_controller =
        before->catalog->config.has_controller && !after->catalog->config.has_controller;
    for (size_t i = 0; i < before->entries.len; i++) {
        const InventoryEntry *entry = &before->entries.items[i];
        if (!entry->is_duplicate && !inventory_find(after, entry->title) &&
            !is_repaired(entry, &sources))
            (void)VEC_PUSH(arena, &changes, (PolicyChange){entry, NULL, loses_controller});
    }
    return changes;
}

// ---- Writing ----

// What follows the title of a document that is removed.
static const char *removal_note(const PolicyChange *change) {
    const InventoryEntry *entry = change->before;
    const PolicyBackground *background = entry->policy ? entry->policy->background : NULL;
    return background && background->synchronizes && !background->orphans &&
                   !change->loses_controller && str_is(str_from(inventory_mode(entry)), "enforce")
               ? ", and with it the objects that it has generated from data"
               : "";
}

static void write_change(Buf *out, Arena *arena, const PolicyChange *change) {
    const InventoryEntry *before = change->before, *after = change->after;
    const char *mode = inventory_mode(after);
    buf_printf(out, "%-10s %.*s", before ? "change" : "add",
               STR_ARG(str_printable(arena, after->title)));
    if (before && changes_mode(change) && inventory_mode(before))
        buf_printf(out, ": from %s to %s", inventory_mode(before), mode);
    else if (!before && !after->is_implied && str_is(str_from(mode), "warn"))
        buf_add_cstr(out, ", in warn mode");
    buf_add_char(out, '\n');
    if (before) {
        Value old, patch = patch_of(arena, change, &old);
        changes_write(out, arena, old, patch);
    }
}

void policy_changes_write(Buf *out, Arena *arena, const PolicyChangeVec *changes) {
    for (size_t i = 0; i < changes->len; i++) {
        const InventoryEntry *before = changes->items[i].before;
        if (changes->items[i].after)
            write_change(out, arena, &changes->items[i]);
        else if (before && inventory_is_adopted(before))
            buf_printf(out, "%-10s %.*s, which stays in the cluster\n", "drop",
                       STR_ARG(str_printable(arena, before->title)));
        else if (before)
            buf_printf(out, "%-10s %.*s%s\n", "remove",
                       STR_ARG(str_printable(arena, before->title)),
                       removal_note(&changes->items[i]));
    }
}

// ---- Losses ----

PRINTF_LIKE(3, 4) static void add_loss(Arena *arena, StrVec *losses, const char *format, ...) {
    Buf text = buf_in(arena);
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    (void)VEC_PUSH(arena, losses, str_printable(arena, buf_str(&text)));
}

static bool is_enforced(const InventoryEntry *entry) {
    for (size_t i = 0; i < entry->bound.len; i++) {
        const PolicyBinding *binding = entry->bound.items[i].binding;
        if (!binding->warn_only &&
            (binding->kind != POLICY_VALIDATING || (binding->actions & ACTION_DENY)))
            return true;
    }
    return false;
}

static bool denies_workloads(const InventoryEntry *entry) {
    for (size_t i = 0; i < entry->bound.len; i++)
        if (entry->bound.items[i].binding->workloads == WORKLOADS_DENY)
            return true;
    return false;
}

static bool fails_closed(const InventoryEntry *entry) {
    return entry->policy && entry->policy->fails_closed;
}

static void add_document_loss(Arena *arena, const PolicyChange *change, StrVec *losses) {
    const InventoryEntry *before = change->before, *after = change->after;
    if (after && inventory_is_exception(after)) {
        if (is_enforced(after))
            add_loss(arena, losses, "the %.*s is %s", STR_ARG(after->title),
                     before ? "changed" : "added");
    } else if (!before || inventory_is_exception(before)) {
        return;
    } else if (!after) {
        if (!inventory_is_adopted(before) || before->bound.len > 0 || before->source->is_invalid)
            add_loss(arena, losses, "the %.*s is %s%s", STR_ARG(before->title),
                     inventory_is_adopted(before) ? "no longer run" : "removed",
                     inventory_is_adopted(before) ? "" : removal_note(change));
    } else if (is_enforced(before) && !is_enforced(after)) {
        // The policy has a change of its own if the mode of its only binding changes.
        if (!after->is_implied || !after->bound.items[0].binding->warn_only)
            add_loss(arena, losses, "the %.*s is no longer enforced", STR_ARG(after->title));
    } else if (is_enforced(before) && fails_closed(before) && !fails_closed(after)) {
        add_loss(arena, losses, "the %.*s fails open", STR_ARG(after->title));
    } else if (is_enforced(before) && denies_workloads(before) && !denies_workloads(after)) {
        add_loss(arena, losses, "the %.*s no longer denies workloads", STR_ARG(after->title));
    }
}

static Str settings_of(const InventoryEntry *entry) {
    Str text = str_trim(value_text(entry->source->source.content, "data." USHER_SETTINGS_KEY));
    return text.len > 0 ? text : STR("the defaults");
}

// A setting such as a level or a list of exemptions is easily forgotten on the command line.
// `named` has the sources that have been looked at.
static void add_settings_loss(Arena *arena, const Inventory *inventory, const PolicyChange *change,
                              MapBuilder *named, StrVec *losses) {
    const InventoryEntry *before = change->before, *after = change->after;
    Str pack = before && after ? inventory_pack_of(inventory, before->source) : STR("");
    if (pack.len == 0 || !is_enforced(before) || !is_enforced(after) ||
        str_eq(settings_of(before), settings_of(after)) ||
        value_exists(map_find(named, value_string(pack))))
        return;
    map_put(named, value_string(pack), value_bool(true));
    add_loss(arena, losses, "the settings of the pack %.*s go from %.*s to %.*s", STR_ARG(pack),
             STR_ARG(settings_of(before)), STR_ARG(settings_of(after)));
}

static void add_new_names(Arena *arena, const char *lead, const StrVec *old, const StrVec *next,
                          StrVec *losses) {
    for (size_t i = 0; i < next->len; i++)
        if (!str_vec_has(old, next->items[i]))
            add_loss(arena, losses, "%s %.*s", lead, STR_ARG(next->items[i]));
}

static void add_new_selector(Arena *arena, const char *what, Str old, Str next, StrVec *losses) {
    if (next.len > 0 && !str_eq(old, next))
        add_loss(arena, losses, "policies apply only %s that match '%.*s'", what, STR_ARG(next));
}

// Without one of these, a policy that fails open admits the images that it can no longer read.
static void add_registry_losses(Arena *arena, const RegistryConfig *old, const RegistryConfig *next,
                                StrVec *losses) {
    add_new_names(arena, "usher no longer uses plain HTTP for the registry", &next->plain_http,
                  &old->plain_http, losses);
    add_new_names(arena, "usher no longer uses the pull Secret", &next->secrets, &old->secrets,
                  losses);
    if (old->uses_pod_pull_secrets && !next->uses_pod_pull_secrets)
        add_loss(arena, losses, "usher no longer uses the pods' own pull Secrets");
    if (old->ca.len && next->ca.len == 0)
        add_loss(arena, losses, "usher no longer trusts your CAs for registries");
    if (old->trusted_root.len && next->trusted_root.len == 0)
        add_loss(arena, losses, "the public Sigstore instance is trusted, in place of your root");
}

static void add_config_losses(Arena *arena, const UsherConfig *old, const UsherConfig *next,
                              StrVec *losses) {
    add_new_names(arena, "usher no longer adopts the policies of", &next->adoption.engines,
                  &old->adoption.engines, losses);
    add_registry_losses(arena, &old->registries, &next->registries, losses);
    if (old->warn_only)
        return;
    if (next->warn_only) {
        add_loss(arena, losses, "no policy is enforced: the mode goes from enforce to warn");
        return;
    }
    add_new_names(arena, "nothing is enforced in the namespace", &old->options.excluded_namespaces,
                  &next->options.excluded_namespaces, losses);
    add_new_selector(arena, "in namespaces", old->options.namespace_selector,
                     next->options.namespace_selector, losses);
    add_new_selector(arena, "to objects", old->options.object_selector,
                     next->options.object_selector, losses);
    if (old->adoption.engines.len > 0)
        add_new_names(arena, "exceptions count from the namespace",
                      &old->adoption.exception_namespaces, &next->adoption.exception_namespaces,
                      losses);
    if (old->includes_leases && !next->includes_leases)
        add_loss(arena, losses, "nothing is enforced on Leases");
    if (old->ignores_engine_exclusions && !next->ignores_engine_exclusions)
        add_loss(arena, losses,
                 "other engines' policies no longer see what those engines leave out");
    if (old->options.workloads == WORKLOADS_DENY && next->options.workloads != WORKLOADS_DENY)
        add_loss(arena, losses, "workloads are no longer denied for their pod templates");
}

StrVec policy_changes_losses(Arena *arena, const Inventory *before, const Inventory *after,
                             const PolicyChangeVec *changes) {
    StrVec losses = {0};
    add_config_losses(arena, &before->catalog->config, &after->catalog->config, &losses);
    MapBuilder packs = {.arena = arena};
    for (size_t i = 0; i < changes->len; i++) {
        add_document_loss(arena, &changes->items[i], &losses);
        if (!before->catalog->config.warn_only)
            add_settings_loss(arena, before, &changes->items[i], &packs, &losses);
    }
    return losses;
}
