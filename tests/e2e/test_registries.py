"""How `usher verify --image` reaches a registry: CAs, credentials, redirects and proxies."""

import json
import shutil

import pytest

from support.certs import make_ca
from support.images import LAYOUTS, PASSWORD, USER, Registry
from support.isolation import PUBLIC_ADDRESS
from support.middlemen import proxy
from support.mock_registry import MockRegistry, error_body, status

NOT_VERIFIED, COULD_NOT_TELL = 1, 2


@pytest.fixture
def verify(usher, images):
    def run(image, *flags, status=0, **env):
        result = usher.run("verify", "--image", image, "--key", images.key,
                           "--insecure-ignore-tlog", *flags, status=status, env=env)
        assert PASSWORD not in result.stdout + result.stderr
        return result.stderr
    return run


@pytest.fixture(scope="module")
def private(private_registry, images):
    return private_registry.copy(images.signed("legacy"))


def test_a_private_ca_is_found_in_three_places(verify, private, tmp_path):
    registry = private.registry
    login, other = ["--registry-config", registry.config_file], make_ca(tmp_path, "other").cert
    error = verify(private, *login, status=COULD_NOT_TELL)
    assert registry.host in error and "--registry-ca" in error
    verify(private, *login, "--registry-ca", other, status=COULD_NOT_TELL, SSL_CERT_FILE=other)
    verify(private, *login, "--registry-ca", registry.ca_file, SSL_CERT_FILE=other)

    bundle = tmp_path / "bundle.pem"
    damaged = "-----BEGIN CERTIFICATE-----\n*\n-----END CERTIFICATE-----\n"
    bundle.write_text(other.read_text() + damaged + registry.ca_file.read_text())
    verify(private, *login, "--registry-ca", other, SSL_CERT_FILE=bundle)
    (tmp_path / "roots").mkdir()
    shutil.copy(registry.ca_file, tmp_path / "roots" / "any-name")
    verify(private, *login, SSL_CERT_DIR="missing:roots")
    assert "SSL_CERT_FILE: cannot read missing" in verify(private, *login, status=COULD_NOT_TELL,
                                                          SSL_CERT_FILE="missing")


def test_a_root_of_the_same_name_or_a_wrong_host_is_not_trusted(verify, private, tmp_path):
    registry = private.registry
    verify(private, "--registry-config", registry.config_file, status=COULD_NOT_TELL,
           SSL_CERT_FILE=make_ca(tmp_path, registry.ca_file.stem).cert)
    renamed = str(private).replace("127.0.0.1", "localhost")
    assert "hostname mismatch" in verify(renamed, status=COULD_NOT_TELL,
                                         SSL_CERT_FILE=registry.ca_file)


def test_plain_http_is_never_a_fallback(verify, images):
    image = images.signed("legacy")
    for flags in ([], ["--plain-http", "127.0.0.1:1"]):
        assert f"--plain-http {image.registry.host}" in verify(image, *flags, status=COULD_NOT_TELL)
    verify(image, "--plain-http", "127.0.0.1")


def test_a_failure_says_which_credentials_were_tried(verify, usher, private):
    registry = private.registry
    trust = ["--registry-ca", registry.ca_file]
    assert "tried without credentials" in verify(private, *trust, status=COULD_NOT_TELL)
    wrong = {f"{registry.host}/{private.path}": {"username": USER, "password": PASSWORD + "!"}}
    usher.write("docker/config.json", {"auths": wrong, "credsStore": "missing"})
    assert ("tried docker/config.json (401), then docker-credential-missing (is not in PATH), "
            "then without credentials (401)") in verify(private, *trust, status=COULD_NOT_TELL,
                                                        DOCKER_CONFIG="docker")
    right = json.loads(registry.config_file.read_text())["auths"]
    usher.write("docker/config.json", {"auths": {**wrong, **right}})
    verify(private, *trust, DOCKER_CONFIG="docker")


@pytest.mark.parametrize("script, words", [
    (f"""echo '{{"Username": "{USER}", "Secret": "{PASSWORD}"}}'""", None),
    ("echo credentials not found in native keychain; exit 1", "has no credentials for it"),
    (f"echo {PASSWORD}; exit 3", "exited with status 3"),
    (f"echo {PASSWORD}", "printed something other than credentials"),
    ("exec /usr/bin/yes", "printed more than 1 MiB"),
])
def test_a_credential_helper(verify, usher, private, script, words):
    usher.write("bin/docker-credential-test", f"#!/bin/sh\n{script}\n").chmod(0o755)
    config = usher.write("config.json", {"credHelpers": {private.registry.host: "test"}})
    error = verify(private, "--registry-ca", private.registry.ca_file, "--registry-config", config,
                   status=COULD_NOT_TELL if words else 0, PATH=usher.folder / "bin")
    assert not words or f"docker-credential-test ({words})" in error


def test_a_real_registry_redirects_blobs_to_storage(verify, images, registry, tmp_path):
    signed = images.signed("legacy")
    with MockRegistry(tmp_path, tls=True) as storage, \
            Registry(tmp_path, private=True, storage_url=storage.url) as redirecting:
        image = redirecting.copy(signed)
        storage.on("", lambda request: request.reply(
            200, registry.get_blob(signed.path, "sha256:" + request.path.split("/")[-2])), times=1)
        verify(image, *redirecting.flags, SSL_CERT_FILE=storage.ca.cert)
        assert [request.headers["Authorization"] for request in storage.requests()] == [None]
        storage.on("", status(404))
        assert f"redirect target {storage.host}" in verify(
            image, *redirecting.flags, status=COULD_NOT_TELL, SSL_CERT_FILE=storage.ca.cert)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_one_token_serves_a_verification(verify, images, registry, tmp_path, layout):
    with MockRegistry(tmp_path, registry, auth="bearer", logins=[None], referrers=True) as mock:
        verify(mock.view(images.signed(layout)), *mock.flags)
        assert len(mock.requests("/token")) == 1
        assert sum("Authorization" not in each.headers for each in mock.requests("/v2/")) == 1
        verify(mock.view(images.unsigned()), *mock.flags, status=NOT_VERIFIED)


@pytest.mark.parametrize("pattern, action, words", [
    ("/token", status(404), "token service"),
    ("/token", status(200, body="<html>"), "sent no valid token"),
    (r"\.sig", status(429, {"Retry-After": "3600"}), "a wait of 3600 s"),
    (r"\.sig", status(403, body=error_body("DENIED", "no\x1b[2J")), "403 Forbidden"),
    (r"\.sig", status(502, body="<html>"), "502 Bad Gateway"),
])
def test_an_error_is_not_taken_for_no_signature(verify, images, registry, tmp_path, pattern, action,
                                                words):
    with MockRegistry(tmp_path, registry, auth="bearer", logins=[None]) as mock:
        mock.on(pattern, action)
        error = verify(mock.view(images.signed("legacy")), *mock.flags, status=COULD_NOT_TELL)
    assert words in error and mock.host in error and "\x1b" not in error


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
def test_a_proxy(verify, images, registry, tmp_path, scheme):
    with MockRegistry(tmp_path, registry, tls=True, names=["registry.test"]) as mock, \
            proxy(scheme, mock.port, ("me", PASSWORD), mock.certificate) as tunnel:
        image = str(mock.view(images.signed("legacy"))).replace(mock.host, "registry.test")
        verify(image, *mock.flags, HTTPS_PROXY=f"{scheme}://me:{PASSWORD}@127.0.0.1:{tunnel.port}")
        assert set(tunnel.asked) == {"registry.test:443"}
        assert "the proxy" in verify(image, *mock.flags, status=COULD_NOT_TELL,
                                     HTTPS_PROXY=f"{scheme}://127.0.0.1:{tunnel.port}")


def test_no_proxy(verify, images, registry, tmp_path):
    with MockRegistry(tmp_path, registry, address=PUBLIC_ADDRESS) as mock:
        image = mock.view(images.signed("legacy"))
        verify(image, *mock.flags, status=COULD_NOT_TELL, HTTP_PROXY="127.0.0.1:1")
        verify(image, *mock.flags, HTTP_PROXY="127.0.0.1:1", NO_PROXY=PUBLIC_ADDRESS)
