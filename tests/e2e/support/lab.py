"""A cluster in which many webhooks, sound and broken, stand side by side for `usher doctor`.

The API server is real and calls real servers at pod addresses, in a network of its own, where usher
runs too. There are no controllers: the lab writes Pods and EndpointSlices as they would.

    @pytest.fixture(scope="module")
    def seen(lab):
        lab.webhook("slow", answer=lambda review: time.sleep(5), timeoutSeconds=1)
        lab.webhook("sound")
        return lab.doctor()

    def test_slow(seen):
        assert seen.ids("slow") == ["webhook-timeout"] and seen.ids("sound") == []
"""

import base64
import contextlib
import itertools
import json
import socket
import subprocess

from support.admission import GROUP, rule, settle
from support.api import reference
from support.cluster import Cluster
from support.lab_servers import WebhookServer, allow, certificate
from support.network import CONTROL_PLANE, Network
from support.system import PATIENCE, environment, find_tool, unique_name, wait_until
from support.usher import find_usher, usher_environment

AUDIT_POLICY = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy",
                "omitStages": ["ResponseStarted"],
                "rules": [{"level": "Request", "users": ["doctor"], "verbs": ["delete"]},
                          {"level": "Metadata", "users": ["doctor"]}]}
CONFIGURATIONS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
LONG_AGO = "2020-01-01T00:00:00Z"


def bundle(*certificates):
    return base64.b64encode(b"".join(each.cert.read_bytes() for each in certificates)).decode()


def pod_in(namespace, **labels):
    pod = reference("v1", "Pod", "new", namespace)
    pod["metadata"]["labels"] = labels
    return {**pod, "spec": {"containers": [{"name": "main", "image": "main"}]}}


class Diagnosis:
    """What `usher doctor -o json` said. A `name` is that of a configuration or a policy."""

    def __init__(self, result):
        self.status, self.json = result.returncode, json.loads(result.stdout)

    def findings(self, name, severity=None):
        return [finding for finding in self.json["findings"]
                if finding["configuration"] == name and severity in (None, finding["severity"])]

    def notes(self, name):
        """The id of each note."""
        return [note["id"] for note in self.json["notes"] if note["configuration"] == name]

    def ids(self, name, severity="error"):
        return [finding["id"] for finding in self.findings(name, severity)]

    def finding(self, name, fault):
        found = [finding for finding in self.findings(name) if finding["id"] == fault]
        assert len(found) == 1, json.dumps([self.findings(name), self.unchecked(name)], indent=1)
        return found[0]

    def unchecked(self, name):
        """The reason for each check that was not made."""
        return {entry["check"]: entry["reason"] for entry in self.json["unchecked"]
                if entry.get("configuration") == name}


class Webhook:
    """A configuration, and a Namespace of the same name with a Service `web` and its pods."""

    def __init__(self, lab, name):
        self.lab, self.name, self.host = lab, name, f"web.{name}.svc"
        self.pods, self.servers, self.service, self.configuration = [], [], None, None
        self._cert = None

    @property
    def cert(self):
        self._cert = self._cert or self.lab.certificate([self.host])
        return self._cert

    @property
    def reviews(self):
        return [review for server in self.servers for review in server.reviews]

    def add_service(self, target_port=9443, **spec):
        service = reference("v1", "Service", "web", self.name)
        self.service = self.lab.api.create({**service, "spec": {
            "selector": {"app": "web"},
            "ports": [{"name": "https", "port": 443, "targetPort": target_port}], **spec}})

    def add_pod(self, listen=9443, ready=True, metadata=None, spec=None, container=None,
                status=None, **server):
        """`listen` is a port, or None. `server` goes to WebhookServer; the rest add to the Pod."""
        lab, address = self.lab, self.lab.new_address()
        pod = reference("v1", "Pod", f"web-{len(self.pods)}", self.name)
        pod["metadata"].update({"labels": {"app": "web"}, **(metadata or {})})
        pod["spec"] = {"nodeName": f"node-{len(self.pods)}", "containers": [
            {"name": "web", "image": "web", **(container or {})}], **(spec or {})}
        condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": LONG_AGO}
        self.pods.append(lab.api.patch(lab.api.create(pod), {"status": {
            "phase": "Running", "podIP": address, "podIPs": [{"ip": address}],
            "conditions": [condition], **(status or {})}}, subresource="status"))
        if listen:
            cert = server.pop("cert") if "cert" in server else self.cert
            self.servers.append(lab.serve(address, listen, cert=cert, **server))
        return self.pods[-1]

    def publish(self):
        """Writes the EndpointSlice from the Service as it is now, as its controller would."""
        api = self.lab.api
        service, spec = self.service["metadata"]["name"], api.get(self.service)["spec"]
        pods = [pod for pod in self.pods
                if spec["selector"].items() <= pod["metadata"]["labels"].items()]
        named = {port.get("name"): port["containerPort"] for pod in pods
                 for each in pod["spec"]["containers"] for port in each.get("ports", [])}
        ports = [{"name": port.get("name", ""),
                  "port": named.get(port["targetPort"], port["targetPort"])}
                 for port in spec["ports"]]
        endpoints = [{"addresses": [pod["status"]["podIP"]], "nodeName": pod["spec"]["nodeName"],
                      "conditions": {"ready": pod["status"]["conditions"][0]["status"] == "True"},
                      "targetRef": {"kind": "Pod", "namespace": self.name,
                                    "name": pod["metadata"]["name"]}} for pod in pods]
        made = reference("discovery.k8s.io/v1", "EndpointSlice", service, self.name)
        made["metadata"]["labels"] = {"kubernetes.io/service-name": service}
        api.apply({**made, "addressType": "IPv4", "endpoints": endpoints,
                   "ports": [port for port in ports if isinstance(port["port"], int)]})

    def client(self, ca_bundle=None, **service):
        """A clientConfig."""
        return {"service": {"namespace": self.name, "name": "web", "path": "/hook", **service},
                "caBundle": bundle(self.lab.webhook_ca) if ca_bundle is None else ca_bundle}

    def register(self, phase="Validating", annotations=None, **fields):
        """By default it is asked about new ConfigMaps in its own namespace, and fails closed."""
        made = reference(f"{GROUP}/v1", f"{phase}WebhookConfiguration", self.name)
        made["metadata"]["annotations"] = annotations or {}
        self.configuration = self.lab.api.create({**made, "webhooks": [{
            "name": f"{self.name}.lab.test", "clientConfig": self.client(),
            "rules": [rule("", "v1", "configmaps", ["CREATE"])], "sideEffects": "None",
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.name}},
            "admissionReviewVersions": ["v1"], **fields}]})
        return self

    def write(self):
        """The Reply to a dry run that the default rule matches."""
        return self.lab.api.dry_run(reference("v1", "ConfigMap", "written", self.name))


class Lab(Cluster):
    """`doctor_kubeconfig` is that of an administrator whose requests are in the `audit()`.

    The API server sends calls for a URL with a host name to a proxy, which a test may serve.
    """

    def __init__(self, folder):
        (folder / "audit.json").write_text(json.dumps(AUDIT_POLICY))
        super().__init__(folder, [
            "--bind-address=0.0.0.0", "--enable-aggregator-routing",
            f"--audit-policy-file={folder}/audit.json", f"--audit-log-path={folder}/audit.log"])
        token = unique_name("token")
        with (self.folder / "tokens.csv").open("a") as tokens:
            tokens.write(f"{token},doctor,doctor,system:masters\n")
        self.doctor_kubeconfig = self.write_kubeconfig("doctor", {"token": token})
        self.webhook_ca = certificate(folder, days=(-10, 3650))
        self.network, self._servers, self._numbers = None, [], itertools.count()
        self._has_had_params = False

    def __enter__(self):
        self.network = Network()
        self.launcher = [*self.network.enter, "env", f"HTTPS_PROXY=http://{CONTROL_PLANE}:3128",
                         "NO_PROXY=.svc,.invalid,10.0.0.0/8"]
        self.network.publish(self.port)
        # Pods' addresses are local, and rules that come before the local table act as a firewall.
        self.network.ip(f"route add local 10.245.0.0/16 dev lo src {CONTROL_PLANE}",
                        "rule add pref 100 lookup local", "rule del pref 0")
        return super().__enter__()

    def __exit__(self, *_):
        self.clear_servers()
        super().__exit__()
        self.network.close()

    def objects(self, *objects):
        self._has_had_params |= any("paramKind" in obj.get("spec", {}) for obj in objects)
        return super().objects(*objects)

    def restart_after_params(self):
        """The API server stops watching a built-in kind for good once no policy has it as params.

        A later policy would then miss its params, so its test would depend on the tests before it.
        """
        if self._has_had_params:
            self.stop_server()
            self.start_server()
            self._has_had_params = False

    def clear_servers(self):
        while self._servers:
            self._servers.pop().close()

    def clear(self):
        """Removes all webhooks and Events. Namespaces stay, so their names cannot be used again."""
        for kind in CONFIGURATIONS:
            self.api.request("DELETE", self.api.url(reference(f"{GROUP}/v1", kind, ""), False))
        self.settle()
        for event in self.api.request("GET", "/api/v1/events").json["items"]:
            self.api.delete({"apiVersion": "v1", "kind": "Event", **event})
        self.clear_servers()

    def _configurations(self):
        return {(kind, item["metadata"]["name"]) for kind in CONFIGURATIONS
                for item in self.api.request(
                    "GET", self.api.url(reference(f"{GROUP}/v1", kind, ""), False)).json["items"]}

    @contextlib.contextmanager
    def temporary_webhooks(self):
        """Deletes the webhook configurations that were created inside the block."""
        before = self._configurations()
        try:
            yield
        finally:
            for kind, name in self._configurations() - before:
                self.api.delete(reference(f"{GROUP}/v1", kind, name))
            self.settle()

    def new_address(self):
        number = next(self._numbers)
        return f"10.245.{number // 250}.{1 + number % 250}"

    def certificate(self, hosts, issuer=None, **options):
        return certificate(self.folder, issuer or self.webhook_ca, hosts, **options)

    def serve(self, address, port, **options):
        listener = self.network.socket()
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((address, port))
        self._servers.append(WebhookServer(listener, **options))
        return self._servers[-1]

    def firewall(self, pod, admit=()):
        """From now on, connections to the pod's other ports get no answer at all."""
        address = pod["status"]["podIP"]
        self.network.ip(*(f"rule add pref 10 from {address} ipproto tcp sport {port} lookup local"
                          for port in admit), f"rule add pref 11 from {address} blackhole")

    def site(self, name, labels=None):
        """A Webhook that is nothing but a Namespace so far."""
        namespace = reference("v1", "Namespace", name)
        namespace["metadata"]["labels"] = labels or {}
        self.api.create(namespace)
        return Webhook(self, name)

    def backend(self, name, replicas=1, target_port=9443, labels=None, **pod):
        """A Webhook with its Service and pods, not yet registered. `pod` goes to add_pod."""
        hook = self.site(name, labels)
        hook.add_service(target_port)
        for _ in range(replicas):
            hook.add_pod(**pod)
        hook.publish()
        return hook

    def webhook(self, name, phase="Validating", answer=allow, replicas=1, labels=None, **fields):
        """A whole Webhook. `labels` are its Namespace's; `fields` go into its configuration."""
        return self.backend(name, replicas, labels=labels, answer=answer).register(phase, **fields)

    def event(self, namespace, message, kind="ReplicaSet", name="web", **fields):
        subject = {"kind": kind, "namespace": namespace, "name": name}
        return self.api.create({
            **reference("v1", "Event", unique_name(name), namespace), "type": "Warning",
            "reason": "FailedCreate", "involvedObject": subject, "message": message, **fields})

    def account(self, *rules):
        """The kubeconfig of somebody who has only these RBAC rules."""
        name, rbac = unique_name("account"), "rbac.authorization.k8s.io"
        account = self.api.create(reference("v1", "ServiceAccount", name, "default"))
        self.api.create({**reference(f"{rbac}/v1", "ClusterRole", name), "rules": list(rules)})
        self.api.create({
            **reference(f"{rbac}/v1", "ClusterRoleBinding", name),
            "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": "default"}]})
        token = self.api.request("POST", self.api.url(account, subresource="token"), {"spec": {}})
        return self.write_kubeconfig(name, {"token": token.json["status"]["token"]})

    def settle(self):
        settle(self, *(reference(f"{GROUP}/v1", kind, "") for kind in CONFIGURATIONS))

    def start_usher(self, *args, kubeconfig=None, env=None, **options):
        """A Popen of usher inside the lab's network."""
        env = usher_environment(KUBECONFIG=kubeconfig or self.doctor_kubeconfig, **(env or {}))
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.Popen([*self.network.enter, find_usher(), *map(str, args)], env=env,
                                stdin=subprocess.DEVNULL, text=True, **pipes)

    def usher(self, *args, statuses=(0, 1), **options):
        process = self.start_usher(*args, **options)
        stdout, stderr = process.communicate(timeout=PATIENCE)
        assert process.returncode in statuses, f"usher {args}\n{stdout[-2000:]}{stderr[-6000:]}"
        return subprocess.CompletedProcess(args, process.returncode, stdout, stderr)

    def doctor(self, *args, **options):
        self.settle()
        return Diagnosis(self.usher("doctor", "-o", "json", *args, **options))

    def paste(self, command):
        """Runs a printed command in a shell."""
        folder = find_tool("kubectl").removesuffix("/kubectl")
        env = environment(KUBECONFIG=self.kubeconfig, HOME=self.folder)
        env["PATH"] = f"{folder}:{env['PATH']}"
        result = subprocess.run(["sh", "-ec", command], env=env, capture_output=True, text=True)
        assert result.returncode == 0, f"{command}\n{result.stderr}"

    def wait_until_cured(self, hook):
        wait_until(lambda: hook.write().ok, f"{hook.name} to let a write through")

    def audit(self):
        """Every request so far that was made with `doctor_kubeconfig`."""
        log = self.folder / "audit.log"
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        # Every request is logged when it arrives, but a DELETE's body only when it is over.
        return [entry for entry in map(json.loads, lines)
                if (entry["stage"] == "RequestReceived") != (entry["verb"] == "delete")]
