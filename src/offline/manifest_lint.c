#include "offline/manifest_lint.h"

#include "base/suggest.h"
#include "data/scalar/names.h"
#include "k8s/object.h"
#include "k8s/release.h"

static bool is_stable(Str version) {
    return !str_contains(version, STR("alpha")) && !str_contains(version, STR("beta"));
}

// The built-in kinds that resemble an unknown kind.
typedef struct {
    bool has_group;
    Suggestion in_group;
    const KindInfo *same_name; // differs at most in case; a kind in the same group is preferred
} SimilarKinds;

static SimilarKinds find_similar_kinds(Gvk gvk) {
    SimilarKinds found = {.in_group.wrong = gvk.kind};
    const KindInfo *row;
    for (size_t i = 0; (row = kinds_builtin_at(i)); i++) {
        bool in_group = str_eq(row->gvk.group, gvk.group);
        found.has_group |= in_group;
        if (str_eq_nocase(row->gvk.kind, gvk.kind) && (in_group || !found.same_name))
            found.same_name = row;
        else if (in_group)
            suggest_offer(&found.in_group, row->gvk.kind);
    }
    return found;
}

ManifestLintSeverity manifest_lint_kind(Arena *arena, Node manifest, Diag *diag) {
    Gvk gvk = gvk_of(manifest.value);
    if (kinds_builtin_type(gvk).len > 0 || kinds_builtin(gvk, &(KindInfo){0}))
        return MANIFEST_LINT_NONE;
    SimilarKinds similar = find_similar_kinds(gvk);
    // The group of a custom resource must have a dot in it.
    if (!similar.has_group && str_contains(gvk.group, STR(".")))
        return MANIFEST_LINT_NONE;
    Node version = node_field(manifest, "apiVersion");
    bool is_misplaced = similar.same_name && str_eq(similar.same_name->gvk.kind, gvk.kind);
    diag_set(diag, is_misplaced ? version.span : node_field(manifest, "kind").span,
             "Kubernetes " KINDS_RELEASE " has no kind %.*s in %.*s", STR_ARG(gvk.kind),
             STR_ARG(value_str(version.value)));
    if (is_misplaced)
        diag_set_fix(diag, "it is in %.*s",
                     STR_ARG(gvk_api_version(arena, similar.same_name->gvk)));
    else if (similar.same_name)
        diag_set_fix(diag, "did you mean '%.*s'?", STR_ARG(similar.same_name->gvk.kind));
    else if (!suggest_as_fix(&similar.in_group, diag))
        return MANIFEST_LINT_WARNING;
    return is_stable(gvk.version) ? MANIFEST_LINT_ERROR : MANIFEST_LINT_WARNING;
}

// Cluster-scoped kinds, RBAC and a few others accept names such as system:node.
static bool has_dns_names(const AdmissionRequest *request) {
    Str group = request->kind.group;
    return request_is_namespaced(request) && !str_is(group, "rbac.authorization.k8s.io") &&
           !str_is(group, "policy") && !str_is(request->kind.kind, "Event");
}

static ManifestLintSeverity lint_name_text(Node field, Str text, NameRule rule, const char *what,
                                           Diag *diag) {
    if (text.len == 0 || !names_problem(rule, text))
        return MANIFEST_LINT_NONE;
    diag_set(diag, field.span, "no %s can be called '%.*s'", what, STR_ARG(text));
    diag_set_fix(diag, "use lower-case letters, digits and '-', at most %d of them",
                 rule == NAME_DNS_LABEL ? 63 : 253);
    return MANIFEST_LINT_WARNING;
}

ManifestLintSeverity manifest_lint_name(Node manifest, const PreviewResult *result, Diag *diag) {
    const AdmissionRequest *request = &result->request;
    Value object = value_is_set(result->object) ? result->object : manifest.value;
    Node metadata = node_field(manifest, "metadata");
    if (object_name(object).len == 0 && value_text(object, "metadata.generateName").len == 0) {
        diag_set(diag, (Span){metadata.key_span.source, metadata.key_span.start, 1},
                 "this %.*s has no metadata.name", STR_ARG(request->kind.kind));
        return MANIFEST_LINT_WARNING;
    }
    Node namespace_field =
        node_field(metadata, request_is_namespaced(request) ? "namespace" : "name");
    ManifestLintSeverity severity =
        lint_name_text(namespace_field, request->namespace_name, NAME_DNS_LABEL, "namespace", diag);
    if (severity != MANIFEST_LINT_NONE || !has_dns_names(request))
        return severity;
    return lint_name_text(node_field(metadata, "name"), object_name(object), NAME_DNS_SUBDOMAIN,
                          "object of this kind", diag);
}

bool manifest_is_tool_config(Node document, Diag *diag) {
    Gvk gvk = gvk_of(document.value);
    bool is_config = str_has_suffix(gvk.group, STR(".config.k8s.io"));
    if (!is_config && (value_exists(value_field(document.value, "metadata")) ||
                       value_exists(value_field(document.value, "spec")) ||
                       kinds_builtin_type(gvk).len > 0 || str_is(gvk.kind, "AdmissionReview")))
        return false;
    if (str_is(gvk.kind, "Kustomization"))
        diag_set_fix(diag, "check what it builds: kubectl kustomize FOLDER | usher check -");
    diag_set(diag, node_field(document, "kind").span,
             "this is not a Kubernetes object: a %.*s is a tool's settings", STR_ARG(gvk.kind));
    return true;
}
