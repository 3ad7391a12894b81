"""usher.get, usher.list and usher.now: from files, and from the caches of a real API server."""

import json
import re
import threading
import time
from urllib.parse import parse_qs, urlsplit

import pytest

from support.admission import rule, validating_policy
from support.api import reference
from support.driver import write_kubeconfig
from support.middlemen import scripted
from support.replicas import refusing, sample
from support.system import PATIENCE, unique_name, wait_until
from support.usher import review_of
from support.widgets import widget, widget_crd

SECRETS = [rule("", "v1", "secrets")]
NAMES = ".map(o, o.metadata.name)"


def reporting(expression, name="reports", **spec):
    """A policy that denies, with the value of the expression or its error as the message."""
    return validating_policy(
        name, SECRETS, **spec, variables=[{"name": "text",
                                           "expression": f"usher.toJSON({expression})"}],
        validations=[{"expression": "variables.text == ''",
                      "messageExpression": "'value ' + variables.text"}])


def report(server, namespace="default"):
    """The value, or the text of the error; None if the request is allowed."""
    response = server.review("/validate", review_of(reference("v1", "Secret", "s", namespace)))
    if response["allowed"]:
        return None
    message = response["status"]["message"].partition("denied request: ")[2]
    return json.loads(message.removeprefix("value ")) if message.startswith("value ") else message


def wait_for_report(server, namespace, value):
    server.wait_until(lambda: report(server, namespace) == value, f"it reported {value}")


def labelled(name, namespace, **labels):
    config_map = reference("v1", "ConfigMap", name, namespace)
    config_map["metadata"]["labels"] = labels
    return config_map


@pytest.fixture
def live(cluster, usher, serve):
    return lambda *documents, kubeconfig=cluster.kubeconfig, **options: serve(
        "-p", usher.write("policies.yaml", *documents), "--kubeconfig", kubeconfig, **options)


@pytest.fixture
def relay(cluster, tmp_path):
    """A way to the API server whose watches stay silent. It notes the paths of lists of
    ConfigMaps in `lists`, and holds them back until `may_list` is set."""
    def pass_on(request):
        if "watch=1" in request.path:
            request.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            request.rfile.read(1)
            return
        if "/configmaps" in request.path:
            server.lists.append(request.path)
            server.may_list.wait(PATIENCE)
        reply = cluster.api.request("GET", request.path, None,
                                    {"Accept": request.headers["Accept"]})
        request.reply(reply.status, reply.text)

    with scripted(pass_on) as server:
        server.lists, server.may_list = [], threading.Event()
        server.kubeconfig = write_kubeconfig(
            tmp_path / "relay", {"server": f"http://127.0.0.1:{server.port}"}, {})
        yield server
        server.may_list.set()


def test_serve_needs_a_cluster_or_files(usher, serve):
    policies = usher.write("p.yaml", *reporting("usher.list('v1', 'ConfigMap', '')" + NAMES))
    refusal = usher.run("serve", "-p", policies, status=2).stderr
    assert "policy 'reports' needs lookups" in refusal and "the ConfigMap objects" in refusal
    server = serve("-p", policies, "--with", usher.write("c.yaml", labelled("a", "b")))
    assert report(server) == ["a"]


def test_an_argument_that_varies_is_refused_where_it_stands(usher):
    policies = usher.write("p.yaml", *reporting("usher.list('v1', object.kind, '')"))
    refusal = usher.run("check", "-p", policies.name, status=2).stderr
    assert re.match(r"p.yaml:\d+:\d+: error: the kind of usher.list must be a string literal",
                    refusal)


def test_now_can_be_set(usher):
    given = usher.run("eval", "usher.now()", "--now", "2025-06-01T02:00:00.5+02:00").stdout
    assert json.loads(given) == "2025-06-01T00:00:00.5Z"
    before = int(time.time())
    assert before <= int(usher.run("eval", "int(usher.now())").stdout) <= time.time()
    assert "--now must be a time" in usher.run("eval", "1", "--now", "noon", status=2).stderr


def test_lookups_follow_the_cluster(cluster, live):
    mark = unique_name("mark")
    here, there = sorted(cluster.namespace() for _ in range(2))
    server = live(*reporting(f"""[
        usher.list('v1', 'ConfigMap', request.namespace){NAMES},
        usher.list('v1', 'ConfigMap', request.namespace, '{mark}=yes'){NAMES},
        usher.list('v1', 'ConfigMap', '', '{mark}=yes'){NAMES},
        [?usher.get('v1', 'ConfigMap', request.namespace, 'b')].map(o, has(o.metadata.managedFields)
            ? 'managed' : o.kind),
        [?usher.get('v1', 'Namespace', '', request.namespace)]{NAMES}]"""))
    wait_for_report(server, here, [[], [], [], [], [here]])
    for obj in labelled("b", here, **{mark: "yes"}), labelled("a", here), \
            labelled("c", there, **{mark: "yes"}):
        cluster.api.create(obj)
    wait_for_report(server, here, [["a", "b"], ["b"], ["b", "c"], ["ConfigMap"], [here]])
    metrics = server.client.request("GET", "/metrics").text
    assert re.search(f'^usher_cache_objects{{selector="{mark}=yes",.*}} 2$', metrics, re.M)

    cluster.api.update(labelled("b", here, **{mark: "no"}))
    cluster.api.delete(labelled("a", here))
    wait_for_report(server, here, [["b"], [], ["c"], ["ConfigMap"], [here]])
    assert report(server, "absent") == [[], [], ["c"], [], []]


def test_the_server_filters_and_a_request_never_lists(cluster, live, relay):
    namespace = cluster.namespace()
    cluster.api.create(labelled("a", namespace, tier="web"))
    relay.may_list.set()
    server = live(*reporting(f"usher.list('v1', 'ConfigMap', '{namespace}', 'tier == web'){NAMES}"),
                  kubeconfig=relay.kubeconfig)
    assert [report(server) for _ in range(3)] == [["a"]] * 3
    (url,) = map(urlsplit, relay.lists)
    assert url.path == f"/api/v1/namespaces/{namespace}/configmaps"
    assert parse_qs(url.query)["labelSelector"] == ["tier=web"]


def test_a_request_waits_for_the_first_list_and_keeps_its_time(live, relay):
    lookup, warns = "usher.list('v1', 'ConfigMap', 'absent', 'a')", {"validationActions": ["Warn"]}
    server = live(*reporting(lookup),
                  *reporting("int(usher.now())", "clock", binding=warns),
                  kubeconfig=relay.kubeconfig, ready_path="/livez")
    sent = int(time.time())
    response = server.review("/validate", review_of(reference("v1", "Secret", "s", "default")))
    assert "cannot watch ConfigMap: the first list" in response["status"]["message"]
    # The error comes from a second run, no sooner than four seconds after the first.
    assert sent <= int(response["warnings"][0].split()[-1]) < time.time() - 3.5
    relay.may_list.set()
    wait_for_report(server, "default", [])


def test_a_kind_that_is_not_served_yet(cluster, live):
    group = unique_name("g") + ".example.com"
    lookup = f"usher.list('{group}/v1', 'Widget', request.namespace){NAMES}"
    closed = live(*reporting(lookup))
    assert f"usher.list: cannot watch Widget: the API server does not serve {group}/v1 Widget" \
        in report(closed)
    with cluster.crd(widget_crd(group)):
        cluster.api.create(widget(group, "w"))
        wait_for_report(closed, "default", ["w"])


def test_a_kind_that_is_not_permitted_yet(cluster, usher, serve):
    user, namespace = unique_name("user"), cluster.namespace()
    lookup = f"usher.get('v1', 'ConfigMap', '{namespace}', 'a').hasValue()"
    config = cluster.write_kubeconfig(user, {"token": cluster.token, "as": user})
    closed, lenient = (
        serve("-p", usher.write(f"{mode}.yaml", *reporting(lookup, failurePolicy=mode)),
              "--kubeconfig", config) for mode in ("Fail", "Ignore"))
    assert "resources: [configmaps], verbs: [list,watch]" in report(closed)
    assert report(lenient) is None
    cluster.kubectl("create", "rolebinding", "r", "-n", namespace, "--clusterrole=cluster-admin",
                    "--user", user)
    for server in closed, lenient:
        wait_for_report(server, "default", False)


def test_a_registered_policy_keeps_its_lookup_out_of_the_api_server(site):
    frozen = "usher\n  .get('v1', 'ServiceAccount', request.namespace, 'freeze').hasValue()"
    namespace = site.workplace()
    site.start()
    with site.changing():
        (warning,) = site.put("freeze", *refusing(
            "freeze", matchConditions=[{"name": "frozen", "expression": frozen}]))
    assert "resources: [serviceaccounts], verbs: [list,watch]" in warning
    assert ["matchConditions" in entry for entry in site.entries("Validating")] == [False]

    bad = sample(namespace, bad="1")
    wait_until(lambda: "cannot watch ServiceAccount" in site.api.dry_run(bad).text, "the error")
    site.grant([{"apiGroups": [""], "resources": ["serviceaccounts"], "verbs": ["list", "watch"]}])
    wait_until(lambda: site.api.dry_run(bad).ok, "the permission to be used")
    site.api.create(reference("v1", "ServiceAccount", "freeze", namespace))
    wait_until(lambda: "freeze says no" in site.api.dry_run(bad).text, "the lookup to find it")
