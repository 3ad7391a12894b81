#include "scan/policy_report.h"

#include "base/hash.h"
#include "data/build.h"
#include "data/json.h"
#include "k8s/object.h"

#include <stdlib.h>

#define MAX_SCRATCH_MEMORY (256 * MIB)

// The findings about one object, under the workload that they count for.
typedef struct {
    WorkloadRef workload;
    Value findings;
    bool is_stored; // there is one finding, which is from the stored report
} ReportMember;

// A result that is to be listed, if there is room.
typedef struct {
    const WorkloadRef *workload; // NULL for a note
    Value finding;
    uint32_t position; // in the report
    uint32_t rank;     // how many results of the same policy and severity come before it
    uint8_t priority;
} ReportRow;

typedef struct {
    Arena *arena, scratch;
    const PolicyReportInput *input;
    PolicyReportCounts counts;
    VEC(ReportRow) rows;
    MapBuilder ranks; // from a hash of a policy and a result to the number of its rows
} ReportBuilder;

typedef VEC(Value) FindingVec;

// ---- Subjects ----

Value policy_report_subject(Arena *arena, Value object) {
    Value subject = workload_trim(arena, object);
    bool can_own = workload_kind_of(gvk_of(object)) != NULL;
    if (can_own || workload_controller_of(object).kind.len == 0)
        return subject;
    subject = value_with_path(arena, subject, "metadata.name", NO_VALUE);
    return value_with_path(arena, subject, "metadata.uid", NO_VALUE);
}

Value policy_report_subject_of(Arena *arena, Value reference) {
    if (reference.kind != VALUE_MAP)
        return NO_VALUE;
    return MAP_OF(arena, FIELD("apiVersion", value_field(reference, "apiVersion")),
                  FIELD("kind", value_field(reference, "kind")),
                  FIELD("metadata", MAP_OF(arena, FIELD("name", value_field(reference, "name")),
                                           FIELD("uid", value_field(reference, "uid")))));
}

Value policy_report_finding_of(Arena *arena, Value result) {
    return value_with(arena, value_with(arena, result, STR("resources"), NO_VALUE),
                      STR("timestamp"), NO_VALUE);
}

Value policy_report_split_messages(Arena *arena, Value findings) {
    ListBuilder list = {.arena = arena};
    for (size_t i = 0; i < value_item_count(findings); i++) {
        Value finding = findings.items[i], message = value_field(finding, "message");
        list_add(&list, value_exists(message) ? value_with(arena, finding, STR("message"), NO_VALUE)
                                              : finding);
        list_add(&list, message);
    }
    return list_finish(&list);
}

uint64_t policy_report_hash_result(Value result) {
    uint64_t hash = 0;
    for (size_t i = 0; i < value_member_count(result); i++) {
        Member member = result.members[i];
        if (!str_is(value_str(member.key), "timestamp"))
            hash += hash_combine(value_hash(member.key), value_hash(member.value));
    }
    return hash;
}

// ---- Grouping by workload ----

static Str group_of(WorkloadRef ref) {
    return gvk_make(ref.api_version, ref.kind).group;
}

static int compare_workloads(WorkloadRef a, WorkloadRef b) {
    int order = str_compare(a.kind, b.kind);
    order = order ? order : str_compare(a.name, b.name);
    return order ? order : str_compare(group_of(a), group_of(b));
}

// The first member of a workload gives the reference, so a member that knows the uid comes first.
// Members that share their findings end up side by side.
static int compare_members(const void *left, const void *right) {
    const ReportMember *a = left, *b = right;
    int order = compare_workloads(a->workload, b->workload);
    order = order ? order : ORDER(a->is_stored, b->is_stored);
    order = order ? order : -str_compare(a->workload.uid, b->workload.uid);
    order = order ? order : str_compare(a->workload.api_version, b->workload.api_version);
    return order ? order : ORDER((uintptr_t)a->findings.ptr, (uintptr_t)b->findings.ptr);
}

static Value key_of_owner(WorkloadRef ref) {
    uint64_t kind = hash_combine(hash_str(ref.api_version), hash_str(ref.kind));
    return value_int((int64_t)hash_combine(kind, hash_str(ref.name)));
}

static bool controller_of(void *owners, Str namespace_name, WorkloadRef owner, WorkloadRef *out) {
    (void)namespace_name;
    Value subject = map_find(owners, key_of_owner(owner));
    *out = workload_controller_of(subject);
    return value_exists(subject);
}

static bool may_be_kept(const PolicyReportInput *input, Value result) {
    Value id = finding_policy_id(result);
    return finding_result(result) != FINDING_RESULT_COUNT && finding_is_listed(result) &&
           !finding_is_not_checked(result) && !finding_is_preview(result) &&
           value_item_count(value_field(result, "resources")) > 0 &&
           (value_is_true(value_find(input->policies, id)) ||
            value_exists(value_find(input->unloaded, finding_binding_id(result))));
}

static ReportMember *find_members(ReportBuilder *builder, size_t *count) {
    Arena *arena = builder->arena;
    const PolicyReportInput *input = builder->input;
    ReportMember *members =
        ARENA_RAW(arena, ReportMember, input->objects.len + value_item_count(input->stored));
    MapBuilder owners = {.arena = arena};
    for (size_t i = 0; i < input->objects.len; i++) {
        Value subject = input->objects.items[i].subject;
        bool is_preview = finding_is_preview(value_at(input->objects.items[i].findings, 0));
        if (!is_preview && workload_kind_of(gvk_of(subject)))
            map_put(&owners, key_of_owner(workload_ref_to(subject)), subject);
    }
    *count = 0;
    for (size_t i = 0; members && i < input->objects.len; i++) {
        PolicyReportObject object = input->objects.items[i];
        WorkloadRef workload =
            workload_of(object.subject, &(WorkloadOwners){&owners, controller_of});
        members[(*count)++] = (ReportMember){
            workload.kind.len ? workload : workload_ref_to(object.subject), object.findings};
    }
    for (size_t i = 0; members && i < value_item_count(input->stored); i++) {
        Value result = input->stored.items[i];
        if (!may_be_kept(input, result))
            continue;
        Value subject =
            policy_report_subject_of(arena, value_at(value_field(result, "resources"), 0));
        members[(*count)++] =
            (ReportMember){workload_ref_to(subject),
                           LIST_OF(arena, policy_report_finding_of(arena, result)), true};
    }
    if (*count > 0)
        qsort(members, *count, sizeof *members, compare_members);
    return members;
}

// ---- One workload ----

static int compare_field(Value a, Value b, const char *path) {
    return str_compare(value_text(a, path), value_text(b, path));
}

static int compare_policies(Value a, Value b) {
    int order = compare_field(a, b, "policy");
    return order ? order : compare_field(a, b, "source");
}

// Within a policy, the most severe finding comes first, and then one of the workload itself.
static int compare_findings(const void *left, const void *right) {
    const Value *a = left, *b = right;
    if (value_same(*a, *b))
        return 0;
    int order = compare_policies(*a, *b);
    order = order ? order : ORDER(finding_result(*b), finding_result(*a));
    order = order ? order : ORDER(finding_is_listed(*b), finding_is_listed(*a));
    static const char *const paths[] = {"properties.foundIn", "rule", "message"};
    for (size_t i = 0; !order && i < COUNT_OF(paths); i++)
        order = compare_field(*a, *b, paths[i]);
    Value own = value_field(*a, "properties"), other = value_field(*b, "properties");
    for (size_t i = 0; !order && i < size_min(value_member_count(own), value_member_count(other));
         i++)
        order = str_compare(value_str(value_child(own, i)), value_str(value_child(other, i)));
    return order;
}

static uint8_t priority_of(const WorkloadRef *workload, FindingResult result) {
    if (!workload)
        return result == FINDING_ERROR ? 0 : 2;
    return result >= FINDING_WARN ? 1 : result == FINDING_ERROR ? 2 : 3;
}

static void add_result(ReportBuilder *builder, const WorkloadRef *workload, Value finding) {
    FindingResult result = finding_result(finding);
    builder->counts.results[result]++;
    if (!finding_is_listed(finding))
        return;
    Value key = value_int((int64_t)hash_combine(finding_policy_id(finding).uinteger, result));
    int64_t rank = value_int_or(map_find(&builder->ranks, key), 0);
    map_put(&builder->ranks, key, value_int(rank + 1));
    builder->counts.omitted++;
    if (rank >= POLICY_REPORT_MAX_RESULTS)
        return;
    finding = value_map(builder->arena, finding.members, value_member_count(finding));
    (void)VEC_PUSH(builder->arena, &builder->rows,
                   (ReportRow){.workload = workload,
                               .finding = finding,
                               .position = (uint32_t)builder->rows.len,
                               .rank = (uint32_t)rank,
                               .priority = priority_of(workload, result)});
}

// Tells apart what one policy checks on one object.
static Value key_of_check(Value finding) {
    uint64_t hash = hash_combine(hash_str(value_text(finding, "rule")), finding_result(finding));
    Value properties = value_field(finding, "properties");
    return value_int((int64_t)hash_combine(
        hash, hash_str(value_str(value_field(properties, "cel.validationIndex")))));
}

// A Deployment, its ReplicaSets and its pods repeat each other, in messages that may name the
// object. So each check is listed once. A policy passes once, and only if nothing is listed.
static void add_policy(ReportBuilder *builder, const WorkloadRef *workload, const Value *findings,
                       size_t count) {
    MapBuilder added = {.arena = &builder->scratch};
    for (size_t i = 0; i < count && (i == 0 || finding_is_listed(findings[i])); i++) {
        Value key = count > 1 ? key_of_check(findings[i]) : value_null();
        if (value_exists(map_find(&added, key)))
            continue;
        map_put(&added, key, value_null());
        add_result(builder, workload, findings[i]);
    }
}

static bool is_unknown(const PolicyReportInput *input, const ReportMember *stored,
                       const MapBuilder *unchecked) {
    Value finding = value_at(stored->findings, 0), id = finding_policy_id(finding);
    Str found_in = value_text(finding, "properties.foundIn");
    return value_exists(map_find(unchecked, id)) ||
           value_exists(value_find(input->unloaded, finding_binding_id(finding))) ||
           value_exists(
               value_get(input->unlisted, found_in.len ? found_in : stored->workload.kind)) ||
           value_exists(value_get(input->unlisted, stored->workload.api_version));
}

// This goes by the addresses, so it notices only repeats that share their memory.
static bool is_first_sight(MapBuilder *seen, Value finding, Value message) {
    size_t count = seen->len;
    map_put(seen, value_int((int64_t)hash_combine(finding.uinteger, message.uinteger)),
            value_null());
    return seen->len > count;
}

static FindingVec gather(ReportBuilder *builder, const ReportMember *members, size_t count) {
    Arena *scratch = &builder->scratch;
    FindingVec findings = {0};
    MapBuilder unchecked = {.arena = scratch}, seen = {.arena = scratch};
    for (const ReportMember *member = members; member < members + count; member++) {
        if (member->is_stored
                ? !is_unknown(builder->input, member, &unchecked)
                : member > members && value_same(member->findings, member[-1].findings))
            continue;
        for (size_t i = 0; i < value_item_count(member->findings); i++) {
            Value finding = member->findings.items[i], id = finding_policy_id(finding);
            Value message = value_at(member->findings, i + 1);
            message = message.kind == VALUE_STRING ? member->findings.items[++i] : NO_VALUE;
            if (!member->is_stored && !value_is_true(value_find(builder->input->policies, id)))
                continue;
            if (finding_is_not_checked(finding))
                map_put(&unchecked, id, value_null());
            if (count > 1 && !is_first_sight(&seen, finding, message))
                continue;
            if (value_exists(message))
                finding = value_with(scratch, finding, STR("message"), message);
            (void)VEC_PUSH(scratch, &findings, finding);
        }
    }
    return findings;
}

static void add_workload(ReportBuilder *builder, const ReportMember *members, size_t count) {
    arena_reset(&builder->scratch);
    FindingVec findings = gather(builder, members, count);
    if (findings.len > 0)
        qsort(findings.items, findings.len, sizeof(Value), compare_findings);
    for (size_t first = 0, end = 0; first < findings.len; first = end) {
        while (end < findings.len && !compare_policies(findings.items[first], findings.items[end]))
            end++;
        add_policy(builder, &members[0].workload, findings.items + first, end - first);
    }
    builder->arena->exhausted |= builder->scratch.exhausted;
}

// ---- The list ----

// Policies take turns, so that one with thousands of failures does not crowd out the others.
static int compare_importance(const void *left, const void *right) {
    const ReportRow *a = left, *b = right;
    int order = ORDER(a->priority, b->priority);
    order = order ? order : ORDER(a->rank, b->rank);
    return order ? order : ORDER(a->position, b->position);
}

static int compare_positions(const void *left, const void *right) {
    const ReportRow *a = left, *b = right;
    return ORDER(a->position, b->position);
}

static Value make_result(ReportBuilder *builder, const ReportRow *row, const MapBuilder *times) {
    Arena *arena = builder->arena;
    const WorkloadRef *workload = row->workload;
    MapBuilder result = map_builder_from(arena, row->finding);
    if (workload) {
        Str namespace_name = builder->input->namespace_name;
        Value reference = MAP_OF(arena, FIELD("apiVersion", value_string(workload->api_version)),
                                 FIELD("kind", value_string(workload->kind)),
                                 FIELD("namespace", value_string_or_absent(namespace_name)),
                                 FIELD("name", value_string(workload->name)),
                                 FIELD("uid", value_string_or_absent(workload->uid)));
        map_set(&result, "resources", LIST_OF(arena, reference));
    }
    uint64_t hash = policy_report_hash_result(map_finish(&result));
    Value time = map_find(times, value_int((int64_t)hash));
    if (!value_exists(time))
        time = MAP_OF(arena, FIELD("seconds", value_int(builder->input->now)),
                      FIELD("nanos", value_int(0)));
    map_set(&result, "timestamp", time);
    return map_finish(&result);
}

static Value list_results(ReportBuilder *builder) {
    ListBuilder list = {.arena = builder->arena};
    ReportRow *rows = builder->rows.items;
    if (builder->rows.len == 0)
        return list_finish(&list);
    Value stored = builder->input->stored;
    MapBuilder times = {.arena = builder->arena};
    for (size_t i = 0; i < value_item_count(stored); i++)
        map_put(&times, value_int((int64_t)policy_report_hash_result(stored.items[i])),
                value_field(stored.items[i], "timestamp"));
    qsort(rows, builder->rows.len, sizeof *rows, compare_importance);
    size_t count = 0;
    for (size_t bytes = 0; count < size_min(builder->rows.len, POLICY_REPORT_MAX_RESULTS);
         count++) {
        rows[count].finding = make_result(builder, &rows[count], &times);
        // The API server writes JSON as Go does, in which some characters take six bytes.
        arena_reset(&builder->scratch);
        Buf text = buf_in(&builder->scratch);
        json_write(&text, rows[count].finding, JSON_GO);
        bytes += text.len + 1;
        if (bytes > POLICY_REPORT_MAX_BYTES)
            break;
    }
    builder->counts.omitted -= count;
    qsort(rows, count, sizeof *rows, compare_positions);
    for (size_t i = 0; i < count; i++)
        list_add(&list, rows[i].finding);
    return list_finish(&list);
}

static Value make_summary(Arena *arena, const PolicyReportCounts *counts) {
    MapBuilder summary = {.arena = arena};
    size_t total = 0;
    for (size_t i = 0; i < FINDING_RESULT_COUNT; i++) {
        map_set(&summary, finding_result_names[i], value_int((int64_t)counts->results[i]));
        total += counts->results[i];
    }
    return total > 0 ? map_finish(&summary) : NO_VALUE;
}

bool policy_report_build(Arena *arena, const PolicyReportInput *input, PolicyReport *out) {
    ReportBuilder builder = {.arena = arena,
                             .scratch = arena_make(MAX_SCRATCH_MEMORY),
                             .input = input,
                             .ranks.arena = arena};
    for (size_t i = 0; i < value_item_count(input->notes); i++)
        add_result(&builder, NULL, input->notes.items[i]);
    size_t count;
    const ReportMember *members = find_members(&builder, &count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && !compare_workloads(members[first].workload, members[end].workload))
            end++;
        add_workload(&builder, members + first, end - first);
    }
    Value results = list_results(&builder), summary = make_summary(arena, &builder.counts);
    *out = (PolicyReport){value_exists(summary) ? results : NO_VALUE, summary, builder.counts};
    arena_free(&builder.scratch);
    return !arena->exhausted;
}
