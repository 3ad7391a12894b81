// k8s/report_kinds.h: the kinds of the two APIs for policy reports. Neither is built in.
#pragma once

#include "k8s/kinds.h"

#define REPORT_API_COUNT 2
#define REPORT_KIND_COUNT (2 * (size_t)REPORT_API_COUNT)

// The namespaced kinds come first. Within each scope, the API that usher prefers comes first.
extern const KindInfo report_kinds[REPORT_KIND_COUNT];

// Whether it is one of those, in any version.
bool report_kinds_has(Gvk kind);
