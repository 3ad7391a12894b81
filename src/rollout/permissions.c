#include "rollout/permissions.h"

#include "base/printable.h"
#include "controller/permissions/check.h"
#include "kube/permissions.h"
#include "kube/rbac.h"
#include "source/image_settings.h"

static void note_failure(PermissionChecker *checker, Diag cause) {
    diag_set(&cause, NO_SPAN, "cannot tell whether usher has the permissions that it needs: %s",
             cause.message);
    checker->failure = cause;
}

// Absent if the Deployment cannot be read.
static Value account_of(PermissionChecker *checker, const char *suffix) {
    const InstallTarget *target = checker->target;
    KubeTarget where = kube_target("apps/v1", "deployments", target->id.namespace_name,
                                   install_name(target->arena, target->id, suffix));
    Value deployment;
    Diag diag = {0};
    if (!kube_session_get(target->session, target->arena, where, &deployment, &diag)) {
        note_failure(checker, diag);
        return NO_VALUE;
    }
    Str name = value_text(deployment, "spec.template.spec.serviceAccountName");
    return !value_exists(deployment) ? value_null()
                                     : value_string(name.len ? name : STR("default"));
}

static Value review_of(const InstallTarget *target, Str account, const Permission *permission,
                       Value verb) {
    Arena *arena = target->arena;
    Str home = target->id.namespace_name, resource, subresource;
    str_cut(value_str(value_at(value_field(permission->rule, "resources"), 0)), '/', &resource,
            &subresource);
    Value attributes =
        MAP_OF(arena, FIELD("group", value_at(value_field(permission->rule, "apiGroups"), 0)),
               FIELD("resource", value_string(resource)),
               FIELD("subresource", value_string_or_absent(subresource)),
               FIELD("name", permission_object_name(permission)),
               FIELD("namespace", value_string(permission->namespace_name)), FIELD("verb", verb));
    Str user =
        str_format(arena, "system:serviceaccount:%.*s:%.*s", STR_ARG(home), STR_ARG(account));
    Value groups =
        LIST_OF(arena, value_cstr("system:serviceaccounts"), value_cstr("system:authenticated"),
                value_string(str_concat(arena, STR("system:serviceaccounts:"), home)));
    return MAP_OF(arena, FIELD("spec", MAP_OF(arena, FIELD("user", value_string(user)),
                                              FIELD("groups", groups),
                                              FIELD("resourceAttributes", attributes))));
}

static bool is_denied(PermissionChecker *checker, Str account, const Permission *permission,
                      Value verb) {
    const InstallTarget *target = checker->target;
    KubeTarget where =
        kube_target("authorization.k8s.io/v1", "subjectaccessreviews", STR(""), STR(""));
    KubeRequest request =
        kube_create(target->arena, where, review_of(target, account, permission, verb));
    Value known = map_find(&checker->answers, value_string(request.body));
    if (value_exists(known) || checker->failure.message[0])
        return value_is_true(known);
    KubeReply reply;
    request.repeatable = true;
    kube_session_send(target->session, target->arena, &request, &reply);
    if (!reply.ok)
        note_failure(checker, kube_explain_failure(&reply, KUBE_ADVICE_USER, "create", where));
    bool denied = reply.ok && !value_is_true(value_path(reply.json, "status.allowed"));
    map_put(&checker->answers, value_string(request.body), value_bool(denied));
    return denied;
}

static void check_accesses(PermissionChecker *checker, Value account, const char *lead,
                           const PolicyAccessVec *accesses, StrVec *out) {
    Arena *arena = checker->target->arena;
    Value by_namespace;
    if (!value_is_set(account) || !kube_rules_of_accesses(arena, accesses, &checker->target->kinds,
                                                          &by_namespace, &(KindInfoVec){0}))
        return;
    for (size_t i = 0; i < value_member_count(by_namespace); i++) {
        Member rules = by_namespace.members[i];
        for (size_t j = 0; j < value_item_count(rules.value); j++) {
            Permission permission = {rules.value.items[j], value_str(rules.key)};
            Value verbs = value_field(permission.rule, "verbs");
            for (size_t k = 0; k < value_item_count(verbs) && !permission.is_denied; k++)
                permission.is_denied =
                    is_denied(checker, value_str(account), &permission, verbs.items[k]);
            if (permission.is_denied)
                str_vec_add_unique(
                    arena, out,
                    str_concat(arena, str_from(lead), permission_warning(arena, &permission)));
        }
    }
}

StrVec permission_checker_find(PermissionChecker *checker, const Catalog *catalog,
                               const BoundPolicyVec *bound) {
    Arena *arena = checker->target->arena;
    StrVec found = {0};
    const PolicySet *subset;
    PolicyAccessVec at_admission = {0}, in_background = {0};
    if (!policy_set_subset(arena, catalog->set, bound, &subset) ||
        !kube_accesses_add_needs(arena, policy_set_needs(subset), &at_admission) ||
        !pull_secret_accesses_add(arena, policy_set_needs(subset), &catalog->config, &at_admission))
        return found;
    for (size_t i = 0; i < policy_set_count(subset); i++)
        if (!policy_add_accesses(arena, subset, policy_set_at(subset, i), &in_background))
            return found;
    if (at_admission.len + in_background.len > 0 && !checker->has_accounts) {
        checker->has_accounts = true;
        checker->answers.arena = arena;
        checker->server = account_of(checker, "");
        checker->controller = account_of(checker, USHER_CONTROLLER_SUFFIX);
    }
    check_accesses(checker, checker->server, "", &at_admission, &found);
    check_accesses(checker, checker->controller, "in the controller, ", &in_background, &found);
    if (in_background.len > 0 && value_is_set(checker->server) &&
        checker->controller.kind == VALUE_NULL)
        (void)VEC_PUSH(arena, &found,
                       STR("this policy acts on stored objects, which needs the controller, and "
                           "the installation has none"));
    return found;
}
