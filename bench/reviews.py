"""The CPU that a review of the usual size takes, and how many a thread answers in a second."""

import math
from pathlib import Path

from answers import adds_ttl, is_allowed, verify_pod_rules
from load import Load, contest, cpu_of, rate_of
from report import Report
from servers import Servers
from workload import POD_REVIEW, WORKFLOW_REVIEW, write_other_policies

ROUNDS, SECONDS = 9, 1.0
OTHER_POLICIES = 1_000
LARGE_CLUSTER = 10_000  # writes a second: docs/performance.md gives the source


def run(folder: Path, report: Report) -> None:
    others = write_other_policies(folder / "others.json", OTHER_POLICIES)
    with Servers(folder) as servers:
        ttl = [Load(server, WORKFLOW_REVIEW, adds_ttl)
               for server in (servers.go(), servers.opa_ttl(), servers.usher_ttl())]
        floor = [Load(servers.nginx(), review, is_allowed)
                 for review in (WORKFLOW_REVIEW, POD_REVIEW)]
        rules = [Load(server, POD_REVIEW, is_allowed) for server in (
            servers.usher_pod_rules(), servers.usher_pod_rules("-p", others),
            servers.opa_pod_rules())]
        for load in rules:
            verify_pod_rules(load.server)
        # The closest ratios are those of neighbours.
        runs = contest([*ttl, *floor, *rules], ROUNDS, SECONDS)

    go, opa_ttl, own_ttl, nginx_ttl, nginx_pod, own_pod, crowded, opa_pod = map(cpu_of, runs)
    report.compare("CPU per review, argo-ttl", own_ttl,
                   ("nginx", nginx_ttl, 1.5), ("Go", go, 1 / 7), ("OPA", opa_ttl, 1 / 14))
    report.compare("CPU per review, ten pod rules", own_pod,
                   ("nginx", nginx_pod, 2), ("OPA", opa_pod, 1 / 16))
    report.compare(f"The same with {OTHER_POLICIES:,} more policies", crowded,
                   ("without them", own_pod, 1.1))

    table = report.table("Capacity", "Policy", "Server", "Reviews a second, one thread",
                         f"Threads for {LARGE_CLUSTER:,} writes a second")
    rates = dict(zip([*ttl, *floor, *rules], map(rate_of, runs)))
    for policy, loads in ("argo-ttl", [ttl[2], *ttl[:2]]), ("Ten pod rules", rules[::2]):
        for load in loads:
            table.add(policy, load.server.name, f"{round(rates[load], -1):,.0f}",
                      str(math.ceil(LARGE_CLUSTER / rates[load])))
