"""Reaching a real API server: every kind of credential, trust, and proxies."""

import base64
import json
import os
import pty
import subprocess
import sys

import pytest

from support.certs import make_ca, make_leaf
from support.driver import WHO_AM_I, Driver, driver_command, write_kubeconfig
from support.middlemen import proxy
from support.system import PATIENCE, free_port
from support.usher import usher_environment

V1, V1BETA1 = "client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"

# An exec plugin that prints the next of the given statuses, and records its input.
PLUGIN = f"""#!{sys.executable}
import json, os, sys
info = json.loads(os.environ["KUBERNETES_EXEC_INFO"])
with open("runs", "a+") as runs:
    runs.write(json.dumps(dict(info=info, word=os.environ.get("WORD"))) + "\\n")
    runs.seek(0)
    status = json.loads(sys.argv[min(len(runs.readlines()), len(sys.argv) - 1)])
if info["spec"]["interactive"]:
    status = dict(token=input())
print(json.dumps(dict(apiVersion=info["apiVersion"], kind="ExecCredential", status=status)))
"""


def encoded(path):
    return base64.b64encode(path.read_bytes()).decode()


def plugin(folder, *statuses, script=PLUGIN, **fields):
    (folder / "plugin").write_text(script)
    (folder / "plugin").chmod(0o755)
    return {"exec": {"apiVersion": V1, "interactiveMode": "IfAvailable", "command": "./plugin",
                     "args": [json.dumps(status) for status in statuses], **fields}}


def runs(folder):
    return [json.loads(line) for line in (folder / "runs").read_text().splitlines()]


@pytest.fixture
def kubeconfig(cluster, tmp_path):
    def write(user=None, **fields):
        entry = {"server": cluster.url, "certificate-authority": cluster.ca.cert, **fields}
        return write_kubeconfig(tmp_path / "config", entry,
                                {"token": cluster.token} if user is None else user)
    return write


@pytest.fixture
def connect(kubeconfig, tmp_path):
    return lambda user=None, env=None, **fields: Driver(
        tmp_path, env, kubeconfig=kubeconfig(user, **fields))


@pytest.fixture
def account_token(cluster):
    def make(name):
        namespace = cluster.namespace()
        cluster.kubectl("create", "serviceaccount", "-n", namespace, name)
        return namespace, cluster.kubectl("create", "token", "-n", namespace, name).stdout
    return make


def test_a_client_certificate_in_files_or_in_place(cluster, connect, tmp_path):
    leaf = make_leaf(tmp_path, cluster.ca, "ada", subject="/CN=ada/O=engineers")
    for user in ({"client-certificate": "ada.crt", "client-key": "ada.key"},
                 {"client-certificate-data": encoded(leaf.cert),
                  "client-key-data": encoded(leaf.key)}):
        with connect(user) as client:
            assert client.who()["groups"] == ["engineers", "system:authenticated"]


def test_a_key_of_another_certificate_is_named(cluster, connect, tmp_path):
    make_leaf(tmp_path, cluster.ca, "ada"), make_leaf(tmp_path, cluster.ca, "bob")
    with connect({"client-certificate": "ada.crt", "client-key": "bob.key"}) as client:
        assert "bob.key" in client.send()["error"]


def test_impersonation(cluster, connect):
    user = {"token": cluster.token, "as": "ada", "as-uid": "7", "as-groups": ["a", "b"],
            "as-user-extra": {"example.com/scopes": ["x", "y"]}}
    with connect(user) as client:
        assert client.who() == {"username": "ada", "uid": "7",
                                "groups": ["a", "b", "system:authenticated"],
                                "extra": {"example.com/scopes": ["x", "y"]}}


def test_a_refused_token_is_explained_and_not_shown(connect):
    with connect({"token": "hunter2"}) as client:
        reply = client.send("/api")
    assert reply["status"] == 401 and "log in again" in reply["error"]
    assert "hunter2" not in reply["error"]


def test_a_token_file_wins_and_is_read_again_when_refused(cluster, connect, tmp_path):
    (tmp_path / "token").write_text("stale\n")
    with connect({"tokenFile": "token", "token": cluster.token}) as client:
        assert client.send("/api")["status"] == 401
        (tmp_path / "token").write_text(f"{cluster.token}\n")
        assert client.who()["username"] == "admin"


def test_in_a_pod_the_token_rotates(cluster, account_token, tmp_path):
    namespace, token = account_token("usher")
    (tmp_path / "ca.crt").write_bytes(cluster.ca.cert.read_bytes())
    (tmp_path / "namespace").write_text(namespace)
    (tmp_path / "token").write_text("expired")
    env = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": cluster.port}
    with Driver(tmp_path, env, podFolder=tmp_path) as client:
        assert "the pod's token was refused" in client.send("/api")["error"]
        (tmp_path / "token").write_text(token)
        assert client.who()["username"] == f"system:serviceaccount:{namespace}:usher"


@pytest.mark.parametrize("version", [V1, V1BETA1])
def test_a_plugin_runs_once_for_many_requests(cluster, connect, tmp_path, version):
    user = plugin(tmp_path, {"token": cluster.token, "expirationTimestamp": "2999-01-01T00:00:00Z"},
                  apiVersion=version, provideClusterInfo=True,
                  env=[{"name": "WORD", "value": "configured"}])
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "x"}}
    with connect(user, {"WORD": "inherited"}, extensions=[extension]) as client:
        assert {reply["status"] for reply in client.send("/api", copies=5)} == {200}
        assert client.who()["username"] == "admin"
    told = {"server": cluster.url, "certificate-authority-data": encoded(cluster.ca.cert),
            "config": {"audience": "x"}}
    assert runs(tmp_path) == [{"word": "configured", "info": {
        "apiVersion": version, "kind": "ExecCredential",
        "spec": {"interactive": False, "cluster": told}}}]


def test_a_plugin_runs_again_after_a_401(cluster, connect, tmp_path):
    with connect(plugin(tmp_path, {"token": "revoked"}, {"token": cluster.token})) as client:
        assert {reply["status"] for reply in client.send("/api", copies=5)} == {200}
    assert len(runs(tmp_path)) == 2


def test_a_plugins_expired_certificate_is_replaced(cluster, connect, tmp_path):
    leaves = [make_leaf(tmp_path, cluster.ca, name) for name in ("first", "second")]
    statuses = [{"clientCertificateData": leaf.cert.read_text(),
                 "clientKeyData": leaf.key.read_text(),
                 "expirationTimestamp": "2001-01-01T00:00:00+02:00"} for leaf in leaves]
    with connect(plugin(tmp_path, *statuses)) as client:
        assert [client.who()["username"] for _ in leaves] == ["first", "second"]


def test_an_interactive_plugin_reads_the_terminal(cluster, kubeconfig, tmp_path):
    config = kubeconfig(plugin(tmp_path, {}, interactiveMode="Always"))
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{cluster.token}\n".encode())
    result = subprocess.run(driver_command({"kubeconfig": config}, WHO_AM_I), stdin=terminal,
                            capture_output=True, cwd=tmp_path, timeout=PATIENCE, check=True,
                            env=usher_environment(HOME=tmp_path))
    os.close(keyboard), os.close(terminal)
    assert json.loads(result.stdout)["status"] == 201


@pytest.mark.parametrize("script, fields, told", [
    ("", {"command": "no-such-plugin", "installHint": "apt install it"}, "fix: apt install it"),
    ("", {"interactiveMode": "Always"}, "standard input is not a terminal"),
    ("echo hunter2", {}, "did not print an ExecCredential"),
    ("echo hunter2; echo please log in >&2; exit 3", {}, "exited with status 3"),
    ("yes hunter2 | head -c 1048576", {}, "did not print an ExecCredential"),
    ("yes hunter2 | head -c 1048577", {}, "printed more than 1 MiB"),
    ("exec yes hunter2", {}, "printed more than 1 MiB"),
])
def test_a_failing_plugin_is_explained(connect, tmp_path, script, fields, told):
    with connect(plugin(tmp_path, script=f"#!/bin/sh\n{script}\n", **fields)) as client:
        error = client.send()["error"]
    assert told in error and "hunter2" not in error
    assert ("please log in" in client.log) == ("please log in" in script)


def test_a_plugin_that_hangs_is_killed(kubeconfig, tmp_path):
    config = kubeconfig(plugin(tmp_path, script="#!/bin/sh\nexec sleep 600\n"))
    with Driver(tmp_path, kubeconfig=config, pluginTimeoutMs=100) as client:
        assert "did not finish in time" in client.send()["error"]


def test_the_server_is_verified(cluster, connect, tmp_path):
    with connect(**{"certificate-authority": make_ca(tmp_path).cert}) as client:
        assert "the certificate-authority is not this cluster's" in client.send()["error"]
    with connect(**{"tls-server-name": "other.test"}) as client:
        assert "hostname mismatch" in client.send()["error"]
    with connect(**{"certificate-authority": None}) as client:
        assert "give the cluster its certificate-authority" in client.send()["error"]
    with connect(**{"certificate-authority": None, "insecure-skip-tls-verify": True}) as client:
        assert client.who()["username"] == "admin"


def test_the_systems_roots_and_a_host_name(cluster, connect):
    with connect(env={"SSL_CERT_FILE": cluster.ca.cert}, server=f"https://localhost:{cluster.port}",
                 **{"certificate-authority": None}) as client:
        assert client.who()["username"] == "admin"


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
def test_proxy_url(cluster, connect, tmp_path, scheme):
    certificate = make_leaf(tmp_path, cluster.ca)
    with proxy(scheme, cluster.port, ("ada", "p@ss"), certificate) as middle:
        def through(login):
            return connect(server="https://api.test:6443", **{
                "tls-server-name": "localhost",
                "proxy-url": f"{scheme}://{login}127.0.0.1:{middle.port}"})

        with through("ada:p%40ss@") as client:
            assert client.who()["username"] == "admin"
            assert "io.k8s.api.core.v1.Pod" in str(client.send("/openapi/v3/api/v1")["json"])
        assert set(middle.asked) == {"api.test:6443"}
        for login in ("", "ada:hunter2@"):
            with through(login) as client:
                error = client.send()["error"]
            assert f"the proxy {scheme}://127.0.0.1:{middle.port}: " in error
            assert "password" in error and "hunter2" not in error


def test_the_environment_chooses_a_proxy_but_not_for_loopback(cluster, connect):
    with proxy("http", cluster.port) as middle:
        env = {"HTTPS_PROXY": f"127.0.0.1:{middle.port}", "NO_PROXY": "10.0.0.0/8,.example.test"}
        with connect(env=env, server="https://api.test",
                     **{"tls-server-name": "localhost"}) as client:
            assert client.who()["username"] == "admin"
        with connect(env=env) as client:
            assert client.who()["username"] == "admin"
        assert set(middle.asked) == {"api.test:443"}


def test_a_server_or_a_proxy_that_is_down_is_named(connect):
    nowhere = f"127.0.0.1:{free_port()}"
    with connect(server=f"https://{nowhere}") as client:
        assert f"API server at https://{nowhere}: connection refused" in client.send()["error"]
    with connect(**{"proxy-url": f"socks5://{nowhere}"}) as client:
        assert f"the proxy socks5://{nowhere}: connection refused" in client.send()["error"]
