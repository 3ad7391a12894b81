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
    return (audit_scan(&scan, &handler) && !arena->exhausted) || diag_no_memory(diag);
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

void impact_write(Buf *out, const Impact *impact) {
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
    for (size_t i = 0; i < impact->skips.len; i++) {
        buf_add_cstr(out, "Not tried on stored objects: ");
        utf8_add_printable(out, impact->skips.items[i].policy);
        buf_add_cstr(out, ": ");
        utf8_add_printable(out, impact->skips.items[i].reason);
        buf_add_char(out, '\n');
    }
}
