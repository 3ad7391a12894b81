#include "report/migration.h"

#include "base/utf8.h"
#include "policy/dialect/dialect.h"
#include "report/wording.h"

typedef enum {
    MIGRATION_RUNS,
    MIGRATION_PARTIAL,
    MIGRATION_UNSUPPORTED,
    MIGRATION_INVALID,
    MIGRATION_STATUS_COUNT,
} MigrationStatus;

static const struct {
    const char *key, *heading, *one, *many;
} statuses[MIGRATION_STATUS_COUNT] = {
    [MIGRATION_RUNS] = {"runs", "Runs unchanged", "runs", "run"},
    [MIGRATION_PARTIAL] = {"partial", "Loads, but does not do all of its work in a cluster",
                           "runs in part", "run in part"},
    [MIGRATION_UNSUPPORTED] = {"unsupported", "Does not run", "does not run", "do not run"},
    [MIGRATION_INVALID] = {"invalid", "Has an error", "has an error", "have an error"},
};

// ---- What the set made of each document ----

typedef struct {
    const Policy *policy; // the first part
    unsigned actions;     // at admission
    bool is_bound, has_copies, is_audited, has_expired;
    bool is_enforced; // under some binding that is not in warn mode
    const Diag *failure;
} DocumentUse;

typedef struct {
    MapBuilder indexes; // from the address of a document's members to its index
    DocumentUse *uses;
} UseTable;

static DocumentUse *use_of(const UseTable *table, Node document) {
    return &table->uses[map_find(&table->indexes, policy_document_address(document)).integer];
}

static void note_use(DocumentUse *use, const Policy *policy, const PolicyBinding *binding) {
    use->policy = use->policy ? use->policy : policy;
    use->has_copies |= policy->is_copy;
    if (!binding)
        return;
    use->is_bound = true;
    use->is_enforced |= !binding->warn_only;
    use->actions |= policy->skips_admission ? 0 : binding->actions;
    use->is_audited |= !policy->skips_background && !binding->skips_background;
}

static void note_exception(const UseTable *table, const PolicyException *exception, Value now) {
    DocumentUse *use = use_of(table, exception->own.document);
    use->is_bound = true;
    use->has_expired = policy_exception_has_expired(exception, now);
}

static void note_uses(const UseTable *table, const PolicySet *set, Value now) {
    for (size_t i = 0; i < policy_set_count(set); i++) {
        const Policy *policy = policy_set_at(set, i);
        if (policy->is_preparatory)
            continue;
        note_use(use_of(table, policy->document), policy, NULL);
        for (size_t j = 0; j < policy->binding_count; j++) {
            const PolicyBinding *binding = &policy->bindings[j];
            note_use(use_of(table, policy->document), policy, binding);
            note_use(use_of(table, binding->document), policy, binding);
            for (size_t k = 0; k < binding->exceptions.len; k++)
                note_exception(table, binding->exceptions.items[k], now);
        }
    }
    const SkippedPolicyVec *skipped = policy_set_skipped(set);
    for (size_t i = 0; i < skipped->len; i++)
        use_of(table, skipped->items[i].document)->failure = &skipped->items[i].cause;
}

// ---- Entries ----

static const char *effect_of(const DocumentUse *use) {
    static const char *const verbs[POLICY_KIND_COUNT] = {[POLICY_MUTATING] = "mutates",
                                                         [POLICY_GENERATING] = "generates",
                                                         [POLICY_DELETING] = "deletes"};
    const char *none = "has no effect";
    if (!use->is_bound)
        return none;
    if (!use->policy)
        return use->has_expired ? "has expired" : "excuses";
    if (use->policy->kind != POLICY_VALIDATING)
        return policy_acts_at_admission(use->policy) || use->policy->background ||
                       use->policy->cluster_limit
                   ? verbs[use->policy->kind]
                   : none;
    if (use->actions & (ACTION_DENY | ACTION_WARN))
        return use->actions & ACTION_DENY ? "denies" : "warns";
    return use->actions || use->is_audited ? "audits" : none;
}

static MigrationStatus status_of(const DocumentUse *use) {
    if (use->failure)
        return use->failure->code == DIAG_UNSUPPORTED ? MIGRATION_UNSUPPORTED : MIGRATION_INVALID;
    return use->policy && use->policy->cluster_limit ? MIGRATION_PARTIAL : MIGRATION_RUNS;
}

static Value source_of(Arena *arena, Span span) {
    return value_string_or_absent(report_span_source(arena, span));
}

static Value entry_of(Arena *arena, Node document, const DocumentUse *use) {
    const Diag *failure = use->failure;
    MapBuilder entry = {.arena = arena};
    map_set(&entry, "source", source_of(arena, document.span));
    map_set(&entry, "engine", value_cstr(policy_dialect_of(document.value)->engine));
    map_set(&entry, "kind", value_field(document.value, "kind"));
    map_set(&entry, "name", value_string(policy_document_name(arena, document.value)));
    map_set(&entry, "status", value_cstr(statuses[status_of(use)].key));
    if (failure) {
        map_set(&entry, "at", source_of(arena, failure->span));
        map_set(&entry, "reason", value_cstr(failure->message));
        map_set(&entry, "fix", value_string_or_absent(str_from(failure->fix)));
    } else {
        map_set(&entry, "effect", value_cstr(effect_of(use)));
        if (use->policy && use->is_bound && !use->is_enforced)
            map_set(&entry, "mode", value_cstr("warn"));
        map_set(&entry, "autogen", value_bool(use->has_copies));
        if (use->policy)
            map_set(&entry, "reason", value_string_or_absent(str_from(use->policy->cluster_limit)));
    }
    return map_finish(&entry);
}

Value migration_entries(Arena *arena, const PolicySet *set, const NodeVec *documents, Value now) {
    UseTable table = {{.arena = arena}, ARENA_NEW(arena, DocumentUse, documents->len)};
    for (size_t i = 0; i < documents->len; i++)
        map_put(&table.indexes, policy_document_address(documents->items[i]),
                value_int((int64_t)i));
    if (!table.uses || arena->exhausted)
        return NO_VALUE;
    note_uses(&table, set, now);
    ListBuilder entries = {.arena = arena};
    for (size_t i = 0; i < documents->len; i++)
        list_add(&entries,
                 entry_of(arena, documents->items[i], use_of(&table, documents->items[i])));
    return list_finish(&entries);
}

// ---- Text ----

static void write_detail(Buf *out, const char *label, Str text) {
    if (text.len == 0)
        return;
    buf_printf(out, "    %s", label);
    utf8_add_printable(out, text);
    buf_add_char(out, '\n');
}

static void write_entry(Buf *out, Arena *arena, Value entry) {
    Str at = value_text(entry, "at"), effect = value_text(entry, "effect");
    at = at.len ? at : value_text(entry, "source");
    buf_add_cstr(out, "  ");
    utf8_add_printable(out, str_format(arena, "%.*s%s%.*s %.*s", STR_ARG(at), at.len ? ": " : "",
                                       STR_ARG(value_text(entry, "kind")),
                                       STR_ARG(value_text(entry, "name"))));
    if (effect.len > 0)
        buf_printf(out, " %.*s%s", STR_ARG(effect),
                   value_is_true(value_field(entry, "autogen")) ? ", in workloads too" : "");
    buf_add_cstr(out, value_exists(value_field(entry, "mode")) ? " (in warn mode)" : "");
    buf_add_char(out, '\n');
    write_detail(out, "at: ", value_text(entry, "field"));
    write_detail(out, "why: ", value_text(entry, "reason"));
    write_detail(out, "fix: ", value_text(entry, "fix"));
}

void migration_write(Buf *out, Arena *arena, Value entries, size_t other_errors) {
    size_t counts[MIGRATION_STATUS_COUNT] = {0}, total = value_item_count(entries);
    for (MigrationStatus status = 0; status < MIGRATION_STATUS_COUNT; status++) {
        for (size_t i = 0; i < total; i++) {
            if (!str_is(value_text(entries.items[i], "status"), statuses[status].key))
                continue;
            if (counts[status]++ == 0)
                buf_printf(out, "%s:\n", statuses[status].heading);
            write_entry(out, arena, entries.items[i]);
        }
        buf_add_cstr(out, counts[status] ? "\n" : "");
    }
    buf_printf(out, "%zu %s", total, total == 1 ? "document" : "documents");
    for (MigrationStatus status = 0; status < MIGRATION_STATUS_COUNT; status++)
        if (counts[status] || status == MIGRATION_RUNS)
            buf_printf(out, "%s%zu %s", status ? ", " : ": ", counts[status],
                       counts[status] == 1 ? statuses[status].one : statuses[status].many);
    if (other_errors > 0)
        buf_printf(out, "; %zu other error%s in the files", other_errors,
                   other_errors == 1 ? "" : "s");
    buf_add_char(out, '\n');
}
