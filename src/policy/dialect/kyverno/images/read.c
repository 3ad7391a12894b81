// Reads an ImageValidatingPolicy into its parts.
#include "policy/dialect/kyverno/images/internal.h"

#include "data/scalar/image_pattern.h"
#include "k8s/name_list.h"
#include "k8s/workload.h"
#include "policy/dialect/kyverno/autogen.h"

#define EPHEMERAL_CONTAINERS "pods/ephemeralcontainers"
#define DEFAULT_TIMEOUT_SECONDS 10 // as in Kyverno
#define CREATE_OR_UPDATE (1u << OPERATION_CREATE | 1u << OPERATION_UPDATE)

// ---- The schema ----

static bool check_reference_match(Node entry, Diag *diag) {
    Str glob = value_text(entry.value, "glob");
    if ((glob.len > 0) == (value_text(entry.value, "expression").len > 0))
        return diag_fail(diag, entry.span, "it needs either a `glob` or an `expression`");
    return image_pattern_check(glob, diag) ||
           diag_fail(diag, node_field(entry, "glob").span, "%s", diag->message);
}

static bool check_attestation(Node entry, Diag *diag) {
    return value_is_set(value_field(entry.value, "intoto")) !=
               value_is_set(value_field(entry.value, "referrer")) ||
           diag_fail(diag, entry.span, "it needs either `intoto` or `referrer`");
}

// clang-format off
#define NAMED_LIST(item_schema) (&(const DocSchema){VALUE_LIST, .item = (item_schema), .unique = "name"})

static const DocSchema reference_match_schema = {VALUE_MAP, DOC_FIELDS(
    {"glob", &doc_string}, {"expression", &doc_string}), .check = check_reference_match};

static const DocSchema type_schema = {VALUE_MAP, DOC_FIELDS({"type", &doc_string, DOC_REQUIRED})};

static const DocSchema attestation_schema = {VALUE_MAP, DOC_FIELDS(
    {"name", &doc_string, DOC_REQUIRED}, {"intoto", &type_schema}, {"referrer", &type_schema}),
    .check = check_attestation};

static const DocSchema attestors_schema = {VALUE_LIST, .item = &images_attestor_schema,
    .max_items = IMAGES_MAX_SIGNERS, .unique = "name"};

static const DocSchema credentials_schema = {VALUE_MAP, DOC_FIELDS(
    {"secrets", &doc_string_list},
    {"providers", DOC_LIST(DOC_ENUM("default", "google", "amazon", "azure", "github"))},
    {"allowInsecureRegistry", &doc_boolean})};

static const DocSchema configurations_schema = {VALUE_MAP, DOC_FIELDS(
    {"mutateDigest", &doc_boolean}, {"verifyDigest", &doc_boolean}, {"required", &doc_boolean})};

static const DocSchema autogen_schema = {VALUE_MAP, DOC_FIELDS(
    {"podControllers", &kyverno_pod_controllers_schema})};

// Kyverno's CRD requires these two, and lets them be empty.
static bool check_spec(Node spec, Diag *diag) {
    const char *missing = !value_is_set(value_field(spec.value, "attestors"))     ? "attestors"
                          : !value_is_set(value_field(spec.value, "validations")) ? "validations"
                                                                                  : NULL;
    return !missing || diag_fail(diag, spec.key_span, "it needs `%s`", missing);
}

static const DocSchema spec_schema = {VALUE_MAP, DOC_FIELDS(
    KYVERNO_VALIDATING_FIELDS,
    {"autogen", &autogen_schema},
    {"matchImageReferences", DOC_LIST(&reference_match_schema)},
    {"images", NAMED_LIST(&kyverno_variable)},
    {"attestors", &attestors_schema},
    {"attestations", NAMED_LIST(&attestation_schema)},
    {"credentials", &credentials_schema},
    {"validationConfigurations", &configurations_schema}), .check = check_spec};
// clang-format on

// ---- Credentials ----

bool images_read_secret(PolicyDraft *draft, Node name, PullSecretRefVec *out) {
    Diag *diag = draft->reader->diag;
    PullSecretRef secret = {draft->policy.namespace_name, value_str(name.value)};
    if (str_contains(secret.name, STR("/")))
        return policy_unsupported(diag, name.span, "copy the Secret there, and give only its name",
                                  "the Secrets of this policy must be in %s namespace",
                                  secret.namespace_name.len ? "its own" : "usher's");
    return doc_check_name(NAME_DNS_SUBDOMAIN, secret.name, name.span, diag) &&
           (VEC_PUSH(draft->reader->arena, out, secret) || diag_no_memory(diag));
}

static bool read_credentials(PolicyDraft *draft, Node credentials) {
    PolicyReader *reader = draft->reader;
    Node providers = node_field(credentials, "providers");
    for (size_t i = 0; i < value_item_count(providers.value); i++)
        if (!str_is(value_str(providers.value.items[i]), "default"))
            return policy_unsupported(reader->diag, node_at(providers, i).span,
                                      "put a token into a pull Secret, have a job renew it if it "
                                      "expires, and name it in credentials.secrets",
                                      "it logs in through the provider '%.*s', and usher has no "
                                      "cloud identity",
                                      STR_ARG(value_str(providers.value.items[i])));
    draft->policy.omits_own_credentials =
        value_is_set(credentials.value) && value_item_count(providers.value) == 0;
    Node secrets = node_field(credentials, "secrets");
    for (size_t i = 0; i < value_item_count(secrets.value); i++)
        if (!images_read_secret(draft, node_at(secrets, i), &draft->policy.pull_secrets))
            return false;
    Node insecure = node_field(credentials, "allowInsecureRegistry");
    return !value_is_true(insecure.value) ||
           policy_warn_at(
               reader, insecure.key_span,
               "name the registry with --plain-http, or give its CA with --registry-ca",
               "allowInsecureRegistry has no effect, since a policy cannot turn TLS off");
}

// ---- Rules ----

static bool names_resource(const MatchRule *rule, const char *group, const char *wanted) {
    Str name, part;
    str_cut(str_from(wanted), '/', &name, &part);
    for (size_t i = 0; i < value_item_count(rule->resources); i++) {
        Str resource, subresource;
        str_cut(value_str(rule->resources.items[i]), '/', &resource, &subresource);
        if ((str_is(resource, "*") || str_eq(resource, name)) &&
            (str_is(subresource, "*") || str_eq(subresource, part)))
            return name_list_matches(rule->groups, str_from(group));
    }
    return false;
}

static bool matches_new_pods(MatchRules rules) {
    for (size_t i = 0; i < rules.len; i++)
        if ((rules.items[i].operations & 1u << OPERATION_CREATE) &&
            names_resource(&rules.items[i], "", "pods"))
            return true;
    return false;
}

typedef VEC(MatchRule) MatchRuleVec;

static void add_narrowed(Arena *arena, MatchRule rule, const char *group, const char *resource,
                         MatchRuleVec *out) {
    rule.groups = LIST_OF(arena, value_cstr(group));
    rule.resources = LIST_OF(arena, value_cstr(resource));
    (void)VEC_PUSH(arena, out, rule);
}

// An ephemeral container is added by an update of a subresource, and is as new as a new Pod.
static MatchRules with_ephemeral_containers(Arena *arena, MatchRules rules, unsigned operations) {
    MatchRuleVec all = {0};
    for (size_t i = 0; i < rules.len; i++)
        (void)VEC_PUSH(arena, &all, rules.items[i]);
    for (size_t i = 0; i < rules.len; i++) {
        MatchRule rule = rules.items[i];
        bool is_wanted = (rule.operations & operations) && names_resource(&rule, "", "pods");
        rule.operations = 1u << OPERATION_UPDATE;
        if (is_wanted)
            add_narrowed(arena, rule, "", EPHEMERAL_CONTAINERS, &all);
    }
    return (MatchRules){all.items, all.len};
}

// What is left of the rules for the requests in which images can be pinned.
static MatchRules pinning_rules(Arena *arena, MatchRules rules) {
    static const char *const of_pods[] = {"pods", EPHEMERAL_CONTAINERS};
    MatchRuleVec all = {0};
    for (size_t i = 0; i < rules.len; i++) {
        MatchRule rule = rules.items[i];
        rule.operations &= CREATE_OR_UPDATE;
        for (size_t j = 0; rule.operations && j < COUNT_OF(of_pods); j++)
            if (names_resource(&rule, "", of_pods[j]))
                add_narrowed(arena, rule, "", of_pods[j], &all);
        for (const WorkloadKind *kind = workload_kinds; rule.operations && kind->kind; kind++)
            if (names_resource(&rule, kind->group, kind->resource))
                add_narrowed(arena, rule, kind->group, kind->resource, &all);
    }
    return (MatchRules){all.items, all.len};
}

// ---- Expressions ----

bool images_compile(PolicyDraft *draft, Node text, const CelType *wanted, Expression *out) {
    PolicyReader *reader = draft->reader;
    if (!expression_compile(&draft->compiler, ROLE_VARIABLE, text, out, reader->diag))
        return false;
    const CelType *got = cel_program_type(out->program);
    return got->kind == wanted->kind || got->kind == CEL_KIND_DYN ||
           diag_fail(reader->diag, text.span, "this expression must evaluate to %.*s but got %.*s",
                     STR_ARG(cel_type_text(reader->arena, wanted)),
                     STR_ARG(cel_type_text(reader->arena, got)));
}

// Reads what runs before the images are known, and gives the policy its details. NULL on a failure.
static ImagePolicy *compile_matching(PolicyDraft *draft) {
    Arena *arena = draft->reader->arena;
    const PolicyDocumentType *type = draft->policy.type;
    Node spec = node_field(draft->policy.document, "spec");
    ImagePolicy *details = ARENA_NEW(arena, ImagePolicy, 1);
    if (!details) {
        (void)diag_no_memory(draft->reader->diag);
        return NULL;
    }
    *details = *(const ImagePolicy *)draft->policy.details;
    draft->policy.details = details;
    draft->compiler.environment = kyverno_environment(type);
    if (!policy_draft_read_conditions(draft, node_field(spec, "matchConditions")))
        return NULL;
    draft->compiler.environment = kyverno_image_selector_environment(type);
    Node entries = node_field(spec, "matchImageReferences");
    for (size_t i = 0; i < value_item_count(entries.value); i++) {
        Str glob = value_text(entries.value.items[i], "glob");
        Expression selector = {0};
        if (glob.len > 0)
            (void)VEC_PUSH(arena, &details->globs, glob);
        else if (images_compile(draft, node_field(node_at(entries, i), "expression"), CEL_BOOL,
                                &selector))
            (void)VEC_PUSH(arena, &details->selectors, selector);
        else
            return NULL;
    }
    return details;
}

static bool compile_lists(PolicyDraft *draft, Node lists, ImagePolicy *details) {
    draft->compiler.environment = kyverno_environment(draft->policy.type);
    for (size_t i = 0; i < value_item_count(lists.value); i++) {
        NamedExpression list = {value_text(lists.value.items[i], "name")};
        if (!images_compile(draft, node_field(node_at(lists, i), "expression"),
                            CEL_LIST(CEL_STRING), &list.expression))
            return false;
        (void)VEC_PUSH(draft->reader->arena, &details->lists, list);
    }
    return true;
}

static bool compile_attestors(PolicyDraft *draft, Node attestors, ImagePolicy *details) {
    Arena *arena = draft->reader->arena;
    for (size_t i = 0; i < value_item_count(attestors.value); i++) {
        Attestor attestor;
        if (!images_read_attestor(draft, node_at(attestors, i), &attestor))
            return false;
        (void)VEC_PUSH(arena, &details->attestors, attestor);
        for (size_t j = 0; j < attestor.secrets.len; j++)
            (void)VEC_PUSH(arena, &draft->policy.signature_secrets, attestor.secrets.items[j]);
    }
    return true;
}

static bool compile_validating(PolicyDraft *draft) {
    Node spec = node_field(draft->policy.document, "spec");
    ImagePolicy *details = compile_matching(draft);
    if (!details || !compile_lists(draft, node_field(spec, "images"), details))
        return false;
    draft->compiler.environment = kyverno_images_environment(draft->policy.type);
    if (!policy_draft_read_variables(draft, node_field(spec, "variables")) ||
        !compile_attestors(draft, node_field(spec, "attestors"), details) ||
        !kyverno_read_validations(draft))
        return false;
    details->reads_exceptions = draft->compiler.reads & (1u << INPUT_EXCEPTIONS);
    return true;
}

static bool compile_pinning(PolicyDraft *draft) {
    MatchCriteria *match = &draft->policy.match;
    if (draft->policy.is_copy)
        match->rules = pinning_rules(draft->reader->arena, match->rules);
    return compile_matching(draft) != NULL;
}

// ---- Names ----

typedef struct {
    PolicyReader *reader;
    const Expression *expression;
    Value spec;
} NameCheck;

// A misspelt name is an error only when it is read, and would then deny every image.
static bool warn_of_unknown_names(const NameCheck *check, const CelExpr *expr) {
    for (size_t i = 0; i < expr->arg_count; i++)
        if (expr->args[i] && !warn_of_unknown_names(check, expr->args[i]))
            return false;
    const CelExpr *holder = expr->kind == CEL_EXPR_SELECT && !expr->optional ? expr->args[0] : NULL;
    if (!holder || holder->kind != CEL_EXPR_VARIABLE ||
        (holder->slot != INPUT_ATTESTORS && holder->slot != INPUT_ATTESTATIONS))
        return true;
    const char *key = holder->slot == INPUT_ATTESTORS ? "attestors" : "attestations";
    Value declared = value_field(check->spec, key);
    if (value_exists(value_item_where(declared, "name", expr->name)))
        return true;
    Suggestion nearest = {expr->name};
    for (size_t i = 0; i < value_item_count(declared); i++)
        suggest_offer(&nearest, value_text(declared.items[i], "name"));
    Diag warning = {0};
    suggest_as_fix(&nearest, &warning);
    diag_set(&warning, expression_locate(check->expression, expr->text),
             "none of the policy's %s is named '%.*s'", key, STR_ARG(expr->name));
    return policy_warn(check->reader, &warning);
}

static bool warn_of_names(PolicyReader *reader, const Policy *policy) {
    NameCheck check = {reader, .spec = value_field(policy->document.value, "spec")};
    size_t count = policy->variables.len;
    for (size_t i = 0; i < count + policy->validations.len; i++) {
        check.expression = i < count ? &policy->variables.items[i].expression
                                     : &policy->validations.items[i - count].expression;
        if (!warn_of_unknown_names(&check, cel_program_tree(check.expression->program)))
            return false;
    }
    return true;
}

// Kyverno accepts such a glob, and the images that were meant then go unchecked.
static bool warn_of_globs(PolicyReader *reader, Node entries) {
    for (size_t i = 0; i < value_item_count(entries.value); i++) {
        Node glob = node_field(node_at(entries, i), "glob");
        Diag warning = {0};
        if (value_str(glob.value).len == 0 ||
            image_pattern_check_intent(value_str(glob.value), &warning))
            continue;
        diag_set(&warning, glob.span, "%s", warning.message);
        if (!policy_warn(reader, &warning))
            return false;
    }
    return true;
}

// ---- The parts ----

static ImagePolicy read_details(Arena *arena, Value spec, unsigned actions) {
    Value switches = value_field(spec, "validationConfigurations");
    Value written = value_field(spec, "attestations");
    MapBuilder attestations = {.arena = arena}, names = {.arena = arena};
    for (size_t i = 0; i < value_item_count(written); i++) {
        Value name = value_field(written.items[i], "name");
        map_put(&attestations, name, written.items[i]);
        map_put(&names, name, name);
    }
    return (ImagePolicy){
        .attestations = map_finish(&attestations),
        .attestation_names = map_finish(&names),
        .pins = !value_is_false(value_field(switches, "mutateDigest")),
        .needs_digest = !value_is_false(value_field(switches, "verifyDigest")),
        .needs_verification = !value_is_false(value_field(switches, "required")),
        .denies = actions & ACTION_DENY,
    };
}

// A later webhook may add a container, so this part asks to be called again.
static bool add_pinning(PolicyDraft draft, const ImagePolicy *details) {
    Policy *policy = &draft.policy;
    policy->match.rules = pinning_rules(draft.reader->arena, policy->match.rules);
    if (!details->pins || policy->skips_admission || policy->match.rules.len == 0)
        return true;
    policy->kind = POLICY_MUTATING;
    policy->part = 1 + KYVERNO_AUTOGEN_PLACE_COUNT;
    policy->is_preparatory = policy->reinvoked = draft.is_repeated = true;
    policy->fails_closed &= details->denies;
    return kyverno_add_with_copies(&draft, (PolicyBinding){0}, compile_pinning);
}

bool images_read(PolicyReader *reader, Node document) {
    Node spec = node_field(document, "spec");
    PolicyDraft draft;
    if (!kyverno_check_document(reader, document, &spec_schema) ||
        !kyverno_start_policy(reader, document, &draft) ||
        !read_credentials(&draft, node_field(spec, "credentials")))
        return false;
    unsigned actions = policy_read_actions(value_field(spec.value, "validationActions"));
    ImagePolicy details = read_details(reader->arena, spec.value, actions);
    MatchCriteria *match = &draft.policy.match;
    details.matches_new_pods = matches_new_pods(match->rules);
    match->rules = with_ephemeral_containers(reader->arena, match->rules, CREATE_OR_UPDATE);
    match->excluded =
        with_ephemeral_containers(reader->arena, match->excluded, 1u << OPERATION_CREATE);
    if (draft.policy.timeout_seconds == 0)
        draft.policy.timeout_seconds = DEFAULT_TIMEOUT_SECONDS;
    draft.policy.reads = EXPRESSION_READS_IMAGES | 1u << INPUT_OBJECT;
    draft.policy.details = &details;
    size_t first = reader->policies.len;
    if (!kyverno_add_with_copies(&draft, (PolicyBinding){.actions = actions}, compile_validating))
        return false;
    const Policy *original = &reader->policies.items[first];
    details.reads_exceptions = ((const ImagePolicy *)original->details)->reads_exceptions;
    return warn_of_globs(reader, node_field(spec, "matchImageReferences")) &&
           warn_of_names(reader, original) && add_pinning(draft, &details) &&
           (!reader->arena->exhausted || diag_no_memory(reader->diag));
}
