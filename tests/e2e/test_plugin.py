"""The binary as a kubectl plugin."""

import os
import re
import subprocess

import pytest

from support.api import reference
from support.system import find_tool
from support.usher import usher_environment


@pytest.fixture
def kubectl_usher(usher):
    (usher.folder / "kubectl-usher").symlink_to(usher.path)

    def run(*args, status=0):
        result = subprocess.run(
            [find_tool("kubectl"), "usher", *map(str, args)], capture_output=True, text=True,
            env=usher_environment(PATH=f"{usher.folder}{os.pathsep}{os.environ['PATH']}"))
        assert result.returncode == status, result.stderr
        return result.stdout + result.stderr
    return run


def test_help_names_the_plugin(usher, kubectl_usher):
    assert "Usage: kubectl usher COMMAND" in kubectl_usher("--help")
    assert "Usage: kubectl usher COMMAND" in kubectl_usher(status=2)
    text = kubectl_usher("check", "--help")
    assert "Usage: kubectl usher check" in text and "| kubectl usher check" in text
    assert not re.search("(?<!kubectl )usher check", text)
    assert kubectl_usher("--version") == usher.run("--version").stdout
    assert "kubectl usher" not in usher.run("check", "--help").stdout


def test_advice_names_the_plugin_and_the_status_comes_through(kubectl_usher):
    assert "'kubectl usher --help' lists" in kubectl_usher("zzzzzz", status=2)
    # A plain-HTTP URL is never dialled.
    assert "then: kubectl usher probe https://127.0.0.1:10259/healthz" in kubectl_usher(
        "probe", "http://127.0.0.1:10251", status=1)


def test_doctor_and_explain_reach_a_cluster(usher, cluster, kubectl_usher):
    access = ["--kubeconfig", cluster.kubeconfig]
    assert '"findings"' in kubectl_usher("doctor", "--read-only", "-o", "json", *access)
    manifest = usher.write("a.yaml", reference("v1", "ConfigMap", "plugin"))
    assert "Allowed, in a server-side dry run" in kubectl_usher("explain", manifest, *access)
