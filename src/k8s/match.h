// k8s/match.h: decides whether rules and selectors match a request, and says why if they do not.
// Policies, bindings and webhook configurations are all matched this way.
//
// Criteria are immutable and borrow from the Value that they were read from. A Matcher belongs to
// one request on one thread, and remembers what it has asked the view.
#pragma once

#include "data/selector.h"
#include "k8s/request.h"

typedef enum {
    MATCH_SCOPE_ANY,
    MATCH_SCOPE_NAMESPACED,
    MATCH_SCOPE_CLUSTER,
} MatchRuleScope;

typedef struct {
    unsigned operations;               // 1 << AdmissionOperation, for each that is listed
    Value groups, versions, resources; // lists of strings, as written
    Value names;                       // empty for any name
    MatchRuleScope scope;
} MatchRule;

typedef struct {
    const MatchRule *items;
    size_t len;
} MatchRules;

typedef struct {
    MatchRules rules, excluded;
    bool any_resource; // `rules` is not consulted
    bool exact;        // matchPolicy: Exact
    // These three depart from the API server, for the engines that match in their webhook.
    bool is_literal;               // rules are compared only with the resource that was sent
    bool matches_generate_name;    // a name matches a nameless object's generateName, as a prefix
    bool allows_missing_namespace; // such a Namespace has only the label of its name
    Value namespace_selector, object_selector;
    // If this list has items, a request for a main resource must be for one of these kinds. It
    // narrows rules that say "*" because they cannot know a kind's plural.
    Value kinds;
} MatchCriteria;

// The first reads a policy's `matchConstraints` or a binding's `matchResources`, which match every
// resource if they have no rules. The second reads one webhook, which matches nothing if it has no
// rules. Neither checks its input. False if the arena is full.
MUST_USE bool match_read_resources(Arena *arena, Value resources, MatchCriteria *out);
MUST_USE bool match_read_webhook(Arena *arena, Value webhook, MatchCriteria *out);

// Whether the namespaceSelector looks at more than a Namespace's name.
bool match_reads_namespace(const MatchCriteria *criteria);

typedef enum {
    MATCH_YES,
    MATCH_NO_RULE,
    MATCH_EXCLUDED,
    MATCH_NOT_OBJECT,    // by the objectSelector
    MATCH_NOT_NAMESPACE, // by the namespaceSelector
    MATCH_NOT_FILTER,    // by a test that MatchCriteria cannot hold; `error` says which
    MATCH_FAILED,
} MatchOutcome;

// The parts of a rule, in the order in which they are compared.
typedef enum {
    RULE_RESOURCES,
    RULE_OPERATIONS,
    RULE_SCOPE,
    RULE_NAMES,
    RULE_GROUPS,
    RULE_VERSIONS,
    RULE_MATCHES,
} MatchRulePart;

typedef struct {
    MatchOutcome outcome;
    size_t rule;        // the rule that matched or excluded, or else the nearest miss
    MatchRulePart part; // the part in which the nearest miss failed
    // the term that a selector failed on; its key is empty if there are no labels to read
    SelectorTerm term;
    Str error;
    // On a match: the version in which the objects are to be shown.
    Gvr resource;
    Gvk kind;
    uint64_t steps; // about how many bytes a dialect's own tests have compared
} Match;

// Set the first four members and leave the rest zero.
typedef struct {
    Arena *arena;
    const ClusterView *view;
    const AdmissionRequest *request;
    Value object; // the request's object, or what mutation has made of it

    bool asked_namespace, asked_versions, rechecked_namespace;
    // The cached labels are stale and cannot be read again. The API server has matched every
    // namespaceSelector before its call, so they all count as matching.
    bool trusts_api_server;
    Fact namespace_fact, versions_fact;
    Value namespace_object;
    KindInfoVec versions;
} Matcher;

Match match_request(Matcher *matcher, const MatchCriteria *criteria);

// Says why the criteria matched or did not, in one sentence with no full stop.
Str match_explain(const Matcher *matcher, const MatchCriteria *criteria, const Match *match);

// Gets the request's Namespace from the view, once. Unless it is known, the Fact's error says why.
Fact match_namespace(Matcher *matcher, Value *out);

// Sets *out to whether the request's objects can be converted by changing only their apiVersion.
Fact match_converts_by_api_version(Matcher *matcher, bool *out);
