// policy/dialect/kyverno/legacy/internal.h: the parts that make up the row of this dialect.
#pragma once

#include "policy/dialect/common_schemas.h"
#include "policy/dialect/kyverno/legacy/legacy.h"

#define LEGACY_GROUP "kyverno.io"
#define LEGACY_EPHEMERAL_CONTAINERS "ephemeralcontainers"

typedef VEC(LegacyRule) LegacyRuleVec;

static inline bool legacy_filter_has_users(const LegacyFilter *filter) {
    return value_item_count(filter->subjects) > 0 || value_item_count(filter->roles) > 0 ||
           value_item_count(filter->cluster_roles) > 0;
}

// ---- Reading ----

extern const ExpressionEnvironment legacy_environment;
extern const DocSchema legacy_spec_schema;

MUST_USE bool legacy_read(PolicyReader *reader, Node document);

// Fails for a document of the group that is neither a ClusterPolicy nor a Policy.
MUST_USE bool legacy_refuse_kind(Node document, Diag *diag);

// Fails with DIAG_UNSUPPORTED if a rule has more than `validate.cel`. The document may have any
// shape.
MUST_USE bool legacy_check_rules_are_cel(Arena *arena, Node document, Diag *diag);

MUST_USE bool legacy_read_selector(PolicyReader *reader, Node written, LegacySelector *out);

// Reads the `match` and the `exclude` of rule->written, for `policy`.
MUST_USE bool legacy_read_filters(PolicyReader *reader, const Policy *policy, LegacyRule *rule);

// Reads one entry of `kinds`. False if it has too many parts.
bool legacy_parse_kind(Str text, KindPattern *out);

// Appends the copies for workloads that the document's rules get.
MUST_USE bool legacy_add_copies(PolicyReader *reader, Node document, LegacyRuleVec *rules);

// Replaces each rule whose kinds need several webhooks with one piece for each webhook.
MUST_USE bool legacy_split_by_version(PolicyReader *reader, LegacyRuleVec *rules);

// Criteria that cover every request that the rule can match. False if the arena is full.
MUST_USE bool legacy_criteria(Arena *arena, const LegacyRule *rule, MatchCriteria *out);

// ---- Matching ----

// The tests of one rule against one request. Set `matcher` and leave the rest zero.
typedef struct {
    Matcher *matcher;
    uint64_t steps;
    Str error; // why a test could not be made; the answers then mean nothing
    bool has_read_namespace;
} LegacyMatcher;

Match legacy_match(Matcher *matcher, BoundPolicy bound);

// Whether the pattern is for Pods themselves, and so also for their ephemeral containers.
bool legacy_kind_includes_ephemeral(KindPattern pattern);

// False once the rule has used up its steps, which sets the error.
bool legacy_charge(LegacyMatcher *self, uint64_t steps);

bool legacy_glob_matches(LegacyMatcher *self, Str pattern, Str text);
bool legacy_any_glob_matches(LegacyMatcher *self, Value patterns, Str text);

// A cluster-scoped object counts as being in a Namespace with no labels.
bool legacy_selects_namespace(LegacyMatcher *self, const LegacySelector *selector);

// A cached Namespace may lack a label that it has just been given. If the tests so far have read
// such a one, this reads it anew and returns true: the tests are then worth repeating.
bool legacy_recheck_namespace(LegacyMatcher *self);

// Whether the request's user meets the filter's `subjects`, `roles` and `clusterRoles`.
bool legacy_user_matches(LegacyMatcher *self, const LegacyFilter *filter);

// Appends what legacy_user_matches looks up for the filter. False if the arena is full.
MUST_USE bool legacy_add_role_lookups(Arena *arena, const LegacyFilter *filter, CelLookupVec *out);

// ---- Evaluation ----

bool legacy_evaluate(Evaluation *evaluation);

// Whether a failure of the rule denies this request.
bool legacy_is_enforced(Matcher *matcher, const LegacyRule *rule);

// The action where no override fits, and the overrides by which Kyverno's server sorts the rule.
bool legacy_enforces_by_default(const LegacyRule *rule);
const LegacyActions *legacy_overrides_in_server(const LegacyRule *rule);

// The ValidationActions for a failure where the rule is not enforced.
unsigned legacy_audit_actions(const LegacyRule *rule);

// Every ValidationAction that a failure of the rule can lead to.
unsigned legacy_possible_actions(const LegacyRule *rule);

unsigned legacy_actions_for(EvalContext *context, const PolicyResult *result);

// ---- Wording ----

Str legacy_word_configuration_error(Arena *arena, const MatchedBinding *matched, Str cause);
void legacy_word_denial(Arena *arena, const AdmissionRequest *request, const PolicyResult *first,
                        Verdict *verdict);
Str legacy_word_warning(Arena *arena, const PolicyResult *result);

// ---- Converting ----

MUST_USE bool legacy_convert(ConvertDraft *draft);
