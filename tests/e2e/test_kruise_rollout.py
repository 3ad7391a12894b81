"""The kruise-rollout pack beyond its cases: through a real API server, and by curl."""

import json
import re
import subprocess

import pytest

from support.admission import in_force, rule
from support.api import reference
from support.packs import account_for, loose_crd
from support.system import PATIENCE, ROOT, environment, wait_until

GROUP = "rollouts.kruise.io"
PAGE = (ROOT / "docs" / "packs" / "kruise-rollout.md").read_text()


def rollout(name, namespace, version="v1beta1", workload="web"):
    ref = {"workloadRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": workload}}
    return {**reference(f"{GROUP}/{version}", "Rollout", name, namespace),
            "spec": {**({"objectRef": ref} if version == "v1alpha1" else ref),
                     "strategy": {"canary": {"steps": [{"replicas": 1}]}}}}


# Kruise before 0.5 serves only v1alpha1, so the pack's other watch never starts.
@pytest.mark.parametrize("versions", [["v1alpha1"], ["v1alpha1", "v1beta1"]], ids=["old", "new"])
def test_a_second_rollout_for_a_workload_is_refused(cluster, usher, serve, versions):
    api, shop, version = cluster.api, cluster.namespace(), versions[-1]
    with cluster.crd(loose_crd(GROUP, "Rollout", *versions)), \
            account_for(cluster, usher, "--pack", "kruise-rollout") as account:
        server = serve("--pack", "kruise-rollout", "--kubeconfig", account)
        with in_force(cluster, server.configuration("Validating", [rule(GROUP, "*", "rollouts")])):
            first, second = api.create(rollout("a", shop, version)), rollout("b", shop, version)
            wait_until(lambda: not api.dry_run(second).ok, "the first Rollout to be cached")
            refused = api.try_create(second)
            assert refused.status == 422
            assert f"Conflict Checker: this workload already has the Rollout {shop}/a" in (
                refused.message)
            assert api.dry_run(rollout("b", shop, version, workload="other")).ok
            assert api.dry_run(rollout("b", cluster.namespace(), version)).ok

            api.patch(first, {"status": {"phase": "Progressing"}}, subresource="status")
            api.patch(first, {"metadata": {"labels": {"no": "conflict-with-itself"}}})
            moved = api.try_patch(first, rollout("a", shop, version, workload="other"))
            assert "the workload cannot change while the Rollout is Progressing" in moved.message

            api.delete(first)
            wait_until(lambda: api.dry_run(second).ok, "the workload to be free again")


def curl(server, old="", new=""):
    """The docs' command, with its port and certificate, and `old` replaced."""
    (command,) = re.findall(r"```sh\n(curl .*?)```", PAGE, re.S)
    command = command.replace("9876", str(server.port)).replace("certs/ca.crt", str(server.ca_file))
    answer = subprocess.run(command.replace(old, new), shell=True, check=True, timeout=PATIENCE,
                            capture_output=True, env=environment(no_proxy="localhost"))
    return json.loads(answer.stdout)["response"]


def test_a_review_typed_by_hand(usher, serve):
    alone = serve("--pack", "kruise-rollout", "--with", "/dev/null")
    assert alone.port != 10250
    falling = curl(alone)
    assert (falling["uid"], falling["allowed"], falling["status"]["code"]) == ("1", False, 422)
    assert f"`{falling['status']['message'].split('denied request: ')[1]}`" in PAGE
    assert curl(alone, "20%", "100%")["allowed"]

    rivals = usher.write("rollouts.yaml", rollout("first", "shop"))
    conflict = curl(serve("--pack", "kruise-rollout", "--with", rivals), "20%", "100%")
    assert "already has the Rollout shop/first" in conflict["status"]["message"]


def test_serve_says_what_it_needs_without_a_cluster(usher):
    refusal = usher.run("serve", "--pack", "kruise-rollout", status=2).stderr
    for text in ("needs lookups", "--kubeconfig FILE", "the Rollout objects", "--with /dev/null"):
        assert text in refusal
