"""Starts usher and its peers: on one CPU, on a free port of loopback, with one certificate."""

import contextlib
import os
import re
import signal
import string
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from measure import SERVER_CPU
from support.certs import make_ca, make_leaf
from support.https import Client
from support.system import Process, find_tool, free_port, unique_name
from support.usher import find_usher
from workload import POD_RULES

PEERS = Path(__file__).parent / "peers"


@dataclass
class Server:
    name: str
    port: int
    path: str
    process: Any
    client: Any
    began: float  # on the monotonic clock

    @property
    def url(self) -> str:
        return f"https://127.0.0.1:{self.port}{self.path}"

    @property
    def pid(self) -> int:
        return int(self.process.popen.pid)

    def post(self, body: bytes) -> Any:
        """On a connection of its own, which must not stay to be counted as memory."""
        with contextlib.closing(self.client):
            return self.client.request("POST", self.path, body)

    def stop(self) -> None:
        self.process.stop(signal.SIGKILL)


class Servers:
    """Use it in a `with`, whose end stops them. Each method gives a server that has just begun."""

    def __init__(self, folder: Path):
        self.folder, self.ca = folder, make_ca(folder)
        self._leaf = make_leaf(folder, self.ca)
        self._started: list[Server] = []

    def __enter__(self) -> "Servers":
        return self

    def __exit__(self, *_: object) -> None:
        for server in self._started:
            server.stop()

    def _start(self, name: str, port: int, path: str, command: Sequence[object]) -> Server:
        # It waits on its own CPU for the signal, so that its time counts from its execution.
        process = Process(["sh", "-c", 'kill -STOP $$; exec "$@"', "sh", *command],
                          self.folder / f"{unique_name('server')}.log")
        os.waitid(os.P_PID, process.popen.pid, os.WSTOPPED)
        os.sched_setaffinity(process.popen.pid, {SERVER_CPU})
        self._started.append(
            Server(name, port, path, process, Client(port, self.ca.cert), time.monotonic()))
        process.send_signal(signal.SIGCONT)
        return self._started[-1]

    def usher(self, path: str, *policies: object) -> Server:
        port = free_port()
        return self._start("usher", port, path, [
            find_usher(), "serve", "--port", port, "--threads", 1, "--tls-cert", self._leaf.cert,
            "--tls-key", self._leaf.key, *policies])

    def usher_ttl(self) -> Server:
        return self.usher("/mutate", "--pack", "argo-ttl")

    def usher_pod_rules(self, *flags: object) -> Server:
        return self.usher("/validate", "-p", POD_RULES, *flags)

    def nginx(self) -> Server:
        program, port = Path(find_tool("nginx")), free_port()
        home = self.folder / unique_name("nginx")
        home.mkdir()
        config = string.Template((PEERS / "nginx.conf").read_text()).substitute(
            modules=program.parents[1] / "lib/nginx/modules", port=port, cert=self._leaf.cert,
            key=self._leaf.key)
        (home / "nginx.conf").write_text(config)
        return self._start("nginx", port, "/",
                           [program, "-e", "stderr", "-p", home, "-c", "nginx.conf"])

    def go(self) -> Server:
        port = free_port()
        return self._start("Go", port, "/", [
            find_tool("go-webhook"), "-addr", f"127.0.0.1:{port}", "-cert", self._leaf.cert,
            "-key", self._leaf.key])

    def _opa(self, package: str) -> Server:
        port = free_port()
        # The version check is all that OPA would send off this machine.
        return self._start("OPA", port, f"/v0/data/{package}/review", [
            find_tool("opa"), "run", "--server", "--skip-version-check", "--log-level", "error",
            "--addr", f"127.0.0.1:{port}", "--tls-cert-file", self._leaf.cert,
            "--tls-private-key-file", self._leaf.key, PEERS / "opa" / f"{package}.rego"])

    def opa_ttl(self) -> Server:
        return self._opa("ttl")

    def opa_pod_rules(self) -> Server:
        return self._opa("baseline")


def describe_peers() -> str:
    def version(*command: str) -> str:
        run = subprocess.run(command, capture_output=True, text=True, check=True)
        found = re.search(r"\d+\.\d+(\.\d+)?", run.stdout + run.stderr)
        return found[0] if found else "of an unknown version"

    return (f"nginx {version('nginx', '-v')}, Go {version('go', 'version')}, "
            f"OPA {version('opa', 'version')}, conftest {version('conftest', '--version')}")
