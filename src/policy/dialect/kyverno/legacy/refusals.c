// Says why usher does not run a legacy document, and what to move it to. For most of Kyverno's
// legacy policies these texts are the whole migration report.
#include "policy/dialect/kyverno/legacy/internal.h"

#include "base/suggest.h"
#include "policy/dialect/kyverno/internal.h"

#define NEW_VERSION "policies.kyverno.io/v1"
// Rules beyond these are only counted, so that the message fits into a Diag.
#define MAX_NAMED_RULES 4
// This leaves room in a Diag's fix for the sentence that commands add about --skip-unsupported.
#define MAX_ADVICE_BYTES 400

// ---- Rules ----

// What a rule has to become. Each is a bit in a set.
typedef enum {
    TARGET_VALIDATING,
    TARGET_POD_SECURITY,
    TARGET_MUTATING,
    TARGET_GENERATING,
    TARGET_IMAGES,
    TARGET_MANIFESTS,
    TARGET_COUNT,
    TARGET_NONE = TARGET_COUNT, // the feature goes wherever the rest of its rule goes
} Target;

// A target with a `kind` is a new kind of policy for the rules with `field`. Any other has a
// `text` with its advice.
static const struct {
    const char *field, *kind, *text;
} targets[TARGET_COUNT] = {
    [TARGET_VALIDATING] = {"validate", "ValidatingPolicy"},
    [TARGET_POD_SECURITY] = {.text = "replace podSecurity with `--pack pod-security`, and its "
                                     "exclusions with PolicyExceptions"},
    [TARGET_MUTATING] = {"mutate", "MutatingPolicy"},
    [TARGET_GENERATING] = {"generate", "GeneratingPolicy"},
    [TARGET_IMAGES] = {"verifyImages", "ImageValidatingPolicy"},
    [TARGET_MANIFESTS] = {.text = "keep Kyverno for signed manifests, which no CEL kind verifies"},
};

static const struct {
    const char *path; // within a rule
    Target target;
    const char *hint;
    bool counts_if_empty; // `deny: {}` denies everything
} features[] = {
    {"validate.pattern", TARGET_VALIDATING, "a pattern becomes an expression in `validations`",
     true},
    {"validate.anyPattern", TARGET_VALIDATING, "anyPattern becomes expressions joined by ||", true},
    {"validate.deny", TARGET_VALIDATING, "deny becomes the opposite expression in `validations`",
     true},
    {"validate.foreach", TARGET_VALIDATING, "foreach becomes LIST.all(x, ...)"},
    {"validate.assert", TARGET_VALIDATING, "assert becomes an expression in `validations`"},
    {"validate.podSecurity", TARGET_POD_SECURITY, NULL, true},
    {"validate.manifests", TARGET_MANIFESTS, NULL, true},
    {"mutate", TARGET_MUTATING},
    {"generate", TARGET_GENERATING},
    {"verifyImages", TARGET_IMAGES},
    {"context", TARGET_NONE, "context becomes `variables`"},
    {"preconditions", TARGET_NONE, "preconditions become `matchConditions`"},
};

// Further hints, for what is inside a feature.
static const struct {
    const char *path;
    bool is_in_context; // `path` is within an entry of a `context`, and not within the rule
    const char *hint;
} details[] = {
    {"mutate.patchStrategicMerge", false, "patchStrategicMerge becomes an ApplyConfiguration"},
    {"mutate.patchesJson6902", false, "patchesJson6902 becomes a JSONPatch"},
    {"mutate.foreach", false, "foreach becomes LIST.map(x, ...)"},
    {"mutate.targets", false, "targets need mutateExisting"},
    {"configMap", true, "a configMap is read with resource.Get"},
    {"apiCall.urlPath", true, "an apiCall becomes resource.Get or resource.List"},
    {"apiCall.service", true, "usher calls no service, so put its data in a ConfigMap"},
    {"globalReference", true, "a globalReference becomes resource.List"},
    {"imageRegistry", true, "imageRegistry becomes image.GetMetadata"},
};

static bool is_empty(Value value) {
    return !value_is_set(value) || (value_is_collection(value) && value.len == 0);
}

// Kyverno stores some fields that were left out as maps of empty maps. Any deeper, an empty map or
// a null is part of a patch.
static bool is_blank(Value value) {
    for (size_t i = 0; i < value_member_count(value); i++)
        if (!is_empty(value.members[i].value))
            return false;
    return value.kind == VALUE_MAP || is_empty(value);
}

static bool has_variables(Value value) {
    for (size_t i = 0; value_is_collection(value) && i < value.len; i++)
        if (has_variables(value_child(value, i)))
            return true;
    return str_contains(value_str(value), STR("{{"));
}

// Sets of indexes into the tables above.
typedef struct {
    unsigned features, details, targets;
    bool has_variables;
} RuleUse;

// `holder` is a rule or an item of a `foreach`. Each may have a context, and further loops.
static bool has_in_context(Value holder, const char *path) {
    static const char *const loops[] = {"foreach", "validate.foreach", "mutate.foreach",
                                        "generate.foreach"};
    Value context = value_field(holder, "context");
    for (size_t i = 0; i < value_item_count(context); i++)
        if (!is_blank(value_path(context.items[i], path)))
            return true;
    for (size_t i = 0; i < COUNT_OF(loops); i++) {
        Value loop = value_path(holder, loops[i]);
        for (size_t j = 0; j < value_item_count(loop); j++)
            if (has_in_context(loop.items[j], path))
                return true;
    }
    return false;
}

static bool has_detail(Value rule, size_t index) {
    return details[index].is_in_context ? has_in_context(rule, details[index].path)
                                        : !is_blank(value_path(rule, details[index].path));
}

static RuleUse use_of(Value rule) {
    RuleUse use = {0};
    for (size_t i = 0; i < COUNT_OF(features); i++) {
        Value value = value_path(rule, features[i].path);
        if (features[i].counts_if_empty ? !value_is_set(value) : is_blank(value))
            continue;
        use.features |= 1u << i;
        use.targets |= features[i].target == TARGET_NONE ? 0 : 1u << features[i].target;
        use.has_variables = use.has_variables || has_variables(value);
    }
    if (use.features && !use.targets)
        use.targets = 1u << TARGET_VALIDATING;
    for (size_t i = 0; i < COUNT_OF(details); i++)
        use.details |= (unsigned)has_detail(rule, i) << i;
    return use;
}

static void describe_rule(Buf *out, Value rule, RuleUse use) {
    const char *names[COUNT_OF(features) + 1];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(features); i++)
        if (use.features & (1u << i))
            names[count++] = features[i].path;
    if (use.has_variables)
        names[count++] = "{{ }} variables";
    buf_printf(out, "%sthe rule '%.*s' uses ", out->len > 0 ? "; " : "",
               STR_ARG(str_slice(value_text(rule, "name"), 0, LEGACY_MAX_RULE_NAME)));
    for (size_t i = 0; i < count; i++)
        buf_printf(out, "%s%s", i == 0 ? "" : i + 1 < count ? ", " : " and ", names[i]);
}

// A piece of advice that does not fit is left out whole.
static void add_advice(Buf *out, const char *text) {
    if (text && out->len + strlen("; ") + strlen(text) < MAX_ADVICE_BYTES)
        buf_printf(out, "%s%s", out->len > 0 ? "; " : "", text);
}

static const char *advise(Arena *arena, RuleUse use, bool is_namespaced) {
    Buf out = buf_in(arena);
    bool has_several = (use.targets & (use.targets - 1)) != 0;
    for (Target i = 0; i < TARGET_COUNT; i++) {
        if (!(use.targets & (1u << i)))
            continue;
        const char *lead = is_namespaced ? "a Namespaced" : i == TARGET_IMAGES ? "an " : "a ";
        Buf move = buf_in(arena);
        if (targets[i].kind)
            buf_printf(&move, "move %s to %s%s (" NEW_VERSION ")",
                       has_several ? targets[i].field : "it", lead, targets[i].kind);
        else
            buf_add_cstr(&move, targets[i].text);
        add_advice(&out, buf_cstr(&move));
    }
    for (size_t i = 0; i < COUNT_OF(features); i++)
        add_advice(&out, use.features & (1u << i) ? features[i].hint : NULL);
    for (size_t i = 0; i < COUNT_OF(details); i++)
        add_advice(&out, use.details & (1u << i) ? details[i].hint : NULL);
    add_advice(&out, use.has_variables ? "{{ request.object.x }} becomes object.x" : NULL);
    return buf_cstr(&out);
}

bool legacy_check_rules_are_cel(Arena *arena, Node document, Diag *diag) {
    Node rules = node_path(document, "spec.rules");
    Buf message = buf_in(arena);
    RuleUse all = {0};
    Span first = NO_SPAN;
    size_t count = 0;
    for (size_t i = 0; i < value_item_count(rules.value); i++) {
        RuleUse use = use_of(rules.value.items[i]);
        if (!use.features)
            continue;
        if (count == 0)
            first = node_field(node_at(rules, i), "name").span;
        if (count++ < MAX_NAMED_RULES)
            describe_rule(&message, rules.value.items[i], use);
        all.features |= use.features;
        all.details |= use.details;
        all.targets |= use.targets;
        all.has_variables |= use.has_variables;
    }
    if (count == 0)
        return true;
    if (count > MAX_NAMED_RULES)
        buf_printf(&message, "; and %zu more", count - MAX_NAMED_RULES);
    bool is_namespaced = policy_document_type_of(document.value)->is_namespaced;
    return policy_unsupported(diag, first, advise(arena, all, is_namespaced),
                              "%.*s; usher runs only validate.cel", STR_ARG(buf_str(&message)));
}

// ---- Other kinds ----

#define CLEANUP_PROBLEM "a cleanup policy is not written in CEL"
#define CLEANUP_FIX(kind)                                                                          \
    "move it to a " kind " (" NEW_VERSION "); `schedule` "                                         \
    "stays, `match` becomes `matchConstraints`, and `conditions` become expressions"

static const struct {
    const char *kind, *problem, *fix;
} other_kinds[] = {
    {"ClusterCleanupPolicy", CLEANUP_PROBLEM, CLEANUP_FIX("DeletingPolicy")},
    {"CleanupPolicy", CLEANUP_PROBLEM, CLEANUP_FIX("NamespacedDeletingPolicy")},
    {"PolicyException", "it is the legacy PolicyException, of the API group " LEGACY_GROUP,
     "move it to a PolicyException of " NEW_VERSION ": list each policy in `policyRefs`, as in "
     "{kind: ClusterPolicy, name: NAME}, and write `match` as `matchConditions`. That excuses from "
     "all of a policy's rules, so for one rule use its `exclude`"},
};

bool legacy_refuse_kind(Node document, Diag *diag) {
    Node kind = node_field(document, "kind");
    Str name = value_str(kind.value);
    Suggestion nearest = {name};
    for (size_t i = 0; i < COUNT_OF(other_kinds); i++) {
        if (str_is(name, other_kinds[i].kind))
            return policy_unsupported(diag, kind.span, other_kinds[i].fix, "%s",
                                      other_kinds[i].problem);
        suggest_offer(&nearest, str_from(other_kinds[i].kind));
    }
    for (size_t i = 0; i < kyverno_legacy_dialect.type_count; i++)
        suggest_offer(&nearest, str_from(kyverno_legacy_dialect.types[i].name));
    return kyverno_refuse_unknown_kind(LEGACY_GROUP, kind, &nearest, diag);
}
