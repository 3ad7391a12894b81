#include "offline/check.h"

#include "k8s/object.h"
#include "k8s/release.h"
#include "offline/manifest_lint.h"
#include "policy/policy.h"
#include "policy/review.h"

// *diag describes what the lint found. Returns false if that is an error. A warning counts as an
// error if the user has named the release that usher knows, since the finding is then certain.
static bool accept_lint(const ManifestChecker *checker, Arena *arena, ManifestLintSeverity severity,
                        DiagVec *warnings, Diag *diag) {
    bool is_strict = policy_set_options(checker->setup.set)->release == KINDS_MINOR_RELEASE;
    if (severity == MANIFEST_LINT_ERROR || (severity == MANIFEST_LINT_WARNING && is_strict))
        return false;
    if (severity == MANIFEST_LINT_WARNING && !VEC_PUSH(arena, warnings, *diag))
        return diag_no_memory(diag);
    *diag = (Diag){0};
    return true;
}

// Puts the assumptions about the request before those that the view made about the cluster.
static void add_assumptions(const ManifestChecker *checker, Arena *arena, Node manifest,
                            const DryRunOptions *options, PreviewResult *result) {
    const AdmissionRequest *request = &result->request;
    const struct {
        bool holds;
        const char *sentence;
    } candidates[] = {
        {schema_builtin(request->kind) != NULL,
         "manifests get the defaults of Kubernetes " KINDS_RELEASE ", which the output leaves out"},
        {checker->assumes_user, "the user is 'usher' (--as names another)"},
        {request_is_namespaced(request) && !checker->has_namespace &&
             object_namespace(manifest.value).len == 0,
         "a manifest with no namespace is in 'default' (-n names another)"},
        {request->operation == OPERATION_UPDATE && !value_exists(options->old_object),
         "an update with no old object changes nothing (--old gives them)"},
        {result->removes_nothing,
         "as with kubectl apply, a stored object that has no last-applied-configuration keeps the "
         "fields that its manifest lacks"},
    };
    StrVec all = {0};
    for (size_t i = 0; i < COUNT_OF(candidates); i++)
        if (candidates[i].holds)
            (void)VEC_PUSH(arena, &all, str_from(candidates[i].sentence));
    for (size_t i = 0; i < result->assumptions.len; i++)
        (void)VEC_PUSH(arena, &all, result->assumptions.items[i]);
    result->assumptions = all;
}

bool manifest_check(ManifestChecker *checker, Arena *arena, Node document, PreviewResult *out,
                    DiagVec *warnings, Diag *diag) {
    const PreviewSetup *setup = &checker->setup;
    DryRunOptions options = checker->options;
    if (review_is_document(document.value))
        return preview_document(arena, setup, document, &options, out, diag);
    if (!accept_lint(checker, arena, manifest_lint_kind(arena, document, diag), warnings, diag) ||
        !old_objects_take(arena, &checker->old_objects, document, &options.old_object, diag))
        return false;
    // As with `kubectl apply`, an object that does not exist yet is created.
    if (!value_exists(options.old_object) && !checker->has_operation)
        options.operation = OPERATION_CREATE;
    if (!preview_document(arena, setup, document, &options, out, diag))
        return false;
    for (size_t i = 0; i < out->unknown_fields.len; i++) {
        *diag = out->unknown_fields.items[i];
        if (!accept_lint(checker, arena, MANIFEST_LINT_WARNING, warnings, diag))
            return false;
    }
    if (!accept_lint(checker, arena, manifest_lint_name(document, out, diag), warnings, diag) ||
        (!checker->skips_templates &&
         !preview_template(arena, setup, document, &options, out, diag)))
        return false;
    add_assumptions(checker, arena, document, &options, out);
    return true;
}
