"""`usher doctor` on webhooks and policies that answer well, while requests fail or get past them.

All the scenes are in one cluster. The last test runs the findings' commands, and so changes it.
"""

import contextlib
import json

import pytest

from support import lab_faults as faults
from support import lab_refusals as do
from support.admission import (apply_configuration, in_force, json_patch, mutating_policy, rule,
                               validating_policy)
from support.api import reference
from support.lab import pod_in
from support.lab_cures import cure, run_commands
from support.lab_refusals import DEPLOYMENTS, PODS, SCALES, Scene, TokenLab, denying, when
from support.lab_responses import add, patching
from support.lab_servers import allow
from support.system import wait_until
from support.widgets import widget_crd

GROUP = "refusals.test"
WIDGETS = [rule(GROUP, "v1", "widgetry")]
CONFIG_MAPS = [rule("", "v1", "configmaps")]
REINVOKED = {"reinvocationPolicy": "IfNeeded"}
OPT_OUT = {"objectSelector": {"matchExpressions": [{"key": "skip", "operator": "DoesNotExist"}]}}
NOT_FOUND = 'Error creating: Pod "shop-1" is invalid: spec.containers[0].volumeMounts[0].name: ' \
            'Not found: "certs"'


def widgets():
    crd = widget_crd(GROUP, size={"type": "integer", "maximum": 9}, replicas={"type": "integer"})
    crd["spec"]["versions"][0]["subresources"] = {
        "scale": {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}}
    return crd


def picky_widgets():
    """No made-up object meets its pattern."""
    crd = widget_crd(f"picky.{GROUP}", code={"type": "string", "pattern": "^[0-9]+$"},
                     size={"type": "integer"})
    schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["properties"]["spec"]["required"] = ["code"]
    return crd


def with_widget(scene, **spec):
    scene.stored = scene.create(f"{GROUP}/v1", "Widget", spec=spec)
    return scene


def with_event(scene, message=NOT_FOUND):
    scene.lab.event(scene.name, message, name="shop")
    return scene


def with_finalizer_event(scene):
    scene.lab.event(scene.name, f'admission webhook "{scene.name}.lab.test" denied the request: no',
                    "Secret", "it", reason="FinalizerRemovalFailed")
    return scene


def with_replica_set(scene, **container):
    made = faults.deployment("shop", scene.name, **container)
    made["spec"]["template"]["metadata"]["annotations"] = {"inject": "yes"}
    scene.lab.api.create({**made, "kind": "ReplicaSet"})
    return scene


def with_replica_failure(scene):
    scene.deployment(annotations={"inject": "yes"})
    scene.lab.api.patch(scene.stored, {"status": {"conditions": [
        {"type": "ReplicaFailure", "status": "True", "message": NOT_FOUND}]}}, subresource="status")
    return scene


def in_terminating_namespace(scene):
    assert scene.lab.api.try_delete(reference("v1", "Namespace", scene.name)).ok
    return scene


# name: (what sets the scene, the culprit's suffix, the id, a part of the finding)
# Each of these is played twice: with Services, and with URLs, which only dry runs can reach.
BOTH_WAYS = {
    "no-volume": (lambda s: s.webhook(do.DANGLING_MOUNT), "", "bad-patch", 'Not found: \\"certs'),
    "mounts-twice": (lambda s: s.webhook(do.mount(looks=False), **REINVOKED)
                     .webhook(do.HARMLESS, by_url=False), "", "not-idempotent", "Never"),
    "reinvoked": (lambda s: s.webhook(do.mount(looks=False), **REINVOKED).webhook(do.HARMLESS), "",
                  "not-idempotent", "Never"),
    "number": (lambda s: s.webhook(do.NUMBER_LABEL, failurePolicy="Ignore").webhook(do.HARMLESS),
               "", "bad-patch", "wrong type"),
    "needs-token": (lambda s: s.webhook(do.append_volume), "", "bad-patch", "without the token"),
    "drops-token": (lambda s: s.webhook(do.REPLACE_VOLUMES), "", "bad-patch", "kube-api-access"),
    "pod-security": (lambda s: s.enforce().webhook(do.sidecar("log"), by_url=False)
                     .webhook(do.PRIVILEGED), "-2", "bad-patch", "violates PodSecurity"),
    "quota": (lambda s: s.quota({"limits.cpu": "1"}).webhook(do.sidecar(resources={})), "",
              "bad-patch", "must specify limits.cpu"),
    "over-quota": (lambda s: s.quota({"limits.cpu": "1"}).webhook(do.GREEDY), "", "bad-patch",
                   "exceeded quota"),
    "limit-range": (lambda s: s.limit_range(max={"cpu": "1"}).webhook(do.GREEDY), "", "bad-patch",
                    "maximum cpu usage"),
    "denied-later": (lambda s: s.webhook(do.sidecar(), **OPT_OUT)
                     .validator(when(do.has_proxy, denying("no sidecars"))), "", "bad-patch",
                     "no sidecars"),
    "middle": (lambda s: s.webhook(do.HARMLESS, by_url=False).webhook(do.DANGLING_MOUNT, **OPT_OUT)
               .webhook(do.sidecar()), "-2", "bad-patch", "Not found"),
    "priority": (lambda s: s.webhook(patching(add("/spec/priorityClassName", "gone"))), "",
                 "bad-patch", "no PriorityClass"),
    "on-update": (lambda s: s.deployment().webhook(
        when(do.is_update, patching(add("/spec/replicas", -1))), DEPLOYMENTS), "", "bad-patch",
        "UPDATE of deployments"),
    "selector": (lambda s: s.deployment().webhook(patching(
        add("/spec/selector/matchLabels/v", "2"), add("/spec/template/metadata/labels/v", "2")),
        DEPLOYMENTS), "", "mutates-immutable-fields", "field is immutable"),
    "widget": (lambda s: s.webhook(patching(add("/spec/size", 10)), WIDGETS), "", "bad-patch",
               "spec.size"),
    "nameless": (lambda s: s.webhook(when(do.is_nameless, denying("name may not be empty"))), "",
                 "denies-on-error", "generateName"),
    "condition": (lambda s: with_replica_failure(s).webhook(when(do.opts_in, do.DANGLING_MOUNT)),
                  "", "bad-patch", "template of Deployment shop"),
    "scale-denied": (lambda s: s.deployment().validator(
        when(do.is_kind("Scale"), do.NO_DECODER), DEPLOYMENTS + SCALES), "", "denies-on-error",
        "kubectl scale"),
    "scale-crash": (lambda s: with_widget(s, replicas=1).validator(
        when(do.is_kind("Scale"), lambda _: (500, "boom")), [rule(GROUP, "v1", "widgetry/*")]), "",
        "bad-response", "refusals.test/scale"),
    "puts-back": (lambda s: s.delete_with_finalizer().webhook(
        patching(add("/metadata/finalizers", ["lab.test/keep"])), CONFIG_MAPS), "",
        "blocks-deletion", "puts the finalizer back"),
    "finalizer": (lambda s: s.delete_with_finalizer().validator(
        when(do.is_update, denying("data.owner is required")), CONFIG_MAPS), "",
        "blocks-deletion", "ConfigMap finalizer"),
}
ERRORS = {
    **BOTH_WAYS, **{f"{name}-url": row for name, row in BOTH_WAYS.items()},
    "same-name": (lambda s: s.webhook(do.sidecar()).webhook(when(
        lambda review: len(do.obj(review)["spec"]["containers"]) == 2,
        patching(add("/spec/containers/-", {"name": "proxy", "image": "other"})))), "-2",
        "bad-patch", "Duplicate value"),
    "no-image": (lambda s: s.webhook(do.sidecar("log")).webhook(do.sidecar(image=""))
                 .webhook(do.HARMLESS), "-2", "bad-patch", "Required value"),
    "low-limit": (lambda s: s.webhook(do.HARMLESS).webhook(patching(
        add("/spec/containers/0/resources/limits", {"cpu": "1m"}))), "-2", "bad-patch",
        "cpu limit"),
    "widget-number": (lambda s: s.webhook(do.NUMBER_LABEL, WIDGETS), "", "bad-patch", "labels"),
    "second-kind": (lambda s: s.webhook(when(do.is_kind("Deployment"), do.NUMBER_LABEL),
                                        PODS + DEPLOYMENTS), "", "bad-patch", "deployments"),
    "event": (lambda s: with_event(with_replica_set(s).webhook(do.HARMLESS).webhook(
        when(do.opts_in, do.DANGLING_MOUNT))), "-2", "bad-patch", "template of ReplicaSet shop"),
    "event-only": (lambda s: with_event(s.webhook(when(do.opts_in, do.DANGLING_MOUNT))), "",
                   "bad-patch", "an Event of ReplicaSet"),
    "event-label": (lambda s: with_event(
        s.webhook(when(do.opts_in, do.label("a", "x y"))),
        'Pod "shop-1" is invalid: metadata.labels: Invalid value: "x y": a valid label must be'),
        "", "bad-patch", "metadata.labels"),
    "stuck-secret": (lambda s: in_terminating_namespace(with_finalizer_event(
        s.delete_with_finalizer("v1", "Secret").validator(
            when(do.is_update, denying("sealed")), [rule("", "v1", "secrets")]))), "",
        "blocks-deletion", "Secret stuck-secret/it"),
    "panic": (lambda s: s.validator(denying("panic: runtime error: index out of range [0]")), "",
              "denies-on-error", "index out of range"),
    "scale-only": (lambda s: s.validator(denying("spec.template has no containers"), SCALES), "",
                   "denies-on-error", "a review sent to pod"),
    "scale-ignored": (lambda s: s.deployment().validator(
        when(do.is_kind("Scale"), lambda _: (500, "boom")), DEPLOYMENTS + SCALES,
        failurePolicy="Ignore"), "", "bad-response", "pass unchecked"),
    "widget-scale": (lambda s: with_widget(s, replicas=1).validator(
        when(do.is_kind("Scale"), do.NO_DECODER), [rule(GROUP, "v1", "widgetry/*")]), "",
        "denies-on-error", "/scale"),
    "eviction": (lambda s: s.validator(
        when(do.is_kind("Eviction"), denying("unable to decode Eviction into *v1.Pod")),
        [rule("", "v1", "pods/*", ["CREATE"])]), "", "denies-on-error", "pods/eviction"),
    "stuck-widget": (lambda s: in_terminating_namespace(
        s.delete_with_finalizer(f"{GROUP}/v1", "Widget", spec={}).validator(
            when(do.is_update, denying("spec.size is required")), WIDGETS)), "",
        "blocks-deletion", "namespace stuck-widget"),
}
BYPASSED = {
    "replicas": lambda s: s.deployment().validator(do.limit_replicas, DEPLOYMENTS),
    "replicas-url": lambda s: s.validator(do.limit_replicas, DEPLOYMENTS),
    "widget-replicas": lambda s: with_widget(s, replicas=1).validator(do.limit_replicas, WIDGETS),
    "range": lambda s: s.deployment().validator(when(
        lambda review: do.obj(review)["spec"]["replicas"] not in range(2, 6), denying("2 to 5")),
        DEPLOYMENTS),
    "labelled": lambda s: s.deployment({"limit": "yes"}).validator(
        do.limit_replicas, DEPLOYMENTS + SCALES, objectSelector=faults.labelled(limit="yes")),
}
# In most of these a sample is refused, for its own sake or on purpose.
SOUND_BOTH_WAYS = {
    "careful": lambda s: s.enforce().webhook(do.mount(), **REINVOKED).webhook(do.sidecar()),
    "deleting": lambda s: s.delete_with_finalizer().webhook(allow, CONFIG_MAPS),
    "too-small": lambda s: s.limit_range(min={"cpu": "100m"}).webhook(do.sidecar()),
    "full": lambda s: s.quota({"limits.cpu": "1", "pods": "1"}, used="1").webhook(do.sidecar()),
    "strict": lambda s: s.webhook(do.sidecar(), **OPT_OUT).validator(denying("needs a team")),
    "picky": lambda s: s.webhook(patching(add("/spec/size", 1)),
                                 [rule(f"picky.{GROUP}", "v1", "widgetry")]),
    "own-fault": lambda s: with_event(with_replica_set(s.enforce()).webhook(do.sidecar()),
                                      'pods "shop-1" is forbidden: violates PodSecurity'),
}
SOUND = {
    **SOUND_BOTH_WAYS, **{f"{name}-url": row for name, row in SOUND_BOTH_WAYS.items()},
    "mended": lambda s: with_event(with_replica_set(s).webhook(when(do.opts_in, do.mount()))),
    "relies-on-first": lambda s: s.webhook(do.mount()).webhook(do.append_volume),
    "scale-guarded": lambda s: s.deployment().validator(do.limit_replicas, DEPLOYMENTS + SCALES),
    "guarded-by-other": lambda s: s.deployment().validator(do.limit_replicas, DEPLOYMENTS)
    .validator(do.limit_replicas, SCALES),
    "frozen": lambda s: s.deployment().validator(denying("scaling is frozen"), SCALES),
    "all-frozen": lambda s: s.deployment().validator(denying("not today"), DEPLOYMENTS + SCALES),
    "no-scale-url": lambda s: s.validator(allow, DEPLOYMENTS + SCALES),
    "no-replica-rule": lambda s: s.deployment().validator(allow, DEPLOYMENTS),
    "looks-up-pods": lambda s: s.validator(lambda _: (500, "pod not found"),
                                           [rule("", "v1", "pods/eviction", ["CREATE"])]),
    "reserved": lambda s: s.delete_with_finalizer().validator(
        when(do.is_update, denying("only the operator may remove its finalizer")), CONFIG_MAPS),
}


def validating(expression, rules, **spec):
    return lambda name, bound: validating_policy(name, rules, bound,
                                                 validations=[{"expression": expression}], **spec)


def mutating(mutation, rules=PODS, **spec):
    return lambda name, bound: mutating_policy(name, rules, bound, mutations=[mutation], **spec)


NO_HOST_PATH = "object.spec.template.spec.volumes.all(v, !has(v.hostPath))"
TOLERATE = apply_configuration(
    "Object{spec: Object.spec{tolerations: [Object.spec.tolerations{operator: 'Exists'}]}}")
# name: (the policy, the id or None, a part of the finding)
POLICIES = {
    "p-volumes": (validating(NO_HOST_PATH, DEPLOYMENTS), "expression-error", "are refused"),
    "p-volumes-ignored": (validating(NO_HOST_PATH, DEPLOYMENTS, failurePolicy="Ignore"),
                          "expression-error", "pass unchecked"),
    "p-token": (validating("object.spec.volumes.size() < 9", PODS), "expression-error",
                "without the token volume"),
    "p-atomic": (mutating(TOLERATE), "expression-error", "are refused"),
    "p-atomic-ignored": (mutating(TOLERATE, failurePolicy="Ignore"), "expression-error",
                         "Use a JSONPatch"),
    "p-no-parent": (mutating(json_patch("[JSONPatch{op: 'add', path: '/metadata/labels/a', "
                                        "value: 'b'}]"), failurePolicy="Ignore"),
                    "expression-error", "pass unchecked"),
    "p-widget": (validating("object.spec.size < 5", WIDGETS, failurePolicy="Ignore"),
                 "expression-error", "no such key: size"),
    "p-scale": (validating("has(object.spec.template.spec)", DEPLOYMENTS + SCALES),
                "expression-error", "kind Scale"),
    "p-mount": (mutating(json_patch(
        "[JSONPatch{op: 'add', path: '/spec/containers/0/volumeMounts', "
        "value: [{'name': 'certs', 'mountPath': '/certs'}]}]")), "bad-patch", "Not found"),
    "p-replicas": (validating("object.spec.replicas <= 5", DEPLOYMENTS),
                   "subresource-not-covered", "deployments/scale"),
    "p-minimum": (validating("object.spec.replicas >= 1", DEPLOYMENTS),
                  "subresource-not-covered", "one more validation"),
    "p-variable": (validating("variables.spec.replicas <= 5", DEPLOYMENTS,
                              variables=[{"name": "spec", "expression": "object.spec"}]),
                   "subresource-not-covered", "deployments/scale"),
    "p-finalizer": (validating("has(object.data)", [rule("", "v1", "configmaps", ["UPDATE"])]),
                    "blocks-deletion", "ConfigMap p-finalizer/it"),
    "p-guarded": (validating(f"!has(object.spec.template.spec.volumes) || {NO_HOST_PATH}",
                             DEPLOYMENTS), None, ""),
    "p-plugins": (validating("object.spec.serviceAccountName != '' && object.spec.priority < 9 && "
                             "object.spec.tolerations.size() < 9", PODS), None, ""),
    "p-scale-too": (validating("object.spec.replicas <= 5", DEPLOYMENTS + SCALES), None, ""),
}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with TokenLab(tmp_path_factory.mktemp("lab")) as own:
        yield own


@pytest.fixture(scope="module")
def scenes(lab):
    with contextlib.ExitStack() as stack:
        for crd in widgets(), picky_widgets():
            lab.api.create(crd)
        wait_until(lambda: lab.api.forget_discovery() or all(
            lab.api.discover(f"{group}/v1", "Widget") for group in (GROUP, f"picky.{GROUP}")),
            "the CRDs to be served")
        setters = {**{name: row[0] for name, row in ERRORS.items()}, **BYPASSED, **SOUND}
        made = {name: setter(Scene(lab, name, name.endswith("-url")))
                for name, setter in setters.items()}
        made["either-url"] = Scene(lab, "either-url", True).webhook(do.DANGLING_MOUNT).webhook(
            do.HARMLESS)
        made["unclear-url"] = Scene(lab, "unclear-url", True).deployment().validator(
            when(do.is_kind("Scale"), denying("internal error")), DEPLOYMENTS + SCALES)
        policies = []
        for name, (policy, *_) in POLICIES.items():
            made[name] = Scene(lab, name).deployment().delete_with_finalizer()
            policies += policy(name, {"matchResources": {"namespaceSelector": faults.named(name)}})
        stack.enter_context(in_force(lab, *policies))
        yield made


@pytest.fixture(scope="module")
def seen(lab, scenes):
    return lab.doctor()


def faults_in(seen, scene):
    """The findings of all the scene's webhooks, but for those about how the lab runs them."""
    names = [scene, *(f"{scene}-{number}" for number in (2, 3))]
    return [(name, finding["id"]) for name in names for finding in seen.findings(name)
            if finding["id"] not in ("single-replica", "self-deadlock", "timeouts-add-up")
            and "ephemeralcontainers" not in finding["summary"]]


@pytest.mark.parametrize("name", ERRORS)
def test_the_culprit_is_named(seen, name):
    _, suffix, fault, words = ERRORS[name]
    assert faults_in(seen, name) == [(name + suffix, fault)], seen.unchecked(name + suffix)
    finding = seen.finding(name + suffix, fault)
    assert finding["severity"] == "error" and words in json.dumps(finding)
    assert fault not in seen.unchecked(name + suffix)


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_scene_has_no_finding(seen, name):
    assert faults_in(seen, name) == []


def test_urls_that_nothing_tells_apart_share_a_finding_and_are_not_ok(seen):
    (shared,) = seen.findings("")
    assert "either-url.lab.test (either-url), either-url-2.lab.test" in shared["evidence"][0]
    assert {each["status"] for each in seen.json["webhooks"]
            if each["configuration"].startswith("either-url")} == {"unchecked"}


def test_a_scale_that_is_denied_or_not_tried_is_not_passed_over(seen):
    finding = seen.finding("unclear-url", "denies-on-error")
    assert (finding["severity"], finding["commands"]) == ("warning", [])
    assert "/scale" in seen.unchecked("no-scale-url")["denies-on-error"]


@pytest.mark.parametrize("name", BYPASSED)
def test_scale_gets_past_the_rule(scenes, seen, name):
    assert faults_in(seen, name) == [(name, "subresource-not-covered")]
    assert "/scale" in seen.finding(name, "subresource-not-covered")["summary"]
    if name != "replicas-url":
        stored = scenes[name].stored
        assert scenes[name].scale(6).ok
        assert not scenes[name].lab.api.try_patch(stored, {"spec": {"replicas": 6}}).ok


@pytest.mark.parametrize("name", POLICIES)
def test_policy(seen, name):
    _, fault, words = POLICIES[name]
    assert faults_in(seen, name) == ([(name, fault)] if fault else []), seen.unchecked(name)
    assert not fault or words in json.dumps(seen.finding(name, fault))
    assert "expression-error" not in seen.unchecked(name)


def test_the_token_volume_decides_whether_a_pod_is_refused(lab, scenes, usher):
    assert scenes["needs-token"].new_pod().ok
    assert not scenes["needs-token"].new_pod(automountServiceAccountToken=False).ok
    for automount, outcome in (True, "mutated"), (False, "failed"):
        pod = pod_in("needs-token")
        pod["spec"]["automountServiceAccountToken"] = automount
        result = lab.usher("explain", "-o", "json", usher.write("pod.yaml", pod))
        (explained,) = json.loads(result.stdout)["results"]
        (step,) = [each for each in explained["steps"] if each["name"] == "needs-token.lab.test"]
        assert (step["outcome"], step["learntFrom"]) == (outcome, "review")
        assert explained["allowed"] == automount


def test_a_number_in_its_labels_costs_a_custom_resource_all_of_them(lab, scenes):
    made = reference(f"{GROUP}/v1", "Widget", "new", "widget-number")
    made["metadata"]["labels"] = {"team": "a"}
    assert "labels" not in lab.api.dry_run(made).json["metadata"]


def test_nothing_is_changed_deleted_or_evicted(lab, scenes, seen):
    for entry in lab.audit():
        uri = entry["requestURI"]
        assert entry["verb"] in ("get", "list") or "/proxy/" in uri or uri.endswith("reviews") or (
            entry["verb"] in ("create", "patch") and "dryRun=All" in uri), entry
        assert entry.get("objectRef", {}).get("subresource") not in ("eviction", "binding")
    assert lab.api.get(scenes["deleting"].stored)["metadata"]["finalizers"]
    assert lab.api.get(scenes["replicas"].stored)["spec"]["replicas"] == 1


def test_the_commands_cure(lab, scenes, seen):
    def is_scale_limited():
        limited = scenes["p-replicas"]
        limited.stored = reference("apps/v1", "Deployment", "shop", "p-replicas")
        return not limited.scale(6).ok and limited.scale(5).ok and limited.scale(0).ok

    def is_zero_denied():
        limited = scenes["p-minimum"]
        limited.stored = reference("apps/v1", "Deployment", "shop", "p-minimum")
        return not limited.scale(0).ok and limited.scale(2).ok

    requests = {"selector": "update", "scale-denied": "scale", "scale-crash": "scale",
                "finalizer": "finalize"}
    requests |= {f"{name}-url": request for name, request in requests.items()}
    requests |= {"widget-scale": "scale", "stuck-widget": "finalize"}
    # These keep a warning, since they still add their mount to a copy of a pod.
    repeating = ["mounts-twice", "mounts-twice-url", "reinvoked"]
    assert not any(scenes[name].new_pod().ok for name in repeating)
    run_commands(lab, *(seen.finding(name, "not-idempotent") for name in repeating))
    cure(lab, seen, {
        **{(name, ERRORS[name][2]): getattr(scenes[name], request)
           for name, request in requests.items()},
        ("p-finalizer", "blocks-deletion"): scenes["p-finalizer"].finalize,
        ("p-minimum", "subresource-not-covered"): is_zero_denied,
        ("p-replicas", "subresource-not-covered"): is_scale_limited})
    assert all(scenes[name].new_pod().ok for name in repeating)
    # This one's warning is then shared with its neighbour, since nothing tells the two apart.
    assert not scenes["reinvoked-url"].new_pod().ok
    run_commands(lab, seen.finding("reinvoked-url", "not-idempotent"))
    wait_until(lambda: scenes["reinvoked-url"].new_pod().ok, "a pod to be admitted")
    # Other updates of an object that is being deleted are still checked.
    assert not scenes["finalizer"].update().ok and not scenes["p-finalizer"].update().ok
