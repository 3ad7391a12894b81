"""What the benchmarks share: the CPU time and memory of a process, and interleaved rounds."""

import os
import platform
import re
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path


def cpu_seconds(pid: int) -> float:
    """Of all threads, in user space and in the kernel. /proc counts only in ticks of 10 ms."""
    process_clock = (~pid << 3) | 2  # what clock_getcpuclockid(3) gives on Linux
    return time.clock_gettime(process_clock)


def resident_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def cpu_per_call(pid: int, call: Callable[[], object], count: int) -> float:
    """The seconds of CPU that a process spends for each of `count` calls."""
    before = cpu_seconds(pid)
    for _ in range(count):
        call()
    return (cpu_seconds(pid) - before) / count


def interleave(trials: Sequence[Callable[[], float]], rounds: int) -> list[list[float]]:
    """The results of each trial. They take turns, so that other load falls on all alike.

    The order is reversed in every other round, and a first round only warms up.
    """
    results: list[list[float]] = [[] for _ in trials]
    for number in range(rounds + 1):
        for trial, series in list(zip(trials, results))[::1 if number % 2 else -1]:
            series.append(trial())
    return [series[1:] for series in results]


def describe_ratio(tops: Sequence[float], bottoms: Sequence[float]) -> str:
    """Round by round: the median, and the range of the middle half."""
    low, median, high = statistics.quantiles([a / b for a, b in zip(tops, bottoms)], n=4)
    return f"{median:.2f} (quartiles {low:.2f} to {high:.2f})"


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    return f"{system}, {os.cpu_count()} CPUs, {model[1] if model else platform.machine()}"
