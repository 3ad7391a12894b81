// k8s/match.h: decides whether rules and selectors take in a request, and says why if they do
// not. Policies, bindings and webhook configurations are all matched this way.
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
    unsigned operations;               // 1 << Operation, for each that is listed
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
    bool exact;        // matchPolicy
    Value namespace_selector, object_selector;
} MatchCriteria;

// Of a policy's `matchConstraints` or a binding's `matchResources`, where no rules means no limit;
// and of one webhook, where it means no match. Neither checks its input. False if the arena is
// full.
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
    size_t rule;        // the one that matched or excluded, or else the one that came nearest
    MatchRulePart part; // where that nearest rule failed
    SelectorTerm term; // that a selector failed on; its key is empty if there are no labels to read
    Str error;
    // On a match: the version that the objects are to be seen in.
    Gvr resource;
    Gvk kind;
} Match;

// Set the first four members and leave the rest zero.
typedef struct {
    Arena *arena;
    const ClusterView *view;
    const AdmissionRequest *request;
    Value object; // the request's, or what mutation has made of it

    bool asked_namespace, asked_versions;
    Fact namespace_fact, versions_fact;
    Value namespace_object;
    KindInfoVec versions;
} Matcher;

Match match_request(Matcher *matcher, const MatchCriteria *criteria);

// One sentence, with no full stop.
Str match_explain(const Matcher *matcher, const MatchCriteria *criteria, const Match *match);

// The Namespace that the request is in. Unless it is known, the Fact's error says why.
Fact match_namespace(Matcher *matcher, Value *out);

// Whether the request's objects become another version by a change of apiVersion alone.
Fact match_converts_by_api_version(Matcher *matcher, bool *out);
