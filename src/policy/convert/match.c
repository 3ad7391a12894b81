// Writes MatchCriteria in the form that the API server accepts, which is stricter than what other
// engines do, and leaves out what the engine's default installation does.
#include "policy/convert/internal.h"

#include "k8s/name_list.h"
#include "policy/dialect/engine_exclusions.h"

typedef struct {
    Arena *arena;
    const EngineExclusions *exclusions; // may be NULL
    unsigned dropped_operations;
    bool is_namespaced; // the rules must not match a cluster-scoped object
    ListBuilder rules;
    bool has_any_resource, has_any_subresource; // a wildcard reaches these
} RuleWriter;

// ---- Rules ----

static Value distinct(Arena *arena, Value list) {
    MapBuilder seen = {.arena = arena};
    ListBuilder kept = {.arena = arena};
    for (size_t i = 0; i < value_item_count(list); i++) {
        if (!value_exists(map_find(&seen, list.items[i])))
            list_add(&kept, list.items[i]);
        map_put(&seen, list.items[i], value_null());
    }
    return list_finish(&kept);
}

static void add_rule(RuleWriter *writer, const MatchRule *rule, Value operations, Value resources) {
    static const char *const scopes[] = {
        [MATCH_SCOPE_NAMESPACED] = "Namespaced", [MATCH_SCOPE_CLUSTER] = "Cluster"};
    Arena *arena = writer->arena;
    if (value_item_count(resources) == 0 ||
        (writer->is_namespaced && rule->scope == MATCH_SCOPE_CLUSTER))
        return;
    const char *scope = scopes[writer->is_namespaced ? MATCH_SCOPE_NAMESPACED : rule->scope];
    list_add(&writer->rules,
             MAP_OF(arena, FIELD("apiGroups", name_list_without_covered(rule->groups)),
                    FIELD("apiVersions", name_list_without_covered(rule->versions)),
                    FIELD("operations", operations), FIELD("resources", resources),
                    FIELD("resourceNames", value_unless_empty(distinct(arena, rule->names))),
                    FIELD("scope", value_string_or_absent(str_from(scope)))));
}

// The API server refuses resources that overlap, so each wildcard gets a rule of its own.
static void write_rule(RuleWriter *writer, const MatchRule *rule) {
    Arena *arena = writer->arena;
    Value operations = operation_name_list(arena, rule->operations & ~writer->dropped_operations);
    if (value_item_count(operations) == 0 || value_item_count(rule->groups) == 0 ||
        value_item_count(rule->versions) == 0)
        return;
    ListBuilder literals = {.arena = arena};
    for (size_t i = 0; i < value_item_count(rule->resources); i++) {
        Value pattern = rule->resources.items[i];
        Str resource, subresource;
        str_cut(value_str(pattern), '/', &resource, &subresource);
        if (writer->exclusions &&
            engine_exclusions_has_resource(writer->exclusions, resource, subresource))
            continue;
        bool is_any = str_is(resource, "*"), is_wildcard = is_any || str_is(subresource, "*");
        writer->has_any_resource |= is_any;
        writer->has_any_subresource |= is_wildcard && subresource.len > 0;
        if (is_wildcard)
            add_rule(writer, rule, operations, LIST_OF(arena, pattern));
        else
            list_add(&literals, pattern);
    }
    add_rule(writer, rule, operations, list_finish(&literals));
}

static RuleWriter write_rules(const ConvertDraft *draft, MatchRules rules,
                              const EngineExclusions *exclusions) {
    RuleWriter writer = {
        .arena = draft->arena,
        .exclusions = exclusions,
        .dropped_operations = (exclusions ? exclusions->operations : 0) |
                              (draft->policy->kind == POLICY_MUTATING ? 1u << OPERATION_DELETE : 0),
        .is_namespaced = draft->policy->namespace_name.len > 0,
        .rules.arena = draft->arena,
    };
    for (size_t i = 0; i < rules.len; i++)
        write_rule(&writer, &rules.items[i]);
    return writer;
}

static Value selector_or_absent(Value selector) {
    return selector_term_count(selector) > 0 ? selector : NO_VALUE;
}

static Value write_criteria(Arena *arena, const MatchCriteria *criteria, const RuleWriter *included,
                            const RuleWriter *excluded) {
    return MAP_OF(arena, FIELD("resourceRules", value_unless_empty(list_finish(&included->rules))),
                  FIELD("excludeResourceRules", value_unless_empty(list_finish(&excluded->rules))),
                  FIELD("namespaceSelector", selector_or_absent(criteria->namespace_selector)),
                  FIELD("objectSelector", selector_or_absent(criteria->object_selector)),
                  FIELD("matchPolicy", criteria->exact ? value_cstr("Exact") : NO_VALUE));
}

// ---- What the engine leaves out ----

// Literal resources have been taken out of the rules already, so only wildcards are narrowed.
static void exclude_resources(ConvertDraft *draft, const RuleWriter *included,
                              RuleWriter *excluded) {
    Arena *arena = draft->arena;
    const EngineExclusions *exclusions = included->exclusions;
    ListBuilder resources = {.arena = arena};
    Value whole = value_word_list(arena, exclusions->resources);
    for (size_t i = 0; included->has_any_resource && i < value_item_count(whole); i++)
        list_add(&resources, value_string(str_concat(arena, value_str(whole.items[i]), STR("/*"))));
    if (included->has_any_subresource)
        list_add_all(&resources, value_word_list(arena, exclusions->subresources));
    Value any = LIST_OF(arena, value_cstr("*"));
    add_rule(excluded, &(MatchRule){.groups = any, .versions = any}, any, list_finish(&resources));
    if (included->has_any_subresource && exclusions->only_subresources)
        convert_require(
            draft, "engine-default-subresources",
            term_or(arena, STR(TERM_SUBRESOURCE " == \"\""),
                    term_matches_any(arena,
                                     "request.resource.resource + \"/\" + request.subResource",
                                     value_word_list(arena, exclusions->only_subresources))));
}

// No webhook is ever called for these, but a native policy is.
#define WEBHOOK_CONFIGURATIONS "mutatingwebhookconfigurations validatingwebhookconfigurations"

static void note_webhook_configurations(ConvertDraft *draft, MatchRules rules) {
    for (size_t i = 0; i < rules.len; i++)
        for (size_t j = 0; j < value_item_count(rules.items[i].resources); j++)
            if (str_is_one_of(value_str(rules.items[i].resources.items[j]), WEBHOOK_CONFIGURATIONS))
                convert_note(draft, NO_SPAN,
                             "it now takes effect on webhook configurations, which the API server "
                             "sends to no webhook");
}

static void exclude_webhook_configurations(RuleWriter *excluded) {
    Arena *arena = excluded->arena;
    Value any = LIST_OF(arena, value_cstr("*"));
    MatchRule rule = {.groups = value_word_list(arena, "admissionregistration.k8s.io"),
                      .versions = any};
    add_rule(excluded, &rule, any, value_word_list(arena, WEBHOOK_CONFIGURATIONS));
}

static void exclude_users(ConvertDraft *draft, const EngineExclusions *exclusions) {
    Arena *arena = draft->arena;
    Value groups = value_word_list(arena, exclusions->user_groups);
    if (value_item_count(groups) > 0)
        convert_require(draft, "engine-default-users",
                        str_format(arena, "!" TERM_GROUPS ".exists(group, %.*s)",
                                   STR_ARG(term_matches_any(arena, "group", groups))));
}

static void add_words(Buf *out, const char *lead, Value words) {
    for (size_t i = 0; i < value_item_count(words); i++)
        buf_printf(out, "%s%.*s", i == 0 ? lead : ", ", STR_ARG(value_str(words.items[i])));
}

static void note_exclusions(ConvertDraft *draft, const EngineExclusions *exclusions) {
    Arena *arena = draft->arena;
    Buf text = buf_in(arena);
    buf_printf(&text, "%s's policies leave out what a default installation does",
               exclusions->engine);
    add_words(&text, ". Namespaces: ", value_word_list(arena, exclusions->namespaces));
    add_words(&text, ". Groups of users: ", value_word_list(arena, exclusions->user_groups));
    add_words(&text, ". Operations: ", operation_name_list(arena, exclusions->operations));
    add_words(&text, ". Resources: ", value_word_list(arena, exclusions->resources));
    add_words(&text, ". Subresources: ", value_word_list(arena, exclusions->subresources));
    buf_add_cstr(&text, exclusions->only_subresources ? ". Most subresources, such as status" : "");
    convert_note_general(draft, buf_cstr(&text));
    if (exclusions->ignored_label)
        convert_note_general(
            draft,
            str_chars(str_format(
                arena,
                "The label %s no longer exempts a Namespace, because nothing would keep others "
                "from setting it. Name such a Namespace with --exclude-namespace",
                exclusions->ignored_label)));
}

// ---- Policies and bindings ----

static void note_generated_names(ConvertDraft *draft, MatchRules rules) {
    for (size_t i = 0; i < rules.len; i++)
        if (value_item_count(rules.items[i].names) > 0)
            convert_note(draft, NO_SPAN,
                         "resourceNames no longer match an object that has only a generateName");
}

Value convert_match_constraints(ConvertDraft *draft) {
    Arena *arena = draft->arena;
    MatchCriteria criteria = draft->match;
    const EngineExclusions *exclusions = draft->converter->options->applies_engine_exclusions
                                             ? draft->policy->type->dialect->exclusions
                                             : NULL;
    RuleWriter included = write_rules(draft, criteria.rules, exclusions);
    RuleWriter excluded = write_rules(draft, criteria.excluded, NULL);
    if (included.rules.len == 0)
        return NO_VALUE;
    // The API server has generated the name by the time that it validates.
    if (criteria.matches_generate_name && draft->policy->kind == POLICY_MUTATING) {
        note_generated_names(draft, criteria.rules);
        note_generated_names(draft, criteria.excluded);
    }
    // The API server reports a missing paramKind before it looks at the binding.
    if (draft->policy->namespace_name.len > 0)
        criteria.namespace_selector = selector_intersect(arena, criteria.namespace_selector,
                                                         draft->binding->match.namespace_selector);
    if (included.has_any_resource)
        exclude_webhook_configurations(&excluded);
    else
        note_webhook_configurations(draft, criteria.rules);
    if (exclusions) {
        criteria.namespace_selector = export_exclude_namespaces(
            arena, criteria.namespace_selector, value_word_list(arena, exclusions->namespaces));
        exclude_resources(draft, &included, &excluded);
        exclude_users(draft, exclusions);
        note_exclusions(draft, exclusions);
    }
    return write_criteria(arena, &criteria, &included, &excluded);
}

Value convert_match_resources(ConvertDraft *draft) {
    const MatchCriteria *criteria = &draft->binding_match;
    RuleWriter included = write_rules(draft, criteria->rules, NULL);
    RuleWriter excluded = write_rules(draft, criteria->excluded, NULL);
    return value_unless_empty(write_criteria(draft->arena, criteria, &included, &excluded));
}
