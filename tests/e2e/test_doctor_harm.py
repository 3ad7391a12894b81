"""doctor and explain do no harm: not by the reviews that they send, nor by the commands they give.

The scenes stand in one cluster. Most tests read one diagnosis of it, and one then runs every
command of that diagnosis as a script.
"""

import base64
import json
from types import SimpleNamespace

import pytest

from support import lab_faults as faults
from support import lab_responses as responses
from support.admission import GROUP, in_force, rule
from support.api import reference
from support.lab import bundle, pod_in
from support.lab_cures import cure
from support.lab_faults import MOUNTS_TLS, OWNED, PODS, labelled, named
from support.lab_servers import allow, certificate
from support.system import wait_until


def copy_of(hook, name, /, **fields):
    """Another configuration with the hook's first webhook, under the same webhook name."""
    made = reference(f"{GROUP}/v1", hook.configuration["kind"], name)
    return hook.lab.api.create({**made,
                                "webhooks": [{**hook.configuration["webhooks"][0], **fields}]})


def add_webhook(hook, name, **fields):
    stored = hook.lab.api.get(hook.configuration)
    stored["webhooks"].append({**stored["webhooks"][0], "name": name, **fields})
    hook.configuration = hook.lab.api.update(stored)


def deployed(lab, name, replicas=1, **spec):
    """One pod of a Deployment. `spec` adds to the pod template's."""
    hook = lab.backend(name, metadata=OWNED).register()
    workload = faults.deployment("web", name, replicas=replicas)
    workload["spec"]["template"]["spec"].update(spec)
    hook.workload = lab.api.create(workload)
    return hook


def budget(namespace, selector):
    return {**reference("policy/v1", "PodDisruptionBudget", "theirs", namespace),
            "spec": {"minAvailable": "80%", "selector": selector}}


def duplicates(lab):
    stale = bundle(certificate(lab.folder))
    hook = lab.webhook("b-new", "Mutating", responses.inject, rules=PODS, replicas=2,
                       objectSelector={"matchExpressions": [
                           {"key": "app", "operator": "DoesNotExist"}]})
    copy_of(hook, "a-old", clientConfig=hook.client(stale))
    yield hook
    hook = lab.webhook("m-new", "Mutating", replicas=2)
    copy_of(hook, "z-old", clientConfig=hook.client(stale))
    yield hook
    hook = lab.webhook("v-new", replicas=2)
    copy_of(hook, "v-old", name="old.lab.test", clientConfig=hook.client(stale))
    yield hook
    hook = lab.backend("namesake-old", replicas=2)
    hook.register(clientConfig=hook.client(stale))
    copy_of(hook, "namesake-new", clientConfig=hook.client())
    yield hook
    hook = lab.backend("superset", replicas=2)  # as after a patch on a wrong guess
    hook.register(clientConfig=hook.client(base64.b64encode(
        lab.webhook_ca.cert.read_bytes() + base64.b64decode(stale)).decode()))
    copy_of(hook, "subset", clientConfig=hook.client(stale))
    yield hook
    hook = lab.webhook("wide", replicas=2, rules=[rule("", "v1", "configmaps")])
    copy_of(hook, "a-narrow", rules=[rule("", "v1", "configmaps", ["CREATE"])])
    yield hook
    hook = lab.webhook("overlap", replicas=2, rules=[rule("", "v1", "configmaps")])
    copy_of(hook, "overlap-too", rules=[rule("", "v1", "configmaps", ["CREATE", "DELETE"])])
    yield hook
    hook = lab.webhook("neighbour", replicas=2)
    copy_of(hook, "neighbour-stale", name="stale.lab.test", clientConfig=hook.client(stale),
            rules=[rule("", "v1", "serviceaccounts", ["CREATE"])])
    yield hook


def single_replicas(lab):
    hook = deployed(lab, "unbudgeted")
    copy_of(hook, "unbudgeted-too", rules=[rule("", "v1", "serviceaccounts", ["CREATE"])])
    yield hook
    yield deployed(lab, "budgeted")
    lab.api.create(budget("budgeted", {"matchExpressions": [{"key": "app", "operator": "Exists"}]}))
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    lab.api.create({**reference("autoscaling/v1", "HorizontalPodAutoscaler", "web", "budgeted"),
                    "spec": {"scaleTargetRef": target, "minReplicas": 1, "maxReplicas": 5}})
    yield deployed(lab, "all-budgeted", hostNetwork=True)
    lab.api.create(budget("all-budgeted", {}))
    yield deployed(lab, "three-wanted", replicas=3)
    yield lab.webhook("bare-pod")


def shared_objects(lab):
    hook = lab.backend("half-gone", replicas=2)
    hook.register(clientConfig=hook.client(name="gone"))
    add_webhook(hook, "kept.lab.test", clientConfig=hook.client(), timeoutSeconds=3,
                rules=[rule("", "v1", "serviceaccounts", ["CREATE"])])
    yield hook
    hook = lab.site("all-gone").register()
    add_webhook(hook, "second.lab.test", rules=[rule("", "v1", "configmap")])
    yield hook
    yield lab.site("still-running").register()
    lab.api.create(faults.deployment("web", "still-running"))

    hook = lab.site("on-metrics")
    hook.add_service(ports=[{"name": "https", "port": 443, "targetPort": 9443},
                            {"name": "metrics", "port": 8080, "targetPort": 8080}])
    for _ in range(2):
        lab.serve(hook.add_pod()["status"]["podIP"], 8080, raw=lambda connection: connection.recv(
            4096) and connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n"))
    hook.publish()
    yield hook.register(clientConfig=hook.client(port=8080), failurePolicy="Fail",
                        objectSelector=labelled(checked="yes"))

    hook = lab.backend("bad-renewal", spec=MOUNTS_TLS, metadata=OWNED,
                       cert=lab.certificate(["web.bad-renewal.svc"], days=(-2, 100)))
    other = certificate(lab.folder)
    faults.store_secret(hook, lab.certificate([hook.host], other), other)
    yield hook.register(failurePolicy="Ignore")


def crd(plural, client):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    name = f"{plural}.harm.test"
    return {**reference("apiextensions.k8s.io/v1", "CustomResourceDefinition", name),
            "spec": {"group": "harm.test", "scope": "Namespaced",
                     "names": {"plural": plural, "kind": plural[:-1].title()},
                     "versions": [{"name": each, "served": True, "storage": each == "v1",
                                   "schema": schema} for each in ("v1", "v2")],
                     "conversion": {"strategy": "Webhook", "webhook": {
                         "clientConfig": client, "conversionReviewVersions": ["v1"]}}}}


def convert_unless(is_bad):
    def answer(review):
        sound = allow(review)
        if any(map(is_bad, review["request"]["objects"])):
            sound["response"] = {"uid": review["request"]["uid"],
                                 "result": {"status": "Failure", "message": "unreadable size"}}
        return sound
    return answer


def odd_replicas(lab):
    odd = {"odd-ca": lambda host: lab.certificate([host], certificate(lab.folder)),
           "odd-dates": lambda host: lab.certificate([host], days=(-9, -1)),
           "odd-name": lambda host: lab.certificate(["other.svc"])}
    for name, make in odd.items():
        hook = lab.backend(name)
        hook.add_pod(cert=make(hook.host))
        hook.publish()
        yield hook.register()
    hook = lab.backend("odd-answer")
    hook.add_pod(answer=lambda review: (500, "boom"))
    hook.publish()
    yield hook.register()
    yield lab.webhook("even", replicas=2)
    yield lab.webhook("odd-earlier", replicas=2)
    lab.event("odd-earlier", 'failed calling webhook "odd-earlier.lab.test": Post "https://web.'
              'odd-earlier.svc:443/hook": x509: certificate signed by unknown authority')


def policies(lab):
    """The params of both policies went with the namespace, as its controller would remove them."""
    lab.site("staying", {"limited": "yes"})
    lab.site("leaving", {"limited": "yes"})
    lab.api.create(reference("v1", "ConfigMap", "limits", "staying"))
    lab.api.create(reference("v1", "ServiceAccount", "leftover", "leaving"))
    lab.api.delete(reference("v1", "Namespace", "leaving"))
    limited, creates = labelled(limited="yes"), [rule("", "v1", "podtemplates", ["CREATE"])]
    return [*faults.policy("own-params", ref={"name": "limits"}, selector=limited,
                           rules=[rule("", "v1", "serviceaccounts", ["DELETE"])]),
            *faults.policy("own-params-create", ref={"name": "limits"}, selector=limited,
                           rules=creates),
            *faults.policy("far-params", ref={"name": "limits", "namespace": "leaving"},
                           selector=named("staying"), rules=creates)]


@pytest.fixture(scope="module")
def scene(lab):
    picky = lab.backend("converter-a", answer=convert_unless(lambda obj: obj.get("size") == "?"))
    uneven = lab.backend("converter-b")
    uneven.add_pod(answer=convert_unless(lambda obj: True))
    uneven.publish()
    # The API server delays each write to a new CRD, so the other scenes are set up meanwhile.
    with (lab.crd(crd("cases", picky.client())), lab.crd(crd("crates", picky.client())),
          lab.crd(crd("bags", uneven.client())), in_force(lab, *policies(lab))):
        hooks = {hook.name: hook for make in (duplicates, single_replicas, shared_objects,
                                              odd_replicas) for hook in make(lab)}
        lab.webhook("refusing", replicas=2, annotations={
            "usher.internal/refused": "the binding all\nthis cluster takes no rule for all groups"})
        objects = [{**reference("harm.test/v1", kind, name, picky.name), "size": size}
                   for kind, sizes in {"Case": "1?3", "Crate": "123"}.items()
                   for name, size in zip(("first", "second", "third"), sizes)]
        for stored in objects:
            lab.api.create(stored)
        yield SimpleNamespace(hooks=hooks, seen=lab.doctor(),
                              dialled=lab.doctor("--dial", "--read-secrets"))


def commands(seen, name):
    return [command for finding in seen.findings(name) for command in finding["commands"]]


@pytest.mark.parametrize("stale, healthy", [("a-old", "b-new"), ("z-old", "m-new"),
                                            ("v-old", "v-new")])
def test_of_two_registrations_the_stale_one_is_blamed(scene, stale, healthy):
    assert scene.seen.findings(healthy) == []
    assert "ca-mismatch" in scene.seen.ids(stale)
    assert healthy in scene.seen.finding(stale, "not-idempotent")["summary"]
    (command,) = commands(scene.seen, stale)
    assert f"webhookconfiguration {stale} " in command and " delete " in command


def test_nothing_is_deleted_on_a_guess(scene):
    for name in ("namesake-old", "overlap-too"):
        assert scene.seen.finding(name, "not-idempotent")["commands"] == []
    assert scene.seen.findings("namesake-new") == scene.seen.findings("superset") == []
    assert "ca-mismatch" in scene.seen.ids("subset")
    assert "tells them apart" in json.dumps(scene.seen.finding("namesake-old", "ca-mismatch"))
    assert scene.dialled.finding("namesake-old", "not-idempotent")["commands"]
    assert commands(scene.seen, "still-running") == []


def test_a_budget_is_offered_only_where_it_is_the_first_and_can_be_met(scene):
    offered = {name for name in scene.hooks
               if "poddisruptionbudget" in "".join(commands(scene.seen, name))}
    assert offered == {"unbudgeted", "three-wanted"}
    assert "theirs already selects" in json.dumps(scene.seen.finding("budgeted", "single-replica"))
    assert commands(scene.seen, "all-budgeted") == commands(scene.seen, "bare-pod") == []


def test_pods_are_not_restarted_into_a_certificate_that_is_not_trusted(scene):
    finding = scene.dialled.finding("bad-renewal", "cert-expiring")
    assert finding["commands"] == [] and "Do not restart them yet" in finding["fix"]


def test_params_are_not_to_be_created_in_a_terminating_namespace(lab, scene):
    assert lab.api.dry_run(reference("v1", "ConfigMap", "limits", "leaving")).status == 403
    for name in ("own-params", "far-params"):
        finding = scene.seen.finding(name, "policy-params-missing")
        assert "Terminating" in json.dumps(finding) and "Create that" not in finding["fix"]
    assert scene.seen.findings("own-params-create") == []


def test_the_stored_object_that_cannot_be_converted_is_named(lab, scene):
    assert not lab.api.request("GET", "/apis/harm.test/v2/cases?limit=500").ok
    finding = scene.seen.finding("cases.harm.test", "bad-response")
    assert finding["summary"] == "it cannot convert converter-a/second to v2"
    assert "unreadable size" in finding["evidence"][0]
    assert scene.seen.findings("crates.harm.test") == []


@pytest.mark.parametrize("name, fault", [("odd-ca", "ca-mismatch"), ("odd-dates", "cert-expired"),
                                         ("odd-name", "cert-name-mismatch")])
def test_one_replicas_certificate_is_found_or_not_checked(scene, name, fault):
    assert scene.seen.ids(name) == [fault] or "--dial" in scene.seen.unchecked(name)[fault]
    assert scene.dialled.ids(name) == [fault]
    assert scene.seen.findings("even") == [] and fault in scene.seen.unchecked("even")
    assert fault not in scene.dialled.unchecked("even")


def test_one_replica_that_answers_wrongly_or_was_refused_lately(scene):
    assert scene.seen.ids("odd-answer") == scene.seen.ids("bags.harm.test") == ["bad-response"]
    assert scene.seen.ids("odd-earlier", "warning") == ["ca-mismatch"]
    assert scene.dialled.findings("odd-earlier") == []


def test_a_binding_that_usher_could_not_register(scene):
    finding = scene.seen.finding("refusing", "registration-refused")
    assert "the binding all" in finding["summary"] and "no rule for all" in finding["evidence"][0]


def test_a_script_of_all_the_commands_leaves_the_cluster_better_off(lab, scene):
    hooks, api = scene.hooks, lab.api
    checked = reference("v1", "ConfigMap", "new", "on-metrics")
    checked["metadata"]["labels"] = {"checked": "yes"}
    leftover = reference("v1", "ServiceAccount", "leftover", "leaving")

    def controllers():
        for name in ("unbudgeted", "budgeted"):
            hooks[name].add_pod(metadata=OWNED)
            hooks[name].publish()
        # Which replica these call is a matter of chance, and so is what doctor then finds.
        for name in ("odd-ca", "odd-dates", "odd-name"):
            api.delete(hooks[name].configuration)

    cure(lab, scene.seen, everything=True, then=controllers, scenes={
        ("a-old", "not-idempotent"): lambda: api.dry_run(pod_in("b-new")),
        ("z-old", "not-idempotent"): hooks["m-new"].write,
        ("v-old", "not-idempotent"): hooks["v-new"].write,
        ("namesake-old", "ca-mismatch"): hooks["namesake-old"].write,
        ("a-narrow", "not-idempotent"): None,
        ("neighbour-stale", "ca-mismatch"): lambda: api.dry_run(
            reference("v1", "ServiceAccount", "new", "neighbour")),
        ("unbudgeted", "single-replica"): None, ("budgeted", "single-replica"): None,
        ("half-gone", "service-missing"): hooks["half-gone"].write,
        ("all-gone", "service-missing"): hooks["all-gone"].write,
        ("on-metrics", "tls-handshake-failed"): lambda: api.dry_run(checked),
        ("own-params", "policy-params-missing"): lambda: api.try_delete(leftover)})

    for name in ("b-new", "m-new", "v-new", "wide", "overlap", "still-running"):
        assert api.get(hooks[name].configuration) == hooks[name].configuration
    assert [each["name"] for each in api.get(hooks["half-gone"].configuration)["webhooks"]] == [
        "kept.lab.test"]
    assert api.get(hooks["on-metrics"].service)["spec"] == hooks["on-metrics"].service["spec"]
    replicas = {name: api.get(hooks[name].workload)["spec"]["replicas"]
                for name in ("unbudgeted", "budgeted", "all-budgeted", "three-wanted")}
    assert replicas == {"unbudgeted": 2, "budgeted": 1, "all-budgeted": 1, "three-wanted": 3}
    for name in replicas:
        url = f"/apis/policy/v1/namespaces/{name}/poddisruptionbudgets"
        assert len(api.request("GET", url).json["items"]) == 1


# ---- Reviews ----

def test_a_review_is_marked_as_a_dry_run_wherever_a_real_one_is(lab, usher):
    rules = [rule("", "v1", "configmaps", ["*"]), rule("", "v1", "pods/*", ["*"]),
             rule("apps", "v1", "deployments/scale")]
    hook, api = lab.backend("budget-spender"), lab.api
    workload = api.create(faults.deployment("web", hook.name))
    stored = api.create(reference("v1", "ConfigMap", "stored", hook.name))
    hook.register(rules=rules, sideEffects="NoneOnDryRun")
    lab.settle()
    pod, dry = hook.pods[0], {"dryRun": "All"}
    eviction = {**reference("policy/v1", "Eviction", "web-0", hook.name),
                "deleteOptions": {"dryRun": ["All"]}}
    writes = [hook.write, lambda: api.try_update(stored, **dry),
              lambda: api.try_delete(stored, **dry),
              lambda: api.try_patch(pod, {}, subresource="status", **dry),
              lambda: api.try_patch(workload, {}, subresource="scale", **dry),
              lambda: api.request("POST", api.url(pod, subresource="eviction", **dry), eviction)]

    def explained(review):
        before = len(hook.reviews)
        lab.usher("explain", usher.write("review.json", review))
        # The CONNECT that carries a review to the pod is itself reviewed.
        return [each["request"] for each in hook.reviews[before:]
                if each["request"].get("subResource") != "proxy"]

    for write in writes:
        wait_until(lambda: write().ok, "a dry run")
        real = hook.reviews[-1]
        captured = json.loads(json.dumps(real))
        captured["request"]["dryRun"] = False
        del captured["request"]["options"]["dryRun"]
        (captured["request"]["object"] or {}).pop("deleteOptions", None)
        (sent,) = explained(captured)
        assert {**sent, "uid": ""} == {**real["request"], "uid": ""}

    before = len(hook.reviews)
    for operation in ("CREATE", "UPDATE", "DELETE"):
        lab.usher("explain", usher.write("stored.json", stored), "--operation", operation)
    lab.doctor(hook.name)
    requests = [each["request"] for each in hook.reviews[before:]]
    connects = [request for request in requests if request["operation"] == "CONNECT"]
    assert all(request["dryRun"] and request["options"]["dryRun"] == ["All"]
               for request in requests if request not in connects)
    assert explained({**real, "request": {**connects[0], "subResource": "exec"}}) == []
