// Loads the policies of a test. Kyverno's CLI runs some documents that a cluster would not run as
// they are, so those are rewritten first.
#include "policy_test/kyverno/internal.h"

#include "data/build.h"
#include "k8s/object.h"
#include "policy/dialect/dialect.h"
#include "policy_test/field_path.h"

bool kyverno_names_policy(Str name, Value document) {
    Str namespace_name, own = policy_document_namespace(document);
    bool has_namespace = str_cut(name, '/', &namespace_name, &name);
    return str_eq(has_namespace ? name : namespace_name, object_name(document)) &&
           (!has_namespace || own.len == 0 || str_eq(own, namespace_name));
}

bool kyverno_is_legacy_policy(Value document) {
    return str_is(gvk_of(document).group, "kyverno.io");
}

// Sets the field at a path, or removes it if the value is absent. Errors in the value will point at
// where it was written. A document of the wrong shape is left for its reader to refuse.
static void set_field(Arena *arena, Node *document, const char *text, Node value) {
    FieldPath path;
    Diag ignored = {0};
    Value old;
    if (field_path_parse(arena, str_from(text), &path, &ignored) &&
        field_path_get(&path, document->value, &old, &ignored) &&
        (value_exists(old) || value_exists(value.value)) &&
        field_path_set(arena, &path, value.value, &document->value, &ignored) &&
        value_exists(value.value))
        document->place = field_path_place(arena, &path, document->place, value);
}

static void remove_field(Arena *arena, Node *document, const char *path) {
    set_field(arena, document, path, (Node){0});
}

// ---- In-tree policies ----

static Value bound_key(Arena *arena, PolicyKind kind, Str policy_name) {
    return value_string(str_format(arena, "%d %.*s", (int)kind, STR_ARG(policy_name)));
}

static Node binding_for(Arena *arena, Node policy, const PolicyDocumentType *type) {
    Value name = value_path(policy.value, "metadata.name");
    Value actions = type->kind == POLICY_VALIDATING ? LIST_OF(arena, value_cstr("Deny")) : NO_VALUE;
    const char *kind = policy_document_type(type->dialect, type->kind, true)->name;
    Value binding = MAP_OF(arena, FIELD("apiVersion", value_field(policy.value, "apiVersion")),
                           FIELD("kind", value_cstr(kind)),
                           FIELD("metadata", MAP_OF(arena, FIELD("name", name))),
                           FIELD("spec", MAP_OF(arena, FIELD("policyName", name),
                                                FIELD("validationActions", actions))));
    return (Node){binding, policy.span, policy.key_span};
}

// The CLI runs an in-tree policy that has no binding.
static void add_bindings(Arena *arena, NodeVec *documents) {
    MapBuilder bound = {.arena = arena};
    size_t count = documents->len;
    for (size_t i = 0; i < count; i++) {
        Value document = documents->items[i].value;
        const PolicyDocumentType *type = policy_document_type_of(document);
        if (type && type->is_binding)
            map_put(&bound, bound_key(arena, type->kind, value_text(document, "spec.policyName")),
                    value_null());
    }
    for (size_t i = 0; i < count; i++) {
        Node document = documents->items[i];
        const PolicyDocumentType *type = policy_document_type_of(document.value);
        if (type && type->dialect->is_in_tree && !type->is_binding &&
            !value_exists(
                map_find(&bound, bound_key(arena, type->kind, object_name(document.value)))))
            (void)VEC_PUSH(arena, documents, binding_for(arena, document, type));
    }
}

// ---- Policies that mutate stored objects ----

static Value for_any_operation(Arena *arena, Value constraints) {
    Value rules = value_field(constraints, "resourceRules"), any = LIST_OF(arena, value_cstr("*"));
    ListBuilder widened = {.arena = arena};
    for (size_t i = 0; i < value_item_count(rules); i++)
        list_add(&widened, value_with(arena, rules.items[i], STR("operations"), any));
    return value_with(arena, constraints, STR("resourceRules"), list_finish(&widened));
}

// A policy that does to the object of a request what `policy` does to a target.
static Node as_applied_to_targets(Arena *arena, Node policy, Node constraints, Node conditions) {
    constraints.value = for_any_operation(arena, constraints.value);
    set_field(arena, &policy, "spec.matchConstraints", constraints);
    set_field(arena, &policy, "spec.matchConditions", conditions);
    return policy;
}

// Leaves in *policy what it does to a request, which is to mutate it only if there are no targets.
static void split_mutating(KyvernoSuite *suite, Node *policy, NodeVec *for_targets) {
    Arena *arena = &suite->run->file;
    Node spec = node_field(*policy, "spec"), targets = node_field(spec, "targetMatchConstraints");
    bool is_computed = value_text(targets.value, "expression").len > 0;
    bool has_rules = value_item_count(value_field(targets.value, "resourceRules")) > 0;
    if (!value_is_true(value_path(spec.value, "evaluation.mutateExisting.enabled")))
        return;
    remove_field(arena, policy, "spec.evaluation.mutateExisting");
    remove_field(arena, policy, "spec.evaluation.admission");
    remove_field(arena, policy, "spec.targetMatchConstraints");
    remove_field(arena, policy, "spec.targetMatchConditions");
    if (is_computed)
        (void)VEC_PUSH(arena, &suite->computing_targets, *policy);
    else
        (void)VEC_PUSH(
            arena, for_targets,
            as_applied_to_targets(arena, *policy,
                                  has_rules ? targets : node_field(spec, "matchConstraints"),
                                  node_field(spec, "targetMatchConditions")));
    if (is_computed || has_rules)
        remove_field(arena, policy, "spec.mutations");
}

// ---- Loading ----

static bool load(const KyvernoSuite *suite, LoadedPolicies *policies, bool is_partial, Diag *diag) {
    PolicyFiles files = {.options = suite->run->options->policy};
    files.options.is_partial = is_partial;
    // The file states what each rule finds and patches, whatever is then done about it.
    files.options.ignores_annotations = true;
    return policy_files_load_set(&suite->run->file, &files, policies, diag) &&
           test_run_add_policies(suite->run, policies, diag);
}

bool kyverno_suite_load_policies(KyvernoSuite *suite, const NodeVec *documents, Diag *diag) {
    Arena *arena = &suite->run->file;
    NodeVec *all = &suite->policies.documents, *for_targets = &suite->for_targets.documents;
    for (size_t i = 0; i < documents->len; i++) {
        Node document = documents->items[i];
        const PolicyDocumentType *type = policy_document_type_of(document.value);
        bool is_exception = type && type->is_exception;
        // The CLI does not look at the date, so a test does not begin to fail on that day.
        if (is_exception &&
            value_exists(request_parse_time(value_text(document.value, "spec.expiresAt"))))
            remove_field(arena, &document, "spec.expiresAt");
        if (is_exception)
            (void)VEC_PUSH(arena, for_targets, document);
        else if (type && type->kind == POLICY_MUTATING && !type->dialect->is_in_tree)
            split_mutating(suite, &document, for_targets);
        (void)VEC_PUSH(arena, all, document);
    }
    add_bindings(arena, all);
    if (arena->exhausted)
        return diag_no_memory(diag);
    return load(suite, &suite->policies, false, diag) &&
           load(suite, &suite->for_targets, true, diag);
}
