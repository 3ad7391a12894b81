"""The client against servers that misbehave, in ways that a real one will not on demand."""

import contextlib
import socket
import threading

import pytest

from support.certs import make_ca, make_leaf
from support.driver import Driver, write_kubeconfig
from support.middlemen import scripted
from support.system import PATIENCE


@pytest.fixture
def against(tmp_path):
    """against(answer) gives a client, and the server that it talks to."""
    ca = make_ca(tmp_path)
    leaf = make_leaf(tmp_path, ca, hosts=("127.0.0.1", "::1"))
    with contextlib.ExitStack() as stack:
        def start(answer, url="https://127.0.0.1:{}", user=None):
            server = stack.enter_context(scripted(answer, leaf if "https" in url else None,
                                                  "::1" if "::1" in url else "127.0.0.1"))
            entry = {"server": url.format(server.port), "certificate-authority": ca.cert}
            config = write_kubeconfig(tmp_path / "config", entry, user or {"token": "secret"})
            return stack.enter_context(Driver(tmp_path, kubeconfig=config)), server
        yield start


def fine(request):
    request.reply(200, {})


def hang_up(request):
    request.close_connection = True


def in_turn(*answers):
    remaining = list(answers)
    return lambda request: (remaining.pop(0) if remaining else fine)(request)


def busy(seconds):
    return lambda request: request.reply(429, "slow down", {"Retry-After": seconds})


def test_a_path_prefix_basic_auth_and_one_connection(against):
    used = set()
    client, server = against(lambda request: (used.add(request.connection), fine(request)),
                             "https://127.0.0.1:{}/k8s/clusters/c-1/",
                             {"username": "ada", "password": "pw"})
    assert [client.send("/api")["status"] for _ in range(3)] == [200] * 3
    assert {(path, headers["Authorization"]) for _, path, headers in server.asked} == {
        ("/k8s/clusters/c-1/api", "Basic YWRhOnB3")}
    assert len(used) == 1


def test_ipv6(against):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    client, server = against(fine, "https://[::1]:{}")
    assert client.send()["status"] == 200
    assert server.asked[0][2]["Host"] == f"[::1]:{server.port}"


def test_no_credential_is_sent_in_the_clear(against):
    client, server = against(lambda request: request.reply(401, ""), "http://127.0.0.1:{}")
    assert "only to an https server" in client.send()["error"]
    assert [headers["Authorization"] for _, _, headers in server.asked] == [None]


def test_retry_after(against):
    client, server = against(in_turn(busy(0), busy(0)))
    assert client.send(method="POST", body={})["status"] == 200 and len(server.asked) == 3
    server.answer = busy(0)
    assert "429 Too Many Requests: slow down" in client.send()["error"]
    assert len(server.asked) == 3 + 11
    assert client.send(once=True)["status"] == 429
    server.answer = busy(3600)
    assert client.send()["status"] == 429 and len(server.asked) == 3 + 11 + 2


def test_only_what_changes_nothing_is_repeated_after_a_reset(against):
    client, server = against(in_turn(hang_up, fine, hang_up, hang_up))
    assert client.send()["status"] == 200
    assert "the connection ended with no reply" in client.send(method="POST", body={})["error"]
    assert client.send(method="POST", body={}, dryRun=True)["status"] == 200
    assert [method for method, _, _ in server.asked] == ["GET"] * 2 + ["POST"] * 3


def test_a_connection_closed_while_idle_is_not_used(against):
    client, server = against(fine)
    client.send()
    server.cut()
    assert client.send(method="POST", body={})["status"] == 200


@pytest.mark.parametrize("sent, told", [
    (b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{}", "ended in the middle of the reply"),
    (b"SSH-2.0-OpenSSH\r\n\r\n", "the reply is not HTTP/1.1"),
    (b"HTTP/1.1 200 OK\r\n\r\n<html>", "the reply is not JSON"),
    (b"HTTP/1.1 502 x\r\n\r\n\x1b[2Jgone", "502 Bad Gateway: \\x1b[2Jgone"),
    (b"HTTP/1.1 200 OK\r\n\r\n" + b" " * 101, "the reply is over 100 bytes"),
])
def test_a_bad_reply_is_explained(against, sent, told):
    client, _ = against(lambda request: (request.wfile.write(sent), hang_up(request)))
    assert told in client.send(limit=100)["error"]


def test_a_reply_may_be_as_large_as_its_limit(against):
    sent = b"HTTP/1.1 200 OK\r\n\r\n{}" + b" " * 98
    client, _ = against(lambda request: (request.wfile.write(sent), hang_up(request)))
    assert client.send(limit=100)["status"] == 200


def test_a_silent_server_meets_the_deadline(against, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        entry = {"server": f"https://127.0.0.1:{mute.getsockname()[1]}",
                 "certificate-authority": tmp_path / "ca.crt"}
        with Driver(tmp_path, kubeconfig=write_kubeconfig(tmp_path / "mute", entry, {})) as client:
            reply = client.send(timeoutMs=300)
    assert reply["timedOut"] and "timed out after 0.3 s while" in reply["error"]

    client, server = against(fine)
    client.send()
    server.answer = lambda request: request.rfile.read(1)
    assert "while waiting for the reply" in client.send(timeoutMs=100)["error"]
    assert "timed out after 0.1 s" in client.send(maxTimeoutMs=100)["error"]


GET = {"verb": "get", "apiVersion": "v1", "resource": "namespaces", "name": "a"}


def namespace(request):
    request.reply(200, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a"}})


def stay_silent(request):
    request.rfile.read(1)


def hang_with_a_full_pool(client, server, size=4):
    """Leaves the client with idle connections that will never answer. New connections work."""
    together = threading.Barrier(size, timeout=PATIENCE)
    server.answer = lambda request: (together.wait(), fine(request))
    client.send(copies=size)
    hung = list(server.connections)
    server.answer = lambda request: (stay_silent if request.connection in hung else namespace)(
        request)
    server.asked.clear()


def test_a_get_leaves_the_connections_of_a_hung_server(against):
    client, server = against(fine)
    hang_with_a_full_pool(client, server)
    assert client.send(**GET)["status"] == 200
    assert client.send(method="POST", body={})["status"] == 200
    assert [method for method, _, _ in server.asked] == ["GET", "GET", "POST"]


@pytest.mark.parametrize("request_", [{"method": "POST", "body": {}}, {**GET, "once": True}])
def test_what_may_not_be_repeated_times_out_and_empties_the_pool(against, request_):
    client, server = against(fine)
    hang_with_a_full_pool(client, server)
    assert client.send(**request_, timeoutMs=1500)["timedOut"]
    assert client.send(method="POST", body={})["status"] == 200
    assert len(server.asked) == 2


def test_a_slow_server_gets_one_extra_request_and_its_first_reply_counts(against):
    client, server = against(fine)
    client.send()
    repeated = threading.Event()
    server.answer = in_turn(lambda request: (repeated.wait(PATIENCE), namespace(request)),
                            lambda request: (repeated.set(), stay_silent(request)))
    assert client.send(**GET)["status"] == 200
    server.answer = stay_silent
    server.asked.clear()
    assert client.send(**GET, timeoutMs=3300)["timedOut"] and len(server.asked) <= 2


def test_a_stalled_handshake_gets_another_connection_and_the_request_is_sent_once(against):
    client, server = against(fine)
    stalled, handle = [], server.process_request
    server.process_request = lambda connection, address: (
        stalled.append(connection) if len(stalled) < 2 else handle(connection, address))
    assert client.send(method="POST", body={})["status"] == 200 and len(server.asked) == 1
    for connection in stalled:
        connection.close()


def test_a_call_opens_at_most_four_connections(against):
    client, server = against(fine)
    stalled = []
    server.process_request = lambda connection, _: stalled.append(connection)
    assert "timed out after 4.5 s" in client.send(timeoutMs=4500)["error"] and len(stalled) <= 4
    for connection in stalled:
        connection.close()


def test_64_requests_run_side_by_side_and_the_others_wait(against):
    together, places = threading.Barrier(64, timeout=PATIENCE), threading.Semaphore(64)

    def answer(request):
        if not places.acquire(blocking=False):
            together.abort()
        together.wait()
        places.release()
        fine(request)

    client, _ = against(answer, "http://127.0.0.1:{}")
    assert [reply["status"] for reply in client.send(copies=128)] == [200] * 128


def test_slow_requests_make_room_for_those_that_wait(against):
    together = threading.Barrier(100, timeout=PATIENCE)

    def answer(request):
        together.wait()
        fine(request)

    client, _ = against(answer, "http://127.0.0.1:{}")
    replies = client.send(copies=100, maxInFlight=25, slowMs=20)
    assert [reply["status"] for reply in replies] == [200] * 100


def test_a_list_whose_token_always_expires_fails(against):
    def answer(request):
        if "continue=" in request.path:
            return request.reply(410, {"kind": "Status", "code": 410, "message": "too old"})
        request.reply(200, {"items": [{"metadata": {"name": "a"}}], "metadata": {"continue": "t"}})

    client, _ = against(answer)
    assert "too old" in client.run(do="list", apiVersion="v1", resource="pods", span=True)["error"]


def test_discovery_of_an_old_server_equals_the_aggregated_one(cluster, against, tmp_path):
    def old_server(request):
        if request.path == "/apis/batch/v1":
            return request.reply(503, "service unavailable")
        reply = cluster.api.request("GET", request.path)
        request.reply(reply.status, reply.text)

    with Driver(tmp_path, kubeconfig=cluster.kubeconfig) as client:
        aggregated = client.run(do="discover")
    legacy = against(old_server, "http://127.0.0.1:{}")[0].run(do="discover")
    assert legacy["unavailable"] == ["batch/v1"]
    assert legacy["resources"] == [row for row in aggregated["resources"] if row[0] != "batch/v1"]
    for row in (["v1", "Namespace", "namespaces", False, True, True],
                ["v1", "Binding", "bindings", True, True, False],
                ["autoscaling/v1", "HorizontalPodAutoscaler", "horizontalpodautoscalers",
                 True, False, True]):
        assert row in legacy["resources"]
