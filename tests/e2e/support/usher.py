"""Runs the binary under test. A crash or a sanitizer's report always fails the test."""

import base64
import functools
import json
import os
import pty
import subprocess
from pathlib import Path

import pytest
import yaml

from support.admission import webhook_configuration
from support.https import Client
from support.system import (PATIENCE, ROOT, Process, environment, free_port, read_terminal,
                            unique_name)

# The sanitizers' own status is 1, which would pass for a denial.
SANITIZER_STATUS = 86
QUESTION = "Go on? [y/N]"


def usher_environment(**changes):
    options = f"exitcode={SANITIZER_STATUS}"
    return environment(ASAN_OPTIONS=options, LSAN_OPTIONS=options, TSAN_OPTIONS=options,
                       UBSAN_OPTIONS=f"{options}:print_stacktrace=1", **changes)


def find_usher():
    path = Path(os.environ.get("USHER") or ROOT / "build" / "usher").resolve()
    if not os.access(path, os.X_OK):
        pytest.exit(f"no program at {path}: run scripts/build, or name the binary in USHER", 2)
    return path


@functools.cache
def release_binary(name="usher"):
    """The optimised `usher` or `usher-static`, for what sanitizers would change, such as memory."""
    build = f"source scripts/common.sh && build_release_target {name}"
    result = subprocess.run(["bash", "-c", build], cwd=ROOT, capture_output=True, text=True,
                            timeout=900)
    assert result.returncode == 0, result.stderr
    return ROOT / "build" / name


def review_of(obj, operation="CREATE", old=None, **request):
    """An AdmissionReview that leaves the kind and the resource to be taken from the object."""
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
            "request": {"uid": "test", "operation": operation, "object": obj, "oldObject": old,
                        **request}}


def patch_of(response):
    """The JSON Patch in the `response` of an AdmissionReview; empty if there is none."""
    return json.loads(base64.b64decode(response["patch"])) if "patch" in response else []


class Usher:
    """Runs commands in `folder`, so that messages name files by short paths."""

    def __init__(self, folder, program=None, prefix=()):
        self.path, self.folder, self.prefix = program or find_usher(), Path(folder), prefix

    def write(self, name, *documents):
        """Writes text, bytes or objects to a file in the folder, and returns its whole path."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if len(documents) == 1 and isinstance(documents[0], (str, bytes)):
            contents = documents[0]
        elif path.suffix == ".json":
            contents = "".join(json.dumps(document) + "\n" for document in documents)
        else:
            contents = yaml.safe_dump_all(documents, sort_keys=False)
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    def run(self, *args, stdin="", status=0, env=None):
        """`stdin` is text, or an object to send as JSON. `status` is that expected, or None."""
        result = subprocess.run(
            [*self.prefix, self.path, *map(str, args)], cwd=self.folder,
            env=usher_environment(**(env or {})),
            input=stdin if isinstance(stdin, str) else json.dumps(stdin),
            capture_output=True, encoding="utf-8", errors="replace", timeout=PATIENCE)
        assert result.returncode in ((0, 1, 2) if status is None else (status,)), (
            f"usher {' '.join(map(str, args))}\n{result.stdout[-2000:]}{result.stderr[-6000:]}")
        return result

    def answer(self, answer, *args, status=0, meanwhile=lambda: None):
        """Runs at a terminal, answers any question after `meanwhile`, and gives what was shown."""
        ours, theirs = pty.openpty()
        process = subprocess.Popen([*self.prefix, self.path, *map(str, args)], cwd=self.folder,
                                   env=usher_environment(), stdin=theirs, stdout=theirs,
                                   stderr=theirs)
        os.close(theirs)
        try:
            shown = read_terminal(ours, until=QUESTION)
            if QUESTION in shown:
                meanwhile()
                os.write(ours, f"{answer}\n".encode())
                shown += read_terminal(ours)
            assert process.wait(PATIENCE) == status, shown
        finally:
            process.kill()
            os.close(ours)
        return shown.replace("\r", "")

    def check(self, *args, stdin=""):
        """The `results` of `usher check -o json`, which must reach a verdict on every input."""
        result = self.run("check", "-o", "json", *args, stdin=stdin, status=None)
        assert result.returncode != 2, result.stderr
        return json.loads(result.stdout)["results"]


class Server(Process):
    """`usher serve` on a free port, with a certificate of its own unless `ca_file` is given.

    It is ready at the start of a `with` block, and must end cleanly at its end.
    `prefix` is a command that runs the rest of its arguments.
    """

    def __init__(self, folder, *args, port=None, ca_file=None, env=None, ready_path="/readyz",
                 program=None, prefix=()):
        home = Path(folder, unique_name("serve"))
        home.mkdir()
        self.port, self.ca_file = port or free_port(), ca_file or home / "ca.crt"
        self.url = f"https://127.0.0.1:{self.port}"
        self.client, self._ready_path = Client(self.port, self.ca_file), ready_path
        command = [*prefix, program or find_usher(), "serve", "--port", self.port,
                   *([] if ca_file else ["--cert-dir", home]), *args]
        super().__init__(command, home / "usher.log", usher_environment(**(env or {})))

    def __enter__(self):
        try:
            self.wait_until(lambda: self.client.answers(self._ready_path), "it was ready")
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.client.close()
        status = self.stop()
        assert status == 0, f"usher serve ended with status {status}:\n{self.log[-6000:]}"

    def review(self, path, review):
        """Posts an AdmissionReview, and returns the `response` of the answer."""
        reply = self.client.request("POST", path, review)
        assert reply.status == 200, reply.text
        return reply.json["response"]

    def configuration(self, phase, rules, **fields):
        """For in_force. `phase` is "Mutating" or "Validating"."""
        path = {"Mutating": "/mutate", "Validating": "/validate"}[phase]
        return webhook_configuration(phase, self.url + path, self.ca_file, rules, **fields)
