"""`usher doctor` on webhooks that answer, but wrongly.

All the webhooks are in one cluster, and no test changes them. Tests that paste a fix are in
test_doctor_fixes.py.
"""

import time

import pytest

from support import lab_faults as faults
from support import lab_responses as responses
from support.admission import rule
from support.api import reference
from support.lab import Lab, bundle
from support.lab_servers import allow, respond
from support.lab_responses import add, edited, patching

PODS = [rule("", "v1", "pods", ["CREATE"])]
POD_WRITES = [rule("", "v1", "pods")]
WITH_DELETE = [rule("", "v1", "configmaps", ["CREATE", "DELETE"])]
MUTATING = {"phase": "Mutating"}
IGNORE = {"failurePolicy": "Ignore"}
REINVOKED = {**MUTATING, "rules": PODS, "reinvocationPolicy": "IfNeeded"}

# name: (how it answers, how it is registered, the id, a part of the finding)
ERRORS = {
    "slow": (lambda review: time.sleep(4) or allow(review), {"timeoutSeconds": 1},
             "webhook-timeout", "does not answer in 1 s"),
    "crashing": (lambda _: (500, "boom"), {}, "bad-response", "HTTP 500: boom"),
    "crashing-unseen": (lambda _: (500, "boom"), IGNORE, "bad-response", "pass unchecked"),
    "html": (lambda _: "<html>", {}, "bad-response", "not a JSON object"),
    "no-response": (edited(lambda a: a.pop("response")), {}, "bad-response", "no response"),
    "wrong-uid": (edited(lambda a: a["response"].update(uid="x")), IGNORE, "bad-response", "uid"),
    "no-patch-type": (edited(lambda a: a["response"].update(patch="W10=")), MUTATING,
                      "bad-response", "not response.patchType"),
    "validator-patches": (responses.annotate, {}, "bad-response", "a validating webhook"),
    "old-envelope": (responses.speak_v1beta1, {}, "bad-response", "speaks only v1beta1"),
    "bad-denial": (responses.forget_uid_in_denials, {"rules": PODS}, "bad-response", "privileged"),
    "bad-delete": (responses.crash_without_object, {"rules": WITH_DELETE}, "bad-response",
                   "DELETE of configmaps"),
    "no-parent": (patching(add("/metadata/labels", {}), add("/metadata/annotations/a", "b")),
                  {**MUTATING, **IGNORE}, "bad-patch", "/metadata/annotations/a"),
    "unescaped": (patching(add("/metadata/annotations", {}), add("/metadata/annotations/a/b", "")),
                  MUTATING, "bad-patch", "'~1'"),
    "patches-delete": (patching(add("/metadata/labels", {"a": "b"})),
                       {**MUTATING, "rules": WITH_DELETE}, "bad-patch", "Take DELETE out"),
    "strict": (responses.strict(), {**MUTATING, **IGNORE}, "rejects-unknown-fields", "subresource"),
    "lossy": (responses.forget_sidecars, {**MUTATING, "rules": PODS}, "drops-unknown-fields",
              "spec.initContainers[].restartPolicy"),
    "repeating": (responses.inject_blindly, REINVOKED, "not-idempotent", "to /spec/containers"),
    "late-injector": (responses.inject, {**MUTATING, "rules": POD_WRITES},
                      "mutates-immutable-fields", "Pod late-injector/web-"),
}
WARNINGS = {
    "strict-today": (responses.strict("subresource"), {}, "rejects-unknown-fields", "made-up"),
    "lossy-today": (responses.keep_only_known_fields, MUTATING, "drops-unknown-fields",
                    "usherDoctorProbe"),
    "repeating-once": (responses.inject_blindly, {**MUTATING, "rules": PODS}, "not-idempotent",
                       "again added"),
}
SOUND = {
    "allowing": (allow, {"rules": WITH_DELETE}),
    "denying": (responses.deny, {"rules": WITH_DELETE}),
    "unhurried": (lambda review: time.sleep(0.3) or allow(review), {}),
    "honest-v1beta1": (responses.speak_v1beta1, {"admissionReviewVersions": ["v1beta1"]}),
    "annotating": (responses.annotate, {**MUTATING, **IGNORE, "rules": WITH_DELETE}),
    "annotating-pods": (responses.annotate, {**MUTATING, "rules": POD_WRITES}),
    "injecting": (responses.inject, REINVOKED),
    "using-defaults": (patching({"op": "test", "path": "/spec/dnsPolicy", "value": "ClusterFirst"}),
                       {**MUTATING, "rules": PODS}),
    "secret-keeper": (allow, {"rules": [rule("", "v1", "secrets", ["UPDATE", "DELETE"])]}),
}
# The same servers behind a `url`, where there is no pod to ask and dry runs must do.
BY_URL = ["crashing", "no-parent", "strict", "lossy", "repeating", "late-injector"]
SOUND_BY_URL = ["denying", "annotating", "injecting"]
# Of webhooks that deny every sample, so that only the Event shows the fault.
NAMELESS_EVENTS = {
    "patch-event": ("bad-patch", "Internal error occurred: add operation does not apply: doc is "
                                 'missing path: "/spec/initContainers/-": missing value'),
    "sidecar-event": ("drops-unknown-fields", "spec.initContainers[0].startupProbe: Forbidden: may "
                                              "not be set for init containers without "
                                              "restartPolicy=Always"),
}
IDS = {row[2] for row in ERRORS.values()} | {"path-not-found", "failing-open"}


def by_url(lab, name, answer, fields):
    hook = lab.backend(name, listen=None)
    address = hook.pods[0]["status"]["podIP"]
    hook.servers.append(lab.serve(address, 9443, cert=lab.certificate([address]), answer=answer))
    client = {"url": f"https://{address}:9443/hook", "caBundle": bundle(lab.webhook_ca)}
    return hook.register(clientConfig=client, **fields)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A cluster for this module alone, since Namespaces and their labels cannot be cleared."""
    with Lab(tmp_path_factory.mktemp("lab")) as own:
        yield own


@pytest.fixture(scope="module")
def hooks(lab):
    made = {name: lab.webhook(name, answer=answer, **fields)
            for name, (answer, fields, *_) in {**ERRORS, **WARNINGS, **SOUND}.items()}
    for name in BY_URL + SOUND_BY_URL:
        made[f"{name}-url"] = by_url(lab, f"{name}-url", *{**ERRORS, **SOUND}[name][:2])
    by_url(lab, "silent-failure", lambda _: (500, "boom"), IGNORE)
    moved = lab.backend("moved")
    moved.register(clientConfig=moved.client(path="/old"))
    faults.registered_twice(lab)
    uneven = lab.backend("uneven", answer=allow)
    uneven.add_pod(answer=lambda review: respond(review, uid="stale"))
    uneven.publish()
    uneven.register(**IGNORE)
    lab.webhook("complained-of")
    lab.event("complained-of", 'Error creating: admission webhook "complained-of.lab.test" denied '
                               'the request: json: unknown field "appArmorProfile"')
    for name, (_, message) in NAMELESS_EVENTS.items():
        lab.webhook(name, rules=PODS, **MUTATING, answer=responses.deny)
        lab.event(name, f"Error creating: {message}")
    lab.api.create({**reference("v1", "Secret", "real", "secret-keeper"),
                    "stringData": {"password": "hunter2"}})
    return made


@pytest.fixture(scope="module")
def seen(lab, hooks):
    return lab.doctor()


def own_ids(seen, name, severity):
    return [found for found in seen.ids(name, severity) if found in IDS]


@pytest.mark.parametrize("name", ERRORS)
def test_error(seen, name):
    *_, fault, words = ERRORS[name]
    assert own_ids(seen, name, "error") == [fault], seen.unchecked(name)
    assert words in str(seen.finding(name, fault))


@pytest.mark.parametrize("name", BY_URL)
def test_error_behind_a_url(seen, name):
    assert own_ids(seen, f"{name}-url", "error") == [ERRORS[name][2]], seen.unchecked(f"{name}-url")


@pytest.mark.parametrize("name", WARNINGS)
def test_warning(seen, name):
    *_, fault, words = WARNINGS[name]
    assert seen.ids(name) == [] and own_ids(seen, name, "warning") == [fault]
    assert words in str(seen.finding(name, fault))


@pytest.mark.parametrize("name", [*SOUND, *(f"{name}-url" for name in SOUND_BY_URL)])
def test_sound_webhook(seen, name):
    assert seen.ids(name) == [] and own_ids(seen, name, "warning") == []
    unchecked = {check: why for check, why in seen.unchecked(name).items() if check in IDS}
    if name.endswith("-url"):
        assert "a url has none" in unchecked.pop("bad-response")
        assert name == "denying-url" or "a url has none" in unchecked.pop("bad-patch")
    assert unchecked == {}


def test_wrong_path(seen):
    assert seen.ids("moved") == ["path-not-found"]
    assert "/old" in seen.finding("moved", "path-not-found")["summary"]


def test_failure_that_only_the_metrics_show(seen):
    assert seen.ids("silent-failure") == ["failing-open"]


def test_a_printed_run_of_doctor_keeps_to_the_same_cluster(lab, hooks):
    again = lab.doctor("silent-failure", "--kubeconfig", lab.doctor_kubeconfig)
    assert again.finding("silent-failure", "failing-open")["commands"] == [
        f"usher doctor --kubeconfig {lab.doctor_kubeconfig} silent-failure.lab.test --twin"]


def test_one_bad_replica(seen):
    assert "web-1" in str(seen.finding("uneven", "bad-response")["evidence"])


def test_second_registration_is_reported_once(seen):
    assert seen.ids("doubled") == [] and seen.ids("doubled-again") == ["not-idempotent"]


def test_denial_in_an_event(seen):
    assert "appArmorProfile" in str(seen.finding("complained-of", "rejects-unknown-fields"))


@pytest.mark.parametrize("name", NAMELESS_EVENTS)
def test_event_that_names_no_webhook(seen, name):
    assert seen.ids(name) == [NAMELESS_EVENTS[name][0]]


def test_nothing_is_deleted_and_no_secret_is_sent(lab, hooks, seen):
    assert "DELETE" in {review["request"]["operation"] for review in hooks["allowing"].reviews}
    assert not {"delete", "deletecollection"} & {entry["verb"] for entry in lab.audit()}
    sent = hooks["secret-keeper"].reviews
    assert sent and all(review["request"]["name"] != "real" for review in sent)


def test_read_only_sends_nothing_and_says_so(lab, hooks, seen):
    before = {name: len(hook.reviews) for name, hook in hooks.items()}
    quiet = lab.doctor("--read-only")
    assert {name: len(hook.reviews) for name, hook in hooks.items()} == before
    assert "--read-only" in quiet.unchecked("strict")["rejects-unknown-fields"]
    assert "mutates-immutable-fields" in quiet.unchecked("late-injector")


def test_the_strict_decoder_really_refuses_an_object_whose_status_was_written(lab):
    hook = lab.webhook("strict-on-pods", answer=responses.strict(), **MUTATING, **IGNORE,
                       rules=[rule("", "v1", "pods", ["UPDATE"])])
    assert lab.doctor(hook.name).ids(hook.name) == ["rejects-unknown-fields"]
    refusal = lab.api.try_patch(hook.pods[0], {"metadata": {"labels": {"a": "b"}}}, dryRun="All")
    assert 'unknown field \\"subresource\\"' in refusal.text
    hook.servers[0].answer = allow  # the upgrade that it advises
    assert lab.doctor(hook.name).ids(hook.name) == []
