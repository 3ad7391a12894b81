"""The registry client over several calls: what it remembers, what it limits, and whom it dials.

test_registries.py has what one run of `usher verify` can show.
"""

import contextlib
import json
from email.utils import formatdate

import pytest

from support.certs import make_ca
from support.images import INDEX, MANIFEST, PASSWORD, USER
from support.isolation import PRIVATE_ADDRESS, PUBLIC_ADDRESS
from support.middlemen import proxy
from support.mock_registry import (PASS, MockRegistry, basic, endless, error_body, redirect,
                                   status)
from support.registry_driver import RegistryDriver
from support.system import wait_until

pytestmark = pytest.mark.usefixtures("own_network")

ADDRESSES = ["127.0.0.1", PUBLIC_ADDRESS, PRIVATE_ADDRESS]
MAX_IN_FLIGHT, MAX_HOSTS, SHARED_CONNECTIONS, OWN_CONNECTIONS = 16, 128, 256, 2
MAX_TOKENS = 512
RIGHT = {"username": USER, "password": PASSWORD}
WRONG = {"username": USER, "password": "wrong-password"}


@pytest.fixture(scope="module")
def ca(tmp_path_factory):
    return make_ca(tmp_path_factory.mktemp("ca"))


@pytest.fixture
def stack():
    with contextlib.ExitStack() as opened:
        yield opened


@pytest.fixture
def mock(stack, tmp_path):
    return lambda **options: stack.enter_context(MockRegistry(tmp_path, **options))


@pytest.fixture
def driver(stack, tmp_path):
    return lambda plain=ADDRESSES, **options: stack.enter_context(
        RegistryDriver(tmp_path, plain, **options))


def logins(registry, *entries):
    return [{"auths": {registry.host: entry}} for entry in entries]


def test_content_is_checked_against_its_digest(mock, driver):
    registry, client = mock(), driver()
    image, other = registry.push("app"), registry.push("app", "v2")
    reply = client.get(image)
    assert (reply["digest"], reply["type"]) == (image.digest, MANIFEST)
    assert len(registry.requests()[0].headers["Accept"].split(",")) == 4
    assert client.get(image, "head")["digest"] == image.digest
    assert "MANIFEST_UNKNOWN" in client.get(image, name="v3", outcome="not found")["error"]

    lie = {"Docker-Content-Digest": image.digest, "Content-Type": f"{MANIFEST}; charset=utf-8"}
    registry.on("", status(200, lie, registry.get_manifest("app", "v2")))
    reply = client.get(image)
    assert (reply["digest"], reply["type"]) == (other.digest, MANIFEST)
    for endpoint in ("manifest", "blob"):
        assert "does not have the digest" in client.error(image, endpoint, name=image.digest)


def test_the_digest_of_a_head_counts_only_once_the_tag_has_been_hashed(mock, driver):
    registry, client = mock(), driver()
    image, other = registry.push("app"), registry.push("app", "v2")
    assert client.get(image, "head")["digest"] == ""
    assert client.get(image, "head", name=image.digest)["digest"] == image.digest
    client.get(image)
    client.get(other)
    assert client.get(image, "head")["digest"] == image.digest
    registry.on("HEAD", status(200, {"Docker-Content-Digest": other.digest}))
    for name in (image.tag, image.digest):
        assert client.get(image, "head", name=name)["digest"] == ""


def test_a_name_cannot_leave_its_place_in_the_url(mock, driver):
    registry, client = mock(), driver()
    image = registry.push("app")
    for fields in ({"name": "../../x"}, {"name": ".."}, {"name": "v1?a"}, {"name": "v1\r\nA: b"},
                   {"path": "a/../b"}, {"path": ""}, {"registry": f"a@{registry.host}"},
                   {"registry": f"{registry.host}/x"}):
        assert client.error(image, **fields).startswith("cannot ask the registry")
    assert not registry.requests()


def test_sizes_are_limited(mock, driver):
    registry, client = mock(), driver()
    image = registry.push("app")
    size = image.descriptor["size"]
    client.get(image, max=size)
    assert f"limit of {size - 1} bytes" in client.error(image, max=size - 1)
    for action, words in ((endless(), "longer than the limit"),
                          (status(200, {"Content-Length": 2**62}), "longer than the limit"),
                          (endless(500), "answered 500")):
        registry.on("", action, times=1)
        assert words in client.error(image)
    registry.auth = "bearer"
    registry.on("/token", endless())
    assert "token service" in client.error(image)


def test_one_login_serves_many_calls_and_is_renewed_once(mock, driver):
    registry, client = mock(auth="bearer", logins=[None]), driver()
    image = registry.push("app")
    for logins_so_far in (1, 2):
        registry.tokens.clear()
        calls = [client.start(image) for _ in range(40)]
        assert {client.reply(call)["outcome"] for call in calls} == {"ok"}
        assert len(registry.paths("/token")) == logins_so_far

    # The challenge is remembered, so another repository needs only its token.
    registry.asked.clear()
    client.get(image)
    client.get(registry.push("other"))
    assert [path.split("?")[0] for path in registry.paths()] == [
        "GET /v2/app/manifests/v1", "GET /token", "GET /v2/other/manifests/v1"]

    registry.asked.clear()
    registry.on("/v2/", lambda request: registry.challenge(request, "app"))
    assert "answered 401" in client.error(image)
    assert (len(registry.paths("/token")), len(registry.paths())) == (1, 3)


def test_a_token_is_kept_until_it_expires_or_the_cache_is_full(mock, driver):
    registry, client = mock(auth="bearer", logins=[None]), driver()
    image = registry.push("app")
    registry.tokens["brief"] = ["repository:app:pull"]
    registry.on("/token", status(200, body={"token": "brief", "expires_in": 1}), times=1)
    wait_until(lambda: client.get(image) and len(registry.paths("/token")) == 2, "a new token")

    calls = [client.start(image, path=f"other{number}") for number in range(MAX_TOKENS)]
    assert {client.reply(call)["outcome"] for call in calls} == {"not found"}
    registry.asked.clear()
    client.get(image)
    assert len(registry.paths("/token")) == 1


def test_a_404_for_one_login_does_not_hide_what_another_may_read(mock, driver):
    stranger = {"username": "stranger", "password": "valid"}
    registry, client = mock(auth="basic"), driver()
    registry.on("", lambda request: request.reply(404, "")
                if request.headers["Authorization"] == basic("stranger", "valid") else PASS)
    image = registry.push("app")
    assert client.get(image, configs=logins(registry, stranger, WRONG), outcome="not found")[
        "error"].endswith("404 Not Found for the manifest app:v1; "
                          "tried config 1 (404), then config 2 (401)")
    configs = logins(registry, stranger, RIGHT, WRONG)
    client.get(image, configs=configs)

    # The login that has read the repository is believed.
    registry.asked.clear()
    client.get(image, name="absent", configs=configs, outcome="not found")
    assert len(registry.requests()) == 1


def test_a_token_is_not_shared_between_credentials(mock, driver):
    registry, client = mock(auth="bearer"), driver()
    image = registry.push("app")
    client.get(image, configs=logins(registry, RIGHT))
    assert client.error(image).endswith("tried without credentials")
    assert client.error(image, configs=logins(registry, WRONG)).endswith(
        "tried config 1 (401), then without credentials (401)")


@pytest.mark.parametrize("auth", ["basic", "bearer"])
def test_the_credential_that_worked_is_tried_first(mock, driver, auth):
    registry, client = mock(auth=auth), driver()
    image = registry.push("app")
    configs = logins(registry, WRONG, {"registrytoken": "stale"}, RIGHT)
    client.get(image, configs=configs)
    registry.asked.clear()
    client.get(image, configs=configs)
    assert len(registry.requests()) == 1
    assert "leaving out 1 past the limit of 16" in client.error(
        image, configs=logins(registry, *[WRONG] * 16, RIGHT))


def test_identity_and_registry_tokens(mock, driver):
    registry, client = mock(auth="bearer", logins=[("<token>", "old-style")]), driver()
    image = registry.push("app")
    registry.identity_tokens, registry.tokens["ready"] = ["a+b&c"], ["repository:app:pull"]
    client.get(image, configs=logins(registry, {"registrytoken": "ready"}))
    assert len(registry.requests()) == 1
    client.get(image, configs=logins(registry, {"identitytoken": "a+b&c"}))
    assert registry.paths("/token") == ["POST /token"]
    registry.on("POST", status(404), times=1)
    client.get(image, configs=logins(registry, {"identitytoken": "old-style"}))

    elsewhere = mock()
    registry.on("POST", redirect(elsewhere.url))
    assert "holds a credential" in client.error(
        image, configs=logins(registry, {"identitytoken": "third"}))
    assert not elsewhere.requests()


def test_a_remembered_challenge_may_be_out_of_date(mock, driver):
    registry, service, client = mock(auth="bearer", logins=[None]), mock(), driver()
    service.on("", registry.serve)
    client.get(registry.push("first"))
    registry.on("/token", status(404))
    registry.realm = f"{service.url}/token"
    client.get(registry.push("second"))
    service.clear_rules()
    service.on("", status(404))
    error = client.error(registry.push("third"))
    assert f"the token service {service.host} of the registry {registry.host} answered 404" in error
    registry.auth = None
    client.get(registry.push("fourth"))


def test_a_credential_does_not_go_to_another_repositorys_token_service(mock, driver):
    registry = mock(auth="bearer", logins=[(USER, PASSWORD), None])
    theirs, client = mock(), driver()
    theirs.on("", registry.serve)
    ours, registry.realm = registry.realm, f"{theirs.url}/token"
    client.get(registry.push("theirs"))
    registry.realm = ours
    client.get(registry.push("ours"), configs=logins(registry, RIGHT))
    assert [request.headers["Authorization"] for request in theirs.requests()] == [None]


def test_a_helper_runs_once_and_only_when_needed(mock, driver, tmp_path):
    helper = tmp_path / "docker-credential-test"
    answer = json.dumps({"Username": USER, "Secret": PASSWORD})
    helper.write_text(f"#!/bin/sh\necho \"$1 $(/bin/cat)\" >> runs\necho '{answer}'\n")
    helper.chmod(0o755)
    registry, client = mock(), driver(env={"PATH": tmp_path})
    image, configs = registry.push("app"), [{"credsStore": "test"}]
    client.get(image, configs=configs)
    assert not (tmp_path / "runs").exists()
    registry.auth = "basic"
    calls = [client.start(image, configs=configs) for _ in range(20)]
    assert {client.reply(call)["outcome"] for call in calls} == {"ok"}
    assert (tmp_path / "runs").read_text() == f"get {registry.host}\n"


def test_authorization_stays_with_its_origin(mock, driver):
    registry, storage, client = mock(auth="basic"), mock(), driver()
    image, configs = registry.push("app"), logins(registry, RIGHT)
    client.get(image, configs=configs)

    registry.on("", redirect("", query="?again"), times=1)
    client.get(image, configs=configs)

    query = "?sig=a%2Fb%2f+c&x=/../y"
    storage.copy(image, "app")
    registry.on("v1$", redirect(storage.url, query=query))
    client.get(image, configs=configs)
    assert storage.paths() == [f"GET /v2/app/manifests/v1{query}"]

    # Another host cannot log in, nor send the client back with its credentials.
    storage.auth = "bearer"
    errors = [client.error(image, configs=configs)]
    storage.on("", redirect(registry.url), times=1)
    errors.append(client.error(image, configs=configs))
    assert "Authorization" not in registry.requests()[-1].headers
    storage.on("", status(403, body=error_body("DENIED", "secret-words")))
    errors.append(client.error(image, configs=configs))
    assert not any("Authorization" in request.headers for request in storage.requests())
    assert not storage.paths("/token")
    assert all("redirect target" in error and "sig=" not in error for error in errors)
    assert "secret-words" not in errors[-1]


def test_a_redirected_404_counts_only_from_a_registry(mock, driver):
    front, mirror, client = mock(), mock(), driver()
    image = front.push("app")
    front.on("", redirect(mirror.url))
    client.get(image, outcome="not found")
    assert "answered 404" in client.error(image, "blob", name=image.digest)
    mirror.on("", status(404, {"Docker-Distribution-Api-Version": "registry/2.0"}), times=1)
    client.get(image, "head", outcome="not found")
    mirror.on("", status(404, body="<Error>NoSuchKey</Error>"))
    assert "answered 404" in client.error(image)


def test_redirects_are_limited(mock, driver):
    registry, client = mock(), driver()
    image = registry.push("app")
    registry.on("", redirect("", 302), times=5)
    client.get(image)
    registry.on("", redirect("", 302), times=6)
    assert "after 5 redirects" in client.error(image)
    for headers, words in (({}, "missing"), ({"Location": "file:///x?sig=1"}, "scheme")):
        registry.on("", status(307, headers), times=1)
        assert words in client.error(image)


def errors_of_pointing_at(client, registry, url):
    """The errors when the registry names `url` in a redirect, as a next page, and as its realm."""
    image = registry.push("app")
    registry.on("", redirect(url), times=1)
    errors = [client.error(image)]
    registry.on("", status(200, {"Link": f"<{url}/v2/page>; rel=next"}), times=1)
    page = client.reply(client.start(image, "referrers"))
    errors.append(page["error"] or client.error(image, "referrers", next=page["next"]))
    registry.auth, registry.realm = "bearer", f"{url}/token"
    errors.append(client.error(image, configs=logins(registry, RIGHT)))
    registry.auth = None
    client.get(image)
    return errors


@pytest.mark.parametrize("own, other, written, words", [
    (PUBLIC_ADDRESS, "127.0.0.1", "127.0.0.1", "a loopback address"),
    (PUBLIC_ADDRESS, "127.0.0.1", "localhost", "a loopback address"),
    (PUBLIC_ADDRESS, "127.0.0.1", "2130706433", "a loopback address"),
    (PUBLIC_ADDRESS, "127.0.0.1", "[::ffff:127.0.0.1]", "a loopback address"),
    (PUBLIC_ADDRESS, "127.0.0.1", "0.0.0.0", "an unspecified address"),
    (PUBLIC_ADDRESS, PRIVATE_ADDRESS, PRIVATE_ADDRESS, "a private address"),
    (PRIVATE_ADDRESS, "127.0.0.1", "127.0.0.1", "a loopback address"),
])
def test_a_registry_cannot_lead_to_an_internal_address(mock, driver, own, other, written, words):
    registry, internal = mock(address=own), mock(address=other)
    client = driver([own, written])
    # This leaves a connection in the pool, which the registry must not get.
    client.get(internal.push("app"), registry=f"{written}:{internal.port}")
    errors = errors_of_pointing_at(client, registry, f"http://{written}:{internal.port}")
    assert all(f"is refused: it is at {words}" in error for error in errors), errors
    assert len(internal.connections) == len(internal.requests()) == 1


@pytest.mark.parametrize("own, other", [(PRIVATE_ADDRESS, PRIVATE_ADDRESS),
                                        ("127.0.0.1", PUBLIC_ADDRESS)])
def test_a_registry_can_lead_to_its_own_class_or_a_public_address(mock, driver, own, other):
    registry, storage = mock(address=own), mock(address=other)
    registry.on("", redirect(storage.url))
    driver().get(registry.view(storage.push("app")))


def test_plain_http_is_only_for_listed_hosts(mock, driver, ca):
    secure, plain, unlisted = mock(tls=ca), mock(), mock(address=PUBLIC_ADDRESS)
    client = driver([plain.host], ca=ca)
    for registry, target in ((secure, plain), (plain, unlisted)):
        errors = errors_of_pointing_at(client, registry, target.url)
        assert all("plain HTTP" in error for error in errors), errors
        assert not target.connections


def test_a_registry_without_tls_may_name_another_port_of_its_host(mock, driver):
    registry, beside = mock(auth="bearer"), mock()
    client, image = driver([registry.host]), registry.push("app")
    beside.copy(image, "app")
    beside.on("/token", registry.serve)
    registry.realm = f"{beside.url}/token"
    registry.on("", lambda request: redirect(beside.url)(request)
                if request.headers["Authorization"] else PASS)
    client.get(image, configs=logins(registry, RIGHT))
    assert [request.headers["Authorization"] for request in beside.requests("/v2/")] == [None]
    # An image cannot name that port itself.
    assert "--plain-http" in client.get(image, registry=beside.host, outcome="failed")["fix"]


def test_a_systems_root_is_found_through_an_intermediate(mock, driver, ca, tmp_path):
    intermediate = make_ca(tmp_path, "intermediate", issuer=ca)
    registry, client = mock(tls=intermediate), driver([], env={"SSL_CERT_FILE": ca.cert})
    image, leaf = registry.push("app"), registry.certificate.cert
    assert "unable to get local issuer certificate" in client.error(image)
    leaf.write_text(leaf.read_text() + intermediate.cert.read_text())
    registry.present(registry.certificate)
    client.get(image)


def test_pages_of_referrers(mock, driver):
    registry, client = mock(auth="bearer", logins=[None], referrers=True, page_size=1), driver()
    image = registry.push("app")
    digests = [registry.push("app", tag, subject=image.descriptor).digest for tag in "ab"]
    first = client.get(image, "referrers", name=image.digest)
    second = client.get(image, "referrers", name=image.digest, next=first["next"])
    listed = [json.loads(page["body"])["manifests"][0]["digest"] for page in (first, second)]
    assert listed == digests
    assert (first["type"], second["next"]) == (INDEX, "")

    elsewhere = mock()
    assert "answered 404" in client.error(image, "referrers", next=f"{elsewhere.url}/page")
    assert "Authorization" not in elsewhere.requests()[0].headers
    registry.on("", status(200, {"Link": "<unclosed; rel=next"}))
    assert "sent a Link that cannot be followed" in client.error(image, "referrers")


@pytest.mark.parametrize("code, wait", [(429, "3600"), (503, "date")])
def test_a_long_wait_fails_at_once_for_the_whole_host(mock, driver, code, wait):
    registry, other, client = mock(), mock(), driver()
    wait = formatdate(4102444800, usegmt=True) if wait == "date" else wait
    registry.on("", status(code, {"Retry-After": wait}), times=1)
    for path in ("first", "second"):
        assert "longer than the time left" in client.error(registry.push(path))
    assert len(registry.requests()) == 1
    client.get(other.push("app"))


def test_a_short_wait_is_followed_by_a_retry(mock, driver):
    registry, client = mock(), driver()
    image = registry.push("app")
    registry.on("", status(429), times=1)
    registry.on("", status(503, {"Retry-After": formatdate(0, usegmt=True)}), times=2)
    client.get(image)
    registry.on("", status(429, {"Retry-After": "0"}, error_body("TOOMANYREQUESTS", "slow down")))
    assert "(TOOMANYREQUESTS: slow down)" in client.error(image)
    assert len(registry.requests()) == 8


def test_a_slow_host_is_limited_and_holds_up_no_other(mock, driver):
    slow, quick, client = mock(), mock(), driver()
    image, held = slow.push("app"), slow.hold()
    calls = [client.start(image) for _ in range(3 * MAX_IN_FLIGHT)]
    held.wait_for(MAX_IN_FLIGHT)
    client.get(quick.push("app"))
    assert held.count == MAX_IN_FLIGHT
    client.cancel(calls.pop())
    client.cancel(calls.pop(0))
    held.wait_for(MAX_IN_FLIGHT + 1)
    held.release()
    assert {client.reply(call)["outcome"] for call in calls} == {"ok"}
    assert len(slow.connections) == MAX_IN_FLIGHT + 1


def test_hosts_are_limited_and_unused_ones_make_room(mock, driver):
    # As a proxy, one mock can be any number of hosts.
    registry = mock()
    names = [f"r{number}.test" for number in range(MAX_HOSTS + 1)]
    client = driver(names, env={"HTTP_PROXY": registry.url})
    image, held = registry.push("app"), registry.hold()
    calls = [client.start(image, registry=name) for name in names[1:]]
    held.wait_for(MAX_HOSTS)
    assert "128 other hosts" in client.error(image, registry=names[0])
    held.release()
    assert {client.reply(call)["outcome"] for call in calls} == {"ok"}
    client.get(image, registry=names[0])


def test_slow_hosts_cannot_take_all_connections(mock, driver):
    slow, quick = mock(), mock()
    names = [f"r{number}.test" for number in range(SHARED_CONNECTIONS // MAX_IN_FLIGHT + 1)]
    client = driver([*names, quick.host], env={"HTTP_PROXY": slow.url})
    image, held = slow.push("app"), slow.hold()
    calls = [client.start(image, registry=name) for name in names for _ in range(MAX_IN_FLIGHT)]
    held.wait_for(SHARED_CONNECTIONS + OWN_CONNECTIONS)
    client.get(quick.push("app"))
    assert held.count == SHARED_CONNECTIONS + OWN_CONNECTIONS
    held.release()
    assert {client.reply(call)["outcome"] for call in calls} == {"ok"}


def test_every_wait_ends_in_time(mock, driver, tmp_path):
    helper = tmp_path / "docker-credential-slow"
    helper.write_text("#!/bin/sh\nexec /bin/sleep 600\n")
    helper.chmod(0o755)
    silent, asking = mock(), mock(auth="bearer")
    silent.hold()
    asking.hold("/token")
    client = driver(timeout=0.3, env={"PATH": tmp_path})
    calls = [client.start(silent.push("app")) for _ in range(MAX_IN_FLIGHT + 1)]
    calls += [client.start(asking.push("app"), configs=configs)
              for configs in ([], [{"credsStore": "slow"}])]
    for call in calls:
        error = client.reply(call)["error"]
        assert "timed out" in error and "the registry 127.0.0.1:" in error


def test_closing_the_client_cancels_its_calls(mock, tmp_path):
    registry = mock(auth="bearer")
    held = registry.hold("/token")
    with RegistryDriver(tmp_path, ADDRESSES) as client:
        for number in range(2 * MAX_IN_FLIGHT):
            client.start(registry.push(f"app{number}"))
        held.wait_for(2)


def test_docker_hub_through_a_proxy(mock, driver, stack, ca):
    hub = mock(tls=ca, names=["registry-1.docker.io", "auth.docker.io"], auth="bearer")
    hub.realm, image = "https://auth.docker.io/token", hub.push("library/nginx")
    tunnel = stack.enter_context(proxy("http", hub.port))
    client = driver([], ca=ca, env={"HTTPS_PROXY": f"127.0.0.1:{tunnel.port}"})
    configs = [{"auths": {"https://index.docker.io/v1/": RIGHT}}]
    for name in ("docker.io", "index.docker.io"):
        client.get(image, registry=name, configs=configs)
    assert tunnel.asked == ["registry-1.docker.io:443", "auth.docker.io:443"]
    assert [each.headers["Authorization"] for each in hub.requests("/token")] == [
        basic(USER, PASSWORD)]

    # What is written as an internal address is not asked of the proxy either.
    for target in (PRIVATE_ADDRESS, "0x7f.1", "app.localhost"):
        hub.on("", redirect(f"https://{target}"), times=1)
        assert f"{target} of the registry registry-1.docker.io is refused: it is at" in (
            client.error(image, registry="docker.io", configs=configs))
    assert len(tunnel.asked) == 2


def test_a_404_of_a_proxy_is_not_the_registrys(mock, driver):
    registry = mock()
    image, client = registry.push("app"), driver(["r.test"], env={"HTTP_PROXY": registry.url})
    client.get(image, registry="r.test", name="v2", outcome="not found")
    registry.on("", status(404, body="no route"))
    assert "or its proxy did" in client.error(image, registry="r.test")
