"""What the benchmarks share: the CPU time and memory of a process, and interleaved rounds."""

import contextlib
import os
import platform
import re
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from support.system import find_tool

MIB = 2**20
CLIENT_CPU, SERVER_CPU = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))

Entrant = TypeVar("Entrant")
Result = TypeVar("Result")


def cpu_seconds(pid: int) -> float:
    """Of all threads, in user space and in the kernel. /proc counts only in ticks of 10 ms."""
    process_clock = (~pid << 3) | 2  # what clock_getcpuclockid(3) gives on Linux
    return time.clock_gettime(process_clock)


def _status_bytes(pid: int, name: str) -> int:
    (kib,) = re.findall(rf"^{name}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text(), re.M)
    return int(kib) * 1024


def resident_bytes(pid: int) -> int:
    return _status_bytes(pid, "VmRSS")


def peak_resident_bytes(pid: int) -> int:
    return _status_bytes(pid, "VmHWM")


def cpu_per_call(pid: int, call: Callable[[], object], count: int) -> float:
    """The seconds of CPU that a process spends for each of `count` calls."""
    before = cpu_seconds(pid)
    for _ in range(count):
        call()
    return (cpu_seconds(pid) - before) / count


@contextlib.contextmanager
def on_cpu(cpu: int) -> Iterator[None]:
    """Keeps this thread on one CPU for a while, and for good any program that it starts then."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {cpu})
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@dataclass
class Usage:
    result: "subprocess.CompletedProcess[str]"
    seconds: float  # by the clock
    cpu: float
    peak_bytes: int


def run_measured(command: Sequence[object], **options: Any) -> Usage:
    """Runs a command to its end, on one CPU. The options are those of subprocess.run."""
    def children_cpu() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    # The peak of a child of this process would start from this process's own.
    with tempfile.NamedTemporaryFile("r") as peak, on_cpu(SERVER_CPU):
        timed = [find_tool("time"), "--quiet", "--format=%M", f"--output={peak.name}",
                 *map(str, command)]
        cpu, began = children_cpu(), time.monotonic()
        result = subprocess.run(timed, capture_output=True, text=True, **options)
        return Usage(result, time.monotonic() - began, children_cpu() - cpu,
                     int(peak.read()) * 1024)


def interleave(entrants: Sequence[Entrant], trial: Callable[[Entrant], Result],
               rounds: int) -> list[list[Result]]:
    """The results of each entrant. They take turns, so that other load falls on all alike.

    The order is reversed in every other round, and a first round only warms up.
    """
    results: list[list[Result]] = [[] for _ in entrants]
    for number in range(rounds + 1):
        for entrant, series in list(zip(entrants, results))[::1 if number % 2 else -1]:
            series.append(trial(entrant))
    return [series[1:] for series in results]


def ratios(tops: Sequence[float], bottoms: Sequence[float]) -> list[float]:
    """Round by round."""
    return [top / bottom for top, bottom in zip(tops, bottoms)]


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    return f"{system}, {os.cpu_count()} CPUs, {model[1] if model else platform.machine()}"
