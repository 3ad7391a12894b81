"""`usher verify`, on what the real cosign signs: bundles, and images in the real registry."""

import base64
import json
import shutil
import tarfile
from dataclasses import replace

import pytest

from support.certs import der_base64, make_ca, make_code_signer, openssl
from support.images import ANNOTATIONS, LAYOUTS, PASSWORD, PREDICATE, PREDICATE_TYPE, digest_of
from support.mock_registry import MockRegistry
from support.notation import Notary, add_referrer
from support.system import ROOT

SAMPLES = ROOT.parent / "shared" / "cases" / "images" / "samples.tar.gz"
BUNDLE = "application/vnd.dev.sigstore.bundle.v0.3+json"
NO_LOG = "--insecure-ignore-tlog"
IDENTITY = ["--certificate-identity", "a@example.com", "--certificate-oidc-issuer", "https://i"]

each_layout = pytest.mark.parametrize("layout", LAYOUTS)


@pytest.fixture
def verify(usher, images):
    def run(image, *flags, name=None, **options):
        return usher.run("verify", "--image", name or image, "--key", images.key, NO_LOG,
                         *image.registry.flags, *flags, **options)
    return run


@pytest.fixture(scope="module")
def signed_file(cosign):
    """The paths of a file of several blocks, and of its bundle."""
    artifact, bundle = cosign.folder / "artifact", cosign.folder / "artifact.sigstore.json"
    artifact.write_text("signed\n" * 30000)
    cosign.run("sign-blob", *cosign.signing_flags(), "--bundle", bundle, artifact)
    return artifact, bundle


def write_bundle(usher, material, signature):
    return usher.write("bundle.json", {
        "mediaType": BUNDLE,
        "verificationMaterial": material,
        "messageSignature": {"signature": base64.b64encode(signature).decode()}})


def test_a_bundle_verifies_a_file_a_pipe_and_a_digest(usher, cosign, signed_file):
    artifact, bundle = signed_file
    flags = ["verify", "--bundle", bundle, "--key", cosign.public_key(), NO_LOG]
    assert usher.run(*flags, artifact).stdout.startswith(f"Verified: {artifact}\n")
    usher.run(*flags, "-", stdin=artifact.read_text())
    usher.run(*flags, digest_of(artifact.read_bytes()))
    for other in (usher.write("other", "signed\n"), usher.write("empty", ""), digest_of(b"")):
        assert usher.run(*flags, other, status=1).stdout.startswith("Not verified: ")
    assert "neither a file nor sha256:" in usher.run(*flags, "sha256:12", status=2).stderr
    assert "failed the log step" in usher.run(*flags[:-1], artifact, status=1).stdout
    assert "is not an attestation" in usher.run(*flags, artifact, "--type", "spdx", status=1).stdout


def test_a_key_that_signs_another_hash_gets_the_bytes(usher):
    artifact = usher.write("artifact", "signed\n" * 30000)
    key, public = usher.folder / "key", usher.folder / "key.pub"
    openssl("genpkey", "-algorithm", "EC", "-pkeyopt", "ec_paramgen_curve:P-384", "-out", key)
    openssl("pkey", "-in", key, "-pubout", "-out", public)
    bundle = write_bundle(usher, {"publicKey": {"hint": "a"}},
                          openssl("dgst", "-sha384", "-sign", key, artifact))
    flags = ["verify", "--bundle", bundle, "--key", public, NO_LOG]
    usher.run(*flags, artifact)
    usher.run(*flags, "-", stdin=artifact.read_text())
    usher.run(*flags, "-", stdin="other", status=1)


@pytest.mark.parametrize("flag", ["--bundle", "--key", "--trusted-root"])
def test_a_malformed_file_is_1_and_an_unreadable_one_is_2(usher, cosign, signed_file, flag):
    artifact, bundle = signed_file
    for path, status, result in ((usher.write("bad", "{"), 1, "not-verified"),
                                 (usher.write("empty", ""), 1, "not-verified"),
                                 ("missing", 2, "unknown")):
        files = {"--bundle": bundle, "--key": cosign.public_key(), flag: path}
        run = usher.run("verify", *(f"{name}={value}" for name, value in files.items()), NO_LOG,
                        artifact, "-o", "json", status=status)
        assert json.loads(run.stdout)["result"] == result


@pytest.mark.parametrize("flags, message", [
    ("--key k", "no flag says what to verify"),
    ("--image a", "no flag says who must have signed"),
    ("--bundle b --key k", "--bundle needs the ARTIFACT"),
    ("--bundle b --image a --key k x", "--image does not go with --bundle"),
    ("--bundle - --key k -", "only one file can be standard input"),
    ("--image a --key k --type=", "--type is empty"),
    ("--image a --key k --certificate-identity i", "--certificate-identity does not go with --key"),
    ("--image a --certificate-identity i", "also needs --certificate-oidc-issuer"),
    ("--image a --certificate-identity-regexp ( --certificate-oidc-issuer i",
     "--certificate-identity-regexp: "),
    (f"--image a {' '.join(IDENTITY)} --certificate-extension repo=a", "no extension 'repo'"),
    ("--image a --notation-ca k --insecure-ignore-tlog", "does not go with --notation-ca"),
    ("--image a --notation-ca k --attachment-tag-prefix p", "does not go with --notation-ca"),
    ("--image a --key awskms:///alias/a", "cosign public-key"),
    ("--image a --key k8s://team/key", "cosign public-key"),
    ("--image a --key k -a team", "must be like KEY=VALUE"),
    ("--image a --key k -a a=1 -a a=2", "gives 'a' two values"),
    ("--image r.test/App --key k", "is not an image reference"),
    ("--image r.test/a --key k --signature-repository r.test/b:v1", "with no tag"),
    ("--image r.test/a --key k --plain-http http://r.test", "with no scheme or path"),
    ("--image r.test/a --key k --registry-ca k", "k holds no PEM certificate"),
    ("--image r.test/a --key k --registry-config k", "k: it is not valid JSON"),
])
def test_bad_flags(usher, cosign, flags, message):
    shutil.copy(cosign.public_key(), usher.folder / "k")
    assert message in usher.run("verify", *flags.split(), status=2).stderr


@each_layout
def test_a_signed_image_is_verified_and_named_by_its_digest(verify, images, layout):
    image = images.signed(layout)
    for name in (str(image), image.by_digest, f"{image.repository}:other@{image.digest}"):
        assert verify(image, name=name).stdout.startswith(f"Verified: {image.by_digest}\n")
    report = json.loads(verify(image, "-o", "json", "-a", "team=a").stdout)
    assert (report["result"], report["digest"]) == ("verified", image.digest)
    assert [found["annotations"] for found in report["signatures"]] == [ANNOTATIONS]
    assert 'team="a", expected "b"' in verify(image, "-a", "team=b", status=1).stdout


@each_layout
def test_another_signer_is_refused_with_the_step(usher, verify, images, registry, layout):
    theirs = images.signed_by_another(layout)
    assert "failed the signature step" in verify(theirs, status=1).stdout
    usher.run("verify", "--image", theirs, *registry.flags, *IDENTITY, status=1)


def test_an_unsigned_image_is_1_and_a_missing_one_is_2(verify, images):
    image = images.unsigned()
    assert "no signatures found" in verify(image, status=1).stdout
    assert "no signatures found" in verify(image, name=image.by_digest, status=1).stdout
    for name in (f"{image.repository}:missing", f"{image.repository}@{digest_of(b'')}"):
        assert "answered 404" in verify(image, name=name, status=2).stderr


@each_layout
def test_signatures_stay_with_the_digest(verify, images, registry, layout):
    signed = registry.copy(images.signed(layout))
    moved = registry.copy(images.unsigned(), signed.path, signed.tag)
    verify(moved, status=1)
    verify(signed, name=signed.by_digest)
    suffix = ".sig" if layout == "legacy" else ""
    registry.put_manifest(signed.path,
                          registry.get_manifest(signed.path, signed.signature_tag(suffix)),
                          moved.signature_tag(suffix))
    assert "failed the subject step" in verify(moved, status=1).stdout


@each_layout
def test_attestations(verify, images, layout):
    image = images.attested(layout)
    statement = json.loads(verify(image, "--type", PREDICATE_TYPE, "-o", "payload").stdout)
    assert statement["predicate"] == PREDICATE
    refused = verify(image, "--type", "spdx", "-o", "payload", status=1)
    assert not refused.stdout and "https://spdx.dev/Document" in refused.stderr
    verify(images.signed(layout), "--type", PREDICATE_TYPE, status=1)


def test_a_legacy_signature_does_not_make_an_image_of_its_payload(usher, verify, images, registry):
    image = registry.copy(images.signed("legacy"))
    layer, = json.loads(registry.get_manifest(image.path, image.signature_tag(".sig")))["layers"]
    signature = base64.b64decode(layer["annotations"]["dev.cosignproject.cosign/signature"])
    bundle = usher.folder / write_bundle(usher, {"publicKey": {}}, signature)
    payload = replace(image, descriptor={**image.descriptor, "digest": layer["digest"]})
    add_referrer(payload, BUNDLE, bundle.read_bytes(), BUNDLE)
    assert "it signs a file" in verify(payload, name=payload.by_digest, status=1).stdout


def test_a_stranger_s_bundle_does_not_hide_a_legacy_signature(verify, images, registry, cosign):
    image = cosign.sign(registry.copy(images.signed("legacy")), "bundle", key="theirs")
    report = json.loads(verify(image, "-o", "json").stdout)
    assert [(found["format"], found["verified"]) for found in report["signatures"]] == [
        ("legacy signature", True), ("bundle", False)]


def test_an_index_is_verified_and_not_its_children(verify, registry, cosign):
    index = cosign.sign(registry.push_index(), "bundle")
    assert index.digest in verify(index).stdout
    verify(index, name=f"{index.repository}:amd64", status=1)


@each_layout
def test_signatures_in_another_repository(verify, images, registry, private_registry, layout):
    image = registry.copy(images.signed(layout), signatures=False)
    private_registry.copy_signatures(images.signed(layout), "signatures")
    elsewhere = f"{private_registry.host}/signatures"
    verify(image, status=1)
    verify(image, "--signature-repository", elsewhere, *private_registry.flags)
    verify(image, *private_registry.flags, env={"COSIGN_REPOSITORY": elsewhere})


def test_a_certificate_of_one_s_own(usher):
    artifact, ca = usher.write("artifact", "signed"), make_ca(usher.folder)
    signer = make_code_signer(usher.folder, ca)
    bundle = write_bundle(usher, {"certificate": {"rawBytes": der_base64(signer.cert)}},
                          openssl("dgst", "-sha256", "-sign", signer.key, artifact))
    flags = ["verify", "--bundle", bundle, artifact, NO_LOG]
    usher.run(*flags, "--certificate", signer.cert)
    usher.run(*flags, "--certificate-chain", ca.cert, "--insecure-ignore-sct")
    for step, more in (("SCT", [ca.cert]), ("chain", [make_ca(usher.folder, "other").cert]),
                       ("time", [ca.cert, "--timestamp-certificate-chain", ca.cert])):
        assert f"the {step} step" in usher.run(*flags, "--certificate-chain", *more,
                                               status=1).stdout


def test_notation_s_signatures_and_signed_referrers(usher, registry):
    notary, image, other = Notary(usher.folder), registry.push(), registry.push()

    def verify(subject, *flags, ca=notary.ca, **options):
        return usher.run("verify", "--image", subject, *registry.flags, "--notation-ca", ca.cert,
                         *flags, **options).stdout
    assert "no signatures found" in verify(image, status=1)
    notary.sign(image, {"team": "a"})
    verify(image, "-a", "team=a")
    assert "the chain step" in verify(image, ca=make_ca(usher.folder, "other"), status=1)

    sbom = add_referrer(image, "sbom/example", b'{"bomFormat": "CycloneDX"}')
    verify(image, "--type", "sbom/example", status=1)
    notary.sign(sbom)
    assert verify(image, "--type", "sbom/example", "-o", "payload") == '{"bomFormat":"CycloneDX"}\n'
    verify(image, "--type", "scan/example", status=1)

    # The index is not signed, so it can list the signed SBOM of one image for another.
    other = registry.copy(other, image.path, "other")
    registry.put_manifest(image.path, registry.get_manifest(image.path, image.signature_tag()),
                          other.signature_tag())
    verify(other, "--type", "sbom/example", status=1)
    assert "the subject step" in verify(other, status=1)

    subject = f'"subject": {json.dumps(other.descriptor)},'
    notary.sign(add_referrer(image, "scan/example", b"{}", first=subject))
    assert "is repeated" in verify(image, "--type", "scan/example", "-o", "json", status=2)


def test_a_private_registry(usher, images, private_registry):
    image = private_registry.copy(images.signed("bundle"))
    flags = ["verify", "--image", image.by_digest, "--key", images.key, NO_LOG]
    trusting = {"SSL_CERT_FILE": private_registry.ca_file}
    usher.run(*flags, env={**trusting, "DOCKER_CONFIG": private_registry.folder})
    assert "answered 401" in usher.run(*flags, env=trusting, status=2).stderr
    untrusted = usher.run(*flags, "--registry-config", private_registry.config_file, status=2)
    assert "certificate" in untrusted.stderr and PASSWORD not in untrusted.stderr
    other_ca = make_ca(usher.folder).cert
    usher.run(*flags, "--registry-ca", other_ca, "--registry-config", private_registry.config_file,
              env=trusting)


def test_docker_s_config_is_read_only_for_an_image(usher, verify, images, signed_file):
    broken = {"DOCKER_CONFIG": usher.write("docker/config.json", "{").parent}
    assert "config.json: " in verify(images.signed("bundle"), env=broken, status=2).stderr
    usher.run("verify", "--bundle", signed_file[1], signed_file[0], "--key", images.key, NO_LOG,
              env=broken)


@pytest.mark.skipif(not SAMPLES.exists(), reason="the samples are in ../shared, which is not here")
@pytest.mark.parametrize("case", ["key", "keyless"])
def test_real_legacy_signatures_with_the_built_in_root(usher, own_network, case):
    with tarfile.open(SAMPLES) as archive:
        files = {member.name.split("/")[-1]: archive.extractfile(member).read()
                 for member in archive if member.name.startswith(f"cosign-legacy/{case}/")}
    signer = ["--key", usher.write("key.pub", files["key.pub"])] if case == "key" else [
        "--certificate-oidc-issuer", files["issuer"].decode().strip(),
        "--certificate-identity", files["identity"].decode().strip()]
    with MockRegistry(usher.folder) as mock:
        digest = mock.put_manifest("app", files["image-manifest.json"], "v1")["digest"]
        mock.put_manifest("app", files["sig-manifest.json"], digest.replace(":", "-") + ".sig")
        mock.put_blob("app", files["payload.json"], None)
        flags = ["verify", "--image", f"{mock.host}/app:v1", *mock.flags]
        usher.run(*flags, *signer)
        if case == "keyless":
            refused = usher.run(*flags, *signer[:-1], "other@example.com", status=1).stdout
            assert f"signed by {signer[-1]}" in refused and "expected other@example.com" in refused
