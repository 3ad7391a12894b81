// policy/dialect/gatekeeper/internal.h: what the files of this dialect share.
#pragma once

#include "policy/dialect/common_schemas.h"
#include "policy/dialect/gatekeeper/gatekeeper.h"

// The schema of a template's parameters. Both are unset if the template has none.
typedef struct {
    Value openapi;         // as written
    const Schema *decoder; // of a whole constraint, for defaults and pruning
} GatekeeperParameters;

// The `details` of a policy.
typedef struct {
    Str constraint_kind;
    unsigned operations; // as in MatchRule
    GatekeeperParameters parameters;
} GatekeeperTemplate;

// The `details` of a binding.
typedef struct {
    Value match;
    unsigned actions[REQUEST_PURPOSE_COUNT]; // none where the constraint is not evaluated
} GatekeeperConstraint;

// ---- gatekeeper.c ----

// Fails unless the document is in `group`, and in one of the `versions`. They are separated by
// spaces, and the first is the one to advise.
MUST_USE bool gatekeeper_check_version(Node document, const char *group, const char *versions,
                                       Diag *diag);

// ---- template.c ----

const ExpressionEnvironment *gatekeeper_environment(const PolicyDocumentType *type);

MUST_USE bool gatekeeper_read_template(PolicyReader *reader, Node document);
MUST_USE bool gatekeeper_check_bound(PolicyReader *reader, const Policy *policy);

// ---- constraint.c ----

MUST_USE bool gatekeeper_read_constraint(PolicyReader *reader, Node document);
MUST_USE bool gatekeeper_bind(PolicyReader *reader, PolicyBinding *binding, const Policy *policy);

// The ValidationActions that a constraint's `spec` has for the enforcement point vap.k8s.io.
unsigned gatekeeper_actions_in_tree(Value spec);

// ---- convert.c ----

MUST_USE bool gatekeeper_convert(ConvertDraft *draft);

// ---- parameters.c ----

MUST_USE bool gatekeeper_read_parameters(PolicyReader *reader, Node template,
                                         GatekeeperParameters *out);

// Checks the constraint's parameters. *out is the constraint as a cluster would store it.
MUST_USE bool gatekeeper_fill_parameters(PolicyReader *reader, const GatekeeperParameters *schema,
                                         Node constraint, Value *out);

// ---- criteria.c ----

// The form of a constraint's `spec.match`.
extern const DocSchema gatekeeper_match_form;

// Sets the binding's `match` and `reads_namespace`, and warns of what can never match.
MUST_USE bool gatekeeper_read_criteria(PolicyReader *reader, Node match, PolicyBinding *binding);

// Whether `spec.match` takes in Namespaces themselves. The criteria then lack its
// namespaceSelector.
bool gatekeeper_matches_namespaces(Value match);

// ---- match.c ----

// `kinds` is the list of that name in a constraint's `spec.match`.
bool gatekeeper_kinds_match(Value kinds, Str group, Str kind);

// This tests all of `spec.match`, and does not rely on what the criteria have tested.
Match gatekeeper_match(Matcher *matcher, BoundPolicy bound);

// ---- other_kinds.c ----

MUST_USE bool gatekeeper_read_other(PolicyReader *reader, Node document);

// ---- wording.c ----

Str gatekeeper_word_configuration_error(Arena *arena, const MatchedBinding *matched, Str cause);
void gatekeeper_word_denial(Arena *arena, const AdmissionRequest *request,
                            const PolicyResult *first, Verdict *verdict);
Str gatekeeper_word_warning(Arena *arena, const PolicyResult *result);
