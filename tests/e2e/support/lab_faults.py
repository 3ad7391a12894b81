"""Broken webhooks and policies for support/lab.py, which more than one test module sets up.

Each function creates Namespaces with fixed names, so it can be called once for each Lab.
"""

import datetime

from support import argo
from support import lab_responses as responses
from support.admission import json_patch, mutating_policy, rule, validating_policy
from support.api import reference
from support.lab_servers import certificate

PODS = [rule("", "v1", "pods", ["CREATE"])]
RBAC = "rbac.authorization.k8s.io"
NAME_LABEL = "kubernetes.io/metadata.name"
OLD_AKS_TERM = {"key": "control-plane", "operator": "DoesNotExist"}
UNGUARDED = "object.metadata.labels.team == 'a'"
GUARDED = "object.metadata.?labels.?team.orValue('a') == 'a'"
READER = {"apiGroups": ["", "apps", "admissionregistration.k8s.io", "apiextensions.k8s.io",
                        "discovery.k8s.io", "networking.k8s.io", "lab.test", "security.istio.io"],
          "resources": ["services", "pods", "namespaces", "events", "endpointslices", "deployments",
                        "statefulsets", "daemonsets", "networkpolicies", "peerauthentications",
                        "customresourcedefinitions", "mutatingwebhookconfigurations",
                        "validatingwebhookconfigurations"],
          "verbs": ["get", "list"]}
OWNED = {"labels": {"app": "web", "pod-template-hash": "5d9"},
         "ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-5d9",
                              "uid": "1", "controller": True}]}
MOUNTS_TLS = {"volumes": [{"name": "tls", "secret": {"secretName": "tls"}}]}
LISTENS_ON_9876 = {"listen": 9876, "metadata": OWNED,
                   "container": {"args": ["--token=hunter2", "--metrics-port=8080", "--port=9876"]}}


def labelled(**labels):
    return {"matchLabels": labels}


def named(*namespaces):
    return {"matchExpressions": [{"key": NAME_LABEL, "operator": "In", "values": list(namespaces)}]}


def condition(expression):
    return [{"name": "only", "expression": expression}]


def deployment(name, namespace, labels=None, account=None, replicas=1, **container):
    made = reference("apps/v1", "Deployment", name, namespace)
    made["metadata"]["labels"] = labels or {}
    spec = {"serviceAccountName": account,
            "containers": [{"name": name, "image": "main", **container}]}
    return {**made, "spec": {"replicas": replicas, "selector": labelled(app=name),
                             "template": {"metadata": {"labels": {"app": name}}, "spec": spec}}}


def store_secret(hook, cert, ca):
    hook.lab.api.create({**reference("v1", "Secret", "tls", hook.name), "stringData": {
        "tls.crt": cert.cert.read_text(), "tls.key": cert.key.read_text(),
        "ca.crt": ca.cert.read_text()}})


def deny_ingress(hook):
    hook.lab.api.create({**reference("networking.k8s.io/v1", "NetworkPolicy", "deny", hook.name),
                         "spec": {"podSelector": {}, "policyTypes": ["Ingress"]}})


# ---- Webhooks whose calls fail ----

def no_service(lab):
    return lab.site("no-service").register()


def no_port(lab):
    hook = lab.backend("no-port")
    return hook.register(clientConfig=hook.client(port=9443))


def misnamed_port(lab):
    return lab.backend("misnamed-port", target_port="webhook",
                       container={"ports": [{"name": "https", "containerPort": 9443}]}).register()


def other_port(lab):
    return lab.backend("other-port", **LISTENS_ON_9876).register()


def strays(lab):
    hook = lab.backend("strays", metadata={"labels": {"app": "web", "role": "webhook"}})
    hook.add_pod(listen=None, container={"image": "dashboard"})
    hook.publish()
    return hook.register()


def wrong_ca(lab):
    other = certificate(lab.folder)
    cert = lab.certificate(["web.wrong-ca.svc"], other)
    hook = lab.backend("wrong-ca", cert=cert, spec=MOUNTS_TLS).register()
    store_secret(hook, cert, other)
    return hook


def dropping_packets(lab):
    """Yields three webhooks behind firewalls. Any run of doctor that probes one takes 12.5 s."""
    for name, target_port in (("firewalled", 9876), ("half-moved", 10250)):
        hook = lab.backend(name, target_port=target_port, **LISTENS_ON_9876)
        lab.api.create(deployment("web", name, **LISTENS_ON_9876["container"]))
        lab.firewall(hook.pods[0], admit=[10250])
        yield hook.register(timeoutSeconds=3)
    hook = lab.webhook("policed", timeoutSeconds=3)
    deny_ingress(hook)
    lab.firewall(hook.pods[0])
    yield hook


def registered_twice(lab):
    hook = lab.webhook("doubled", "Mutating", responses.inject_blindly, rules=PODS)
    lab.api.create({**hook.configuration, "metadata": {"name": "doubled-again"}})


# ---- Webhooks that are never called, or put the cluster at risk ----

def add_injector(lab, name, **fields):
    return lab.webhook(name, "Mutating", responses.inject, rules=PODS, **fields)


def add_aks_terms(lab):
    lab.site("kubeflow", {"control-plane": "kubeflow", "inject": "ml"})
    lab.site("notebooks", {"inject": "ml"})
    hook = add_injector(lab, "injector", namespaceSelector=labelled(inject="ml"))
    stored = hook.configuration
    stored["webhooks"][0]["namespaceSelector"]["matchExpressions"] = [OLD_AKS_TERM]
    lab.api.update(stored, fieldManager="admissionsenforcer")
    lab.webhook("chart-term", namespaceSelector={**labelled(inject="ml"),
                                                 "matchExpressions": [OLD_AKS_TERM]})


def add_unselected(lab):
    lab.site("shop", {"sidecar": "enabeld"})
    add_injector(lab, "unselected", namespaceSelector=labelled(sidecar="enabled"))


def add_opt_in(lab):
    lab.site("store", {"store": "yes"})
    add_injector(lab, "opt-in", namespaceSelector=labelled(store="yes"),
                 objectSelector=labelled(proxy="on"))
    lab.api.create(deployment("till", "store", {"proxy": "on"}))


def add_picky(lab, namespace):
    """`namespace` must exist, with its own name as a label whose value is "yes"."""
    there = labelled(**{namespace: "yes"})
    lab.api.create(reference("v1", "ConfigMap", "kube-root-ca.crt", namespace))
    lab.webhook("picky", namespaceSelector=there, objectSelector=labelled(a="b"))
    lab.webhook("unpicky", namespaceSelector=there)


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
    for name, seconds in {"patient": 8, "brisk": 7}.items():
        lab.site(f"{name}-work")
        where = {"namespaceSelector": named(f"{name}-work"), "failurePolicy": "Ignore"}
        lab.webhook(name, "Mutating", timeoutSeconds=seconds, reinvocationPolicy="IfNeeded",
                    **where)
        lab.webhook(f"{name}-then", "Mutating", timeoutSeconds=3, **where)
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

def add_argo(lab, namespace, may_delete):
    """As Kubeflow 1.2 installs it, but limited to one namespace, so that two can coexist."""
    lab.site(namespace)
    name = f"argo-{namespace}"
    verbs = ["get", "list", "watch", "update", "delete" if may_delete else "patch"]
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
