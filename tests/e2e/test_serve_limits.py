"""Each limit of `usher serve`, from both sides."""

import contextlib
import os
import resource
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.admission import json_patch, mutating_policy
from support.system import PATIENCE, find_tool, unavailable
from support.wire import (CONFIG_MAPS, Wire, chunked, forbid, head, metrics, post, review_bytes,
                          wait_for_metric, zeros)

KIB, MIB = 1024, 1024 * 1024
BUFFERED = "usher_buffered_bytes"
IN_FLIGHT = "usher_body_bytes_in_flight"


@pytest.fixture
def start(serve, usher):
    policy = usher.write("policy.yaml", *forbid("bad"))
    return lambda *args, **options: serve("-p", policy, *args, **options)


@pytest.fixture
def connect():
    with contextlib.ExitStack() as stack:
        yield lambda server: stack.enter_context(Wire(server))


def dropped(reason):
    return f'usher_dropped_total{{reason="{reason}"}}'


def test_the_default_body_limit(start, connect):
    wire = connect(start())
    assert wire.ask(post(review_bytes(32 * MIB))).status == 200
    assert wire.ask(head(32 * MIB + 1)).status == 413


@pytest.mark.parametrize("frame", [
    post, lambda body: head(Transfer_Encoding="chunked") + chunked(body, 50_000),
], ids=["sized", "chunked"])
def test_a_client_that_sends_too_much_before_reading_gets_its_413(start, connect, frame):
    server = start("--max-body", "1Mi")
    assert connect(server).ask(frame(review_bytes(MIB))).status == 200
    for size in MIB + 1, 20 * MIB:
        reply = connect(server).ask(frame(review_bytes(size)))
        assert reply.status == 413 and "1048576 bytes: see --max-body" in reply.text
    wait_for_metric(server, IN_FLIGHT, 0)


def test_a_review_that_runs_out_of_memory_is_not_allowed(start, connect):
    wire = connect(start("--max-request-memory", "1Mi"))
    reply = wire.ask(post(zeros(200_000)))
    assert reply.status == 500 and "--max-request-memory" in reply.text
    assert wire.ask(post(review_bytes())).json["response"]["allowed"]


@pytest.mark.parametrize("threads", [1, 2])
def test_large_bodies_wait_for_room_while_small_ones_pass(start, connect, threads):
    server = start("--max-body", "1Mi", "--max-bodies-in-flight", "1536Ki", "--threads", threads,
                   "--request-timeout", "1h")
    body = review_bytes(MIB)
    first = connect(server).begin(MIB)
    second = connect(server).send(head(MIB, Expect="100-continue"))
    assert connect(server).ask(post(review_bytes(64 * 1024))).status == 200
    assert metrics(server)[IN_FLIGHT] == MIB

    assert first.ask(body).status == 200
    assert second.reply().status == 100
    third = connect(server).send(head(Transfer_Encoding="chunked"))
    third.send(chunked(review_bytes(99_000), 999))
    second.close()
    assert third.reply().status == 200
    wait_for_metric(server, IN_FLIGHT, 0)


def test_a_body_that_finds_no_memory_is_told_to_come_back(start, connect):
    server = start("--max-body", "1Mi", "--max-bodies-in-flight", "1Mi", "--request-timeout", "1s")
    # Each reserves the body memory in turn and stalls, so the last ones time out waiting for it.
    wires = [connect(server) for _ in range(20)]
    replies = [wire.reply() for wire in [wire.send(head(MIB)) for wire in wires]]
    assert {reply.status for reply in replies} == {408, 503}
    assert all(reply.headers["Retry-After"] == "1" for reply in replies if reply.status == 503)
    assert metrics(server)[dropped("body_memory")] >= 1


def test_a_stalled_body_gives_up_its_memory(start, connect):
    server = start("--max-body", "1Mi", "--max-bodies-in-flight", "1Mi", "--request-timeout", "15s")
    stalled = connect(server).begin(MIB)
    assert connect(server).ask(post(review_bytes(MIB))).status == 200
    assert stalled.reply().status == 408


def test_slow_and_silent_clients_are_let_go(start, connect):
    server = start("--request-timeout", "1s", "--idle-timeout", "1s")
    idle = connect(server)
    assert idle.ask(post(review_bytes())).status == 200
    in_head, in_body = connect(server).send(b"POST /val"), connect(server).send(head(9) + b"{")
    with socket.create_connection(("127.0.0.1", server.port), PATIENCE) as in_handshake:
        in_handshake.sendall(b"\x16")
        assert in_handshake.recv(1) == b""
    assert (in_head.reply().status, in_body.reply().status) == (408, 408)
    assert idle.is_closed()
    counts = metrics(server)
    assert (counts[dropped("slow_client")], counts[dropped("handshake")]) == (2, 1)


def test_a_client_that_never_reads_is_let_go(start, connect):
    server = start("--request-timeout", "3s")
    connect(server).send(post(review_bytes(uid="u" * (8 * MIB))))
    server.wait_for_log("the reply was not read in time")
    wait_for_metric(server, IN_FLIGHT, 0)


def test_connections_are_spread_and_limited(start, connect):
    server = start("--max-connections", "6", "--threads", "3")
    wires = []
    for _ in range(6):
        wires.append(connect(server))
        assert wires[-1].ask(post(review_bytes())).status == 200
    counts = metrics(server)
    assert [counts[f'usher_connections{{thread="{i}"}}'] for i in (1, 2, 3)] == [2, 2, 2]

    refused = connect(server).ask(post(review_bytes()))
    assert (refused.status, refused.headers["Retry-After"]) == (503, "1")
    assert server.client.answers("/readyz")
    wires[0].close()
    wait_for_metric(server, 'usher_connections{thread="1"}', 1)
    assert connect(server).ask(post(review_bytes())).status == 200


def test_idle_strangers_lock_nobody_out(start, connect):
    server = start("--max-connections", "4")
    working = connect(server)
    assert working.ask(post(review_bytes())).status == 200
    strangers = [connect(server) for _ in range(10)]
    assert strangers[0].is_closed()
    assert connect(server).ask(head(path="/readyz", method="GET")).text == "ok"
    assert working.ask(post(review_bytes())).status == 200


def test_a_burst_of_connections_waits_its_turn(start):
    # This memory limit allows ten connections that have sent no review, and 32 that have.
    server = start("--max-memory", "28Mi", "--threads", "1")
    context = ssl.create_default_context(cafile=server.ca_file)
    with contextlib.ExitStack() as stack:
        burst = [stack.enter_context(socket.create_connection(("127.0.0.1", server.port), PATIENCE))
                 for _ in range(25)]
        for plain in burst[0], burst[-1]:
            with context.wrap_socket(plain, server_hostname="127.0.0.1") as secure:
                secure.sendall(post(review_bytes()))
                assert secure.recv(12) == b"HTTP/1.1 200"
            for other in burst[1:-1]:
                other.close()


def test_a_flood_of_connections_is_not_left_in_front_of_a_probe(start):
    server = start("--max-memory", "28Mi", "--threads", "1", "--request-timeout", "1h")
    with contextlib.ExitStack() as stack:
        # If every ten of these were protected for 1.5 s, the test would time out.
        for _ in range(8 * PATIENCE):
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port), PATIENCE))
        with Wire(server) as wire:
            assert wire.ask(head(path="/livez", method="GET")).status == 200


def test_the_head_limit(start, connect):
    server = start()

    def of_size(size):
        return head(path="/healthz", method="GET", X="x" * (size - len(head(
            path="/healthz", method="GET", X=""))))

    assert connect(server).ask(of_size(64 * KIB)).status == 200
    assert connect(server).ask(of_size(64 * KIB + 1)).status == 431


def test_few_descriptors_mean_few_connections(start, connect):
    server = start("--threads", "1", prefix=["prlimit", "--nofile=80"])
    assert "files=80 connections=5" in server.log
    wires = [connect(server).send(post(review_bytes())) for _ in range(5)]
    assert [wire.reply().status for wire in wires] == [200] * 5
    assert connect(server).ask(post(review_bytes())).status == 503


def test_with_no_descriptor_left_a_stranger_makes_way_and_then_callers_wait(start, connect):
    server = start()
    first = connect(server)
    assert first.ask(post(review_bytes())).status == 200
    stranger = connect(server)
    # The kernel gives out only descriptors below the limit, and all of those are in use.
    in_use = {int(fd) for fd in os.listdir(f"/proc/{server.popen.pid}/fd")}
    lowest_free = min(set(range(len(in_use) + 1)) - in_use)
    resource.prlimit(server.popen.pid, resource.RLIMIT_NOFILE, (lowest_free, lowest_free))

    # The first evicts the connection that asked for /readyz, and the second evicts `stranger`.
    for _ in range(2):
        assert connect(server).ask(post(review_bytes())).status == 200
    assert stranger.is_closed()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(lambda: connect(server).ask(post(review_bytes())).status)
        server.wait_for_log("cannot accept a connection")
        first.close()
        assert waiting.result() == 200


def test_a_review_that_needs_more_than_a_threads_share_gets_its_turn(start, connect):
    server = start("--max-memory", "64Mi", "--threads", "4")
    assert "max_body=5242880 " in server.log and "max_request_memory=11796480 " in server.log
    wires = [connect(server) for _ in range(8)]
    for wire in wires:
        wire.send(post(zeros(70_000, bad="")))
    assert all("no bad" in wire.reply().text for wire in wires)
    reply = wires[0].ask(post(zeros(1_000_000)))
    assert reply.status == 500 and "raise the memory limit" in reply.text
    assert metrics(server)['usher_reviews_total{route="validate",verdict="denied"}'] == 8


def test_flags_outrank_the_memory_limit(start):
    server = start("--max-memory", "16Mi", "--max-body", "8Mi", "--max-connections", "999")
    assert "max_body=8388608 max_bodies_in_flight=8388608" in server.log
    assert "max_connections=999" in server.log and "load could exhaust it" in server.log


def test_the_memory_limit_is_that_of_the_cgroup(start):
    script = ("mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup && mkdir memory && "
              'echo 134217728 | tee memory.max memory/memory.limit_in_bytes && exec "$@"')
    unshare = [find_tool("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "sh", "-c", script, "-", "true"], capture_output=True).returncode:
        unavailable("standing in for the cgroup's files needs user namespaces")
    assert " memory=134217728 " in start(prefix=[*unshare, "sh", "-c", script, "-"]).log


def test_unfinished_small_requests_are_limited_together(start, connect):
    # This memory limit leaves 1 MiB for unfinished requests.
    server = start("--max-memory", "28Mi", "--threads", "1", "--request-timeout", "1h")
    request = post(review_bytes(64 * KIB))
    held = [connect(server).begin(64 * KIB).send(request[-64 * KIB:-1]) for _ in range(16)]
    wait_for_metric(server, BUFFERED, MIB)
    refused = connect(server).begin(64 * KIB).ask(b"{")
    assert (refused.status, refused.headers["Retry-After"]) == (503, "1")
    assert connect(server).ask(head(path="/livez", method="GET")).status == 200
    assert {wire.ask(request[-1:]).status for wire in held} == {200}
    wait_for_metric(server, BUFFERED, 0)


def test_a_reply_needs_room_too(serve, usher, connect):
    copies = json_patch("lists.range(int(object.data.copies)).map(i, JSONPatch{op: 'copy', "
                        "from: '/data/filler', path: '/data/k' + string(i)})")
    policy = usher.write("p.yaml", *mutating_policy("copy", CONFIG_MAPS, mutations=[copies]))
    wire = connect(serve("-p", policy, "--max-memory", "44Mi", "--threads", "1"))
    # This memory limit leaves 2 MiB for replies, and base64 adds a third.
    for copies, status in (24, 200), (28, 503), (1, 200):
        assert wire.ask(post(review_bytes(60_000, copies=str(copies)),
                             path="/mutate")).status == status


@pytest.mark.parametrize("bindings, status", [(2, 200), (4, 500)])
def test_the_work_of_all_policies_on_a_request_is_limited(serve, usher, connect, bindings, status):
    # Each lookup counts as reading the key, so one run spends all the steps of an expression.
    costly = {"expression": "lists.range(2000).all(i, !{'a': 1}[?object.data.filler].hasValue())"}
    policy, binding = forbid("", validations=[costly], failurePolicy="Ignore")
    copies = [{**binding, "metadata": {"name": f"b{i}"}} for i in range(bindings)]
    wire = connect(serve("-p", usher.write("policy.yaml", policy, *copies)))
    reply = wire.ask(post(review_bytes(MIB)))
    assert reply.status == status
    assert ("would take too long over this request" in reply.text) == (status == 500)
