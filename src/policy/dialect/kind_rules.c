#include "policy/dialect/kind_rules.h"

#include "base/glob.h"

const KindInfo *kind_pattern_builtin(KindPattern pattern) {
    const KindInfo *info;
    for (size_t i = 0; (info = kinds_builtin_at(i)); i++)
        if (str_eq(info->gvk.kind, pattern.kind) && glob_matches(pattern.group, info->gvk.group))
            return info;
    return NULL;
}

const Str *kind_pattern_resource(KindPattern pattern) {
    const KindInfo *builtin = kind_pattern_builtin(pattern);
    // No built-in resource has a kind such as Scale, but a CRD may.
    return builtin && !str_contains(builtin->resource, STR("/")) ? &builtin->resource : NULL;
}

// A rule has no wildcard but a whole "*", and the API server refuses an empty version.
static Value widened(Str glob, bool may_be_empty) {
    bool is_literal = !glob_has_wildcards(glob) && (may_be_empty || glob.len > 0);
    return value_string(is_literal ? glob : STR("*"));
}

static void add_resource(KindRules *rules, KindPattern pattern, unsigned operations, Str resource) {
    Arena *arena = rules->arena;
    Value group = widened(pattern.group, true), version = widened(pattern.version, false);
    Value key = value_string(str_format(arena, "%u %.*s %.*s", operations,
                                        STR_ARG(value_str(version)), STR_ARG(value_str(group))));
    Value index = map_find(&rules->indexes, key);
    if (!value_exists(index)) {
        index = value_int((int64_t)rules->rules.len);
        KindRule rule = {group, version, operations, .resources.arena = arena};
        if (!VEC_PUSH(arena, &rules->rules, rule))
            return;
        map_put(&rules->indexes, key, index);
    }
    if (pattern.subresource.len > 0)
        resource = str_format(arena, "%.*s/%.*s", STR_ARG(resource),
                              STR_ARG(value_str(widened(pattern.subresource, false))));
    map_put(&rules->rules.items[index.integer].resources, value_string(resource), value_null());
}

void kind_rules_add(KindRules *rules, KindPattern pattern, unsigned operations) {
    rules->indexes.arena = rules->kinds.arena = rules->arena;
    const Str *resource = kind_pattern_resource(pattern);
    bool is_known = resource && !(rules->allows_any_plural && glob_has_wildcards(pattern.group));
    add_resource(rules, pattern, operations, is_known ? *resource : STR("*"));
    if (pattern.subresource.len > 0 && !glob_has_wildcards(pattern.subresource))
        return;
    map_put(&rules->kinds, value_string(pattern.kind), value_null());
    rules->has_unknown_kind |= !is_known;
    rules->has_wildcard_kind |= glob_has_wildcards(pattern.kind);
}

static Value keys_of(Arena *arena, const MapBuilder *set) {
    ListBuilder keys = {.arena = arena};
    for (size_t i = 0; i < set->len; i++)
        list_add(&keys, set->members[i].key);
    return list_finish(&keys);
}

bool kind_rules_finish(const KindRules *rules, MatchCriteria *out) {
    Arena *arena = rules->arena;
    MatchRule *items = ARENA_NEW(arena, MatchRule, rules->rules.len);
    if (!items)
        return false;
    for (size_t i = 0; i < rules->rules.len; i++) {
        const KindRule *rule = &rules->rules.items[i];
        items[i] = (MatchRule){.groups = LIST_OF(arena, rule->group),
                               .versions = LIST_OF(arena, rule->version),
                               .operations = rule->operations,
                               .resources = keys_of(arena, &rule->resources)};
    }
    out->rules = (MatchRules){items, rules->rules.len};
    bool lists_kinds = rules->has_unknown_kind && !rules->has_wildcard_kind;
    out->kinds = lists_kinds ? keys_of(arena, &rules->kinds) : NO_VALUE;
    return !arena->exhausted;
}
