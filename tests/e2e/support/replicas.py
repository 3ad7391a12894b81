"""An installation by hand, whose replicas are `usher serve --register` on loopback.

They run under a ServiceAccount with the documented permissions, and the API server calls them
through a balancer that stands in for the Service. Policies act only in namespaces made by
`workplace`.
"""

import base64
import contextlib
import itertools
import json
import random
import socketserver
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPSConnection
from pathlib import Path

import yaml

from support.admission import (CONFIG_MAPS, GROUP, json_patch, mutating_policy, rule, settle,
                               validating_policy)
from support.api import reference, succeeded
from support.https import Client
from support.middlemen import Listener, relay
from support.system import Process, free_port, unique_name, wait_until
from support.usher import find_usher, review_of, usher_environment
from support.wire import metrics

LABEL = "usher.internal/policy"
PHASES = ("Mutating", "Validating")
RBAC = "rbac.authorization.k8s.io"
PROBE_PERIOD, PROBE_TIMEOUT = 0.25, 1


def appending(name, letter="x", **spec):
    """Appends a letter to a ConfigMap's data.trail, so that a second run would show."""
    patch = f"[JSONPatch{{op: 'add', path: '/data/trail', value: object.data.trail + '{letter}'}}]"
    return mutating_policy(name, CONFIG_MAPS, mutations=[json_patch(patch)], **spec)


def refusing(name, rules=CONFIG_MAPS, **spec):
    """Denies objects that have the label `bad`."""
    check = {"expression": "!object.metadata.?labels.bad.hasValue()", "message": f"{name} says no"}
    return validating_policy(name, rules, validations=[check], **spec)


def sample(namespace, name="sample", **labels):
    obj = {**reference("v1", "ConfigMap", name, namespace), "data": {"trail": ""}}
    obj["metadata"]["labels"] = labels
    return obj


def versions(site):
    return [site.configuration(phase)["metadata"]["resourceVersion"] for phase in PHASES]


def path_of(entry):
    return "/" + entry["clientConfig"]["url"].split("/", 3)[3]


def force_reconcile(replica):
    """A call for an unknown group is answered only after a new reconcile pass."""
    reply = replica.client.request("POST", "/mutate/unknown", review_of(sample("default")))
    assert reply.status == 503, reply.text


def refusing_webhooks(name, condition):
    """An in-tree policy that refuses the mutating configuration `name` if a rule `r` meets it."""
    check = {"expression": f"""object.metadata.name != '{name}' ||
                 !object.?webhooks.orValue([]).exists(w, w.rules.exists(r, {condition}))""",
             "message": "no such webhooks here"}
    return validating_policy(name, [rule(GROUP, "v1", "mutatingwebhookconfigurations")],
                             validations=[check])


class _Balanced(socketserver.BaseRequestHandler):
    def handle(self):
        ports, ready = list(self.server.ports), self.server.ready
        if ready is None and ports:
            relay(self.request, ports[next(self.server.turns) % len(ports)])
        elif ports := [port for port in ports if port in ready]:
            relay(self.request, random.choice(ports))


class _Unverified(Client):
    """As a kubelet is: a replica's first certificate is one that nobody trusts."""

    def _connection(self):
        self.close()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        self._local.connection = HTTPSConnection(self.host, self.port, context=context,
                                                 timeout=self.timeout)
        return self._local.connection


class Replica(Process):
    def __init__(self, site, kubeconfig, flags):
        self.port = free_port()
        self.client = _Unverified(self.port, None)
        super().__init__(
            [find_usher(), "serve", "--port", self.port, "--threads", 2, "--kubeconfig", kubeconfig,
             "--register", site.name, "--usher-namespace", site.namespace,
             *(["--register-url", site.url] if site.url else []), *flags],
            site.folder / f"{unique_name('replica')}.log", usher_environment())

    def is_ready(self):
        return self.client.answers("/readyz")

    def calls(self, route):
        return sum(count for name, count in metrics(self).items()
                   if name.startswith("usher_http_requests_total") and f'route="{route}"' in name)

    def certificate(self):
        return ssl.get_server_certificate(("127.0.0.1", self.port))

    def end(self):
        self.client.close()
        assert self.stop() == 0, self.log[-6000:]


class Site:
    """Use it in a `with`."""

    def __init__(self, cluster, folder):
        self.cluster, self.api, self.folder = cluster, cluster.api, Path(folder)
        self.name, self.namespace = unique_name("usher"), cluster.namespace()
        self.balancer = Listener(_Balanced)
        self.balancer.ports, self.balancer.turns = [], itertools.count()
        self.balancer.ready = None
        self.url = f"https://127.0.0.1:{self.balancer.port}"
        self.replicas, self._stack = [], contextlib.ExitStack()
        self.secret = reference("v1", "Secret", f"{self.name}-tls", self.namespace)
        self.references = {
            phase: reference(f"{GROUP}/v1", f"{phase}WebhookConfiguration", self.name)
            for phase in PHASES}

    def __enter__(self):
        self._stack.enter_context(self.balancer)
        self._stack.callback(settle, self.cluster, *self.references.values())
        self._stack.enter_context(self.cluster.objects(*self.references.values()))
        self.kubeconfig = self.account("usher")
        self.configure()
        return self

    def __exit__(self, *_):
        with self._stack:
            for replica in self.replicas:
                self._stack.callback(replica.end)

    def grant(self, rules, account="usher", namespace=None):
        kind, name = "Role" if namespace else "ClusterRole", unique_name("usher")
        subject = {"kind": "ServiceAccount", "name": account, "namespace": self.namespace}
        self._stack.enter_context(self.cluster.objects(
            {**reference(f"{RBAC}/v1", kind, name, namespace), "rules": rules},
            {**reference(f"{RBAC}/v1", f"{kind}Binding", name, namespace), "subjects": [subject],
             "roleRef": {"apiGroup": RBAC, "kind": kind, "name": name}}))

    def account(self, name, reading=("get", "list", "watch")):
        """The kubeconfig of a new ServiceAccount."""
        account = self.api.create(reference("v1", "ServiceAccount", name, self.namespace))
        self.grant([{"apiGroups": [""], "resources": ["configmaps"], "verbs": reading},
                    {"apiGroups": [""], "resources": ["events"], "verbs": ["create"]},
                    {"apiGroups": [""], "resources": ["secrets"], "resourceNames": ["theirs"],
                     "verbs": reading},
                    {"apiGroups": [""], "resources": ["secrets"],
                     "resourceNames": [f"{self.name}-tls"],
                     "verbs": [*reading, "create", "patch", "update"]}], name, self.namespace)
        self.grant([{"apiGroups": [GROUP], "resourceNames": [self.name],
                     "resources": [f"{phase.lower()}webhookconfigurations" for phase in PHASES],
                     "verbs": [*reading, "patch"]},
                    {"apiGroups": [""], "resources": ["namespaces"],
                     "verbs": ["get", "list", "watch"]}], name)
        # The usual hour is too short for a long run of the fault test.
        token = succeeded(self.api.request("POST", self.api.url(account, subresource="token"),
                                           {"spec": {"expirationSeconds": 24 * 3600}}))
        return self.cluster.write_kubeconfig(unique_name(name), {"token": token["status"]["token"]})

    def workplace(self, **labels):
        return self.cluster.namespace({"site": self.name, **labels})

    def configure(self, **data):
        self.api.apply({**reference("v1", "ConfigMap", f"{self.name}-config", self.namespace),
                        "data": {"namespaceSelector": f"site={self.name}", **data}})

    # ---- Replicas ----

    def launch(self, *flags, kubeconfig=None):
        self.replicas.append(Replica(self, kubeconfig or self.kubeconfig, flags))
        return self.replicas[-1]

    def admit(self, replica):
        """Sends it calls once it is ready."""
        replica.wait_until(replica.is_ready, "it was ready")
        self.balancer.ports.append(replica.port)
        return replica

    def start(self, *flags, **options):
        replica = self.admit(self.launch(*flags, **options))
        self.wait()
        return replica

    def stop(self, replica):
        self.replicas.remove(replica)
        if replica.port in self.balancer.ports:
            self.balancer.ports.remove(replica.port)
        replica.end()

    @contextlib.contextmanager
    def following_readiness(self):
        """Makes the balancer behave as a Service does.

        Each new connection goes to a random one of the admitted replicas that passed their last
        readiness probe, whose ports are in `balancer.ready`. Open connections stay where they are.
        """
        over = threading.Event()

        def passes_probe(port):
            with contextlib.closing(_Unverified(port, None, timeout=PROBE_TIMEOUT)) as client:
                return client.answers("/readyz")

        def follow():
            while not over.wait(PROBE_PERIOD):
                ports = list(self.balancer.ports)
                self.balancer.ready = set(itertools.compress(ports, pool.map(passes_probe, ports)))

        self.balancer.ready = set(self.balancer.ports)
        with ThreadPoolExecutor() as pool:
            follower = pool.submit(follow)
            try:
                yield
            finally:
                over.set()
                follower.result()
                self.balancer.ready = None

    # ---- Policies ----

    def config_map(self, name, *documents, **data):
        obj = {**reference("v1", "ConfigMap", name, self.namespace), "data": data}
        obj["metadata"]["labels"] = {LABEL: "true"}
        if documents:
            data["policy.yaml"] = yaml.safe_dump_all(documents, sort_keys=False)
        return obj

    def put(self, name, *documents, **data):
        """Writes a policy ConfigMap, and gives the warnings."""
        reply = self.api.try_apply(self.config_map(name, *documents, **data))
        succeeded(reply)
        return reply.warnings

    @contextlib.contextmanager
    def changing(self):
        """Afterwards, waits until what was done to the ConfigMaps is in force."""
        before = self.annotation("sources")
        yield
        wait_until(lambda: self.annotation("sources") != before, "a new registration")
        self.wait()

    @contextlib.contextmanager
    def unreachable(self):
        """As behind a firewall, which also lets anything past the guard."""
        ports, self.balancer.ports = self.balancer.ports, []
        self.balancer.cut()
        yield
        self.balancer.ports = ports + self.balancer.ports

    def events(self):
        listed = self.api.request("GET", f"/api/v1/namespaces/{self.namespace}/events")
        return [(event["reason"], event["involvedObject"]["name"], event["message"])
                for event in succeeded(listed)["items"]]

    # ---- What is registered ----

    def configuration(self, phase):
        return self.api.get(self.references[phase])

    def entries(self, phase):
        """Without the guard."""
        return [entry for entry in self.configuration(phase).get("webhooks", [])
                if not entry["name"].startswith("guard")]

    def annotation(self, name, phase="Validating"):
        annotations = self.configuration(phase)["metadata"].get("annotations", {})
        return annotations.get(f"usher.internal/{name}")

    def groups(self, phase):
        """The members of each entry, in order."""
        found = self.configuration(phase)  # once, since it may change between two reads
        recorded = json.loads(found["metadata"]["annotations"]["usher.internal/record"])["groups"]
        return [[claim["member"] for claim in recorded[entry["clientConfig"]["url"].split("/")[-1]]]
                for entry in found.get("webhooks", []) if not entry["name"].startswith("guard")]

    def bundle(self, phase="Validating"):
        entry = self.configuration(phase)["webhooks"][0]
        return base64.b64decode(entry["clientConfig"].get("caBundle", "")).decode()

    def stored(self):
        """The data of the Secret."""
        return {key: base64.b64decode(value).decode()
                for key, value in self.api.get(self.secret)["data"].items()}

    def wait(self, state="complete"):
        wait_until(lambda: self.annotation("registration") == state, f"the state {state}")
        settle(self.cluster, *self.references.values())

    def trail(self, namespace, **labels):
        """What the policies of `appending` make of a ConfigMap."""
        return succeeded(self.api.dry_run(sample(namespace, **labels)))["data"]["trail"]

    @contextlib.contextmanager
    def stream(self, namespace, **labels):
        """Writes all the while, and gives the set of trails. Every write must succeed."""
        trails, over = set(), threading.Event()

        def write():
            while not over.wait(0.02):
                trails.add(self.trail(namespace, **labels))
            self.api.close()

        with ThreadPoolExecutor() as pool:
            writers = [pool.submit(write) for _ in range(3)]
            try:
                yield trails
            finally:
                over.set()
                for writer in writers:
                    writer.result()
