#include "doctor/evidence/aks.h"

bool aks_enforcer_adds_term(SelectorTerm term) {
    Str only =
        term.value_count == 1 && term.op == SELECTOR_NOT_IN ? value_str(term.values[0]) : STR("");
    if (str_is(term.key, "control-plane"))
        return term.op == SELECTOR_DOES_NOT_EXIST || str_is(only, "true");
    return str_is(term.key, "kubernetes.azure.com/managedby") && str_is(only, "aks");
}
