#include "rollout/impact.h"

#include "base/utf8.h"
#include "report/wording.h"

#define PAGE_SIZE 250
#define MAX_EXAMPLES 5
#define UNREMARKABLE (1u << SCAN_PASSED | 1u << SCAN_EXCEPTED)

// ---- Which policies ----

static Value id_of(Arena *arena, BoundPolicy bound) {
    return value_string(str_format(arena, "%.*s/%zu/%.*s", STR_ARG(bound.policy->key),
                                   bound.policy->part, STR_ARG(bound.binding->key)));
}

static void note_bound(MapBuilder *ids, const InventoryEntry *entry) {
    for (size_t i = 0; i < entry->bound.len; i++)
        map_put(ids, id_of(ids->arena, entry->bound.items[i]), value_bool(true));
}

BoundPolicyVec impact_find_bound(Arena *arena, const Inventory *after,
                                 const PolicyChangeVec *changes) {
    MapBuilder ids = {.arena = arena};
    for (size_t i = 0; i < changes->len; i++) {
        const PolicyChange *change = &changes->items[i];
        if (change->after)
            note_bound(&ids, change->after);
        if (change->before && inventory_is_exception(change->before))
            note_bound(&ids, change->before);
    }
    BoundPolicyVec found = {0};
    const PolicySet *set = after->catalog->set;
    for (size_t i = 0; i < policy_set_count(set); i++) {
        const Policy *policy = policy_set_at(set, i);
        for (size_t j = 0; j < policy->binding_count; j++) {
            BoundPolicy bound = {policy, &policy->bindings[j]};
            if (value_exists(map_find(&ids, id_of(arena, bound))))
                (void)VEC_PUSH(arena, &found, bound);
        }
    }
    return found;
}

// ---- The audit ----

typedef struct {
    Arena *arena;
    Impact *impact;
} ImpactCounter;

static bool on_result(void *self, Arena *scratch, const ScanTarget *target,
                      const ScanResult *result) {
    (void)target;
    const ImpactCounter *counter = self;
    Impact *impact = counter->impact;
    unsigned effects = scan_result_effects(result);
    if (result->excluded || !effects)
        return true;
    scan_counts_add(&impact->counts, effects);
    if (!(effects & ~UNREMARKABLE) || ++impact->findings > MAX_EXAMPLES)
        return true;
    Buf text = buf_in(scratch);
    report_write_scan(&text, scratch, result);
    return VEC_PUSH(counter->arena, &impact->examples, str_copy(counter->arena, buf_str(&text)));
}

static void on_error(void *self, const ScanTarget *target, const Diag *diag) {
    (void)target;
    const ImpactCounter *counter = self;
    Diag copy = *diag;
    copy.span = NO_SPAN;
    (void)VEC_PUSH(counter->arena, &counter->impact->errors, copy);
}

static bool on_previewed(void *self, Arena *scratch, const ScanResult *result) {
    const ImpactCounter *counter = self;
    if (counter->impact->work_examples.len == MAX_EXAMPLES)
        return true;
    Buf text = buf_in(scratch);
    report_write_scan_subject(&text, result);
    buf_add_char(&text, ' ');
    report_write_scan_outcome(&text, result->outcomes.items);
    return VEC_PUSH(counter->arena, &counter->impact->work_examples,
                    str_copy(counter->arena, buf_str(&text)));
}

static void on_preview_error(void *self, Str policy, const Diag *diag) {
    (void)policy;
    on_error(self, NULL, diag);
}

// The changed policies are not stored yet, so the preview gets no catalog.
static bool measure_work(Arena *arena, const AuditScan *scan, const Catalog *catalog,
                         const BoundPolicyVec *bound, Impact *out) {
    bool has_work = false;
    for (size_t i = 0; i < bound->len; i++)
        has_work |= bound->items[i].policy->background != NULL;
    if (!has_work)
        return true;
    ControllerFlags flags;
    Diag diag = {0};
    if (!audit_read_controller_flags(arena, scan->cluster->session, &catalog->config, &flags,
                                     &diag))
        (void)VEC_PUSH(arena, &out->errors, diag);
    audit_background_drop_skips(&out->skips);
    BackgroundPreviewInput input = {.cluster = scan->cluster,
                                    .set = catalog->set,
                                    .config = &catalog->config,
                                    .max_deletions = flags.max_deletions,
                                    .interrupted = scan->interrupted,
                                    .self = &(ImpactCounter){arena, out},
                                    .result = on_previewed,
                                    .error = on_preview_error};
    return audit_background(arena, &input, bound, scan->plan.shared_names, &out->work);
}

static void on_progress(void *self, const ScanTarget *target, size_t done, size_t total) {
    (void)self, (void)target, (void)done, (void)total;
}

static bool enforced_subset(Arena *arena, const PolicySet *set, const BoundPolicyVec *bound,
                            const PolicySet **out) {
    PolicyBinding *bindings = ARENA_RAW(arena, PolicyBinding, bound->len);
    BoundPolicyVec members = {0};
    for (size_t i = 0; bindings && i < bound->len; i++) {
        bindings[i] = *bound->items[i].binding;
        bindings[i].warn_only = false;
        (void)VEC_PUSH(arena, &members, (BoundPolicy){bound->items[i].policy, &bindings[i]});
    }
    return bindings && policy_set_subset(arena, set, &members, out);
}

bool impact_measure(Arena *arena, FactCluster *cluster, const Catalog *catalog,
                    const BoundPolicyVec *bound, Impact *out, Diag *diag) {
    static const volatile sig_atomic_t never = 0;
    *out = (Impact){0};
    const PolicySet *set;
    AuditScan scan = {.cluster = cluster,
                      .page_size = PAGE_SIZE,
                      .by_workload = true,
                      .pod_mutators = catalog->set,
                      .interrupted = &never};
    if (!enforced_subset(arena, catalog->set, bound, &set))
        return diag_no_memory(diag);
    if (!audit_scan_plan(arena, &scan, set, &catalog->config, diag))
        return false;
    out->skips = scan.plan.skips;
    out->has_targets = scan.plan.targets.len > 0;
    for (size_t i = 0; i < scan.plan.unavailable.len; i++) {
        Diag error = {0};
        diag_set(&error, NO_SPAN, "cannot list anything of the API %.*s, which does not answer",
                 STR_ARG(scan.plan.unavailable.items[i]));
        (void)VEC_PUSH(arena, &out->errors, error);
    }
    AuditHandler handler = {.self = &(ImpactCounter){arena, out},
                            .result = on_result,
                            .error = on_error,
                            .progress = on_progress};
    return (audit_scan(&scan, &handler) && measure_work(arena, &scan, catalog, bound, out) &&
            !arena->exhausted) ||
           diag_no_memory(diag);
}

// ---- Words ----

static void write_counts(Buf *out, const Impact *impact) {
    static const char *const phrases[SCAN_EFFECT_COUNT] = {
        [SCAN_DENIED] = "would be refused",
        [SCAN_WARNED] = "would get a warning",
        [SCAN_WOULD_CHANGE] = "would be changed",
    };
    const ScanCounts *counts = &impact->counts;
    buf_printf(out, "Of %zu stored object%s%s, %zu %s", counts->objects,
               counts->objects == 1 ? "" : "s", impact->errors.len ? " that could be listed" : "",
               counts->effects[SCAN_DENIED], phrases[SCAN_DENIED]);
    for (size_t i = SCAN_DENIED + 1; i < SCAN_EFFECT_COUNT; i++)
        if (counts->effects[i] > 0)
            buf_printf(out, ", %zu %s", counts->effects[i],
                       phrases[i] ? phrases[i] : report_effect_words[i].counted);
    buf_add_cstr(out, impact->examples.len ? ":\n" : ".\n");
}

static void write_work(Buf *out, Arena *scratch, const Impact *impact) {
    ScanWork sum = {0};
    for (size_t i = 0; i < impact->work.len; i++) {
        sum.created += impact->work.items[i].created;
        sum.updated += impact->work.items[i].updated;
        sum.deleted += impact->work.items[i].deleted;
        sum.is_incomplete |= impact->work.items[i].is_incomplete;
    }
    buf_printf(out,
               "In the background, %s%zu object%s would be created, %zu changed and %zu deleted:\n",
               sum.is_incomplete ? "at least " : "", sum.created, sum.created == 1 ? "" : "s",
               sum.updated, sum.deleted);
    report_write_work(out, scratch, &impact->work);
    for (size_t i = 0; i < impact->work_examples.len; i++)
        buf_printf(out, "    %.*s\n", STR_ARG(impact->work_examples.items[i]));
}

void impact_write(Buf *out, Arena *scratch, const Impact *impact) {
    if (impact->has_targets)
        write_counts(out, impact);
    for (size_t i = 0; i < impact->examples.len; i++) {
        Str rest = impact->examples.items[i];
        for (Str line; str_next_part(&rest, '\n', &line);)
            buf_printf(out, "  %.*s\n", STR_ARG(line));
    }
    if (impact->findings > impact->examples.len)
        buf_printf(out, "  and %zu more, which 'usher audit' lists\n",
                   impact->findings - impact->examples.len);
    if (impact->work.len > 0)
        write_work(out, scratch, impact);
    for (size_t i = 0; i < impact->skips.len; i++) {
        buf_add_cstr(out, "Not tried on stored objects: ");
        utf8_add_printable(out, impact->skips.items[i].policy);
        buf_add_cstr(out, ": ");
        utf8_add_printable(out, impact->skips.items[i].reason);
        buf_add_char(out, '\n');
    }
}
