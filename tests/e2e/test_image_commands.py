"""The commands and the controller that ask registries for their policies."""

import json
import threading
import time

import pytest

from support.admission import kyverno_policy, validating_policy
from support.api import reference
from support.controller import Controller, ControllerAccount
from support.controller import rule as grant
from support.engines import serving
from support.image_policies import PODS, UNPINNED, linux_only, pod_review, pod_with, signed_by
from support.mock_registry import PASS, status
from support.reports import (AUDIT_PODS, WGPOLICY, WRITE_REPORTS, findings, report_crds,
                             report_metric, report_reference)
from support.system import Process, wait_until
from support.usher import find_usher, usher_environment


def in_background(usher, *args):
    return Process([find_usher(), *args], usher.folder / "output", usher_environment())


# ---- With no cluster ----

def test_check_asks_only_when_online_and_a_context_comes_first(usher, mirror):
    linux, windows = mirror.push(), mirror.push(config={"os": "windows"})
    flags = ["-p", usher.write("p.yaml", linux_only()), *mirror.flags]
    assert "--online" in usher.run("check", *flags, "-", stdin=pod_with(linux), status=1).stdout
    context = usher.write("context.yaml", {
        "apiVersion": "cli.kyverno.io/v1alpha1", "kind": "Context",
        "spec": {"images": [{"image": str(windows), "config": {"os": "linux"}}]}})
    usher.run("check", "--online", *flags, "--with", context, "-", stdin=pod_with(windows))
    assert not mirror.asked
    pods = usher.write("pods.yaml", pod_with(linux), pod_with(windows), pod_with(linux, windows))
    results = usher.check("--online", *flags, pods)
    assert [each["allowed"] for each in results] == [True, False, False]
    assert len(mirror.paths()) == len(set(mirror.paths()))


@pytest.mark.parametrize("failure_policy, exit_status", [("Fail", 1), ("Ignore", 0)])
def test_check_says_when_a_registry_could_not_tell(usher, mirror, failure_policy, exit_status):
    mirror.on("", status(500))
    asks = [{"expression": "usher.imageDigest(object.spec.containers[0].image) != ''"}]
    policy = validating_policy("digest", PODS, validations=asks, failurePolicy=failure_policy)
    assert "answered 500" in usher.run(
        "check", "--online", *mirror.flags, "-p", usher.write("p.yaml", *policy), "-",
        stdin=pod_with(mirror.push()), status=exit_status).stdout


def test_check_fetches_the_images_of_an_object_side_by_side(usher, mirror, images):
    signed = [mirror.copy(images.signed("legacy")) for _ in range(3)]
    tags, signatures = mirror.hold("HEAD .*/v1$"), mirror.hold(r"\.sig$")
    check = in_background(usher, "check", "--online", *mirror.flags, "-o", "json", "-p",
                          usher.write("p.yaml", signed_by(images.key)),
                          usher.write("pod.yaml", pod_with(*signed)))
    for held in tags, signatures:
        held.wait_for(3)
        held.release()
    assert check.popen.wait() == 0, check.log
    assert all(image.pinned in check.log for image in signed), check.log


def test_eval_test_and_explain_go_online_too(usher, mirror):
    image, windows = mirror.push_index(), mirror.push(config={"os": "windows"})
    online = ["--online", *mirror.flags]
    found = json.loads(usher.run("eval", "--dialect", "kyverno", *online,
                                 f"image.GetMetadata('{image}')").stdout)
    assert len(found.pop("imageIndex")["manifests"]) == 2 and found.pop("manifest")["layers"]
    assert found.pop("config")["architecture"] == "amd64"
    assert found == {"image": str(image), "resolvedImage": image.pinned, "registry": mirror.host,
                     "repository": image.path, "identifier": "v1", "tag": "v1",
                     "digest": image.digest}

    policy = usher.write("tests/policy.yaml", linux_only())
    usher.write("tests/test.yaml", {
        "apiVersion": "usher.internal/v1", "kind": "PolicyTest",
        "tests": [{"name": "linux", "object": pod_with(image), "expect": {"allowed": True}}]})
    assert "--online" in usher.run("test", "tests", status=1).stdout
    usher.run("test", "tests", *online)
    assert "not for Linux" in usher.run("explain", "--with", policy, *online, "-",
                                        stdin=pod_with(windows), status=1).stdout


def test_one_review_gets_one_digest_for_a_tag_that_moves(usher, mirror):
    image, moved = mirror.push(), threading.Event()

    def move(_request):
        mirror.push(image.path)
        moved.set()
        return PASS

    mirror.on("/blobs/", move, times=1)
    # A namespaced policy does not get these credentials, so it shares nothing with the other.
    config = usher.write("config.json", {"auths": {mirror.host: {"auth": "dTpw"}}})
    same = [{"expression": f"image.GetMetadata('{image}').digest == '{image.digest}'"}]
    later = [{"name": "after", "expression": f"image.GetMetadata('{mirror.push()}').tag != ''"}]
    slow = mirror.hold(f"HEAD /v2/(?!{image.path})")
    policies = usher.write(
        "p.yaml", kyverno_policy("Validating", "a", PODS, validations=same),
        kyverno_policy("Validating", "b", PODS, "default", matchConditions=later, validations=same))
    check = in_background(usher, "check", "--online", *mirror.flags, "--registry-config", config,
                          "-p", policies, usher.write("pod.yaml", pod_with(image)))
    wait_until(moved.is_set, "the tag to be moved")
    slow.release()
    assert check.popen.wait() == 0, check.log
    assert len(mirror.paths(f"/manifests/{image.digest}")) == 2


def test_a_broken_docker_config_stops_only_what_asks_a_registry(serve, usher, mirror):
    broken = {"DOCKER_CONFIG": usher.write("docker/config.json", "{").parent}
    policy = usher.write("p.yaml", linux_only())
    server = serve("-p", policy, *mirror.flags, env=broken)
    response = server.review("/validate", pod_review(mirror.push()))
    assert "config.json" in response["status"]["message"]


# ---- Stored objects ----

def test_audit_asks_ahead_and_takes_no_error_for_unsigned(usher, mirror, images, cluster, space):
    signed = mirror.copy(images.signed("legacy"))
    unsigned, unknown = [mirror.push() for _ in range(4)], mirror.copy(signed)
    for number, image in enumerate([signed, *unsigned, unknown]):
        cluster.api.create(pod_with(image, name=f"pod-{number}", namespace=space))
    mirror.on(rf"{unknown.path}/.*\.sig$", status(500))
    held = mirror.hold(f"HEAD /v2/(?!{signed.path})")
    policy = signed_by(images.key, validationConfigurations=UNPINNED, failurePolicy="Ignore",
                       autogen={"podControllers": {"controllers": []}})
    audit = in_background(usher, "audit", "--kubeconfig", cluster.kubeconfig, "-n", space,
                          *mirror.flags, "-p", usher.write("p.yaml", policy))
    held.wait_for(5)
    held.release()
    assert audit.popen.wait() == 2, audit.log
    assert audit.log.count("not signed") == 4 and "answered 500" in audit.log, audit.log


def test_reports_wait_for_no_registry_and_try_again(usher, mirror, images, cluster, space):
    signed, unknown = (mirror.copy(images.signed("legacy")) for _ in range(2))
    unsigned = mirror.copy(signed, signatures=False)
    for name, image in {"signed": signed, "unsigned": unsigned, "unknown": unknown}.items():
        cluster.api.create(pod_with(image, name=name, namespace=space))
    other = cluster.namespace({"like": space})
    cluster.api.create(pod_with(mirror.push("prompt"), name="prompt", namespace=other))
    cluster.api.patch(reference("v1", "Namespace", space),
                      {"metadata": {"labels": {"like": space}}})
    held = mirror.hold("HEAD /v2/(?!prompt)")
    mirror.on(rf"{unknown.path}/.*\.sig$", status(500))
    policy = signed_by(images.key, validationConfigurations=UNPINNED,
                       autogen={"podControllers": {"controllers": []}})
    rules = [*WRITE_REPORTS, *AUDIT_PODS, grant("", "namespaces", "get list watch")]

    def wait_for(*wanted, namespace=space):
        def has_them():
            reply = cluster.api.try_get(report_reference(account, namespace))
            return reply.ok and findings(reply.json) == sorted(wanted)
        controller.wait_until(has_them, f"the results {wanted}")

    with serving(cluster, *report_crds(WGPOLICY)), ControllerAccount(cluster, rules) as account, \
        Controller(usher.folder, "--reports", *account.flags, *mirror.flags, "-p",
                   usher.write("p.yaml", policy), "--namespace-selector",
                   f"like={space}") as controller:
        held.wait_for(3)
        wait_for("fail signed Pod/prompt", namespace=other)
        assert report_metric(controller, "report_pending_objects") == 3
        held.release()
        wait_for("error signed Pod/unknown", "fail signed Pod/unsigned")
        mirror.clear_rules()
        mirror.copy_signatures(signed, unsigned.path)
        time.sleep(1.1)  # "no signatures" is cached for 1 s, and the pod is scanned only once more
        cluster.api.patch(pod_with(name="unsigned", namespace=space),
                          {"metadata": {"labels": {"scan": "again"}}})
        wait_for()
        held = mirror.hold()
        cluster.api.create(pod_with(mirror.push(), name="last", namespace=space))
        held.wait_for(1)
