"""The delay that admission adds to a write through a real API server.

Each way of admitting has a namespace to itself, so that one client can write to them in turn.
"""

import copy
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from answers import TTL, adds_ttl, is_allowed, require, verify
from measure import interleave
from report import Report, show_time
from servers import Server, Servers
from support.admission import in_force, rule, webhook_configuration
from support.argo import API_VERSION, WORKFLOWS, workflow_crd
from support.cluster import Cluster
from support.system import wait_until
from support.usher import Usher
from workload import POD_REVIEW, POD_RULES, WORKFLOW_REVIEW, Object, compact, manifest_of

WRITES, WARM_UP = 600, 50
NONE, IN_TREE = "None", "In-tree"


@dataclass
class Subject:
    name: str
    manifest: Object
    phase: str
    rules: list[Object]
    policy: str  # as YAML
    webhooks: list[Server]
    is_admitted: Callable[[Any, Object], bool]  # given the API, and the manifest in a namespace


def only_in(namespace: str) -> Object:
    return {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}}


def placed(manifest: Object, namespace: str) -> Object:
    place = {"name": "", "generateName": "bench-", "namespace": namespace}
    return {**manifest, "metadata": {**manifest["metadata"], **place}}


def denies_host_pid(api: Any, pod: Object) -> bool:
    offender = copy.deepcopy(pod)
    offender["spec"]["hostPID"] = True
    reply = api.dry_run(offender)
    return not reply.ok and "hostPID" in reply.message


def gives_ttl(api: Any, workflow: Object) -> bool:
    return bool(api.dry_run(workflow).json["spec"].get("ttlStrategy") == TTL)


def admission_for(subject: Subject, namespaces: dict[str, str], ca_file: Path) -> list[Object]:
    policy, binding = yaml.safe_load_all(subject.policy)
    binding["spec"]["matchResources"] = only_in(namespaces[IN_TREE])
    return [policy, binding, *(
        webhook_configuration(subject.phase, server.url, ca_file, subject.rules,
                              **only_in(namespaces[server.name])) for server in subject.webhooks)]


def time_writes(cluster: Any, subject: Subject, ca_file: Path) -> dict[str, list[float]]:
    ways = [NONE, IN_TREE, *(server.name for server in subject.webhooks)]
    namespaces = {way: cluster.namespace() for way in ways}
    manifests = [placed(subject.manifest, namespaces[way]) for way in ways]
    requests = [(cluster.api.url(obj, named=False), compact(obj)) for obj in manifests]

    def write(request: tuple[str, bytes]) -> float:
        began = time.monotonic()
        reply = cluster.api.request("POST", *request)
        took = time.monotonic() - began
        require(reply.status == 201, "the API server", reply.text)
        return took

    with in_force(cluster, *admission_for(subject, namespaces, ca_file)):
        for way, obj in zip(ways, manifests):
            require(subject.is_admitted(cluster.api, obj) == (way != NONE), way, subject.name)
        interleave(requests, write, WARM_UP)
        return dict(zip(ways, interleave(requests, write, WRITES)))


def subjects(servers: Servers) -> list[Subject]:
    pack = Usher(servers.folder).run("pack", "show", "argo-ttl", "--kubernetes-version", "1.34")
    pods = Subject("Pod, ten rules", manifest_of(POD_REVIEW), "Validating",
                   [rule("", "v1", "pods")], POD_RULES.read_text(),
                   [servers.usher_pod_rules(), servers.opa_pod_rules()], denies_host_pid)
    workflows = Subject("Workflow, argo-ttl", manifest_of(WORKFLOW_REVIEW), "Mutating", WORKFLOWS,
                        pack.stdout, [servers.usher_ttl(), servers.opa_ttl()], gives_ttl)
    for server in pods.webhooks:
        verify(server, POD_REVIEW, is_allowed)
    for server in workflows.webhooks:
        verify(server, WORKFLOW_REVIEW, adds_ttl)
    return [pods, workflows]


def run(folder: Path, report: Report) -> None:
    table = report.table("Delay of a write", "Write", "Admission", "Median", "Added",
                         "99th percentile")
    with Servers(folder) as servers, Cluster(folder) as cluster:
        cluster.api.create(workflow_crd())
        wait_until(lambda: cluster.api.discover(API_VERSION, "Workflow"), "the CRD to be served")
        for subject in subjects(servers):
            times = time_writes(cluster, subject, servers.ca.cert)
            for way, series in times.items():
                median = statistics.median(series)
                added = f"{(median - statistics.median(times[NONE])) * 1e3:+.2f} ms"
                table.add(subject.name, way, show_time(median), added if way != NONE else "",
                          show_time(statistics.quantiles(series, n=100)[-1]))
