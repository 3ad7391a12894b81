// controller/reports/reconciler.h: `usher controller --reports`, a continuous audit that writes one
// policy report for each namespace and one for the cluster.
//
//     plan.c       decides which kinds to watch, as `usher audit` decides which to list
//     scan_cache.c holds what is known about each object; the watches put objects into it
//     scanner.c    evaluates those (evaluate.c), and has outdated ones fetched again (fetch.c)
//     writer.c     builds each report from the cache, and writes it if it has changed
#pragma once

#include "controller/background/background.h"

extern const BackgroundReconciler reports_reconciler;
