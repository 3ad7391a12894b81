"""Lists whose pages are too large for usher, for the API server or for a proxy between them."""

import itertools
import json

import pytest

from support.admission import rule, validating_policy
from support.api import reference
from support.api_proxy import status_of
from support.driver import Cache, Driver
from support.usher import review_of

MAPS = {"apiVersion": "v1", "resource": "configmaps"}
NAMES = [f"m{number:02}" for number in range(12)]


def limits(proxy):
    """The limits that lists of ConfigMaps asked for, with each run of one limit given once."""
    asked = [int(path.partition("limit=")[2].partition("&")[0]) for _, path, _ in proxy.asked
             if "/configmaps?" in path and "limit=" in path and "watch=" not in path]
    return [limit for limit, _ in itertools.groupby(asked)]


def page_size(request):
    is_page = request.route.endswith("/configmaps") and not request.is_watch
    return int(request.query["limit"]) if is_page else 0


@pytest.fixture(scope="module")
def namespace(cluster):
    made = cluster.namespace()
    with cluster.objects(*(reference("v1", "ConfigMap", name, made) for name in NAMES)):
        yield made


@pytest.fixture
def client(api_proxy, tmp_path):
    with Driver(tmp_path, kubeconfig=api_proxy.kubeconfig()) as driver:
        yield driver


def test_a_lookup_fills_its_cache_from_config_maps_that_overflow_a_page(cluster, api_proxy, usher,
                                                                        serve):
    """The API server writes `<` as six bytes, so six ConfigMaps of 1 MB take 36 MB."""
    frozen = cluster.namespace()
    large = [{**reference("v1", "ConfigMap", name, frozen), "data": {"a": "<" * 1_000_000}}
             for name in "abcdef"]
    policies = validating_policy("freeze", [rule("", "v1", "secrets")], validations=[{
        "expression": "!usher.get('v1', 'ConfigMap', request.namespace, 'freeze').hasValue()",
        "message": "this namespace is frozen"}])
    with cluster.objects(*large, reference("v1", "ConfigMap", "freeze", frozen)):
        server = serve("-p", usher.write("p.yaml", *policies),
                       "--kubeconfig", api_proxy.kubeconfig())
        denied, allowed = (server.review("/validate", review_of(reference("v1", "Secret", "s", at)))
                           for at in (frozen, "default"))
    assert "this namespace is frozen" in denied["status"]["message"] and allowed["allowed"]
    assert min(limits(api_proxy)) < 500


def break_off(request):
    request.wfile.write(b'HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n{"items":[')
    request.close_connection = True


REFUSALS = {
    "413": lambda request: request.reply(413, "<html>too large</html>"),
    "502": lambda request: request.reply(502, "<html>upstream sent too much</html>"),
    "504": lambda request: request.reply(504, status_of(504, "Timeout")),
    "etcd": lambda request: request.reply(500, status_of(
        500, "InternalError", message="rpc error: code = ResourceExhausted")),
    "broken": break_off,
    "truncated": lambda request: request.reply(200, '{"items":['),
}


@pytest.mark.parametrize("refusal", REFUSALS)
def test_a_refused_page_is_requested_in_parts(api_proxy, client, namespace, refusal):
    api_proxy.intercept = lambda request: page_size(request) > 5 and not REFUSALS[refusal](request)
    listed = client.run(do="list", namespace=namespace, pageSize=20, **MAPS)
    assert [item["metadata"]["name"] for item in listed["items"]] == NAMES


def test_a_page_that_times_out_is_requested_in_parts(api_proxy, client):
    def intercept(request):
        if page_size(request) > 5:
            request.hang()
        return not request.reply(200, {"items": [reference("v1", "ConfigMap", "a", "b")]})

    api_proxy.intercept = intercept
    assert len(client.run(do="list", pageSize=20, timeoutMs=3000, **MAPS)["items"]) == 1
    assert limits(api_proxy) == [20, 1]


@pytest.mark.parametrize("refusal, tried", [("413", [20, 5, 1]), ("etcd", [20, 1])])
def test_a_refusal_of_every_size_is_an_error(api_proxy, client, refusal, tried):
    api_proxy.intercept = lambda request: not REFUSALS[refusal](request)
    assert "/api/v1/configmaps" in client.run(do="list", pageSize=20, **MAPS)["error"]
    assert limits(api_proxy) == tried


def test_a_page_that_outgrows_its_memory_is_requested_in_parts(api_proxy, client, namespace):
    costly = '{"metadata":{},"items":[],"padding":[' + "0," * 12_000_000 + "0]}"
    api_proxy.intercept = lambda asked: page_size(asked) > 125 and not asked.reply(200, costly)
    assert len(client.run(do="list", namespace=namespace, **MAPS)["items"]) == len(NAMES)


def test_a_server_that_ignores_the_limit_is_read_in_one_piece(api_proxy, client):
    whole = json.dumps({"metadata": {}, "items": [reference("v1", "ConfigMap", "a", "b")]})
    api_proxy.intercept = lambda request: not request.reply(200, whole + " " * (33 << 20))
    assert len(client.run(do="list", pageSize=4, **MAPS)["items"]) == 1


def test_a_cache_remembers_the_size_when_it_lists_again(api_proxy, namespace, tmp_path):
    expired = []

    def intercept(request):
        if request.is_watch and not expired:
            expired.append(request)
            return not request.reply(410, status_of(410, "Expired"))
        return page_size(request) > 50 and not REFUSALS["413"](request)

    api_proxy.intercept = intercept
    with Cache(tmp_path, api_proxy.kubeconfig(), apiVersion="v1", kind="ConfigMap",
               namespace=namespace) as cache:
        cache.wait_for("current", NAMES)
    assert limits(api_proxy) == [500, 125, 31]


def test_a_cache_whose_snapshot_expires_asks_for_larger_pages(api_proxy, namespace, tmp_path):
    def expire(request):
        return "continue" in request.query and not request.reply(410, status_of(410, "Expired"))

    api_proxy.intercept = expire
    with Cache(tmp_path, api_proxy.kubeconfig(), apiVersion="v1", kind="ConfigMap",
               namespace=namespace, pageSize=2) as cache:
        cache.wait_for("current", NAMES)
