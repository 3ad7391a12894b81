"""Each limit of `usher serve`, from both sides."""

import contextlib
import socket

import pytest

from support.system import PATIENCE
from support.wire import (Wire, chunked, forbid, head, metrics, post, review_bytes,
                          wait_for_metric)

MIB = 1024 * 1024
IN_FLIGHT = "usher_body_bytes_in_flight"


@pytest.fixture
def start(serve, usher):
    return lambda *args: serve("-p", usher.write("policy.yaml", *forbid("bad")), *args)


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
    wide = review_bytes().replace(b'"data"', b'"list": [' + b"0," * 200_000 + b'0], "data"')
    reply = wire.ask(post(wide))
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


def test_a_body_that_finds_no_room_is_told_to_come_back(start, connect):
    server = start("--max-body", "1Mi", "--max-bodies-in-flight", "1Mi", "--request-timeout", "1s")
    # Each stalls and loses the room in its turn, and there are too many for all to have one.
    wires = [connect(server) for _ in range(20)]
    replies = [wire.reply() for wire in [wire.send(head(MIB)) for wire in wires]]
    assert {reply.status for reply in replies} == {408, 503}
    assert all(reply.headers["Retry-After"] == "1" for reply in replies if reply.status == 503)
    assert metrics(server)[dropped("body_memory")] >= 1


def test_a_stalled_body_gives_up_its_room(start, connect):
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
