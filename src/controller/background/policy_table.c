#include "controller/background/policy_table.h"

#include "data/build.h"
#include "data/value_digest.h"

#include <stdlib.h>

#define MAX_TABLE_MEMORY (256 * MIB)
#define DIGEST_DIGITS 16
#define KINDS_SUBJECT STR("kinds")

static void add_kinds(ListBuilder *inputs, const ServedKindVec *kinds) {
    for (size_t i = 0; i < kinds->len; i++) {
        const KindInfo *kind = &kinds->items[i].kind;
        list_add(inputs, value_string(gvk_api_version(inputs->arena, kind->gvk)));
        list_add(inputs, value_string(kind->resource));
    }
}

Str policy_entry_version(Arena *arena, const Policy *policy, BackgroundMode mode) {
    return value_digest(
        arena, LIST_OF(arena, value_field(policy->document.value, "spec"), value_int(mode)),
        DIGEST_DIGITS);
}

static void describe(const BackgroundPolicies *policies, PolicyEntry *entry) {
    Arena *arena = &entry->arena;
    const Policy *policy = entry->policy;
    entry->key = str_copy(arena, policy->key);
    entry->triggers =
        served_kinds(arena, policies->discovery, policies->config, policy, ACCESS_TRIGGER);
    entry->targets =
        served_kinds(arena, policies->discovery, policies->config, policy, ACCESS_TARGET);
    entry->version = policy_entry_version(arena, policy, entry->mode);
    ListBuilder inputs = {.arena = arena};
    list_add(&inputs, value_string(entry->version));
    list_add(&inputs, policies->config->data);
    for (size_t i = 0; i < policy->bindings->exceptions.len; i++)
        list_add(&inputs,
                 value_field(policy->bindings->exceptions.items[i]->own.document.value, "spec"));
    add_kinds(&inputs, &entry->triggers);
    add_kinds(&inputs, &entry->targets);
    entry->inputs = value_digest(arena, list_finish(&inputs), DIGEST_DIGITS);
}

static void report_kinds(Background *background, const PolicyEntry *entry) {
    const KubeDiscovery *discovery = background_policies(background)->discovery;
    const Policy *policy = entry->policy;
    const PolicyExisting *existing = policy->background->existing;
    Diag diag = {0};
    if (served_check(discovery, policy, ACCESS_TARGET, &entry->targets, &diag) &&
        (!existing || !existing->has_triggers ||
         served_check(discovery, policy, ACCESS_TRIGGER, &entry->triggers, &diag)))
        background_clear_problem(background, policy, KINDS_SUBJECT);
    else
        background_set_problem(background, policy, KINDS_SUBJECT, "KindNotServed", &diag);
}

static void free_entry(PolicyEntry *entry) {
    arena_free(&entry->arena);
    free(entry);
}

// Removes the entry from the table, and stops it unless its inputs are those of `wanted`.
static PolicyEntry *take_if_same(PolicyTable *table, const PolicyEntry *wanted) {
    PolicyEntry *old = policy_table_find(table, wanted->key);
    if (!old)
        return NULL;
    table->entries.items[value_get(table->by_key, wanted->key).integer] = NULL;
    if (str_eq(old->inputs, wanted->inputs))
        return old;
    table->stop(table->data, old);
    free_entry(old);
    return NULL;
}

static bool add_policy(PolicyTable *old, PolicyTable *next, MapBuilder *by_key,
                       Background *background, const Policy *policy, BackgroundMode mode) {
    PolicyEntry *entry = calloc(1, old->entry_size);
    if (!entry)
        return false;
    *entry = (PolicyEntry){policy, mode, arena_make(MAX_TABLE_MEMORY)};
    describe(background_policies(background), entry);
    if (entry->arena.exhausted || !VEC_PUSH(&next->arena, &next->entries, entry)) {
        free_entry(entry);
        return false;
    }
    PolicyEntry *kept = take_if_same(old, entry);
    if (kept) {
        free_entry(entry);
        entry = next->entries.items[next->entries.len - 1] = kept;
        entry->policy = policy;
    } else {
        old->start(old->data, entry);
    }
    map_put(by_key, value_string(entry->key), value_int((int64_t)next->entries.len - 1));
    report_kinds(background, entry);
    return true;
}

void policy_table_update(PolicyTable *table, Background *background) {
    const PolicySet *set = background_policies(background)->set;
    PolicyTable old = *table;
    table->arena = arena_make(MAX_TABLE_MEMORY);
    table->by_key = NO_VALUE;
    memset(&table->entries, 0, sizeof table->entries);
    MapBuilder by_key = {.arena = &table->arena};
    for (size_t i = 0; i < policy_set_count(set); i++) {
        const Policy *policy = policy_set_at(set, i);
        if (!policy->background || !table->wants(policy))
            continue;
        BackgroundMode mode = background_mode(background, (BoundPolicy){policy, policy->bindings});
        if (mode != BACKGROUND_LEAVE && !add_policy(&old, table, &by_key, background, policy, mode))
            background_set_problem(background, policy, KINDS_SUBJECT, "OutOfMemory",
                                   &(Diag){.message = "it does not run: memory has run out"});
    }
    table->by_key = map_finish(&by_key);
    policy_table_close(&old);
}

PolicyEntry *policy_table_find(const PolicyTable *table, Str key) {
    Value index = value_get(table->by_key, key);
    return value_exists(index) ? table->entries.items[index.integer] : NULL;
}

PolicyEntry *policy_table_at(const PolicyTable *table, size_t index) {
    return index < table->entries.len ? table->entries.items[index] : NULL;
}

void policy_table_close(PolicyTable *table) {
    for (size_t i = 0; i < table->entries.len; i++) {
        if (table->entries.items[i]) {
            table->stop(table->data, table->entries.items[i]);
            free_entry(table->entries.items[i]);
        }
    }
    arena_free(&table->arena);
}
