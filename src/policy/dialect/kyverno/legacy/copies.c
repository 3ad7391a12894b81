// Decides which copies for workloads the rules of a policy get. Kyverno decides that for the whole
// policy, so one rule can turn off the copies of all others.
#include "policy/dialect/kyverno/legacy/internal.h"

#include "base/utf8.h"
#include "policy/dialect/kyverno/autogen.h"

#define CONTROLLERS_ANNOTATION "pod-policies.kyverno.io/autogen-controllers"
// Every rule's copy lists each of them, so the work grows with their number times that of the
// rules.
#define MAX_CONTROLLERS 64

static const PodController *controller_named(Str kind) {
    for (size_t i = 0; i < KYVERNO_POD_CONTROLLER_COUNT; i++)
        if (str_is(kind, kyverno_pod_controllers[i].kind))
            return &kyverno_pod_controllers[i];
    return NULL;
}

static bool names_pod(const LegacyFilter *filter) {
    for (size_t i = 0; i < filter->kinds.len; i++)
        if (str_is(filter->kinds.items[i].kind, "Pod"))
            return true;
    return false;
}

// ---- Whether there are copies ----

// Names, labels and annotations of a Pod say nothing of its workload's.
static bool allows_copies(const LegacyFilters *block, bool *is_needed) {
    for (size_t i = 0; i < block->filters.len; i++) {
        const LegacyFilter *filter = &block->filters.items[i];
        if (value_item_count(filter->names) > 0 || filter->selector.is_given ||
            value_is_set(filter->annotations) || (filter->kinds.len > 1 && names_pod(filter)))
            return false;
        Value kinds = value_path(filter->written.value, "resources.kinds");
        for (size_t j = 0; j < value_item_count(kinds); j++)
            *is_needed |= str_is(value_str(kinds.items[j]), "Pod") ||
                          controller_named(value_str(kinds.items[j]));
    }
    return true;
}

static bool policy_gets_copies(const LegacyRuleVec *rules) {
    bool is_needed = false;
    for (size_t i = 0; i < rules->len; i++)
        if (!allows_copies(&rules->items[i].match, &is_needed) ||
            !allows_copies(&rules->items[i].exclude, &is_needed))
            return false;
    return is_needed;
}

static bool has_name_of_copy(const LegacyRule *rule) {
    return str_has_prefix(rule->name, STR("autogen-"));
}

static bool rule_gets_copies(const LegacyRule *rule) {
    bool matches_pod = false, excludes_pod = false, excludes_kinds = false;
    for (size_t i = 0; i < rule->match.filters.len; i++)
        matches_pod |= names_pod(&rule->match.filters.items[i]);
    for (size_t i = 0; i < rule->exclude.filters.len; i++) {
        excludes_pod |= names_pod(&rule->exclude.filters.items[i]);
        excludes_kinds |= rule->exclude.filters.items[i].kinds.len > 0;
    }
    return !has_name_of_copy(rule) && matches_pod && (excludes_pod || !excludes_kinds);
}

// ---- For which kinds ----

// `kinds` has one list for each PodTemplatePlace.
static void add_controller(Arena *arena, const PodController *controller, KindPatternVec *kinds) {
    KindPattern pattern = {str_from(controller->group), STR("v1"), str_from(controller->kind)};
    (void)VEC_PUSH(arena, &kinds[controller->place], pattern);
}

static bool warn_of_annotation(PolicyReader *reader, Node annotation, Str name, const char *why) {
    return policy_warn_at(reader, annotation.span,
                          "list kinds such as Deployment,CronJob, with no spaces",
                          "autogen leaves out '%.*s', %s", STR_ARG(name), why);
}

static bool read_controllers(PolicyReader *reader, Node annotation, KindPatternVec *kinds) {
    Arena *arena = reader->arena;
    Str text = value_str(annotation.value);
    for (size_t i = 0; !value_is_set(annotation.value) && i < KYVERNO_POD_CONTROLLER_COUNT; i++)
        add_controller(arena, &kyverno_pod_controllers[i], kinds);
    if (str_is(text, "none"))
        return true;
    KindPatternVec others = {0};
    size_t count = 0;
    for (Str name; str_next_part(&text, ',', &name);) {
        KindPattern pattern;
        if (++count > MAX_CONTROLLERS)
            return diag_fail(reader->diag, annotation.span,
                             "this annotation may list at most %d kinds", MAX_CONTROLLERS);
        if (controller_named(name))
            add_controller(arena, controller_named(name), kinds);
        else if (!str_contains(name, STR(" ")) && legacy_parse_kind(name, &pattern) &&
                 pattern.kind.len > 0)
            (void)VEC_PUSH(arena, &others, pattern);
        else if (!warn_of_annotation(reader, annotation, name, "which is no kind"))
            return false;
    }
    if (kinds[KYVERNO_AUTOGEN_TEMPLATE].len == 0)
        kinds[KYVERNO_AUTOGEN_TEMPLATE] = others;
    else if (others.len > 0)
        return warn_of_annotation(reader, annotation, others.items[0].kind,
                                  "since Kyverno does not mix other kinds with built-in ones");
    return true;
}

// ---- Copying ----

static bool replace_kinds(Arena *arena, LegacyFilters *block, PodTemplatePlace place,
                          KindPatternVec kinds) {
    LegacyFilter *filters = ARENA_NEW(arena, LegacyFilter, block->filters.len);
    if (!filters)
        return false;
    for (size_t i = 0; i < block->filters.len; i++) {
        filters[i] = block->filters.items[i];
        if (place == KYVERNO_AUTOGEN_CRONJOB ? filters[i].kinds.len > 0 : names_pod(&filters[i]))
            filters[i].kinds = kinds;
    }
    block->filters.items = filters;
    return true;
}

static Str name_of_copy(Arena *arena, PodTemplatePlace place, Str name) {
    Str whole = str_format(arena, "%s-%.*s", kyverno_autogen_name(place), STR_ARG(name));
    Str cut = str_slice(whole, 0, LEGACY_MAX_RULE_NAME);
    while (!utf8_valid(cut))
        cut.len--;
    return cut;
}

static bool add_copy(Arena *arena, LegacyRule rule, PodTemplatePlace place, KindPatternVec kinds,
                     LegacyRuleVec *out) {
    rule.name = name_of_copy(arena, place, rule.name);
    rule.rewriter = kyverno_autogen_rewriter(place, AUTOGEN_LEGACY);
    return replace_kinds(arena, &rule.match, place, kinds) &&
           replace_kinds(arena, &rule.exclude, place, kinds) && VEC_PUSH(arena, out, rule);
}

// Old releases of Kyverno stored their copies in the spec, and those are made anew.
static bool drop_stored_copies(PolicyReader *reader, LegacyRuleVec *rules, size_t written_count) {
    size_t kept = 0;
    for (size_t i = 0; i < rules->len; i++) {
        const LegacyRule *rule = &rules->items[i];
        if (i >= written_count || !has_name_of_copy(rule)) {
            rules->items[kept++] = *rule;
            continue;
        }
        if (!policy_warn_at(
                reader, node_field(rule->written, "name").span, "remove the rule, or rename it",
                "the rule '%.*s' does not run: autogen replaces every rule with such a name",
                STR_ARG(rule->name)))
            return false;
    }
    rules->len = kept;
    return true;
}

bool legacy_add_copies(PolicyReader *reader, Node document, LegacyRuleVec *rules) {
    Node annotation =
        node_field(node_path(document, "metadata.annotations"), CONTROLLERS_ANNOTATION);
    if (str_is(value_str(annotation.value), "all")) {
        diag_set_fix(reader->diag, "remove the annotation, which then means all controllers");
        return diag_fail(reader->diag, annotation.span, "this annotation cannot be 'all'");
    }
    if (!policy_gets_copies(rules))
        return true;
    KindPatternVec kinds[KYVERNO_AUTOGEN_PLACE_COUNT] = {0};
    if (!read_controllers(reader, annotation, kinds))
        return false;
    size_t written_count = rules->len;
    for (size_t i = 0; i < written_count; i++)
        for (PodTemplatePlace place = 0; place < KYVERNO_AUTOGEN_PLACE_COUNT; place++)
            if (kinds[place].len > 0 && rule_gets_copies(&rules->items[i]) &&
                !add_copy(reader->arena, rules->items[i], place, kinds[place], rules))
                return diag_no_memory(reader->diag);
    return rules->len == written_count || drop_stored_copies(reader, rules, written_count);
}
