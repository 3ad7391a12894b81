"""The CRDs of the engines that usher adopts, and what usher needs in order to read their objects.

The real CRDs are used if ../shared has them. Otherwise minimal ones stand in, which take any spec.
"""

import contextlib
import gzip
import json

from support.admission import CONFIG_MAPS, GROUP, kyverno_policy, legacy_policy
from support.api import reference
from support.gatekeeper import cel, constraint, template
from support.system import ROOT, wait_until

REAL_CRDS = ROOT.parent / "shared" / "cases" / "crds"
KYVERNO, CONSTRAINTS = "policies.kyverno.io", "constraints.gatekeeper.sh"
API_GROUPS = {
    "kyverno": [KYVERNO, "kyverno.io"],
    "gatekeeper": [f"{name}.gatekeeper.sh" for name in
                   ("templates", "constraints", "mutations", "expansion", "config")]}


def minimal_crd(group, kind, plural, *versions, namespaced=False):
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    return {**reference("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}"),
            "spec": {"group": group, "names": {"kind": kind, "plural": plural},
                     "scope": "Namespaced" if namespaced else "Cluster",
                     "versions": [{"name": name, "served": True, "storage": name == versions[0],
                                   "schema": {"openAPIV3Schema": schema},
                                   "subresources": {"status": {}}} for name in versions]}}


def constraint_crd(kind):
    """As Gatekeeper makes one for a template."""
    return minimal_crd(CONSTRAINTS, kind, kind.lower(), "v1beta1", "v1alpha1")


def _minimal_crds(engine):
    if engine == "gatekeeper":
        return [minimal_crd("templates.gatekeeper.sh", "ConstraintTemplate", "constrainttemplates",
                            "v1", "v1beta1")]
    kinds = [f"{scope}{job}Policy" for scope in ("", "Namespaced")
             for job in ("Validating", "Mutating", "Generating", "Deleting", "ImageValidating")]
    return [
        *(minimal_crd(KYVERNO, kind, kind.lower()[:-1] + "ies", "v1", "v1beta1", "v1alpha1",
                      namespaced=kind.startswith("Namespaced")) for kind in kinds),
        minimal_crd(KYVERNO, "PolicyException", "policyexceptions", "v1", "v1beta1", "v1alpha1",
                    namespaced=True),
        minimal_crd("kyverno.io", "ClusterPolicy", "clusterpolicies", "v1"),
        minimal_crd("kyverno.io", "Policy", "policies", "v1", namespaced=True)]


def engine_crds(engine, *kinds):
    """The CRDs of "kyverno" or "gatekeeper": all of them, or only those of `kinds`."""
    path = REAL_CRDS / f"{engine}.json.gz"
    crds = json.load(gzip.open(path))["items"] if path.exists() else _minimal_crds(engine)
    return [crd for crd in crds if not kinds or crd["spec"]["names"]["kind"] in kinds]


def _is_served(cluster, crd):
    spec = crd["spec"]
    cluster.api.forget_discovery()
    return [cluster.api.discover(f"{spec['group']}/{version['name']}", spec["names"]["kind"])
            for version in spec["versions"] if version["served"]]


def install_crds(cluster, *crds):
    for crd in crds:
        cluster.api.create(crd)
    for crd in crds:
        wait_until(lambda: all(_is_served(cluster, crd)), "the CRD to be served")


def remove_crds(cluster, *crds):
    """Their objects go with them."""
    for crd in crds:
        cluster.api.delete(crd)
    for crd in crds:
        wait_until(lambda: cluster.api.try_get(crd).status == 404
                   and not any(_is_served(cluster, crd)), "the CRD to go")


@contextlib.contextmanager
def serving(cluster, *crds):
    """Like Cluster.crd, for several side by side: `serving(cluster, *engine_crds("kyverno"))`."""
    try:
        install_crds(cluster, *crds)
        yield
    finally:
        remove_crds(cluster, *crds)


def reading_rules(*engines):
    """The RBAC rules with which `usher serve` adopts those engines."""
    groups = [group for engine in engines for group in API_GROUPS[engine]]
    return [{"apiGroups": groups, "resources": ["*"], "verbs": ["list", "watch"]},
            {"apiGroups": ["authorization.k8s.io"], "resources": ["subjectaccessreviews"],
             "verbs": ["create"]},
            {"apiGroups": [""], "resources": ["events"], "verbs": ["create"]}]


def engine_webhooks(engine, *webhooks):
    """The engine's own ValidatingWebhookConfiguration, by which usher knows that it still runs."""
    name = {"kyverno": "kyverno-resource-validating-webhook-cfg",
            "gatekeeper": "gatekeeper-validating-webhook-configuration"}[engine]
    return {**reference(f"{GROUP}/v1", "ValidatingWebhookConfiguration", name),
            "webhooks": list(webhooks)}


# ---- Policies of both engines, which deny a ConfigMap that has a label ----

def _lacks(label):
    return {"expression": f"!object.metadata.?labels.{label}.hasValue()", "message": f"no {label}"}


def forbidding(name, label="bad", namespace=None, **spec):
    """A ValidatingPolicy, or with a namespace a NamespacedValidatingPolicy."""
    return kyverno_policy("Validating", name, CONFIG_MAPS, namespace,
                          **{"validations": [_lacks(label)], **spec})


def forbidding_legacy(name, label):
    return legacy_policy(name, {
        "name": "label", "match": {"any": [{"resources": {"kinds": ["ConfigMap"],
                                                          "operations": ["CREATE", "UPDATE"]}}]},
        "validate": {"failureAction": "Enforce", "cel": {"expressions": [_lacks(label)]}}})


def pattern_policy(name):
    """A ClusterPolicy that usher cannot run."""
    return legacy_policy(name, {"name": "team", "match": {"resources": {"kinds": ["Pod"]}},
                                "validate": {"pattern": {"metadata": {"labels": {"team": "?*"}}}}})


def forbidding_template(kind):
    """Its constraints take the label as a parameter."""
    schema = {"type": "object", "properties": {"label": {"type": "string"}}}
    check = {"expression": "!(variables.params.label in object.metadata.?labels.orValue({}))",
             "messageExpression": "'no ' + variables.params.label"}
    return template(kind, cel(check), schema=schema)


def forbidding_constraint(kind, name, label="bad", **match):
    return constraint(kind, name, parameters={"label": label},
                      match={"kinds": [{"apiGroups": [""], "kinds": ["ConfigMap"]}], **match})


def rego_template(kind):
    """A template that usher cannot run."""
    return template(kind, {"engine": "Rego", "source": {"rego": "package x"}},
                    schema={"type": "object"})
