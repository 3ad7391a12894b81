// doctor/evidence/aks.h: recognises the namespaceSelector terms that the AKS admissions enforcer
// adds to every webhook.
#pragma once

#include "data/selector.h"

// The enforcer's name in metadata.managedFields.
#define AKS_ENFORCER_MANAGER "admissionsenforcer"

// Whether the term looks like one that the enforcer adds. Helm charts write the same terms, so this
// does not prove who wrote it.
bool aks_enforcer_adds_term(SelectorTerm term);
