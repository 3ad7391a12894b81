"""The memory of the static binary: under a limit, and over many requests.

SOAK_REQUESTS sets the length of the soak. With `-s`, each test prints what it measured.
"""

import collections
import contextlib
import json
import os
import random
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.load import descriptors, memory
from support.system import PATIENCE, ROOT
from support.usher import release_binary, review_of
from support.wire import (Wire, chunked, forbid, head, metrics, post, review_bytes, stamp,
                          wait_for_metric, zeros)

KIB, MIB = 1024, 1024 * 1024
SOAK_REQUESTS = int(os.environ.get("SOAK_REQUESTS", 20_000))
BATCH = 100


@pytest.fixture
def start(serve, usher):
    policies = usher.write("policies.yaml", *forbid("bad"), *stamp())
    return lambda *args: serve("-p", policies, "--threads", "4", *args,
                               program=release_binary("usher-static"))


def outcome(server, request):
    """The status; or None if the connection was closed, which is shedding too."""
    with contextlib.suppress(OSError, IndexError), Wire(server) as wire:
        reply = wire.ask(request)
        assert reply.status != 200 or "no bad" in reply.text
        return reply.status


@pytest.mark.parametrize("limit", map(int, os.environ.get("MEMORY_LIMITS", "64").split()))
def test_the_worst_load_stays_within_the_memory_limit(start, limit):
    server = start("--max-memory", f"{limit}Mi", "--request-timeout", "1h")
    fitted = {key: int(server.log.partition(f" {key}=")[2].split()[0])
              for key in ("max_body", "max_request_memory", "max_connections")}
    deep = review_bytes(bad="").replace(b'"data"', b'"a": %s, "data"' % (b"[" * 9990 + b"]" * 9990))
    requests = [post(zeros(fitted["max_body"] // 2 - KIB, bad="")),
                post(zeros(fitted["max_request_memory"] // 50, bad="")),
                post(review_bytes(fitted["max_body"], bad="")),
                post(review_bytes(uid="u" * (fitted["max_body"] // 8), bad="")), post(deep)]
    with contextlib.ExitStack() as stack:
        # Meanwhile, clients that stop in a head, and ones that announce the largest ClientHello.
        for _ in range(min(fitted["max_connections"] // 8, 200)):
            wire = stack.enter_context(Wire(server))
            wire.ask(post(review_bytes()))
            wire.send(head(X="x" * 60_000)[:-1])
        for _ in range(200):
            plain = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            plain.sendall(b"\x16\x03\x01\x00\x08\x01\x02\x00\x00\x03\x03\x00\x00")
        with ThreadPoolExecutor(16) as pool:
            statuses = collections.Counter(pool.map(lambda r: outcome(server, r), requests * 8))
    peak = memory(server, "VmHWM")
    print(f"\nlimit {limit} MiB: peak {peak / MIB:.0f} MiB; {dict(statuses)}; {fitted}")
    assert peak < limit * MIB
    assert statuses[200] >= 8 and set(statuses) <= {200, 500, 503, None}
    wait_for_metric(server, "usher_buffered_bytes", 0)


def test_the_defaults_take_the_costliest_review_that_an_api_server_sends(start):
    obj = json.loads(zeros(3 * MIB // 2, bad=""))["request"]["object"]
    body = json.dumps(review_of(obj, "UPDATE", obj), separators=(",", ":")).encode()
    server = start("--max-memory", "1280Mi")
    assert outcome(server, post(body)) == 200
    print(f"\n{len(body) / MIB:.0f} MiB: peak {memory(server, 'VmHWM') / MIB:.0f} MiB")


# Requests that leave the connection open, each with its status and how often it is sent.
MIXED = [
    (post(review_bytes()), 200, 300),
    (post(review_bytes(bad="")), 200, 200),
    (post(review_bytes(), path="/mutate"), 200, 200),
    (post((ROOT / "examples/argo-ttl/review.json").read_bytes(), path="/mutate"), 200, 100),
    (head(Transfer_Encoding="chunked") + chunked(review_bytes(), 50), 200, 50),
    (post(review_bytes().replace(b'"data"', b'"other"')), 200, 50),
    (post(review_bytes(100_000)), 200, 2),
    (post(zeros(200_000)), 500, 1),
    (post(review_bytes()[:-9]), 400, 40),
    (post(b"[" * 11_000), 400, 2),
    (post(json.dumps({"kind": "Pod"}).encode()), 400, 20),
    (post(b"{}", path="/nowhere"), 404, 20),
    (head(method="GET"), 405, 10),
    (head(path="/readyz?verbose", method="GET"), 200, 10),
    (head(path="/metrics", method="GET"), 200, 1),
]
# Each connection ends with one of these. With no status, the client leaves at once.
ENDINGS = [
    (head(99 * MIB), 413),
    (head(X="x" * 70_000), 431),
    (b"\x00\x01 nonsense\r\n\r\n", 400),
    (head(Transfer_Encoding="chunked") + b"zz\r\n", 400),
    (post(review_bytes(100_000))[:80_000], None),
    (post(review_bytes())[:20], None),
    (post(review_bytes(uid="u" * 500_000)), None),
]


def visit(server, seed):
    """Makes one failed handshake, and one connection of BATCH requests."""
    chance = random.Random(seed)
    with socket.create_connection(("127.0.0.1", server.port), PATIENCE) as plain:
        plain.sendall(chance.choice([b"\x16\x03\x01", b"GET / HTTP/1.1\r\n\r\n", b"\xff" * 9]))
    batch = chance.choices(MIXED, [weight for *_, weight in MIXED], k=BATCH - 1)
    with Wire(server) as wire:
        for at in range(0, len(batch), 10):
            wire.send(b"".join(request for request, *_ in batch[at:at + 10]))
            for _, status, _ in batch[at:at + 10]:
                assert wire.reply().status == status
        request, status = chance.choice(ENDINGS)
        wire.send(request)
        assert status is None or wire.reply().status == status


def test_a_soak_leaves_memory_flat_and_no_descriptor_open(start):
    server = start("--pack", "argo-ttl", "--max-request-memory", "2Mi")

    def at_rest():
        server.wait_until(lambda: sum(value for name, value in metrics(server).items()
                                      if name.startswith("usher_connections")) == 1, "all had left")
        counts = metrics(server)
        assert counts["usher_buffered_bytes"] == counts["usher_body_bytes_in_flight"] == 0
        return memory(server)

    # One connection for each thread, whose stack the deepest request then fills.
    with contextlib.ExitStack() as stack:
        for wire in [stack.enter_context(Wire(server)) for _ in range(4)]:
            assert all(wire.ask(request).status == status for request, status, _ in MIXED)
    at_rest()
    before, visits, levels = descriptors(server), SOAK_REQUESTS // BATCH // 10, []
    with ThreadPoolExecutor(4) as pool:
        for tenth in range(10):
            server.send_signal(signal.SIGHUP)
            list(pool.map(lambda seed: visit(server, seed),
                          range(tenth * visits, (tenth + 1) * visits)))
            levels.append(at_rest())
    print(f"\nMiB after each tenth: {[round(level / MIB, 1) for level in levels]}; "
          f"descriptors: {before}, then {descriptors(server)}")
    server.wait_until(lambda: descriptors(server) <= before, "the descriptors were closed")
    # The allocator holds on to a megabyte or two for a while.
    server.wait_until(lambda: memory(server) < max(levels[:5]) + MIB, "the memory was given back")
