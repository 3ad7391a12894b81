"""`usher check` beside `conftest test`: the ten pod rules on a folder of YAML files, on one CPU."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from answers import require
from measure import MIB, interleave, run_measured
from report import Report
from servers import PEERS
from support.system import environment, find_tool
from support.usher import find_usher
from workload import POD_RULES, write_pod_files

FEW, MANY = 1_000, 10_000
ROUNDS = 7


@dataclass
class Checker:
    name: str
    command: Sequence[str | Path]
    denial: str  # finds the name of each denied file in the output
    folder: Path
    offenders: set[str]
    peak_bytes: int = 0

    def time(self) -> float:
        usage = run_measured([*self.command, self.folder.name], cwd=self.folder.parent,
                             env=environment())
        result = usage.result
        denied = set(re.findall(self.denial, result.stdout, re.M))
        require(result.returncode == 1 and denied == self.offenders, self.name,
                result.stderr + result.stdout)
        self.peak_bytes = max(self.peak_bytes, usage.peak_bytes)
        return usage.seconds


def run(folder: Path, report: Report) -> None:
    few, many = ((folder / f"pods-{count}", write_pod_files(folder / f"pods-{count}", count))
                 for count in (FEW, MANY))
    own_few, own_many = (Checker("usher", [find_usher(), "check", "-p", POD_RULES],
                                 r"(\d+\.yaml):\d+.* denied", *files) for files in (few, many))
    conftest = Checker("conftest", [find_tool("conftest"), "test", "--no-color", "-n", "baseline",
                                    "-p", PEERS / "opa" / "baseline.rego"],
                       r"^FAIL - \S*/(\d+\.yaml) ", *few)
    peer, own, own_larger = interleave([conftest, own_few, own_many], Checker.time, ROUNDS)
    report.compare(f"`check` on {FEW:,} files", own, ("conftest", peer, 1 / 8))
    report.bound("Its memory", own_few.peak_bytes, 24 * MIB, {"conftest": conftest.peak_bytes})
    report.compare(f"`check` on {MANY:,} files", own_larger, (f"{FEW:,} files", own, 11))
