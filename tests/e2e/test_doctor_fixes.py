"""The commands that `usher doctor` prints cure the fault when they are pasted into a shell.

Pasting a fix changes the cluster. So each test has webhooks and Namespaces that no other test uses,
and its webhooks are removed when it ends.
"""

from types import SimpleNamespace

import pytest

from support import argo
from support import lab_responses as responses
from support import lab_faults as faults
from support.admission import GROUP, in_force, rule
from support.api import reference
from support.lab import Lab, pod_in
from support.lab_cures import run_commands
from support.system import wait_until


@pytest.fixture(scope="module")
def own_lab(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("lab")) as own:
        yield own


@pytest.fixture
def lab(own_lab):
    with own_lab.temporary_webhooks():
        yield own_lab


def cure(lab, seen, name, fault):
    finding = seen.finding(name, fault)
    assert finding["commands"]
    run_commands(lab, finding)


def is_injected(lab, pod):
    containers = lab.api.dry_run(pod).json["spec"]["containers"]
    return responses.SIDECAR["name"] in [each["name"] for each in containers]


# ---- Calls that fail ----

@pytest.mark.parametrize("make, fault, flags", [
    (faults.no_service, "service-missing", []),
    (faults.no_port, "service-port-missing", []),
    (faults.misnamed_port, "no-ready-endpoints", []),
    (faults.other_port, "port-not-listening", []),
    (faults.strays, "service-selects-wrong-pods", []),
    (faults.wrong_ca, "ca-mismatch", ["--twin", "--dial", "--read-secrets"]),
])
def test_the_fix_lets_calls_through(lab, make, fault, flags):
    hook = make(lab)
    seen = lab.doctor(hook.name, *flags)
    assert hook.name == "strays" or not hook.write().ok
    cure(lab, seen, hook.name, fault)
    if hook.service:
        hook.publish()
    lab.wait_until_cured(hook)
    assert hook.name == "no-service" or lab.doctor(hook.name).ids(hook.name) == []


# ---- Wrong answers ----

def assert_cured(lab, name, fault, write):
    seen = lab.doctor(name)
    assert not write().ok
    cure(lab, seen, name, fault)
    wait_until(lambda: write().ok, "the write to be admitted")


def test_webhook_that_speaks_only_v1beta1(lab):
    hook = lab.webhook("old-envelope", answer=responses.speak_v1beta1)
    assert_cured(lab, hook.name, "bad-response", hook.write)


def test_webhook_that_is_registered_twice(lab):
    faults.registered_twice(lab)
    assert_cured(lab, "doubled-again", "not-idempotent", lambda: lab.api.dry_run(pod_in("doubled")))


def test_injector_that_also_matches_updates(lab):
    hook = lab.webhook("late-injector", "Mutating", responses.inject,
                       rules=[rule("", "v1", "pods")])
    assert_cured(lab, hook.name, "mutates-immutable-fields", lambda: lab.api.try_patch(
        hook.pods[0], {"metadata": {"labels": {"a": "b"}}}, dryRun="All"))


# ---- Webhooks and policies that are never called, or put the cluster at risk ----

def test_label_that_is_on_the_deployment_and_not_on_its_pods(lab):
    faults.add_opt_in(lab)
    cure(lab, lab.doctor("-n", "store", "--read-only"), "opt-in", "object-not-selected")
    template = lab.api.get(faults.deployment("till", "store"))["spec"]["template"]
    assert is_injected(lab, pod_in("store", **template["metadata"]["labels"]))


def test_asking_why_one_webhook_matches_nothing_in_a_namespace(lab):
    lab.site("stall", {"stall": "yes"})
    faults.add_picky(lab, "stall")
    assert lab.doctor("picky", "-n", "stall").ids("picky") == []
    lab.api.create(reference("v1", "ConfigMap", "prices", "stall"))
    cure(lab, lab.doctor("picky", "-n", "stall"), "picky", "object-not-selected")
    assert lab.doctor("picky", "-n", "stall").ids("picky") == []


def test_injector_that_never_fires_in_kubeflow_on_aks(lab):
    faults.add_aks_terms(lab)
    seen = lab.doctor("injector")
    assert is_injected(lab, pod_in("notebooks")) and not is_injected(lab, pod_in("kubeflow"))
    cure(lab, seen, "injector", "aks-enforcer-excludes-namespace")
    wait_until(lambda: is_injected(lab, pod_in("kubeflow")), "the injector to fire")
    stored = lab.api.get(reference(f"{GROUP}/v1", "MutatingWebhookConfiguration", "injector"))
    assert stored["metadata"]["annotations"]["admissions.enforcer/disabled"] == "true"


def test_workflows_that_outlive_their_ttl(lab):
    def argo_may_delete():
        return lab.kubectl("delete", "workflow", "train", "-n", "pipelines", "--dry-run=server",
                           "--as=system:serviceaccount:pipelines:argo", check=False).returncode == 0
    with lab.crd(argo.workflow_crd()):
        faults.add_argo(lab, "pipelines", may_delete=False)
        assert not argo_may_delete()
        cure(lab, lab.doctor(), "pipelines/workflow-controller", "argo-cannot-delete-workflows")
        wait_until(argo_may_delete, "the role to take effect")


CURABLE = {
    "unselected": "namespace-not-selected",
    "singular": "rule-matches-nothing", "core-group": "rule-matches-nothing",
    "old-version": "rule-matches-nothing", "vap-singular": "rule-matches-nothing",
    "pods-only": "subresource-not-covered",
    "unbound": "policy-not-bound", "misspelt": "policy-not-bound",
    "locked-out": "self-deadlock", "everywhere": "self-deadlock",
    "down-in-system": "blocks-control-plane", "on-everything": "blocks-control-plane",
    "patient": "timeouts-add-up", "uninstalled": "blocks-deletion",
}
# These work, and the fix would take away all that they check.
LEFT_TO_THE_READER = {"gatekeeper": "self-deadlock", "left": "self-deadlock",
                      "on-leases": "blocks-control-plane", "on-nodes": "blocks-control-plane"}


def test_fixes_of_selectors_rules_bindings_and_risks(lab):
    for add in (faults.add_unselected, faults.add_rules, faults.add_risks,
                faults.add_stuck_namespace):
        add(lab)
    lab.webhook("everywhere", "Mutating", rules=faults.PODS, replicas=2,
                namespaceSelector=faults.named("everywhere", "default"))
    lab.webhook("on-everything", rules=[rule("coordination.k8s.io", "v1", "*")], replicas=2,
                namespaceSelector=faults.named("kube-node-lease"))
    with in_force(lab, *faults.policies(lab)):
        seen = lab.doctor()
        run_commands(lab, *(seen.finding(name, fault) for name, fault in CURABLE.items()))
        after = lab.doctor("--read-only")
    assert [name for name, fault in CURABLE.items() if fault in after.ids(name, None)] == []
    assert lab.api.dry_run(pod_in("locked-out")).ok
    for name, fault in LEFT_TO_THE_READER.items():
        finding = seen.finding(name, fault)
        assert finding["commands"] == [] and "\n# kubectl patch " in finding["fix"]


# ---- Dropped packets ----

@pytest.fixture(scope="module")
def blocked(own_lab):
    """One webhook for each of the three tests below. They share a diagnosis, as it takes 12.5 s.

    These tests come last, so that the runs of doctor above need not wait for these webhooks.
    """
    hooks = {hook.name: hook for hook in faults.dropping_packets(own_lab)}
    return SimpleNamespace(hooks=hooks, seen=own_lab.doctor())


@pytest.mark.parametrize("name, fault", [("firewalled", "port-blocked"),
                                         ("half-moved", "port-not-listening")])
def test_the_fix_moves_the_listener_to_the_open_port(lab, blocked, name, fault):
    hook = blocked.hooks[name]
    cure(lab, blocked.seen, name, fault)
    # The rollout: the process now listens where its arguments say.
    template = lab.api.get(reference("apps/v1", "Deployment", "web", name))["spec"]["template"]
    port = int(template["spec"]["containers"][0]["args"][-1].removeprefix("--port="))
    hook.servers.pop().close()
    lab.serve(hook.pods[0]["status"]["podIP"], port, cert=hook.cert)
    hook.publish()
    lab.wait_until_cured(hook)
    assert lab.doctor(name).ids(name) == []


def test_the_printed_network_policy_admits_the_port(lab, blocked):
    (command,) = blocked.seen.finding("policed", "network-policy-blocks")["commands"]
    lab.paste(command)
    seen = lab.doctor("policed", kubeconfig=lab.account(faults.READER))
    assert "network-policy-blocks" not in seen.ids("policed", None)
