#include "install/apply.h"

#include "base/printable.h"
#include "data/build.h"
#include "data/json.h"
#include "install/controller_objects.h"
#include "k8s/minimal_crd.h"
#include "k8s/well_known.h"
#include "kube/permissions.h"

#define NAMESPACE_POLL_MS 500

static bool wait_for_namespace(const InstallTarget *target, uint64_t deadline, Value *out,
                               Diag *diag) {
    Str name = target->id.namespace_name;
    KubeTarget where = kube_target("v1", "namespaces", STR(""), name);
    for (bool first = true;; first = false) {
        if (!kube_session_get(target->session, target->arena, where, out, diag))
            return false;
        if (!install_is_terminating(*out))
            return true;
        if (first)
            install_target_progress(
                target, "waiting",
                str_format(target->arena, "for the old Namespace %.*s to go", STR_ARG(name)));
        if (!install_sleep(NAMESPACE_POLL_MS, deadline)) {
            diag_set_fix(diag, "'kubectl describe namespace %.*s' says what holds it up",
                         STR_ARG(name));
            return diag_fail(diag, NO_SPAN, "the namespace %.*s is still being deleted",
                             STR_ARG(name));
        }
    }
}

static bool list_contains(Value list, Value item) {
    for (size_t i = 0; i < value_item_count(list); i++)
        if (value_equal(list.items[i], item))
            return true;
    return false;
}

// `usher policy apply` gives a pack the ConfigMap that the installer would, and hands it over.
static bool is_applied(InstallId id, Value object) {
    return install_is_policy(id, object) && install_label(object, USHER_NAMESPACE_LABEL).len == 0 &&
           value_exists(object_annotation(object, USHER_APPLIED_ANNOTATION));
}

static bool find_current(const InstallTarget *target, Value manifests, Value namespace_object,
                         ApplyPlan *out, Diag *diag) {
    ListBuilder wanted = {.arena = target->arena}, current = {.arena = target->arena};
    for (size_t i = 0; i < value_item_count(manifests); i++) {
        Value object = manifests.items[i], found = namespace_object;
        if (install_is_kind(object, "Namespace")) {
            if (value_exists(found) && !install_owns(target->id, found))
                continue;
        } else if (!kube_session_get(target->session, target->arena,
                                     install_target_locate(target, object), &found, diag)) {
            return false;
        }
        if (install_is_kind(object, CRD_KIND) && value_exists(found))
            continue;
        if (!is_applied(target->id, found) && !install_target_check_owner(target, found, diag)) {
            if (install_is_param(object))
                diag_set_fix(diag, "to go on keeping that param yourself, take it out of the "
                                   "--policy files; to hand it to usher, delete it first");
            return false;
        }
        list_add(&wanted, object);
        list_add(&current, value_exists(found) ? found : value_null());
    }
    out->wanted = list_finish(&wanted);
    out->current = list_finish(&current);
    return !target->arena->exhausted || diag_no_memory(diag);
}

static bool find_obsolete(const InstallTarget *target, ApplyPlan *plan, Diag *diag) {
    Value installed;
    if (!install_target_inventory(target, target->arena, &installed, diag))
        return false;
    ListBuilder obsolete = {.arena = target->arena};
    for (size_t i = 0; i < value_item_count(installed); i++)
        if (!install_list_has(plan->current, installed.items[i]))
            list_add(&obsolete, installed.items[i]);
    if (!plan->has_controller && !controller_objects_add_written(target, &obsolete, diag))
        return false;
    plan->obsolete = list_finish(&obsolete);
    return !target->arena->exhausted || diag_no_memory(diag);
}

static bool any_policy(InstallId id, Value objects) {
    for (size_t i = 0; i < value_item_count(objects); i++)
        if (install_is_policy(id, objects.items[i]))
            return true;
    return false;
}

// A user who runs `usher install --image NEW` to upgrade, and forgets the policy flags, must not
// lose every policy.
static bool check_policies_kept(const InstallTarget *target, const ApplyPlan *plan, Diag *diag) {
    if (any_policy(target->id, plan->wanted) || !any_policy(target->id, plan->obsolete))
        return true;
    diag_set_fix(diag,
                 "give every --pack and --policy again; to remove them all, first run 'kubectl -n "
                 "%.*s delete configmap -l " USHER_POLICY_LABEL "," LABEL_INSTANCE "=%.*s'",
                 STR_ARG(target->id.namespace_name), STR_ARG(target->id.name));
    return diag_fail(diag, NO_SPAN,
                     "no policy is chosen, which would remove all that are installed");
}

static bool fail_to_apply(const InstallTarget *target, Value object, const KubeReply *reply,
                          Diag *diag) {
    *diag = reply->error;
    if (str_contains(reply->message, STR("failed calling webhook")))
        diag_set_fix(diag, "that webhook is down and fails closed; fix it, or delete its "
                           "configuration, which installing again restores if it is usher's");
    else if (str_is(value_text(reply->json, "details.kind"), "namespaces") &&
             kube_is_not_found(reply))
        diag_set_fix(diag, "a policy reads from that namespace, so create it first");
    else if (kube_is_rbac_denial(reply))
        diag_set_fix(diag, "installing needs the permissions of a cluster administrator; 'usher "
                           "install --print' gives manifests that an administrator can apply");
    return diag_fail(diag, NO_SPAN, "cannot apply %.*s: %s",
                     STR_ARG(install_describe(target->arena, target->id, object)), diag->message);
}

static bool send_apply(const InstallTarget *target, Value object, bool dry_run, KubeReply *reply,
                       Diag *diag) {
    // Conflicts are forced, because the flags are meant to override changes that were made by hand.
    // A CRD is only ever created, so that one which has appeared meanwhile stays as it is.
    KubeTarget where = install_target_locate(target, object), collection = where;
    collection.name = STR("");
    KubeRequest request = install_is_kind(object, CRD_KIND)
                              ? kube_create(target->arena, collection, object)
                              : kube_apply(target->arena, where, object, APPLY_MANAGER, true);
    kube_query(target->arena, &request, "fieldValidation", STR("Strict"));
    if (dry_run)
        kube_dry_run(target->arena, &request);
    kube_session_send(target->session, target->arena, &request, reply);
    return reply->ok || fail_to_apply(target, object, reply, diag);
}

// Skips the objects that the API server can check only once others exist: role bindings, and
// everything in a namespace that has yet to be created.
static bool dry_run_all(const InstallTarget *target, const ApplyPlan *plan, Diag *diag) {
    for (size_t i = 0; i < value_item_count(plan->wanted); i++) {
        Value object = plan->wanted.items[i];
        bool in_own_namespace = install_is_in_own_namespace(target->id, object);
        KubeReply reply;
        if ((plan->has_namespace || !in_own_namespace) &&
            !value_exists(value_field(object, "roleRef")) &&
            !send_apply(target, object, true, &reply, diag))
            return false;
    }
    return true;
}

bool apply_plan(const InstallTarget *target, Value manifests, uint64_t deadline, ApplyPlan *out,
                Diag *diag) {
    Value namespace_object;
    if (!wait_for_namespace(target, deadline, &namespace_object, diag))
        return false;
    *out = (ApplyPlan){.has_namespace = value_exists(namespace_object),
                       .has_controller = controller_objects_any(target->id, manifests)};
    return find_current(target, manifests, namespace_object, out, diag) &&
           find_obsolete(target, out, diag) && check_policies_kept(target, out, diag) &&
           dry_run_all(target, out, diag);
}

// For a role or a NetworkPolicy, returns `wanted` plus the rules that only `current` has, which the
// old pods may still need. Returns any other object unchanged.
static Value with_old_rules(Arena *arena, Value wanted, Value current) {
    bool is_role = install_is_kind(wanted, "Role") || install_is_kind(wanted, "ClusterRole");
    if (install_is_param(wanted) || (!is_role && !install_is_kind(wanted, "NetworkPolicy")))
        return wanted;
    const char *path = is_role ? "rules" : "spec.ingress";
    Value rules = value_path(wanted, path), old_rules = value_path(current, path);
    ListBuilder both = {.arena = arena};
    list_add_all(&both, rules);
    for (size_t i = 0; i < value_item_count(old_rules); i++) {
        Value old = old_rules.items[i];
        // The old port stays open, but only to the new sources. Verification must show that those
        // sources include the API server.
        if (!is_role)
            old = value_with(arena, old, STR("from"), value_field(value_at(rules, 0), "from"));
        if (!list_contains(rules, old))
            list_add(&both, old);
    }
    return both.len > value_item_count(rules)
               ? value_with_path(arena, wanted, path, list_finish(&both))
               : wanted;
}

static bool is_policies_role(InstallId id, Value object) {
    Str suffix = object_name(object);
    return str_is(value_text(object, "apiVersion"), RBAC_API) && !install_is_param(object) &&
           str_take_prefix(&suffix, id.name) &&
           str_is_one_of(suffix, INSTALL_READER_SUFFIX
                         " " USHER_CONTROLLER_SUFFIX INSTALL_CONTROLLER_POLICIES_SUFFIX);
}

static bool is_in_scope(Value namespaces, Value object) {
    return value_exists(value_get(namespaces, STR(""))) ||
           value_exists(value_get(namespaces, object_namespace(object)));
}

bool apply_keep_rules(Arena *arena, InstallId id, Value namespaces, ApplyPlan *plan) {
    ListBuilder wanted = {.arena = arena}, obsolete = {.arena = arena};
    bool keeps_any = false;
    for (size_t i = 0; i < value_item_count(plan->wanted); i++) {
        Value object = plan->wanted.items[i], kept = object;
        if (str_is(value_text(object, "apiVersion"), RBAC_API) && is_in_scope(namespaces, object))
            kept = with_old_rules(arena, object, value_at(plan->current, i));
        keeps_any |= !value_same(kept, object);
        list_add(&wanted, kept);
    }
    for (size_t i = 0; i < value_item_count(plan->obsolete); i++) {
        Value object = plan->obsolete.items[i];
        if (is_policies_role(id, object) && is_in_scope(namespaces, object) &&
            (plan->has_controller || !controller_objects_has(id, object)))
            keeps_any = true;
        else
            list_add(&obsolete, object);
    }
    plan->wanted = list_finish(&wanted);
    plan->obsolete = list_finish(&obsolete);
    return keeps_any;
}

// Compares only the labels and the top-level fields that the installer writes. usher's server and
// the controllers change other fields all the time.
static bool differs(Value wanted, Value before, Value after) {
    for (size_t i = 0; i < value_member_count(wanted); i++) {
        Str key = value_str(wanted.members[i].key);
        const char *path = str_is(key, "metadata") ? "metadata.labels" : NULL;
        if (path ? !value_equal(value_path(before, path), value_path(after, path))
                 : !value_equal(value_get(before, key), value_get(after, key)))
            return true;
    }
    return false;
}

// Server-side apply leaves the keys of a ConfigMap that another manager has set. Gives a merge
// patch that removes those which `usher policy apply` has added to a pack, and those of manifests
// that were made with --print and applied with kubectl. Absent if there are none.
static Value leftovers_patch(Arena *arena, InstallId id, Value wanted, Value stored) {
    Value patch = NO_VALUE, printed;
    if (install_is_param(wanted) ||
        (!install_is_policy(id, wanted) && !usher_is_config(id.name, wanted)))
        return patch;
    if (!json_parse_text(arena, value_str(object_annotation(stored, LAST_APPLIED_ANNOTATION)),
                         &printed, &(Diag){0}))
        printed = NO_VALUE;
    Value foreign = value_field(printed, "data"), removed = NO_VALUE;
    if (value_exists(object_annotation(stored, USHER_APPLIED_ANNOTATION))) {
        patch = value_with_path(arena, patch, "metadata.annotations",
                                MAP_OF(arena, FIELD(USHER_APPLIED_ANNOTATION, value_null())));
        foreign = value_with(arena, foreign, STR(USHER_SETTINGS_KEY), value_null());
    }
    for (size_t i = 0; i < value_member_count(foreign); i++) {
        Value key = foreign.members[i].key;
        if (value_exists(value_find(value_field(stored, "data"), key)) &&
            !value_exists(value_find(value_field(wanted, "data"), key)))
            removed = value_with(arena, removed, value_str(key), value_null());
    }
    return value_exists(removed) ? value_with(arena, patch, STR("data"), removed) : patch;
}

static bool remove_leftovers(const InstallTarget *target, Value object, KubeReply *reply,
                             Diag *diag) {
    Arena *arena = target->arena;
    Value patch = leftovers_patch(arena, target->id, object, reply->json);
    if (!value_exists(patch))
        return true;
    KubeRequest request = kube_merge_patch(arena, install_target_locate(target, object), patch);
    kube_session_send(target->session, arena, &request, reply);
    return reply->ok || fail_to_apply(target, object, reply, diag);
}

static bool apply_one(const InstallTarget *target, Value object, Value current, Diag *diag) {
    KubeReply reply;
    if (!send_apply(target, object, false, &reply, diag) ||
        !remove_leftovers(target, object, &reply, diag))
        return false;
    const char *outcome = !value_is_set(current)                 ? "created"
                          : differs(object, current, reply.json) ? "changed"
                                                                 : "unchanged";
    install_target_progress(target, outcome, install_describe(target->arena, target->id, object));
    for (size_t i = 0; i < reply.warnings.len; i++)
        install_target_progress(target, "warning", reply.warnings.items[i]);
    return true;
}

// When an obsolete object is deleted.
typedef enum {
    PRUNE_FIRST,        // a controller that is to go must not see its policies go
    PRUNE_ONCE_WRITTEN, // a policy, which may have moved to another ConfigMap
    PRUNE_ONCE_VERIFIED,
} PruneStage;

static PruneStage stage_of(InstallId id, const ApplyPlan *plan, Value object) {
    if (!plan->has_controller && controller_objects_has(id, object))
        return PRUNE_FIRST;
    return install_is_policy(id, object) ? PRUNE_ONCE_WRITTEN : PRUNE_ONCE_VERIFIED;
}

static bool prune(const InstallTarget *target, const ApplyPlan *plan, PruneStage stage,
                  Diag *diag) {
    for (size_t i = 0; i < value_item_count(plan->obsolete); i++)
        if (stage_of(target->id, plan, plan->obsolete.items[i]) == stage &&
            !controller_objects_delete(target, plan->obsolete.items[i], diag))
            return false;
    return true;
}

bool apply_begin(const InstallTarget *target, const ApplyPlan *plan, Diag *diag) {
    if (!prune(target, plan, PRUNE_FIRST, diag))
        return false;
    for (size_t i = 0; i < value_item_count(plan->wanted); i++) {
        Value current = value_at(plan->current, i);
        if (!apply_one(target, with_old_rules(target->arena, plan->wanted.items[i], current),
                       current, diag))
            return false;
    }
    return prune(target, plan, PRUNE_ONCE_WRITTEN, diag);
}

bool apply_finish(const InstallTarget *target, const ApplyPlan *plan, Diag *diag) {
    // Prune before narrowing the roles. If this run is interrupted, the next one needs the old
    // rules to find the obsolete params (see install_target_inventory).
    if (!prune(target, plan, PRUNE_ONCE_VERIFIED, diag))
        return false;
    for (size_t i = 0; i < value_item_count(plan->wanted); i++) {
        Value object = plan->wanted.items[i];
        KubeReply reply;
        if (value_same(with_old_rules(target->arena, object, value_at(plan->current, i)), object))
            continue;
        if (!send_apply(target, object, false, &reply, diag))
            return false;
        install_target_progress(target, "narrowed",
                                install_describe(target->arena, target->id, object));
    }
    return true;
}

static void write_action(Buf *out, const InstallTarget *target, const char *action, Value object) {
    buf_printf(
        out, "%-10s %.*s\n", action,
        STR_ARG(str_printable(target->arena, install_describe(target->arena, target->id, object))));
}

bool apply_describe(const InstallTarget *target, const ApplyPlan *plan, Buf *out, Diag *diag) {
    size_t unchanged = 0;
    for (size_t i = 0; i < value_item_count(plan->wanted); i++) {
        Value object = plan->wanted.items[i], current = value_at(plan->current, i);
        KubeReply reply;
        if (!value_is_set(current))
            write_action(out, target, "create", object);
        else if (!send_apply(target, object, true, &reply, diag))
            return false;
        else if (differs(object, current, reply.json) ||
                 value_exists(leftovers_patch(target->arena, target->id, object, current)))
            write_action(out, target, "change", object);
        else
            unchanged++;
    }
    for (size_t i = 0; i < value_item_count(plan->obsolete); i++)
        write_action(out, target, "remove", plan->obsolete.items[i]);
    if (unchanged > 0)
        buf_printf(out, "%-10s %zu object%s\n", "unchanged", unchanged, unchanged == 1 ? "" : "s");
    return true;
}
