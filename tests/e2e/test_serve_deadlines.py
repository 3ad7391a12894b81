"""How `usher serve` asks for facts: side by side, once each, and within a review's `?timeout=`.

A script on loopback stands in for the API server, so that a test can hold its answers back.
"""

import contextlib
import json
import socket
import threading
import time

import pytest

from support.admission import rule, validating_policy
from support.api import reference
from support.driver import write_kubeconfig
from support.middlemen import scripted
from support.system import PATIENCE
from support.usher import review_of

SECRETS = [rule("", "v1", "secrets")]
REVIEW = review_of(reference("v1", "Secret", "s", "shop"))
MOST_AT_ONCE = 32


def may(path):
    return f"authorizer.path('/{path}').check('get').allowed()"


def policy(name, *expressions, **spec):
    return validating_policy(name, SECRETS, **spec,
                             validations=[{"expression": text} for text in expressions])


def one_policy_each(count):
    return [document for n in range(count) for document in policy(f"p{n}", may(n))]


def never_answer(request):
    """Returns when usher closes the connection."""
    request.rfile.read(1)


@pytest.fixture
def asking(usher, serve):
    """asking(policies, hold) gives a server, whose `paths` lists what it has sent access reviews
    for. Each review is allowed once hold(path, request) has returned. Any other request hangs."""
    with contextlib.ExitStack() as stack:
        def start(policies, hold, **options):
            paths = []

            def answer(request):
                if not request.path.endswith("/subjectaccessreviews"):
                    return never_answer(request)
                path = json.loads(request.body)["spec"]["nonResourceAttributes"]["path"]
                paths.append(path)
                hold(path, request)
                return request.reply(201, {"status": {"allowed": True}})

            api = stack.enter_context(scripted(answer))
            config = write_kubeconfig(usher.folder / "kubeconfig",
                                      {"server": f"http://127.0.0.1:{api.port}"}, {})
            server = serve("-p", usher.write("policies.yaml", *policies), "--kubeconfig", config,
                           **options)
            server.paths = paths
            return server
        yield start


def test_24_slow_access_reviews_are_answered_inside_two_seconds(asking):
    # One after another they would take six seconds, and those past the deadline would deny.
    server = asking(policy("p", *map(may, range(24))), lambda *_: time.sleep(0.25))
    assert server.review("/validate?timeout=2s", REVIEW)["allowed"]
    assert sorted(server.paths) == sorted(f"/{n}" for n in range(24))


def test_questions_of_different_policies_are_open_together(asking):
    together = threading.Barrier(24)
    server = asking(one_policy_each(24), lambda *_: together.wait(PATIENCE))
    assert server.review("/validate", REVIEW)["allowed"]


def test_each_distinct_question_is_asked_once_for_each_review(asking):
    server = asking([*policy("a", may("x"), f"{may('x')} ? {may('y')} : false"),
                     *policy("b", may("x"))], lambda *_: None)
    for _ in range(2):
        assert server.review("/validate", REVIEW)["allowed"]
    assert server.paths == ["/x", "/y"] * 2


def test_one_review_leaves_connections_for_the_others(asking):
    first_batch, count_at_release = threading.Barrier(MOST_AT_ONCE), []

    def hold(path, _):
        if server.paths.index(path) < MOST_AT_ONCE:
            if first_batch.wait(PATIENCE) == 0:
                count_at_release.append(len(server.paths))
            first_batch.wait(PATIENCE)

    server = asking(one_policy_each(100), hold)
    assert server.review("/validate", REVIEW)["allowed"]
    assert count_at_release == [MOST_AT_ONCE] and len(server.paths) == 100


def test_a_slow_fact_does_not_hold_up_the_questions_that_follow_others(asking):
    followed = threading.Event()

    def hold(path, _):
        if path == "/second":
            followed.set()
        elif path == "/slow":
            followed.wait(PATIENCE)

    server = asking(policy("p", may("slow"), f"{may('first')} ? {may('second')} : false"), hold)
    assert server.review("/validate", REVIEW)["allowed"]


def test_an_access_review_that_never_ends_fails_and_the_others_count(asking):
    failed = "authorizer.path('/never').check('get').errored()"
    server = asking(policy("p", may("quick"), failed),
                    lambda path, request: path == "/never" and never_answer(request))
    assert server.review("/validate?timeout=10s", REVIEW)["allowed"]


def test_an_access_review_that_misses_the_deadline_denies_in_time(asking):
    server = asking(policy("p", may("never")), lambda _, request: never_answer(request))
    started = time.monotonic()
    assert not server.review("/validate?timeout=1s", REVIEW)["allowed"]
    assert time.monotonic() - started < 3.5  # the check's own limit is 3.8 s


@pytest.mark.parametrize("timeout, hold", [
    ("1s", never_answer),
    ("10s", lambda request: request.connection.shutdown(socket.SHUT_RDWR)),
    ("10s", lambda request: request.reply(403, {})),
], ids=["late", "broken", "refused"])
def test_no_write_is_allowed_because_an_access_review_failed(asking, timeout, hold):
    skips = [{"name": "privileged", "expression": may("x")}]
    for negated in (policy("p", f"!{may('x')}"), policy("p", "false", matchConditions=skips)):
        server = asking(negated, lambda _, request: hold(request))
        response = server.review(f"/validate?timeout={timeout}", REVIEW)
        assert "the access review failed" in response["status"]["message"]


def test_a_failed_access_review_is_a_refusal_to_a_policy_that_fails_open(asking):
    server = asking(policy("p", may("x"), failurePolicy="Ignore"),
                    lambda _, request: request.reply(403, {}))
    assert "failed expression" in server.review("/validate", REVIEW)["status"]["message"]


@pytest.mark.parametrize("failure_policy", ["Fail", "Ignore"])
def test_at_the_deadline_the_failure_policy_decides(asking, failure_policy):
    lookup = "usher.list('v1', 'ConfigMap', '').size() == 0"
    server = asking(policy("p", lookup, failurePolicy=failure_policy), None, ready_path="/livez")
    response = server.review("/validate?timeout=500ms", REVIEW)
    assert response["allowed"] == (failure_policy == "Ignore")
    # After its own four seconds, the question would have failed with the text of the next test.
    assert response["allowed"] or "did not answer in time" in response["status"]["message"]


def test_a_timeout_that_does_not_parse_leaves_the_usual_limits(asking):
    lookup = "usher.list('v1', 'ConfigMap', '').size() == 0"
    server = asking(policy("p", lookup), None, ready_path="/livez")
    response = server.review("/validate?timeout=1", REVIEW)
    assert "is not complete yet" in response["status"]["message"]
