"""Replicas that lose the API server, while the API server can still call them."""

import contextlib

import pytest

from support.admission import CONFIG_MAPS, validating_policy
from support.api_proxy import ApiProxy
from support.replicas import PHASES, appending, path_of, refusing, sample
from support.system import wait_until
from support.usher import review_of
from support.wire import metrics

UNREGISTERED = "/validate/fail-0000000000-0000000000"


def forbidding(key):
    return validating_policy("check", CONFIG_MAPS, validations=[
        {"expression": f"!object.metadata.?labels.{key}.hasValue()", "message": f"no {key}"}])


def ask(replica, path, obj):
    return replica.client.request("POST", path + "?timeout=5s", review_of(obj))


@pytest.fixture
def proxied(site, api_proxy):
    return lambda: site.start(kubeconfig=api_proxy.kubeconfig(site.kubeconfig))


@pytest.mark.parametrize("fault", [ApiProxy.down, ApiProxy.hung])
def test_a_replica_that_is_behind_leaves_the_path(site, api_proxy, proxied, fault):
    namespace = site.workplace()
    site.put("first", *appending("first", "1"))
    cut_off = proxied()
    assert site.trail(namespace) == "1"  # so the API server has a connection to this replica
    site.start()
    with site.following_readiness():
        with fault(api_proxy):
            assert cut_off.is_ready()
            with site.changing():
                site.put("second", *appending("second", "2"))
            reply = ask(cut_off, path_of(site.entries("Mutating")[0]), sample(namespace))
            assert reply.status == 503
            assert (reply.headers["Connection"], reply.headers["Retry-After"]) == ("close", "0")
            assert not cut_off.is_ready() and metrics(cut_off)["usher_replica_behind"] == 1
            wait_until(lambda: cut_off.port not in site.balancer.ready, "the Service to notice")
            assert {site.trail(namespace) for _ in range(20)} == {"12"}
        api_proxy.cut()
        cut_off.wait_until(cut_off.is_ready, "it had caught up")
    assert metrics(cut_off)["usher_replica_behind"] == 0


def test_an_edit_and_its_undoing_are_never_answered_with_another_version(site, api_proxy, proxied):
    namespace = site.workplace()
    site.put("policy", *forbidding("a"))
    cut_off, _ = proxied(), site.start()
    paths = [path_of(site.entries("Validating")[0])]
    for key in "ba":
        with api_proxy.down():
            with site.changing():
                site.put("policy", *forbidding(key))
            paths.append(path_of(site.entries("Validating")[0]))
            assert ask(cut_off, paths[-1], sample(namespace, **{key: "x"})).status == 503
        cut_off.wait_until(cut_off.is_ready, "it had caught up")
        # Each earlier path has the same binding, so it gets the newest version too.
        for path in paths:
            assert f"no {key}" in ask(cut_off, path, sample(namespace, **{key: "x"})).text
    assert len(set(paths)) == 3


def test_only_a_change_of_its_own_policies_moves_a_webhook(site):
    site.put("policy", *forbidding("a"), *appending("one", "1"))
    site.start()
    before = site.entries("Validating")
    with site.changing():
        site.put("policy", *forbidding("a"), *appending("one", "2"))
    assert site.entries("Validating") == before


def test_replicas_that_are_all_cut_off_serve_what_they_have(site, api_proxy, proxied):
    namespace = site.workplace(strict="yes")
    site.put("policy", *appending("one"), *refusing("strict", binding={"matchResources": {
        "namespaceSelector": {"matchLabels": {"strict": "yes"}}}}))
    replicas = [proxied(), proxied()]
    with api_proxy.down(), site.following_readiness():
        for replica in replicas:
            replica.wait_for_log("cannot read the installation")
            # No replica could have registered this name, so the call proves nothing.
            assert ask(replica, "/validate/made-up", sample(namespace)).status == 503
            assert replica.is_ready()
        assert site.trail(namespace) == "x"
        assert "strict says no" in site.api.dry_run(sample(namespace, bad="yes")).message


def test_a_call_for_a_group_that_does_not_exist_leaves_a_replica_ready(site):
    replica = site.start()
    assert ask(replica, UNREGISTERED, sample("default")).status == 503
    replica.wait_until(replica.is_ready, "it was ready")


def test_a_write_that_needs_a_fact_is_retried_at_another_replica(site, api_proxy, proxied):
    site.put("policy", *refusing("check"))
    cut_off = proxied()
    path = path_of(site.entries("Validating")[0])
    with api_proxy.down():
        namespace = site.workplace()
        reply = ask(cut_off, path, sample(namespace))
        assert reply.status == 500 and f"GET /api/v1/namespaces/{namespace}" in reply.text
        assert (reply.headers["Connection"], reply.headers["Retry-After"]) == ("close", "0")
        site.start()
        before = cut_off.calls("validate")

        def is_tried_there_first():
            site.balancer.cut()
            # A call on a connection that was just cut may fail without reaching any replica.
            reply = site.api.dry_run(sample(namespace))
            return reply.ok and cut_off.calls("validate") > before
        wait_until(is_tried_there_first, "a write that succeeds after a retry")
        assert cut_off.is_ready()


@pytest.mark.parametrize("route", ["/configmaps", "-config", "configurations/", "-tls"])
@pytest.mark.parametrize("answer", [
    lambda request: request.reply_with_404_page(),
    lambda request: [request.reply(200, {})],
], ids=["404-page", "empty-object"])
def test_an_error_unregisters_nothing(site, api_proxy, proxied, route, answer):
    namespace, failed = site.workplace(), []
    site.put("policy", *appending("one"), *refusing("check"))
    replica = proxied()
    before = [site.configuration(phase) for phase in PHASES], site.stored()

    def intercept(request):
        is_hit = request.route.endswith(route) or (route.endswith("/") and route in request.route)
        return is_hit and request.command == "GET" and (failed.append(1), answer(request))

    api_proxy.intercept = intercept
    api_proxy.cut()
    for _ in range(3):  # each call causes a pass, which begins after the one before it has ended
        with contextlib.suppress(OSError):
            ask(replica, "/validate/made-up", sample(namespace))
    assert failed and replica.is_ready()
    assert ([site.configuration(phase) for phase in PHASES], site.stored()) == before
    assert site.trail(namespace) == "x"
    assert "check says no" in site.api.dry_run(sample(namespace, bad="yes")).message
