// Decides which copies for workloads a policy gets, and reads them.
#include "policy/dialect/kyverno/internal.h"

#include "base/suggest.h"
#include "k8s/name_list.h"
#include "policy/dialect/kyverno/autogen.h"

const DocSchema kyverno_pod_controllers_schema = {VALUE_MAP,
                                                  DOC_FIELDS({"controllers", &doc_string_list})};

static bool is_only(Value rule, const char *key, const char *item) {
    Value list = value_field(rule, key);
    return value_item_count(list) == 1 && str_is(value_str(list.items[0]), item);
}

static bool is_for_all_pods(Value constraints) {
    Value rules = value_field(constraints, "resourceRules"), rule = value_at(rules, 0);
    return value_item_count(rules) == 1 && is_only(rule, "apiGroups", "") &&
           is_only(rule, "apiVersions", "v1") && is_only(rule, "resources", "pods") &&
           value_item_count(value_field(rule, "resourceNames")) == 0 &&
           value_item_count(value_field(constraints, "excludeResourceRules")) == 0 &&
           selector_term_count(value_field(constraints, "objectSelector")) == 0;
}

// Kyverno ignores such an entry in silence, and the workload that was meant then goes unchecked.
static bool warn_if_unknown(PolicyReader *reader, Node entry) {
    Str name = value_str(entry.value), names[KYVERNO_POD_CONTROLLER_COUNT];
    StrVec known = {names};
    for (size_t i = 0; i < KYVERNO_POD_CONTROLLER_COUNT; i++)
        if (!kyverno_pod_controllers[i].is_legacy_only)
            names[known.len++] = str_from(kyverno_pod_controllers[i].resource);
    if (str_vec_has(&known, name))
        return true;
    Diag warning = {0};
    suggest_or_list(name, &known, "use one of", &warning);
    diag_set(&warning, entry.span, "autogen has no controller '%.*s', so this entry does nothing",
             STR_ARG(name));
    return policy_warn(reader, &warning);
}

// One rule for each group. `wanted` lists resources, and is unset for all of them.
static Value rules_for(Arena *arena, PodTemplatePlace place, Value wanted, Value operations) {
    ListBuilder rules = {.arena = arena}, resources = {.arena = arena};
    for (size_t i = 0; i < KYVERNO_POD_CONTROLLER_COUNT; i++) {
        const PodController *controller = &kyverno_pod_controllers[i];
        Str resource = str_from(controller->resource);
        if (controller->place == place && !controller->is_legacy_only &&
            (!value_is_set(wanted) || name_list_has(wanted, resource)))
            list_add(&resources, value_string(resource));
        bool ends_group = i + 1 == KYVERNO_POD_CONTROLLER_COUNT ||
                          strcmp(controller->group, controller[1].group) != 0;
        if (!ends_group || resources.len == 0)
            continue;
        list_add(&rules,
                 MAP_OF(arena, FIELD("apiGroups", LIST_OF(arena, value_cstr(controller->group))),
                        FIELD("apiVersions", LIST_OF(arena, value_cstr("v1"))),
                        FIELD("resources", list_finish(&resources)),
                        FIELD("operations", operations)));
        resources = (ListBuilder){.arena = arena};
    }
    return list_finish(&rules);
}

// `started` has not compiled anything yet.
static bool read_copy(const PolicyDraft *started, PodTemplatePlace place, Value rules, size_t part,
                      PolicyBinding binding, bool (*compile)(PolicyDraft *draft)) {
    PolicyDraft draft = *started;
    PolicyReader *reader = draft.reader;
    Policy *policy = &draft.policy;
    policy->is_copy = true;
    policy->part = part;
    MatchCriteria of_rules;
    if (!match_read_resources(reader->arena, MAP_OF(reader->arena, FIELD("resourceRules", rules)),
                              &of_rules))
        return diag_no_memory(reader->diag);
    policy->match.rules = of_rules.rules;
    draft.compiler.rewriter = kyverno_autogen_rewriter(
        place, policy->type->kind == POLICY_MUTATING ? AUTOGEN_MUTATING : AUTOGEN_VALIDATING);
    binding.name = str_from(kyverno_autogen_name(place));
    if (compile(&draft))
        return policy_draft_add_bound(&draft, binding);
    if (reader->diag->code != DIAG_NO_MEMORY)
        diag_set_fix(reader->diag, "write it in another way, or turn the copies off with "
                                   "`autogen: {podControllers: {controllers: []}}`");
    return false;
}

bool kyverno_add_with_copies(const PolicyDraft *started, PolicyBinding binding,
                             bool (*compile)(PolicyDraft *draft)) {
    PolicyDraft draft = *started;
    if (!compile(&draft) || !policy_draft_add_bound(&draft, binding))
        return false;
    Node spec = node_field(draft.policy.document, "spec");
    Node wanted = node_path(spec, "autogen.podControllers.controllers");
    Value constraints = value_field(spec.value, "matchConstraints");
    if (!is_for_all_pods(constraints))
        return true;
    for (size_t i = 0; !draft.is_repeated && i < value_item_count(wanted.value); i++)
        if (!warn_if_unknown(draft.reader, node_at(wanted, i)))
            return false;
    Value operations =
        value_field(value_at(value_field(constraints, "resourceRules"), 0), "operations");
    PolicyDraft copy = *started;
    copy.compiler.original = &draft.compiler;
    size_t part = started->policy.part;
    for (PodTemplatePlace place = 0; place < KYVERNO_AUTOGEN_PLACE_COUNT; place++) {
        Value rules = rules_for(draft.reader->arena, place, wanted.value, operations);
        if (value_item_count(rules) > 0 &&
            !read_copy(&copy, place, rules, ++part, binding, compile))
            return false;
    }
    return !draft.reader->arena->exhausted || diag_no_memory(draft.reader->diag);
}
