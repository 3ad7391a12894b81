// doctor/aks.h: the selector terms that AKS adds to every webhook.
#pragma once

#include "data/selector.h"

// The field manager that writes them.
#define AKS_ENFORCER "admissionsenforcer"

// Whether it has the form of one. Charts write such terms too.
bool aks_adds_term(SelectorTerm term);
