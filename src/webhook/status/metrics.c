#include "webhook/status/metrics.h"

#include "base/hash.h"
#include "base/number.h"
#include "data/scalar/time_text.h"
#include "policy/dialect/dialect.h"

#include <stdatomic.h>
#include <stdlib.h>

#define POLICY_SLOTS (2 * METRICS_MAX_POLICIES)
#define REVIEW_ROUTES 2

typedef _Atomic uint64_t AtomicCounter;

enum {
    VERDICT_ALLOWED,
    VERDICT_PATCHED,
    VERDICT_DENIED,
};

static const char *const verdict_names[] = {"allowed", "patched", "denied"};
static const char *const drop_names[DROP_REASONS] = {
    [DROP_HANDSHAKE] = "handshake",
    [DROP_SLOW_CLIENT] = "slow_client",
    [DROP_CONNECTION_LIMIT] = "connection_limit",
    [DROP_BODY_MEMORY] = "body_memory",
};
// Any other status is counted as the last of these, 500.
static const int statuses[] = {200, 400, 403, 404, 405, 408, 413, 417, 431, 501, 503, 505, 500};
static const uint64_t bucket_micros[] = {50,    100,   250,    500,    1000,    2500,    5000,
                                         10000, 25000, 100000, 250000, 1000000, 2500000, 10000000};

// Never moved or freed while the server runs, so that a reader needs no lock.
typedef struct PolicyCounts {
    struct PolicyCounts *older;
    Str name;
    Str kind; // a static string; empty for a native policy
    AtomicCounter effects[POLICY_EFFECT_COUNT], excepted, errors;
    char name_bytes[];
} PolicyCounts;

struct WebhookCounters {
    AtomicCounter responses[ROUTE_KINDS][COUNT_OF(statuses)];
    AtomicCounter drops[DROP_REASONS];
    AtomicCounter verdicts[REVIEW_ROUTES][COUNT_OF(verdict_names)];
    AtomicCounter buckets[REVIEW_ROUTES][COUNT_OF(bucket_micros) + 1], nanos[REVIEW_ROUTES];
    _Atomic(PolicyCounts *) newest_policy;
    // An index of the policies, which only the writing thread uses.
    size_t policy_count;
    PolicyCounts *slots[POLICY_SLOTS];
};

static uint64_t get(const AtomicCounter *count) {
    return atomic_load_explicit(count, memory_order_relaxed);
}

// With one writer, this needs no locked instruction.
static void add(AtomicCounter *count, uint64_t amount) {
    atomic_store_explicit(count, get(count) + amount, memory_order_relaxed);
}

WebhookCounters *webhook_counters_new(void) {
    return calloc(1, sizeof(WebhookCounters));
}

void webhook_counters_free(WebhookCounters *counters) {
    PolicyCounts *policy = counters ? atomic_load(&counters->newest_policy) : NULL;
    while (policy) {
        PolicyCounts *older = policy->older;
        free(policy);
        policy = older;
    }
    free(counters);
}

void webhook_count_response(WebhookCounters *counters, WebhookRouteKind route, int status) {
    size_t at = 0;
    while (at < COUNT_OF(statuses) - 1 && statuses[at] != status)
        at++;
    add(&counters->responses[route][at], 1);
}

void webhook_count_drop(WebhookCounters *counters, WebhookDropReason reason) {
    add(&counters->drops[reason], 1);
}

void webhook_count_latency(WebhookCounters *counters, WebhookRouteKind route, uint64_t nanos) {
    size_t at = 0;
    while (at < COUNT_OF(bucket_micros) && nanos > bucket_micros[at] * 1000)
        at++;
    add(&counters->buckets[route][at], 1);
    add(&counters->nanos[route], nanos);
}

static PolicyCounts **find_slot(WebhookCounters *counters, Str name, Str kind) {
    size_t at = (size_t)hash_str(name) % POLICY_SLOTS;
    while (counters->slots[at] &&
           !(str_eq(counters->slots[at]->name, name) && str_eq(counters->slots[at]->kind, kind)))
        at = (at + 1) % POLICY_SLOTS;
    return &counters->slots[at];
}

// Allocates only the first time that a thread meets a policy.
static PolicyCounts *policy_counts(WebhookCounters *counters, Str name, Str kind) {
    PolicyCounts **slot = find_slot(counters, name, kind);
    if (!*slot && counters->policy_count >= METRICS_MAX_POLICIES) {
        name = STR(METRICS_OTHER_POLICIES);
        kind = STR("");
        slot = find_slot(counters, name, kind);
    }
    if (*slot)
        return *slot;
    PolicyCounts *policy = calloc(1, sizeof *policy + name.len);
    if (!policy)
        return NULL;
    policy->name = (Str){memcpy(policy->name_bytes, str_chars(name), name.len), name.len};
    policy->kind = kind;
    policy->older = atomic_load(&counters->newest_policy);
    atomic_store(&counters->newest_policy, policy);
    counters->policy_count++;
    return *slot = policy;
}

void webhook_count_verdict(WebhookCounters *counters, WebhookRouteKind route, bool allowed,
                           bool patched) {
    int kind = patched ? VERDICT_PATCHED : VERDICT_ALLOWED;
    add(&counters->verdicts[route][allowed ? kind : VERDICT_DENIED], 1);
}

// Policies of different dialects may share a name. The native ones were released with no kind.
static Str kind_label(const PolicySummary *summary) {
    const Policy *policy = summary->first ? summary->first->source.policy : NULL;
    return policy && !policy->type->dialect->is_in_tree ? str_from(policy->type->name) : STR("");
}

void webhook_count_policy(WebhookCounters *counters, const PolicySummary *summary) {
    PolicyCounts *policy = policy_counts(counters, summary->policy, kind_label(summary));
    if (!policy)
        return;
    add(summary->excuse.len > 0 ? &policy->excepted : &policy->effects[summary->effect], 1);
    add(&policy->errors, summary->error.len > 0);
}

typedef struct {
    WebhookCounters *const *items;
    size_t len;
} ThreadCounters;

// `count` points at one of the first thread's counters. Gives that counter's sum over all threads.
static unsigned long long total(ThreadCounters threads, const AtomicCounter *count) {
    ptrdiff_t offset = (const char *)count - (const char *)threads.items[0];
    uint64_t sum = 0;
    for (size_t i = 0; i < threads.len; i++)
        sum += get((const AtomicCounter *)(const void *)((const char *)threads.items[i] + offset));
    return sum;
}

static void add_traffic(Buf *out, ThreadCounters threads) {
    const WebhookCounters *first = threads.items[0];
    prometheus_add_heading(out, "usher_http_requests_total", "counter", "HTTP requests answered.");
    for (WebhookRouteKind route = 0; route < ROUTE_KINDS; route++) {
        for (size_t i = 0; i < COUNT_OF(statuses); i++) {
            unsigned long long sum = total(threads, &first->responses[route][i]);
            // A series that starts at zero lets an alert see the first failure.
            if (sum > 0 ||
                (webhook_route_is_review(route) && (statuses[i] == 200 || statuses[i] == 500)))
                buf_printf(out, "usher_http_requests_total{route=\"%s\",code=\"%d\"} %llu\n",
                           webhook_route_name(route), statuses[i], sum);
        }
    }
    prometheus_add_heading(out, "usher_dropped_total", "counter",
                           "Connections and requests that were given up.");
    for (size_t i = 0; i < DROP_REASONS; i++)
        buf_printf(out, "usher_dropped_total{reason=\"%s\"} %llu\n", drop_names[i],
                   total(threads, &first->drops[i]));
    prometheus_add_heading(out, "usher_reviews_total", "counter",
                           "Reviews that reached a verdict.");
    for (WebhookRouteKind route = 0; route < REVIEW_ROUTES; route++)
        for (size_t i = 0; i < COUNT_OF(verdict_names); i++)
            buf_printf(out, "usher_reviews_total{route=\"%s\",verdict=\"%s\"} %llu\n",
                       webhook_route_name(route), verdict_names[i],
                       total(threads, &first->verdicts[route][i]));
}

static void add_latency(Buf *out, ThreadCounters threads) {
    static const char name[] = "usher_review_duration_seconds";
    const WebhookCounters *first = threads.items[0];
    prometheus_add_heading(out, name, "histogram", "Time from a review's headers to its reply.");
    for (WebhookRouteKind route = 0; route < REVIEW_ROUTES; route++) {
        unsigned long long sum = 0;
        for (size_t i = 0; i <= COUNT_OF(bucket_micros); i++) {
            sum += total(threads, &first->buckets[route][i]);
            buf_printf(out, "%s_bucket{route=\"%s\",le=\"", name, webhook_route_name(route));
            if (i < COUNT_OF(bucket_micros))
                number_add_double_plain(out, (double)bucket_micros[i] / 1e6);
            else
                buf_add_cstr(out, "+Inf");
            buf_printf(out, "\"} %llu\n", sum);
        }
        buf_printf(out, "%s_sum{route=\"%s\"} ", name, webhook_route_name(route));
        number_add_double_plain(out,
                                (double)total(threads, &first->nanos[route]) / NANOS_PER_SECOND);
        buf_printf(out, "\n%s_count{route=\"%s\"} %llu\n", name, webhook_route_name(route), sum);
    }
}

typedef struct {
    Str name, kind;
    uint64_t effects[POLICY_EFFECT_COUNT], excepted, errors;
} PolicyRow;

typedef VEC(PolicyRow) PolicyRows;

static int compare_rows(const void *left, const void *right) {
    const PolicyRow *a = left, *b = right;
    int order = str_compare(a->name, b->name);
    return order ? order : str_compare(a->kind, b->kind);
}

// Gives one row for each policy, sorted by name.
static bool sum_policies(Arena *arena, ThreadCounters threads, PolicyRows *rows) {
    for (size_t i = 0; i < threads.len; i++) {
        const PolicyCounts *policy = atomic_load(&threads.items[i]->newest_policy);
        for (; policy; policy = policy->older) {
            PolicyRow row = {.name = policy->name,
                             .kind = policy->kind,
                             .excepted = get(&policy->excepted),
                             .errors = get(&policy->errors)};
            for (size_t effect = 0; effect < POLICY_EFFECT_COUNT; effect++)
                row.effects[effect] = get(&policy->effects[effect]);
            if (!VEC_PUSH(arena, rows, row))
                return false;
        }
    }
    if (rows->len == 0)
        return true;
    qsort(rows->items, rows->len, sizeof *rows->items, compare_rows);
    PolicyRow *last = rows->items;
    for (const PolicyRow *row = last + 1; row < rows->items + rows->len; row++) {
        if (compare_rows(row, last) != 0) {
            *++last = *row;
            continue;
        }
        last->excepted += row->excepted;
        last->errors += row->errors;
        for (size_t effect = 0; effect < POLICY_EFFECT_COUNT; effect++)
            last->effects[effect] += row->effects[effect];
    }
    rows->len = (size_t)(last - rows->items) + 1;
    return true;
}

// `result` may be NULL.
static void add_sample(Buf *out, const char *metric, const PolicyRow *row, const char *result,
                       uint64_t count) {
    buf_printf(out, "%s{", metric);
    prometheus_add_label(out, "policy", row->name);
    if (result)
        buf_printf(out, ",result=\"%s\"", result);
    if (row->kind.len > 0)
        buf_printf(out, ",kind=\"%.*s\"", STR_ARG(row->kind));
    buf_printf(out, "} %llu\n", (unsigned long long)count);
}

static void add_policies(Buf *out, const PolicyRows *rows) {
    static const char results[] = "usher_policy_results_total";
    static const char errors[] = "usher_policy_errors_total";
    prometheus_add_heading(out, results, "counter",
                           "What a policy did, counted once for each binding that matched.");
    for (size_t i = 0; i < rows->len; i++) {
        const PolicyRow *row = &rows->items[i];
        for (PolicyEffect effect = 0; effect < POLICY_EFFECT_COUNT; effect++)
            add_sample(out, results, row, policy_effect_name(effect), row->effects[effect]);
        if (row->excepted > 0)
            add_sample(out, results, row, "excepted", row->excepted);
    }
    prometheus_add_heading(out, errors, "counter",
                           "Evaluation errors, also those that failurePolicy ignored.");
    for (size_t i = 0; i < rows->len; i++)
        add_sample(out, errors, &rows->items[i], NULL, rows->items[i].errors);
}

void webhook_counters_write(Buf *out, WebhookCounters *const *threads, size_t count) {
    ThreadCounters all = {threads, count};
    add_traffic(out, all);
    add_latency(out, all);
    Arena arena = arena_make(64 * MIB);
    PolicyRows rows = {0};
    if (sum_policies(&arena, all, &rows))
        add_policies(out, &rows);
    else
        out->failed = true;
    arena_free(&arena);
}
