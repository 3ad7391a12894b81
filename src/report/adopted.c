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

ReportDifferenceVec report_differences(const Report *report) {
    static const struct {
        const char *verdict, *heading;
    } sorts[] = {{"fail", "Fails only in usher"},
                 {"pass", "Fails only in the old engine"},
                 {"none", "Fails in the old engine, and usher did not judge it"}};
    Value differences = value_field(report->audit.comparison, "differences");
    ReportDifferenceVec all = {0};
    for (size_t sort = 0; sort < COUNT_OF(sorts); sort++) {
        for (size_t i = 0; i < value_item_count(differences); i++) {
            Value one = differences.items[i];
            if (!str_is(value_text(one, "usher"), sorts[sort].verdict))
                continue;
            Str namespace_name = value_text(one, "namespace");
            Str subject =
                str_format(report->arena, "%.*s %.*s%s%.*s", STR_ARG(value_text(one, "kind")),
                           STR_ARG(namespace_name), namespace_name.len ? "/" : "",
                           STR_ARG(value_text(one, "name")));
            (void)VEC_PUSH(report->arena, &all,
                           (ReportDifference){sorts[sort].heading, subject,
                                              value_text(one, "policy"),
                                              value_text(one, "message")});
        }
    }
    return all;
}

Str report_comparison_totals(const Report *report) {
    Value comparison = report->audit.comparison;
    Buf text = buf_in(report->arena);
    int64_t unknown = value_int_or(value_field(comparison, "unknown"), 0);
    buf_printf(&text, "Compared with the old engine's audit: %zu the same, %zu different",
               (size_t)value_int_or(value_field(comparison, "agreed"), 0),
               value_item_count(value_field(comparison, "differences")));
    if (unknown > 0)
        buf_printf(&text, "; it has no record of %zu of usher's failures", (size_t)unknown);
    return buf_str(&text);
}

static Str with_message(Arena *arena, Str text, Str message) {
    return message.len ? str_format(arena, "%.*s: %.*s", STR_ARG(text), STR_ARG(message)) : text;
}

Str report_difference_text(Arena *arena, const ReportDifference *difference) {
    return with_message(arena, str_from(difference->heading), difference->message);
}

void report_write_comparison(Buf *out, const Report *report) {
    Arena *arena = report->arena;
    ReportDifferenceVec all = report_differences(report);
    for (size_t i = 0; i < all.len; i++) {
        const ReportDifference *one = &all.items[i];
        if (i == 0 || one->heading != one[-1].heading)
            buf_printf(out, "%s%s:\n", i ? "\n" : "", one->heading);
        buf_add_cstr(out, "  ");
        utf8_add_printable(
            out, with_message(arena, with_message(arena, one->subject, one->policy), one->message));
        buf_add_char(out, '\n');
    }
    buf_printf(out, "%s%.*s\n\n", all.len ? "\n" : "", STR_ARG(report_comparison_totals(report)));
}
