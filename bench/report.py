"""The results, as the Markdown tables of docs/performance.md."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from measure import MIB, ratios

TARGET_COLUMNS = ("Measure", "usher", "Beside", "Ratio", "Target", "Result")


def show_time(seconds: float) -> str:
    scale, unit = (1e6, "µs") if seconds < 0.9995e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{seconds * scale:#.3g}".rstrip(".") + f" {unit}"


def show_bytes(count: float) -> str:
    return f"{count / MIB:,.{1 if count < 100 * MIB else 0}f} MiB"


def show_ratio(ratio: float) -> str:
    return f"1/{1 / ratio:.3g}" if ratio < 0.5 else f"{ratio:.3g} ×"


def outcome(value: float, limit: float) -> str:
    return "met" if value <= limit else f"**missed** by {value / limit - 1:.0%}"


@dataclass
class Table:
    columns: Sequence[str]
    rows: list[Sequence[str]] = field(default_factory=list)

    def add(self, *cells: str) -> None:
        self.rows.append(cells)

    def __str__(self) -> str:
        lines = [self.columns, ["---"] * len(self.columns), *self.rows]
        return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


class Report:
    def __init__(self) -> None:
        self._tables: dict[str, Table] = {}

    def table(self, heading: str, *columns: str) -> Table:
        return self._tables.setdefault(heading, Table(columns))

    def _add_target(self, measure: str, *cells: str) -> None:
        self.table("Targets", *TARGET_COLUMNS).add(measure, *cells)

    def compare(self, measure: str, own: Sequence[float],
                *others: tuple[str, Sequence[float], float],
                show: Callable[[float], str] = show_time) -> None:
        """Figures by round. Each of `others` is a name, its figures, and the highest ratio."""
        lead = [measure, show(statistics.median(own))]
        for name, times, limit in others:
            ratio = statistics.median(ratios(own, times))
            self._add_target(*lead, f"{name}: {show(statistics.median(times))}",
                             show_ratio(ratio), f"≤ {show_ratio(limit)}", outcome(ratio, limit))
            lead = ["", ""]

    def bound(self, measure: str, own: int, limit: int, others: dict[str, int]) -> None:
        """Bytes of memory."""
        beside = ", ".join(f"{name}: {show_bytes(count)}" for name, count in others.items())
        self._add_target(measure, show_bytes(own), beside, "", f"≤ {limit // MIB} MiB",
                         outcome(own, limit))

    def __str__(self) -> str:
        return "\n\n".join(f"## {heading}\n\n{table}" for heading, table in self._tables.items())
