"""`usher audit --fix` with the argo-ttl pack, on a backlog of finished Workflows.

AUDIT_WORKFLOWS is its size. With pytest's -s, the peak memory is printed: see docs/audit.md.
"""

import copy
import json
import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.argo import API_VERSION, COMPLETED, OLD_FIELD, STORED, workflow, workflow_crd
from support.audit import Auditor, config_map
from support.cluster import Cluster
from support.system import ROOT, wait_until

SIZE = int(os.environ.get("AUDIT_WORKFLOWS", 150))
# A small backlog gets small pages, so that it still has several.
FIX = ("--fix", "--yes", "-o", "json", "--rate", 1000, "--chunk-size", min(SIZE // 10, 250))
DEFAULT, MAX = 86400, 604800
NOTICE = "workflows already past their new TTL will be deleted by Argo at once"


def lasting(seconds, **more):
    return {"ttlStrategy": {"secondsAfterCompletion": seconds, **more}}


# The spec and the stored template of a workflow, and the TTL that it must end with.
SORTS = [
    ({}, None, lasting(DEFAULT)),
    (lasting(MAX + 1), None, lasting(MAX)),
    ({"ttlStrategy": {"secondsAfterFailure": 2 * MAX}}, None,
     lasting(DEFAULT, secondsAfterFailure=MAX)),
    ({"workflowTemplateRef": {"name": "nightly"}}, lasting(60), lasting(60)),
    ({"workflowTemplateRef": {"name": "nightly"}}, {"entrypoint": "main"}, lasting(DEFAULT)),
]


def finished(index, namespace):
    spec, template, _ = SORTS[index % len(SORTS)]
    made = workflow(f"run-{index:05}", namespace, **spec)
    made["spec"]["odd"] = {"big": 2**53 + 1, "huge": 2**70, "part": 0.1, "list": [None, {}]}
    made["metadata"].update(labels={COMPLETED: "true"}, annotations={"log": "é" * 1000})
    return {**made, "status": {"phase": "Succeeded", **({STORED: template} if template else {})}}


def with_ttl(stored, index, typed):
    ttl, made = SORTS[index % len(SORTS)][2], copy.deepcopy(stored)
    ttl = {**ttl, **({} if typed else {OLD_FIELD: ttl["ttlStrategy"]["secondsAfterCompletion"]})}
    made["spec"].update(ttl)
    made["status"].get(STORED, {}).update(ttl)
    return made


def content(obj):
    """All but what the server changes on any write."""
    ignored = ("resourceVersion", "generation", "managedFields")
    return {**obj, "metadata": {k: v for k, v in obj["metadata"].items() if k not in ignored}}


def fill(cluster, count):
    namespace = cluster.namespace()
    with ThreadPoolExecutor(2) as pool:
        return namespace, list(pool.map(lambda i: cluster.api.create(finished(i, namespace)),
                                        range(count)))


class Rival:
    """Writes while the audit runs, just ahead of it: to workflows that it has listed, and is about
    to patch. They get a short TTL of their own, which a stale patch would overwrite."""

    def __init__(self, cluster, objects, pool):
        self.api, self.objects, self.pool = cluster.api, objects, pool
        self.writes = {}

    def on_line(self, line):
        name = re.search(r'"name":"run-(\d+)"', line)
        index = int(name[1]) + 3 if name else -1
        if index % (2 * len(SORTS)) == 0 and index < len(self.objects):
            self.writes[index] = self.pool.submit(self.api.patch, self.objects[index],
                                                  {"spec": lasting(index)})


@pytest.fixture
def with_argo(request, tmp_path, typed):
    """A cluster that serves Workflows. Deleting thousands takes minutes, so those get their own."""
    crd = workflow_crd(typed)
    if SIZE < 1000:
        shared = request.getfixturevalue("cluster")
        with shared.crd(crd):
            yield shared
        return
    with Cluster(tmp_path) as own:
        own.api.create(crd)
        wait_until(lambda: own.api.discover(API_VERSION, "Workflow"), "the CRD to be served")
        yield own


@pytest.mark.parametrize("typed", [False, True], ids=["schemaless", "typed"])
def test_the_backlog_gets_a_ttl_and_nothing_else_changes(usher, with_argo, typed):
    cluster, audit = with_argo, Auditor(usher, with_argo)

    def fix(namespace, **options):
        output, peak = audit.measure("--pack", "argo-ttl", "-n", namespace, *FIX, **options)
        return json.loads(output), peak

    def stored():
        return cluster.api.request("GET", cluster.api.url(before[0], named=False)).json["items"]

    few, _ = fill(cluster, SIZE // 10)
    namespace, before = fill(cluster, SIZE)
    running = cluster.api.create(workflow("still-running", namespace))
    _, small_peak = fix(few)
    with ThreadPoolExecutor(1) as pool:
        rival = Rival(cluster, before, pool)
        report, peak = fix(namespace, on_line=rival.on_line)
    written = [index for index, write in rival.writes.items() if write.result()]
    after = stored()
    again, _ = fix(namespace)
    assert stored() == after

    print(f"\npeak memory: {small_peak} KiB for {SIZE // 10}, {peak} KiB for {SIZE}; "
          f"the rival wrote to {len(written)}")
    assert written and after.pop() == running
    for index, (old, new) in enumerate(zip(before, after, strict=True)):
        expected = with_ttl(old, index, typed)
        if index in written:
            expected["spec"].update(lasting(index))
            # The old field depends on who came first.
            if not typed and new["spec"][OLD_FIELD] == index:
                expected["spec"][OLD_FIELD] = index
        assert content(new) == content(expected)
    assert report["totals"]["objects"] == SIZE
    assert report["totals"]["fixed"] >= SIZE - len(written)
    assert again["results"] == [] and again["totals"]["objects"] == SIZE
    assert peak < small_peak * 1.25


def test_the_plan_warns_that_argo_will_delete_whether_the_pack_is_chosen_or_installed(
        usher, cluster):
    audit, home = Auditor(usher, cluster), cluster.namespace()
    pack = config_map("usher-pack-argo-ttl", home, {"usher.internal/policy": ""},
                      settings='{"default": "1h"}',
                      **{"policy.yaml": (ROOT / "packs/argo-ttl/policy.yaml").read_text()})
    with cluster.crd(workflow_crd()), cluster.objects(pack):
        fill(cluster, 1)
        chosen = audit.run("--usher-namespace", home, "--pack", "argo-ttl", "--fix",
                           status=2).stderr
        installed = audit.run("--usher-namespace", home, "--fix", status=2).stderr
    assert NOTICE in chosen and NOTICE in installed
    assert f"{OLD_FIELD}: 3600" in installed
    assert f"argo-ttl is installed in {home}, but this run takes none of the settings" in chosen
