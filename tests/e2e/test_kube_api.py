"""What the client does with a real API server: reading, writing and paging."""

import pytest

from support.admission import in_force, rule, validating_policy
from support.api import reference
from support.driver import Driver
from support.system import unique_name, wait_until
from support.widgets import widget, widget_crd


@pytest.fixture
def client(cluster, tmp_path):
    with Driver(tmp_path, kubeconfig=cluster.kubeconfig) as driver:
        yield driver


@pytest.fixture
def maps(cluster):
    return {"apiVersion": "v1", "resource": "configmaps", "namespace": cluster.namespace()}


def config_map(maps, name, **data):
    return {**reference("v1", "ConfigMap", name, maps["namespace"]), "data": data}


def test_a_status_becomes_the_error(client):
    reply = client.send("/api/v1/namespaces/absent?pretty=false")
    assert reply["reason"] == "NotFound"
    assert 'GET /api/v1/namespaces/absent: 404 Not Found: namespaces "absent"' in reply["error"]


def test_raw_and_streamed_replies(client):
    assert client.send("/livez", raw=True)["text"] == "ok"
    streamed = client.run(do="stream", path="/metrics", raw=True, limit=1000)
    assert streamed["bytes"] > 100_000 and streamed["text"] == ""


def test_a_dry_run_gives_warnings_and_stores_nothing(cluster, client, maps):
    checks = [{"expression": "false", "message": text} for text in ('say "a, b"', "back\\slash")]
    body = config_map(maps, "warned")
    with in_force(cluster, *validating_policy("warns", [rule("", "v1", "configmaps")],
                                              {"validationActions": ["Warn"]}, validations=checks)):
        reply = client.send(verb="create", body=body, dryRun=True, **maps)
    assert [text.split("': ")[1] for text in reply["warnings"]] == ['say "a, b"', "back\\slash"]
    assert reply["status"] == 201 and cluster.api.try_get(body).status == 404


def test_delete_with_preconditions_and_dry_run(cluster, client, maps):
    kept = cluster.api.create(config_map(maps, "kept"))
    options = {"preconditions": {"uid": kept["metadata"]["uid"]}}
    assert client.send(verb="delete", name="kept", body=options, dryRun=True,
                       **maps)["status"] == 200
    assert "has no name" in client.send(verb="delete", **maps)["error"]
    assert "may not be" in client.send(verb="delete", name=".", **maps)["error"]
    assert cluster.api.try_get(kept).ok
    client.send(verb="delete", name="kept", body=options, **maps)
    assert cluster.api.try_get(kept).status == 404


def test_server_side_apply(client, maps):
    def apply(manager, force=False, **data):
        return client.send(verb="apply", name="applied", manager=manager, force=force,
                           body=config_map(maps, "applied", **data), **maps)

    large = "é<" * 300_000
    assert apply("one", a="1", b=large)["json"]["data"] == {"a": "1", "b": large}
    assert apply("one", a="1")["json"]["data"] == {"a": "1"}
    assert apply("two", a="2")["reason"] == "Conflict"
    assert apply("two", force=True, a="2")["json"]["data"] == {"a": "2"}


def test_a_list_joins_its_pages_and_keeps_to_a_limit_and_a_version(cluster, client, maps):
    def names(**options):
        listed = client.run(do="list", pageSize=2, **maps, **options)
        return "".join(item["metadata"]["name"] for item in listed["items"]), listed["partial"]

    for name in "abcde":
        cluster.api.create(config_map(maps, name))
    before = client.run(do="list", **maps)["resourceVersion"]
    cluster.api.create(config_map(maps, "f"))
    assert names() == ("abcdef", False)
    assert names(limit=4) == ("abcd", True)
    assert names(resourceVersion=before) == ("abcde", False)


def test_a_refused_list_names_the_permission(cluster, maps, tmp_path):
    config = cluster.write_kubeconfig("nobody", {"token": cluster.token, "as": "nobody"})
    with Driver(tmp_path, kubeconfig=config) as nobody:
        refused = nobody.run(do="list", **maps)
    assert refused["reason"] == f"needs list on configmaps in {maps['namespace']}"
    assert f"verbs: [list]}} in the namespace {maps['namespace']}" in refused["error"]


def test_pages_with_a_selector(cluster, client, maps):
    for number in range(10):
        obj = config_map(maps, f"m{number}")
        obj["metadata"]["labels"] = {"a.b/even": str(number % 2 == 0)}
        cluster.api.create(obj)
    pages = []
    while not (pages and pages[-1]["finished"]):
        pages.append(client.run(do="page", pageSize=2, labels="a.b/even in (True, x)", **maps))
    items = [item for page in pages for item in page["items"]]
    assert max(len(page["items"]) for page in pages) == 2
    assert [item["metadata"]["name"] for item in items] == ["m0", "m2", "m4", "m6", "m8"]
    assert {(item["apiVersion"], item["kind"]) for item in items} == {("v1", "ConfigMap")}


def test_a_schema_from_openapi(cluster, client):
    group = unique_name("g") + ".example.com"

    def merged():
        return client.run(do="merge", apiVersion=f"{group}/v1", kind="Widget",
                          object=widget(group, "w", parts=[{"name": "a"}]),
                          patch={"spec": {"parts": [{"name": "b"}]}})["merged"]

    assert merged() is None
    with cluster.crd(widget_crd(group)):
        assert wait_until(merged, "the schema")["spec"]["parts"] == [{"name": "a"}, {"name": "b"}]
