// doctor/evidence/aks.h: the selector terms that AKS adds to every webhook.
#pragma once

#include "data/selector.h"

// The field manager that writes them.
#define AKS_ENFORCER_MANAGER "admissionsenforcer"

// Whether it has the form of one. Charts write such terms too.
bool aks_enforcer_adds_term(SelectorTerm term);
