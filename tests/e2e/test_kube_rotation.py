"""The files of a running client change: the cluster's CA, the token and the client certificate."""

import os
import threading

import pytest

from support.admission import rule, validating_policy
from support.api import reference
from support.certs import Certificate, make_ca, make_leaf
from support.driver import Driver, write_kubeconfig
from support.middlemen import scripted
from support.system import unique_name, wait_until
from support.usher import review_of

UNTRUSTED = "the certificate-authority is not this cluster's"


class Volume:
    """A projected volume, which is updated as the kubelet does it: by swapping `..data`."""

    def __init__(self, folder, files):
        self.folder, self._files = folder, {}
        folder.mkdir()
        self.update(files)
        for name in files:
            (folder / name).symlink_to(f"..data/{name}")

    def update(self, files):
        """A text of None removes the file."""
        self._files.update(files)
        version = self.folder / unique_name("..version")
        version.mkdir()
        for name, text in self._files.items():
            if text is not None:
                (version / name).write_text(text)
        (self.folder / "..data_tmp").symlink_to(version.name)
        (self.folder / "..data_tmp").replace(self.folder / "..data")


@pytest.fixture
def pod(tmp_path):
    """A client in a pod, its volume, and a server that echoes the token."""
    ca = make_ca(tmp_path)
    volume = Volume(tmp_path / "volume",
                    {"ca.crt": ca.cert.read_text(), "token": "first", "namespace": "usher"})
    with scripted(lambda request: request.reply(200, {"is": request.headers["Authorization"]}),
                  make_leaf(tmp_path, ca)) as server:
        env = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": server.port}
        with Driver(tmp_path, env, podFolder=volume.folder) as client:
            assert client.send()["json"] == {"is": "Bearer first"}
            yield client, volume, server


def rotate(server, folder):
    """Makes the server come back with a certificate from a new CA, and gives the CA's text."""
    ca = make_ca(folder, "new-ca")
    server.present(make_leaf(folder, ca, "new-leaf"))
    server.cut()
    return ca.cert.read_text()


def test_a_pod_trusts_a_new_ca_at_its_next_request(pod, tmp_path):
    client, volume, server = pod
    new_ca = rotate(server, tmp_path)
    assert UNTRUSTED in client.send()["error"]
    volume.update({"ca.crt": new_ca})
    assert client.send(method="POST", body={})["status"] == 200
    assert [method for method, _, _ in server.asked] == ["GET", "POST"]
    assert client.log.count("loaded the cluster's new certificate authority") == 1


def test_a_ca_that_has_left_the_file_is_no_longer_trusted(pod, tmp_path):
    client, volume, _ = pod
    volume.update({"ca.crt": make_ca(tmp_path, "other").cert.read_text()})
    wait_until(lambda: UNTRUSTED in client.send().get("error", ""), "the server was refused")


@pytest.mark.parametrize("text, told", [
    (None, "cannot read"),
    ("", "ca.crt is empty"),
    ("<html>", "ca.crt holds no PEM certificate"),
    ("-----BEGIN CERTIFICATE-----\nMIIB", "ca.crt is damaged"),
])
def test_an_unusable_ca_file_keeps_the_last_good_one(pod, tmp_path, text, told):
    client, volume, server = pod
    volume.update({"ca.crt": rotate(server, tmp_path)})
    assert client.send()["status"] == 200
    volume.update({"ca.crt": text})

    # Each failed verification makes the client read the file again.
    server.present(make_leaf(tmp_path, make_ca(tmp_path, "stranger"), "impostor"))
    server.cut()
    assert all(UNTRUSTED in client.send()["error"] for _ in range(3))
    server.present(Certificate(tmp_path / "new-leaf.crt", tmp_path / "new-leaf.key"))
    assert client.send()["status"] == 200
    warnings = [line for line in client.log.splitlines() if "keeping the last good" in line]
    assert len(warnings) == 1 and told in warnings[0]


def test_an_empty_token_file_keeps_the_last_good_token(pod):
    client, volume, _ = pod

    def keeps_it_and_warns():
        assert client.send()["json"] == {"is": "Bearer first"}
        return "keeping the last good token" in client.log

    volume.update({"token": "\n"})
    wait_until(keeps_it_and_warns, "it warned")
    volume.update({"token": "second"})
    wait_until(lambda: client.send()["json"] == {"is": "Bearer second"}, "it sent the new token")
    assert client.log.count("keeping the last good") == 1


def test_a_client_certificate_is_replaced_only_by_a_whole_pair(cluster, tmp_path):
    ada, bob = (make_leaf(tmp_path, cluster.ca, name) for name in ("ada", "bob"))
    volume = Volume(tmp_path / "volume", {"ca.crt": cluster.ca.cert.read_text(),
                                          "tls.crt": ada.cert.read_text(),
                                          "tls.key": ada.key.read_text()})
    config = write_kubeconfig(
        tmp_path / "config", {"server": cluster.url, "certificate-authority": "volume/ca.crt"},
        {"client-certificate": "volume/tls.crt", "client-key": "volume/tls.key"})
    with Driver(tmp_path, kubeconfig=config) as client:
        def change(files, told):
            def stays_ada_and_logs():
                assert client.who()["username"] == "ada"
                return told in client.log
            volume.update(files)
            wait_until(stays_ada_and_logs, f"it logged '{told}'")

        assert client.who()["username"] == "ada"
        change({"tls.crt": ""}, "tls.crt is empty")
        change({"tls.crt": bob.cert.read_text()}, "does not match the certificate")
        change({"ca.crt": cluster.ca.cert.read_text() * 2}, "new certificate authority")
        volume.update({"tls.key": bob.key.read_text()})
        wait_until(lambda: client.who()["username"] == "bob", "it used the new pair")
        assert client.log.count("keeping the last good client certificate") == 2


def test_a_ca_from_a_pipe_is_read_once(cluster, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_text, args=(cluster.ca.cert.read_text(),),
                     daemon=True).start()
    config = write_kubeconfig(tmp_path / "config",
                              {"server": cluster.url, "certificate-authority": pipe},
                              {"token": cluster.token})
    with Driver(tmp_path, kubeconfig=config) as client:
        assert client.who()["username"] == "admin" and client.log == ""


def test_serve_goes_on_watching_after_the_ca_is_rotated(cluster, api_proxy, usher, serve, tmp_path):
    namespace, ca_file = cluster.namespace(), tmp_path / "cluster.crt"
    ca_file.write_text(cluster.ca.cert.read_text())
    config = write_kubeconfig(
        tmp_path / "config",
        {"server": f"https://127.0.0.1:{api_proxy.port}", "certificate-authority": ca_file},
        {"token": cluster.token})
    policy = validating_policy("needs-permit", [rule("", "v1", "secrets")], validations=[
        {"expression": f"usher.list('v1', 'ConfigMap', '{namespace}').size() > 0"}])
    server = serve("-p", usher.write("policy.yaml", *policy), "--kubeconfig", config)
    review = review_of(reference("v1", "Secret", "s", namespace))
    assert not server.review("/validate", review)["allowed"]

    ca_file.write_text(rotate(api_proxy, tmp_path))
    cluster.kubectl("create", "configmap", "-n", namespace, "permit")
    server.wait_until(lambda: server.review("/validate", review)["allowed"], "it saw the permit")
