#include "install/apply.h"

#include "data/build.h"

#define NAMESPACE_POLL_MS 500

static bool wait_for_namespace(const InstallTarget *site, uint64_t deadline, Value *out,
                               Diag *diag) {
    Str name = site->id.namespace_name;
    KubeTarget target = kube_target("v1", "namespaces", STR(""), name);
    for (bool first = true;; first = false) {
        if (!kube_session_get(site->session, site->arena, target, out, diag))
            return false;
        if (!is_being_deleted(*out))
            return true;
        if (first)
            install_target_report(site, "%-10s for the old Namespace %.*s to go", "waiting",
                                  STR_ARG(name));
        if (!install_sleep(NAMESPACE_POLL_MS, deadline)) {
            diag_set_fix(diag, "'kubectl describe namespace %.*s' says what holds it up",
                         STR_ARG(name));
            return diag_fail(diag, NO_SPAN, "the namespace %.*s is still being deleted",
                             STR_ARG(name));
        }
    }
}

static bool is_param(Value object) {
    return label_of(object, LABEL_PARAM).len > 0;
}

static bool is_policy(Value object) {
    return is_of_kind(object, "ConfigMap") && label_of(object, USHER_POLICY_LABEL).len > 0;
}

static bool holds(Value list, Value item, bool (*equal)(Value, Value)) {
    for (size_t i = 0; i < value_item_count(list); i++)
        if (equal(list.items[i], item))
            return true;
    return false;
}

static bool same_uid(Value a, Value b) {
    return str_eq(value_text(a, "metadata.uid"), value_text(b, "metadata.uid"));
}

static bool find_current(const InstallTarget *site, Value manifests, Value namespace_object,
                         ApplyPlan *out, Diag *diag) {
    ListBuilder wanted = {.arena = site->arena}, current = {.arena = site->arena};
    for (size_t i = 0; i < value_item_count(manifests); i++) {
        Value object = manifests.items[i], found = namespace_object;
        if (is_of_kind(object, "Namespace")) {
            if (value_exists(found) && !install_owns(site->id, found))
                continue;
        } else if (!kube_session_get(site->session, site->arena,
                                     install_target_locate(site, object), &found, diag)) {
            return false;
        }
        if (!install_target_check_owner(site, found, diag)) {
            if (is_param(object))
                diag_set_fix(diag, "to go on keeping that param yourself, take it out of the "
                                   "--policy files; to hand it to usher, delete it first");
            return false;
        }
        list_add(&wanted, object);
        list_add(&current, value_exists(found) ? found : value_null());
    }
    out->wanted = list_finish(&wanted);
    out->current = list_finish(&current);
    return !site->arena->exhausted || diag_no_memory(diag);
}

static bool find_surplus(const InstallTarget *site, ApplyPlan *plan, Diag *diag) {
    Value installed;
    if (!install_target_inventory(site, site->arena, &installed, diag))
        return false;
    ListBuilder surplus = {.arena = site->arena};
    for (size_t i = 0; i < value_item_count(installed); i++)
        if (!holds(plan->current, installed.items[i], same_uid))
            list_add(&surplus, installed.items[i]);
    plan->surplus = list_finish(&surplus);
    return !site->arena->exhausted || diag_no_memory(diag);
}

static bool any_policy(Value objects) {
    for (size_t i = 0; i < value_item_count(objects); i++)
        if (is_policy(objects.items[i]))
            return true;
    return false;
}

// `usher install --image NEW` looks like an upgrade, and must not turn everything off.
static bool check_policies_kept(const InstallTarget *site, const ApplyPlan *plan, Diag *diag) {
    if (any_policy(plan->wanted) || !any_policy(plan->surplus))
        return true;
    diag_set_fix(diag,
                 "give every --pack and --policy again; to remove them all, first run 'kubectl -n "
                 "%.*s delete configmap -l " USHER_POLICY_LABEL "," LABEL_INSTANCE "=%.*s'",
                 STR_ARG(site->id.namespace_name), STR_ARG(site->id.name));
    return diag_fail(diag, NO_SPAN,
                     "no policy is chosen, which would remove all that are installed");
}

static bool fail_to_apply(const InstallTarget *site, Value object, const KubeReply *reply,
                          Diag *diag) {
    *diag = reply->error;
    if (str_contains(reply->message, STR("failed calling webhook")))
        diag_set_fix(diag, "that webhook is down and fails closed; mend it, or delete its "
                           "configuration, which installing again restores if it is usher's");
    else if (str_is(value_text(reply->json, "details.kind"), "namespaces") && reply->status == 404)
        diag_set_fix(diag, "a policy reads from that namespace, so create it first");
    else if (reply->status == 403 && str_contains(reply->message, STR("User \"")))
        diag_set_fix(diag, "installing takes the rights of a cluster administrator; 'usher install "
                           "--print' gives the manifests to hand to one");
    return diag_fail(diag, NO_SPAN, "cannot apply %.*s: %s",
                     STR_ARG(install_describe(site->arena, site->id, object)), diag->message);
}

static bool send_apply(const InstallTarget *site, Value object, bool dry_run, KubeReply *reply,
                       Diag *diag) {
    // Forced, since what was changed by hand is meant to give way to the flags.
    KubeRequest request =
        kube_apply(site->arena, install_target_locate(site, object), object, APPLY_MANAGER, true);
    kube_query(site->arena, &request, "fieldValidation", STR("Strict"));
    if (dry_run)
        kube_dry_run(site->arena, &request);
    kube_session_send(site->session, site->arena, &request, reply);
    return reply->ok || fail_to_apply(site, object, reply, diag);
}

// Leaves out what can only be judged once the objects before it are there.
static bool rehearse(const InstallTarget *site, const ApplyPlan *plan, Diag *diag) {
    for (size_t i = 0; i < value_item_count(plan->wanted); i++) {
        Value object = plan->wanted.items[i];
        bool at_home = str_eq(value_text(object, "metadata.namespace"), site->id.namespace_name);
        KubeReply reply;
        if ((plan->has_namespace || !at_home) && !value_exists(value_field(object, "roleRef")) &&
            !send_apply(site, object, true, &reply, diag))
            return false;
    }
    return true;
}

bool apply_plan(const InstallTarget *site, Value manifests, uint64_t deadline, ApplyPlan *out,
                Diag *diag) {
    Value namespace_object;
    if (!wait_for_namespace(site, deadline, &namespace_object, diag))
        return false;
    *out = (ApplyPlan){.has_namespace = value_exists(namespace_object)};
    return find_current(site, manifests, namespace_object, out, diag) &&
           find_surplus(site, out, diag) && check_policies_kept(site, out, diag) &&
           rehearse(site, out, diag);
}

Value apply_widen(Arena *arena, Value wanted, Value current) {
    bool is_role = is_of_kind(wanted, "Role") || is_of_kind(wanted, "ClusterRole");
    if (is_param(wanted) || (!is_role && !is_of_kind(wanted, "NetworkPolicy")))
        return wanted;
    const char *path = is_role ? "rules" : "spec.ingress";
    Value rules = value_path(wanted, path), old_rules = value_path(current, path);
    ListBuilder both = {.arena = arena};
    for (size_t i = 0; i < value_item_count(rules); i++)
        list_add(&both, rules.items[i]);
    for (size_t i = 0; i < value_item_count(old_rules); i++) {
        Value old = old_rules.items[i];
        // The old port stays, but not the old sources: the proof must show that the new ones do.
        if (!is_role)
            old = value_with(arena, old, STR("from"), value_field(value_at(rules, 0), "from"));
        if (!holds(rules, old, value_equal))
            list_add(&both, old);
    }
    return both.len > value_item_count(rules)
               ? value_with_path(arena, wanted, path, list_finish(&both))
               : wanted;
}

// By what the installer writes: the server and the controllers change the rest all the time.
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

static bool apply_one(const InstallTarget *site, Value object, Value current, Diag *diag) {
    KubeReply reply;
    if (!send_apply(site, object, false, &reply, diag))
        return false;
    const char *outcome = !value_is_set(current)                 ? "created"
                          : differs(object, current, reply.json) ? "changed"
                                                                 : "unchanged";
    install_target_report(site, "%-10s %.*s", outcome,
                          STR_ARG(install_describe(site->arena, site->id, object)));
    for (size_t i = 0; i < reply.warnings.len; i++)
        install_target_report(site, "%-10s %.*s", "warning", STR_ARG(reply.warnings.items[i]));
    return true;
}

static bool prune(const InstallTarget *site, const ApplyPlan *plan, bool policies, Diag *diag) {
    for (size_t i = 0; i < value_item_count(plan->surplus); i++)
        if (is_policy(plan->surplus.items[i]) == policies &&
            !install_target_delete(site, plan->surplus.items[i], diag))
            return false;
    return true;
}

bool apply_begin(const InstallTarget *site, const ApplyPlan *plan, Diag *diag) {
    for (size_t i = 0; i < value_item_count(plan->wanted); i++) {
        Value current = value_at(plan->current, i);
        if (!apply_one(site, apply_widen(site->arena, plan->wanted.items[i], current), current,
                       diag))
            return false;
    }
    return prune(site, plan, true, diag);
}

bool apply_finish(const InstallTarget *site, const ApplyPlan *plan, Diag *diag) {
    // First, since the roles are what leads to the params.
    if (!prune(site, plan, false, diag))
        return false;
    for (size_t i = 0; i < value_item_count(plan->wanted); i++) {
        Value object = plan->wanted.items[i];
        KubeReply reply;
        if (value_same(apply_widen(site->arena, object, value_at(plan->current, i)), object))
            continue;
        if (!send_apply(site, object, false, &reply, diag))
            return false;
        install_target_report(site, "%-10s %.*s", "narrowed",
                              STR_ARG(install_describe(site->arena, site->id, object)));
    }
    return true;
}
