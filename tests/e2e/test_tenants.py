"""A Namespaced policy gets its author nothing that usher may do and the author may not."""

import copy

import pytest

from support.admission import CONFIG_MAPS, json_patch, kyverno_policy, rule
from support.api import reference
from support.controller import RBAC, READ_NAMESPACES, Controller, ControllerAccount, adoption_rules
from support.controller import rule as rbac
from support.engines import engine_crds, forbidding, reading_rules, serving
from support.generating import beside_trigger, generating, with_labels
from support.system import unique_name, wait_until

OWN_SECRET = "resource.Get('v1', 'secrets', 'own')"
READS_SECRET = [{"expression": "false", "messageExpression": f"string({OWN_SECRET}.data.key)"}]


@pytest.fixture(scope="module", autouse=True)
def crds(cluster):
    kinds = (f"Namespaced{sort}Policy"
             for sort in ("Validating", "Mutating", "Generating", "Deleting"))
    with serving(cluster, *engine_crds("kyverno", *kinds)):
        yield


def making(name, namespace, entry):
    return generating(name, entry, namespace=namespace, flags=["generateExisting"])


def deleting(name, namespace, group, resource):
    return kyverno_policy("Deleting", name, [rule(group, "v1", resource)], namespace,
                          schedule="* * * * * * *")


def test_with_no_webhook_the_controller_runs_only_ordinary_policies(cluster, tmp_path):
    api, team = cluster.api, cluster.namespace()
    api.create({**reference("v1", "Secret", "own", team), "data": {"key": "c2VjcmV0"}})
    quota = api.create(reference("v1", "ResourceQuota", "quota", team))
    stale = api.create(reference("v1", "ServiceAccount", "stale", team))
    binding = {**beside_trigger("RoleBinding"), "apiVersion": f"{RBAC}/v1",
               "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "admin"}}
    token = beside_trigger("Secret", type="kubernetes.io/service-account-token")
    token["metadata"]["annotations"] = {"kubernetes.io/service-account.name": "default"}
    copied = {"key": f"(( {OWN_SECRET}.data.key ))"}
    entries = {"binding": binding, "token": token, "leak": beside_trigger(data=copied),
               "plain": beside_trigger(), "clone": beside_trigger("Secret", data=copied)}
    for name in entries:
        api.create(with_labels(reference("v1", "ConfigMap", name, team), {"for": name}))
    policies = [*(making(name, team, entry) for name, entry in entries.items()),
                deleting("quotas", team, "", "resourcequotas"),
                deleting("accounts", team, "", "serviceaccounts")]
    everything = [READ_NAMESPACES, *adoption_rules("kyverno"), rbac("*", "*", "*")]

    def exists(kind, name, api_version="v1"):
        return api.try_get(reference(api_version, kind, name, team)).ok

    with cluster.objects(*policies), ControllerAccount(cluster, everything) as account, Controller(
            tmp_path, *account.flags, "--adopt", "kyverno") as controller:
        for text in ("may not write rolebindings", "may not write resourcequotas",
                     "may write only Secrets", f"policy={team}/token"):
            controller.wait_for_log(text)
        controller.wait_until(lambda: exists("ConfigMap", "plain-made") and exists(
            "Secret", "clone-made") and not api.try_get(stale).ok, "the ordinary policies had run")
    assert api.try_get(quota).ok and not exists("RoleBinding", "binding-made", f"{RBAC}/v1")
    assert not exists("Secret", "token-made") and not exists("ConfigMap", "leak-made")


def as_user(cluster, name):
    api = copy.copy(cluster.api)
    api.headers, api._local = {**api.headers, "Impersonate-User": name}, type(api._local)()
    return api


def test_the_validator_reviews_the_author(cluster, site):
    team, name = site.workplace(), unique_name("tenant")
    site.api.create({**reference(f"{RBAC}/v1", "Role", name, team), "rules": [
        rbac("policies.kyverno.io", "*", "create"), rbac("", "configmaps", "list create update")]})
    site.api.create({**reference(f"{RBAC}/v1", "RoleBinding", name, team),
                     "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": name},
                     "subjects": [{"kind": "User", "name": name}]})
    site.grant(reading_rules("kyverno"))
    site.configure(adopt="kyverno")
    site.start()
    tenant = as_user(cluster, name)
    reads = forbidding("p", namespace=team, validations=READS_SECRET)
    wait_until(lambda: "list on secrets" in tenant.dry_run(reads).text, "the author was reviewed")
    assert site.api.dry_run(reads).ok
    assert tenant.dry_run(forbidding("p", namespace=team)).ok
    assert tenant.dry_run(making("p", team, beside_trigger())).ok

    patch = [json_patch("[JSONPatch{op: 'add', path: '/metadata/labels', value: {'a': 'b'}}]")]
    for policy, text in (
            (making("p", team, beside_trigger("Service")), "on services"),
            (deleting("p", team, "", "configmaps"), "delete, list on configmaps"),
            (kyverno_policy("Mutating", "p", CONFIG_MAPS, team, mutations=patch), "patch"),
            (kyverno_policy("Validating", "p", [rule("*", "*", "*")], team,
                            validations=[{"expression": "true"}]), "list on secrets")):
        reply = tenant.dry_run(policy)
        assert reply.status == 403 and text in reply.message and name in reply.message
    assert "may not write rolebindings" in site.api.dry_run(kyverno_policy(
        "Mutating", "p", [rule(RBAC, "v1", "rolebindings")], team, mutations=patch)).message

    def failure_policies():
        return {entry["name"].split(".")[0]: entry["failurePolicy"]
                for entry in site.configuration("Validating")["webhooks"]}

    assert failure_policies() == {"guard": "Ignore", "guard-adopted": "Ignore",
                                  "guard-tenants": "Fail"}
    with site.changing():
        site.configure(adopt="kyverno", mode="warn")
    assert failure_policies()["guard-tenants"] == "Ignore"
    wait_until(lambda: "would have been denied" in " ".join(tenant.dry_run(reads).warnings),
               "a warning in place of the refusal")


def test_a_tenant_s_policy_can_always_be_removed(site):
    api, team = site.api, site.workplace()
    site.grant(reading_rules("kyverno"))
    site.configure(adopt="kyverno")
    replica = site.start()
    everything = {**rule("*", "*", "*"), "operations": ["*"]}
    policy = kyverno_policy("Validating", "p", [everything], team,
                            validations=[{"expression": "false"}])
    policy["metadata"].update(finalizers=["example.com/hold"], labels={"a": "b"})
    api.create(policy)
    wait_until(lambda: not api.dry_run(reference("v1", "ConfigMap", "c", team)).ok,
               "the policy was enforced")
    site.stop(replica)
    api.apply(policy)
    for change in ({"spec": {"failurePolicy": "Ignore"}}, {"metadata": {"labels": None}},
                   {"metadata": {"annotations": {"usher.internal/mode": "warn"}}}):
        assert "guard-tenants" in api.try_patch(policy, change).message
    api.delete(policy)
    api.patch(policy, {"metadata": {"finalizers": None}})
    assert api.try_get(policy).status == 404


def test_install_grants_little_for_a_tenant_s_text(cluster, usher):
    greedy, modest = cluster.namespace(), cluster.namespace()
    policies = [forbidding("reads", namespace=greedy, validations=READS_SECRET),
                deleting("widgets", greedy, "example.com", "widgets"),
                deleting("jobs", modest, "batch", "jobs")]
    with cluster.objects(*policies):
        result = usher.run("install", "--kubeconfig", cluster.kubeconfig, "--adopt", "kyverno",
                           "-n", cluster.namespace(), "--image", "usher", "--dry-run")
    roles = " ".join(line for line in result.stdout.splitlines() if " Role " in line)
    assert modest in roles and greedy not in roles, result.stdout
    for resource in ("secrets", "widgets.example.com"):
        assert f"gets no permissions for {resource}" in result.stderr
