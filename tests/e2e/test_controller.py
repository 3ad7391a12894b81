"""`usher controller` as a process: its flags, its port, its policies and its Lease."""

import json
import subprocess

import pytest

from support.api import reference
from support.controller import Controller, ControllerAccount
from support.system import find_tool

PACK = ("--pack", "pod-security")


@pytest.fixture
def account(cluster):
    with ControllerAccount(cluster) as made:
        yield made


def holder(cluster, lease):
    return cluster.api.get(lease)["spec"]["holderIdentity"]


def deleting_policy(name, condition="false"):
    return {**reference("policies.kyverno.io/v1", "DeletingPolicy", name), "spec": {
        "schedule": "0 0 1 1 *", "conditions": [{"name": "stale", "expression": condition}],
        "matchConstraints": {"resourceRules": [
            {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["podtemplates"]}]}}}


def test_with_no_installation_the_lease_is_in_the_namespace_of_the_context(cluster, tmp_path):
    namespace, config = cluster.namespace(), json.loads(cluster.kubeconfig.read_text())
    config["contexts"][0]["context"]["namespace"] = namespace
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    lease = reference("coordination.k8s.io/v1", "Lease", "usher-controller", namespace)
    with Controller(tmp_path, "--kubeconfig", tmp_path / "kubeconfig", "--adopt", "native") as one:
        assert one.metric("leader") == 1 and holder(cluster, lease)
        assert f"namespace={namespace}" in one.log
        assert [one.get(path)[0] for path in ("/healthz", "/livez", "/readyz")] == [200] * 3
        assert one.get("/validate", b"{}")[0] == 404
        metrics = one.get("/metrics")[1]
    assert "usher_reviews_total" not in metrics
    subprocess.run([find_tool("promtool"), "check", "metrics"], input=metrics.encode(), check=True)
    assert holder(cluster, lease) == ""


def test_a_standby_is_ready_and_takes_over_when_the_leader_stops(cluster, account, tmp_path):
    with Controller(tmp_path, *account.flags, *PACK) as first, \
            Controller(tmp_path, *account.flags, *PACK) as second:
        assert (first.metric("leader"), second.metric("leader")) == (1, 0)
        assert f"holder={holder(cluster, account.lease)}" in second.log
        assert first.stop() == 0 and "released the Lease" in first.log
        second.wait_until_leader()
        assert cluster.api.get(account.lease)["spec"]["leaseTransitions"] == 1


def test_files_are_reloaded_and_a_broken_one_keeps_its_last_good_version(account, usher, tmp_path):
    path = usher.write("policies.yaml", deleting_policy("one"))
    with Controller(tmp_path, *account.flags, "-p", path) as controller:
        usher.write("policies.yaml", deleting_policy("one"), deleting_policy("two"))
        controller.wait_until(lambda: controller.metric("policies") == 2, "it reloaded")
        usher.write("policies.yaml", deleting_policy("one", "1 +"))
        controller.wait_for_log("cannot reload the policies")
        assert (controller.metric("policies"), controller.metric("policy_errors")) == (2, 1)


def test_an_installation_is_followed_until_its_config_goes(cluster, account, tmp_path):
    config = cluster.api.create({**reference("v1", "ConfigMap", "usher-config", account.namespace),
                                 "data": {"mode": "warn"}})
    source = reference("v1", "ConfigMap", "mine", account.namespace)
    source["metadata"]["labels"] = {"usher.internal/policy": "true"}
    with Controller(tmp_path, *account.flags) as controller:
        cluster.api.create({**source, "data": {"p.json": json.dumps(deleting_policy("one"))}})
        controller.wait_for_log("count=1 mode=warn")
        cluster.api.delete(config)
        controller.wait_for_log("usher-config has gone")
        controller.wait_until(lambda: controller.metric("policies_current") == 0, "it noticed")
        assert "mode=enforce" not in controller.log


@pytest.mark.parametrize("flags, cause", [
    (["--name", "usher", "--pack", "pod-security", "--usher-namespace", "nowhere"],
     "create that namespace"),
    (["--name", "other", "--pack", "pod-security"], "resources: [leases]")])
def test_a_lease_that_cannot_be_had_is_named_with_its_fix(cluster, account, tmp_path, flags, cause):
    where = (["--kubeconfig", cluster.kubeconfig] if "nowhere" in flags else
             ["--kubeconfig", account.kubeconfig, "--usher-namespace", account.namespace])
    controller = Controller(tmp_path, *where, *flags)
    try:
        controller.wait_for_log(cause)
        assert controller.get("/readyz")[0] == 500
    finally:
        assert controller.stop() == 0


@pytest.mark.parametrize("flags, cause", [
    (["--reports"], "no policies were chosen, and none are installed in usher-system"),
    (["--adopt", "opa"], "--adopt"),
    (["--pack", "pod-security", "--rate", "0"], "--rate"),
    (["--pack", "pod-security", "--ttl-resource", "Jobs!"], "--ttl-resource"),
    (["-p", "missing.yaml"], "missing.yaml")])
def test_bad_input_ends_it_with_the_cause(cluster, usher, flags, cause):
    result = usher.run("controller", "--kubeconfig", cluster.kubeconfig, "--port", "0", *flags,
                       status=2)
    assert cause in result.stderr
