"""One server with all the Kyverno policies of the public test data, beside OPA with ten rules."""

import gzip
import json
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path

from answers import is_allowed
from load import Load, contest, cpu_of
from measure import CLIENT_CPU, MIB, interleave, on_cpu, peak_resident_bytes, ratios
from report import Report, show_ratio, show_time
from servers import Servers
from start import time_first_answer, tls_context
from workload import POD_REVIEW, Object

CASES = Path(__file__).resolve().parents[2] / "shared/cases/engines"
START_ROUNDS, ROUNDS, SECONDS = 15, 7, 1.0
MEMORY_LIMIT = 32 * MIB


def distinct_policies() -> list[Object]:
    """Several cases use one name for different policies, so a repeated name gets a number."""
    found: dict[str, Object] = {}
    for file in sorted(CASES.glob("kyverno*.jsonl.gz")):
        for line in gzip.decompress(file.read_bytes()).splitlines():
            policy = json.loads(line)["policies"][0]
            found.setdefault(json.dumps(policy, sort_keys=True), policy)
    names: set[tuple[str, str]] = set()
    for number, policy in enumerate(found.values()):
        if (policy["kind"], policy["metadata"]["name"]) in names:
            policy["metadata"]["name"] += f"-{number}"
        names.add((policy["kind"], policy["metadata"]["name"]))
    return list(found.values())


def write_list(file: Path, items: Sequence[Object]) -> Path:
    file.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    return file


def is_denied(response: Object) -> bool:
    """No pod meets all of these policies, since some of them contradict each other."""
    return response["allowed"] is False and "policy" in response["status"]["message"].lower()


def has_verdict(response: Object) -> bool:
    return "patch" in response or is_denied(response)


def run(folder: Path, report: Report) -> None:
    if not CASES.is_dir():
        sys.exit(f"bench: the part kyverno needs the public test data in {CASES}")
    policies = distinct_policies()
    no_images = {"apiVersion": "cli.kyverno.io/v1alpha1", "kind": "Context", "spec": {"images": []}}
    flags = ["-p", write_list(folder / "policies.json", policies),
             "--with", write_list(folder / "cluster.json", [no_images])]
    with Servers(folder) as servers:
        context = tls_context(servers)
        contestants = [(lambda: servers.usher("/validate", *flags), is_denied),
                       (servers.opa_pod_rules, is_allowed)]
        with on_cpu(CLIENT_CPU):
            own_start, opa_start = interleave(
                contestants, lambda one: time_first_answer(one[0], context, POD_REVIEW, one[1]),
                START_ROUNDS)
        loads = [Load(servers.usher("/validate", *flags), POD_REVIEW, is_denied),
                 Load(servers.usher("/mutate", *flags), POD_REVIEW, has_verdict),
                 Load(servers.opa_pod_rules(), POD_REVIEW, is_allowed)]
        validating, mutating, opa = map(cpu_of, contest(loads, ROUNDS, SECONDS))
        peaks = [peak_resident_bytes(load.server.pid) for load in loads]

    report.bound(f"Memory with {len(policies)} Kyverno policies, loaded", max(peaks[:2]),
                 MEMORY_LIMIT, {"OPA with ten rules": peaks[2]})
    table = report.table("Kyverno's policies", "Measure", f"usher, {len(policies)} policies",
                         "OPA, ten rules", "Ratio")
    for measure, own, peer in [("Start to first answer", own_start, opa_start),
                               ("CPU to validate a Pod", validating, opa),
                               ("CPU to mutate a Pod", mutating, opa)]:
        table.add(measure, show_time(statistics.median(own)), show_time(statistics.median(peer)),
                  show_ratio(statistics.median(ratios(own, peer))))
