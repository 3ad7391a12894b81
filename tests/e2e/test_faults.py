"""Two replicas under steady writes, changes and faults: no forbidden write may be stored.

    FAULT_SEED=7 FAULT_SECONDS=1800 scripts/test e2e tests/e2e/test_faults.py

A run has every kind of fault once, and then draws more until FAULT_SECONDS have passed.
FAULT_KINDS narrows the kinds to a list such as `silent-watches,pause-etcd`. The seed decides the
faults and the changes, but not how the threads interleave.
"""

import contextlib
import itertools
import math
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.cluster import Cluster
from support.fault_changes import EDITED, Changes, RunIsOver, attempt
from support.fault_checker import (ALLOWED, CACHE_DELAY, CACHE_LAG, CUT_OFF, FORBIDDEN, LOADING,
                                   Edition, History, Version, Write)
from support.fault_kinds import KINDS, Deployment, assert_unharmed, schedule
from support.fault_report import Report
from support.fault_writers import Writers
from support.replicas import Site
from support.system import wait_until

SEED = int(os.environ.get("FAULT_SEED", 20))
SECONDS = float(os.environ.get("FAULT_SECONDS", 60))
WRITERS = 4


def chosen_kinds():
    by_name = {kind.name: kind for kind in KINDS}
    names = os.environ.get("FAULT_KINDS", ",".join(by_name)).split(",")
    assert by_name.keys() >= set(names), f"FAULT_KINDS may have only {', '.join(by_name)}"
    return [by_name[name] for name in names]


@contextlib.contextmanager
def steady_work(changes, writers):
    """Writes and changes go on in threads, each with a pause of about its number of seconds."""
    jobs = [(changes.change_a_policy, 1), (changes.change_a_label, 1),
            (changes.raise_the_minimum, 2), (changes.change_a_freeze, 3),
            *[(writers.write_an_object, 0.25)] * WRITERS]

    def repeat(number, job, pause):
        chance = random.Random(f"{SEED}/{number}")
        with contextlib.closing(changes.api), contextlib.suppress(RunIsOver):
            while not changes.over.wait(pause * chance.uniform(0.5, 1.5)):
                job(chance)

    with ThreadPoolExecutor(len(jobs)) as pool:
        threads = [pool.submit(repeat, number, *job) for number, job in enumerate(jobs)]
        try:
            yield
        finally:
            changes.over.set()
            for thread in threads:
                thread.result()


def converge(deployment, writers):
    """Waits until both replicas are ready and current, and changes and writes go through."""
    changes, mark = deployment.changes, deployment.changes.mark()
    pending = changes.pending()
    for index, replica in enumerate(deployment.replicas):
        replica.wait_until(lambda: replica.port in deployment.site.balancer.ready,
                           f"replica {index} to be ready")
        replica.wait_until(lambda: attempt(lambda: changes.has_seen(replica, mark)),
                           f"the caches of replica {index} to be current")
        assert_unharmed(replica)
    for variable, version in pending:
        wait_until(lambda: version.in_force < math.inf, f"{variable} to be in force")
    now = time.monotonic()
    wait_until(lambda: writers.last_allowed > now, "an allowed write to succeed")


@contextlib.contextmanager
def fault(kind, targets, deployment):
    span = [time.monotonic(), math.inf]
    if kind.excuse:
        deployment.changes.history.excused[kind.excuse].append(span)
    with contextlib.contextmanager(kind.run)(deployment, targets):
        yield
    if kind.excuse == CUT_OFF:
        span[1] = time.monotonic() + CACHE_DELAY


def play(round_, deployment, writers):
    round_.started = time.monotonic()
    with contextlib.ExitStack() as faults:
        for kind, targets in round_.faults:
            faults.enter_context(fault(kind, targets, deployment))
        # This is the length of the faults, and not a wait for anything to happen.
        time.sleep(round_.seconds)
    round_.lifted = time.monotonic()
    converge(deployment, writers)
    round_.converged = time.monotonic()
    # Replicas that have been seen to be current need no more time to catch up.
    for span in itertools.chain(*deployment.changes.history.excused.values()):
        span[1] = min(span[1], round_.converged)
    deployment.forget_connections()


def play_all(deployment, writers, played):
    every_kind, further = schedule(random.Random(SEED), chosen_kinds())
    deadline = time.monotonic() + SECONDS
    in_time = itertools.takewhile(lambda r: time.monotonic() + r.seconds < deadline, further)
    with deployment.site.following_readiness(), steady_work(deployment.changes, writers):
        converge(deployment, writers)
        for round_ in itertools.chain(every_kind, in_time):
            played.append(round_)
            play(round_, deployment, writers)


@pytest.fixture
def deployment(tmp_path, monkeypatch):
    # etcd keeps its log, in memory and on disk, back to its last snapshot.
    monkeypatch.setenv("ETCD_SNAPSHOT_COUNT", "2000")
    with Cluster(tmp_path) as cluster, contextlib.ExitStack() as proxies, \
            Site(cluster, tmp_path) as site:
        changes = Changes(site, threading.Event())
        made = Deployment(changes, proxies)
        with changes.telling_labels():
            for name in EDITED:
                changes.set_policy(name, Edition("a", False))
            yield made


def test_no_fault_lets_a_forbidden_write_through(deployment, tmp_path, capsys):
    writers, played = Writers(deployment.changes), []
    try:
        play_all(deployment, writers, played)
    finally:
        # A run that did not converge is judged too, since its writes may show why.
        writers.find_stored()
        report = Report(SEED, played, writers.writes, deployment.changes.history)
        timeline = report.timeline()
        (tmp_path / "timeline.txt").write_text("\n".join(timeline) + "\n")
        with capsys.disabled():
            print(f"\n{report.summary()}\ntimeline: {tmp_path / 'timeline.txt'}")
        # pytest shows this only if the test fails.
        print(report.summary(), *(line for line in timeline if "failed: " not in line), sep="\n")

    offending = report.stored(FORBIDDEN)
    assert not offending, f"FAULT_SEED={SEED} stored {len(offending)} forbidden writes"
    assert report.denied()
    allowed = [write for write, _ in report.stored(ALLOWED)]
    assert {write.operation for write in allowed} == {"create", "update"}
    assert any(write.stamps["stamp"] for write in allowed)


def history_of(excused=(), **changes):
    """Each change begins at 100 s and revision 100, and is in force at 101 s."""
    history = History()
    history.excused.update(excused)
    for variable in ("first", "stamp", "burst", "label", "minimum"):
        name = "label here" if variable == "label" else variable
        old, *new = changes.get(variable, [None])
        history.start_with(name, old)
        history.versions[name] += [Version(value, 100, 100, 101) for value in new]
    return history


A, B = Edition("a", False), Edition("b", False)
CUT, LARGE = {CUT_OFF: [(99, 200)]}, {LOADING: [(99, 200)]}


@pytest.mark.parametrize("history, trait, sent, verdict", [
    (history_of(first=[A, B]), "first-a", 98, FORBIDDEN),
    (history_of(first=[A, B]), "first-a", 100.5, ALLOWED),
    (history_of(first=[A, B]), "first-b", 100.5, ALLOWED),
    (history_of(CUT, first=[A, B]), "first-b", 102, FORBIDDEN),
    (history_of(stamp=[None, A]), "none", 100.5, ALLOWED),
    (history_of(stamp=[A, B]), "none", 100.5, FORBIDDEN),
    (history_of(CUT, label=[False, True]), "selected", 102, FORBIDDEN),
    (history_of(label=[False, True], burst=[True]), "selected", 102, FORBIDDEN),
    (history_of(CUT, label=[False, True], burst=[True]), "selected", 102, CUT_OFF),
    (history_of(label=[False, True]), "inspected", 102, CACHE_LAG),
    (history_of(minimum=[1, 2]), "level", 115, CACHE_LAG),
    (history_of(minimum=[1, 2]), "level", 117, FORBIDDEN),
    (history_of(CUT, minimum=[1, 2]), "level", 117, CUT_OFF),
    (history_of(CUT, minimum=[1, 2]), "level", 201, FORBIDDEN),
    (history_of(LARGE, minimum=[1, 2]), "level", 117, LOADING),
    (history_of(LARGE, label=[False, True], burst=[True]), "selected", 102, FORBIDDEN),
])
def test_the_checker_allows_no_more_than_is_promised(history, trait, sent, verdict):
    write = Write(0, "create", "here", "secret", trait, level=1, sent=sent, ended=sent + 0.1,
                  revision=math.ceil(sent), stamps={"stamp": None})
    assert history.judge(write)[0] == verdict
