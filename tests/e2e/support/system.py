"""Processes, ports, waiting, and finding the programs that the tests need."""

import contextlib
import collections
import os
import shutil
import signal
import socket
import subprocess
import time
import uuid
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
KUBERNETES_RELEASE = "1.34"
COSIGN_RELEASE = "3.0.4"

# Only a failing test waits this long, so it can be generous to a busy machine.
PATIENCE = 90


def unavailable(reason):
    """Skips the test. In CI it fails instead, since nobody reads the skips there."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"{reason} (CI=true forbids skipping)", pytrace=False)
    pytest.skip(reason)


def find_tool(name):
    """The path of etcd, kube-apiserver, kubectl, helm or another program.

    The folder of kube-apiserver comes before PATH, where kubectl may be of any release.
    """
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folders = [os.environ.get("KUBEBUILDER_ASSETS"),
               cache / "usher" / f"kubernetes-{KUBERNETES_RELEASE}" / "bin",
               cache / "usher" / f"cosign-{COSIGN_RELEASE}" / "bin"]
    if server := shutil.which("kube-apiserver"):
        folders.append(Path(server).parent)
    folders += [os.environ.get("PATH"), *(cache / "usher" / package / "usr" / "bin"
                                          for package in ("etcd", "prometheus", "registry"))]
    found = shutil.which(name, path=os.pathsep.join(str(folder) for folder in folders if folder))
    if not found:
        unavailable(f"{name} was not found: run scripts/test, which installs it where it can, or "
                    f"put that of Kubernetes {KUBERNETES_RELEASE} on PATH or in KUBEBUILDER_ASSETS")
    return found


# A port stays free until its server starts, and until then the kernel may offer it again.
_recent_ports: collections.deque[int] = collections.deque(maxlen=100)


def free_port():
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        if port not in _recent_ports:
            _recent_ports.append(port)
            return port


def unique_name(prefix):
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


def wait_until(condition, what, timeout=PATIENCE):
    """Polls until `condition()` is true, and returns what it gave."""
    deadline, pause = time.monotonic() + timeout, 0.01
    while not (result := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"gave up waiting for {what} after {timeout} s")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return result


def environment(**changes):
    """This process's environment, less whatever could lead a child off this machine."""
    kept = {name: value for name, value in os.environ.items()
            if not name.lower().endswith("_proxy")
            and not name.startswith(("KUBERNETES_", "COSIGN_"))}
    return {**kept, "KUBECONFIG": os.devnull, "DOCKER_CONFIG": os.devnull,
            **{k: str(v) for k, v in changes.items()}}


def read_terminal(descriptor, until=None):
    """What a terminal shows, up to a text, or else until its program ends."""
    shown = b""
    with contextlib.suppress(OSError):
        while not (until and until.encode() in shown):
            shown += os.read(descriptor, 4096)
    return shown.decode()


class Process:
    """A program in the background, whose output goes to a file."""

    def __init__(self, command, log_path, env=None):
        self.command = [str(word) for word in command]
        self.log_path = Path(log_path)
        with self.log_path.open("wb") as log:
            self.popen = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stdout=log,
                                          stderr=log, env=env or environment())

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def wait_until(self, condition, what, timeout=PATIENCE):
        """As wait_until, but fails at once, with the log, if the program ends."""
        def poll():
            status, result = self.popen.poll(), condition()
            if not result and status is not None:
                pytest.fail(f"{self.command[0]} ended with status {status} before {what}:\n"
                            f"{self.log[-4000:]}", pytrace=False)
            return result
        return wait_until(poll, f"{what} (see {self.log_path})", timeout)

    def wait_for_log(self, text, times=1):
        self.wait_until(lambda: self.log.count(text) >= times, f"the log line {text!r}")

    def send_signal(self, number):
        self.popen.send_signal(number)

    def stop(self, number=signal.SIGTERM):
        """Ends the program if it still runs, and returns its exit status."""
        self.send_signal(number)
        try:
            return self.popen.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            self.popen.kill()
            self.popen.wait()
            raise
