"""The faults of the fault test, and the schedule that draws them.

A fault is a generator, which starts the fault, yields, and ends it. It is given the Deployment and
the indexes of the replicas that it is for.
"""

import contextlib
import itertools
import json
import re
import signal
from dataclasses import dataclass
from http.client import HTTPConnection

from support.api import reference
from support.api_proxy import ApiProxy, status_of
from support.fault_checker import CUT_OFF, LOADING, Edition

# Together they are more than the 32 MiB that usher takes in one page.
LARGE_COUNT, LARGE_BYTES = 35, 1_000_000


class Deployment:
    """Two replicas, each behind a proxy of its own. `stack` ends the proxies."""

    def __init__(self, changes, stack):
        self.changes, self.site, self.cluster = changes, changes.site, changes.site.cluster
        self.intercepts = [[], []]
        self.proxies = [stack.enter_context(ApiProxy(self.cluster, self._first_of(intercepts)))
                        for intercepts in self.intercepts]
        self._kubeconfigs = [proxy.kubeconfig(self.site.kubeconfig) for proxy in self.proxies]
        self.replicas = [self.launch(index) for index in range(2)]

    @staticmethod
    def _first_of(intercepts):
        return lambda request: any(intercept(request) for intercept in list(intercepts))

    def launch(self, index):
        replica = self.site.launch(kubeconfig=self._kubeconfigs[index])
        self.site.balancer.ports.append(replica.port)
        return replica

    def cut(self, targets):
        for index in targets:
            self.proxies[index].cut()

    @contextlib.contextmanager
    def intercepting(self, targets, intercept):
        with contextlib.ExitStack() as stack:
            for index in targets:
                self.intercepts[index].append(intercept)
                stack.callback(self.intercepts[index].remove, intercept)
            yield

    @contextlib.contextmanager
    def expiring_watches(self, targets):
        """Ends the watches, and answers 410 to any that resumes from before now."""
        revision = self.changes.revision()

        def expire(request):
            if request.is_watch and 0 < int(request.query.get("resourceVersion") or 0) < revision:
                event = {"type": "ERROR", "object": status_of(410, "Expired")}
                request.reply(200, json.dumps(event) + "\n")
                return True
            return False

        with self.intercepting(targets, expire):
            self.cut(targets)
            yield

    def compact(self):
        body = json.dumps({"revision": self.changes.revision()})
        with contextlib.closing(HTTPConnection(self.cluster.etcd_url.split("//")[1])) as etcd:
            etcd.request("POST", "/v3/kv/compaction", body)
            answer = etcd.getresponse().read().decode()
        assert '"header"' in answer or "has been compacted" in answer, answer

    def forget_connections(self):
        """The listeners keep records for other tests, which would grow without end here."""
        for listener in (*self.proxies, self.site.balancer):
            listener.asked.clear()
            for connection in list(listener.connections):
                if connection.fileno() < 0:
                    listener.connections.remove(connection)


def assert_unharmed(replica):
    log = replica.log
    assert replica.popen.poll() is None, f"a replica ended by itself:\n{log[-6000:]}"
    report = re.search(r"ERROR: \w+Sanitizer|: runtime error: ", log)
    assert not report, log[report.start():][:6000]


@contextlib.contextmanager
def paused(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def lists_config_maps(request):
    is_list = request.command == "GET" and not request.is_watch
    return is_list and request.route.endswith("/configmaps")


# ---- Faults that start with writes to the cluster ----

def binding_burst(deployment, _):
    deployment.changes.set_policy("burst", True)
    yield
    deployment.changes.set_policy("burst", None)


def refused_wildcard(deployment, targets):
    def refuse(request):
        if ("/mutatingwebhookconfigurations/" in request.route
                and re.search(rb'"apiGroups":\s*\["\*"\]', request.body)):
            message = "admission webhook denied the request: rules for */* are not allowed"
            request.reply(400, status_of(400, "BadRequest", message=message))
            return True
        return False

    with deployment.intercepting(targets, refuse):
        deployment.changes.set_policy("wildcard", Edition("a", False))
        yield
        deployment.changes.set_policy("wildcard", None)


def large_config_maps(deployment, targets):
    changes, api = deployment.changes, deployment.cluster.api
    large = [reference("v1", "ConfigMap", f"large-{n}", "default") for n in range(LARGE_COUNT)]
    for obj in large:
        changes.persist(lambda: api.try_create({**obj, "data": {"text": "x" * LARGE_BYTES}}).status
                        in (201, 409), "a large ConfigMap")
    with deployment.expiring_watches(targets):
        yield
    for obj in large:
        changes.persist(lambda: api.try_delete(obj).status in (200, 404), "a ConfigMap to go")
    deployment.compact()


def compaction(deployment, targets):
    deployment.compact()
    # The API server's watch cache would hide the compaction from a watch that resumes at once.
    with deployment.expiring_watches(targets):
        yield


# ---- Faults of a proxy ----

def list_404_page(deployment, targets):
    def refuse(request):
        return lists_config_maps(request) and request.reply_with_404_page()

    with deployment.intercepting(targets, refuse), deployment.expiring_watches(targets):
        yield


def repeating_token(deployment, targets):
    def repeat(request):
        if lists_config_maps(request):
            request.reply(200, {"apiVersion": "v1", "kind": "ConfigMapList", "items": [],
                                "metadata": {"resourceVersion": "1", "continue": "again"}})
            return True
        return False

    with deployment.intercepting(targets, repeat), deployment.expiring_watches(targets):
        yield


def get_404_page(deployment, targets):
    def refuse(request):
        is_named = re.search(r"/(namespaces|configmaps|secrets|\w+configurations)/[^/]+$",
                             request.route)
        return request.command == "GET" and is_named and request.reply_with_404_page()

    with deployment.intercepting(targets, refuse):
        yield


def cut_connections(deployment, targets):
    deployment.cut(targets)
    deployment.site.balancer.cut()
    yield
    deployment.cut(targets)


def silent_watches(deployment, targets):
    for index in targets:
        deployment.proxies[index].silence()
    yield


def silent_connections(deployment, targets):
    for index in targets:
        deployment.proxies[index].silence(lambda request: True)
    yield


def _proxies_in(state):
    def fault(deployment, targets):
        with contextlib.ExitStack() as stack:
            for index in targets:
                stack.enter_context(state(deployment.proxies[index]))
            yield
    return fault


# ---- Faults of a process ----

def kill_replica(deployment, targets):
    (index,) = targets
    replica = deployment.replicas[index]
    assert_unharmed(replica)
    replica.stop(signal.SIGKILL)
    replica.client.close()
    deployment.site.replicas.remove(replica)
    yield
    deployment.site.balancer.ports.remove(replica.port)
    deployment.replicas[index] = deployment.launch(index)


def pause_replica(deployment, targets):
    with paused(deployment.replicas[targets[0]]):
        yield


def kill_api_server(deployment, _):
    deployment.cluster.stop_server()
    try:
        yield
    finally:
        deployment.cluster.start_server()


def pause_api_server(deployment, _):
    with paused(deployment.cluster.server):
        yield


def pause_etcd(deployment, _):
    with paused(deployment.cluster.etcd):
        yield


ONE, BOTH, EITHER = [(0,), (1,)], [(0, 1)], [(0,), (1,), (0, 1)]


@dataclass(frozen=True)
class Kind:
    name: str
    run: object
    targets: list  # the choices
    group: str  # two faults of one group never overlap
    excuse: str = None  # why its targets cannot keep their caches current, if they cannot
    is_harmful: bool = True  # its targets do not count as healthy

    @property
    def is_easily_hidden(self):
        return self.group in ("lists", "gets") or self.name.startswith("silent")


# Overlapping faults start in this order and end in the reverse, so a fault that needs the API
# server to start or to end comes before those that take the API server away.
KINDS = [
    Kind("binding-burst", binding_burst, BOTH, "policies", is_harmful=False),
    Kind("refused-wildcard", refused_wildcard, BOTH, "policies", is_harmful=False),
    Kind("large-config-maps", large_config_maps, BOTH, "lists", LOADING, is_harmful=False),
    Kind("compaction", compaction, BOTH, "lists", is_harmful=False),
    Kind("list-404-page", list_404_page, EITHER, "lists", CUT_OFF),
    Kind("repeating-token", repeating_token, EITHER, "lists", CUT_OFF),
    Kind("get-404-page", get_404_page, EITHER, "gets", CUT_OFF),
    Kind("cut-connections", cut_connections, EITHER, "network", is_harmful=False),
    Kind("silent-watches", silent_watches, EITHER, "network"),
    Kind("silent-connections", silent_connections, EITHER, "network"),
    Kind("proxy-down", _proxies_in(ApiProxy.down), ONE, "network", CUT_OFF),
    Kind("proxy-hung", _proxies_in(ApiProxy.hung), ONE, "network", CUT_OFF),
    Kind("both-proxies-down", _proxies_in(ApiProxy.down), BOTH, "network", CUT_OFF),
    Kind("both-proxies-hung", _proxies_in(ApiProxy.hung), BOTH, "network", CUT_OFF),
    Kind("kill-replica", kill_replica, ONE, "replica"),
    Kind("pause-replica", pause_replica, ONE, "replica", CUT_OFF),
    Kind("kill-api-server", kill_api_server, BOTH, "control plane", CUT_OFF),
    Kind("pause-api-server", pause_api_server, BOTH, "control plane", CUT_OFF),
    Kind("pause-etcd", pause_etcd, BOTH, "control plane", CUT_OFF),
]


@dataclass
class Round:
    """Faults that overlap, and then the time until the system has converged."""

    faults: list  # pairs of a Kind and its targets
    seconds: float
    started: float = None
    lifted: float = None
    converged: float = None

    @property
    def has_healthy_replica(self):
        return len({index for kind, targets in self.faults if kind.is_harmful
                    for index in targets}) < 2

    def __str__(self):
        return " + ".join(kind.name + (f"({targets[0]})" if len(targets) == 1 else
                                       "(both)" if kind.targets == EITHER else "")
                          for kind, targets in self.faults) or "changes alone"


def _can_overlap(fault, other):
    return fault[0].group != other[0].group


def _both_show(fault, other):
    """Whether neither fault can hide the other from a replica, as a dead proxy hides a 404 page."""
    (kind, targets), (other_kind, other_targets) = fault, other
    return _can_overlap(fault, other) and (
        "policies" in (kind.group, other_kind.group) or not set(targets) & set(other_targets)
        or not (kind.is_easily_hidden or other_kind.is_easily_hidden))


def _deal(chance, kinds, size, seconds, fit=_can_overlap):
    """Rounds of up to `size` faults, which have each kind once between them."""
    rounds = []
    for kind in chance.sample(kinds, len(kinds)):
        fault = kind, chance.choice(kind.targets)
        for faults in rounds:
            if len(faults) < size and all(fit(fault, other) for other in faults):
                faults.append(fault)
                break
        else:
            rounds.append([fault])
    return [Round(sorted(faults, key=lambda fault: KINDS.index(fault[0])), chance.choice(seconds))
            for faults in rounds]


def schedule(chance, kinds):
    """A list of short rounds with every kind, and an endless supply of further rounds.

    Some of the further rounds last longer than a cache may be behind.
    """
    def further():
        for size in itertools.cycle([1, 2, 1, 3]):
            rounds = [Round([], 5), *_deal(chance, kinds, size, [2, 4, 8, 20])]
            yield from chance.sample(rounds, len(rounds))

    return _deal(chance, kinds, 3, [2], _both_show), further()
