#include "rollout/listing.h"

#include "base/printable.h"
#include "base/utf8.h"
#include "host/clock.h"
#include "install/cluster.h"
#include "policy/mode.h"
#include "report/migration.h"
#include "report/wording.h"
#include "rollout/permissions.h"
#include "source/status.h"
#include "source/well_known.h"

#include <stdlib.h>

static const struct {
    const char *key, *words;
} states[STATE_COUNT] = {
    [STATE_REGISTERED] = {"registered", "registered"},
    [STATE_PENDING] = {"pending", "pending"},
    [STATE_REFUSED] = {"refused", "refused"},
    [STATE_LAST_GOOD] = {"invalidWithLastGood", "invalid, running its last good version"},
    [STATE_INVALID] = {"invalid", "invalid"},
    [STATE_UNSUPPORTED] = {"unsupported", "not supported"},
    [STATE_BACKGROUND] = {"background", "background"},
    [STATE_LEFT] = {"leftToEngine", "left to the old engine"},
    [STATE_INACTIVE] = {"inactive", "inactive"},
};

typedef struct {
    Arena *arena;
    const InstallTarget *target;
    const Snapshot *snapshot;
    PermissionChecker permissions;
    MapBuilder effects;     // from the title of a loaded document to what it does
    MapBuilder config_maps; // by name
    StrVec running_engines; // the titles of the adopted engines that still have webhooks
    Value activity;         // from a Policy.key to its entry in NAME-status
} Lister;

// ---- What is known beyond the snapshot ----

static void find_effects(Lister *lister) {
    const Catalog *catalog = &lister->snapshot->catalog;
    Value entries = migration_entries(lister->arena, catalog->set, &catalog->documents,
                                      request_time(clock_unix_nanos()));
    for (size_t i = 0; i < value_item_count(entries); i++)
        map_put(
            &lister->effects,
            value_string(policy_document_title(lister->arena, catalog->documents.items[i].value)),
            value_field(entries.items[i], "effect"));
}

static bool find_running_engines(Lister *lister, Diag *diag) {
    PolicyEngineVec engines = {0};
    if (!install_find_running_engines(lister->target, &lister->snapshot->catalog.config.adoption,
                                      &engines, diag))
        return diag_fail(diag, NO_SPAN, "cannot tell whether the old engine still runs: %s",
                         diag->message);
    for (size_t i = 0; i < engines.len; i++)
        str_vec_add_unique(lister->arena, &lister->running_engines,
                           str_from(engines.items[i]->title));
    return true;
}

static bool find_status(Lister *lister, Diag *diag) {
    InstallId id = lister->target->id;
    KubeTarget where = kube_target("v1", "configmaps", id.namespace_name,
                                   str_concat(lister->arena, id.name, STR(USHER_STATUS_SUFFIX)));
    Value config_map;
    return (kube_session_get(lister->target->session, lister->arena, where, &config_map, diag) &&
            status_read(lister->arena, config_map, &lister->activity, diag)) ||
           diag_fail(diag, NO_SPAN, "cannot tell what the controller has done: %s", diag->message);
}

static Value status_of(const Lister *lister, const InventoryEntry *entry) {
    bool is_policy =
        entry->policy && entry->type && !entry->type->is_binding && !entry->is_duplicate;
    return is_policy ? value_get(lister->activity, entry->policy->key) : NO_VALUE;
}

// ---- Entries ----

static Value problem_value(Arena *arena, bool is_error, Str message) {
    return MAP_OF(arena, FIELD("severity", value_cstr(is_error ? "error" : "warning")),
                  FIELD("message", value_string(message)));
}

static Value source_problem_value(Arena *arena, const SourceProblem *problem) {
    Buf text = buf_in(arena);
    diag_render_brief(&text, &problem->diag);
    return problem_value(arena, problem->is_error, buf_str(&text));
}

static void add_activity_problems(ListBuilder *list, Value activity) {
    Value lines = status_word_problems(list->arena, activity);
    for (size_t i = 0; i < value_item_count(lines); i++)
        list_add(list, problem_value(list->arena, true, value_str(lines.items[i])));
}

static Str word_still_registered(Arena *arena, Value ids) {
    StrVec names = {0};
    for (size_t i = 0; i < value_item_count(ids); i++)
        if (!catalog_id_is_for_templates(value_str(ids.items[i])))
            (void)VEC_PUSH(arena, &names, catalog_describe_id(arena, value_str(ids.items[i])));
    return str_concat(arena, STR("still registered: "), str_join(arena, &names, ", "));
}

static Value problems_of(Lister *lister, const InventoryEntry *entry, PolicyState state) {
    Arena *arena = lister->arena;
    const Registered *registered = &lister->snapshot->registered;
    ListBuilder list = {.arena = arena};
    bool has_error = false;
    for (size_t i = 0; i < entry->problems.len; i++) {
        list_add(&list, source_problem_value(arena, entry->problems.items[i]));
        has_error |= entry->problems.items[i]->is_error;
    }
    if (entry->source_error && !has_error)
        list_add(&list, source_problem_value(arena, entry->source_error));
    if (state == STATE_LAST_GOOD && !value_exists(entry->document.value))
        list_add(&list,
                 problem_value(arena, false,
                               word_still_registered(arena, registered_ids(registered, entry))));
    if (state == STATE_REFUSED)
        list_add(&list, problem_value(arena, true,
                                      str_skip(registered->refused,
                                               str_find_char(registered->refused, '\n') + 1)));
    if (policy_document_warns(map_find(&lister->config_maps, value_string(entry->source->key))))
        list_add(&list, problem_value(arena, false, STR(POLICY_MODE_ON_CONFIG_MAP)));
    StrVec missing = {0};
    if (entry->policy && state != STATE_LEFT)
        missing = permission_checker_find(&lister->permissions, &lister->snapshot->catalog,
                                          &entry->bound);
    for (size_t i = 0; i < missing.len; i++)
        list_add(&list, problem_value(arena, true, missing.items[i]));
    add_activity_problems(&list, status_of(lister, entry));
    return list_finish(&list);
}

static Value source_value(const Lister *lister, const InventoryEntry *entry) {
    static const char *const managers[] = {[MANAGED_BY_POLICY_APPLY] = "usher policy",
                                           [MANAGED_BY_INSTALL] = "usher install",
                                           [MANAGED_BY_HELM] = "Helm"};
    Arena *arena = lister->arena;
    if (inventory_is_adopted(entry))
        return MAP_OF(arena, FIELD("type", value_cstr("adopted")));
    Value name = value_string(entry->source->key);
    Str pack = inventory_pack_of(&lister->snapshot->inventory, entry->source);
    ConfigMapManager manager =
        snapshot_manager_of(lister->target->id, map_find(&lister->config_maps, name));
    return MAP_OF(arena, FIELD("type", value_cstr(pack.len ? "pack" : "configMap")),
                  FIELD("pack", value_string_or_absent(pack)), FIELD("configMap", name),
                  FIELD("writtenBy", value_string_or_absent(str_from(managers[manager]))));
}

static const char *engine_of(const InventoryEntry *entry) {
    const KubeObjectRef *ref = &entry->source->source.ref;
    const PolicyDialect *dialect = policy_dialect_of(entry->document.value);
    const PolicyEngine *engine = policy_engine_of(gvk_make(ref->api_version, ref->kind));
    return dialect ? dialect->engine : engine ? engine->title : NULL;
}

static PolicyState state_of(const Lister *lister, const InventoryEntry *entry) {
    PolicyState state = registered_state(lister->arena, &lister->snapshot->registered, entry);
    bool is_left = inventory_is_adopted(entry) &&
                   str_vec_has(&lister->running_engines, str_from(engine_of(entry)));
    return state == STATE_BACKGROUND && is_left ? STATE_LEFT : state;
}

static Value entry_value(Lister *lister, const InventoryEntry *entry) {
    Arena *arena = lister->arena;
    const PolicyDocumentType *type = entry->type;
    const PolicyDialect *dialect = policy_dialect_of(entry->document.value);
    const char *mode = inventory_mode(entry);
    const char *role = !type                ? NULL
                       : type->is_exception ? "exception"
                       : type->is_binding   ? "binding"
                                            : "policy";
    PolicyState state = state_of(lister, entry);
    bool names_policy = type && type->is_binding && entry->bound.len > 0;
    return MAP_OF(
        arena, FIELD("name", value_string(entry->name)), FIELD("kind", value_string(entry->kind)),
        FIELD("role", value_string_or_absent(str_from(role))),
        FIELD("policy", names_policy ? value_string(entry->bound.items[0].policy->name) : NO_VALUE),
        FIELD("dialect",
              value_string_or_absent(dialect && dialect->is_in_tree
                                         ? STR(ADOPT_NATIVE)
                                         : str_lower(arena, str_from(engine_of(entry))))),
        FIELD("source", source_value(lister, entry)),
        FIELD("effect", entry->is_duplicate
                            ? NO_VALUE
                            : map_find(&lister->effects, value_string(entry->title))),
        FIELD("mode", value_string_or_absent(str_from(
                          mode && lister->snapshot->catalog.config.warn_only ? "warn" : mode))),
        FIELD("state", value_cstr(states[state].key)),
        FIELD("background", status_of(lister, entry)),
        FIELD("problems", problems_of(lister, entry, state)));
}

// A policy's bindings follow it, and exceptions come last.
static int compare_entries(const void *left, const void *right) {
    const Value *a = left, *b = right;
    Str policy_a = value_text(*a, "policy"), policy_b = value_text(*b, "policy");
    int order = ORDER(str_is(value_text(*a, "role"), "exception"),
                      str_is(value_text(*b, "role"), "exception"));
    order = order ? order
                  : str_compare(policy_a.len ? policy_a : value_text(*a, "name"),
                                policy_b.len ? policy_b : value_text(*b, "name"));
    order = order ? order : ORDER(policy_a.len, policy_b.len);
    order = order ? order : str_compare(value_text(*a, "name"), value_text(*b, "name"));
    return order ? order : str_compare(value_text(*a, "kind"), value_text(*b, "kind"));
}

bool listing_make(const InstallTarget *target, const Snapshot *snapshot, Value *out,
                  DiagVec *warnings, Diag *diag) {
    Arena *arena = target->arena;
    const Inventory *inventory = &snapshot->inventory;
    Lister lister = {.arena = arena,
                     .target = target,
                     .snapshot = snapshot,
                     .permissions.target = target,
                     .effects.arena = arena,
                     .config_maps.arena = arena};
    Value config_maps = snapshot->sources.config_maps;
    for (size_t i = 0; i < value_item_count(config_maps); i++)
        map_put(&lister.config_maps, value_path(config_maps.items[i], "metadata.name"),
                config_maps.items[i]);
    find_effects(&lister);
    Diag unknown = {0};
    if (!find_running_engines(&lister, &unknown))
        (void)VEC_PUSH(arena, warnings, unknown);
    unknown = (Diag){0};
    if (!find_status(&lister, &unknown))
        (void)VEC_PUSH(arena, warnings, unknown);
    ListBuilder entries = {.arena = arena}, problems = {.arena = arena};
    add_activity_problems(&problems, value_get(lister.activity, STR("")));
    for (size_t i = 0; i < inventory->entries.len; i++) {
        const InventoryEntry *entry = &inventory->entries.items[i];
        if (!entry->is_implied || entry->problems.len > 0)
            list_add(&entries, entry_value(&lister, entry));
    }
    for (size_t i = 0; i < inventory->other_problems.len; i++)
        list_add(&problems, source_problem_value(arena, inventory->other_problems.items[i]));
    if (snapshot->registered.is_probing)
        list_add(&problems,
                 problem_value(arena, false,
                               STR("usher has yet to see that the API server can call it, "
                                   "so new policies do not fail closed")));
    if (lister.permissions.failure.message[0])
        (void)VEC_PUSH(arena, warnings, lister.permissions.failure);
    if (entries.len > 0)
        qsort(entries.items, entries.len, sizeof(Value), compare_entries);
    *out =
        MAP_OF(arena, FIELD("name", value_string(target->id.name)),
               FIELD("namespace", value_string(target->id.namespace_name)),
               FIELD("mode", value_cstr(snapshot->catalog.config.warn_only ? "warn" : "enforce")),
               FIELD("policies", list_finish(&entries)), FIELD("problems", list_finish(&problems)));
    return !arena->exhausted || diag_no_memory(diag);
}

// ---- Text ----

static Str word_source(Arena *arena, Value source) {
    Str pack = value_text(source, "pack"), config_map = value_text(source, "configMap");
    return pack.len         ? str_concat(arena, STR("pack "), pack)
           : config_map.len ? str_concat(arena, STR("ConfigMap "), config_map)
                            : STR("adopted");
}

static Value row_of(Arena *arena, Value entry) {
    size_t state = 0;
    while (!str_is(value_text(entry, "state"), states[state].key))
        state++;
    Str done = status_word_counts(arena, value_field(entry, "background"));
    const Str cells[] = {
        value_text(entry, "name"),
        value_text(entry, "kind"),
        value_text(entry, "dialect"),
        word_source(arena, value_field(entry, "source")),
        value_text(entry, "effect"),
        value_text(entry, "mode"),
        str_format(arena, "%s%s%.*s", states[state].words, done.len ? ": " : "", STR_ARG(done))};
    ListBuilder row = {.arena = arena};
    for (size_t i = 0; i < COUNT_OF(cells); i++)
        list_add(&row, value_string(cells[i].len ? cells[i] : STR("-")));
    return list_finish(&row);
}

static void write_problems(Buf *out, Str heading, Value problems) {
    if (value_item_count(problems) > 0)
        buf_printf(out, "\n%.*s:\n", STR_ARG(heading));
    for (size_t i = 0; i < value_item_count(problems); i++) {
        buf_printf(out, "  %.*s: ", STR_ARG(value_text(problems.items[i], "severity")));
        utf8_add_printable(out, value_text(problems.items[i], "message"));
        buf_add_char(out, '\n');
    }
}

void listing_write(Buf *out, Arena *arena, Value listing) {
    Value entries = value_field(listing, "policies");
    ListBuilder rows = {.arena = arena};
    list_add(&rows, value_word_list(arena, "NAME KIND DIALECT SOURCE EFFECT MODE STATE"));
    for (size_t i = 0; i < value_item_count(entries); i++)
        list_add(&rows, row_of(arena, entries.items[i]));
    if (rows.len > 1)
        report_write_table(out, list_finish(&rows), rows.items[0].len - 1, 0);
    else
        buf_printf(out, "%.*s has no policies.\n", STR_ARG(value_text(listing, "name")));
    if (str_is(value_text(listing, "mode"), "warn"))
        buf_add_cstr(out, "The whole installation is in warn mode.\n");
    for (size_t i = 0; i < value_item_count(entries); i++) {
        Value entry = entries.items[i];
        Str title = str_format(arena, "%.*s '%.*s'", STR_ARG(value_text(entry, "kind")),
                               STR_ARG(value_text(entry, "name")));
        write_problems(out, str_printable(arena, title), value_field(entry, "problems"));
    }
    write_problems(out, STR("The installation"), value_field(listing, "problems"));
}
