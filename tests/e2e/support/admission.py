"""Puts in-tree policies and webhook configurations in force, and takes them out again.

The API server learns of them through watches, a moment after they are written. So a canary of the
same kind is written last: once a dry run shows its effect, all that came before it is in force too.
"""

import base64
import contextlib
from pathlib import Path

from support.api import reference
from support.system import unique_name, wait_until

GROUP = "admissionregistration.k8s.io"


def rule(group, version, resource, operations=("CREATE", "UPDATE")):
    return {"apiGroups": [group], "apiVersions": [version], "resources": [resource],
            "operations": list(operations)}


CONFIG_MAPS = [rule("", "v1", "configmaps")]


def _policy(kind, version, name, rules, spec, binding):
    api_version = f"{GROUP}/{version}"
    return [{**reference(api_version, kind, name),
             "spec": {"matchConstraints": {"resourceRules": rules}, **spec}},
            {**reference(api_version, f"{kind}Binding", name),
             "spec": {"policyName": name, **binding}}]


def validating_policy(name, rules, binding=None, **spec):
    """A policy and its binding. `spec` and `binding` add to their specs, or override."""
    return _policy("ValidatingAdmissionPolicy", "v1", name, rules, spec,
                   {"validationActions": ["Deny"], **(binding or {})})


def mutating_policy(name, rules, binding=None, **spec):
    return _policy("MutatingAdmissionPolicy", "v1beta1", name, rules,
                   {"reinvocationPolicy": "Never", **spec}, binding or {})


def kyverno_policy(kind, name, rules, namespace=None, **spec):
    """`kind` is such as "Validating". With a namespace, the policy has the Namespaced form."""
    kind = f"{'Namespaced' if namespace else ''}{kind}Policy"
    return {**reference("policies.kyverno.io/v1", kind, name, namespace),
            "spec": {"matchConstraints": {"resourceRules": rules}, **spec}}


def legacy_policy(name, *rules, **spec):
    """A ClusterPolicy of Kyverno."""
    return {**reference("kyverno.io/v1", "ClusterPolicy", name),
            "spec": {"rules": list(rules), **spec}}


def policy_exception(name, namespace, kind, policy, when=None, **spec):
    """Excuses from one policy, or only the requests for which the expression `when` holds."""
    conditions = {"matchConditions": [{"name": "when", "expression": when}]} if when else {}
    return {**reference("policies.kyverno.io/v1", "PolicyException", name, namespace),
            "spec": {"policyRefs": [{"kind": kind, "name": policy}], **conditions, **spec}}


def json_patch(expression):
    return {"patchType": "JSONPatch", "jsonPatch": {"expression": expression}}


def apply_configuration(expression):
    return {"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}}


def webhook_configuration(phase, url, ca_file, rules, name=None, **fields):
    """One fail-closed webhook. `phase` is "Mutating" or "Validating"; `fields` add or override."""
    name = name or unique_name("test")
    client = {"url": url, "caBundle": base64.b64encode(Path(ca_file).read_bytes()).decode()}
    webhook = {"name": f"{name}.usher.internal", "clientConfig": client, "rules": rules,
               "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 30}
    return {**reference(f"{GROUP}/v1", f"{phase}WebhookConfiguration", name),
            "webhooks": [{**webhook, **fields}]}


class Canary:
    """Objects of one kind that make a dry run of one LimitRange mention a word."""

    def __init__(self, cluster, kind):
        # Webhook configurations are called by name, and this one must come first.
        name = unique_name("0-canary")
        self._api, self._word = cluster.api, name.replace("0-", "").replace("-", "_")
        self._probe = {**reference("v1", "LimitRange", name), "spec": {"limits": []}}
        self._probe["metadata"]["labels"] = {"canary": name}
        selector = {"objectSelector": {"matchLabels": {"canary": name}}}
        rules, fails = [rule("", "v1", "limitranges")], f"object.metadata.labels.{self._word} == ''"
        condition = {"matchConditions": [{"name": "fails", "expression": fails}]}
        if kind == "ValidatingAdmissionPolicy":
            # A warning gets through even if another policy denies the probe.
            self.objects = validating_policy(
                name, rules, {"validationActions": ["Warn"], "matchResources": selector},
                validations=[{"expression": fails}])
        elif kind == "MutatingAdmissionPolicy":
            self.objects = mutating_policy(name, rules, {"matchResources": selector},
                                           mutations=[json_patch("[JSONPatch{}]")], **condition)
        else:
            # The condition fails first, so the URL is never dialled.
            self.objects = [webhook_configuration(
                kind.removesuffix("WebhookConfiguration"), cluster.url, cluster.ca.cert, rules,
                name, **selector, **condition)]

    def sings(self):
        reply = self._api.dry_run(self._probe)
        return self._word in reply.text + "".join(reply.warnings)


def _canaries(cluster, objects):
    kinds = {obj["kind"].removesuffix("Binding") for obj in objects
             if obj["apiVersion"].startswith(f"{GROUP}/")}
    return [Canary(cluster, kind) for kind in sorted(kinds)]


def settle(cluster, *objects):
    """Waits until all writes so far to the kinds of these objects, by anybody, are in force."""
    for canary in _canaries(cluster, objects):
        with cluster.objects(*canary.objects):
            wait_until(canary.sings, "admission to take in the changes")


@contextlib.contextmanager
def in_force(cluster, *objects):
    """Creates policies, bindings, webhook configurations and whatever goes with them, in order.

    They are in force from the start of the `with` block, and no longer once it has ended.
    """
    canaries = _canaries(cluster, objects)
    with contextlib.ExitStack() as canary_stack:
        with cluster.objects(*objects) as stored:
            for canary in canaries:
                canary_stack.callback(wait_until, lambda c=canary: not c.sings(), "a canary to go")
            for canary in canaries:
                canary_stack.enter_context(cluster.objects(*canary.objects))
            for canary in canaries:
                wait_until(canary.sings, "admission to take in the new objects")
            yield stored
