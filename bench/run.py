"""Runs the named parts and prints their tables. scripts/bench prepares what this needs."""

import sys
import tempfile
import time
from pathlib import Path

import check
import generate
import images
import kyverno
import large
import lookups
import memory
import reports
import reviews
import start
import writes
from measure import describe_machine
from report import Report
from servers import describe_peers
from support.isolation import isolate

PARTS = {"reviews": reviews.run, "large": large.run, "memory": memory.run, "start": start.run,
         "check": check.run, "writes": writes.run, "images": images.run, "lookups": lookups.run,
         "kyverno": kyverno.run, "reports": reports.run, "generate": generate.run}


def main(names: list[str]) -> None:
    isolate()
    report = Report()
    for name in names:
        began = time.monotonic()
        print(f"bench: == {name}", file=sys.stderr)
        with tempfile.TemporaryDirectory(prefix="usher-bench-") as folder:
            PARTS[name](Path(folder), report)
        print(f"bench: == {name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
    print(f"Measured on {describe_machine()}.")
    if names not in (["lookups"], ["reports"], ["generate"]):
        print(f"Peers: {describe_peers()}.")
    print(f"\n{report}")


if __name__ == "__main__":
    main(sys.argv[1:])
