// Decides whether a rule is enforced or audited. Kyverno decides that twice, by different logic:
// its server sorts the rules before they run, and its engine names an action for each failure. A
// request is denied only if both say Enforce.
#include "policy/dialect/kyverno/legacy/internal.h"

// For the engine, an override fits if everything that it has does.
static bool fits_in_engine(LegacyMatcher *self, const LegacyOverride *override) {
    const AdmissionRequest *request = self->matcher->request;
    Str name = request_is_namespaced(request) ? request->namespace_name : STR("");
    return (value_item_count(override->namespaces) == 0 ||
            legacy_any_glob_matches(self, override->namespaces, name)) &&
           (!override->namespace_selector.is_given ||
            legacy_selects_namespace(self, &override->namespace_selector));
}

// For the server, either is enough, and neither holds for a cluster-scoped object.
static bool fits_in_server(LegacyMatcher *self, const LegacyOverride *override) {
    const AdmissionRequest *request = self->matcher->request;
    bool has_selector = override->namespace_selector.is_given;
    if (value_item_count(override->namespaces) == 0 && !has_selector)
        return true;
    return request_is_namespaced(request) &&
           (legacy_any_glob_matches(self, override->namespaces, request->namespace_name) ||
            (has_selector && legacy_selects_namespace(self, &override->namespace_selector)));
}

static bool apply_overrides(LegacyMatcher *self, const LegacyActions *actions,
                            bool (*fits)(LegacyMatcher *, const LegacyOverride *), bool otherwise) {
    for (size_t i = 0; i < actions->overrides.len && self->error.len == 0; i++)
        if (fits(self, &actions->overrides.items[i]))
            return actions->overrides.items[i].enforces;
    return otherwise;
}

bool legacy_enforces_by_default(const LegacyRule *rule) {
    return rule->actions.has_action ? rule->actions.enforces : rule->spec->actions.enforces;
}

const LegacyActions *legacy_overrides_in_server(const LegacyRule *rule) {
    return rule->actions.overrides.len > 0 ? &rule->actions : &rule->spec->actions;
}

static bool both_enforce(LegacyMatcher *self, const LegacyRule *rule) {
    bool enforces = legacy_enforces_by_default(rule);
    if (!apply_overrides(self, legacy_overrides_in_server(rule), fits_in_server, enforces))
        return false;
    if (!rule->actions.has_action)
        enforces = apply_overrides(self, &rule->spec->actions, fits_in_engine, enforces);
    return apply_overrides(self, &rule->actions, fits_in_engine, enforces);
}

unsigned legacy_audit_actions(const LegacyRule *rule) {
    return ACTION_AUDIT | (rule->spec->emits_warnings ? ACTION_WARN : 0);
}

unsigned legacy_possible_actions(const LegacyRule *rule) {
    const LegacyActions *first = legacy_overrides_in_server(rule);
    bool can_enforce = legacy_enforces_by_default(rule), can_audit = !can_enforce;
    // The engine does not look past a rule's own action, unless that rule has overrides.
    bool is_settled = rule->actions.has_action && first != &rule->actions;
    for (size_t i = 0; !is_settled && i < first->overrides.len; i++)
        can_enforce |= first->overrides.items[i].enforces;
    can_audit |= first->overrides.len > 0;
    return (can_enforce ? ACTION_DENY : 0) | (can_audit ? legacy_audit_actions(rule) : 0);
}

// If the overrides cannot be decided, the stricter action holds.
bool legacy_is_enforced(Matcher *matcher, const LegacyRule *rule) {
    LegacyMatcher self = {matcher};
    if (!(legacy_possible_actions(rule) & ACTION_DENY))
        return false;
    return both_enforce(&self, rule) ||
           (legacy_recheck_namespace(&self) && both_enforce(&self, rule)) || self.error.len > 0;
}

bool legacy_is_error(const LegacyRule *rule, const PolicyResult *result) {
    return result->cause == POLICY_ERROR_CONFIGURATION ||
           (result->rule_type == POLICY_RULE_CONDITION &&
            result->rule < rule->spec->webhook_condition_count);
}

unsigned legacy_actions_for(EvalContext *context, const PolicyResult *result) {
    const Policy *policy = result->source.policy;
    const LegacyRule *rule = policy->details;
    bool is_ignored = legacy_is_error(rule, result) && !policy->fails_closed;
    if (is_ignored && result->rule_type == POLICY_RULE_CONDITION)
        return 0;
    if (legacy_is_enforced(&context->matcher, rule))
        return is_ignored ? ACTION_WARN : ACTION_DENY;
    return legacy_audit_actions(rule);
}
