"""How long does a changed Secret take to reach its copies in many namespaces, and at what cost?

One policy copies a Secret to each namespace that has a label. The time is from the write of the
source until the controller has logged an update of every copy, which are then checked.
GENERATE_SIZES and GENERATE_RATE override the numbers of namespaces and the controller's --rate.
"""

import base64
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from measure import MIB, cpu_seconds, peak_resident_bytes
from report import Report, show_bytes, show_ratio, show_time
from support.api import reference
from support.generating import GeneratingSite, generating, with_labels
from support.reports import ReportingCluster

SIZES = [int(size) for size in os.environ.get("GENERATE_SIZES", "500,5000").split(",")]
RATE = int(os.environ.get("GENERATE_RATE", 100))
SECRET_BYTES, QUIET_SECONDS, MEMORY_LIMIT = 32 * 1024, 10, 64 * MIB
SOURCE = reference("v1", "Secret", "bundle", "default")
POLICY = generating(
    "bundle", "generator.Apply(object.metadata.name, "
              "[resource.Get('v1', 'secrets', 'default', 'bundle')])",
    resource="namespaces", flags=["synchronize", "generateExisting"])


def change_source(api: Any) -> Any:
    data = {"bundle": base64.b64encode(os.urandom(SECRET_BYTES)).decode()}
    return api.apply({**SOURCE, "data": data})["data"]


def wait_for_actions(site: Any, action: str, count: int) -> None:
    """Reads the log, since polling the metrics would take CPU from what is measured."""
    site.controller.wait_until(
        lambda: site.controller.log.count(f"{action} an object policy=bundle ") >= count,
        f"{count} copies were {action}", timeout=90 + count / min(RATE / 3, 10))


def check_copies(api: Any, size: int, data: Any) -> None:
    def is_current(number: int) -> bool:
        return bool(api.get(reference("v1", "Secret", "bundle", f"team-{number}"))["data"] == data)

    with ThreadPoolExecutor(4) as pool:
        if not all(pool.map(is_current, range(size))):
            sys.exit("a copy differs from its source")


def count_writes(site: Any) -> int:
    return len(site.cluster.writes(site.account))


def writes_since(site: Any, before: int) -> int:
    time.sleep(QUIET_SECONDS)
    return count_writes(site) - before


def measure(site: Any, earlier: int, size: int, report: Report) -> None:
    namespaces = [with_labels(reference("v1", "Namespace", f"team-{number}"), {"for": "bundle"})
                  for number in range(earlier, size)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(site.api.create, namespaces))
    site.start(rate=10000)
    wait_for_actions(site, "created", size - earlier)
    peak = peak_resident_bytes(site.controller.popen.pid)
    site.catch_up()
    site.stop()

    site.start(rate=RATE)
    site.catch_up()
    pid = site.controller.popen.pid
    began, cpu_before = time.monotonic(), cpu_seconds(pid)
    data = change_source(site.api)
    wait_for_actions(site, "updated", size)
    elapsed, cpu = time.monotonic() - began, cpu_seconds(pid) - cpu_before
    check_copies(site.api, size, data)
    time.sleep(QUIET_SECONDS)  # for the status, which follows the last copy
    idle_writes = writes_since(site, count_writes(site))
    peak = max(peak, peak_resident_bytes(pid))
    site.stop()

    before = count_writes(site)
    site.start(rate=RATE)
    restart_writes = writes_since(site, before)
    peak = max(peak, peak_resident_bytes(site.controller.popen.pid))
    site.stop()
    report.table("Generating", "Namespaces", "Time to converge", f"At {RATE} writes a second",
                 "Ratio", "CPU for each copy", "Peak memory", "Writes at rest",
                 "Writes after a restart").add(
        f"{size:,}", show_time(elapsed), show_time(size / RATE), show_ratio(elapsed * RATE / size),
        show_time(cpu / size), show_bytes(peak), str(idle_writes), str(restart_writes))
    report.bound(f"Memory of the controller, {size:,} copies of a Secret", peak, MEMORY_LIMIT, {})


def run(folder: Path, report: Report) -> None:
    with ReportingCluster(folder) as cluster, GeneratingSite(cluster, folder) as site:
        change_source(cluster.api)
        site.put(POLICY)
        for earlier, size in zip([0, *SIZES], SIZES):
            measure(site, earlier, size, report)
