"""The figures and the timeline of a run of the fault test."""

import collections
import math

from support.fault_checker import ALLOWED, CACHE_LAG, FORBIDDEN

# Failures that are closer than this belong to one outage, even if other writes succeed in between.
OUTAGE_GAP = 1


def longest_outage(writes):
    """The seconds from the sending of an outage's first failed write to the reply to its last."""
    longest, start, end = 0, None, -math.inf
    for write in sorted(writes, key=lambda write: write.sent):
        if not write.succeeded:
            if write.sent > end + OUTAGE_GAP:
                start = write.sent
            end = max(end, write.ended)
            longest = max(longest, end - start)
    return longest


class Report:
    def __init__(self, seed, rounds, writes, history):
        self.seed, self.rounds, self.writes, self.history = seed, rounds, writes, history
        self.origin = min(write.sent for write in writes)
        self.judged = [(write, *history.judge(write)) for write in writes]

    def stored(self, verdict):
        """Pairs of a stored write with this verdict and the policy that it breaks."""
        return [(write, policy) for write, given, policy in self.judged
                if given == verdict and write.stamps]

    def denied(self):
        """The forbidden writes that a policy denied, as opposed to those that met an error."""
        return [write for write, verdict, _ in self.judged
                if verdict != ALLOWED and "says no" in write.message]

    def _allowed_during(self, round_):
        """The writes that no policy ever denies, and that ended before the next round began."""
        following = [other.started for other in self.rounds if other.started > round_.started]
        end = min(following, default=math.inf)
        return [write for write in self.writes
                if write.trait == "none" and round_.started <= write.ended < end]

    def _outages(self, rounds):
        """A line for each kind of fault. Rounds with several faults share one line."""
        by_kind = collections.defaultdict(list)
        for round_ in rounds:
            writes = self._allowed_during(round_)
            names = [kind.name for kind, _ in round_.faults] or ["changes alone"]
            by_kind[names[0] if len(names) == 1 else "overlapping"].append(
                (longest_outage(writes), round_, writes))
        for name, rows in sorted(by_kind.items()):
            longest, worst, _ = max(rows, key=lambda row: row[0])
            writes = [write for _, _, during in rows for write in during]
            slowest = max((write.ended - write.sent for write in writes), default=0)
            where = f" ({worst}, at {worst.started - self.origin:.0f} s)" if longest else ""
            yield (f"  {name:20}{longest:5.1f} s{where}; in {len(rows)} rounds "
                   f"{sum(not write.succeeded for write in writes)} of {len(writes)} failed, "
                   f"and the slowest took {slowest:.1f} s")

    def summary(self):
        drawn = collections.Counter(kind.name for r in self.rounds for kind, _ in r.faults)
        changes = collections.Counter(
            variable.split()[0] for variable, versions in self.history.versions.items()
            for _ in versions[1:])
        stored = [write for write in self.writes if write.stamps]

        def listed(counter):
            return ", ".join(f"{name} {count}" for name, count in sorted(counter.items()))

        def by_policy(verdict):
            policies = collections.Counter(policy for _, policy in self.stored(verdict))
            return f"{policies.total()}" + (f" ({listed(policies)})" if policies else "")

        return "\n".join([
            f"FAULT_SEED={self.seed}: {len(self.rounds)} rounds in "
            f"{max(write.sent for write in self.writes) - self.origin:.0f} s",
            f"faults: {listed(drawn)}",
            f"changes: {listed(changes)}",
            f"writes: {len(self.writes)}, of which {len(stored)} were stored, "
            f"{sum(not write.succeeded for write in stored)} of them in spite of an error",
            f"forbidden writes attempted: {sum(v != ALLOWED for _, v, _ in self.judged)}, "
            f"of which a policy denied {len(self.denied())}",
            f"forbidden writes stored: {by_policy(FORBIDDEN)}",
            *(f"also stored, while {allowance}: {by_policy(allowance)}"
              for allowance in (CACHE_LAG, *self.history.excused)),
            "longest outage of allowed writes, with one replica and the control plane healthy:",
            *self._outages([r for r in self.rounds if r.has_healthy_replica]),
            "longest outage of allowed writes in the other rounds:",
            *self._outages([r for r in self.rounds if not r.has_healthy_replica])])

    def timeline(self):
        """The rounds, the changes, the allowed writes that failed and the forbidden ones stored."""
        events = []
        for round_ in self.rounds:
            events += [(round_.started, f"START {round_}"), (round_.lifted, f"END {round_}"),
                       (round_.converged, "CONVERGED")]
        for variable, versions in self.history.versions.items():
            for version in versions[1:]:
                events += [(version.begun, f"  {variable} := {version.value}"),
                           (version.in_force, f"  {variable} is in force")]
        for write, verdict, policy in self.judged:
            what = f"{write.operation} {write.namespace}/{write.name}, trait {write.trait}"
            outcome = f"{write.status} after {write.ended - write.sent:.2f} s"
            if write.stamps and verdict != ALLOWED:
                events.append((write.sent, f"    STORED against {policy} ({verdict}): {what}, "
                                           f"level {write.level}, {write.stamps}: {outcome}"))
            elif write.trait == "none" and not write.succeeded:
                events.append((write.sent, f"    failed: {outcome}: {write.message[:220]}"))
        return [f"{moment - self.origin:8.2f} {text}"
                for moment, text in sorted(e for e in events if e[0] and math.isfinite(e[0]))]
