"""The fact resolver as commands use it, through `usher audit`: on demand, in bounded memory."""

import threading

import pytest

from support.admission import CONFIG_MAPS, validating_policy
from support.api_proxy import status_of
from support.audit import Auditor, config_map, effects, requiring
from support.system import PATIENCE


@pytest.fixture
def audit(usher, cluster):
    return Auditor(usher, cluster)


@pytest.fixture
def home(cluster):
    """A namespace with one ConfigMap to audit."""
    namespace = cluster.namespace()
    cluster.api.create(config_map("a", namespace))
    return namespace


def exists(name):
    """`name` is an expression."""
    return f"usher.get('v1', 'ConfigMap', request.namespace, {name}).hasValue()"


def gets(auditor, name):
    return sum(path.endswith(f"/configmaps/{name}") for _, path, _ in auditor.asked)


def test_independent_lookups_are_open_together(audit, home):
    together = threading.Barrier(8)

    def hold(request):
        if "/configmaps/absent-" in request.path:
            together.wait(PATIENCE)

    policy = validating_policy("p", CONFIG_MAPS, validations=[
        {"expression": "!" + exists(f"'absent-{n}'")} for n in range(8)])
    with audit.relayed(hold) as relayed:
        assert effects(relayed.report("-n", home, policies=policy)) == {}
    assert not together.broken and [gets(relayed, f"absent-{n}") for n in range(8)] == [1] * 8


def test_a_failure_counts_only_if_the_last_run_needed_the_fact(audit, home):
    def refuse(request):
        if is_refused := request.path.endswith("/broken"):
            request.reply(500, status_of(500, "InternalError"))
        return is_refused

    present, broken = exists("'a'"), exists("'broken'")
    with audit.relayed(refuse) as relayed:
        # The first run has no answer to the left side yet, and so goes on to the right.
        assert effects(relayed.report("-n", home,
                                      policies=requiring("p", f"{present} || {broken}"))) == {}
        assert gets(relayed, "broken") == 1
        report = relayed.report("-n", home, policies=requiring("p", f"{broken} || {present}"),
                                status=2)
    assert "/configmaps/broken" in str(report["errors"])


def test_a_long_chain_of_dependent_lookups(audit, home):
    chain = "false"
    for n in range(12):
        chain = f"({exists(repr(f'link-{n}'))} ? true : {chain})"
    with audit.relayed() as relayed:
        report = relayed.report("-n", home, policies=requiring("p", chain), status=1)
    assert effects(report) == {"a": [("p", "denied")]}
    assert [gets(relayed, f"link-{n}") for n in range(12)] == [1] * 12


def test_answers_are_kept_until_they_take_too_much_memory(audit, cluster):
    namespace, count = cluster.namespace(), 12
    for n in range(count):
        cluster.api.create(config_map(f"large-{n}", namespace, text="x" * 500_000))
    policy = requiring("p", f"{exists('object.metadata.name')} && !{exists(repr('shared'))}")
    with audit.relayed() as relayed:
        assert effects(relayed.report("-n", namespace, policies=policy)) == {}
    assert 1 < gets(relayed, "shared") < count / 2
