#include "report/adopted.h"

#include "base/utf8.h"
#include "policy/dialect/dialect.h"
#include "report/format/format.h"
#include "report/migration.h"
#include "source/adopted.h"

// A map from the address of each document that the set left out to the path of the field at fault.
static Value failed_fields(Arena *arena, const PolicySet *set) {
    MapBuilder fields = {.arena = arena};
    const SkippedPolicyVec *skipped = policy_set_skipped(set);
    for (size_t i = 0; i < skipped->len; i++) {
        const SkippedPolicy *one = &skipped->items[i];
        map_put(&fields, policy_document_address(one->document),
                value_string(adopted_field_path(arena, one->document, one->cause.span)));
    }
    return map_finish(&fields);
}

// Returns a map from the key of each source that does not load to its title.
static Value list_adopted(Report *report, const Catalog *catalog, Value now) {
    Arena *arena = report->arena;
    Value all = migration_entries(arena, catalog->set, &catalog->documents, now);
    Value fields = failed_fields(arena, catalog->set);
    ListBuilder entries = {.arena = arena};
    MapBuilder failed = {.arena = arena};
    for (size_t i = 0; i < value_item_count(all); i++) {
        Node document = catalog->documents.items[i];
        const CatalogSource *source = catalog_source_of(arena, catalog, document);
        if (!source || !source_is_adopted(source->source.ref))
            continue;
        KubeObjectRef ref = kube_object_ref(document.value);
        Str name = str_format(arena, "%.*s%s%.*s", STR_ARG(ref.namespace_name),
                              ref.namespace_name.len ? "/" : "", STR_ARG(ref.name));
        Value field = value_find(fields, policy_document_address(document));
        MapBuilder entry = map_builder_from(arena, all.items[i]);
        map_set(&entry, "name", value_string(name));
        map_set(&entry, "source", NO_VALUE);
        map_set(&entry, "at", NO_VALUE);
        map_set(&entry, "field", value_string_or_absent(value_str(field)));
        list_add(&entries, map_finish(&entry));
        if (value_exists(field))
            map_put(
                &failed, value_string(source_key(arena, ref)),
                value_string(str_format(arena, "%.*s '%.*s'", STR_ARG(ref.kind), STR_ARG(name))));
    }
    report->audit.adopted = list_finish(&entries);
    return map_finish(&failed);
}

static void skip_unread_kind(Report *report, KubeObjectRef kind) {
    Str group = gvk_make(kind.api_version, kind.kind).group;
    ScanSkip skip = {str_format(report->arena, "%.*s%s%.*s", STR_ARG(kind.kind),
                                kind.kind.len ? "." : "", STR_ARG(group)),
                     STR("its objects cannot be listed")};
    report->is_broken |= !VEC_PUSH(report->arena, &report->audit.skips, skip);
}

void report_add_catalog(Report *report, const Catalog *catalog, bool lists_adopted, Value now) {
    Arena *arena = report->arena;
    Value failed = lists_adopted ? list_adopted(report, catalog, now) : NO_VALUE;
    StrVec errors = {0}, warnings = {0};
    for (size_t i = 0; i < catalog->problems.len; i++) {
        const SourceProblem *problem = &catalog->problems.items[i];
        Str key = source_key(arena, problem->source), title = value_str(value_get(failed, key));
        Diag diag = problem->diag;
        if (str_is(problem->source.kind, "ConfigMap"))
            diag_set(&diag, diag.span, "the installed ConfigMap '%.*s'%s: %s", STR_ARG(key),
                     problem->is_error ? " is broken" : "", diag.message);
        if (source_is_adopted(problem->source) && problem->source.name.len == 0)
            skip_unread_kind(report, problem->source);
        if (title.len > 0 && (problem->is_error || diag.code == DIAG_UNSUPPORTED)) {
            report_keep_note(report, problem->is_error, key, &diag);
            report->is_broken |= !VEC_PUSH(arena, problem->is_error ? &errors : &warnings, title);
        } else if (problem->is_error) {
            report_add_error(report, key, &diag);
        } else {
            report_add_warning(report, &diag);
        }
    }
    report_print_left_out(report, &warnings, false);
    report_print_left_out(report, &errors, true);
}

// ---- The comparison ----

void report_add_comparison(Report *report, Comparison *comparison) {
    comparison_finish(comparison);
    report->has_failures = comparison->differences.len > 0;
    report->audit.comparison =
        MAP_OF(report->arena, FIELD("agreed", value_int((int64_t)comparison->agreed)),
               FIELD("unknown", value_int((int64_t)comparison->unknown)),
               FIELD("differences", list_finish(&comparison->differences)));
}

static void write_differences(Buf *out, Arena *arena, Value differences, const char *verdict,
                              const char *heading) {
    size_t count = 0;
    for (size_t i = 0; i < value_item_count(differences); i++) {
        Value one = differences.items[i];
        if (!str_is(value_text(one, "usher"), verdict))
            continue;
        Str namespace_name = value_text(one, "namespace"), message = value_text(one, "message");
        buf_printf(out, "%s  ", count++ ? "" : heading);
        utf8_add_printable(
            out, str_format(arena, "%.*s %.*s%s%.*s: %.*s%s%.*s", STR_ARG(value_text(one, "kind")),
                            STR_ARG(namespace_name), namespace_name.len ? "/" : "",
                            STR_ARG(value_text(one, "name")), STR_ARG(value_text(one, "policy")),
                            message.len ? ": " : "", STR_ARG(message)));
        buf_add_char(out, '\n');
    }
    buf_add_cstr(out, count ? "\n" : "");
}

void report_write_comparison(Buf *out, const Report *report) {
    Value comparison = report->audit.comparison;
    Value differences = value_field(comparison, "differences");
    write_differences(out, report->arena, differences, "fail", "Fails only in usher:\n");
    write_differences(out, report->arena, differences, "pass", "Fails only in the old engine:\n");
    write_differences(out, report->arena, differences, "none",
                      "Fails in the old engine, and usher did not judge it:\n");
    int64_t unknown = value_int_or(value_field(comparison, "unknown"), 0);
    buf_printf(out, "Compared with the old engine's audit: %zu the same, %zu different",
               (size_t)value_int_or(value_field(comparison, "agreed"), 0),
               value_item_count(differences));
    if (unknown > 0)
        buf_printf(out, "; it has no record of %zu of usher's failures", (size_t)unknown);
    buf_add_cstr(out, "\n\n");
}
