"""Judges the writes of the fault test against what was in force when each was made.

Every policy, label, param and looked-up object is a variable with a list of versions. A version may
apply from the moment that its change begins until the next version is known to be in force. A write
is forbidden only if it is forbidden under every combination of the versions that may apply to it.

Times come from time.monotonic().
"""

import bisect
import collections
import itertools
import math
from dataclasses import dataclass

# usher promises about 5 s for params, lookups and namespaceObject. The rest is for a busy machine.
CACHE_DELAY = 15

# The verdicts on a write. Those in the middle are for a write that was forbidden, but that a
# replica may let through because it is allowed to have an older version.
ALLOWED = "allowed"
CACHE_LAG = f"a cache may be {CACHE_DELAY} s behind"
CUT_OFF = "a replica was cut off"
LOADING = "a cache was reading large objects"  # which takes as long as the machine needs
FORBIDDEN = "forbidden"

# What a write says about itself. Each is of interest to one validating policy.
TRAITS = ("first-a", "first-b", "second-a", "second-b", "selected", "inspected", "frozen", "level",
          "burst")

# The value of a policy that is edited. The expression uses `letter`. With `is_selective`, the
# binding selects only the namespaces that have the label `guarded`.
Edition = collections.namedtuple("Edition", "letter is_selective")


@dataclass
class Version:
    value: object
    begun: float = -math.inf
    revision: int = 0  # etcd's revision just before the change
    in_force: float = math.inf


@dataclass
class Write:
    number: int
    operation: str
    namespace: str
    name: str
    trait: str  # "none" if no policy ever denies it
    level: int
    sent: float
    ended: float = math.inf
    status: int = 0  # 0 if there was no reply
    message: str = ""
    revision: int = 0  # 0 unless it is known to be stored
    stamps: dict = None  # for a stored write, what each mutating policy added

    @property
    def succeeded(self):
        return 200 <= self.status < 300


class History:
    def __init__(self):
        self.versions = collections.defaultdict(list)
        # The [start, end] of each time in which a replica could not be current, by its cause.
        self.excused = {CUT_OFF: [], LOADING: []}

    def start_with(self, variable, value):
        self.versions[variable].append(Version(value, in_force=-math.inf))

    def latest(self, variable):
        return self.versions[variable][-1].value

    def since(self, variable, moment):
        """The version that was in force at that moment, and all later ones."""
        versions = self.versions[variable]
        return versions[bisect.bisect([version.in_force for version in versions], moment) - 1:]

    def _values(self, variable, write, moment):
        """The values that may apply to a write, if those in force at `moment` are the oldest."""
        def precedes_write(version):
            return (version.revision < write.revision if write.revision
                    else version.begun < write.ended)
        versions = itertools.takewhile(precedes_write, self.since(variable, moment))
        return {version.value for version in versions}

    def _broken_policy(self, write, cached_at, selected_at):
        """The name of a policy that forbids the write under all versions, or None.

        Caches hold what was in force at `cached_at` or later, and the selectors of validating
        policies see the labels of `selected_at` or later. Nothing else has such an allowance.
        """
        def values(variable, moment=write.sent):
            return self._values(variable, write, moment)

        label = f"label {write.namespace}"
        is_selected = all(values(label, selected_at))

        def applies(edition, is_selected=is_selected):
            return edition and (is_selected or not edition.is_selective)

        policy, _, letter = write.trait.partition("-")
        denies = {
            "none": lambda: False,
            "selected": lambda: is_selected,
            "burst": lambda: is_selected and all(values("burst")),
            "inspected": lambda: all(values(label, cached_at)),
            "frozen": lambda: all(values(f"freeze {write.namespace}", cached_at)),
            "level": lambda: write.level < min(values("minimum", cached_at)),
        }.get(policy, lambda: all(applies(edition) and edition.letter == letter
                                  for edition in values(policy)))
        if denies():
            return policy
        for policy, stamp in (write.stamps or {}).items():
            if all(applies(edition, all(values(label))) and edition.letter != stamp
                   for edition in values(policy)):
                return policy
        return None

    def judge(self, write):
        """The verdict, and the policy that the write breaks, if any."""
        if not (policy := self._broken_policy(write, write.sent, write.sent)):
            return ALLOWED, None
        if not self._broken_policy(write, write.sent - CACHE_DELAY, write.sent):
            return CACHE_LAG, policy
        # The API server does not apply the selectors of merged webhooks, so usher has to.
        may_be_merged = any(self._values("burst", write, write.sent))
        for cause, spans in self.excused.items():
            starts = [start for start, end in spans if start < write.ended and write.sent < end]
            oldest = min([write.sent, *starts]) - CACHE_DELAY
            selected_at = oldest if may_be_merged and cause == CUT_OFF else write.sent
            if starts and not self._broken_policy(write, oldest, selected_at):
                return cause, policy
        return FORBIDDEN, policy
