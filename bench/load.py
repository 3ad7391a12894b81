"""Load from h2load: HTTP/1.1 as the API server speaks it, one request at a time on a connection."""

import re
import statistics
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from answers import Expectation, require, verify
from measure import CLIENT_CPU, cpu_seconds, interleave, on_cpu
from servers import Server

CONNECTIONS = 64


@dataclass
class Run:
    cpu: float  # the server's, in seconds for each review
    rate: float  # reviews a second


class Load:
    """One review, again and again, to one server."""

    def __init__(self, server: Server, review: Path, expect: Expectation):
        self.server, self.review = server, review
        self._answer_bytes = verify(server, review, expect)

    def send(self, count: int) -> Run:
        # Go's client, and so the API server, prefers this cipher.
        command = ["h2load", "--h1", f"--clients={CONNECTIONS}", f"--requests={count}",
                   "--tls13-ciphers=TLS_AES_128_GCM_SHA256", f"--data={self.review}",
                   "--header=content-type: application/json", self.server.url]
        cpu, began = cpu_seconds(self.server.pid), time.monotonic()
        with on_cpu(CLIENT_CPU):
            output = subprocess.run(command, capture_output=True, text=True, timeout=300).stdout
        run = Run((cpu_seconds(self.server.pid) - cpu) / count, count / (time.monotonic() - began))
        # h2load keeps no answers, but it adds up their sizes, and a wrong one has another size.
        totals = re.search(r"status codes: (\d+) 2xx.*\((\d+)\) data", output, re.S)
        require(totals is not None and int(totals[1]) == count and
                int(totals[2]) == count * self._answer_bytes,
                f"{self.server.name}, under load,", output[-900:])
        return run

    def count_for(self, seconds: float) -> int:
        """How many reviews take the server that much CPU. This also warms it up."""
        count = CONNECTIONS
        while (cpu := self.send(count).cpu) * count < seconds / 4:
            count *= 4
        return max(round(seconds / cpu), CONNECTIONS)


def contest(loads: Sequence[Load], rounds: int, seconds: float) -> list[list[Run]]:
    """The runs of each load. All last alike, so opening the connections weighs alike on all."""
    counts = {load: load.count_for(seconds) for load in loads}
    return interleave(loads, lambda load: load.send(counts[load]), rounds)


def cpu_of(runs: Sequence[Run]) -> list[float]:
    return [run.cpu for run in runs]


def rate_of(runs: Sequence[Run]) -> float:
    return statistics.median(run.rate for run in runs)
