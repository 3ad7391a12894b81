"""Runs tests/tools/kube_driver.c, which puts the API client at the tests' disposal."""

import json
import subprocess
from pathlib import Path

from support.system import PATIENCE, Process, unavailable, unique_name
from support.usher import find_usher, usher_environment

WHO_AM_I = {"do": "send", "method": "POST",
            "path": "/apis/authentication.k8s.io/v1/selfsubjectreviews",
            "body": {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}}


def driver_command(options, *commands, tool="kube_driver"):
    path = find_usher().parent / "tests" / tool
    if not path.exists():
        unavailable(f"no program at {path}: build with -DUSHER_TESTS=ON, as scripts/test does")
    return [str(path), *(json.dumps(word, default=str) for word in (options, *commands))]


def write_kubeconfig(path, cluster, user):
    """`cluster` and `user` are the entries of its one context."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    }, default=str))
    return path


class ToolProcess:
    """A tool that reads and writes lines of JSON, for a `with` block. `folder` is its HOME."""

    def __init__(self, tool, folder, options, env):
        self._log = Path(folder, unique_name("driver"))
        with self._log.open("wb") as log:
            self._popen = subprocess.Popen(
                driver_command(options, tool=tool), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                stderr=log, bufsize=0, cwd=folder,
                env=usher_environment(HOME=folder, **(env or {})))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._popen.communicate(timeout=PATIENCE)
        assert self._popen.returncode == 0, self.log

    @property
    def log(self):
        return self._log.read_text()

    def write(self, command):
        try:
            self._popen.stdin.write(json.dumps(command).encode() + b"\n")
        except BrokenPipeError:
            pass  # it has said why it could not start

    def read(self):
        line = self._popen.stdout.readline()
        assert line, self.log
        return json.loads(line)


class Driver(ToolProcess):
    """One API client."""

    def __init__(self, folder, env=None, **options):
        super().__init__("kube_driver", folder, options, env)

    def run(self, **command):
        self.write(command)
        return self.read()

    def send(self, path="/version", **command):
        return self.run(do="send", path=path, **command)

    def who(self):
        """The userInfo that the API server sees."""
        reply = self.run(**WHO_AM_I)
        assert "error" not in reply, reply["error"]
        return reply["json"]["status"]["userInfo"]


class Cache(Process):
    """A watch cache, for as long as a `with` block lasts."""

    def __init__(self, folder, kubeconfig, **command):
        super().__init__(driver_command({"kubeconfig": kubeconfig}, {"do": "cache", **command}),
                         Path(folder, unique_name("cache")), usher_environment(HOME=folder))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        assert self.stop() == 0, self.log[-4000:]

    @property
    def history(self):
        return [json.loads(line) for line in self.log.split("\n")[:-1] if line.startswith("{")]

    def wait_for(self, state, names=None):
        """Until it is in that state with these objects, or with no contents at all."""
        def matches():
            last = (self.history or [{"state": None}])[-1]
            held = last.get("objects") and [obj["metadata"]["name"] for obj in last["objects"]]
            return last["state"] == state and held == names and last
        return self.wait_until(matches, f"the cache was {state} with {names}")
