"""`usher serve` on the wire: routes, framing and what a client is told when it errs."""

import json
import socket
import subprocess

import pytest

from support.system import PATIENCE, environment, find_tool
from support.usher import Server, Usher, patch_of, review_of
from support.wire import Wire, chunked, config_map, forbid, head, post, review_bytes, stamp


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("http")
    policies = Usher(folder).write("policies.yaml", *forbid("bad"), *stamp())
    with Server(folder, "-p", policies, "--threads", "2") as running:
        yield running


@pytest.fixture
def wire(server):
    with Wire(server) as connection:
        yield connection


def uid_of(reply):
    assert reply.status == 200, reply.text
    return reply.json["response"]["uid"]


@pytest.mark.parametrize("version", ["v1", "v1beta1"])
def test_a_denial_is_a_200_in_the_version_asked(server, version):
    review = {**review_of(config_map(bad="")), "apiVersion": f"admission.k8s.io/{version}"}
    reply = server.client.request("POST", "/validate?timeout=10s", review)
    assert (reply.status, reply.headers["Content-Type"]) == (200, "application/json")
    assert (reply.json["apiVersion"], reply.json["kind"]) == (review["apiVersion"], review["kind"])
    assert (uid_of(reply), reply.json["response"]["allowed"]) == ("test", False)
    assert "no bad" in reply.json["response"]["status"]["message"]


@pytest.mark.parametrize("suffix", ["", "-apps-v1-deployment", "?timeout=1s"])
def test_each_route_runs_its_own_phase(server, suffix):
    review = review_of(config_map(bad=""))
    mutated = server.review(f"/mutate{suffix}", review)
    assert mutated["allowed"] and mutated["patchType"] == "JSONPatch"
    assert patch_of(mutated) == [{"op": "add", "path": "/data/stamp", "value": "yes"}]
    validated = server.review(f"/validate{suffix}", review)
    assert not validated["allowed"] and not {"patch", "patchType"} & set(validated)


def test_reviews_without_the_usual_parts(server):
    unknown = config_map(a="b")
    unknown["metadata"] = {"generateName": "a-", "managedFields": [{"subresource": "s", "x": 1}]}
    review = {**review_of(unknown, dryRun=True, novel={}), "novel": []}
    del review["request"]["uid"]
    assert [op["path"] for op in patch_of(server.review("/mutate", review))] == ["/data/stamp"]
    deleted = server.review("/mutate", review_of(None, "DELETE", config_map()))
    assert deleted["allowed"] and "patch" not in deleted


@pytest.mark.parametrize("request_bytes, status, text", [
    (post(b""), 400, "cannot read the AdmissionReview"),
    (post(b'{"kind": '), 400, "byte 9"),
    (post(b"[]"), 400, "not an AdmissionReview"),
    (post(json.dumps(config_map()).encode()), 400, "kind is not AdmissionReview"),
    (post(b'{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}'), 400, "request"),
    (post(b"{}", path="/mutated"), 404, "nothing at /mutated: the routes are POST /mutate"),
    (post(b"{}", path="/mutate/other"), 503, "no group of policies called 'other'"),
    (post(b"{}", path="/readyz"), 405, "only GET"),
    (head(method="GET"), 405, "only a POST"),
], ids=range(9))
def test_a_mistake_is_explained_and_the_connection_goes_on(wire, request_bytes, status, text):
    reply = wire.ask(request_bytes)
    assert reply.status == status and text in reply.text
    assert ("Allow" in reply.headers) == (status == 405)
    assert uid_of(wire.ask(post(review_bytes()))) == "test"


@pytest.mark.parametrize("request_bytes, status", [
    (b"hello\r\n\r\n", 400),
    (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 505),
    (head(2, Transfer_Encoding="chunked"), 400),
    (head(Transfer_Encoding="chunked") + b"zz\r\n", 400),
    (head(0, Padding="x" * 70000), 431),
    (head(2, path="/nowhere", Expect="100-continue"), 404),
], ids=range(6))
def test_a_request_that_cannot_be_framed_ends_its_connection(wire, request_bytes, status):
    reply = wire.ask(request_bytes)
    assert (reply.status, reply.headers["Connection"]) == (status, "close")
    assert wire.is_closed()


def test_a_request_may_be_cut_at_any_byte(wire):
    body = review_bytes(bad="")
    for whole in post(body), head(Transfer_Encoding="chunked") + chunked(body, 100):
        expected = wire.ask(whole).text
        assert "no bad" in expected
        for cut in range(1, len(whole)):
            # Once the first request is answered, the server has read as far as the cut.
            assert wire.ask(head(path="/livez", method="GET") + whole[:cut]).text == "ok"
            assert wire.ask(whole[cut:]).text == expected, cut


def test_pipelined_requests_are_answered_in_order(wire):
    sizes = [None, 100_000, None, 30_000] * 5
    wire.send(b"".join(post(review_bytes(size, uid=str(i))) for i, size in enumerate(sizes)))
    assert [uid_of(wire.reply()) for _ in sizes] == [str(i) for i in range(len(sizes))]


def test_large_replies_wait_for_their_reader(wire):
    uid = "u" * 8_000_000
    wire.send(post(review_bytes(uid=uid)) + post(review_bytes(uid="next")))
    assert uid_of(wire.reply()) == uid
    assert uid_of(wire.reply()) == "next"


def test_the_deepest_object_is_answered(wire):
    nested = b"[" * 9990 + b"]" * 9990
    body = review_bytes().replace(b'"data"', b'"deep": ' + nested + b', "data"')
    assert wire.ask(post(body, path="/mutate")).json["response"]["patchType"] == "JSONPatch"


def test_head_and_http_1_0(wire):
    reply = wire.send(head(path="/healthz", method="HEAD")).reply(has_body=False)
    assert (reply.status, reply.headers["Content-Length"]) == (200, "2")
    kept = wire.ask(b"GET /healthz HTTP/1.0\r\nConnection: keep-alive\r\n\r\n")
    assert (kept.text, kept.headers["Connection"]) == ("ok", "keep-alive")
    assert wire.ask(b"GET /healthz HTTP/1.0\r\n\r\n").text == "ok"
    assert wire.is_closed()


@pytest.mark.parametrize("options", [
    [], ["-H", "Expect: 100-continue"], ["-H", "Transfer-Encoding: chunked"], ["--http2"],
    ["--tlsv1.2", "--tls-max", "1.2"],
], ids=["plain", "expect", "chunked", "offers h2", "TLS 1.2"])
def test_curl(server, options):
    result = subprocess.run(
        [find_tool("curl"), "-sS", "--cacert", server.ca_file, "--expect100-timeout", "1000",
         "--data-binary", "@-", *options, f"https://localhost:{server.port}/mutate"],
        input=review_bytes(200_000), capture_output=True, timeout=PATIENCE, env=environment())
    assert result.returncode == 0, result.stderr
    assert len(patch_of(json.loads(result.stdout)["response"])) == 1


def test_tls_1_1_is_refused(server):
    result = subprocess.run(
        [find_tool("openssl"), "s_client", "-tls1_1", "-cipher", "DEFAULT@SECLEVEL=0", "-connect",
         f"127.0.0.1:{server.port}"], input=b"", capture_output=True, timeout=PATIENCE)
    assert result.returncode != 0 and b"alert protocol version" in result.stderr
    server.wait_for_log('error="unsupported protocol"')


def test_plain_http_is_told_to_use_tls(server):
    with socket.create_connection(("127.0.0.1", server.port), PATIENCE) as plain:
        plain.sendall(post(review_bytes(100_000)))
        text = plain.makefile("rb").read()
    assert text.startswith(b"HTTP/1.1 400 ") and b"use https://" in text


def test_health_is_in_the_api_servers_format(server):
    def get(path):
        reply = server.client.request("GET", path)
        return reply.status, reply.text

    assert [get(path) for path in ("/healthz", "/livez", "/readyz/ping")] == [(200, "ok")] * 3
    assert get("/readyz?verbose") == (
        200, "[+]ping ok\n[+]threads ok\n[+]shutdown ok\nreadyz check passed\n")


def test_ipv6(server):
    if "[::1]" not in server.log:
        with pytest.raises(OSError):
            socket.create_server(("::1", 0), family=socket.AF_INET6)
        pytest.skip("this machine has no IPv6")
    with Wire(server, host="::1") as wire:
        assert uid_of(wire.ask(post(review_bytes()))) == "test"
