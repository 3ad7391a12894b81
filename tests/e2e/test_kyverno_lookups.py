"""Kyverno's resource functions against a real API server, and what a tenant can learn by them."""

import pytest
import yaml

from support.admission import kyverno_policy, rule
from support.api import reference
from support.system import unique_name
from support.usher import review_of
from support.widgets import widget, widget_crd

NAMES = ".items.map(o, o.metadata.name).join(',')"


def asking(questions, namespace=None):
    """A policy that denies a Secret with the value of the question that the Secret is named for."""
    validations = [{"expression": f"request.name != '{name}' || dyn({text}) == 1.5",
                    "messageExpression": f"'%s'.format([dyn({text})])"}
                   for name, text in questions.items()]
    return kyverno_policy("Validating", "asks", [rule("", "v1", "secrets")], namespace,
                          validations=validations)


def answer(server, namespace, name):
    response = server.review("/validate", review_of(reference("v1", "Secret", name, namespace)))
    return None if response["allowed"] else response["status"]["message"].split(": ", 1)[1]


def may_get(user, resource, namespace):
    attributes = {"verb": "get", "resource": resource, "namespace": namespace}
    return (f"resource.Post('authorization.k8s.io/v1', 'subjectaccessreviews', {{'spec': {{"
            f"'user': dyn('{user}'), 'resourceAttributes': dyn({attributes})}}}}).status.allowed")


def cluster_scoped(definition):
    return {**definition, "spec": {**definition["spec"], "scope": "Cluster"}}


@pytest.fixture
def live(cluster, usher, serve):
    return lambda *documents: serve("-p", usher.write("policies.yaml", *documents),
                                    "--kubeconfig", cluster.kubeconfig)


def test_permissions_follow_from_the_text(usher):
    usher.write("p.yaml", asking({"a": "resource.List('toys.test/v1', 'geese', '').items"}),
                asking({"a": "resource.Get('v1', 'secrets', 'a')",
                        "b": "resource.List('v1', 'nodes').items"}, "team"))
    granted = {(role["metadata"].get("namespace"), resource)
               for role in yaml.safe_load_all(usher.run("install", "--print-rbac", "-p",
                                                        "p.yaml").stdout)
               for entry in role.get("rules", []) if entry["verbs"] == ["list", "watch"]
               for resource in entry["resources"]}
    assert granted == {(None, "geese"), ("team", "secrets")}


def test_lookups_follow_the_cluster(cluster, live, usher):
    group, user = unique_name("g") + ".example.com", unique_name("u")
    namespace = cluster.namespace()
    questions = {
        "widgets": f"'[' + resource.List('{group}/v1', 'widgetry', request.namespace){NAMES} + ']'",
        "one": "resource.Get('v1', 'configmaps', request.namespace, 'a') != null",
        "new": "resource.Get('v1', 'namespaces', '', request.namespace).metadata.name"}
    server = live(asking({**questions, "access": may_get(user, "pods", namespace)}))
    assert f"does not serve {group}/v1 widgetry" in answer(server, namespace, "widgets")
    assert answer(server, namespace, "one") == answer(server, namespace, "access") == "false"
    fresh = cluster.namespace()
    assert answer(server, fresh, "new") == fresh

    with cluster.crd(widget_crd(group)):
        for made in (widget(group, "w", namespace), reference("v1", "ConfigMap", "a", namespace),
                     reference("v1", "Secret", "widgets", namespace)):
            cluster.api.create(made)
        server.wait_until(lambda: answer(server, namespace, "widgets") == "[w]", "the Widget")
        server.wait_until(lambda: answer(server, namespace, "one") == "true", "the ConfigMap")
        usher.write("audited.yaml", asking(questions))
        report = usher.run("audit", "-p", "audited.yaml", "--kubeconfig", cluster.kubeconfig,
                           "-n", namespace, "-o", "json", status=1).stdout
    assert "[w]" in report


def test_a_tenant_learns_nothing_from_the_caches_of_others(cluster, live):
    group, user = unique_name("g") + ".example.com", unique_name("u")
    own, other = cluster.namespace(), cluster.namespace()
    # This policy fills the caches with the objects of every namespace, and never runs.
    wide = kyverno_policy("Validating", "wide", [rule("", "v1", "services")], validations=[
        {"expression": f"resource.List({what}, '').items != []"} for what in (
            "'v1', 'configmaps'", "'v1', 'namespaces'", f"'{group}/v1', 'widgetry'",
            f"resource.ToGVR('{group}/v1', 'Widget')")])
    refused = {
        "namespace": f"resource.Get('v1', 'namespaces', '{other}')",
        "plural": f"resource.List('{group}/v1', 'widgetry')",
        "kind": f"resource.Get(resource.ToGVR('{group}/v1', 'Widget'), 'w')",
        "elsewhere": may_get(user, "pods", other),
        "everywhere": may_get(user, "pods", ""),
        "nodes": may_get(user, "nodes", own)}
    tenant = asking({"list": f"resource.List('v1', 'configmaps'){NAMES}",
                     "get": "resource.Get('v1', 'configmaps', 'theirs') == null",
                     "path": f"resource.Get('v1', 'configmaps', '../{other}/theirs') == null",
                     "access": may_get(user, "pods", own), **refused}, own)
    cluster.api.create(reference("v1", "ConfigMap", "ours", own))
    cluster.api.create(reference("v1", "ConfigMap", "theirs", other))
    cluster.kubectl("create", "rolebinding", "r", "-n", own, "--clusterrole=cluster-admin",
                    "--user", user)
    with cluster.crd(cluster_scoped(widget_crd(group))):
        cluster.api.create(widget(group, "w", None))
        for server in live(wide, tenant), live(tenant):
            assert [answer(server, own, name) for name in ("list", "get", "path", "access")] \
                == ["ours", "true", "true", "true"]
            for name in refused:
                assert f"a policy of the namespace '{own}' cannot" in answer(server, own, name)
            assert answer(server, other, "list") is None
        # For the tenant alone, nothing outside its namespace is even held.
        cached = [line for line in server.client.request("GET", "/metrics").text.splitlines()
                  if line.startswith("usher_cache_objects") and not line.endswith(" 0")
                  and "Namespace" not in line and "namespaces" not in line]
        assert len(cached) == 1 and cached[0].endswith(" 1")
