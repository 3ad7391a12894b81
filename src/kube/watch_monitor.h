// kube/watch_monitor.h: finds out whether an informer's watch is quiet because nothing has changed,
// or because its connection has gone silent, as it does when one of several API servers hangs.
//
// The monitor checks a quiet watch with a second watch, which starts from the same resourceVersion
// and lasts one second. If the second watch has an event that the first one does not deliver, the
// informer is stale. A check that is refused, or answered late, leaves the informer's own watch
// alone, so an API server that is too busy for checks goes on delivering events.
//
// A monitor belongs to the thread of its client's loop, except for kube_watch_monitor_want_checks.
#pragma once

#include "kube/watch.h"

// An API server sends a bookmark every minute, so a healthy watch is never quiet for this long.
#define KUBE_WATCH_SILENCE_MS 90000

typedef enum {
    KUBE_WATCH_CONFIRMED,   // a check has found that nothing was missed
    KUBE_WATCH_UNCONFIRMED, // checks fail, so events may have been missed
    KUBE_WATCH_SILENT,      // there has been no event and no bookmark: open another watch
    KUBE_WATCH_BEHIND,      // an event was missed: open another watch
    KUBE_WATCH_BROKEN,      // another watch would not deliver the events either: list again
    KUBE_WATCH_EXPIRED,     // the resourceVersion is too old to check: list again
} KubeWatchHealth;

typedef struct {
    // What the informer watches, and the version that it has reached. Both outlive the monitor.
    const KubeListOptions *list;
    const Buf *resource_version;
    uint64_t silence_ms;
    bool is_always_checked; // as if kube_watch_monitor_want_checks were called all the time

    // Monitors that share this counter share a limit on their checks. It counts those whose checks
    // are wanted, and must last until the monitor is closed. May be NULL.
    size_t *wanted_count;

    // Called from the loop. `cause` says what is wrong after UNCONFIRMED, BEHIND and BROKEN.
    void (*report)(void *data, KubeWatchHealth health, const Diag *cause);
    void *data;
} KubeWatchMonitorOptions;

typedef struct KubeWatchMonitor KubeWatchMonitor;

// Copies the options. NULL if memory has run out.
MUST_USE KubeWatchMonitor *kube_watch_monitor_open(KubeClient *client,
                                                   const KubeWatchMonitorOptions *options);

// Stops the monitor for good, and calls closed(options.data) when the loop next runs. Free it after
// that, once no other thread can call it. Freeing allows NULL.
void kube_watch_monitor_close(KubeWatchMonitor *monitor, KubeCallback *closed);
void kube_watch_monitor_free(KubeWatchMonitor *monitor);

// The monitor runs from the end of one list until the informer has to list again.
void kube_watch_monitor_start(KubeWatchMonitor *monitor);
void kube_watch_monitor_stop(KubeWatchMonitor *monitor);

// Call it for each event and each bookmark that the informer's own watch delivers.
void kube_watch_monitor_note_event(KubeWatchMonitor *monitor);

// From any thread: for the next minute, checks the watch whenever it has been quiet for two
// seconds. Otherwise a watch is checked only once it has been quiet for `silence_ms`.
void kube_watch_monitor_want_checks(KubeWatchMonitor *monitor);
