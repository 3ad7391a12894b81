"""The CPU that a large review takes, and whether it grows faster than the review."""

from pathlib import Path

from answers import adds_ttl
from load import Load, contest, cpu_of
from report import Report
from servers import Servers
from workload import LARGE_BYTES, write_large_review

ROUNDS, SECONDS = 5, 1.0


def run(folder: Path, report: Report) -> None:
    large = write_large_review(folder / "large.json")
    larger = write_large_review(folder / "larger.json", 10 * LARGE_BYTES)
    with Servers(folder) as servers:
        loads = [Load(servers.opa_ttl(), large, adds_ttl),
                 Load(servers.usher_ttl(), large, adds_ttl),
                 Load(servers.usher_ttl(), larger, adds_ttl)]
        opa, own, own_larger = map(cpu_of, contest(loads, ROUNDS, SECONDS))
    size = f"{LARGE_BYTES // 1000} KB"
    report.compare(f"CPU for a review of {size}", own, ("OPA", opa, 1 / 20))
    report.compare("CPU for one ten times larger", own_larger, (size, own, 12))
