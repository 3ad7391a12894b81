#include "offline/lint/rules.h"

#include "base/suggest.h"
#include "k8s/name_list.h"

static bool is_builtin_group(Str group) {
    const KindInfo *row;
    for (size_t i = 0; (row = kinds_builtin_at(i)); i++)
        if (str_eq(row->gvk.group, group))
            return true;
    return false;
}

// The built-in table has only what Kubernetes serves by default, which leaves out most alpha and
// beta versions.
static bool lists_prerelease(Value versions) {
    for (size_t i = 0; i < value_item_count(versions); i++) {
        Str version = value_str(versions.items[i]);
        if (str_contains(version, STR("alpha")) || str_contains(version, STR("beta")))
            return true;
    }
    return false;
}

// The known versions of a resource in just this group.
static KindInfoVec versions_of(Arena *arena, const ClusterView *view, Str group, Str resource) {
    KindInfoVec found = {0};
    if (view->versions(view->self, arena, group, resource, &found).state != FACT_KNOWN)
        return (KindInfoVec){0};
    size_t kept = 0;
    for (size_t i = 0; i < found.len; i++)
        if (str_eq(found.items[i].gvk.group, group))
            found.items[kept++] = found.items[i];
    found.len = kept;
    return found;
}

// ---- Outlines ----

// The type of an object of unknown kind: only its metadata is known.
static TypeUnion any_object(Arena *arena) {
    return type_union_of_kind(arena, STR(""), schema_schemaless());
}

TypeUnion lint_kind_types(Arena *arena, const ClusterView *view, Gvk kind) {
    const Schema *schema = NULL;
    if (view->schema(view->self, arena, kind, &schema).state != FACT_KNOWN || !schema)
        schema = schema_schemaless();
    return type_union_of_kind(arena, kind.kind, schema);
}

// The kinds that requests for a subresource carry, where that is not the resource's own.
static TypeUnion types_of_subresource(Arena *arena, const ClusterView *view, Str resource,
                                      Str subresource) {
    TypeUnion all = {0};
    const KindInfo *row;
    for (size_t i = 0; (row = kinds_builtin_at(i)); i++) {
        Str owner, name;
        // The built-in table lists Scale under only one of the resources that have it, and lists
        // Binding as a resource of its own.
        bool is_binding = str_is(row->resource, "bindings");
        if (!str_cut(is_binding ? STR("pods/binding") : row->resource, '/', &owner, &name))
            continue;
        if ((str_eq(owner, resource) || str_is(name, "scale")) &&
            (str_eq(name, subresource) || str_is(subresource, "*")))
            all = type_union_join(arena, all, lint_kind_types(arena, view, row->gvk));
    }
    return all;
}

static TypeUnion types_of_resource(Arena *arena, const ClusterView *view, const MatchRule *rule,
                                   Str group, Str pattern) {
    Str resource, subresource;
    str_cut(pattern, '/', &resource, &subresource);
    if (str_is(group, "*") || str_is(resource, "*"))
        return any_object(arena);
    KindInfoVec versions = versions_of(arena, view, group, resource);
    bool is_builtin = is_builtin_group(group);
    bool is_open = is_builtin ? lists_prerelease(rule->versions) : versions.len == 0;
    // In a rule with several groups, most resources are in only one of them.
    bool is_elsewhere = false;
    for (size_t i = 0; is_builtin && i < value_item_count(rule->groups); i++) {
        Str other = value_str(rule->groups.items[i]);
        is_elsewhere |=
            !str_eq(other, group) &&
            (!is_builtin_group(other) || versions_of(arena, view, other, resource).len > 0);
    }
    if (versions.len == 0)
        return is_elsewhere && !is_open ? (TypeUnion){0} : any_object(arena);

    TypeUnion all = types_of_subresource(arena, view, resource, subresource);
    if (all.count > 0 && !str_is(subresource, "*"))
        return all;
    for (size_t i = 0; i < versions.len; i++)
        if (name_list_matches(rule->versions, versions.items[i].gvk.version))
            all = type_union_join(arena, all, lint_kind_types(arena, view, versions.items[i].gvk));
    return is_open ? type_union_join(arena, all, any_object(arena)) : all;
}

// The group of the built-in resource that the pattern names, or "*". Events are in two groups.
static Str builtin_group_of(Str pattern) {
    Str resource, subresource;
    str_cut(pattern, '/', &resource, &subresource);
    const KindInfo *row;
    for (size_t i = 0; (row = kinds_builtin_at(i)); i++)
        if (str_eq(row->resource, resource) && !str_is(resource, "events"))
            return row->gvk.group;
    return STR("*");
}

TypeUnion lint_rules_types(Arena *arena, const ClusterView *view, MatchRules rules,
                           bool are_of_kinds) {
    TypeUnion all = {0};
    for (const MatchRule *rule = rules.items; rule < rules.items + rules.len; rule++) {
        for (size_t i = 0; i < value_item_count(rule->groups); i++) {
            for (size_t j = 0; j < value_item_count(rule->resources); j++) {
                Str group = value_str(rule->groups.items[i]);
                Str pattern = value_str(rule->resources.items[j]);
                group = are_of_kinds && str_is(group, "*") ? builtin_group_of(pattern) : group;
                all = type_union_join(arena, all,
                                      types_of_resource(arena, view, rule, group, pattern));
            }
        }
    }
    return all;
}

// ---- Resources that do not exist ----

typedef struct {
    Arena *arena;
    const ClusterView *view;
    Value groups, versions;
} LintRule;

// The versions of a resource in all of the rule's groups; for '*', in the built-in ones.
static KindInfoVec find_resource(const LintRule *rule, Str resource) {
    KindInfoVec all = {0};
    const KindInfo *row;
    for (size_t i = 0; (row = kinds_builtin_at(i)); i++)
        if (str_eq(row->resource, resource) && name_list_matches(rule->groups, row->gvk.group))
            (void)VEC_PUSH(rule->arena, &all, *row);
    for (size_t i = 0; i < value_item_count(rule->groups); i++) {
        Str group = value_str(rule->groups.items[i]);
        KindInfoVec own = is_builtin_group(group)
                              ? (KindInfoVec){0}
                              : versions_of(rule->arena, rule->view, group, resource);
        for (size_t j = 0; j < own.len; j++)
            (void)VEC_PUSH(rule->arena, &all, own.items[j]);
    }
    return all;
}

// The name of a custom resource's group has a dot.
static bool has_only_known_groups(const LintRule *rule, bool even_with_dots) {
    for (size_t i = 0; i < value_item_count(rule->groups); i++) {
        Str group = value_str(rule->groups.items[i]);
        if (str_is(group, "*") ||
            (str_contains(group, STR(".")) && !(even_with_dots && is_builtin_group(group))))
            return false;
    }
    return true;
}

static bool suggest_group(Str resource, Str plural, Diag *warning) {
    const KindInfo *row;
    for (size_t i = 0; (row = kinds_builtin_at(i)); i++) {
        if (str_eq(row->resource, resource) || str_eq(row->resource, plural)) {
            diag_set_fix(warning, "'%.*s' is in the group '%.*s'", STR_ARG(row->resource),
                         STR_ARG(row->gvk.group));
            return true;
        }
    }
    return false;
}

static bool suggest_spelling(const LintRule *rule, Str resource, Diag *warning) {
    Suggestion nearest = {.wrong = resource};
    const KindInfo *row;
    for (size_t i = 0; (row = kinds_builtin_at(i)); i++)
        if (name_list_matches(rule->groups, row->gvk.group) &&
            !str_contains(row->resource, STR("/")))
            suggest_offer(&nearest, row->resource);
    return suggest_as_fix(&nearest, warning);
}

// Whether a resource that was not found is certainly a mistake. If so, this may set the fix.
static bool is_certain_mistake(const LintRule *rule, Str resource, Diag *warning) {
    Str plural = kinds_guess(rule->arena, (Gvk){.kind = resource}).resource;
    const Str meant[] = {str_lower(rule->arena, resource), plural};
    for (size_t i = 0; i < COUNT_OF(meant); i++)
        if (find_resource(rule, meant[i]).len > 0)
            return suggest_as_fix(&(Suggestion){resource, meant[i]}, warning);
    if (!has_only_known_groups(rule, true))
        return false;
    if (suggest_group(resource, plural, warning))
        return true;
    // The resource may be one that a feature gate turns on, or that another release of Kubernetes
    // has.
    if (lists_prerelease(rule->versions))
        return false;
    return suggest_spelling(rule, resource, warning) ||
           (has_only_known_groups(rule, false) && !name_list_has(rule->versions, STR("*")));
}

static bool lacks_version(const LintRule *rule, const KindInfoVec *found) {
    for (size_t i = 0; i < found->len; i++)
        if (name_list_matches(rule->versions, found->items[i].gvk.version))
            return false;
    return has_only_known_groups(rule, true) && !lists_prerelease(rule->versions);
}

static void check_resource(const LintRule *rule, Node pattern, DiagVec *warnings) {
    Str resource, subresource;
    str_cut(value_str(pattern.value), '/', &resource, &subresource);
    if (str_is(resource, "*"))
        return;
    KindInfoVec found = find_resource(rule, resource);
    Diag warning = {0};
    if (found.len == 0 && is_certain_mistake(rule, resource, &warning)) {
        diag_set(&warning, pattern.span, "this rule's apiGroups have no resource '%.*s'",
                 STR_ARG(resource));
    } else if (found.len > 0 && lacks_version(rule, &found)) {
        diag_set(&warning, pattern.span, "this rule's apiVersions have no resource '%.*s'",
                 STR_ARG(resource));
        diag_set_fix(&warning, "list the version '%.*s'", STR_ARG(found.items[0].gvk.version));
    } else {
        return;
    }
    (void)VEC_PUSH(rule->arena, warnings, warning); // the arena remembers a failure
}

void lint_rules(Arena *arena, const ClusterView *view, Node resources, DiagVec *warnings) {
    static const char *const keys[] = {"resourceRules", "excludeResourceRules"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        Node rules = node_field(resources, keys[i]);
        for (size_t j = 0; j < value_item_count(rules.value); j++) {
            Node written = node_at(rules, j), patterns = node_field(written, "resources");
            LintRule rule = {.arena = arena,
                             .view = view,
                             .groups = value_field(written.value, "apiGroups"),
                             .versions = value_field(written.value, "apiVersions")};
            // A dialect that accepts such a rule has warned of it.
            if (value_item_count(rule.groups) == 0 || value_item_count(rule.versions) == 0)
                continue;
            for (size_t k = 0; k < value_item_count(patterns.value); k++)
                check_resource(&rule, node_at(patterns, k), warnings);
        }
    }
}
