#include "cli/audit/fix_plan.h"

#include "base/printable.h"
#include "base/utf8.h"
#include "k8s/object.h"
#include "report/wording.h"

// How many sample objects the plan shows for each resource. The samples differ in the fields that
// change. Every policy gets a sample, even beyond this limit.
#define MAX_SAMPLES 3

AuditFixPlan audit_fix_plan_make(Arena *arena) {
    return (AuditFixPlan){arena, .tally.index.arena = arena, .samples = buf_in(arena)};
}

// A patch's operations and paths, without its values.
static Str shape_of(Arena *arena, Value patch) {
    Buf shape = buf_in(arena);
    for (size_t i = 0; i < value_item_count(patch); i++)
        buf_printf(&shape, "%.*s %.*s\n", STR_ARG(value_text(patch.items[i], "op")),
                   STR_ARG(value_text(patch.items[i], "path")));
    return buf_str(&shape);
}

// Returns true if the result has a change by a policy that is new to the plan.
static bool add_policies(AuditFixPlan *plan, const ScanResult *result) {
    size_t known = plan->policies.len;
    for (size_t i = 0; i < result->outcomes.len; i++) {
        const ScanOutcome *outcome = &result->outcomes.items[i];
        if (outcome->effect == SCAN_WOULD_CHANGE && !str_vec_has(&plan->policies, outcome->policy))
            (void)VEC_PUSH(plan->arena, &plan->policies, str_copy(plan->arena, outcome->policy));
    }
    return plan->policies.len > known;
}

// Returns true if the patch's shape is new for this resource, and there is room for a sample.
static bool add_shape(AuditFixPlan *plan, Arena *scratch, const ScanTarget *target, Value patch) {
    if (!str_eq(plan->sampled_resource, target->name)) {
        plan->sampled_resource = target->name;
        plan->sampled_shapes.len = 0;
    }
    Str shape = shape_of(scratch, patch);
    return plan->sampled_shapes.len < MAX_SAMPLES && !str_vec_has(&plan->sampled_shapes, shape) &&
           VEC_PUSH(plan->arena, &plan->sampled_shapes, str_copy(plan->arena, shape));
}

void audit_fix_plan_add(AuditFixPlan *plan, Arena *scratch, const ScanTarget *target,
                        const ScanResult *result) {
    if (!scan_result_has(result, SCAN_WOULD_CHANGE))
        return;
    scan_tally_add(&plan->tally, scratch, target->name, result, 0);
    if (result->excluded)
        return;
    plan->changes++;
    bool has_new_policy = add_policies(plan, result);
    if (add_shape(plan, scratch, target, result->patch) || has_new_policy)
        report_write_scan(&plan->samples, scratch, result);
}

static void write_rows(Buf *out, const AuditFixPlan *plan) {
    Arena *arena = plan->arena;
    ListBuilder lines = {.arena = arena};
    list_add(&lines, LIST_OF(arena, value_cstr("RESOURCE"), value_cstr("NAMESPACE"),
                             value_cstr("OBJECTS")));
    for (size_t i = 0; i < plan->tally.rows.len; i++) {
        const ScanTallyRow *row = &plan->tally.rows.items[i];
        list_add(&lines,
                 LIST_OF(arena, value_string(row->name), value_string(report_row_namespace(row)),
                         value_string(str_format(arena, "%zu", row->counts.objects)),
                         row->excluded ? value_cstr("excluded, and left alone") : NO_VALUE));
    }
    report_write_table(out, list_finish(&lines), 2, 1);
}

// A pack carries its notice on only one of its policies, so any policy in the same file counts.
static bool file_makes_changes(const AuditFixPlan *plan, const PolicySet *set, const Source *file) {
    for (size_t i = 0; i < policy_set_count(set); i++) {
        const Policy *policy = policy_set_at(set, i);
        if (policy->kind == POLICY_MUTATING && policy->document.span.source == file &&
            (str_vec_has(&plan->policies, policy->name) ||
             str_vec_has(&plan->policies, policy->key)))
            return true;
    }
    return false;
}

static void write_notices(Buf *out, const AuditFixPlan *plan, const PolicySet *set) {
    for (size_t i = 0; i < policy_set_count(set); i++) {
        Node document = policy_set_at(set, i)->document;
        Str notice =
            str_trim(value_str(object_annotation(document.value, "usher.internal/notice")));
        if (notice.len == 0 || policy_set_at(set, i)->part > 0 ||
            !file_makes_changes(plan, set, document.span.source))
            continue;
        buf_add_cstr(out, "Notice:");
        for (Str line; str_next_part(&notice, '\n', &line);) {
            buf_add_char(out, ' ');
            utf8_add_printable(out, line);
        }
        buf_add_cstr(out, "\n\n");
    }
}

void audit_fix_plan_write(Buf *out, const AuditFixPlan *plan, const PolicySet *set, Str context,
                          uint64_t per_second) {
    buf_printf(out, "This changes %zu object%s%s%.*s, at most %zu a second:\n\n", plan->changes,
               plan->changes == 1 ? "" : "s", context.len ? " in the context " : "",
               STR_ARG(str_printable(plan->arena, context)), (size_t)per_second);
    write_rows(out, plan);
    buf_add_cstr(out, "\nFor example:\n");
    buf_add(out, buf_str(&plan->samples));
    buf_add_char(out, '\n');
    write_notices(out, plan, set);
}
