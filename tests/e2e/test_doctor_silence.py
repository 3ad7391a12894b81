"""`usher doctor` on webhooks and policies that are never called, or put a cluster at risk."""

import contextlib
import datetime

import pytest

from support import argo, misfits
from support.admission import (GROUP, in_force, json_patch, mutating_policy, rule,
                               validating_policy)
from support.api import reference
from support.lab import Lab, pod_in
from support.system import wait_until

PODS = [rule("", "v1", "pods", ["CREATE"])]
CONFIG_MAPS = [rule("", "v1", "configmaps", ["CREATE"])]
RBAC = "rbac.authorization.k8s.io"
NAME_LABEL = "kubernetes.io/metadata.name"
OLD_AKS_TERM = {"key": "control-plane", "operator": "DoesNotExist"}
UNGUARDED = "object.metadata.labels.team == 'a'"
GUARDED = "object.metadata.?labels.?team.orValue('a') == 'a'"


def labelled(**labels):
    return {"matchLabels": labels}


def named(*namespaces):
    return {"matchExpressions": [{"key": NAME_LABEL, "operator": "In", "values": list(namespaces)}]}


def condition(expression):
    return [{"name": "only", "expression": expression}]


def deployment(name, namespace, labels=None, account=None, **container):
    made = reference("apps/v1", "Deployment", name, namespace)
    made["metadata"]["labels"] = labels or {}
    spec = {"serviceAccountName": account, "containers": [{"name": "main", "image": "main",
                                                           **container}]}
    return {**made, "spec": {"selector": labelled(app=name),
                             "template": {"metadata": {"labels": {"app": name}}, "spec": spec}}}


def cure(lab, seen, name, fault):
    commands = seen.finding(name, fault)["commands"]
    assert commands
    for command in commands:
        lab.paste(command)


def is_injected(lab, pod):
    return misfits.SIDECAR["name"] in [each["name"] for each in
                                       lab.api.dry_run(pod).json["spec"]["containers"]]


# ---- Webhooks ----

def add_injector(lab, name, **fields):
    return lab.webhook(name, "Mutating", misfits.inject, rules=PODS, **fields)


def add_selectors(lab):
    lab.site("kubeflow", {"control-plane": "kubeflow", "inject": "ml"})
    lab.site("notebooks", {"inject": "ml"})
    hook = add_injector(lab, "injector", namespaceSelector=labelled(inject="ml"))
    stored = hook.configuration
    stored["webhooks"][0]["namespaceSelector"]["matchExpressions"] = [OLD_AKS_TERM]
    lab.api.update(stored, fieldManager="admissionsenforcer")
    lab.webhook("chart-term", namespaceSelector={**labelled(inject="ml"),
                                                 "matchExpressions": [OLD_AKS_TERM]})
    lab.site("shop", {"sidecar": "enabeld"})
    add_injector(lab, "unselected", namespaceSelector=labelled(sidecar="enabled"))
    lab.site("store", {"store": "yes"})
    add_injector(lab, "opt-in", namespaceSelector=labelled(store="yes"),
                 objectSelector=labelled(proxy="on"))
    lab.api.create(deployment("till", "store", {"proxy": "on"}))
    lab.api.create(reference("v1", "ConfigMap", "kube-root-ca.crt", "store"))
    lab.webhook("picky", namespaceSelector=labelled(store="yes"), objectSelector=labelled(a="b"))
    lab.webhook("unpicky", namespaceSelector=labelled(store="yes"))


def add_istio(lab):
    """As Istio registers: entries that share the work, and one that is switched off."""
    def terms(**operators):
        return {"matchExpressions": [{"key": key.replace("_", "-"), "operator": operator}
                                     for key, operator in operators.items()]}
    hook = add_injector(lab, "istio")
    first = hook.configuration["webhooks"][0]
    off = {"matchLabels": {"istio.io/deactivated": "never-match"}}
    lab.api.update({**hook.configuration, "webhooks": [
        {**first, "name": "namespace.istio.test",
         "namespaceSelector": {"matchLabels": {"istio-injection": "enabled"}}},
        {**first, "name": "object.istio.test", "objectSelector": labelled(istio="true"),
         "namespaceSelector": terms(istio_injection="DoesNotExist")},
        {**first, "name": "off.istio.test", "namespaceSelector": off, "objectSelector": off,
         "rules": CONFIG_MAPS}]})


# name: (the rule, the severity, a part of the finding)
DEAD_RULES = {
    "singular": (rule("", "v1", "configmap"), "error", '"configmaps"'),
    "a-kind": (rule("networking.k8s.io", "v1", "NetworkPolicy"), "error", '"networkpolicies"'),
    "core-group": (rule("core", "v1", "configmaps"), "error", 'group ""'),
    "version-in-group": (rule("apps/v1", "v1", "deployments"), "error", 'group "apps"'),
    "old-version": (rule("batch", "v1beta1", "cronjobs"), "error", "version v1"),
    "not-installed": (rule("serving.knative.dev", "v1", "services"), "warning", "Install the CRD"),
}


def add_rules(lab):
    for name, (dead, *_) in DEAD_RULES.items():
        lab.webhook(name, rules=[dead])
    lab.webhook("two-eras", rules=[rule("extensions", "v1beta1", "ingresses"),
                                   rule("networking.k8s.io", "v1", "ingresses")])
    lab.webhook("pods-only", rules=PODS, failurePolicy="Ignore")
    lab.webhook("debug-too", failurePolicy="Ignore",
                rules=[*PODS, rule("", "v1", "pods/ephemeralcontainers", ["UPDATE"])])
    lab.webhook("unguarded", matchConditions=condition(UNGUARDED), failurePolicy="Ignore")
    lab.webhook("guarded", matchConditions=condition(GUARDED))
    lab.webhook("null-on-delete", matchConditions=condition("object.metadata.name != 'a'"),
                rules=[rule("", "v1", "configmaps", ["CREATE", "DELETE"])])


def add_risks(lab):
    lab.webhook("gatekeeper", rules=PODS, replicas=2)
    by_hand = lab.webhook("by-hand", rules=PODS, replicas=2)
    lab.api.patch(by_hand.service, {"spec": {"selector": None}})
    lab.backend("locked-out", ready=False).register(rules=PODS)
    left, right = lab.backend("left"), lab.backend("right")
    left.register(rules=PODS, namespaceSelector=named("right"))
    right.register(rules=PODS, namespaceSelector=named("left"))
    leases = [rule("coordination.k8s.io", "v1", "leases")]
    lab.webhook("on-leases", rules=leases, failurePolicy="Ignore",
                namespaceSelector=named("kube-node-lease"))
    lab.webhook("on-own-lease", rules=leases, objectSelector=labelled(app="kyverno"),
                namespaceSelector={})
    lab.webhook("on-nodes", rules=[rule("", "v1", "nodes")])
    lab.backend("down-in-system", ready=False).register(rules=PODS,
                                                        namespaceSelector=named("kube-system"))
    for name, seconds in {"patient": 8, "brisk": 5}.items():
        lab.site(f"{name}-work")
        where = {"namespaceSelector": named(f"{name}-work"), "failurePolicy": "Ignore"}
        lab.webhook(name, "Mutating", timeoutSeconds=seconds, reinvocationPolicy="IfNeeded",
                    **where)
        lab.webhook(f"{name}-check", timeoutSeconds=15, **where)
    lab.webhook("timed-out", "Mutating", rules=PODS, timeoutSeconds=30, failurePolicy="Ignore")
    lab.event("timed-out", "Error creating: Timeout: request did not complete within requested "
                           "timeout - context deadline exceeded")
    lab.webhook("alone")
    lab.webhook("paired", replicas=2)
    lab.backend("same-node", replicas=2, spec={"nodeName": "one"}).register()


def add_stuck_namespace(lab):
    """No controller runs here, so this does what the namespace controller would."""
    lab.site("doomed")
    leftover = lab.api.create(reference("v1", "ConfigMap", "leftover", "doomed"))
    on_delete = {"rules": [rule("", "v1", "configmaps", ["DELETE"])],
                 "namespaceSelector": named("doomed")}
    lab.webhook("bystander", **on_delete)
    lab.site("uninstalled").register(**on_delete)
    lab.settle()
    namespace = reference("v1", "Namespace", "doomed")
    lab.api.delete(namespace)
    refusal = lab.api.try_delete(leftover).json["message"]
    lab.api.patch(namespace, {"status": {"conditions": [{
        "type": "NamespaceDeletionContentFailure", "status": "True",
        "message": f"Failed to delete all resource types, 1 remaining: {refusal}"}]}},
        subresource="status")


# ---- In-tree policies ----

def policy(name, expression="true", ref=None, kind=("v1", "ConfigMap"), selector=None, **spec):
    binding = {"matchResources": {"namespaceSelector": selector or named("governed")}}
    if ref:
        binding["paramRef"] = {"parameterNotFoundAction": "Deny", **ref}
        spec["paramKind"] = {"apiVersion": kind[0], "kind": kind[1]}
    rules = spec.pop("rules", [rule("", "v1", "serviceaccounts", ["CREATE"])])
    return validating_policy(name, rules, binding, validations=[{"expression": expression}], **spec)


def policies(lab):
    lab.site("governed")
    lab.site("ungoverned")
    lab.api.create({**reference("v1", "ConfigMap", "limits", "governed"), "data": {"most": "3"}})
    misspelt = policy("replica-limit")
    misspelt[1]["spec"]["policyName"] = "replica-limt"
    misspelt[1]["metadata"]["name"] = "misspelt"
    quotas, services = [rule("", "v1", "resourcequotas")], [rule("", "v1", "services", ["CREATE"])]
    limits = {"name": "limits", "namespace": "governed"}
    deployments = [rule("apps", "v1", "deployments")]
    relabel = json_patch("[JSONPatch{op: 'add', path: '/metadata/labels', value: {'team': 'a'}}]")
    here = {"matchResources": {"namespaceSelector": named("governed")}}
    return [
        policy("unbound")[0], *misspelt,
        *policy("vap-unguarded", UNGUARDED, rules=[rule("", "v1", "endpoints", ["CREATE"])]),
        *policy("vap-guarded", GUARDED), *policy("vap-denying", "false", rules=quotas),
        *policy("vap-defaults", "object.spec.replicas < 5", rules=deployments),
        *mutating_policy("labeller", services, here, mutations=[relabel]),
        *policy("vap-after-mutation", UNGUARDED, rules=services),
        *mutating_policy("map-unguarded", quotas, here, mutations=[relabel], failurePolicy="Ignore",
                         matchConditions=condition(UNGUARDED)),
        *policy("with-params", "int(params.data.most) > 0", limits),
        *policy("no-params", ref={**limits, "name": "gone"}, rules=quotas),
        *policy("no-param-kind", ref=limits, kind=("lab.test/v1", "Limit"),
                rules=[rule("", "v1", "podtemplates")]),
        *policy("params-here-only", ref={"name": "limits"},
                selector=named("governed", "ungoverned")),
        *policy("params-opt-in", ref={"name": "limits", "parameterNotFoundAction": "Allow"},
                selector=named("governed", "ungoverned")),
        *policy("vap-nowhere", selector=labelled(nobody="has-this")),
        *policy("vap-singular", rules=[rule("apps", "v1", "deployment")]),
        *policy("vap-containers", "size(object.spec.containers) > 0", rules=PODS),
    ]


# ---- Argo ----

def add_argo(lab, namespace, verbs):
    """As Kubeflow 1.2 installs it, but for one namespace each, so that two can stand together."""
    lab.site(namespace)
    name = f"argo-{namespace}"
    lab.api.create(deployment("workflow-controller", namespace, account="argo",
                              args=["--namespaced"]))
    lab.api.create({**reference(f"{RBAC}/v1", "ClusterRole", name), "rules": [
        {"apiGroups": ["argoproj.io"], "resources": ["workflows"], "verbs": verbs}]})
    lab.api.create({**reference(f"{RBAC}/v1", "ClusterRoleBinding", name),
                    "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": name},
                    "subjects": [{"kind": "ServiceAccount", "name": "argo",
                                  "namespace": namespace}]})
    finished = datetime.datetime.now(datetime.timezone.utc) - datetime.timedelta(days=2)
    lab.api.create({**argo.workflow("train", namespace, ttlStrategy={"secondsAfterCompletion": 60}),
                    "status": {"phase": "Succeeded",
                               "finishedAt": f"{finished:%Y-%m-%dT%H:%M:%SZ}"}})


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """One of its own, since Namespaces and their labels outlast a module."""
    with Lab(tmp_path_factory.mktemp("lab")) as own:
        yield own


@pytest.fixture(scope="module")
def seen(lab):
    with contextlib.ExitStack() as stack:
        stack.enter_context(lab.crd(argo.workflow_crd()))
        add_argo(lab, "pipelines", ["get", "list", "watch", "update", "patch"])
        add_argo(lab, "tidy", ["get", "list", "watch", "update", "delete"])
        for add in (add_selectors, add_istio, add_rules, add_risks, add_stuck_namespace):
            add(lab)
        stack.enter_context(in_force(lab, *policies(lab)))
        yield lab.doctor()


# name: (the id, its severity, a part of the finding)
FAULTS = {
    "injector": ("aks-enforcer-excludes-namespace", "error", "never called in kubeflow"),
    "unselected": ("namespace-not-selected", "error", "sidecar=enabeld"),
    "vap-nowhere": ("namespace-not-selected", "error", "nobody=has-this"),
    **{name: ("rule-matches-nothing", *row[1:]) for name, row in DEAD_RULES.items()},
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
    "patient": ("timeouts-add-up", "warning", "31 s"),
    "timed-out": ("timeouts-add-up", "error", "an Event of"),
    "uninstalled": ("blocks-deletion", "error", "doomed"),
    "alone": ("single-replica", "warning", "one ready endpoint"),
    "same-node": ("single-replica", "warning", "on node one"),
    "pipelines/workflow-controller": ("argo-cannot-delete-workflows", "error",
                                      "ClusterRole argo-pipelines"),
}
# name: the id that it comes close to deserving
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
    cure(lab, asked, "opt-in", "object-not-selected")
    template = lab.api.get(deployment("till", "store"))["spec"]["template"]
    assert is_injected(lab, pod_in("store", **template["metadata"]["labels"]))


def test_asking_why_one_webhook_takes_nothing_in_a_namespace(lab, seen):
    assert lab.doctor("picky", "-n", "store").ids("picky") == []
    lab.api.create(reference("v1", "ConfigMap", "prices", "store"))
    cure(lab, lab.doctor("picky", "-n", "store"), "picky", "object-not-selected")
    assert lab.doctor("picky", "-n", "store").ids("picky") == []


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


def test_injector_that_never_fires_in_kubeflow_on_aks(lab, seen):
    assert is_injected(lab, pod_in("notebooks")) and not is_injected(lab, pod_in("kubeflow"))
    cure(lab, seen, "injector", "aks-enforcer-excludes-namespace")
    wait_until(lambda: is_injected(lab, pod_in("kubeflow")), "the injector to fire")
    stored = lab.api.get(reference(f"{GROUP}/v1", "MutatingWebhookConfiguration", "injector"))
    assert stored["metadata"]["annotations"]["admissions.enforcer/disabled"] == "true"


def test_installing_argo_ttl_asks_whether_argo_may_delete(lab, seen):
    def install(*flags):
        try:
            return lab.usher("install", "-n", "admission", "--timeout", "0", *flags).stdout
        finally:
            lab.usher("uninstall", "-n", "admission", "--yes")
    lab.site("fresh")  # with no Workflow yet
    lab.site("admission")
    with lab.objects(deployment("argo-workflow-controller", "fresh")):
        assert "argo-cannot" not in install()
        report = install("--pack", "argo-ttl")
    assert "warning[argo-cannot-delete-workflows]" in report and "error[argo" not in report
    assert "--serviceaccount=fresh:default" in report and "tidy" not in report


def test_workflows_that_outlive_their_ttl(lab, seen):
    def argo_may_delete():
        return lab.kubectl("delete", "workflow", "train", "-n", "pipelines", "--dry-run=server",
                           "--as=system:serviceaccount:pipelines:argo", check=False).returncode == 0
    name, fault = "pipelines/workflow-controller", "argo-cannot-delete-workflows"
    assert "past their TTL in pipelines: 1, such as train" in texts(seen.finding(name, fault))
    assert not argo_may_delete()
    cure(lab, seen, name, fault)
    wait_until(argo_may_delete, "the role to take effect")


CURABLE = ["unselected", "singular", "core-group", "old-version", "vap-singular", "pods-only",
           "unbound", "misspelt", "gatekeeper", "locked-out", "left", "on-leases", "on-nodes",
           "down-in-system", "patient", "uninstalled"]


def test_the_printed_fixes_cure(lab, seen):
    for name in CURABLE:
        cure(lab, seen, name, FAULTS[name][0])
    after = lab.doctor("--read-only")
    assert [name for name in CURABLE if FAULTS[name][0] in after.ids(name, None)] == []
    assert lab.api.dry_run(pod_in("locked-out")).ok
    # A fix that starts a list must not replace what another has put there since.
    with pytest.raises(AssertionError, match="rejected our request|test(ing)? .*failed"):
        cure(lab, seen, "on-nodes", "blocks-control-plane")
