// The report as an object: its metadata, and the hash by which two reports are compared.
#include "controller/reports/internal.h"

#include "base/hash.h"
#include "source/well_known.h"

#define OMITTED_ANNOTATION "usher.internal/omitted-results"
#define NOT_CHECKED_ANNOTATION "usher.internal/not-checked"

// Others may add labels and annotations of their own, which are kept.
static const char *const own_labels[] = {"app.kubernetes.io/managed-by", USHER_INSTANCE_LABEL,
                                         USHER_NAMESPACE_LABEL};
static const char *const own_annotations[] = {OMITTED_ANNOTATION, NOT_CHECKED_ANNOTATION};

static uint64_t hash_own(Value map, const char *const *keys, size_t count) {
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++)
        hash = hash_combine(hash, value_hash(value_field(map, keys[i])));
    return hash;
}

static uint64_t hash_results(Value results) {
    uint64_t hash = 0;
    for (size_t i = 0; i < value_item_count(results); i++)
        hash = hash_combine(hash, policy_report_hash_result(results.items[i]) +
                                      value_exists(value_field(results.items[i], "timestamp")));
    return hash;
}

uint64_t reports_hash(Value report) {
    if (!value_exists(report))
        return 0;
    uint64_t hash = hash_combine(
        hash_own(value_path(report, "metadata.labels"), own_labels, COUNT_OF(own_labels)),
        hash_own(value_path(report, "metadata.annotations"), own_annotations,
                 COUNT_OF(own_annotations)));
    for (size_t i = 0; i < value_member_count(report); i++) {
        Member member = report.members[i];
        Str key = value_str(member.key);
        if (!str_is(key, "metadata"))
            hash += hash_combine(hash_str(key), str_is(key, "results") ? hash_results(member.value)
                                                                       : value_hash(member.value));
    }
    return hash;
}

static Value with_own(Arena *arena, Value map, const char *const *keys, const Value *values,
                      size_t count) {
    MapBuilder builder = map_builder_from(arena, map);
    for (size_t i = 0; i < count; i++)
        map_set(&builder, keys[i], values[i]);
    return value_unless_empty(map_finish(&builder));
}

Value reports_make_object(const ReportKind *kind, Arena *arena, Str namespace_name,
                          const PolicyReport *report, Value stored) {
    if (!value_exists(report->summary))
        return NO_VALUE;
    const Reports *reports = kind->reports;
    const BackgroundOptions *options = background_options(reports->background);
    size_t omitted = report->counts.omitted;
    const Value labels[COUNT_OF(own_labels)] = {value_cstr("usher"), value_string(options->name),
                                                value_string(options->namespace_name)};
    const Value annotations[COUNT_OF(own_annotations)] = {
        omitted ? value_string(str_format(arena, "%zu", omitted)) : NO_VALUE,
        namespace_name.len ? value_string_or_absent(reports_unchecked_resources(reports, arena))
                           : NO_VALUE};
    MapBuilder metadata = map_builder_from(arena, value_field(stored, "metadata"));
    map_set(&metadata, "name", value_string(buf_str(&reports->report_name)));
    map_set(&metadata, "namespace", value_string_or_absent(namespace_name));
    map_set(&metadata, "managedFields", NO_VALUE);
    map_set(&metadata, "labels",
            with_own(arena, value_path(stored, "metadata.labels"), own_labels, labels,
                     COUNT_OF(labels)));
    map_set(&metadata, "annotations",
            with_own(arena, value_path(stored, "metadata.annotations"), own_annotations,
                     annotations, COUNT_OF(annotations)));
    return MAP_OF(arena, FIELD("apiVersion", value_string(gvk_api_version(arena, kind->info->gvk))),
                  FIELD("kind", value_string(kind->info->gvk.kind)),
                  FIELD("metadata", map_finish(&metadata)), FIELD("summary", report->summary),
                  FIELD("results", value_unless_empty(report->results)));
}
