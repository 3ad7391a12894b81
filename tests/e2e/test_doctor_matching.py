"""`usher doctor` on webhooks and policies that are never called, or put a cluster at risk.

All the faults are in one cluster, and no test changes them. Tests that paste a fix are in
test_doctor_fixes.py.
"""

import contextlib

import pytest

from support import argo
from support import lab_faults as faults
from support.admission import GROUP, in_force, rule
from support.lab import Lab


def add_istio(lab):
    """As Istio registers: entries that share the work, and one that is switched off."""
    def terms(**operators):
        return {"matchExpressions": [{"key": key.replace("_", "-"), "operator": operator}
                                     for key, operator in operators.items()]}
    hook = faults.add_injector(lab, "istio")
    first = hook.configuration["webhooks"][0]
    off = {"matchLabels": {"istio.io/deactivated": "never-match"}}
    lab.api.update({**hook.configuration, "webhooks": [
        {**first, "name": "namespace.istio.test",
         "namespaceSelector": {"matchLabels": {"istio-injection": "enabled"}}},
        {**first, "name": "object.istio.test",
         "objectSelector": faults.labelled(istio="true"),
         "namespaceSelector": terms(istio_injection="DoesNotExist")},
        {**first, "name": "off.istio.test", "namespaceSelector": off, "objectSelector": off,
         "rules": [rule("", "v1", "configmaps", ["CREATE"])]}]})


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A cluster for this module alone, since Namespaces and their labels cannot be cleared."""
    with Lab(tmp_path_factory.mktemp("lab")) as own:
        yield own


@pytest.fixture(scope="module")
def seen(lab):
    with contextlib.ExitStack() as stack:
        stack.enter_context(lab.crd(argo.workflow_crd()))
        faults.add_argo(lab, "pipelines", may_delete=False)
        faults.add_argo(lab, "tidy", may_delete=True)
        for add in (faults.add_aks_terms, faults.add_unselected, faults.add_opt_in, add_istio,
                    faults.add_rules, faults.add_risks, faults.add_stuck_namespace):
            add(lab)
        faults.add_picky(lab, "store")
        stack.enter_context(in_force(lab, *faults.policies(lab)))
        yield lab.doctor()


# name: (the id, its severity, a part of the finding)
FAULTS = {
    "injector": ("aks-enforcer-excludes-namespace", "error", "never called in kubeflow"),
    "unselected": ("namespace-not-selected", "error", "sidecar=enabeld"),
    "vap-nowhere": ("namespace-not-selected", "error", "nobody=has-this"),
    **{name: ("rule-matches-nothing", *row[1:]) for name, row in faults.DEAD_RULES.items()},
    "vap-singular": ("rule-matches-nothing", "error", '"deployments"'),
    "pods-only": ("subresource-not-covered", "warning", "kubectl debug"),
    "vap-containers": ("subresource-not-covered", "warning", "kubectl debug"),
    "unguarded": ("expression-error", "error", "no such key: labels"),
    "null-on-delete": ("expression-error", "error", "DELETE of configmaps"),
    "vap-unguarded": ("expression-error", "error", "a dry run of it was refused"),
    "map-unguarded": ("expression-error", "error", "pass unchecked"),
    "unbound": ("policy-not-bound", "error", "has no binding"),
    "misspelt": ("policy-not-bound", "error", "replica-limit has no binding"),
    "no-params": ("policy-params-missing", "error", "no ConfigMap gone in governed"),
    "no-param-kind": ("policy-params-missing", "error", "Limit of lab.test/v1"),
    "params-here-only": ("policy-params-missing", "error", "limits in ungoverned"),
    "gatekeeper": ("self-deadlock", "warning", "its own pods"),
    "by-hand": ("self-deadlock", "warning", "its own pods"),
    "locked-out": ("self-deadlock", "error", "no endpoint is ready"),
    "left": ("self-deadlock", "warning", "right.lab.test"),
    "on-leases": ("blocks-control-plane", "warning", "even under Ignore"),
    "on-nodes": ("blocks-control-plane", "warning", "UPDATE of nodes"),
    "down-in-system": ("blocks-control-plane", "error", "pods in kube-system"),
    "patient": ("timeouts-add-up", "warning", "34 s for webhooks"),
    "timed-out": ("timeouts-add-up", "error", "an Event of"),
    "uninstalled": ("blocks-deletion", "error", "doomed"),
    "alone": ("single-replica", "warning", "one ready endpoint"),
    "same-node": ("single-replica", "warning", "on node one"),
    "pipelines/workflow-controller": ("argo-cannot-delete-workflows", "error",
                                      "ClusterRole argo-pipelines"),
}
# name: the id of a fault that it resembles, but must not be reported for
SOUND = {
    "chart-term": "aks-enforcer-excludes-namespace", "istio": "namespace-not-selected",
    "opt-in": "object-not-selected", "picky": "object-not-selected",
    "two-eras": "rule-matches-nothing", "debug-too": "subresource-not-covered",
    "guarded": "expression-error", "vap-guarded": "expression-error",
    "vap-denying": "expression-error", "vap-defaults": "expression-error",
    "vap-after-mutation": "expression-error", "labeller": "policy-not-bound",
    "replica-limit": "policy-not-bound", "with-params": "policy-params-missing",
    "params-opt-in": "policy-params-missing", "unpicky": "self-deadlock",
    "pods-only": "self-deadlock", "on-own-lease": "blocks-control-plane",
    "brisk": "timeouts-add-up", "brisk-check": "timeouts-add-up", "bystander": "blocks-deletion",
    "paired": "single-replica", "tidy/workflow-controller": "argo-cannot-delete-workflows",
}


def texts(finding):
    return "\n".join([finding["summary"], *finding["evidence"], finding["effect"], finding["fix"]])


@pytest.mark.parametrize("name", FAULTS)
def test_fault(seen, name):
    fault, severity, words = FAULTS[name]
    finding = seen.finding(name, fault)
    assert finding["severity"] == severity and words in texts(finding)
    causes = {"no-ready-endpoints", "service-missing"}
    assert set(seen.ids(name)) - causes <= {fault}


@pytest.mark.parametrize("name", SOUND)
def test_sound(seen, name):
    assert seen.ids(name) == [] and SOUND[name] not in seen.ids(name, "warning")
    assert SOUND[name] not in seen.unchecked(name)


def test_a_stuck_namespace_is_reported_beside_the_call_fault(seen):
    assert seen.ids("uninstalled") == ["service-missing", "blocks-deletion"]


def test_asking_about_a_namespace(lab, seen):
    asked = lab.doctor("-n", "store", "--read-only")
    assert asked.ids("injector") == asked.ids("istio") == ["namespace-not-selected"]
    assert asked.ids("picky") == asked.ids("unpicky") == asked.ids("alone") == []
    assert "Deployment till" in asked.finding("opt-in", "object-not-selected")["summary"]


def test_what_may_not_be_read_is_listed(lab, seen):
    reader = lab.account({"apiGroups": [GROUP, "argoproj.io"], "resources": ["*"],
                          "verbs": ["list"]})
    blind = lab.doctor(kubeconfig=reader)
    assert "list on namespaces" in blind.unchecked("unselected")["namespace-not-selected"]
    assert "get on configmaps in governed" in blind.unchecked("no-params")["policy-params-missing"]
    assert "list on deployments.apps" in next(
        entry["reason"] for entry in blind.json["unchecked"] if entry["check"].startswith("argo"))
    assert [entry["reason"] for entry in blind.json["unchecked"]
            if entry["check"] == "events"] == ["needs list on events"]
    assert blind.ids("unselected") == blind.ids("no-params") == []


def test_a_printed_command_names_the_cluster_once(lab, seen, tmp_path):
    odd = tmp_path / "100% mine"
    odd.write_text(lab.doctor_kubeconfig.read_text())
    (command,) = lab.doctor("unbound", "--kubeconfig", odd).finding(
        "unbound", "policy-not-bound")["commands"]
    assert command.endswith(f"}}' | kubectl --kubeconfig '{odd}' create -f -")


def test_installing_argo_ttl_asks_whether_argo_may_delete(lab, seen):
    def install(*flags):
        try:
            return lab.usher("install", "-n", "admission", "--timeout", "0", *flags).stdout
        finally:
            lab.usher("uninstall", "-n", "admission", "--yes")
    lab.site("fresh")  # with no Workflow yet
    lab.site("admission")
    with lab.objects(faults.deployment("argo-workflow-controller", "fresh")):
        assert "argo-cannot" not in install()
        report = install("--pack", "argo-ttl")
    assert "warning[argo-cannot-delete-workflows]" in report and "error[argo" not in report
    assert "--serviceaccount=fresh:default" in report and "tidy" not in report


def test_workflows_that_outlive_their_ttl(seen):
    finding = seen.finding("pipelines/workflow-controller", "argo-cannot-delete-workflows")
    assert "past their TTL in pipelines: 1, such as train" in texts(finding)
