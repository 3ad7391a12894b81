"""`authorizer`, answered from RBAC objects in files, against a real API server's answers."""

import pytest

from support.admission import in_force, rule, validating_policy
from support.api import reference
from support.system import unique_name, wait_until

RBAC = "rbac.authorization.k8s.io"
CONFIG_MAPS = [rule("", "v1", "configmaps")]
HERE = ".namespace(request.namespace)"
PODS = "authorizer.group('').resource('pods')"
SECRETS = "authorizer.group('').resource('secrets')"
ROBOT = "authorizer.serviceAccount(request.namespace, 'robot')"

CHECKS = [
    f"{PODS}{HERE}.check('get')",
    f"{PODS}{HERE}.check('delete')",
    f"{PODS}.check('get')",
    f"{PODS}.namespace('default').check('get')",
    f"{PODS}{HERE}.subresource('log').check('get')",
    f"{PODS}{HERE}.subresource('exec').check('get')",
    f"{PODS}{HERE}.labelSelector('a=b').fieldSelector('spec.nodeName=n').check('get')",
    f"authorizer.group('apps').resource('pods'){HERE}.check('get')",
    f"authorizer.group('apps').resource('deployments'){HERE}.subresource('scale').check('patch')",
    f"authorizer.group('apps').resource('deployments'){HERE}.check('patch')",
    f"{SECRETS}{HERE}.name('own').check('get')",
    f"{SECRETS}{HERE}.name('other').check('get')",
    f"{SECRETS}{HERE}.check('get')",
    "authorizer.group('example.com').resource('widgets').check('approve')",
    "authorizer.group('example.com').resource('widgets').check('overwritten')",
    "authorizer.path('/reports/daily').check('get')",
    "authorizer.path('/reports').check('get')",
    "authorizer.path('/reports/daily').check('post')",
    "authorizer.requestResource.check('bless')",
    "authorizer.requestResource.name('other').check('bless')",
    f"{ROBOT}.group('').resource('nodes'){HERE}.check('delete')",
    f"{ROBOT}.group('').resource('nodes').check('delete')",
    f"{ROBOT}.path('/reports/daily').check('get')",
    "authorizer.serviceAccount('default', 'robot').path('/reports/daily').check('get')",
]


def rbac(kind, name, namespace=None, labels=None, **fields):
    obj = {**reference(f"{RBAC}/v1", kind, name, namespace), **fields}
    obj["metadata"]["labels"] = labels or {}
    return obj


def grant(verbs, group, resources, **more):
    return {"verbs": verbs, "apiGroups": [group], "resources": resources, **more}


def binding(name, namespace, role_kind, role, *subjects):
    return rbac("RoleBinding" if namespace else "ClusterRoleBinding", name, namespace,
                roleRef={"apiGroup": RBAC, "kind": role_kind, "name": role},
                subjects=[{"kind": kind, "name": who} for kind, who in subjects])


def rbac_objects(namespace):
    """The objects for usher, and those that the API server has once aggregation has run."""
    gathered = [grant(["approve"], "example.com", ["widgets"]),
                {"verbs": ["get"], "nonResourceURLs": ["/reports/*"]}]
    top = rbac("ClusterRole", namespace,
               aggregationRule={"clusterRoleSelectors": [{"matchLabels": {"in": namespace}}]},
               rules=[grant(["overwritten"], "*", ["*"])])
    rest = [
        rbac("ClusterRole", f"{namespace}-part", labels={"in": namespace}, rules=gathered),
        binding(namespace, None, "ClusterRole", namespace,
                ("Group", "auditors"), ("Group", f"system:serviceaccounts:{namespace}")),
        rbac("Role", "writer", namespace, rules=[grant(["create"], "", ["configmaps"])]),
        binding("writers", namespace, "Role", "writer", ("Group", "system:authenticated")),
        rbac("Role", "reader", namespace, rules=[
            grant(["get"], "", ["pods", "pods/log"]), grant(["*"], "*", ["*/scale"]),
            grant(["get"], "", ["secrets"], resourceNames=["own"]),
            grant(["bless"], "", ["configmaps"], resourceNames=["probe"])]),
        binding("readers", namespace, "Role", "reader", ("User", "ann")),
        binding("robot", namespace, "ClusterRole", "cluster-admin", ("ServiceAccount", "robot")),
        binding("lost", namespace, "Role", "gone", ("User", "bob")),
    ]
    # No controller runs here, so the test does its work.
    return [top, *rest], [{**top, "rules": gathered}, *rest]


def reporting_policy(name):
    """Fails on the check that the object names, with an error that quotes the decision.

    No messageExpression may use the authorizer, but a missing key is named in full.
    """
    report = "'%s|%s|%s'.format([d.allowed(), d.errored(), d.reason()])"
    return validating_policy(name, CONFIG_MAPS, validations=[
        {"expression": f"object.data.check != '{number}' || "
                       f"[{check}].all(d, object.data[{report}] == '')"}
        for number, check in enumerate(CHECKS)])


@pytest.fixture(scope="module")
def setting(cluster):
    namespace = cluster.namespace()
    in_files, in_cluster = rbac_objects(namespace)
    policy = reporting_policy(unique_name("authorizer"))
    with in_force(cluster, *in_cluster, *policy):
        yield namespace, policy, in_files


@pytest.mark.parametrize("user, group, allowed", [
    ("ann", "devs", 8), ("bob", "auditors", 4), ("root", "system:masters", 22)])
def test_decisions_and_reasons_are_the_servers(cluster, usher, setting, user, group, allowed):
    namespace, policy, objects = setting
    probes = [{**reference("v1", "ConfigMap", "probe", namespace), "data": {"check": str(number)}}
              for number in range(len(CHECKS))]
    results = usher.check("-p", usher.write("policy.yaml", *policy), "--as", user,
                          "--as-group", group, "--with", usher.write("rbac.yaml", *objects),
                          usher.write("probes.yaml", *probes))

    def in_tree(probe):
        url = cluster.api.url(probe, named=False, dryRun="All")
        headers = {"Impersonate-User": user, "Impersonate-Group": group}
        return cluster.api.request("POST", url, probe, headers).json["message"]

    # RBAC's caches fill a moment after the objects are written.
    wait_until(lambda: in_tree(probes[-2]) == results[-2]["message"], "RBAC to take effect")
    assert [result["message"] for result in results] == [in_tree(probe) for probe in probes]
    assert sum("no such key: true|false|" in result["message"] for result in results) == allowed
