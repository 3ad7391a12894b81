"""The `effect` of a finding of `usher doctor` is what the API server does with a real request."""

import re
import time

import pytest

from support import lab_faults as faults
from support import lab_responses as responses
from support.admission import in_force, json_patch, mutating_policy, rule
from support.api import reference
from support.lab import pod_in
from support.lab_faults import PODS, UNGUARDED, condition, labelled, named
from support.lab_responses import add, edited, patching
from support.lab_servers import certificate

MAPS = [rule("", "v1", "configmaps", ["CREATE"])]
POLICIES = ["Fail", "Ignore"]


def mutator(answer):
    return lambda lab, name, **fields: lab.webhook(name, "Mutating", answer, **fields)


def denier(**own):
    return lambda lab, name, **fields: lab.webhook(name, answer=responses.deny, **own, **fields)


def served(options):
    """`options(lab, name)` gives the arguments of Lab.backend."""
    return lambda lab, name, **fields: lab.backend(
        name, answer=responses.deny, **options(lab, name)).register(**fields)


def called(**client):
    def make(lab, name, **fields):
        hook = lab.backend(name, answer=responses.deny)
        return hook.register(clientConfig=hook.client(**client), **fields)
    return make


# name: (how the webhook is made, the id). Each is tried under both failure policies.
WEBHOOKS = {
    "no-service": (lambda lab, name, **fields: lab.site(name).register(**fields),
                   "service-missing"),
    "no-listener": (lambda lab, name, **fields: lab.backend(name, listen=None).register(**fields),
                    "port-not-listening"),
    "no-port": (called(port=9443), "service-port-missing"),
    "unready": (served(lambda lab, name: {"ready": False}), "no-ready-endpoints"),
    "plain-http": (served(lambda lab, name: {"cert": None}), "tls-handshake-failed"),
    "wrong-path": (called(path="/other"), "path-not-found"),
    "no-ca": (called(ca_bundle=""), "ca-bundle-missing"),
    # Under Ignore, these three show only as failing-open.
    "other-ca": (served(lambda lab, name: {
        "cert": lab.certificate([f"web.{name}.svc"], certificate(lab.folder))}), None),
    "other-name": (served(lambda lab, name: {"cert": lab.certificate(["other.svc"])}), None),
    "expired": (served(lambda lab, name: {
        "cert": lab.certificate([f"web.{name}.svc"], days=(-5, -1))}), None),
    "crash": (mutator(lambda _: (500, "boom")), "bad-response"),
    "wrong-uid": (mutator(edited(lambda answer: answer["response"].update(uid="x"))),
                  "bad-response"),
    "no-list": (mutator(edited(lambda answer: answer["response"].update(
        patchType="JSONPatch", patch="e30="))), None),
    "no-operation": (mutator(patching({"op": "mend", "path": "/a"})), None),
    "no-parent": (mutator(patching(add("/metadata/annotations/a", "b"))), "bad-patch"),
    "condition": (denier(matchConditions=condition(UNGUARDED)), "expression-error"),
    "singular": (denier(rules=[rule("", "v1", "configmap")]), "rule-matches-nothing"),
    "old-version": (denier(rules=[rule("", "v1beta1", "configmaps")]), "rule-matches-nothing"),
}
GONE = {"name": "gone", "namespace": "default"}
# name: (arguments of lab_faults.policy, the id). Each is also tried with Deny and with Warn.
VALIDATING = {
    "unguarded": ({"expression": UNGUARDED}, "expression-error"),
    "unguarded-match": ({"matchConditions": condition(UNGUARDED)}, "expression-error"),
    "no-params": ({"ref": GONE}, "policy-params-missing"),
    "no-param-kind": ({"ref": GONE, "kind": ("lab.test/v1", "Absent")}, "policy-params-missing"),
}
SCENES = {
    **{f"e-{name}-{policy.lower()}": row[1] for name, row in WEBHOOKS.items()
       for policy in POLICIES},
    **{f"e-{name}-{policy.lower()}-{action}": row[1] for name, row in VALIDATING.items()
       for policy in POLICIES for action in ("deny", "warn")},
    **{f"e-map-params-{policy.lower()}": "policy-params-missing" for policy in POLICIES},
}


def policies(lab, policy):
    for name, (arguments, _) in VALIDATING.items():
        for action in ("Deny", "Warn"):
            site = lab.site(f"e-{name}-{policy}-{action}".lower())
            made = faults.policy(site.name, selector=named(site.name), rules=MAPS,
                                 failurePolicy=policy, **arguments)
            made[1]["spec"]["validationActions"] = [action]
            # A policy whose paramKind is not served fails whatever its binding selects.
            made[0]["spec"]["matchConstraints"]["namespaceSelector"] = named(site.name)
            yield from made
    site = lab.site(f"e-map-params-{policy.lower()}")
    yield from mutating_policy(
        site.name, MAPS, {"matchResources": {"namespaceSelector": named(site.name)},
                          "paramRef": {**GONE, "parameterNotFoundAction": "Deny"}},
        paramKind={"apiVersion": "v1", "kind": "ConfigMap"}, failurePolicy=policy,
        mutations=[json_patch("[JSONPatch{op: 'add', path: '/data', value: {'a': 'b'}}]")])


@pytest.fixture(scope="module")
def hooks(lab):
    for name, (make, _) in WEBHOOKS.items():
        for policy in POLICIES:
            make(lab, f"e-{name}-{policy.lower()}", failurePolicy=policy)
    lab.site("e-system").register(namespaceSelector={}, objectSelector={}, rules=[
        rule("", "v1", "nodes"), rule("authentication.k8s.io", "v1", "tokenreviews")])
    lab.backend("e-locked", ready=False).register(rules=PODS)
    lab.webhook("e-lossy", "Mutating", responses.forget_sidecars, rules=PODS)
    lab.webhook("e-nowhere", answer=responses.deny, namespaceSelector=labelled(nobody="has-this"))
    lab.webhook("e-strict", answer=responses.strict(), failurePolicy="Ignore")
    twice = lab.webhook("e-twice", "Mutating", responses.inject_blindly, rules=PODS)
    lab.api.create({**twice.configuration, "metadata": {"name": "e-twice-again"}})
    return {"debug": lab.webhook("e-debug", answer=responses.deny, rules=[rule("", "v1", "pods")]),
            "frozen": lab.webhook("e-frozen", "Mutating", responses.inject,
                                  rules=[rule("", "v1", "pods", ["UPDATE"])])}


@pytest.fixture(scope="module")
def seen(lab, hooks):
    with in_force(lab, *(made for policy in POLICIES for made in policies(lab, policy))):
        yield lab.doctor()


def write(lab, namespace, **query):
    plain = reference("v1", "ConfigMap", "plain", namespace)
    return lab.api.try_create(plain, dryRun="All", **query)


@pytest.mark.parametrize("name", SCENES)
def test_refused_or_unchecked(lab, seen, name):
    (finding,) = seen.findings(name, "error")
    assert SCENES[name] in (None, finding["id"])
    claims = re.findall("are refused|pass unchecked", finding["effect"])
    reply = write(lab, name)
    assert claims == ["pass unchecked" if reply.ok else "are refused"], reply.text
    assert not (reply.warnings and "with no warning" in finding["effect"])


def test_a_selector_that_selects_nothing(lab, seen):
    assert "pass unchecked" in seen.finding("e-nowhere", "namespace-not-selected")["effect"]
    assert write(lab, "e-nowhere").ok


def test_a_deadlock(lab, seen):
    assert "no new pod can be admitted" in seen.finding("e-locked", "self-deadlock")["effect"]
    assert "e-locked" in lab.api.dry_run(pod_in("e-locked", app="web")).json["message"]


def test_the_control_plane(lab, seen):
    effect = seen.finding("e-system", "blocks-control-plane")["effect"]
    review = {**reference("authentication.k8s.io/v1", "TokenReview", ""), "spec": {"token": "x"}}
    for claim, obj in {"no node can join": reference("v1", "Node", "new"),
                       "cannot check tokens": review}.items():
        assert claim in effect and "e-system" in lab.api.dry_run(obj).json["message"]
    assert "leadership" not in effect


def test_a_debug_container(lab, hooks, seen):
    assert "passes unchecked" in seen.finding("e-debug", "subresource-not-covered")["effect"]
    pod = hooks["debug"].pods[0]
    assert not lab.api.try_patch(pod, {"metadata": {"labels": {"a": "b"}}}, dryRun="All").ok
    assert lab.api.try_patch(pod, {"spec": {"ephemeralContainers": [responses.SIDECAR]}},
                             subresource="ephemeralcontainers", dryRun="All").ok


def test_a_dropped_field(lab, seen):
    assert "nobody is told" in seen.finding("e-lossy", "drops-unknown-fields")["effect"]
    pod = pod_in("e-lossy")
    pod["spec"]["initContainers"] = [{**responses.SIDECAR, "restartPolicy": "Always"}]
    reply = lab.api.dry_run(pod)
    assert "restartPolicy" not in reply.json["spec"]["initContainers"][0] and not reply.warnings


def test_a_strict_decoder_under_ignore(lab, seen):
    assert "Ignore does not help" in seen.finding("e-strict", "rejects-unknown-fields")["effect"]
    plain = reference("v1", "ConfigMap", "plain", "e-strict")
    plain["metadata"]["managedFields"] = [{
        "manager": "a", "operation": "Update", "apiVersion": "v1", "subresource": "status",
        "fieldsType": "FieldsV1", "fieldsV1": {"f:status": {}}}]
    assert write(lab, "e-strict").ok and "unknown field" in lab.api.dry_run(plain).text


def test_two_registrations(lab, seen):
    (finding,) = seen.findings("e-twice", "error") + seen.findings("e-twice-again", "error")
    assert "a repeated name is refused" in finding["effect"]
    assert "Duplicate value" in lab.api.dry_run(pod_in("e-twice")).text


def test_an_immutable_field(lab, hooks, seen):
    assert "even of a label" in seen.finding("e-frozen", "mutates-immutable-fields")["effect"]
    assert "pod updates may not" in lab.api.try_patch(
        hooks["frozen"].pods[0], {"metadata": {"labels": {"a": "b"}}}, dryRun="All").text


def test_timeouts_under_ignore_fail_a_request_only_past_its_deadline(lab, seen):
    """A client's own deadline stands in for that of the API server, which is 34 s."""
    lab.site("e-hanging")
    for name in ("e-hang-1", "e-hang-2"):
        lab.webhook(name, "Mutating", lambda _: time.sleep(2), timeoutSeconds=1,
                    failurePolicy="Ignore", namespaceSelector=named("e-hanging"))
    lab.settle()
    assert write(lab, "e-hanging").ok
    assert write(lab, "e-hanging", timeout="1500ms").status == 504
