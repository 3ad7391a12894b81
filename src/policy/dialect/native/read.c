// Turns one document into a Policy or a PolicyBinding, or refuses it as the API server would.
#include "policy/dialect/native/internal.h"

// ---- Versions ----

// The minor releases that serve an apiVersion; `until` is 0 if the newest release does.
typedef struct {
    int since, until;
} ServedReleases;

#define VERSION_COUNT 3

static const char *const api_versions[VERSION_COUNT + 1] = {
    NATIVE_GROUP "/v1", NATIVE_GROUP "/v1beta1", NATIVE_GROUP "/v1alpha1"};

// In the order of `api_versions`.
static const ServedReleases served[POLICY_ADMISSION_KIND_COUNT][VERSION_COUNT] = {
    [POLICY_VALIDATING] = {{30}, {28, 33}, {26, 31}},
    [POLICY_MUTATING] = {{36}, {34}, {32}},
};

int native_first_release(PolicyKind kind) {
    return served[kind][VERSION_COUNT - 1].since;
}

const char *native_api_version(PolicyKind kind, int release) {
    size_t at = 0;
    while (at < VERSION_COUNT - 1 && release < served[kind][at].since)
        at++;
    return api_versions[at];
}

static bool is_served(PolicyKind kind, Str api_version, int release) {
    for (size_t i = 0; i < VERSION_COUNT; i++)
        if (str_is(api_version, api_versions[i]))
            return release >= served[kind][i].since &&
                   (!served[kind][i].until || release <= served[kind][i].until);
    return false;
}

static bool check_version(Node document, PolicyKind kind, int release, Diag *diag) {
    Node version = node_field(document, "apiVersion");
    if (!doc_check_choice(version, STR("apiVersion"), api_versions, diag))
        return false;
    if (!release || is_served(kind, value_str(version.value), release))
        return true;
    if (release >= native_first_release(kind))
        diag_set_fix(diag, "use %s", native_api_version(kind, release));
    else
        diag_set_fix(diag, "it has no such kind, so only usher can run this: name no release");
    return diag_fail(diag, version.span, "Kubernetes 1.%d does not serve %.*s in %.*s", release,
                     STR_ARG(value_text(document.value, "kind")),
                     STR_ARG(value_str(version.value)));
}

// ---- Policies ----

bool native_read_policy_unchecked(Arena *arena, Node document, PolicyKind kind, Policy *out) {
    Value spec = value_field(document.value, "spec");
    *out = (Policy){
        .document = document,
        .type = policy_document_type(&native_dialect, kind, false),
        .name = value_text(document.value, "metadata.name"),
        .key = value_text(document.value, "metadata.name"),
        .kind = kind,
        .fails_closed = !str_is(value_text(spec, "failurePolicy"), "Ignore"),
        .reinvoked = str_is(value_text(spec, "reinvocationPolicy"), "IfNeeded"),
        .param_kind = gvk_of(value_field(spec, "paramKind")),
    };
    return match_read_resources(arena, value_field(spec, "matchConstraints"), &out->match);
}

static bool read_policy(PolicyReader *reader, Node document, PolicyKind kind) {
    Node spec = node_field(document, "spec");
    PolicyDraft draft = policy_draft_start(reader, document, &native_environment);
    if (!native_read_policy_unchecked(reader->arena, document, kind, &draft.policy))
        return diag_no_memory(reader->diag);
    draft.compiler.has_params = draft.policy.param_kind.kind.len > 0;
    return policy_draft_read_conditions(&draft, node_field(spec, "matchConditions")) &&
           policy_draft_read_variables(&draft, node_field(spec, "variables")) &&
           policy_draft_read_validations(&draft, node_field(spec, "validations")) &&
           policy_draft_read_audit_annotations(&draft, node_field(spec, "auditAnnotations")) &&
           policy_draft_read_mutations(&draft, node_field(spec, "mutations")) &&
           policy_draft_add(&draft);
}

// ---- Bindings ----

// A binding has no actions only in a release before 1.27, where every binding denied.
bool native_read_binding_unchecked(Arena *arena, Node document, PolicyKind kind,
                                   PolicyBinding *out) {
    Value spec = value_field(document.value, "spec");
    *out = (PolicyBinding){
        .document = document,
        .type = policy_document_type(&native_dialect, kind, true),
        .name = value_text(document.value, "metadata.name"),
        .key = value_text(document.value, "metadata.name"),
        .policy_name = value_text(spec, "policyName"),
        .policy_key = value_text(spec, "policyName"),
        .kind = kind,
        .param_ref = policy_read_param_ref(value_field(spec, "paramRef")),
        .actions = kind == POLICY_VALIDATING
                       ? policy_read_actions(value_field(spec, "validationActions"))
                       : 0,
    };
    return match_read_resources(arena, value_field(spec, "matchResources"), &out->match);
}

static bool read_binding(PolicyReader *reader, Node document, PolicyKind kind) {
    Node ref = node_path(document, "spec.paramRef");
    if (value_is_set(ref.value) && value_text(ref.value, "parameterNotFoundAction").len == 0 &&
        !str_is(gvk_of(document.value).version, "v1alpha1")) {
        diag_set_fix(reader->diag, "for example `parameterNotFoundAction: Deny`");
        return diag_fail(reader->diag, ref.key_span,
                         "spec.paramRef.parameterNotFoundAction is required");
    }
    PolicyBinding binding;
    return (native_read_binding_unchecked(reader->arena, document, kind, &binding) &&
            VEC_PUSH(reader->arena, &reader->bindings, binding)) ||
           diag_no_memory(reader->diag);
}

// ---- Documents ----

bool native_read(PolicyReader *reader, Node document) {
    static const DocSchema *const schemas[POLICY_ADMISSION_KIND_COUNT][2] = {
        [POLICY_VALIDATING] = {&native_validating_policy, &native_validating_binding},
        [POLICY_MUTATING] = {&native_mutating_policy, &native_mutating_binding},
    };
    const PolicyDocumentType *types = native_dialect.types;
    const char *const names[] = {types[0].name, types[1].name, types[2].name, types[3].name, NULL};
    if (!doc_check_choice(node_field(document, "kind"), STR("kind"), names, reader->diag))
        return false;
    const PolicyDocumentType *type = policy_document_type_of(document.value);
    return check_version(document, type->kind, reader->options->release, reader->diag) &&
           doc_schema_check(reader->arena, schemas[type->kind][type->is_binding], document,
                            reader->options->release, reader->warnings, reader->diag) &&
           (type->is_binding ? read_binding : read_policy)(reader, document, type->kind);
}
