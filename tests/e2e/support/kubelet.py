"""A stand-in for the kubelets of a cluster whose only image is the binary under test.

It runs each pod's own command as the pod's user, with no capabilities, at an address of its own and
with a token that is bound to the pod. It honours the readiness probe (though it asks more often),
ConfigMap volumes, sysctls, hostNetwork, and SIGTERM with the grace period. It enforces no resource
limit, seccomp profile or NetworkPolicy, and leaves a container that has ended in its back-off.
"""

import contextlib
import http.client
import itertools
import os
import signal
import ssl
import subprocess
import threading
import time

from support.api import reference
from support.network import NODE
from support.system import Process
from support.usher import SANITIZER_STATUS, find_usher, usher_environment

# Any tag of it can be pulled.
IMAGE = "registry.test/usher"
ACCOUNT = "secrets/kubernetes.io/serviceaccount"
POLL_SECONDS = 0.15

# Puts the folder $1 at /var/run, and runs the rest as the user $2 of the group $3.
CONTAIN = """
mount --bind "$1" /var/run; user=$2 group=$3; shift 3
exec unshare --map-user="$user" --map-group="$group" "$@"
"""


class Pod:
    """One pod with one container. Only the kubelet's thread changes it."""

    def __init__(self, kubelet, stored):
        self._kubelet, self._cluster, self.stored = kubelet, kubelet.cluster, stored
        self.name, self.namespace = stored["metadata"]["name"], stored["metadata"]["namespace"]
        self.spec = stored["spec"]
        (self.container,) = self.spec["containers"]
        self.on_host = self.spec.get("hostNetwork", False)
        self.host = (kubelet.node_host(self.spec["nodeName"]) if self.on_host
                     else self._cluster.network.add_host())
        self.process = self.certificate = self._reported = self._deadline = None
        self.ready = False

    def _files(self):
        """What is under /var/run, or None while something of it is missing."""
        api, metadata = self._cluster.api, self.stored["metadata"]
        bound = {"apiVersion": "v1", "kind": "Pod", "name": self.name, "uid": metadata["uid"]}
        account = reference("v1", "ServiceAccount", self.spec["serviceAccountName"], self.namespace)
        reply = api.request("POST", api.url(account, subresource="token"),
                            {"spec": {"boundObjectRef": bound}})
        if not reply.ok:
            return None
        files = {f"{ACCOUNT}/token": reply.json["status"]["token"],
                 f"{ACCOUNT}/ca.crt": self._cluster.ca.cert.read_text(),
                 f"{ACCOUNT}/namespace": self.namespace}
        volumes = {volume["name"]: volume for volume in self.spec.get("volumes", [])}
        for mount in self.container.get("volumeMounts", []):
            source = volumes[mount["name"]]["configMap"]["name"]
            reply = api.try_get(reference("v1", "ConfigMap", source, self.namespace))
            if not reply.ok:
                return None
            folder = os.path.relpath(mount["mountPath"], "/var/run")
            files.update({f"{folder}/{key}": text for key, text in reply.json["data"].items()})
        return files

    def _start(self):
        if (files := self._files()) is None:
            return
        home = self._cluster.folder / "pods" / f"{self.namespace}.{self.name}"
        for path, text in files.items():
            (home / path).parent.mkdir(parents=True, exist_ok=True)
            (home / path).write_text(text)
        security = self.spec["securityContext"]
        for sysctl in security.get("sysctls", []):
            self.host.run("sh", "-c", 'echo "$1" >"/proc/sys/$0"',
                          sysctl["name"].replace(".", "/"), sysctl["value"])
        self._kubelet.prepare(self)
        assert self.container["command"] == ["/usher"] and "env" not in self.container
        env = usher_environment(KUBERNETES_SERVICE_HOST=NODE, HOSTNAME=self.name, HOME="/missing",
                                KUBERNETES_SERVICE_PORT=self._cluster.port)
        del env["KUBECONFIG"]
        self.process = Process(
            [*self.host.enter, "unshare", "--mount", "sh", "-ec", CONTAIN, "sh", home,
             security["runAsUser"], security["runAsGroup"], find_usher(), *self.container["args"]],
            home / "log", env)

    def get(self, path, port=None, method="GET"):
        """The status and text of a reply, with no check of the certificate, as a kubelet has it."""
        probe = self.container["readinessProbe"]
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        with contextlib.closing(http.client.HTTPConnection(self.host.address)) as connection:
            connection.sock = context.wrap_socket(self._cluster.network.connect(
                self.host.address, port or probe["httpGet"]["port"], probe["timeoutSeconds"]))
            self.certificate = connection.sock.getpeercert(binary_form=True)
            connection.request(method, path, body="{}" if method == "POST" else None)
            reply = connection.getresponse()
            return reply.status, reply.read().decode()

    def _probe(self):
        get = self.container["readinessProbe"]["httpGet"]
        assert get["scheme"] == "HTTPS"
        try:
            return 200 <= self.get(get["path"])[0] < 400
        except (OSError, http.client.HTTPException):
            return False

    def _container_status(self):
        if not self.container["image"].startswith(f"{IMAGE}:"):
            return {"state": {"waiting": {
                "reason": "ImagePullBackOff",
                "message": f'Back-off pulling image "{self.container["image"]}"'}}}
        if not self.process:
            self._start()
        if not self.process:
            return {"state": {"waiting": {"reason": "ContainerCreating"}}}
        if (code := self.process.popen.poll()) is None:
            return {"state": {"running": {}}}
        ended = {"exitCode": 128 - code if code < 0 else code, "reason": "Error"}
        if self.container["terminationMessagePolicy"] == "FallbackToLogsOnError":
            ended["message"] = self.process.log[-2048:]
        return {"state": {"waiting": {"reason": "CrashLoopBackOff"}},
                "lastState": {"terminated": ended}}

    def sync(self, probe):
        container = self._container_status()
        running = "running" in container["state"]
        self.ready = running and (self._probe() if probe or not self.ready else True)
        status = {"phase": "Running" if self.process else "Pending", "podIP": self.host.address,
                  "podIPs": [{"ip": self.host.address}],
                  "conditions": [{"type": "Ready", "status": str(self.ready)}],
                  "containerStatuses": [{"name": self.container["name"], "ready": self.ready,
                                         "image": self.container["image"], **container}]}
        if status != self._reported and self._cluster.api.try_patch(
                self.stored, {"status": status}, subresource="status").ok:
            self._reported = status

    def terminate(self, now):
        """Whether the container has ended."""
        if self.process and self._deadline is None:
            self._deadline = now + self.spec["terminationGracePeriodSeconds"]
            self.process.send_signal(signal.SIGTERM)
        elif self.process and now > self._deadline:
            self._kubelet.faults.append(f"{self.name} outstayed its grace period")
            self.process.stop(signal.SIGKILL)
        return not self.process or self.process.popen.poll() is not None

    def close(self):
        if self.process:
            status = self.process.stop(signal.SIGKILL)
            # A rollout can delete a pod so soon that SIGTERM comes before usher has a handler.
            was_starting = (status == -signal.SIGTERM and self._deadline is not None
                            and "listening" not in self.process.log)
            if status == SANITIZER_STATUS or (status < 0 and status != -signal.SIGKILL
                                              and not was_starting):
                self._kubelet.faults.append(
                    f"{self.name} crashed with status {status}:\n{self.process.log[-6000:]}")
        if not self.on_host:
            self.host.close()


class Kubelet:
    """`faults` collects what no test expects. `prepare(pod)` is called before a pod starts."""

    def __init__(self, cluster):
        self.cluster, self.faults, self.prepare = cluster, [], lambda pod: None
        self._pods, self._node_hosts = {}, {}
        self._lock, self._stop = threading.RLock(), threading.Event()
        self._thread = threading.Thread(target=self._loop, daemon=True)
        self._thread.start()

    def close(self):
        self._stop.set()
        self._thread.join()
        for thing in (*self._pods.values(), *self._node_hosts.values()):
            thing.close()

    def node_host(self, node):
        if node not in self._node_hosts:
            self._node_hosts[node] = self.cluster.network.add_host()
        return self._node_hosts[node]

    def pods(self, namespace):
        with self._lock:
            return [pod for pod in self._pods.values() if pod.namespace == namespace]

    @contextlib.contextmanager
    def paused(self):
        """Meanwhile nothing is started or stopped, and no status changes."""
        with self._lock:
            yield

    def _loop(self):
        for turn in itertools.count():
            if self._stop.wait(POLL_SECONDS):
                return
            try:
                with self._lock:
                    self._sync(turn)
            except (OSError, http.client.HTTPException):
                continue  # the API server is away
            except (AssertionError, KeyError, subprocess.SubprocessError) as error:
                self.faults.append(repr(error))

    def _sync(self, turn):
        api = self.cluster.api
        reply = api.request("GET", "/api/v1/pods?fieldSelector=spec.nodeName!%3D")
        if not reply.ok:
            return
        listed = {pod["metadata"]["uid"]: {"apiVersion": "v1", "kind": "Pod", **pod}
                  for pod in reply.json["items"]}
        for uid, stored in listed.items():
            leaving = "deletionTimestamp" in stored["metadata"]
            if not leaving:
                if uid not in self._pods:
                    self._pods[uid] = Pod(self, stored)
                self._pods[uid].sync(probe=turn % 8 == 0)
            elif uid not in self._pods or self._pods[uid].terminate(time.monotonic()):
                api.try_delete(stored, gracePeriodSeconds=0)
        for uid in set(self._pods) - set(listed):
            if self._pods[uid].terminate(time.monotonic()):
                self._pods.pop(uid).close()
