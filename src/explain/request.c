// Builds the request that admission would see from the user's input. A Secret's values are blanked
// here, also in the stored object, before any other code of explain sees them.
#include "data/build.h"
#include "explain/cluster.h"
#include "explain/walk.h"
#include "offline/dry_run/storage.h"
#include "policy/review.h"

// The placeholder is valid JSON, because the API server requires that for some types of Secret.
#define PLACEHOLDER "{}"
#define PLACEHOLDER_BASE64 "e30="

// ---- Secrets ----

static Value with_all_values(Arena *arena, Value secret, const char *field, const char *text) {
    Value values = value_field(secret, field);
    MapBuilder replaced = {.arena = arena};
    for (size_t i = 0; i < value_member_count(values); i++)
        map_put(&replaced, values.members[i].key, value_cstr(text));
    return value_with(arena, secret, str_from(field),
                      replaced.len ? map_finish(&replaced) : NO_VALUE);
}

// kubectl, kapp and other tools keep the whole manifest in an annotation. OpenShift keeps a token
// in one.
static bool may_hold_secret_data(Member annotation) {
    Str key = value_str(annotation.key), text = value_str(annotation.value);
    return str_contains(text, STR("\"data\"")) || str_contains(text, STR("\"stringData\"")) ||
           str_contains(key, STR("applied")) || str_has_suffix(key, STR("/original")) ||
           str_has_suffix(key, STR("token-secret.value"));
}

Value explain_blank_secret(Arena *arena, Value secret) {
    if (!value_is_set(secret))
        return secret;
    Value annotations = value_path(secret, "metadata.annotations");
    MapBuilder kept = map_builder_from(arena, annotations);
    for (size_t i = 0; i < value_member_count(annotations); i++)
        if (may_hold_secret_data(annotations.members[i]))
            map_put(&kept, annotations.members[i].key, value_cstr(PLACEHOLDER));
    if (kept.len)
        secret = value_with_path(arena, secret, "metadata.annotations", map_finish(&kept));
    secret = with_all_values(arena, secret, "data", PLACEHOLDER_BASE64);
    return with_all_values(arena, secret, "stringData", PLACEHOLDER);
}

static void hide_secret(ExplainWalk *walk, AdmissionRequest *request) {
    bool is_resource =
        request->resource.group.len == 0 && str_is(request->resource.resource, "secrets");
    if (!walk->chain->cluster || !(is_resource || gvk_is_secret(gvk_of(request->object)) ||
                                   gvk_is_secret(gvk_of(request->old_object))))
        return;
    request->object = explain_blank_secret(walk->arena, request->object);
    request->old_object = explain_blank_secret(walk->arena, request->old_object);
    walk_note(walk, &walk->explanation->notes,
              STR("the Secret's values were replaced by '" PLACEHOLDER "', so a verdict that "
                  "depends on them may differ"));
    if (request->operation == OPERATION_UPDATE)
        walk->no_dry_run = STR("the API server would send the stored Secret to webhooks");
}

// ---- The request ----

static Value find_user(ExplainWalk *walk, const ExplainInput *input) {
    ExplainCluster *cluster = walk->chain->cluster;
    if (value_exists(input->user_info) || !cluster)
        return input->user_info;
    Value user = explain_current_user(cluster);
    if (!value_exists(user))
        walk_note(walk, &walk->explanation->notes,
                  STR("the cluster does not say who you are, so a user was made up: name one "
                      "with --as"));
    return user;
}

// *out is absent if there is no stored object.
static bool find_stored(ExplainWalk *walk, const AdmissionRequest *request, Value *out,
                        Diag *diag) {
    ExplainCluster *cluster = walk->chain->cluster;
    const ClusterView *view = &walk->chain->view;
    Str namespace_name = request_is_namespaced(request) ? request->namespace_name : STR("");
    *out = NO_VALUE;
    if (request->name.len == 0)
        return diag_fail(diag, NO_SPAN, "only an object with a name can be updated or deleted");
    if (!cluster) {
        if (view->get(view->self, walk->arena, request->kind, namespace_name, request->name, out)
                .state != FACT_KNOWN)
            *out = NO_VALUE;
        return true;
    }
    KubeFetched stored = explain_fetch_stored(cluster, request);
    *out = stored.value;
    if (stored.fetch.state == KUBE_FETCH_OK)
        return true;
    if (request->operation == OPERATION_DELETE) {
        walk_note(walk, &walk->explanation->notes, stored.fetch.reason);
        return true;
    }
    diag_set_fix(diag, "give the object as it was with --old FILE, or leave --operation out to "
                       "create it");
    return diag_fail(diag, NO_SPAN, "%s: %.*s",
                     kube_fetch_answered(stored.fetch) ? "there is no stored object to update"
                                                       : "cannot read the stored object",
                     STR_ARG(stored.fetch.reason));
}

static bool add_old_object(ExplainWalk *walk, const ExplainInput *input, AdmissionRequest *request,
                           Diag *diag) {
    Value old = input->old_object;
    AdmissionRequest given;
    if (value_exists(old)) {
        if (!request_for_object(walk->arena, old, NO_VALUE, request->namespace_name, NO_VALUE,
                                &walk->chain->view, &given, diag))
            return false;
        if (!gvk_eq(given.kind, request->kind) || !str_eq(given.name, request->name) ||
            !str_eq(given.namespace_name, request->namespace_name))
            return diag_fail(diag, NO_SPAN,
                             "--old has another apiVersion, kind, namespace or name");
        if (!walk_decode(walk, NO_VALUE, given.object, &old, diag))
            return diag_fail(diag, NO_SPAN, "--old: %s", diag->message);
        walk->no_dry_run = STR("it would start from the stored object, and not from --old");
    } else if (value_exists(input->stored)) {
        old = input->stored;
    } else if (!find_stored(walk, request, &old, diag)) {
        return false;
    }
    if (!value_exists(old)) {
        walk_note(walk, &walk->explanation->notes,
                  STR("no stored object could be had, so the file stands in for it"));
        if (!walk_decode(walk, NO_VALUE, request->object, &old, diag))
            return false;
    }
    request->old_object = old;
    return true;
}

static bool from_manifest(ExplainWalk *walk, const ExplainInput *input, AdmissionRequest *out,
                          Diag *diag) {
    Arena *arena = walk->arena;
    const ClusterView *view = &walk->chain->view;
    Gvk gvk = gvk_of(input->document);
    KindInfo kind;
    Fact served = view->kind(view->self, arena, gvk, &kind);
    if (served.state == FACT_FAILED)
        return diag_fail(diag, NO_SPAN, "%.*s", STR_ARG(served.error));
    if (served.state == FACT_MISSING) {
        diag_set_fix(diag, "check the spelling, or install its CustomResourceDefinition");
        return diag_fail(diag, NO_SPAN, "the cluster does not serve %.*s in %.*s",
                         STR_ARG(gvk.kind), STR_ARG(gvk_api_version(arena, gvk)));
    }
    if (!request_for_object(arena, input->document, NO_VALUE, input->default_namespace,
                            find_user(walk, input), view, out, diag))
        return false;
    request_set_operation(arena, out, input->operation);
    walk->request = *out;
    if (out->operation != OPERATION_CREATE && !add_old_object(walk, input, out, diag))
        return false;
    out->object = storage_keep_identity(arena, out->object, out->old_object);
    if (out->operation == OPERATION_DELETE) {
        out->object = value_null();
        walk->no_dry_run = STR("a DELETE is never sent, not even as a dry run");
    }
    return true;
}

bool walk_build_request(ExplainWalk *walk, const ExplainInput *input, Diag *diag) {
    bool is_review = review_is_document(input->document);
    AdmissionRequest *write = &walk->write;
    if (is_review
            ? !request_from_review(walk->arena, input->document, &walk->chain->view, write, diag)
            : !from_manifest(walk, input, write, diag))
        return false;
    hide_secret(walk, write);
    if (is_review)
        walk->no_dry_run = STR("a captured review is not replayed as a write");
    walk->request = *write;
    return true;
}
