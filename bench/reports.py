"""What does `usher controller --reports` cost with the pod-security pack?

REPORTS_PODS lists the sizes, in ascending order (default: 2000,20000). By default each namespace
has 100 pods, ten to a Deployment, and every fifth workload fails. REPORTS_NAMESPACE_PODS,
REPORTS_WORKLOAD_PODS (0 for bare pods) and REPORTS_FAILING_EVERY change that.
"""

import base64
import http.client
import os
import sys
import time
import uuid
from pathlib import Path
from typing import Any

from measure import MIB, cpu_seconds, peak_resident_bytes
from report import Report, show_bytes, show_time
from support.api import reference
from support.controller import Controller, ControllerAccount
from support.engines import install_crds
from support.reports import (AUDIT_PODS, WGPOLICY, WRITE_REPORTS, ReportingCluster, is_idle,
                             report_crds)
from support.system import wait_until
from support.workloads import owned_by
from workload import POD_REVIEW, Object, compact, manifest_of

SIZES = [int(size) for size in os.environ.get("REPORTS_PODS", "2000,20000").split(",")]
NAMESPACE_PODS = int(os.environ.get("REPORTS_NAMESPACE_PODS", 100))
WORKLOAD_PODS = int(os.environ.get("REPORTS_WORKLOAD_PODS", 10))
FAILING_EVERY = int(os.environ.get("REPORTS_FAILING_EVERY", 5))
QUIET_SECONDS = float(os.environ.get("REPORTS_QUIET_SECONDS", 30))
GROUP = WORKLOAD_PODS or 1  # the pods that give one result
MEMORY_LIMIT, PATIENCE, OBJECTS_PER_WRITE = 64 * MIB, 900, 50


def namespace_of(pod: int) -> str:
    return f"team-{pod // NAMESPACE_PODS}"


def samples(cluster: Any, fails: bool) -> list[Object]:
    """A Deployment, its ReplicaSet and a pod, with all that the API server adds to them."""
    manifest = manifest_of(POD_REVIEW)
    labels = manifest["metadata"]["labels"]
    spec: Object = {**manifest["spec"], "hostPID": fails}
    template = {"selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": spec}}
    made = [{**reference("apps/v1", kind, "sample", "default"), "spec": template}
            for kind in ("Deployment", "ReplicaSet")]
    made.append({**reference("v1", "Pod", "sample", "default"), "spec": spec})
    made[-1]["metadata"]["labels"] = labels
    return [cluster.api.create(obj, dryRun="All") for obj in made]


def group_of(number: int, deployment: Object, replica_set: Object, pod: Object) -> list[Object]:
    def copy(sample: Object, suffix: str, owners: list[Object]) -> Object:
        names = {"name": f"app-{number}{suffix}", "namespace": namespace_of(number * GROUP)}
        obj = {**sample, "metadata": {**sample["metadata"], **names, "uid": str(uuid.uuid4())}}
        if owners:
            obj = owned_by(owners[-1], obj)
        return obj

    owners: list[Object] = []
    for sample, suffix in ((deployment, ""), (replica_set, "-5d8f7c")) if WORKLOAD_PODS else ():
        owners.append(copy(sample, suffix, owners))
    return owners + [copy(pod, f"-5d8f7c-{replica}", owners) for replica in range(GROUP)]


def store(cluster: Any, objects: list[Object]) -> None:
    """Writes straight to etcd, which takes a fraction of the time of creating each object."""
    def put(obj: Object) -> Object:
        key = "/registry/{}s/{namespace}/{name}".format(obj["kind"].lower(), **obj["metadata"])
        return {"request_put": {"key": base64.b64encode(key.encode()).decode(),
                                "value": base64.b64encode(compact(obj)).decode()}}

    etcd = http.client.HTTPConnection(cluster.etcd_url.removeprefix("http://"))
    for first in range(0, len(objects), OBJECTS_PER_WRITE):
        puts = [put(obj) for obj in objects[first:first + OBJECTS_PER_WRITE]]
        etcd.request("POST", "/v3/kv/txn", compact({"success": puts}))
        if b'"succeeded":true' not in (answer := etcd.getresponse().read()):
            sys.exit(f"etcd refused the objects: {answer!r}")
    # Version 0 asks for the API server's cache, which takes in the objects in the order written.
    wait_until(lambda: cluster.api.try_get(objects[-1], resourceVersion=0).ok,
               "the API server to read the pods", PATIENCE)


def grow(cluster: Any, pods: int, more: int) -> None:
    known = {namespace_of(pod) for pod in range(pods)}
    for name in {namespace_of(pod) for pod in range(pods, more)} - known:
        cluster.api.create(reference("v1", "Namespace", name))
    passing, failing = samples(cluster, False), samples(cluster, True)
    store(cluster, [obj for number in range(pods // GROUP, more // GROUP) for obj in
                    group_of(number, *(passing if number % FAILING_EVERY else failing))])


def check(reports: list[Object], pods: int) -> None:
    failing = len(range(0, pods // GROUP, FAILING_EVERY))
    found = [sum(report["summary"][result] for report in reports) for result in ("fail", "pass")]
    if found != [failing, pods // GROUP - failing]:
        sys.exit(f"the reports count {found[0]} failures and {found[1]} passes, not {failing} and "
                 f"{pods // GROUP - failing}")


def measure(folder: Path, cluster: Any, account: Any, pods: int, report: Report) -> None:
    def start() -> Any:
        return Controller(folder, "--reports", "--pack", "pod-security", *account.flags)

    def settle(controller: Any) -> None:
        controller.wait_until(lambda: is_idle(controller), "it was idle", PATIENCE)

    began = time.monotonic()
    with start() as controller:
        settle(controller)
        pid, seconds = controller.popen.pid, time.monotonic() - began
        cpu, written = cpu_seconds(pid), len(cluster.writes(account))
        time.sleep(QUIET_SECONDS)
        quiet_writes, peak = len(cluster.writes(account)) - written, peak_resident_bytes(pid)
    stored, written = cluster.reports(account), len(cluster.report_writes(account))
    check(list(stored.values()), pods)
    with start() as controller:
        settle(controller)
        peak = max(peak, peak_resident_bytes(controller.popen.pid))
    sizes = [len(compact(one)) for one in stored.values()]
    table = report.table("Reports", "Pods", "Peak memory", "Reports", "Their bytes", "The largest",
                         "Time until all are written", "CPU until then",
                         f"Writes in {QUIET_SECONDS:g} quiet seconds",
                         "Reports written after a restart")
    table.add(f"{pods:,}", show_bytes(peak), f"{len(sizes):,}", f"{sum(sizes):,}",
              f"{max(sizes):,}", show_time(seconds), show_time(cpu), str(quiet_writes),
              str(len(cluster.report_writes(account)) - written))
    report.bound(f"Memory of the controller, with reports on {pods:,} pods", peak, MEMORY_LIMIT, {})
    for one in stored.values():
        cluster.api.delete(one)


def run(folder: Path, report: Report) -> None:
    with ReportingCluster(folder) as cluster:
        install_crds(cluster, *report_crds(WGPOLICY))
        for pods, more in zip([0, *SIZES], SIZES):
            grow(cluster, pods, more)
            with ControllerAccount(cluster, [*WRITE_REPORTS, *AUDIT_PODS]) as account:
                measure(folder, cluster, account, more, report)
