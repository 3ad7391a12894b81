"""Watches that go silent but stay open, as when one of several API servers hangs."""

import json
import threading
import time

import pytest

from support.admission import CONFIG_MAPS, in_force, settle, validating_policy
from support.api import reference
from support.api_proxy import status_of
from support.driver import Cache
from support.replicas import refusing, sample
from support.system import PATIENCE, wait_until
from support.usher import review_of
from support.wire import metrics

STRICT = {"namespaceSelector": {"matchLabels": {"strict": "yes"}}}
MAP_PARAMS = {"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}}
MAPS = {"apiVersion": "v1", "kind": "ConfigMap"}
OPENING = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


def label(api, namespace, **labels):
    api.patch(reference("v1", "Namespace", namespace), {"metadata": {"labels": labels}})


def is_check(path):
    return "&timeoutSeconds=1&" in path + "&"


def checks(proxy):
    return [path for _, path, _ in proxy.asked if is_check(path)]


def hang_every_watch(proxy):
    """The open watches go silent, and new ones never open, so that no check can help."""
    proxy.intercept = lambda request: request.is_watch and request.hang()
    proxy.silence()


def first_call(site, replica, obj):
    """The reply to the first write for which the API server calls usher."""
    before = replica.calls("validate")

    def attempt():
        reply = site.api.dry_run(obj)
        return replica.calls("validate") > before and [reply]
    return wait_until(attempt, "the API server to see the label")[0]


def total(server, prefix):
    return sum(count for name, count in metrics(server).items() if name.startswith(prefix))


@pytest.fixture
def proxied(site, api_proxy):
    return lambda: site.start(kubeconfig=api_proxy.kubeconfig(site.kubeconfig))


@pytest.fixture
def plain(api_proxy, usher, serve):
    return lambda *documents: serve("-p", usher.write("policies.yaml", *documents),
                                    "--kubeconfig", api_proxy.kubeconfig())


def test_the_first_write_after_a_label_is_refused(site, api_proxy, proxied):
    namespace = site.workplace()
    site.put("policy", *refusing("strict", binding={"matchResources": STRICT}),
             *validating_policy("tells", CONFIG_MAPS, {"matchResources": STRICT,
                                                       "validationActions": ["Warn"]},
                                validations=[{"expression": "false", "messageExpression":
                                              "namespaceObject.metadata.labels.strict"}]))
    replica = proxied()
    hang_every_watch(api_proxy)
    label(site.api, namespace, strict="yes")
    reply = first_call(site, replica, sample(namespace, bad="yes"))
    assert "strict says no" in reply.message
    assert site.api.dry_run(sample(namespace)).warnings[0].endswith("yes")


def test_a_replica_that_is_cut_off_takes_the_api_servers_match(site, api_proxy, proxied):
    namespace = site.workplace()
    site.put("policy", *refusing("strict", binding={"matchResources": STRICT}))
    replica = proxied()
    with api_proxy.down():
        label(site.api, namespace, strict="yes")
        assert "strict says no" in first_call(site, replica, sample(namespace, bad="yes")).message
        assert site.api.dry_run(sample(namespace)).ok


def test_a_webhook_that_somebody_else_registered(cluster, api_proxy, plain):
    namespace, other = cluster.namespace(), cluster.namespace()
    server = plain(*refusing("strict", binding={"matchResources": STRICT}))
    hang_every_watch(api_proxy)
    with in_force(cluster, server.configuration("Validating", CONFIG_MAPS, **STRICT)):
        label(cluster.api, namespace, strict="yes")
        wait_until(lambda: not cluster.api.dry_run(sample(namespace, bad="yes")).ok, "a denial")
    assert total(server, 'usher_http_requests_total{route="validate"') == 1

    # A namespace that no policy selects is not read again for every review.
    def reads():
        return sum(path.endswith(f"/namespaces/{other}") for _, path, _ in api_proxy.asked)

    def is_answered_from_memory():
        before = reads()
        assert server.review("/validate", review_of(sample(other, bad="yes")))["allowed"]
        return reads() == before
    wait_until(is_answered_from_memory, "a review that reads nothing")


@pytest.mark.parametrize("choice", [{"name": "limit"}, {"selector": {"matchLabels": {"a": "b"}}}])
def test_a_param_that_the_cache_lacks_is_asked_for(cluster, api_proxy, plain, choice):
    namespace = cluster.namespace()
    server = plain(*refusing("limited", **MAP_PARAMS, binding={
        "paramRef": {**choice, "parameterNotFoundAction": "Allow"}}))
    hang_every_watch(api_proxy)
    review = review_of(sample(namespace, bad="yes"))
    cluster.api.create(sample(namespace, "unrelated"))
    assert server.review("/validate", review)["allowed"]
    cluster.api.create(sample(namespace, "limit", a="b"))
    assert not server.review("/validate", review)["allowed"]


@pytest.mark.parametrize("choice", [{"name": "limit"}, {"selector": {}}])
def test_a_param_namespace_that_cannot_exist_has_no_params(cluster, plain, choice):
    server = plain(*refusing("limited", **MAP_PARAMS, binding={
        "paramRef": {**choice, "namespace": "a/b", "parameterNotFoundAction": "Deny"}}))
    reply = server.client.request("POST", "/validate", review_of(sample("default")))
    assert "no params found" in reply.text and reply.headers["Connection"] != "close"
    assert "no namespace can be named 'a/b'" in server.log and "cannot watch" not in server.log


def test_a_lagging_cache_of_all_namespaces_does_not_hide_a_narrow_one(cluster, api_proxy, plain):
    def deliver_nothing(request):
        if request.is_watch and request.route == "/api/v1/limitranges":
            request.wfile.write(OPENING)
            if not is_check(request.path):
                request.hang()
            time.sleep(1)  # as long as a check lasts
            return request.wfile.write(b"0\r\n\r\n")

    def policy(name, **where):
        return validating_policy(
            name, CONFIG_MAPS,
            {"paramRef": {"name": "p", "parameterNotFoundAction": "Allow", **where}},
            paramKind={"apiVersion": "v1", "kind": "LimitRange"},
            validations=[{"expression": "!has(params.metadata.labels)"}])

    namespace, api_proxy.intercept = cluster.namespace(), deliver_nothing
    param = reference("v1", "LimitRange", "p", namespace)
    cluster.api.create({**param, "spec": {}})
    server = plain(*policy("a-wide"), *policy("b-narrow", namespace=namespace))
    cluster.api.patch(param, {"metadata": {"labels": {"changed": "yes"}}})
    wait_until(lambda: not server.review("/validate", review_of(sample(namespace)))["allowed"],
               "the change to count")
    # The wide cache stands in if the narrow one fails, so it is checked although it is not read.
    wait_until(lambda: any(path.startswith("/api/v1/limitranges") for path in checks(api_proxy)),
               "a check of the wide cache", timeout=60)


def test_lookups_and_policies_recover_by_themselves(site, api_proxy, proxied):
    namespace = site.workplace()
    site.grant([{"apiGroups": [""], "resources": ["limitranges"], "verbs": ["list", "watch"]}])
    site.put("freeze", *validating_policy("freeze", CONFIG_MAPS, validations=[{
        "expression": "!usher.get('v1', 'LimitRange', request.namespace, 'freeze').hasValue()",
        "message": "frozen"}]))
    replica = proxied()
    wait_until(lambda: site.api.dry_run(sample(namespace)).ok, "the cache to fill")
    api_proxy.silence(lambda request: True)
    site.api.create({**reference("v1", "LimitRange", "freeze", namespace), "spec": {}})
    site.put("late", *refusing("late"))
    wait_until(lambda: "frozen" in site.api.dry_run(sample(namespace)).text, "the freeze")
    # The resync would load the policy too, but would not count a silent watch.
    wait_until(lambda: total(replica, "usher_registration_silent_watches_total"), "the metric")
    wait_until(lambda: "late/late" in site.annotation("record"), "the new policy")
    assert total(replica, "usher_cache_silent_watches_total") >= 1
    settle(site.cluster, *site.references.values())


def test_a_cache_that_cannot_be_checked_is_not_current(cluster, api_proxy, plain):
    namespace = cluster.namespace({"strict": "yes"})
    server = plain(*refusing("strict", binding={"matchResources": STRICT}))

    def closes():
        reply = server.client.request("POST", "/validate", review_of(sample(namespace)))
        assert reply.json["response"]["allowed"]
        return reply.headers["Connection"] == "close"

    assert not closes()
    api_proxy.intercept = lambda request: request.is_watch and request.reply_with_404_page()
    wait_until(closes, "it to send the API server elsewhere")
    wait_until(lambda: "Namespace: failing" in server.client.request("GET", "/readyz?verbose").text,
               "the state to show")  # a bookmark makes the cache current for a few seconds
    api_proxy.intercept = lambda request: False
    wait_until(lambda: not closes(), "a check to succeed")
    assert total(server, "usher_cache_lists_total") == 1


def test_a_list_that_stalls_is_started_again(cluster, api_proxy, tmp_path):
    def expire_the_first_watch(request):
        if request.is_watch:
            api_proxy.intercept = lambda later: later.hang()
            return [request.reply(200, json.dumps(expired) + "\n")]

    expired = {"type": "ERROR", "object": status_of(410, "Expired")}
    namespace, api_proxy.intercept = cluster.namespace(), expire_the_first_watch
    with Cache(tmp_path, api_proxy.kubeconfig(), **MAPS, namespace=namespace) as cache:
        assert "a list has stalled" in cache.wait_for("failing", [])["problem"]
        cluster.api.create(sample(namespace))
        api_proxy.intercept = lambda request: False
        cache.wait_for("current", ["sample"])


def test_throttled_checks_leave_the_cache_current(cluster, api_proxy, tmp_path):
    with Cache(tmp_path, api_proxy.kubeconfig(), **MAPS, namespace=cluster.namespace(),
               alwaysChecked=True) as cache:
        cache.wait_for("current", [])
        api_proxy.intercept = lambda request: [request.reply(429, "Too many requests")]
        before = len(api_proxy.asked)
        wait_until(lambda: len(api_proxy.asked) >= before + 3, "three checks")
    assert {seen["state"] for seen in cache.history} == {"current"}


def test_a_watch_that_nobody_uses_is_replaced_after_its_silence(cluster, api_proxy, tmp_path):
    namespace = cluster.namespace()
    with Cache(tmp_path, api_proxy.kubeconfig(), **MAPS, namespace=namespace,
               silenceMs=1500) as cache:
        cache.wait_for("current", [])
        api_proxy.silence()
        cluster.api.create(sample(namespace))
        cache.wait_for("current", ["sample"])
        assert cache.history[-1]["silent"] >= 1


def test_a_watch_that_has_missed_a_change_resumes_without_a_list(cluster, api_proxy, tmp_path):
    namespace = cluster.namespace()
    with Cache(tmp_path, api_proxy.kubeconfig(), **MAPS, namespace=namespace,
               alwaysChecked=True) as cache:
        cache.wait_for("current", [])
        api_proxy.silence(lambda request: request.is_watch and not is_check(request.path))
        cluster.api.create(sample(namespace))
        last = cache.wait_for("current", ["sample"])
    assert (last["silent"], last["lists"]) == (1, 1) and "has missed a change" in cache.log


def test_a_cache_lists_again_if_only_the_checks_deliver_events(cluster, api_proxy, tmp_path):
    def hold_back(request):
        if request.is_watch and not is_check(request.path):
            request.wfile.write(OPENING)
            request.hang()

    namespace, api_proxy.intercept = cluster.namespace(), hold_back
    with Cache(tmp_path, api_proxy.kubeconfig(), **MAPS, namespace=namespace,
               alwaysChecked=True) as cache:
        cache.wait_for("current", [])
        cluster.api.create(sample(namespace))
        assert cache.wait_for("current", ["sample"])["lists"] > 1


def test_a_slow_api_server_is_not_given_a_list_to_do(cluster, api_proxy, tmp_path):
    def open_late(request):
        if is_check(request.path):
            time.sleep(3.2)  # too late for a check, but any longer delay has the same result
            request.wfile.write(OPENING)
            request.hang()

    namespace, api_proxy.intercept = cluster.namespace(), open_late
    with Cache(tmp_path, api_proxy.kubeconfig(), **MAPS, namespace=namespace,
               alwaysChecked=True) as cache:
        cache.wait_for_log("cannot watch a kind")
        cluster.api.create(sample(namespace))
        assert cache.wait_for("current", ["sample"])["lists"] == 1
    assert "the watch cannot be checked" in cache.log


@pytest.mark.parametrize("ending", [b"", b"0\r\n\r\n"], ids=["never", "at-once"])
def test_watches_that_open_and_deliver_nothing(cluster, api_proxy, tmp_path, ending):
    def open_only(request):
        if request.is_watch:
            request.wfile.write(OPENING + ending)
            return ending or request.hang()

    namespace, api_proxy.intercept = cluster.namespace(), open_only
    with Cache(tmp_path, api_proxy.kubeconfig(), **MAPS, namespace=namespace,
               alwaysChecked=True) as cache:
        cache.wait_for("current", [])
        cluster.api.create(sample(namespace))
        assert cache.wait_for("current", ["sample"])["lists"] > 1
    assert "watches open, but do not work" in cache.log


def test_checks_leave_a_healthy_watch_alone(cluster, api_proxy, tmp_path):
    namespace, is_delivered = cluster.namespace(), threading.Event()

    # The first check is held back, so that the watch is the first to deliver the change.
    api_proxy.intercept = lambda request: is_check(request.path) and not is_delivered.wait(PATIENCE)
    with Cache(tmp_path, api_proxy.kubeconfig(), **MAPS, namespace=namespace, labels="!other",
               alwaysChecked=True) as cache:
        cache.wait_for("current", [])
        wait_until(lambda: checks(api_proxy), "a check")
        cluster.api.create(sample(namespace))
        cache.wait_for("current", ["sample"])
        is_delivered.set()
        wait_until(lambda: len(set(checks(api_proxy))) > 1, "a check from the new version")
        assert cache.wait_for("current", ["sample"])["lists"] == 1
    assert sum("watch=1" in path and not is_check(path) for _, path, _ in api_proxy.asked) == 1


def test_a_404_page_costs_no_cached_object(cluster, api_proxy, tmp_path):
    namespace = cluster.namespace()
    cluster.api.create(sample(namespace))
    with Cache(tmp_path, api_proxy.kubeconfig(), **MAPS, namespace=namespace, graceMs=1) as cache:
        cache.wait_for("current", ["sample"])
        api_proxy.intercept = lambda request: request.reply_with_404_page()
        before = len(api_proxy.asked)
        api_proxy.cut()
        wait_until(lambda: len(api_proxy.asked) > before + 4, "several attempts")
        cache.wait_for("failing", ["sample"])
