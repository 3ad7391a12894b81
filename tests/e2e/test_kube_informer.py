"""The informer, against a real API server."""

import json
import signal
import urllib.request

import pytest

from support.api import reference
from support.cluster import Cluster
from support.driver import Cache, Driver, write_kubeconfig
from support.middlemen import proxy
from support.system import unique_name, wait_until
from support.widgets import widget, widget_crd

MAPS = {"apiVersion": "v1", "kind": "ConfigMap"}


def config_map(namespace, name, **labels):
    obj = reference("v1", "ConfigMap", name, namespace)
    obj["metadata"]["labels"] = labels
    return obj


def test_it_follows_the_selected_objects(cluster, tmp_path):
    api, namespace = cluster.api, cluster.namespace()
    a, b, c = (api.create(config_map(namespace, name, pick="yes")) for name in "abc")
    api.create(config_map(cluster.namespace(), "elsewhere", pick="yes"))
    with Cache(tmp_path, cluster.kubeconfig, **MAPS, namespace=namespace, labels="pick",
               pageSize=2) as cache:
        cache.wait_for("current", ["a", "b", "c"])
        api.patch(a, {"data": {"large": "x" * 500_000}})
        api.patch(b, {"metadata": {"labels": None}})
        api.delete(c)
        api.create(config_map(namespace, "unlabelled"))
        api.create(config_map(namespace, "0", pick="yes"))
        held = cache.wait_for("current", ["0", "a"])["objects"][1]
        keys = [f"{namespace}/{name}" for name in "abc0"]
        wait_until(lambda: cache.history[-1]["key"] == keys[-1], "the key of the last change")
    stored = api.get(a)
    del stored["metadata"]["managedFields"]
    assert held == stored
    assert [len(seen["objects"]) for seen in cache.history][0] == 3, "it showed part of a list"
    assert [seen["key"] for seen in cache.history] == ["", *keys]


def test_a_watch_that_ends_or_is_cut_resumes_without_listing(cluster, tmp_path):
    namespace = cluster.namespace()
    with proxy("http", cluster.port) as middle:
        entry = {"server": cluster.url, "certificate-authority": cluster.ca.cert,
                 "proxy-url": f"http://127.0.0.1:{middle.port}"}
        config = write_kubeconfig(tmp_path / "config", entry, {"token": cluster.token})

        def watches_ended():
            lines = cluster.api.request("GET", "/metrics").text.splitlines()
            return sum(float(line.split()[-1]) for line in lines
                       if line.startswith("apiserver_request_total") and 'verb="WATCH"' in line
                       and 'resource="limitranges"' in line)

        before = watches_ended()
        with Cache(tmp_path, config, apiVersion="v1", kind="LimitRange", namespace=namespace,
                   watchSeconds=1) as cache:
            cache.wait_for("current", [])
            wait_until(lambda: watches_ended() > before, "the server to end the watch")
            cluster.api.create({**reference("v1", "LimitRange", "a", namespace), "spec": {}})
            assert cache.wait_for("current", ["a"])["lists"] == 1
            middle.cut()
            cluster.api.create({**reference("v1", "LimitRange", "b", namespace), "spec": {}})
            cache.wait_for("current", ["a", "b"])


def test_it_recovers_when_its_kind_is_served(cluster, tmp_path):
    group = unique_name("g") + ".example.com"
    with Cache(tmp_path, cluster.kubeconfig, apiVersion=f"{group}/v1", kind="Widget",
               graceMs=300) as cache:
        assert f"does not serve {group}/v1 Widget" in cache.wait_for("not-served")["problem"]
        with cluster.crd(widget_crd(group)):
            cluster.api.create(widget(group, "w"))
            cache.wait_for("current", ["w"])
        cache.wait_for("not-served", None)
    assert {"state": "not-served", "objects": []} in [
        {key: seen[key] for key in ("state", "objects")} for seen in cache.history], "no grace"


def test_it_recovers_when_permitted_and_needs_only_a_rule_for_one_name(cluster, tmp_path):
    namespace, user = cluster.namespace(), unique_name("user")
    cluster.api.create(config_map(namespace, "mine"))
    config = cluster.write_kubeconfig(user, {"token": cluster.token, "as": user})
    with Cache(tmp_path, config, **MAPS, namespace=namespace, fields="metadata.name=mine") as cache:
        cache.wait_for("forbidden")
        assert "{apiGroups: [''], resources: [configmaps], verbs: [list,watch]}" in cache.log
        cluster.kubectl("create", "role", "r", "-n", namespace, "--verb=list,watch",
                        "--resource=configmaps", "--resource-name=mine")
        cluster.kubectl("create", "rolebinding", "r", "-n", namespace, "--role=r", "--user", user)
        cache.wait_for("current", ["mine"])


@pytest.fixture(scope="module")
def own_cluster(tmp_path_factory):
    """Without a watch cache, the API server forgets history as soon as etcd does."""
    with Cluster(tmp_path_factory.mktemp("cluster"), ["--watch-cache=false"]) as own:
        yield own


def compact(cluster):
    revision = cluster.api.create(config_map("default", unique_name("tick")))["metadata"]
    body = json.dumps({"revision": revision["resourceVersion"], "physical": True}).encode()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    direct.open(f"{cluster.etcd_url}/v3/kv/compaction", body).close()


@pytest.mark.parametrize("span", [False, True])
def test_a_list_whose_snapshot_expires(own_cluster, tmp_path, span):
    namespace = own_cluster.namespace()
    for name in "ab":
        own_cluster.api.create(config_map(namespace, name))
    page = {"do": "page", "apiVersion": "v1", "resource": "configmaps", "namespace": namespace,
            "pageSize": 1, "span": span}
    with Driver(tmp_path, kubeconfig=own_cluster.kubeconfig) as client:
        client.run(**page)
        compact(own_cluster)
        if span:
            assert client.run(**page) == {"items": [], "finished": False}
            assert client.run(**page)["items"][0]["metadata"]["name"] == "b"
        else:
            assert client.run(**page)["expired"]


def test_an_expired_watch_lists_again(own_cluster, tmp_path):
    api, namespace = own_cluster.api, own_cluster.namespace()
    gone = api.create(config_map(namespace, "gone"))
    with Cache(tmp_path, own_cluster.kubeconfig, **MAPS, namespace=namespace,
               watchSeconds=1) as cache:
        cache.wait_for("current", ["gone"])
        # The informer is stopped while its watch ends and while the objects change.
        cache.send_signal(signal.SIGSTOP)
        try:
            api.request("GET", f"/api/v1/namespaces/{namespace}/pods?watch=1&timeoutSeconds=2")
            api.delete(gone)
            api.create(config_map(namespace, "new"))
            compact(own_cluster)
        finally:
            cache.send_signal(signal.SIGCONT)
        assert cache.wait_for("current", ["new"])["lists"] == 2
        assert {seen["state"] for seen in cache.history} == {"current"}
