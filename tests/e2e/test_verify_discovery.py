"""How `usher verify` finds signatures, where only a mock has the referrers API or misbehaves."""

import json
import re

import pytest

from support.certs import make_ca
from support.image_policies import UNPINNED, pod_with, signed_by
from support.images import INDEX, LAYOUTS, MANIFEST, descriptor_of, digest_of
from support.mock_registry import MockRegistry, endless, redirect, status

BUNDLE = "application/vnd.dev.sigstore.bundle.v0.3+json"
MIB = 1024 * 1024


@pytest.fixture
def mock(own_network, tmp_path):
    with MockRegistry(tmp_path) as made:
        yield made


@pytest.fixture
def verify(usher, images, mock):
    """Gives the report in JSON."""
    def run(image, *flags, status=0):
        return json.loads(usher.run(
            "verify", "--image", image, "--key", images.key, "--insecure-ignore-tlog", *mock.flags,
            "-o", "json", *flags, status=status).stdout)
    return run


def add_referrer(image, artifact_type, layer):
    return {**image.registry.put_manifest(image.path, {
        "mediaType": MANIFEST, "artifactType": artifact_type, "subject": image.descriptor,
        "layers": [layer]}), "artifactType": artifact_type}


def add_junk(image, content, artifact_type=BUNDLE):
    return add_referrer(image, artifact_type,
                        image.registry.put_blob(image.path, content, artifact_type))


def edit_list(image, layout, change):
    """Changes the layers at the legacy tag, or the entries of the fallback index."""
    tag, field = ((image.signature_tag(".sig"), "layers") if layout == "legacy"
                  else (image.signature_tag(), "manifests"))
    manifest = json.loads(image.registry.get_manifest(image.path, tag))
    image.registry.put_manifest(image.path, {**manifest, field: change(manifest[field])}, tag)


@pytest.mark.parametrize("layout, referrers, count", [
    ("legacy", False, 5), ("legacy", True, 4), ("bundle", False, 6), ("bundle", True, 5)])
def test_nothing_is_asked_for_twice(verify, images, mock, layout, referrers, count):
    mock.referrers = referrers
    verify(mock.copy(images.signed(layout)))
    assert len(mock.paths()) == len(set(mock.paths())) == count


def test_both_layouts_are_asked_for_side_by_side(verify, images, mock):
    held = mock.hold(r"/referrers/")
    mock.on("/blobs/", lambda request: (held.release(), mock.serve(request)))
    verify(mock.copy(images.signed("legacy")))


def test_pages_are_followed_and_other_artifacts_left_alone(verify, images, mock):
    mock.referrers, mock.page_size = True, 2
    image = mock.copy(images.signed("bundle"))
    others = [add_junk(image, b"%d" % number, "application/spdx+json") for number in range(3)]
    add_junk(image, b"{}")
    assert [found["verified"] for found in verify(image)["signatures"]] == [True, False]
    assert len(mock.paths("/referrers/")) == 3
    assert not any(mock.paths(other["digest"]) for other in others)


@pytest.mark.parametrize("answer", [
    status(400), status(405), status(406), status(501),
    status(200, {"Content-Type": "text/html"}, "<html>")])
def test_the_tag_stands_in_for_a_missing_api(verify, images, mock, answer):
    mock.on("/referrers/", answer)
    assert "unfetched" not in verify(mock.copy(images.signed("bundle")))
    verify(mock.push(), status=1)


@pytest.mark.parametrize("layout, content_type", [("legacy", None),
                                                  ("bundle", "binary/octet-stream")])
def test_a_file_server_is_registry_enough(verify, images, mock, layout, content_type):
    """It speaks HTTP/1.0, ends each body by closing, and knows no header of the protocol."""
    def serve(request):
        path, folder, name = re.fullmatch(r"/v2/(.+)/(\w+)/(.+)", request.path).groups()
        content = (mock.get_blob if folder == "blobs" else mock.get_manifest)(path, name)
        status_line = "200 OK" if content and folder != "referrers" else "404 Not Found"
        header = f"Content-Type: {content_type}\r\n" if content_type else ""
        request.wfile.write(f"HTTP/1.0 {status_line}\r\n{header}\r\n".encode() + (content or b""))
        request.close_connection = True
    signed, unsigned = mock.copy(images.signed(layout)), mock.push()
    mock.on("HEAD", status(501))
    mock.on("GET", serve)
    assert "unfetched" not in verify(signed)
    verify(unsigned.pinned, status=1)


def test_the_types_in_the_fallback_index_are_not_relied_on(verify, images, mock):
    image = mock.copy(images.signed("bundle"))
    edit_list(image, "bundle", lambda entries: [{**entries[0], "artifactType": "text/plain"}])
    verify(image)


@pytest.mark.parametrize("failing, found", [
    ("/referrers/", "legacy"), ("/referrers/", "bundle"), (r"sha256-\w+$", "legacy"),
    (r"\.sig$", "bundle")])
@pytest.mark.parametrize("answer", [status(500), status(403), endless(),
                                    redirect("http://127.0.0.1:1")])
def test_a_failure_is_not_taken_for_unsigned(verify, images, mock, failing, found, answer):
    mock.on(failing, answer)
    assert mock.host in verify(mock.push(), status=2)["reason"]
    assert mock.host in verify(mock.copy(images.signed(found)))["unfetched"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_bad_entries_do_not_hide_a_good_signature(verify, images, mock, layout):
    image = mock.copy(images.signed(layout))

    def bad(good):
        unparsable = mock.put_manifest(image.path, b"[")
        return [None, {**good, "digest": "sha256:../x"}, {**good, "size": good["size"] + 1},
                {**good, "size": 1}, {**good, "size": 2 ** 62}, {**good, "digest": digest_of(b"")},
                {**good, "digest": unparsable["digest"], "size": 1}]
    edit_list(image, layout, lambda entries: [*bad(*entries), *entries, *bad(*entries)])
    assert verify(image)["unfetched"]
    edit_list(image, layout, lambda entries: entries[:7])
    verify(image, status=2)


def test_a_deleted_referrer_is_no_signature(verify, images, mock):
    image = mock.copy(images.signed("bundle"))
    edit_list(image, "bundle", lambda entries: [{**entries[0], "digest": digest_of(b"")}])
    assert verify(image, status=1)["reason"] == "no signatures found"


def test_the_limit_on_legacy_signatures_keeps_the_newest(verify, images, mock):
    image = mock.copy(images.signed("legacy"))
    edit_list(image, "legacy", lambda layers: layers + [{**layers[0], "annotations": {}}] * 199)
    assert "unfetched" not in verify(image)
    assert len(mock.paths("/blobs/")) == 1
    edit_list(image, "legacy", lambda layers: layers + layers[-1:])
    assert "the limit of 200 signatures" in verify(image, status=2)["reason"]


def test_the_limit_on_referrers_keeps_the_likeliest(verify, images, mock):
    image = mock.copy(images.signed("bundle"))

    def missing(numbers, artifact_type):
        return [{**descriptor_of(b"%d" % number, MANIFEST), "artifactType": artifact_type}
                for number in numbers]
    edit_list(image, "bundle", lambda entries: entries + missing(range(99), "text/plain"))
    assert "unfetched" not in verify(image)
    edit_list(image, "bundle", lambda entries: entries + missing([99], "text/plain"))
    assert "lists 101 referrers, and the limit is 100" in verify(image)["unfetched"]
    edit_list(image, "bundle", lambda entries: entries + missing(range(100, 200), BUNDLE))
    verify(image, status=2)


def test_endless_pages(verify, mock):
    mock.on("/referrers/", lambda request: request.reply(
        200, {"mediaType": INDEX, "manifests": []},
        {"Content-Type": INDEX, "Link": f'<{request.path}>; rel="next"'}))
    assert "the limit of 20 pages" in verify(mock.push(), status=2)["reason"]
    assert len(mock.paths("/referrers/")) == 20


def test_large_blobs_cannot_use_up_the_bytes_of_a_signature(verify, images, mock):
    image = mock.copy(images.signed("bundle"))
    sizes = [16 * MIB + 1, 16 * MIB, 16 * MIB - 1]
    layers = [{"mediaType": BUNDLE, "digest": digest_of(b"%d" % size), "size": size}
              for size in sizes]
    large = [add_referrer(image, BUNDLE, layer) for layer in layers]
    edit_list(image, "bundle", lambda entries: entries + large)
    assert "the limit of 32 MiB" in verify(image)["unfetched"]
    assert [bool(mock.paths(layer["digest"])) for layer in layers] == [False, False, True]


def test_replies_that_are_too_long_count_towards_the_limit_on_bytes(usher, mock, tmp_path):
    mock.referrers, image = True, mock.push()
    for number in range(40):
        add_junk(image, b"%d" % number, "application/spdx+json")
    mock.on(f"/referrers/(?!{image.digest})", endless())
    usher.run("verify", "--image", image, "--notation-ca", make_ca(tmp_path).cert, "--type",
              "application/spdx+json", *mock.flags, status=2)
    # Eight use up the limit, and seven more may be in flight by then.
    assert 8 <= len(mock.paths(f"/referrers/(?!{image.digest})")) <= 15


@pytest.mark.parametrize("head", ["lies", 403, 501])
def test_a_policy_does_not_depend_on_the_reply_to_a_head(usher, images, mock, head):
    signed = mock.copy(images.signed("legacy"))
    unsigned = mock.push(signed.path, "v2")
    lie = {"Content-Type": MANIFEST, "Docker-Content-Digest": signed.digest}
    mock.on("HEAD", status(200, lie) if head == "lies" else status(head))
    policy = usher.write("p.yaml", signed_by(images.key, validationConfigurations=UNPINNED))
    results = usher.check("--online", *mock.flags, "-p", policy,
                          usher.write("pods.yaml", pod_with(signed), pod_with(unsigned)))
    assert [each["allowed"] for each in results] == [True, False]


def test_the_digest_is_that_of_the_bytes(verify, images, mock):
    signed = mock.copy(images.signed("legacy"))
    unsigned = mock.push(signed.path)
    body = mock.get_manifest(unsigned.path, unsigned.tag)
    mock.on("/manifests/v1", status(
        200, {"Content-Type": MANIFEST, "Docker-Content-Digest": signed.digest}, body))
    assert verify(unsigned, status=1)["digest"] == unsigned.digest


def test_a_prefix_of_legacy_tags(verify, images, mock):
    signed = mock.copy(images.signed("legacy"))
    tag = signed.signature_tag(".sig")
    mock.put_manifest(signed.path, mock.get_manifest(signed.path, tag), f"own-{tag}")
    verify(signed, "--attachment-tag-prefix", "own-")
    verify(signed, "--attachment-tag-prefix", "other-", status=1)
