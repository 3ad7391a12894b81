"""A real control plane on loopback: etcd and kube-apiserver, with no nodes and no controllers.

Nothing collects garbage there, so a deleted Namespace never goes: tests make fresh ones instead.
"""

import contextlib
import json
import secrets
import signal
import subprocess
from pathlib import Path

from support.api import Api, reference
from support.certs import make_ca, make_leaf, openssl
from support.system import (KUBERNETES_RELEASE, PATIENCE, Process, environment, find_tool,
                            free_port, unavailable, unique_name, wait_until)


def find_api_server():
    path = find_tool("kube-apiserver")
    version = subprocess.run([path, "--version"], capture_output=True, text=True).stdout.strip()
    if f" v{KUBERNETES_RELEASE}." not in version:
        unavailable(f"{path} is {version}, not {KUBERNETES_RELEASE}: run scripts/test, which "
                    "installs that release where it can, or point KUBEBUILDER_ASSETS at it")
    return path


class Cluster:
    """Use it in a `with`. `flags` go to kube-apiserver, after the usual ones."""

    launcher = ()  # the words before each program's own command
    # No controller makes the default account that this plugin wants for each pod.
    disabled_plugins = "ServiceAccount"

    def __init__(self, folder, flags=()):
        self.folder, self.flags = Path(folder), list(flags)
        self._etcd_program, self._server_program = find_tool("etcd"), find_api_server()
        self.etcd = self.server = None
        self.port, self.token = free_port(), secrets.token_hex(16)
        self.url = f"https://127.0.0.1:{self.port}"
        self.ca = make_ca(self.folder, "cluster-ca")
        self.api = Api(self.port, self.ca.cert, self.token)
        self.serving = make_leaf(self.folder, self.ca, "kube-apiserver")
        openssl("ecparam", "-name", "prime256v1", "-genkey", "-noout",
                "-out", self.folder / "service-accounts.key")
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        self.kubeconfig = self.write_kubeconfig("admin", {"token": self.token})

    def __enter__(self):
        try:
            self._start_etcd()
            self.start_server()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.api.close()
        for process in filter(None, (self.server, self.etcd)):
            process.stop(signal.SIGKILL)

    def _start_etcd(self):
        self.etcd_url, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.etcd = Process([
            *self.launcher, self._etcd_program, f"--data-dir={self.folder}/etcd",
            f"--listen-client-urls={self.etcd_url}", f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}"], self.folder / "etcd.log",
            # This is a variable, because an older etcd refuses to start with a flag that it lacks.
            environment(ETCD_UNSAFE_NO_FSYNC="true"))

    def start_server(self):
        accounts_key = self.folder / "service-accounts.key"
        self.server = Process([
            *self.launcher, self._server_program,
            f"--etcd-servers={self.etcd_url}", f"--secure-port={self.port}",
            "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none", "--service-cluster-ip-range=127.96.0.0/16",
            f"--tls-cert-file={self.serving.cert}", f"--tls-private-key-file={self.serving.key}",
            f"--client-ca-file={self.ca.cert}", f"--token-auth-file={self.folder}/tokens.csv",
            "--authorization-mode=RBAC", "--allow-privileged",
            f"--service-account-key-file={accounts_key}",
            f"--service-account-signing-key-file={accounts_key}",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--disable-admission-plugins={self.disabled_plugins}",
            "--feature-gates=MutatingAdmissionPolicy=true",
            "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
            *self.flags], self.folder / "kube-apiserver.log")
        for path in ("/readyz", "/api/v1/namespaces/default"):
            self.server.wait_until(lambda: self.api.answers(path), f"an answer at {path}")

    def stop_server(self):
        """Kills the API server as a crash would. etcd keeps its data for start_server."""
        self.server.stop(signal.SIGKILL)

    def write_kubeconfig(self, name, user):
        """The path of a new kubeconfig for this cluster; `user` holds its credentials."""
        path = self.folder / f"{name}.kubeconfig"
        server = {"server": self.url, "certificate-authority": str(self.ca.cert)}
        path.write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": name}}]}))
        return path

    def kubectl(self, *args, stdin=None, check=True):
        """`stdin` is text, or an object to send as JSON."""
        command = [find_tool("kubectl"), f"--cache-dir={self.folder}/kubectl", *map(str, args)]
        text = stdin if isinstance(stdin, str) else json.dumps(stdin) if stdin else ""
        result = subprocess.run(command, input=text, capture_output=True, text=True,
                                env=environment(KUBECONFIG=self.kubeconfig), timeout=PATIENCE)
        assert not check or result.returncode == 0, f"kubectl {args}: {result.stderr}"
        return result

    def namespace(self, labels=None):
        """Makes a Namespace, and returns its name."""
        namespace = reference("v1", "Namespace", unique_name("test"))
        namespace["metadata"]["labels"] = labels or {}
        return self.api.create(namespace)["metadata"]["name"]

    @contextlib.contextmanager
    def objects(self, *objects):
        """Creates the objects, gives them as stored, and deletes them afterwards."""
        with contextlib.ExitStack() as stack:
            stored = []
            for obj in objects:
                stored.append(self.api.create(obj))
                stack.callback(self.api.delete, stored[-1])
            yield stored

    @contextlib.contextmanager
    def crd(self, definition):
        """Serves a CustomResourceDefinition, and afterwards removes it and its objects."""
        spec = definition["spec"]
        served = [f"{spec['group']}/{v['name']}" for v in spec["versions"] if v["served"]]

        def discovered():
            self.api.forget_discovery()
            return [self.api.discover(version, spec["names"]["kind"]) for version in served]

        try:
            with self.objects(definition):
                wait_until(lambda: all(discovered()), "the CRD to be served")
                yield
        finally:
            wait_until(lambda: self.api.try_get(definition).status == 404 and not any(discovered()),
                       "the CRD to go")
