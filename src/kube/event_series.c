#include "kube/event_series.h"

#include "base/hash.h"
#include "base/utf8.h"

#include <stdlib.h>

// Longer than any valid name, kind or apiVersion.
#define MAX_REFERENCE_TEXT 512

static bool is_waiting(const KubeSeries *series) {
    return series->history.count > series->written;
}

static uint64_t key_of(const KubeEvent *event) {
    const KubeObjectRef *ref = &event->object;
    const Str parts[] = {ref->api_version, ref->kind,       ref->namespace_name,    ref->name,
                         ref->uid,         event->identity, str_from(event->reason)};
    uint64_t key = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        key = hash_combine(key, hash_str(parts[i]));
    return key;
}

// ---- The texts of a series ----

// The references may point into the series' own memory. False if memory has run out.
static bool store_references(KubeSeries *series, KubeObjectRef object, KubeObjectRef owned) {
    Str *texts[] = {&object.api_version, &object.kind, &object.namespace_name,
                    &object.name,        &object.uid,  &owned.api_version,
                    &owned.kind,         &owned.name};
    Buf all = {0};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        *texts[i] = str_slice(*texts[i], 0, MAX_REFERENCE_TEXT);
        buf_add(&all, *texts[i]);
    }
    if (all.failed) {
        buf_free(&all);
        return false;
    }
    for (size_t i = 0, at = 0; i < COUNT_OF(texts); at += texts[i++]->len)
        *texts[i] = str_slice(buf_str(&all), at, at + texts[i]->len);
    buf_free(&series->references);
    series->references = all;
    series->latest.event.object = object;
    series->latest.owned = owned;
    return true;
}

// The limit is for the escaped text, so the message is escaped here, a character at a time.
static void store_message(KubeSeries *series, Str message) {
    Buf *out = &series->message;
    buf_clear(out);
    for (size_t at = 0; at < message.len;) {
        size_t start = at, kept = out->len;
        utf8_next(message, &at);
        utf8_add_printable(out, str_slice(message, start, at));
        if (out->len > KUBE_SERIES_MAX_MESSAGE - strlen("...")) {
            out->len = kept;
            buf_add_cstr(out, "...");
            break;
        }
    }
    series->latest.event.message = buf_str(out);
}

void kube_series_set_object(KubeSeries *series, KubeObjectRef object) {
    store_references(series, object, (KubeObjectRef){0});
    series->latest.owned = (KubeObjectRef){0};
}

static void free_series(KubeSeries *series) {
    buf_free(&series->references);
    buf_free(&series->message);
    free(series);
}

// ---- Adding ----

// The slot for a new series: a free one, or else that of the idle series that was seen longest ago.
// KUBE_SERIES_MAX if the series must be dropped.
static size_t find_slot(const KubeSeriesTable *table, bool is_normal, uint64_t namespace_key) {
    size_t oldest = KUBE_SERIES_MAX, in_namespace = 0, of_type = 0;
    for (size_t i = 0; i < table->len; i++) {
        const KubeSeries *series = table->series[i];
        if (!is_waiting(series)) {
            if (oldest == KUBE_SERIES_MAX || series->seen_ms < table->series[oldest]->seen_ms)
                oldest = i;
        } else if (series->latest.event.is_normal == is_normal) {
            of_type++;
            in_namespace += !series->is_stored && series->namespace_key == namespace_key;
        }
    }
    if (in_namespace >= KUBE_SERIES_MAX_NEW_IN_NAMESPACE ||
        (is_normal && of_type >= KUBE_SERIES_MAX_NORMAL))
        return KUBE_SERIES_MAX;
    return table->len < KUBE_SERIES_MAX ? table->len : oldest;
}

static KubeSeries *start_series(KubeSeriesTable *table, const KubeOccurrence *occurrence,
                                uint64_t key, KubeSeriesTime now) {
    const KubeEvent *event = &occurrence->event;
    uint64_t namespace_key = hash_str(event->object.namespace_name);
    size_t slot = find_slot(table, event->is_normal, namespace_key);
    KubeSeries *series = slot < KUBE_SERIES_MAX ? malloc(sizeof *series) : NULL;
    if (!series)
        return NULL;
    *series = (KubeSeries){.latest.event = {.reason = event->reason, .is_normal = event->is_normal},
                           .history = {.id = table->nonce++, .first = now.unix_seconds},
                           .key = key,
                           .namespace_key = namespace_key};
    if (!store_references(series, event->object, occurrence->owned)) {
        free_series(series);
        return NULL;
    }
    if (slot == table->len)
        table->len++;
    else
        free_series(table->series[slot]);
    return table->series[slot] = series;
}

bool kube_series_add(KubeSeriesTable *table, const KubeOccurrence *occurrence, KubeSeriesTime now) {
    uint64_t key = key_of(&occurrence->event);
    // A workload that is deleted and created again keeps its name, but may own other objects.
    key = hash_combine(key, hash_str(occurrence->owned.uid));
    KubeSeries *series = NULL;
    for (size_t i = 0; i < table->len && !series; i++)
        series = table->series[i]->key == key ? table->series[i] : NULL;
    if (!series && !(series = start_series(table, occurrence, key, now))) {
        table->counts.overflowed++;
        return false;
    }
    bool was_waiting = is_waiting(series);
    if (!was_waiting && now.monotonic_ms > series->due_ms + KUBE_SERIES_LONGEST_INTERVAL_MS)
        series->interval_ms = 0;
    if (!was_waiting && now.monotonic_ms > series->due_ms)
        series->due_ms = now.monotonic_ms;
    series->history.count++;
    series->history.last = now.unix_seconds;
    series->seen_ms = now.monotonic_ms;
    store_message(series, occurrence->event.message);
    return !was_waiting;
}

// ---- Writing ----

static bool goes_before(const KubeSeries *a, const KubeSeries *b) {
    bool is_normal = a->latest.event.is_normal;
    return is_normal == b->latest.event.is_normal ? a->due_ms < b->due_ms : !is_normal;
}

KubeSeries *kube_series_next(KubeSeriesTable *table, uint64_t now_ms, uint64_t *wait_ms) {
    KubeSeries *chosen = NULL;
    *wait_ms = 0;
    for (size_t i = 0; i < table->len; i++) {
        KubeSeries *series = table->series[i];
        if (!is_waiting(series))
            continue;
        if (series->due_ms <= now_ms)
            chosen = !chosen || goes_before(series, chosen) ? series : chosen;
        else if (*wait_ms == 0 || series->due_ms - now_ms < *wait_ms)
            *wait_ms = series->due_ms - now_ms;
    }
    if (!chosen)
        return NULL;
    uint64_t limit = now_ms + (uint64_t)(KUBE_SERIES_BURST - 1) * KUBE_SERIES_PERIOD_MS;
    if (table->busy_until_ms > limit) {
        *wait_ms = table->busy_until_ms - limit;
        return NULL;
    }
    table->busy_until_ms = size_max(table->busy_until_ms, now_ms) + KUBE_SERIES_PERIOD_MS;
    return chosen;
}

void kube_series_finish(KubeSeriesTable *table, KubeSeries *series, int64_t count,
                        KubeSeriesOutcome outcome, uint64_t now_ms) {
    series->interval_ms = size_min(size_max(2 * series->interval_ms, KUBE_SERIES_FIRST_INTERVAL_MS),
                                   KUBE_SERIES_LONGEST_INTERVAL_MS);
    series->due_ms = now_ms + series->interval_ms;
    if (outcome == KUBE_SERIES_RETRY && ++series->attempts < KUBE_SERIES_MAX_ATTEMPTS)
        return;
    series->attempts = 0;
    if (outcome == KUBE_SERIES_WRITTEN) {
        table->counts.writes++;
        series->written = count;
        series->is_stored = true;
    } else {
        table->counts.failed += count - series->written;
        series->history.count -= count - series->written;
    }
}

int64_t kube_series_free(KubeSeriesTable *table) {
    int64_t unwritten = 0;
    for (size_t i = 0; i < table->len; i++) {
        unwritten += table->series[i]->history.count - table->series[i]->written;
        free_series(table->series[i]);
    }
    table->len = 0;
    return unwritten;
}
