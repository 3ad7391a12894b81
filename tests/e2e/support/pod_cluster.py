"""A cluster that runs pods: the real API server, controllers and scheduler, and support/kubelet.py.

The API server calls a webhook at a pod's address, which it takes from the Service's endpoints.
"""

import contextlib
import re
import signal

from support.api import reference
from support.certs import make_ca, make_leaf
from support.cluster import Cluster
from support.kubelet import Kubelet
from support.network import NODE, Network
from support.system import ROOT, Process, find_tool, wait_until

CONTROLLERS = ("deployment,replicaset,endpointslice,garbagecollector,namespace,serviceaccount,"
               "root-ca-cert-publisher,resourcequota,disruption")
NODES = ("node-a", "node-b")
# The API server shows a certificate from `client_ca` to the Service of this name and namespace.
MUTUAL_TLS = "mutual-tls"


class PodCluster(Cluster):
    def __init__(self, folder, flags=()):
        super().__init__(folder, ["--bind-address=0.0.0.0", "--enable-aggregator-routing", *flags])
        self.serving = make_leaf(self.folder, self.ca, "kube-apiserver", ("127.0.0.1", NODE))
        self._programs = [find_tool("kube-controller-manager"), find_tool("kube-scheduler")]
        self.network = self.kubelet = None
        self._controllers = []
        self.flags.append(f"--admission-control-config-file={self._write_admission_config()}")

    def _write_admission_config(self):
        """From the two files on the page about security, so that those are known to work."""
        self.client_ca = make_ca(self.folder, "webhook-clients")
        make_leaf(self.folder, self.client_ca, "usher-client")
        page = re.sub("/etc/kubernetes(/pki)?", str(self.folder),
                      (ROOT / "docs/security.md").read_text())
        page = page.replace("usher.usher-system.svc", f"{MUTUAL_TLS}.{MUTUAL_TLS}.svc")
        admission, credentials = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
        (self.folder / "webhooks.kubeconfig").write_text(credentials)
        (self.folder / "admission.yaml").write_text(admission)
        return self.folder / "admission.yaml"

    def __enter__(self):
        self.network = Network()
        self.launcher = self.network.enter
        self.network.publish(self.port)
        super().__enter__()
        try:
            self._start_controllers()
            for name in NODES:
                self._add_node(name)
            self.kubelet = Kubelet(self)
            wait_until(lambda: self.api.try_get(reference("v1", "ServiceAccount", "default")).ok,
                       "the controllers to start")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self.kubelet:
            self.kubelet.close()
        for process in self._controllers:
            process.stop(signal.SIGKILL)
        super().__exit__()
        self.network.close()

    def _start_controllers(self):
        common = [f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        manager, scheduler = self._programs
        own = [f"--controllers={CONTROLLERS}", f"--root-ca-file={self.ca.cert}",
               f"--flex-volume-plugin-dir={self.folder}/volume-plugins",
               "--kube-api-qps=500", "--kube-api-burst=500"]
        self._controllers = [
            Process([*self.launcher, manager, *common, *own], self.folder / "controllers.log"),
            Process([*self.launcher, scheduler, *common], self.folder / "scheduler.log")]

    @contextlib.contextmanager
    def without_controllers(self):
        with contextlib.ExitStack() as stack:
            for process in self._controllers:
                process.send_signal(signal.SIGSTOP)
                stack.callback(process.send_signal, signal.SIGCONT)
            yield

    def _add_node(self, name):
        node = reference("v1", "Node", name)
        node["metadata"]["labels"] = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}
        room = {"cpu": "8", "memory": "16Gi", "pods": "110"}
        self.api.create({**node, "status": {"capacity": room, "allocatable": room}})
        self.api.patch(node, {"spec": {"taints": None}})
