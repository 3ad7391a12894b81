"""The sidecar pack beyond its cases: registered with a real API server, in-tree, and offline."""

import pytest

from support.admission import in_force
from support.api import reference
from support.packs import assert_outcome, cases_of, dry_run, setting_flags, shown

PROXY = {"name": "proxy", "image": "proxy:1"}
FLAGS = setting_flags("sidecar", {"container": PROXY})
INJECT = "sidecar.istio.io/inject"


def pod(namespace, labels=None):
    made = reference("v1", "Pod", "app", namespace)
    made["metadata"]["labels"] = labels or {}
    return {**made, "spec": {"containers": [{"name": "app", "image": "app:1"}]}}


def names(obj):
    return [container["name"] for container in obj["spec"]["containers"]]


def test_a_pod_in_kubeflows_namespace_gets_its_sidecar(cluster, usher, site):
    api = cluster.api
    kubeflow = site.workplace(**{"control-plane": "kubeflow", "istio-injection": "enabled"})
    plain = site.workplace()
    replica = site.start()
    with site.changing():
        site.put("sidecar", *shown(usher, "sidecar", *FLAGS))
    with cluster.objects(pod(kubeflow, {INJECT: "true"})) as (made,):
        assert names(made) == ["app", "proxy"]
        assert names(api.patch(made, {"metadata": {"labels": {"a": "b"}}})) == ["app", "proxy"]
    assert names(api.dry_run(pod(plain, {INJECT: "true"})).json) == ["app", "proxy"]

    calls = replica.calls("mutate")
    assert names(api.dry_run(pod(plain)).json) == ["app"]
    assert replica.calls("mutate") == calls > 0, "a pod that does not opt in is sent to usher"


@pytest.mark.parametrize("native", [False, True], ids=["classic", "native"])
def test_its_cases_hold_in_tree(cluster, usher, native):
    cases = [case for case in cases_of("sidecar") if "oldObject" not in case and
             case["object"]["metadata"]["namespace"] in ("shop", "kubeflow", "kube-system") and
             case["object"]["spec"]["containers"] and
             {"native": False, **case["settings"]} == {"container": PROXY, "native": native}]
    assert cases
    for case in cases:
        metadata = case["object"]["metadata"]
        if metadata["namespace"] != "kube-system":
            given = case["cluster"][0]["metadata"]["labels"] if "cluster" in case else {}
            metadata["namespace"] = cluster.namespace(given)
    flags = setting_flags("sidecar", {"container": PROXY, "native": native})
    unmutated = [dry_run(cluster.api, case) for case in cases]
    with in_force(cluster, *shown(usher, "sidecar", *flags)):
        for case, plain in zip(cases, unmutated):
            # The API server has filled in the defaults of the pod's own container.
            case["expect"].get("fields", {}).pop("spec.containers[0]", None)
            assert_outcome(case, dry_run(cluster.api, case), plain)


def test_check_says_that_it_assumed_the_namespace(usher):
    (result,) = usher.check("--pack", "sidecar", *FLAGS, "-", stdin=pod("shop"))
    assert result["patch"] == []
    assert any("shop" in assumption for assumption in result["assumptions"])


def test_a_selector_narrows_every_way_to_opt_in(usher):
    policy = usher.write("p.yaml", *shown(usher, "sidecar", *FLAGS, "--object-selector", "mesh"))
    for labels, expected in (({"mesh": "a", INJECT: "true"}, ["app", "proxy"]),
                             ({"mesh": "a"}, ["app"]), ({INJECT: "true"}, ["app"])):
        (result,) = usher.check("-p", policy, "-", stdin=pod("shop", labels))
        assert names(result["object"]) == expected


def test_the_container_is_required(usher):
    assert "sidecar.container" in usher.run("check", "--pack", "sidecar", status=2).stderr


@pytest.mark.parametrize("container, complaint", [
    ("{image: a}", "must have the key 'name'"),
    ("{name: a}", "must have the key 'image'"),
    ("{name: 1, image: a}", "must have a string as its 'name'"),
    ("{name: a, image: null}", "must have a string as its 'image'"),
    ("{name: '', image: a}", "must not have an empty 'name'"),
])
def test_a_container_that_no_pod_could_have_is_refused_at_load(usher, container, complaint):
    refusal = usher.run("pack", "show", "sidecar", "--set", f"sidecar.container={container}",
                        status=2)
    assert f"sidecar.container {complaint}" in refusal.stderr
