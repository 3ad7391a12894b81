"""The packs verify-images and pin-digests, with a real API server, registry and cosign."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from support.api import succeeded
from support.image_policies import pod_review, pod_with, verifying
from support.images import LAYOUTS, PREDICATE_TYPE
from support.mock_registry import MockRegistry
from support.replicas import LABEL, Site
from support.system import unique_name, wait_until
from support.usher import Usher


def pod(image, namespace="default", **spec):
    made = pod_with(image, name=unique_name("pod"), namespace=namespace)
    made["spec"].update(spec)
    return made


def image_of(stored):
    return stored["spec"]["containers"][0]["image"]


@pytest.fixture(scope="module")
def guarded(cluster, images, tmp_path_factory):
    """A namespace in which verify-images is in force, as `usher install` would put it."""
    folder = tmp_path_factory.mktemp("packs")
    with Site(cluster, folder) as site:
        printed = Usher(folder).run("install", "--print", "--name", site.name, "-n", site.namespace,
                                    *verifying(images)).stdout
        (pack,) = (obj for obj in yaml.safe_load_all(printed)
                   if LABEL in obj["metadata"].get("labels", {}))
        cluster.api.create(pack)
        site.start(*images.registry.flags)
        yield site.workplace()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_signed_image_is_pinned_and_any_other_is_refused(cluster, guarded, images, layout):
    signed = images.signed(layout)
    assert image_of(cluster.api.create(pod(signed, guarded))) == signed.pinned
    for image, reason in ((images.unsigned(), "no signature"),
                          (images.signed_by_another(layout), "expected the key")):
        for refused in (pod(image, guarded), pod(image.by_digest, guarded), pod(
                signed, guarded, initContainers=[{"name": "init", "image": str(image)}])):
            reply = cluster.api.try_create(refused)
            assert reply.status == 403 and f"{image.digest} is not verified" in reply.message
            assert reason in reply.message


def test_an_ephemeral_container_is_pinned_or_refused(cluster, guarded, images):
    signed = images.signed("bundle")
    url = cluster.api.url(stored := cluster.api.create(pod(signed, guarded)),
                          subresource="ephemeralcontainers")

    def debug(image):
        stored["spec"]["ephemeralContainers"] = [{"name": "debug", "image": str(image)}]
        return cluster.api.request("PUT", url, stored)

    assert "is not verified" in debug(images.unsigned()).message
    assert succeeded(debug(signed))["spec"]["ephemeralContainers"][0]["image"] == signed.pinned


def test_a_moved_tag_is_refused_and_does_not_touch_a_running_pod(cluster, guarded, images):
    first = images.registry.copy(images.signed("legacy"))
    manifest = pod(first, guarded)
    cluster.api.apply(manifest)
    moved = images.registry.copy(images.unsigned(), first.path)

    def is_refused():
        reply = cluster.api.try_create(pod(first, guarded), dryRun="All")
        assert not reply.ok or image_of(reply.json) == first.pinned
        return not reply.ok and f"{moved.pinned} is not verified" in reply.message

    wait_until(is_refused, "the refusal of the moved tag")
    manifest["metadata"]["labels"] = {"applied": "again"}
    assert image_of(cluster.api.apply(manifest)) == first.pinned


def test_a_signed_tag_that_was_not_pinned_is_refused(serve, images):
    server = serve(*verifying(images), *images.registry.flags)
    response = server.client.request("POST", "/validate",
                                     pod_review(images.signed("bundle"))).json["response"]
    assert not response["allowed"] and "has no digest" in response["status"]["message"]


def test_an_audit_lists_only_the_pods_that_could_not_be_replaced(cluster, space, usher, images):
    _, unsigned = (cluster.api.create(pod(image, space))["metadata"]["name"]
                   for image in (images.signed("bundle"), images.unsigned()))
    found = usher.run("audit", "--kubeconfig", cluster.kubeconfig, "-n", space, *verifying(images),
                      *images.registry.flags, status=1).stdout
    assert unsigned in found and "2 objects: 1 denied" in found


def test_an_index_is_pinned_and_a_missing_image_is_refused(usher, registry):
    index = registry.push_index()
    flags = ("--pack", "pin-digests", "--online", *registry.flags, "-")
    (result,) = usher.check(*flags, stdin=pod(index))
    assert image_of(result["object"]) == index.pinned
    missing = usher.run("check", *flags, stdin=json.dumps(pod(f"{index.repository}:v2")), status=1)
    assert "cannot find the digest" in missing.stdout


def test_the_images_of_a_pod_are_fetched_side_by_side(serve, images, tmp_path):
    with MockRegistry(tmp_path) as mock, ThreadPoolExecutor() as pool:
        server = serve(*verifying(images, mock), *mock.flags)
        signed = [mock.copy(images.signed("legacy")) for _ in range(3)]
        for route, request, references in (("/mutate", "HEAD .*/v1$", signed), (
                "/validate", r"\.sig$", [image.pinned for image in signed])):
            held = mock.hold(request)
            reply = pool.submit(server.client.request, "POST", f"{route}?timeout=90s",
                                pod_review(*references))
            held.wait_for(3)
            held.release()
            assert reply.result().json["response"]["allowed"]


@pytest.mark.parametrize("options, is_verified", [
    ({"annotations": {"team": "a"}}, True), ({"annotations": {"team": "b"}}, False),
    ({"type": PREDICATE_TYPE}, True), ({"type": "spdx"}, False)])
def test_a_policy_can_ask_for_more_than_a_signature(usher, images, options, is_verified):
    image = images.attested("bundle")
    options = {"key": images.key.read_text(), "ignoreTlog": True, "allowTag": True, **options}
    literal = ", ".join(f"'{name}': dyn({json.dumps(value)})" for name, value in options.items())
    result = json.loads(usher.run("eval", "--online", *images.registry.flags,
                                  f"usher.verifyImage('{image}', {{{literal}}})").stdout)
    assert (result["verified"], result["digest"]) == (is_verified, image.digest)
    assert bool(result["message"]) != is_verified


@pytest.mark.parametrize("options, message", [
    ("{'kye': 'x'}", "there is no option 'kye'"),
    ("{'key': ''}", "give exactly one signer"),
    ("{'key': 'x', 'issuer': 'y'}", "give exactly one signer"),
    ("{'ignoreTlog': 'false'}", "'ignoreTlog' must be a bool"),
    ("{'annotations': {'a': 1}}", "'annotations' must be a map of strings"),
])
def test_an_option_that_would_be_ignored_is_an_error(usher, options, message):
    result = usher.run("eval", f"usher.verifyImage('app:1', {options})", status=None)
    assert result.returncode != 0 and message in result.stderr


@pytest.mark.parametrize("settings, message", [
    ([], "give exactly one signer"),
    (["key=cosign.pub"], 'write "$(cat FILE)"'),
    (["key=-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----"], "the key is damaged"),
    (["identity=a@example.com"], "issuer"),
    (["identityRegexp=(", "issuer=https://example.com"], "("),
    (["identity=a", "issuer=b", "images=[]"], "images must be a pattern, or a list"),
    (["identity=a", "issuer=b", "except=a/[b"], "the glob is malformed"),
    (["identity=a", "issuer=b", "images=a/*,b/*"], "matches no image"),
])
def test_settings_that_would_refuse_or_admit_every_pod_do_not_load(usher, settings, message):
    flags = [f"--set=verify-images.{setting}" for setting in ("images=a/*", *settings)]
    assert message in usher.run("install", "--print", "--pack", "verify-images", *flags,
                                status=2).stderr
