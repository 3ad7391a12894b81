"""The time from starting a server to its first verdict, the client's handshake included."""

import http.client
import json
import ssl
import time
from collections.abc import Callable
from pathlib import Path

from answers import Expectation, adds_ttl, require
from measure import CLIENT_CPU, interleave, on_cpu
from report import Report
from servers import Server, Servers
from support.system import PATIENCE
from workload import WORKFLOW_REVIEW

ROUNDS = 40
POLL_SECONDS = 0.0001


def tls_context(servers: Servers) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=servers.ca.cert)
    # Or the system might prefer P-384, which no API server does, and which takes longer.
    context.set_ecdh_curve("prime256v1")
    return context


def time_first_answer(begin: Callable[[], Server], context: ssl.SSLContext,
                      review: Path = WORKFLOW_REVIEW, expect: Expectation = adds_ttl) -> float:
    body = review.read_bytes()
    server = begin()
    connection = http.client.HTTPSConnection("127.0.0.1", server.port, context=context,
                                             timeout=PATIENCE)
    while True:
        try:
            connection.connect()
            break
        except ConnectionRefusedError:
            require(time.monotonic() - server.began < PATIENCE, server.name, server.process.log)
            time.sleep(POLL_SECONDS)
    connection.request("POST", server.path, body, {"Content-Type": "application/json"})
    answer = connection.getresponse().read()
    took = time.monotonic() - server.began
    connection.close()
    server.stop()
    require(expect(json.loads(answer)["response"]), server.name, answer)
    return took


def run(folder: Path, report: Report) -> None:
    with Servers(folder) as servers, on_cpu(CLIENT_CPU):
        context = tls_context(servers)
        own, go = interleave([servers.usher_ttl, servers.go],
                             lambda begin: time_first_answer(begin, context), ROUNDS)
    report.compare("Start to first answer", own, ("Go", go, 1.2))
