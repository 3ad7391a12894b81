"""The kfp-cache pack beyond its cases: through a real API server, over time, and at its limits."""

import json

import pytest

from support.admission import in_force, rule
from support.api import reference
from support.packs import account_for
from support.system import wait_until
from support.usher import patch_of, review_of

KFP, ARGO = "pipelines.kubeflow.org/", "workflows.argoproj.io/"
KEY, CACHE_ID, REUSED = KFP + "execution_cache_key", KFP + "cache_id", KFP + "reused_from_cache"
OUTPUTS = '{"parameters":[{"name":"sum","value":"3"}]}'


def step(name, namespace="kubeflow", addend=1):
    """A pod as Argo 3.2 makes it."""
    template = {"name": name, "container": {"image": "calc:1", "args": ["2", str(addend)]}}
    env = [{"name": "ARGO_TEMPLATE", "value": json.dumps(template)}]
    pod = reference("v1", "Pod", name, namespace)
    pod["metadata"]["labels"] = {KFP + "cache_enabled": "true", ARGO + "completed": "false"}
    pod["spec"] = {"initContainers": [{"name": "init", "image": "argoexec:3"}],
                   "containers": [{"name": "wait", "image": "argoexec:3", "env": env},
                                  {"name": "main", "image": "calc:1"}],
                   "nodeSelector": {"pool": "gpu"}}
    return pod


def finished(name, key, **annotations):
    pod = reference("v1", "Pod", name, "kubeflow")
    pod["metadata"].update(
        uid=name, creationTimestamp="2025-01-01T00:00:00Z",
        labels={KFP + "cache_enabled": "true", ARGO + "completed": "true"},
        annotations={KEY: key, ARGO + "outputs": OUTPUTS, **annotations})
    ended = {"terminated": {"exitCode": 0, "finishedAt": "2025-01-01T00:00:00Z"}}
    return {**pod, "status": {"phase": "Succeeded", "containerStatuses": [
        {"name": name, "state": ended} for name in ("main", "wait")]}}


def admitted(usher, *flags):
    (result,) = usher.check("--pack", "kfp-cache", *flags, "-", stdin=step("new"))
    return result["object"]["metadata"]


@pytest.fixture
def account(cluster, usher):
    with account_for(cluster, usher, "--pack", "kfp-cache") as kubeconfig:
        yield kubeconfig


def test_the_second_run_of_a_step_is_a_hit(cluster, serve, account):
    api, namespace = cluster.api, cluster.namespace()
    server = serve("--pack", "kfp-cache", "--kubeconfig", account)

    def hits(pod):
        return REUSED in api.create(pod, dryRun="All")["metadata"]["labels"]

    with in_force(cluster, server.configuration("Mutating", [rule("", "v1", "pods", ["CREATE"])])):
        first = api.create(step("first", namespace))
        assert first["metadata"]["labels"][CACHE_ID] == ""
        assert not hits(step("too-soon", namespace))

        # As the kubelet and Argo would.
        api.patch(first, {"status": {"phase": "Succeeded"}}, subresource="status")
        api.patch(first, {"metadata": {"labels": {ARGO + "completed": "true"},
                                       "annotations": {ARGO + "outputs": OUTPUTS}}})
        wait_until(lambda: hits(step("second", namespace)), "the finished pod to be cached")
        second = api.create(step("second", namespace))
        assert second["metadata"]["labels"][CACHE_ID] == first["metadata"]["uid"]
        assert second["metadata"]["annotations"] == {
            KEY: first["metadata"]["annotations"][KEY], ARGO + "outputs": OUTPUTS}
        (container,) = second["spec"]["containers"]
        assert (container["name"], container["command"][0]) == ("main", "echo")
        assert not {"initContainers", "nodeSelector"} & second["spec"].keys()

        assert not hits(step("other-input", namespace, addend=5))
        assert not hits(step("other-team", cluster.namespace()))
        api.delete(first)
        wait_until(lambda: not hits(step("third", namespace)), "the result to go with its pod")


def test_a_failed_lookup_is_a_miss(cluster, serve):
    config = cluster.write_kubeconfig("nobody", {"token": cluster.token, "as": "nobody"})
    server = serve("--pack", "kfp-cache", "--kubeconfig", config)
    response = server.review("/mutate", review_of(step("new", "default")))
    annotations, label = sorted(patch_of(response), key=lambda change: change["path"])
    assert list(annotations["value"]) == [KEY] and label["value"] == ""
    server.wait_for_log("resources: [pods], verbs: [list,watch]")


@pytest.mark.parametrize("now, cache_id", [("2025-01-02T12:00:00Z", "old"),
                                           ("2025-01-02T12:00:01Z", "")])
def test_a_result_lasts_to_the_second(usher, now, cache_id):
    store = usher.write("pods.json", finished("old", admitted(usher)["annotations"][KEY]))
    flags = ["--with", store, "--now", now, "--set", "kfp-cache.maxStaleness=P1.5D"]
    assert admitted(usher, *flags)["labels"][CACHE_ID] == cache_id


@pytest.mark.parametrize("same, others", [(1, 10000), (4000, 0)])
def test_thousands_of_finished_steps_fit_the_budget(usher, same, others):
    key = admitted(usher)["annotations"][KEY]
    store = usher.write("pods.json", *(
        finished(f"p{n}", key if n < same else f"{n:064}", **{KFP + "max_cache_staleness": "P99Y"})
        for n in range(same + others)))
    flags = ["--set", "kfp-cache.maxStaleness=P99Y", "--set", "kfp-cache.defaultStaleness=P99Y"]
    assert admitted(usher, "--with", store, *flags)["labels"][CACHE_ID] == "p0"


def test_show_says_that_it_cannot_move_in_tree(usher):
    shown = usher.run("pack", "show", "kfp-cache", "--kubernetes-version", "1.34").stdout
    assert shown.startswith("# Only usher can run the policy kfp-cache: it calls usher.")
    usher.run("check", "-p", usher.write("copy.yaml", shown))
