"""What does `usher controller --reports` cost with the pod-security pack?

REPORTS_PODS lists the sizes, in ascending order (default: 2000,20000). By default each namespace
has 100 pods, ten to a Deployment, and every fifth workload fails. REPORTS_NAMESPACE_PODS,
REPORTS_WORKLOAD_PODS (0 for bare pods) and REPORTS_FAILING_EVERY change that.
"""

import copy
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from measure import MIB, cpu_seconds, peak_resident_bytes
from report import Report, show_bytes, show_time
from support.api import Api, reference
from support.controller import Controller, ControllerAccount
from support.engines import install_crds
from support.reports import (AUDIT_PODS, WGPOLICY, WRITE_REPORTS, ReportingCluster, is_idle,
                             owned_by, report_crds)
from workload import POD_REVIEW, Object, compact, manifest_of

SIZES = [int(size) for size in os.environ.get("REPORTS_PODS", "2000,20000").split(",")]
NAMESPACE_PODS = int(os.environ.get("REPORTS_NAMESPACE_PODS", 100))
WORKLOAD_PODS = int(os.environ.get("REPORTS_WORKLOAD_PODS", 10))
FAILING_EVERY = int(os.environ.get("REPORTS_FAILING_EVERY", 5))
QUIET_SECONDS = float(os.environ.get("REPORTS_QUIET_SECONDS", 30))
GROUP = WORKLOAD_PODS or 1  # the pods that give one result
MEMORY_LIMIT, PATIENCE, WRITERS = 64 * MIB, 900, 4


def namespace_of(pod: int) -> str:
    return f"team-{pod // NAMESPACE_PODS}"


def create_group(api: Any, sample: Object, number: int) -> None:
    name, namespace, spec = f"app-{number}", namespace_of(number * GROUP), copy.copy(sample["spec"])
    spec["hostPID"] = number % FAILING_EVERY == 0
    labels = {**sample["metadata"].get("labels", {}), "app": name}
    owner = None
    for kind, suffix in (("Deployment", ""), ("ReplicaSet", "-5d8f7c")) if WORKLOAD_PODS else ():
        made = {**reference("apps/v1", kind, name + suffix, namespace),
                "spec": {"replicas": GROUP, "selector": {"matchLabels": {"app": name}},
                         "template": {"metadata": {"labels": labels}, "spec": spec}}}
        owner = api.create(owned_by(made, owner) if owner else made)
    for replica in range(GROUP):
        pod = {**reference("v1", "Pod", f"{name}-5d8f7c-{replica}", namespace), "spec": spec}
        pod["metadata"]["labels"] = labels
        api.create(owned_by(pod, owner) if owner else pod)


def create_groups(port: int, ca_file: Path, token: str, numbers: range) -> None:
    api, sample = Api(port, ca_file, token), manifest_of(POD_REVIEW)
    for number in numbers:
        create_group(api, sample, number)


def grow(cluster: Any, pods: int, more: int) -> None:
    known = {namespace_of(pod) for pod in range(pods)}
    for name in {namespace_of(pod) for pod in range(pods, more)} - known:
        cluster.api.create(reference("v1", "Namespace", name))
    numbers = range(pods // GROUP, more // GROUP)
    with ProcessPoolExecutor(WRITERS) as pool:
        for job in [pool.submit(create_groups, cluster.port, cluster.ca.cert, cluster.token,
                                numbers[first::WRITERS]) for first in range(WRITERS)]:
            job.result()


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
