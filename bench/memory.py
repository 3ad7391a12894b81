"""Resident memory through the life of a server with the TTL policy."""

import time
from pathlib import Path

from answers import adds_ttl
from load import CONNECTIONS, Load
from measure import MIB, peak_resident_bytes, resident_bytes
from report import Report
from servers import Server, Servers
from workload import WORKFLOW_REVIEW, write_large_review

LOAD_SECONDS, REST_SECONDS = 2, 5
LARGE_PER_CONNECTION = 3
STAGES = {"Memory, idle": 8, "Memory, loaded": 16,
          f"Memory, {CONNECTIONS} large reviews at once": 100,
          f"Memory, {REST_SECONDS} s after those": 24}


def live_through_stages(server: Server, large: Path) -> list[int]:
    load = Load(server, WORKFLOW_REVIEW, adds_ttl)
    idle = resident_bytes(server.pid)
    load.send(load.count_for(LOAD_SECONDS))
    loaded = peak_resident_bytes(server.pid)
    Load(server, large, adds_ttl).send(CONNECTIONS * LARGE_PER_CONNECTION)
    peak = peak_resident_bytes(server.pid)
    time.sleep(REST_SECONDS)
    return [idle, loaded, peak, resident_bytes(server.pid)]


def run(folder: Path, report: Report) -> None:
    large = write_large_review(folder / "large.json")
    with Servers(folder) as servers:
        own, go, opa = (live_through_stages(begin(), large)
                        for begin in (servers.usher_ttl, servers.go, servers.opa_ttl))
    for stage, (measure, limit) in enumerate(STAGES.items()):
        report.bound(measure, own[stage], limit * MIB, {"Go": go[stage], "OPA": opa[stage]})
