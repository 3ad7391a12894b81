// audit/compare.h: reads what the adopted engines have recorded of their own audits, for
// `usher audit --compare`.
#pragma once

#include "facts/cluster.h"
#include "scan/comparison.h"
#include "source/adopted_list.h"

// `adopted` must have been listed with `keeps_status`. Fails if no engine is adopted, or if
// reports cannot be listed.
MUST_USE bool audit_compare_read(const FactCluster *cluster, const Adoption *adoption,
                                 const AdoptedObjects *adopted, Comparison *comparison, Diag *diag);
