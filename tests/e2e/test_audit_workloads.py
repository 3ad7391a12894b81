"""`usher audit` judges pod templates, and lists a pod under its workload."""

import pytest

from support.admission import kyverno_policy, legacy_policy, rule
from support.api import succeeded
from support.audit import Auditor, adding, requiring
from support.workloads import HASH, NEW_PODS, no_host_pid, owned_by, pod, scaled, workload

BAD = {"hostPID": True}
CHECK = {"expression": "!has(object.spec.hostPID)", "message": "no"}
TEMPLATE, JOB_TEMPLATE = "spec.template", "spec.jobTemplate.spec.template"


@pytest.fixture
def audit(usher, cluster):
    return Auditor(usher, cluster)


@pytest.fixture(scope="module")
def shop(cluster):
    """What the controllers would have made of some workloads, by hand."""
    api, namespace, made = cluster.api, cluster.namespace(), []

    def add(obj, owner=None):
        made.append(api.create(owned_by(owner, obj) if owner else obj))
        return made[-1]

    def deploy(name, count, pods, **template):
        deployment = add(scaled(workload("Deployment", name, namespace, **template), count))
        add(scaled(workload("ReplicaSet", f"{name}-old", namespace, **BAD), 0), deployment)
        replica_set = workload("ReplicaSet", f"{name}-{HASH}", namespace, **template)
        current = add(scaled(replica_set, count), deployment)
        for i in range(count):
            add(pod(f"{name}-{i:02}", namespace, **pods), current)

    deploy("web", 20, BAD, **BAD)
    deploy("idle", 0, BAD, **BAD)
    deploy("injected", 4, BAD)
    deploy("good", 2, {})
    add(workload("CronJob", "nightly", namespace, **BAD))
    add(pod("bare", namespace, **BAD))
    add(pod("step", namespace, **BAD), {"apiVersion": "example.com/v1", "kind": "Pipeline",
                                        "metadata": {"name": "build", "uid": "1"}})
    yield namespace
    for obj in made:
        succeeded(api.try_delete(obj, gracePeriodSeconds=0, propagationPolicy="Background"))


def places(report):
    """Maps each listed object to where its one finding is."""
    found = {f"{result['kind']}/{result['name']}":
             (finding.get("template"), finding.get("pods"), finding.get("foundIn"))
             for result in report["results"] for finding in result["policies"]}
    assert len(found) == sum(len(result["policies"]) for result in report["results"])
    return found


INJECTED = (None, 4, ["Pod/injected-00", "Pod/injected-01", "Pod/injected-02"])
EXPECTED = {"Pod/bare": (None, None, None), "Deployment/web": (TEMPLATE, 20, None),
            "Deployment/idle": (TEMPLATE, None, None), "Deployment/injected": INJECTED,
            "CronJob/nightly": (JOB_TEMPLATE, None, None),
            "Pipeline/build": (None, 1, ["Pod/step"])}


def test_each_fault_is_listed_once_under_its_workload(audit, shop):
    text = audit.run("-n", shop, "--chunk-size", 7, policies=no_host_pid("p"), status=1).stdout
    assert text.startswith(f"""\
Pod {shop}/bare
  denied by p: p failed
Deployment {shop}/idle
  denied by p (pod template): p failed
Deployment {shop}/injected
  denied by p (4 pods: injected-00, injected-01, injected-02, ...): p failed
Deployment {shop}/web
  denied by p (pod template and 20 pods): p failed
CronJob {shop}/nightly
  denied by p (pod template): p failed
Pipeline {shop}/build
  denied by p (1 pod: step): p failed

""")
    assert text.endswith("1 policy, 9 objects: 6 denied\n")
    page = audit.run("-n", shop, "-o", "html", policies=no_host_pid(), status=1).stdout
    assert "Deployment web <small>pod template and 20 pods</small>" in page


def test_off_lists_the_pods_themselves(audit, shop):
    report = audit.report("-n", shop, "--workloads", "off", policies=no_host_pid(), status=1)
    assert [result["kind"] for result in report["results"]] == ["Pod"] * 26
    assert report["results"][-1]["workload"] == "Deployment/web"


def test_a_policy_that_also_matches_workloads_finds_each_fault_once(audit, shop):
    assert places(audit.report("-n", shop, "--pack", "pod-security", status=1)) == EXPECTED


@pytest.mark.parametrize("policy", [
    kyverno_policy("Validating", "k", [rule("", "v1", "pods")], validationActions=["Deny"],
                   validations=[CHECK]),
    legacy_policy("k", {"name": "r", "match": {"any": [{"resources": {"kinds": ["Pod"]}}]},
                        "validate": {"failureAction": "Enforce", "cel": {"expressions": [CHECK]}}}),
], ids=["ValidatingPolicy", "ClusterPolicy"])
def test_kyvernos_copies_stand_for_the_template(audit, shop, policy):
    found = places(audit.report("-n", shop, policies=[policy], status=1))
    assert found == {name: (None, *place[1:]) for name, place in EXPECTED.items()}


def test_a_policy_for_replica_sets_still_sees_the_old_ones(audit, shop):
    policies = requiring("p", "object.spec.replicas > 0", [rule("apps", "v1", "replicasets")])
    found = places(audit.report("-n", shop, policies=policies, status=1))
    assert found["Deployment/good"] == (None, None, ["ReplicaSet/good-old"])


def test_a_template_is_mutated_as_its_pod_would_be_but_never_fixed(audit, shop):
    policies = [*requiring("labelled", "has(object.metadata.labels.team)", NEW_PODS),
                *adding("label", "/metadata/labels/team", "'a'", NEW_PODS)]
    with audit.relayed() as relayed:
        report = relayed.report("-n", shop, "--fix", "--yes", policies=policies, status=1)
    assert {method for method, _, _ in relayed.asked} == {"GET"}
    assert places(report)["Deployment/good"] == (None, 2, ["Pod/good-00", "Pod/good-01"])
    assert not any(template for template, _, _ in places(report).values())


def test_a_user_who_may_list_only_pods_is_told_what_is_not_checked(audit, shop):
    with audit.allowed_only(("", "pods", ["list"])) as limited:
        report = limited.report("-n", shop, policies=no_host_pid(), status=1)
    assert places(report).keys() == EXPECTED.keys() - {"Deployment/idle", "CronJob/nightly"}
    assert places(report)["Deployment/injected"] == INJECTED
    [skipped], [warning] = report["notChecked"], report["warnings"]
    assert "deployments.apps" in skipped["reason"] and "deployments.apps" in warning["message"]
    assert report["errors"] == []
