"""`usher probe` against the real control plane, on its default ports in a network of its own."""

import contextlib
import json
import shlex
import signal
import subprocess

import pytest

from support.certs import make_ca, make_leaf, openssl
from support.network import Network
from support.system import PATIENCE, Process, find_tool
from support.usher import find_usher, usher_environment

COMPONENTS = ["kube-scheduler", "kube-controller-manager"]


class Node:
    """The components have no API server to talk to, which their health does not depend on."""

    def __init__(self, folder, network):
        self.folder, self.network = folder, network

    @contextlib.contextmanager
    def running(self, name, *flags):
        common = ["--master=https://127.0.0.1:1", "--leader-elect=false"]
        process = Process([*self.network.enter, find_tool(name),
                           *(common if name in COMPONENTS else []), *flags],
                          self.folder / f"{name}.log")
        try:
            yield process
        finally:
            process.stop(signal.SIGKILL)

    def probe(self, *args, status=1):
        result = subprocess.run(
            [*self.network.enter, find_usher(), "probe", "-o", "json", *map(str, args)],
            env=usher_environment(), capture_output=True, text=True, timeout=PATIENCE)
        assert result.returncode in ((0, 1) if status is None else (status,)), (
            result.stdout + result.stderr)
        return json.loads(result.stdout)["results"][0]

    def first_failure(self, process, *args):
        """Waits for a failure other than a refused connection or a timeout."""
        def failure():
            result = self.probe(*args, status=None)
            return result.get("cause") not in (None, "refused", "timeout") and result
        return process.wait_until(failure, "a probe failed")

    def follow(self, result, *args, moved=("", "")):
        """Runs the printed command until it passes. `moved` maps its folder to the test's."""
        words = shlex.split(result["command"].replace(*moved))
        return self.probe(*words[2:], *args, "--wait", "80s", status=0)


@pytest.fixture
def node(tmp_path):
    with contextlib.closing(Network()) as network:
        yield Node(tmp_path, network)


@pytest.mark.parametrize("name", COMPONENTS)
def test_the_default_certificate_and_the_advice_to_keep_it(node, name):
    with node.running(name) as process:
        result = node.first_failure(process, name)
    assert result["cause"] == "self-signed"
    assert f"--cert-dir=/var/lib/{name}" in result["fix"]
    with node.running(name, f"--cert-dir={node.folder}/{name}"):
        assert node.follow(result, moved=("/var/lib", str(node.folder)))["checks"]


@pytest.mark.parametrize("name, retired, readyz", [("kube-scheduler", 10251, None),
                                                   ("kube-controller-manager", 10252, "not-found")])
def test_a_configured_certificate(node, name, retired, readyz):
    ca = make_ca(node.folder)
    leaf = make_leaf(node.folder, ca)
    with node.running(name, f"--tls-cert-file={leaf.cert}", f"--tls-private-key-file={leaf.key}"):
        node.probe(name, "--ca", ca.cert, "--wait", "80s", status=0)
        assert node.probe(name)["cause"] == "unknown-authority"
        for old in (f"http://127.0.0.1:{retired}/healthz", f"{name}:{retired}"):
            result = node.probe(old, "--ca", ca.cert)
            assert result["cause"] == "retired-port"
            node.follow(result)
        if readyz:
            result = node.probe(f"{name}/readyz", "--ca", ca.cert)
            assert result["cause"] == readyz
            node.follow(result)


def test_the_api_servers_own_certificate_and_no_anonymous_access(node):
    ca = make_ca(node.folder)
    client = make_leaf(node.folder, ca, "client")
    key = node.folder / "service-accounts.key"
    openssl("ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", key)
    api_server = node.running(
        "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", f"--cert-dir={node.folder}",
        "--advertise-address=10.244.0.1", "--service-cluster-ip-range=10.96.0.0/16",
        "--anonymous-auth=false", f"--client-ca-file={ca.cert}", "--service-account-issuer=test",
        f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}")
    with node.running("etcd", f"--data-dir={node.folder}/etcd") as etcd, api_server as process:
        result = node.first_failure(process, "kube-apiserver")
        assert result["cause"] == "self-signed"
        assert "also, the certificate is for kubernetes" in result["evidence"][0]
        trust = ["--ca", node.folder / "apiserver.crt", "--server-name", "kubernetes"]
        assert node.probe("kube-apiserver", *trust)["cause"] == "unauthorized"
        identity = ["--cert", client.cert, "--key", client.key]
        node.follow(result, *identity, moved=("/var/run/kubernetes", str(node.folder)))

        etcd.stop(signal.SIGKILL)
        result = node.first_failure(process, "kube-apiserver", *trust, *identity)
        assert result["cause"] == "unhealthy"
        # The server has two checks of etcd, and either may notice first.
        failed = {check["name"] for check in result["checks"] if not check["ok"]}
        assert failed & {"etcd", "etcd-readiness"}


def test_an_api_server_with_a_configured_certificate(usher, cluster):
    target, trust = f"kube-apiserver:{cluster.port}", ["--ca", cluster.ca.cert]
    assert "checks pass" in usher.run("probe", target, target + "/livez", *trust).stdout
    text = usher.run("probe", target + "/readyz/etcd", *trust, status=1).stdout
    assert "forbidden: " in text and "system:anonymous" in text
    admin = make_leaf(usher.folder, cluster.ca, "admin", subject="/O=system:masters/CN=admin")
    usher.run("probe", target + "/readyz/etcd", *trust, "--cert", admin.cert, "--key", admin.key)
